/* Proves that checks cannot fail, by interval analysis of the integers in loop nests. It looks back
 * through temporaries that only one nest writes. It is conservative: a check that it cannot prove
 * stays for run time.
 *
 * A nest is first evaluated once for its whole space, with a range for each load and index. If that
 * gives no single value and the nest reads only constants, it is evaluated at each point. Points go
 * in batches, so that each node is decoded once for many.
 *
 * Many checks may read the same large constant, so all share a budget of points, which grows with
 * the number of nests and the size of the constants. */
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/checks.h"
#include "compiler/tensors/tensor_values.h"

enum { MAX_DEPTH = 8, MOST_POINTS = 1 << 30, MOST_POINTS_WITHOUT_DATA = 1 << 22 };
enum { FIRST_POINTS = 1 << 24, POINTS_PER_NEST = 1024, POINTS_PER_ELEMENT = 16, BATCH = 128 };

__extension__ typedef __int128 wide;
struct range {
    wide least, most;
};

struct buffer_info {
    const struct op *writer; /* the last writer, if that is a loop nest */
    uint32_t writes;
    bool has_range;
    struct range range;
    const unsigned char *bytes; /* of a constant */
};

struct prover {
    struct module *module;
    struct buffer_info *buffers;
    int64_t points_left;
    struct pool *pool;
};

/* Floats are not tracked. They get the range of a signed integer, which stands for any value. */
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

/* The result may be outside the type. The caller then widens it to `unknown`. */
static struct range apply(const struct node *node, struct range a, struct range b, struct range c,
                          struct range unknown)
{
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
        return a.least >= 0 && a.most < node->bits && node->input_count == 1
                   ? a
                   : (struct range){0, node->bits - 1};
    case OP_WHERE:
        return a.least ? b : a.most ? hull(b, c) : c;
    default:
        return unknown;
    }
}

/* What is known of a buffer's elements says nothing about their bytes as another type. */
static bool is_reinterpreted(const struct module *module, const struct access *access)
{
    return access_type(module, access) != module->buffers.items[access->buffer].type;
}

static const unsigned char *bytes_of_constant(struct prover *p, uint32_t number)
{
    const struct buffer *buffer = &p->module->buffers.items[number];
    const struct stored_tensor *stored = buffer->origin ? buffer->origin->stored : NULL;
    struct buffer_info *known = &p->buffers[number];
    if (known->bytes || buffer->kind != GKRT_KIND_CONST || !gk_is_integral(buffer->type) ||
        buffer->type != buffer->declared.type)
        return known->bytes;
    if (stored || buffer->data)
        p->points_left +=
            POINTS_PER_ELEMENT * (int64_t)(buffer->size / gk_types[buffer->type].size);
    if (stored && needs_conversion(stored, buffer->type)) {
        unsigned char *copy = pool_allocate(p->pool, buffer->size, 1);
        copy_elements(stored, buffer->type, copy);
        return known->bytes = copy;
    }
    return known->bytes = stored ? stored->bytes : buffer->data;
}

static inline wide read_element(const unsigned char *bytes, gkrt_type type, int64_t index)
{
    bool is_signed = gk_types[type].type_class != GK_UNSIGNED;
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (gk_types[type].size) {
    case 1:
        return type == GKRT_BOOL ? bytes[index] != 0
               : is_signed       ? (int8_t)bytes[index]
                                 : bytes[index];
    case 2:
        memcpy(&two, bytes + 2 * index, sizeof two);
        return is_signed ? (wide)(int16_t)two : two;
    case 4:
        memcpy(&four, bytes + 4 * index, sizeof four);
        return is_signed ? (wide)(int32_t)four : four;
    default:
        memcpy(&eight, bytes + 8 * index, sizeof eight);
        return is_signed ? (wide)(int64_t)eight : eight;
    }
}

static struct range range_of_buffer(struct prover *p, uint32_t number, unsigned depth);

struct evaluation {
    struct prover *prover;
    const struct op *op;
    unsigned depth;
    bool is_pointwise;               /* otherwise one range stands for the whole space */
    int64_t position[GKRT_MAX_RANK]; /* the first point of the batch */
    uint32_t axis;                   /* along which a batch runs */
    size_t count;                    /* of points in the batch */
    struct range *ranges;            /* by node and point */
};

static struct range *ranges_of(struct evaluation *v, size_t node)
{
    return v->ranges + node * v->count;
}

