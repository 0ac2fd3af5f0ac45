/* Interval arithmetic on the integers of formulas, to show that a check cannot fail.
 *
 * A formula is first evaluated once for its whole space, with a range for each load and index. If
 * that decides nothing and it reads only constants, it is evaluated at each point, where the ranges
 * are single numbers. */
#include "compiler/depend/checks.h"
#include "compiler/graph/ranges.h"
#include "compiler/tensors/tensor_values.h"

enum { DEEPEST = 8, MOST_POINTS = 1 << 30, MOST_POINTS_WITHOUT_DATA = 1 << 22 };

__extension__ typedef __int128 wide;
struct range {
    wide least, most;
};

struct contents {
    const struct op *writer; /* the last, if that is an expression */
    uint32_t writes;
    bool has_range;
    struct range range;
    const unsigned char *bytes; /* of a constant */
};

struct prover {
    struct graph *graph;
    struct contents *buffers;
    struct pool pool;
};

/* Floats are not followed. They get a range that no operation narrows to less than its type's. */
static struct range range_of_type(gkrt_type type)
{
    wide count = (wide)1 << 8 * MIN(gk_types[type].size, 8);
    if (type == GKRT_BOOL)
        return (struct range){0, 1};
    return gk_types[type].type_class == GK_UNSIGNED ? (struct range){0, count - 1}
                                                    : (struct range){-count / 2, count / 2 - 1};
}

static struct range hull(struct range a, struct range b)
{
    return (struct range){MIN(a.least, b.least), MAX(a.most, b.most)};
}

static struct range point(wide value)
{
    return (struct range){value, value};
}

static bool is_point(struct range r)
{
    return r.least == r.most;
}

static struct range truth(bool always, bool possibly)
{
    return (struct range){always, possibly};
}

static struct range multiply(struct range a, struct range b, struct range unknown)
{
    wide corners[4];
    for (int i = 0; i < 4; i++)
        if (__builtin_mul_overflow(i & 1 ? a.most : a.least, i & 2 ? b.most : b.least, &corners[i]))
            return unknown;
    return hull(hull(point(corners[0]), point(corners[1])),
                hull(point(corners[2]), point(corners[3])));
}

static wide floor_divide(wide a, wide b)
{
    return a / b - (a % b < 0);
}

/* The caller sees to results that wrap. */
static struct range apply(const struct node *node, struct range a, struct range b, struct range c)
{
    struct range unknown = range_of_type(node->type);
    bool is_bool = node->type == GKRT_BOOL, are_points = is_point(a) && is_point(b);
    bool may_be_equal = a.least <= b.most && b.least <= a.most;
    switch (node->operation) {
    case OP_ADD:
        return (struct range){a.least + b.least, a.most + b.most};
    case OP_SUBTRACT:
        return (struct range){a.least - b.most, a.most - b.least};
    case OP_NEGATIVE:
        return (struct range){-a.most, -a.least};
    case OP_MULTIPLY:
        return multiply(a, b, unknown);
    case OP_FLOOR_DIVIDE:
        return is_point(b) && b.least > 0
                   ? (struct range){floor_divide(a.least, b.least), floor_divide(a.most, b.least)}
                   : unknown;
    case OP_REMAINDER:
        return b.least <= 0 ? unknown
               : are_points ? point(a.least - floor_divide(a.least, b.least) * b.least)
                            : (struct range){0, b.most - 1};
    case OP_MINIMUM:
        return (struct range){MIN(a.least, b.least), MIN(a.most, b.most)};
    case OP_MAXIMUM:
        return (struct range){MAX(a.least, b.least), MAX(a.most, b.most)};
    case OP_AND:
        if (is_bool || are_points)
            return (struct range){a.least & b.least, a.most & b.most};
        return a.least >= 0 || b.least >= 0 ? (struct range){0, a.least >= 0 ? a.most : b.most}
                                            : unknown;
    case OP_OR:
        return is_bool || are_points ? (struct range){a.least | b.least, a.most | b.most} : unknown;
    case OP_INVERT:
        return is_bool ? truth(!a.most, !a.least) : (struct range){~a.most, ~a.least};
    case OP_EQUAL:
        return truth(are_points && may_be_equal, may_be_equal);
    case OP_NOT_EQUAL:
        return truth(!may_be_equal, !are_points || !may_be_equal);
    case OP_LESS:
        return truth(a.most < b.least, a.least < b.most);
    case OP_LESS_EQUAL:
        return truth(a.most <= b.least, a.least <= b.most);
    case OP_GREATER:
        return truth(a.least > b.most, a.most > b.least);
    case OP_GREATER_EQUAL:
        return truth(a.least >= b.most, a.most >= b.least);
    case OP_CAST:
        return is_bool ? truth(a.least > 0 || a.most < 0, a.least || a.most) : a;
    case OP_BOUND:
        return a.least >= 0 && a.most < node->bits ? a : (struct range){0, node->bits - 1};
    case OP_WHERE:
        return a.least ? b : a.most ? hull(b, c) : c;
    case OP_STORE:
        return a;
    default:
        return unknown;
    }
}

