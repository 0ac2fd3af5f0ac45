/* A plan records only that one op waits for another. This recovers the reason by comparing their
 * accesses. */
#include "compiler/emit/report.h"
#include "runtime/plan/merges.h"

#include "compiler/base/sort.h"
#include "compiler/ir/box_tree.h"
#include "runtime/verify/proof.h"

enum { FEW_USES = 16 };

uint32_t *find_previous(const struct report *r)
{
    uint32_t *before = NEW_ARRAY(uint32_t, r->op_count), last[GKP_MAX_STREAMS];
    memset(last, 0xff, sizeof last);
    for (uint32_t i = 0; i < r->op_count; i++) {
        before[i] = last[r->ops[i].stream];
        last[r->ops[i].stream] = i;
    }
    return before;
}

void list_uses(const struct report *r, const struct gkp_op *op, use_list *uses)
{
    size_t kept = uses->count = 0;
    list_accesses(r->plan, op, uses);
    EACH(use, *uses) {
        uint32_t block = r->plan->buffers.at[(*use)->buffer].block;
        if (block == GKP_NONE || &r->plan->blocks.at[block] <= r->block)
            uses->items[kept++] = *use;
    }
    uses->count = kept;
}

bool share_bytes(const struct gkp_buffer *a, const struct gkp_buffer *b)
{
    return a != b && a->tensor == GKP_NONE && b->tensor == GKP_NONE && a->place == b->place &&
           a->block == b->block &&
           MAX(a->offset, b->offset) < MIN(a->offset + a->size, b->offset + b->size);
}

/* The ops own the plan's accesses in order, so a binary search finds the one that has this. */
static void find_box(const gkrt_plan *plan, const struct gkp_access *access, struct gk_box *box)
{
    size_t low = 0, high = plan->ops.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (plan->accesses.at + gk_end(plan->ops.at[middle].accesses) <= access)
            low = middle + 1;
        else
            high = middle;
    }
    gk_find_box(plan, &plan->ops.at[low], access, box);
}

static bool regions_meet(const gkrt_plan *plan, const struct gkp_access *a,
                         const struct gkp_access *b)
{
    struct gk_box first, second;
    find_box(plan, a, &first);
    find_box(plan, b, &second);
    for (size_t i = 0; plan->buffers.at[a->buffer].size > 0 &&
                       i < 2 * (size_t)plan->buffers.at[a->buffer].axes.count;
         i += 2)
        if (MAX(first.edges[i], second.edges[i]) >= MIN(first.edges[i + 1], second.edges[i + 1]))
            return false;
    return true;
}

static enum link_kind relate(const gkrt_plan *plan, const struct gkp_access *theirs,
                             const struct gkp_access *ours)
{
    if (theirs->buffer != ours->buffer)
        return (ours->mode & GKP_WRITE) && share_bytes(&plan->buffers.at[theirs->buffer],
                                                       &plan->buffers.at[ours->buffer])
                   ? REUSES_BYTES
                   : SHARES_STREAM;
    if (!((theirs->mode | ours->mode) & GKP_WRITE) || !regions_meet(plan, theirs, ours))
        return SHARES_STREAM;
    return !(theirs->mode & GKP_WRITE) ? OVERWRITES_INPUT
           : ours->mode & GKP_READ     ? READS_RESULT
                                       : OVERWRITES_RESULT;
}

/* An op's uses. Where they are many, as for a loop, trees tell whether another use meets any. */
struct op_uses {
    use_list uses;
    struct box_forest forest;
    VECTOR(uint64_t) keys; /* of the trees, in ascending order */
    index_list roots;
};

/* Each buffer has a tree of what is read and one of what is written. One more tree, the last, has
 * the bytes of the temporaries that are written. */
#define BYTES_KEY UINT64_MAX

static uint64_t key_of(const struct gkp_access *use, unsigned mode)
{
    return 2 * (uint64_t)use->buffer + (mode == GKP_WRITE);
}

/* Fills `box` and returns its rank. In the tree of bytes, the axes are the buffer's number, its
 * arena and its offset. */
static uint32_t box_for_tree(const gkrt_plan *plan, const struct gkp_access *use, uint64_t key,
                             int64_t *box)
{
    const struct gkp_buffer *b = &plan->buffers.at[use->buffer];
    uint64_t arena = (uint64_t)b->block << 8 | b->place;
    struct gk_box found = {
        {use->buffer, use->buffer + 1, arena, arena + 1, b->offset, b->offset + b->size}};
    if (key != BYTES_KEY)
        find_box(plan, use, &found);
    memcpy(box, found.edges, sizeof found.edges);
    return key == BYTES_KEY ? 3 : gk_box_rank(b);
}

static bool has_own_bytes(const gkrt_plan *plan, const struct gkp_access *use)
{
    return plan->buffers.at[use->buffer].tensor == GKP_NONE &&
           plan->buffers.at[use->buffer].size > 0;
}

static void add_tree(const gkrt_plan *plan, struct op_uses *f, const struct keyed *uses,
                     size_t count)
{
    int64_t(*edges)[MAX_COORDS] = allocate(count, sizeof *edges);
    uint32_t *leaves = NEW_ARRAY(uint32_t, count), rank = 0;
    box_list boxes = {0};
    for (size_t i = 0; i < count; i++) {
        rank = box_for_tree(plan, f->uses.items[uses[i].item], uses->key, edges[i]);
        PUSH(boxes, edges[i]);
    }
    PUSH(f->keys, uses->key);
    PUSH(f->roots, add_box_tree(&f->forest, rank, &boxes, leaves));
    free(boxes.items);
    free(leaves);
    free(edges);
}

