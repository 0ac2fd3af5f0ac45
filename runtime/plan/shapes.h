/* Buffers whose axes vary. A plan describes them at their greatest lengths, and that is what the
 * verifier sees. Each element keeps its indices when the lengths are smaller, and the buffer is
 * then dense at those. So views that are apart in the plan are apart at every size. */
#ifndef GK_SHAPES_H
#define GK_SHAPES_H

#include "runtime/plan/plan.h"

static inline struct gkp_range gk_lengths_of(const gkrt_plan *plan, uint32_t buffer)
{
    if (!plan->length_ends || buffer == GKP_NONE)
        return (struct gkp_range){0, 0};
    uint32_t first = buffer ? plan->length_ends[buffer - 1] : 0;
    return (struct gkp_range){first, plan->length_ends[buffer] - first};
}

static inline bool gk_varies(const gkrt_plan *plan, uint32_t buffer)
{
    return gk_lengths_of(plan, buffer).count > 0;
}

#define GK_EACH_LENGTH(l, plan, buffer)                                                       \
    for (const struct gkp_length *l = (plan)->lengths.at + gk_lengths_of(plan, buffer).first, \
                                 *l##_end = l + gk_lengths_of(plan, buffer).count;            \
         l < l##_end; l++)

/* `values` are the expressions', here and below; NULL stands for the greatest lengths. */
struct gk_present_shape {
    uint64_t lengths[GKRT_MAX_RANK], bytes;
};
/* With `at_most`, the greatest that it can be if no scalar is above its value. */
struct gk_present_shape gk_shape_of(const gkrt_plan *plan, uint32_t buffer,
                                    const struct gk_number *values, bool at_most);
/* Where the byte at that offset in the plan now lies. It converts strides too. */
uint64_t gk_present_offset(const gkrt_plan *plan, uint32_t buffer, const struct gk_number *values,
                           uint64_t offset);
/* The offset of an access in the plan, in elements. A shift that is out of range counts as 0. */
uint64_t gk_shifted_offset(const gkrt_plan *plan, const struct gkp_access *access,
                           const struct gk_number *values);
/* The part of an access that lies within the present lengths. `width` is its elements'. */
void gk_present_axes(const gkrt_plan *plan, const struct gkp_access *access, uint32_t width,
                     const struct gk_number *values, struct gkp_axis axes[GKRT_MAX_RANK]);

bool gk_is_empty_now(const gkrt_plan *plan, const struct gkp_access *access, uint32_t width,
                     const struct gk_number *values);

static inline bool gk_is_within(struct gk_number n, const struct gkp_shift *shift)
{
    return n.kind == GK_INTEGER && n.integer >= 0 && (uint64_t)n.integer <= shift->most;
}

/* Whether it is a copy or a fill in a buffer that varies. */
bool gk_is_varying_move(const gkrt_plan *plan, const struct gkp_op *op);

/* Shows each expression that an op's arguments, addresses and launch depend on. */
typedef void gk_expression_visitor(void *context, uint32_t expression);
void gk_visit_expressions(const gkrt_plan *plan, const struct gkp_op *op,
                          gk_expression_visitor *visit, void *context);
/* The highest loop variable among them, or GKP_NONE. */
uint32_t gk_innermost_of(const gkrt_plan *plan, const struct gkp_op *op);

#endif
