/* A statement such as `u[1:-1] = f(u)` makes its result in a temporary, and copies that back. In a
 * counted loop, the tensor takes turns with a twin instead: the loop makes two passes at a time, of
 * which the first writes the twin and the second the tensor. An odd last pass is made as before. */
#include "compiler/ir/edit.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

enum { FEWEST_PASSES = 4, LONGEST_BODY = 32 };

/* A result that can go straight to where its copy puts it. */
struct forwarding {
    size_t maker, copy; /* positions in the body */
    uint32_t tensor, twin;
};

struct doubler {
    struct module *module;
    uint32_t block, body;
    struct control control;
    struct fusion_group *groups[LONGEST_BODY];
    size_t count;
    VECTOR(struct forwarding) all;
};

static const struct access *operand_of(const struct fusion_group *group, size_t node)
{
    return &group->operands.items[group->nest.nodes.items[node].source];
}

static bool uses_own_index(const struct doubler *d, uint32_t expression)
{
    return d->control.variable != NONE &&
           last_index_in(d->module, expression) >= last_index_in(d->module, d->control.variable);
}

/* Only offsets and values can be given another index. */
static bool can_renumber(const struct doubler *d, const struct fusion_group *group)
{
    bool can = d->control.variable == NONE || !shape_uses_loop_index(d->module, &group->nest.space);
    EACH(node, group->nest.nodes)
        can &= !node->map.start || !uses_own_index(d, node->map.start->expression);
    EACH(access, group->operands) {
        if (!holds_data(d->module, access))
            return false;
        const struct shape *padded = d->module->buffers.items[access->buffer].padded;
        can &= d->control.variable == NONE || !padded || !shape_uses_loop_index(d->module, padded);
    }
    return can;
}

static struct node *store_to(const struct fusion_group *group, uint32_t buffer)
{
    EACH(node, group->nest.nodes)
        if (node->operation == OP_STORE && group->operands.items[node->source].buffer == buffer)
            return node;
    return NULL;
}

static bool reads_buffer(const struct fusion_group *group, uint32_t buffer)
{
    EACH(access, group->operands)
        if (access->buffer == buffer)
            return true;
    return false;
}

static size_t count_users(const struct doubler *d, uint32_t buffer)
{
    size_t count = 0;
    for (size_t i = 0; i < d->count; i++)
        EACH(access, d->groups[i]->operands)
            count += access->buffer == buffer;
    return count;
}

/* What lies outside the view must never change, since the twin is given it only once. */
static bool keeps_the_rest(const struct doubler *d, const struct fusion_group *copy)
{
    const struct access *view = operand_of(copy, 1);
    const struct buffer *tensor = &d->module->buffers.items[view->buffer];
    bool keeps =
        tensor->block != d->body && !tensor->is_global && !view->own_type &&
        view->dynamic_offset == NONE && !copy->nest.nodes.items[1].map.start &&
        !shape_uses_loop_index(d->module, &copy->nest.space) &&
        2 * element_count(&copy->nest.space) * gk_types[tensor->type].size >= (int64_t)tensor->size;
    for (size_t i = 0; i < d->count; i++)
        keeps &= d->groups[i] == copy || !store_to(d->groups[i], view->buffer);
    return keeps;
}

static void find_forwarding(struct doubler *d, size_t position)
{
    const struct fusion_group *copy = d->groups[position];
    const struct node *load = copy->nest.nodes.items;
    if (copy->nest.nodes.count != 2 || load->operation != OP_LOAD || load->bits != load[1].bits)
        return;
    const struct access *made = operand_of(copy, 0);
    const struct buffer *b = &d->module->buffers.items[made->buffer];
    if (b->kind != KIND_TEMP || b->block != d->body || count_users(d, made->buffer) != 2 ||
        !keeps_the_rest(d, copy))
        return;
    for (size_t i = 0; i < position; i++) {
        const struct fusion_group *maker = d->groups[i];
        const struct node *store = store_to(maker, made->buffer);
        if (store && !store->in_epilogue && same_shape(&maker->nest.space, &copy->nest.space) &&
            are_identical(&maker->operands.items[store->source], made) &&
            maker->operands.items[store->source].mode == WRITES &&
            memcmp(&store->map, &load->map, sizeof load->map) == 0)
            PUSH(d->all, (struct forwarding){i, position, .tensor = operand_of(copy, 1)->buffer});
    }
}

