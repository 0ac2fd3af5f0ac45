/* The sizes and offsets of a target's memory, for the bounds that an application has chosen. */
#ifndef GK_LAYOUT_H
#define GK_LAYOUT_H

#include "runtime/plan/launches.h"
#include "runtime/plan/plan.h"

/* The tables are the plan's own, or copies of them in which sizes and offsets have changed. */
struct gk_layout {
    const struct gkp_target *target;
    const struct gkp_buffer *buffers;
    const struct gkp_ring *rings;
    const struct gkp_arena *arenas;
    /* These two are NULL in a plan whose scalars have no ranges. */
    union gk_slot *scalars;   /* by tensor: each at its bound, if it has one */
    struct gk_number *values; /* by expression, for those */
};

gkrt_status gk_lay_out(const gkrt_plan *plan, const struct gkp_target *target,
                       const gkrt_bound *bounds, size_t count, struct gk_heap *heap,
                       struct gk_layout *layout);
/* repack.c. Changes the offsets and the arena's size if it finds a smaller packing. */
gkrt_status gk_repack(const gkrt_plan *plan, const struct gkp_target *target,
                      struct gkp_buffer *buffers, struct gkp_arena *arena);
/* For a scalar with a range. */
int64_t gk_bound_of(const gkrt_plan *plan, const struct gk_layout *layout, size_t scalar);

/* expressions.c. The scalars, and the expressions evaluated over them. */
struct valuation {
    const union gk_slot *tensors;
    struct gk_number *values;
};
void gk_evaluate_one(const gkrt_plan *plan, struct valuation v, size_t i, struct gk_number index);
/* Every loop's index counts as 0. */
void gk_evaluate(const gkrt_plan *plan, struct valuation v);

#endif
