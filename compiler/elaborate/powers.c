/* Powers of arrays. An integer has no negative powers, so such a one fails the run; but `2 ** s` of
 * numbers is a fraction wherever it goes on to be a float, as in Python. */
#include "compiler/elaborate/arrays.h"

static bool is_constant(const struct array *array)
{
    return !array->term && array->number.expression == NONE;
}

enum operation simplify_power(struct array *operands)
{
    if (!is_constant(&operands[1]) || operands->type == GKRT_BOOL ||
        common_array_type(operands, 2) != operands->type)
        return OP_POWER;
    double exponent = gk_as_real(operands[1].number.number);
    enum strength strength = MIN(operands[0].strength, operands[1].strength);
    if (strength != operands->strength || (exponent != 2 && exponent != 0.5))
        return OP_POWER;
    operands[1] = operands[0];
    return exponent == 2 ? OP_MULTIPLY : OP_SQRT;
}

bool prepare_power(struct elaborator *e, struct array *operands, bool *may_be_negative)
{
    struct array *exponent = &operands[1];
    *may_be_negative = gk_is_integral(common_array_type(operands, 2)) &&
                       (exponent->term ? gk_types[exponent->type].type_class == GK_SIGNED
                                       : range_of_value(e, &exponent->number).least < 0);
    if (!*may_be_negative || !is_constant(exponent))
        return true;
    if (operands->term && operands->strength == STRONG)
        return ERROR(e, exponent->place,
                     "an integer has no negative powers; make the base or the exponent a float");
    *exponent = array_of_number(real_value(gk_as_real(exponent->number.number)), exponent->place);
    return true;
}

const struct term *integer_power(struct elaborator *e, const struct array *operands,
                                 bool may_be_negative)
{
    const struct term *exponent = operands[1].term, *guard = NULL;
    if (may_be_negative) {
        /* It is checked as an index into one element: 1 if it is negative, and else 0. */
        struct node bound = {OP_BOUND, GKRT_I64,
                             .source = number_gather(e->graph, operands[1].place, true), .bits = 1};
        guard = new_term(e, (struct node){OP_LESS, .type = GKRT_BOOL}, exponent,
                         constant_term(e, operands->type, gk_integer(0)), NULL);
        guard = new_term(e, (struct node){OP_CAST, .type = GKRT_I64}, guard, NULL, NULL);
        guard = new_term(e, bound, guard, NULL, NULL);
    }
    struct term *power = new_term(e, (struct node){OP_POWER, .type = operands->type},
                                  operands[0].term, exponent, guard);
    power->may_be_fraction = operands->strength != STRONG;
    return power;
}

bool passes_fractions(const struct node *node)
{
    enum operation operation = node->operation;
    return class_of(node->type) == INTEGERS && (operation <= OP_NEGATIVE || operation == OP_ABS ||
                                                operation == OP_CAST || selects(operation));
}

const struct term *keep_fractions(struct elaborator *e, const struct term *term)
{
    enum operation operation = term->node.operation;
    if (!term->may_be_fraction)
        return new_term(e, (struct node){OP_CAST, .type = GKRT_F64}, term, NULL, NULL);
    if (operation == OP_CAST)
        return keep_fractions(e, term->inputs[0]);
    const struct term *inputs[3] = {0};
    for (uint32_t i = 0; i < (operation == OP_POWER ? 2 : term->node.input_count); i++)
        inputs[i] =
            operation == OP_WHERE && i == 0 ? term->inputs[0] : keep_fractions(e, term->inputs[i]);
    return new_term(e, (struct node){operation, .type = GKRT_F64}, inputs[0], inputs[1], inputs[2]);
}

const struct term *drop_fractions(struct elaborator *e, const struct term *term)
{
    if (!term->may_be_fraction)
        return term;
    struct term *whole = POOL_NEW(&e->terms, struct term);
    *whole = *term;
    whole->may_be_fraction = false;
    return whole;
}
