/* A value parameter may be given a tensor of one element, which is *loaded* during the run. The op
 * reads that tensor. What the declaration computes from it becomes array expressions before the
 * op: defaults, asserts and the grid. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "runtime/plan/plan.h"

bool take_loaded(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                 const struct view *view)
{
    struct actual *actual = &call->actuals[i];
    actual->value = integer_value(0);
    actual->known = actual->given = true;
    if (view)
        actual->view = *view;
    else if (!evaluate_view(e, x, &actual->view))
        return false;
    actual->is_loaded = true;
    struct shape shape = view_shape(&actual->view);
    if (element_count(&shape) != 1)
        return ERROR(e, &x->location, "'%.*s' is %s, but '%s' of '%s' takes one value",
                     QUOTE(&x->location), shape_text(view_type(e->ir, &actual->view), &shape).text,
                     call->signature->formals[i].name->text, call->signature->kernel->name);
    actual->view.rank = 0;
    return true;
}

/* Adds `x OPERATION limit` to what must hold. */
static bool add_test(struct ir_builder *ir, struct array *holds, struct array x,
                     enum operation operation, int64_t limit)
{
    const struct location *at = x.location;
    return combine_arrays(ir, at, operation, x, array_of_literal(limit, at), &x) &&
           (holds->location ? combine_arrays(ir, at, OP_AND, *holds, x, holds)
                            : (*holds = x, true));
}

/* By the rules for numbers: an integer must fit, and a float never becomes one by itself. */
static bool store_as(struct elaborator *e, struct array *x, gkrt_type type, const char *receiver,
                     struct view *view)
{
    const struct location *at = x->location;
    const char *name = gk_types[type].name;
    if (!settle_number(e->ir, x))
        return false;
    if (class_of(x->type) == COMPLEXES && x->type != type)
        return ERROR(e, at, "'%s' is %s, but is given a %s", receiver, name,
                     gk_types[x->type].name);
    if (gk_is_integral(type) && !gk_is_integral(x->type))
        return ERROR(e, at, "'%s' is %s, but is given a float", receiver, name);
    struct array holds = {.location = NULL};
    if (gk_is_integral(type)) {
        struct interval given = values_of_type(x->type), room = values_of_type(type);
        bool may_exceed = given.most > room.most || (x->type == GKRT_U64 && type != GKRT_U64);
        if ((given.least < room.least &&
             !add_test(e->ir, &holds, *x, OP_GREATER_EQUAL, room.least)) ||
            (may_exceed && !add_test(e->ir, &holds, *x, OP_LESS_EQUAL, room.most)))
            return false;
    }
    return (!holds.location ||
            require_all(e->ir, holds, at,
                        pool_format(e->pool, "'%.*s' does not fit '%s', which is %s", QUOTE(at),
                                    receiver, name))) &&
           cast_array(e->ir, x, type) && store_anew(e->ir, x, type, view);
}

static bool copy_loaded(struct elaborator *e, struct call *call, uint32_t i)
{
    struct actual *actual = &call->actuals[i];
    struct view from = actual->view;
    if (view_type(e->ir, &from) == type_of(call, i)) {
        actual->view =
            new_temporary(e->ir, "(value)", actual->location, type_of(call, i), &(struct shape){0});
        emit_copy(e->ir, &actual->view, &from, &call->syntax->location, actual->location)->implied =
            true;
        return true;
    }
    begin_expression(e);
    struct array x = array_of_view(e->ir, &actual->view, actual->location);
    return end_expression(e, store_as(e, &x, type_of(call, i),
                                      call->signature->formals[i].name->text, &actual->view));
}

/* A def's body may write the tensor, and must go on seeing the value that it was given. */
bool convert_loaded(struct elaborator *e, struct call *call, uint32_t i)
{
    const struct view *view = &call->actuals[i].view;
    return (view_type(e->ir, view) == type_of(call, i) &&
            !(call->signature->def && view->tensor)) ||
           copy_loaded(e, call, i);
}

