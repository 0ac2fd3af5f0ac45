/* Writing through tensors of indices: `y[at] = v` and `add_at(y, at, v)`.
 *
 * The kernels of std/scatter.gk see `y` as a matrix. The axes that are indexed number its rows, and
 * the others make up a row. They are given the row of each index, which is found and checked as for
 * a gather, and the values. */
#include "compiler/front/aliases.h"
#include "compiler/front/masks.h"
#include "compiler/front/routines.h"

enum {
    FEW_INDICES = 256, /* each can look at all the later ones */
    FEW_SUMS = 4096    /* they fit in a GPU's shared memory */
};

struct scatter {
    struct kernel_call call;
    struct view target;
    struct shape row;  /* the axes that are not indexed */
    struct array rows; /* i32 */
    struct array values;
    bool is_uniform; /* the values are one row, for all the indices */
};

/* The same index without the `:` at its end, and how many of the target's axes it names. */
static const struct expression *trim_index(struct elaborator *e, const struct expression *x,
                                           uint32_t rank, uint32_t *named)
{
    struct expression *trimmed = POOL_INIT(e->pool, struct expression, *x);
    size_t kept = 0, count = 0;
    bool is_plain = x->items.count <= rank;
    for (const struct expression *item = x->items.first; item; item = item->next) {
        count++;
        kept =
            item->kind != EXPR_SLICE || item->first || item->second || item->third ? count : kept;
        is_plain &= item->kind != EXPR_ELLIPSIS && !is_none(e, item);
    }
    *named = is_plain ? (uint32_t)kept : rank;
    if (!is_plain)
        return x;
    trimmed->items = (struct expression_list){0};
    for (const struct expression *item = x->items.first; trimmed->items.count < kept;
         item = item->next) {
        struct expression *copy = POOL_INIT(e->pool, struct expression, *item);
        copy->next = NULL;
        LIST_ADD(trimmed->items, copy);
    }
    return trimmed;
}

/* The element that a load from a part of `whole` reads, counted from the start of that. */
static const struct term *find_position(struct ir_builder *ir, const struct view *whole,
                                        const struct term *load)
{
    const struct view *part = load->view;
    struct node index = {OP_INDEX, GKRT_I64, .map = load->node.map};
    uint32_t start = integer_expression(ir->module, 0);
    for (uint32_t axis = 0; axis < whole->rank; axis++) {
        uint32_t first = integer_expression(ir->module, part->lo[axis]);
        if (part->slack[axis])
            first = add_multiple_of(ir->module, first, 1, part->dynamic_offset[axis]);
        start = add_multiple_of(ir->module, start, 1,
                                multiply_sizes(ir->module, first, present_stride(ir, whole, axis)));
    }
    const struct term *position =
        combine_indices(ir, OP_ADD, new_term(ir, index, NULL, NULL, NULL), size_term(ir, start));
    return is_gather(&load->node) ? combine_indices(ir, OP_ADD, position, load->inputs[0])
                                  : position;
}

/* The index is applied to a stand-in with an element for each row, which no op ever uses. */
static bool find_rows(struct elaborator *e, const struct expression *x, const struct array *given,
                      struct scatter *s)
{
    if (!may_be_view(e, x->first))
        return ERROR(e, &x->first->location, "only a view can be written through indices");
    if (!evaluate_view(e, x->first, &s->target) ||
        !require_writable(e, &s->target, &x->first->location) ||
        !require_no_slice_copy(e->aliases, &s->target, &x->location))
        return false;
    struct shape whole = view_shape(&s->target), indexed = {0};
    x = trim_index(e, x, whole.rank, &indexed.rank);
    for (uint32_t axis = 0; axis < whole.rank; axis++)
        if (axis < indexed.rank)
            copy_axis(&indexed, axis, &whole, axis);
        else
            copy_axis(&s->row, s->row.rank++, &whole, axis);
    struct view stand_in = new_temporary(e->ir, "(rows)", &x->location, GKRT_U8, &indexed);
    if (!apply_indices(e, x, &stand_in, given, &s->rows))
        return false;
    if (element_count(&indexed) > INT32_MAX || element_count(&s->rows.shape) > INT32_MAX)
        return ERROR(
            e, &x->location,
            "a write through indices takes fewer than 2^31 of them, into fewer than 2^31 rows");
    s->rows.term = find_position(e->ir, &stand_in, s->rows.term);
    s->rows.type = GKRT_I64;
    return cast_array(e->ir, &s->rows, GKRT_I32);
}

static bool read_values(struct elaborator *e, const struct expression *x, struct scatter *s)
{
    struct array to = {s->rows.shape, view_type(e->ir, &s->target), .location = s->rows.location};
    if (to.shape.rank + s->row.rank > GKRT_MAX_RANK)
        return ERROR(e, to.location, "a tensor has at most %d axes", GKRT_MAX_RANK);
    for (uint32_t k = 0; k < s->row.rank; k++)
        copy_axis(&to.shape, to.shape.rank++, &s->row, k);
    if (!(is_sequence(x) ? read_tensor : evaluate_array)(e, x, &s->values))
        return false;
    s->is_uniform = s->values.shape.rank <= s->row.rank;
    if (s->is_uniform)
        to.shape = s->row;
    return fit_to_target(e, &s->values, &to);
}

