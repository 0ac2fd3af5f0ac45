/* `repeat` and `while`. Addresses are fixed in a plan, so a loop that swaps names is unrolled until
 * they are back where they began: twice, for one swap. Each such *round* is one pass of the plan's
 * loop, and the passes left over follow it. A `while` also tests within a round.
 *
 *     repeat n { A; swap }      repeat n / 2 { A; B }  if n % 2 { A; copy back }
 *     while c { A; swap }       while c { A; if c { B } else { copy back } }  and likewise */
#include "compiler/front/aliases.h"
#include "compiler/front/breaks.h"
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"

enum { LONGEST_ROUND = 6 };

struct loop {
    const struct statement *syntax;
    const char *name;
    struct value first;      /* the index's first value in this part of the loop */
    int64_t step;            /* negative if it goes backwards */
    struct interval indices; /* holds every value of the index */
    struct value count;      /* of passes; for a `while`, the most that there may be */
    struct condition condition;
    uint32_t start, end; /* the expressions around its `..` */
    uint32_t past;       /* the greatest index, plus one step */
    uint8_t depth;       /* of its body among the plan's blocks; 0 for passes that need no loop */
};

/* Adds so many steps to the index. */
static bool advance(struct elaborator *e, const struct loop *loop, struct value by, struct value *x)
{
    const struct location *location = &loop->syntax->location;
    if (loop->step != 1 &&
        !combine(e->ir, location, GKP_MULTIPLY, by, integer_value(loop->step), &by))
        return false;
    if (x->expression == NONE && x->number.integer == 0)
        *x = by;
    else if (by.expression != NONE || by.number.integer != 0)
        return combine(e->ir, location, GKP_ADD, *x, by, x);
    return true;
}

/* A message works the index out from the link and the passes of earlier rounds. */
static bool enter_pass(struct elaborator *e, const struct loop *loop, struct value index,
                       struct value passes, int64_t phase)
{
    const struct statement *s = loop->syntax;
    struct value first = loop->step == 1 ? loop->first : index;
    if (loop->step != 1 && passes.expression != NONE &&
        !combine(e->ir, &s->location, GKP_SUBTRACT, index, passes, &first))
        return false;
    uint64_t start = first.expression == NONE ? (uint64_t)first.number.integer : 0;
    enter_call_chain(e->ir, (struct call_chain){
                                s->name.name ? s->name.name->text : NULL, &s->location,
                                .index = (int64_t)(start + (loop->step == 1 ? (uint64_t)phase : 0)),
                                .first = first.expression, .depth = loop->depth, .is_pass = true});
    return true;
}

/* This changes no value. It only tells the range analysis the index's limits. */
static bool clamp_index(struct elaborator *e, const struct loop *loop, struct value *index)
{
    const struct location *location = &loop->syntax->location;
    struct interval range = range_of_value(e->ir, index);
    return (range.most <= loop->indices.most ||
            combine(e->ir, location, GKP_MINIMUM, *index, integer_value(loop->indices.most),
                    index)) &&
           (range.least >= loop->indices.least ||
            combine(e->ir, location, GKP_MAXIMUM, *index, integer_value(loop->indices.least),
                    index));
}

static bool find_index(struct elaborator *e, const struct loop *loop, uint32_t variable,
                       int64_t phase, struct value *index)
{
    struct value passes = integer_value(0);
    passes.expression = variable;
    *index = loop->first;
    return !loop->syntax->name.name ||
           (advance(e, loop, passes, index) && advance(e, loop, integer_value(phase), index) &&
            clamp_index(e, loop, index));
}

/* Elaborates one copy of the body. `variable` counts the passes of earlier rounds, and may be NONE.
 */
