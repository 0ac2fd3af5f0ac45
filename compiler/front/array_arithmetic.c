/* Operators on arrays, with NumPy's rules for types. */
#include "compiler/front/evaluate.h"

static bool are_numbers(const struct array *arrays, size_t count)
{
    bool are = true;
    for (size_t i = 0; i < count; i++)
        are &= !arrays[i].term;
    return are;
}

/* An exact quotient stays an integer, but must not wrap where NumPy's float would not, so it
 * becomes an i64. No integer type holds both a u64 and negative numbers, so beside a u64 it becomes
 * that float. */
static bool widen_quotient(struct ir_builder *ir, enum operation operation, bool has_u64,
                           struct array *x)
{
    bool is_float = has_u64 && operation <= OP_MULTIPLY;
    x->type = is_float ? GKRT_F64 : GKRT_I64;
    x->strength = is_float ? WEAK : DECLARED;
    return !is_float || round_value(ir, x->location, GKRT_F64, &x->number);
}

/* Chooses how to read each quotient of numbers. Beside an integer tensor it could be an offset or a
 * fraction, so it must be exact, unless it multiplies the tensor. */
static bool read_numbers(struct ir_builder *ir, enum operation operation, struct array *operands,
                         size_t count)
{
    bool takes_bits = operation != OP_WHERE && operations[operation].types == EXACT;
    bool scales = operation == OP_MULTIPLY || operation == OP_POWER ||
                  (operation != OP_WHERE && operations[operation].typing == FLOATING);
    bool has_integers = false, has_u64 = false;
    for (size_t i = 0; i < count; i++) {
        has_integers |= operands[i].term && class_of(operands[i].type) == INTEGERS;
        has_u64 |= operands[i].term && operands[i].type == GKRT_U64;
    }
    bool may_wrap = has_integers && !takes_bits && !is_comparison(operation);
    for (struct array *x = operands; x < operands + count; x++) {
        if (takes_bits)
            x->number.quotient.location = NULL;
        if (!read_quotient(ir, x,
                           has_integers && !scales ? take_exact_quotient : take_true_quotient))
            return false;
        if (may_wrap && !x->term && x->number.is_divided && !x->number.real &&
            !widen_quotient(ir, operation, has_u64, x))
            return false;
    }
    return true;
}

static unsigned count_flops(const struct term *term)
{
    unsigned flops =
        term->node.operation < OP_CONSTANT ? operations[term->node.operation].flops : 0;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        flops += count_flops(term->inputs[i]);
    return flops;
}

/* Such an operand is stored, as if it had a name. Fusion then decides whether to recompute it. */
static bool is_costly_to_repeat(const struct array *operand, const struct shape *shape)
{
    enum { LEAST_REPEATS = 4, LEAST_POINTS = 1 << 12, LEAST_FLOPS = 16 };
    int64_t own = element_count(&operand->shape), all = element_count(shape);
    return operand->term && !gk_is_integral(operand->type) && own > 1 && all >= LEAST_POINTS &&
           all / own >= LEAST_REPEATS && count_flops(operand->term) >= LEAST_FLOPS;
}

/* Broadcasts the operands to one shape. */
static bool align_operands(struct ir_builder *ir, const struct location *location,
                           struct array *operands, size_t count)
{
    struct shape shape = {0};
    for (size_t i = 0; i < count; i++)
        if (!widen_shape(ir, location, &shape, &operands[i]))
            return false;
    for (const struct array *a = operands; a < operands + count; a++)
        for (const struct array *b = operands; ir->on_broadcast && b < a; b++)
            ir->on_broadcast(ir, a->location, &a->shape, b->location, &b->shape);
    for (size_t i = 0; i < count; i++) {
        struct view stored;
        if ((is_costly_to_repeat(&operands[i], &shape) &&
             !put_in_memory(ir, &operands[i], &stored)) ||
            !broadcast_array(ir, &operands[i], &shape))
            return false;
        operands->is_of_numbers &= operands[i].is_of_numbers;
    }
    operands->location = location;
    return true;
}

/* The type that the tensors among the operands have together, without the scalars. */
static gkrt_type type_of_tensors(const struct array *operands, size_t count)
{
    gkrt_type type = GKRT_BOOL;
    for (const struct array *x = operands; x < operands + count; x++)
        if (x->strength == STRONG)
            type = common_type(type, x->is_widened ? x->own_type : x->type);
    return type;
}

static void set_result(struct array *result, struct typed type, gkrt_type of_tensors)
{
    bool is_alike = gk_is_integral(type.type) ? class_of(type.type) == class_of(of_tensors)
                                              : !gk_is_integral(of_tensors);
    result->type = type.type;
    result->strength = type.strength;
    result->own_type = class_of(type.type) == COMPLEXES ? common_type(of_tensors, GKRT_C64)
                                                        : part_type(of_tensors);
    result->is_widened = is_alike && !result->is_of_numbers && result->own_type != type.type;
}

/* Replaces an operation that has a simpler meaning for the type. NULL if it has none. */
static const struct term *simplify(struct ir_builder *ir, enum operation *operation, gkrt_type type,
                                   const struct term *first)
{
    bool is_exact = gk_is_integral(type), is_real = class_of(type) != COMPLEXES;
    if (type == GKRT_BOOL && (*operation == OP_ADD || *operation == OP_MAXIMUM))
        *operation = OP_OR;
    if (type == GKRT_BOOL && (*operation == OP_MULTIPLY || *operation == OP_MINIMUM))
        *operation = OP_AND;
    if ((is_real && (*operation == OP_REAL || *operation == OP_CONJ)) ||
        (is_exact && *operation >= OP_FLOOR && *operation <= OP_TRUNC) ||
        (type == GKRT_BOOL && *operation == OP_ABS))
        return first;
    if (is_real && *operation == OP_IMAG)
        return constant_term(ir, type, gk_integer(0));
    return is_exact && (*operation == OP_ISNAN || *operation == OP_ISINF)
               ? constant_term(ir, GKRT_BOOL, gk_integer(0))
               : NULL;
}

