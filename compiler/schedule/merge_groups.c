/* Groups ops by simulating a run. Whenever one wave of merged launches has ended, the next takes
 * the short ops that are ready. Other ops start as soon as they can. The ops of a launch were all
 * ready at one moment, so none depends on another, and the launches form no cycle. */
#include "compiler/schedule/merging.h"

struct grouper {
    const struct problem *problem;
    const struct launch_needs *needs;
    const struct machine *machine;
    struct grouping_limits limits;
    struct grouping made;

    uint64_t now, *to_end; /* by node: its longest path */
    uint32_t *missing;     /* by node: its unfinished predecessors */
    bool *has_started;
    uint32_t oldest;            /* the first op that has not started */
    heap running;               /* by end */
    heap too_early;             /* ready ops beyond the window */
    heap by_length, by_urgency; /* the ready short ops; the second keeps some that have started */
};

static void start(struct grouper *g, uint32_t node, uint64_t length)
{
    g->has_started[node] = true;
    heap_push(&g->running, g->now + length, node);
    while (g->oldest < g->problem->op_count && g->has_started[g->oldest])
        g->oldest++;
}

static void admit_ready_ops(struct grouper *g)
{
    while (g->too_early.count > 0 && g->too_early.items->item - g->oldest < g->limits.window) {
        uint32_t op = heap_pop(&g->too_early).item;
        if (g->needs[op].ops == 0 || g->needs[op].busy > g->limits.longest) {
            start(g, op, g->problem->duration[op]);
            continue;
        }
        heap_push(&g->by_length, (uint64_t)g->needs[op].busy, op);
        heap_push(&g->by_urgency, ~g->to_end[op], op);
    }
}

static void make_ready(struct grouper *g, uint32_t node)
{
    if (node < g->problem->op_count)
        heap_push(&g->too_early, node, node);
    else
        start(g, node, 0);
}

static void advance_to(struct grouper *g, uint64_t time)
{
    for (admit_ready_ops(g); g->running.count > 0 && g->running.items->key <= time;
         admit_ready_ops(g)) {
        struct keyed ended = heap_pop(&g->running);
        g->now = ended.key;
        EACH_IN_ROW(next, g->problem->after, ended.item)
            if (--g->missing[*next] == 0)
                make_ready(g, *next);
    }
    g->now = time;
}

/* The ops that cannot wait for another wave set this one's length. A longer op that can wait is
 * left for a wave that is long anyway. */
static index_list take_wave(struct grouper *g)
{
    index_list wave = {0};
    uint64_t urgency = 0;
    double length = 0, load = 0;
    while (g->by_urgency.count > 0 &&
           ~g->by_urgency.items->key + g->machine->dependent_launch >= urgency) {
        uint32_t op = heap_pop(&g->by_urgency).item;
        urgency = g->has_started[op] ? urgency : MAX(urgency, g->to_end[op]);
        length = g->has_started[op] ? length : MAX(length, g->needs[op].busy);
    }
    length += (double)g->machine->issue;
    while (g->by_length.count > 0 && (double)g->by_length.items->key <= MAX(length, load)) {
        uint32_t op = heap_pop(&g->by_length).item;
        load += g->needs[op].load;
        PUSH(wave, op);
    }
    return wave;
}

/* Ops with one key waste nothing by sharing a launch. */
static uint64_t shape_key(struct launch_needs n)
{
    return (uint64_t)n.place << 56 | (uint64_t)n.family << 32 | (uint64_t)n.must_be_plain << 31 |
           (uint64_t)n.register_class << 28 | (uint64_t)MIN(n.shared / 4096, 255) << 20 |
           (uint64_t)(n.threads + 31) / 32 << 8 | n.record_size / 128;
}

/* Each block takes the room of the largest, which is worth one launch's time but no more. */
static bool is_worth_joining(const struct machine *machine, struct launch_needs a,
                             struct launch_needs b)
{
    struct launch_needs both = join_needs(a, b);
    return a.place == b.place && (!a.family || a.family == b.family) && is_launchable(both) &&
           merged_load(machine, both) <=
               merged_load(machine, a) + merged_load(machine, b) + (double)machine->launch;
}

