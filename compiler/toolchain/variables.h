/* The global variables in compiled code. */
#ifndef GKC_VARIABLES_OF_CODE_H
#define GKC_VARIABLES_OF_CODE_H

#include "compiler/toolchain/functions.h"

/* A member of a struct, at any depth outside arrays, as the tensor that it can be taken for. */
struct member {
    const char *path; /* such as ".grid.x" */
    uint64_t offset;
    gkrt_type type;
    struct shape shape;
};

struct variable {
    const char *symbol;
    const char *name; /* as in the source, with any namespace */
    uint64_t size;
    uint32_t alignment;
    bool is_constant_space; /* __constant__, which kernels cannot write */
    bool has_initialiser;   /* other than zeros, unless the source was searched for it */

    /* Without debug information, it is a number if the code says so, and otherwise bytes. */
    bool is_const;
    bool is_opaque; /* it is given as bytes, though it may hold something else */
    gkrt_type type;
    struct shape shape;
    VECTOR(struct member) members;
};

typedef VECTOR(struct variable) variable_list;

/* These append what they find, and leave out the variables that compilers make for themselves. */
void read_ptx_variables(struct pool *pool, const struct ptx_module *module, variable_list *found);
/* From a cubin, a fatbin or the exports of a shared object. */
void read_image_variables(struct pool *pool, struct gk_image image, variable_list *found);
struct variable *find_variable(const variable_list *variables, const char *symbol);

/* dwarf_variables.c. Gives types to the variables that the image's debug information describes. */
void read_variable_types(struct pool *pool, struct gk_image image, const variable_list *variables);

#endif