/* A function takes its values on the host, and a def only passes them on. */
bool load_function_of_index(struct elaborator *e, struct call *call, uint32_t i)
{
    struct actual *actual = &call->actuals[i];
    if (!call->signature->kernel->has_launch || !is_function_of_index(e->ir, &actual->value))
        return true;
    begin_expression(e);
    actual->is_loaded =
        end_expression(e, compute_function_of_index(e->ir, &actual->value, type_of(call, i),
                                                    actual->location, &actual->view));
    actual->value = integer_value(0);
    return actual->is_loaded;
}

static const struct actual *find_loaded(struct elaborator *e, const struct expression *x)
{
    uint32_t i = x->kind == EXPR_NAME ? find_actual(e, x->word.name) : NONE;
    return i != NONE && e->call->actuals[i].is_loaded ? &e->call->actuals[i] : NULL;
}

/* The launch of a call without a declaration is written by the caller, who may name tensors in it.
 * This is such a name, an element, or a reduction. */
static bool is_callers_tensor(struct elaborator *e, const struct expression *x)
{
    struct call *call = e->call;
    if (!call->signature->kernel->is_implicit || x->kind == EXPR_BINARY || x->kind == EXPR_UNARY ||
        x->kind == EXPR_CONDITIONAL ||
        (x->kind == EXPR_CALL && (is_call_of(x, "cdiv") || names_elementwise(x->word.name->text))))
        return false;
    e->call = NULL;
    bool is = has_tensors(e, x);
    e->call = call;
    return is;
}

static bool load_callers_tensor(struct elaborator *e, const struct expression *x,
                                struct array *array)
{
    struct call *call = e->call;
    e->call = NULL;
    bool ok = evaluate_array(e, x, array);
    e->call = call;
    return ok && (element_count(&array->shape) == 1
                      ? reshape_array(e->ir, &x->location, array, (struct shape){0})
                      : ERROR(e, &x->location, "'%.*s' is %s, but a size is one number",
                              QUOTE(&x->location), shape_text(array->type, &array->shape).text));
}

bool uses_loaded(struct elaborator *e, const struct expression *x)
{
    if (!x || is_call_of(x, "size") || is_call_of(x, "stride") || is_call_of(x, "ndim"))
        return false;
    if (is_callers_tensor(e, x))
        return true;
    bool uses = find_loaded(e, x) || uses_loaded(e, x->first) || uses_loaded(e, x->second) ||
                uses_loaded(e, x->third);
    for (const struct expression *item = x->items.first; item; item = item->next)
        uses = uses || uses_loaded(e, item);
    return uses;
}

/* A count is most often one of the elements of some argument. */
bool evaluate_loaded_name(struct elaborator *e, const struct expression *x, struct value *value)
{
    const struct call *call = e->call;
    const struct actual *loaded = find_loaded(e, x);
    if (!call->estimates)
        return ERROR(e, &x->location,
                     "'%s' is given a tensor, so its value is not known in time for this; only the "
                     "grid, asserts, costs and other values can use it",
                     x->word.name->text);
    int64_t most = 1;
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++)
        if (is_present_tensor(call, i))
            most = MAX(most, element_count(&call->actuals[i].shape));
    *value = gk_is_integral(view_type(e->ir, &loaded->view)) ? integer_value(most) : real_value(1);
    return true;
}

static bool divide_upwards(struct ir_builder *ir, struct array a, struct array b,
                           struct array *result)
{
    const struct location *at = a.location;
    if (!gk_is_integral(a.type) || !gk_is_integral(b.type))
        return ERROR(ir, at, "this operation takes integers, not floats");
    return apply_to_arrays(ir, at, OP_NEGATIVE, &a) &&
           combine_arrays(ir, at, OP_FLOOR_DIVIDE, a, b, result) &&
           apply_to_arrays(ir, at, OP_NEGATIVE, result);
}

