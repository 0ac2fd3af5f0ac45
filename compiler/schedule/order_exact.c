/* Finds the order with the least peak for up to 64 nodes, by depth-first search over sets of
 * finished nodes. What is live depends only on that set, so each is tried once. A node that frees
 * as much as it takes is run at once, which never hurts. */
#include "compiler/schedule/orders.h"

enum { MOST_NODES = 64, MOST_SET_BITS = 19 };

struct explorer {
    const struct problem *problem;
    struct budget *budget;
    struct serial_order *best;
    uint64_t before[MOST_NODES], *users;
    uint32_t order[MOST_NODES];
    uint64_t *dead_ends; /* a hash set; no better order goes on from these */
    int set_bits;
    size_t dead_end_count;
};

static uint64_t *slot_of(const struct explorer *x, uint64_t done)
{
    size_t i = done * UINT64_C(0x9e3779b97f4a7c15) >> (64 - x->set_bits);
    while (x->dead_ends[i] && x->dead_ends[i] != done)
        i = (i + 1) & (((size_t)1 << x->set_bits) - 1);
    return &x->dead_ends[i];
}

struct step {
    uint32_t node;
    uint64_t live, held; /* while it runs, and afterwards */
};

static struct step weigh(const struct explorer *x, uint64_t done, uint64_t held, uint32_t node)
{
    const struct problem *p = x->problem;
    uint64_t after = done | UINT64_C(1) << node;
    struct step step = {node, held, held};
    EACH_IN_ROW(temp, p->uses, node) {
        uint32_t source = p->overwrites[*temp];
        if (!(x->users[*temp] & done)) {
            step.held += p->size[*temp];
            step.live += source != NONE && !(x->users[source] & ~after) ? 0 : p->size[*temp];
        }
        step.held -= x->users[*temp] & ~after ? 0 : p->size[*temp];
    }
    return step;
}

/* Returns false once it has found a better order or run out of steps. */
static bool explore(struct explorer *x, uint64_t done, uint32_t count, uint64_t held)
{
    const struct problem *p = x->problem;
    if (count == p->node_count) {
        memcpy(x->best->nodes, x->order, count * sizeof *x->order);
        x->best->peak = serial_live_bytes(p, x->order, NULL);
        return false;
    }
    if (*slot_of(x, done))
        return true;
    struct step steps[MOST_NODES];
    uint32_t choices = 0;
    for (uint32_t node = 0; node < p->node_count; node++) {
        if ((done >> node & 1) || (x->before[node] & ~done))
            continue;
        struct step step = weigh(x, done, held, node);
        if (step.live >= x->best->peak)
            continue;
        choices = step.held <= held ? 0 : choices;
        steps[choices++] = step;
        if (step.held <= held)
            break;
    }
    if (!spend(x->budget, 100 + 4 * (uint64_t)p->node_count + 30 * (uint64_t)choices))
        return false;
    for (uint32_t i = 0; i < choices; i++) {
        x->order[count] = steps[i].node;
        if (!explore(x, done | UINT64_C(1) << steps[i].node, count + 1, steps[i].held))
            return false;
    }
    if (done && x->dead_end_count < (size_t)1 << (x->set_bits - 1)) {
        *slot_of(x, done) = done;
        x->dead_end_count++;
    }
    return true;
}

bool search_all_orders(const struct problem *p, uint64_t enough, struct budget *budget,
                       struct serial_order *best)
{
    if (p->node_count > MOST_NODES || budget->left == 0)
        return false;
    struct explorer x = {p, budget, best, .users = NEW_ARRAY(uint64_t, p->temp_count),
                         .set_bits = (int)MIN(p->node_count + 1, MOST_SET_BITS)};
    x.dead_ends = NEW_ARRAY(uint64_t, (size_t)1 << x.set_bits);
    for (uint32_t node = 0; node < p->node_count; node++) {
        EACH_IN_ROW(other, p->before, node)
            x.before[node] |= UINT64_C(1) << *other;
        EACH_IN_ROW(temp, p->uses, node)
            x.users[*temp] |= UINT64_C(1) << node;
    }
    bool proved = false;
    while (!proved && best->peak > enough && budget->left > 0)
        proved = explore(&x, 0, 0, 0);
    free(x.users);
    free(x.dead_ends);
    return proved;
}
