/* Translates one op into the driver's terms, for a graph node or a stream alike. */
#include <string.h>

#include "runtime/cuda/passing.h"
#include "runtime/plan/shapes.h"

void gk_cuda_describe_launch(CUfunction function, const gkrt_launch *launch, void **arguments,
                             struct gk_cuda_work *work)
{
    work->kind = GK_LAUNCH;
    work->empty = gk_is_empty(launch);
    work->function = function;
    work->launch = *launch;
    work->arguments = arguments;
    work->overlaps = work->has_passings = false;
    /* An empty launch was not checked against any limit, so its placeholder is the smallest. */
    for (int i = 0; work->empty && i < 3; i++)
        work->launch.grid[i] = launch->cluster[i] ? launch->cluster[i] : 1;
    work->launch.shared_bytes *= !work->empty;
}

gkrt_status gk_cuda_count_resident(CUfunction function, const gkrt_launch *launch, int *blocks)
{
    return GK_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, function,
                 (int)gk_block_threads(launch), launch->shared_bytes);
}

static bool repeats_every(const unsigned char *bytes, size_t size, size_t period)
{
    return size >= period && memcmp(bytes, bytes + period, size - period) == 0;
}

/* Only for a constant value: a node cannot change its kind when a scalar does. */
static bool describe_memset(const gkrt_plan *plan, const struct gkp_op *op,
                            struct gk_cuda_work *work)
{
    uint32_t expression = plan->arguments.at[op->arguments.first + 1].index;
    const unsigned char *value = work->value.bytes;
    unsigned period = work->move.width >= 4 ? 4 : 1, pattern = 0;
    if (plan->expressions.at[expression].operation > GKP_REAL ||
        !repeats_every(value, work->move.width, period))
        return false;
    memcpy(&pattern, value, period);
    work->fill = (CUDA_MEMSET_NODE_PARAMS){.dst = work->to,
                                           .pitch = work->bytes,
                                           .value = pattern,
                                           .elementSize = period,
                                           .width = work->bytes / period,
                                           .height = 1};
    return true;
}

void gk_cuda_move_by_kernel(const gkrt_instance *instance, const struct gkp_op *op,
                            struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = gk_module_of(instance, op)->code;
    uint64_t blocks = (work->move.elements + GK_MOVE_THREADS - 1) / GK_MOVE_THREADS;
    work->own_arguments[0] = &work->to;
    work->own_arguments[1] = &work->from;
    work->own_arguments[2] = &work->value;
    work->own_arguments[3] = &work->move;
    gkrt_launch launch = {
        .grid = {(uint32_t)(blocks < GK_MOST_MOVE_BLOCKS ? blocks : GK_MOST_MOVE_BLOCKS), 1, 1},
        .block = {GK_MOVE_THREADS, 1, 1}};
    gk_cuda_describe_launch(code->move.kernel.function, &launch, work->own_arguments, work);
}

static void describe_move(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                          struct gk_cuda_work *work)
{
    const struct gk_move *move = &work->move;
    bool copies = op->tag == GKP_COPY;
    gk_describe_op_move(instance->plan, op, instance->values, &work->move);
    work->value = *(const union gk_slot *)arguments[1];
    work->to = gk_device_address(*(void **)arguments[0]);
    work->from = copies ? gk_device_address(work->value.address) : 0;
    work->bytes = move->elements * move->width;
    work->empty = false;
    bool contiguous = move->rank == 1 && move->axes[0].to_step == move->width;
    /* A node cannot change its kind, so one that varies is a kernel, unless it is between places.
     */
    bool varies = gk_is_varying_move(instance->plan, op),
         is_transfer = gk_stream_of(instance->plan, instance->target, op)->stream_class;
    if (move->elements == 0 && !varies) {
        work->kind = GK_NOTHING;
    } else if (move->elements == 0 && is_transfer) {
        work->kind = GK_MEMCPY;
        work->transfer = (struct gk_transfer){.width = 1, .rows = 1, .layers = 1};
        work->empty = true;
    } else if (copies && gk_describe_transfer(move, &work->transfer) &&
               (is_transfer || (work->transfer.rows == 1 && !varies))) {
        work->kind = GK_MEMCPY;
    } else if (contiguous && !copies && !varies && describe_memset(instance->plan, op, work)) {
        work->kind = GK_MEMSET;
    } else {
        gk_cuda_move_by_kernel(instance, op, work);
    }
}

