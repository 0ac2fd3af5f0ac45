/* Follows each buffer through its block in source order. A read waits for the earlier writes that
 * it overlaps, and a write for the earlier reads too. Each edge is a real conflict, so disjoint
 * tiles never wait for each other.
 *
 * Below one node of the tree, only some edges of a box decide which boxes it overlaps; for a column
 * and a node of rows, none do. Accesses that agree in those edges wait for the same uses there. If
 * those are many, they become a join, which such accesses share.
 *
 * A write stands for the earlier uses that it overlaps, as far as it reaches. So each use has a
 * *remainder*, a box that holds what has not been written since, and only that needs a search.
 *
 * Searches have a budget. An access that finds it spent waits for all the buffer's earlier writes,
 * or all its uses, whether it overlaps them or not. */
#include "compiler/base/hash.h"
#include "compiler/ir/cover.h"
#include "compiler/ir/dataflow.h"

enum { FEW = 8, MANY = 256, MANY_SKIPS = 1024 };
/* The budget of a buffer, in visits to nodes and uses; and what a search gets once that is spent.
 */
enum { VISITS = 1 << 22, VISITS_PER_USE = 512, LEAST_VISITS = 128 };

/* The reads or the writes below one node. A time is one more than an op, so that 0 is never. */
struct history {
    uint32_t latest;
    uint32_t fork;  /* a node at or below it that has all its uses */
    uint32_t link;  /* of a leaf: one more than its newest in `links` */
    uint32_t finds; /* of a leaf: how often it has been one of many */
    bool has_groups;
    int64_t remainder[]; /* if it is not empty: a box that holds those of its uses */
};

struct group_key {
    uint64_t history;
    int64_t edges[MAX_EDGES]; /* -1 for those that decide nothing */
};

/* Many uses below one node that some access has waited for. The next one makes them a join. */
struct group {
    uint32_t join, joined; /* the join waits for all those up to this time */
    UT_hash_handle hh;
};

/* A join that waits for all the reads, or all the writes, before the use `end`. */
struct barrier {
    uint32_t join; /* or NONE if there are none */
    const struct use *end;
};

struct orderer {
    const struct dataflow *dataflow;
    struct edges *edges;
    const struct box_forest *forest;
    uint32_t root;
    size_t edge_count;
    edge_list histories; /* by node from the root: the reads, and then the writes */
    size_t history_words;
    pair_list links;     /* one more than the next link, and an op */
    struct cover writes; /* its times count backwards from the end of the block */
    struct group *groups;
    struct pool pool;
    struct barrier barriers[2];
    int64_t visits_left;

    /* The access that is being followed, and the ops and joins that it waits for. */
    uint32_t op;
    const int64_t *box;
    bool is_write, seeks_writes;
    size_t skips;   /* of nodes, for their remainders */
    size_t changes; /* to leaves */
    bool has_used_join;
    index_list found;
};

static struct history *history_of(const struct orderer *o, uint32_t node, bool of_writes)
{
    size_t index = 2 * (size_t)(node - o->root) + of_writes;
    return (struct history *)(o->histories.items + index * o->history_words);
}

static void add_to_history(const struct orderer *o, struct history *h, uint32_t time,
                           const int64_t *box)
{
    int64_t *rest = h->remainder;
    if (h->latest)
        widen_box(rest, box, o->edge_count);
    else
        memcpy(rest, box, o->edge_count * sizeof *box);
    h->latest = MAX(h->latest, time);
}

static void sum_up_children(const struct orderer *o, uint32_t node, bool of_writes)
{
    struct history *h = history_of(o, node, of_writes);
    h->latest = 0;
    for (int side = 0; side < 2; side++) {
        const struct history *child =
            history_of(o, side ? o->forest->nodes.items[node].right : node + 1, of_writes);
        if (!child->latest)
            continue;
        h->fork = h->latest ? node : child->fork;
        add_to_history(o, h, child->latest, child->remainder);
    }
}

/* After a change at its fork. The nodes between may keep a larger remainder, but not a use. */
static void sum_up_fork(const struct orderer *o, uint32_t node, bool of_writes)
{
    struct history *h = history_of(o, node, of_writes), *fork = history_of(o, h->fork, of_writes);
    for (uint32_t below = h->fork; !fork->latest && below != node;) {
        below = o->forest->nodes.items[below].parent;
        sum_up_children(o, below, of_writes);
    }
    if (!fork->latest)
        return;
    h->latest = 0;
    h->fork = fork->fork;
    add_to_history(o, h, fork->latest, fork->remainder);
}

/* A bit for each edge of the box that keeps it from overlapping some box below the node. */
static unsigned deciding_edges(const struct orderer *o, uint32_t node)
{
    const int64_t *inner = node_inner_edges(o->forest, node);
    unsigned edges = 0;
    for (size_t i = 0; i < o->edge_count; i += 2)
        edges |= (unsigned)((o->box[i] >= inner[i + 1]) | (o->box[i + 1] <= inner[i]) << 1) << i;
    return edges;
}

