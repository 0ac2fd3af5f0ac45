/* Changes the type of an array: for an operation, by a cast, or to store it. */
#include "compiler/front/arrays.h"

static void transform(struct ir_builder *ir, struct array *array, enum operation operation,
                      gkrt_type type, int64_t bits)
{
    array->term =
        new_term(ir, (struct node){operation, type, .bits = bits}, array->term, NULL, NULL);
}

struct array array_of_number(struct value number, const struct location *location)
{
    return (struct array){.type = number.type,
                          .strength = number.strength,
                          .number = number,
                          .location = location,
                          .is_of_numbers = true};
}

struct array array_of_literal(int64_t integer, const struct location *location)
{
    struct array array = array_of_number(integer_value(integer), location);
    array.is_literal = true;
    return array;
}

/* A scalar expression cannot convert these numbers, so a kernel has to. */
static bool is_opaque(const struct ir_builder *ir, const struct value *value)
{
    return is_complex(value) || (value->type == GKRT_U64 && is_whole_scalar(ir, value));
}

bool adopt_type(struct ir_builder *ir, struct array *array, gkrt_type type)
{
    if (array->term)
        return true;
    struct value value = array->number;
    bool must_fit = !is_complex(&value) && gk_is_integral(type);
    gkrt_type passed = is_opaque(ir, &value) && !must_fit ? value.type : part_type(type);
    if (!convert_element(ir, array->location, passed, "the expression", &value))
        return false;
    struct view computed;
    if (is_function_of_index(ir, &value)) {
        array->type = passed;
        if (!compute_function_of_index(ir, &value, passed, array->location, &computed))
            return false;
        array->term = array_of_view(ir, &computed, array->location).term;
        return true;
    }
    struct node argument = {OP_VALUE, working_type(passed), .bits = passed};
    if (!array->is_literal)
        argument.source = expression_of(ir, &value);
    array->term = array->is_literal ? constant_term(ir, passed, value.number)
                                    : new_term(ir, argument, NULL, NULL, NULL);
    array->type = passed;
    return true;
}

bool read_quotient(struct ir_builder *ir, struct array *array,
                   bool (*take)(struct ir_builder *ir, struct value *value))
{
    if (array->term || !array->number.quotient.location)
        return true;
    bool ok = take(ir, &array->number);
    *array = array_of_number(array->number, array->location);
    return ok;
}

bool settle_number(struct ir_builder *ir, struct array *array)
{
    return array->term ||
           (read_quotient(ir, array, take_true_quotient) && promote_array(ir, array, array->type));
}

bool promote_array(struct ir_builder *ir, struct array *array, gkrt_type type)
{
    if (!adopt_type(ir, array, working_type(type)))
        return false;
    if (array->term->may_be_fraction && !gk_is_integral(type)) {
        array->term = keep_fractions(ir, array->term);
        array->type = GKRT_F64;
    }
    gkrt_type from = working_type(array->type);
    if (is_half(type) && from != GKRT_F32 && gk_types[from].size >= 4) {
        if (gk_types[from].size == 4)
            transform(ir, array, OP_CAST, GKRT_F64, 0);
        transform(ir, array, OP_TO_ODD, GKRT_F32, 0);
    } else if (from != working_type(type)) {
        transform(ir, array, OP_CAST, working_type(type), 0);
        forbid_wrapping(ir, array);
    }
    array->type = type;
    return true;
}

bool is_array_rounded_to(const struct array *array, gkrt_type type)
{
    return array->term ? is_half(type) && array->strength == WEAK
                       : is_rounded_to(&array->number, type);
}

bool promote_operand(struct ir_builder *ir, enum operation operation, struct array *array,
                     gkrt_type type)
{
    return selects(operation) && is_array_rounded_to(array, type)
               ? cast_array(ir, array, type)
               : promote_array(ir, array, working_type(type));
}

bool narrow_array(struct ir_builder *ir, struct array *array)
{
    bool narrows = array->is_widened && !gk_is_integral(array->type);
    array->is_widened = false;
    return !narrows || promote_array(ir, array, array->own_type);
}

bool cast_array(struct ir_builder *ir, struct array *array, gkrt_type type)
{
    if (class_of(array->type) == COMPLEXES && class_of(type) != COMPLEXES && type != GKRT_BOOL)
        return ERROR(ir, array->location,
                     "this is %s; take real(...) or abs(...) before casting it to %s",
                     gk_types[array->type].name, gk_types[type].name);
    if (!(class_of(array->type) > class_of(type) ? settle_number(ir, array)
                                                 : adopt_type(ir, array, type)) ||
        !promote_array(ir, array, type))
        return false;
    if (is_half(type))
        transform(ir, array, OP_ROUND, GKRT_F32, type);
    array->term = drop_fractions(ir, array->term);
    array->strength = STRONG;
    array->is_widened = false;
    return true;
}

bool cast_operand(struct ir_builder *ir, struct array *array, gkrt_type type)
{
    bool may_saturate = array->number.real && class_of(type) == INTEGERS;
    if (array->term || is_opaque(ir, &array->number) || class_of(type) == COMPLEXES || may_saturate)
        return cast_array(ir, array, type);
    bool ok = cast_value(ir, array->location, type, &array->number);
    array->type = type;
    array->strength = array->number.strength;
    return ok;
}

gkrt_type common_array_type(const struct array *arrays, size_t count)
{
    struct typed *types = NEW_ARRAY(struct typed, count);
    for (size_t i = 0; i < count; i++)
        types[i] = type_of_array(&arrays[i]);
    gkrt_type type = promote_types(types, count).type;
    free(types);
    return type;
}
