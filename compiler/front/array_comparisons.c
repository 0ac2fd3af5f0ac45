/* The comparisons of arrays that need more than a common type to agree with NumPy. */
#include "compiler/front/arrays.h"

/* A number that the tensor's type cannot hold is still compared exactly. */
static void widen_integer(struct ir_builder *ir, struct array *array, gkrt_type common)
{
    if (array->term)
        return;
    struct interval range = range_of_value(ir, &array->number);
    if (!fits_type(range.least, common) || !fits_type(range.most, common)) {
        array->type = GKRT_I64;
        array->strength = STRONG;
    }
}

bool prepare_comparison(struct ir_builder *ir, enum operation operation, struct array *operands)
{
    struct typed types[] = {type_of_array(&operands[0]), type_of_array(&operands[1])};
    gkrt_type common = computing_type(operation, types).type;
    bool rounds =
        is_array_rounded_to(&operands[0], common) || is_array_rounded_to(&operands[1], common);
    for (struct array *x = operands; x < operands + 2; x++) {
        if (class_of(common) == INTEGERS)
            widen_integer(ir, x, common);
        bool is_stored =
            x->term && x->term->node.operation == OP_LOAD && x->term->node.bits == common;
        if (rounds && !is_stored && !cast_array(ir, x, common))
            return false;
    }
    return true;
}

static bool is_signed(const struct array *array)
{
    return gk_types[array->type].type_class == GK_SIGNED && array->strength != WEAK;
}

bool has_mixed_signs(const struct array *operands)
{
    return (operands[0].type == GKRT_U64 && is_signed(&operands[1])) ||
           (operands[1].type == GKRT_U64 && is_signed(&operands[0]));
}

bool compare_mixed_signs(struct ir_builder *ir, const struct location *location,
                         enum operation operation, struct array *operands)
{
    bool side = operands[0].type == GKRT_U64;
    struct value if_negative[] = {integer_value(side - 1), integer_value(-side)};
    if (!settle_number(ir, &operands[side]) ||
        !apply_to_numbers(ir, location, operation, if_negative))
        return false;
    struct array choice[3] = {operands[side], array_of_literal(0, location)};
    operands[side].is_of_numbers = false; /* its cast may wrap, and is then not chosen */
    if (!apply_to_arrays(ir, location, OP_LESS, choice) ||
        !cast_array(ir, &operands[side], GKRT_U64) ||
        !apply_to_arrays(ir, location, operation, operands))
        return false;
    choice[1] = array_of_number(if_negative[0], location);
    choice[1].is_literal = true;
    choice[2] = operands[0];
    bool ok = choose_elements(ir, location, choice);
    *operands = choice[0];
    return ok;
}
