/* Prepares a block for its analysis, in time that does not depend on the graph's other blocks. */
#include "compiler/ir/dataflow.h"

#include "compiler/base/sort.h"

static bool may_change(const struct module *module, const struct access *access)
{
    return touches(access) && module->buffers.items[access->buffer].kind != GKRT_KIND_INPUT &&
           module->buffers.items[access->buffer].kind != GKRT_KIND_CONST;
}

/* Leaves each buffer with room for its uses, but none yet. Returns how many there are in all. */
static uint32_t find_buffers(struct dataflow *t, uint32_t block)
{
    uint32_t *slots = t->context->slots, total = 0; /* at first, the slots count uses */
    VECTOR(uint64_t) numbers = {0};
    EACH(op, t->block->ops)
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            const struct access *access = op_access(t->module, op, i);
            if (may_change(t->module, access) && slots[access->buffer]++ == 0)
                PUSH(numbers, access->buffer);
        }
    numbers.count = sort_distinct(numbers.items, numbers.count);
    RESERVE(t->buffers, numbers.count);
    EACH(number, numbers) {
        const struct buffer *b = &t->module->buffers.items[*number];
        PUSH(t->buffers,
             (struct used_buffer){(uint32_t)*number, .first = total, .end = total,
                                  .is_outer = t->block->parent != NONE &&
                                              (b->kind != KIND_TEMP || b->block != block)});
        total += slots[*number];
        slots[*number] = (uint32_t)t->buffers.count;
    }
    free(numbers.items);
    return total;
}

static void list_uses(struct dataflow *t)
{
    for (uint32_t op = 0; op < t->block->ops.count; op++) {
        struct span accesses = t->block->ops.items[op].accesses;
        for (uint32_t i = accesses.first; i < accesses.first + accesses.count; i++) {
            struct used_buffer *buffer = buffer_used_by(t, &t->module->accesses.items[i]);
            if (buffer)
                t->uses[buffer->end++] = (struct use){i, op, NONE};
        }
    }
}

static void build_trees(struct dataflow *t)
{
    box_list boxes = {0};
    index_list leaves = {0};
    EACH(buffer, t->buffers) {
        int64_t whole[MAX_EDGES];
        uint32_t rank = whole_box(t->module, buffer->number, whole);
        boxes.count = 0;
        for (uint32_t i = buffer->first; i < buffer->end; i++)
            PUSH(boxes, access_box(t->module, access_of(t, &t->uses[i]), whole));
        RESERVE(leaves, boxes.count);
        buffer->root = add_box_tree(&t->forest, rank, &boxes, leaves.items);
        buffer->node_count = (uint32_t)t->forest.nodes.count - buffer->root;
        for (uint32_t i = buffer->first; i < buffer->end; i++)
            t->uses[i].leaf = leaves.items[i - buffer->first];
    }
    free(boxes.items);
    free(leaves.items);
}

static bool changes_lasting_tensor(const struct module *module, const struct op *op)
{
    bool changes = false;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(module, op, i);
        changes |= touches(access) && (access->mode & WRITES) &&
                   outlasts_failure(&module->buffers.items[access->buffer]);
    }
    return changes;
}

/* Effects keep their order, and nothing runs ahead of a check that is meant to guard it. A check
 * also waits for the updates before it, so that failing does not leave some of them out. */
static void order_effects(struct dataflow *t)
{
    for (uint32_t i = 0, previous = NONE, guard = NONE; i < t->block->ops.count; i++) {
        const struct op *op = &t->block->ops.items[i];
        uint32_t before = op->effect ? previous : guard;
        if (before != NONE)
            PUSH(t->flow->orders, (struct pair){i, before});
        /* On a GPU, whatever is scheduled after a check needs a conditional node. */
        bool ends_body =
            op->kind == CHECK_OP && i + 1 == t->block->ops.count && t->block->parent != NONE;
        for (uint32_t k = guard + 1; op->guards && k < i; k++)
            if (ends_body || changes_lasting_tensor(t->module, &t->block->ops.items[k]))
                PUSH(t->flow->orders, (struct pair){i, k});
        /* What a later op would overwrite is still seen if a check fails in between. */
        if (op->effect || (!t->diagnostics && !op->is_coherence_copy) ||
            (t->context->has_checks[t->block->entry] && changes_lasting_tensor(t->module, op)))
            PUSH(t->flow->last_ops, i);
        previous = op->effect ? i : previous;
        guard = op->guards ? i : guard;
    }
}

struct dataflow new_dataflow(struct dataflow_context *context, uint32_t block,
                             struct flow_facts *flow)
{
    struct dataflow t = {context->module, &context->module->blocks.items[block],
                         context->diagnostics, context, .flow = flow};
    flow_facts_free(flow);
    t.uses = NEW_ARRAY(struct use, find_buffers(&t, block));
    list_uses(&t);
    build_trees(&t);
    order_effects(&t);
    return t;
}

void dataflow_free(struct dataflow *t)
{
    EACH(buffer, t->buffers)
        t->context->slots[buffer->number] = 0;
    free(t->buffers.items);
    free(t->uses);
    box_forest_free(&t->forest);
}

void flow_facts_free(struct flow_facts *flow)
{
    free(flow->orders.items);
    free(flow->join_ops.items);
    free(flow->last_ops.items);
    free(flow->outward.items);
    free(flow->sure.items);
    *flow = (struct flow_facts){0};
}
