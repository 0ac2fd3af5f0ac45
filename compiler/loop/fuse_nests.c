/* The two ways to fuse loop nests: merging two over one iteration space, and inlining a producer
 * into its consumer. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"

static struct shape kept_shape(const struct loop_nest *f)
{
    struct shape kept = {0};
    for (uint32_t axis = 0; axis < f->space.rank; axis++)
        if (!is_reduced(f, axis))
            copy_axis(&kept, kept.rank++, &f->space, axis);
    return kept;
}

static struct node move_to_epilogue(const struct loop_nest *f, struct node node)
{
    struct index_map given = node.map;
    for (uint32_t axis = 0, kept = 0; axis < f->space.rank; axis++)
        node.map.steps[axis] = is_reduced(f, axis) ? 0 : given.steps[kept++];
    node.in_epilogue = true;
    return node;
}

/* The store among the first `count` nodes that overlaps `access`, or NONE. `*clashes` is set unless
 * it touches the same elements as `node`, at the same points. */
static uint32_t find_store(const struct module *module, const struct fusion_group *group,
                           size_t count, const struct access *access, const struct node *node,
                           bool *clashes)
{
    uint32_t found = NONE;
    for (uint32_t i = 0; i < count; i++) {
        const struct node *store = &group->nest.nodes.items[i];
        if (store->operation != OP_STORE ||
            !accesses_overlap(module, &group->operands.items[store->source], access))
            continue;
        found = i;
        *clashes |= !are_identical(&group->operands.items[store->source], access) ||
                    is_gather(node) || store->in_epilogue != node->in_epilogue ||
                    memcmp(&store->map, &node->map, sizeof node->map) != 0;
    }
    return found;
}

static struct fusion_group *finish(const struct module *module, struct fusion_group *made,
                                   const struct fusion_group *first,
                                   const struct fusion_group *second, bool fails)
{
    tidy_group(module, made);
    if (fails || !is_legal(module, made)) {
        group_free(made);
        return NULL;
    }
    for (size_t i = 0, k = 0; i < first->parts.count || k < second->parts.count;) {
        uint32_t a = i < first->parts.count ? first->parts.items[i].position : NONE,
                 b = k < second->parts.count ? second->parts.items[k].position : NONE;
        PUSH(made->parts, a < b ? first->parts.items[i] : second->parts.items[k]);
        i += a <= b;
        k += b <= a;
    }
    return made;
}

static bool is_epilogue(const struct loop_nest *a, const struct loop_nest *b)
{
    struct shape kept = kept_shape(a);
    return a->reduced && !b->reduced && same_shape(&kept, &b->space);
}

bool have_one_space(const struct loop_nest *a, const struct loop_nest *b)
{
    return is_epilogue(a, b) || (same_shape(&a->space, &b->space) &&
                                 (!a->reduced || !b->reduced || a->reduced == b->reduced));
}

struct fusion_group *merge_groups(const struct module *module, const struct fusion_group *first,
                                  const struct fusion_group *second)
{
    const struct loop_nest *a = &first->nest, *b = &second->nest;
    bool in_epilogue = is_epilogue(a, b), clashes = false;
    struct fusion_group *made = new_group(a->reduced ? a : b);
    uint32_t *numbers = NEW_ARRAY(uint32_t, MAX(a->nodes.count, b->nodes.count));
    for (size_t i = 0; i < a->nodes.count; i++)
        numbers[i] = take_node(made, first, a->nodes.items[i], numbers);
    size_t count = made->nest.nodes.count;
    index_list overwritten = {0};
    for (size_t i = 0; i < b->nodes.count; i++) {
        struct node node = in_epilogue ? move_to_epilogue(a, b->nodes.items[i]) : b->nodes.items[i];
        uint32_t store = touches_memory(&node)
                             ? find_store(module, made, count, &second->operands.items[node.source],
                                          &node, &clashes)
                             : NONE;
        numbers[i] = store != NONE && node.operation == OP_LOAD
                         ? stored_value(made, made->nest.nodes.items[store])
                         : take_node(made, second, node, numbers);
        if (store != NONE && node.operation == OP_STORE && numbers[i] != store)
            PUSH(overwritten, store);
    }
    EACH(store, overwritten)
        drop_store(&made->nest.nodes.items[*store]);
    free(overwritten.items);
    free(numbers);
    return finish(module, made, first, second, clashes);
}

