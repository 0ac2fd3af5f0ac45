/* sum, mean, amax and their kin. Each is an op of its own, which fusion may join with others. */
#include "compiler/front/arrays.h"

static const char *const names[] = {"sum",    "prod",   "mean", "amin", "amax",
                                    "argmin", "argmax", "any",  "all",  NULL};
enum reduction { SUM, PROD, MEAN, AMIN, AMAX, ARGMIN, ARGMAX, ANY_OF, ALL_OF };

/* The widest type of its kind, which sums and products are kept in. */
static gkrt_type widest(gkrt_type type)
{
    static const gkrt_type types[] = {[GK_SIGNED] = GKRT_I64,
                                      [GK_UNSIGNED] = GKRT_U64,
                                      [GK_BOOLEAN] = GKRT_I64,
                                      [GK_FLOAT] = GKRT_F64,
                                      [GK_COMPLEX] = GKRT_C128};
    return types[gk_types[type].type_class];
}

static struct shape part_of(const struct shape *shape, unsigned axes, bool reduced)
{
    struct shape part = *shape;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        part.extents[axis] = (axes >> axis & 1) == reduced ? shape->extents[axis] : 1;
    return part;
}

/* The result is a temporary, whose shape keeps the reduced axes as ones. */
static void emit_reduction(struct elaborator *e, struct array *array, enum operation combine,
                           unsigned axes, const char *name, gkrt_type type)
{
    struct shape kept = part_of(&array->shape, axes, false),
                 reduced = part_of(&array->shape, axes, true);
    struct node index = {OP_INDEX, GKRT_I64, .map = dense_map(&reduced)};
    struct node node = {OP_REDUCE, combine == OP_ARGMAX ? GKRT_I64 : array->term->node.type,
                        .in_epilogue = true, .bits = combine,
                        .source = combine == OP_ADD && part_type(type) == GKRT_F64};
    const struct term *term =
        new_term(e, node, array->term,
                 combine == OP_ARGMAX ? new_term(e, index, NULL, NULL, NULL) : NULL, NULL);
    struct node narrowing = {is_half(type) ? OP_TO_ODD : OP_CAST, working_type(type),
                             .in_epilogue = true};
    if (node.type != narrowing.type)
        term = new_term(e, narrowing, term, NULL, NULL);
    struct view view = new_temporary(e, name, array->location, narrowing.type, &kept);
    emit_store(e, &view, dense_map(&kept), term, &array->shape, axes, array->location);
    array->term = array_of_view(e, &view, array->location).term;
}

bool reduce_array(struct elaborator *e, struct array *array, enum operation combine, unsigned axes,
                  const char *name)
{
    struct shape kept = part_of(&array->shape, axes, false),
                 reduced = part_of(&array->shape, axes, true);
    gkrt_type type = combine == OP_ARGMAX ? GKRT_I64 : array->type;
    bool widens = combine == OP_ADD || combine == OP_MULTIPLY || combine == OP_ARGMAX;
    if (element_count(&reduced) == 0 || (element_count(&reduced) == 1 && combine == OP_ARGMAX)) {
        array->term =
            constant_term(e, type, gk_integer(combine == OP_MULTIPLY || combine == OP_AND));
    } else if (element_count(&reduced) > 1) {
        if (widens && !promote_array(e, array, widest(array->type)))
            return false;
        emit_reduction(e, array, combine, axes, name, type);
    }
    array->type = type;
    array->shape = kept;
    return true;
}

bool drop_reduced_axes(struct elaborator *e, struct array *array, unsigned axes)
{
    struct shape shape = {0};
    for (uint32_t axis = 0; axis < array->shape.rank; axis++)
        if (!(axes >> axis & 1))
            shape.extents[shape.rank++] = array->shape.extents[axis];
    struct index_map route = dense_map(&shape);
    return route_array(e, array, &route, &shape);
}

