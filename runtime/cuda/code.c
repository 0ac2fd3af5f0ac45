/* Chooses, for each kernel, the image that suits the device, and loads it in full, so that a
 * failure shows at load and not in the middle of a run. */

#include "runtime/cuda/backend.h"
#include "runtime/plan/architectures.h"
#include "runtime/plan/ptx.h"

/* The plan marks PTX for a family as it does that for one architecture; its text tells which. */
static char suffix_of(const gkrt_plan *plan, const struct gkp_image *image)
{
    char suffix = image->flags & GKP_IMAGE_EXACT ? 'a' : 0, own = 0;
    if (suffix && image->kind == GKP_PTX)
        gk_ptx_target((const char *)plan->data.at + image->data, &own);
    return own ? own : suffix;
}

/* Ranks an image for a device. Higher is better, no two are equal, and 0 cannot run. Cubins come
 * first, since they need no compiling, then fatbins, then PTX. Ties go to the newest, the most
 * specialised, and then the first. */
static uint64_t suitability(const gkrt_plan *plan, uint32_t binding, uint32_t device)
{
    const struct gkp_image *image = &plan->images.at[plan->bindings.at[binding].image];
    bool is_cubin = image->kind == GKP_CUBIN;
    if (image->kind == GKP_FATBIN ||
        (image->kind == GKP_SHARED_OBJECT && plan->bindings.at[binding].caller_image == GKP_NONE))
        return UINT64_C(2) << 56 | ~binding;
    char suffix = suffix_of(plan, image);
    if (image->kind == GKP_SHARED_OBJECT ||
        !gk_code_runs_on(device, image->architecture, suffix, is_cubin))
        return 0;
    return (uint64_t)(is_cubin ? 3 : 1) << 56 | (uint64_t)image->architecture << 33 |
           (uint64_t)(suffix != 0) << 32 | ~binding;
}

/* The best binding that ranks below `*score`, or NULL. It sets `*score` to that binding's rank. */
static const struct gkp_binding *next_binding(const gkrt_plan *plan, struct gkp_range bindings,
                                              uint32_t device, uint64_t *score)
{
    const struct gkp_binding *best = NULL;
    uint64_t ceiling = *score;
    *score = 0;
    for (uint32_t i = bindings.first; i < gk_end(bindings); i++) {
        uint64_t own = suitability(plan, i, device);
        if (own > *score && own < ceiling) {
            best = &plan->bindings.at[i];
            *score = own;
        }
    }
    return best;
}

static gkrt_status refuse_device(const struct gk_loaded_module *module,
                                 const struct gkp_kernel *kernel)
{
    const gkrt_plan *plan = module->plan;
    uint32_t device = ((const struct gk_cuda_code *)module->code)->architecture;
    return GK_FAIL(GKRT_UNSUPPORTED,
                   "the plan has no code of '%s' that runs on %s; compile it with --arch sm_%u",
                   gk_string(plan, kernel->name), module->device_name, device);
}

static gkrt_status refuse_driver(const struct gk_loaded_module *module, uint32_t name)
{
    int version = gk_cuda_gpus.driver_version();
    return GK_FAIL(GK_OLD_DRIVER,
                   "the code of '%s' is too new for the driver of %s, which supports CUDA %d.%d; "
                   "update the driver, compile with that version's toolkit, or choose the host "
                   "back end",
                   gk_string(module->plan, name), module->device_name, version / 1000,
                   version % 1000 / 10);
}

/* Notes whether the kernel takes structs. It also compares the parameters with the driver's, in
 * case the compiler could not read the kernel's signature. */
