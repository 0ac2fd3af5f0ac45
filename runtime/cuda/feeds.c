/* The table of words, and the nodes that read it. docs/internals/feeds.md explains them. */
#include <string.h>
#include <sys/param.h>

#include "runtime/cuda/passing.h"
#include "runtime/instance/arguments.h"
#include "runtime/plan/feeds.h"

static bool is_as_able(const struct gk_cuda_kernel *copy, const struct gk_cuda_kernel *kernel,
                       const gkrt_launch *launch)
{
    return copy->function && gk_block_threads(launch) <= (uint32_t)copy->most_threads &&
           copy->most_shared >= kernel->most_shared;
}

static gkrt_launch constant_launch(const gkrt_instance *instance, const struct gkp_op *op)
{
    const uint32_t *fields = instance->plan->launches.at[op->launch].fields;
    gkrt_launch launch = instance->launches[op->launch];
    for (int i = 0; i < 3; i++) {
        launch.grid[i] = (uint32_t)instance->values[fields[GKP_GRID + i]].integer;
        launch.block[i] = (uint32_t)instance->values[fields[GKP_BLOCK + i]].integer;
    }
    launch.shared_bytes = (uint32_t)instance->values[fields[GKP_SHARED]].integer;
    return launch;
}

static gkrt_status adopt_feed(gkrt_instance *instance, const struct gkp_op *op)
{
    const struct gk_cuda_code *code = instance->module->code;
    const struct gkp_feed *feed = gk_feed_of(instance->plan, op);
    struct gk_cuda_op *own = &instance->cuda->ops[op - instance->plan->ops.at];
    int resident = 0;
    if (!feed || gk_place_of(instance, op) != 0)
        return GKRT_OK;
    if (op->tag == GKP_KERNEL) {
        gkrt_launch launch = constant_launch(instance, op);
        if (!is_as_able(&code->kernels[feed->kernel], &code->kernels[op->kernel], &launch) ||
            (gk_cuda_release_of(instance, op) != GKP_PLAIN &&
             !code->prepared[feed->kernel].function))
            return GKRT_OK;
        if (feed->flags & GKP_FEED_LOOPS)
            GK_TRY(
                gk_cuda_count_resident(code->kernels[feed->kernel].function, &launch, &resident));
    }
    own->feed = feed;
    own->resident = (uint32_t)(MAX(resident, 1) * code->processors);
    return GKRT_OK;
}

static void leave_to_host(gkrt_instance *instance, uint32_t block)
{
    for (; instance->plan->owners[block] != GKP_NONE; block = instance->plan->parents[block])
        instance->calls[instance->plan->owners[block]].is_by_host = true;
}

gkrt_status gk_cuda_start_feeds(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    struct gk_cuda_code *code = instance->module->code;
    GK_TRY_NEW(&instance->heap, executor->ops, plan->ops.count);
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target)) {
        GK_TRY(adopt_feed(instance, op));
        uint32_t loop = instance->calls[op - plan->ops.at].loop;
        if (loop == GKP_NONE)
            continue;
        uint32_t body = gk_body_of(plan, &plan->ops.at[loop], 0);
        const struct gkp_feeder *feeder = gk_feeder_of(plan, body);
        if (!executor->ops[op - plan->ops.at].feed || !feeder ||
            !code->kernels[feeder->kernel].function)
            leave_to_host(instance, body);
    }
    if (plan->words.count == 0)
        return GKRT_OK;
    size_t bytes = plan->words.count * sizeof(uint64_t);
    GK_TRY_NEW(&instance->heap, executor->written_words, plan->words.count);
    GK_TRY(gk_allocate(instance->backend, bytes, sizeof(uint64_t), &executor->words));
    GK_TRY(instance->backend->clear(executor->words.start, bytes, instance->stream->native));
    return gk_cuda_load_own_kernel(&code->table, (const char *[]){gk_cuda_passing_ptx, NULL},
                                   "gkrt_table");
}

