/* Evaluates the arguments of routines: tensors, shapes, axes and options. */
#include <inttypes.h>

#include "compiler/front/routines.h"
#include "compiler/front/types.h"

static bool evaluate_shape_of(struct elaborator *e, const struct expression *x, struct shape *shape)
{
    struct view view;
    if (!evaluate_view(e, x, &view))
        return false;
    *shape = view_shape(&view);
    return true;
}

bool evaluate_integers(struct elaborator *e, const struct expression *first, bool is_shape,
                       struct shape *integers)
{
    *integers = (struct shape){0};
    if (is_shape && first && !first->next && is_builtin_call(e, first, "shape") &&
        first->items.count == 1)
        return evaluate_shape_of(e, first->items.first, integers);
    if (first && is_sequence(first) && !first->next)
        first = first->items.first;
    for (const struct expression *x = first; x; x = x->next) {
        if (integers->rank == GKRT_MAX_RANK)
            return ERROR(e, &x->location, "a tensor has at most %d axes", GKRT_MAX_RANK);
        uint32_t axis = integers->rank++;
        if (!(is_shape ? evaluate_extent(e, x, integers, axis)
                       : evaluate_integer(e, x, &integers->extents[axis])))
            return false;
    }
    return true;
}

static bool evaluate_alone(struct elaborator *e, const struct expression *x, bool is_shape,
                           struct shape *integers)
{
    struct expression *alone = POOL_INIT(e->pool, struct expression, *x);
    alone->next = NULL;
    return evaluate_integers(e, alone, is_shape, integers);
}

bool read_integers(struct elaborator *e, const struct expression *x, struct shape *integers)
{
    return !x || evaluate_alone(e, x, false, integers);
}

static bool check_lengths(struct elaborator *e, const struct expression *x,
                          const struct shape *shape)
{
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->extents[axis] < 0)
            return ERROR(e, &x->location, "a length cannot be negative, and this is %" PRId64,
                         shape->extents[axis]);
    return check_array_shape(e->ir, &x->location, shape);
}

bool read_shape(struct elaborator *e, const struct expression *x, struct shape *shape)
{
    return !x || (evaluate_alone(e, x, true, shape) && check_lengths(e, x, shape));
}

bool read_length(struct elaborator *e, const struct expression *x, uint32_t *length)
{
    struct shape shape = {.rank = 1};
    if (!x)
        return true;
    if (!evaluate_extent(e, x, &shape, 0) || !check_lengths(e, x, &shape))
        return false;
    *length = length_of(e->module, &shape, 0);
    return true;
}

bool read_offset(struct elaborator *e, const struct expression *x, int64_t *offset)
{
    if (x && !evaluate_integer(e, x, offset))
        return false;
    *offset = MIN(MAX(*offset, -(int64_t)GKP_MAX_BYTES), (int64_t)GKP_MAX_BYTES);
    return true;
}

bool read_axes(struct elaborator *e, const struct expression *x, uint32_t rank, unsigned *axes)
{
    struct shape given = {0};
    if (!x || is_none(e, x))
        return true;
    *axes = 0;
    bool ok = read_integers(e, x, &given);
    for (uint32_t i = 0; ok && i < given.rank; i++)
        ok = take_axis(e->ir, &x->location, rank, &given.extents[i], axes);
    return ok;
}

bool read_axis(struct routine_call *c, const struct expression *x, uint32_t rank, int64_t *axis)
{
    return (!x || evaluate_integer(c->e, x, axis)) &&
           take_axis(c->ir, x ? &x->location : c->at, rank, axis, &(unsigned){0});
}

bool read_axis_or_flatten(struct routine_call *c, unsigned position, struct array *array,
                          int64_t *axis)
{
    const struct expression *x = c->arguments[position];
    if (x || (*axis != NO_AXIS && !(c->nones >> position & 1)))
        return read_axis(c, x, array->shape.rank, axis);
    *axis = 0;
    return flatten_array(c->ir, array);
}

bool read_type(struct elaborator *e, const struct expression *x, gkrt_type *type)
{
    return !x || evaluate_type(e, x, type);
}

bool read_flag(struct elaborator *e, const struct expression *x, bool *flag)
{
    return !x || evaluate_condition(e, x, flag);
}

bool read_choice(struct elaborator *e, const struct expression *x, const char *const *choices,
                 int *choice)
{
    const char *text, *list = "";
    if (!x || !evaluate_string(e, x, &text))
        return !x;
    if ((*choice = word_index(choices, text)) >= 0)
        return true;
    for (size_t i = 0; choices[i]; i++)
        list = pool_format(&e->ir->scratch, "%s%s\"%s\"", list,
                           i == 0           ? ""
                           : choices[i + 1] ? ", "
                                            : " or ",
                           choices[i]);
    return ERROR(e, &x->location, "expected %s", list);
}

bool read_tensor(struct elaborator *e, const struct expression *x, struct array *array)
{
    if (is_sequence(x))
        return stack_list(e, x, array);
    if (!evaluate_array(e, x, array) || !settle_number(e->ir, array) || !narrow_array(e->ir, array))
        return false;
    array->term = drop_fractions(e->ir, array->term);
    array->strength = STRONG;
    array->is_of_numbers = false;
    return true;
}

bool read_index_term(struct elaborator *e, const struct expression *x, const struct term **term)
{
    struct array array;
    if (!x || !evaluate_array(e, x, &array))
        return !x;
    if (!gk_is_integral(array.type) || array.shape.rank > 0)
        return ERROR(e, &x->location, "expected an integer, and this is %s",
                     shape_text(array.type, &array.shape).text);
    if (!array.term)
        array.number.quotient.location = NULL;
    bool ok = cast_array(e->ir, &array, GKRT_I64);
    *term = array.term;
    return ok;
}

bool require_rank(struct routine_call *c, const struct array *array, uint32_t least, uint32_t most)
{
    if (array->shape.rank >= least && array->shape.rank <= most)
        return true;
    struct text wanted = least == most           ? short_text("%u", least)
                         : most == GKRT_MAX_RANK ? short_text("%u or more", least)
                                                 : short_text("%u or %u", least, most);
    return ERROR(c->e, array->location, "%s takes a tensor of rank %s here, and this is %s",
                 c->routine->name, wanted.text, shape_text(array->type, &array->shape).text);
}

bool require_real(struct routine_call *c, const struct array *array)
{
    return class_of(array->type) != COMPLEXES ||
           ERROR(c->e, array->location, "%s is not defined for complex numbers", c->routine->name);
}
