#include "compiler/schedule/timing_list.h"

#include "compiler/base/sort.h"

struct list {
    const struct problem *problem;
    const uint64_t *key;
    struct timing *timing;
    uint32_t *missing; /* by node: how many of those before it have not finished */
    uint32_t issued;
    heap ready, running;
    index_list joins; /* ready to pass; a chain of them may be too long for recursion */
    uint64_t now;
};

static void start(struct list *l, uint32_t node)
{
    l->timing->start[node] = l->now;
    l->timing->order[l->issued++] = node;
}

static void make_ready(struct list *l, uint32_t node)
{
    if (node < l->problem->op_count)
        heap_push(&l->ready, l->key[node], node);
    else
        PUSH(l->joins, node);
}

static void finish(struct list *l, uint32_t node)
{
    EACH_IN_ROW(next, l->problem->after, node)
        if (--l->missing[*next] == 0)
            make_ready(l, *next);
}

static void finish_joins(struct list *l)
{
    while (l->joins.count > 0) {
        uint32_t join = l->joins.items[--l->joins.count];
        start(l, join);
        finish(l, join);
    }
}

void list_schedule(const struct problem *p, uint32_t streams, const uint64_t *key,
                   struct timing *timing)
{
    struct list l = {p, key, timing, .missing = NEW_ARRAY(uint32_t, p->node_count)};
    for (uint32_t node = 0; node < p->node_count; node++)
        l.missing[node] = row_length(p->before, node);
    for (uint32_t node = 0; node < p->node_count; node++)
        if (row_length(p->before, node) == 0)
            make_ready(&l, node);
    for (finish_joins(&l); l.ready.count > 0 || l.running.count > 0; finish_joins(&l)) {
        while (l.ready.count > 0 && l.running.count < streams) {
            uint32_t op = heap_pop(&l.ready).item;
            start(&l, op);
            heap_push(&l.running, l.now + p->duration[op], op);
        }
        l.now = l.running.items[0].key;
        while (l.running.count > 0 && l.running.items[0].key == l.now)
            finish(&l, heap_pop(&l.running).item);
    }
    timing->length = l.now;
    free(l.missing);
    free(l.joins.items);
    free(l.ready.items);
    free(l.running.items);
}

uint64_t *critical_path_keys(const struct problem *p)
{
    uint64_t *key = longest_paths(p, p->duration, true);
    for (uint32_t node = 0; node < p->node_count; node++)
        key[node] = ~key[node];
    return key;
}
