/* Evaluates the expressions that give a number, a duration or a string. */
#include <math.h>

#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

static struct value duration_value(double picoseconds)
{
    struct value value = real_value(picoseconds);
    value.kind = VALUE_DURATION;
    return value;
}

static bool apply_pair(struct elaborator *e, const struct location *location,
                       enum operation operation, struct value a, struct value b,
                       struct value *result)
{
    /* A kernel's settings are about counts, so they compare truncated quotients, as C does. */
    if (e->call && is_comparison(operation) && !a.real && !b.real)
        a.quotient.location = b.quotient.location = NULL;
    struct value operands[] = {a, b};
    bool ok = apply_to_numbers(e->ir, location, operation, operands);
    *result = operands[0];
    return ok;
}

enum operation operation_of(const struct expression *x)
{
    static const uint8_t binary[] = {['+'] = OP_ADD,
                                     ['-'] = OP_SUBTRACT,
                                     ['*'] = OP_MULTIPLY,
                                     ['/'] = OP_DIVIDE,
                                     ['%'] = OP_REMAINDER,
                                     ['&'] = OP_AND,
                                     ['|'] = OP_OR,
                                     ['^'] = OP_XOR,
                                     ['<'] = OP_LESS,
                                     ['>'] = OP_GREATER,
                                     [OPERATOR_SHIFT_LEFT] = OP_LEFT_SHIFT,
                                     [OPERATOR_SHIFT_RIGHT] = OP_RIGHT_SHIFT,
                                     [OPERATOR_LESS_EQUAL] = OP_LESS_EQUAL,
                                     [OPERATOR_GREATER_EQUAL] = OP_GREATER_EQUAL,
                                     [OPERATOR_EQUAL] = OP_EQUAL,
                                     [OPERATOR_NOT_EQUAL] = OP_NOT_EQUAL,
                                     [OPERATOR_AND] = OP_AND,
                                     [OPERATOR_OR] = OP_OR,
                                     [OPERATOR_POWER] = OP_POWER,
                                     [OPERATOR_FLOOR_DIVIDE] = OP_FLOOR_DIVIDE};
    return x->second          ? (enum operation)binary[x->symbol]
           : x->symbol == '-' ? OP_NEGATIVE
                              : OP_INVERT;
}

static bool builtin_constant(const char *name, struct value *value)
{
    static const char *const pythons[] = {"False", "True", NULL};
    int index = MAX(word_index(builtin_constants, name), word_index(pythons, name));
    *value = index < 2 ? truth_value(index)
                       : real_value(index == 2   ? INFINITY
                                    : index == 3 ? NAN
                                                 : M_PI);
    return index >= 0;
}

bool report_tensor_for_number(struct elaborator *e, const struct expression *x)
{
    return ERROR(e, &x->location, "'%.*s' is a tensor, where a number is needed",
                 QUOTE(&x->location));
}

static bool evaluate_name(struct elaborator *e, const struct expression *x, struct value *value)
{
    const char *name = x->word.name->text;
    uint32_t actual = find_actual(e, x->word.name);
    if (actual != NONE) {
        if (mode_of(e->call, actual) != MODE_VALUE)
            return ERROR(e, &x->location, "'%s' is a tensor; expected a number, such as size(%s)",
                         name, name);
        if (e->call->actuals[actual].is_loaded)
            return evaluate_loaded_name(e, x, value);
        if (!e->call->actuals[actual].known)
            return report_not_known(e, actual);
        *value = e->call->actuals[actual].value;
        /* A kernel's settings count elements and bytes, whatever types its parameters have. */
        if (class_of(value->type) == INTEGERS)
            set_type(value, GKRT_I64, WEAK);
        return true;
    }
    gkrt_type type;
    if (names_a_type(e, x->word.name, &type)) {
        *value = string_value(gk_types[type].name);
        return true;
    }
    const struct symbol *symbol = use_symbol(e, x->word.name);
    if (!symbol)
        return builtin_constant(name, value) || report_unknown_name(e, &x->word);
    if (tensor_of(symbol))
        return ERROR(e, &x->location, "'%s' is a tensor, where a number is needed", name);
    *value = symbol->value;
    return symbol->kind != SYMBOL_BROKEN;
}

static bool evaluate_unary(struct elaborator *e, const struct expression *x, struct value *value)
{
    if (!evaluate(e, x->first, value))
        return false;
    if (value->kind == VALUE_DURATION && x->symbol == '-') {
        *value = duration_value(-value->number.real);
        return true;
    }
    if (!require_number(e->ir, &x->first->location, value))
        return false;
    if (x->symbol == '!')
        return apply_pair(e, &x->location, OP_EQUAL, *value, integer_value(0), value);
    return x->symbol == '+' || apply_to_numbers(e->ir, &x->location, operation_of(x), value);
}

