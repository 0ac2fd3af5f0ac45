/* How tensors lie end to end in an instance's allocations. What a plan says of its sizes and what
 * an instance allocates both come from here. */
#ifndef GK_SLABS_H
#define GK_SLABS_H

#include "runtime/plan/layout.h"

/* A supplied constant and a global are in no group, since their memory is elsewhere. */
enum gk_group { GK_STATE_GROUP, GK_IO_GROUP, GK_CONSTANT_GROUP, GK_NO_GROUP };

struct gk_slab {
    uint64_t size, alignment;
};
#define GK_EMPTY_SLAB ((struct gk_slab){0, 1})

enum gk_group gk_group_of(const gkrt_plan *plan, const struct gkp_buffer *buffer);
/* Returns the buffer's offset. A size stops growing once it is beyond any memory. */
uint64_t gk_add_to_slab(struct gk_slab *slab, const struct gkp_buffer *buffer);
/* `slab` with all of a group's buffers at that place added. */
struct gk_slab gk_add_group(const gkrt_plan *plan, const struct gk_layout *layout, uint32_t place,
                            enum gk_group group, struct gk_slab slab);

#endif