/* Returns its size. */
static unsigned make_key(const struct orderer *o, const struct history *h, unsigned edges,
                         struct group_key *key)
{
    *key = (struct group_key){.history = (uintptr_t)h};
    for (size_t i = 0; i < o->edge_count; i++)
        key->edges[i] = edges >> i & 1 ? o->box[i] : -1;
    return (unsigned)(offsetof(struct group_key, edges) + o->edge_count * sizeof *key->edges);
}

static struct group *find_group(const struct orderer *o, const struct history *h, unsigned edges)
{
    struct group_key key;
    struct group *group;
    unsigned size = make_key(o, h, edges, &key);
    HASH_FIND(hh, o->groups, &key, size, group);
    return group;
}

static void add_group(struct orderer *o, struct history *h, unsigned edges)
{
    struct group_key key;
    struct group *group = POOL_NEW(&o->pool, struct group);
    unsigned size = make_key(o, h, edges, &key);
    const char *kept = pool_copy(&o->pool, &key, size);
    HASH_ADD_KEYPTR(hh, o->groups, kept, size, group);
    h->has_groups = true;
}

static void wait_for_found(struct orderer *o, uint32_t waiter, size_t first)
{
    for (size_t i = first; i < o->found.count; i++)
        PUSH(o->edges->waits, (struct pair){waiter, o->found.items[i]});
    o->found.count = first;
}

/* Puts a join in place of what was found from `first` on. */
static uint32_t join_found(struct orderer *o, size_t first)
{
    index_list *join_ops = &o->edges->join_ops;
    uint32_t join = (uint32_t)(o->dataflow->block->ops.count + join_ops->count);
    PUSH(*join_ops, o->op);
    wait_for_found(o, join, first);
    PUSH(o->found, join);
    return join;
}

/* Drops the uses that lie within a write. It did not visit those that a join stood for. */
static void forget(struct orderer *o, uint32_t node, bool of_writes)
{
    struct history *h = history_of(o, node, of_writes);
    if (!h->latest || !boxes_overlap(h->remainder, o->box, o->edge_count) ||
        !box_holds(o->box, node_inner_edges(o->forest, node), o->edge_count))
        return;
    uint32_t right = o->forest->nodes.items[node].right;
    h->latest = h->link = 0;
    if (right == NONE)
        return;
    forget(o, node + 1, of_writes);
    forget(o, right, of_writes);
    sum_up_children(o, node, of_writes);
}

/* Several writes may together stand for an earlier use, though none of them holds all its box. It
 * spends about as much on finding that out as the use has cost so far. */
static bool is_overwritten(struct orderer *o, struct history *h)
{
    o->writes.most_cuts = ++h->finds;
    return h->finds >= FEW && (h->finds & (h->finds - 1)) == 0 &&
           is_covered(&o->writes, o->root, h->remainder,
                      (uint32_t)o->dataflow->block->ops.count - h->latest + 1);
}

static void gather_leaf(struct orderer *o, struct history *h, uint32_t since)
{
    if (o->found.count > MANY && is_overwritten(o, h))
        h->latest = h->link = 0;
    for (uint32_t link = h->link;
         link && o->visits_left >= 0 && o->links.items[link - 1].item >= since;
         link = o->links.items[link - 1].row, o->visits_left--)
        PUSH(o->found, o->links.items[link - 1].item);
    if (o->is_write && box_holds(o->box, h->remainder, o->edge_count))
        h->latest = h->link = 0;
    o->changes += !h->latest || (o->is_write && trim_box(h->remainder, o->box, o->edge_count));
}

/* Adds to `found` what stands for the overlapping uses after `since`. `above` is the node that it
 * came from: a group is made only where the deciding edges change, since that is where most share
 * it. What `is_shared` must serve other boxes too, and so cannot go by remainders. */
static void gather(struct orderer *o, uint32_t node, uint32_t since, uint32_t above, bool is_shared)
{
    struct history *h = history_of(o, node, o->seeks_writes);
    if (h->latest <= since || --o->visits_left < 0)
        return;
    if (!boxes_overlap(is_shared ? node_bounds(o->forest, node) : h->remainder, o->box,
                       o->edge_count)) {
        o->skips += boxes_overlap(node_bounds(o->forest, node), o->box, o->edge_count);
        return;
    }
    size_t first = o->found.count, skips = o->skips, changes = o->changes;
    if (h->fork != node) {
        gather(o, h->fork, since, above, is_shared);
        if (o->changes > changes)
            sum_up_fork(o, node, o->seeks_writes);
        return;
    }
    struct group *group = h->has_groups ? find_group(o, h, deciding_edges(o, node)) : NULL;
    bool finds_all = since == 0;
    if (group && group->joined > since) {
        PUSH(o->found, group->join);
        since = group->joined;
        finds_all = o->has_used_join = true;
    }
    uint32_t right = o->forest->nodes.items[node].right;
    if (right != NONE) {
        __builtin_prefetch(history_of(o, right, o->seeks_writes));
        __builtin_prefetch(&o->forest->nodes.items[right]);
        gather(o, node + 1, since, node, is_shared || group);
        gather(o, right, since, node, is_shared || group);
        if (o->changes > changes)
            sum_up_children(o, node, o->seeks_writes);
    } else {
        gather_leaf(o, h, since);
    }
    /* A group gives up the skips, so it must save more than they do, unless they are dear too. */
    if ((o->found.count - first <= FEW + FEW * o->skips && o->skips - skips <= MANY_SKIPS) ||
        !finds_all || o->visits_left < 0)
        return;
    if (group) {
        group->join = join_found(o, first);
        group->joined = o->op;
    } else if (above == NONE || deciding_edges(o, node) != deciding_edges(o, above)) {
        add_group(o, h, deciding_edges(o, node));
    }
}

