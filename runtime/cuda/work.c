/* Translates one op into the driver's terms, for a graph node or a stream alike. */
#include <string.h>

#include "runtime/cuda/backend.h"

enum { MOVE_THREADS = 256, MOVE_MAX_BLOCKS = 8192 };

static void describe_kernel(const gkrt_instance *instance, const struct gkp_op *op,
                            void **arguments, struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = instance->residence->code;
    static const struct gk_dimensions smallest = {{1, 1, 1, 1, 1, 1, 0}};
    const uint32_t *f = instance->dimensions[op->launch].fields;
    work->kind = GK_LAUNCH;
    work->empty = !f[GKP_GRID] || !f[GKP_GRID + 1] || !f[GKP_GRID + 2];
    const uint32_t *grid = (work->empty ? smallest.fields : f) + GKP_GRID;
    /* The block is zero too where the scalars' first values gave no valid launch. */
    const uint32_t *block = (f[GKP_BLOCK] ? f : smallest.fields) + GKP_BLOCK;
    work->launch = (CUDA_KERNEL_NODE_PARAMS){.func = code->functions[op->kernel],
                                             .gridDimX = grid[0],
                                             .gridDimY = grid[1],
                                             .gridDimZ = grid[2],
                                             .blockDimX = block[0],
                                             .blockDimY = block[1],
                                             .blockDimZ = block[2],
                                             .sharedMemBytes = f[GKP_SHARED],
                                             .kernelParams = arguments};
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

static void describe_move(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                          struct gk_cuda_work *work)
{
    const struct gk_move *move = &work->move;
    bool copies = op->tag == GKP_COPY;
    gk_describe_op_move(instance->plan, op, &work->move);
    work->value = *(const union gk_slot *)arguments[1];
    work->to = gk_device_address(*(void **)arguments[0]);
    work->from = copies ? gk_device_address(work->value.address) : 0;
    work->bytes = move->elements * move->width;
    work->empty = false;
    bool contiguous = move->rank == 1 && move->axes[0].to_step == move->width;
    if (move->elements == 0) {
        work->kind = GK_NOTHING;
    } else if (contiguous && copies && move->axes[0].from_step == move->width) {
        work->kind = GK_MEMCPY;
    } else if (contiguous && !copies && describe_memset(instance->plan, op, work)) {
        work->kind = GK_MEMSET;
    } else {
        uint64_t blocks = (move->elements + MOVE_THREADS - 1) / MOVE_THREADS;
        work->kind = GK_LAUNCH;
        work->move_arguments[0] = &work->to;
        work->move_arguments[1] = &work->from;
        work->move_arguments[2] = &work->value;
        work->move_arguments[3] = &work->move;
        work->launch = (CUDA_KERNEL_NODE_PARAMS){
            .func = ((const struct gk_cuda_code *)instance->residence->code)->move,
            .gridDimX = (unsigned)(blocks < MOVE_MAX_BLOCKS ? blocks : MOVE_MAX_BLOCKS),
            .gridDimY = 1,
            .gridDimZ = 1,
            .blockDimX = MOVE_THREADS,
            .blockDimY = 1,
            .blockDimZ = 1,
            .kernelParams = work->move_arguments};
    }
}

void gk_cuda_describe(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                      struct gk_cuda_work *work)
{
    if (op->tag == GKP_KERNEL)
        describe_kernel(instance, op, arguments, work);
    else
        describe_move(instance, op, arguments, work);
}

static gkrt_status enqueue(const struct gk_cuda_work *work, CUstream stream)
{
    const CUDA_KERNEL_NODE_PARAMS *k = &work->launch;
    const CUDA_MEMSET_NODE_PARAMS *fill = &work->fill;
    if (work->kind == GK_NOTHING || work->empty)
        return GKRT_OK;
    if (work->kind == GK_LAUNCH)
        return GK_CU(cuLaunchKernel, k->func, k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
                     k->blockDimY, k->blockDimZ, k->sharedMemBytes, stream, k->kernelParams, NULL);
    if (work->kind == GK_MEMCPY)
        return GK_CU(cuMemcpyDtoDAsync, work->to, work->from, work->bytes, stream);
    if (fill->elementSize == 4)
        return GK_CU(cuMemsetD32Async, fill->dst, fill->value, fill->width, stream);
    return GK_CU(cuMemsetD8Async, fill->dst, (unsigned char)fill->value, fill->width, stream);
}

gkrt_status gk_cuda_enqueue(const gkrt_instance *instance, const struct gkp_op *op,
                            void **arguments, CUstream stream)
{
    struct gk_cuda_work work;
    gk_cuda_describe(instance, op, arguments, &work);
    gkrt_status status = enqueue(&work, stream);
    if (status != GKRT_OK)
        gk_add_context("%s", gk_op_label(instance->plan, op).text);
    return status;
}
