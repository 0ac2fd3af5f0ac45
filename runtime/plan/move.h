/* Copies and fills over strided regions, described the same way for every back end. */
#ifndef GK_MOVE_H
#define GK_MOVE_H

#include "runtime/plan/plan.h"

/* The built-in CUDA kernel reads this layout. Axes run from the innermost out. */
struct gk_move {
    uint64_t elements;
    uint32_t width; /* of one element */
    uint32_t rank;  /* at least 1 */
    /* On a GPU, the address of two words, or 0. The first is added to the target's address. The
     * second is added to the source's, or is the value of a fill of up to 8 bytes. */
    uint64_t words;
    struct gk_move_axis {
        uint64_t extent;
        uint64_t to_step, from_step; /* bytes */
    } axes[GKRT_MAX_RANK];
};

/* Merges axes that are contiguous on both sides. Without `from`, one element fills the region. */
void gk_describe_move(uint32_t rank, const struct gkp_axis *to, const struct gkp_axis *from,
                      uint32_t width, struct gk_move *move);
/* For a GKP_COPY or a GKP_FILL. `values` are as in shapes.h. */
void gk_describe_op_move(const gkrt_plan *plan, const struct gkp_op *op,
                         const struct gk_number *values, struct gk_move *move);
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
