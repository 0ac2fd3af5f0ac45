/* Goes through a block backwards, keeping when each box is next written and next read by a needed
 * op. An op is needed if a part of what it writes is read, or outlasts the block, before it is
 * written again. */
#include "compiler/depend/trace.h"
#include "compiler/graph/cover.h"

/* Trimming every row by every column would be quadratic. So it has an allowance of nodes to visit,
 * which grows with each write, and with each read that it has worn away. */
enum { VISITS_PER_WRITE = 16, VISITS_PER_SUCCESS = 1024 };

struct liveness {
    const struct tracer *tracer;
    const struct box_forest *forest;
    struct cover writes; /* a time is an op */
    uint32_t *next_read; /* by node: the earliest below it, or NONE */
    /* Laid out like the forest's edges: a box that holds what earlier writes can reach of those
     * reads. */
    int64_t *remainders;
    int64_t allowance;
    /* The box in question has gaps before the first of these times, and none before the second. */
    uint32_t open_until, covered_by;
};

static bool outlasts_block(const struct tracer *t, const struct used_buffer *buffer)
{
    return t->graph->buffers.items[buffer->number].kind != KIND_TEMP ||
           (buffer->is_outer && t->context->read_later[buffer->number]);
}

static int64_t *remainder_of(const struct liveness *l, uint32_t node)
{
    return l->remainders + l->forest->nodes.items[node].edges;
}

static void add_read(struct liveness *l, uint32_t node, uint32_t time, const int64_t *box)
{
    size_t edge_count = l->forest->nodes.items[node].edge_count;
    if (l->next_read[node] != NONE)
        widen_box(remainder_of(l, node), box, edge_count);
    else
        memcpy(remainder_of(l, node), box, edge_count * sizeof *box);
    l->next_read[node] = MIN(l->next_read[node], time);
}

/* Lowers `*earliest` to the next read below the node that overlaps the box. */
static void find_next_read(const struct liveness *l, uint32_t node, const int64_t *box,
                           uint32_t *earliest)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    if (l->next_read[node] >= *earliest ||
        !boxes_overlap(remainder_of(l, node), box, n->edge_count))
        return;
    if (boxes_overlap(node_inner_edges(l->forest, node), box, n->edge_count)) {
        *earliest = l->next_read[node];
        return;
    }
    bool left_first = l->next_read[node + 1] == l->next_read[node];
    find_next_read(l, left_first ? node + 1 : n->right, box, earliest);
    find_next_read(l, left_first ? n->right : node + 1, box, earliest);
}

/* Whether a read below the node sees a part of the box. */
static bool is_read(struct liveness *l, uint32_t root, uint32_t node, const int64_t *box)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    uint32_t time = l->next_read[node];
    if (time >= l->covered_by || !boxes_overlap(remainder_of(l, node), box, n->edge_count))
        return false;
    if (boxes_overlap(node_inner_edges(l->forest, node), box, n->edge_count)) {
        int64_t part[MAX_EDGES] = {0};
        intersect_boxes(remainder_of(l, node), box, n->edge_count, part);
        if (is_covered(&l->writes, root, part, time)) {
            if (time > l->open_until)
                *(is_covered(&l->writes, root, box, time) ? &l->covered_by : &l->open_until) = time;
            return false;
        }
    }
    if (n->right == NONE)
        return true;
    bool left_first = l->next_read[node + 1] == l->next_read[node];
    return is_read(l, root, left_first ? node + 1 : n->right, box) ||
           is_read(l, root, left_first ? n->right : node + 1, box);
}

static bool is_live(struct liveness *l, const struct used_buffer *buffer, uint32_t leaf)
{
    bool lasts = outlasts_block(l->tracer, buffer);
    if (l->forest->nodes.items[leaf].is_alone)
        return l->next_read[leaf] != NONE || (lasts && cover_time(&l->writes, leaf) == NONE);
    const int64_t *box = node_bounds(l->forest, leaf);
    uint32_t next = NONE;
    find_next_read(l, buffer->root, box, &next);
    l->open_until = 0;
    l->covered_by = NONE;
    return (next != NONE && (!overlaps_any(&l->writes, buffer->root, box, next) ||
                             is_read(l, buffer->root, buffer->root, box))) ||
           (lasts && l->covered_by == NONE && !is_covered(&l->writes, buffer->root, box, NONE));
}

