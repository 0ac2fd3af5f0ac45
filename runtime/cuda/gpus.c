/* What the GPUs are like, and access from one to another. */
#include "runtime/cuda/backend.h"

static int driver_version(void)
{
    int version = 0;
    GK_KEEPING_ERROR(gk_cuda_open_driver());
    /* It is known even of a driver that does not start. */
    return gk_cu.cuDriverGetVersion && gk_cu.cuDriverGetVersion(&version) == CUDA_SUCCESS ? version
                                                                                          : 0;
}

static gkrt_status count(int *gpus)
{
    return GK_CU(cuDeviceGetCount, gpus);
}

static gkrt_status attribute(int device, int which, int *value)
{
    return GK_CU_FOR_CALLER(cuDeviceGetAttribute, value, (CUdevice_attribute)which, device);
}

gkrt_status gk_cuda_architecture(CUdevice device, uint32_t *architecture)
{
    int major, minor;
    GK_TRY(attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major));
    GK_TRY(attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor));
    *architecture = (uint32_t)(10 * major + minor);
    return GKRT_OK;
}

/* How many f32 multiply-adds a multiprocessor starts in a cycle. */
static int lanes_of(uint32_t architecture)
{
    return architecture == 60 || architecture / 10 == 7 || architecture == 80 ? 64 : 128;
}

gkrt_status gk_cuda_describe_device(int device, gkrt_device_info *info)
{
    int cache, shared_per_block, shared_per_processor, clock, memory_clock, bus_bits;
    uint32_t architecture;
    const struct {
        CUdevice_attribute which;
        int *value;
    } questions[] = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->processors},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &info->threads_per_processor},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->threads_per_block},
        {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, &info->copy_engines},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &cache},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &shared_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &shared_per_processor},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &clock},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &memory_clock},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &bus_bits},
    };
    for (size_t i = 0; i < sizeof questions / sizeof *questions; i++)
        GK_TRY(attribute(device, (int)questions[i].which, questions[i].value));
    GK_TRY(gk_cuda_architecture(device, &architecture));
    GK_TRY_CU(cuDeviceGetName, info->name, sizeof info->name, device);
    GK_TRY_CU(cuDeviceTotalMem, &info->memory_bytes, device);
    info->architecture = (int32_t)architecture;
    info->cache_bytes = (size_t)cache;
    info->shared_per_block = (size_t)shared_per_block;
    info->shared_per_processor = (size_t)shared_per_processor;
    /* Clocks are in kHz, and memory moves data on both edges. */
    info->clock_hz = 1e3 * clock;
    info->peak_gbps = 2e-6 * memory_clock * bus_bits / 8;
    info->peak_gflops = 2e-6 * clock * info->processors * lanes_of(architecture);
    return GKRT_OK;
}

static gkrt_status can_access(int device, int peer, int *possible)
{
    return GK_CU(cuDeviceCanAccessPeer, possible, device, peer);
}

static gkrt_status switch_access(CUcontext peer, bool enabled)
{
    CUresult result =
        enabled ? gk_cu.cuCtxEnablePeerAccess(peer, 0) : gk_cu.cuCtxDisablePeerAccess(peer);
    if (result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ||
        result == CUDA_ERROR_PEER_ACCESS_NOT_ENABLED)
        return GKRT_OK;
    return gk_cuda_status(result, "switching peer access");
}

/* Peer access ends when either context does, so both are retained while it is enabled. */
static gkrt_status set_access(int device, int peer, bool enabled)
{
    enum { MOST_GPUS = 64 };
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint64_t kept[MOST_GPUS];
    struct gk_device_context own, other = {0};
    if (device >= MOST_GPUS || peer >= MOST_GPUS)
        return GK_FAIL(GKRT_UNSUPPORTED, "peer access is for the first %d GPUs", MOST_GPUS);
    pthread_mutex_lock(&lock);
    gkrt_status status = gk_open_context(device, NULL, &own);
    if (status == GKRT_OK)
        status = gk_open_context(peer, NULL, &other);
    if (status == GKRT_OK)
        status = GK_IN(&own, switch_access(other.native, enabled));
    int releases = 1;
    if (status == GKRT_OK && (kept[device] >> peer & 1) != enabled) {
        kept[device] ^= UINT64_C(1) << peer;
        releases = enabled ? 0 : 2;
    }
    while (releases-- > 0) {
        gk_cuda_backend.close(&own);
        gk_cuda_backend.close(&other);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

static void *current_context(void)
{
    CUcontext context = NULL;
    return gk_cu.cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

const struct gk_gpus gk_cuda_gpus = {
    .toolkit = CUDA_VERSION,
    .driver_version = driver_version,
    .count = count,
    .attribute = attribute,
    .start = gk_cuda_open_driver,
    .can_access = can_access,
    .set_access = set_access,
    .current_context = current_context,
};
