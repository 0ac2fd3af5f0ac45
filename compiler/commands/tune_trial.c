#include "compiler/commands/tune_trial.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "runtime/instance/control.h"
#include "runtime/system.h"

enum { ROUNDS = 5, FEWEST_ITERATIONS = 3, MOST_ITERATIONS = 200, OP_ITERATIONS = 9 };
enum { MOST_OPS_WALKED = 20000 };
/* In microseconds: how long each round of a race takes, and a run so long that one round will do.
 */
static const double round_time = 8000, long_run = 50000;

static bool can_be_given(const gkrt_tensor_info *tensor)
{
    return tensor->storage == GKRT_STORAGE_SUPPLIED ||
           (tensor->kind != GKRT_KIND_CONST && tensor->kind != GKRT_KIND_OUTPUT);
}

/* Files are read once, since one may be a pipe. */
static bool gather_values(struct testbed *bed, const struct trial *t, struct diagnostics *d)
{
    const struct gkp_entry *entry;
    if (!succeeded(gk_find_entry(t->plan, t->instance->target, t->entry, &entry), d) ||
        !load_inputs(t->instance, entry->block, bed->io, d))
        return false;
    bed->values = POOL_ARRAY(bed->io->pool, void *, t->plan->tensors.count);
    gkrt_tensor_info tensor = {.size = sizeof tensor};
    for (size_t i = 0; gkrt_plan_tensor(t->plan, i, &tensor) == GKRT_OK; i++) {
        if (!can_be_given(&tensor))
            continue;
        tensor.bytes = gk_present_size(t->instance, i);
        bed->values[i] = pool_allocate(bed->io->pool, tensor.bytes + 1, 1);
        if (!succeeded(gkrt_read(t->instance, tensor.name, bed->values[i], tensor.bytes), d))
            return false;
    }
    return true;
}

/* Scalars go first, since they give the others their sizes. */
static gkrt_status write_values(const struct testbed *bed, const struct trial *t)
{
    gkrt_tensor_info tensor = {.size = sizeof tensor};
    for (int others = 0; others < 2; others++)
        for (size_t i = 0; gkrt_plan_tensor(t->plan, i, &tensor) == GKRT_OK; i++)
            if (can_be_given(&tensor) && (tensor.kind != GKRT_KIND_SCALAR) == others)
                GK_TRY(gkrt_write(t->instance, tensor.name, bed->values[i],
                                  gk_present_size(t->instance, i)));
    return GKRT_OK;
}

static gkrt_status hash_results(const struct trial *t, uint64_t *hash)
{
    gkrt_status status = GKRT_OK;
    gkrt_tensor_info tensor = {.size = sizeof tensor};
    *hash = 0;
    for (size_t i = 0; status == GKRT_OK && gkrt_plan_tensor(t->plan, i, &tensor) == GKRT_OK; i++) {
        if (!gk_runs_may_write(&t->plan->tensors.at[i]))
            continue;
        tensor.bytes = gk_present_size(t->instance, i);
        void *bytes = allocate(tensor.bytes, 1);
        status = gkrt_read(t->instance, tensor.name, bytes, tensor.bytes);
        *hash = XXH3_64bits_withSeed(bytes, tensor.bytes, *hash);
        free(bytes);
    }
    return status;
}

/* Afterwards it restores the tensors' starting values. */
static gkrt_status run_once(const struct testbed *bed, struct trial *t, uint64_t *results)
{
    double start = gk_now();
    GK_TRY(gkrt_run(t->instance, t->entry));
    t->time = gk_now() - start;
    GK_TRY(hash_results(t, results));
    return write_values(bed, t);
}

bool open_trial(struct testbed *bed, gkrt_plan *plan, const char *entry, struct trial *rival,
                struct diagnostics *d, struct trial *t)
{
    *t = (struct trial){plan, .entry = entry};
    if (!plan)
        return false;
    gkrt_status status = gkrt_instance_create(plan, bed->options, &t->instance);
    if (status == GKRT_NO_MEMORY && rival && rival->instance) {
        gkrt_instance_destroy(rival->instance);
        rival->instance = NULL;
        status = gkrt_instance_create(plan, bed->options, &t->instance);
    }
    gkrt_instance_info info = {.size = sizeof info};
    if (!succeeded(status, d) || !succeeded(gkrt_instance_describe(t->instance, &info), d) ||
        !(bed->values ? succeeded(write_values(bed, t), d) : gather_values(bed, t, d)))
        return false;
    t->arena = info.arena_bytes;
    watch_for_crashes(t->instance, SYNTHETIC_INPUTS_HINT);
    status = run_once(bed, t, &t->results);
    stop_watching(t->instance);
    return succeeded(status, d);
}

void close_trial(struct trial *t)
{
    gkrt_instance_destroy(t->instance);
    gkrt_plan_close(t->plan);
    *t = (struct trial){0};
}

