/* Backward liveness analysis on boxes, for removing dead ops. An op is needed if a part of what it
 * writes is read by a needed op, or is live out of the block, before it is written again. The scan
 * keeps, in each buffer's box tree, when each box is next written and next read. It is
 * conservative: where the block's budget runs out, the op counts as needed. */
#include "compiler/ir/box_union.h"
#include "compiler/ir/dataflow.h"

/* A write trims the later reads that it overlaps, but trimming every row by every column would be
 * quadratic. So trimming has a budget of its own, which grows with each write and with each read
 * that it removes. */
enum { VISITS_PER_WRITE = 16, VISITS_PER_SUCCESS = 1024 };

/* The block's budget, in visits to nodes. Each search gets at least LEAST_VISITS. */
enum { VISITS = 1 << 24, VISITS_PER_USE = 2048, LEAST_VISITS = 256 };

struct liveness {
    const struct dataflow *dataflow;
    const struct box_forest *forest;
    const bool *read_later, *needed; /* by buffer; by op */
    struct box_union writes;         /* a time is an op; its `visits_left` is the budget */
    uint32_t *next_read;             /* by node: the earliest below it, or NONE */
    uint32_t *forks;                 /* by node: the lowest node that has all its reads below it */
    /* By node, laid out like `forest->coords`: bounds the parts of those reads that no write in
     * between has covered. */
    int64_t *visible;
    int64_t trim_budget;
    uint32_t *recorded; /* by buffer: how many of its uses, from the end, are in the trees */
    /* A cache for the current box: the writes before the first time leave gaps in it, and those
     * before the second time cover it. */
    uint32_t open_until, covered_by;
};

static bool is_live_out(const struct liveness *l, const struct used_buffer *buffer)
{
    return l->dataflow->module->buffers.items[buffer->number].kind != KIND_TEMP ||
           (buffer->is_outer && l->read_later[buffer->number]);
}

static int64_t *visible_box(struct liveness *l, uint32_t node)
{
    return l->visible + l->forest->nodes.items[node].coords;
}

static void add_read(struct liveness *l, uint32_t node, uint32_t time, const int64_t *box)
{
    size_t coord_count = l->forest->nodes.items[node].coord_count;
    if (l->next_read[node] != NONE)
        widen_box(visible_box(l, node), box, coord_count);
    else
        memcpy(visible_box(l, node), box, coord_count * sizeof *box);
    l->next_read[node] = MIN(l->next_read[node], time);
}

/* Lowers `*earliest` to the next read below the node that overlaps the box. */
static void find_next_read(struct liveness *l, uint32_t node, const int64_t *box,
                           uint32_t *earliest)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    if (--l->writes.visits_left < 0 || l->next_read[node] >= *earliest ||
        !boxes_overlap(visible_box(l, node), box, n->coord_count))
        return;
    if (boxes_overlap(node_inner_coords(l->forest, node), box, n->coord_count)) {
        *earliest = l->next_read[node];
        return;
    }
    bool left_first = l->next_read[node + 1] == l->next_read[node];
    find_next_read(l, left_first ? node + 1 : n->right, box, earliest);
    find_next_read(l, left_first ? n->right : node + 1, box, earliest);
}

