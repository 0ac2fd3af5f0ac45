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
    struct term *power = new_term(e, (struct node){OP_POWER, .type = operands->type},
                                  operands[0].term, operands[1].term, NULL);
    power->unchecked_exponent = may_be_negative ? operands[1].place : NULL;
    power->may_be_fraction = operands->strength != STRONG;
    return power;
}

static unsigned find_moving_axes(const struct term *term, uint32_t rank)
{
    unsigned axes = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        axes |= (unsigned)(term->node.walk.steps[axis] != 0) << axis;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        axes |= find_moving_axes(term->inputs[i], rank);
    return axes;
}

/* Storing a power's test checks the powers within its exponent. */
void check_exponents(struct elaborator *e, const struct term *term, const struct shape *space)
{
    const struct place *place = gk_is_integral(term->node.type) ? term->unchecked_exponent : NULL;
    for (uint32_t i = 0; i < (place ? 1 : term->node.input_count); i++)
        check_exponents(e, term->inputs[i], space);
    if (!place)
        return;
    struct array holds = {*space, GKRT_BOOL, .place = place};
    unsigned moving = find_moving_axes(term->inputs[1], space->rank);
    for (uint32_t axis = 0; axis < space->rank; axis++)
        holds.shape.extents[axis] = moving >> axis & 1 ? space->extents[axis] : 1;
    holds.term = new_term(e, (struct node){OP_GREATER_EQUAL, .type = GKRT_BOOL}, term->inputs[1],
                          constant_term(e, term->node.type, gk_integer(0)), NULL);
    require_all(e, holds, place,
                pool_format(&e->graph->pool,
                            "the exponent '%.*s' is negative, and an integer has no negative "
                            "powers; make the base a float",
                            QUOTE(place)));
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
    for (uint32_t i = 0; i < term->node.input_count; i++)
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
