/* The two ways in which formulas become one. */
#include "compiler/loop/fuse.h"

static struct shape kept_shape(const struct formula *f)
{
    struct shape kept = {0};
    for (uint32_t axis = 0; axis < f->space.rank; axis++)
        if (!is_reduced(f, axis))
            kept.extents[kept.rank++] = f->space.extents[axis];
    return kept;
}

static struct node make_late(const struct formula *f, struct node node)
{
    struct walk given = node.walk;
    for (uint32_t axis = 0, kept = 0; axis < f->space.rank; axis++)
        node.walk.steps[axis] = is_reduced(f, axis) ? 0 : given.steps[kept++];
    node.is_late = true;
    return node;
}

/* The store among the first `count` nodes that is of just the elements that `node` is, or NONE.
 * `*clashes` is set if one has only some of them, or has them at other points. */
static uint32_t find_store(const struct graph *graph, const struct piece *piece, size_t count,
                           const struct access *access, const struct node *node, bool *clashes)
{
    uint32_t found = NONE;
    for (uint32_t i = 0; i < count; i++) {
        const struct node *store = &piece->formula.nodes.items[i];
        if (store->operation != OP_STORE ||
            !accesses_overlap(graph, &piece->operands.items[store->source], access))
            continue;
        found = i;
        *clashes |= !are_identical(&piece->operands.items[store->source], access) ||
                    is_gather(node) || store->is_late != node->is_late ||
                    memcmp(&store->walk, &node->walk, sizeof node->walk) != 0;
    }
    return found;
}

static struct piece *finish(const struct graph *graph, struct piece *made,
                            const struct piece *first, const struct piece *second, bool fails)
{
    tidy_piece(graph, made);
    if (fails || !is_sound(graph, made)) {
        piece_free(made);
        return NULL;
    }
    for (size_t i = 0, k = 0; i < first->parts.count || k < second->parts.count;) {
        uint32_t a = i < first->parts.count ? first->parts.items[i].position : NONE,
                 b = k < second->parts.count ? second->parts.items[k].position : NONE;
        PUSH(made->parts, a < b ? first->parts.items[i] : second->parts.items[k]);
        i += a <= b;
        k += b <= a;
    }
    return made;
}

static bool is_epilogue(const struct formula *a, const struct formula *b)
{
    struct shape kept = kept_shape(a);
    return a->reduced && !b->reduced && same_shape(&kept, &b->space);
}

bool have_one_space(const struct formula *a, const struct formula *b)
{
    return is_epilogue(a, b) || (same_shape(&a->space, &b->space) &&
                                 (!a->reduced || !b->reduced || a->reduced == b->reduced));
}

struct piece *merge_pieces(const struct graph *graph, const struct piece *first,
                           const struct piece *second)
{
    const struct formula *a = &first->formula, *b = &second->formula;
    bool is_late = is_epilogue(a, b), clashes = false;
    struct piece *made = new_piece(a->reduced ? a : b);
    uint32_t *numbers = NEW_ARRAY(uint32_t, MAX(a->nodes.count, b->nodes.count));
    for (size_t i = 0; i < a->nodes.count; i++)
        numbers[i] = take_node(made, first, a->nodes.items[i], numbers);
    size_t count = made->formula.nodes.count;
    index_list overwritten = {0};
    for (size_t i = 0; i < b->nodes.count; i++) {
        struct node node = is_late ? make_late(a, b->nodes.items[i]) : b->nodes.items[i];
        uint32_t store = touches_memory(&node)
                             ? find_store(graph, made, count, &second->operands.items[node.source],
                                          &node, &clashes)
                             : NONE;
        numbers[i] = store != NONE && node.operation == OP_LOAD
                         ? stored_value(made, made->formula.nodes.items[store])
                         : take_node(made, second, node, numbers);
        if (store != NONE && node.operation == OP_STORE && numbers[i] != store)
            PUSH(overwritten, store);
    }
    EACH(store, overwritten)
        drop_store(&made->formula.nodes.items[*store]);
    free(overwritten.items);
    free(numbers);
    return finish(graph, made, first, second, clashes);
}

/* NONE if the load's order through the result has no walk through the producer's operands. */
static uint32_t compute_load(struct piece *made, const struct piece *producer,
                             const struct access *access, const struct node *load)
{
    const struct formula *f = &producer->formula;
    struct walk route = load->walk;
    route.offset += (int64_t)access->offset;
    if (is_gather(load) || access->shift != NONE)
        return NONE;
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count), value = 0;
    for (size_t i = 0; value != NONE && i < f->nodes.count; i++) {
        struct node node = f->nodes.items[i];
        node.is_late = load->is_late;
        if (node.operation == OP_STORE) {
            node.inputs[0] = numbers[node.inputs[0]];
            value = stored_value(made, node);
        } else if (is_stationary(&node.walk) ||
                   reroute(&node.walk, &f->space, &route, &made->formula.space)) {
            numbers[i] = take_node(made, producer, node, numbers);
        } else {
            value = NONE;
        }
    }
    free(numbers);
    return value;
}

struct piece *inline_piece(const struct graph *graph, const struct piece *producer,
                           const struct piece *consumer)
{
    const struct formula *f = &consumer->formula;
    const struct node *result = &producer->formula.nodes.items[producer->formula.nodes.count - 1];
    struct piece *made = new_piece(f);
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count);
    bool fails = false;
    for (size_t i = 0; !fails && i < f->nodes.count; i++) {
        const struct node *node = &f->nodes.items[i];
        const struct access *access =
            node->operation == OP_LOAD ? &consumer->operands.items[node->source] : NULL;
        numbers[i] = access && access->buffer == producer->operands.items[result->source].buffer
                         ? compute_load(made, producer, access, node)
                         : take_node(made, consumer, *node, numbers);
        fails = numbers[i] == NONE || made->formula.nodes.count > MOST_NODES;
    }
    free(numbers);
    return finish(graph, made, producer, consumer, fails);
}
