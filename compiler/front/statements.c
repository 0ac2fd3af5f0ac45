/* Walks the statements from top to bottom, and unrolls `for` loops. After an error it goes on with
 * the next statement, so that one run reports as much as it can. */
#include "compiler/front/statements.h"
#include "compiler/front/aliases.h"
#include "compiler/front/breaks.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/targets.h"

/* The memory for call chains does not count towards the limit, up to half as much again. */
static bool is_too_large(const struct elaborator *e)
{
    return bytes_taken() - e->syntax->taken_before + e->progress.literal_bytes >
           MOST_BYTES_TAKEN + MIN(e->ir->bytes_for_notes, MOST_BYTES_TAKEN / 2);
}

static bool take_step(struct elaborator *e, const struct location *location, uint64_t steps)
{
    unsigned errors = e->diagnostics->errors;
    e->progress.steps++;
    e->progress.work += MIN(steps, MAX_STEPS + 1);
    if (e->progress.stopped)
        return false;
    if (e->ir->op_count > MAX_OPS)
        report_error(e->diagnostics, location, "the graph has more than %d ops", MAX_OPS);
    else if (e->module->blocks.count > MAX_BLOCKS)
        report_error(e->diagnostics, location,
                     "the graph has more than %d entries, run-time loops and branches", MAX_BLOCKS);
    else if (e->progress.work > MAX_STEPS)
        report_error(e->diagnostics, location, "unrolling takes more than %d steps", MAX_STEPS);
    else if (is_too_large(e))
        report_error(e->diagnostics, location, TOO_LARGE);
    e->progress.stopped = e->diagnostics->errors > errors || too_many_errors(e->diagnostics);
    return !e->progress.stopped;
}

static bool elaborate_entry(struct elaborator *e, const struct statement *s)
{
    struct name_binding *binding = binding_of(e, s->name.name);
    if (binding->entry)
        return ERROR(e, &s->name.location, "there is already an entry named '%s'",
                     s->name.name->text) ||
               NOTE(e, binding->entry, "it is here");
    binding->entry = &s->name.location;
    begin_entry(e->ir, s->name.name->text);
    bool ok = elaborate_block(e, s->body);
    e->ir->block = 0;
    return ok;
}

bool evaluate_step(struct elaborator *e, const struct statement *loop, int64_t *step)
{
    const struct expression *x = loop->step;
    *step = 1;
    if (x && !evaluate_integer(e, x, step))
        return false;
    if (*step == 0)
        return ERROR(e, &x->location, "a step of 0 would never end the loop");
    return *step > 0 ||
           ERROR(e, &x->location,
                 "a step is positive; to go from n - 1 down to 0, write '%s i in 0..n backwards'",
                 loop->kind == STATEMENT_FOR ? "for" : "repeat");
}

static bool elaborate_for(struct elaborator *e, const struct statement *s)
{
    int64_t first, end, step;
    if (!evaluate_integer(e, s->value, &first) || !evaluate_integer(e, s->limit, &end) ||
        !evaluate_step(e, s, &step))
        return false;
    /* Unsigned, since the bounds may be more than 2^63 apart. */
    uint64_t passes = first < end ? ((uint64_t)end - (uint64_t)first - 1) / (uint64_t)step + 1 : 0;
    bool ok = take_step(e, &s->location, passes);
    uint64_t start = (uint64_t)first + (s->backwards ? passes - 1 : 0) * (uint64_t)step;
    enter_call_chain(e->ir,
                     (struct call_chain){s->name.name->text, &s->location, .index = (int64_t)start,
                                         .step = s->backwards ? -step : step, .first = NONE,
                                         .is_pass = true});
    struct call_chain *link = e->diagnostics->calls;
    e->scopes->loops++;
    struct breakable loop = {s, NULL, .block = e->ir->block}, *outer = e->breakable;
    e->breakable = &loop;
    for (uint32_t pass = 0; ok && pass < passes && loop.flow == GOES_ON; pass++) {
        link->pass = pass;
        open_scope(e);
        declare_number(e, &s->name, integer_value(index_in_pass(link, pass)));
        ok = elaborate_list(e, s->body);
        close_scope(e);
    }
    e->breakable = outer;
    leave_call_chain(e->ir);
    e->scopes->loops--;
    return ok;
}

void abandon_statement(struct elaborator *e, const struct statement *s)
{
    if (s->kind == STATEMENT_IF || s->kind == STATEMENT_ON) {
        for (const struct statement *inner = s->body.first; inner; inner = inner->next)
            abandon_statement(e, inner);
        for (const struct statement *inner = s->otherwise.first; inner; inner = inner->next)
            abandon_statement(e, inner);
    } else if (s->kind == STATEMENT_ASSIGN) {
        abandon_targets(e, s->targets);
    } else if (s->kind == STATEMENT_IMPORT) {
        e->progress.stopped = true; /* nobody knows what it defines */
    } else if (s->name.name && s->kind != STATEMENT_FOR && s->kind != STATEMENT_REPEAT &&
               s->kind != STATEMENT_OP && s->kind != STATEMENT_ENTRY) {
        binding_of(e, s->name.name)->abandoned = true;
    }
}

