/* Kernel libraries that an application loads itself, and their single launches. */
#include <string.h>

#include "runtime/cuda/backend.h"

static gkrt_status fail_to_load(CUresult result)
{
    if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
        return GK_FAIL(GKRT_UNSUPPORTED, "the library's PTX is too new for the driver; update the "
                                         "driver, or compile with an older toolkit");
    gkrt_status status = gk_cuda_status(result, "the driver does not load the library");
    return result == CUDA_ERROR_NO_BINARY_FOR_GPU          ? GKRT_UNSUPPORTED
           : status == GKRT_OK || status == GKRT_NO_MEMORY ? status
                                                           : GKRT_LOAD_FAILED;
}

/* The driver also sees into a fatbin whose compression hides it from gk_list_image. */
static gkrt_status ask_for_kernels(gkrt_library *library)
{
    unsigned count;
    GK_TRY(fail_to_load(gk_cu.cuLibraryGetKernelCount(&count, library->native)));
    GK_LOCAL_HEAP(heap);
    CUkernel *kernels;
    GK_TRY_NEW(&heap, kernels, count);
    if (count > 0)
        GK_TRY_CU(cuLibraryEnumerateKernels, kernels, count, library->native);
    for (unsigned i = 0; i < count; i++) {
        const char *name;
        GK_TRY_CU(cuKernelGetName, &name, kernels[i]);
        GK_TRY(gk_add_symbol(&library->functions, name, strlen(name), 0));
    }
    return GKRT_OK;
}

static gkrt_status load(gkrt_library *library, const char *path, struct gk_image image)
{
    (void)path;
    CUlibrary loaded;
    GK_TRY(
        fail_to_load(gk_cu.cuLibraryLoadData(&loaded, image.bytes, NULL, NULL, 0, NULL, NULL, 0)));
    library->native = loaded;
    return gk_cu.cuLibraryEnumerateKernels ? ask_for_kernels(library) : GKRT_OK;
}

static void unload(gkrt_library *library)
{
    if (library->native)
        gk_cu.cuLibraryUnload(library->native);
}

/* The driver has no count of the parameters; it refuses the first that does not exist. */
static gkrt_status read_signature(gkrt_kernel *kernel, CUkernel handle)
{
    size_t count = 0, offset, size;
    CUresult result;
    while ((result = gk_cu.cuKernelGetParamInfo(handle, count, &offset, &size)) == CUDA_SUCCESS)
        count++;
    GK_TRY(fail_to_load(result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result));
    struct gk_signature *made = gk_heap_allocate(&kernel->library->heap, 1,
                                                 sizeof *made + count * sizeof *made->parameters);
    if (!made)
        return GK_OUT_OF_MEMORY();
    for (made->count = 0; made->count < count; made->count++) {
        GK_TRY_CU(cuKernelGetParamInfo, handle, made->count, &offset, &size);
        made->parameters[made->count] = (struct gk_parameter){(uint32_t)offset, (uint32_t)size, 0};
    }
    kernel->signature = made;
    return GKRT_OK;
}

static gkrt_status resolve(gkrt_kernel *kernel)
{
    CUkernel handle;
    GK_TRY(fail_to_load(
        gk_cu.cuLibraryGetKernel(&handle, kernel->library->native, kernel->symbol->symbol)));
    if (gk_cu.cuKernelGetParamInfo)
        GK_TRY(read_signature(kernel, handle));
    kernel->native = handle;
    return GKRT_OK;
}

static gkrt_status find_global(const gkrt_library *library, const char *symbol, void **memory,
                               size_t *bytes)
{
    CUdeviceptr address;
    CUresult result = gk_cu.cuLibraryGetGlobal(&address, bytes, library->native, symbol);
    /* The driver gives the second error for the name of a kernel. */
    if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE)
        return GK_FAIL(GKRT_NOT_FOUND, "the library has no global named '%s'", symbol);
    GK_TRY(fail_to_load(result));
    *memory = (void *)(uintptr_t)address;
    return GKRT_OK;
}

static gkrt_status find_function(const gkrt_kernel *kernel, void **function)
{
    CUfunction found;
    GK_TRY(fail_to_load(gk_cu.cuKernelGetFunction(&found, kernel->native)));
    *function = found;
    return GKRT_OK;
}