/* Integers wrap in a kernel, and numbers must not, so arithmetic on numbers is done in 64 bits. */
static struct typed widen_numbers(struct typed type)
{
    bool widens = type.strength != STRONG && class_of(type.type) == INTEGERS;
    return widens ? (struct typed){type.type == GKRT_U64 ? GKRT_U64 : GKRT_I64, DECLARED} : type;
}

static bool apply_to_terms(struct ir_builder *ir, const struct location *location,
                           enum operation operation, struct array *operands, bool checks_exponent)
{
    const struct operation_info *facts = &operations[operation];
    struct typed types[] = {type_of_array(operands), type_of_array(&operands[facts->operands - 1])};
    struct typed type = widen_numbers(computing_type(operation, types));
    gkrt_type of_tensors = type_of_tensors(operands, facts->operands);
    if (!(class_of(type.type) & facts->types))
        return ERROR(ir, location, "'%s' does not take %s",
                     *facts->symbol ? facts->symbol : facts->name, gk_types[type.type].name);
    for (size_t i = 0; i < facts->operands; i++)
        if (!promote_operand(ir, operation, &operands[i], type.type))
            return false;
    if (!align_operands(ir, location, operands, facts->operands))
        return false;
    set_result(operands, result_type(operation, type), of_tensors);
    const struct term *special = operation == OP_POWER && gk_is_integral(type.type)
                                     ? integer_power(ir, operands, checks_exponent)
                                     : simplify(ir, &operation, type.type, operands->term);
    operands->term =
        special ? special
                : new_term(ir, (struct node){operation, .type = working_type(operands->type)},
                           operands->term, facts->operands > 1 ? operands[1].term : NULL, NULL);
    forbid_wrapping(ir, operands);
    return true;
}

bool apply_to_arrays(struct ir_builder *ir, const struct location *location,
                     enum operation operation, struct array *operands)
{
    unsigned count = operations[operation].operands;
    if (are_numbers(operands, count)) {
        struct value numbers[] = {operands[0].number, operands[count - 1].number};
        if (!read_quotients(ir, operation, numbers))
            return false;
        if (can_fold(operation, numbers)) {
            bool ok = apply_to_numbers(ir, location, operation, numbers);
            *operands = array_of_number(numbers[0], location);
            return ok;
        }
    }
    bool checks_exponent = false;
    if (!read_numbers(ir, operation, operands, count))
        return false;
    if (operation == OP_POWER) {
        if (!prepare_power(ir, operands, &checks_exponent))
            return false;
        operation = simplify_power(operands);
    }
    if (is_comparison(operation)) {
        if (!prepare_comparison(ir, operation, operands))
            return false;
        if (has_mixed_signs(operands))
            return compare_mixed_signs(ir, location, operation, operands);
    }
    return apply_to_terms(ir, location, operation, operands, checks_exponent);
}

bool combine_arrays(struct ir_builder *ir, const struct location *location,
                    enum operation operation, struct array a, struct array b, struct array *result)
{
    struct array operands[] = {a, b};
    bool ok = apply_to_arrays(ir, location, operation, operands);
    *result = operands[0];
    return ok;
}

bool test_elements(struct ir_builder *ir, struct array *array)
{
    struct array operands[] = {*array, array_of_literal(0, array->location)};
    bool ok = array->term ? cast_array(ir, operands, GKRT_BOOL)
                          : apply_to_arrays(ir, array->location, OP_NOT_EQUAL, operands);
    operands->strength = array->term && array->strength == STRONG ? STRONG : WEAK;
    *array = operands[0];
    return ok;
}

bool choose_elements(struct ir_builder *ir, const struct location *location,
                     struct array operands[3])
{
    struct array *sides = operands + 1;
    if (!test_elements(ir, operands))
        return false;
    struct value numbers[] = {operands[0].number, sides[0].number, sides[1].number};
    if (are_numbers(operands, 3) && !is_complex(&numbers[1]) && !is_complex(&numbers[2])) {
        bool ok = choose_number(ir, location, numbers);
        *operands = array_of_number(numbers[0], location);
        return ok;
    }
    if (!read_numbers(ir, OP_WHERE, sides, 2))
        return false;
    struct typed type =
        promote_types((struct typed[]){type_of_array(&sides[0]), type_of_array(&sides[1])}, 2);
    type = widen_numbers((struct typed){type.type, MIN(type.strength, operands->strength)});
    gkrt_type of_tensors = type_of_tensors(sides, 2);
    if (!settle_number(ir, operands) || !promote_operand(ir, OP_WHERE, &sides[0], type.type) ||
        !promote_operand(ir, OP_WHERE, &sides[1], type.type) ||
        !align_operands(ir, location, operands, 3))
        return false;
    set_result(operands, type, of_tensors);
    operands->term = new_term(ir, (struct node){OP_WHERE, .type = working_type(type.type)},
                              operands[0].term, sides[0].term, sides[1].term);
    forbid_wrapping(ir, operands);
    return true;
}
