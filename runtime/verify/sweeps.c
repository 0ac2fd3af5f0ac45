/* Follows a moving view through all the passes of the counted loops around it. */
#include "runtime/verify/proof.h"

__extension__ typedef __int128 wide;

enum { MOST_STEPS = 4096 };
/* Larger numbers are given up on, so that nothing here overflows. */
#define LARGEST ((wide)1 << 56)

/* A function of the passes that each loop has made, from the innermost: its value in the first
 * pass of all, and by how much each whole loop changes that. */
struct linear {
    wide start, reaches[GKP_MAX_NESTING];
};

struct loops {
    const gkrt_plan *plan;
    uint32_t count, steps;
    uint32_t ops[GKP_MAX_NESTING];
    int64_t passes[GKP_MAX_NESTING]; /* 0 if that is not a constant */
};

static wide extreme(const struct loops *l, const struct linear *x, int sign)
{
    wide value = x->start;
    for (uint32_t k = 0; k < l->count; k++)
        value += x->reaches[k] * sign > 0 ? x->reaches[k] : 0;
    return value;
}

/* Sets x to p * x + q * y. */
static bool blend(const struct loops *l, struct linear *x, wide p, const struct linear *y, wide q)
{
    x->start = p * x->start + q * y->start;
    for (uint32_t k = 0; k < l->count; k++)
        x->reaches[k] = p * x->reaches[k] + q * y->reaches[k];
    return extreme(l, x, -1) >= -LARGEST && extreme(l, x, 1) <= LARGEST;
}

static bool follow(struct loops *l, uint32_t expression, struct linear *x)
{
    const struct gkp_expression *e = &l->plan->expressions.at[expression];
    struct linear y = {0};
    *x = (struct linear){e->operation == GKP_INTEGER ? (int64_t)e->bits : 0, {0}};
    for (uint32_t k = 0; k < l->count; k++) {
        const struct gkp_control *c = &l->plan->controls.at[l->plan->ops.at[l->ops[k]].control];
        if (c->variable == expression) {
            x->reaches[k] = (wide)c->step * (l->passes[k] - 1);
            return l->passes[k] > 0 && x->reaches[k] <= LARGEST;
        }
    }
    if (e->operation < GKP_NEGATE || e->operation > GKP_MAXIMUM || e->operation == GKP_DIVIDE)
        return e->operation == GKP_INTEGER && blend(l, x, 1, &y, 0);
    if (++l->steps > MOST_STEPS || !follow(l, e->operands[0], x))
        return false;
    if (e->operation == GKP_NEGATE)
        return blend(l, x, -1, &y, 0);
    if (!follow(l, e->operands[1], &y))
        return false;
    if (e->operation == GKP_ADD || e->operation == GKP_SUBTRACT)
        return blend(l, x, 1, &y, e->operation == GKP_ADD ? 1 : -1);
    wide x_least = extreme(l, x, -1), x_most = extreme(l, x, 1), y_least = extreme(l, &y, -1),
         y_most = extreme(l, &y, 1);
    if (e->operation == GKP_MULTIPLY)
        return y_least == y_most ? blend(l, x, y_least, &y, 0)
                                 : x_least == x_most && blend(l, x, 0, &y, x_least);
    bool is_below = x_most <= y_least, takes_x = is_below == (e->operation == GKP_MINIMUM);
    return (is_below || y_most <= x_least) && blend(l, x, takes_x, &y, !takes_x);
}

/* Those that surely run the block, whenever they run themselves. */
static void list_loops(struct loops *l, uint32_t block)
{
    const gkrt_plan *plan = l->plan;
    for (; plan->owners[block] != GKP_NONE; block = plan->parents[block]) {
        const struct gkp_op *op = &plan->ops.at[plan->owners[block]];
        const struct gkp_expression *count =
            &plan->expressions
                 .at[plan->arguments.at[op->arguments.first + GKP_COUNT_ARGUMENT].index];
        if (!(plan->controls.at[op->control].flags & GKP_CONTROL_NEVER_SKIPPED))
            return;
        l->ops[l->count] = plan->owners[block];
        l->passes[l->count++] =
            count->operation == GKP_INTEGER && (int64_t)count->bits > 0 ? (int64_t)count->bits : 0;
    }
}

bool gk_find_sweep(const gkrt_plan *plan, const struct gk_touch *use, struct gk_sweep *sweep)
{
    uint32_t next = plan->accesses.at[use->access].shift;
    if (next == GKP_NONE)
        return false;
    struct loops l = {plan, .count = 0};
    struct linear offset = {0}, own;
    list_loops(&l, use->block);
    for (; next != GKP_NONE; next = plan->shifts.at[next].next) {
        const struct gkp_shift *shift = &plan->shifts.at[next];
        if (!follow(&l, shift->expression, &own) || extreme(&l, &own, -1) < 0 ||
            extreme(&l, &own, 1) > shift->most || !blend(&l, &offset, 1, &own, shift->stride))
            return false;
    }
    *sweep = (struct gk_sweep){.offset = (uint64_t)extreme(&l, &offset, -1)};
    for (uint32_t k = 0; k < l.count; k++) {
        uint64_t reach = (uint64_t)(offset.reaches[k] < 0 ? -offset.reaches[k] : offset.reaches[k]);
        if (reach == 0)
            continue;
        if (sweep->rank == GKRT_MAX_RANK)
            return false;
        sweep->loop = l.ops[k];
        sweep->axes[sweep->rank++] =
            (struct gkp_axis){(uint64_t)l.passes[k], reach / (uint64_t)(l.passes[k] - 1)};
    }
    return sweep->rank > 0;
}
