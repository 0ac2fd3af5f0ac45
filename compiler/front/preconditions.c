/* The checks that a kernel's declaration asks for: what it `requires`, and its `status`. Later
 * passes drop those that are not needed. */
#include "compiler/front/def.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"

static bool elaborate_requirement(struct elaborator *e, const struct call *call,
                                  const struct clause *clause)
{
    const struct expression *x = clause->values.first;
    struct condition c;
    struct value count;
    const char *message;
    size_t first = count_ops(e->ir);
    if (!evaluate_string(e, x->next, &message) || !evaluate_run_condition(e, x, &c, &count))
        return false;
    if (!c.has_test && count.expression == NONE && count.number.integer)
        return true;
    message = pool_format(e->pool, "%s: %s", call->signature->kernel->name, message);
    c.count = expression_of(e->ir, &count);
    return emit_added_check(e->ir, first, &c, &call->syntax->location, message, PRECONDITION);
}

/* Array expressions cannot be evaluated within a call, so the parameters become names in a scope,
 * as those of a def do. */
bool elaborate_requirements(struct elaborator *e)
{
    struct call *call = e->call;
    const struct signature *signature = call->signature;
    if (!signature->has_requirements)
        return true;
    const struct expansion *caller = e->expansion;
    struct expansion expansion = {call,
                                  caller,
                                  e->scopes->depth + 1,
                                  caller ? caller->calls + 1 : 0,
                                  .nesting = caller ? caller->nesting : 0,
                                  .block = e->ir->block};
    e->call = NULL;
    e->expansion = &expansion;
    e->ir->inlined_calls++;
    open_scope(e);
    bind_given_parameters(e, call);
    bool ok = expansion.calls <= MAX_CALL_DEPTH ||
              ERROR(e, &call->syntax->location, "what '%s' requires calls it again",
                    signature->kernel->name);
    for (const struct clause *clause = signature->syntax->clauses.first; ok && clause;
         clause = clause->next)
        ok = !is_word(clause->keyword, "requires") || elaborate_requirement(e, call, clause);
    close_scope(e);
    e->ir->inlined_calls--;
    e->expansion = caller;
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
    struct condition c = {.has_test = true,
                          .negated = true,
                          .test = call->actuals[signature->status_parameter].view,
                          .location = &call->syntax->location};
    if (!evaluate_string(e, signature->status->values.first->next, &message))
        return false;
    c.count = constant_expression(e->module->context, gk_integer(1));
    return emit_added_check(e->ir, count_ops(e->ir), &c, c.location, message, STATUS_CHECK);
}
