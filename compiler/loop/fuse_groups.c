/* Fusion groups: making them from ops, removing dead nodes, and testing that they are legal. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"

struct fusion_group *new_group(const struct loop_nest *like)
{
    struct fusion_group *group = NEW_ARRAY(struct fusion_group, 1);
    group->nest = (struct loop_nest){like->space, .reduced = like->reduced};
    return group;
}

void group_free(struct fusion_group *group)
{
    if (!group)
        return;
    free(group->nest.nodes.items);
    free(group->operands.items);
    free(group->parts.items);
    free(group);
}

static struct node node_of_access(const struct module *module, const struct op *op, uint32_t i,
                                  enum operation operation, struct shape *space)
{
    const struct access *access = op_access(module, op, i);
    gkrt_type type = access_type(module, access);
    struct node node = {operation, working_type(type), operation == OP_STORE, .source = i,
                        .bits = type};
    const struct shape *padded = module->buffers.items[access->buffer].padded;
    node.map.array = padded ? array_of_shape(module, padded) : NULL;
    *space = (struct shape){.rank = access->rank};
    for (uint32_t axis = 0; axis < access->rank; axis++) {
        space->extents[axis] = (int64_t)module->context->axes.items[access->layout + axis].extent;
        node.map.steps[axis] = (int64_t)module->context->axes.items[access->layout + axis].stride;
    }
    return node;
}

static struct fusion_group *group_of_move(struct module *module, const struct op *op)
{
    struct fusion_group *group = new_group(&(struct loop_nest){0});
    struct loop_nest *f = &group->nest;
    struct node store = node_of_access(module, op, 0, OP_STORE, &f->space);
    struct node value = {OP_VALUE, store.type,
                         .source = module->arguments.items[op->arguments.first + 1].index,
                         .bits = store.bits};
    add_node(f, op->kind == COPY_OP ? node_of_access(module, op, 1, OP_LOAD, &f->space) : value);
    add_node(f, store);
    drop_unit_axes(f);
    group->is_move = true;
    return group;
}

struct fusion_group *group_of_op(struct module *module, const struct op *op, uint32_t position)
{
    struct fusion_group *group;
    if (op->expression) {
        const struct loop_nest *f = &op->expression->nest;
        group = new_group(f);
        APPEND(group->nest.nodes, f->nodes.items, f->nodes.count);
    } else if ((op->kind == COPY_OP || op->kind == FILL_OP) && op->bytes > 0 &&
               !op_access(module, op, 0)->is_padded) {
        group = group_of_move(module, op);
    } else {
        return NULL;
    }
    APPEND(group->operands, op_access(module, op, 0), op->accesses.count);
    const struct node *store = &group->nest.nodes.items[group->nest.nodes.count - 1];
    const char *name = module->buffers.items[group->operands.items[store->source].buffer].name;
    PUSH(group->parts, (struct fused_part){name, op->location, position});
    return group;
}

struct array_op *give_group_to_op(struct module *module, const struct fusion_group *group,
                                  struct op *op)
{
    struct array_op *expression = new_array_op(module, &group->nest, 0);
    op->kind = KERNEL_OP;
    op->expression = expression;
    op->arguments.count = 0;
    op->accesses = (struct span){(uint32_t)module->accesses.count, (uint32_t)group->operands.count};
    APPEND(module->accesses, group->operands.items, group->operands.count);
    return expression;
}

struct node *sole_store(const struct fusion_group *group)
{
    struct node *last = &group->nest.nodes.items[group->nest.nodes.count - 1];
    EACH(node, group->nest.nodes)
        if (node->operation == OP_STORE && node != last)
            return NULL;
    return group->nest.reduced ? NULL : last;
}

bool are_identical(const struct access *a, const struct access *b)
{
    return a->buffer == b->buffer && a->own_type == b->own_type && a->offset == b->offset &&
           a->dynamic_offset == b->dynamic_offset && a->rank == b->rank && a->layout == b->layout;
}

bool accesses_overlap(const struct module *module, const struct access *a, const struct access *b)
{
    if (a->buffer != b->buffer || a->box == NONE || b->box == NONE)
        return a->buffer == b->buffer;
    const int64_t *first = access_box(module, a, NULL), *second = access_box(module, b, NULL);
    for (size_t i = 0; i < 2 * (size_t)module->buffers.items[a->buffer].rank; i += 2)
        if (MAX(first[i], second[i]) >= MIN(first[i + 1], second[i + 1]))
            return false;
    return true;
}

static uint32_t number_operand(struct fusion_group *group, const struct access *access)
{
    EACH(own, group->operands)
        if (are_identical(own, access)) {
            own->is_partial |= access->is_partial;
            own->is_padded |= access->is_padded;
            return (uint32_t)(own - group->operands.items);
        }
    PUSH(group->operands, *access);
    return (uint32_t)group->operands.count - 1;
}

uint32_t take_node(struct fusion_group *to, const struct fusion_group *from, struct node node,
                   const uint32_t *numbers)
{
    for (uint32_t i = 0; i < node.input_count; i++)
        node.inputs[i] = numbers[node.inputs[i]];
    if (touches_memory(&node))
        node.source = number_operand(to, &from->operands.items[node.source]);
    return add_node(&to->nest, node);
}

uint32_t stored_value(struct fusion_group *group, struct node store)
{
    struct node rounding = {OP_ROUND,          GKRT_F32,          1,
                            store.in_epilogue, {store.inputs[0]}, .bits = store.bits};
    return is_half((gkrt_type)store.bits) ? add_node(&group->nest, rounding) : store.inputs[0];
}

void tidy_group(const struct module *module, struct fusion_group *group)
{
    access_list before = group->operands;
    group->operands = (access_list){0};
    prune_nodes(&group->nest);
    EACH(node, group->nest.nodes) {
        if (touches_memory(node))
            node->source = number_operand(group, &before.items[node->source]);
    }
    for (uint32_t i = 0; i < group->operands.count; i++) {
        struct access *access = &group->operands.items[i];
        access->mode = (uint8_t)mode_of_operand(
            &group->nest, i, access->is_partial ? INT64_MAX : count_elements(module, access));
    }
    free(before.items);
}

/* Whether a store and an overlapping access can share a kernel. A whole reduction's epilogue runs
 * once, after all of its body, so it may overwrite anything. */
