/* Contracts each merged launch of a problem to one op, and expands a schedule of that again. */
#include "compiler/schedule/merging.h"

static struct csr map_rows(struct csr rows, uint32_t count, const uint32_t *row_of,
                           uint32_t row_count, const uint32_t *item_of, uint32_t item_count)
{
    pair_list pairs = {0};
    for (uint32_t row = 0; row < count; row++)
        EACH_IN_ROW(item, rows, row)
            PUSH(pairs,
                 (struct pair){row_of ? row_of[row] : row, item_of ? item_of[*item] : *item});
    struct csr made = csr_from_pairs(&pairs, row_count, item_count);
    free(pairs.items);
    return made;
}

/* Numbers the ops, and after them the joins, in a topological order that is near the source's. */
static void number_nodes(const struct problem *p, struct contraction *c)
{
    struct problem *q = &c->problem;
    uint32_t *leader = NEW_ARRAY(uint32_t, p->node_count),
             *number = NEW_ARRAY(uint32_t, p->node_count),
             *order = NEW_ARRAY(uint32_t, q->node_count), ops = 0, joins = 0;
    uint64_t *rank = NEW_ARRAY(uint64_t, p->node_count);
    for (uint32_t i = 0; i < p->node_count; i++) {
        leader[i] = i;
        rank[p->source_order[i]] = i;
    }
    EACH(launch, c->grouping.launches)
        for (uint32_t i = 0; i < launch->ops.count; i++)
            leader[c->grouping.ops.items[launch->ops.first + i]] =
                c->grouping.ops.items[launch->ops.first];
    struct csr after =
        map_rows(p->after, p->node_count, leader, p->node_count, leader, p->node_count);
    struct ready_list ready = new_ready_list(after, p->node_count, p->node_count, rank);
    while (ready.ops.count > 0) {
        uint32_t node = heap_pop(&ready.ops).item, done = ops + joins;
        finish_node(&ready, node);
        if (leader[node] == node)
            order[done] = number[node] = node < p->op_count ? ops++ : q->op_count + joins++;
    }
    for (uint32_t node = 0; node < p->node_count; node++)
        c->node_of[node] = number[leader[node]];
    q->source_order = order;
    ready_list_free(&ready);
    csr_free(&after);
    free(rank);
    free(number);
    free(leader);
}

static void list_members(const struct problem *p, struct contraction *c)
{
    pair_list pairs = {0};
    EACH(op, c->grouping.ops)
        PUSH(pairs, (struct pair){c->node_of[*op], *op});
    for (uint32_t op = 0; op < p->op_count; op++)
        PUSH(pairs, (struct pair){c->node_of[op], op});
    c->members = csr_from_pairs(&pairs, c->problem.op_count, p->op_count);
    free(pairs.items);
}

/* A launch takes no less than any of its ops would alone. */
static void take_costs(const struct problem *p, struct contraction *c,
                       const struct machine *machine)
{
    struct problem *q = &c->problem;
    q->cost = NEW_ARRAY(uint64_t, q->node_count);
    q->duration = NEW_ARRAY(uint64_t, q->node_count);
    q->device_time = NEW_ARRAY(uint64_t, q->op_count);
    q->engine = p->engine ? NEW_ARRAY(uint8_t, q->op_count) : NULL;
    for (uint32_t op = 0; op < p->op_count; op++) {
        uint32_t node = c->node_of[op];
        q->cost[node] = MAX(q->cost[node], p->cost[op]);
        q->device_time[node] = p->device_time[op];
        if (p->engine)
            q->engine[node] = p->engine[op];
    }
    EACH(launch, c->grouping.launches) {
        uint32_t node = c->node_of[c->grouping.ops.items[launch->ops.first]];
        struct estimate estimate = estimate_merged(machine, launch->needs);
        q->cost[node] = MAX(q->cost[node], estimate.alone);
        q->device_time[node] = estimate.device_time;
    }
    for (uint32_t op = 0; op < q->op_count; op++)
        q->duration[op] = MAX(q->cost[op], 1);
}