static gkrt_status read_parameters(const gkrt_plan *plan, const struct gkp_kernel *kernel,
                                   size_t added, struct gk_cuda_kernel *loaded)
{
    size_t offset, size, passed = 0;
    uint32_t index = (uint32_t)(kernel - plan->kernels.at);
    for (uint32_t i = 0, count = gk_count_real_parameters(plan, index); i < count; i++) {
        const struct gkp_parameter *p = &plan->parameters.at[kernel->parameters.first + i];
        const struct gkp_passing *passing = gk_find_passing(plan, index, i);
        bool is_map = passing && passing->kind == GKP_PASS_TENSOR_MAP &&
                      !(passing->flags & GKP_PASS_BY_POINTER);
        loaded->takes_structs |= p->struct_size > 0;
        if (p->offset > 0 || !gk_cu.cuKernelGetParamInfo)
            continue;
        if (gk_cu.cuKernelGetParamInfo(loaded->handle, passed++, &offset, &size) != CUDA_SUCCESS ||
            size != (is_map           ? GKP_TENSOR_MAP_BYTES
                     : p->struct_size ? p->struct_size
                                      : gk_parameter_size(p)))
            return GK_FAIL(GKRT_LOAD_FAILED, "parameter '%s' does not match the real kernel",
                           gk_string(plan, p->name));
    }
    GK_EACH_PASSING(p, plan, index)
        passed += p->flags & GKP_PASS_LOADED;
    if (gk_cu.cuKernelGetParamInfo &&
        gk_cu.cuKernelGetParamInfo(loaded->handle, passed + added, &offset, &size) !=
            CUDA_ERROR_INVALID_VALUE)
        return GK_FAIL(GKRT_LOAD_FAILED, "the number of parameters does not match the real kernel");
    return GKRT_OK;
}

static CUresult load_handle(struct gk_cuda_kernel *kernel)
{
    CUfunction function = NULL;
    CUresult result = gk_cu.cuKernelGetFunction(&function, kernel->handle);
    if (result == CUDA_SUCCESS && gk_cu.cuFuncLoad)
        result = gk_cu.cuFuncLoad(function);
    kernel->function = result == CUDA_SUCCESS ? function : NULL;
    return result;
}

static CUresult load_function(CUlibrary library, const char *symbol, struct gk_cuda_kernel *kernel)
{
    CUresult result = gk_cu.cuLibraryGetKernel(&kernel->handle, library, symbol);
    return result == CUDA_SUCCESS ? load_handle(kernel) : result;
}

/* What a kernel's launches must ask for beforehand. */
struct needs {
    bool code, shared_memory, large_clusters, prepared_copy;
    bool is_optional, takes_words; /* a feeder is the first, and a fed kernel both */
};

static void find_needs(const struct gk_loaded_module *module, struct needs *needs)
{
    const gkrt_plan *plan = module->plan;
    GK_EACH_OP(op, plan, gk_ops_of(plan, module->target)) {
        if (op->launch == GKP_NONE ||
            gk_stream_of(plan, module->target, op)->place != module->place)
            continue;
        needs[op->kernel].code = true;
        const struct gkp_launch *l = &plan->launches.at[op->launch];
        const struct gkp_expression *shared = &plan->expressions.at[l->fields[GKP_SHARED]];
        needs[op->kernel].shared_memory |= shared->operation != GKP_INTEGER || shared->bits > 0;
        needs[op->kernel].prepared_copy |= l->release != GKP_PLAIN;
        needs[op->kernel].large_clusters |=
            l->cluster[0] * l->cluster[1] * l->cluster[2] > GKP_PORTABLE_CLUSTER;
    }
    for (size_t i = 0; module->place == 0 && i < plan->feeds.count; i++) {
        const struct gkp_feed *feed = &plan->feeds.at[i];
        if (feed->kernel == GKP_NONE)
            continue;
        needs[feed->kernel] = needs[plan->ops.at[feed->op].kernel];
        needs[feed->kernel].is_optional = needs[feed->kernel].takes_words = true;
    }
    for (size_t i = 0; module->place == 0 && i < plan->feeders.count; i++)
        needs[plan->feeders.at[i].kernel] =
            (struct needs){.code = true, .prepared_copy = true, .is_optional = true};
}

