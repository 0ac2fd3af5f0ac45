#include "compiler/ir/context.h"

#include "compiler/base/hash.h"
#include "runtime/plan/plan.h"

const char *const math_names[] = {"exact", "fast", "tf32", NULL};

const char *const passed_as_names[] = {"", "pointers", "texture", "tensor_map", NULL};

struct interned {
    uint32_t index;
    UT_hash_handle hh;
};

/* The index known for these bytes; `fresh` if they are new. */
static uint32_t intern(struct ir_context *context, struct interned **table, const void *key,
                       size_t size, size_t fresh)
{
    struct interned *entry;
    HASH_FIND(hh, *table, key, size, entry);
    if (!entry) {
        entry = POOL_NEW(&context->pool, struct interned);
        entry->index = (uint32_t)fresh;
        const char *copy = pool_copy(&context->pool, key, size);
        HASH_ADD_KEYPTR(hh, *table, copy, size, entry);
    }
    return entry->index;
}

uint32_t intern_layout(struct ir_context *context, const struct axis *axes, uint32_t rank)
{
    RESERVE(context->axes, rank);
    if (rank == 0)
        return 0;
    uint32_t first =
        intern(context, &context->known_layouts, axes, rank * sizeof *axes, context->axes.count);
    if (first == context->axes.count)
        APPEND(context->axes, axes, rank);
    return first;
}

uint32_t intern_expression(struct ir_context *context, struct scalar_expression expression)
{
    uint32_t index = intern(context, &context->known_expressions, &expression, sizeof expression,
                            context->expressions.count);
    if (index == context->expressions.count)
        PUSH(context->expressions, expression);
    return index;
}

uint32_t intern_dynamic_offset(struct ir_context *context, struct dynamic_offset dynamic_offset)
{
    uint32_t index = intern(context, &context->known_dynamic_offsets, &dynamic_offset,
                            sizeof dynamic_offset, context->dynamic_offsets.count);
    if (index == context->dynamic_offsets.count)
        PUSH(context->dynamic_offsets, dynamic_offset);
    return index;
}

const struct shape *intern_shape(struct ir_context *context, const struct shape *shape)
{
    struct shape key;
    memset(&key, 0, sizeof key);
    for (; key.rank < shape->rank; key.rank++)
        copy_axis(&key, key.rank, shape, key.rank);
    uint32_t index =
        intern(context, &context->known_shapes, &key, sizeof key, context->shapes.count);
    if (index == context->shapes.count) {
        const struct shape *copy = POOL_INIT(&context->pool, struct shape, key);
        POOL_PUSH(&context->pool, context->shapes, copy);
    }
    return context->shapes.items[index];
}

uint32_t intern_fingerprint(struct ir_context *context, uint64_t fingerprint, uint32_t last_index,
                            uint32_t expression)
{
    const uint64_t key[] = {fingerprint, last_index};
    return intern(context, &context->known_fingerprints, key, sizeof key, expression);
}

uint32_t add_launch(struct ir_context *context, const struct launch *launch)
{
    uint32_t *recent = &context->recent_launches[gk_hash(launch, sizeof *launch) %
                                                 COUNT_OF(context->recent_launches)];
    if (context->launches.count == 0 ||
        memcmp(&context->launches.items[*recent], launch, sizeof *launch) != 0) {
        *recent = (uint32_t)context->launches.count;
        PUSH(context->launches, *launch);
    }
    return *recent;
}

uint32_t constant_expression(struct ir_context *context, struct gk_number number)
{
    struct scalar_expression constant = {.operation =
                                             number.kind == GK_REAL ? GKP_REAL : GKP_INTEGER};
    memcpy(&constant.bits, &number.integer, sizeof constant.bits);
    /* Every launch has several small constants, and hashing those would show in large graphs. */
    if (number.kind == GK_REAL || constant.bits >= COUNT_OF(context->small_integers))
        return intern_expression(context, constant);
    uint32_t *known = &context->small_integers[constant.bits];
    *known = *known ? *known : intern_expression(context, constant) + 1;
    return *known - 1;
}

bool is_constant_integer(const struct ir_context *context, uint32_t expression, int64_t *value)
{
    *value = (int64_t)context->expressions.items[expression].bits;
    return context->expressions.items[expression].operation == GKP_INTEGER;
}

void context_free(struct ir_context *context)
{
    HASH_CLEAR(hh, context->known_layouts);
    HASH_CLEAR(hh, context->known_expressions);
    HASH_CLEAR(hh, context->known_dynamic_offsets);
    HASH_CLEAR(hh, context->known_shapes);
    HASH_CLEAR(hh, context->known_fingerprints);
    free(context->axes.items);
    free(context->expressions.items);
    free(context->dynamic_offsets.items);
    free(context->launches.items);
    free(context->files_read.items);
    free(context->ranges.items);
    close_tensor_files(&context->tensor_files);
    pool_free(&context->pool);
}