static struct fusion_group *clone_group(const struct fusion_group *given)
{
    struct fusion_group *group = new_group(&given->nest);
    APPEND(group->nest.nodes, given->nest.nodes.items, given->nest.nodes.count);
    APPEND(group->operands, given->operands.items, given->operands.count);
    return group;
}

/* Fusion leaves `t = f(u); u[1:-1] += t` as it is. This makes it one expression and a copy. */
static void expose_copy(struct doubler *d, size_t position)
{
    struct fusion_group *first = d->groups[position - 1], *second = d->groups[position];
    const struct node *made = sole_store(first), *store = sole_store(second);
    if (!made || !store || second->nest.nodes.count == 2 || made->bits != store->bits ||
        !same_shape(&first->nest.space, &second->nest.space))
        return;
    struct access between = first->operands.items[made->source],
                  to = second->operands.items[store->source];
    struct index_map dense = dense_map(&first->nest.space);
    dense.array = made->map.array;
    if (d->module->buffers.items[between.buffer].block != d->body || between.box != NONE ||
        between.mode != WRITES || between.buffer == to.buffer ||
        count_users(d, between.buffer) != 2 || memcmp(&made->map, &dense, sizeof dense) != 0)
        return;
    struct fusion_group *user = clone_group(second), *copy = new_group(&second->nest), *whole;
    sole_store(user)->map = made->map;
    sole_store(user)->source = user->operands.count;
    PUSH(user->operands, between);
    add_node(&copy->nest, (struct node){OP_LOAD, made->type, .bits = made->bits, .map = made->map});
    add_node(&copy->nest, (struct node){OP_STORE, store->type, 1, .source = 1, .bits = store->bits,
                                        .map = store->map});
    PUSH(copy->operands, between);
    PUSH(copy->operands, to);
    tidy_group(d->module, copy);
    whole = inline_group(d->module, first, user);
    group_free(user);
    d->groups[position] = copy;
    if (whole && keeps_the_rest(d, copy) && reads_buffer(first, to.buffer)) {
        d->groups[position - 1] = whole;
        whole = first;
        copy = second;
    } else {
        d->groups[position] = second;
    }
    group_free(whole);
    group_free(copy);
}

static uint32_t with_index(const struct doubler *d, uint32_t expression, uint32_t index)
{
    if (expression == d->control.variable)
        return index;
    if (!uses_own_index(d, expression))
        return expression;
    struct scalar_expression e = d->module->context->expressions.items[expression];
    for (int k = 0; k < gk_operand_count(e.operation); k++)
        e.operands[k] = with_index(d, e.operands[k], index);
    return intern_expression(d->module->context, e);
}

static uint32_t offset_with_index(const struct doubler *d, uint32_t first, uint32_t index)
{
    if (first == NONE)
        return NONE;
    struct dynamic_offset term = d->module->context->dynamic_offsets.items[first];
    term.expression = with_index(d, term.expression, index);
    term.next = offset_with_index(d, term.next, index);
    return intern_dynamic_offset(d->module->context, term);
}

/* A copy of an op of the body, for the pass with that index. */
static struct fusion_group *group_in_pass(const struct doubler *d, size_t position, uint32_t index)
{
    struct fusion_group *group = clone_group(d->groups[position]);
    EACH(node, group->nest.nodes)
        if (node->operation == OP_VALUE)
            node->source = with_index(d, (uint32_t)node->source, index);
    EACH(access, group->operands)
        access->dynamic_offset = offset_with_index(d, access->dynamic_offset, index);
    return group;
}

