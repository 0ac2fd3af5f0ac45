/* Greedy fusion within a window, so the time is linear. Each op looks for partners among the next
 * few, and fuses if the cost model says that it pays. The ops between the two move before or after
 * the fused one, as their dependencies require. */
#include "compiler/loop/fuse.h"

enum { WINDOW = 48, MOST_ROUNDS = 4 };

struct slot {
    struct op op;
    struct fusion_group *group; /* NULL if it cannot be fused */
    bool is_changed, is_gone;
};

struct fuser {
    struct module *module;
    const struct machine *machine;
    bool across_statements, takes_moves, has_fused;
    uint32_t *readers, *writers; /* by buffer: the accesses of all blocks */
    VECTOR(struct slot) slots;
};

static const struct access *accesses_of(const struct fuser *u, const struct slot *slot,
                                        size_t *count)
{
    *count = slot->group ? slot->group->operands.count : slot->op.accesses.count;
    return slot->group ? slot->group->operands.items : op_access(u->module, &slot->op, 0);
}

static void count_uses(struct fuser *u, const struct access *accesses, size_t count, int change)
{
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!touches(access))
            continue;
        u->readers[access->buffer] += access->mode & READS ? change : 0;
        u->writers[access->buffer] += access->mode & WRITES ? change : 0;
    }
}

static void count_group(struct fuser *u, const struct fusion_group *group, int change)
{
    count_uses(u, group->operands.items, group->operands.count, change);
}

/* Whether the two must keep their order. */
static bool conflict(const struct fuser *u, const struct slot *a, const struct slot *b)
{
    size_t first_count, second_count;
    const struct access *first = accesses_of(u, a, &first_count),
                        *second = accesses_of(u, b, &second_count);
    if (a->is_gone || b->is_gone || a->op.guards || (a->op.effect && b->op.effect))
        return !a->is_gone && !b->is_gone;
    for (const struct access *x = first; x < first + first_count; x++)
        for (const struct access *y = second; touches(x) && y < second + second_count; y++)
            if (((x->mode | y->mode) & WRITES) && touches(y) && accesses_overlap(u->module, x, y))
                return true;
    return false;
}

static bool may_join(const struct fuser *u, const struct slot *a, const struct slot *b)
{
    return a->group && b->group && !(a->group->is_move && b->group->is_move) &&
           a->op.place == b->op.place &&
           (u->across_statements || (a->op.expression && b->op.expression &&
                                     a->op.expression->statement == b->op.expression->statement));
}

static double time_of(const struct fuser *u, const struct fusion_group *group)
{
    return time_of_group(u->module, u->machine, group);
}

static void replace_group(struct fuser *u, struct slot *slot, struct fusion_group *group)
{
    count_group(u, slot->group, -1);
    group_free(slot->group);
    slot->group = group;
    slot->is_gone = !group;
    slot->is_changed = u->has_fused = true;
    if (group)
        count_group(u, group, 1);
}

/* Drops the stores of `made` to temporaries that nothing would read once it replaced `a` and `b`.
 */
static void drop_unread(struct fuser *u, struct fusion_group *made, const struct fusion_group *a,
                        const struct fusion_group *b)
{
    count_group(u, a, -1);
    count_group(u, b, -1);
    count_group(u, made, 1);
    EACH(node, made->nest.nodes) {
        uint32_t buffer =
            node->operation == OP_STORE ? made->operands.items[node->source].buffer : NONE;
        if (buffer != NONE && u->module->buffers.items[buffer].kind == KIND_TEMP &&
            !u->readers[buffer])
            drop_store(node);
    }
    count_group(u, made, -1);
    count_group(u, a, 1);
    count_group(u, b, 1);
    tidy_group(u->module, made);
}

/* Which of the ops after a given one depend on it. The first `known` have been looked at. */
struct followers {
    ptrdiff_t known;
    bool follows[WINDOW + 1];
};

static bool follows_a_follower(const struct fuser *u, const struct slot *a, const struct slot *b,
                               const struct followers *f)
{
    for (const struct slot *between = b - 1; between > a; between--)
        if (between->op.guards || (f->follows[between - a] && conflict(u, between, b)))
            return true;
    return false;
}

static bool try_to_merge(struct fuser *u, struct slot *a, struct slot *b, struct followers *f)
{
    if (!have_one_space(&a->group->nest, &b->group->nest))
        return false;
    while (++f->known < b - a)
        f->follows[f->known] =
            follows_a_follower(u, a, a + f->known, f) || conflict(u, a, a + f->known);
    f->known--;
    struct fusion_group *made =
        follows_a_follower(u, a, b, f) ? NULL : merge_groups(u->module, a->group, b->group);
    if (made)
        drop_unread(u, made, a->group, b->group);
    if (!made || made->nest.nodes.count == 0 || !is_legal(u->module, made) ||
        time_of(u, made) >= time_of(u, a->group) + time_of(u, b->group)) {
        group_free(made);
        return false;
    }
    struct slot merged = *a, later[WINDOW], *next = a;
    size_t count = 0;
    merged.op.is_placed |= b->op.is_placed;
    replace_group(u, &merged, made);
    replace_group(u, b, NULL);
    *next++ = *b;
    for (struct slot *between = a + 1; between < b; between++)
        *(f->follows[between - a] ? &later[count++] : next++) = *between;
    *next++ = merged;
    memcpy(next, later, count * sizeof *later);
    return true;
}

