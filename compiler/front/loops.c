/* `repeat` and `while`. Addresses are fixed in a plan, so a loop that swaps names is unrolled until
 * they are back where they began: twice, for one swap. Each such *round* is one pass of the plan's
 * loop, and the passes left over follow it. A `while` also tests within a round.
 *
 *     repeat n { A; swap }      repeat n / 2 { A; B }  if n % 2 { A; copy back }
 *     while c { A; swap }       while c { A; if c { B } else { copy back } }  and likewise */
#include "compiler/front/aliases.h"
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"
#include "compiler/ir/scalar_ranges.h"

enum { LONGEST_ROUND = 6 };

struct loop {
    const struct statement *syntax;
    const char *name;
    struct value first; /* the index's first value in this part of the loop */
    int64_t last;       /* the greatest value of the index */
    struct value count; /* of passes; for a `while`, the most that there may be */
    struct condition condition;
    uint8_t depth; /* of its body among the plan's blocks; 0 for passes that need no loop */
};

static void enter_pass(struct elaborator *e, const struct loop *loop, int64_t phase)
{
    const struct statement *s = loop->syntax;
    uint64_t start = loop->first.expression == NONE ? (uint64_t)loop->first.number.integer : 0;
    enter_call_chain(e->ir,
                     (struct call_chain){s->name.name ? s->name.name->text : NULL, &s->location,
                                         .index = (int64_t)(start + (uint64_t)phase),
                                         .first = loop->first.expression, .depth = loop->depth,
                                         .is_pass = true});
}

static bool advance(struct elaborator *e, const struct loop *loop, struct value by, struct value *x)
{
    if (x->expression == NONE && x->number.integer == 0)
        *x = by;
    else if (by.expression != NONE || by.number.integer != 0)
        return combine(e->ir, &loop->syntax->location, GKP_ADD, *x, by, x);
    return true;
}

/* Elaborates one copy of the body. `variable` counts the passes of earlier rounds, and may be NONE.
 * Taking the minimum changes no value; it only tells the range analysis the index's limit. */
static bool elaborate_pass(struct elaborator *e, const struct loop *loop, uint32_t variable,
                           int64_t phase)
{
    const struct statement *s = loop->syntax;
    struct value index = loop->first, passes = integer_value(0);
    passes.expression = variable;
    if (s->name.name &&
        (!advance(e, loop, passes, &index) || !advance(e, loop, integer_value(phase), &index) ||
         (range_of_value(e->ir, &index).most > loop->last &&
          !combine(e->ir, &loop->syntax->location, GKP_MINIMUM, index, integer_value(loop->last),
                   &index))))
        return false;
    open_scope(e);
    set_type(&index, GKRT_I64, WEAK);
    if (s->name.name)
        declare_number(e, &s->name, index);
    enter_pass(e, loop, phase);
    bool ok = elaborate_list(e, s->body);
    leave_call_chain(e->ir);
    close_scope(e);
    return ok;
}

/* Evaluates a `while`'s test at the end of a pass. A computed test is copied to the temporary that
 * the loop reads. */
static bool test_again(struct elaborator *e, const struct loop *loop, struct condition *again)
{
    const struct condition *first = &loop->condition;
    if (!evaluate_run_condition(e, loop->syntax->value, again, &(struct value){0}))
        return false;
    if (!first->test.tensor)
        emit_copy(e->ir, &first->test, &again->test, first->location, first->location)->implied =
            true;
    return true;
}

static bool elaborate_round(struct elaborator *e, const struct loop *loop, uint32_t variable,
                            uint32_t *length);

static bool go_on_if(struct elaborator *e, const struct loop *loop, struct condition c,
                     uint32_t variable, uint32_t *length)
{
    const struct location *location = &loop->syntax->location;
    struct control control = {{NONE, NONE}, .variable = NONE};
    index_list buffers = {0};
    EACH(moved, e->swap_scope->displaced)
        PUSH(buffers, moved->tensor->buffer);
    bool ok = (control.bodies[0] = begin_body(e->ir, location)) != NONE;
    if (ok) {
        ok = elaborate_round(e, loop, variable, length);
        end_body(e->ir);
    }
    if (ok) {
        control.bodies[1] = begin_body(e->ir, location);
        for (size_t i = 0; i < buffers.count; i++)
            e->swap_scope->displaced.items[i].tensor->buffer = buffers.items[i];
        restore_names(e->swap_scope);
        end_body(e->ir);
        c.count = constant_expression(e->module->context, gk_integer(1));
        emit_control(e->ir, BRANCH_OP, "if", location, &c, control);
    }
    free(buffers.items);
    return ok;
}

/* Unrolls passes until the tensors are back on their own buffers, and counts them in `length`. */
static bool elaborate_round(struct elaborator *e, const struct loop *loop, uint32_t variable,
                            uint32_t *length)
{
    struct condition again;
    if (!elaborate_pass(e, loop, variable, (*length)++))
        return false;
    bool is_over = try_restoring_names(e->swap_scope) || *length >= LONGEST_ROUND;
    if (is_over)
        restore_names(e->swap_scope);
    if (loop->condition.has_test && !test_again(e, loop, &again))
        return false;
    if (is_over)
        return true;
    return loop->condition.has_test ? go_on_if(e, loop, again, variable, length)
                                    : elaborate_round(e, loop, variable, length);
}

/* Emits the plan's loop, and sets `length` to the passes in a round. Unless it `unrolls`, a round
 * is one pass, which ends with copies. */
