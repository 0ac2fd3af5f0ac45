/* `/` of two integers. A count, such as a shape or an index, takes it truncated, and a float takes
 * the true quotient, as in NumPy. Where either could be meant, the two readings must agree. */
#include "compiler/front/values.h"
#include "compiler/ir/scalar_ranges.h"

static bool is_open(const struct value *value)
{
    return value->quotient.location && !value->quotient.is_settled;
}

static bool is_settled(const struct value *value)
{
    return value->quotient.location && value->quotient.is_settled;
}

/* The true quotient, or whether a settled one is exact. */
static struct value second_reading(const struct value *value)
{
    struct value second = is_settled(value) ? truth_value(true) : real_value(0);
    second.expression = value->quotient.expression;
    second.number = value->quotient.number;
    return second;
}

static struct value as_numpy_reads(const struct value *value)
{
    struct value plain = integer_value(0);
    plain.expression = value->expression;
    plain.number = value->number;
    return is_open(value) ? second_reading(value) : plain;
}

static bool compare(struct ir_builder *ir, const struct location *location, struct value a,
                    struct value b, struct value *same)
{
    a.overflow.location = NULL;
    return apply(ir, location, GKP_EQUAL, (struct value[]){a, b}, 0, same);
}

static bool report_remainder(struct ir_builder *ir, const struct location *location,
                             bool is_certain)
{
    return ERROR(ir, location,
                 "'%.*s' %s a remainder, which NumPy would keep; make one side a float for the "
                 "true quotient, or write a // b for a whole one",
                 QUOTE(location), is_certain ? "drops" : "may drop");
}

/* The readings must agree for the scalars' declared values, and are checked again for each run. */
static bool require_agreement(struct ir_builder *ir, const struct location *location,
                              struct value agrees, struct value *value)
{
    value->quotient.location = NULL;
    if (agrees.number.kind == GK_INTEGER && !agrees.number.integer)
        return report_remainder(ir, location, agrees.expression == NONE);
    return agrees.expression == NONE ||
           apply(ir, location, GKP_REQUIRE, (struct value[]){*value, agrees}, GKP_QUOTIENT, value);
}

static void keep_settled(struct value *value, const struct location *location,
                         struct value is_exact)
{
    bool is_known_exact = is_exact.expression == NONE && is_exact.number.integer;
    value->quotient = (struct quotient){
        is_known_exact ? NULL : location, value->quotient.is_compound, .is_settled = true,
        .expression = is_exact.expression, .number = is_exact.number};
}

static bool settle_quotient(struct ir_builder *ir, struct value *value)
{
    struct value is_exact;
    if (!is_open(value))
        return true;
    if (!compare(ir, value->quotient.location, *value, second_reading(value), &is_exact))
        return false;
    keep_settled(value, value->quotient.location, is_exact);
    return true;
}

bool name_quotient(struct ir_builder *ir, struct value *value)
{
    struct value settled = *value;
    if (!settle_quotient(ir, &settled))
        return false;
    value->quotient.location = settled.quotient.location;
    value->quotient.is_named = true;
    return true;
}

bool take_exact_quotient(struct ir_builder *ir, struct value *value)
{
    if (!settle_quotient(ir, value))
        return false;
    struct quotient q = value->quotient;
    if (q.location && q.expression != NONE && depends_on_loop_index(ir->module, q.expression))
        return report_remainder(ir, q.location, false);
    return !q.location || require_agreement(ir, q.location, second_reading(value), value);
}

bool take_true_quotient(struct ir_builder *ir, struct value *value)
{
    if (!is_open(value) || value->quotient.is_named)
        return take_exact_quotient(ir, value);
    enum strength strength = value->strength == STRONG ? STRONG : WEAK;
    struct overflow overflow = value->overflow;
    *value = second_reading(value);
    value->strength = strength;
    value->overflow = overflow;
    return true;
}

bool take_truncated_quotient(struct ir_builder *ir, struct value *value)
{
    const struct location *location = value->quotient.location;
    bool may_differ = location && value->quotient.is_compound;
    if (may_differ && is_settled(value))
        return take_exact_quotient(ir, value);
    struct value truncated = second_reading(value), agrees;
    value->quotient.location = NULL;
    return !may_differ || (apply(ir, location, GKP_CAST, &truncated, GKRT_I64, &truncated) &&
                           compare(ir, location, *value, truncated, &agrees) &&
                           require_agreement(ir, location, agrees, value));
}

/* Whether the result of the operation has two readings if an operand has. */
static bool is_arithmetic(enum operation operation)
{
    return operation <= OP_NEGATIVE || operation == OP_ABS || selects(operation);
}