static gkrt_status configure(const struct gk_cuda_code *code, const struct gkp_kernel *planned,
                             struct needs needs, struct gk_cuda_kernel *kernel)
{
    int fixed;
    GK_TRY_CU(cuKernelGetAttribute, &kernel->most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
              kernel->handle, code->device);
    GK_TRY_CU(cuKernelGetAttribute, &fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel->handle,
              code->device);
    kernel->most_shared = code->most_shared - fixed;
    if (needs.shared_memory)
        GK_TRY_CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  kernel->most_shared, kernel->handle, code->device);
    if (needs.large_clusters && code->architecture >= 90)
        GK_TRY_CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1,
                  kernel->handle, code->device);
    if (planned->carveout != GKP_NO_INDEX)
        GK_TRY_CU(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                  planned->carveout, kernel->handle, code->device);
    if (planned->cache != GKRT_CACHE_ANY)
        GK_TRY_CU(cuKernelSetCacheConfig, kernel->handle, (CUfunc_cache)planned->cache,
                  code->device);
    return GKRT_OK;
}

/* Launches are checked against the original kernel, so a copy with lower limits is not used. */
static gkrt_status load_prepared(const struct gk_loaded_module *module, uint32_t index,
                                 const struct gkp_binding *binding, struct needs needs)
{
    const gkrt_plan *plan = module->plan;
    const struct gk_cuda_code *code = module->code;
    const struct gk_cuda_kernel *plain = &code->kernels[index];
    struct gk_cuda_kernel *copy = &code->prepared[index];
    if (!needs.prepared_copy || binding->prepared == GKP_NONE || code->architecture < 90 ||
        !gk_cu.cuGraphAddNode)
        return GKRT_OK;
    GK_TRY(gk_cuda_status(
        load_function(code->libraries[binding->image], gk_string(plan, binding->prepared), copy),
        "the driver does not load its prepared copy"));
    GK_TRY(read_parameters(plan, &plan->kernels.at[index], 1 + needs.takes_words, copy));
    GK_TRY(configure(code, &plan->kernels.at[index], needs, copy));
    if (copy->most_threads < plain->most_threads || copy->most_shared < plain->most_shared)
        copy->function = NULL;
    return GKRT_OK;
}

static CUresult load_image(const struct gk_loaded_module *module, uint32_t image, CUlibrary *loaded)
{
    const gkrt_plan *plan = module->plan;
    CUlibrary *library = &((struct gk_cuda_code *)module->code)->libraries[image];
    *loaded = *library;
    CUresult result =
        *loaded ? CUDA_SUCCESS
                : gk_cu.cuLibraryLoadData(loaded, plan->data.at + plan->images.at[image].data, NULL,
                                          NULL, 0, NULL, NULL, 0);
    if (result == CUDA_SUCCESS)
        *library = *loaded;
    return result;
}

static bool is_in_shared_object(const gkrt_plan *plan, const struct gkp_binding *binding)
{
    return plan->images.at[binding->image].kind == GKP_SHARED_OBJECT;
}

/* Asks the CUDA runtime in a library of functions for a kernel's handle or a variable's address.
 * Its errors have the driver's numbers. */
static CUresult find_registered(struct gk_loaded_module *module, const struct gkp_binding *binding,
                                void *found)
{
    int (*find)(const char *symbol, void *found);
    return gk_resolve_name(module, binding->image, "gk_find_cuda_symbol", &find) == GKRT_OK
               ? (CUresult)find(gk_string(module->plan, binding->symbol), found)
               : CUDA_ERROR_SHARED_OBJECT_INIT_FAILED;
}

static CUresult load_binding(struct gk_loaded_module *module, const struct gkp_binding *binding,
                             struct gk_cuda_kernel *loaded)
{
    CUlibrary library;
    CUresult result;
    if (is_in_shared_object(module->plan, binding))
        return (result = find_registered(module, binding, &loaded->handle)) ? result
                                                                            : load_handle(loaded);
    return (result = load_image(module, binding->image, &library))
               ? result
               : load_function(library, gk_string(module->plan, binding->symbol), loaded);
}

/* gkc has read each image, so one that is invalid to the driver has a later toolkit's layout. */
static bool is_too_new(CUresult result)
{
    return result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_INVALID_IMAGE;
}