/* Takes over the group. */
static struct op op_like(struct module *module, struct op op, struct fusion_group *group)
{
    const struct array_op *given = op.expression;
    struct array_op *expression = give_group_to_op(module, group, &op);
    expression->parts = given ? given->parts : NULL;
    expression->part_count = given ? given->part_count : 0;
    group_free(group);
    return op;
}

static void add_pass(const struct doubler *d, bool is_second, uint32_t index, op_list *made)
{
    for (size_t i = 0; i < d->count; i++) {
        struct fusion_group *group = group_in_pass(d, i, index);
        struct op op = d->module->blocks.items[d->body].ops.items[i];
        bool is_dropped = false;
        EACH(f, d->all) {
            is_dropped |= f->copy == i;
            EACH(access, group->operands)
                if (access->buffer == f->tensor && (i > f->copy) != is_second)
                    access->buffer = f->twin;
        }
        EACH(f, d->all) {
            if (f->maker != i)
                continue;
            const struct fusion_group *copy = d->groups[f->copy];
            struct node *store = store_to(group, operand_of(copy, 0)->buffer);
            store->map = copy->nest.nodes.items[1].map;
            group->operands.items[store->source] = *operand_of(copy, 1);
            group->operands.items[store->source].buffer = is_second ? f->tensor : f->twin;
            op.name = name_results(d->module, &group->operands);
        }
        if (is_dropped)
            group_free(group);
        else
            PUSH(*made, op_like(d->module, op, group));
    }
}

static void add_twin(struct doubler *d, struct forwarding *f, op_list *before)
{
    struct module *module = d->module;
    const struct access *view = operand_of(d->groups[f->copy], 1);
    struct shape shape = tensor_shape(module, f->tensor);
    const struct buffer tensor = module->buffers.items[f->tensor];
    f->twin = add_temporary_like(module, f->tensor, tensor.type, &shape, tensor.place, d->block);
    if (view->box == NONE && view->mode == WRITES)
        return;
    struct fusion_group *copy = new_group(&(struct loop_nest){shape, .reduced = 0});
    struct node node = {OP_LOAD, working_type(tensor.type), .bits = tensor.type,
                        .map = dense_map(&shape)};
    node.map.array = array_of_shape(module, &shape);
    for (int stores = 0; stores < 2; stores++) {
        struct access all = whole_access(module, stores ? f->twin : f->tensor, view->location);
        all.mode = stores ? WRITES : READS;
        all.is_padded = tensor.padded != NULL;
        node.operation = stores ? OP_STORE : OP_LOAD;
        node.source = node.input_count = (uint8_t)stores;
        PUSH(copy->operands, all);
        add_node(&copy->nest, node);
    }
    drop_unit_axes(&copy->nest);
    struct op op = module->blocks.items[d->body].ops.items[f->copy];
    op.name = "copy";
    op.expression = NULL;
    PUSH(*before, op_like(module, op, copy));
    module->buffers.items[f->tensor].is_read_unproved = true;
}

/* A loop of one pass or none, with a body and temporaries of its own. */
static struct op make_last_pass(const struct doubler *d, const struct op *loop, uint32_t count)
{
    struct module *module = d->module;
    struct ir_context *context = module->context;
    uint32_t body = (uint32_t)module->blocks.count, one = integer_expression(module, 1),
             last = operation_on(context, GKP_SUBTRACT,
                                 operation_on(context, GKP_MAXIMUM, count, one), one),
             index = multiply_sizes(module, last, integer_expression(module, d->control.step));
    struct block block = module->blocks.items[d->body];
    struct renaming names = {0};
    block.ops = (op_list){0};
    for (size_t i = 0; i < d->count; i++) {
        struct fusion_group *group = group_in_pass(d, i, index);
        EACH(access, group->operands)
            if (module->buffers.items[access->buffer].block == d->body)
                access->buffer = own_temporary(module, &names, access->buffer, body);
        PUSH(block.ops, op_like(module, module->blocks.items[d->body].ops.items[i], group));
    }
    PUSH(module->blocks, block);
    struct op made = with_count(
        module, loop, operation_on(context, GKP_REMAINDER, count, integer_expression(module, 2)));
    struct access *frame = edit_access(module, &made, 1);
    frame->buffer = own_temporary(module, &names, frame->buffer, d->block);
    free(names.pairs.items);
    module->controls.items[made.control] =
        (struct control){{body, NONE}, .variable = NONE, .step = 1};
    return made;
}