bool check_repeats(struct testbed *bed, struct trial *t, struct diagnostics *d, bool *repeats)
{
    uint64_t again = 0;
    bool ok = succeeded(run_once(bed, t, &again), d);
    *repeats = again == t->results;
    return ok;
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, gk_compare_times);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

bool race(const struct testbed *bed, struct trial *a, struct trial *b, struct diagnostics *d)
{
    struct trial *trials[] = {a, b};
    double times[2][ROUNDS], pace = MAX(MIN(a->time, b->time), 1);
    size_t rounds = pace > long_run || bed->iterations ? 1 : ROUNDS;
    gkrt_profile_options options = {.size = sizeof options, .iterations = bed->iterations};
    if (!options.iterations)
        options.iterations =
            (size_t)MAX(MIN(round_time / pace, MOST_ITERATIONS), FEWEST_ITERATIONS);
    for (size_t i = 0; i < 2 * rounds; i++) {
        const struct trial *t = trials[i % 2];
        gkrt_timing timing = {.size = sizeof timing, .median = t->time};
        if (t->instance &&
            !succeeded(gkrt_profile(t->instance, t->entry, &options, &timing, NULL, 0), d))
            return false;
        times[i % 2][i / 2] = timing.median;
    }
    a->time = median_of(times[0], rounds);
    b->time = median_of(times[1], rounds);
    return true;
}

/* An op in a body can be timed only where a run reaches it, with the values of that moment. */
struct body_timer {
    gkrt_instance *instance;
    const struct gkp_op *op;
    struct gkp_range entry;
    double *samples; /* OP_ITERATIONS for each op */
    uint8_t *taken;
    uint64_t patience; /* ops to run before it gives up on those that it has not met */
};

static gkrt_status stay(void *context)
{
    (void)context;
    return GKRT_OK;
}

static gkrt_status run_present_op(void *context, size_t item)
{
    (void)item;
    const struct body_timer *b = context;
    return run_one_op(b->instance, b->op);
}

static gkrt_status time_if_in_body(void *context, const struct gkp_op *op)
{
    struct body_timer *b = context;
    size_t index = (size_t)((b->op = op) - b->instance->plan->ops.at);
    if (gk_has_bodies(op))
        return GKRT_OK;
    if (b->patience-- == 0)
        return GKRT_CANCELLED;
    if (index - b->entry.first < b->entry.count || b->taken[index] == OP_ITERATIONS)
        return run_present_op(b, 0);
    struct gk_stopwatch watch = {
        1, 1, 0, b->samples + index * OP_ITERATIONS + b->taken[index]++, stay, run_present_op, b};
    return b->instance->backend->replayer->time_ops(b->instance, op, &watch);
}

static gkrt_status time_bodies(const struct testbed *bed, struct trial *t, uint32_t block,
                               double *times)
{
    size_t count = t->plan->ops.count;
    struct body_timer b = {t->instance, NULL, t->plan->blocks.at[block].ops,
                           NEW_ARRAY(double, count *OP_ITERATIONS),
                           .taken = NEW_ARRAY(uint8_t, count)};
    gkrt_status status = GKRT_OK;
    for (int round = 0; status == GKRT_OK && round < FEWEST_ITERATIONS; round++) {
        b.patience = OP_ITERATIONS * count + MOST_OPS_WALKED;
        status = walk_entry(t->instance, t->entry, time_if_in_body, &b);
        if (status == GKRT_OK || status == GKRT_CANCELLED)
            status = write_values(bed, t);
    }
    for (size_t i = 0; i < count; i++)
        if (b.taken[i])
            times[i] = median_of(b.samples + i * OP_ITERATIONS, b.taken[i]);
    free(b.samples);
    free(b.taken);
    return status;
}

double *time_each_op(const struct testbed *bed, struct trial *t, uint32_t block,
                     struct diagnostics *d)
{
    struct gkp_range ops = t->plan->blocks.at[block].ops;
    gkrt_profile_options options = {.size = sizeof options, .iterations = bed->iterations};
    if (!options.iterations)
        options.iterations = t->time > long_run ? FEWEST_ITERATIONS : OP_ITERATIONS;
    gkrt_timing *timings = NEW_ARRAY(gkrt_timing, ops.count + 1);
    double *times = NEW_ARRAY(double, t->plan->ops.count);
    timings->size = sizeof *timings;
    gkrt_status status = gkrt_profile(t->instance, t->entry, &options, NULL, timings, ops.count);
    for (size_t i = 0; i < t->plan->ops.count; i++)
        times[i] = i - ops.first < ops.count ? timings[t->plan->ops.at[i].position].median : -1;
    if (status == GKRT_OK && t->instance->blocks[block].owners.count > 0)
        status = time_bodies(bed, t, block, times);
    free(timings);
    if (succeeded(status, d))
        return times;
    free(times);
    return NULL;
}
