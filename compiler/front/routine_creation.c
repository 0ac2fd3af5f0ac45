/* The routines that make a tensor from a shape and a few numbers, or give one another type. */
#include "compiler/front/routines.h"

struct array constant_array(struct ir_builder *ir, const struct location *location, gkrt_type type,
                            const struct shape *shape, int64_t value)
{
    return (struct array){*shape, type, .term = constant_term(ir, type, gk_integer(value)),
                          .location = location};
}

enum { ZEROS, ONES, FULL, LIKE = 4 };

/* Zeros are often there only to declare a tensor, so it is no mistake if they are all replaced. */
static bool fill_with_zeros(struct routine_call *c, gkrt_type type, const struct shape *shape)
{
    if (!prepare_target(c->e, c->target, type, shape, true))
        return false;
    emit_fill(c->ir, &c->target->view, integer_expression(c->ir->module, 0), c->at)->implied = true;
    return c->target->is_written = true;
}

static bool call_full(struct routine_call *c, struct array *result)
{
    int kind = c->routine->variant & ~LIKE;
    bool is_like = c->routine->variant & LIKE;
    struct array model = {.type = GKRT_F64};
    if (!(is_like ? read_tensor(c->e, c->arguments[0], &model)
                  : read_shape(c->e, c->arguments[0], &model.shape)) ||
        (kind == FULL && !read_tensor(c->e, c->arguments[1], result)))
        return false;
    gkrt_type type = kind == FULL && !is_like ? result->type : model.type;
    if (!read_type(c->e, c->arguments[kind == FULL ? 2 : 1], &type))
        return false;
    if (kind == FULL)
        return cast_array(c->ir, result, type) &&
               broadcast_array_to(c->ir, c->at, result, model.shape);
    *result = constant_array(c->ir, c->at, type, &model.shape, kind == ONES);
    return kind == ONES || !can_write_directly(c->e, c->target, type, &model.shape) ||
           fill_with_zeros(c, type, &model.shape);
}

static bool call_array(struct routine_call *c, struct array *result)
{
    if (!read_tensor(c->e, c->arguments[0], result))
        return false;
    gkrt_type type = result->type;
    return !c->arguments[1] ||
           (read_type(c->e, c->arguments[1], &type) && cast_array(c->ir, result, type));
}

/* Compares each column's index minus its row's with `k`. */
static const struct term *test_diagonal(struct ir_builder *ir, const struct shape *shape,
                                        enum operation comparison, const struct term *k)
{
    const struct term *distance =
        combine_indices(ir, OP_SUBTRACT, axis_term(ir, shape, shape->rank - 1, 0),
                        axis_term(ir, shape, shape->rank - 2, 0));
    return combine_indices(ir, comparison, distance, k);
}

static bool call_eye(struct routine_call *c, struct array *result)
{
    bool is_identity = strcmp(c->routine->name, "identity") == 0;
    const struct term *k = integer_term(c->ir, 0);
    struct shape shape = {.rank = 2};
    gkrt_type type = GKRT_F64;
    uint32_t rows = 0;
    if (!read_length(c->e, c->arguments[0], &rows))
        return false;
    uint32_t columns = rows;
    if (!read_type(c->e, c->arguments[is_identity ? 1 : 3], &type) ||
        (!is_identity && (!read_length(c->e, c->arguments[1], &columns) ||
                          !read_index_term(c->e, c->arguments[2], &k))))
        return false;
    set_axis_length(c->ir, c->at, &shape, 0, rows);
    set_axis_length(c->ir, c->at, &shape, 1, columns);
    *result = (struct array){
        shape, GKRT_BOOL, .location = c->at,
        .term = test_diagonal(c->ir, &shape, (enum operation)c->routine->variant, k)};
    return check_array_shape(c->ir, c->at, &shape) && cast_array(c->ir, result, type);
}

static void keep_where(struct ir_builder *ir, struct array *array, enum operation comparison,
                       const struct term *k)
{
    array->term = where_term(ir, test_diagonal(ir, &array->shape, comparison, k), array->term,
                             constant_term(ir, array->type, gk_integer(0)));
}

/* Repeats a vector along the other axis of a square. */
static bool spread_to_square(struct ir_builder *ir, struct array *vector, uint32_t axis)
{
    struct shape square = {.rank = 2};
    copy_axis(&square, 0, &vector->shape, 0);
    copy_axis(&square, 1, &vector->shape, 0);
    return reindex_axis(ir, vector, &square, 0, axis_term(ir, &square, axis, 0));
}

