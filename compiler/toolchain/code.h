/* The code that a graph calls, which is made in two steps. `read_kernels` comes before scheduling:
 * it finds the real function behind each declaration, and learns all that passes ask about it.
 * `build_images` comes after, and makes the bytes that go into the plan. */
#ifndef GKC_CODE_H
#define GKC_CODE_H

#include "compiler/toolchain/gpus.h"
#include "compiler/toolchain/variables.h"

/* What `build_images` makes an image from. It is empty for a file that was given ready built. */
struct image_source {
    const struct library *library;
    const char *ptx;                  /* for PTX or a cubin */
    struct architecture architecture; /* for a cubin */
    const struct host_link *link;     /* for a shared object */
    bool is_generated;                /* none of the PTX is the user's, so it needs no nvcc */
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
    /* If tensors give it values or its grid: */
    bool host_loads;         /* it has no loading copy, so on CUDA the host reads them */
    bool loops;              /* its copy does a whole grid with any number of blocks */
    bool copy_may_be_slower; /* in some image, its prepared copy cannot hoist all its loads */
    /* Once it has been surveyed for merging: */
    const char *merge_obstacle; /* why its code cannot be in a dispatcher, or NULL */
    uint32_t merged_shared;     /* the bytes that its static shared memory takes there */
};

/* The kernel of merged launches. Its bindings count among `merged_images`. */
struct dispatcher {
    VECTOR(struct binding) bindings;
    uint32_t table_size;
};

struct global_code {
    VECTOR(struct binding) bindings[CODE_KINDS];
};

/* A kernel that the graph may call, by the name that it gives. */
struct wanted {
    const char *symbol;
    const char *preferred; /* see `preferred_symbol` */
    bool needs_types;      /* of its parameters, even if that takes another build */
    bool never_releases;
};

/* Sorted by symbol, so that the graph's order does not reach the code. */
typedef VECTOR(struct wanted) wanted_list;

/* Zero it to start. */
struct code {
    struct pool pool;
    bool prepares;  /* set before building: whether kernels get copies for dependent launches */
    bool has_gates; /* likewise: whether those take gates, which only loops and branches need */
    struct cache *cache;
    bool lacks_callers;
    VECTOR(struct image) images;
    VECTOR(struct kernel_code) kernels; /* by kernel number, once they have been read */
    VECTOR(struct global_code) globals; /* likewise, in the context's order */
    struct string_set added_keys;       /* of the fed copies and the feeders, in the same order */
    VECTOR(struct kernel *) added_kernels;
    /* These two follow from a schedule, and each schedule replaces them. */
    VECTOR(struct dispatcher) dispatchers;
    VECTOR(struct image) merged_images;
};

struct code_options {
    bool wanted[CODE_KINDS], uses_cache;
    bool cuda_facts_only; /* for a schedule alone: no host code is read, and no image is built */
    architecture_list architectures; /* none: current GPUs, and PTX for later ones */
    bool names_architectures;        /* the user chose those, so no library may choose others */
};

/* Whether the packages that only the host target needs are installed. */
bool module_has_packages(const struct module *module, struct diagnostics *d);
bool library_has_packages(const struct library *library, struct diagnostics *d);

/* Binds each of the context's used kernels to a real function, and checks its declaration against
 * that. Afterwards `code->kernels` is complete but for the callers, and every image is listed. */
bool read_kernels(struct ir_context *context, const struct code_options *options,
                  struct diagnostics *d, struct code *code);
/* Builds each image that has no bytes, and the callers of host code. A second call does nothing. */
bool build_images(struct ir_context *context, struct diagnostics *d, struct code *code);
/* NULL unless CUDA code was built for the kernel. */
const struct kernel_code *cuda_code_of(const struct code *code, const struct kernel *kernel);
/* Of each thread, in any of its builds; 0 if there is only PTX. */
uint32_t most_registers(const struct kernel_code *code);
void code_free(struct code *code);

/* code_print.c */
void print_code(const struct ir_context *context, const struct code *code, FILE *out);
bool check_code(const struct ir_context *context, const struct code *code, struct diagnostics *d);

/* In a plan, the dispatchers' images follow the others. */
static inline struct image *image_at(const struct code *code, size_t index)
{
    return index < code->images.count ? &code->images.items[index]
                                      : &code->merged_images.items[index - code->images.count];
}

static inline const char *own_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->c_name ? kernel->template_names[kind] : kernel->name;
}

/* The C function, such as f_f32, that would be chosen over a template's instance; or NULL. */
static inline const char *preferred_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? NULL : kernel->c_name;
}

/* Generated code and the standard library, whose arithmetic the user's flags must not change. */
static inline bool is_own_code(const struct library *library)
{
    return library->is_generated || has_prefix(library->location->source->label, "std/");
}

/* A .c, .cpp or .so file. */
bool is_host_file(const char *path);

static inline bool is_cuda_source(const char *path)
{
    return HAS_ANY_SUFFIX(path, ".cu", ".cuh");
}

static inline const char *wanted_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? kernel->symbols[kind] : own_symbol(kernel, kind);
}

static inline struct wanted wanted_kernel(const struct kernel *kernel)
{
    return (struct wanted){wanted_symbol(kernel, CUDA_CODE), preferred_symbol(kernel, CUDA_CODE),
                           !kernel->is_implicit, kernel->never_releases};
}

#endif