enum criterion { EPILOGUES, SHARING_MUCH, SHARING_ANY };

/* Whether it computes one element and conflicts with no other op, like a loop's counter. It can
 * then join any op without making another wait. */
static bool is_independent_scalar(const struct fuser *u, const struct slot *slot)
{
    if (element_count(&slot->group->nest.space) != 1 || u->slots.count > WINDOW)
        return false;
    EACH(other, u->slots)
        if (other != slot && conflict(u, other, slot))
            return false;
    return true;
}

static bool is_wanted(const struct fuser *u, const struct slot *first, const struct slot *second,
                      enum criterion criterion)
{
    const struct fusion_group *a = first->group, *b = second->group;
    int64_t points = element_count(&b->nest.space);
    bool is_epilogue =
        a->nest.reduced && !b->nest.reduced && points == count_points(&a->nest, false);
    if (is_epilogue != (criterion == EPILOGUES))
        return false;
    EACH(x, a->operands)
        EACH(y, b->operands)
            if (accesses_overlap(u->module, x, y) &&
                (criterion != SHARING_MUCH ||
                 2 * MIN(count_elements(u->module, x), count_elements(u->module, y)) >= points))
                return true;
    return is_epilogue && is_independent_scalar(u, second);
}

/* A merge leaves an empty slot where the first op was, so the loop meets the merged op again. */
static void merge_all(struct fuser *u, enum criterion criterion)
{
    struct slot *end = u->slots.items + u->slots.count;
    for (struct slot *a = u->slots.items; a < end; a++) {
        struct followers followers = {0};
        for (struct slot *b = a + 1; a->group && b < end && b <= a + WINDOW; b++)
            if (may_join(u, a, b) && is_wanted(u, a, b, criterion) &&
                try_to_merge(u, a, b, &followers))
                break;
    }
}

/* The group's only result, if that is a temporary that it alone writes, whole and in order; else
 * NONE. */
static uint32_t sole_result(const struct fuser *u, const struct fusion_group *group)
{
    const struct loop_nest *f = &group->nest;
    const struct node *store = sole_store(group);
    if (!store)
        return NONE;
    const struct access *result = &group->operands.items[store->source];
    struct index_map dense = dense_map(&f->space);
    dense.array = store->map.array;
    return u->module->buffers.items[result->buffer].kind == KIND_TEMP && result->box == NONE &&
                   result->mode == WRITES && u->writers[result->buffer] == 1 &&
                   memcmp(&store->map, &dense, sizeof dense) == 0
               ? result->buffer
               : NONE;
}

static uint32_t count_reads(const struct fuser *u, const struct slot *slot, uint32_t buffer)
{
    size_t count, reads = 0;
    const struct access *accesses = accesses_of(u, slot, &count);
    for (size_t i = 0; !slot->is_gone && i < count; i++)
        reads += accesses[i].buffer == buffer;
    return (uint32_t)reads;
}

static bool changes_inputs(const struct fuser *u, const struct slot *slot,
                           const struct fusion_group *producer)
{
    size_t count;
    const struct access *accesses = accesses_of(u, slot, &count);
    for (size_t i = 0; !slot->is_gone && i < count; i++)
        EACH(input, producer->operands)
            if (touches(&accesses[i]) && (accesses[i].mode & WRITES) &&
                accesses_overlap(u->module, input, &accesses[i]))
                return true;
    return false;
}

/* A gather's scattered loads cost too much to repeat in each reader. */
static bool has_gather(const struct fusion_group *group)
{
    EACH(node, group->nest.nodes)
        if (is_gather(node))
            return true;
    return false;
}

/* Inlining must beat the alternative: merging the producer with its first reader. */
static double gain_of_merging(const struct fuser *u, const struct fusion_group *a,
                              const struct fusion_group *b)
{
    struct fusion_group *merged =
        have_one_space(&a->nest, &b->nest) ? merge_groups(u->module, a, b) : NULL;
    double gain = merged ? time_of(u, a) + time_of(u, b) - time_of(u, merged) : 0;
    group_free(merged);
    return MAX(gain, 0);
}