/* No earlier write can reach what lies within a written box. Returns whether anything changed. */
static bool trim_reads(struct liveness *l, uint32_t node, const int64_t *box)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    int64_t *rest = remainder_of(l, node);
    if (l->next_read[node] == NONE || !boxes_overlap(rest, box, n->edge_count))
        return false;
    bool may_hold_one = box_holds(box, node_inner_edges(l->forest, node), n->edge_count);
    if (!may_hold_one && l->allowance == 0)
        return false;
    l->allowance -= !may_hold_one;
    if (box_holds(box, rest, n->edge_count) && n->right == NONE) {
        l->allowance += may_hold_one ? 0 : VISITS_PER_SUCCESS;
        l->next_read[node] = NONE;
        return true;
    }
    if (n->right == NONE)
        return trim_box(rest, box, n->edge_count);
    const uint32_t children[] = {node + 1, n->right};
    bool has_changed = trim_reads(l, children[0], box);
    if (!trim_reads(l, children[1], box) && !has_changed)
        return false;
    l->next_read[node] = NONE;
    for (int side = 0; side < 2; side++)
        if (l->next_read[children[side]] != NONE)
            add_read(l, node, l->next_read[children[side]], remainder_of(l, children[side]));
    return true;
}

static void note_write(struct liveness *l, const struct used_buffer *buffer, const struct use *use)
{
    l->allowance += VISITS_PER_WRITE;
    trim_reads(l, l->forest->nodes.items[use->leaf].is_alone ? use->leaf : buffer->root,
               node_bounds(l->forest, use->leaf));
    cover_add(&l->writes, use->leaf, use->op);
}

static void note_read(struct liveness *l, const struct use *use)
{
    const struct box_node *nodes = l->forest->nodes.items;
    for (uint32_t node = use->leaf; node != NONE;
         node = nodes[node].is_alone ? NONE : nodes[node].parent)
        add_read(l, node, use->op, node_bounds(l->forest, use->leaf));
}

/* A write that may leave some of its box alone passes on what was there, as if it read that. */
static bool follow_op(struct liveness *l, const index_list *uses, bool is_needed)
{
    const struct tracer *t = l->tracer;
    /* Boxes that overlap no others need no search, so they are asked first. */
    for (int are_alone = 1; are_alone >= 0; are_alone--)
        EACH(i, *uses) {
            const struct access *access = access_of(t, &t->uses[*i]);
            uint32_t leaf = t->uses[*i].leaf;
            if (!is_needed && (access->mode & GKP_WRITE) &&
                l->forest->nodes.items[leaf].is_alone == are_alone)
                is_needed = is_live(l, buffer_used_by(t, access), leaf);
        }
    EACH(i, *uses) {
        const struct access *access = access_of(t, &t->uses[*i]);
        if (access->mode & GKP_WRITE)
            note_write(l, buffer_used_by(t, access), &t->uses[*i]);
    }
    EACH(i, *uses) {
        const struct access *access = access_of(t, &t->uses[*i]);
        if (is_needed && ((access->mode & GKP_READ) || access->uncertain))
            note_read(l, &t->uses[*i]);
    }
    return is_needed;
}

bool *find_needed_ops(const struct tracer *t)
{
    bool *needed = NEW_ARRAY(bool, t->block->ops.count);
    EACH(op, t->trace->last_ops)
        needed[*op] = true;
    if (!memchr(needed, false, t->block->ops.count))
        return needed;
    struct liveness l = {t, &t->forest, new_cover(&t->forest),
                         .next_read = NEW_ARRAY(uint32_t, t->forest.nodes.count),
                         NEW_ARRAY(int64_t, t->forest.edges.count)};
    memset(l.next_read, 0xff, t->forest.nodes.count * sizeof *l.next_read);
    uint32_t *passed = NEW_ARRAY(uint32_t, t->buffers.count); /* how many of each one's uses */
    index_list uses = {0};
    for (size_t i = t->block->ops.count; i-- > 0;) {
        const struct op *op = &t->block->ops.items[i];
        uses.count = 0;
        for (uint32_t k = 0; k < op->accesses.count; k++) {
            const struct used_buffer *buffer = buffer_used_by(t, op_access(t->graph, op, k));
            if (buffer)
                PUSH(uses, buffer->end - ++passed[buffer - t->buffers.items]);
        }
        needed[i] = follow_op(&l, &uses, needed[i]);
    }
    free(uses.items);
    free(passed);
    free(l.next_read);
    free(l.remainders);
    cover_free(&l.writes);
    return needed;
}
