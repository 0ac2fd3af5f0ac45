/* The real functions in compiled code, with as much of their signatures as its format reveals, and
 * their comparison with what a graph declares. */
#ifndef GKC_FUNCTIONS_H
#define GKC_FUNCTIONS_H

#include "compiler/base/files.h"
#include "compiler/ir/module.h"
#include "compiler/ptx/effects.h"
#include "runtime/plan/image.h"

enum real_class {
    REAL_UNKNOWN, /* a struct, void, or anything that the format hides */
    REAL_INTEGER, /* an integer or a pointer; PTX does not say more */
    REAL_SIGNED,
    REAL_UNSIGNED,
    REAL_SIGNED_CHAR, /* plain char, where that is signed */
    REAL_BOOL,
    REAL_FLOAT,
    REAL_BFLOAT,
    REAL_COMPLEX
};

typedef uint32_t type_set; /* a bit for each gkrt_type */
#define ALL_TYPES ((1U << GK_TYPE_COUNT) - 1)

struct real_parameter {
    const char *name, *text; /* either may be NULL */
    uint32_t size;           /* of the parameter itself, or 0 */
    enum { PASSED_SOMEHOW, PASSED_BY_VALUE, PASSED_BY_POINTER } passing;
    bool points_to_const;
    bool entries_are_const;        /* it points to pointers, and those to const */
    enum real_class element_class; /* of the value, or of what is pointed to */
    uint32_t element_size;
    uint32_t alignment;      /* of a vector of CUDA's that it points to, or 0 */
    type_set excluded_types; /* by the members of the struct or vector that it points to */
    /* A struct's members, down to numbers and pointers, if its layout is known. */
    const struct real_parameter *fields;
    uint32_t field_count, offset;
};

/* A CUDA kernel as built for one architecture. */
struct gpu_build {
    uint32_t architecture; /* 0 if it is not known */
    char suffix;           /* 'a' as in sm_90a, 'f' as in sm_100f, or 0 */
    bool is_cubin;
    uint32_t static_shared; /* bytes; from PTX, only a lower bound */
    uint32_t registers;     /* of each thread; 0 from PTX */
};

struct function {
    const char *symbol;
    const char *name; /* demangled, with no return type or parameters */
    enum { RETURNS_UNKNOWN, RETURNS_VOID, RETURNS_INT, RETURNS_OTHER } result;
    bool has_parameters; /* the two fields below are known */
    struct real_parameter *parameters;
    uint32_t parameter_count;
    const char *why_uncallable; /* for a message, with the remedy; NULL if gkc can call it */
    struct launch_bounds bounds;
    struct gpu_build build;
    const struct effects *effects; /* NULL unless its PTX was analysed */
    bool syncs_grid;               /* by that PTX; it then needs a cooperative launch */
    bool has_dynamic_shared;       /* likewise */
    bool reads_constants;          /* by its cubin, it may read a __constant__ variable */
};

typedef VECTOR(struct function) function_list;

/* The symbol that a template's instance has got. */
struct instance {
    const char *name, *symbol;
};

typedef VECTOR(struct instance) instance_list;

/* The name itself, if it is that of no instance. */
const char *symbol_of_instance(const instance_list *instances, const char *name);

/* These append what they find, and return false if the image is not of their format. */
void read_ptx(struct pool *pool, const struct ptx_module *module, function_list *found);
/* Gives the module's kernels, which are in the list from `first` on, their effects. */
void add_effects(struct pool *pool, const struct ptx_module *module, const function_list *found,
                 size_t first);
bool read_cubin(struct pool *pool, struct gk_image cubin, function_list *found,
                struct gpu_build *build);
/* `*complete` is false if a compression that gkc does not read hides some of it. */
bool read_fatbin(struct pool *pool, struct gk_image fatbin, function_list *found, bool *complete);
/* Shows each member of a fatbin, with its module if it is PTX. `*complete` is cleared for one that
 * is not read. */
typedef bool member_visitor(void *context, struct gk_image member, const struct ptx_module *module);
bool visit_fatbin(struct gk_image fatbin, member_visitor *visit, void *context, bool *complete);
/* `*has_types` is whether it has debug information that describes any. */
bool read_shared_object(struct pool *pool, struct gk_image object, function_list *found,
                        bool *has_types);
/* Only symbols and signatures, from the DWARF of a cubin that was built with -G. */
void read_debug_cubin(struct pool *pool, struct gk_image cubin, function_list *found);

/* mangling.c. The text of a C++ symbol, or NULL for any other. */
const char *demangle(struct pool *pool, const char *symbol);
/* For device linking, nvcc puts the file's name in front of each private symbol. */
const char *without_file_prefix(const char *symbol);
/* Sets the function's name, and takes its parameters' types from its symbol if that has them. */
void apply_mangling(struct pool *pool, struct function *function);
/* Takes the types from the parenthesised list that ends at `end`; returns where the list starts. */
const char *apply_parameter_list(struct pool *pool, struct function *function, const char *text,
                                 const char *end);

/* element_types.c */
bool element_fits(gkrt_type type, const struct real_parameter *real);
/* The type that a number of that class and size is, or that it points to; false if there is none.
 */
bool natural_type(const struct real_parameter *real, gkrt_type *type);
/* The element types that a pointer to each of these may stand for. The last two give the empty set
 * for a name that they do not know. */
type_set types_of_element(enum real_class element_class, uint32_t size);
type_set types_of_integer_vector(void);
type_set types_of_cuda_vector(const char *name, uint32_t *alignment);
type_set types_of_cuda_half(const char *name);

/* passing.c. Whether it can take the texture, the tensor map or the table that `p` is passed as. */
bool fits_as_passed(const struct kernel_parameter *p, const struct real_parameter *real);

/* signatures.c */
/* Whether a declaration's `symbol` could mean the function, though it might mean others too. */
bool may_name(struct pool *pool, const struct function *function, const char *symbol);
struct overload_choice {
    const struct function *function;  /* NULL if `symbol` names none */
    const struct function *tied_with; /* another that is just as good, or NULL */
    int rank;                         /* among the choices of several files, the highest wins */
    bool fits;                        /* its signature is the declared one */
};

/* How well a function's name matches, where higher is closer and 0 is not at all. */
int closeness_of(const struct function *function, const char *symbol);
struct overload_choice choose_function(const function_list *functions, const struct kernel *kernel,
                                       const char *symbol);
/* The real parameter or field behind the kernel's parameter `i`; NULL if it is not known. */
const struct real_parameter *real_parameter_of(const struct kernel *kernel,
                                               const struct function *function, uint32_t i);
/* How a message names it: its type, and its name if that is known. */
const char *describe_real(struct pool *pool, const struct real_parameter *real);
/* Whether it is a `function`, whose first parameter is a gkrt_call. */
bool takes_a_call(const struct function *real);
bool check_signature(struct diagnostics *d, const struct kernel *kernel,
                     const struct function *function, const char *file);

#endif
