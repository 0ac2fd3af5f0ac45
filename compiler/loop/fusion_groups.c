/* The pieces that fusion joins: made from ops, tidied, and tested for accesses that clash. */
#include "compiler/loop/fuse.h"

struct piece *new_piece(const struct formula *like)
{
    struct piece *piece = NEW_ARRAY(struct piece, 1);
    piece->formula = (struct formula){like->space, .reduced = like->reduced};
    return piece;
}

void piece_free(struct piece *piece)
{
    if (!piece)
        return;
    free(piece->formula.nodes.items);
    free(piece->operands.items);
    free(piece->parts.items);
    free(piece);
}

static struct node node_of_access(const struct graph *graph, const struct op *op, uint32_t i,
                                  enum operation operation, struct shape *space)
{
    const struct access *access = op_access(graph, op, i);
    gkrt_type type = graph->buffers.items[access->buffer].type;
    struct node node = {operation, working_type(type), operation == OP_STORE, .source = i,
                        .bits = type};
    *space = (struct shape){.rank = access->rank};
    for (uint32_t axis = 0; axis < access->rank; axis++) {
        space->extents[axis] = (int64_t)graph->axes.items[access->layout + axis].extent;
        node.walk.steps[axis] = (int64_t)graph->axes.items[access->layout + axis].stride;
    }
    return node;
}

static struct piece *piece_of_move(struct graph *graph, const struct op *op)
{
    struct piece *piece = new_piece(&(struct formula){0});
    struct formula *f = &piece->formula;
    struct node store = node_of_access(graph, op, 0, OP_STORE, &f->space);
    struct node value = {OP_VALUE, store.type,
                         .source = graph->arguments.items[op->arguments.first + 1].index,
                         .bits = store.bits};
    add_node(f, op->tag == GKP_COPY ? node_of_access(graph, op, 1, OP_LOAD, &f->space) : value);
    add_node(f, store);
    drop_unit_axes(f);
    piece->is_move = true;
    return piece;
}

struct piece *piece_of_op(struct graph *graph, const struct op *op, uint32_t position)
{
    struct piece *piece;
    if (op->expression) {
        const struct formula *f = &op->expression->formula;
        piece = new_piece(f);
        APPEND(piece->formula.nodes, f->nodes.items, f->nodes.count);
    } else if ((op->tag == GKP_COPY || op->tag == GKP_FILL) && op->bytes > 0) {
        piece = piece_of_move(graph, op);
    } else {
        return NULL;
    }
    APPEND(piece->operands, op_access(graph, op, 0), op->accesses.count);
    const struct node *store = &piece->formula.nodes.items[piece->formula.nodes.count - 1];
    const char *name = graph->buffers.items[piece->operands.items[store->source].buffer].name;
    PUSH(piece->parts, (struct fused_part){name, op->place, position});
    return piece;
}

bool are_identical(const struct access *a, const struct access *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->shift == b->shift &&
           a->rank == b->rank && a->layout == b->layout;
}

bool accesses_overlap(const struct graph *graph, const struct access *a, const struct access *b)
{
    if (a->buffer != b->buffer || a->box == NONE || b->box == NONE)
        return a->buffer == b->buffer;
    const int64_t *first = access_box(graph, a, NULL), *second = access_box(graph, b, NULL);
    for (size_t i = 0; i < 2 * (size_t)graph->buffers.items[a->buffer].rank; i += 2)
        if (MAX(first[i], second[i]) >= MIN(first[i + 1], second[i + 1]))
            return false;
    return true;
}

static uint32_t number_operand(struct piece *piece, const struct access *access)
{
    for (uint32_t i = 0; i < piece->operands.count; i++)
        if (are_identical(&piece->operands.items[i], access))
            return i;
    PUSH(piece->operands, *access);
    return (uint32_t)piece->operands.count - 1;
}

uint32_t take_node(struct piece *to, const struct piece *from, struct node node,
                   const uint32_t *numbers)
{
    for (uint32_t i = 0; i < node.input_count; i++)
        node.inputs[i] = numbers[node.inputs[i]];
    if (touches_memory(&node))
        node.source = number_operand(to, &from->operands.items[node.source]);
    return add_node(&to->formula, node);
}

uint32_t stored_value(struct piece *piece, struct node store)
{
    struct node rounding = {OP_ROUND,      GKRT_F32,          1,
                            store.is_late, {store.inputs[0]}, .bits = store.bits};
    return is_half((gkrt_type)store.bits) ? add_node(&piece->formula, rounding) : store.inputs[0];
}

void tidy_piece(const struct graph *graph, struct piece *piece)
{
    access_list before = piece->operands;
    piece->operands = (access_list){0};
    prune_nodes(&piece->formula);
    EACH(node, piece->formula.nodes) {
        if (touches_memory(node))
            node->source = number_operand(piece, &before.items[node->source]);
    }
    for (uint32_t i = 0; i < piece->operands.count; i++) {
        struct access *access = &piece->operands.items[i];
        access->mode = (uint8_t)mode_of_operand(&piece->formula, i, count_elements(graph, access));
    }
    free(before.items);
}

/* A whole reduction's late nodes run once, when all the early ones are over. */
static bool may_coexist(const struct formula *f, const struct node *store, const struct node *other)
{
    if (other->source != store->source || other->operation == OP_STORE)
        return false;
    if (store->is_late && is_whole_reduction(f))
        return true;
    return !is_gather(other) && other->is_late == store->is_late &&
           memcmp(&other->walk, &store->walk, sizeof store->walk) == 0;
}

bool is_sound(const struct graph *graph, const struct piece *piece)
{
    const struct formula *f = &piece->formula;
    unsigned reductions = 0;
    EACH(store, f->nodes) {
        reductions += store->operation == OP_REDUCE;
        if (store->operation != OP_STORE)
            continue;
        EACH(other, f->nodes)
            if (other != store && touches_memory(other) &&
                accesses_overlap(graph, &piece->operands.items[store->source],
                                 &piece->operands.items[other->source]) &&
                !may_coexist(f, store, other))
                return false;
    }
    return f->nodes.count <= MOST_NODES && piece->operands.count <= MOST_OPERANDS &&
           reductions <= MOST_REDUCTIONS && (reductions > 0) == (f->reduced != 0);
}