const struct gkp_feed *gk_cuda_feed_of(const gkrt_instance *instance, const struct gkp_op *op)
{
    uint32_t index = (uint32_t)(op - instance->plan->ops.at);
    const struct gk_cuda_op *own = &instance->cuda->ops[index];
    bool is_fed =
        instance->cuda->feeding != GK_EXACT && instance->calls[index].is_deferred && !own->is_keyed;
    bool is_indexed =
        !instance->cuda->is_unrolling && gk_is_indexed_on_device(instance, true, index);
    return is_fed || is_indexed ? own->feed : NULL;
}

uint64_t gk_cuda_needed_blocks(const gkrt_instance *instance, const struct gkp_feed *feed)
{
    struct gk_number blocks = instance->values[feed->blocks];
    return blocks.kind == GK_INTEGER ? (uint64_t)MAX(blocks.integer, 1) : feed->most_blocks;
}

/* Blocks that loop are as many for all sizes of one kind, so that no new size changes the node. */
static uint64_t count_least_blocks(const gkrt_instance *instance, const struct gkp_feed *feed)
{
    const struct gk_cuda_code *code = instance->module->code;
    uint64_t resident = instance->cuda->ops[feed->op].resident;
    if (!(feed->flags & GKP_FEED_LOOPS))
        return gk_cuda_needed_blocks(instance, feed);
    if (instance->calls[feed->op].loop != GKP_NONE)
        return MIN(gk_cuda_needed_blocks(instance, feed), resident);
    return instance->cuda->feeding == GK_FED ? resident
                                             : (uint64_t)GK_SMALL_GRID * (uint64_t)code->processors;
}

uint32_t gk_cuda_fed_blocks(const gkrt_instance *instance, const struct gkp_feed *feed)
{
    uint64_t least = count_least_blocks(instance, feed);
    least += feed->flags & GKP_FEED_LOOPS ? 0 : least / 4 + 8;
    return (uint32_t)MAX(MIN(least, MIN(feed->most_blocks, INT32_MAX)), 1);
}

bool gk_cuda_blocks_suit(const gkrt_instance *instance, const struct gkp_feed *feed,
                         uint32_t blocks)
{
    const struct gk_cuda_code *code = instance->module->code;
    uint64_t least = MIN(count_least_blocks(instance, feed), feed->most_blocks);
    return blocks >= least && blocks <= 2 * least + (uint64_t)GK_SMALL_GRID * code->processors;
}

void gk_cuda_list_fed(const gkrt_instance *instance, const struct gkp_feed *feed,
                      struct gk_cuda_fed *fed)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_op *op = &plan->ops.at[feed->op];
    memcpy(fed->arguments, gk_op_arguments(instance, op), op->arguments.count * sizeof(void *));
    for (uint32_t i = feed->words.first; i < gk_end(feed->words); i++) {
        uint32_t k = plan->words.at[i].argument;
        if (k == GKP_NO_INDEX || !plan->arguments.at[op->arguments.first + k].is_tensor)
            continue;
        fed->addresses[k] = gk_address_of(instance, op->arguments.first + k, NULL);
        fed->arguments[k] = &fed->addresses[k];
    }
    fed->words =
        gk_device_address(instance->cuda->words.start) + feed->words.first * sizeof(uint64_t);
    if (op->launch != GKP_NONE)
        fed->launch = constant_launch(instance, op);
    for (int i = 0; i < 3 && (feed->flags & GKP_FEED_GRID); i++)
        fed->launch.grid[i] = i ? 1 : gk_cuda_fed_blocks(instance, feed);
}