static bool read_axes(struct elaborator *e, const struct expression *x, uint32_t rank,
                      unsigned *axes)
{
    struct expression alone = *x;
    struct shape given;
    alone.next = NULL;
    *axes = 0;
    bool ok = evaluate_integers(e, &alone, &given);
    for (uint32_t i = 0; ok && i < given.rank; i++)
        ok = take_axis(e, &x->location, rank, &given.extents[i], axes);
    return ok;
}

static bool read_options(struct elaborator *e, const struct expression *call, uint32_t rank,
                         unsigned *axes, bool *keeps)
{
    static const char *const options[] = {"axis", "keepdims", NULL};
    unsigned seen = 0;
    *axes = (1U << rank) - 1;
    for (const struct expression *x = call->items.first->next; x; x = x->next) {
        int option = x->kind == EXPR_NAMED
                         ? choose_word(e, &x->word, options, "an option of a reduction")
                         : 0;
        const struct expression *value = x->kind == EXPR_NAMED ? x->first : x;
        if (option < 0)
            return false;
        if (seen >> option & 1)
            return ERROR(e, &x->location,
                         "'%s' is given twice; several axes are written axis=[0, 2]",
                         options[option]);
        seen |= 1U << option;
        if (!(option ? evaluate_condition(e, value, keeps) : read_axes(e, value, rank, axes)))
            return false;
    }
    return true;
}

/* The sum stays in the widest type until it is divided. */
static bool take_mean(struct elaborator *e, struct array *array, unsigned axes, int64_t count)
{
    gkrt_type type = gk_is_integral(array->type) ? GKRT_F64 : array->type;
    struct array operands[] = {*array, array_of_literal(count, array->location)};
    bool ok = promote_array(e, operands, widest(type)) &&
              reduce_array(e, operands, OP_ADD, axes, "mean") &&
              apply_to_arrays(e, array->location, OP_DIVIDE, operands) &&
              promote_array(e, operands, type);
    *array = operands[0];
    return ok;
}

static bool reduce(struct elaborator *e, struct array *array, enum reduction kind, unsigned axes)
{
    static const enum operation combines[] = {
        OP_ADD, OP_MULTIPLY, OP_ADD, OP_MINIMUM, OP_MAXIMUM, OP_ARGMAX, OP_ARGMAX, OP_OR, OP_AND};
    struct shape reduced = part_of(&array->shape, axes, true);
    bool compares = kind >= AMIN && kind <= ARGMAX;
    if (compares && (class_of(array->type) == COMPLEXES || element_count(&reduced) == 0))
        return ERROR(e, array->location, "%s is not defined for %s", names[kind],
                     element_count(&reduced) ? "complex numbers" : "an axis of length 0");
    if (kind == MEAN)
        return take_mean(e, array, axes, element_count(&reduced));
    /* Both reverse the order of all values. */
    if (kind == ARGMIN &&
        !apply_to_arrays(e, array->location, gk_is_integral(array->type) ? OP_INVERT : OP_NEGATIVE,
                         array))
        return false;
    gkrt_type type = kind >= ANY_OF                                ? GKRT_BOOL
                     : kind <= PROD && gk_is_integral(array->type) ? widest(array->type)
                                                                   : array->type;
    enum operation combine = combines[type == GKRT_BOOL && kind == AMIN   ? ALL_OF
                                      : type == GKRT_BOOL && kind == AMAX ? ANY_OF
                                                                          : kind];
    return promote_array(e, array, type) && reduce_array(e, array, combine, axes, names[kind]);
}

bool call_reduction(struct elaborator *e, const struct expression *call, struct array *array)
{
    int kind = find_word(names, call->word.name->text, &(struct suggestion){0});
    unsigned axes;
    bool keeps = false;
    if (!evaluate_array(e, call->items.first, array) || !settle_number(e, array) ||
        !read_options(e, call, array->shape.rank, &axes, &keeps))
        return false;
    array->strength = STRONG;
    array->is_of_numbers = false;
    array->is_widened &= !gk_is_integral(array->type) && kind < ARGMIN;
    array->location = &call->location;
    return reduce(e, array, (enum reduction)kind, axes) &&
           (keeps || drop_reduced_axes(e, array, axes));
}
