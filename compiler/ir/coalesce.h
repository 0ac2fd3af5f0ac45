/* Copy coalescing for the end of a block, where swaps have left values away from their homes. */
#ifndef GKC_COALESCE_H
#define GKC_COALESCE_H

#include "compiler/base/csr.h"
#include "compiler/ir/builder.h"

/* What `buffer` holds after the block's last op must then be in `home`. */
struct final_value {
    uint32_t buffer, home;
};

/* Renames buffers in the current block's ops so that final values are made in their homes, where
 * that is possible, and updates their `buffer`. `history` pairs the number of a final value with
 * each buffer that its tensor has left, in order. Nothing else in any of these buffers may be
 * needed after the block. */
void coalesce_final_values(struct ir_builder *ir, struct final_value *finals, size_t count,
                           const pair_list *history);

#endif