/* Only the driver knows for sure what it can load, so each refusal leads on to the next image. */
static gkrt_status load_kernel(struct gk_loaded_module *module, uint32_t index, struct needs needs)
{
    const gkrt_plan *plan = module->plan;
    const struct gkp_kernel *kernel = &plan->kernels.at[index];
    struct gk_cuda_code *code = module->code;
    struct gk_cuda_kernel *loaded = &code->kernels[index];
    const struct gkp_binding *best;
    uint64_t score = UINT64_MAX;
    bool met_new_code = false;
    CUresult result;
    do {
        if (!(best = next_binding(plan, kernel->bindings, code->architecture, &score)))
            return needs.is_optional ? GKRT_OK
                   : met_new_code    ? refuse_driver(module, kernel->name)
                                     : refuse_device(module, kernel);
        result = load_binding(module, best, loaded);
        met_new_code |= is_too_new(result);
    } while (result == CUDA_ERROR_NO_BINARY_FOR_GPU || is_too_new(result));
    gkrt_status status = gk_cuda_status(result, "the driver does not load it");
    code->has_kernel_from[best->image] = true;
    if (status == GKRT_OK)
        status = read_parameters(plan, kernel, needs.takes_words, loaded);
    if (status == GKRT_OK) {
        GK_TRY(configure(code, kernel, needs, loaded));
        status = load_prepared(module, index, best, needs);
    }
    if (status == GKRT_OK)
        return GKRT_OK;
    gk_add_context("kernel '%s'", gk_string(plan, kernel->name));
    return status == GKRT_NO_MEMORY ? status : GKRT_LOAD_FAILED;
}

/* The ops of a merged launch can run without it, so it is no error if no image suits. */
static gkrt_status load_dispatcher(struct gk_loaded_module *module, uint32_t index)
{
    const gkrt_plan *plan = module->plan;
    struct gk_cuda_code *code = module->code;
    struct gk_cuda_kernel *loaded = &code->dispatchers[index];
    const struct gkp_binding *best;
    uint64_t score = UINT64_MAX;
    CUresult result;
    do {
        if (!(best = next_binding(plan, plan->dispatchers.at[index].bindings, code->architecture,
                                  &score)))
            return GKRT_OK;
        result = load_binding(module, best, loaded);
    } while (result == CUDA_ERROR_NO_BINARY_FOR_GPU || is_too_new(result));
    GK_TRY(gk_cuda_status(result, "loading the kernel of merged launches"));
    loaded->waits = best->prepared != GKP_NONE && gk_cu.cuGraphAddNode;
    return configure(code, &(struct gkp_kernel){.carveout = GKP_NO_INDEX},
                     (struct needs){.shared_memory = true}, loaded);
}

static CUresult find_in_image(struct gk_loaded_module *module, const struct gkp_binding *binding,
                              uint64_t size, char **address)
{
    CUlibrary library;
    CUdeviceptr found = 0;
    size_t bytes = size;
    if (is_in_shared_object(module->plan, binding))
        return find_registered(module, binding, address);
    CUresult result = load_image(module, binding->image, &library);
    if (result == CUDA_SUCCESS)
        result = gk_cu.cuLibraryGetGlobal(&found, &bytes, library,
                                          gk_string(module->plan, binding->symbol));
    memcpy(address, &found, sizeof found);
    return bytes == size ? result : CUDA_ERROR_INVALID_VALUE;
}

/* It must be the one that the kernels see. If none of them is loaded, any image will do. */
gkrt_status gk_cuda_find_variable(struct gk_loaded_module *module, const struct gkp_global *global,
                                  char **address)
{
    const gkrt_plan *plan = module->plan;
    const struct gk_cuda_code *code = module->code;
    const struct gkp_binding *chosen = NULL;
    for (uint32_t i = global->bindings.first; i < gk_end(global->bindings); i++) {
        if (chosen && code->has_kernel_from[plan->bindings.at[i].image])
            return GK_FAIL(GKRT_LOAD_FAILED,
                           "its kernels come from different builds, each with its own");
        chosen = code->has_kernel_from[plan->bindings.at[i].image] ? &plan->bindings.at[i] : chosen;
    }
    chosen =
        chosen ? chosen
               : next_binding(plan, global->bindings, code->architecture, &(uint64_t){UINT64_MAX});
    if (!chosen)
        return GK_FAIL(GKRT_UNSUPPORTED, "the plan has no code of it that runs on %s",
                       module->device_name);
    return gk_cuda_status(
        find_in_image(module, chosen, plan->tensors.at[global->tensor].size, address),
        "the driver does not find it");
}

