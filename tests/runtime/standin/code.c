/* Libraries, their kernels, and the functions and globals that those become in each context. */
#include <elf.h>
#include <stdio.h>

#include "tests/runtime/standin/insides.h"

/* A library's kernels are the twins, their prepared copies, and room for loading copies. */
enum { MAX_MODULES = 4, MAX_LOADING = 256, MAX_KERNELS = 2 * MAX_TWINS + MAX_LOADING };

struct module {
    CUcontext context;
    void *globals[GLOBALS];
    struct CUfunc_st functions[MAX_KERNELS];
};

struct CUlib_st {
    struct CUkern_st kernels[MAX_KERNELS];
    struct module modules[MAX_MODULES];
    bool has_global[GLOBALS];
    const char *image; /* only a plan's has loading copies, and that outlives its libraries */
    struct loading loadings[MAX_LOADING];
    size_t added_count;
    struct dispatcher dispatcher;
};

static const char fatbin_magic[] = "\x50\xed\x55\xba";

/* 0 for text. */
static size_t binary_size(const char *image)
{
    uint64_t body;
    Elf64_Ehdr header;
    if (strncmp(image, fatbin_magic, 4) == 0) {
        memcpy(&body, image + 8, sizeof body);
        return 16 + body;
    }
    if (strncmp(image, ELFMAG, SELFMAG) != 0)
        return 0;
    memcpy(&header, image, sizeof header);
    return header.e_machine == EM_CUDA ? header.e_shoff : 0;
}

