#include "compiler/schedule/problem_components.h"

/* Clears `is_barrier[i]` unless the node at position i is the only sink among those up to it, in
 * this direction. */
static void require_sole_end(const struct problem *p, bool backward, bool *is_barrier)
{
    struct csr behind = backward ? p->after : p->before;
    bool *followed = NEW_ARRAY(bool, p->node_count);
    for (uint32_t k = 0, ends = 0; k < p->node_count; k++) {
        uint32_t i = backward ? p->node_count - 1 - k : k;
        EACH_IN_ROW(other, behind, p->source_order[i]) {
            ends -= !followed[*other];
            followed[*other] = true;
        }
        is_barrier[i] &= ++ends == 1;
    }
    free(followed);
}

struct splitter {
    const struct problem *whole;
    bool *is_barrier;     /* by position in the source order */
    uint32_t *position;   /* by node */
    uint64_t *held;       /* by position: the bytes live just after it */
    uint32_t *local;      /* by node: its number in the current component */
    uint32_t *local_temp; /* by temporary, or NONE */
};

static uint32_t last_user(const struct problem *p, uint32_t temp)
{
    return p->users.items[p->users.start[temp + 1] - 1];
}

static void copy_nodes(struct splitter *c, uint32_t count, struct component *component)
{
    const struct problem *whole = c->whole;
    struct problem *p = &component->problem;
    const uint32_t *members = whole->source_order + component->first;
    uint32_t *order = NEW_ARRAY(uint32_t, count);
    component->nodes = NEW_ARRAY(uint32_t, count);
    *p = (struct problem){.node_count = count,
                          .source_order = order,
                          .cost = NEW_ARRAY(uint64_t, count),
                          .duration = NEW_ARRAY(uint64_t, count)};
    for (uint32_t i = 0; i < count; i++)
        p->op_count += members[i] < whole->op_count;
    pair_list edges = {0};
    for (uint32_t i = 0, ops = 0, joins = p->op_count; i < count; i++) {
        uint32_t node = order[i] = c->local[members[i]] =
            members[i] < whole->op_count ? ops++ : joins++;
        component->nodes[node] = members[i];
        p->cost[node] = whole->cost[members[i]];
        p->duration[node] = whole->duration[members[i]];
        EACH_IN_ROW(other, whole->before, members[i])
            if (c->position[*other] >= component->first)
                PUSH(edges, (struct pair){node, c->local[*other]});
    }
    p->before = csr_from_pairs(&edges, count, count);
    p->after = transpose_csr(p->before, count, count);
    free(edges.items);
}

static void copy_temporaries(struct splitter *c, struct component *component)
{
    const struct problem *whole = c->whole;
    struct problem *p = &component->problem;
    uint32_t first = component->first, last = first + p->node_count - 1;
    uint32_t inner_first = first + c->is_barrier[first], inner_last = last - c->is_barrier[last];
    pair_list uses = {0};
    index_list temps = {0};
    component->live_through = c->is_barrier[first] ? c->held[first] : 0;
    for (uint32_t i = inner_first; i <= inner_last; i++)
        EACH_IN_ROW(temp, whole->uses, whole->source_order[i]) {
            if (c->local_temp[*temp] == NONE) {
                uint32_t local = c->local_temp[*temp] = (uint32_t)temps.count;
                PUSH(temps, *temp);
                if (c->position[first_user(whole, *temp)] < inner_first) {
                    PUSH(uses, (struct pair){p->source_order[0], local});
                    component->live_through -= whole->size[*temp];
                }
                if (c->position[last_user(whole, *temp)] > inner_last)
                    PUSH(uses, (struct pair){p->source_order[p->node_count - 1], local});
            }
            PUSH(uses, (struct pair){p->source_order[i - first], c->local_temp[*temp]});
        }
    p->temp_count = (uint32_t)temps.count;
    p->uses = csr_from_pairs(&uses, p->node_count, p->temp_count);
    p->users = transpose_csr(p->uses, p->node_count, p->temp_count);
    p->size = NEW_ARRAY(uint64_t, p->temp_count);
    p->alignment = NEW_ARRAY(uint32_t, p->temp_count);
    p->overwrites = NEW_ARRAY(uint32_t, p->temp_count);
    for (uint32_t i = 0; i < p->temp_count; i++) {
        uint32_t temp = temps.items[i], source = whole->overwrites[temp];
        p->size[i] = whole->size[temp];
        p->alignment[i] = whole->alignment[temp];
        p->overwrites[i] = source != NONE && c->position[first_user(whole, temp)] >= inner_first
                               ? c->local_temp[source]
                               : NONE;
    }
    EACH(temp, temps)
        c->local_temp[*temp] = NONE;
    free(temps.items);
    free(uses.items);
}

