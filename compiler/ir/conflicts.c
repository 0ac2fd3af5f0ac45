/* Dependence analysis on boxes: finds the read-after-write, write-after-write and write-after-read
 * edges of a block. It goes through each buffer's uses in source order, and searches the buffer's
 * box tree for the earlier uses that overlap each. Every conflict is ordered, directly or through
 * other edges. Within the budget, every edge is a real conflict, so disjoint tiles stay
 * independent.
 *
 * Two things keep the work near linear. First, a write hides the earlier uses that it overwrites,
 * since waiting for it implies waiting for them. So each use keeps a visible box, which bounds its
 * part that has not been overwritten, and searches look only at that.
 *
 * Second, below a node only some coordinates of a box decide which leaves it overlaps. For a column
 * and a node of rows, none do. Accesses that agree in those coordinates wait for the same uses
 * there. If those are many, the search is memoised as a join, for which all such accesses wait.
 *
 * Once a buffer's budget is spent, a read waits for all its earlier writes, and a write for all its
 * earlier uses, whether they overlap or not. */
#include "compiler/base/hash.h"
#include "compiler/ir/box_union.h"
#include "compiler/ir/dataflow.h"

enum { FEW_USES = 8, MANY_USES = 256, MANY_SKIPS = 1024 };
/* A buffer's budget, in visits to nodes and uses. Each search gets at least LEAST_VISITS. */
enum { VISITS = 1 << 22, VISITS_PER_USE = 512, LEAST_VISITS = 128 };

/* The visible reads, or writes, below one node. A time is an op plus one, so 0 means none. */
struct history {
    uint32_t latest;
    uint32_t fork;        /* the lowest node known to have all these uses below it */
    uint32_t link;        /* of a leaf: its newest use in `links`, plus one */
    uint32_t times_found; /* of a leaf: how often it was among many that a search found */
    bool has_memos;
    int64_t visible[]; /* unless `latest` is 0: bounds the visible boxes of the uses */
};

struct memo_key {
    uint64_t history;
    int64_t coords[MAX_COORDS]; /* -1 for those that decide nothing */
};

/* Records that a search below a node found many uses. The next equal search makes them a join. */
struct memo {
    uint32_t join, joined; /* the join waits for those uses up to the time `joined` */
    UT_hash_handle hh;
};

/* A join that waits for all the reads, or all the writes, before the use `end`. */
struct barrier {
    uint32_t join; /* or NONE if there are none */
    const struct use *end;
};

struct conflict_finder {
    const struct dataflow *dataflow;
    struct edges *edges;
    const struct box_forest *forest;
    uint32_t root;
    size_t coord_count;
    coord_list histories; /* by node from the root: the reads, and then the writes */
    size_t history_words;
    pair_list links;         /* lists of uses: the next link plus one, and an op */
    struct box_union writes; /* its times count backwards from the end of the block */
    struct memo *memos;
    struct pool pool;
    struct barrier barriers[2];
    int64_t visits_left;

    /* The current access, and the ops and joins that it must wait for. */
    uint32_t op;
    const int64_t *box;
    bool is_write, searching_writes;
    size_t skips;   /* nodes that were pruned only because of their visible boxes */
    size_t changes; /* leaves that it has hidden or trimmed */
    bool has_used_join;
    index_list found;
};

static struct history *history_of(struct conflict_finder *f, uint32_t node, bool of_writes)
{
    size_t index = 2 * (size_t)(node - f->root) + of_writes;
    return (struct history *)(f->histories.items + index * f->history_words);
}

static void add_to_history(const struct conflict_finder *f, struct history *h, uint32_t time,
                           const int64_t *box)
{
    int64_t *rest = h->visible;
    if (h->latest)
        widen_box(rest, box, f->coord_count);
    else
        memcpy(rest, box, f->coord_count * sizeof *box);
    h->latest = MAX(h->latest, time);
}