/* Inlines a producer into all of its readers, or into none. */
static void try_to_inline(struct fuser *u, struct slot *producer, const struct slot *end)
{
    uint32_t result =
        producer->group && !has_gather(producer->group) ? sole_result(u, producer->group) : NONE;
    if (result == NONE)
        return;
    struct fusion_group *made[WINDOW + 1] = {0};
    uint32_t unmet = u->readers[result];
    double gain = time_of(u, producer->group);
    for (struct slot *slot = producer + 1; unmet > 0 && slot < end && slot <= producer + WINDOW;
         slot++) {
        uint32_t reads = count_reads(u, slot, result);
        struct fusion_group **own = &made[slot - producer];
        if (reads > 0 && !(may_join(u, producer, slot) &&
                           (*own = inline_group(u->module, producer->group, slot->group))))
            break;
        gain += reads > 0 ? time_of(u, slot->group) - time_of(u, *own) : 0;
        if (reads > 0 && reads < unmet && unmet == u->readers[result])
            gain -= gain_of_merging(u, producer->group, slot->group);
        unmet -= reads;
        if (changes_inputs(u, slot, producer->group))
            break;
    }
    bool pays = unmet == 0 && gain > 0;
    for (size_t i = 1; i <= WINDOW; i++)
        if (made[i] && pays)
            replace_group(u, producer + i, made[i]);
        else
            group_free(made[i]);
    if (pays)
        replace_group(u, producer, NULL);
}

/* Whether it makes far more than it reads, as the differences of all pairs of points do. */
static bool is_outer(const struct fuser *u, const struct fusion_group *group)
{
    enum { GROWTH = 16 };
    int64_t read = 0;
    EACH(access, group->operands)
        read += access->mode & READS ? count_elements(u->module, access) : 0;
    return read > 0 && read < element_count(&group->nest.space) / GROWTH;
}

static void close_gaps(struct fuser *u)
{
    size_t count = 0;
    EACH(slot, u->slots)
        if (!slot->is_gone)
            u->slots.items[count++] = *slot;
    u->slots.count = count;
}

static struct op op_of_slot(struct module *module, const struct slot *slot)
{
    const struct fusion_group *group = slot->group;
    struct op op = slot->op;
    if (!slot->is_changed)
        return op;
    struct array_op *expression = give_group_to_op(module, group, &op);
    expression->part_count = group->is_move ? 0 : (uint32_t)group->parts.count;
    expression->parts =
        memcpy(POOL_ARRAY(&module->context->pool, struct fused_part, group->parts.count),
               group->parts.items, group->parts.count * sizeof(struct fused_part));
    op.name = group->is_move ? op.name : name_results(module, &group->operands);
    return op;
}

/* The order matters: arithmetic on a reduction's result is best fused with that reduction, and any
 * other op with the partner that it shares the most data with. An outer product goes first, since
 * an epilogue that overwrites its inputs would make it be stored. */
static void fuse_block(struct fuser *u, struct block *block)
{
    u->slots.count = 0;
    EACH(op, block->ops)
        PUSH(u->slots, (struct slot){*op, .group = group_of_op(u->module, op,
                                                               (uint32_t)(op - block->ops.items))});
    EACH(slot, u->slots)
        slot->is_changed =
            slot->group &&
            (slot->group->is_move ? u->takes_moves
                                  : unroll_short_reduction(u->module, &slot->group->nest));
    EACH(slot, u->slots)
        if (slot->group && is_outer(u, slot->group))
            try_to_inline(u, slot, u->slots.items + u->slots.count);
    close_gaps(u);
    u->has_fused = true;
    for (int round = 0; u->has_fused && round < MOST_ROUNDS; round++) {
        u->has_fused = false;
        merge_all(u, EPILOGUES);
        close_gaps(u);
        EACH(slot, u->slots)
            try_to_inline(u, slot, u->slots.items + u->slots.count);
        for (enum criterion criterion = SHARING_MUCH; criterion <= SHARING_ANY; criterion++) {
            close_gaps(u);
            merge_all(u, criterion);
        }
        close_gaps(u);
    }
    block->ops.count = 0;
    EACH(slot, u->slots) {
        block->ops.items[block->ops.count++] = op_of_slot(u->module, slot);
        group_free(slot->group);
    }
}

void fuse_module(struct module *module, const struct machine *machine, bool across_statements,
                 bool takes_moves)
{
    struct fuser u = {module,
                      machine,
                      across_statements,
                      takes_moves,
                      .readers = NEW_ARRAY(uint32_t, module->buffers.count),
                      .writers = NEW_ARRAY(uint32_t, module->buffers.count)};
    EACH(block, module->blocks)
        EACH(op, block->ops)
            count_uses(&u, op_access(module, op, 0), own_accesses(op), 1);
    EACH(block, module->blocks)
        fuse_block(&u, block);
    free(u.readers);
    free(u.writers);
    free(u.slots.items);
}