static bool emit_rounds(struct elaborator *e, const struct loop *loop, bool unrolls,
                        uint32_t *length)
{
    const struct statement *s = loop->syntax;
    struct condition c = loop->condition;
    struct value count = loop->count;
    int64_t most = range_of_value(e->ir, &count).most;
    struct control control = {{NONE, NONE}, .variable = NONE};
    if (s->name.name && most > 1)
        control.variable = add_loop_index(e->module, most - 1);
    if ((control.bodies[0] = begin_body(e->ir, &s->location)) == NONE)
        return false;
    struct swap_scope scope = {e->ir, e->swap_scope, .block = e->ir->block};
    struct condition again;
    e->swap_scope = &scope;
    struct alias_mark mark = begin_alias_loop(e->aliases);
    *length = !unrolls;
    bool ok = unrolls ? elaborate_round(e, loop, control.variable, length)
                      : elaborate_pass(e, loop, control.variable, 0);
    close_swap_scope(&scope);
    e->swap_scope = scope.outer;
    ok = ok && (unrolls || !c.has_test || test_again(e, loop, &again));
    end_alias_loop(e->aliases, mark);
    end_body(e->ir);
    if (!ok || (*length > 1 && !combine(e->ir, &loop->syntax->location, GKP_DIVIDE, count,
                                        integer_value(*length), &count)))
        return false;
    control.step = *length;
    if (!c.has_test && range_of_value(e->ir, &count).least > 0)
        control.flags = NEVER_SKIPPED;
    bool is_branch = !unrolls && most <= 1 && !control.flags;
    c.count = expression_of(e->ir, &count);
    emit_control(e->ir, is_branch ? BRANCH_OP : LOOP_OP, is_branch ? "if" : loop->name,
                 &s->location, &c, control);
    return true;
}

/* Emits the passes that make no whole round. If their number is known, they need no copies. */
static bool emit_rest(struct elaborator *e, struct loop rest, uint32_t length)
{
    const struct location *location = &rest.syntax->location;
    struct value *count = &rest.count, all, done;
    if (!combine(e->ir, location, GKP_MAXIMUM, *count, integer_value(0), &all) ||
        !combine(e->ir, location, GKP_REMAINDER, all, integer_value(length), count) ||
        !combine(e->ir, location, GKP_DIVIDE, all, integer_value(length), &done) ||
        !combine(e->ir, location, GKP_MULTIPLY, done, integer_value(length), &done) ||
        !advance(e, &rest, done, &rest.first))
        return false;
    if (count->expression != NONE || (rest.condition.has_test && count->number.integer > 0))
        return emit_rounds(e, &rest, false, &length);
    bool ok = true;
    rest.depth = 0;
    e->scopes->loops++;
    for (int64_t phase = 0; ok && phase < count->number.integer; phase++)
        ok = elaborate_pass(e, &rest, NONE, phase);
    e->scopes->loops--;
    return ok;
}

/* Unrolling may leave an op dead in one copy of the body. That deserves no warning. */
static void mark_implied(struct module *module, uint32_t block, size_t first_op, size_t first_block)
{
    for (size_t i = first_op; i < module->blocks.items[block].ops.count; i++)
        module->blocks.items[block].ops.items[i].implied = true;
    for (size_t inner = first_block; inner < module->blocks.count; inner++)
        EACH(op, module->blocks.items[inner].ops)
            op->implied = true;
}

static bool emit_loop(struct elaborator *e, struct loop *loop)
{
    loop->depth = (uint8_t)block_depth(e->ir);
    size_t first_block = e->module->blocks.count;
    uint32_t length;
    if (!emit_rounds(e, loop, true, &length))
        return false;
    note_top_level_work(e, &loop->syntax->location);
    size_t first_op = count_ops(e->ir);
    bool ok = length == 1 || emit_rest(e, *loop, length);
    if (length > 1)
        mark_implied(e->module, e->ir->block, first_op, first_block);
    return ok;
}

static bool evaluate_count(struct elaborator *e, const struct expression *x, struct value *value)
{
    if (has_tensors(e, x))
        return ERROR(e, &x->location, "a count is a number or a scalar; 'while' tests a tensor");
    return evaluate_number(e, x, value) &&
           (!value->real || ERROR(e, &x->location, "a count is an integer, not a float")) &&
           convert(e->ir, &x->location, GKRT_I64, "count", value);
}

bool elaborate_repeat(struct elaborator *e, const struct statement *s)
{
    struct loop loop = {s, "repeat", integer_value(0), .condition.location = &s->location};
    struct value *count = &loop.count;
    if ((s->value && !evaluate_count(e, s->value, &loop.first)) ||
        !evaluate_count(e, s->limit, count))
        return false;
    int64_t end = range_of_value(e->ir, count).most, known;
    loop.last = MAX(end - (end > INT64_MIN), range_of_value(e->ir, &loop.first).least);
    if (differ_by_constant(e->module, expression_of(e->ir, count),
                           expression_of(e->ir, &loop.first), &known))
        *count = integer_value(known);
    else if (s->value && !combine(e->ir, &s->location, GKP_SUBTRACT, *count, loop.first, count))
        return false;
    return emit_loop(e, &loop);
}

bool elaborate_while(struct elaborator *e, const struct statement *s)
{
    static const char *const words[] = {"max", NULL};
    struct loop loop = {s, "while", .first = integer_value(0)};
    if (!s->limit)
        return ERROR(
            e, &s->location,
            "a 'while' needs the most passes that it may make, as in 'while %.*s max 1000'",
            QUOTE(&s->value->location));
    if (choose_word(e, &s->qualifier, words, "what follows a condition") < 0 ||
        !evaluate_run_condition(e, s->value, &loop.condition, &loop.count))
        return false;
    if (!loop.condition.has_test)
        return ERROR(e, &s->value->location,
                     "no pass can change '%.*s'; 'while' tests a tensor, and 'repeat' counts",
                     QUOTE(&s->value->location));
    return evaluate_count(e, s->limit, &loop.count) && emit_loop(e, &loop);
}
