/* The time for a block does not depend on how many other blocks and buffers there are. */
#include "compiler/ir/dataflow.h"

#include "compiler/base/sort.h"

static bool may_change(const struct module *module, const struct access *access)
{
    return touches(access) && module->buffers.items[access->buffer].kind != GKRT_KIND_INPUT &&
           module->buffers.items[access->buffer].kind != GKRT_KIND_CONST;
}

static uint32_t count_boxes(const struct module *module, const struct access *access,
                            coord_list *scratch)
{
    bool is_certain;
    return access->is_scattered ? (uint32_t)split_access(module, access, scratch, &is_certain) : 1;
}

/* Leaves each buffer with room for its uses, but none yet, and returns how many there are in all.
 * `counts` has a 0 for each buffer of the module, and is left that way. */
static uint32_t find_buffers(struct dataflow *t, uint32_t block, uint32_t *counts)
{
    uint32_t total = 0;
    VECTOR(uint64_t) numbers = {0};
    coord_list scratch = {0};
    EACH(op, t->block->ops)
        EACH_ACCESS(access, t->module, op) {
            if (!may_change(t->module, access))
                continue;
            if (counts[access->buffer] == 0)
                PUSH(numbers, access->buffer);
            counts[access->buffer] += count_boxes(t->module, access, &scratch);
        }
    free(scratch.items);
    numbers.count = sort_distinct(numbers.items, numbers.count);
    RESERVE(t->buffers, numbers.count);
    EACH(number, numbers) {
        const struct buffer *b = &t->module->buffers.items[*number];
        PUSH(t->buffers,
             (struct used_buffer){(uint32_t)*number, .first = total, .end = total,
                                  .is_outer = t->block->parent != NONE &&
                                              (b->kind != KIND_TEMP || b->block != block)});
        total += counts[*number];
        counts[*number] = 0;
    }
    free(numbers.items);
    return total;
}

void index_buffers(struct dataflow *t)
{
    for (uint32_t i = 0; i < t->buffers.count; i++)
        t->slots[t->buffers.items[i].number] = i;
}

static void list_uses(struct dataflow *t)
{
    coord_list scratch = {0};
    index_buffers(t);
    for (uint32_t op = 0; op < t->block->ops.count; op++) {
        struct span accesses = t->block->ops.items[op].accesses;
        for (uint32_t i = accesses.first; i < accesses.first + accesses.count; i++) {
            const struct access *access = &t->module->accesses.items[i];
            const struct used_buffer *buffer = buffer_used_by(t, access);
            for (uint32_t k = buffer ? count_boxes(t->module, access, &scratch) : 0; k > 0; k--)
                t->uses[t->buffers.items[buffer - t->buffers.items].end++] =
                    (struct use){i, op, .leaf = NONE};
        }
    }
    free(scratch.items);
}

/* Replaces `coords` by the box of each of the buffer's uses, and marks those that are uncertain. */
static void find_boxes(struct dataflow *t, const struct used_buffer *buffer, coord_list *coords,
                       coord_list *scratch)
{
    coords->count = 0;
    RESERVE(*coords, 1);
    for (uint32_t i = buffer->first; i < buffer->end;) {
        bool is_certain;
        size_t count = split_access(t->module, access_of(t, &t->uses[i]), scratch, &is_certain);
        APPEND(*coords, scratch->items, scratch->count);
        for (; count > 0; count--)
            t->uses[i++].is_uncertain = !is_certain;
    }
}

static void build_trees(struct dataflow *t)
{
    box_list boxes = {0};
    coord_list coords = {0}, scratch = {0};
    index_list leaves = {0};
    EACH(buffer, t->buffers) {
        int64_t whole[MAX_COORDS];
        uint32_t rank = whole_box(t->module, buffer->number, whole);
        find_boxes(t, buffer, &coords, &scratch);
        boxes.count = 0;
        for (size_t i = 0; i < buffer->end - buffer->first; i++)
            PUSH(boxes, coords.items + 2 * i * rank);
        RESERVE(leaves, boxes.count);
        buffer->root = add_box_tree(&t->forest, rank, &boxes, leaves.items);
        buffer->node_count = (uint32_t)t->forest.nodes.count - buffer->root;
        for (uint32_t i = buffer->first; i < buffer->end; i++)
            t->uses[i].leaf = leaves.items[i - buffer->first];
    }
    free(boxes.items);
    free(coords.items);
    free(scratch.items);
    free(leaves.items);
}

static void analyse_block(struct module *module, uint32_t block, uint32_t *counts)
{
    struct dataflow *t = &module->dataflow[block];
    EACH(op, module->blocks.items[block].ops)
        if (has_bodies(op))
            summarise_control(module, op);
    t->uses = NEW_ARRAY(struct use, find_buffers(t, block, counts));
    list_uses(t);
    build_trees(t);
    if (t->block->parent != NONE)
        summarise_body(module, t);
}

void analyse_dataflow(struct module *module)
{
    if (module->dataflow || module->blocks.count == 0)
        return;
    size_t buffers = module->buffers.count;
    uint32_t *slots = NEW_ARRAY(uint32_t, buffers), *counts = NEW_ARRAY(uint32_t, buffers);
    bool *is_overapproximated = NEW_ARRAY(bool, buffers);
    module->dataflow = NEW_ARRAY(struct dataflow, module->blocks.count);
    for (uint32_t block = (uint32_t)module->blocks.count; block-- > 0;) {
        module->dataflow[block] = (struct dataflow){module, &module->blocks.items[block],
                                                    .slots = slots, is_overapproximated};
        analyse_block(module, block, counts);
    }
    free(counts);
}

void free_dataflow(struct module *module)
{
    if (!module->dataflow)
        return;
    for (struct dataflow *t = module->dataflow; t < module->dataflow + module->blocks.count; t++) {
        free(t->buffers.items);
        free(t->uses);
        box_forest_free(&t->forest);
        free(t->exposed.items);
        free(t->must_writes.items);
    }
    free(module->dataflow->slots);
    free(module->dataflow->is_overapproximated);
    free(module->dataflow);
    module->dataflow = NULL;
}