bool evaluate_truth(struct elaborator *e, const struct expression *x, struct value *value)
{
    return evaluate_number(e, x, value) &&
           apply_pair(e, &x->location, OP_NOT_EQUAL, *value, integer_value(0), value);
}

static bool evaluate_logical(struct elaborator *e, const struct expression *x, struct value *value)
{
    bool is_or = x->symbol == OPERATOR_OR;
    struct value operands[3] = {[1] = truth_value(true), [2] = truth_value(false)};
    if (!evaluate_truth(e, x->first, value))
        return false;
    if (value->expression == NONE)
        return value->number.integer == is_or || evaluate_truth(e, x->second, value);
    operands[0] = *value;
    bool ok = evaluate_truth(e, x->second, &operands[is_or ? 2 : 1]) &&
              choose_number(e->ir, &x->location, operands);
    *value = operands[0];
    return ok;
}

static bool names_a_float(struct elaborator *e, const struct name *name)
{
    uint32_t actual = find_actual(e, name);
    if (actual != NONE)
        return mode_of(e->call, actual) == MODE_VALUE && e->call->actuals[actual].value.real;
    const struct symbol *symbol = find_symbol(e, name);
    struct value constant;
    if (!symbol)
        return builtin_constant(name->text, &constant) && constant.real;
    return is_number_symbol(symbol) && symbol->value.real;
}

static bool gives_float(struct elaborator *e, const struct expression *call)
{
    const char *name = call->word.name->text;
    gkrt_type type;
    if (!names_elementwise(name))
        return is_cast(e, call, &type) && !gk_is_integral(type);
    enum typing typing = typing_of_function(name);
    bool has_float = typing == FLOATING;
    for (const struct expression *item = call->items.first; item; item = item->next)
        has_float = has_float || is_float(e, item);
    return has_float && typing != TEST;
}

bool is_float(struct elaborator *e, const struct expression *x)
{
    switch (x->kind) {
    case EXPR_NAME:
        return names_a_float(e, x->word.name);
    case EXPR_UNARY:
        return x->symbol != '!' && is_float(e, x->first);
    case EXPR_BINARY:
        return (x->symbol == '+' || x->symbol == '-' || x->symbol == '*' || x->symbol == '/' ||
                x->symbol == '%' || x->symbol == OPERATOR_POWER ||
                x->symbol == OPERATOR_FLOOR_DIVIDE) &&
               (is_float(e, x->first) || is_float(e, x->second));
    case EXPR_CONDITIONAL:
        return is_float(e, x->second) || is_float(e, x->third);
    case EXPR_CALL:
        return gives_float(e, x);
    default:
        return x->kind == EXPR_REAL;
    }
}

static bool to_real(struct elaborator *e, const struct location *location, struct value *value)
{
    return value->real || apply_pair(e, location, OP_MULTIPLY, *value, real_value(1), value);
}

static bool evaluate_conditional(struct elaborator *e, const struct expression *x,
                                 struct value *value)
{
    struct value operands[3];
    if (!evaluate_truth(e, x->first, &operands[0]))
        return false;
    if (operands[0].expression == NONE) {
        bool holds = operands[0].number.integer;
        return evaluate(e, holds ? x->second : x->third, value) &&
               (!is_float(e, holds ? x->third : x->second) || to_real(e, &x->location, value));
    }
    bool ok = evaluate_number(e, x->second, &operands[1]) &&
              evaluate_number(e, x->third, &operands[2]) &&
              choose_number(e->ir, &x->location, operands);
    *value = operands[0];
    return ok;
}

/* Durations are only estimates, so a scalar in one counts with its declared value. */
static bool read_as_estimate(struct elaborator *e, struct value *value)
{
    bool is_whole = value->quotient.is_settled || value->quotient.is_named;
    return (value->expression != NONE && is_whole) || take_true_quotient(e->ir, value);
}

static bool combine_durations(struct elaborator *e, const struct expression *x, struct value a,
                              struct value b, struct value *value)
{
    if (!read_as_estimate(e, &a) || !read_as_estimate(e, &b))
        return false;
    bool left = a.kind == VALUE_DURATION, right = b.kind == VALUE_DURATION;
    double u = a.number.kind == GK_FAULT ? 0 : gk_as_real(a.number);
    double v = b.number.kind == GK_FAULT ? 0 : gk_as_real(b.number);
    if ((x->symbol == '+' || x->symbol == '-') && left && right)
        *value = duration_value(x->symbol == '+' ? u + v : u - v);
    else if (x->symbol == '*' && left != right)
        *value = duration_value(u * v);
    else if (x->symbol == '/' && left)
        *value = right ? real_value(u / v) : duration_value(u / v);
    else
        return ERROR(e, &x->location,
                     "durations can be added to each other, and multiplied or "
                     "divided by numbers");
    return true;
}