static unsigned count_operands(enum operation operation)
{
    return operation == OP_WHERE ? 3 : operations[operation].operands;
}

bool read_quotients(struct ir_builder *ir, enum operation operation, struct value *operands)
{
    unsigned count = count_operands(operation);
    bool is_whole = operation == OP_REMAINDER || operation == OP_FLOOR_DIVIDE;
    bool is_for_floats = !is_whole && !is_arithmetic(operation) && !is_comparison(operation);
    for (unsigned i = 0; i < count; i++)
        is_for_floats |= operands[i].real;
    for (struct value *x = operands; x < operands + count; x++) {
        if (operation != OP_WHERE && operations[operation].types == EXACT)
            x->quotient.location = NULL;
        if (is_for_floats ? !take_true_quotient(ir, x) : is_whole && !settle_quotient(ir, x))
            return false;
    }
    return true;
}

/* Truncating a lone quotient before a `%` or a floor_divide gives what truncating after it does. */
static bool keeps_truncation(enum operation operation, const struct value *operands)
{
    return (operation == OP_REMAINDER || operation == OP_FLOOR_DIVIDE) &&
           !operands[0].quotient.is_compound && !operands[1].quotient.location;
}

static bool join_settled(struct ir_builder *ir, enum operation operation,
                         const struct value *operands, struct value *result)
{
    unsigned count = count_operands(operation);
    result->quotient.is_compound = !keeps_truncation(operation, operands);
    for (unsigned i = 0; i < count; i++) {
        struct value x = operands[i];
        if (!settle_quotient(ir, &x))
            return false;
        struct value exact[] = {second_reading(&x), second_reading(result)};
        if (x.quotient.location && result->quotient.location &&
            !apply(ir, x.quotient.location, GKP_BIT_AND, exact, 0, exact))
            return false;
        if (x.quotient.location)
            keep_settled(result, x.quotient.location, exact[0]);
    }
    return true;
}

static bool may_drop_remainder(const struct value *operands)
{
    if (operands[1].expression != NONE)
        return true;
    int64_t divisor = operands[1].number.integer;
    return divisor != 1 && divisor != -1 &&
           (operands[0].expression != NONE || !divisor || operands[0].number.integer % divisor);
}

/* A name for `size(x) / 2` is meant as a count when it is tested for equality. */
static bool compares_sizes(enum operation operation, const struct value *operands)
{
    bool are_sizes = operation == OP_EQUAL || operation == OP_NOT_EQUAL;
    for (const struct value *x = operands; x < operands + 2; x++)
        are_sizes &= !is_open(x) || x->quotient.is_size;
    return are_sizes;
}

bool follow_quotients(struct ir_builder *ir, const struct location *location,
                      enum operation operation, const struct value *operands, struct value *result)
{
    unsigned count = count_operands(operation);
    const struct location *open = NULL;
    bool has_settled = false, has_named = false;
    bool keeps_floats = operation == OP_WHERE || (operations[operation].types != EXACT &&
                                                  operations[operation].typing != TEST);
    result->is_divided = operation == OP_DIVIDE;
    for (unsigned i = 0; i < count; i++) {
        open = is_open(&operands[i]) ? operands[i].quotient.location : open;
        has_settled |= is_settled(&operands[i]);
        has_named |= is_open(&operands[i]) && operands[i].quotient.is_named;
        result->is_divided |= operands[i].is_divided && keeps_floats;
    }
    bool divides = operation == OP_DIVIDE && may_drop_remainder(operands);
    if (is_comparison(operation) && (!open || compares_sizes(operation, operands)))
        return true;
    if (open || divides) {
        struct value second[3] = {0};
        for (unsigned i = 0; i < count; i++)
            second[i] = as_numpy_reads(&operands[i]);
        if ((divides && !round_value(ir, location, GKRT_F64, second)) ||
            !(operation == OP_WHERE ? choose_number(ir, location, second)
                                    : apply_to_numbers(ir, location, operation, second)))
            return false;
        if (is_comparison(operation))
            return compare(ir, location, *result, second[0], second) &&
                   require_agreement(ir, open, second[0], result);
        bool is_alone = !open || (operation == OP_NEGATIVE && !operands->quotient.is_compound);
        result->quotient =
            (struct quotient){open ? open : location, !is_alone, .is_named = has_named,
                              .expression = second->expression, .number = second->number};
    }
    return !has_settled ||
           (settle_quotient(ir, result) && join_settled(ir, operation, operands, result));
}
