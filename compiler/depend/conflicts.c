/* Follows each buffer through its block in source order. A read waits for the earlier writes that
 * it overlaps, and a write for the earlier reads too. Each edge is a real conflict, so disjoint
 * tiles never wait for each other.
 *
 * Below one node of the tree, only some edges of a box decide which boxes it overlaps; for a column
 * and a node of rows, none do. Accesses that agree in those edges wait for the same uses there. If
 * those are many, they become a join, which such accesses share.
 *
 * A write stands for the earlier uses that it overlaps, as far as it reaches. So each use has a
 * *remainder*, a box that holds what has not been written since, and only that needs a search. */
#include "compiler/depend/trace.h"
#include "compiler/graph/cover.h"
#include "grammar/hash.h"

enum { FEW = 8, MANY = 64, MANY_SKIPS = 1024 };

/* The reads or the writes below one node. A time is one more than an op, so that 0 is never. */
struct history {
    uint32_t latest;
    uint32_t link;  /* of a leaf: one more than its newest in `links` */
    uint32_t finds; /* of a leaf: how often it has been one of many */
    bool has_groups;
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

struct orderer {
    const struct tracer *tracer;
    const struct box_forest *forest;
    uint32_t root;
    size_t edge_count;
    VECTOR(struct history) histories; /* by node from the root: the reads, and then the writes */
    edge_list remainders; /* by history that is not empty: a box that holds those of its uses */
    pair_list links;      /* one more than the next link, and an op */
    struct cover writes;  /* its times count backwards from the end of the block */
    struct group *groups;
    struct pool pool;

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
    return &o->histories.items[2 * (size_t)(node - o->root) + of_writes];
}

static int64_t *remainder_of(const struct orderer *o, const struct history *h)
{
    return o->remainders.items + (size_t)(h - o->histories.items) * o->edge_count;
}

static void add_to_history(const struct orderer *o, struct history *h, uint32_t time,
                           const int64_t *box)
{
    int64_t *rest = remainder_of(o, h);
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
        if (child->latest)
            add_to_history(o, h, child->latest, remainder_of(o, child));
    }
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
    *key = (struct group_key){.history = (uint64_t)(h - o->histories.items)};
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
        PUSH(o->tracer->trace->orders, (struct pair){waiter, o->found.items[i]});
    o->found.count = first;
}

static void join_found(struct orderer *o, struct group *group, size_t first)
{
    index_list *join_ops = &o->tracer->trace->join_ops;
    group->join = (uint32_t)(o->tracer->block->ops.count + join_ops->count);
    group->joined = o->op;
    PUSH(*join_ops, o->op);
    wait_for_found(o, group->join, first);
    PUSH(o->found, group->join);
}

