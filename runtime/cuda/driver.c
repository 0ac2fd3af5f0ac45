#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "runtime/device/backend.h"

struct gk_cuda_driver gk_cu;

/* Empty once the driver has opened and started. */
static char failure[256];
static bool is_too_old;
static unsigned generation; /* of the process that opened it */

/* The tables hold no pointers, each of which would take a relocation. */
#define NAME(name, version) #name "\0"
static const char names[] =
    GK_CUDA_FUNCTIONS(NAME) GK_CUDA_OPTIONAL_FUNCTIONS(NAME) GK_CUDA_LATER_VERSIONS(NAME);

#define REQUIRED(name, version) {version, offsetof(struct gk_cuda_driver, name), true},
#define OPTIONAL(name, version) {version, offsetof(struct gk_cuda_driver, name), false},
#define LATER(name, version) {version, offsetof(struct gk_cuda_driver, name##_##version), false},
static const struct function {
    uint16_t version, member;
    bool is_required;
} functions[] = {GK_CUDA_FUNCTIONS(REQUIRED) GK_CUDA_OPTIONAL_FUNCTIONS(OPTIONAL)
                     GK_CUDA_LATER_VERSIONS(LATER)};

static CUresult resolve_all(PFN_cuGetProcAddress_v12000 get)
{
    const char *name = names;
    for (const struct function *f = functions; *name; f++, name += strlen(name) + 1) {
        void *address = NULL;
        CUdriverProcAddressQueryResult found;
        CUresult result =
            get(name, &address, f->version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
        if (result == CUDA_SUCCESS && address)
            memcpy((char *)&gk_cu + f->member, &address, sizeof address);
        else if (f->is_required)
            return result == CUDA_SUCCESS ? CUDA_ERROR_NOT_FOUND : result;
    }
    return CUDA_SUCCESS;
}

static const char *describe(CUresult result)
{
    const char *text = NULL;
    gk_cu.cuGetErrorString(result, &text);
    return text ? text : "unknown error";
}

static void open_once(void)
{
    generation = gk_generation();
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(failure, sizeof failure, "no CUDA driver: %s", dlerror());
        return;
    }
    PFN_cuGetProcAddress_v12000 get;
    void *address = dlsym(library, "cuGetProcAddress_v2");
    memcpy(&get, &address, sizeof address);
    CUresult result = get ? resolve_all(get) : CUDA_ERROR_NOT_FOUND;
    if (result != CUDA_SUCCESS) {
        address = dlsym(library, "cuDriverGetVersion");
        if (result != CUDA_ERROR_STUB_LIBRARY)
            memcpy(&gk_cu.cuDriverGetVersion, &address, sizeof address);
        int version = 0;
        is_too_old = gk_cu.cuDriverGetVersion &&
                     gk_cu.cuDriverGetVersion(&version) == CUDA_SUCCESS && version > 0 &&
                     version < 12000;
        snprintf(failure, sizeof failure, "%s",
                 result == CUDA_ERROR_STUB_LIBRARY
                     ? "no CUDA driver: libcuda.so.1 is the toolkit's stub"
                     : "the CUDA driver is too old: gkrt needs CUDA 12.0 (driver 525); update it, "
                       "or choose the host back end");
        return;
    }
    result = gk_cu.cuInit(0);
    if (result != CUDA_SUCCESS)
        snprintf(failure, sizeof failure, "CUDA does not start: %s", describe(result));
}

gkrt_status gk_cuda_open_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    if (!failure[0] && gk_is_inherited(generation))
        return GK_FAIL(GKRT_NO_DEVICE,
                       "CUDA cannot be used after a fork, once the parent has started it");
    return failure[0] ? GK_FAIL(is_too_old ? GK_OLD_DRIVER : GKRT_NO_DEVICE, "%s", failure)
                      : GKRT_OK;
}

gkrt_status gk_cuda_status(CUresult result, const char *function)
{
    if (result == CUDA_SUCCESS)
        return GKRT_OK;
    if (result == CUDA_ERROR_NOT_READY)
        return GK_FAIL(GKRT_NOT_READY, "the work has not finished");
    return GK_FAIL(result == CUDA_ERROR_OUT_OF_MEMORY ? GKRT_NO_MEMORY : GKRT_DEVICE_ERROR,
                   "%s: %s (CUDA error %d)", function, describe(result), (int)result);
}

gkrt_status gk_cuda_callers_status(CUresult result, const char *function)
{
    gkrt_status status = gk_cuda_status(result, function);
    switch (result) {
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
    case CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
        return GKRT_BAD_ARGUMENT;
    case CUDA_ERROR_NOT_SUPPORTED:
        return GKRT_UNSUPPORTED;
    default:
        return status;
    }
}
