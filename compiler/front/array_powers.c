/* Powers of arrays. An integer has no negative powers, so a negative exponent fails the run. But `2
 * ** s` of numbers is a fraction wherever it goes on to be a float, as in Python. Where it stays an
 * integer it must not wrap, so a check compares it with an estimate in f64. */
#include <math.h>

#include "compiler/front/arrays.h"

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

bool prepare_power(struct ir_builder *ir, struct array *operands, bool *may_be_negative)
{
    struct array *exponent = &operands[1];
    *may_be_negative = gk_is_integral(common_array_type(operands, 2)) &&
                       (exponent->term ? gk_types[exponent->type].type_class == GK_SIGNED
                                       : range_of_value(ir, &exponent->number).least < 0);
    if (!*may_be_negative || !is_constant(exponent))
        return true;
    if (operands->term && operands->strength == STRONG)
        return ERROR(ir, exponent->location,
                     "an integer has no negative powers; make the base or the exponent a float");
    *exponent =
        array_of_number(real_value(gk_as_real(exponent->number.number)), exponent->location);
    return true;
}

const struct term *integer_power(struct ir_builder *ir, const struct array *operands,
                                 bool may_be_negative)
{
    struct term *power = new_term(ir, (struct node){OP_POWER, .type = operands->type},
                                  operands[0].term, operands[1].term, NULL);
    power->unchecked_exponent = may_be_negative ? operands[1].location : NULL;
    power->may_be_fraction = operands->strength != STRONG;
    return power;
}

static unsigned find_moving_axes(const struct term *term, uint32_t rank)
{
    unsigned axes = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        axes |= (unsigned)(term->node.map.steps[axis] != 0) << axis;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        axes |= find_moving_axes(term->inputs[i], rank);
    return axes;
}

/* It does not descend into a checked exponent, since storing the test checks the powers in
 * there. */
static void check_exponents(struct ir_builder *ir, const struct term *term,
                            const struct shape *space)
{
    const struct location *location =
        gk_is_integral(term->node.type) ? term->unchecked_exponent : NULL;
    for (uint32_t i = 0; i < (location ? 1 : term->node.input_count); i++)
        check_exponents(ir, term->inputs[i], space);
    if (!location)
        return;
    struct array holds = {*space, GKRT_BOOL, .location = location};
    unsigned moving = find_moving_axes(term->inputs[1], space->rank);
    for (uint32_t axis = 0; axis < space->rank; axis++)
        if (!(moving >> axis & 1) && !space->lengths[axis])
            fix_axis(&holds.shape, axis, 1);
    holds.term = new_term(ir, (struct node){OP_GREATER_EQUAL, .type = GKRT_BOOL}, term->inputs[1],
                          constant_term(ir, term->node.type, gk_integer(0)), NULL);
    require_all(ir, holds, location,
                pool_format(ir->pool,
                            "the exponent '%.*s' is negative, and an integer has no negative "
                            "powers; make the base a float",
                            QUOTE(location)));
}

static struct term *copy_term(struct ir_builder *ir, const struct term *term)
{
    return POOL_INIT(&ir->scratch, struct term, *term);
}

void forbid_wrapping(struct ir_builder *ir, struct array *array)
{
    const struct term *term = array->term;
    bool has_power = term->node.operation == OP_POWER;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        has_power |= term->inputs[i]->unchecked_range != NULL;
    if (!has_power || !array->is_of_numbers || class_of(term->node.type) != INTEGERS)
        return;
    struct term *marked = copy_term(ir, term);
    marked->unchecked_range = array->location;
    array->term = marked;
}

/* A test is stored like any term, so it must not carry the marks that ask for it. */
static const struct term *without_checks(struct ir_builder *ir, const struct term *term)
{
    struct term *plain = copy_term(ir, term);
    plain->unchecked_exponent = plain->unchecked_range = NULL;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        plain->inputs[i] = without_checks(ir, term->inputs[i]);
    return plain;
}

static const struct term *in_f64(struct ir_builder *ir, enum operation operation,
                                 const struct term *a, const struct term *b)
{
    return new_term(ir, (struct node){operation, .type = GKRT_F64}, a, b, NULL);
}