static bool evaluate_setting(struct elaborator *e, const struct expression *x, struct array *array);

static bool apply_operator(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct array operands[2] = {{.location = NULL}};
    bool is_logical = x->symbol == '!' || x->symbol == OPERATOR_AND || x->symbol == OPERATOR_OR,
         are_counts = e->call->takes_counts;
    for (int i = 0; i < (x->second ? 2 : 1); i++) {
        if (!evaluate_setting(e, i ? x->second : x->first, &operands[i]) ||
            (is_logical && !test_elements(e->ir, &operands[i])))
            return false;
        are_counts &= gk_is_integral(operands[i].type);
    }
    bool ok = (!x->second && x->symbol == '+') ||
              apply_to_arrays(e->ir, &x->location,
                              x->symbol == '/' && are_counts ? OP_FLOOR_DIVIDE : operation_of(x),
                              operands);
    *array = operands[0];
    return ok;
}

static bool apply_function(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct array divisor;
    struct value ignored;
    gkrt_type type;
    if (names_elementwise(x->word.name->text))
        return call_elementwise(e, x, evaluate_setting, array);
    if (is_call_of(x, "cdiv") && x->items.count == 2)
        return evaluate_setting(e, x->items.first, array) &&
               evaluate_setting(e, x->items.last, &divisor) &&
               divide_upwards(e->ir, *array, divisor, array);
    if (is_cast(e, x, &type) && x->items.count == 1)
        return evaluate_setting(e, x->items.first, array) && cast_array(e->ir, array, type);
    return evaluate(e, x, &ignored) && report_tensor_for_number(e, x);
}

static bool evaluate_with_loaded(struct elaborator *e, const struct expression *x,
                                 struct array *array)
{
    const struct actual *loaded = find_loaded(e, x);
    struct array operands[3];
    if (loaded && !loaded->given)
        return ERROR(e, &x->location,
                     "'%s' comes from a tensor, so it must be declared before what uses it",
                     x->word.name->text);
    if (loaded || is_callers_tensor(e, x)) {
        if (loaded)
            *array = array_of_view(e->ir, &loaded->view, &x->location);
        else if (!load_callers_tensor(e, x, array))
            return false;
        /* Settings count in 64 bits, whatever their types. */
        return class_of(array->type) != INTEGERS || cast_array(e->ir, array, GKRT_I64);
    }
    if (x->kind == EXPR_CALL)
        return apply_function(e, x, array);
    if (x->kind == EXPR_UNARY || (x->kind == EXPR_BINARY && x->symbol != '@'))
        return apply_operator(e, x, array);
    if (x->kind != EXPR_CONDITIONAL)
        return report_tensor_for_number(e, x);
    bool ok = evaluate_setting(e, x->first, &operands[0]) &&
              evaluate_setting(e, x->second, &operands[1]) &&
              evaluate_setting(e, x->third, &operands[2]) &&
              choose_elements(e->ir, &x->location, operands);
    *array = operands[0];
    return ok;
}

static bool evaluate_setting(struct elaborator *e, const struct expression *x, struct array *array)
{
    struct value value;
    if (uses_loaded(e, x)) {
        bool ok = evaluate_with_loaded(e, x, array);
        array->location = &x->location;
        return ok;
    }
    if (!evaluate_number(e, x, &value))
        return false;
    if (e->call->takes_counts && !value.real) {
        value.quotient.location = NULL;
        value.is_divided = false;
    }
    *array = array_of_number(value, &x->location);
    array->is_literal = x->kind <= EXPR_REAL;
    return true;
}

