/* Arrays whose elements are those of another, at indices that are computed. The indices are put
 * into the loads of the array's terms, so nothing is stored: an affine index changes a load's map,
 * and any other makes the load a gather. */
#include "compiler/front/arrays.h"

const struct term *axis_term(struct ir_builder *ir, const struct shape *shape, uint32_t axis,
                             int64_t offset)
{
    struct node index = {OP_INDEX, GKRT_I64, .map.offset = offset};
    index.map.steps[axis] = shape->extents[axis] > 1;
    return new_term(ir, index, NULL, NULL, NULL);
}

const struct term *integer_term(struct ir_builder *ir, int64_t integer)
{
    return constant_term(ir, GKRT_I64, gk_integer(integer));
}

const struct term *size_term(struct ir_builder *ir, uint32_t expression)
{
    int64_t integer;
    struct node value = {OP_VALUE, GKRT_I64, .source = expression, .bits = GKRT_I64};
    return is_constant_integer(ir->module->context, expression, &integer)
               ? integer_term(ir, integer)
               : new_term(ir, value, NULL, NULL, NULL);
}

const struct term *combine_indices(struct ir_builder *ir, enum operation operation,
                                   const struct term *a, const struct term *b)
{
    bool is_constant = b->node.operation == OP_CONSTANT;
    if (is_constant && (operation == OP_ADD || operation == OP_SUBTRACT) && b->node.bits == 0)
        return a;
    if (is_constant && (operation == OP_MULTIPLY || operation == OP_FLOOR_DIVIDE) &&
        b->node.bits == 1)
        return a;
    struct node node = {operation, .type = is_comparison(operation) ? GKRT_BOOL : GKRT_I64};
    return new_term(ir, node, a, b, NULL);
}

const struct term *where_term(struct ir_builder *ir, const struct term *test, const struct term *a,
                              const struct term *b)
{
    return new_term(ir, (struct node){OP_WHERE, .type = a->node.type}, test, a, b);
}

bool depends_on_axis(const struct term *term, uint32_t axis)
{
    bool does = term->node.map.steps[axis] != 0;
    for (uint32_t i = 0; !does && i < term->node.input_count; i++)
        does = depends_on_axis(term->inputs[i], axis);
    return does;
}

struct reindexing {
    struct ir_builder *ir;
    const struct term *const *indices;
    uint32_t rank; /* the old one */
    bool varies;   /* either shape does */
};

/* Adds `step` times the index to the map, if that stays affine. Where lengths vary, a map's bounds
 * and steps count padding too, so it can only follow one axis with another. */
static bool add_to_map(const struct reindexing *r, struct index_map *map, const struct term *index,
                       int64_t step)
{
    const struct index_map *own = &index->node.map;
    if (index->node.operation != OP_INDEX || own->start || own->array)
        return false;
    unsigned moving = 0;
    bool is_plain = own->offset == 0;
    for (uint32_t k = 0; k < GKRT_MAX_RANK; k++)
        if (own->steps[k])
            is_plain &= moving++ == 0 && own->steps[k] == 1 && !(map->array && map->steps[k]);
    if (!is_plain && (r->varies || map->array))
        return false;
    map->offset += step * own->offset;
    for (uint32_t k = 0; k < GKRT_MAX_RANK; k++)
        map->steps[k] += step * own->steps[k];
    return true;
}

static const struct term *reindex_term(const struct reindexing *r, const struct term *term)
{
    struct ir_builder *ir = r->ir;
    struct term *made = POOL_INIT(&ir->scratch, struct term, *term);
    const struct index_map *old = &term->node.map;
    for (uint32_t i = 0; i < term->node.input_count; i++)
        made->inputs[i] = reindex_term(r, term->inputs[i]);
    const struct term *further = is_gather(&term->node) ? made->inputs[0] : NULL;
    memset(made->node.map.steps, 0, sizeof old->steps);
    for (uint32_t axis = 0; axis < r->rank; axis++) {
        if (!old->steps[axis] || add_to_map(r, &made->node.map, r->indices[axis], old->steps[axis]))
            continue;
        uint32_t step = present_distance(ir->module, old->array, old->steps[axis]);
        const struct term *part =
            combine_indices(ir, OP_MULTIPLY, r->indices[axis], size_term(ir, step));
        further = further ? combine_indices(ir, OP_ADD, further, part) : part;
    }
    if (further && term->node.operation == OP_INDEX)
        return combine_indices(ir, OP_ADD, made, further);
    if (further) {
        made->inputs[0] = further;
        made->node.input_count = 1;
    }
    made->size = 1;
    for (uint32_t i = 0; i < COUNT_OF(made->inputs) && made->inputs[i]; i++)
        made->size += made->inputs[i]->size;
    return made;
}

bool reindex_array(struct ir_builder *ir, struct array *array, const struct shape *shape,
                   const struct term *const *indices)
{
    struct reindexing r = {ir, indices, array->shape.rank,
                           varying_axes(shape) || varying_axes(&array->shape)};
    struct view view;
    if (!check_array_shape(ir, array->location, shape))
        return false;
    if (element_count(shape) > 0) {
        const struct term *made = reindex_term(&r, array->term);
        if (made->size > LARGEST_TERM && array->term->size > 1) {
            if (!put_in_memory(ir, array, &view))
                return false;
            made = reindex_term(&r, array->term);
        }
        array->term = made;
    }
    array->shape = *shape;
    return true;
}

bool reindex_axis(struct ir_builder *ir, struct array *array, const struct shape *shape,
                  uint32_t axis, const struct term *index)
{
    const struct term *indices[GKRT_MAX_RANK];
    for (uint32_t k = 0; k < array->shape.rank; k++)
        indices[k] = k == axis ? index : axis_term(ir, shape, k, 0);
    return reindex_array(ir, array, shape, indices);
}

bool insert_axis(struct ir_builder *ir, struct array *array, uint32_t axis)
{
    const struct term *indices[GKRT_MAX_RANK];
    struct shape shape = {.rank = array->shape.rank + 1};
    if (shape.rank > GKRT_MAX_RANK)
        return ERROR(ir, array->location, "a tensor has at most %d axes", GKRT_MAX_RANK);
    fix_axis(&shape, axis, 1);
    for (uint32_t k = 0; k < array->shape.rank; k++) {
        copy_axis(&shape, k + (k >= axis), &array->shape, k);
        indices[k] = axis_term(ir, &shape, k + (k >= axis), 0);
    }
    return reindex_array(ir, array, &shape, indices);
}

bool flatten_array(struct ir_builder *ir, struct array *array)
{
    return array->shape.rank == 1 ||
           reshape_array(ir, array->location, array, (struct shape){1, .extents = {-1}});
}
