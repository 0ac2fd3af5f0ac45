/* Gives ops what their kernels' real code does beyond its arguments, and checks the arguments
 * against what it does to them. It needs the CUDA code as PTX, and assumes the worst of a cubin. */
#ifndef GKC_CODE_EFFECTS_H
#define GKC_CODE_EFFECTS_H

#include "compiler/toolchain/catalogue.h"

/* A library that does not build is passed over, since only a plan needs its code. */
bool apply_code_effects(struct module *module, struct catalogue *catalogue, struct diagnostics *d);

/* The rest is shared by the files of this pass. */

/* One build of a kernel. */
struct real_kernel {
    const struct listed_image *image;
    const struct function *function;
};

struct called_kernel {
    struct kernel *kernel;
    const struct location *first_call;
    const struct listing *listing;     /* of its library's CUDA kernels, or NULL */
    VECTOR(struct real_kernel) builds; /* none for a function, or if none fits its declaration */
    uint32_t *alignments;              /* that each parameter needs; NULL without builds */
    const struct kernel_parameter *escaping; /* a tensor whose address may outlast the call */
    bool prints, asserts, has_float_atomics;
};

typedef VECTOR(struct called_kernel) called_list;

/* global_uses.c. Fills in each kernel's `globals`, and adds them to its calls as accesses. */
bool add_global_uses(struct module *module, struct catalogue *catalogue, const called_list *called,
                     struct diagnostics *d);

/* launchables.c. Fills in each function's `launchables`. */
void list_launchables(struct ir_context *context, const called_list *called);

#endif
