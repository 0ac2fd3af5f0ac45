#include "compiler/ir/loop_nest.h"

uint32_t add_node(struct loop_nest *nest, struct node node)
{
    for (uint32_t i = node.input_count; i < COUNT_OF(node.inputs); i++)
        node.inputs[i] = 0;
    for (uint32_t i = node.input_count ? node.inputs[0] : 0; i < nest->nodes.count; i++)
        if (memcmp(&nest->nodes.items[i], &node, sizeof node) == 0)
            return i;
    PUSH(nest->nodes, node);
    return (uint32_t)nest->nodes.count - 1;
}

void prune_nodes(struct loop_nest *nest)
{
    uint32_t *numbers = NEW_ARRAY(uint32_t, nest->nodes.count), count = 0;
    for (size_t i = nest->nodes.count; i-- > 0;) {
        const struct node *node = &nest->nodes.items[i];
        numbers[i] |= node->operation == OP_STORE;
        for (uint32_t k = 0; numbers[i] && k < node->input_count; k++)
            numbers[node->inputs[k]] = true;
    }
    for (size_t i = 0; i < nest->nodes.count; i++) {
        if (!numbers[i])
            continue;
        struct node *node = &nest->nodes.items[numbers[i] = count++];
        *node = nest->nodes.items[i];
        for (uint32_t k = 0; k < node->input_count; k++)
            node->inputs[k] = numbers[node->inputs[k]];
    }
    nest->nodes.count = count;
    free(numbers);
}

bool *find_uniform(const struct loop_nest *nest)
{
    bool *uniform = NEW_ARRAY(bool, nest->nodes.count);
    for (size_t i = 0; i < nest->nodes.count; i++) {
        const struct node *node = &nest->nodes.items[i];
        uniform[i] = node->operation != OP_STORE && node->operation != OP_REDUCE &&
                     is_constant_map(&node->map);
        for (uint32_t k = 0; k < node->input_count; k++)
            uniform[i] &= uniform[node->inputs[k]];
    }
    return uniform;
}

bool *find_constant_along(const struct loop_nest *nest, unsigned axes)
{
    bool *is_constant = NEW_ARRAY(bool, nest->nodes.count);
    for (size_t i = 0; i < nest->nodes.count; i++) {
        const struct node *node = &nest->nodes.items[i];
        is_constant[i] = node->operation != OP_STORE && node->operation != OP_REDUCE;
        for (uint32_t axis = 0; axis < nest->space.rank; axis++)
            is_constant[i] &= !(axes >> axis & 1) || node->map.steps[axis] == 0;
        for (uint32_t k = 0; k < node->input_count; k++)
            is_constant[i] &= is_constant[node->inputs[k]];
    }
    return is_constant;
}

int64_t count_points(const struct loop_nest *nest, bool reduced)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < nest->space.rank; axis++)
        count *= is_reduced(nest, axis) == reduced ? nest->space.extents[axis] : 1;
    return count;
}

/* A store that skips elements keeps them, which counts as reading. */
unsigned mode_of_operand(const struct loop_nest *nest, uint32_t operand, int64_t elements)
{
    unsigned mode = 0;
    int64_t stored = 0;
    EACH(node, nest->nodes) {
        if (!touches_memory(node) || node->source != operand)
            continue;
        mode |= node->operation == OP_LOAD ? READS : WRITES;
        if (node->operation == OP_STORE)
            stored += node->in_epilogue ? count_points(nest, false) : element_count(&nest->space);
    }
    return mode | (stored && stored < elements ? READS : 0);
}
