/* Adds ops to a program: an expression, a copy or a fill as a nest, and a loop or a branch with all
 * that it holds. */
#include "compiler/ir/faults.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"
#include "compiler/ptx/feeders.h"

enum { MOST_STEPS = 64, MOST_PROGRAM_NODES = 640, MOST_PROGRAM_OPERANDS = 96, MOST_TERMS = 128 };

/* Where in the program an op is. */
struct site {
    struct module *module;
    struct draft *draft;
    const struct inequality *facts;
    uint8_t loops;
    bool is_sure, is_inside;
};

static uint32_t number_operand(struct draft *d, const struct access *view)
{
    EACH(own, d->program.operands) {
        if (!d->program.is_joined || !are_identical(&own->view, view))
            continue;
        own->view.is_partial |= view->is_partial;
        own->view.is_padded |= view->is_padded;
        own->view.mode |= view->mode;
        d->uses.items[own - d->program.operands.items]++;
        return (uint32_t)(own - d->program.operands.items);
    }
    POOL_PUSH(&d->pool, d->program.operands, (struct operand){*view, .within = NONE});
    POOL_PUSH(&d->pool, d->uses, 1);
    return (uint32_t)d->program.operands.count - 1;
}

/* The emitters print no halves and no functions. */
static bool can_print(const struct site *s, uint32_t expression, unsigned *terms)
{
    const struct scalar_expression e = s->module->context->expressions.items[expression];
    if (!is_in_kernel(s->module, &s->draft->program, expression))
        return true;
    bool can = ++*terms < MOST_TERMS && e.operation != GKP_APPLY &&
               !(e.operation == GKP_CAST && is_half((gkrt_type)e.bits));
    for (int k = 0; can && k < gk_operand_count(e.operation); k++)
        can = can_print(s, e.operands[k], terms);
    return can;
}

static bool cannot_fault(const struct site *s, uint32_t expression, gkrt_type type)
{
    struct fault_finder c = {s->module, s->facts, .can_apply = feeder_can_apply,
                             .is_possible = true};
    uint32_t proved = integer_expression(s->module, 1);
    bool is_left_to_host = s->is_sure && !depends_on_loop_index(s->module, expression);
    return has_value(&c, expression, s->is_sure) == proved && c.is_possible &&
           (is_left_to_host || lies_in_type(&c, expression, type) == proved);
}

/* A kernel cannot report a fault, and an argument would report one for a pass that is never made.
 */
static bool can_evaluate(const struct site *s, uint32_t expression, gkrt_type type)
{
    return !s->is_inside || (can_print(s, expression, &(unsigned){0}) &&
                             (!is_in_kernel(s->module, &s->draft->program, expression) ||
                              (!is_half(type) && class_of(type) != COMPLEXES)) &&
                             cannot_fault(s, expression, type));
}

static bool can_address(const struct site *s, const struct access *view)
{
    const struct dynamic_offset *terms = s->module->context->dynamic_offsets.items;
    bool can = !s->is_inside || (holds_data(s->module, view) && !view->own_type);
    for (uint32_t term = view->dynamic_offset; can && term != NONE; term = terms[term].next)
        can = can_evaluate(s, terms[term].expression, GKRT_I64);
    return can;
}

static bool add_step(const struct site *s, struct step step, const struct access *views,
                     size_t view_count)
{
    struct draft *d = s->draft;
    const struct loop_nest given = step.nest;
    uint32_t *numbers = POOL_ARRAY(&d->pool, uint32_t, view_count);
    bool can = true;
    for (size_t i = 0; i < view_count; i++) {
        numbers[i] = number_operand(d, &views[i]);
        can = can && can_address(s, &views[i]);
    }
    for (uint32_t axis = 0; axis < given.space.rank; axis++)
        can = can && (!given.space.lengths[axis] ||
                      can_evaluate(s, given.space.lengths[axis]->expression, GKRT_I64));
    step.nest = (struct loop_nest){given.space, .reduced = given.reduced};
    POOL_APPEND(&d->pool, step.nest.nodes, given.nodes.items, given.nodes.count);
    EACH(node, step.nest.nodes) {
        node->source = touches_memory(node) ? numbers[node->source] : node->source;
        can = can && (!node->map.start || can_evaluate(s, node->map.start->expression, GKRT_I64)) &&
              (node->operation != OP_VALUE ||
               can_evaluate(s, (uint32_t)node->source, (gkrt_type)node->bits));
    }
    step.loops = s->loops;
    step.is_sure = s->is_sure && (step.kind == NEST_STEP || step.is_sure);
    POOL_PUSH(&d->pool, d->program.steps, step);
    return can;
}

