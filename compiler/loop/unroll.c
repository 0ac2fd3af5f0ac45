/* Replaces a short axis of a nest by copies of its nodes, as for the three coordinates of a point.
 * What does not vary along the axis is then computed once. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"

enum { LONGEST_UNROLLED = 4, LEAST_ITEMS_BESIDE = 32 };

static struct node node_at(const struct module *module, const struct loop_nest *f, struct node node,
                           unsigned axes, int64_t point, const uint32_t *numbers)
{
    for (uint32_t axis = f->space.rank; axis-- > 0;) {
        if (!(axes >> axis & 1))
            continue;
        int64_t index = point % f->space.extents[axis], step = node.map.steps[axis];
        point /= f->space.extents[axis];
        node.map.steps[axis] = 0;
        if (node.map.array && node.map.offset < 0 && index && step)
            shift_map(module, &node.map, integer_expression(module, index), step);
        else
            node.map.offset += index * step;
    }
    for (uint32_t k = 0; k < node.input_count; k++)
        node.inputs[k] = numbers[node.inputs[k]];
    return node;
}

static void replace_nodes(struct loop_nest *f, struct loop_nest made, unsigned axes)
{
    free(f->nodes.items);
    *f = made;
    for (uint32_t axis = f->space.rank; axis-- > 0;)
        if (axes >> axis & 1)
            remove_axis(f, axis);
}

static bool is_short_reduction(const struct loop_nest *f)
{
    int64_t items = count_points(f, true);
    bool is = f->reduced && !(varying_axes(&f->space) & f->reduced) && items <= LONGEST_UNROLLED &&
              items * (int64_t)f->nodes.count < MOST_NODES;
    EACH(node, f->nodes)
        is &= node->operation != OP_REDUCE ||
              (node->bits != OP_ARGMAX && class_of(node->type) != COMPLEXES);
    return is;
}

bool unroll_short_reduction(const struct module *module, struct loop_nest *f)
{
    if (!is_short_reduction(f))
        return false;
    struct loop_nest made = {f->space, .reduced = 0};
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count);
    int64_t items = count_points(f, true);
    for (int64_t item = 0; item < items; item++)
        for (size_t i = 0; i < f->nodes.count; i++) {
            struct node node = node_at(module, f, f->nodes.items[i], f->reduced, item, numbers);
            bool is_wanted = !node.in_epilogue || item + 1 == items;
            node.in_epilogue = false;
            if (node.operation != OP_REDUCE) {
                numbers[i] = is_wanted ? add_node(&made, node) : 0;
                continue;
            }
            /* A sum starts from zero, which shows in the sign of a zero. */
            uint32_t before = item ? numbers[i]
                              : node.bits == OP_ADD && class_of(node.type) == FLOATS
                                  ? add_node(&made, (struct node){OP_CONSTANT, .type = node.type})
                                  : NONE;
            numbers[i] = before == NONE
                             ? node.inputs[0]
                             : add_node(&made, (struct node){(uint8_t)node.bits, node.type, 2,
                                                             .inputs = {before, node.inputs[0]}});
        }
    free(numbers);
    replace_nodes(f, made, f->reduced);
    return true;
}

int64_t count_short_results(const struct loop_nest *f)
{
    uint32_t last = f->space.rank - 1;
    return f->reduced && !is_reduced(f, last) && !f->space.lengths[last] &&
                   f->space.extents[last] <= LONGEST_UNROLLED &&
                   count_points(f, true) >= LEAST_ITEMS_BESIDE
               ? f->space.extents[last]
               : 1;
}

void unroll_short_results(const struct module *module, struct loop_nest *f)
{
    int64_t count = count_short_results(f);
    if (count == 1)
        return;
    struct loop_nest made = {f->space, .reduced = f->reduced};
    uint32_t *numbers = NEW_ARRAY(uint32_t, f->nodes.count);
    unsigned axes = 1U << (f->space.rank - 1);
    for (int64_t result = 0; result < count; result++)
        for (size_t i = 0; i < f->nodes.count; i++)
            numbers[i] =
                add_node(&made, node_at(module, f, f->nodes.items[i], axes, result, numbers));
    free(numbers);
    replace_nodes(f, made, axes);
}
