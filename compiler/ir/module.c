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
static uint32_t intern(struct graph *graph, struct interned **table, const void *key, size_t size,
                       size_t fresh)
{
    struct interned *entry;
    HASH_FIND(hh, *table, key, size, entry);
    if (!entry) {
        entry = POOL_NEW(&graph->pool, struct interned);
        entry->index = (uint32_t)fresh;
        const char *copy = pool_copy(&graph->pool, key, size);
        HASH_ADD_KEYPTR(hh, *table, copy, size, entry);
    }
    return entry->index;
}

uint32_t intern_layout(struct graph *graph, const struct gkp_axis *axes, uint32_t rank)
{
    RESERVE(graph->axes, rank);
    if (rank == 0)
        return 0;
    uint32_t first =
        intern(graph, &graph->known_layouts, axes, rank * sizeof *axes, graph->axes.count);
    if (first == graph->axes.count)
        APPEND(graph->axes, axes, rank);
    return first;
}

uint32_t intern_expression(struct graph *graph, struct gkp_expression expression)
{
    uint32_t index = intern(graph, &graph->known_expressions, &expression, sizeof expression,
                            graph->expressions.count);
    if (index == graph->expressions.count)
        PUSH(graph->expressions, expression);
    return index;
}

uint32_t intern_shift(struct graph *graph, struct gkp_shift shift)
{
    uint32_t index = intern(graph, &graph->known_shifts, &shift, sizeof shift, graph->shifts.count);
    if (index == graph->shifts.count)
        PUSH(graph->shifts, shift);
    return index;
}

uint32_t constant_expression(struct graph *graph, struct gk_number number)
{
    struct gkp_expression constant = {.operation = number.kind == GK_REAL ? GKP_REAL : GKP_INTEGER};
    memcpy(&constant.bits, &number.integer, sizeof constant.bits);
    return intern_expression(graph, constant);
}

bool is_constant_integer(const struct graph *graph, uint32_t expression, int64_t *value)
{
    *value = (int64_t)graph->expressions.items[expression].bits;
    return graph->expressions.items[expression].operation == GKP_INTEGER;
}

struct array_op *new_array_op(struct graph *graph, const struct formula *formula,
                              uint64_t statement)
{
    struct array_op *made = POOL_NEW(&graph->pool, struct array_op);
    *made = (struct array_op){*formula, .statement = statement};
    made->formula.nodes.items =
        memcpy(POOL_ARRAY(&graph->pool, struct node, formula->nodes.count), formula->nodes.items,
               formula->nodes.count * sizeof(struct node));
    return made;
}

uint32_t add_buffer(struct graph *graph, struct buffer buffer, const struct shape *shape)
{
    struct gkp_axis axes[GKRT_MAX_RANK];
    uint64_t elements = 1;
    for (uint32_t i = shape->rank; i-- > 0;) {
        axes[i] = (struct gkp_axis){(uint64_t)shape->extents[i], elements};
        elements *= axes[i].extent;
    }
    buffer.rank = (uint8_t)shape->rank;
    buffer.layout = intern_layout(graph, axes, shape->rank);
    buffer.alignment = gk_types[buffer.type].size;
    buffer.size = elements * gk_types[buffer.type].size;
    buffer.tensor = buffer.kind == KIND_TEMP ? NONE : graph->tensor_count++;
    PUSH(graph->buffers, buffer);
    return (uint32_t)graph->buffers.count - 1;
}

struct shape buffer_shape(const struct graph *graph, uint32_t buffer)
{
    const struct buffer *b = &graph->buffers.items[buffer];
    struct shape shape = {.rank = b->rank};
    for (uint32_t i = 0; i < b->rank; i++)
        shape.extents[i] = (int64_t)graph->axes.items[b->layout + i].extent;
    return shape;
}

uint32_t whole_box(const struct graph *graph, uint32_t buffer, int64_t *box)
{
    const struct buffer *b = &graph->buffers.items[buffer];
    uint32_t rank = b->size ? b->rank : 0;
    for (size_t i = 0; i < rank; i++) {
        box[2 * i] = 0;
        box[2 * i + 1] = (int64_t)graph->axes.items[b->layout + i].extent;
    }
    return rank;
}

int64_t count_elements(const struct graph *graph, const struct access *access)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < access->rank; axis++)
        count *= graph->axes.items[access->layout + axis].extent;
    return (int64_t)count;
}

bool has_expressions(const struct graph *graph)
{
    EACH(block, graph->blocks)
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

void graph_free(struct graph *graph)
{
    EACH(block, graph->blocks)
        free(block->ops.items);
    EACH(library, graph->libraries)
        library_free(*library);
    HASH_CLEAR(hh, graph->known_layouts);
    HASH_CLEAR(hh, graph->known_expressions);
    HASH_CLEAR(hh, graph->known_shifts);
    free(graph->controls.items);
    free(graph->shifts.items);
    free(graph->limits.items);
    free(graph->tensor_buffers.items);
    free(graph->ranges.items);
    free(graph->buffers.items);
    free(graph->blocks.items);
    free(graph->accesses.items);
    free(graph->arguments.items);
    free(graph->launches.items);
    free(graph->edges.items);
    free(graph->axes.items);
    free(graph->expressions.items);
    free(graph->libraries.items);
    free(graph->used_kernels.items);
    free(graph->files_read.items);
    close_tensor_files(&graph->tensor_files);
    pool_free(&graph->pool);
}
