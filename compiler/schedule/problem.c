/* Small operations on problems and timings that many searches share. */
#include "compiler/schedule/problem.h"

struct problem with_costs(const struct problem *p, const uint64_t *cost)
{
    struct problem other = *p;
    other.cost = NEW_ARRAY(uint64_t, p->node_count);
    other.duration = NEW_ARRAY(uint64_t, p->node_count);
    other.device_time = NULL;
    for (uint32_t op = 0; op < p->op_count; op++) {
        other.cost[op] = cost[op];
        other.duration[op] = MAX(cost[op], 1);
    }
    return other;
}

void free_costs(struct problem *p)
{
    free(p->cost);
    free(p->duration);
    free(p->device_time);
}

void problem_free(struct problem *p)
{
    free_costs(p);
    free(p->size);
    free(p->alignment);
    free(p->overwrites);
    free(p->engine);
    free(p->place);
    csr_free(&p->uses);
    csr_free(&p->users);
}

struct timing new_timing(const struct problem *p)
{
    return (struct timing){NEW_ARRAY(uint64_t, p->node_count), NEW_ARRAY(uint32_t, p->node_count),
                           UNLIMITED};
}

void timing_free(struct timing *timing)
{
    free(timing->start);
    free(timing->order);
    *timing = (struct timing){0};
}

void copy_timing(const struct problem *p, struct timing *to, const struct timing *from)
{
    memcpy(to->start, from->start, p->node_count * sizeof *to->start);
    memcpy(to->order, from->order, p->node_count * sizeof *to->order);
    to->length = from->length;
}

void order_by_start(const struct problem *p, struct timing *timing)
{
    memcpy(timing->order, p->source_order, p->node_count * sizeof *timing->order);
    sort_by_key(timing->order, p->node_count, timing->start);
    timing->length = 0;
    for (uint32_t i = 0; i < p->op_count; i++)
        timing->length = MAX(timing->length, timing->start[i] + p->duration[i]);
}

void time_serially(const struct problem *p, const uint32_t *order, struct timing *timing)
{
    timing->length = 0;
    for (uint32_t i = 0; i < p->node_count; i++) {
        timing->order[i] = order[i];
        timing->start[order[i]] = timing->length;
        timing->length += p->duration[order[i]];
    }
}

uint64_t serial_live_bytes(const struct problem *p, const uint32_t *order, uint64_t *live)
{
    uint32_t *done = NEW_ARRAY(uint32_t, p->temp_count);
    uint64_t held = 0, peak = 0;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint64_t freed = 0, saved = 0;
        EACH_IN_ROW(temp, p->uses, order[i]) {
            uint32_t source = p->overwrites[*temp];
            held += done[*temp] ? 0 : p->size[*temp];
            if (!done[*temp] && source != NONE && done[source] + 1 == row_length(p->users, source))
                saved += p->size[*temp];
        }
        EACH_IN_ROW(temp, p->uses, order[i])
            freed += ++done[*temp] == row_length(p->users, *temp) ? p->size[*temp] : 0;
        if (live)
            live[i] = held - saved;
        peak = MAX(peak, held - saved);
        held -= freed;
    }
    free(done);
    return peak;
}

uint64_t traversal_steps(const struct problem *p)
{
    /* A large problem does not fit in the cache, so each visit takes longer. */
    uint64_t size =
        4 * (uint64_t)p->node_count + p->before.start[p->node_count] + p->uses.start[p->node_count];
    return 200 + size * (p->node_count > 20000 ? 20 : 8);
}

uint64_t *longest_paths(const struct problem *p, const uint64_t *cost, bool to_end)
{
    uint64_t *length = NEW_ARRAY(uint64_t, p->node_count);
    struct csr beyond = to_end ? p->after : p->before;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = p->source_order[to_end ? p->node_count - 1 - i : i];
        EACH_IN_ROW(other, beyond, node)
            length[node] = MAX(length[node], length[*other]);
        length[node] += cost[node];
    }
    return length;
}

static void make_ready(struct ready_list *ready, uint32_t node)
{
    if (node < ready->op_count)
        heap_push(&ready->ops, ready->key[node], node);
    else
        PUSH(ready->joins, node);
}

struct ready_list new_ready_list(struct csr after, uint32_t op_count, uint32_t node_count,
                                 const uint64_t *key)
{
    struct ready_list ready = {after, key, op_count, .missing = NEW_ARRAY(uint32_t, node_count)};
    for (uint32_t i = 0; i < after.start[node_count]; i++)
        ready.missing[after.items[i]]++;
    for (uint32_t node = 0; node < node_count; node++)
        if (ready.missing[node] == 0)
            make_ready(&ready, node);
    return ready;
}

void finish_node(struct ready_list *ready, uint32_t node)
{
    EACH_IN_ROW(next, ready->after, node)
        if (--ready->missing[*next] == 0)
            make_ready(ready, *next);
}

void ready_list_free(struct ready_list *ready)
{
    free(ready->missing);
    free(ready->ops.items);
    free(ready->joins.items);
}
