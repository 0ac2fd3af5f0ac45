/* Chooses what to fuse. Each op looks for partners among the next few, and the ops between them are
 * put before or after the fused one, as their dependencies allow. */
#include "compiler/loop/fuse.h"

enum { WINDOW = 48, MOST_ROUNDS = 4, MOST_NAMES = 4 };

struct slot {
    struct op op;
    struct piece *piece; /* or NULL */
    bool is_changed, is_gone;
};

struct fuser {
    struct graph *graph;
    const struct machine *machine;
    bool across_statements, takes_moves, has_fused;
    uint32_t *readers, *writers; /* by buffer: the accesses of all blocks */
    VECTOR(struct slot) slots;
};

static const struct access *accesses_of(const struct fuser *u, const struct slot *slot,
                                        size_t *count)
{
    *count = slot->piece ? slot->piece->operands.count : slot->op.accesses.count;
    return slot->piece ? slot->piece->operands.items : op_access(u->graph, &slot->op, 0);
}

static void count_uses(struct fuser *u, const struct access *accesses, size_t count, int change)
{
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!touches(access))
            continue;
        u->readers[access->buffer] += access->mode & GKP_READ ? change : 0;
        u->writers[access->buffer] += access->mode & GKP_WRITE ? change : 0;
    }
}

static void count_piece(struct fuser *u, const struct piece *piece, int change)
{
    count_uses(u, piece->operands.items, piece->operands.count, change);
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
            if (((x->mode | y->mode) & GKP_WRITE) && touches(y) && accesses_overlap(u->graph, x, y))
                return true;
    return false;
}

static bool may_join(const struct fuser *u, const struct slot *a, const struct slot *b)
{
    return a->piece && b->piece && !(a->piece->is_move && b->piece->is_move) &&
           a->op.location == b->op.location &&
           (u->across_statements || (a->op.expression && b->op.expression &&
                                     a->op.expression->statement == b->op.expression->statement));
}

static double time_of(const struct fuser *u, const struct piece *piece)
{
    return time_of_piece(u->graph, u->machine, piece);
}

static void replace_piece(struct fuser *u, struct slot *slot, struct piece *piece)
{
    count_piece(u, slot->piece, -1);
    piece_free(slot->piece);
    slot->piece = piece;
    slot->is_gone = !piece;
    slot->is_changed = u->has_fused = true;
    if (piece)
        count_piece(u, piece, 1);
}

/* Drops its stores to temporaries that nothing would read once it stood for the other two. */
static void drop_unread(struct fuser *u, struct piece *made, const struct piece *a,
                        const struct piece *b)
{
    count_piece(u, a, -1);
    count_piece(u, b, -1);
    count_piece(u, made, 1);
    EACH(node, made->formula.nodes) {
        uint32_t buffer =
            node->operation == OP_STORE ? made->operands.items[node->source].buffer : NONE;
        if (buffer != NONE && u->graph->buffers.items[buffer].kind == KIND_TEMP &&
            !u->readers[buffer])
            drop_store(node);
    }
    count_piece(u, made, -1);
    count_piece(u, a, 1);
    count_piece(u, b, 1);
    tidy_piece(u->graph, made);
}

/* Of the ops after one, those that must follow it, as far as they have been looked at. */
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
    if (!have_one_space(&a->piece->formula, &b->piece->formula))
        return false;
    while (++f->known < b - a)
        f->follows[f->known] =
            follows_a_follower(u, a, a + f->known, f) || conflict(u, a, a + f->known);
    f->known--;
    struct piece *made =
        follows_a_follower(u, a, b, f) ? NULL : merge_pieces(u->graph, a->piece, b->piece);
    if (made)
        drop_unread(u, made, a->piece, b->piece);
    if (!made || made->formula.nodes.count == 0 || !is_sound(u->graph, made) ||
        time_of(u, made) >= time_of(u, a->piece) + time_of(u, b->piece)) {
        piece_free(made);
        return false;
    }
    struct slot merged = *a, later[WINDOW], *next = a;
    size_t count = 0;
    merged.op.is_placed |= b->op.is_placed;
    replace_piece(u, &merged, made);
    replace_piece(u, b, NULL);
    *next++ = *b;
    for (struct slot *between = a + 1; between < b; between++)
        *(f->follows[between - a] ? &later[count++] : next++) = *between;
    *next++ = merged;
    memcpy(next, later, count * sizeof *later);
    return true;
}

