/* `sort`, `argsort`, `top_k` and `searchsorted`, which call std/sorting.gk. */
#include "compiler/front/routines.h"

/* The longest row that `sort_rows` takes. */
enum { SHORT_ROW = 2048 };

/* The kernels take only elements of 32 and 64 bits. */
static gkrt_type key_type(gkrt_type type)
{
    return gk_types[type].size >= 4 ? type : gk_is_integral(type) ? GKRT_I32 : GKRT_F32;
}

static bool widen_to(struct ir_builder *ir, struct array *array, gkrt_type type)
{
    bool is_unrounded = is_half(array->type) && !view_of_array(ir, array);
    return (!is_unrounded || cast_array(ir, array, array->type)) && promote_array(ir, array, type);
}

enum order { VALUES, INDICES, INDICES_DOWNWARDS };

static bool sort_along(struct routine_call *c, struct array keys, uint32_t axis, enum order order,
                       struct target *target, struct array *result)
{
    gkrt_type own = keys.type, type = key_type(own);
    bool is_short = keys.shape.extents[axis] <= SHORT_ROW;
    struct kernel_call k = {c->e, c->at, "std/sorting.gk",
                            .name = pool_format(c->ir->pool, is_short ? "%s_rows" : "%s_long_%u",
                                                order == VALUES ? "sort" : "argsort",
                                                8 * gk_types[type].size)};
    if (!require_real(c, &keys))
        return false;
    if (!is_short && element_count(&keys.shape) > INT32_MAX)
        return ERROR(c->e, c->at, "%s takes fewer than 2^31 elements", c->routine->name);
    if (!widen_to(c->ir, &keys, type) || !pass_array(&k, keys))
        return false;
    pass_axis(&k, &keys.shape, axis);
    pass_number(&k, truth_value(order == INDICES_DOWNWARDS));
    if (order == VALUES)
        return call_for_result(&k, own == type ? target : NULL, type, &keys.shape, result) &&
               promote_array(c->ir, result, own);
    return call_for_result(&k, target, GKRT_I64, &keys.shape, result);
}

/* Every kind is stable here. */
static bool call_sort(struct routine_call *c, struct array *result)
{
    static const char *const kinds[] = {"quicksort", "mergesort", "heapsort", "stable", NULL};
    int64_t axis = -1;
    return read_tensor(c->e, c->arguments[0], result) &&
           read_axis_or_flatten(c, 1, result, &axis) &&
           read_choice(c->e, c->arguments[2], kinds, &(int){0}) &&
           read_flag(c->e, c->arguments[3], &(bool){0}) &&
           sort_along(c, *result, (uint32_t)axis, (enum order)c->routine->variant, c->target,
                      result);
}

static bool call_top_k(struct routine_call *c, struct array *result)
{
    struct view view;
    int64_t axis = -1;
    uint32_t k = 0;
    bool largest = true;
    if (!read_tensor(c->e, c->arguments[0], result) || !read_length(c->e, c->arguments[1], &k) ||
        !read_axis_or_flatten(c, 2, result, &axis) || !read_flag(c->e, c->arguments[3], &largest))
        return false;
    uint32_t along = (uint32_t)axis;
    if (!require_at_most(c->ir, k, 0, length_of(c->ir->module, &result->shape, along), c->at,
                         "k is more than the length of the axis"))
        return ERROR(c->e, &c->arguments[1]->location,
                     "k is more than the length of the axis, which is %s",
                     axis_text(&result->shape, along).text);
    return (view_of_array(c->ir, result) || store_anew(c->ir, result, result->type, &view)) &&
           sort_along(c, *result, along, largest ? INDICES_DOWNWARDS : INDICES, NULL, c->second) &&
           slice_axis(c->ir, c->second, along, 0, k) &&
           reindex_axis(c->ir, result, &c->second->shape, along, c->second->term);
}

static bool call_searchsorted(struct routine_call *c, struct array *result)
{
    static const char *const sides[] = {"left", "right", NULL};
    struct kernel_call k = {c->e, c->at, "std/sorting.gk", .name = "search_sorted"};
    struct array operands[2];
    int side = 0;
    for (int i = 0; i < 2; i++)
        if (!read_tensor(c->e, c->arguments[i], &operands[i]) || !require_real(c, &operands[i]))
            return false;
    gkrt_type type = key_type(common_array_type(operands, 2));
    if (!require_rank(c, operands, 1, 1) || !read_choice(c->e, c->arguments[2], sides, &side))
        return false;
    for (int i = 0; i < 2; i++)
        if (!widen_to(c->ir, &operands[i], type) || !pass_array(&k, operands[i]))
            return false;
    pass_number(&k, truth_value(side));
    return call_for_result(&k, c->target, GKRT_I64, &operands[1].shape, result);
}

const struct routine sorting_routines[] = {
    {"sort", "a axis kind * stable", 1, .call = call_sort, .variant = VALUES},
    {"argsort", "a axis kind * stable", 1, .call = call_sort, .variant = INDICES},
    {"top_k", "a k axis * largest", 2, .call = call_top_k, .gives_pair = true},
    {"searchsorted", "a v side", 2, .call = call_searchsorted},
    {0}};