/* The term's last operation, done in f64. Returns NULL if that operation cannot wrap. */
static const struct term *estimate(struct ir_builder *ir, const struct term *term)
{
    enum operation operation = term->node.operation;
    if (operation > OP_POWER && operation != OP_ABS && operation != OP_LEFT_SHIFT &&
        operation != OP_CAST)
        return NULL;
    const struct term *a = in_f64(ir, OP_CAST, term->inputs[0], NULL),
                      *b = term->inputs[1] ? in_f64(ir, OP_CAST, term->inputs[1], NULL) : NULL;
    if (operation == OP_LEFT_SHIFT)
        return in_f64(ir, OP_MULTIPLY, a, in_f64(ir, OP_EXP2, b, NULL));
    return operation == OP_CAST ? a : in_f64(ir, operation, a, b);
}

/* Wrapping moves a result by a multiple of 2^bits, which is far more than an estimate is off. */
static const struct term *test_fit(struct ir_builder *ir, const struct term *term)
{
    const struct term *fits = constant_term(ir, GKRT_BOOL, gk_integer(1));
    if (!term->unchecked_range)
        return fits;
    const struct term *plain = without_checks(ir, term), *guess = estimate(ir, plain);
    if (guess) {
        double most = ldexp(0.75, 8 * (int)gk_types[term->node.type].size);
        const struct term *off = in_f64(ir, OP_SUBTRACT, guess, in_f64(ir, OP_CAST, plain, NULL));
        fits =
            new_term(ir, (struct node){OP_LESS, .type = GKRT_BOOL}, in_f64(ir, OP_ABS, off, NULL),
                     constant_term(ir, GKRT_F64, gk_real(most)), NULL);
    }
    if (term->node.operation == OP_WHERE)
        return new_term(ir, (struct node){OP_WHERE, .type = GKRT_BOOL}, plain->inputs[0],
                        test_fit(ir, term->inputs[1]), test_fit(ir, term->inputs[2]));
    for (uint32_t i = 0; i < term->node.input_count; i++)
        if (term->inputs[i]->unchecked_range)
            fits = new_term(ir, (struct node){OP_AND, .type = GKRT_BOOL}, fits,
                            test_fit(ir, term->inputs[i]), NULL);
    return fits;
}

/* `is_tested` if the test of the term above covers this one. */
static void check_fit(struct ir_builder *ir, const struct term *term, bool is_tested)
{
    const struct location *location = term->unchecked_range;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        check_fit(ir, term->inputs[i], location != NULL);
    if (location && !is_tested)
        require_all(
            ir, (struct array){.type = GKRT_BOOL, .term = test_fit(ir, term), .location = location},
            location,
            pool_format(ir->pool,
                        "'%.*s' does not fit %s, and a number never wraps; make the base "
                        "of its power a float",
                        QUOTE(location), gk_types[term->node.type].name));
}

void check_powers(struct ir_builder *ir, const struct term *term, const struct shape *space)
{
    check_exponents(ir, term, space);
    check_fit(ir, term, false);
}

bool passes_fractions(const struct node *node)
{
    enum operation operation = node->operation;
    return class_of(node->type) == INTEGERS && (operation <= OP_NEGATIVE || operation == OP_ABS ||
                                                operation == OP_CAST || selects(operation));
}

const struct term *keep_fractions(struct ir_builder *ir, const struct term *term)
{
    enum operation operation = term->node.operation;
    if (!term->may_be_fraction)
        return new_term(ir, (struct node){OP_CAST, .type = GKRT_F64}, term, NULL, NULL);
    if (operation == OP_CAST)
        return keep_fractions(ir, term->inputs[0]);
    const struct term *inputs[3] = {0};
    for (uint32_t i = 0; i < term->node.input_count; i++)
        inputs[i] =
            operation == OP_WHERE && i == 0 ? term->inputs[0] : keep_fractions(ir, term->inputs[i]);
    return new_term(ir, (struct node){operation, .type = GKRT_F64}, inputs[0], inputs[1],
                    inputs[2]);
}

const struct term *drop_fractions(struct ir_builder *ir, const struct term *term)
{
    if (!term->may_be_fraction)
        return term;
    struct term *whole = copy_term(ir, term);
    whole->may_be_fraction = false;
    return whole;
}
