/* Libraries and kernels, as the graph file declares them or the compiler generates them. */
#ifndef GKC_KERNEL_H
#define GKC_KERNEL_H

#include "compiler/base/diagnostics.h"
#include "runtime/plan/number.h"

enum code_kind { HOST_CODE, CUDA_CODE, CODE_KINDS };
extern const char *const code_kind_names[];

struct library_file {
    const char *path;
    const struct location *location;
};

struct library {
    const char *name;
    const struct location *location;
    VECTOR(struct library_file) files[CODE_KINDS], packages;
    string_list includes, defines, flags[CODE_KINDS], link_flags[CODE_KINDS];
    bool is_generated;
    bool is_in_prelude; /* the graph does not import it, so its calls count as expressions */
    const char *opens[CODE_KINDS]; /* what makes its functions' state for a stream, or NULL */
};

/* A variable of a library's code that is a tensor too. */
struct global {
    const struct library *library;
    const char *symbols[CODE_KINDS]; /* NULL where it is not bound */
    string_list files;               /* that have it, for a GPU if it has a symbol there */
    uint32_t earlier_namesakes;      /* .cu files before that one with another of this symbol */
    uint32_t buffer, tensor;
    bool is_constant_space; /* __constant__ */
    bool is_const, starts_as_zeros;
    bool is_opaque; /* its tensor is bytes, though it may hold something else */
};

static inline bool is_in_file(const struct global *global, const char *file)
{
    EACH(own, global->files)
        if (strcmp(*own, file) == 0)
            return true;
    return false;
}

struct global_use {
    const struct global *global;
    bool writes;
};

enum parameter_mode { MODE_IN, MODE_OUT, MODE_INOUT, MODE_SCRATCH, MODE_VALUE };
extern const char *const mode_names[];
extern const unsigned access_modes[]; /* a tensor's, as READS, WRITES and SCRATCH */

/* It is passed by value, and its fields are among the kernel's parameters. */
struct kernel_struct {
    const char *name;
    const struct location *location;
    struct kernel_struct *within;
    struct span fields; /* also those of the structs in it */
    uint32_t size, alignment;
};

/* What the real code takes for a tensor, by the setting `pass`. */
enum passed_as { AS_ADDRESS, AS_POINTERS, AS_TEXTURE, AS_TENSOR_MAP };
extern const char *const passed_as_names[];

struct kernel_parameter {
    const char *name;
    const struct location *location;
    gkrt_type type;
    enum parameter_mode mode;
    enum passed_as passed_as;
    struct kernel_struct *within; /* the innermost, or NULL */
    uint32_t offset;              /* in the outermost */
    bool is_loaded;               /* its CUDA code may read through it */
    bool is_filler;               /* the byte of a struct that has no members */
};

static inline uint32_t parameter_size(const struct kernel_parameter *p)
{
    return p->mode == MODE_VALUE ? gk_types[p->type].size : sizeof(void *);
}

/* The struct directly inside `outer` that holds the field; NULL if `outer` itself does. */
static inline struct kernel_struct *member_struct(const struct kernel_parameter *field,
                                                  const struct kernel_struct *outer)
{
    struct kernel_struct *s = field->within == outer ? NULL : field->within;
    while (s && s->within != outer)
        s = s->within;
    return s;
}

static inline struct kernel_struct *passed_struct(const struct kernel_parameter *p)
{
    return member_struct(p, NULL);
}

/* A kernel that a function may launch. */
struct launchable {
    const char *ptx, *symbol;
    uint32_t shared_bytes;
    double share; /* how often a call of the function is taken to launch it */
};

struct kernel {
    const char *name;
    const struct location *location;
    struct library *library;         /* NULL: it can be scheduled but not run */
    const char *symbols[CODE_KINDS]; /* NULL: its own name */
    bool symbol_is_shared;           /* the host may still know it by its own name */
    /* An instance of a generic kernel has these as its own name: "f_f32", or else "f<float>". */
    const char *c_name, *template_names[CODE_KINDS];
    bool has_launch;
    bool takes_any_block; /* it is right for any size of block, so tuning may choose one */
    bool is_function;     /* host code on every back end; its first parameter is its workspace */
    bool is_implicit;     /* it has no declaration, and was made from a call and the real code */
    bool uncapturable;
    bool never_releases;               /* its prepared copy needs no code for an early release */
    bool is_supplied;                  /* a function whose code the application gives */
    bool has_host_workspace;           /* a function that declares another size for the host */
    bool is_asked;                     /* a function that is asked for its workspace */
    VECTOR(struct global_use) globals; /* that its code uses by name */
    VECTOR(struct launchable) launchables;
    bool runs_as[CODE_KINDS];       /* in a CUDA target: on the host, and on a device */
    const char *setups[CODE_KINDS]; /* a function's, or NULL */
    gkrt_cache cache;
    uint16_t carveout; /* per cent, or GKP_NO_INDEX */
    struct kernel_parameter *parameters;
    uint32_t parameter_count;

    /* A call that passes a tensor as something other than its address calls a *variant*: a copy of
     * the kernel that says how. Its ops have `added_count` more arguments, whose parameters follow
     * the others. A value parameter that is given a tensor keeps MODE_VALUE. */
    struct kernel *next_variant;
    struct gkp_passing *passings;
    uint32_t passing_count, added_count;
    bool grid_is_bounded; /* if a tensor gives its grid, its launches have enough blocks for any */

    uint32_t number;  /* its place in `used_kernels`, or NONE */
    const char *text; /* its source, if gkc generated it */
};

static inline uint32_t argument_count(const struct kernel *kernel)
{
    return kernel->parameter_count + kernel->added_count;
}

#define EACH_PASSING(p, kernel)                      \
    for (struct gkp_passing *p = (kernel)->passings; \
         p && p < (kernel)->passings + (kernel)->passing_count; p++)

/* Whether a tensor gives one of its values, or its grid. */
static inline bool needs_loads(const struct kernel *kernel)
{
    EACH_PASSING(p, kernel)
        if (p->kind <= GKP_PASS_GRID)
            return true;
    return false;
}

static inline bool loads_grid(const struct kernel *kernel)
{
    return kernel->passing_count > 0 &&
           kernel->passings[kernel->passing_count - 1].kind == GKP_PASS_GRID;
}

/* The blocks that take turns at a grid of any size. They fill a large GPU about twice. */
enum { LOOPING_BLOCKS = 2048 };

/* Steps through what the real function takes, where a struct is one parameter. */
static inline uint32_t next_passed(const struct kernel *kernel, uint32_t i)
{
    const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
    return i + (s ? s->fields.count : 1);
}

/* Sets the fields' offsets and the structs' sizes. The parameters' types, the structs' fields and
 * any alignment that was asked for must be filled in. Reports a layout that a plan cannot pass. */
bool lay_out_structs(const struct kernel *kernel, struct diagnostics *d);

#endif
