/* Goes through a block backwards, keeping when each box is next written and next read by a needed
 * op. An op is needed if a part of what it writes is read, or outlasts the block, before it is
 * written again. It is also kept if finding that out would overspend the block's budget. */
#include "compiler/ir/cover.h"
#include "compiler/ir/dataflow.h"

/* Trimming every row by every column would be quadratic. So it has an allowance of nodes to visit,
 * which grows with each write, and with each read that it has worn away. */
enum { VISITS_PER_WRITE = 16, VISITS_PER_SUCCESS = 1024 };

/* That budget, in visits to nodes; and what a search gets once it is spent. */
enum { VISITS = 1 << 24, VISITS_PER_USE = 2048, LEAST_VISITS = 256 };

struct liveness {
    const struct dataflow *dataflow;
    const struct box_forest *forest;
    const bool *read_later;
    struct cover writes; /* a time is an op; its `visits_left` is the budget */
    uint32_t *next_read; /* by node: the earliest below it, or NONE */
    uint32_t *forks;     /* by node: one at or below it that has all its reads */
    /* Laid out like the forest's edges: a box that holds what earlier writes can reach of those
     * reads. */
    int64_t *remainders;
    int64_t allowance;
    const bool *needed; /* by op */
    uint32_t *noted;    /* by buffer: how many of its last uses the trees have */
    /* The box in question has gaps before the first of these times, and none before the second. */
    uint32_t open_until, covered_by;
};

static bool outlasts_block(const struct liveness *l, const struct used_buffer *buffer)
{
    return l->dataflow->module->buffers.items[buffer->number].kind != KIND_TEMP ||
           (buffer->is_outer && l->read_later[buffer->number]);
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
static void find_next_read(struct liveness *l, uint32_t node, const int64_t *box,
                           uint32_t *earliest)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    if (--l->writes.visits_left < 0 || l->next_read[node] >= *earliest ||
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
    if (--l->writes.visits_left < 0)
        return true;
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
    bool lasts = outlasts_block(l, buffer);
    if (l->forest->nodes.items[leaf].is_alone)
        return l->next_read[leaf] != NONE || (lasts && cover_time(&l->writes, leaf) == NONE);
    const int64_t *box = node_bounds(l->forest, leaf);
    uint32_t next = NONE;
    l->writes.visits_left = MAX(l->writes.visits_left, LEAST_VISITS);
    find_next_read(l, buffer->root, box, &next);
    l->open_until = 0;
    l->covered_by = NONE;
    return l->writes.visits_left < 0 ||
           (next != NONE && (!overlaps_any(&l->writes, buffer->root, box, next) ||
                             is_read(l, buffer->root, buffer->root, box))) ||
           (lasts && l->covered_by == NONE && !is_covered(&l->writes, buffer->root, box, NONE));
}

static void sum_up_children(struct liveness *l, uint32_t node)
{
    const uint32_t children[] = {node + 1, l->forest->nodes.items[node].right};
    l->next_read[node] = NONE;
    for (int side = 0; side < 2; side++) {
        if (l->next_read[children[side]] == NONE)
            continue;
        l->forks[node] = l->next_read[node] == NONE ? l->forks[children[side]] : node;
        add_read(l, node, l->next_read[children[side]], remainder_of(l, children[side]));
    }
}

/* No earlier write can reach what lies within a written box. Returns whether anything changed. */
static bool trim_reads(struct liveness *l, uint32_t node, const int64_t *box)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    int64_t *rest = remainder_of(l, node);
    if (l->next_read[node] == NONE || --l->writes.visits_left < 0 ||
        !boxes_overlap(rest, box, n->edge_count))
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
    uint32_t fork = l->forks[node];
    bool has_changed = trim_reads(l, fork == node ? node + 1 : fork, box);
    has_changed |= fork == node && trim_reads(l, n->right, box);
    if (!has_changed)
        return false;
    for (; fork != node; fork = l->forest->nodes.items[fork].parent)
        if (l->forest->nodes.items[fork].parent != node)
            sum_up_children(l, l->forest->nodes.items[fork].parent);
    sum_up_children(l, node);
    return true;
}

