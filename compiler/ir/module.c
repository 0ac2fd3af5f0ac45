#include "compiler/ir/module.h"

const char *const kind_names[] = {"input", "output", "inout", "state",
                                  "const", "scalar", "temp",  NULL};
const char *const code_kind_names[] = {"host", "cuda", NULL};
const char *const mode_names[] = {"in", "out", "inout", "scratch", NULL};

struct array_op *new_array_op(struct module *module, const struct loop_nest *nest,
                              uint64_t statement)
{
    struct array_op *made = POOL_NEW(&module->context->pool, struct array_op);
    *made = (struct array_op){*nest, .statement = statement};
    made->nest.nodes.items =
        memcpy(POOL_ARRAY(&module->context->pool, struct node, nest->nodes.count),
               nest->nodes.items, nest->nodes.count * sizeof(struct node));
    return made;
}

uint32_t add_buffer(struct module *module, struct buffer buffer, const struct shape *shape)
{
    struct axis axes[GKRT_MAX_RANK];
    uint64_t elements = 1;
    for (uint32_t i = shape->rank; i-- > 0;) {
        axes[i] = (struct axis){(uint64_t)shape->extents[i], elements};
        elements *= axes[i].extent;
    }
    buffer.rank = (uint8_t)shape->rank;
    buffer.layout = intern_layout(module->context, axes, shape->rank);
    buffer.alignment = gk_types[buffer.type].size;
    buffer.size = elements * gk_types[buffer.type].size;
    buffer.tensor = buffer.kind == KIND_TEMP ? NONE : module->tensor_count++;
    PUSH(module->buffers, buffer);
    return (uint32_t)module->buffers.count - 1;
}

struct shape buffer_shape(const struct module *module, uint32_t buffer)
{
    const struct buffer *b = &module->buffers.items[buffer];
    struct shape shape = {.rank = b->rank};
    for (uint32_t i = 0; i < b->rank; i++)
        shape.extents[i] = (int64_t)module->context->axes.items[b->layout + i].extent;
    return shape;
}

uint32_t whole_box(const struct module *module, uint32_t buffer, int64_t *box)
{
    const struct buffer *b = &module->buffers.items[buffer];
    uint32_t rank = b->size ? b->rank : 0;
    for (size_t i = 0; i < rank; i++) {
        box[2 * i] = 0;
        box[2 * i + 1] = (int64_t)module->context->axes.items[b->layout + i].extent;
    }
    return rank;
}

int64_t count_elements(const struct module *module, const struct access *access)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < access->rank; axis++)
        count *= module->context->axes.items[access->layout + axis].extent;
    return (int64_t)count;
}

bool has_expressions(const struct module *module)
{
    EACH(block, module->blocks)
        EACH(op, block->ops)
            if (op->expression)
                return true;
    return false;
}

void module_free(struct module *module)
{
    EACH(block, module->blocks)
        free(block->ops.items);
    free(module->controls.items);
    free(module->buffers.items);
    free(module->blocks.items);
    free(module->accesses.items);
    free(module->arguments.items);
    free(module->launches.items);
    free(module->edges.items);
}
