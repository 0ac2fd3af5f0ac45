#include "compiler/front/masks.h"

#include "compiler/front/aliases.h"
#include "compiler/front/targets.h"
#include "compiler/front/types.h"

struct mask {
    const struct expression *target, *item; /* `y[:, m]`, and its `m` */
    struct array array;
    uint32_t axis; /* the first that it covers, once the other indices have been applied */
    uint32_t rank; /* of the target then */
};

static bool read_mask(struct elaborator *e, const struct expression *x, const struct array *array,
                      struct mask *mask)
{
    *mask = (struct mask){x, find_tensor_index(e, x), .array = *array};
    bool is_before = true;
    for (const struct expression *item = x->items.first; item; item = item->next) {
        is_before &= item != mask->item;
        mask->axis += is_before && item->kind == EXPR_SLICE;
        if (item != mask->item && item->kind != EXPR_SLICE && !is_plain_index(e, item))
            return ERROR(e, &item->location, "beside a mask, an index is a number or a slice");
    }
    return settle_number(e->ir, &mask->array);
}

/* Evaluates `x`, which is indexed as the target is, as if the mask chose everything. */
static bool take_all(struct elaborator *e, const struct mask *mask, const struct expression *x,
                     struct array *array)
{
    struct expression *all = POOL_INIT(e->pool, struct expression, *x);
    const struct shape *own = &mask->array.shape;
    all->items = (struct expression_list){0};
    for (const struct expression *item = mask->target->items.first; item; item = item->next)
        for (uint32_t k = 0; k < (item == mask->item ? own->rank : 1); k++) {
            struct expression *copy = POOL_INIT(e->pool, struct expression, *item);
            if (item == mask->item)
                *copy = (struct expression){EXPR_SLICE, .location = item->location};
            copy->next = NULL;
            LIST_ADD(all->items, copy);
        }
    bool is_whole = mask->target->items.count == 1;
    if (!evaluate_array(e, is_whole ? x->first : all, array) || !settle_number(e->ir, array))
        return false;
    bool fits = mask->axis + own->rank <= array->shape.rank;
    for (uint32_t k = 0; fits && k < own->rank; k++)
        fits = match_axes(e->ir, &x->location, &array->shape, mask->axis + k, own, k);
    return fits || ERROR(e, &x->location,
                         "the mask is %s, which does not match the axes that it indexes in %s",
                         extents_text(own).text, extents_text(&array->shape).text);
}

/* Gives the mask the shape of what it indexes. */
static bool spread_mask(struct ir_builder *ir, const struct mask *mask, const struct shape *shape,
                        struct array *spread)
{
    const struct term *indices[GKRT_MAX_RANK];
    *spread = mask->array;
    for (uint32_t k = 0; k < spread->shape.rank; k++)
        indices[k] = axis_term(ir, shape, mask->axis + k, 0);
    return reindex_array(ir, spread, shape, indices);
}

static bool is_elementwise(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_CALL)
        return !is_kernel_call(e, x) &&
               (names_elementwise(x->word.name->text) || is_cast(e, x, &(gkrt_type){0}));
    return x->kind == EXPR_UNARY || x->kind == EXPR_CONDITIONAL ||
           (x->kind == EXPR_BINARY && x->symbol != '@');
}

static bool evaluate_operand(struct elaborator *e, const struct mask *mask,
                             const struct expression *x, struct array *array)
{
    if (x->kind == EXPR_INDEX && are_written_alike(x->items.first, mask->target->items.first))
        return take_all(e, mask, x, array) &&
               (array->shape.rank == mask->rank ||
                ERROR(e, &x->location, "this must have as many axes as the target, which has %u",
                      mask->rank));
    if (!evaluate_array(e, x, array))
        return false;
    for (uint32_t k = mask->rank - mask->axis - mask->array.shape.rank; k < array->shape.rank; k++)
        if (extent_from_end(&array->shape, k) != 1)
            return ERROR(e, &x->location,
                         "this is %s, but only a run knows how many elements the mask chooses; "
                         "give them all one value, or index this with the same mask",
                         shape_text(array->type, &array->shape).text);
    return true;
}

bool evaluate_under_mask(struct elaborator *e, const struct expression *x, struct array *array)
{
    const struct mask *mask = e->mask;
    if (is_elementwise(e, x) && has_tensors(e, x))
        return evaluate_tree(e, x, array);
    e->mask = NULL;
    bool ok = evaluate_operand(e, mask, x, array);
    e->mask = mask;
    return ok;
}

bool assign_through_mask(struct elaborator *e, const struct statement *s, const struct array *array)
{
    const struct expression *x = s->targets.first;
    struct array to, value, test;
    struct mask mask;
    if (!read_mask(e, x, array, &mask) || !take_all(e, &mask, x, &to))
        return false;
    if (!to.term->view || is_gather(&to.term->node))
        return ERROR(e, &x->location, "only a view can be written through a mask");
    if (!require_writable(e, to.term->view, &x->location) ||
        !require_no_slice_copy(e->aliases, to.term->view, &x->location))
        return false;
    mask.rank = to.shape.rank;
    e->mask = &mask;
    bool ok = evaluate_array(e, s->value, &value);
    e->mask = NULL;
    if (!ok || !fit_to_target(e, &value, &to) || !spread_mask(e->ir, &mask, &to.shape, &test))
        return false;
    value.term = where_term(e->ir, test.term, value.term, to.term);
    return store_array(e->ir, &value, &to, &s->location);
}

bool may_be_masked(struct elaborator *e, const struct expression *x)
{
    return x->items.count == 1 && find_tensor_index(e, x);
}

static bool reduce_whole(struct ir_builder *ir, const struct location *at, enum reduction kind,
                         struct array *array)
{
    return apply_reduction(ir, at, kind, (1U << array->shape.rank) - 1, false, array);
}

bool reduce_selection(struct elaborator *e, const struct expression *call, enum reduction kind,
                      struct array *array)
{
    struct ir_builder *ir = e->ir;
    const struct expression *x = call->items.first;
    const struct location *at = &call->location;
    struct array index, test;
    struct mask mask;
    if (!evaluate_array(e, x->items.first, &index))
        return false;
    if (index.type != GKRT_BOOL)
        return index_array(e, x, &index, array) && reduce_whole(ir, at, kind, array);
    if (!read_mask(e, x, &index, &mask) || !take_all(e, &mask, x, array) ||
        !narrow_array(ir, array) || !spread_mask(ir, &mask, &array->shape, &test))
        return false;
    array->term =
        where_term(ir, test.term, array->term, constant_term(ir, array->type, gk_integer(0)));
    if (kind == SUM)
        return reduce_whole(ir, at, SUM, array);
    gkrt_type type = gk_is_integral(array->type) ? GKRT_F64 : array->type;
    return promote_array(ir, array, common_type(type, GKRT_F64)) &&
           reduce_whole(ir, at, SUM, array) && reduce_whole(ir, at, SUM, &test) &&
           combine_arrays(ir, at, OP_DIVIDE, *array, test, array) && promote_array(ir, array, type);
}
