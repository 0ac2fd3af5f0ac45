/* Problems made from other problems. */
#include "compiler/schedule/problem.h"

static void list_pairs(struct csr rows, uint32_t count, pair_list *pairs)
{
    for (uint32_t row = 0; row < count; row++)
        EACH_IN_ROW(item, rows, row)
            PUSH(*pairs, (struct pair){row, *item});
}

/* A topological order that is as near to the original's as the new edges allow. */
static uint32_t *order_again(const struct problem *p, const struct problem *original)
{
    uint32_t *order = NEW_ARRAY(uint32_t, p->node_count);
    uint64_t *rank = NEW_ARRAY(uint64_t, p->node_count);
    for (uint32_t i = 0; i < original->node_count; i++)
        rank[original->source_order[i]] = i;
    struct ready_list ready = new_ready_list(p->after, p->node_count, p->node_count, rank);
    for (uint32_t i = 0; ready.ops.count > 0; i++)
        finish_node(&ready, order[i] = heap_pop(&ready.ops).item);
    ready_list_free(&ready);
    free(rank);
    return order;
}

struct problem with_edges(const struct problem *p, uint32_t joins, const pair_list *edges)
{
    struct problem wider = *p;
    wider.node_count += joins;
    struct problem made = with_costs(&wider, p->cost);
    pair_list pairs = {0};
    made.device_time = p->device_time;
    list_pairs(p->uses, p->node_count, &pairs);
    made.uses = csr_from_pairs(&pairs, made.node_count, p->temp_count);
    pairs.count = 0;
    list_pairs(p->before, p->node_count, &pairs);
    APPEND(pairs, edges->items, edges->count);
    made.before = csr_from_pairs(&pairs, made.node_count, made.node_count);
    made.after = transpose_csr(made.before, made.node_count, made.node_count);
    made.source_order = order_again(&made, p);
    free(pairs.items);
    return made;
}

void free_edges(struct problem *p)
{
    p->device_time = NULL;
    free_costs(p);
    csr_free(&p->uses);
    csr_free(&p->before);
    csr_free(&p->after);
    free((void *)p->source_order);
}

struct problem with_temporaries(const struct problem *p, const index_list *temps)
{
    struct problem made = *p;
    uint32_t count = made.temp_count = (uint32_t)temps->count,
             *numbers = NEW_ARRAY(uint32_t, p->temp_count);
    pair_list pairs = {0};
    made.size = NEW_ARRAY(uint64_t, count);
    made.alignment = NEW_ARRAY(uint32_t, count);
    made.overwrites = NEW_ARRAY(uint32_t, count);
    made.place = NULL;
    memset(numbers, 0xff, p->temp_count * sizeof *numbers);
    for (uint32_t i = 0; i < count; i++)
        numbers[temps->items[i]] = i;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t temp = temps->items[i];
        made.size[i] = p->size[temp];
        made.alignment[i] = p->alignment[temp];
        made.overwrites[i] = p->overwrites[temp] == NONE ? NONE : numbers[p->overwrites[temp]];
        EACH_IN_ROW(user, p->users, temp)
            PUSH(pairs, (struct pair){i, *user});
    }
    made.users = csr_from_pairs(&pairs, count, p->node_count);
    made.uses = transpose_csr(made.users, count, p->node_count);
    free(pairs.items);
    free(numbers);
    return made;
}

void free_temporaries(struct problem *p)
{
    free(p->size);
    free(p->alignment);
    free(p->overwrites);
    csr_free(&p->uses);
    csr_free(&p->users);
}
