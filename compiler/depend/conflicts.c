/* Follows each buffer through its block in source order. A read waits for the earlier writes that
 * it overlaps, and a write for the earlier reads too. Each edge is a real conflict, so disjoint
 * tiles never wait for each other.
 *
 * Where an access overlaps every box below a node of the tree, it waits for all that used them. If
 * those are many, they become a join, which later accesses to that node share. */
#include "compiler/depend/trace.h"

enum { FEW = 8 };

/* The reads or the writes below one node. A time is one more than an op, so that 0 is never. */
struct history {
    uint32_t latest;
    uint32_t join, joined; /* a join that waits for all those up to this time */
    uint32_t link;         /* of a leaf: one more than its newest in `links` */
    bool was_crowded;      /* an access has had to wait for many of them */
};

struct orderer {
    const struct tracer *tracer;
    const struct box_forest *forest;
    uint32_t root;
    VECTOR(struct history) histories; /* by node from the root: the reads, and then the writes */
    pair_list links;                  /* one more than the next link, and an op */
    index_list found;
};

struct query {
    uint32_t op;
    const int64_t *box;
    bool is_write, of_writes;
};

static struct history *history_of(const struct orderer *o, uint32_t node, bool of_writes)
{
    return &o->histories.items[2 * (size_t)(node - o->root) + of_writes];
}

/* Adds to `found` the ops or joins that stand for all the uses after `since`. */
static void gather(struct orderer *o, uint32_t node, bool of_writes, uint32_t since)
{
    const struct history *h = history_of(o, node, of_writes);
    if (h->latest <= since)
        return;
    if (h->joined > since) {
        PUSH(o->found, h->join);
        since = h->joined;
    }
    uint32_t right = o->forest->nodes.items[node].right;
    if (right != NONE) {
        gather(o, node + 1, of_writes, since);
        gather(o, right, of_writes, since);
    }
    for (uint32_t link = h->link; link && o->links.items[link - 1].item >= since;
         link = o->links.items[link - 1].row)
        PUSH(o->found, o->links.items[link - 1].item);
}

static void forget(struct orderer *o, uint32_t node, bool of_writes)
{
    struct history *h = history_of(o, node, of_writes);
    uint32_t right = o->forest->nodes.items[node].right;
    if (h->latest && right != NONE) {
        forget(o, node + 1, of_writes);
        forget(o, right, of_writes);
    }
    *h = (struct history){0};
}

/* A write stands for the uses within its box from then on, so those are forgotten. */
static void wait_for_all(struct orderer *o, uint32_t node, const struct query *q)
{
    struct trace *trace = o->tracer->trace;
    struct history *h = history_of(o, node, q->of_writes);
    uint32_t waiter = q->op;
    o->found.count = 0;
    gather(o, node, q->of_writes, 0);
    if (q->is_write &&
        box_holds(q->box, node_bounds(o->forest, node), o->forest->nodes.items[node].edge_count)) {
        forget(o, node, q->of_writes);
    } else if (o->found.count > FEW && !h->was_crowded) {
        h->was_crowded = true;
    } else if (o->found.count > FEW) {
        waiter = h->join = (uint32_t)(o->tracer->block->ops.count + trace->join_ops.count);
        h->joined = q->op;
        PUSH(trace->join_ops, q->op);
        PUSH(trace->orders, (struct pair){q->op, waiter});
    }
    EACH(other, o->found)
        PUSH(trace->orders, (struct pair){waiter, *other});
}

static void wait_for_overlapping(struct orderer *o, uint32_t node, const struct query *q)
{
    const struct box_node *n = &o->forest->nodes.items[node];
    struct history *h = history_of(o, node, q->of_writes);
    if (!h->latest || !boxes_overlap(node_bounds(o->forest, node), q->box, n->edge_count))
        return;
    if (boxes_overlap(node_inner_edges(o->forest, node), q->box, n->edge_count)) {
        wait_for_all(o, node, q);
        return;
    }
    wait_for_overlapping(o, node + 1, q);
    wait_for_overlapping(o, n->right, q);
    h->latest = MAX(history_of(o, node + 1, q->of_writes)->latest,
                    history_of(o, n->right, q->of_writes)->latest);
}

static void add_waits(struct orderer *o, const struct use *use, bool is_write)
{
    struct query q = {use->op, node_bounds(o->forest, use->leaf), is_write, .of_writes = true};
    uint32_t start = o->forest->nodes.items[use->leaf].is_alone ? use->leaf : o->root;
    wait_for_overlapping(o, start, &q);
    q.of_writes = false;
    if (is_write)
        wait_for_overlapping(o, start, &q);
}

/* Of a box's writes only the last matters, since it waited for the others. */
static void record(struct orderer *o, const struct use *use, bool is_write)
{
    const struct box_node *nodes = o->forest->nodes.items;
    struct history *h = history_of(o, use->leaf, is_write);
    PUSH(o->links, (struct pair){is_write ? 0 : h->link, use->op});
    h->link = (uint32_t)o->links.count;
    for (uint32_t node = use->leaf; node != NONE;
         node = nodes[node].is_alone ? NONE : nodes[node].parent)
        history_of(o, node, is_write)->latest = use->op + 1;
}

/* An op's uses are recorded last, so that it never waits for itself. */
static void order_buffer(struct orderer *o, const struct used_buffer *buffer)
{
    const struct tracer *t = o->tracer;
    size_t count = 2 * (size_t)buffer->node_count;
    o->root = buffer->root;
    o->links.count = 0;
    RESERVE(o->histories, count);
    memset(o->histories.items, 0, count * sizeof *o->histories.items);
    const struct use *first = t->uses + buffer->first, *end;
    for (; first < t->uses + buffer->end; first = end) {
        end = end_of_op(t, buffer, first);
        for (const struct use *use = first; use < end; use++)
            add_waits(o, use, access_of(t, use)->mode & GKP_WRITE);
        for (const struct use *use = first; use < end; use++)
            record(o, use, access_of(t, use)->mode & GKP_WRITE);
    }
}

void order_conflicts(const struct tracer *t)
{
    struct orderer o = {t, .forest = &t->forest};
    EACH(buffer, t->buffers)
        order_buffer(&o, buffer);
    free(o.histories.items);
    free(o.links.items);
    free(o.found.items);
}
