#include "compiler/ir/module.h"

#include "compiler/ir/dataflow.h"
#include "compiler/ir/dependencies.h"

const char *const kind_names[] = {"input", "output", "inout", "state",
                                  "const", "scalar", "temp",  NULL};
const char *const code_kind_names[] = {"host", "cuda", NULL};
const char *const mode_names[] = {"in", "out", "inout", "scratch", NULL};
const unsigned access_modes[] = {READS, WRITES, READS | WRITES, WRITES | SCRATCH};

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

uint32_t dense_layout(struct ir_context *context, const struct shape *shape)
{
    struct axis axes[GKRT_MAX_RANK];
    uint64_t elements = 1;
    for (uint32_t i = shape->rank; i-- > 0;) {
        axes[i] = (struct axis){(uint64_t)shape->extents[i], elements};
        elements *= axes[i].extent;
    }
    return intern_layout(context, axes, shape->rank);
}

uint32_t add_buffer(struct module *module, struct buffer buffer, const struct shape *shape)
{
    buffer.declared.type = buffer.type;
    buffer.declared.rank = buffer.rank = (uint8_t)shape->rank;
    buffer.declared.layout = buffer.layout = dense_layout(module->context, shape);
    buffer.padded = varying_axes(shape) ? intern_shape(module->context, shape) : NULL;
    buffer.alignment = gk_types[buffer.type].size;
    buffer.size = (uint64_t)element_count(shape) * gk_types[buffer.type].size;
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

struct shape tensor_shape(const struct module *module, uint32_t buffer)
{
    const struct shape *padded = module->buffers.items[buffer].padded;
    return padded ? *padded : buffer_shape(module, buffer);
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

struct access whole_access(const struct module *module, uint32_t buffer,
                           const struct location *location)
{
    const struct buffer *b = &module->buffers.items[buffer];
    return (struct access){buffer, b->layout, NONE, NONE, .rank = b->rank, .location = location};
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

bool changes_lasting_tensor(const struct module *module, const struct op *op)
{
    EACH_ACCESS(access, module, op)
        if (writes_buffer(access) && outlasts_failure(&module->buffers.items[access->buffer]))
            return true;
    return false;
}

void number_kernels(struct module *module)
{
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (op->kernel && op->kernel->number == NONE) {
                op->kernel->number = (uint32_t)module->context->used_kernels.count;
                POOL_PUSH(&module->context->pool, module->context->used_kernels, op->kernel);
            }
            if (op->kernel)
                op->kernel->runs_as[is_called_on_host(op) ? HOST_CODE : CUDA_CODE] = true;
        }
}

bool has_rematerialised_blocks(const struct module *module)
{
    bool has = false;
    EACH(block, module->blocks)
        has |= block->is_rematerialised;
    return has;
}

#define COPY_TABLE(to, from, table) APPEND((to).table, (from)->table.items, (from)->table.count)

struct module clone_module(const struct module *module)
{
    struct module clone = {module->context, module->level, .tensor_count = module->tensor_count,
                           .entry_count = module->entry_count,
                           .has_reshaped_views = module->has_reshaped_views};
    COPY_TABLE(clone, module, buffers);
    COPY_TABLE(clone, module, controls);
    COPY_TABLE(clone, module, accesses);
    COPY_TABLE(clone, module, arguments);
    COPY_TABLE(clone, module, coords);
    COPY_TABLE(clone, module, replicas);
    EACH(block, module->blocks) {
        struct block copy = *block;
        memset(&copy.ops, 0, sizeof copy.ops);
        COPY_TABLE(copy, block, ops);
        PUSH(clone.blocks, copy);
    }
    if (module->dependencies)
        clone.dependencies = clone_dependencies(module);
    return clone;
}

void replace_module(struct module *module, struct module *other)
{
    module_free(module);
    *module = *other;
    *other = (struct module){0};
}

void invalidate_analyses(struct module *module)
{
    if (!module->dataflow && !module->dependencies)
        return;
    free_dataflow(module);
    free_dependencies(module);
    EACH(block, module->blocks)
        EACH(op, block->ops)
            op->accesses.count = own_accesses(op);
}

void module_free(struct module *module)
{
    free_dataflow(module);
    free_dependencies(module);
    EACH(block, module->blocks)
        free(block->ops.items);
    free(module->controls.items);
    free(module->buffers.items);
    free(module->blocks.items);
    free(module->accesses.items);
    free(module->arguments.items);
    free(module->coords.items);
    free(module->replicas.items);
    *module = (struct module){0};
}

bool is_row_major(const struct module *module, const struct access *access)
{
    const struct axis *axes = layout_axes(module, access->layout);
    uint64_t count = 1;
    for (uint32_t i = access->rank; i-- > 0;)
        count *= axes[i].extent == 1 || axes[i].stride == count ? axes[i].extent : 0;
    return count > 0;
}

bool lie_alike(const struct module *module, const struct access *a, const struct access *b)
{
    return (a->rank == b->rank && a->layout == b->layout) ||
           (is_row_major(module, a) && is_row_major(module, b) &&
            count_elements(module, a) == count_elements(module, b));
}
