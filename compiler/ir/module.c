#include "compiler/ir/module.h"

#include "compiler/base/hash.h"

const char *const kind_names[] = {"input", "output", "inout", "state",
                                  "const", "scalar", "temp",  NULL};
const char *const code_kind_names[] = {"host", "cuda", NULL};
const char *const mode_names[] = {"in", "out", "inout", "scratch", NULL};

struct interned {
    uint32_t index;
    UT_hash_handle hh;
};

/* The index known for these bytes; `fresh` if they are new. */
static uint32_t intern(struct module *module, struct interned **table, const void *key, size_t size,
                       size_t fresh)
{
    struct interned *entry;
    HASH_FIND(hh, *table, key, size, entry);
    if (!entry) {
        entry = POOL_NEW(&module->pool, struct interned);
        entry->index = (uint32_t)fresh;
        const char *copy = pool_copy(&module->pool, key, size);
        HASH_ADD_KEYPTR(hh, *table, copy, size, entry);
    }
    return entry->index;
}

uint32_t intern_layout(struct module *module, const struct gkp_axis *axes, uint32_t rank)
{
    RESERVE(module->axes, rank);
    if (rank == 0)
        return 0;
    uint32_t first =
        intern(module, &module->known_layouts, axes, rank * sizeof *axes, module->axes.count);
    if (first == module->axes.count)
        APPEND(module->axes, axes, rank);
    return first;
}

uint32_t intern_expression(struct module *module, struct gkp_expression expression)
{
    uint32_t index = intern(module, &module->known_expressions, &expression, sizeof expression,
                            module->expressions.count);
    if (index == module->expressions.count)
        PUSH(module->expressions, expression);
    return index;
}

uint32_t intern_dynamic_offset(struct module *module, struct gkp_shift shift)
{
    uint32_t index =
        intern(module, &module->known_dynamic_offsets, &shift, sizeof shift, module->shifts.count);
    if (index == module->shifts.count)
        PUSH(module->shifts, shift);
    return index;
}

uint32_t constant_expression(struct module *module, struct gk_number number)
{
    struct gkp_expression constant = {.operation = number.kind == GK_REAL ? GKP_REAL : GKP_INTEGER};
    memcpy(&constant.bits, &number.integer, sizeof constant.bits);
    return intern_expression(module, constant);
}

bool is_constant_integer(const struct module *module, uint32_t expression, int64_t *value)
{
    *value = (int64_t)module->expressions.items[expression].bits;
    return module->expressions.items[expression].operation == GKP_INTEGER;
}

struct array_op *new_array_op(struct module *module, const struct loop_nest *nest,
                              uint64_t statement)
{
    struct array_op *made = POOL_NEW(&module->pool, struct array_op);
    *made = (struct array_op){*nest, .statement = statement};
    made->nest.nodes.items = memcpy(POOL_ARRAY(&module->pool, struct node, nest->nodes.count),
                                    nest->nodes.items, nest->nodes.count * sizeof(struct node));
    return made;
}

uint32_t add_buffer(struct module *module, struct buffer buffer, const struct shape *shape)
{
    struct gkp_axis axes[GKRT_MAX_RANK];
    uint64_t elements = 1;
    for (uint32_t i = shape->rank; i-- > 0;) {
        axes[i] = (struct gkp_axis){(uint64_t)shape->extents[i], elements};
        elements *= axes[i].extent;
    }
    buffer.rank = (uint8_t)shape->rank;
    buffer.layout = intern_layout(module, axes, shape->rank);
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
        shape.extents[i] = (int64_t)module->axes.items[b->layout + i].extent;
    return shape;
}

uint32_t whole_box(const struct module *module, uint32_t buffer, int64_t *box)
{
    const struct buffer *b = &module->buffers.items[buffer];
    uint32_t rank = b->size ? b->rank : 0;
    for (size_t i = 0; i < rank; i++) {
        box[2 * i] = 0;
        box[2 * i + 1] = (int64_t)module->axes.items[b->layout + i].extent;
    }
    return rank;
}

int64_t count_elements(const struct module *module, const struct access *access)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < access->rank; axis++)
        count *= module->axes.items[access->layout + axis].extent;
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

static void library_free(struct library *library)
{
    for (int kind = 0; kind < CODE_KINDS; kind++) {
        free(library->files[kind].items);
        free(library->flags[kind].items);
        free(library->link_flags[kind].items);
    }
    free(library->packages.items);
    free(library->includes.items);
    free(library->defines.items);
}

void module_free(struct module *module)
{
    EACH(block, module->blocks)
        free(block->ops.items);
    EACH(library, module->libraries)
        library_free(*library);
    HASH_CLEAR(hh, module->known_layouts);
    HASH_CLEAR(hh, module->known_expressions);
    HASH_CLEAR(hh, module->known_dynamic_offsets);
    free(module->controls.items);
    free(module->shifts.items);
    free(module->limits.items);
    free(module->tensor_buffers.items);
    free(module->ranges.items);
    free(module->buffers.items);
    free(module->blocks.items);
    free(module->accesses.items);
    free(module->arguments.items);
    free(module->launches.items);
    free(module->edges.items);
    free(module->axes.items);
    free(module->expressions.items);
    free(module->libraries.items);
    free(module->used_kernels.items);
    free(module->files_read.items);
    close_tensor_files(&module->tensor_files);
    pool_free(&module->pool);
}
