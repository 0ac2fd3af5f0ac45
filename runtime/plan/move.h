/* Copies and fills over strided regions, described the same way for every back end. */
#ifndef GK_MOVE_H
#define GK_MOVE_H

#include "runtime/plan/plan.h"

/* The built-in CUDA kernel reads this layout. Axes run from the innermost out. */
struct gk_move {
    uint64_t elements;
    uint32_t width; /* of one element */
    uint32_t rank;  /* at least 1 */
    struct gk_move_axis {
        uint64_t extent;
        uint64_t to_step, from_step; /* bytes */
    } axes[GKRT_MAX_RANK];
};

/* Merges axes that are contiguous on both sides. Without `from`, one element fills the region. */
void gk_describe_move(const gkrt_plan *plan, const struct gkp_access *to,
                      const struct gkp_access *from, uint32_t width, struct gk_move *move);
/* For a GKP_COPY or a GKP_FILL. */
void gk_describe_op_move(const gkrt_plan *plan, const struct gkp_op *op, struct gk_move *move);
void gk_move_on_host(const struct gk_move *move, void *to, const void *from);

/* move_kernel.c */
enum { GK_MOVE_THREADS = 256, GK_MOST_MOVE_BLOCKS = 8192 };
/* Its PTX from the name to the last parameter, and from after the opening brace. */
extern const char gk_move_parameters[], gk_move_body[];

/* A copy as a copy engine takes it: layers of rows of bytes. Steps are the target's, then the
 * source's. */
struct gk_transfer {
    uint64_t width, rows, layers;
    uint64_t row_steps[2], rows_in_layer[2];
};

/* False if the move has no such form. */
bool gk_describe_transfer(const struct gk_move *move, struct gk_transfer *transfer);

#endif
