/* Drops the preconditions that cannot fail: those that nest_ranges.c proves, and those that an
 * equal precondition dominates.
 *
 * Equal ones are found by scoped value numbering. The key of a precondition is a hash of its loop
 * nests and of the versions of the buffers that they read, and every write makes a new version. A
 * key is known for the rest of its block, including the bodies there. */
#include "compiler/base/text.h"
#include "compiler/passes/checks.h"
#include "runtime/plan/plan.h"

struct numbering {
    struct module *module;
    struct prover *prover;
    uint64_t *versions; /* by buffer */
    uint64_t clock;
    bool *is_open; /* by block: the scan is inside it */
    struct string_set keys;
    index_list holds_in; /* by key: the block where it is known to hold; NONE for everywhere */
    struct pool pool;
};

static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    const uint64_t words[] = {hash, gk_hash(bytes, size)};
    return gk_hash(words, sizeof words);
}

static void bump_versions(struct numbering *n, const struct op *op)
{
    EACH_ACCESS(access, n->module, op)
        if (writes_buffer(access))
            n->versions[access->buffer] = ++n->clock;
    EACH_BODY(body, n->module, op)
        EACH(inner, n->module->blocks.items[*body].ops)
            bump_versions(n, inner);
}

/* Also makes the key the version of what the op writes, so equal ops give equal versions. */
static uint64_t key_of(struct numbering *n, const struct op *op)
{
    const struct module *module = n->module;
    uint64_t key = 0;
    if (op->expression) {
        const struct loop_nest *nest = &op->expression->nest;
        key =
            mix(nest->reduced, nest->space.extents, nest->space.rank * sizeof *nest->space.extents);
        key = mix(key, nest->space.lengths, nest->space.rank * sizeof(void *));
        key = mix(key, nest->nodes.items, nest->nodes.count * sizeof *nest->nodes.items);
    } else {
        key = mix(module->controls.items[op->control].flags,
                  &module->arguments.items[op->arguments.first + GKP_COUNT_ARGUMENT].index,
                  sizeof(uint32_t));
    }
    EACH_ACCESS(a, module, op) {
        if (a->buffer == NONE)
            continue;
        bool replaces = a->mode == WRITES && a->box == NONE && !a->uncertain;
        key = mix(key,
                  (uint64_t[]){replaces ? 0 : n->versions[a->buffer], a->layout, a->offset,
                               a->dynamic_offset, access_type(module, a)},
                  5 * sizeof(uint64_t));
    }
    EACH_ACCESS(a, module, op)
        if (writes_buffer(a))
            n->versions[a->buffer] = key;
    return key;
}

static bool is_redundant(struct numbering *n, uint32_t block, const struct op *check, uint64_t key)
{
    size_t i = add_to_set(&n->pool, &n->keys, (const char *)&key, sizeof key);
    if (i == n->holds_in.count) {
        POOL_PUSH(&n->pool, n->holds_in, always_holds(n->prover, check) ? NONE : block);
        return n->holds_in.items[i] == NONE;
    }
    if (n->holds_in.items[i] == NONE || n->is_open[n->holds_in.items[i]])
        return true;
    n->holds_in.items[i] = block;
    return false;
}

static void number_block(struct numbering *n, uint32_t number)
{
    const struct block *block = &n->module->blocks.items[number];
    n->is_open[number] = true;
    for (size_t i = 0, first = 0; i < block->ops.count; i++) {
        const struct op *op = &block->ops.items[i];
        if (op->role == PRECONDITION) {
            uint64_t key = key_of(n, op);
            if (op->kind != CHECK_OP)
                continue;
            /* A precondition with a branch undoes swaps before it fails, so it must not be
             * moved. */
            enum op_role role = i > first && op[-1].kind == BRANCH_OP ? ORDINARY : PRECONDITION;
            role = is_redundant(n, number, op, key) ? REDUNDANT : role;
            for (size_t k = first; k <= i; k++)
                block->ops.items[k].role = role;
        } else {
            if (op->kind == LOOP_OP)
                bump_versions(n, op);
            EACH_BODY(body, n->module, op)
                number_block(n, *body);
            bump_versions(n, op);
        }
        first = i + 1;
    }
    n->is_open[number] = false;
}

void drop_redundant_preconditions(struct module *module)
{
    if (!has_role(module, PRECONDITION))
        return;
    struct numbering n = {.module = module};
    n.prover = new_prover(module, &n.pool);
    n.versions = POOL_ARRAY(&n.pool, uint64_t, module->buffers.count);
    n.is_open = POOL_ARRAY(&n.pool, bool, module->blocks.count);
    for (size_t i = 0; i < module->buffers.count; i++)
        n.versions[i] = ++n.clock;
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        number_block(&n, entry);
    EACH(block, module->blocks) {
        size_t kept = 0;
        EACH(op, block->ops)
            if (op->role != REDUNDANT)
                block->ops.items[kept++] = *op;
        block->ops.count = kept;
    }
    order_blocks(module, true); /* a precondition may have had a branch */
    pool_free(&n.pool);
}
