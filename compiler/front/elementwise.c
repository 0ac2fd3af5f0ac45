/* The functions that work element by element, on arrays and on numbers. */
#include "compiler/front/evaluate.h"

enum composite { WHERE = OP_CONSTANT, CLIP, SQUARE, RSQRT, ROUND, ANGLE, ISFINITE, UNKNOWN };

static const struct {
    const char *name;
    unsigned meaning, operands;
} others[] = {{"where", WHERE, 3},       {"clip", CLIP, 3},       {"square", SQUARE, 1},
              {"rsqrt", RSQRT, 1},       {"round", ROUND, 1},     {"angle", ANGLE, 1},
              {"isfinite", ISFINITE, 1}, {"min", OP_MINIMUM, 2},  {"max", OP_MAXIMUM, 2},
              {"pow", OP_POWER, 2},      {"asin", OP_ARCSIN, 1},  {"acos", OP_ARCCOS, 1},
              {"atan", OP_ARCTAN, 1},    {"atan2", OP_ARCTAN2, 2}};

static unsigned find_meaning(const char *name, unsigned *operands)
{
    for (unsigned i = 0; i < OP_CONSTANT; i++)
        if (!*operations[i].symbol && strcmp(operations[i].name, name) == 0) {
            *operands = operations[i].operands;
            return i;
        }
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(others[i].name, name) == 0) {
            *operands = others[i].operands;
            return others[i].meaning;
        }
    return UNKNOWN;
}

bool names_elementwise(const char *name)
{
    return find_meaning(name, &(unsigned){0}) != UNKNOWN;
}

enum typing typing_of_function(const char *name)
{
    unsigned meaning = find_meaning(name, &(unsigned){0});
    return meaning < OP_CONSTANT                  ? operations[meaning].typing
           : meaning == RSQRT || meaning == ANGLE ? FLOATING
           : meaning == ISFINITE                  ? TEST
                                                  : SAME;
}

void suggest_elementwise(struct suggestion *suggestion)
{
    for (unsigned i = 0; i < OP_CONSTANT; i++)
        if (!*operations[i].symbol)
            consider_name(suggestion, operations[i].name);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        consider_name(suggestion, others[i].name);
}

/* As in NumPy, a bound may lie beyond the end of the tensor's type, where it has no effect. */
static bool apply_bound(struct ir_builder *ir, const struct location *location,
                        enum operation operation, struct array *x, struct array bound)
{
    if (x->term && class_of(x->type) == INTEGERS && !bound.term && bound.strength == WEAK &&
        class_of(bound.type) == INTEGERS && !bound.number.is_divided) {
        bool is_signed = gk_types[x->type].type_class == GK_SIGNED,
             is_lower = operation == OP_MAXIMUM;
        int64_t most = INT64_MAX >> (63 - MIN(8 * gk_types[x->type].size - is_signed, 63));
        int64_t end = !is_lower ? most : is_signed ? -most - 1 : 0;
        struct interval range = range_of_value(ir, &bound.number);
        if ((is_lower ? range.least < end : range.most > end) &&
            !combine_arrays(ir, bound.location, operation, bound, array_of_literal(end, location),
                            &bound))
            return false;
    }
    return combine_arrays(ir, location, operation, *x, bound, x);
}

static bool apply_composite(struct ir_builder *ir, const struct location *location,
                            unsigned meaning, struct array *x)
{
    bool is_whole = gk_is_integral(x->type) && (x->term || !x->number.quotient.location);
    x[1] = meaning > CLIP ? x[0] : x[1];
    switch (meaning) {
    case WHERE:
        return choose_elements(ir, location, x);
    case CLIP:
        return apply_bound(ir, location, OP_MAXIMUM, x, x[1]) &&
               apply_bound(ir, location, OP_MINIMUM, x, x[2]);
    case SQUARE:
        return (x->type != GKRT_BOOL || !x->term || cast_array(ir, x, GKRT_I8)) &&
               apply_to_arrays(ir, location, OP_MULTIPLY, x);
    case RSQRT:
        return apply_to_arrays(ir, location, OP_SQRT, x) &&
               combine_arrays(ir, location, OP_DIVIDE, array_of_literal(1, location), x[0], x);
    case ROUND:
        return apply_to_arrays(ir, location, is_whole ? OP_TRUNC : OP_RINT, x);
    case ANGLE:
        return (x->type != GKRT_BOOL || !x->term || cast_array(ir, x, GKRT_F64)) &&
               apply_to_arrays(ir, location, OP_IMAG, x) &&
               apply_to_arrays(ir, location, OP_REAL, x + 1) &&
               apply_to_arrays(ir, location, OP_ARCTAN2, x);
    default:
        return apply_to_arrays(ir, location, OP_ISNAN, x) &&
               apply_to_arrays(ir, location, OP_ISINF, x + 1) &&
               apply_to_arrays(ir, location, OP_OR, x) &&
               apply_to_arrays(ir, location, OP_INVERT, x);
    }
}

static bool check_count(struct elaborator *e, const struct expression *call, unsigned meaning,
                        unsigned count)
{
    bool folds = meaning == OP_MINIMUM || meaning == OP_MAXIMUM;
    bool has_option = call->items.last && call->items.last->kind == EXPR_NAMED;
    return (!has_option && (call->items.count == count || (folds && call->items.count > count))) ||
           ERROR(e, &call->location, "%s takes %u argument%s%s", call->word.name->text, count,
                 plural(count), folds ? " or more; amin and amax reduce one tensor" : "");
}

/* NumPy's functions make an int64 of Python's integers. Python's own, and `//`, do not. */
static void give_type(const struct expression *call, struct array *result)
{
    static const char *const pythons[] = {"min",   "max",          "abs", "pow",
                                          "round", "floor_divide", NULL};
    if (!result->term && result->strength == WEAK && class_of(result->type) == INTEGERS &&
        word_index(pythons, call->word.name->text) < 0)
        result->strength = result->number.strength = DECLARED;
}

bool call_elementwise(struct elaborator *e, const struct expression *call,
                      array_evaluator *evaluate_operand, struct array *array)
{
    unsigned count = 0, meaning = find_meaning(call->word.name->text, &count), given = 0;
    struct array operands[3];
    if (!check_count(e, call, meaning, count))
        return false;
    for (const struct expression *item = call->items.first; item; item = item->next) {
        if (!evaluate_operand(e, item, &operands[given++]))
            return false;
        if (given < count)
            continue;
        /* In a kernel's settings a condition is a count, as for the other tests there. */
        if (e->call && meaning == WHERE)
            operands->number.quotient.location = NULL;
        if (!(meaning < OP_CONSTANT
                  ? apply_to_arrays(e->ir, &call->location, (enum operation)meaning, operands)
                  : apply_composite(e->ir, &call->location, meaning, operands)))
            return false;
        *array = operands[0];
        given = 1;
    }
    give_type(call, array);
    return true;
}
