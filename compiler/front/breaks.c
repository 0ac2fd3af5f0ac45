#include "compiler/front/breaks.h"

#include "compiler/front/statements.h"
#include "compiler/front/variables.h"

bool has_break(struct statement_list body)
{
    for (const struct statement *s = body.first; s; s = s->next)
        if (s->kind == STATEMENT_BREAK || ((s->kind == STATEMENT_IF || s->kind == STATEMENT_ON) &&
                                           (has_break(s->body) || has_break(s->otherwise))))
            return true;
    return false;
}

bool elaborate_break(struct elaborator *e, const struct statement *s)
{
    struct breakable *loop = e->breakable;
    if (!loop)
        return ERROR(e, &s->location, "this 'break' is in no loop%s",
                     e->expansion ? " of its def" : "");
    const struct condition *c = loop->condition;
    if (!c && loop->block != e->ir->block)
        return ERROR(e, &s->location,
                     "only a run can tell whether this 'break' is reached, but a 'for' is unrolled "
                     "when compiling; make it a 'repeat'") ||
               NOTE(e, &loop->syntax->location, "the loop is here");
    if (c)
        emit_fill(e->ir, &c->test, integer_expression(e->module, c->negated), &s->location)
            ->implied = true;
    loop->flow = HAS_LEFT;
    return true;
}

bool guard_against_break(struct elaborator *e)
{
    struct breakable *loop = e->breakable;
    if (present_flow(e) != MAY_HAVE_LEFT)
        return true;
    loop->flow = GOES_ON;
    return open_guard(e, *loop->condition, &loop->syntax->location);
}

bool open_guard(struct elaborator *e, struct condition c, const struct location *location)
{
    struct guard guard = {c, location, .body = begin_body(e->ir, location)};
    if (guard.body == NONE)
        return false;
    guard.condition.count = integer_expression(e->module, 1);
    EACH(moved, e->swap_scope->displaced)
        PUSH(guard.buffers, moved->tensor->buffer);
    PUSH(e->breakable->guards, guard);
    return true;
}

size_t count_guards(const struct elaborator *e)
{
    return e->breakable ? e->breakable->guards.count : 0;
}

void close_guards(struct elaborator *e, size_t count)
{
    while (count_guards(e) > count) {
        struct guard guard = e->breakable->guards.items[--e->breakable->guards.count];
        struct control control = {{guard.body, NONE}, .variable = NONE};
        end_body(e->ir);
        if (guard.buffers.count > 0) {
            control.bodies[1] = begin_body(e->ir, guard.location);
            for (size_t i = 0; i < guard.buffers.count; i++)
                e->swap_scope->displaced.items[i].tensor->buffer = guard.buffers.items[i];
            restore_names(e->swap_scope);
            end_body(e->ir);
        }
        emit_control(e->ir, BRANCH_OP, "if", guard.location, &guard.condition, control);
        free(guard.buffers.items);
        set_flow(e, MAX(present_flow(e), MAY_HAVE_LEFT));
    }
}
