#include "compiler/ir/sweeps.h"

/* The verifier must follow at least as many terms. */
enum { MOST_STEPS = 256 };

/* The loops around a write, from the outermost. */
struct nest {
    const struct module *module;
    struct counted_loop {
        uint32_t variable; /* NONE unless its count is known */
        int64_t count, step;
    } loops[GKP_MAX_NESTING];
    uint32_t depth, steps;
    access_list found;
};

/* A constant, plus a multiple of the passes that each loop has made. */
struct affine {
    int64_t constant, factors[GKP_MAX_NESTING];
};

static bool add_multiple(const struct nest *n, struct affine *sum, const struct affine *x,
                         int64_t factor)
{
    for (uint32_t k = 0; k <= n->depth; k++) {
        int64_t term, *to = k ? &sum->factors[k - 1] : &sum->constant;
        if (__builtin_mul_overflow(k ? x->factors[k - 1] : x->constant, factor, &term) ||
            __builtin_add_overflow(*to, term, to))
            return false;
    }
    return true;
}

static bool find_range(const struct nest *n, const struct affine *x, struct interval *range)
{
    *range = (struct interval){x->constant, x->constant};
    for (uint32_t k = 0; k < n->depth; k++) {
        int64_t reach, *end = x->factors[k] < 0 ? &range->least : &range->most;
        if (__builtin_mul_overflow(x->factors[k], n->loops[k].count - 1, &reach) ||
            __builtin_add_overflow(*end, reach, end))
            return false;
    }
    return true;
}

/* A minimum or a maximum counts only if it always takes the same side. */
static bool find_affine(struct nest *n, uint32_t expression, struct affine *x)
{
    const struct scalar_expression *e = &n->module->context->expressions.items[expression];
    struct affine a, b;
    struct interval of_a, of_b;
    int64_t value;
    bool is_constant = is_constant_integer(n->module->context, expression, &value);
    *x = (struct affine){is_constant ? value : 0, {0}};
    if (is_constant)
        return true;
    for (uint32_t k = 0; k < n->depth; k++)
        if (n->loops[k].variable == expression) {
            x->factors[k] = n->loops[k].step;
            return true;
        }
    if (e->operation < GKP_NEGATE || e->operation > GKP_MAXIMUM || ++n->steps > MOST_STEPS ||
        !find_affine(n, e->operands[0], &a))
        return false;
    if (e->operation == GKP_NEGATE)
        return add_multiple(n, x, &a, -1);
    if (!find_affine(n, e->operands[1], &b) || !find_range(n, &a, &of_a) ||
        !find_range(n, &b, &of_b))
        return false;
    switch (e->operation) {
    case GKP_ADD:
    case GKP_SUBTRACT:
        *x = a;
        return add_multiple(n, x, &b, e->operation == GKP_ADD ? 1 : -1);
    case GKP_MULTIPLY:
        return of_b.least == of_b.most
                   ? add_multiple(n, x, &a, of_b.least)
                   : of_a.least == of_a.most && add_multiple(n, x, &b, of_a.least);
    case GKP_MINIMUM:
    case GKP_MAXIMUM:
        *x = (of_a.most <= of_b.least) == (e->operation == GKP_MINIMUM) ? a : b;
        return of_a.most <= of_b.least || of_b.most <= of_a.least;
    default:
        return false;
    }
}

/* An expression comes after all that it uses, and a loop's index after all that is made outside it.
 */
static bool is_from_outside(const struct nest *n, uint32_t expression)
{
    return expression < n->loops[0].variable;
}

static void sweep(struct nest *n, struct access access)
{
    struct ir_context *context = n->module->context;
    struct affine offset = {(int64_t)access.offset, {0}}, own;
    struct interval range;
    uint32_t next = access.dynamic_offset;
    access.dynamic_offset = NONE;
    n->steps = 0;
    while (next != NONE) {
        struct dynamic_offset term = context->dynamic_offsets.items[next];
        next = term.next;
        term.next = access.dynamic_offset;
        if (is_from_outside(n, term.expression))
            access.dynamic_offset = intern_dynamic_offset(context, term);
        else if (!find_affine(n, term.expression, &own) ||
                 !add_multiple(n, &offset, &own, (int64_t)term.stride))
            return;
    }
    struct axis axes[GKRT_MAX_RANK];
    uint32_t rank = 0;
    for (uint32_t i = 0; i < access.rank; i++)
        if (layout_axes(n->module, access.layout)[i].extent > 1)
            axes[rank++] = layout_axes(n->module, access.layout)[i];
    for (uint32_t k = 0; k < n->depth; k++) {
        if (offset.factors[k] != 0 && rank == GKRT_MAX_RANK)
            return;
        if (offset.factors[k] != 0)
            axes[rank++] =
                (struct axis){(uint64_t)n->loops[k].count, (uint64_t)llabs(offset.factors[k])};
    }
    if (offset.factors[0] == 0 || !find_range(n, &offset, &range))
        return;
    access.offset = (uint64_t)range.least;
    access.layout = intern_layout(context, axes, rank);
    access.rank = (uint8_t)rank;
    access.mode = WRITES;
    access.is_sweep = true;
    PUSH(n->found, access);
}

static void search_loop(struct nest *n, const struct op *loop)
{
    const struct module *module = n->module;
    const struct control *control = &module->controls.items[loop->control];
    struct counted_loop own = {control->variable, 1, control->step};
    if (!is_constant_integer(
            module->context,
            module->arguments.items[loop->arguments.first + GKP_COUNT_ARGUMENT].index, &own.count))
        own = (struct counted_loop){NONE, .count = 1};
    if (!(control->flags & NEVER_SKIPPED) || (n->depth == 0 && own.variable == NONE))
        return;
    n->loops[n->depth++] = own;
    EACH(op, module->blocks.items[control->bodies[0]].ops) {
        if (op->kind == LOOP_OP)
            search_loop(n, op);
        EACH_ACCESS(access, module, op)
            if (!has_bodies(op) && writes_buffer(access) && access->dynamic_offset != NONE &&
                !access->skips)
                sweep(n, *access);
    }
    n->depth--;
}

access_list find_sweeps(const struct module *module, const struct op *loop)
{
    struct nest n = {module, .depth = 0};
    search_loop(&n, loop);
    return n.found;
}