static void summarise_children(struct conflict_finder *f, uint32_t node, bool of_writes)
{
    struct history *h = history_of(f, node, of_writes);
    h->latest = 0;
    for (int side = 0; side < 2; side++) {
        const struct history *child =
            history_of(f, side ? f->forest->nodes.items[node].right : node + 1, of_writes);
        if (!child->latest)
            continue;
        h->fork = h->latest ? node : child->fork;
        add_to_history(f, h, child->latest, child->visible);
    }
}

/* Updates a node after a change at its fork. A node between them may keep too large a visible box,
 * but is cleared when it has no uses left. */
static void summarise_fork(struct conflict_finder *f, uint32_t node, bool of_writes)
{
    struct history *h = history_of(f, node, of_writes), *fork = history_of(f, h->fork, of_writes);
    for (uint32_t below = h->fork; !fork->latest && below != node;) {
        below = f->forest->nodes.items[below].parent;
        summarise_children(f, below, of_writes);
    }
    if (!fork->latest)
        return;
    h->latest = 0;
    h->fork = fork->fork;
    add_to_history(f, h, fork->latest, fork->visible);
}

/* Returns a bit for each coordinate that keeps the box from overlapping some leaf below the
 * node. */
static unsigned deciding_coords(const struct conflict_finder *f, uint32_t node)
{
    const int64_t *inner = node_inner_coords(f->forest, node);
    unsigned coords = 0;
    for (size_t i = 0; i < f->coord_count; i += 2)
        coords |= (unsigned)((f->box[i] >= inner[i + 1]) | (f->box[i + 1] <= inner[i]) << 1) << i;
    return coords;
}

/* Returns the key's size in bytes. */
static unsigned make_key(const struct conflict_finder *f, const struct history *h, unsigned coords,
                         struct memo_key *key)
{
    *key = (struct memo_key){.history = (uintptr_t)h};
    for (size_t i = 0; i < f->coord_count; i++)
        key->coords[i] = coords >> i & 1 ? f->box[i] : -1;
    return (unsigned)(offsetof(struct memo_key, coords) + f->coord_count * sizeof *key->coords);
}

static struct memo *find_memo(const struct conflict_finder *f, const struct history *h,
                              unsigned coords)
{
    struct memo_key key;
    struct memo *memo;
    unsigned size = make_key(f, h, coords, &key);
    HASH_FIND(hh, f->memos, &key, size, memo);
    return memo;
}

static void add_memo(struct conflict_finder *f, struct history *h, unsigned coords)
{
    struct memo_key key;
    struct memo *memo = POOL_NEW(&f->pool, struct memo);
    unsigned size = make_key(f, h, coords, &key);
    const char *kept = pool_copy(&f->pool, &key, size);
    HASH_ADD_KEYPTR(hh, f->memos, kept, size, memo);
    h->has_memos = true;
}

static void wait_for_found(struct conflict_finder *f, uint32_t waiter, size_t first)
{
    for (size_t i = first; i < f->found.count; i++)
        PUSH(f->edges->waits, (struct pair){waiter, f->found.items[i]});
    f->found.count = first;
}

/* Replaces what was found from `first` on by a new join, which waits for it. */
static uint32_t join_found(struct conflict_finder *f, size_t first)
{
    index_list *join_ops = &f->edges->join_ops;
    uint32_t join = (uint32_t)(f->dataflow->block->ops.count + join_ops->count);
    PUSH(*join_ops, f->op);
    wait_for_found(f, join, first);
    PUSH(f->found, join);
    return join;
}

/* Drops the uses that the current write contains. The search misses those behind a memoised
 * join. */
static void drop_overwritten(struct conflict_finder *f, uint32_t node, bool of_writes)
{
    struct history *h = history_of(f, node, of_writes);
    if (!h->latest || !boxes_overlap(h->visible, f->box, f->coord_count) ||
        !box_contains(f->box, node_inner_coords(f->forest, node), f->coord_count))
        return;
    uint32_t right = f->forest->nodes.items[node].right;
    h->latest = h->link = 0;
    if (right == NONE)
        return;
    drop_overwritten(f, node + 1, of_writes);
    drop_overwritten(f, right, of_writes);
    summarise_children(f, node, of_writes);
}

/* Several writes may hide a use together, though none contains it. This is tested each time that
 * the count of finding it doubles, with an effort in proportion, so the cost is amortised. */
