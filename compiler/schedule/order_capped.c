/* Memory-capped list scheduling, after Dijkstra's banker's algorithm. An op may go next only if the
 * rest, run in a given safe order, would still fit. The safe order's own next op always passes that
 * test, so the list never gets stuck. A segment tree of the rest's live bytes makes the test take
 * logarithmic time. */
#include "compiler/schedule/orders.h"

#define GONE (INT64_MIN / 4)

struct capped_lister {
    const struct problem *problem;
    uint64_t cap, held;
    uint32_t *position; /* by node, in the safe order */
    struct csr users;   /* by temporary: its users' positions, ascending */
    uint32_t *kept;     /* by temporary: its users from here on in `users` have run */
    bool *born;         /* by temporary */
    bool *done;         /* by position */
    /* A tree of the changes in live bytes between positions: their sum, and their greatest prefix.
     */
    size_t leaves;
    int64_t *sum, *most;
};

static void refit(struct capped_lister *l, size_t node)
{
    l->sum[node] = l->sum[2 * node] + l->sum[2 * node + 1];
    l->most[node] = MAX(l->most[2 * node], l->sum[2 * node] + l->most[2 * node + 1]);
}

/* Changes the live bytes at `position` and at all later ones. */
static void change_from(struct capped_lister *l, uint32_t position, int64_t change)
{
    size_t node = l->leaves + position;
    l->sum[node] += change;
    l->most[node] = l->done[position] ? GONE : l->sum[node];
    while ((node /= 2) > 0)
        refit(l, node);
}

static uint32_t last_position_over_cap(const struct capped_lister *l)
{
    size_t node = 1;
    for (int64_t before = 0; node < l->leaves;) {
        node *= 2;
        if (before + l->sum[node] + l->most[node + 1] > (int64_t)l->cap)
            before += l->sum[node++];
    }
    return (uint32_t)(node - l->leaves);
}

/* One more than the position of the last user of `temp` that is still to run, ignoring the one at
 * `position`; 0 if there is none. */
static uint32_t end_without(struct capped_lister *l, uint32_t temp, uint32_t position)
{
    const uint32_t *users = l->users.items + l->users.start[temp];
    uint32_t *kept = &l->kept[temp];
    while (*kept > 0 && l->done[users[*kept - 1]] && users[*kept - 1] != position)
        --*kept;
    uint32_t others = *kept - (*kept > 0 && users[*kept - 1] == position);
    while (others > 0 && l->done[users[others - 1]])
        others--;
    return others ? users[others - 1] + 1 : 0;
}

/* Running an op early starts its temporaries' lives sooner, and may end them sooner. A `sign` of -1
 * undoes it. */
static void move_to_front(struct capped_lister *l, uint32_t node, int64_t sign)
{
    const struct problem *p = l->problem;
    uint32_t position = l->position[node];
    int64_t at_front = 0, at_position = 0;
    l->done[position] = sign > 0;
    EACH_IN_ROW(temp, p->uses, node) {
        int64_t size = sign * (int64_t)p->size[*temp];
        uint32_t birth = l->users.items[l->users.start[*temp]],
                 end = end_without(l, *temp, position);
        if (!l->born[*temp]) {
            at_front += size;
            if (birth == position)
                at_position -= size;
            else
                change_from(l, birth, -size);
        }
        if (end <= position) {
            at_position += size;
            if (end == 0)
                at_front -= size;
            else
                change_from(l, end, -size);
        }
    }
    if (at_front)
        change_from(l, 0, at_front);
    change_from(l, position, at_position);
}

/* Runs the op and returns NONE; or returns the position that the front must pass before another
 * try. */
static uint32_t try_running(struct capped_lister *l, uint32_t node, uint32_t front)
{
    const struct problem *p = l->problem;
    uint32_t position = l->position[node];
    uint64_t live = l->held, held = l->held;
    EACH_IN_ROW(temp, p->uses, node) {
        uint32_t source = p->overwrites[*temp];
        if (!l->born[*temp]) {
            held += p->size[*temp];
            live += source != NONE && end_without(l, source, position) == 0 ? 0 : p->size[*temp];
        }
        held -= end_without(l, *temp, position) == 0 ? p->size[*temp] : 0;
    }
    if (position != front && live > l->cap)
        return front + (position - front - 1) / 4;
    move_to_front(l, node, 1);
    if (position != front && l->most[1] > (int64_t)l->cap) {
        uint32_t obstacle = last_position_over_cap(l);
        move_to_front(l, node, -1);
        return MIN(obstacle, position - 1);
    }
    EACH_IN_ROW(temp, p->uses, node)
        l->born[*temp] = true;
    l->held = held;
    return NONE;
}

static void build_tree(struct capped_lister *l, const uint32_t *safe)
{
    const struct problem *p = l->problem;
    uint64_t *live = NEW_ARRAY(uint64_t, p->node_count);
    pair_list uses = {0};
    serial_live_bytes(p, safe, live);
    for (uint32_t i = 0; i < p->node_count; i++) {
        live[i] = MIN(live[i], l->cap);
        l->position[safe[i]] = i;
        EACH_IN_ROW(temp, p->uses, safe[i]) {
            PUSH(uses, (struct pair){*temp, i});
            l->kept[*temp]++;
        }
    }
    l->users = csr_from_pairs(&uses, p->temp_count, p->node_count);
    while (l->leaves < p->node_count)
        l->leaves *= 2;
    l->sum = NEW_ARRAY(int64_t, 2 * l->leaves);
    l->most = NEW_ARRAY(int64_t, 2 * l->leaves);
    for (size_t i = 0; i < l->leaves; i++) {
        l->sum[l->leaves + i] = i < p->node_count ? (int64_t)(live[i] - (i ? live[i - 1] : 0)) : 0;
        l->most[l->leaves + i] = i < p->node_count ? l->sum[l->leaves + i] : GONE;
    }
    for (size_t node = l->leaves; --node > 0;)
        refit(l, node);
    free(uses.items);
    free(live);
}

void order_within_cap(const struct problem *p, const uint32_t *safe, const uint64_t *key,
                      uint64_t cap, uint32_t *order)
{
    enum { TRIES_FOR_EACH_NODE = 8 };
    struct capped_lister l = {p,
                              cap,
                              .position = NEW_ARRAY(uint32_t, p->node_count),
                              .kept = NEW_ARRAY(uint32_t, p->temp_count),
                              .born = NEW_ARRAY(bool, p->temp_count),
                              .done = NEW_ARRAY(bool, p->node_count),
                              .leaves = 2};
    build_tree(&l, safe);
    struct ready_list ready = new_ready_list(p->after, p->node_count, p->node_count, key);
    uint8_t *tries = NEW_ARRAY(uint8_t, p->node_count);
    heap held_back = {0};
    for (uint32_t count = 0, front = 0; count < p->node_count;) {
        while (l.done[front])
            front++;
        while (held_back.count > 0 && held_back.items[0].key < front) {
            uint32_t node = heap_pop(&held_back).item;
            heap_push(&ready.ops, key[node], node);
        }
        uint32_t node = heap_pop(&ready.ops).item, obstacle = try_running(&l, node, front);
        if (obstacle != NONE) {
            heap_push(&held_back,
                      ++tries[node] < TRIES_FOR_EACH_NODE ? obstacle : l.position[node] - 1, node);
            continue;
        }
        order[count++] = node;
        finish_node(&ready, node);
    }
    csr_free(&l.users);
    ready_list_free(&ready);
    void *arrays[] = {l.position, l.kept, l.born, l.done, l.sum, l.most, tries, held_back.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}
