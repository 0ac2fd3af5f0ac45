/* To the block that holds it, a loop or a branch is one op. Its accesses are its own, and then what
 * its bodies need written beforehand, what they may write, and what they are sure to write. */
#include "compiler/ir/cover.h"
#include "compiler/ir/coverage.h"
#include "compiler/ir/dataflow.h"

static void add(struct module *module, struct op *op, struct access access)
{
    access.argument = GKP_NO_INDEX;
    PUSH(module->accesses, access);
    op->accesses.count++;
}

/* Some of a list's accesses, from `first` up to `end`. */
struct run {
    const access_list *list;
    size_t first, end;
};

/* Moves on to the accesses of one buffer. The list is sorted by buffer. */
static void advance(struct run *run, uint32_t buffer)
{
    run->first = run->end;
    while (run->first < run->list->count && run->list->items[run->first].buffer < buffer)
        run->first++;
    run->end = run->first;
    while (run->end < run->list->count && run->list->items[run->end].buffer == buffer)
        run->end++;
}

static void add_covered_of_buffer(struct module *module, struct op *op, struct run ours,
                                  struct run theirs)
{
    int64_t whole[MAX_EDGES];
    uint32_t rank = whole_box(module, ours.list->items[ours.first].buffer, whole);
    box_list boxes = {0};
    for (size_t i = theirs.first; i < theirs.end; i++)
        PUSH(boxes, access_box(module, &theirs.list->items[i], whole));
    struct box_forest forest = {0};
    uint32_t *leaves = NEW_ARRAY(uint32_t, boxes.count);
    uint32_t root = add_box_tree(&forest, rank, &boxes, leaves);
    struct cover cover = new_cover(&forest);
    for (size_t i = 0; i < boxes.count; i++)
        cover_add(&cover, leaves[i], 0);
    uint32_t count = (uint32_t)(ours.end - ours.first);
    bool *is_uncovered = NEW_ARRAY(bool, count);
    struct coverage undecided = {.rank = rank};
    for (uint32_t i = 0; i < count; i++) {
        const int64_t *box = access_box(module, &ours.list->items[ours.first + i], whole);
        is_uncovered[i] = find_gaps_soon(&cover, root, box, NONE, 1, NULL) && !cover.has_given_up;
        if (cover.has_given_up)
            add_read_to_cover(&undecided, box, i);
    }
    if (undecided.records.count > 0) {
        EACH(box, boxes)
            add_covering_write(&undecided, *box, 0, count, NONE);
        settle_each_read(&undecided, is_uncovered);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!is_uncovered[i])
            add(module, op, ours.list->items[ours.first + i]);
    free(is_uncovered);
    cover_free(&cover);
    box_forest_free(&forest);
    free(leaves);
    free(boxes.items);
}

/* Those of one side's sure writes that the other side's cover. */
static void add_covered(struct module *module, struct op *op, const access_list *our_writes,
                        const access_list *their_writes)
{
    struct run ours = {.list = our_writes}, theirs = {.list = their_writes};
    while (ours.end < our_writes->count) {
        uint32_t buffer = our_writes->items[ours.end].buffer;
        advance(&ours, buffer);
        advance(&theirs, buffer);
        if (theirs.first < theirs.end)
            add_covered_of_buffer(module, op, ours, theirs);
    }
}

void summarise_control(struct module *module, struct op *op)
{
    const struct dataflow *flows = module->dataflow;
    const struct control *control = &module->controls.items[op->control];
    struct span own = op->accesses;
    op->accesses = (struct span){(uint32_t)module->accesses.count, 0};
    for (uint32_t i = own.first; i < own.first + own.count; i++) {
        struct access access = module->accesses.items[i];
        if (access.argument != GKP_NO_INDEX) {
            PUSH(module->accesses, access);
            op->accesses.count++;
        }
    }
    op->effect = op->guards = false;
    EACH_BODY(body, module, op) {
        EACH(access, flows[*body].exposed)
            add(module, op, *access);
        EACH(inner, module->blocks.items[*body].ops) {
            op->effect |= inner->effect;
            op->guards |= inner->guards;
        }
    }
    const access_list *sure = &flows[control->bodies[0]].sure;
    if (control->flags & NEVER_SKIPPED)
        EACH(access, *sure)
            add(module, op, *access);
    if (control->bodies[1] != NONE) {
        add_covered(module, op, sure, &flows[control->bodies[1]].sure);
        add_covered(module, op, &flows[control->bodies[1]].sure, sure);
    }
}