static bool is_overwritten(struct conflict_finder *f, struct history *h)
{
    f->writes.most_cuts = ++h->times_found;
    return h->times_found >= FEW_USES && (h->times_found & (h->times_found - 1)) == 0 &&
           box_union_covers(&f->writes, f->root, h->visible,
                            (uint32_t)f->dataflow->block->ops.count - h->latest + 1);
}

static void search_leaf(struct conflict_finder *f, struct history *h, uint32_t since)
{
    if (f->found.count > MANY_USES && is_overwritten(f, h))
        h->latest = h->link = 0;
    for (uint32_t link = h->link;
         link && f->visits_left >= 0 && f->links.items[link - 1].item >= since;
         link = f->links.items[link - 1].row, f->visits_left--)
        PUSH(f->found, f->links.items[link - 1].item);
    if (f->is_write && box_contains(f->box, h->visible, f->coord_count))
        h->latest = h->link = 0;
    f->changes += !h->latest || (f->is_write && trim_box(h->visible, f->box, f->coord_count));
}

/* Adds to `found` the overlapping uses after the time `since`, or joins for them. `above` is the
 * node that the search came from. A memo is made only where the deciding coordinates change, since
 * most accesses can share it there. With `is_shared`, the result may become a join that other boxes
 * use, so it must not be pruned by visible boxes. */
static void search(struct conflict_finder *f, uint32_t node, uint32_t since, uint32_t above,
                   bool is_shared)
{
    struct history *h = history_of(f, node, f->searching_writes);
    if (h->latest <= since || --f->visits_left < 0)
        return;
    if (!boxes_overlap(is_shared ? node_bounds(f->forest, node) : h->visible, f->box,
                       f->coord_count)) {
        f->skips += boxes_overlap(node_bounds(f->forest, node), f->box, f->coord_count);
        return;
    }
    size_t first = f->found.count, skips = f->skips, changes = f->changes;
    if (h->fork != node) {
        search(f, h->fork, since, above, is_shared);
        if (f->changes > changes)
            summarise_fork(f, node, f->searching_writes);
        return;
    }
    struct memo *memo = h->has_memos ? find_memo(f, h, deciding_coords(f, node)) : NULL;
    bool finds_all = since == 0;
    if (memo && memo->joined > since) {
        PUSH(f->found, memo->join);
        since = memo->joined;
        finds_all = f->has_used_join = true;
    }
    uint32_t right = f->forest->nodes.items[node].right;
    if (right != NONE) {
        __builtin_prefetch(history_of(f, right, f->searching_writes));
        __builtin_prefetch(&f->forest->nodes.items[right]);
        search(f, node + 1, since, node, is_shared || memo);
        search(f, right, since, node, is_shared || memo);
        if (f->changes > changes)
            summarise_children(f, node, f->searching_writes);
    } else {
        search_leaf(f, h, since);
    }
    /* A memo cannot prune by visible boxes. So it is made only if it saves more than that pruning
     * does, or if the pruning itself took many visits. */
    if ((f->found.count - first <= FEW_USES + FEW_USES * f->skips &&
         f->skips - skips <= MANY_SKIPS) ||
        !finds_all || f->visits_left < 0)
        return;
    if (memo) {
        memo->join = join_found(f, first);
        memo->joined = f->op;
    } else if (above == NONE || deciding_coords(f, node) != deciding_coords(f, above)) {
        add_memo(f, h, deciding_coords(f, node));
    }
}

/* Adds a barrier to `found`. Each barrier waits for the one before, so a use needs only one
 * edge. */
static void find_barrier(struct conflict_finder *f, bool of_writes)
{
    struct barrier *barrier = &f->barriers[of_writes];
    size_t first = f->found.count;
    if (barrier->join != NONE)
        PUSH(f->found, barrier->join);
    for (; barrier->end->op < f->op; barrier->end++)
        if (!(access_of(f->dataflow, barrier->end)->mode & WRITES) == !of_writes)
            PUSH(f->found, barrier->end->op);
    if (f->found.count > first)
        barrier->join = f->found.count > first + 1 ? join_found(f, first) : f->found.items[first];
}

