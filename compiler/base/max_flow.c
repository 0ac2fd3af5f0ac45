#include "compiler/base/max_flow.h"

#include "compiler/base/csr.h"

struct flow {
    struct arc *arcs;
    struct csr leaving;
    uint32_t *level; /* by node: its distance from the source plus 1, or 0 */
    uint32_t *next;  /* by node: the first of its arcs that may still lead to the sink */
    uint32_t *path;  /* arcs; also the queue of the search for levels */
    uint64_t steps;
};

void add_arc(struct network *network, uint32_t from, uint32_t to, uint64_t capacity)
{
    PUSH(network->arcs, (struct arc){to, capacity});
    PUSH(network->arcs, (struct arc){from, 0});
}

static bool find_levels(struct flow *f, uint32_t node_count, uint32_t source, uint32_t sink)
{
    memset(f->level, 0, node_count * sizeof *f->level);
    memcpy(f->next, f->leaving.start, node_count * sizeof *f->next);
    f->level[f->path[0] = source] = 1;
    f->steps += node_count;
    for (uint32_t head = 0, tail = 1; head < tail && !f->level[sink]; head++)
        EACH_IN_ROW(arc, f->leaving, f->path[head]) {
            uint32_t to = f->arcs[*arc].to;
            f->steps += 8;
            if (f->arcs[*arc].residual > 0 && !f->level[to])
                f->level[f->path[tail++] = to] = f->level[f->path[head]] + 1;
        }
    return f->level[sink] > 0;
}

/* Saturates one shortest path that still has capacity, and returns the flow that it added. */
static uint64_t augment(struct flow *f, uint32_t source, uint32_t sink)
{
    uint32_t length = 0;
    for (uint32_t node = source; node != sink; f->steps += 4) {
        if (f->next[node] == f->leaving.start[node + 1]) {
            if (length == 0)
                return 0;
            node = f->arcs[f->path[--length] ^ 1].to;
            f->next[node]++;
            continue;
        }
        uint32_t arc = f->leaving.items[f->next[node]];
        if (f->arcs[arc].residual > 0 && f->level[f->arcs[arc].to] == f->level[node] + 1)
            node = f->arcs[f->path[length++] = arc].to;
        else
            f->next[node]++;
    }
    uint64_t amount = UNBOUNDED_FLOW;
    for (uint32_t i = 0; i < length; i++)
        amount = MIN(amount, f->arcs[f->path[i]].residual);
    for (uint32_t i = 0; i < length; i++) {
        f->arcs[f->path[i]].residual -= amount;
        f->arcs[f->path[i] ^ 1].residual += amount;
    }
    return amount;
}

uint64_t maximum_flow(struct network *network, uint32_t source, uint32_t sink, uint64_t *steps)
{
    uint32_t count = network->node_count;
    pair_list starts = {0};
    for (uint32_t arc = 0; arc < network->arcs.count; arc++)
        PUSH(starts, (struct pair){network->arcs.items[arc ^ 1].to, arc});
    struct flow f = {
        network->arcs.items,        csr_from_pairs(&starts, count, (uint32_t)starts.count),
        NEW_ARRAY(uint32_t, count), NEW_ARRAY(uint32_t, count),
        NEW_ARRAY(uint32_t, count), 0};
    uint64_t total = 0;
    while (starts.count > 0 && find_levels(&f, count, source, sink))
        for (uint64_t amount; (amount = augment(&f, source, sink)) > 0;)
            total += amount;
    *steps += f.steps;
    free(starts.items);
    csr_free(&f.leaving);
    free(f.level);
    free(f.next);
    free(f.path);
    return total;
}
