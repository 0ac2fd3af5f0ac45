/* Where PTX states no rounding, ptxas may *contract* a product and a sum into one fused operation,
 * which rounds once. A copy of a kernel gives the same bits only if ptxas chooses the same there.
 */
#ifndef GKC_PTX_CONTRACTION_H
#define GKC_PTX_CONTRACTION_H

#include "compiler/ptx/module.h"

enum contraction {
    NOTHING_TO_CONTRACT,
    CONTRACTION_IS_FIXED, /* by the instructions alone, and by --fmad */
    /* A product of a parameter or a __constant__ is added in another basic block. ptxas may move it
     * there and contract it, but not if the factor is in a register. */
    CONTRACTION_VARIES
};

/* Whether the statement is a product that may be contracted. */
bool is_unrounded_product(const struct gk_ptx_statement *s);
enum contraction find_contraction(const struct ptx_module *m, const struct ptx_function *f);

#endif