static bool combine_strings(struct elaborator *e, const struct expression *x, struct value a,
                            struct value b, struct value *value)
{
    if (a.kind != b.kind || (x->symbol != OPERATOR_EQUAL && x->symbol != OPERATOR_NOT_EQUAL))
        return ERROR(e, &x->location, "a string can only be compared with another, by == or !=");
    *value = truth_value((strcmp(a.string, b.string) == 0) == (x->symbol == OPERATOR_EQUAL));
    return true;
}

static bool evaluate_binary(struct elaborator *e, const struct expression *x, struct value *value)
{
    if (x->symbol == OPERATOR_AND || x->symbol == OPERATOR_OR)
        return evaluate_logical(e, x, value);
    if (is_null_test(e, x))
        return evaluate_null_test(e, x, value);
    if (x->symbol == '^' && x->first->kind == EXPR_INTEGER && x->second->kind == EXPR_INTEGER &&
        (x->first->integer == 2 || x->first->integer == 10) && x->first->location.length <= 2)
        report_warning(e->diagnostics, &x->location,
                       "'^' is exclusive or; a power is written '**'");
    if (x->symbol == '@')
        return report_tensor_for_number(e, x);
    struct value a, b;
    if (!evaluate(e, x->first, &a) || !evaluate(e, x->second, &b))
        return false;
    if (a.kind == VALUE_STRING || b.kind == VALUE_STRING)
        return combine_strings(e, x, a, b, value);
    if (a.kind == VALUE_DURATION || b.kind == VALUE_DURATION)
        return combine_durations(e, x, a, b, value);
    return apply_pair(e, &x->location, operation_of(x), a, b, value);
}

bool evaluate(struct elaborator *e, const struct expression *x, struct value *value)
{
    e->progress.work++;
    *value = integer_value(0);
    switch (x->kind) {
    case EXPR_INTEGER:
        *value = integer_value(x->integer);
        return true;
    case EXPR_REAL:
        *value = real_value(x->real);
        return true;
    case EXPR_DURATION:
        *value = duration_value(x->real);
        return true;
    case EXPR_STRING:
        *value = string_value(x->string);
        return true;
    case EXPR_TEMPLATE:
        return evaluate_template(e, x, value);
    case EXPR_NAME:
        return evaluate_name(e, x, value);
    case EXPR_UNARY:
        return evaluate_unary(e, x, value);
    case EXPR_BINARY:
        return evaluate_binary(e, x, value);
    case EXPR_CONDITIONAL:
        return evaluate_conditional(e, x, value);
    case EXPR_CALL:
        if (!is_kernel_call(e, x))
            return evaluate_builtin(e, x, value);
        /* fall through */
    case EXPR_INDEX:
        return report_tensor_for_number(e, x);
    case EXPR_GROUP:
        return ERROR(e, &x->location,
                     "only a struct is given so; a list of numbers is written [2, 3]");
    case EXPR_MARKED:
        return ERROR(e, &x->word.location,
                     "only a call without a declaration gives its arguments modes");
    default:
        return ERROR(e, &x->location, "expected a number, found '%.*s'", QUOTE(&x->location));
    }
}

bool evaluate_number(struct elaborator *e, const struct expression *x, struct value *value)
{
    return evaluate(e, x, value) && require_number(e->ir, &x->location, value);
}

bool evaluate_whole(struct elaborator *e, const struct expression *x, struct value *value)
{
    return evaluate_number(e, x, value) &&
           (!value->real || ERROR(e, &x->location, "expected an integer, found a float"));
}

bool evaluate_constant(struct elaborator *e, const struct expression *x, struct value *value)
{
    return evaluate(e, x, value) && require_constant(e->ir, &x->location, value);
}

bool evaluate_integer(struct elaborator *e, const struct expression *x, int64_t *integer)
{
    struct value value;
    if (!evaluate_number(e, x, &value) || !require_constant(e->ir, &x->location, &value))
        return false;
    *integer = value.number.integer;
    return !value.real || ERROR(e, &x->location, "expected an integer, found a float");
}

bool evaluate_condition(struct elaborator *e, const struct expression *x, bool *holds)
{
    struct value value;
    if (!evaluate_truth(e, x, &value) || !require_constant(e->ir, &x->location, &value))
        return false;
    *holds = value.number.integer;
    return true;
}

bool evaluate_string(struct elaborator *e, const struct expression *x, const char **string)
{
    struct value value;
    if (!evaluate(e, x, &value))
        return false;
    *string = value.string;
    return value.kind == VALUE_STRING ||
           ERROR(e, &x->location, "expected a string in double quotes");
}

const char *const builtin_constants[] = {"false", "true", "inf", "nan", "pi", NULL};
