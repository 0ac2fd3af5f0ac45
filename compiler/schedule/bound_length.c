/* The heads-and-tails bound from parallel machine scheduling. An op's head is the longest path
 * before it, and its tail the longest after it. No op of a set can start before the least of their
 * heads. The streams must then get through all their work, and the least of their tails remains. */
#include "compiler/schedule/bounds.h"

static uint64_t common_divisor(const uint64_t *values, uint32_t count)
{
    uint64_t divisor = 0;
    for (uint32_t i = 0; i < count && divisor != 1; i++)
        for (uint64_t value = values[i], rest; value; divisor = value, value = rest)
            rest = divisor % value;
    return MAX(divisor, 1);
}

/* Some shortest schedule has no needless idle time, so its length is a sum of costs. */
static uint64_t round_up_to_sum(uint64_t bound, const uint64_t *costs, uint32_t count)
{
    uint64_t divisor = common_divisor(costs, count);
    return (bound + divisor - 1) / divisor * divisor;
}

/* For each length, it bounds the set of ops whose paths on the `near` side are at least that long.
 */
static uint64_t bound_from_one_side(const struct problem *p, uint32_t streams, const uint64_t *near,
                                    const uint64_t *far)
{
    struct keyed *ops = NEW_ARRAY(struct keyed, p->op_count);
    for (uint32_t op = 0; op < p->op_count; op++)
        ops[op] = (struct keyed){near[op] - p->duration[op], op};
    sort_keyed(ops, p->op_count);
    /* Leaving out the op with the shortest far path helps where all the others lead to it. */
    uint64_t bound = 0, work = 0, least = UNLIMITED, second = UNLIMITED, left_out = 0;
    for (uint32_t i = p->op_count; i-- > 0;) {
        uint64_t duration = p->duration[ops[i].item], beyond = far[ops[i].item] - duration;
        work += duration;
        second = MIN(second, MAX(least, beyond));
        left_out = beyond < least ? duration : left_out;
        least = MIN(least, beyond);
        bound =
            MAX(bound, ops[i].key + MAX(duration + beyond, (work + streams - 1) / streams + least));
        if (second != UNLIMITED)
            bound = MAX(bound, ops[i].key + (work - left_out + streams - 1) / streams + second);
    }
    free(ops);
    return bound;
}

uint64_t length_bound(const struct problem *p, uint32_t streams)
{
    uint64_t *heads = longest_paths(p, p->duration, false),
             *tails = longest_paths(p, p->duration, true);
    uint64_t from_start = bound_from_one_side(p, streams, heads, tails);
    uint64_t from_end = bound_from_one_side(p, streams, tails, heads);
    free(heads);
    free(tails);
    return round_up_to_sum(MAX(from_start, from_end), p->duration, p->op_count);
}

uint64_t cost_bound(const struct problem *p, uint64_t length_bound)
{
    uint64_t *paths = longest_paths(p, p->cost, true), longest = 0;
    for (uint32_t op = 0; op < p->op_count; op++) {
        length_bound -= MIN(length_bound, p->duration[op] - p->cost[op]);
        longest = MAX(longest, paths[op]);
    }
    free(paths);
    return round_up_to_sum(MAX(length_bound, longest), p->cost, p->op_count);
}
