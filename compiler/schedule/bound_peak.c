/* Two lower bounds on the peak, each from one op at a time. While an op runs, its own temporaries
 * are live, and so is any that both an ancestor and a descendant use; bit sets find that for 64 ops
 * at once. A stronger bound notes that every other op runs either before or after it, so the least
 * that must be live across it is a minimum cut. */
#include "compiler/base/max_flow.h"
#include "compiler/schedule/bounds.h"

enum { BATCH = 64, MOST_NODES_FOR_CUTS = 20000 };

/* The bytes of the op's temporaries that it may write in place (`saved_only`), or else of all the
 * others. A bound must assume that working in place always succeeds. */
static uint64_t own_bytes(const struct problem *p, uint32_t op, bool saved_only)
{
    uint64_t bytes = 0;
    EACH_IN_ROW(temp, p->uses, op)
        if ((p->overwrites[*temp] != NONE && first_user(p, *temp) == op) == saved_only)
            bytes += p->size[*temp];
    return bytes;
}

/* By node: a bit for each of `ops` that it is, or that it is an ancestor (or else a descendant) of.
 */
static uint64_t *spread_bits(const struct problem *p, const struct keyed *ops, uint32_t count,
                             bool to_ancestors)
{
    uint64_t *bits = NEW_ARRAY(uint64_t, p->node_count);
    struct csr from = to_ancestors ? p->after : p->before;
    for (uint32_t i = 0; i < count; i++)
        bits[ops[i].item] = UINT64_C(1) << i;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = p->source_order[to_ancestors ? p->node_count - 1 - i : i];
        EACH_IN_ROW(other, from, node)
            bits[node] |= bits[*other];
    }
    return bits;
}

static uint64_t most_forced(const struct problem *p, const struct keyed *ops, uint32_t count)
{
    uint64_t *precedes = spread_bits(p, ops, count, true),
             *follows = spread_bits(p, ops, count, false);
    uint64_t forced[BATCH] = {0}, most = 0;
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint64_t born = 0, needed = 0;
        EACH_IN_ROW(user, p->users, temp) {
            born |= precedes[*user];
            needed |= follows[*user];
        }
        for (uint64_t live = born & needed; live; live &= live - 1)
            forced[__builtin_ctzll(live)] += p->size[temp];
    }
    for (uint32_t i = 0; i < count; i++)
        most = MAX(most, forced[i] - own_bytes(p, ops[i].item, true));
    free(precedes);
    free(follows);
    return most;
}

/* The source's side of the cut is what runs before the op. Each temporary is an edge that is cut
 * just when its users are on both sides. */
static uint64_t least_live_at(const struct problem *p, uint32_t op, uint64_t *steps)
{
    uint32_t source = p->node_count + 2 * p->temp_count;
    struct network network = {.node_count = source + 1};
    for (uint32_t node = 0; node < p->node_count; node++)
        EACH_IN_ROW(earlier, p->before, node)
            add_arc(&network, node == op ? source : node, *earlier, UNBOUNDED_FLOW);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t inlet = p->node_count + 2 * temp;
        bool own = false;
        EACH_IN_ROW(user, p->users, temp)
            own |= *user == op;
        if (own)
            continue;
        add_arc(&network, inlet, inlet + 1, p->size[temp]);
        EACH_IN_ROW(user, p->users, temp) {
            add_arc(&network, *user, inlet, UNBOUNDED_FLOW);
            add_arc(&network, inlet + 1, *user, UNBOUNDED_FLOW);
        }
    }
    uint64_t crossing = maximum_flow(&network, source, op, steps);
    free(network.arcs.items);
    return crossing + own_bytes(p, op, false);
}

uint64_t peak_bound(const struct problem *p, const uint32_t *order, uint64_t known,
                    struct budget *budget)
{
    /* An op cannot prove more than the bytes that are live at it in some order. */
    uint64_t *live = NEW_ARRAY(uint64_t, p->node_count), bound = known;
    struct keyed *ops = NEW_ARRAY(struct keyed, p->op_count);
    uint32_t count = 0;
    serial_live_bytes(p, order, live);
    for (uint32_t i = 0; i < p->node_count; i++)
        if (order[i] < p->op_count && live[i] > bound) {
            ops[count++] = (struct keyed){~live[i], order[i]};
            bound = MAX(bound, own_bytes(p, order[i], false));
        }
    sort_keyed(ops, count);
    for (uint32_t i = 0;
         i < count && ~ops[i].key > bound && (i == 0 || spend(budget, traversal_steps(p)));
         i += BATCH) {
        uint64_t forced = most_forced(p, ops + i, MIN(BATCH, count - i));
        bound = MAX(bound, forced);
    }
    for (uint32_t i = 0; p->node_count <= MOST_NODES_FOR_CUTS && i < count && ~ops[i].key > bound &&
                         budget->left > 0;
         i++) {
        uint64_t steps = 4 * traversal_steps(p), least = least_live_at(p, ops[i].item, &steps);
        bound = MAX(bound, least);
        spend(budget, steps);
    }
    free(ops);
    free(live);
    return bound;
}
