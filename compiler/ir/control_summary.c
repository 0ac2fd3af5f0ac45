/* Summarises a loop or a branch as one op of the block that holds it. After its own accesses it
 * gets the upward-exposed reads and the may-writes of its bodies, and then the must-writes: those
 * of a body that always runs, those that its passes sweep, or those that both sides of a branch
 * make. The bodies must have been analysed. */
#include "compiler/ir/box_union.h"
#include "compiler/ir/coverage.h"
#include "compiler/ir/dataflow.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/sweeps.h"

static void add_summary_access(struct module *module, struct op *op, struct access access)
{
    access.argument = GKP_NO_INDEX;
    append_access(module, op, access);
}

/* Advances `rest`, which is sorted by buffer, past one buffer's accesses, and returns those. */
static access_list take_accesses(access_list *rest, uint32_t buffer)
{
    access_list taken = {0};
    for (; rest->count > 0 && rest->items->buffer <= buffer; rest->items++, rest->count--)
        if (rest->items->buffer == buffer && taken.count++ == 0)
            taken.items = rest->items;
    return taken;
}

static void add_common_writes_of_buffer(struct module *module, struct op *op, access_list ours,
                                        access_list theirs)
{
    int64_t whole[MAX_COORDS];
    uint32_t rank = whole_box(module, ours.items->buffer, whole);
    box_list boxes = {0};
    EACH(access, theirs)
        PUSH(boxes, access_box(module, access, whole));
    struct box_forest forest = {0};
    uint32_t *leaves = NEW_ARRAY(uint32_t, boxes.count);
    uint32_t root = add_box_tree(&forest, rank, &boxes, leaves);
    struct box_union written = new_box_union(&forest);
    for (size_t i = 0; i < boxes.count; i++)
        box_union_add(&written, leaves[i], 0);
    uint32_t count = (uint32_t)ours.count;
    bool *is_uncovered = NEW_ARRAY(bool, count);
    struct coverage undecided = {.rank = rank};
    for (uint32_t i = 0; i < count; i++) {
        const int64_t *box = access_box(module, &ours.items[i], whole);
        is_uncovered[i] = find_gaps_on_budget(&written, root, box, NONE, 1) && !written.gave_up;
        if (written.gave_up)
            coverage_add_read(&undecided, box, i);
    }
    if (undecided.boxes.count > 0) {
        EACH(box, boxes)
            coverage_add_write(&undecided, *box, 0, count, NONE);
        find_all_uncovered(&undecided, is_uncovered);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!is_uncovered[i])
            add_summary_access(module, op, ours.items[i]);
    free(is_uncovered);
    box_union_free(&written);
    box_forest_free(&forest);
    free(leaves);
    free(boxes.items);
}

/* Adds each must-write of one side that the other side's must-writes cover. */
static void add_common_writes(struct module *module, struct op *op, access_list our_writes,
                              access_list their_writes)
{
    while (our_writes.count > 0) {
        uint32_t buffer = our_writes.items->buffer;
        access_list ours = take_accesses(&our_writes, buffer),
                    theirs = take_accesses(&their_writes, buffer);
        if (theirs.count > 0)
            add_common_writes_of_buffer(module, op, ours, theirs);
    }
}

static void add_sweeps(struct module *module, struct op *op)
{
    access_list sweeps = find_sweeps(module, op);
    EACH(access, sweeps) {
        const struct buffer *buffer = &module->buffers.items[access->buffer];
        /* Bodies come after the blocks that hold them, so this leaves out their own temporaries. */
        if (access->dynamic_offset != NONE ||
            (buffer->kind == KIND_TEMP &&
             buffer->block >= module->controls.items[op->control].bodies[0]))
            continue;
        locate_access(module, access);
        add_summary_access(module, op, *access);
    }
    free(sweeps.items);
}

void summarise_control(struct module *module, struct op *op)
{
    const struct dataflow *flows = module->dataflow;
    const struct control *control = &module->controls.items[op->control];
    op->accesses.count = own_accesses(op);
    clone_accesses(module, op);
    op->effect = op->guards = false;
    EACH_BODY(body, module, op) {
        EACH(access, flows[*body].exposed)
            add_summary_access(module, op, *access);
        EACH(inner, module->blocks.items[*body].ops) {
            op->effect |= inner->effect;
            op->guards |= inner->guards;
        }
    }
    access_list must_writes = flows[control->bodies[0]].must_writes;
    if (control->flags & NEVER_SKIPPED)
        EACH(access, must_writes)
            add_summary_access(module, op, *access);
    add_sweeps(module, op);
    if (control->bodies[1] != NONE) {
        add_common_writes(module, op, must_writes, flows[control->bodies[1]].must_writes);
        add_common_writes(module, op, flows[control->bodies[1]].must_writes, must_writes);
    }
}