/* An op in a merged launch does not work in place, since another may still be reading. */
static void take_temporaries(const struct problem *p, struct contraction *c)
{
    struct problem *q = &c->problem;
    q->uses = map_rows(p->uses, p->node_count, c->node_of, q->node_count, NULL, p->temp_count);
    q->users = transpose_csr(q->uses, q->node_count, p->temp_count);
    q->overwrites = NEW_ARRAY(uint32_t, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t node = c->node_of[first_user(p, temp)];
        bool is_alone = row_length(c->members, node) == 1 && first_user(q, temp) == node;
        q->overwrites[temp] = is_alone ? p->overwrites[temp] : NONE;
    }
}

struct contraction contract_problem(const struct problem *p, struct grouping grouping,
                                    const struct machine *machine)
{
    struct contraction c = {*p, grouping, .node_of = NEW_ARRAY(uint32_t, p->node_count)};
    struct problem *q = &c.problem;
    uint32_t saved = (uint32_t)(grouping.ops.count - grouping.launches.count);
    q->op_count -= saved;
    q->node_count -= saved;
    number_nodes(p, &c);
    q->before =
        map_rows(p->before, p->node_count, c.node_of, q->node_count, c.node_of, q->node_count);
    q->after = transpose_csr(q->before, q->node_count, q->node_count);
    list_members(p, &c);
    take_costs(p, &c, machine);
    take_temporaries(p, &c);
    return c;
}

struct csr contract_rows(const struct contraction *c, struct csr rows, uint32_t row_count)
{
    return map_rows(rows, row_count, NULL, row_count, c->node_of, c->problem.op_count);
}

static uint32_t last_member(const struct contraction *c, uint32_t node)
{
    return c->members.items[c->members.start[node + 1] - 1];
}

static merged_launch_list place_launches(const struct contraction *c, const struct schedule *s)
{
    const merged_launch_list *launches = &c->grouping.launches;
    merged_launch_list placed = {0};
    struct keyed *sorted = NEW_ARRAY(struct keyed, launches->count);
    for (uint32_t i = 0; i < launches->count; i++)
        sorted[i] =
            (struct keyed){s->position[c->grouping.ops.items[launches->items[i].ops.first]], i};
    sort_keyed(sorted, launches->count);
    for (uint32_t i = 0; i < launches->count; i++) {
        PUSH(placed, launches->items[sorted[i].item]);
        placed.items[i].ops.first = (uint32_t)sorted[i].key;
        placed.items[i].dispatcher = NONE;
    }
    free(sorted);
    return placed;
}

merged_launch_list expand_schedule(const struct contraction *c, uint32_t op_count,
                                   struct schedule *s, uint64_t **taken, struct memory_plan *memory)
{
    struct schedule old = *s;
    uint64_t *old_taken = *taken;
    uint32_t position = 0, count = c->problem.op_count, *starts = NEW_ARRAY(uint32_t, count + 1);
    s->order = NEW_ARRAY(uint32_t, op_count);
    s->stream = NEW_ARRAY(uint32_t, op_count);
    s->stage = NEW_ARRAY(uint32_t, op_count);
    s->position = NEW_ARRAY(uint32_t, op_count);
    s->first_wait = NEW_ARRAY(uint32_t, op_count + 1);
    s->clocks = NULL;
    *taken = NEW_ARRAY(uint64_t, op_count);
    for (uint32_t i = 0; i < count; starts[++i] = position)
        EACH_IN_ROW(op, c->members, old.order[i]) {
            s->position[*op] = position;
            s->order[position++] = *op;
            s->first_wait[position] = old.first_wait[i + 1];
            s->stream[*op] = old.stream[old.order[i]];
            s->stage[*op] = old.stage[old.order[i]];
            (*taken)[*op] = old_taken[old.order[i]];
        }
    EACH(wait, s->waits)
        wait->op = last_member(c, wait->op);
    EACH(turn, memory->turns)
        turn->ops =
            (struct span){starts[turn->ops.first],
                          starts[turn->ops.first + turn->ops.count] - starts[turn->ops.first]};
    old.waits.items = NULL;
    old.offset = NULL;
    schedule_free(&old);
    free(old_taken);
    free(starts);
    return place_launches(c, s);
}

void contraction_free(struct contraction *c)
{
    struct problem *q = &c->problem;
    free_costs(q);
    free(q->engine);
    free(q->overwrites);
    free((void *)q->source_order);
    csr_free(&q->before);
    csr_free(&q->after);
    csr_free(&q->uses);
    csr_free(&q->users);
    csr_free(&c->members);
    free(c->node_of);
    grouping_free(&c->grouping);
}