/* Drops the uses that lie within a write. It did not visit those that a join stood for. */
static void forget(struct orderer *o, uint32_t node, bool of_writes)
{
    struct history *h = history_of(o, node, of_writes);
    if (!h->latest || !boxes_overlap(remainder_of(o, h), o->box, o->edge_count) ||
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
           is_covered(&o->writes, o->root, remainder_of(o, h),
                      (uint32_t)o->tracer->block->ops.count - h->latest + 1);
}

static void gather_leaf(struct orderer *o, struct history *h, uint32_t since)
{
    if (o->found.count > MANY && is_overwritten(o, h))
        h->latest = h->link = 0;
    for (uint32_t link = h->link; link && o->links.items[link - 1].item >= since;
         link = o->links.items[link - 1].row)
        PUSH(o->found, o->links.items[link - 1].item);
    if (o->is_write && box_holds(o->box, remainder_of(o, h), o->edge_count))
        h->latest = h->link = 0;
    o->changes +=
        !h->latest || (o->is_write && trim_box(remainder_of(o, h), o->box, o->edge_count));
}

/* Adds to `found` what stands for the overlapping uses after `since`. `above` is the parent's
 * deciding edges: a group is made only where those change, since that is where most share it.
 * What `is_shared` must serve other boxes too, and so cannot go by remainders. */
static void gather(struct orderer *o, uint32_t node, uint32_t since, unsigned above, bool is_shared)
{
    struct history *h = history_of(o, node, o->seeks_writes);
    if (h->latest <= since)
        return;
    if (!boxes_overlap(is_shared ? node_bounds(o->forest, node) : remainder_of(o, h), o->box,
                       o->edge_count)) {
        o->skips += boxes_overlap(node_bounds(o->forest, node), o->box, o->edge_count);
        return;
    }
    unsigned edges = deciding_edges(o, node);
    struct group *group = h->has_groups ? find_group(o, h, edges) : NULL;
    size_t first = o->found.count, skips = o->skips, changes = o->changes;
    bool finds_all = since == 0;
    if (group && group->joined > since) {
        PUSH(o->found, group->join);
        since = group->joined;
        finds_all = o->has_used_join = true;
    }
    uint32_t right = o->forest->nodes.items[node].right;
    if (right != NONE) {
        gather(o, node + 1, since, edges, is_shared || group);
        gather(o, right, since, edges, is_shared || group);
        if (o->changes > changes)
            sum_up_children(o, node, o->seeks_writes);
    } else {
        gather_leaf(o, h, since);
    }
    /* A group gives up the skips, so it must save more than they do, unless they are dear too. */
    if ((o->found.count - first <= FEW + FEW * o->skips && o->skips - skips <= MANY_SKIPS) ||
        !finds_all)
        return;
    if (group)
        join_found(o, group, first);
    else if (edges != above)
        add_group(o, h, edges);
}

static void add_waits(struct orderer *o, const struct use *use, bool is_write)
{
    uint32_t start = o->forest->nodes.items[use->leaf].is_alone ? use->leaf : o->root;
    o->op = use->op;
    o->box = node_bounds(o->forest, use->leaf);
    o->is_write = is_write;
    o->has_used_join = false;
    o->skips = 0;
    o->seeks_writes = true;
    gather(o, start, 0, NONE, false);
    o->seeks_writes = false;
    if (is_write)
        gather(o, start, 0, NONE, false);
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
        cover_add(&o->writes, use->leaf, (uint32_t)o->tracer->block->ops.count - use->op);
    for (uint32_t node = use->leaf; node != NONE;
         node = nodes[node].is_alone ? NONE : nodes[node].parent)
        add_to_history(o, history_of(o, node, is_write), use->op + 1,
                       node_bounds(o->forest, use->leaf));
}

/* An op's uses are recorded last, so that it never waits for itself. */
static void order_buffer(struct orderer *o, const struct used_buffer *buffer)
{
    const struct tracer *t = o->tracer;
    size_t count = 2 * (size_t)buffer->node_count;
    o->root = buffer->root;
    o->edge_count = o->forest->nodes.items[o->root].edge_count;
    o->links.count = 0;
    RESERVE(o->histories, count);
    RESERVE(o->remainders, count * o->edge_count);
    memset(o->histories.items, 0, count * sizeof *o->histories.items);
    const struct use *first = t->uses + buffer->first, *end;
    for (; first < t->uses + buffer->end; first = end) {
        end = end_of_op(t, buffer, first);
        for (const struct use *use = first; use < end; use++)
            add_waits(o, use, access_of(t, use)->mode & GKP_WRITE);
        for (const struct use *use = first; use < end; use++)
            record(o, use, access_of(t, use)->mode & GKP_WRITE);
    }
    HASH_CLEAR(hh, o->groups);
}

void order_conflicts(const struct tracer *t)
{
    struct orderer o = {t, &t->forest, .writes = new_cover(&t->forest)};
    EACH(buffer, t->buffers)
        order_buffer(&o, buffer);
    free(o.histories.items);
    free(o.remainders.items);
    free(o.links.items);
    free(o.found.items);
    cover_free(&o.writes);
    pool_free(&o.pool);
}