static const unsigned char *bytes_of_constant(struct prover *p, uint32_t number)
{
    const struct buffer *buffer = &p->graph->buffers.items[number];
    const struct stored_tensor *stored = buffer->origin ? buffer->origin->stored : NULL;
    struct contents *known = &p->buffers[number];
    if (known->bytes || buffer->kind != GKRT_KIND_CONST || !gk_is_integral(buffer->type))
        return known->bytes;
    if (stored && needs_conversion(stored, buffer->type)) {
        unsigned char *copy = pool_allocate(&p->pool, buffer->size, 1);
        copy_elements(stored, buffer->type, copy);
        return known->bytes = copy;
    }
    return known->bytes = stored ? stored->bytes : buffer->data;
}

static wide read_element(const unsigned char *bytes, gkrt_type type, int64_t index)
{
    struct range all = range_of_type(type);
    uint64_t bits = 0;
    memcpy(&bits, bytes + index * gk_types[type].size, gk_types[type].size);
    return type == GKRT_BOOL ? bits != 0 : bits > all.most ? bits + 2 * all.least : bits;
}

static struct range range_of_buffer(struct prover *p, uint32_t number, unsigned depth);

struct evaluation {
    struct prover *prover;
    const struct op *op;
    const int64_t *position; /* in the space, or NULL for all of it */
    unsigned depth;
    struct range *ranges; /* by node */
};

static struct range range_of_walk(const struct evaluation *v, const struct walk *walk)
{
    const struct shape *space = &v->op->expression->formula.space;
    int64_t reach[2] = {walk->offset};
    if (!v->position) {
        find_reach(walk, space, reach);
        return (struct range){reach[0], reach[1]};
    }
    for (uint32_t axis = 0; axis < space->rank; axis++)
        reach[0] += v->position[axis] * walk->steps[axis];
    return point(reach[0]);
}

static struct range evaluate_node(const struct evaluation *v, const struct node *node)
{
    const struct node *nodes = v->op->expression->formula.nodes.items;
    struct range in[3] = {0}, unknown = range_of_type(node->type);
    bool is_followed = gk_is_integral(node->type);
    for (uint32_t i = 0; i < node->input_count; i++) {
        in[i] = v->ranges[node->inputs[i]];
        is_followed &= gk_is_integral(nodes[node->inputs[i]].type);
    }
    if (node->operation == OP_REDUCE && node->bits == OP_ARGMAX)
        return v->position ? unknown : in[1];
    if (!is_followed)
        return unknown;
    switch (node->operation) {
    case OP_CONSTANT:
        return point(read_element((const unsigned char *)&node->bits, node->type, 0));
    case OP_VALUE: {
        struct interval values = range_of(v->prover->graph, (uint32_t)node->source);
        /* A u64 may be more than an interval can say. */
        return values.most == INT64_MAX ? unknown : (struct range){values.least, values.most};
    }
    case OP_INDEX:
        return range_of_walk(v, &node->walk);
    case OP_LOAD: {
        const struct access *access = op_access(v->prover->graph, v->op, (uint32_t)node->source);
        const unsigned char *bytes =
            access->buffer == NONE ? NULL : bytes_of_constant(v->prover, access->buffer);
        struct range at = range_of_walk(v, &node->walk);
        if (bytes && access->shift == NONE && is_point(at) && is_point(in[0]))
            return point(read_element(bytes, node->type,
                                      (int64_t)(access->offset + at.least + in[0].least)));
        return access->buffer == NONE ? unknown
                                      : range_of_buffer(v->prover, access->buffer, v->depth + 1);
    }
    case OP_REDUCE: /* each of these gives one of its operands */
        return node->bits == OP_MINIMUM || node->bits == OP_MAXIMUM ||
                       (node->type == GKRT_BOOL && (node->bits == OP_AND || node->bits == OP_OR))
                   ? in[0]
                   : unknown;
    default:
        return apply(node, in[0], in[1], in[2]);
    }
}