static void add_trees(const gkrt_plan *plan, struct op_uses *f)
{
    VECTOR(struct keyed) sorted = {0};
    for (uint32_t i = 0; i < f->uses.count; i++) {
        const struct gkp_access *use = f->uses.items[i];
        for (unsigned mode = GKP_READ; mode <= GKP_WRITE; mode++)
            if (use->mode & mode)
                PUSH(sorted, (struct keyed){key_of(use, mode), i});
        if ((use->mode & GKP_WRITE) && has_own_bytes(plan, use))
            PUSH(sorted, (struct keyed){BYTES_KEY, i});
    }
    sort_keyed(sorted.items, sorted.count);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        while (end < sorted.count && sorted.items[end].key == sorted.items[first].key)
            end++;
        add_tree(plan, f, sorted.items + first, end - first);
    }
    free(sorted.items);
}

static bool meets_tree(const gkrt_plan *plan, const struct op_uses *f, const struct gkp_access *use,
                       uint64_t key)
{
    size_t tree = count_below(f->keys.items, f->keys.count, key);
    if (tree == f->keys.count || f->keys.items[tree] != key)
        return false;
    int64_t box[MAX_COORDS];
    box_for_tree(plan, use, key, box);
    if (key != BYTES_KEY)
        return tree_overlaps(&f->forest, f->roots.items[tree], box);
    /* A buffer does not reuse its own bytes, so it looks at those below it and those above. */
    box[0] = 0;
    box[1] = use->buffer;
    bool meets = tree_overlaps(&f->forest, f->roots.items[tree], box);
    box[0] = box[1] + 1;
    box[1] = INT64_MAX;
    return meets || tree_overlaps(&f->forest, f->roots.items[tree], box);
}

/* Whether comparing their use with each of ours may give a more informative link. */
static bool may_improve(const gkrt_plan *plan, const struct link *link,
                        const struct gkp_access *theirs, const struct op_uses *ours)
{
    bool writes = theirs->mode & GKP_WRITE;
    return ours->uses.count <= FEW_USES ||
           (writes && meets_tree(plan, ours, theirs, key_of(theirs, GKP_READ))) ||
           (link->kind > (writes ? OVERWRITES_RESULT : OVERWRITES_INPUT) &&
            meets_tree(plan, ours, theirs, key_of(theirs, GKP_WRITE))) ||
           (link->kind >= REUSES_BYTES && !link->ours && has_own_bytes(plan, theirs) &&
            meets_tree(plan, ours, theirs, BYTES_KEY));
}

/* `usual` is the link's kind if the two ops have nothing in common. */
static struct link find_link(const struct report *r, const struct gkp_op *from,
                             const struct gkp_op *op, const struct op_uses *ours,
                             enum link_kind usual)
{
    struct link link = {from, usual, NULL, NULL};
    use_list theirs = {0};
    if ((from->flags & GKP_OP_EFFECT) && ((op->flags & GKP_OP_EFFECT) || gk_is_control(from->tag)))
        link.kind = FOLLOWS_EFFECT;
    list_uses(r, from, &theirs);
    for (size_t i = 0; i < theirs.count && link.kind != READS_RESULT; i++) {
        if (!may_improve(r->plan, &link, theirs.items[i], ours))
            continue;
        EACH(own, ours->uses) {
            enum link_kind kind = relate(r->plan, theirs.items[i], *own);
            if (kind < link.kind || (kind == REUSES_BYTES && kind == link.kind && !link.ours))
                link = (struct link){from, kind, &r->plan->buffers.at[theirs.items[i]->buffer],
                                     &r->plan->buffers.at[(*own)->buffer]};
        }
    }
    free(theirs.items);
    return link;
}

/* The most informative link to any op of the launch that ends with `last`. */
static struct link link_to_launch(const struct report *r, const struct gkp_op *last,
                                  const struct gkp_op *op, const struct op_uses *ours,
                                  enum link_kind usual)
{
    struct link best = find_link(r, last, op, ours, usual);
    while ((last->flags & GKP_OP_MERGED) && best.kind != READS_RESULT) {
        struct link link = find_link(r, --last, op, ours, usual);
        best = link.kind < best.kind || (link.kind == best.kind && link.ours && !best.ours) ? link
                                                                                            : best;
    }
    return best;
}

void list_links(const struct report *r, const uint32_t *before, const struct gkp_op *op,
                link_list *links)
{
    struct op_uses ours = {0};
    list_uses(r, op, &ours.uses);
    if (ours.uses.count > FEW_USES)
        add_trees(r->plan, &ours);
    links->count = 0;
    const struct gkp_op *first = op;
    while (first->flags & GKP_OP_MERGED)
        first--;
    bool is_merged = gk_find_merge(r->plan, (uint32_t)(op - r->plan->ops.at));
    if (before[first - r->ops] != NONE)
        PUSH(*links, link_to_launch(r, &r->ops[before[first - r->ops]], op, &ours, SHARES_STREAM));
    for (uint32_t w = first->waits.first; w < gk_end(first->waits); w++) {
        const struct gkp_wait *wait = &r->plan->waits.at[w];
        PUSH(*links, link_to_launch(r, &r->ops[wait->op], op, &ours,
                                    is_merged                      ? SHARES_LAUNCH
                                    : wait->kind == GKP_WAIT_REUSE ? REUSES_BYTES
                                                                   : FOLLOWS_SEGMENT));
    }
    free(ours.uses.items);
    box_forest_free(&ours.forest);
    free(ours.keys.items);
    free(ours.roots.items);
}
