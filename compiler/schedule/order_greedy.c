/* Greedy orders with no guarantee: depth first, which computes a value only when it is needed, and
 * list scheduling by register pressure, which frees values as soon as it can. */
#include "compiler/schedule/orders.h"

/* Depth first from the final ops, so that nothing is made long before its first use. */
static void order_on_demand(const struct problem *p, uint32_t *order)
{
    uint32_t *seen = NEW_ARRAY(uint32_t, p->node_count), count = 0;
    struct csr before = transpose_csr(p->after, p->node_count, p->node_count);
    index_list path = {0};
    for (uint32_t i = 0; i < p->node_count; i++) {
        if (row_length(p->after, p->source_order[i]) == 0)
            PUSH(path, p->source_order[i]);
        while (path.count > 0) {
            uint32_t node = path.items[path.count - 1];
            if (seen[node] >= row_length(before, node)) {
                order[count++] = path.items[--path.count];
                seen[node] = NONE;
                continue;
            }
            uint32_t earlier = before.items[before.start[node] + seen[node]++];
            if (seen[earlier] != NONE)
                PUSH(path, earlier);
        }
    }
    csr_free(&before);
    free(path.items);
    free(seen);
}

struct greedy {
    const struct problem *problem;
    const uint32_t *rank; /* by node */
    bool ignores_rank;    /* go by the growth in live bytes alone */
    uint32_t *missing;    /* by node: predecessors still to run; NONE once it has run */
    uint32_t *remaining;  /* by temporary: users still to run */
    uint32_t *user_sum;   /* by temporary: the XOR of those users, so the last one at the end */
    heap ready;
};

static uint64_t key_of(const struct greedy *g, uint32_t node)
{
    const struct problem *p = g->problem;
    int64_t growth = 0;
    EACH_IN_ROW(temp, p->uses, node)
        growth += (int64_t)p->size[*temp] * ((g->remaining[*temp] == row_length(p->users, *temp)) -
                                             (g->remaining[*temp] == 1));
    return g->ignores_rank ? (uint64_t)growth + (UINT64_C(1) << 63)
                           : (uint64_t)(growth > 0) << 32 | g->rank[node];
}

/* An op's key only falls as others run, so a stale entry in the heap comes out after the fresh. */
static void offer(struct greedy *g, uint32_t node)
{
    if (g->missing[node] == 0)
        heap_push(&g->ready, key_of(g, node), node);
}

/* Runs first whatever frees as much as it takes, and otherwise follows `rank`. */
static void order_eagerly(const struct problem *p, const uint32_t *rank, bool ignores_rank,
                          uint32_t *order)
{
    struct greedy g = {p,
                       rank,
                       ignores_rank,
                       NEW_ARRAY(uint32_t, p->node_count),
                       NEW_ARRAY(uint32_t, p->temp_count),
                       .user_sum = NEW_ARRAY(uint32_t, p->temp_count)};
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        g.remaining[temp] = row_length(p->users, temp);
        EACH_IN_ROW(user, p->users, temp)
            g.user_sum[temp] ^= *user;
    }
    for (uint32_t node = 0; node < p->node_count; node++) {
        g.missing[node] = row_length(p->before, node);
        offer(&g, node);
    }
    for (uint32_t count = 0; count < p->node_count;) {
        uint32_t node = heap_pop(&g.ready).item;
        if (g.missing[node] == NONE)
            continue;
        g.missing[order[count++] = node] = NONE;
        EACH_IN_ROW(temp, p->uses, node) {
            g.user_sum[*temp] ^= node;
            if (--g.remaining[*temp] == 1)
                offer(&g, g.user_sum[*temp]);
        }
        EACH_IN_ROW(next, p->after, node) {
            g.missing[*next]--;
            offer(&g, *next);
        }
    }
    free(g.missing);
    free(g.remaining);
    free(g.user_sum);
    free(g.ready.items);
}

static void keep_if_better(const struct problem *p, const uint32_t *order,
                           struct serial_order *best)
{
    uint64_t peak = serial_live_bytes(p, order, NULL);
    if (peak >= best->peak)
        return;
    best->peak = peak;
    memcpy(best->nodes, order, p->node_count * sizeof *order);
}

void try_greedy_orders(const struct problem *p, uint64_t enough, struct serial_order *best)
{
    uint32_t *order = NEW_ARRAY(uint32_t, p->node_count),
             *rank = NEW_ARRAY(uint32_t, p->node_count);
    for (int kind = 0; kind < 3 && best->peak > enough; kind++) {
        if (kind == 0) {
            order_on_demand(p, order);
            keep_if_better(p, order, best);
        }
        for (uint32_t i = 0; i < p->node_count; i++)
            rank[kind == 0 ? order[i] : p->source_order[i]] = i;
        order_eagerly(p, rank, kind == 2, order);
        keep_if_better(p, order, best);
    }
    free(order);
    free(rank);
}