static bool may_coexist(const struct loop_nest *f, const struct node *store,
                        const struct node *other)
{
    if (other->source != store->source || other->operation == OP_STORE)
        return false;
    if (store->in_epilogue && is_whole_reduction(f))
        return true;
    return !is_gather(other) && other->in_epilogue == store->in_epilogue &&
           memcmp(&other->map, &store->map, sizeof store->map) == 0;
}

bool is_legal(const struct module *module, const struct fusion_group *group)
{
    const struct loop_nest *f = &group->nest;
    unsigned reductions = 0;
    EACH(store, f->nodes) {
        reductions += store->operation == OP_REDUCE;
        if (store->operation != OP_STORE)
            continue;
        EACH(other, f->nodes)
            if (other != store && touches_memory(other) &&
                accesses_overlap(module, &group->operands.items[store->source],
                                 &group->operands.items[other->source]) &&
                !may_coexist(f, store, other))
                return false;
    }
    return f->nodes.count <= MOST_NODES && group->operands.count <= MOST_OPERANDS &&
           reductions * count_short_results(f) <= MOST_REDUCTIONS &&
           (reductions > 0) == (f->reduced != 0);
}

const char *name_results(struct module *module, const access_list *operands)
{
    enum { MOST_NAMES = 4 };
    const char *name = "", *own = NULL;
    unsigned count = 0;
    EACH(access, *operands) {
        bool is_new = access->mode & WRITES;
        for (const struct access *other = operands->items; other < access; other++)
            is_new &= other->buffer != access->buffer || !(other->mode & WRITES);
        own = is_new ? module->buffers.items[access->buffer].name : own;
        if (is_new && *own != '(' && count++ <= MOST_NAMES)
            name = pool_format(&module->context->pool, "%s%s%s", name, *name ? "+" : "",
                               count > MOST_NAMES ? "..." : own);
    }
    return count ? name : own;
}
