/* The `op` statement: an op that has accesses and a cost, but no code. */
#include "compiler/base/sort.h"
#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"
#include "compiler/front/targets.h"

struct operand {
    enum parameter_mode mode;
    struct target target;
};

static bool evaluate_operand(struct elaborator *e, const struct parameter_syntax *p,
                             struct operand *operand)
{
    static const char *const modes[] = {"in", "out", "inout", NULL};
    const struct location *location = &p->value->location;
    int mode = choose_word(e, &p->mode, modes, "a mode of an op");
    if (mode < 0 || !evaluate_view(e, p->value, &operand->target.view) ||
        (mode != MODE_IN && !require_writable(e, &operand->target.view, location)))
        return false;
    operand->mode = (enum parameter_mode)mode;
    operand->target.syntax = p->value;
    operand->target.exists = true;
    return true;
}

static bool check_pair(struct elaborator *e, const struct operand *earlier,
                       const struct operand *later)
{
    const struct location *location = &later->target.syntax->location;
    bool reads = later->mode == MODE_IN || earlier->mode == MODE_IN;
    bool updates = later->mode == MODE_INOUT || earlier->mode == MODE_INOUT;
    return (reads && !updates) ||
           !views_overlap(e->ir, &later->target.view, &earlier->target.view) ||
           ERROR(e, location, "'%.*s' overlaps '%.*s', and the op %s", QUOTE(location),
                 QUOTE(&earlier->target.syntax->location),
                 reads ? "changes one while it reads the other" : "writes both");
}

/* An op may have very many operands, so only those of one buffer are compared. */
static bool check_overlaps(struct elaborator *e, const struct operand *operands, size_t count)
{
    struct keyed *by_buffer = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        by_buffer[i] = (struct keyed){operands[i].target.view.buffer, (uint32_t)i};
    sort_keyed(by_buffer, count);
    bool ok = true;
    for (size_t i = 0; i < count; i++)
        for (size_t k = i; ok && k-- > 0 && by_buffer[k].key == by_buffer[i].key;)
            ok = check_pair(e, &operands[by_buffer[k].item], &operands[by_buffer[i].item]);
    free(by_buffer);
    return ok;
}

static bool emit_op(struct elaborator *e, const struct statement *s, struct operand *operands)
{
    static const char *const attributes[] = {"cost",   "flops",        "bytes",
                                             "effect", "unrepeatable", NULL};
    struct cost_clauses costs = {0};
    const struct clause *effect = NULL, *unrepeatable = NULL,
                        **slots[] = {&costs.cost, &costs.flops, &costs.bytes, &effect,
                                     &unrepeatable};
    for (const struct clause *clause = s->clauses.first; clause; clause = clause->next) {
        int i = choose_word(e, &clause->keyword, attributes, "an attribute of an op");
        if (i < 0 || !take_clause(e, clause, 0, 1, slots[i]))
            return false;
    }
    size_t count = 0;
    for (const struct parameter_syntax *p = s->parameters.first; p; p = p->next)
        if (!evaluate_operand(e, p, &operands[count++]))
            return false;
    /* The costs are evaluated first, since one could call a kernel, as in size(f(x)), and add
     * ops. */
    struct op estimate = {.cost = NO_COST};
    if (!check_overlaps(e, operands, count) || !evaluate_costs(e, &costs, &estimate))
        return false;
    for (struct operand *o = operands; o < operands + count; o++) {
        struct shape shape = view_shape(&o->target.view);
        if (o->mode == MODE_OUT)
            prepare_target(e, &o->target, buffer_of(e->ir, &o->target.view)->type, &shape, true);
    }
    struct op *op = begin_op(e->ir, OPAQUE_OP, s->name.name->text, &s->location);
    for (const struct operand *o = operands; o < operands + count; o++)
        add_access(e->ir, &o->target.view, access_modes[o->mode], &o->target.syntax->location);
    op->effect = effect != NULL;
    op->is_unrepeatable = unrepeatable != NULL;
    op->cost = estimate.cost;
    op->flops = estimate.flops;
    op->bytes = costs.bytes ? estimate.bytes : op->bytes;
    return true;
}

bool elaborate_op(struct elaborator *e, const struct statement *s)
{
    struct operand *operands = NEW_ARRAY(struct operand, s->parameters.count);
    bool ok = emit_op(e, s, operands);
    free(operands);
    return ok;
}