static bool call_triangle(struct routine_call *c, struct array *result)
{
    const struct term *k = integer_term(c->ir, 0);
    if (!read_tensor(c->e, c->arguments[0], result) || !require_rank(c, result, 1, GKRT_MAX_RANK) ||
        !read_index_term(c->e, c->arguments[1], &k) ||
        (result->shape.rank == 1 && !spread_to_square(c->ir, result, 1)))
        return false;
    keep_where(c->ir, result, (enum operation)c->routine->variant, k);
    return true;
}

/* The diagonal becomes the last axis. */
static bool take_diagonal(struct routine_call *c, struct array *array, int64_t k,
                          const int64_t axes[2])
{
    const struct module *module = c->ir->module;
    const struct term *indices[GKRT_MAX_RANK];
    struct shape shape = {0};
    for (uint32_t axis = 0; axis < array->shape.rank; axis++)
        if (axis != axes[0] && axis != axes[1]) {
            copy_axis(&shape, shape.rank, &array->shape, axis);
            indices[axis] = axis_term(c->ir, &shape, shape.rank++, 0);
        }
    int64_t skipped[] = {MAX(-k, 0), MAX(k, 0)};
    uint32_t rest[2];
    for (int i = 0; i < 2; i++)
        rest[i] = add_multiple_of(module, length_of(module, &array->shape, (uint32_t)axes[i]), -1,
                                  integer_expression(module, skipped[i]));
    uint32_t length = is_at_most(c->ir, rest[0], 0, rest[1]) ? rest[0]
                      : is_at_most(c->ir, rest[1], 0, rest[0])
                          ? rest[1]
                          : operation_on(module->context, GKP_MINIMUM, rest[0], rest[1]);
    set_axis_length(c->ir, c->at, &shape, shape.rank++, at_least_zero(c->ir, length));
    for (int i = 0; i < 2; i++)
        indices[axes[i]] = axis_term(c->ir, &shape, shape.rank - 1, skipped[i]);
    return reindex_array(c->ir, array, &shape, indices);
}

static bool call_diagonal(struct routine_call *c, struct array *result)
{
    int64_t k = 0, axes[] = {0, 1};
    if (!read_tensor(c->e, c->arguments[0], result) || !require_rank(c, result, 2, GKRT_MAX_RANK) ||
        !read_offset(c->e, c->arguments[1], &k) ||
        !read_axis(c, c->arguments[2], result->shape.rank, &axes[0]) ||
        !read_axis(c, c->arguments[3], result->shape.rank, &axes[1]))
        return false;
    if (axes[0] == axes[1])
        return ERROR(c->e, c->at, "axis1 and axis2 must be different axes");
    bool is_trace = c->routine->variant;
    return take_diagonal(c, result, k, axes) &&
           (!is_trace ||
            apply_reduction(c->ir, c->at, SUM, 1U << (result->shape.rank - 1), false, result));
}

static bool call_diag(struct routine_call *c, struct array *result)
{
    struct array parts[2];
    int64_t k = 0;
    if (!read_tensor(c->e, c->arguments[0], result) || !require_rank(c, result, 1, 2) ||
        !read_offset(c->e, c->arguments[1], &k))
        return false;
    if (result->shape.rank == 2)
        return take_diagonal(c, result, k, (int64_t[]){0, 1});
    parts[0] = *result;
    parts[1] =
        constant_array(c->ir, c->at, result->type, &(struct shape){1, .extents = {llabs(k)}}, 0);
    if (!concatenate_arrays(c->e, c->at, parts, 2, 0, NULL, result) ||
        !spread_to_square(c->ir, result, k < 0))
        return false;
    keep_where(c->ir, result, OP_EQUAL, integer_term(c->ir, k));
    return true;
}

/* The operations are NumPy's, so the bits are too. */
bool space_evenly(struct ir_builder *ir, const struct location *at, struct array start,
                  struct array stop, uint32_t count, bool has_stop, struct array *result)
{
    struct shape shape = {.rank = 1};
    set_axis_length(ir, at, &shape, 0, count);
    const struct term *index = axis_term(ir, &shape, 0, 0);
    const struct term *steps = combine_indices(
        ir, OP_MAXIMUM,
        combine_indices(ir, OP_SUBTRACT, size_term(ir, count), integer_term(ir, has_stop)),
        integer_term(ir, 1));
    struct array divisor = {.type = GKRT_I64, .term = steps, .location = at}, step;
    *result = (struct array){shape, GKRT_I64, .term = index, .location = at};
    if (!cast_array(ir, &divisor, start.type) || !cast_array(ir, result, start.type) ||
        !combine_arrays(ir, at, OP_SUBTRACT, stop, start, &step) ||
        !combine_arrays(ir, at, OP_DIVIDE, step, divisor, &step) ||
        !combine_arrays(ir, at, OP_MULTIPLY, *result, step, result) ||
        !combine_arrays(ir, at, OP_ADD, *result, start, result))
        return false;
    if (has_stop)
        result->term =
            where_term(ir, combine_indices(ir, OP_EQUAL, index, steps), stop.term, result->term);
    return true;
}

