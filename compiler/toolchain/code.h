/* Builds the libraries that a graph calls into images, and finds each kernel in them. */
#ifndef GKC_CODE_H
#define GKC_CODE_H

#include "compiler/toolchain/functions.h"
#include "compiler/toolchain/gpus.h"

struct image {
    const char *library;
    enum gkp_image_kind kind;
    uint32_t architecture; /* for a shared object, the CUDA that it needs, as in 13000, or 0 */
    bool exact;
    struct bytes bytes;
};

struct binding {
    uint32_t image, caller_image;
    const char *symbol, *caller;
    const char *prepared; /* the symbol of its copy for dependent launches, or NULL */
};

struct entry_point {
    uint32_t image;
    const char *symbol; /* NULL for none */
};

struct function_code {
    const struct function *real; /* NULL unless it was built for this back end */
    struct entry_point caller, call, setup, open;
};

struct kernel_code {
    struct function_code functions[CODE_KINDS]; /* a function has these, and nothing else */
    VECTOR(struct binding) bindings;
    struct launch_bounds bounds;
    VECTOR(struct gpu_build) builds;
    bool copy_may_be_slower; /* in some image, the prepared copy's loads have less freedom */
};

/* Zero it to start. */
struct code {
    struct pool pool;
    bool prepares; /* set before building: whether kernels get copies for dependent launches */
    string_list files_read; /* by the compilers */
    VECTOR(struct image) images;
    VECTOR(struct kernel_code) kernels; /* like the graph's used kernels, once anything is built */
};

struct code_options {
    bool wanted[CODE_KINDS], uses_cache;
    architecture_list architectures; /* none: current GPUs, and PTX for later ones */
};

/* Whether every op has code of this kind. If not, and `d` is given, it reports each that lacks it.
 */
bool module_has_code(const struct module *module, enum code_kind kind, struct diagnostics *d);
bool module_needs_nvcc(const struct module *module);
/* Those that only the host target needs. */
bool module_has_packages(const struct module *module, struct diagnostics *d);

bool build_code(const struct module *module, const struct code_options *options,
                struct diagnostics *d, struct code *code);
/* NULL unless CUDA code was built for the kernel. */
const struct kernel_code *cuda_code_of(const struct code *code, const struct kernel *kernel);
void code_free(struct code *code);

static inline const char *own_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->c_name ? kernel->template_names[kind] : kernel->name;
}

static inline const char *wanted_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? kernel->symbols[kind] : own_symbol(kernel, kind);
}

#endif