static void note_write(struct liveness *l, const struct used_buffer *buffer, const struct use *use)
{
    l->allowance += VISITS_PER_WRITE;
    l->writes.visits_left = MAX(l->writes.visits_left, LEAST_VISITS);
    trim_reads(l, l->forest->nodes.items[use->leaf].is_alone ? use->leaf : buffer->root,
               node_bounds(l->forest, use->leaf));
    cover_add(&l->writes, use->leaf, use->op);
}

static void note_read(struct liveness *l, const struct use *use)
{
    const struct box_node *nodes = l->forest->nodes.items;
    for (uint32_t node = use->leaf, fork = node; node != NONE;
         node = nodes[node].is_alone ? NONE : nodes[node].parent) {
        if (nodes[node].right != NONE && l->next_read[node + 1] != NONE &&
            l->next_read[nodes[node].right] != NONE)
            fork = node;
        l->forks[node] = fork;
        add_read(l, node, use->op, node_bounds(l->forest, use->leaf));
    }
}

/* Notes a buffer's uses after that op. This waits until the buffer is asked about, which is never
 * if the ops that write it are needed for other reasons. A write that may leave some of its box
 * alone passes on what was there, as if it read that. */
static void note_later_uses(struct liveness *l, const struct used_buffer *buffer, uint32_t op)
{
    const struct dataflow *t = l->dataflow;
    uint32_t *noted = &l->noted[buffer - t->buffers.items];
    for (const struct use *end = t->uses + buffer->end - *noted, *first; end[-1].op > op;
         end = first) {
        for (first = end; first[-1].op == end[-1].op; first--)
            if (access_of(t, first - 1)->mode & WRITES)
                note_write(l, buffer, first - 1);
        for (const struct use *use = first; l->needed[first->op] && use < end; use++)
            if ((access_of(t, use)->mode & READS) || access_of(t, use)->uncertain)
                note_read(l, use);
        *noted += (uint32_t)(end - first);
    }
}

static bool writes_what_is_live(struct liveness *l, const index_list *uses)
{
    const struct dataflow *t = l->dataflow;
    /* Boxes that overlap no others need no search, so they are asked first. */
    for (int are_alone = 1; are_alone >= 0; are_alone--)
        EACH(i, *uses) {
            const struct use *use = &t->uses[*i];
            if (!(access_of(t, use)->mode & WRITES) ||
                l->forest->nodes.items[use->leaf].is_alone != are_alone)
                continue;
            const struct used_buffer *buffer = buffer_used_by(t, access_of(t, use));
            note_later_uses(l, buffer, use->op);
            if (is_live(l, buffer, use->leaf))
                return true;
        }
    return false;
}

void mark_needed_ops(const struct dataflow *t, const bool *read_later, bool *needed)
{
    if (!memchr(needed, false, t->block->ops.count))
        return;
    index_buffers(t);
    struct liveness l = {t,
                         &t->forest,
                         read_later,
                         new_cover(&t->forest),
                         .next_read = NEW_ARRAY(uint32_t, t->forest.nodes.count),
                         NEW_ARRAY(uint32_t, t->forest.nodes.count),
                         NEW_ARRAY(int64_t, t->forest.edges.count),
                         .needed = needed,
                         NEW_ARRAY(uint32_t, t->buffers.count)};
    l.writes.visits_left = VISITS;
    EACH(buffer, t->buffers)
        l.writes.visits_left += VISITS_PER_USE * (int64_t)(buffer->end - buffer->first);
    memset(l.next_read, 0xff, t->forest.nodes.count * sizeof *l.next_read);
    uint32_t *passed = NEW_ARRAY(uint32_t, t->buffers.count); /* how many of each one's uses */
    index_list uses = {0};
    for (size_t i = t->block->ops.count; i-- > 0;) {
        const struct op *op = &t->block->ops.items[i];
        uses.count = 0;
        for (uint32_t k = 0; k < op->accesses.count; k++) {
            const struct used_buffer *buffer = buffer_used_by(t, op_access(t->module, op, k));
            if (buffer)
                PUSH(uses, buffer->end - ++passed[buffer - t->buffers.items]);
        }
        needed[i] = needed[i] || writes_what_is_live(&l, &uses);
    }
    free(uses.items);
    free(passed);
    free(l.next_read);
    free(l.noted);
    free(l.forks);
    free(l.remainders);
    cover_free(&l.writes);
}