static void add_component(struct splitter *c, uint32_t first, uint32_t last,
                          struct components *components)
{
    if (last - first + 1 <= (uint32_t)c->is_barrier[first] + c->is_barrier[last])
        return;
    struct component component = {.first = first};
    copy_nodes(c, last - first + 1, &component);
    copy_temporaries(c, &component);
    PUSH(components->all, component);
}

void find_components(const struct problem *p, struct components *components)
{
    uint32_t count = p->node_count;
    struct pool pool = {0};
    struct splitter c = {p,
                         POOL_ARRAY(&pool, bool, count),
                         POOL_ARRAY(&pool, uint32_t, count),
                         POOL_ARRAY(&pool, uint64_t, count),
                         POOL_ARRAY(&pool, uint32_t, count),
                         POOL_ARRAY(&pool, uint32_t, p->temp_count)};
    *components = (struct components){0};
    for (uint32_t i = 0; i < count; i++) {
        c.position[p->source_order[i]] = i;
        c.is_barrier[i] = p->source_order[i] < p->op_count;
    }
    require_sole_end(p, false, c.is_barrier);
    require_sole_end(p, true, c.is_barrier);
    serial_live_bytes(p, p->source_order, c.held);
    for (uint32_t i = 0; i < count; i++) {
        components->fixed_peak = MAX(components->fixed_peak, c.is_barrier[i] ? c.held[i] : 0);
        c.held[i] = 0;
    }
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        c.held[c.position[first_user(p, temp)]] += p->size[temp];
        c.held[c.position[last_user(p, temp)]] -= p->size[temp];
        c.local_temp[temp] = NONE;
    }
    for (uint32_t i = 1; i < count; i++)
        c.held[i] += c.held[i - 1];
    for (uint32_t first = 0, i = 1; i < count; i++)
        if (c.is_barrier[i] || i == count - 1) {
            add_component(&c, first, i, components);
            first = i;
        }
    pool_free(&pool);
}

void components_free(struct components *components)
{
    EACH(component, components->all) {
        problem_free(&component->problem);
        csr_free(&component->problem.before);
        csr_free(&component->problem.after);
        free((void *)component->problem.source_order);
        free(component->nodes);
    }
    free(components->all.items);
}

void join_timings(const struct problem *p, const struct components *components,
                  const struct timing *timings, struct timing *whole)
{
    uint64_t now = 0;
    uint32_t done = 0; /* the positions before this have their times */
    for (size_t k = 0; k <= components->all.count; k++) {
        const struct component *component =
            k < components->all.count ? &components->all.items[k] : NULL;
        for (; done < (component ? component->first : p->node_count); done++) {
            whole->start[p->source_order[done]] = now;
            now += p->duration[p->source_order[done]];
        }
        if (!component)
            break;
        /* Its first op may also be the last of the component before. */
        if (done > component->first)
            now -= p->duration[p->source_order[component->first]];
        for (uint32_t node = 0; node < component->problem.node_count; node++)
            whole->start[component->nodes[node]] = now + timings[k].start[node];
        now += timings[k].length;
        done = component->first + component->problem.node_count;
    }
    order_by_start(p, whole);
}
