/* The code that a graph calls, which is made in two steps. `read_kernels` comes before scheduling:
 * it finds the real function behind each declaration, and learns all that passes ask about it.
 * `build_images` comes after, and makes the bytes that go into the plan. */
#ifndef GKC_CODE_H
#define GKC_CODE_H

#include "compiler/toolchain/functions.h"
#include "compiler/toolchain/gpus.h"

/* What `build_images` makes an image from. It is empty for a file that was given ready built. */
struct image_source {
    const struct library *library;
    const char *ptx;                  /* for PTX or a cubin */
    struct architecture architecture; /* for a cubin */
    const struct host_link *link;     /* for a shared object */
};

struct image {
    const char *library;
    enum gkp_image_kind kind;
    uint32_t architecture; /* for a shared object, the CUDA that it needs, as in 13000, or 0 */
    bool exact;
    struct image_source source;
    /* Empty until it is built. A pass that rewrites `source.ptx` empties this again. */
    struct bytes bytes;
};

/* A kernel's symbol in one image, and for host code the generated caller that passes its arguments.
 */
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
    struct function_code functions[CODE_KINDS]; /* only for a `function`, which has no bindings */
    VECTOR(struct binding) bindings;
    struct launch_bounds bounds;
    VECTOR(struct gpu_build) builds;
    const struct function *host_kernel; /* NULL unless it is a kernel with host code */
    bool copy_may_be_slower; /* in some image, its prepared copy cannot hoist all its loads */
};

/* Zero it to start. */
struct code {
    struct pool pool;
    bool prepares; /* set before building: whether kernels get copies for dependent launches */
    struct cache *cache;
    bool lacks_callers;
    VECTOR(struct image) images;
    VECTOR(struct kernel_code) kernels; /* by kernel number, once they have been read */
};

struct code_options {
    bool wanted[CODE_KINDS], uses_cache;
    bool cuda_facts_only; /* for a schedule alone: no host code is read, and no image is built */
    architecture_list architectures; /* none: current GPUs, and PTX for later ones */
};

/* Whether the packages that only the host target needs are installed. */
bool module_has_packages(const struct module *module, struct diagnostics *d);

/* Binds each of the context's used kernels to a real function, and checks its declaration against
 * that. Afterwards `code->kernels` is complete but for the callers, and every image is listed. */
bool read_kernels(struct ir_context *context, const struct code_options *options,
                  struct diagnostics *d, struct code *code);
/* Builds each image that has no bytes, and the callers of host code. A second call does nothing. */
bool build_images(struct ir_context *context, struct diagnostics *d, struct code *code);
/* Appends what one library defines, whether or not a graph declares it: the exports of its host
 * code, or its CUDA kernels, once for each image that has them. The list is in `code`'s pool. */
bool read_library_functions(const struct library *library, enum code_kind kind,
                            const struct code_options *options, struct diagnostics *d,
                            struct code *code, function_list *found);
/* NULL unless CUDA code was built for the kernel. */
const struct kernel_code *cuda_code_of(const struct code *code, const struct kernel *kernel);
void code_free(struct code *code);

/* code_print.c */
void print_code(const struct ir_context *context, const struct code *code, FILE *out);
bool check_code(const struct ir_context *context, const struct code *code, struct diagnostics *d);

static inline const char *own_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->c_name ? kernel->template_names[kind] : kernel->name;
}

static inline const char *wanted_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? kernel->symbols[kind] : own_symbol(kernel, kind);
}

#endif
