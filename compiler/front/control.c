/* Conditions, and the two statements that test one once: `if` and `check`. */
#include "compiler/front/control.h"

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

bool evaluate_run_condition(struct elaborator *e, const struct expression *x, struct condition *c)
{
    *c = (struct condition){integer_value(1), .location = &x->location};
    const struct expression *test = find_test(e, x, &c->negated);
    if (!test)
        return evaluate_truth(e, x, &c->count);
    c->has_test = true;
    c->location = &test->location;
    if (!evaluate_view(e, test, &c->test))
        return false;
    struct shape shape = view_shape(&c->test);
    return element_count(&shape) == 1 ||
           ERROR(e, c->location, "a condition has one element, but '%.*s' is %s",
                 QUOTE(c->location), shape_text(buffer_of(e, &c->test)->type, &shape).text);
}

uint32_t begin_body(struct elaborator *e, const struct location *location)
{
    struct module *module = e->module;
    unsigned depth = 0;
    for (uint32_t block = e->block; block != NONE; block = module->blocks.items[block].parent)
        depth++;
    if (depth > GKP_MAX_NESTING) {
        report_error(e->diagnostics, location,
                     "run-time loops and branches are nested more than %d deep", GKP_MAX_NESTING);
        return NONE;
    }
    struct block body = {.name = module->blocks.items[e->block].name,
                         .parent = e->block,
                         .entry = module->blocks.items[e->block].entry};
    PUSH(module->blocks, body);
    e->loops++;
    return e->block = (uint32_t)module->blocks.count - 1;
}

void end_body(struct elaborator *e)
{
    e->loops--;
    e->block = e->module->blocks.items[e->block].parent;
}

struct op *emit_control(struct elaborator *e, enum op_kind kind, const char *name,
                        const struct location *location, const struct condition *c,
                        struct control control)
{
    struct module *module = e->module;
    struct op *op = begin_op(e, kind, name, location);
    add_value_argument(e, GKRT_I64, &c->count);
    if (c->has_test)
        add_tensor_argument(e, &c->test, READS, c->location);
    else
        add_null_argument(e, GKRT_U8, READS, op->location);
    if (kind == CHECK_OP) {
        add_null_argument(e, GKRT_U8, WRITES | SCRATCH, op->location);
    } else {
        /* Its size is each target's own. */
        struct view frame = new_temporary(e, pool_format(&module->context->pool, "%s.frame", name),
                                          location, GKRT_U8, &(struct shape){1, {1}});
        add_tensor_argument(e, &frame, WRITES | SCRATCH, location);
    }
    control.flags |= c->negated ? IS_NEGATED : 0;
    op->control = (uint32_t)module->controls.count;
    op->bytes = 0;
    PUSH(module->controls, control);
    if (module->blocks.items[e->block].entry == 0 && !e->first_statement)
        e->first_statement = location;
    return op;
}

static bool elaborate_side(struct elaborator *e, const struct statement *s,
                           struct statement_list list, uint32_t *body)
{
    struct swap_scope scope;
    if ((*body = begin_body(e, &s->location)) == NONE)
        return false;
    open_swap_scope(e, &scope);
    open_scope(e);
    bool ok = elaborate_list(e, list);
    close_scope(e);
    close_swap_scope(e);
    end_body(e);
    return ok;
}

bool elaborate_if(struct elaborator *e, const struct statement *s)
{
    struct condition c;
    if (!evaluate_run_condition(e, s->value, &c)) {
        abandon_statement(e, s);
        return false;
    }
    if (!c.has_test && c.count.expression == NONE)
        return elaborate_list(e, c.count.number.integer ? s->body : s->otherwise);
    struct control control = {{NONE, NONE}, .variable = NONE};
    bool ok = elaborate_side(e, s, s->body, &control.bodies[0]);
    if (s->otherwise.first)
        ok &= elaborate_side(e, s, s->otherwise, &control.bodies[1]);
    if (ok)
        emit_control(e, BRANCH_OP, "if", &s->location, &c, control);
    return ok;
}

struct op *emit_check(struct elaborator *e, struct condition c, const struct location *location,
                      const char *message)
{
    if (!restore_names_unless(e, &c, location))
        return NULL;
    struct control control = {{NONE, NONE}, .variable = NONE, .message = message};
    struct op *op = emit_control(e, CHECK_OP, "check", location, &c, control);
    op->effect = op->guards = true;
    return op;
}

bool elaborate_check(struct elaborator *e, const struct statement *s)
{
    struct condition c;
    const char *message;
    if (!evaluate_run_condition(e, s->value, &c) ||
        (s->limit && !evaluate_string(e, s->limit, &message)))
        return false;
    if (!s->limit)
        message = pool_format(&e->module->context->pool, "'%.*s' does not hold",
                              QUOTE(&s->value->location));
    bool is_known = !c.has_test && c.count.expression == NONE;
    if (is_known && c.count.number.integer)
        return true;
    /* In a body it may never be reached. */
    if (is_known && e->module->blocks.items[e->block].parent == NONE)
        return ERROR(e, &s->value->location, "this check always fails: %s", message);
    return emit_check(e, c, &s->location, message);
}