void gk_cuda_describe_fed(const gkrt_instance *instance, bool is_plain, struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = instance->module->code;
    const struct gkp_op *op = work->op;
    const struct gkp_feed *feed = gk_cuda_feed_of(instance, op);
    struct gk_cuda_fed *fed = &work->fed;
    if (!feed || work->kind == GK_NOTHING)
        return;
    gk_cuda_list_fed(instance, feed, fed);
    if (gk_is_control(op->tag)) {
        work->test.words = fed->words;
        work->test.count = INT64_MAX;
        if (gk_test_of(instance->plan, op))
            work->test.element = gk_device_address(*(void **)fed->arguments[GKP_TEST_ARGUMENT]);
        return;
    }
    if (op->tag != GKP_KERNEL) {
        work->to = gk_device_address(*(void **)fed->arguments[0]);
        work->from = op->tag == GKP_COPY ? gk_device_address(*(void **)fed->arguments[1]) : 0;
        work->move.words = fed->words;
        gk_cuda_move_by_kernel(instance, op, work);
        return;
    }
    enum gkp_release release = is_plain ? GKP_PLAIN : gk_cuda_release_of(instance, op);
    gk_cuda_describe_launch((release ? code->prepared : code->kernels)[feed->kernel].function,
                            &fed->launch, fed->arguments, work);
    gk_cuda_pack_arguments(instance->plan, op, op->arguments.count, work);
    work->start.release = gk_cuda_release_for(instance, op, release, &fed->launch);
    work->own_arguments[work->argument_count] = &fed->words;
    work->own_arguments[work->argument_count + 1] = &work->start;
}

bool gk_cuda_describe_feeder(const gkrt_instance *instance, uint32_t block, bool is_plain,
                             CUdeviceptr gate, struct gk_cuda_work *work)
{
    static const gkrt_launch one_thread = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_code *code = instance->module->code;
    const struct gkp_feeder *feeder = gk_feeder_of(plan, block);
    if (!feeder || !code->kernels[feeder->kernel].function)
        return false;
    bool waits = !is_plain && code->prepared[feeder->kernel].function;
    work->op = &plan->ops.at[plan->owners[block]];
    work->to = gk_device_address(instance->cuda->words.start);
    work->from = gk_device_address(instance->cuda->cells.start) +
                 (work->op->control + 1) * sizeof(struct gk_cuda_cell);
    work->start = (struct gkp_start){waits ? GKP_RELEASE_WAITED : GKP_PLAIN, .gate = gate};
    work->own_arguments[0] = &work->to;
    work->own_arguments[1] = &work->from;
    work->own_arguments[2] = &work->start;
    gk_cuda_describe_launch((waits ? code->prepared : code->kernels)[feeder->kernel].function,
                            &one_thread, work->own_arguments, work);
    return true;
}

/* A word that has no value is one whose op will not run. */
static bool work_out_words(const gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    uint64_t *words = instance->cuda->written_words;
    bool differs = false;
    GK_USE_DEFAULT_FLOAT_MODE();
    for (size_t i = 0; i < plan->words.count; i++) {
        union gk_slot slot;
        gk_find_value(plan, gk_applied(instance), plan->words.at[i].expression,
                      plan->words.at[i].type, &slot);
        differs |= words[i] != (uint64_t)slot.count;
        words[i] = (uint64_t)slot.count;
    }
    return differs;
}

gkrt_status gk_cuda_write_words(gkrt_instance *instance, CUstream stream, bool is_captured)
{
    struct gk_cuda_executor *executor = instance->cuda;
    const struct gk_cuda_code *code = instance->module->code;
    size_t count = instance->plan->words.count;
    bool differs = executor->written_epoch != instance->value_epoch && work_out_words(instance);
    executor->has_captured_words |= is_captured;
    executor->written_epoch = instance->value_epoch;
    for (size_t first = 0; (differs || executor->has_captured_words) && first < count;
         first += GKP_MAX_PREPARED_PARAMETERS) {
        struct gk_table table;
        table.count = MIN(count - first, GKP_MAX_PREPARED_PARAMETERS);
        table.step = 0;
        table.mask = UINT64_MAX;
        memcpy(table.words, executor->written_words + first, table.count * sizeof(uint64_t));
        CUdeviceptr to = gk_device_address(executor->words.start) + first * sizeof(uint64_t);
        CUlaunchConfig config = {1, 1, 1, (unsigned)table.count, 1, 1, .hStream = stream};
        CUresult result = gk_cu.cuLaunchKernelEx(&config, code->table.kernel.function,
                                                 (void *[]){&to, &table}, NULL);
        executor->has_captured_words |= result != CUDA_SUCCESS;
        GK_TRY(gk_cuda_status(result, "cuLaunchKernelEx"));
    }
    return GKRT_OK;
}