/* The map's range over the space, or its value at the batch's first point. */
static struct range range_of_map(const struct evaluation *v, const struct index_map *map)
{
    const struct shape *space = &v->op->expression->nest.space;
    int64_t bounds[2] = {map->offset};
    if (!v->is_pointwise) {
        index_map_bounds(map, space, bounds);
        /* A present offset may be nearer to 0. */
        return map->array ? (struct range){MIN(bounds[0] - map->offset, 0) + MIN(map->offset, 0),
                                           MAX(bounds[1] - map->offset, 0) + MAX(map->offset, 0)}
                          : (struct range){bounds[0], bounds[1]};
    }
    for (uint32_t axis = 0; axis < space->rank; axis++)
        bounds[0] += v->position[axis] * map->steps[axis];
    return point(bounds[0]);
}

static void fill(const struct evaluation *v, struct range *out, struct range value)
{
    for (size_t k = 0; k < v->count; k++)
        out[k] = value;
}

static void evaluate_load(struct evaluation *v, const struct node *node, struct range *out)
{
    const struct access *access = op_access(v->prover->module, v->op, (uint32_t)node->source);
    if (access->buffer == NONE || is_reinterpreted(v->prover->module, access)) {
        fill(v, out, range_of_type(node->type));
        return;
    }
    const unsigned char *bytes = bytes_of_constant(v->prover, access->buffer);
    const struct range *index = is_gather(node) ? ranges_of(v, node->inputs[0]) : NULL;
    struct range at = range_of_map(v, &node->map);
    bool is_known = bytes && access->dynamic_offset == NONE && !access->is_partial &&
                    !node->map.array && is_point(at);
    int64_t first = (int64_t)(access->offset + at.least), step = node->map.steps[v->axis];
    for (size_t k = 0; k < v->count; k++)
        out[k] = is_known && (!index || is_point(index[k]))
                     ? point(read_element(bytes, node->type,
                                          first + (int64_t)k * step +
                                              (index ? (int64_t)index[k].least : 0)))
                     : range_of_buffer(v->prover, access->buffer, v->depth + 1);
}

static struct range range_of_value(struct evaluation *v, const struct node *node)
{
    struct interval values = range_of(v->prover->module, (uint32_t)node->source);
    /* A u64 may be larger than an interval can express. */
    return values.most == INT64_MAX ? range_of_type(node->type)
                                    : (struct range){values.least, values.most};
}

static bool gives_an_operand(const struct node *node)
{
    return node->bits == OP_MINIMUM || node->bits == OP_MAXIMUM ||
           (node->type == GKRT_BOOL && (node->bits == OP_AND || node->bits == OP_OR));
}

static void evaluate_node(struct evaluation *v, const struct node *node, struct range *out)
{
    static const struct range zeros[BATCH];
    const struct node *nodes = v->op->expression->nest.nodes.items;
    const struct range *in[3] = {zeros, zeros, zeros}, unknown = range_of_type(node->type);
    bool is_tracked = gk_is_integral(node->type), reduces = node->operation == OP_REDUCE;
    for (uint32_t i = 0; i < node->input_count; i++) {
        in[i] = ranges_of(v, node->inputs[i]);
        is_tracked &= gk_is_integral(nodes[node->inputs[i]].type);
    }
    if (reduces && node->bits == OP_ARGMAX) {
        fill(v, out, v->is_pointwise ? unknown : *in[1]);
    } else if (!is_tracked || (reduces && !gives_an_operand(node))) {
        fill(v, out, unknown);
    } else if (reduces || node->operation == OP_STORE) {
        memcpy(out, in[0], v->count * sizeof *out);
        /* Of no elements, `all` gives true and `any` gives false. */
        for (size_t k = 0; reduces && node->type == GKRT_BOOL &&
                           varying_axes(&v->op->expression->nest.space) && k < v->count;
             k++)
            out[k] = hull(out[k], point(node->bits == OP_AND));
    } else if (node->operation == OP_CONSTANT) {
        fill(v, out, point(read_element((const unsigned char *)&node->bits, node->type, 0)));
    } else if (node->operation == OP_VALUE) {
        fill(v, out, range_of_value(v, node));
    } else if (node->operation == OP_INDEX) {
        out[0] = range_of_map(v, &node->map);
        for (size_t k = 1; k < v->count; k++)
            out[k] = point(out[k - 1].least + node->map.steps[v->axis]);
    } else if (node->operation == OP_LOAD) {
        evaluate_load(v, node, out);
    } else {
        for (size_t k = 0; k < v->count; k++)
            out[k] = apply(node, in[0][k], in[1][k], in[2][k], unknown);
    }
    for (size_t k = 0; k < v->count; k++)
        if (out[k].least < unknown.least || out[k].most > unknown.most)
            out[k] = unknown;
}