void mark_loaded_defaults(struct elaborator *e)
{
    struct call *call = e->call;
    bool has_new = false;
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++)
        has_new |= call->actuals[i].is_loaded;
    while (has_new) {
        has_new = false;
        for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++) {
            const struct formal *formal = &call->signature->formals[i];
            struct actual *actual = &call->actuals[i];
            if (mode_of(call, i) == MODE_VALUE && !actual->known && !formal->dimension &&
                uses_loaded(e, formal->syntax->value))
                has_new = actual->is_loaded = actual->known = true;
        }
    }
}

static bool is_overwritten(const struct elaborator *e, const struct view *view)
{
    const struct call *call = e->call;
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++)
        if (is_present_tensor(call, i) && mode_of(call, i) != MODE_IN &&
            call->actuals[i].has_view &&
            (views_overlap(e->ir, view, &call->actuals[i].view) ||
             overlaps_further_entries(e, &call->actuals[i], view)))
            return true;
    return false;
}

bool settle_loaded(struct elaborator *e)
{
    struct call *call = e->call;
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++) {
        const struct formal *formal = &call->signature->formals[i];
        struct actual *actual = &call->actuals[i];
        struct array x;
        if (actual->is_loaded && !actual->given) {
            call->takes_counts = gk_is_integral(type_of(call, i));
            begin_expression(e);
            if (!end_expression(
                    e, evaluate_setting(e, formal->syntax->value, &x) &&
                           store_as(e, &x, type_of(call, i), formal->name->text, &actual->view)))
                return false;
            actual->given = true;
        } else if (actual->is_loaded && is_overwritten(e, &actual->view) &&
                   !copy_loaded(e, call, i)) {
            return false;
        }
    }
    return true;
}

bool assert_loaded(struct elaborator *e, const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    struct array holds;
    e->call->takes_counts = true;
    begin_expression(e);
    return end_expression(
        e, evaluate_setting(e, x, &holds) && test_elements(e->ir, &holds) &&
               settle_number(e->ir, &holds) &&
               require_all(e->ir, holds, &e->call->syntax->location,
                           pool_format(e->pool, "this call of '%s' fails its assert '%.*s'",
                                       e->call->signature->kernel->name, QUOTE(&x->location))));
}

enum { UNBOUNDED = INT32_MAX, MOST_BOUNDED_BLOCKS = 1 << 22 };

/* The most that a count can be, as far as a `min` says. The run checks it, so it need not be right
 * for operands that are negative. `*is_exact` says that it is a constant. */
static int64_t find_bound(struct elaborator *e, const struct expression *x, bool *is_exact)
{
    struct value value;
    *is_exact = false;
    if (!uses_loaded(e, x)) {
        if (!evaluate_number(e, x, &value) || value.real)
            return UNBOUNDED;
        *is_exact = value.expression == NONE;
        return MAX(MIN(range_of_value(e->ir, &value).most, UNBOUNDED), -UNBOUNDED);
    }
    bool is_call = x->kind == EXPR_CALL && x->items.count == 2, is_constant;
    if (!is_call && x->kind != EXPR_BINARY)
        return UNBOUNDED;
    int64_t a = find_bound(e, is_call ? x->items.first : x->first, &is_constant),
            b = find_bound(e, is_call ? x->items.last : x->second, &is_constant);
    if (is_call_of(x, "min") || is_call_of(x, "minimum"))
        return MIN(a, b);
    if (a == UNBOUNDED || b == UNBOUNDED)
        return UNBOUNDED;
    if ((is_call_of(x, "cdiv") || x->symbol == '/') && is_constant && b > 0)
        return GK_DIVIDE_UP(MAX(a, 0), b);
    return MIN(is_call_of(x, "max")                 ? MAX(a, b)
               : x->symbol == '+'                   ? a + b
               : x->symbol == '-' && is_constant    ? a - b
               : x->symbol == '*' && MIN(a, b) >= 0 ? a * b
                                                    : UNBOUNDED,
               UNBOUNDED);
}

