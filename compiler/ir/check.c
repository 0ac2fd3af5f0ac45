/* The rules of a well-formed module. Each `*_fault` function returns the rule that is broken, or
 * NULL. */
#include "compiler/ir/dependencies.h"
#include "compiler/ir/print.h"

struct checker {
    const struct module *module;
    bool *is_owned; /* by access: some op has it */
    bool *is_open;  /* by block: it is the one at hand, or around that */
    size_t visited_blocks;
    struct diagnostics *diagnostics;
};

static bool is_within(struct span span, size_t count)
{
    return (uint64_t)span.first + span.count <= count;
}

static const char *region_fault(const struct module *module, const struct access *access)
{
    const struct buffer *buffer = &module->buffers.items[access->buffer];
    int64_t whole[2 * GKRT_MAX_RANK];
    uint32_t rank = whole_box(module, access->buffer, whole);
    if (access->box != NONE &&
        !is_within((struct span){access->box, 2 * rank}, module->coords.count))
        return "has a box that is not in the table";
    const int64_t *box = access_box(module, access, whole);
    for (size_t i = 0; i < 2 * (size_t)rank; i += 2)
        if (box[i] < 0 || box[i] > box[i + 1] || box[i + 1] > whole[i + 1])
            return "has a box outside its buffer";
    if (!is_within((struct span){access->layout, access->rank}, module->context->axes.count))
        return "has a layout that is not in the table";
    uint64_t last = access->offset;
    for (uint32_t i = 0; i < access->rank; i++) {
        struct axis axis = module->context->axes.items[access->layout + i];
        last += (axis.extent - 1) * axis.stride;
    }
    bool is_empty = buffer->size == 0 || count_elements(module, access) == 0;
    return is_empty || last < buffer->size / gk_types[access_type(module, access)].size
               ? NULL
               : "has a view outside its buffer";
}

static const char *access_fault(struct checker *c, const struct op *op, uint32_t i)
{
    const struct module *module = c->module;
    const struct access *access = op_access(module, op, i);
    if (c->is_owned[op->accesses.first + i])
        return "shares an access with another op";
    c->is_owned[op->accesses.first + i] = true;
    if (access->buffer == NONE)
        return NULL;
    if (access->buffer >= module->buffers.count)
        return "uses a buffer that does not exist";
    const struct buffer *buffer = &module->buffers.items[access->buffer];
    if (buffer->kind == KIND_TEMP && buffer->size > 0 &&
        (buffer->block >= module->blocks.count || !c->is_open[buffer->block]))
        return "uses a temporary outside the block that it is local to";
    if ((access->mode & WRITES) &&
        (buffer->kind == GKRT_KIND_INPUT || buffer->kind == GKRT_KIND_CONST))
        return "writes an input or a constant";
    if (is_placed(module) && op->kind == KERNEL_OP && buffer->size > 0 &&
        MIN(buffer->place, GKP_ON_HOST) != op->place)
        return "uses a buffer that is in another place";
    return region_fault(module, access);
}

static const char *operands_fault(struct checker *c, const struct op *op)
{
    const struct module *module = c->module;
    if (!is_within(op->accesses, module->accesses.count) ||
        !is_within(op->arguments, module->arguments.count) || op->accesses.count < own_accesses(op))
        return "has operands that are not in the tables";
    if (op->accesses.count > own_accesses(op) && !module->dataflow && !module->dependencies)
        return "still has the accesses of an analysis that is gone";
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const struct argument *a = &module->arguments.items[op->arguments.first + i];
        if (a->index >= (a->is_tensor ? own_accesses(op) : module->context->expressions.count))
            return "has an argument that refers to nothing";
    }
    const char *fault = NULL;
    for (uint32_t i = 0; !fault && i < op->accesses.count; i++)
        fault = access_fault(c, op, i);
    return fault;
}