static bool call_linspace(struct routine_call *c, struct array *result)
{
    struct array ends[3] = {[2] = array_of_number(real_value(1), c->at)};
    uint32_t count = integer_expression(c->ir->module, 50);
    bool has_stop = true;
    for (int i = 0; i < 2; i++)
        if (!evaluate_array(c->e, c->arguments[i], &ends[i]) || !require_rank(c, &ends[i], 0, 0) ||
            !read_quotient(c->ir, &ends[i], take_true_quotient))
            return false;
    gkrt_type computed = common_array_type(ends, 3), type = computed;
    if (!read_length(c->e, c->arguments[2], &count) ||
        !read_flag(c->e, c->arguments[3], &has_stop) || !read_type(c->e, c->arguments[4], &type) ||
        !cast_array(c->ir, &ends[0], computed) || !cast_array(c->ir, &ends[1], computed) ||
        !space_evenly(c->ir, c->at, ends[0], ends[1], count, has_stop, result))
        return false;
    return (class_of(type) != INTEGERS || apply_to_arrays(c->ir, c->at, OP_FLOOR, result)) &&
           cast_array(c->ir, result, type);
}

enum { BITS, UNIFORM, NORMAL };

static bool call_random(struct routine_call *c, struct array *result)
{
    struct kernel_call k = {c->e, c->at, "std/random.gk", .name = "philox"};
    gkrt_type type = c->routine->variant == BITS ? GKRT_U64 : GKRT_F64;
    struct shape shape = {0};
    if (!read_shape(c->e, c->arguments[1], &shape) || !read_type(c->e, c->arguments[3], &type))
        return false;
    if (c->arguments[3] && type != GKRT_F32 && type != GKRT_F64)
        return ERROR(c->e, &c->arguments[3]->location, "%s gives f32 or f64", c->routine->name);
    pass_syntax(&k, c->arguments[0]);
    if (c->arguments[2])
        pass_syntax(&k, c->arguments[2]);
    else
        pass_number(&k, integer_value(0));
    pass_number(&k, truth_value(c->routine->variant == NORMAL));
    return call_for_result(&k, c->target, type, &shape, result);
}

static bool refuse_shape(struct routine_call *c, struct array *result)
{
    (void)result;
    return ERROR(c->e, c->at,
                 "a shape is no tensor; take one length, as in x.shape[0], or give it to a "
                 "function such as zeros");
}

const struct routine creation_routines[] = {
    {"zeros", "shape dtype", 1, .call = call_full, .variant = ZEROS},
    {"empty", "shape dtype", 1, .call = call_full, .variant = ZEROS},
    {"ones", "shape dtype", 1, .call = call_full, .variant = ONES},
    {"full", "shape fill_value dtype", 2, .call = call_full, .variant = FULL},
    {"zeros_like", "a dtype", 1, .call = call_full, .variant = ZEROS | LIKE},
    {"empty_like", "a dtype", 1, .call = call_full, .variant = ZEROS | LIKE},
    {"ones_like", "a dtype", 1, .call = call_full, .variant = ONES | LIKE},
    {"full_like", "a fill_value dtype", 2, .call = call_full, .variant = FULL | LIKE},
    {"array", "object dtype", 1, .call = call_array},
    {"astype", "x dtype", 2, .call = call_array},
    {"shape", "a", 1, .call = refuse_shape},
    {"eye", "N M k dtype", 1, .call = call_eye, .variant = OP_EQUAL},
    {"identity", "n dtype", 1, .call = call_eye, .variant = OP_EQUAL},
    {"tri", "N M k dtype", 1, .call = call_eye, .variant = OP_LESS_EQUAL},
    {"tril", "m k", 1, .call = call_triangle, .variant = OP_LESS_EQUAL},
    {"triu", "m k", 1, .call = call_triangle, .variant = OP_GREATER_EQUAL},
    {"diag", "v k", 1, .call = call_diag},
    {"diagonal", "a offset axis1 axis2", 1, .call = call_diagonal},
    {"trace", "a offset axis1 axis2", 1, .call = call_diagonal, .variant = true},
    {"linspace", "start stop num endpoint * dtype", 2, .call = call_linspace},
    {"random_bits", "seed size stream", 1, .call = call_random, .variant = BITS},
    {"random_uniform", "seed size stream dtype", 1, .call = call_random, .variant = UNIFORM},
    {"random_normal", "seed size stream dtype", 1, .call = call_random, .variant = NORMAL},
    {0}};