/* A real driver refuses a cubin of another major version, and PTX that is newer than itself. */
static CUresult judge_image(const char *image, size_t size)
{
    Elf64_Ehdr header;
    const char *version = size ? NULL : strstr(image, ".version ");
    /* PTX 9 came with CUDA 13. */
    if (version &&
        strtol(version + strlen(".version "), NULL, 10) + 4 > standin.driver_version / 1000)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    /* The tests' fatbins are for sm_90. */
    int architecture = 90;
    if (size && strncmp(image, ELFMAG, SELFMAG) == 0) {
        memcpy(&header, image, sizeof header);
        architecture = (int)(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    }
    bool runs = architecture <= standin.architecture &&
                architecture / 10 == standin.architecture / 10 &&
                (standin.architecture != 87 || architecture == 87);
    return !size || runs ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static const char *prefix_of(CUkernel kernel)
{
    return kernel->is_prepared ? "gkc_prepared_" : "";
}

static bool has_kernel(const char *image, CUkernel kernel)
{
    char mark[128];
    size_t size = binary_size(image);
    snprintf(mark, sizeof mark, size ? ".text.%s%s" : ".entry %s%s(", prefix_of(kernel),
             kernel->twin->name);
    return size ? memmem(image, size, mark, strlen(mark) + 1) : strstr(image, mark);
}

CUresult cuLibraryLoadData(CUlibrary *loaded, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count)
{
    DEVICE_CALL();
    EXPECT(!jit_options && !jit_values && !jit_count && !options && !values && !count);
    size_t size = binary_size(image);
    REFUSE_IF(!size && !strstr(image, ".entry"), CUDA_ERROR_INVALID_IMAGE);
    EXPECT(!size || (uintptr_t)image % 8 == 0);
    CUresult verdict = judge_image(image, size);
    REFUSE_IF(verdict != CUDA_SUCCESS, verdict);
    CUlibrary library = *loaded = acquire(LIBRARY, sizeof *library);
    for (size_t i = 0; i < MAX_KERNELS; i++) {
        CUkernel kernel = &library->kernels[i];
        kernel->twin = &twins[i % MAX_TWINS];
        kernel->is_prepared = i >= MAX_TWINS;
        kernel->library =
            i < 2 * (size_t)MAX_TWINS && kernel->twin->name && has_kernel(image, kernel) ? library
                                                                                         : NULL;
        for (size_t device = 0; device < MAX_DEVICES; device++)
            kernel->on[device] = (struct kernel_settings){
                .shared_limit = USUAL_SHARED_BYTES - kernel->twin->static_shared_bytes,
                .carveout = -1};
    }
    library->image = image;
    for (size_t i = 0; i < GLOBALS; i++)
        library->has_global[i] = memmem(image, size ? size : strlen(image), twins_globals[i].name,
                                        strlen(twins_globals[i].name));
    return CUDA_SUCCESS;
}

static void unload(struct module *module)
{
    for (size_t i = 0; i < GLOBALS; i++)
        if (module->globals[i])
            release(DEVICE_MEMORY, module->globals[i]);
    *module = (struct module){0};
}

CUresult cuLibraryUnload(CUlibrary library)
{
    RELEASING_CALL();
    EXPECT(is_live(LIBRARY, library));
    for (size_t i = 0; i < MAX_MODULES; i++)
        unload(&library->modules[i]);
    release(LIBRARY, library);
    return CUDA_SUCCESS;
}

/* The library in the current context, where it is loaded on first use. */
static struct module *find_module(CUlibrary library)
{
    struct module *vacant = NULL;
    for (struct module *module = library->modules; module < library->modules + MAX_MODULES;
         module++) {
        if (module->context == current_context())
            return module;
        if (!is_live(CONTEXT, module->context)) {
            unload(module);
            vacant = module;
        }
    }
    if (!vacant)
        abort();
    vacant->context = current_context();
    for (size_t i = 0; i < GLOBALS; i++)
        if (library->has_global[i])
            vacant->globals[i] = memcpy(acquire(DEVICE_MEMORY, twins_globals[i].size),
                                        twins_globals[i].initial, twins_globals[i].size);
    for (size_t i = 0; i < MAX_KERNELS; i++)
        vacant->functions[i] =
            (struct CUfunc_st){&library->kernels[i], vacant->context, vacant->globals, false};
    return vacant;
}

static CUkernel find_kernel(CUlibrary library, const char *name)
{
    for (CUkernel k = library->kernels; k < library->kernels + MAX_KERNELS; k++) {
        size_t length = strlen(prefix_of(k));
        if (k->library && (k->loading ? strcmp(name, k->loading->name) == 0
                                      : strncmp(name, prefix_of(k), length) == 0 &&
                                            strcmp(name + length, k->twin->name) == 0))
            return k;
    }
    return NULL;
}

/* Its name is a prefix, "PARAMETER_OFFSET_SIZE_" for each load, any letter for a grid, and then "_"
 * and its original's name. */
const char *read_loading(const char *name, struct loading *l)
{
    static const char *const prefixes[] = {"gkc_loading_", "gkc_fed_late_", "gkc_fed_", NULL};
    const char *const *prefix = prefixes;
    while (*prefix && strncmp(name, *prefix, strlen(*prefix)) != 0)
        prefix++;
    if (!*prefix)
        return NULL;
    char *at = l->name + strlen(*prefix);
    l->is_fed = prefix > prefixes;
    snprintf(l->name, sizeof l->name, "%s", name);
    for (l->count = 0; *at >= '0' && *at <= '9'; l->count++, at++) {
        l->loads[l->count].parameter = strtoul(at, &at, 10);
        l->loads[l->count].offset = strtoul(at + 1, &at, 10);
        l->loads[l->count].size = strtoul(at + 1, &at, 10);
    }
    l->grid = (char)(*at == '_' ? 0 : *at++);
    return at + 1;
}

void make_loading_copy(CUkernel kernel, struct loading *l)
{
    l->twin = *kernel->twin;
    for (l->own_parameters = 0; l->twin.sizes[l->own_parameters];)
        l->own_parameters++;
    for (size_t i = 0; i < (l->is_fed ? 1 : l->count + (l->grid != 0)); i++)
        l->twin.sizes[l->own_parameters + i] = POINTER;
    kernel->twin = &l->twin;
    kernel->loading = l;
}

/* A loading copy or a dispatcher, if the image has one of that name. */
static CUkernel add_kernel(CUlibrary library, const char *name)
{
    size_t size = strncmp(name, "gkc_", 4) == 0 ? binary_size(library->image) : 1;
    if (size == 1 || library->added_count == MAX_LOADING ||
        !memmem(library->image, size ? size : strlen(library->image), name, strlen(name)))
        return NULL;
    struct loading *l = &library->loadings[library->added_count];
    CUkernel added = &library->kernels[2 * (size_t)MAX_TWINS + library->added_count], original;
    if (strncmp(name, "gkc_merged", strlen("gkc_merged")) == 0) {
        if (!read_dispatcher(name, &library->dispatcher))
            return NULL;
        *added = (struct CUkern_st){library, &library->dispatcher.twin,
                                    .dispatcher = &library->dispatcher};
        memcpy(added->on, library->kernels->on, sizeof added->on);
    } else if (strstr(name, "gkc_feeder_")) {
        static const struct twin feeder = {"gkc_feeder", .sizes = {POINTER, POINTER}};
        snprintf(l->name, sizeof l->name, ".entry %s(", strstr(name, "gkc_feeder_"));
        *added = (struct CUkern_st){library, &feeder, strstr(name, "gkc_prepared_") == name,
                                    .feeder = strstr(library->image, l->name)};
        memcpy(added->on, library->kernels->on, sizeof added->on);
    } else {
        if (!(name = read_loading(name, l)) || !(original = find_kernel(library, name)))
            return NULL;
        *added = *original;
        make_loading_copy(added, l);
    }
    library->added_count++;
    return added;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    DEVICE_CALL();
    EXPECT(is_live(LIBRARY, library));
    CUkernel found = find_kernel(library, name);
    found = found ? found : add_kernel(library, name);
    REFUSE_IF(!found, CUDA_ERROR_NOT_FOUND);
    EXPECT(!found->is_prepared || standin.architecture >= 90);
    *kernel = found;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library)
{
    DEVICE_CALL();
    EXPECT(is_live(LIBRARY, library));
    *count = 0;
    for (size_t i = 0; i < MAX_TWINS; i++)
        *count += library->kernels[i].library != NULL;
    return CUDA_SUCCESS;
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned room, CUlibrary library)
{
    DEVICE_CALL();
    EXPECT(is_live(LIBRARY, library));
    for (size_t i = 0, count = 0; i < MAX_TWINS && count < room; i++)
        if (library->kernels[i].library)
            kernels[count++] = &library->kernels[i];
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library,
                            const char *name)
{
    CONTEXT_CALL();
    EXPECT(is_live(LIBRARY, library) && (address || bytes));
    size_t i = 0;
    while (i < GLOBALS && strcmp(name, twins_globals[i].name) != 0)
        i++;
    REFUSE_IF(i == GLOBALS || !library->has_global[i], CUDA_ERROR_NOT_FOUND);
    if (address)
        *address = (uintptr_t)find_module(library)->globals[i];
    if (bytes)
        *bytes = twins_globals[i].size;
    return CUDA_SUCCESS;
}

static bool is_kernel(CUkernel kernel)
{
    return kernel && is_live(LIBRARY, kernel->library);
}

bool is_function(CUfunction function)
{
    return function && is_kernel(function->kernel) && is_live(CONTEXT, function->context);
}

const struct kernel_settings *settings_of(CUfunction function)
{
    return &function->kernel->on[function->context->device];
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    CONTEXT_CALL();
    EXPECT(is_kernel(kernel));
    *function = &find_module(kernel->library)->functions[kernel - kernel->library->kernels];
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    CONTEXT_CALL();
    EXPECT(is_function(function));
    function->loaded = true;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    DEVICE_CALL();
    EXPECT(is_kernel(kernel));
    *name = kernel->twin->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    DEVICE_CALL();
    EXPECT(is_kernel(kernel));
    REFUSE_IF(index >= MAX_PARAMETERS || !kernel->twin->sizes[index], CUDA_ERROR_INVALID_VALUE);
    *offset = parameter_offset(kernel->twin, index);
    if (size)
        *size = (size_t)abs(kernel->twin->sizes[index]);
    return CUDA_SUCCESS;
}

#define AT(name) CU_FUNC_ATTRIBUTE_##name

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_kernel(kernel) && is_device(device) && (unsigned)attribute < AT(MAX));
    const int values[AT(MAX)] = {
        [AT(MAX_THREADS_PER_BLOCK)] = kernel->is_prepared && standin.prepared_threads
                                          ? standin.prepared_threads
                                          : THREADS_PER_BLOCK,
        [AT(SHARED_SIZE_BYTES)] = kernel->twin->static_shared_bytes,
        [AT(NUM_REGS)] = 32,
        [AT(PTX_VERSION)] = 90,
        [AT(BINARY_VERSION)] = 90,
        [AT(MAX_DYNAMIC_SHARED_SIZE_BYTES)] = kernel->on[device].shared_limit,
        [AT(PREFERRED_SHARED_MEMORY_CARVEOUT)] = kernel->on[device].carveout,
        [AT(NON_PORTABLE_CLUSTER_SIZE_ALLOWED)] = kernel->on[device].large_clusters,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_kernel(kernel) && is_device(device));
    struct kernel_settings *settings = &kernel->on[device];
    if (attribute == AT(MAX_DYNAMIC_SHARED_SIZE_BYTES) && value >= 0 &&
        value <= MOST_SHARED_BYTES - kernel->twin->static_shared_bytes)
        settings->shared_limit = value;
    else if (attribute == AT(PREFERRED_SHARED_MEMORY_CARVEOUT) && value >= -1 && value <= 100)
        settings->carveout = value;
    else if (attribute == AT(NON_PORTABLE_CLUSTER_SIZE_ALLOWED))
        settings->large_clusters = value != 0;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache cache, CUdevice device)
{
    DEVICE_CALL();
    EXPECT(is_kernel(kernel) && is_device(device));
    REFUSE_IF((unsigned)cache > CU_FUNC_CACHE_PREFER_EQUAL, CUDA_ERROR_INVALID_VALUE);
    kernel->on[device].cache = (int)cache;
    return CUDA_SUCCESS;
}
