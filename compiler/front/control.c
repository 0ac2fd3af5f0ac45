/* Run-time conditions, and the statements `if`, `check` and `swap`. */
#include "compiler/front/breaks.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"
#include "compiler/front/targets.h"

static bool is_zero(const struct expression *x)
{
    return (x->kind == EXPR_INTEGER && x->integer == 0) || (x->kind == EXPR_REAL && x->real == 0);
}

/* Looks through `!`, `== 0` and `!= 0` for a tensor. */
static const struct expression *find_test(struct elaborator *e, const struct expression *x,
                                          bool *negated)
{
    *negated = false;
    if (!is_tensor_expression(e, x))
        return NULL;
    for (;; x = x->first) {
        bool compares = x->kind == EXPR_BINARY && is_zero(x->second) &&
                        (x->symbol == OPERATOR_EQUAL || x->symbol == OPERATOR_NOT_EQUAL);
        if (!compares && !(x->kind == EXPR_UNARY && x->symbol == '!'))
            return x;
        *negated ^= x->symbol != OPERATOR_NOT_EQUAL;
    }
}

bool evaluate_run_condition(struct elaborator *e, const struct expression *x, struct condition *c,
                            struct value *count)
{
    *c = (struct condition){.count = NONE, .location = &x->location};
    *count = integer_value(1);
    const struct expression *test = find_test(e, x, &c->negated);
    if (!test)
        return evaluate_truth(e, x, count);
    c->has_test = true;
    c->location = &test->location;
    if (!evaluate_view(e, test, &c->test))
        return false;
    struct shape shape = view_shape(&c->test);
    return element_count(&shape) == 1 ||
           ERROR(e, c->location, "a condition has one element, but '%.*s' is %s",
                 QUOTE(c->location), shape_text(view_type(e->ir, &c->test), &shape).text);
}

static void assume_at_most(struct ir_builder *ir, uint32_t smaller, int64_t gap, uint32_t larger)
{
    ir->facts = POOL_INIT(ir->pool, struct inequality, {smaller, larger, gap, ir->facts, true});
}

/* Adds the comparisons of integers that follow if the condition holds, or if it does not. */
static void assume(struct ir_builder *ir, uint32_t condition, bool holds, unsigned *steps)
{
    enum { MOST_STEPS = 32 };
    const struct module *module = ir->module;
    const struct scalar_expression x = module->context->expressions.items[condition];
    uint32_t a = x.operands[0], b = x.operands[1], zero = integer_expression(module, 0);
    if (++*steps > MOST_STEPS)
        return;
    /* `a && b` chooses between b and 0, and `a || b` between 1 and b. */
    if (x.operation == GKP_SELECT &&
        x.operands[holds ? 2 : 1] == integer_expression(module, !holds)) {
        assume(ir, a, holds, steps);
        assume(ir, x.operands[holds ? 1 : 2], holds, steps);
    }
    if (x.operation < GKP_LESS || x.operation > GKP_NOT_EQUAL ||
        !facts_about(module, a).is_integer || !facts_about(module, b).is_integer)
        return;
    if (x.operation == GKP_LESS || x.operation == GKP_LESS_EQUAL) {
        assume_at_most(ir, holds ? a : b, holds == (x.operation == GKP_LESS), holds ? b : a);
        return;
    }
    bool differ = holds == (x.operation == GKP_NOT_EQUAL);
    if (b == zero)
        assume(ir, a, differ, steps);
    if (!differ || is_at_most(ir, a, 0, b))
        assume_at_most(ir, a, differ, b);
    if (!differ || is_at_most(ir, b, 0, a))
        assume_at_most(ir, b, differ, a);
}

/* `condition` is NONE if a tensor decides. */
static bool elaborate_side(struct elaborator *e, const struct statement *s, uint32_t condition,
                           bool holds, uint32_t *body)
{
    if ((*body = begin_body(e->ir, &s->location)) == NONE)
        return false;
    const struct inequality *outer = e->ir->facts;
    if (condition != NONE)
        assume(e->ir, condition, holds, &(unsigned){0});
    bool ok = elaborate_block(e, holds ? s->body : s->otherwise);
    e->ir->facts = outer;
    end_body(e->ir);
    return ok;
}