static const char *nest_fault(const struct op *op)
{
    const struct loop_nest *nest = &op->expression->nest;
    for (uint32_t i = 0; i < nest->nodes.count; i++) {
        const struct node *node = &nest->nodes.items[i];
        for (unsigned k = 0; k < node->input_count; k++)
            if (node->inputs[k] >= i || nest->nodes.items[node->inputs[k]].operation == OP_STORE)
                return "has a node whose input is not an earlier value";
        if (touches_memory(node) && node->source >= op->accesses.count)
            return "loads or stores an operand that it does not have";
    }
    return nest->reduced >> nest->space.rank ? "reduces an axis that it does not have" : NULL;
}

static const char *op_fault(struct checker *c, const struct op *op)
{
    const struct module *module = c->module;
    bool is_nest = op->expression && !op->kernel;
    if (!op->name || !op->location)
        return "has no name or no source location";
    if ((op->kind == KERNEL_OP) != (op->kernel || is_nest) ||
        (op->kind >= LOOP_OP) != (op->control != NONE))
        return "is not of the kind that it claims";
    if ((op->control != NONE && op->control >= module->controls.count) ||
        (op->launch != NONE && op->launch >= module->context->launches.count))
        return "has a control or a launch that is not in the table";
    if (op->kernel && op->arguments.count != argument_count(op->kernel))
        return "has not one argument for each of its kernel's parameters";
    if (is_nest && module->level >= LOWERED_LEVEL)
        return "is still a loop nest after lowering";
    if (module->level == SOURCE_LEVEL && op->expression &&
        (op->kernel || op->expression->part_count))
        return "is fused or lowered at the source level";
    if (!is_placed(module) && (op->is_coherence_copy || op->stream_class != GKP_COMPUTE_STREAM))
        return "copies between places before placement";
    const char *fault = operands_fault(c, op);
    return fault || !is_nest ? fault : nest_fault(op);
}

static bool are_dependencies_in_order(const struct dependencies *d, size_t op_count)
{
    bool ok = d->op_count == op_count, *is_done = NEW_ARRAY(bool, d->node_count);
    for (uint32_t i = 0; ok && i < d->node_count; i++) {
        EACH_IN_ROW(other, d->before, d->source_order[i])
            ok &= is_done[*other];
        is_done[d->source_order[i]] = true;
    }
    free(is_done);
    return ok;
}

static bool check_block(struct checker *c, uint32_t number)
{
    const struct module *module = c->module;
    const struct block *block = &module->blocks.items[number];
    c->is_open[number] = true;
    c->visited_blocks++;
    EACH(op, block->ops) {
        const char *fault = op_fault(c, op);
        if (fault)
            return FAIL(c->diagnostics, op->location, "op %td of block %u %s",
                        op - block->ops.items, number, fault);
        EACH_BODY(body, module, op) {
            if (*body <= number || *body >= module->blocks.count ||
                module->blocks.items[*body].parent != number ||
                module->blocks.items[*body].entry != block->entry)
                return FAIL(c->diagnostics, op->location, "block %u is not a body of block %u",
                            *body, number);
            if (!check_block(c, *body))
                return false;
        }
    }
    c->is_open[number] = false;
    return !module->dependencies ||
           are_dependencies_in_order(&module->dependencies[number], block->ops.count) ||
           FAIL(c->diagnostics, NULL, "the dependencies of block %u are not those of its ops",
                number);
}

bool check_module(const struct module *module, struct diagnostics *d)
{
    struct checker c = {module, NEW_ARRAY(bool, module->accesses.count),
                        NEW_ARRAY(bool, module->blocks.count), .diagnostics = d};
    bool ok = true;
    for (uint32_t entry = 0; ok && entry < module->entry_count; entry++)
        ok = (module->blocks.items[entry].parent == NONE ||
              FAIL(d, NULL, "entry %u has a parent", entry)) &&
             check_block(&c, entry);
    free(c.is_owned);
    free(c.is_open);
    return ok && (c.visited_blocks == module->blocks.count ||
                  FAIL(d, NULL, "some body does not belong to exactly one op"));
}