static bool elaborate_pass(struct elaborator *e, const struct loop *loop, uint32_t variable,
                           int64_t phase)
{
    const struct statement *s = loop->syntax;
    struct value index, passes = integer_value(0);
    passes.expression = variable;
    if (!find_index(e, loop, variable, phase, &index) || !enter_pass(e, loop, index, passes, phase))
        return false;
    open_scope(e);
    set_type(&index, GKRT_I64, WEAK);
    if (s->name.name)
        declare_number(e, &s->name, index);
    const struct inequality *outer = e->ir->facts;
    struct inequality lower = {loop->start, expression_of(e->ir, &index), 0, .next = outer},
                      upper = {lower.larger, loop->end, 1, .next = &lower},
                      last = {lower.larger, loop->past, llabs(loop->step), .next = &upper};
    e->ir->facts = !s->name.name ? outer : llabs(loop->step) > 1 ? &last : &upper;
    bool ok = elaborate_list(e, s->body);
    e->ir->facts = outer;
    close_scope(e);
    leave_call_chain(e->ir);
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

/* Elaborates passes until the tensors are back on their own buffers, or there are `most`, and
 * counts them in `length`. A `while` ends each by testing again. */
static bool elaborate_round(struct elaborator *e, const struct loop *loop, uint32_t variable,
                            uint32_t most, uint32_t *length)
{
    bool is_while = loop->syntax->kind == STATEMENT_WHILE;
    for (*length = 0;;) {
        struct condition again;
        if (!elaborate_pass(e, loop, variable, (*length)++))
            return false;
        bool is_over =
            try_restoring_names(e->swap_scope) || *length >= most || present_flow(e) == HAS_LEFT;
        if (is_over)
            restore_names(e->swap_scope);
        if (is_while && present_flow(e) != HAS_LEFT &&
            !(guard_against_break(e) && test_again(e, loop, &again)))
            return false;
        if (is_over)
            return true;
        if (is_while && !open_guard(e, again, &loop->syntax->location))
            return false;
    }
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
        control.variable = add_loop_index(e->module, expression_of(e->ir, &count));
    if ((control.bodies[0] = begin_body(e->ir, &s->location)) == NONE)
        return false;
    struct swap_scope scope = {e->ir, e->swap_scope, .block = e->ir->block};
    struct breakable breakable = {s, .condition = &c}, *outer = e->breakable;
    e->swap_scope = &scope;
    e->breakable = &breakable;
    struct alias_mark mark = begin_alias_loop(e->aliases);
    bool ok = elaborate_round(e, loop, control.variable, unrolls ? LONGEST_ROUND : 1, length);
    restore_names(&scope);
    close_guards(e, 0);
    close_swap_scope(&scope);
    free(breakable.guards.items);
    e->breakable = outer;
    e->swap_scope = scope.outer;
    end_alias_loop(e->aliases, mark);
    end_body(e->ir);
    if (!ok || (*length > 1 && !combine(e->ir, &loop->syntax->location, GKP_DIVIDE, count,
                                        integer_value(*length), &count)))
        return false;
    control.step = *length;
    struct value index;
    if (unrolls && *length == 1 && !c.has_test && control.variable != NONE &&
        find_index(e, loop, control.variable, 0, &index))
        control.counts = (struct counts){expression_of(e->ir, &index), loop->start, loop->past,
                                         llabs(loop->step), loop->step < 0};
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

/* A `break` overwrites the test, which therefore cannot be a tensor of the graph's. */
static void make_own_test(struct elaborator *e, struct condition *c,
                          const struct location *location)
{
    struct view given = c->test;
    struct shape shape = c->has_test ? view_shape(&given) : (struct shape){0};
    c->test = new_temporary(e->ir, "(break)", location,
                            c->has_test ? view_type(e->ir, &given) : GKRT_BOOL, &shape);
    (c->has_test ? emit_copy(e->ir, &c->test, &given, location, location)
                 : emit_fill(e->ir, &c->test, integer_expression(e->module, 1), location))
        ->implied = true;
    c->has_test = true;
}

static bool emit_loop(struct elaborator *e, struct loop *loop)
{
    if (has_break(loop->syntax->body) && (!loop->condition.has_test || loop->condition.test.tensor))
        make_own_test(e, &loop->condition, &loop->syntax->location);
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

/* Turns a count of single steps from `first` into one of the loop's own steps. */
static bool take_steps(struct elaborator *e, struct loop *loop)
{
    const struct location *location = &loop->syntax->location;
    struct value skipped;
    struct interval *indices = &loop->indices;
    if (loop->first.expression == NONE)
        indices->most -=
            (int64_t)(((uint64_t)indices->most - (uint64_t)indices->least) % (uint64_t)loop->step);
    if (loop->step > 1 && !combine(e->ir, location, GKP_CEILING_DIVIDE, loop->count,
                                   integer_value(loop->step), &loop->count))
        return false;
    loop->past = loop->step == 1 ? loop->end
                                 : add_multiple_of(e->module, loop->start, loop->step,
                                                   expression_of(e->ir, &loop->count));
    if (!loop->syntax->backwards)
        return true;
    bool ok = combine(e->ir, location, GKP_SUBTRACT, loop->count, integer_value(1), &skipped) &&
              advance(e, loop, skipped, &loop->first);
    loop->step = -loop->step;
    return ok;
}

bool elaborate_repeat(struct elaborator *e, const struct statement *s)
{
    struct loop loop = {s, "repeat", integer_value(0), .condition.location = &s->location};
    struct value *count = &loop.count;
    if ((s->value && !evaluate_count(e, s->value, &loop.first)) ||
        !evaluate_count(e, s->limit, count) || !evaluate_step(e, s, &loop.step))
        return false;
    int64_t end = range_of_value(e->ir, count).most, known;
    loop.indices.least = range_of_value(e->ir, &loop.first).least;
    loop.indices.most = MAX(end - (end > INT64_MIN), loop.indices.least);
    loop.end = expression_of(e->ir, count);
    loop.start = expression_of(e->ir, &loop.first);
    if (differ_by_constant(e->module, loop.end, loop.start, &known))
        *count = integer_value(known);
    else if (s->value && !combine(e->ir, &s->location, GKP_SUBTRACT, *count, loop.first, count))
        return false;
    return take_steps(e, &loop) && emit_loop(e, &loop);
}

bool elaborate_while(struct elaborator *e, const struct statement *s)
{
    static const char *const words[] = {"max", NULL};
    struct loop loop = {s, "while", integer_value(0), .step = 1};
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
