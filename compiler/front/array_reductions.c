/* `sum`, `mean`, `amax` and the other reductions. Each is an op of its own, which fusion may join
 * with others. */
#include "compiler/front/arrays.h"

const char *const reduction_names[] = {"sum",    "prod",   "mean", "amin", "amax",
                                       "argmin", "argmax", "any",  "all",  NULL};

/* The type that sums and products are kept in: the widest of its kind, but for fast math. */
static gkrt_type sum_type(const struct ir_builder *ir, gkrt_type type)
{
    static const gkrt_type types[] = {[GK_SIGNED] = GKRT_I64,
                                      [GK_UNSIGNED] = GKRT_U64,
                                      [GK_BOOLEAN] = GKRT_I64,
                                      [GK_FLOAT] = GKRT_F64,
                                      [GK_COMPLEX] = GKRT_C128};
    return ir->module->context->math != EXACT_MATH && class_of(type) == FLOATS
               ? working_type(type)
               : types[gk_types[type].type_class];
}

static struct shape part_of(const struct shape *shape, unsigned axes, bool reduced)
{
    struct shape part = *shape;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if ((axes >> axis & 1) != reduced)
            fix_axis(&part, axis, 1);
    return part;
}

/* The result is a temporary, whose shape keeps the reduced axes as ones. */
static void emit_reduction(struct ir_builder *ir, struct array *array, enum operation operation,
                           unsigned axes, const char *name, gkrt_type type)
{
    struct shape kept = part_of(&array->shape, axes, false),
                 reduced = part_of(&array->shape, axes, true);
    struct node index = {OP_INDEX, GKRT_I64, .map = dense_map(&reduced)};
    index.map.array = array_of_shape(ir->module, &reduced);
    struct node node = {OP_REDUCE, operation == OP_ARGMAX ? GKRT_I64 : array->term->node.type,
                        .in_epilogue = true, .bits = operation,
                        .source = operation == OP_ADD && part_type(type) == GKRT_F64 &&
                                  ir->module->context->math == EXACT_MATH};
    const struct term *term =
        new_term(ir, node, array->term,
                 operation == OP_ARGMAX ? new_term(ir, index, NULL, NULL, NULL) : NULL, NULL);
    struct node narrowing = {is_half(type) ? OP_TO_ODD : OP_CAST, working_type(type),
                             .in_epilogue = true};
    if (node.type != narrowing.type)
        term = new_term(ir, narrowing, term, NULL, NULL);
    struct view view = new_temporary(ir, name, array->location, narrowing.type, &kept);
    emit_store(ir, &view, view_map(ir, &view), term, &array->shape, axes, array->location);
    array->term = array_of_view(ir, &view, array->location).term;
}

bool reduce_array(struct ir_builder *ir, struct array *array, enum operation operation,
                  unsigned axes, const char *name)
{
    struct shape kept = part_of(&array->shape, axes, false),
                 reduced = part_of(&array->shape, axes, true);
    gkrt_type type = operation == OP_ARGMAX ? GKRT_I64 : array->type;
    bool widens = operation == OP_ADD || operation == OP_MULTIPLY || operation == OP_ARGMAX;
    if (element_count(&reduced) == 0 || (element_count(&reduced) == 1 && operation == OP_ARGMAX)) {
        array->term =
            constant_term(ir, type, gk_integer(operation == OP_MULTIPLY || operation == OP_AND));
    } else if (element_count(&reduced) > 1) {
        if (widens && !promote_array(ir, array, sum_type(ir, array->type)))
            return false;
        emit_reduction(ir, array, operation, axes, name, type);
    }
    array->type = type;
    array->shape = kept;
    return true;
}

bool drop_reduced_axes(struct ir_builder *ir, struct array *array, unsigned axes)
{
    struct shape shape = {0};
    for (uint32_t axis = 0; axis < array->shape.rank; axis++)
        if (!(axes >> axis & 1))
            copy_axis(&shape, shape.rank++, &array->shape, axis);
    struct index_map route = dense_map(&shape);
    return route_array(ir, array, &route, &shape);
}

/* The sum stays in its own type until it is divided. */
static bool take_mean(struct ir_builder *ir, struct array *array, unsigned axes)
{
    gkrt_type type = gk_is_integral(array->type) ? GKRT_F64 : array->type;
    struct array divisor =
        array_of_number(value_of_count(ir, &array->shape, axes), array->location);
    divisor.is_literal = divisor.number.expression == NONE;
    return promote_array(ir, array, sum_type(ir, type)) &&
           reduce_array(ir, array, OP_ADD, axes, "mean") &&
           combine_arrays(ir, array->location, OP_DIVIDE, *array, divisor, array) &&
           promote_array(ir, array, type);
}

static bool check_varying_extremes(struct ir_builder *ir, const struct array *array,
                                   enum reduction kind, const struct shape *reduced)
{
    for (uint32_t axis = 0; axis < reduced->rank; axis++) {
        const struct run_size *length = reduced->lengths[axis];
        if (length && !require_at_most(ir, integer_expression(ir->module, 1), 0, length->expression,
                                       array->location, "%s is not defined for an axis of length 0",
                                       reduction_names[kind]))
            return ERROR(ir, array->location,
                         "%s is not defined for an axis of length 0, which %s may be",
                         reduction_names[kind], length->text);
    }
    return true;
}

static bool reduce(struct ir_builder *ir, struct array *array, enum reduction kind, unsigned axes)
{
    static const enum operation combiners[] = {
        OP_ADD, OP_MULTIPLY, OP_ADD, OP_MINIMUM, OP_MAXIMUM, OP_ARGMAX, OP_ARGMAX, OP_OR, OP_AND};
    struct shape reduced = part_of(&array->shape, axes, true);
    bool compares = kind >= AMIN && kind <= ARGMAX;
    if (compares && (class_of(array->type) == COMPLEXES || element_count(&reduced) == 0))
        return ERROR(ir, array->location, "%s is not defined for %s", reduction_names[kind],
                     element_count(&reduced) ? "complex numbers" : "an axis of length 0");
    if (compares && !check_varying_extremes(ir, array, kind, &reduced))
        return false;
    if (kind == MEAN)
        return take_mean(ir, array, axes);
    /* argmin is argmax with the order of all values reversed. Inverting an integer cannot
     * overflow. */
    if (kind == ARGMIN &&
        !apply_to_arrays(ir, array->location, gk_is_integral(array->type) ? OP_INVERT : OP_NEGATIVE,
                         array))
        return false;
    gkrt_type type = kind >= ANY_OF                                ? GKRT_BOOL
                     : kind <= PROD && gk_is_integral(array->type) ? sum_type(ir, array->type)
                                                                   : array->type;
    enum operation operation = combiners[type == GKRT_BOOL && kind == AMIN   ? ALL_OF
                                         : type == GKRT_BOOL && kind == AMAX ? ANY_OF
                                                                             : kind];
    return promote_array(ir, array, type) &&
           reduce_array(ir, array, operation, axes, reduction_names[kind]);
}

bool apply_reduction(struct ir_builder *ir, const struct location *location, enum reduction kind,
                     unsigned axes, bool keeps_axes, struct array *array)
{
    array->strength = STRONG;
    array->is_of_numbers = false;
    array->is_widened &= !gk_is_integral(array->type) && kind < ARGMIN;
    array->location = location;
    return reduce(ir, array, kind, axes) && (keeps_axes || drop_reduced_axes(ir, array, axes));
}
