/* A list of tensors, as in `f([a, b, c])`, stands for a tensor whose first axis gives the entries.
 * They share one type and are each contiguous, so one set of sizes and strides describes them. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

bool evaluate_list(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                   struct shape *shape)
{
    const struct formal *formal = &call->signature->formals[i];
    struct actual *actual = &call->actuals[i];
    struct shape first = {0};
    bool are_alike = true;
    if (x->items.count == 0 || x->items.count > GKP_MAX_PREPARED_PARAMETERS)
        return ERROR(e, &x->location,
                     "a list has 1 to %d tensors; for more, pass one tensor whose first axis gives "
                     "the entries",
                     GKP_MAX_PREPARED_PARAMETERS);
    if (formal->narrowed)
        return ERROR(e, &x->location, "'%s' has a 'writes' setting, so it cannot be given a list",
                     formal->name->text);
    actual->is_list = true;
    for (const struct expression *item = x->items.first; item; item = item->next) {
        struct view entry;
        if (!evaluate_view(e, item, &entry) ||
            (mode_of(call, i) != MODE_IN && !require_writable(e, &entry, &item->location)))
            return false;
        struct shape own = view_shape(&entry);
        gkrt_type type = view_type(e->ir, &entry);
        if (varying_axes(&own))
            return ERROR(e, &item->location, "the shape of an entry of a list cannot vary");
        if (item == x->items.first) {
            actual->view = entry;
            first = own;
        } else {
            POOL_PUSH(e->pool, actual->further, entry);
        }
        are_alike &= same_shape(&own, &first) && own.rank < GKRT_MAX_RANK;
        if (type != view_type(e->ir, &actual->view) ||
            (!are_alike && formal->syntax->shape.kind != SHAPE_ANY))
            return ERROR(e, &item->location, "'%.*s' is %s, but the first of its list is %s",
                         QUOTE(&item->location), shape_text(type, &own).text,
                         shape_text(view_type(e->ir, &actual->view), &first).text);
        if (!is_contiguous(e->ir, &entry))
            return ERROR(e, &item->location,
                         "'%.*s' is not contiguous, as an entry of a list must be",
                         QUOTE(&item->location));
    }
    *shape = (struct shape){1, .extents = {(int64_t)x->items.count}};
    for (uint32_t axis = 0; are_alike && axis < first.rank; axis++)
        shape->extents[shape->rank++] = first.extents[axis];
    return true;
}

bool evaluate_list_stride(struct elaborator *e, const struct expression *call,
                          const struct actual *list, uint32_t axis, struct value *value)
{
    int64_t dense = 1;
    for (uint32_t i = axis + 1; i < list->shape.rank; i++)
        dense *= list->shape.extents[i];
    *value = integer_value(dense);
    return axis > 0 || ERROR(e, &call->location, "a list has no stride from one entry to the next");
}

bool overlaps_further_entries(const struct elaborator *e, const struct actual *list,
                              const struct view *view)
{
    EACH(entry, list->further)
        if (entry != view && views_overlap(e->ir, entry, view))
            return true;
    return false;
}