static bool choose_math(struct elaborator *e, const struct statement *s)
{
    int math = word_index(math_names, s->qualifier.name->text);
    if (math < 0)
        return ERROR(e, &s->qualifier.location, "expected 'exact', 'fast' or 'tf32'");
    if (strcmp(s->location.source->path, e->syntax->root_path) != 0)
        return ERROR(e, &s->location,
                     "'math' holds for a whole graph, so no imported file may set it");
    if (e->first_statement || e->module->blocks.count > 1)
        return ERROR(e, &s->location, "'math' must come before the first op or entry");
    if (!e->options->sets_math)
        e->module->context->math = (enum math)math;
    return true;
}

static const struct {
    bool (*elaborate)(struct elaborator *e, const struct statement *s);
    const char *top_level_only; /* what to call it, if it may stand nowhere else */
} statement_kinds[] = {
    [STATEMENT_IMPORT] = {elaborate_import, "an import"},
    [STATEMENT_MATH] = {choose_math, "'math'"},
    [STATEMENT_PARAM] = {declare_name, "a param"},
    [STATEMENT_LET] = {declare_name, NULL},
    [STATEMENT_VIEW] = {declare_name, NULL},
    [STATEMENT_LIBRARY] = {declare_library, "a library"},
    [STATEMENT_KERNEL] = {declare_kernel, "a kernel"},
    [STATEMENT_DEF] = {declare_def, "a def"},
    [STATEMENT_TENSOR] = {declare_tensor, NULL},
    [STATEMENT_ENTRY] = {elaborate_entry, "an entry"},
    [STATEMENT_FOR] = {elaborate_for, NULL},
    [STATEMENT_IF] = {elaborate_if, NULL},
    [STATEMENT_REPEAT] = {elaborate_repeat, NULL},
    [STATEMENT_WHILE] = {elaborate_while, NULL},
    [STATEMENT_BREAK] = {elaborate_break, NULL},
    [STATEMENT_CHECK] = {elaborate_check, NULL},
    [STATEMENT_SWAP] = {elaborate_swap, NULL},
    [STATEMENT_ON] = {elaborate_on, NULL},
    [STATEMENT_TOKEN] = {declare_token, NULL},
    [STATEMENT_OP] = {elaborate_op, NULL},
    [STATEMENT_ASSIGN] = {elaborate_assignment, NULL},
};

static bool elaborate_statement(struct elaborator *e, const struct statement *s)
{
    if ((s->kind == STATEMENT_OP || s->kind == STATEMENT_ASSIGN) && e->ir->block == 0 &&
        !e->first_statement)
        e->first_statement = &s->location;
    if (!resolve_methods(e, s)) {
        abandon_statement(e, s);
        return false;
    }
    const char *what = statement_kinds[s->kind].top_level_only;
    if (!what || e->scopes->depth == 0)
        return statement_kinds[s->kind].elaborate(e, s);
    abandon_statement(e, s);
    return ERROR(e, &s->location, "%s belongs at the top level, not in a loop, a def or an entry",
                 is_word(s->type, "function") ? "a function" : what);
}

bool elaborate_list(struct elaborator *e, struct statement_list list)
{
    bool ok = true;
    for (const struct statement *s = list.first; s && present_flow(e) != HAS_LEFT; s = s->next) {
        if (!take_step(e, &s->location, 1) || !guard_against_break(e))
            return false;
        uint64_t outer = e->ir->statement;
        e->ir->statement = e->progress.steps;
        size_t first_end = e->open_ends.count;
        follow_tensor_uses(e->aliases);
        ok &= elaborate_statement(e, s) && close_open_ends(e, first_end);
        follow_tensor_uses(e->aliases);
        e->open_ends.count = first_end;
        e->ir->statement = outer;
    }
    return ok;
}

bool elaborate_block(struct elaborator *e, struct statement_list list)
{
    struct swap_scope *enclosing = e->swap_scope;
    bool is_entry = current_block(e->ir)->parent == NONE;
    struct swap_scope scope = {e->ir, is_entry ? NULL : enclosing, .block = e->ir->block};
    e->swap_scope = &scope;
    size_t guards = count_guards(e);
    open_scope(e);
    bool ok = elaborate_list(e, list);
    close_scope(e);
    undo_swaps(&scope);
    close_guards(e, guards);
    close_swap_scope(&scope);
    e->swap_scope = enclosing;
    return ok;
}