static bool add_op(const struct site *s, uint32_t position, const struct op *op);

static bool add_body(const struct site *s, uint32_t block)
{
    const op_list *ops = &s->module->blocks.items[block].ops;
    bool can = ops->count <= MOST_STEPS;
    POOL_PUSH(&s->draft->pool, s->draft->bodies, block);
    for (uint32_t i = 0; can && i < ops->count; i++)
        can = ops->items[i].is_hollow || add_op(s, i, &ops->items[i]);
    return can;
}

static bool add_control(const struct site *s, const struct op *op)
{
    struct module *module = s->module;
    struct program *p = &s->draft->program;
    const struct control *control = &module->controls.items[op->control];
    const struct access *test = op_access(module, op, 0);
    bool is_loop = op->kind == LOOP_OP, has_test = test->buffer != NONE;
    gkrt_type type = has_test ? access_type(module, test) : GKRT_BOOL;
    struct node load = {OP_LOAD, working_type(type), .bits = type};
    struct step step = {is_loop ? LOOP_STEP : BRANCH_STEP,
                        {.nodes = {&load, has_test, has_test}},
                        .count = module->arguments.items[op->arguments.first].index,
                        .variable = control->variable,
                        .stride = control->step,
                        .is_negated = control->flags & IS_NEGATED};
    step.is_sure = !has_test && range_of(module, step.count).least > 0;
    if (class_of(type) == COMPLEXES || !can_evaluate(s, step.count, GKRT_I64) ||
        !add_step(s, step, test, has_test))
        return false;
    struct site inside = {
        module, s->draft, s->facts, s->loops + is_loop, s->is_sure && step.is_sure, true};
    struct inequality fact = {step.variable, .gap = step.stride, .next = s->facts};
    p->has_loops = true;
    if (step.variable != NONE) {
        p->first_index = MIN(p->first_index, last_index_in(module, step.variable));
        fact.larger = facts_about(module, step.variable).end;
        inside.facts = &fact;
    }
    if (!add_body(&inside, control->bodies[0]))
        return false;
    inside.is_sure = false;
    if (control->bodies[1] != NONE &&
        !(add_step(&inside, (struct step){.kind = ELSE_STEP}, NULL, 0) &&
          add_body(&inside, control->bodies[1])))
        return false;
    return add_step(&inside, (struct step){.kind = END_STEP}, NULL, 0);
}

static bool add_op(const struct site *s, uint32_t position, const struct op *op)
{
    struct draft *d = s->draft;
    if (op->effect || op->guards || (op->role != ORDINARY && d->program.is_joined) ||
        op->place != d->first->place)
        return false;
    if (has_bodies(op))
        return add_control(s, op);
    struct fusion_group *group = op->kernel ? NULL : group_of_op(s->module, op, position);
    if (!group)
        return false;
    if (op->expression && op->expression->part_count)
        POOL_APPEND(&d->pool, d->parts, op->expression->parts, op->expression->part_count);
    else
        POOL_PUSH(&d->pool, d->parts, *group->parts.items);
    unroll_short_results(s->module, &group->nest);
    bool can = add_step(s, (struct step){NEST_STEP, .nest = group->nest}, group->operands.items,
                        group->operands.count);
    group_free(group);
    return can;
}

bool add_to_draft(struct module *module, struct draft *d, uint32_t position, const struct op *op,
                  const struct inequality *facts)
{
    if (!d->first) {
        d->first = op;
        d->program.first_index = d->program.shares = d->program.is_small = NONE;
    }
    size_t nodes = 0;
    if (!add_op(&(struct site){module, d, facts, .is_sure = true}, position, op))
        return false;
    EACH(step, d->program.steps)
        nodes += step->nest.nodes.count;
    return d->program.steps.count <= MOST_STEPS && nodes <= MOST_PROGRAM_NODES &&
           d->program.operands.count <= MOST_PROGRAM_OPERANDS;
}