enum merger { EPILOGUES, SHARING_MUCH, SHARING_ANY };

/* Such as a loop's counter. It can ride with any op, and make none wait. */
static bool is_aside(const struct fuser *u, const struct slot *slot)
{
    if (element_count(&slot->piece->formula.space) != 1 || u->slots.count > WINDOW)
        return false;
    EACH(other, u->slots)
        if (other != slot && conflict(u, other, slot))
            return false;
    return true;
}

static bool is_wanted(const struct fuser *u, const struct slot *first, const struct slot *second,
                      enum merger merger)
{
    const struct piece *a = first->piece, *b = second->piece;
    int64_t points = element_count(&b->formula.space);
    bool is_epilogue =
        a->formula.reduced && !b->formula.reduced && points == count_points(&a->formula, false);
    if (is_epilogue != (merger == EPILOGUES))
        return false;
    EACH(x, a->operands)
        EACH(y, b->operands)
            if (accesses_overlap(u->graph, x, y) &&
                (merger != SHARING_MUCH ||
                 2 * MIN(count_elements(u->graph, x), count_elements(u->graph, y)) >= points))
                return true;
    return is_epilogue && is_aside(u, second);
}

/* The gone op that a merge leaves takes the first one's slot, so the merged one is met again. */
static void merge_all(struct fuser *u, enum merger merger)
{
    struct slot *end = u->slots.items + u->slots.count;
    for (struct slot *a = u->slots.items; a < end; a++) {
        struct followers followers = {0};
        for (struct slot *b = a + 1; a->piece && b < end && b <= a + WINDOW; b++)
            if (may_join(u, a, b) && is_wanted(u, a, b, merger) &&
                try_to_merge(u, a, b, &followers))
                break;
    }
}

/* The temporary that it alone writes, all of it and in order, if that is all that it does. */
static uint32_t sole_result(const struct fuser *u, const struct piece *piece)
{
    const struct formula *f = &piece->formula;
    const struct node *store = &f->nodes.items[f->nodes.count - 1];
    const struct access *result = &piece->operands.items[store->source];
    struct walk dense = dense_walk(&f->space);
    EACH(node, f->nodes)
        if (node->operation == OP_STORE && node != store)
            return NONE;
    return !f->reduced && u->graph->buffers.items[result->buffer].kind == KIND_TEMP &&
                   result->box == NONE && result->mode == GKP_WRITE &&
                   u->writers[result->buffer] == 1 &&
                   memcmp(&store->walk, &dense, sizeof dense) == 0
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
                           const struct piece *producer)
{
    size_t count;
    const struct access *accesses = accesses_of(u, slot, &count);
    for (size_t i = 0; !slot->is_gone && i < count; i++)
        EACH(input, producer->operands)
            if (touches(&accesses[i]) && (accesses[i].mode & GKP_WRITE) &&
                accesses_overlap(u->graph, input, &accesses[i]))
                return true;
    return false;
}

/* A gather's scattered loads are too dear to repeat in each reader. */
static bool has_gather(const struct piece *piece)
{
    EACH(node, piece->formula.nodes)
        if (is_gather(node))
            return true;
    return false;
}

/* A producer that stays can still share its first reader's launch. */
static double gain_of_merging(const struct fuser *u, const struct piece *a, const struct piece *b)
{
    struct piece *merged =
        have_one_space(&a->formula, &b->formula) ? merge_pieces(u->graph, a, b) : NULL;
    double gain = merged ? time_of(u, a) + time_of(u, b) - time_of(u, merged) : 0;
    piece_free(merged);
    return MAX(gain, 0);
}

/* Into all its readers, or none. */
static void try_to_inline(struct fuser *u, struct slot *producer, const struct slot *end)
{
    uint32_t result =
        producer->piece && !has_gather(producer->piece) ? sole_result(u, producer->piece) : NONE;
    if (result == NONE)
        return;
    struct piece *made[WINDOW + 1] = {0};
    uint32_t unmet = u->readers[result];
    double gain = time_of(u, producer->piece);
    for (struct slot *slot = producer + 1; unmet > 0 && slot < end && slot <= producer + WINDOW;
         slot++) {
        uint32_t reads = count_reads(u, slot, result);
        struct piece **own = &made[slot - producer];
        if (reads > 0 && !(may_join(u, producer, slot) &&
                           (*own = inline_piece(u->graph, producer->piece, slot->piece))))
            break;
        gain += reads > 0 ? time_of(u, slot->piece) - time_of(u, *own) : 0;
        if (reads > 0 && reads < unmet && unmet == u->readers[result])
            gain -= gain_of_merging(u, producer->piece, slot->piece);
        unmet -= reads;
        if (changes_inputs(u, slot, producer->piece))
            break;
    }
    bool pays = unmet == 0 && gain > 0;
    for (size_t i = 1; i <= WINDOW; i++)
        if (made[i] && pays)
            replace_piece(u, producer + i, made[i]);
        else
            piece_free(made[i]);
    if (pays)
        replace_piece(u, producer, NULL);
}

