/* Reads the arguments of the built-in functions that work on whole arrays, such as `transpose`
 * and `sum`. */
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/masks.h"
#include "compiler/front/routines.h"
#include "compiler/front/types.h"

enum array_function { TRANSPOSE, RESHAPE, REINTERPRET, BROADCAST_TO, ARANGE, EINSUM, COPY };
static const char *const function_names[] = {"transpose", "reshape", "reinterpret", "broadcast_to",
                                             "arange",    "einsum",  "copy",        NULL};

bool names_array_function(const char *name)
{
    return word_index(function_names, name) >= 0 || word_index(reduction_names, name) >= 0 ||
           routine_named(name);
}

bool is_array_call(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_CALL && !is_kernel_call(e, x) &&
           names_array_function(x->word.name->text) && !is_cast(e, x, &(gkrt_type){0});
}

bool is_view_function(struct elaborator *e, const struct expression *x)
{
    return is_builtin_call(e, x, "reshape") || is_builtin_call(e, x, "reinterpret");
}

void suggest_array_functions(struct suggestion *suggestion)
{
    consider_names(suggestion, function_names);
    consider_names(suggestion, reduction_names);
    suggest_routines(suggestion);
    suggest_elementwise(suggestion);
}

static bool evaluate_subject(struct elaborator *e, const struct expression *call,
                             struct array *array, struct shape *integers)
{
    if (!evaluate_array(e, call->items.first, array) || !settle_number(e->ir, array))
        return false;
    array->strength = STRONG;
    array->is_of_numbers = false;
    return evaluate_integers(e, call->items.first->next, !is_word(call->word, "transpose"),
                             integers);
}

/* `values` are a start, an end and a step. */
static bool count_at_run_time(struct elaborator *e, const struct expression *call,
                              struct value *values, struct array *array)
{
    int64_t step = values[2].number.integer;
    if (values[2].expression != NONE || step == 0 || llabs(MAX(step, -INT64_MAX)) > INT32_MAX)
        return ERROR(e, &call->location,
                     "the step of this arange must be a constant from 1 to 2^31 - 1, or the "
                     "negative of one");
    uint32_t count =
        at_least_zero(e->ir, add_multiple_of(e->module, expression_of(e->ir, &values[step > 0]), -1,
                                             expression_of(e->ir, &values[step < 0])));
    if (range_of(e->module, count).most > (int64_t)GKP_MAX_BYTES)
        return ERROR(e, &call->location, "this is too large: its ends may be more than 2^56 apart");
    count = count_steps(e->module, count, llabs(step));
    struct shape shape = {.rank = 1};
    set_length(e->module, &shape, 0, count,
               call->items.count == 1 ? short_text("%.*s", QUOTE(&call->items.first->location)).text
                                      : short_text("size(%.*s)", QUOTE(&call->location)).text);
    set_type(values, GKRT_I64, WEAK);
    return count_along(e->ir, &call->location, array, shape, call->items.count > 1 ? values : NULL,
                       step);
}

/* NumPy would count in fractions from a start or by a step such as `3 / 2`, and round an end up. */
static bool call_arange(struct elaborator *e, const struct expression *call, struct array *array)
{
    struct shape given = {0};
    struct value values[4] = {integer_value(0), integer_value(0), integer_value(1)},
                 *value = values + (call->items.count == 1);
    bool varies = false;
    for (const struct expression *x = call->items.first; x && given.rank <= 3;
         x = x->next, value++) {
        if (!evaluate_number(e, x, value) || !take_exact_quotient(e->ir, value))
            return false;
        if (value->real)
            return ERROR(e, &x->location,
                         "arange takes integers; for floats, write 'start + step * arange(count)'");
        given.extents[given.rank++] = value->number.integer;
        varies |= value->expression != NONE;
    }
    return varies && given.rank <= 3 ? count_at_run_time(e, call, values, array)
                                     : arange_array(e->ir, &call->location, array, given);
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

static bool call_reduction(struct elaborator *e, const struct expression *call, struct array *array)
{
    enum reduction kind = word_index(reduction_names, call->word.name->text);
    unsigned axes;
    bool keeps = false;
    if (call->items.count == 1 && (kind == SUM || kind == MEAN) &&
        may_be_masked(e, call->items.first))
        return reduce_selection(e, call, kind, array);
    return evaluate_array(e, call->items.first, array) && settle_number(e->ir, array) &&
           read_options(e, call, array->shape.rank, &axes, &keeps) &&
           apply_reduction(e->ir, &call->location, kind, axes, keeps, array);
}

static bool call_reinterpret(struct elaborator *e, const struct expression *call,
                             struct array *array)
{
    const struct expression *subject = call->items.first;
    gkrt_type type;
    if (call->items.count != 2)
        return ERROR(e, &call->location,
                     "reinterpret takes a tensor and a type, as in reinterpret(x, u32)");
    if (!evaluate_array(e, subject, array) || !evaluate_type(e, subject->next, &type))
        return false;
    if (!array->term && array->strength != STRONG)
        return ERROR(e, &subject->location,
                     "a number has no bits until it has a type; cast it, as in f32(%.*s)",
                     QUOTE(&subject->location));
    return settle_number(e->ir, array) && reinterpret_array(e->ir, &call->location, array, type);
}

bool call_array_function(struct elaborator *e, const struct expression *call, struct array *array)
{
    const struct location *at = &call->location;
    struct shape integers;
    if (routine_named(call->word.name->text))
        return call_routine(e, call, NULL, array);
    if (!call->items.first)
        return ERROR(e, at, "%s needs an argument", call->word.name->text);
    switch (word_index(function_names, call->word.name->text)) {
    case TRANSPOSE:
        return evaluate_subject(e, call, array, &integers) &&
               transpose_array(e->ir, at, array, integers);
    case RESHAPE:
        return evaluate_subject(e, call, array, &integers) &&
               reshape_array(e->ir, at, array, integers);
    case REINTERPRET:
        return call_reinterpret(e, call, array);
    case BROADCAST_TO:
        return evaluate_subject(e, call, array, &integers) &&
               broadcast_array_to(e->ir, at, array, integers);
    case ARANGE:
        return call_arange(e, call, array);
    case EINSUM:
        return evaluate_product(e, call, NULL, array);
    case COPY: /* Every assignment copies, so this only says that no view is meant. */
        return call->items.count == 1 ? evaluate_subject(e, call, array, &integers)
                                      : ERROR(e, at, "copy takes 1 argument");
    default:
        return call_reduction(e, call, array);
    }
}