static bool pass_operands(struct scatter *s)
{
    pass_view(&s->call, &s->target);
    if (!pass_array(&s->call, s->rows) || !pass_array(&s->call, s->values))
        return false;
    pass_number(&s->call, value_of_count(s->call.e->ir, &s->row, ~0U));
    pass_number(&s->call, truth_value(s->is_uniform));
    return true;
}

static bool does_nothing(const struct scatter *s)
{
    return element_count(&s->rows.shape) == 0 || is_empty_view(&s->target);
}

static bool prepare_put(struct elaborator *e, const struct statement *statement, struct scatter *s)
{
    const struct expression *x = statement->targets.first;
    struct array index;
    if (!evaluate_array(e, find_tensor_index(e, x), &index))
        return false;
    if (index.type == GKRT_BOOL)
        return assign_through_mask(e, statement, &index);
    if (!find_rows(e, x, &index, s))
        return false;
    if (statement->updates && element_count(&s->rows.shape) != 1)
        return ERROR(e, &statement->location,
                     "an update through indices would count a repeated index only once; write "
                     "'add_at(y, at, v);' to add every value") ||
               NOTE(e, NULL, "for what NumPy's 'y[at] += v' does, write 'y[at] = y[at] + v;'");
    if (!read_values(e, statement->value, s))
        return false;
    if (does_nothing(s))
        return true;
    s->call.name = s->is_uniform || element_count(&s->rows.shape) <= FEW_INDICES ? "put_rows"
                                                                                 : "put_last_rows";
    return pass_operands(s);
}

/* The call comes after the expression has ended, since it may write what that has read. */
bool assign_through_tensor(struct elaborator *e, const struct statement *statement)
{
    struct scatter s = {.call = {e, &statement->location, .file = "std/scatter.gk"}};
    begin_expression(e);
    return end_expression(e, prepare_put(e, statement, &s)) &&
           (!s.call.name || call_for_effect(&s.call));
}

static const char *choose_addition(gkrt_type type, const struct shape *shape)
{
    int64_t sums = element_count(shape) * (class_of(type) == COMPLEXES ? 2 : 1);
    return gk_types[type].size < 4 ? "add_narrow_rows"
           : gk_is_integral(type)  ? "add_integer_rows"
           : sums <= FEW_SUMS      ? "add_few_rows"
                                   : "add_sorted_rows";
}

/* `add_at(y, (i, j), v)` has the index of `y[i, j]`. */
static const struct expression *index_of_call(struct elaborator *e, const struct expression *call)
{
    struct expression *at = POOL_INIT(e->pool, struct expression, *call->items.first->next);
    struct expression *x = POOL_INIT(
        e->pool, struct expression,
        {EXPR_INDEX, .location = call->location, .first = call->items.first, .items = {at, at, 1}});
    at->next = NULL;
    if (at->kind == EXPR_GROUP)
        x->items = at->items;
    return x;
}

static bool prepare_addition(struct elaborator *e, const struct expression *call, struct scatter *s)
{
    if (!find_rows(e, index_of_call(e, call), NULL, s) || !read_values(e, call->items.last, s))
        return false;
    struct shape shape = view_shape(&s->target);
    if (does_nothing(s))
        return true;
    s->call.name = choose_addition(s->values.type, &shape);
    return pass_operands(s);
}

bool call_add_at(struct elaborator *e, const struct expression *call)
{
    struct scatter s = {.call = {e, &call->location, .file = "std/scatter.gk"}};
    const struct expression *y = call->items.first;
    bool is_plain = y && y->next && call->items.count == 3;
    for (const struct expression *x = y; is_plain && x; x = x->next)
        is_plain &= x->kind != EXPR_NAMED;
    if (!is_plain)
        return ERROR(e, &call->location,
                     "add_at takes a tensor, indices and values, as in add_at(y, at, v)");
    begin_expression(e);
    return end_expression(e, prepare_addition(e, call, &s)) &&
           (!s.call.name || call_for_effect(&s.call));
}

bool sum_by_group(struct elaborator *e, const struct location *at, struct array groups,
                  struct array values, const struct shape *length, struct array *sums)
{
    struct scatter s = {{e, at, "std/scatter.gk", .name = choose_addition(values.type, length)},
                        new_temporary(e->ir, "sums", at, values.type, length),
                        .rows = groups,
                        .values = values};
    if (element_count(&groups.shape) > INT32_MAX)
        return ERROR(e, at, "there must be fewer than 2^31 weights");
    emit_fill(e->ir, &s.target, integer_expression(e->module, 0), at)->implied = true;
    if (!does_nothing(&s) && !(pass_operands(&s) && call_for_effect(&s.call)))
        return false;
    s.target.is_computed = true;
    *sums = array_of_view(e->ir, &s.target, at);
    return true;
}
