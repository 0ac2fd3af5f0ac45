/* Chooses, for each kernel, the image that suits the device, and loads it in full, so that a
 * failure shows at load and not in the middle of a run. */
#include <stdlib.h>

#include "runtime/cuda/backend.h"

/* Higher is better, and 0 does not run. A cubin needs no compiling; a fatbin may hold one. */
static uint64_t suitability(const struct gkp_image *image, uint32_t device)
{
    if (image->kind == GKP_FATBIN)
        return UINT64_C(2) << 32;
    if (image->kind == GKP_SHARED_OBJECT || image->architecture > device ||
        ((image->flags & GKP_IMAGE_EXACT) && image->architecture != device))
        return 0;
    if (image->kind == GKP_PTX)
        return UINT64_C(1) << 32 | image->architecture;
    return image->architecture / 10 == device / 10 ? UINT64_C(3) << 32 | image->architecture : 0;
}

static gkrt_status refuse_device(const struct gk_residence *residence,
                                 const struct gkp_kernel *kernel)
{
    const gkrt_plan *plan = residence->plan;
    uint32_t device = ((const struct gk_cuda_code *)residence->code)->architecture;
    return GK_FAIL(GKRT_UNSUPPORTED,
                   "the plan has no code of '%s' that runs on %s; compile it with --arch sm_%u",
                   gk_string(plan, kernel->name), residence->device_name, device);
}

/* The last chance to catch a signature that the compiler could not see. */
static gkrt_status check_parameters(const gkrt_plan *plan, const struct gkp_kernel *kernel,
                                    CUkernel handle)
{
    size_t offset, size;
    if (!gk_cu.cuKernelGetParamInfo)
        return GKRT_OK;
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const struct gkp_parameter *p = &plan->parameters.at[kernel->parameters.first + i];
        if (gk_cu.cuKernelGetParamInfo(handle, i, &offset, &size) != CUDA_SUCCESS ||
            size != (p->is_tensor ? sizeof(CUdeviceptr) : gk_types[p->type].size))
            return GK_FAIL(GKRT_LOAD_FAILED, "parameter '%s' does not match the real kernel",
                           gk_string(plan, p->name));
    }
    return GKRT_OK;
}

static CUresult load_function(CUlibrary library, const char *symbol, CUkernel *kernel,
                              CUfunction *function)
{
    CUresult result = gk_cu.cuLibraryGetKernel(kernel, library, symbol);
    if (result == CUDA_SUCCESS)
        result = gk_cu.cuKernelGetFunction(function, *kernel);
    if (result == CUDA_SUCCESS && gk_cu.cuFuncLoad)
        result = gk_cu.cuFuncLoad(*function);
    return result;
}

/* Dynamic shared memory beyond 48 KiB must be asked for. */
static gkrt_status allow_shared_memory(const struct gk_cuda_code *code, CUfunction function)
{
    int most, fixed;
    GK_TRY_CU(cuDeviceGetAttribute, &most, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
              code->device);
    GK_TRY_CU(cuFuncGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    return GK_CU(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 most - fixed);
}

static gkrt_status load_kernel(const struct gk_residence *residence, uint32_t index)
{
    const gkrt_plan *plan = residence->plan;
    const struct gkp_kernel *kernel = &plan->kernels.at[index];
    struct gk_cuda_code *code = residence->code;
    const struct gkp_binding *best = NULL;
    uint64_t best_score = 0;
    for (uint32_t i = kernel->bindings.first; i < gk_end(kernel->bindings); i++) {
        const struct gkp_binding *binding = &plan->bindings.at[i];
        uint64_t score = suitability(&plan->images.at[binding->image], code->architecture);
        if (score > best_score) {
            best = binding;
            best_score = score;
        }
    }
    if (!best)
        return refuse_device(residence, kernel);
    CUlibrary *library = &code->libraries[best->image];
    CUresult result = CUDA_SUCCESS;
    if (!*library)
        result = gk_cu.cuLibraryLoadData(library, plan->data.at + plan->images.at[best->image].data,
                                         NULL, NULL, 0, NULL, NULL, 0);
    CUkernel handle = NULL;
    if (result == CUDA_SUCCESS)
        result = load_function(*library, gk_string(plan, best->symbol), &handle,
                               &code->functions[index]);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU)
        return refuse_device(residence, kernel);
    gkrt_status status = gk_cuda_status(result, "the driver does not load it");
    if (status == GKRT_OK)
        status = check_parameters(plan, kernel, handle);
    if (status == GKRT_OK)
        return allow_shared_memory(code, code->functions[index]);
    gk_add_context("kernel '%s'", gk_string(plan, kernel->name));
    return status == GKRT_NO_MEMORY ? status : GKRT_LOAD_FAILED;
}

gkrt_status gk_cuda_load_code(const struct gk_residence *residence)
{
    const gkrt_plan *plan = residence->plan;
    struct gk_cuda_code *code = residence->code;
    code->libraries = calloc(plan->images.count + 1, sizeof(CUlibrary));
    code->functions = calloc(plan->kernels.count + 1, sizeof(CUfunction));
    if (!code->libraries || !code->functions)
        return GK_OUT_OF_MEMORY();
    for (uint32_t i = 0; i < plan->kernels.count; i++)
        GK_TRY(load_kernel(residence, i));
    return GKRT_OK;
}

gkrt_status gk_cuda_load_move_kernel(struct gk_cuda_code *code)
{
    if (!code->move_library)
        GK_TRY_CU(cuLibraryLoadData, &code->move_library, gk_cuda_move_ptx, NULL, NULL, 0, NULL,
                  NULL, 0);
    CUkernel kernel;
    CUfunction function;
    GK_TRY(gk_cuda_status(load_function(code->move_library, "gkrt_move", &kernel, &function),
                          "loading the copy kernel"));
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): success sets it */
    code->move = function;
    return GKRT_OK;
}

void gk_cuda_unload_code(const struct gk_residence *residence)
{
    struct gk_cuda_code *code = residence->code;
    for (size_t i = 0; code->libraries && i < residence->plan->images.count; i++)
        if (code->libraries[i])
            gk_cu.cuLibraryUnload(code->libraries[i]);
    if (code->move_library)
        gk_cu.cuLibraryUnload(code->move_library);
    free(code->libraries);
    free(code->functions);
}
