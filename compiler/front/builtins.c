/* The built-in functions: arithmetic, casts, and questions about a tensor's shape. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

enum builtin { CDIV, MINIMUM, MAXIMUM, SIZE, STRIDE, NDIM, DTYPE };
static const char *const builtin_functions[] = {"cdiv",   "min",  "max",   "size",
                                                "stride", "ndim", "dtype", NULL};

static bool check_count(struct elaborator *e, const struct expression *call, size_t least,
                        size_t most, const char *wanted)
{
    return (call->items.count >= least && call->items.count <= most) ||
           ERROR(e, &call->location, "%s takes %s", call->word.name->text, wanted);
}

static bool evaluate_fold(struct elaborator *e, const struct expression *call,
                          enum operation operation, struct value *value)
{
    if (!evaluate(e, call->items.first, value))
        return false;
    for (const struct expression *item = call->items.first->next; item; item = item->next) {
        struct value operands[2] = {*value};
        if (!evaluate(e, item, &operands[1]))
            return false;
        bool durations = operands[0].kind == VALUE_DURATION && operands[1].kind == VALUE_DURATION;
        if (durations)
            operands[0].kind = operands[1].kind = VALUE_NUMBER;
        if (!apply_to_numbers(e->ir, &call->location, operation, operands))
            return false;
        *value = operands[0];
        value->kind = durations ? VALUE_DURATION : VALUE_NUMBER;
    }
    return true;
}

static bool divide_upwards(struct elaborator *e, const struct expression *call, struct value *value)
{
    struct value x[2];
    if (!evaluate(e, call->items.first, &x[0]) || !evaluate(e, call->items.last, &x[1]) ||
        !apply(e->ir, &call->location, GKP_CEILING_DIVIDE, x, 0, value))
        return false;
    struct typed types[] = {type_of_value(&x[0]), type_of_value(&x[1])};
    struct typed type = computing_type(OP_FLOOR_DIVIDE, types);
    set_type(value, gk_is_integral(type.type) ? type.type : GKRT_I64, type.strength);
    return true;
}

static bool evaluate_geometry(struct elaborator *e, const struct expression *call, bool stride,
                              struct value *value)
{
    const struct expression *tensor = call->items.first;
    uint32_t index = tensor->kind == EXPR_NAME ? find_actual(e, tensor->word.name) : NONE;
    int64_t axis;
    struct actual *actual = index != NONE ? &e->call->actuals[index] : NULL;
    struct view view;
    struct shape shape;
    gkrt_type type;
    if (!tensor->next && tensor->kind == EXPR_NAME && names_a_type(e, tensor->word.name, &type)) {
        *value = integer_value(gk_types[type].size);
        return true;
    }
    if (actual ? actual->absent : names_absent(e, tensor)) {
        *value = integer_value(0);
        return true;
    }
    /* A result's shape is known before it has a view. */
    if (actual && (!stride || actual->is_list) && actual->known &&
        mode_of(e->call, index) != MODE_VALUE)
        shape = actual->shape;
    else if (evaluate_view(e, tensor, &view))
        shape = view_shape(&view);
    else
        return false;
    *value = value_of_count(e->ir, &shape, ~0U);
    if (!tensor->next)
        return true;
    if (!evaluate_integer(e, tensor->next, &axis) ||
        !take_axis(e->ir, &tensor->next->location, shape.rank, &axis, &(unsigned){0}))
        return false;
    if (stride && actual && actual->is_list)
        return evaluate_list_stride(e, call, actual, (uint32_t)axis, value);
    *value = stride ? value_of_size(e->ir, present_stride(e->ir, &view, (uint32_t)axis))
                    : value_of_count(e->ir, &shape, 1U << axis);
    if (stride && actual)
        actual->strides_taken |= 1U << axis;
    return true;
}

static bool evaluate_form(struct elaborator *e, const struct expression *call, struct value *value)
{
    struct view view;
    if (!check_count(e, call, 1, 1, "a tensor") || !evaluate_view(e, call->items.first, &view))
        return false;
    *value = is_word(call->word, "ndim") ? integer_value(view.rank)
                                         : string_value(gk_types[view_type(e->ir, &view)].name);
    return true;
}

