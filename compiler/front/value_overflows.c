/* Follows unsigned arithmetic on numbers that leaves its type, where a tensor would wrap. Used as a
 * count, it has its exact value. Used as data, either could be meant, so it is refused. */
#include "compiler/front/values.h"

static struct value stays_within(const struct value *value)
{
    struct value stays = truth_value(true);
    if (value->overflow.location) {
        stays.expression = value->overflow.expression;
        stays.number = value->overflow.number;
    }
    return stays;
}

static bool add_fit_test(struct ir_builder *ir, const struct location *location, struct value stays,
                         struct value *value)
{
    if (stays.expression == NONE && stays.number.integer)
        return true;
    if (value->overflow.location &&
        !apply(ir, location, GKP_BIT_AND, (struct value[]){stays_within(value), stays}, 0, &stays))
        return false;
    value->overflow = (struct overflow){location, stays.expression, stays.number};
    return true;
}

bool note_overflow(struct ir_builder *ir, const struct location *location, gkrt_type type,
                   struct value *value)
{
    struct interval range = range_of_value(ir, value);
    if (fits_type(range.least, type) && fits_type(range.most, type))
        return true;
    struct value x = *value, bits = integer_value(MIN(8 * gk_types[type].size, 63));
    x.overflow.location = NULL;
    return combine(ir, location, GKP_SHIFT_RIGHT, x, bits, &x) &&
           combine(ir, location, GKP_EQUAL, x, integer_value(0), &x) &&
           add_fit_test(ir, location, x, value);
}

bool inherit_overflows(struct ir_builder *ir, enum gkp_operator operation,
                       const struct value *operands, struct value *result)
{
    bool chooses = operation == GKP_SELECT;
    for (int i = 0; i < (chooses ? 1 : gk_operand_count(operation)); i++)
        if (!add_fit_test(ir, operands[i].overflow.location, stays_within(&operands[i]), result))
            return false;
    if (!chooses || (!operands[1].overflow.location && !operands[2].overflow.location))
        return true;
    const struct location *location =
        operands[operands[1].overflow.location ? 1 : 2].overflow.location;
    struct value x[] = {operands[0], stays_within(&operands[1]), stays_within(&operands[2])};
    x[0].overflow.location = NULL;
    return apply(ir, location, GKP_SELECT, x, 0, x) && add_fit_test(ir, location, x[0], result);
}

bool require_no_overflow(struct ir_builder *ir, struct value *value)
{
    const struct location *location = value->overflow.location;
    struct value stays = stays_within(value);
    value->overflow.location = NULL;
    if (stays.expression != NONE)
        return apply(ir, location, GKP_REQUIRE, (struct value[]){*value, stays}, GKP_UNSIGNED,
                     value);
    return stays.number.integer ||
           ERROR(ir, location,
                 "'%.*s' does not fit its unsigned type, and a number never wraps; cast its "
                 "operands to i64 for the exact value, and take bits of that with '&'",
                 QUOTE(location));
}