/* Returns the range of what the op stores. The store is the nest's last node. */
static struct range evaluate(struct evaluation *v)
{
    const struct loop_nest *nest = &v->op->expression->nest;
    for (size_t i = 0; i < nest->nodes.count; i++)
        evaluate_node(v, &nest->nodes.items[i], ranges_of(v, i));
    const struct range *stored = ranges_of(v, nest->nodes.count - 1);
    struct range all = stored[0];
    for (size_t k = 1; k < v->count; k++)
        all = hull(all, stored[k]);
    return all;
}

static bool is_worth_enumerating(struct prover *p, const struct op *op)
{
    bool has_data = false;
    EACH(node, op->expression->nest.nodes) {
        uint32_t buffer = node->operation == OP_LOAD
                              ? op_access(p->module, op, (uint32_t)node->source)->buffer
                              : NONE;
        if (node->map.start || node->map.array || (buffer != NONE && !bytes_of_constant(p, buffer)))
            return false;
        has_data |= buffer != NONE;
    }
    return element_count(&op->expression->nest.space) <=
           MIN(p->points_left, has_data ? MOST_POINTS : MOST_POINTS_WITHOUT_DATA);
}

/* Evaluates every point, but stops once the range is as wide as `whole`. */
static struct range enumerate(struct evaluation v, struct range whole)
{
    const struct loop_nest *nest = &v.op->expression->nest;
    const int64_t *extents = nest->space.extents;
    int64_t *position = v.position, left = element_count(&nest->space);
    for (uint32_t axis = 1; axis < nest->space.rank; axis++)
        v.axis = extents[axis] >= MIN(extents[v.axis], BATCH) ? axis : v.axis;
    int64_t length = nest->space.rank ? extents[v.axis] : 1;
    v.is_pointwise = true;
    v.ranges = NEW_ARRAY(struct range, nest->nodes.count * (size_t)MIN(length, BATCH));
    struct range found = {whole.most, whole.least};
    for (;;) {
        v.count = (size_t)MIN(length - position[v.axis], BATCH);
        found = hull(found, evaluate(&v));
        v.prover->points_left -= (int64_t)v.count;
        left -= (int64_t)v.count;
        if (left == 0 || (found.least <= whole.least && found.most >= whole.most))
            break;
        for (uint32_t axis = nest->space.rank - 1;
             (position[axis] += axis == v.axis ? BATCH : 1) >= extents[axis];)
            position[axis--] = 0;
    }
    free(v.ranges);
    return (struct range){MAX(found.least, whole.least), MIN(found.most, whole.most)};
}

static struct range range_of_result(struct prover *p, const struct op *op, unsigned depth)
{
    struct evaluation v = {p, op, depth, .count = 1,
                           NEW_ARRAY(struct range, op->expression->nest.nodes.count)};
    struct range whole = evaluate(&v);
    free(v.ranges);
    p->points_left += POINTS_PER_NEST;
    return !is_point(whole) && is_worth_enumerating(p, op) ? enumerate(v, whole) : whole;
}

static struct range range_of_buffer(struct prover *p, uint32_t number, unsigned depth)
{
    const struct buffer *buffer = &p->module->buffers.items[number];
    struct buffer_info *known = &p->buffers[number];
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
               depth < MAX_DEPTH) {
        known->range = range_of_result(p, known->writer, depth);
    }
    return known->range;
}

struct prover *new_prover(struct module *module, struct pool *pool)
{
    struct buffer_info *buffers = POOL_ARRAY(pool, struct buffer_info, module->buffers.count);
    struct prover *p = POOL_INIT(pool, struct prover, {module, buffers, FIRST_POINTS, pool});
    EACH(block, module->blocks)
        EACH(op, block->ops)
            EACH_ACCESS(access, module, op) {
                if (!writes_buffer(access))
                    continue;
                p->buffers[access->buffer].writes++;
                p->buffers[access->buffer].writer =
                    op->expression && !is_reinterpreted(module, access) ? op : NULL;
            }
    return p;
}

bool always_holds(struct prover *p, const struct op *check)
{
    const struct module *module = p->module;
    uint32_t buffer = op_access(module, check, 0)->buffer;
    if (range_of(p->module, module->arguments.items[check->arguments.first].index).least <= 0)
        return false;
    if (buffer == NONE || is_reinterpreted(module, op_access(module, check, 0)) ||
        !gk_is_integral(module->buffers.items[buffer].type))
        return buffer == NONE;
    struct range test = range_of_buffer(p, buffer, 0);
    return module->controls.items[check->control].flags & IS_NEGATED
               ? !test.least && !test.most
               : test.least > 0 || test.most < 0;
}
