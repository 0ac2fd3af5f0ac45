/* The checks that gkc adds by itself: that an index is in range, what a kernel `requires`, and a
 * `status` that nothing reads. Later passes drop those that are not needed. */
#include "compiler/front/arrays.h"
#include "compiler/front/control.h"
#include "compiler/front/def.h"

static size_t count_ops(const struct elaborator *e)
{
    return e->module->blocks.items[e->block].ops.count;
}

/* The ops from `first` on work out the test. Only plain expressions can be dropped or moved. */
static bool emit_added_check(struct elaborator *e, size_t first, const struct condition *c,
                             const struct location *location, const char *message,
                             enum op_role role)
{
    size_t end_of_test = count_ops(e);
    struct op *check = emit_check(e, *c, location, message);
    if (!check)
        return false;
    check->implied = true;
    struct op *ops = e->module->blocks.items[e->block].ops.items;
    for (size_t i = first; ops + i < check; i++)
        if (i < end_of_test ? !ops[i].expression || ops[i].role != ORDINARY
                            : ops[i].kind != BRANCH_OP)
            return true;
    for (struct op *op = ops + first; op <= check; op++)
        op->role = role;
    return true;
}

bool require_all(struct elaborator *e, struct array holds, const struct location *location,
                 const char *message)
{
    struct condition c = {integer_value(1), .has_test = true, .location = location};
    size_t first = count_ops(e);
    if (element_count(&holds.shape) == 0)
        return true;
    if (!reduce_array(e, &holds, OP_AND, (1U << holds.shape.rank) - 1, "(precondition)"))
        return false;
    if (count_ops(e) > first && holds.term->view)
        c.test = *holds.term->view;
    else if (!put_in_memory(e, &holds, &c.test))
        return false;
    return emit_added_check(e, first, &c, location, message, PRECONDITION);
}

bool require_index(struct elaborator *e, const struct array *index, int64_t extent,
                   const struct location *location)
{
    struct array low[] = {*index, array_of_literal(-extent, location)},
                 high[] = {*index, array_of_literal(extent, location)};
    if (!apply_to_arrays(e, location, OP_GREATER_EQUAL, low) ||
        !apply_to_arrays(e, location, OP_LESS, high))
        return false;
    low[1] = high[0];
    return apply_to_arrays(e, location, OP_AND, low) &&
           require_all(e, low[0], location,
                       pool_format(&e->module->context->pool, "the index '%.*s' is out of range",
                                   QUOTE(location)));
}

static bool is_clause(const struct clause *clause, const char *keyword)
{
    return strcmp(clause->keyword.name->text, keyword) == 0;
}

static bool elaborate_requirement(struct elaborator *e, const struct call *call,
                                  const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    struct condition c;
    const char *message;
    size_t first = count_ops(e);
    if (!evaluate_string(e, x->next, &message) || !evaluate_run_condition(e, x, &c))
        return false;
    if (!c.has_test && c.count.expression == NONE && c.count.number.integer)
        return true;
    message =
        pool_format(&e->module->context->pool, "%s: %s", call->signature->kernel->name, message);
    return emit_added_check(e, first, &c, &call->syntax->location, message, PRECONDITION);
}

/* Tensors can be computed with only outside a frame, so the parameters become names as a def's do.
 */
bool elaborate_requirements(struct elaborator *e)
{
    struct call *call = e->call;
    const struct signature *signature = call->signature;
    if (!signature->has_requirements)
        return true;
    struct expansion expansion = {call, e->expansion, e->depth + 1, .block = e->block};
    if (e->expansion) {
        expansion.calls = e->expansion->calls + 1;
        expansion.nesting = e->expansion->nesting;
    }
    e->call = NULL;
    e->expansion = &expansion;
    open_scope(e);
    bind_given_parameters(e, call);
    bool ok = expansion.calls <= MAX_CALL_DEPTH ||
              ERROR(e, &call->syntax->location, "what '%s' requires calls it again",
                    signature->kernel->name);
    for (const struct clause *clause = signature->syntax->clauses.first; ok && clause;
         clause = clause->next)
        ok = !is_clause(clause, "requires") || elaborate_requirement(e, call, clause);
    close_scope(e);
    e->expansion = expansion.caller;
    e->call = call;
    return ok;
}

bool check_status(struct elaborator *e)
{
    const struct call *call = e->call;
    const struct signature *signature = call->signature;
    const char *message;
    if (!signature->status || call->actuals[signature->status_parameter].absent)
        return true;
    struct condition c = {integer_value(1), .has_test = true, .negated = true,
                          .test = call->actuals[signature->status_parameter].view,
                          .location = &call->syntax->location};
    return evaluate_string(e, signature->status->values.first->next, &message) &&
           emit_added_check(e, count_ops(e), &c, c.location, message, STATUS_CHECK);
}