/* Gives the grid's extents, the most that each can be, and a test that they are in range. */
static bool evaluate_extents(struct elaborator *e, const struct value *block, struct array *extents,
                             int64_t *bounds, struct array *holds)
{
    const struct signature *signature = e->call->signature;
    const struct clause *clause = signature->grid ? signature->grid : signature->threads;
    int axis = 0;
    for (const struct expression *x = clause->values.first; x; x = x->next, axis++) {
        struct array *extent = &extents[axis];
        if (!evaluate_setting(e, x, extent))
            return false;
        if (!gk_is_integral(extent->type))
            return ERROR(e, &x->location, "'%s' is i64, but is given a float",
                         clause->keyword.name->text);
        bounds[axis] = MAX(find_bound(e, x, &(bool){0}), 1);
        if (!settle_number(e->ir, extent) || !cast_array(e->ir, extent, GKRT_I64) ||
            !add_test(e->ir, holds, *extent, OP_GREATER_EQUAL, 0))
            return false;
        if (signature->threads) {
            int64_t least = MAX(range_of_value(e->ir, block).least, 1);
            if (bounds[axis] < UNBOUNDED)
                bounds[axis] = GK_DIVIDE_UP(bounds[axis], least);
            if (!divide_upwards(e->ir, *extent, array_of_number(*block, &x->location), extent))
                return false;
        }
        bounds[axis] = MIN(bounds[axis], axis ? UINT16_MAX : INT32_MAX);
        if (!add_test(e->ir, holds, *extent, OP_LESS_EQUAL, bounds[axis]))
            return false;
    }
    return true;
}

/* One nest writes all three extents. */
static bool store_extents(struct ir_builder *ir, const struct array extents[3], struct view *view)
{
    const struct location *at = extents->location;
    struct array axis, all = extents[2];
    if (!arange_array(ir, at, &axis, (struct shape){1, .extents = {3}}))
        return false;
    for (int i = 2; i-- > 0;) {
        struct array operands[] = {axis, extents[i], all};
        if (!combine_arrays(ir, at, OP_EQUAL, axis, array_of_literal(i, at), operands) ||
            !choose_elements(ir, at, operands))
            return false;
        all = operands[0];
    }
    return cast_array(ir, &all, GKRT_I64) && store_anew(ir, &all, GKRT_I64, view);
}

bool load_grid(struct elaborator *e, struct value fields[GKP_LAUNCH_FIELDS])
{
    struct call *call = e->call;
    const struct signature *signature = call->signature;
    const struct location *at = &call->syntax->location;
    const struct clause *fixed = signature->cluster ? signature->cluster : signature->cooperative;
    if (fixed)
        return ERROR(e, &fixed->location, "with '%s', the grid cannot come from a tensor",
                     fixed->keyword.name->text);
    struct array extents[3], holds = {.location = NULL};
    int64_t bounds[3] = {1, 1, 1};
    for (int axis = 0; axis < 3; axis++)
        extents[axis] = array_of_literal(1, at);
    call->takes_counts = true;
    begin_expression(e);
    if (!end_expression(
            e, evaluate_extents(e, &fields[GKP_BLOCK], extents, bounds, &holds) &&
                   require_all(e->ir, holds, at,
                               pool_format(e->pool,
                                           "'%s' cannot be launched: the size that a tensor gives "
                                           "it is negative, or its grid is over %lld x %lld x %lld "
                                           "blocks",
                                           signature->kernel->name, (long long)bounds[0],
                                           (long long)bounds[1], (long long)bounds[2])) &&
                   store_extents(e->ir, extents, &call->grid)))
        return false;
    int64_t most = bounds[0] * bounds[1] * bounds[2];
    call->loads_grid = true;
    call->grid_is_bounded =
        most <= MOST_BOUNDED_BLOCKS && bounds[1] < UINT16_MAX && bounds[2] < UINT16_MAX;
    fields[GKP_GRID] = integer_value(call->grid_is_bounded ? most : LOOPING_BLOCKS);
    return true;
}
