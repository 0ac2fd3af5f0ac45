/* A call's asserts, and its grid, block and shared memory. */
#include "compiler/elaborate/call.h"
#include "runtime/instance.h"

/* An assert on scalars is hung on an argument that varies, so the runtime tests it before a run. */
static bool defer_assert(struct elaborator *e, const struct clause *clause,
                         const struct value *condition)
{
    struct frame *frame = e->frame;
    for (uint32_t i = 0; i < frame->signature->kernel->parameter_count; i++) {
        struct value *value = &frame->actuals[i].value;
        if (mode_of(frame, i) == MODE_VALUE && value->expression != NONE && !value->complex)
            return apply(e, &clause->place, GKP_REQUIRE, (struct value[]){*value, *condition}, 0,
                         value);
    }
    return ERROR(e, &clause->place, "this assert depends on a scalar that the kernel is not given");
}

static bool check_asserts(struct elaborator *e)
{
    const struct signature *signature = e->frame->signature;
    for (const struct clause *clause = signature->syntax->clauses.first; clause;
         clause = clause->next) {
        struct value condition;
        if (strcmp(clause->keyword.name->text, "assert") != 0)
            continue;
        if (!evaluate_number(e, clause->values.first, &condition))
            return false;
        if (condition.expression != NONE) {
            if (!defer_assert(e, clause, &condition))
                return false;
        } else if (gk_as_real(condition.number) == 0) {
            report_error(e->diagnostics, &e->frame->call->place,
                         "this call of '%s' fails its assert '%.*s'", signature->kernel->name,
                         QUOTE(&clause->values.first->place));
            report_note(e->diagnostics, &clause->place, "the assert is here");
            return false;
        }
    }
    return true;
}

static bool evaluate_fields(struct elaborator *e, const struct clause *clause, struct value *fields)
{
    for (const struct expression *x = clause ? clause->values.first : NULL; x;
         x = x->next, fields++)
        if (!evaluate(e, x, fields) ||
            !convert(e, &x->place, GKRT_I64, clause->keyword.name->text, fields))
            return false;
    return true;
}

bool evaluate_launch(struct elaborator *e, uint32_t *launch)
{
    enum { USUAL_BLOCK = 256 };
    const struct signature *signature = e->frame->signature;
    struct value fields[GKP_LAUNCH_FIELDS], threads = integer_value(0);
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++)
        fields[i] = integer_value(i != GKP_SHARED);
    if (signature->threads)
        fields[GKP_BLOCK] = integer_value(USUAL_BLOCK);
    *launch = NONE;
    if (!check_asserts(e) || !evaluate_fields(e, signature->grid, fields + GKP_GRID) ||
        !evaluate_fields(e, signature->block, fields + GKP_BLOCK) ||
        !evaluate_fields(e, signature->shared, fields + GKP_SHARED) ||
        !evaluate_fields(e, signature->threads, &threads))
        return false;
    if (threads.expression == NONE && threads.number.integer < 0)
        return ERROR(e, &e->frame->call->place,
                     "'%s' is launched with a negative number of threads", signature->kernel->name);
    if (signature->threads &&
        !apply(e, &signature->threads->place, GKP_CEILING_DIVIDE,
               (struct value[]){threads, fields[GKP_BLOCK]}, 0, &fields[GKP_GRID]))
        return false;
    struct launch made = {
        .threads = signature->threads && !signature->block ? expression_of(e, &threads) : NONE};
    int64_t known[GKP_LAUNCH_FIELDS];
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        known[i] = fields[i].expression == NONE ? fields[i].number.integer : 1;
        made.fields[i] = expression_of(e, &fields[i]);
    }
    const char *fault = gk_launch_fault(known);
    if (fault)
        return ERROR(e, &e->frame->call->place, "'%s' cannot be launched here: %s",
                     signature->kernel->name, fault);
    if (signature->kernel->has_launch) {
        *launch = (uint32_t)e->graph->launches.count;
        PUSH(e->graph->launches, made);
    }
    return true;
}