/* The fallback when the budget is spent. The joins that were found are kept, so each has a
 * waiter. */
static void wait_for_all(struct conflict_finder *f)
{
    size_t kept = 0;
    EACH(found, f->found)
        if (*found >= f->dataflow->block->ops.count)
            f->found.items[kept++] = *found;
    f->found.count = kept;
    find_barrier(f, true);
    if (f->is_write)
        find_barrier(f, false);
}

static void add_waits(struct conflict_finder *f, const struct use *use, bool is_write)
{
    uint32_t start = f->forest->nodes.items[use->leaf].is_isolated ? use->leaf : f->root;
    f->op = use->op;
    f->box = node_bounds(f->forest, use->leaf);
    f->is_write = is_write;
    f->has_used_join = false;
    f->skips = 0;
    f->visits_left = MAX(f->visits_left, LEAST_VISITS);
    f->searching_writes = true;
    search(f, start, 0, NONE, false);
    f->searching_writes = false;
    if (is_write)
        search(f, start, 0, NONE, false);
    if (f->visits_left < 0)
        wait_for_all(f);
    if (is_write && f->has_used_join) {
        drop_overwritten(f, start, false);
        drop_overwritten(f, start, true);
    }
    wait_for_found(f, use->op, 0);
}

static void record_use(struct conflict_finder *f, const struct use *use, bool is_write)
{
    const struct box_node *nodes = f->forest->nodes.items;
    struct history *h = history_of(f, use->leaf, is_write);
    PUSH(f->links, (struct pair){h->link, use->op});
    h->link = (uint32_t)f->links.count;
    if (is_write && !nodes[use->leaf].is_isolated)
        box_union_add(&f->writes, use->leaf, (uint32_t)f->dataflow->block->ops.count - use->op);
    uint32_t fork = use->leaf;
    for (uint32_t node = use->leaf; node != NONE;
         node = nodes[node].is_isolated ? NONE : nodes[node].parent) {
        h = history_of(f, node, is_write);
        if (nodes[node].right != NONE && history_of(f, node + 1, is_write)->latest &&
            history_of(f, nodes[node].right, is_write)->latest)
            fork = node;
        h->fork = fork;
        add_to_history(f, h, use->op + 1, node_bounds(f->forest, use->leaf));
    }
}

/* An op's uses are recorded after all its searches, so that it never waits for itself. */
static void order_buffer(struct conflict_finder *f, const struct used_buffer *buffer)
{
    const struct dataflow *flow = f->dataflow;
    f->root = buffer->root;
    f->coord_count = f->forest->nodes.items[f->root].coord_count;
    f->links.count = 0;
    f->history_words = sizeof(struct history) / sizeof(int64_t) + f->coord_count;
    size_t count = 2 * (size_t)buffer->node_count * f->history_words;
    RESERVE(f->histories, count);
    memset(f->histories.items, 0, count * sizeof *f->histories.items);
    const struct use *first = flow->uses + buffer->first, *end;
    f->barriers[0] = f->barriers[1] = (struct barrier){NONE, first};
    f->visits_left = VISITS + VISITS_PER_USE * (int64_t)(buffer->end - buffer->first);
    for (; first < flow->uses + buffer->end; first = end) {
        end = end_of_op(flow, buffer, first);
        for (const struct use *use = first; use < end; use++)
            add_waits(f, use, access_of(flow, use)->mode & WRITES);
        for (const struct use *use = first; use < end; use++)
            record_use(f, use, access_of(flow, use)->mode & WRITES);
    }
    HASH_CLEAR(hh, f->memos);
}

void order_conflicts(const struct dataflow *flow, struct edges *edges)
{
    struct conflict_finder f = {flow, edges, &flow->forest, .writes = new_box_union(&flow->forest)};
    EACH(buffer, flow->buffers)
        order_buffer(&f, buffer);
    free(f.histories.items);
    free(f.links.items);
    free(f.found.items);
    box_union_free(&f.writes);
    pool_free(&f.pool);
}