/* Each barrier waits for the last one, so a use gets only one edge to them. */
static void find_barrier(struct orderer *o, bool of_writes)
{
    struct barrier *barrier = &o->barriers[of_writes];
    size_t first = o->found.count;
    if (barrier->join != NONE)
        PUSH(o->found, barrier->join);
    for (; barrier->end->op < o->op; barrier->end++)
        if (!(access_of(o->dataflow, barrier->end)->mode & WRITES) == !of_writes)
            PUSH(o->found, barrier->end->op);
    if (o->found.count > first)
        barrier->join = o->found.count > first + 1 ? join_found(o, first) : o->found.items[first];
}

/* Joins stay among what was found, so that none is left without a waiter. */
static void wait_for_all(struct orderer *o)
{
    size_t kept = 0;
    EACH(found, o->found)
        if (*found >= o->dataflow->block->ops.count)
            o->found.items[kept++] = *found;
    o->found.count = kept;
    find_barrier(o, true);
    if (o->is_write)
        find_barrier(o, false);
}

static void add_waits(struct orderer *o, const struct use *use, bool is_write)
{
    uint32_t start = o->forest->nodes.items[use->leaf].is_alone ? use->leaf : o->root;
    o->op = use->op;
    o->box = node_bounds(o->forest, use->leaf);
    o->is_write = is_write;
    o->has_used_join = false;
    o->skips = 0;
    o->visits_left = MAX(o->visits_left, LEAST_VISITS);
    o->seeks_writes = true;
    gather(o, start, 0, NONE, false);
    o->seeks_writes = false;
    if (is_write)
        gather(o, start, 0, NONE, false);
    if (o->visits_left < 0)
        wait_for_all(o);
    if (is_write && o->has_used_join) {
        forget(o, start, false);
        forget(o, start, true);
    }
    wait_for_found(o, use->op, 0);
}

static void record(struct orderer *o, const struct use *use, bool is_write)
{
    const struct box_node *nodes = o->forest->nodes.items;
    struct history *h = history_of(o, use->leaf, is_write);
    PUSH(o->links, (struct pair){h->link, use->op});
    h->link = (uint32_t)o->links.count;
    if (is_write && !nodes[use->leaf].is_alone)
        cover_add(&o->writes, use->leaf, (uint32_t)o->dataflow->block->ops.count - use->op);
    uint32_t fork = use->leaf;
    for (uint32_t node = use->leaf; node != NONE;
         node = nodes[node].is_alone ? NONE : nodes[node].parent) {
        h = history_of(o, node, is_write);
        if (nodes[node].right != NONE && history_of(o, node + 1, is_write)->latest &&
            history_of(o, nodes[node].right, is_write)->latest)
            fork = node;
        h->fork = fork;
        add_to_history(o, h, use->op + 1, node_bounds(o->forest, use->leaf));
    }
}

/* An op's uses are recorded last, so that it never waits for itself. */
static void order_buffer(struct orderer *o, const struct used_buffer *buffer)
{
    const struct dataflow *t = o->dataflow;
    o->root = buffer->root;
    o->edge_count = o->forest->nodes.items[o->root].edge_count;
    o->links.count = 0;
    o->history_words = sizeof(struct history) / sizeof(int64_t) + o->edge_count;
    size_t count = 2 * (size_t)buffer->node_count * o->history_words;
    RESERVE(o->histories, count);
    memset(o->histories.items, 0, count * sizeof *o->histories.items);
    const struct use *first = t->uses + buffer->first, *end;
    o->barriers[0] = o->barriers[1] = (struct barrier){NONE, first};
    o->visits_left = VISITS + VISITS_PER_USE * (int64_t)(buffer->end - buffer->first);
    for (; first < t->uses + buffer->end; first = end) {
        end = end_of_op(t, buffer, first);
        for (const struct use *use = first; use < end; use++)
            add_waits(o, use, access_of(t, use)->mode & WRITES);
        for (const struct use *use = first; use < end; use++)
            record(o, use, access_of(t, use)->mode & WRITES);
    }
    HASH_CLEAR(hh, o->groups);
}

void order_conflicts(const struct dataflow *t, struct edges *edges)
{
    struct orderer o = {t, edges, &t->forest, .writes = new_cover(&t->forest)};
    EACH(buffer, t->buffers)
        order_buffer(&o, buffer);
    free(o.histories.items);
    free(o.links.items);
    free(o.found.items);
    cover_free(&o.writes);
    pool_free(&o.pool);
}