bool elaborate_if(struct elaborator *e, const struct statement *s)
{
    struct condition c;
    struct value count;
    if (!evaluate_run_condition(e, s->value, &c, &count)) {
        abandon_statement(e, s);
        return false;
    }
    if (!c.has_test && count.expression == NONE)
        return elaborate_list(e, count.number.integer ? s->body : s->otherwise);
    struct control control = {{NONE, NONE}, .variable = NONE};
    bool ok = elaborate_side(e, s, count.expression, true, &control.bodies[0]);
    enum flow first_side = present_flow(e);
    set_flow(e, GOES_ON);
    if (s->otherwise.first)
        ok &= elaborate_side(e, s, count.expression, false, &control.bodies[1]);
    set_flow(e, present_flow(e) == first_side ? first_side : MAY_HAVE_LEFT);
    if (!ok)
        return false;
    c.count = expression_of(e->ir, &count);
    emit_control(e->ir, BRANCH_OP, "if", &s->location, &c, control);
    note_top_level_work(e, &s->location);
    return true;
}

/* One of the prelude's refuses its caller's arguments, and what follows it relies on that. */
static bool report_failing_check(struct elaborator *e, const struct statement *s,
                                 const char *message)
{
    if (!e->ir->attributed_to)
        return ERROR(e, &s->value->location, "this check always fails: %s", message);
    struct call_chain *calls = e->diagnostics->calls;
    e->diagnostics->calls = NULL;
    report_error(e->diagnostics, e->ir->attributed_to, "%s", message);
    e->diagnostics->calls = calls;
    e->progress.stopped = true;
    return false;
}

bool elaborate_check(struct elaborator *e, const struct statement *s)
{
    struct condition c;
    struct value count;
    const char *message;
    if (!evaluate_run_condition(e, s->value, &c, &count) ||
        (s->limit && !evaluate_string(e, s->limit, &message)))
        return false;
    if (!s->limit)
        message = pool_format(e->pool, "'%.*s' does not hold", QUOTE(&s->value->location));
    bool is_known = !c.has_test && count.expression == NONE;
    if (is_known && count.number.integer)
        return true;
    /* A check in a loop or a branch may never be reached, so it is left to the run. */
    if (is_known && (current_block(e->ir)->parent == NONE || e->ir->attributed_to))
        return report_failing_check(e, s, message);
    c.count = expression_of(e->ir, &count);
    return emit_check(e->ir, c, &s->location, message);
}

static bool evaluate_side(struct elaborator *e, const struct expression *x, struct view *view)
{
    if (!evaluate_view(e, x, view) || !require_writable(e, view, &x->location))
        return false;
    if (buffer_of(e->ir, view)->is_token)
        return ERROR(e, &x->location, "a token holds no data, so it cannot be swapped");
    if (view->is_reshaped)
        return ERROR(e, &x->location,
                     "'%.*s' is reshaped or reinterpreted; swap the tensor itself, and its views "
                     "follow",
                     QUOTE(&x->location));
    return (view->tensor && is_whole(e->ir, view) && view->rank == buffer_of(e->ir, view)->rank) ||
           ERROR(e, &x->location, "only whole tensors can be swapped, and '%.*s' is not one",
                 QUOTE(&x->location));
}

bool elaborate_swap(struct elaborator *e, const struct statement *s)
{
    struct view a, b;
    if (!evaluate_side(e, s->value, &a) || !evaluate_side(e, s->limit, &b))
        return false;
    if (buffer_of(e->ir, &a)->is_global || buffer_of(e->ir, &b)->is_global)
        return ERROR(e, &s->location,
                     "kernels find a library's variable by its name, so it cannot be swapped");
    struct shape left = view_shape(&a), right = view_shape(&b);
    if (buffer_of(e->ir, &a)->type != buffer_of(e->ir, &b)->type || !same_shape(&left, &right))
        return ERROR(e, &s->location, "cannot swap '%.*s', which is %s, with '%.*s', which is %s",
                     QUOTE(&s->value->location), shape_text(buffer_of(e->ir, &a)->type, &left).text,
                     QUOTE(&s->limit->location),
                     shape_text(buffer_of(e->ir, &b)->type, &right).text);
    swap_tensors(e->swap_scope, a.tensor, b.tensor, &s->location);
    note_top_level_work(e, &s->location);
    return true;
}
