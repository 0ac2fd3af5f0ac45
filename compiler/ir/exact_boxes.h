/* The analyses see a write such as `y[i]`, or `y[1:-1]` in an axis that varies, as one that keeps
 * the rest of all that it may cover. So they cannot tell that several such writes complete a
 * tensor, or that a pass of a loop reads only what earlier ones wrote. This proves it from the
 * views' exact bounds. It then tells them by putting a *hollow* fill first, which counts as writing
 * the tensor, and does nothing. */
#ifndef GKC_EXACT_BOXES_H
#define GKC_EXACT_BOXES_H

#include "compiler/ir/builder.h"

/* Expressions, by the buffer's axes. */
struct exact_box {
    uint32_t lo[GKRT_MAX_RANK], hi[GKRT_MAX_RANK];
};

/* Gives the view's access its box, if the buffer varies or only a run knows the view's bounds. */
void note_exact_box(struct ir_builder *ir, const struct view *view, struct access *access);
/* Adds the fill if the current block's ops from `first_op` on write all of the view, and read no
 * part of it before they have written that part. */
void complete_view(struct ir_builder *ir, const struct view *view, size_t first_op);
/* The same for the outputs and the temporaries of every block. A temporary need not be written
 * where nothing reads it. */
void complete_buffers(struct ir_builder *ir);

#endif