static void describe_call(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                          struct gk_cuda_work *work)
{
    const CUevent *host_events = instance->cuda->host_events;
    work->event = host_events ? host_events[op - instance->plan->ops.at] : NULL;
    work->kind = work->event                                ? GK_RECORD
                 : gk_place_of(instance, op) == GKP_ON_HOST ? GK_HOST
                                                            : GK_CALL;
    work->is_captured = work->is_guarded = false;
    work->empty = false;
    work->arguments = arguments;
}

/* The driver copies arguments when it is given them, so a struct need only last that long. */
void gk_cuda_pack_arguments(const gkrt_plan *plan, const struct gkp_op *op, uint32_t count,
                            struct gk_cuda_work *work)
{
    const struct gkp_parameter *p =
        plan->parameters.at + plan->kernels.at[op->kernel].parameters.first;
    unsigned char *room = work->structs, *packed = room;
    work->argument_count = 0;
    for (uint32_t i = 0; i < count; i++, p++) {
        if (p->offset == 0) {
            packed = memset(room, 0, p->struct_size);
            room += p->struct_size;
            work->own_arguments[work->argument_count++] =
                p->struct_size ? packed : work->arguments[i];
        }
        if (p->struct_size)
            memcpy(packed + p->offset, work->arguments[i], gk_parameter_size(p));
    }
    work->arguments = work->own_arguments;
}

void gk_cuda_describe(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                      struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = gk_module_of(instance, op)->code;
    bool has_passings = gk_passings_of(instance->plan, op->kernel).count > 0 &&
                        gk_place_of(instance, op) != GKP_ON_HOST;
    if (gk_calls_function(instance->plan, op) || gk_place_of(instance, op) == GKP_ON_HOST) {
        describe_call(instance, op, arguments, work);
    } else if (gk_is_control(op->tag)) {
        gk_cuda_describe_control(instance, op, work);
    } else if (op->tag != GKP_KERNEL) {
        describe_move(instance, op, arguments, work);
    } else {
        const struct gk_cuda_kernel *kernel = &code->kernels[op->kernel];
        gk_cuda_describe_launch(kernel->function, &instance->launches[op->launch], arguments, work);
        work->argument_count = op->arguments.count;
        if (kernel->takes_structs && !has_passings)
            gk_cuda_pack_arguments(instance->plan, op, op->arguments.count, work);
    }
    work->has_passings = has_passings;
    work->keeps_nodes = false;
    work->start = (struct gkp_start){GKP_PLAIN};
    work->instance = (gkrt_instance *)instance;
    work->op = op;
}

enum gkp_release gk_cuda_release_of(const gkrt_instance *instance, const struct gkp_op *op)
{
    const struct gk_cuda_code *code = gk_module_of(instance, op)->code;
    return op->launch != GKP_NONE && code->prepared[op->kernel].function &&
                   gk_cuda_is_one_launch(instance->plan, op)
               ? gk_release_of(instance->plan, op)
               : GKP_PLAIN;
}

enum gkp_release gk_cuda_release_for(const gkrt_instance *instance, const struct gkp_op *op,
                                     enum gkp_release planned, const gkrt_launch *launch)
{
    const struct gk_cuda_code *code = gk_module_of(instance, op)->code;
    uint64_t blocks = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
    /* A launch is empty only where its op will not run. */
    return blocks == 0 ? GKP_PLAIN
           : planned == GKP_RELEASE_WAITED && blocks > (uint64_t)GK_SMALL_GRID * code->processors &&
                   gk_launch_varies(instance->plan, op, GKP_GRID, 3)
               ? GKP_RELEASE_EXIT
               : planned;
}

void gk_cuda_describe_prepared(const gkrt_instance *instance, const struct gkp_op *op,
                               struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = gk_module_of(instance, op)->code;
    gk_cuda_describe(instance, op, gk_op_arguments(instance, op), work);
    enum gkp_release planned = gk_cuda_release_of(instance, op);
    if (planned != GKP_PLAIN)
        work->start.release =
            gk_cuda_release_for(instance, op, planned, &instance->launches[op->launch]);
    if (work->start.release == GKP_PLAIN)
        return;
    work->function = code->prepared[op->kernel].function;
    if (work->has_passings)
        return;
    memmove(work->own_arguments, work->arguments, work->argument_count * sizeof(void *));
    work->own_arguments[work->argument_count] = &work->start;
    work->arguments = work->own_arguments;
}
