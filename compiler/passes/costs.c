/* Each block goes through the cache twice, in source order, since runs and loops repeat. The second
 * time counts. */
#include "compiler/passes/costs.h"

/* A loop may be misread, and an estimate must not get a graph refused. */
static const double longest = 0x1p46, most_work = 0x1p56; /* the first is about a minute */

struct estimator {
    const struct module *module;
    const struct machine *machine;
    struct gpu gpu;
    struct cache_model *cache;
};

struct sampled_call {
    const struct sample *sample; /* or NULL */
    struct launch_facts launch;
};

static bool runs_on_gpu(const struct op *op)
{
    return op->control == NONE && op->place != GKP_ON_HOST &&
           op->stream_class == GKP_COMPUTE_STREAM;
}

static struct traffic whole_view(const struct module *module, const struct access *view,
                                 double most)
{
    double bytes = MIN(bytes_of_view(module, view), most);
    return (struct traffic){view->mode & READS ? bytes : 0, view->mode & WRITES ? bytes : 0};
}

static void follow_views(const struct estimator *e, struct op *op)
{
    double all = 0, missed = 0;
    EACH_ACCESS(view, e->module, op)
        if (touches(view)) {
            struct traffic bytes = whole_view(e->module, view, op->bytes),
                           misses = touch_view(e->cache, op, view, bytes);
            all += bytes.read + bytes.written;
            missed += misses.read + misses.written;
        }
    op->cached = all > 0 ? (float)(1 - missed / all) : 0;
}

/* Blocks may read the same bytes, so a view's size bounds what has to come from memory. */
static void follow_sample(const struct estimator *e, struct op *op, struct sampled_call call)
{
    const struct demands *block = &call.sample->block;
    struct launch_facts *launch = &call.launch;
    double all_read = 0, missed = 0;
    for (uint32_t region = 0; region < REGIONS; region++) {
        all_read += launch->blocks * block->read[region];
        launch->cache_bytes += launch->blocks * (block->read[region] + block->written[region]);
    }
    op->bytes = MIN(launch->blocks * (block->read[0] + block->written[0]), most_work);
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *view = op_access(e->module, op, i);
        if (!touches(view))
            continue;
        double size = bytes_of_view(e->module, view);
        struct traffic bytes = {MIN(launch->blocks * block->read[region_of_access(i)], size),
                                MIN(launch->blocks * block->written[region_of_access(i)], size)};
        if (call.sample->moves_unseen_data && bytes.read + bytes.written == 0) {
            bytes = whole_view(e->module, view, size);
            launch->cache_bytes += bytes.read + bytes.written;
        }
        struct traffic misses = touch_view(e->cache, op, view, bytes);
        op->bytes += bytes.read + bytes.written;
        launch->memory_bytes += misses.read + misses.written;
        missed += misses.read;
    }
    launch->missed = MIN(missed / MAX(all_read, 1), 1);
    struct launch_time time = time_launch(e->machine, &e->gpu, call.sample, launch);
    op->flops = MIN(launch->blocks * block->of[PLAIN_FLOPS], most_work);
    op->cached = (float)(1 - launch->memory_bytes / MAX(op->bytes, 1));
    op->busy = (float)MIN(MAX(time.busy, 1), longest);
    op->load = (float)MIN(time.load, op->busy);
}

/* Each kernel that a function may launch gets as many blocks as it needs for one pass over the
 * function's tensors. */
static void follow_launchables(const struct estimator *e, struct call_sampler *sampler,
                               struct op *op)
{
    double busy = 0, load = 0, launches = 0;
    EACH(kernel, op->kernel->launchables) {
        struct launch_facts launch;
        const struct sample *sample = sample_blindly(sampler, kernel, &launch);
        if (!sample)
            continue;
        double moved = 0;
        for (uint32_t region = 0; region < REGIONS; region++)
            moved += sample->block.read[region] + sample->block.written[region];
        launch.blocks = moved > 0 ? MAX(op->bytes / moved, 1) : 1;
        launch.cache_bytes = moved > 0 ? op->bytes : 0;
        launch.missed = 1 - op->cached;
        launch.memory_bytes = launch.cache_bytes * launch.missed;
        struct launch_time time = time_launch(e->machine, &e->gpu, sample, &launch);
        busy += kernel->share * time.busy;
        load += kernel->share * time.load;
        launches += kernel->share;
    }
    if (launches == 0)
        return;
    busy = (busy + launches * (double)e->machine->launch) / MIN(launches, 1);
    op->busy = (float)MIN(MAX(busy - (double)e->machine->launch, 1), longest);
    op->load = (float)MIN(load / MIN(launches, 1), op->busy);
}

static bool wants_sample(const struct op *op)
{
    return op->kind == KERNEL_OP && !op->expression && !op->states_work && op->cost == NO_COST &&
           runs_on_gpu(op);
}

void estimate_costs(struct module *module, const struct code *code, const struct machine *machine,
                    const struct gk_number *defaults)
{
    struct estimator e = {module, machine, gpu_of_machine(machine),
                          new_cache_model(module, machine)};
    struct call_sampler *sampler = new_call_sampler(module, code, &e.gpu, defaults);
    EACH(block, module->blocks) {
        begin_block(e.cache, block);
        for (int run = 0; run < 2; run++)
            EACH(op, block->ops) {
                struct sampled_call call = {0};
                bool is_sampled = machine->processors > 0 && wants_sample(op);
                if (is_sampled && op->launch != NONE)
                    call.sample = sample_call(sampler, op, &call.launch);
                if (call.sample)
                    follow_sample(&e, op, call);
                else if (runs_on_gpu(op))
                    follow_views(&e, op);
                if (is_sampled && op->kernel->is_function)
                    follow_launchables(&e, sampler, op);
                end_op(e.cache, op);
            }
    }
    call_sampler_free(sampler);
    cache_model_free(e.cache);
}