/* Makes the map go the other way along the axes that have a bit, all of which vary. */
static void reverse_axes(const struct module *module, struct index_map *map,
                         const struct shape *space, unsigned axes)
{
    for (uint32_t axis = 0; axis < space->rank; axis++) {
        if (!(axes >> axis & 1) || map->steps[axis] == 0)
            continue;
        shift_map(module, map,
                  add_multiple_of(module, length_of(module, space, axis), -1,
                                  integer_expression(module, 1)),
                  map->steps[axis]);
        map->steps[axis] = -map->steps[axis];
    }
    if (map->start && map->start->fingerprint == 0)
        map->start = NULL;
}

static unsigned find_backward_axes(const struct index_map *map, const struct shape *space)
{
    unsigned axes = 0;
    for (uint32_t axis = 0; axis < space->rank; axis++)
        axes |= (unsigned)(map->steps[axis] < 0) << axis;
    return axes & varying_axes(space);
}

/* Computes what a load would read, from the producer's nodes. Returns NONE if the load has another
 * type, or its index map cannot be composed with the producer's. */
static uint32_t compute_load(const struct module *module, struct fusion_group *made,
                             const struct fusion_group *producer, const struct access *access,
                             const struct node *load)
{
    const struct loop_nest *f = &producer->nest;
    struct index_map route = load->map;
    const struct node *store = &f->nodes.items[f->nodes.count - 1];
    /* The load may count in another shape than the store. */
    const struct shape *drawing = route.array == store->map.array ? NULL
                                  : route.array                   ? route.array
                                                : module->buffers.items[access->buffer].padded;
    route.offset += (int64_t)access->offset;
    /* A route with a start cannot be composed, but one that is reversed has none going forwards. */
    const struct shape *space = &made->nest.space;
    unsigned backward = find_backward_axes(&route, space);
    reverse_axes(module, &route, space, backward);
    if (is_gather(load) || access->dynamic_offset != NONE || load->bits != store->bits ||
        (route.array != store->map.array &&
         (!drawing || access->box != NONE ||
          fingerprint_of_count(drawing, 0) != fingerprint_of_count(&f->space, 0))))
        return NONE;
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count), value = 0;
    for (size_t i = 0; value != NONE && i < f->nodes.count; i++) {
        struct node node = f->nodes.items[i];
        node.in_epilogue = load->in_epilogue;
        if (node.operation == OP_STORE) {
            node.inputs[0] = numbers[node.inputs[0]];
            value = stored_value(made, node);
        } else if (is_constant_map(&node.map) ||
                   ((!drawing || reshape_index_map(&node.map, &f->space, drawing)) &&
                    compose_index_maps(&node.map, drawing ? drawing : &f->space, &route, space))) {
            reverse_axes(module, &node.map, space, backward);
            numbers[i] = take_node(made, producer, node, numbers);
        } else {
            value = NONE;
        }
    }
    free(numbers);
    return value;
}

struct fusion_group *inline_group(const struct module *module, const struct fusion_group *producer,
                                  const struct fusion_group *consumer)
{
    const struct loop_nest *f = &consumer->nest;
    const struct node *result = &producer->nest.nodes.items[producer->nest.nodes.count - 1];
    struct fusion_group *made = new_group(f);
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count);
    bool fails = false;
    for (size_t i = 0; !fails && i < f->nodes.count; i++) {
        const struct node *node = &f->nodes.items[i];
        const struct access *access =
            node->operation == OP_LOAD ? &consumer->operands.items[node->source] : NULL;
        numbers[i] = access && access->buffer == producer->operands.items[result->source].buffer
                         ? compute_load(module, made, producer, access, node)
                         : take_node(made, consumer, *node, numbers);
        fails = numbers[i] == NONE || made->nest.nodes.count > MOST_NODES;
    }
    free(numbers);
    return finish(module, made, producer, consumer, fails);
}