/* The longest ops go first, so that the short ones fill the end. */
static void add_group(struct grouper *g, const struct keyed *ops, uint32_t count,
                      struct launch_needs needs)
{
    struct keyed *sorted = NEW_ARRAY(struct keyed, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct keyed){ops[i].item, ops[i].item};
    sort_keyed(sorted, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i].key = ~(uint64_t)(g->needs[sorted[i].item].block_time /
                                    MAX(g->needs[sorted[i].item].blocks, 1));
    sort_keyed(sorted, count);
    PUSH(g->made.launches,
         (struct merged_launch){{(uint32_t)g->made.ops.count, count}, .needs = needs});
    for (uint32_t i = 0; i < count; i++)
        PUSH(g->made.ops, sorted[i].item);
    free(sorted);
}

/* The end of the ops from `first` on that have its shape and fit one launch. */
static uint32_t end_of_shape(const struct grouper *g, const struct keyed *ops, uint32_t first,
                             uint32_t count, struct launch_needs *needs)
{
    uint32_t end = first + 1;
    *needs = g->needs[ops[first].item];
    for (; end < count && ops[end].key == ops[first].key &&
           is_launchable(join_needs(*needs, g->needs[ops[end].item]));
         end++)
        *needs = join_needs(*needs, g->needs[ops[end].item]);
    return end;
}

/* Splits the wave into launches, and returns how long it takes. */
static uint64_t launch_wave(struct grouper *g, const index_list *wave)
{
    uint32_t count = (uint32_t)wave->count;
    struct keyed *ops = NEW_ARRAY(struct keyed, count);
    uint64_t longest = 0, load = 0;
    for (uint32_t i = 0; i < count; i++)
        ops[i] = (struct keyed){shape_key(g->needs[wave->items[i]]), wave->items[i]};
    sort_keyed(ops, count);
    for (uint32_t first = 0, end; first < count; first = end) {
        struct launch_needs needs, next;
        end = end_of_shape(g, ops, first, count, &needs);
        for (uint32_t further; end < count; end = further) {
            further = end_of_shape(g, ops, end, count, &next);
            if (!is_worth_joining(g->machine, needs, next))
                break;
            needs = join_needs(needs, next);
        }
        if (end - first > 1)
            add_group(g, ops + first, end - first, needs);
        struct estimate estimate = estimate_merged(g->machine, needs);
        longest = MAX(longest, estimate.alone);
        load += estimate.device_time;
    }
    free(ops);
    return MAX(MAX(longest, load), 1);
}

struct grouping choose_groups(const struct problem *p, const struct launch_needs *needs,
                              const struct machine *machine, struct grouping_limits limits)
{
    struct grouper g = {p,
                        needs,
                        machine,
                        limits,
                        .to_end = longest_paths(p, p->cost, true),
                        NEW_ARRAY(uint32_t, p->node_count),
                        NEW_ARRAY(bool, p->node_count)};
    for (uint32_t node = 0; node < p->node_count; node++)
        if ((g.missing[node] = row_length(p->before, node)) == 0)
            make_ready(&g, node);
    for (advance_to(&g, 0); g.by_length.count > 0 || g.running.count > 0;) {
        if (g.by_length.count == 0) {
            advance_to(&g, g.running.items->key);
            continue;
        }
        index_list wave = take_wave(&g);
        uint64_t length = launch_wave(&g, &wave);
        EACH(op, wave)
            start(&g, *op, length);
        free(wave.items);
        advance_to(&g, g.now + length);
    }
    free(g.to_end);
    free(g.missing);
    free(g.has_started);
    free(g.running.items);
    free(g.too_early.items);
    free(g.by_length.items);
    free(g.by_urgency.items);
    return g.made;
}

void grouping_free(struct grouping *grouping)
{
    free(grouping->ops.items);
    free(grouping->launches.items);
    *grouping = (struct grouping){0};
}
