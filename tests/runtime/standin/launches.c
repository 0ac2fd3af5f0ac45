/* Which launches an H100 takes. */
#include "tests/runtime/standin/insides.h"

static uint64_t volume(const unsigned extents[3])
{
    return (uint64_t)extents[0] * extents[1] * extents[2];
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t blocks_per_processor(CUfunction function, uint64_t threads, uint64_t shared_bytes)
{
    if (threads == 0 || threads > THREADS_PER_BLOCK ||
        shared_bytes > (uint64_t)settings_of(function)->shared_limit)
        return 0;
    shared_bytes += RESERVED_SHARED_BYTES + (uint64_t)function->kernel->twin->static_shared_bytes;
    return least(least(BLOCKS_PER_PROCESSOR, THREADS_PER_PROCESSOR / ((threads + 31) / 32 * 32)),
                 SHARED_BYTES_PER_PROCESSOR / shared_bytes);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    CONTEXT_CALL();
    EXPECT(is_function(function) && threads > 0);
    *blocks = (int)blocks_per_processor(function, (uint64_t)threads, shared_bytes);
    return CUDA_SUCCESS;
}

CUresult check_launch(const struct launch *launch)
{
    const unsigned *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
    REFUSE_IF(grid[0] > INT32_MAX || grid[1] > GRID_HEIGHT || grid[2] > GRID_HEIGHT ||
                  block[0] > THREADS_PER_BLOCK || block[1] > THREADS_PER_BLOCK ||
                  block[2] > BLOCK_DEPTH,
              CUDA_ERROR_INVALID_VALUE);
    EXPECT(volume(grid) > 0 && volume(block) > 0);
    uint64_t resident =
        PROCESSORS * blocks_per_processor(launch->function, volume(block), launch->shared_bytes);
    REFUSE_IF(resident == 0, CUDA_ERROR_INVALID_VALUE);
    REFUSE_IF(launch->cooperative && volume(grid) > resident,
              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    if (!cluster[0] && !cluster[1] && !cluster[2])
        return CUDA_SUCCESS;
    for (int i = 0; i < 3; i++)
        REFUSE_IF(!cluster[i] || grid[i] % cluster[i], CUDA_ERROR_INVALID_CLUSTER_SIZE);
    REFUSE_IF(volume(cluster) > (settings_of(launch->function)->large_clusters ? 16U : 8U),
              CUDA_ERROR_INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

CUresult set_launch_attribute(struct launch *launch, CUlaunchAttributeID attribute,
                              const CUlaunchAttributeValue *value)
{
    if (attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
        launch->cooperative = value->cooperative;
    } else if (attribute == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
        launch->overlaps = value->programmaticStreamSerializationAllowed;
    } else if (attribute == CU_LAUNCH_ATTRIBUTE_PRIORITY) {
        EXPECT(value->priority <= 0);
        launch->priority =
            value->priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : value->priority;
    } else {
        EXPECT(attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
        memcpy(launch->cluster, &value->clusterDim, sizeof launch->cluster);
    }
    return CUDA_SUCCESS;
}

CUresult describe_launch(const CUDA_KERNEL_NODE_PARAMS *kernel, struct work *work)
{
    EXPECT(is_function(kernel->func) && !kernel->extra);
    counts.late_loads += !kernel->func->loaded;
    kernel->func->loaded = true;
    struct launch *launch = &work->launch;
    work->what = LAUNCH;
    work->context = kernel->func->context;
    launch->function = kernel->func;
    launch->shared_bytes = kernel->sharedMemBytes;
    memcpy(launch->grid, (unsigned[]){kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
           sizeof launch->grid);
    memcpy(launch->block, (unsigned[]){kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ},
           sizeof launch->block);
    if (kernel->func->kernel->dispatcher) {
        TRY(take_table(launch, kernel->kernelParams[0]));
        return check_launch(launch);
    }
    const struct twin *twin = kernel->func->kernel->twin;
    size_t i = 0;
    for (; twin->sizes[i]; i++) {
        REFUSE_IF(!kernel->kernelParams, CUDA_ERROR_INVALID_VALUE);
        memcpy(launch->parameters + parameter_offset(twin, i), kernel->kernelParams[i],
               (size_t)abs(twin->sizes[i]));
    }
    launch->start = (struct gkp_start){GKP_PLAIN};
    if (kernel->func->kernel->is_prepared) {
        memcpy(&launch->start, kernel->kernelParams[i], sizeof launch->start);
        EXPECT(launch->start.release > GKP_PLAIN && launch->start.release < GKP_RELEASE_COUNT);
    }
    EXPECT(!launch->overlaps || launch->start.release != GKP_PLAIN);
    return check_launch(launch);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra)
{
    CONTEXT_CALL();
    CUstream stream = find_stream(config->hStream);
    EXPECT(stream);
    struct work work = {.launch.priority = stream->priority};
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(set_launch_attribute(&work.launch, config->attrs[i].id, &config->attrs[i].value));
    CUDA_KERNEL_NODE_PARAMS kernel = {.func = function,
                                      .gridDimX = config->gridDimX,
                                      .gridDimY = config->gridDimY,
                                      .gridDimZ = config->gridDimZ,
                                      .blockDimX = config->blockDimX,
                                      .blockDimY = config->blockDimY,
                                      .blockDimZ = config->blockDimZ,
                                      .sharedMemBytes = config->sharedMemBytes,
                                      .kernelParams = arguments,
                                      .extra = extra};
    TRY(describe_launch(&kernel, &work));
    EXPECT(work.context == stream->context);
    return enqueue(stream, &work);
}