/* What the op stores, which is its last node. */
static struct range evaluate(const struct evaluation *v)
{
    const struct formula *f = &v->op->expression->formula;
    for (size_t i = 0; i < f->nodes.count; i++) {
        struct range r = evaluate_node(v, &f->nodes.items[i]),
                     all = range_of_type(f->nodes.items[i].type);
        v->ranges[i] = r.least < all.least || r.most > all.most ? all : r;
    }
    return v->ranges[f->nodes.count - 1];
}

static bool is_worth_enumerating(struct prover *p, const struct op *op)
{
    bool has_data = false;
    EACH(node, op->expression->formula.nodes) {
        uint32_t buffer = node->operation == OP_LOAD
                              ? op_access(p->graph, op, (uint32_t)node->source)->buffer
                              : NONE;
        if (buffer != NONE && !bytes_of_constant(p, buffer))
            return false;
        has_data |= buffer != NONE;
    }
    return element_count(&op->expression->formula.space) <=
           (has_data ? MOST_POINTS : MOST_POINTS_WITHOUT_DATA);
}

static struct range range_of_result(struct prover *p, const struct op *op, unsigned depth)
{
    const struct formula *f = &op->expression->formula;
    int64_t position[GKRT_MAX_RANK] = {0};
    struct evaluation v = {p, op, NULL, depth, NEW_ARRAY(struct range, f->nodes.count)};
    struct range whole = evaluate(&v), found = whole;
    if (!is_point(whole) && is_worth_enumerating(p, op)) {
        v.position = position;
        found = evaluate(&v);
        for (int64_t left = element_count(&f->space);
             --left > 0 && (found.least > whole.least || found.most < whole.most);) {
            for (uint32_t axis = f->space.rank - 1; ++position[axis] == f->space.extents[axis];)
                position[axis--] = 0;
            found = hull(found, evaluate(&v));
        }
    }
    free(v.ranges);
    return (struct range){MAX(found.least, whole.least), MIN(found.most, whole.most)};
}

static struct range range_of_buffer(struct prover *p, uint32_t number, unsigned depth)
{
    const struct buffer *buffer = &p->graph->buffers.items[number];
    struct contents *known = &p->buffers[number];
    const unsigned char *bytes = bytes_of_constant(p, number);
    if (known->has_range)
        return known->range;
    known->has_range = true;
    known->range = range_of_type(buffer->type);
    if (bytes && buffer->size > 0) {
        known->range = point(read_element(bytes, buffer->type, 0));
        for (int64_t i = 1; i < (int64_t)(buffer->size / gk_types[buffer->type].size); i++)
            known->range = hull(known->range, point(read_element(bytes, buffer->type, i)));
    } else if (known->writer && known->writes == 1 && buffer->kind == KIND_TEMP &&
               depth < DEEPEST) {
        known->range = range_of_result(p, known->writer, depth);
    }
    return known->range;
}

struct prover *new_prover(struct graph *graph)
{
    struct prover *p = NEW_ARRAY(struct prover, 1);
    *p = (struct prover){graph, NEW_ARRAY(struct contents, graph->buffers.count), {0}};
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            for (uint32_t i = 0; i < op->accesses.count; i++) {
                const struct access *access = op_access(graph, op, i);
                if (!writes_buffer(access))
                    continue;
                p->buffers[access->buffer].writes++;
                p->buffers[access->buffer].writer = op->expression ? op : NULL;
            }
    return p;
}

bool always_holds(struct prover *p, const struct op *check)
{
    const struct graph *graph = p->graph;
    uint32_t buffer = op_access(graph, check, 0)->buffer;
    if (range_of(p->graph, graph->arguments.items[check->arguments.first].index).least <= 0)
        return false;
    if (buffer == NONE || !gk_is_integral(graph->buffers.items[buffer].type))
        return buffer == NONE;
    struct range test = range_of_buffer(p, buffer, 0);
    return graph->controls.items[check->control].flags & GKP_CONTROL_NEGATED
               ? !test.least && !test.most
               : test.least > 0 || test.most < 0;
}

void prover_free(struct prover *p)
{
    pool_free(&p->pool);
    free(p->buffers);
    free(p);
}