static gkrt_status describe_device(struct gk_loaded_module *module, struct gk_cuda_code *code)
{
    code->device = module->context.device;
    GK_TRY_CU(cuDeviceGetName, module->device_name, sizeof module->device_name, code->device);
    GK_TRY_CU(cuDeviceGetAttribute, &code->processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
              code->device);
    GK_TRY_CU(cuDeviceGetAttribute, &code->most_shared,
              CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, code->device);
    return gk_cuda_architecture(code->device, &code->architecture);
}

/* The CUDA runtime and NVIDIA's libraries need a driver of their own major version. On an older one
 * they only return errors, which a function may not look at. */
static gkrt_status check_toolkits(const struct gk_loaded_module *module)
{
    const gkrt_plan *plan = module->plan;
    for (const struct gkp_image *i = plan->images.at; i < plan->images.at + plan->images.count; i++)
        if (i->kind == GKP_SHARED_OBJECT && i->architecture &&
            (int)(i->architecture / 1000) > gk_cuda_gpus.driver_version() / 1000)
            return refuse_driver(module, i->library);
    return GKRT_OK;
}

gkrt_status gk_cuda_load_code(struct gk_loaded_module *module)
{
    const gkrt_plan *plan = module->plan;
    struct gk_cuda_code *code;
    struct needs *needs;
    GK_TRY_NEW(&module->heap, code, 1);
    module->code = code;
    GK_TRY(describe_device(module, code));
    GK_TRY(check_toolkits(module));
    GK_TRY_NEW(&module->heap, code->libraries, plan->images.count);
    GK_TRY_NEW(&module->heap, code->has_kernel_from, plan->images.count);
    GK_TRY_NEW(&module->heap, code->kernels, plan->kernels.count);
    GK_TRY_NEW(&module->heap, code->prepared, plan->kernels.count);
    GK_TRY_NEW(&module->heap, needs, plan->kernels.count);
    find_needs(module, needs);
    for (uint32_t i = 0; i < plan->kernels.count; i++)
        if (needs[i].code)
            GK_TRY(load_kernel(module, i, needs[i]));
    GK_TRY_NEW(&module->heap, code->dispatchers, plan->dispatchers.count);
    for (uint32_t i = 0; i < plan->dispatchers.count; i++)
        GK_TRY(load_dispatcher(module, i));
    return GKRT_OK;
}

gkrt_status gk_cuda_load_own_kernel(struct gk_cuda_own_kernel *own, const char *const *pieces,
                                    const char *name)
{
    GK_LOCAL_HEAP(heap);
    size_t size = 1;
    char *ptx;
    if (own->kernel.function)
        return GKRT_OK;
    for (size_t i = 0; pieces[i]; i++)
        size += strlen(pieces[i]);
    GK_TRY_NEW(&heap, ptx, size);
    for (char *end = ptx; *pieces; pieces++)
        end = stpcpy(end, *pieces);
    if (!own->library)
        GK_TRY_CU(cuLibraryLoadData, &own->library, ptx, NULL, NULL, 0, NULL, NULL, 0);
    return gk_cuda_load_function(own->library, name, &own->kernel);
}

gkrt_status gk_cuda_load_function(CUlibrary library, const char *name,
                                  struct gk_cuda_kernel *kernel)
{
    return gk_cuda_status(load_function(library, name, kernel), "loading a kernel of the runtime");
}

void gk_cuda_unload_code(struct gk_loaded_module *module)
{
    struct gk_cuda_code *code = module->code;
    if (!code)
        return;
    for (size_t i = 0; code->libraries && i < module->plan->images.count; i++)
        if (code->libraries[i])
            gk_cu.cuLibraryUnload(code->libraries[i]);
    CUlibrary own[] = {code->move.library, code->decide.library, code->check.library,
                       code->table.library, code->prepared_decide.library};
    for (size_t i = 0; i < sizeof own / sizeof(CUlibrary); i++)
        if (own[i])
            gk_cu.cuLibraryUnload(own[i]);
}