static bool report_unknown_function(struct elaborator *e, const struct word *word)
{
    if (binding_of(e, word->name)->abandoned)
        return false;
    struct suggestion suggestion = {.typed = word->name->text};
    consider_names(&suggestion, builtin_functions);
    suggest_array_functions(&suggestion);
    EACH(binding, e->scopes->bindings)
        if (binding->kernels && !e->call &&
            (binding->prelude_file ||
             binding->kernels->syntax->name.name->is_private == word->name->is_private))
            consider_name(&suggestion, binding->kernels->kernel->name);
    return ERROR(e, &word->location, "no kernel or function is named '%s'%s", word->name->text,
                 suggestion_text(&suggestion));
}

/* Launches that come from C give their shared memory so. */
static bool evaluate_size_of(struct elaborator *e, const struct expression *x, struct value *value)
{
    static const char *const names[] = {"char",  "short",  "int",  "unsigned", "long", "half",
                                        "float", "double", "uint", "size_t",   NULL};
    static const gkrt_type types[] = {GKRT_I8,  GKRT_I16, GKRT_I32, GKRT_U32, GKRT_I64,
                                      GKRT_F16, GKRT_F32, GKRT_F64, GKRT_U32, GKRT_U64};
    int i = x->kind == EXPR_NAME ? word_index(names, x->word.name->text) : -1;
    gkrt_type type = types[MAX(i, 0)];
    bool ok = i >= 0 || evaluate_type(e, x, &type);
    *value = integer_value(gk_types[type].size);
    return ok;
}

static bool evaluate_known_equal(struct elaborator *e, const struct expression *call,
                                 struct value *value)
{
    struct value a, b;
    if (!evaluate_whole(e, call->items.first, &a) || !evaluate_whole(e, call->items.last, &b))
        return false;
    uint32_t x = expression_of(e->ir, &a), y = expression_of(e->ir, &b);
    *value = truth_value(x == y || (is_at_most(e->ir, x, 0, y) && is_at_most(e->ir, y, 0, x)));
    return true;
}

bool evaluate_builtin(struct elaborator *e, const struct expression *call, struct value *value)
{
    const char *name = call->word.name->text;
    if (call->qualifier)
        return ERROR(e, &call->location, "a kernel cannot be called from a kernel's declaration");
    switch (word_index(builtin_functions, name)) {
    case CDIV:
        return check_count(e, call, 2, 2, "two integers") && divide_upwards(e, call, value);
    case MINIMUM:
    case MAXIMUM:
        return check_count(e, call, 2, SIZE_MAX, "two or more numbers") &&
               evaluate_fold(e, call, name[1] == 'i' ? OP_MINIMUM : OP_MAXIMUM, value);
    case SIZE:
        return check_count(e, call, 1, 2, "a tensor, and perhaps an axis") &&
               evaluate_geometry(e, call, false, value);
    case STRIDE:
        return check_count(e, call, 2, 2, "a tensor and an axis") &&
               evaluate_geometry(e, call, true, value);
    case NDIM:
    case DTYPE:
        if (!is_cast(e, call, &(gkrt_type){0}))
            return evaluate_form(e, call, value);
        break;
    default:
        break;
    }
    gkrt_type type;
    if (strcmp(name, "sizeof") == 0)
        return check_count(e, call, 1, 1, "a type") &&
               evaluate_size_of(e, call->items.first, value);
    if (strcmp(name, "allows_tf32") == 0 && !is_cast(e, call, &type)) {
        *value = truth_value(e->module->context->math == TF32_MATH);
        return check_count(e, call, 0, 0, "no arguments");
    }
    if (strcmp(name, "known_equal") == 0 && !is_cast(e, call, &type))
        return check_count(e, call, 2, 2, "two integers") && evaluate_known_equal(e, call, value);
    if (strcmp(name, "pow") == 0 && call->items.count == 2)
        return evaluate_fold(e, call, OP_POWER, value);
    if (names_elementwise(name))
        return fold_elementwise(e, call, value);
    if (is_array_call(e, call) || (is_cast(e, call, &type) && class_of(type) == COMPLEXES))
        return report_tensor_for_number(e, call);
    if (is_cast(e, call, &type))
        return check_count(e, call, 1, 1, "one number") &&
               evaluate_number(e, call->items.first, value) &&
               cast_value(e->ir, &call->location, type, value);
    return report_unknown_function(e, &call->word);
}