static void make_two_at_a_time(struct doubler *d, const struct op *loop, uint32_t count,
                               op_list *made)
{
    struct module *module = d->module;
    uint32_t index = d->control.variable, two = integer_expression(module, 2);
    struct interval passes = range_of(module, count);
    op_list body = {0};
    EACH(f, d->all)
        add_twin(d, f, made);
    add_pass(d, false, index, &body);
    add_pass(d, true,
             index == NONE ? NONE
                           : operation_on(module->context, GKP_ADD, index,
                                          integer_expression(module, d->control.step)),
             &body);
    struct op pairs = with_count(module, loop,
                                 passes.least == passes.most
                                     ? integer_expression(module, passes.most / 2)
                                     : operation_on(module->context, GKP_DIVIDE, count, two));
    module->controls.items[pairs.control].step *= 2;
    PUSH(*made, pairs);
    if (passes.least < passes.most || passes.most % 2)
        PUSH(*made, make_last_pass(d, loop, count));
    replace_ops(&module->blocks.items[d->body], body);
    EACH(op, body)
        EACH_ACCESS(access, module, op)
            if (passes.least < 2 && (access->mode & WRITES) &&
                module->buffers.items[access->buffer].block != d->body)
                module->buffers.items[access->buffer].is_read_unproved = true;
}

static bool try_loop(struct module *module, uint32_t block, const struct op *loop, op_list *made)
{
    struct doubler d = {module, block, .control = module->controls.items[loop->control]};
    uint32_t count = module->arguments.items[loop->arguments.first].index;
    const op_list ops = module->blocks.items[d.body = d.control.bodies[0]].ops;
    bool can = op_access(module, loop, 0)->buffer == NONE && !loop->guards && !loop->effect &&
               range_of(module, count).most >= FEWEST_PASSES && ops.count <= LONGEST_BODY &&
               d.control.step <= INT32_MAX / 2;
    for (; can && d.count < ops.count; d.count++) {
        const struct op *op = &ops.items[d.count];
        struct fusion_group *group =
            op->kernel || op->is_hollow ? NULL : group_of_op(module, op, 0);
        can = (d.groups[d.count] = group) && can_renumber(&d, group);
    }
    for (size_t i = 1; can && i < d.count; i++)
        expose_copy(&d, i);
    for (size_t i = 0; can && i < d.count; i++)
        find_forwarding(&d, i);
    if (d.all.count)
        make_two_at_a_time(&d, loop, count, made);
    for (size_t i = 0; i < d.count; i++)
        group_free(d.groups[i]);
    free(d.all.items);
    return d.all.count > 0;
}

void double_buffer_loops(struct module *module)
{
    size_t count = module->blocks.count;
    for (uint32_t block = 0; block < count; block++) {
        op_list made = {0};
        for (size_t i = 0; i < module->blocks.items[block].ops.count; i++) {
            const struct op op = module->blocks.items[block].ops.items[i];
            if (op.kind != LOOP_OP || !try_loop(module, block, &op, &made))
                PUSH(made, op);
        }
        replace_ops(&module->blocks.items[block], made);
    }
    if (module->blocks.count > count)
        order_blocks(module, true);
}
