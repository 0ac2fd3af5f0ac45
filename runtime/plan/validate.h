/* What the loader checks on every plan: that each index, range and access is in bounds, and that
 * replaying it cannot deadlock. Freedom from races is the verifier's job. */
#ifndef GK_VALIDATE_H
#define GK_VALIDATE_H

#include "runtime/error.h"
#include "runtime/plan/plan.h"

#define GK_REQUIRE(condition, ...)                      \
    do {                                                \
        if (!(condition))                               \
            return GK_FAIL(GKRT_BAD_PLAN, __VA_ARGS__); \
    } while (0)

/* Strings, features, tensors, expressions and code. */
gkrt_status gk_validate_tables(const gkrt_plan *plan);
/* Arenas, buffers, blocks and ops; the tables must have passed. */
gkrt_status gk_validate_targets(const gkrt_plan *plan);
/* One op's accesses and arguments; their ranges and the target's buffers must have passed. */
gkrt_status gk_validate_operands(const gkrt_plan *plan, const struct gkp_target *target,
                                 uint32_t block, const struct gkp_op *op);

/* The first follows the kernels, and fills `passing_ends`. The second follows an op's arguments. */
gkrt_status gk_validate_passings(const gkrt_plan *plan);
gkrt_status gk_validate_passed(const gkrt_plan *plan, const struct gkp_target *target,
                               const struct gkp_op *op);

/* Lengths and requirements, before the targets. It fills `length_ends`. */
gkrt_status gk_validate_lengths(const gkrt_plan *plan);

/* These follow gk_validate_operands. The first notes the op's blocks in `owners` and `parents`. */
gkrt_status gk_validate_control(const gkrt_plan *plan, const struct gkp_target *target,
                                uint32_t block, const struct gkp_op *op);
/* Any op, against the ops that it lies within. */
gkrt_status gk_validate_nesting(const gkrt_plan *plan, const struct gkp_target *target,
                                uint32_t block, const struct gkp_op *op);
/* Once all the target's blocks have passed. */
gkrt_status gk_validate_frames(const gkrt_plan *plan, const struct gkp_target *target);

/* A target's arenas and streams. */
gkrt_status gk_validate_places(const gkrt_plan *plan, const struct gkp_target *target);
/* That an op can reach all that it touches from its stream. It follows gk_validate_operands. */
gkrt_status gk_validate_place(const gkrt_plan *plan, const struct gkp_target *target,
                              const struct gkp_op *op);
/* Mirrors, rings and turns, once all the target's blocks have passed. */
gkrt_status gk_validate_copies(const gkrt_plan *plan, const struct gkp_target *target);

/* The first follows gk_validate_operands, for the op at that index of its block. The second follows
 * all the targets. */
gkrt_status gk_validate_merged(const gkrt_plan *plan, const struct gkp_target *target,
                               const struct gkp_op *op, uint32_t index);
gkrt_status gk_validate_merges(const gkrt_plan *plan);

/* Whether `axes` are a row-major shape of `size` bytes. */
bool gk_is_dense_shape(const gkrt_plan *plan, struct gkp_range axes, uint32_t type, uint64_t size);

/* The higher of a loop's variable and an expression's innermost; GKP_NONE is the lowest. */
static inline uint32_t gk_inner_variable(const gkrt_plan *plan, uint32_t variable,
                                         uint32_t expression)
{
    return plan->innermost[expression] + 1 > variable + 1 ? plan->innermost[expression] : variable;
}

static inline bool gk_is_string(const gkrt_plan *plan, uint32_t offset)
{
    return offset < plan->strings.count;
}

static inline bool gk_fits(uint64_t first, uint64_t count, uint64_t total)
{
    return first <= total && count <= total - first;
}

static inline bool gk_within(uint32_t index, struct gkp_range range)
{
    return index >= range.first && index - range.first < range.count;
}

/* Owned ranges follow one another without gaps, so each record is checked exactly once. */
static inline bool gk_take(struct gkp_range range, uint32_t *cursor, size_t total)
{
    if (range.first != *cursor || !gk_fits(range.first, range.count, total))
        return false;
    *cursor += range.count;
    return true;
}

#endif