/* Whether a read below the node sees a part of the box before that part is written again. */
static bool is_read(struct liveness *l, uint32_t root, uint32_t node, const int64_t *box)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    uint32_t time = l->next_read[node];
    if (--l->writes.visits_left < 0)
        return true;
    if (time >= l->covered_by || !boxes_overlap(visible_box(l, node), box, n->coord_count))
        return false;
    if (boxes_overlap(node_inner_coords(l->forest, node), box, n->coord_count)) {
        int64_t part[MAX_COORDS] = {0};
        intersect_boxes(visible_box(l, node), box, n->coord_count, part);
        if (box_union_covers(&l->writes, root, part, time)) {
            if (time > l->open_until)
                *(box_union_covers(&l->writes, root, box, time) ? &l->covered_by : &l->open_until) =
                    time;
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
    bool live_out = is_live_out(l, buffer);
    if (l->forest->nodes.items[leaf].is_isolated)
        return l->next_read[leaf] != NONE || (live_out && box_union_time(&l->writes, leaf) == NONE);
    const int64_t *box = node_bounds(l->forest, leaf);
    uint32_t next = NONE;
    l->writes.visits_left = MAX(l->writes.visits_left, LEAST_VISITS);
    find_next_read(l, buffer->root, box, &next);
    l->open_until = 0;
    l->covered_by = NONE;
    return l->writes.visits_left < 0 ||
           (next != NONE && (!box_union_overlaps(&l->writes, buffer->root, box, next) ||
                             is_read(l, buffer->root, buffer->root, box))) ||
           (live_out && l->covered_by == NONE &&
            !box_union_covers(&l->writes, buffer->root, box, NONE));
}

static void summarise_children(struct liveness *l, uint32_t node)
{
    const uint32_t children[] = {node + 1, l->forest->nodes.items[node].right};
    l->next_read[node] = NONE;
    for (int side = 0; side < 2; side++) {
        if (l->next_read[children[side]] == NONE)
            continue;
        l->forks[node] = l->next_read[node] == NONE ? l->forks[children[side]] : node;
        add_read(l, node, l->next_read[children[side]], visible_box(l, children[side]));
    }
}

/* Subtracts a written box from the later reads, which cannot see an earlier write there. Returns
 * whether anything changed. */
static bool trim_reads(struct liveness *l, uint32_t node, const int64_t *box)
{
    const struct box_node *n = &l->forest->nodes.items[node];
    int64_t *rest = visible_box(l, node);
    if (l->next_read[node] == NONE || --l->writes.visits_left < 0 ||
        !boxes_overlap(rest, box, n->coord_count))
        return false;
    bool may_contain_one = box_contains(box, node_inner_coords(l->forest, node), n->coord_count);
    if (!may_contain_one && l->trim_budget == 0)
        return false;
    l->trim_budget -= !may_contain_one;
    if (box_contains(box, rest, n->coord_count) && n->right == NONE) {
        l->trim_budget += may_contain_one ? 0 : VISITS_PER_SUCCESS;
        l->next_read[node] = NONE;
        return true;
    }
    if (n->right == NONE)
        return trim_box(rest, box, n->coord_count);
    uint32_t fork = l->forks[node];
    bool has_changed = trim_reads(l, fork == node ? node + 1 : fork, box);
    has_changed |= fork == node && trim_reads(l, n->right, box);
    if (!has_changed)
        return false;
    for (; fork != node; fork = l->forest->nodes.items[fork].parent)
        if (l->forest->nodes.items[fork].parent != node)
            summarise_children(l, l->forest->nodes.items[fork].parent);
    summarise_children(l, node);
    return true;
}

static void record_write(struct liveness *l, const struct used_buffer *buffer,
                         const struct use *use)
{
    l->trim_budget += VISITS_PER_WRITE;
    l->writes.visits_left = MAX(l->writes.visits_left, LEAST_VISITS);
    trim_reads(l, l->forest->nodes.items[use->leaf].is_isolated ? use->leaf : buffer->root,
               node_bounds(l->forest, use->leaf));
    box_union_add(&l->writes, use->leaf, use->op);
}

static void record_read(struct liveness *l, const struct use *use)
{
    const struct box_node *nodes = l->forest->nodes.items;
    for (uint32_t node = use->leaf, fork = node; node != NONE;
         node = nodes[node].is_isolated ? NONE : nodes[node].parent) {
        if (nodes[node].right != NONE && l->next_read[node + 1] != NONE &&
            l->next_read[nodes[node].right] != NONE)
            fork = node;
        l->forks[node] = fork;
        add_read(l, node, use->op, node_bounds(l->forest, use->leaf));
    }
}

/* Records a buffer's uses after that op in the trees. This is done lazily, since the ops that write
 * a buffer are often needed for other reasons. An uncertain write may keep the old contents, so it
 * also counts as a read. */
static void record_later_uses(struct liveness *l, const struct used_buffer *buffer, uint32_t op)
{
    const struct dataflow *flow = l->dataflow;
    uint32_t *recorded = &l->recorded[buffer - flow->buffers.items];
    for (const struct use *end = flow->uses + buffer->end - *recorded, *first; end[-1].op > op;
         end = first) {
        for (first = end; first[-1].op == end[-1].op; first--)
            if (access_of(flow, first - 1)->mode & WRITES)
                record_write(l, buffer, first - 1);
        for (const struct use *use = first; l->needed[first->op] && use < end; use++)
            /* A fill before a loop that sweeps the tensor deserves no warning. */
            if ((access_of(flow, use)->mode & READS) || use->is_uncertain ||
                access_of(flow, use)->is_sweep)
                record_read(l, use);
        *recorded += (uint32_t)(end - first);
    }
}

static bool writes_what_is_live(struct liveness *l, const index_list *uses)
{
    const struct dataflow *flow = l->dataflow;
    /* Isolated boxes need no search, so they are tried first. */
    for (int are_isolated = 1; are_isolated >= 0; are_isolated--)
        EACH(i, *uses) {
            const struct use *use = &flow->uses[*i];
            if (!(access_of(flow, use)->mode & WRITES) ||
                l->forest->nodes.items[use->leaf].is_isolated != are_isolated)
                continue;
            const struct used_buffer *buffer = buffer_used_by(flow, access_of(flow, use));
            record_later_uses(l, buffer, use->op);
            if (is_live(l, buffer, use->leaf))
                return true;
        }
    return false;
}

void mark_needed_ops(struct dataflow *flow, const bool *read_later, bool *needed)
{
    if (!memchr(needed, false, flow->block->ops.count))
        return;
    index_buffers(flow);
    struct liveness l = {flow, &flow->forest, read_later, needed,
                         .writes = new_box_union(&flow->forest)};
    l.next_read = NEW_ARRAY(uint32_t, flow->forest.nodes.count);
    l.forks = NEW_ARRAY(uint32_t, flow->forest.nodes.count);
    l.visible = NEW_ARRAY(int64_t, flow->forest.coords.count);
    l.recorded = NEW_ARRAY(uint32_t, flow->buffers.count);
    l.writes.visits_left = VISITS;
    EACH(buffer, flow->buffers)
        l.writes.visits_left += VISITS_PER_USE * (int64_t)(buffer->end - buffer->first);
    memset(l.next_read, 0xff, flow->forest.nodes.count * sizeof *l.next_read);
    uint32_t *passed = NEW_ARRAY(uint32_t, flow->buffers.count); /* uses scanned, by buffer */
    index_list uses = {0};
    for (size_t i = flow->block->ops.count; i-- > 0;) {
        uses.count = 0;
        EACH_ACCESS(access, flow->module, &flow->block->ops.items[i]) {
            const struct used_buffer *buffer = buffer_used_by(flow, access);
            uint32_t *count = buffer ? &passed[buffer - flow->buffers.items] : NULL;
            while (count && *count < buffer->end - buffer->first &&
                   flow->uses[buffer->end - *count - 1].op == i)
                PUSH(uses, buffer->end - ++*count);
        }
        needed[i] = needed[i] || writes_what_is_live(&l, &uses);
    }
    free(uses.items);
    free(passed);
    free(l.next_read);
    free(l.recorded);
    free(l.forks);
    free(l.visible);
    box_union_free(&l.writes);
}
