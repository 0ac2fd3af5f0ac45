/* Contracts three or more operands two at a time, in the order that takes the fewest
 * multiplications. There are few enough to try every split of every subset. */
#include "compiler/front/products.h"

/* The arrays are indexed by a set of operands, with a bit for each. */
struct order {
    const struct contraction *c;
    unsigned all;
    unsigned axes[1 << MOST_FACTORS]; /* that are left when the set has been contracted */
    unsigned first_part[1 << MOST_FACTORS];
    double cost[1 << MOST_FACTORS];
};

static bool is_single(unsigned set)
{
    return (set & (set - 1)) == 0;
}

static unsigned axes_of_set(const struct contraction *c, unsigned set)
{
    unsigned axes = 0;
    for (uint32_t i = 0; i < c->count; i++)
        axes |= set >> i & 1 ? axes_of_operand(c, i) : 0;
    return axes;
}

static void find_order(struct order *o)
{
    const struct contraction *c = o->c;
    for (unsigned set = 1; set <= o->all; set++) {
        o->axes[set] = axes_of_set(c, set) & (~c->summed | axes_of_set(c, o->all & ~set));
        /* The last operand is in the second part, so that the two keep their order if they can. */
        for (unsigned part = (set - 1) & set; part; part = (part - 1) & set) {
            unsigned rest = set & ~part;
            double cost =
                o->cost[part] + o->cost[rest] + count_points_of(c, o->axes[part] | o->axes[rest]);
            if (part < rest && (!o->first_part[set] || cost < o->cost[set])) {
                o->cost[set] = cost;
                o->first_part[set] = part;
            }
        }
    }
}

/* Those that the result has come first and in its order, which tends to save a transposition. */
static struct letters letters_of_axes(const struct contraction *c, unsigned axes)
{
    struct letters letters = {""};
    size_t count = 0;
    for (int is_summed = 0; is_summed < 2; is_summed++)
        for (uint32_t axis = 0; axis < c->space.rank; axis++)
            if ((axes & (is_summed ? c->summed : ~c->summed)) >> axis & 1)
                letters.at[count++] = c->letters.at[axis];
    return letters;
}

static bool contract_set(struct elaborator *e, const struct order *o, unsigned set,
                         struct letters output, struct target *target, struct array *result)
{
    const struct contraction *c = o->c;
    struct contraction pair = {c->syntax, c->location, .output = output, .count = 2};
    for (uint32_t i = 0; i < 2; i++) {
        unsigned part = i ? set & ~o->first_part[set] : o->first_part[set];
        pair.operands[i] = c->operands[__builtin_ctz(part)];
        pair.inputs[i] =
            is_single(part) ? c->inputs[__builtin_ctz(part)] : letters_of_axes(c, o->axes[part]);
        if (!is_single(part) && !contract_set(e, o, part, pair.inputs[i], NULL, &pair.operands[i]))
            return false;
    }
    return contract(e, &pair, target, result);
}

bool contract_in_pairs(struct elaborator *e, struct contraction *c, struct target *target,
                       struct array *result)
{
    struct order o = {c, .all = (1U << c->count) - 1};
    find_order(&o);
    if (o.cost[o.all] >= (c->count - 1) * count_points_of(c, ~0U))
        return true;
    /* A partial result could overflow an f16 where the whole does not. */
    gkrt_type type = common_array_type(c->operands, c->count),
              wide = type == GKRT_F16 ? GKRT_F32 : type;
    for (uint32_t i = 0; i < c->count; i++) {
        if (!promote_array(e->ir, &c->operands[i], wide))
            return false;
        c->operands[i].strength = STRONG;
    }
    return contract_set(e, &o, o.all, c->output, wide == type ? target : NULL, result) &&
           promote_array(e->ir, result, type);
}