static CUfunction_attribute translate(gkrt_kernel_attribute attribute)
{
    static const CUfunction_attribute fixed[] = {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                                 CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                                 CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
                                                 CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                                                 CU_FUNC_ATTRIBUTE_NUM_REGS,
                                                 CU_FUNC_ATTRIBUTE_PTX_VERSION,
                                                 CU_FUNC_ATTRIBUTE_BINARY_VERSION,
                                                 CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                 CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                 CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH};
    static const CUfunction_attribute writable[] = {
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED};
    return attribute < GKRT_KERNEL_MAX_SHARED_BYTES
               ? fixed[attribute]
               : writable[attribute - GKRT_KERNEL_MAX_SHARED_BYTES];
}

static gkrt_status get(const gkrt_kernel *kernel, int device, gkrt_kernel_attribute attribute,
                       int *value)
{
    return GK_CU(cuKernelGetAttribute, value, translate(attribute), kernel->native, device);
}

static gkrt_status set(const gkrt_kernel *kernel, int device, gkrt_kernel_attribute attribute,
                       int value)
{
    if (attribute == GKRT_KERNEL_CACHE)
        return GK_CU(cuKernelSetCacheConfig, kernel->native, (CUfunc_cache)value, device);
    return GK_CU_FOR_CALLER(cuKernelSetAttribute, translate(attribute), value, kernel->native,
                            device);
}

static gkrt_status allow_shared_memory(gkrt_kernel *kernel, int device, uint32_t bytes)
{
    int allowed;
    if (bytes == 0)
        return GKRT_OK;
    GK_LOCK(&kernel->library->lock);
    gkrt_status status = get(kernel, device, GKRT_KERNEL_MAX_SHARED_BYTES, &allowed);
    if (status == GKRT_OK && bytes > (uint32_t)allowed)
        status = set(kernel, device, GKRT_KERNEL_MAX_SHARED_BYTES, (int)bytes);
    if (status == GKRT_BAD_ARGUMENT)
        gk_add_context("the kernel cannot have %u bytes of shared memory", bytes);
    return status;
}

static gkrt_status describe_call(gkrt_kernel *kernel, int device, const gkrt_launch *launch,
                                 void *const *arguments, struct gk_cuda_work *work)
{
    void *function;
    GK_TRY(find_function(kernel, &function));
    GK_TRY(allow_shared_memory(kernel, device, launch->shared_bytes));
    gk_cuda_describe_launch(function, launch, (void **)arguments, work);
    return GKRT_OK;
}

static gkrt_status count_resident(gkrt_kernel *kernel, const struct gk_device_context *context,
                                  const gkrt_launch *launch, int *blocks)
{
    struct gk_cuda_work work;
    GK_TRY(describe_call(kernel, context->device, launch, NULL, &work));
    return gk_cuda_count_resident(work.function, launch, blocks);
}

static gkrt_status launch(const struct gk_call *call)
{
    struct gk_cuda_work work;
    const char *name;
    GK_TRY(describe_call(call->kernel, call->stream->context.device, &call->launch, call->arguments,
                         &work));
    CUresult result = gk_cuda_issue(&work, call->stream->native, &name);
    return GK_EXPLAIN(gk_cuda_callers_status(result, name), "cannot launch '%s'",
                      call->kernel->symbol->symbol);
}

static unsigned copy_work(const void *context, size_t item, struct gk_cuda_work *work)
{
    (void)item;
    *work = *(const struct gk_cuda_work *)context;
    return 1;
}

/* One plain launch comes first, so that a bad one is refused as it would be elsewhere. */
static gkrt_status time_launches(const struct gk_call *call, struct gk_stopwatch *watch)
{
    struct gk_cuda_work work;
    GK_TRY(launch(call));
    GK_TRY(describe_call(call->kernel, call->stream->context.device, &call->launch, call->arguments,
                         &work));
    return gk_cuda_time(call->stream, copy_work, &work, watch);
}

const struct gk_loader gk_cuda_loader = {
    .load = load,
    .unload = unload,
    .resolve = resolve,
    .find_global = find_global,
    .find_function = find_function,
    .get = get,
    .set = set,
    .count_resident = count_resident,
    .launch = launch,
    .time = time_launches,
};