static void close_gaps(struct fuser *u)
{
    size_t count = 0;
    EACH(slot, u->slots)
        if (!slot->is_gone)
            u->slots.items[count++] = *slot;
    u->slots.count = count;
}

/* Those that it stores, each once. A value that the graph does not name is left out. */
static const char *name_piece(struct graph *graph, const struct piece *piece)
{
    const char *name = "", *own = NULL;
    unsigned count = 0;
    EACH(access, piece->operands) {
        bool is_new = access->mode & GKP_WRITE;
        for (const struct access *other = piece->operands.items; other < access; other++)
            is_new &= other->buffer != access->buffer || !(other->mode & GKP_WRITE);
        own = is_new ? graph->buffers.items[access->buffer].name : own;
        if (is_new && *own != '(' && count++ <= MOST_NAMES)
            name = pool_format(&graph->pool, "%s%s%s", name, *name ? "+" : "",
                               count > MOST_NAMES ? "..." : own);
    }
    return count ? name : own;
}

static struct op op_of_slot(struct graph *graph, const struct slot *slot)
{
    const struct piece *piece = slot->piece;
    struct op op = slot->op;
    if (!slot->is_changed)
        return op;
    struct array_op *expression = new_array_op(graph, &piece->formula, 0);
    expression->part_count = piece->is_move ? 0 : (uint32_t)piece->parts.count;
    expression->parts = memcpy(POOL_ARRAY(&graph->pool, struct fused_part, piece->parts.count),
                               piece->parts.items, piece->parts.count * sizeof(struct fused_part));
    op.tag = GKP_KERNEL;
    op.expression = expression;
    op.name = piece->is_move ? op.name : name_piece(graph, piece);
    op.arguments.count = 0;
    op.accesses =
        (struct gkp_range){(uint32_t)graph->accesses.count, (uint32_t)piece->operands.count};
    APPEND(graph->accesses, piece->operands.items, piece->operands.count);
    return op;
}

/* One-element arithmetic is best left with the reduction that it follows, and an op with the
 * partner that it shares the most with. */
static void fuse_block(struct fuser *u, struct block *block)
{
    u->slots.count = 0;
    EACH(op, block->ops)
        PUSH(u->slots, (struct slot){*op, .piece = piece_of_op(u->graph, op,
                                                               (uint32_t)(op - block->ops.items))});
    EACH(slot, u->slots)
        slot->is_changed = u->takes_moves && slot->piece && slot->piece->is_move;
    u->has_fused = true;
    for (int round = 0; u->has_fused && round < MOST_ROUNDS; round++) {
        u->has_fused = false;
        merge_all(u, EPILOGUES);
        close_gaps(u);
        EACH(slot, u->slots)
            try_to_inline(u, slot, u->slots.items + u->slots.count);
        for (enum merger merger = SHARING_MUCH; merger <= SHARING_ANY; merger++) {
            close_gaps(u);
            merge_all(u, merger);
        }
        close_gaps(u);
    }
    block->ops.count = 0;
    EACH(slot, u->slots) {
        block->ops.items[block->ops.count++] = op_of_slot(u->graph, slot);
        piece_free(slot->piece);
    }
}

void fuse_graph(struct graph *graph, const struct machine *machine, bool across_statements,
                bool takes_moves)
{
    struct fuser u = {graph,
                      machine,
                      across_statements,
                      takes_moves,
                      .readers = NEW_ARRAY(uint32_t, graph->buffers.count),
                      .writers = NEW_ARRAY(uint32_t, graph->buffers.count)};
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            count_uses(&u, op_access(graph, op, 0), own_accesses(op), 1);
    EACH(block, graph->blocks)
        fuse_block(&u, block);
    free(u.readers);
    free(u.writers);
    free(u.slots.items);
}
