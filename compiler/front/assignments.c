/* The statements that make ops: calls, copies and fills, and `op`. */
#include "compiler/base/sort.h"
#include "compiler/front/arrays.h"

/* `copy(x)` of a view needs no kernel. */
static const struct expression *find_source(struct elaborator *e, const struct expression *x)
{
    bool is_copy = x->kind == EXPR_CALL && x->items.count == 1 && !is_kernel_call(e, x) &&
                   strcmp(x->word.name->text, "copy") == 0;
    const struct expression *item = x->items.first;
    return is_copy && (item->kind == EXPR_NAME || item->kind == EXPR_INDEX) &&
                   has_tensors(e, item) && !is_computed(e, item)
               ? item
               : x;
}

static bool assign_copy(struct elaborator *e, const struct statement *s, struct target *target)
{
    const struct location *source = &s->value->location;
    struct view from;
    if (!evaluate_view(e, find_source(e, s->value), &from))
        return false;
    gkrt_type type = buffer_of(e, &from)->type;
    struct shape shape = view_shape(&from);
    if (!target->flexible) {
        gkrt_type wanted_type = buffer_of(e, &target->view)->type;
        struct shape wanted = view_shape(&target->view);
        settle_open_ends(e, source, &shape, &target->syntax->location, &wanted);
        if (type == wanted_type && !same_shape(&shape, &wanted) && broadcasts_to(&shape, &wanted))
            return assign_array(e, s, target);
        if (!check_pinned(e, target, type, &shape, source))
            return false;
        if (type != wanted_type || !same_shape(&shape, &wanted))
            return ERROR(e, source, "cannot copy '%.*s', which is %s, to '%.*s', which is %s%s",
                         QUOTE(source), shape_text(type, &shape).text,
                         QUOTE(&target->syntax->location), shape_text(wanted_type, &wanted).text,
                         type == wanted_type
                             ? ""
                             : pool_format(&e->module->context->pool, "; cast it, as in '%s(%.*s)'",
                                           gk_types[wanted_type].name, QUOTE(source)));
    }
    if (!prepare_target(e, target, type, &shape, true))
        return false;
    if (views_overlap(e, &target->view, &from)) {
        const char *name =
            pool_format(&e->module->context->pool, "%s.copy", buffer_of(e, &from)->name);
        struct view between = new_temporary(e, name, source, type, &shape);
        emit_copy(e, &between, &from, &s->location, source)->implied = true;
        from = between;
    }
    emit_copy(e, &target->view, &from, &s->location, source);
    return true;
}

static bool assign_fill(struct elaborator *e, const struct statement *s, struct target *target)
{
    struct value value;
    if (!evaluate(e, s->value, &value))
        return false;
    if (!target->exists) {
        const char *name = target->syntax->word.name->text;
        return ERROR(e, &target->syntax->location,
                     "a number gives '%s' no shape; declare it, as in 'temp f32 %s[];', or "
                     "name the number with 'let %s = ...'",
                     name, name, name);
    }
    const struct buffer *buffer = buffer_of(e, &target->view);
    struct shape shape = view_shape(&target->view);
    if (!convert_element(e, &s->value->location, buffer->type, buffer->name, &value) ||
        !prepare_target(e, target, buffer->type, &shape, true))
        return false;
    emit_fill(e, &target->view, &value, &s->location);
    return true;
}

static bool assign(struct elaborator *e, const struct statement *s, struct target *targets)
{
    size_t count = 0;
    if (s->targets.count == 1 && is_computed(e, s->targets.first))
        return assign_array(e, s, NULL);
    for (const struct expression *x = s->targets.first; x; x = x->next) {
        struct target *target = &targets[count++];
        if (!evaluate_target(e, x, target) || !begin_assignment(e, s, target))
            return false;
    }
    if (is_kernel_call(e, s->value))
        return call_kernel(e, s->value, targets, count);
    if (count == 1 && names_absent(e, targets->syntax))
        return report_unknown_name(e, &targets->syntax->word);
    if (count == 1 && is_computed(e, find_source(e, s->value)))
        return assign_array(e, s, targets);
    if (count == 1)
        return is_tensor_expression(e, s->value) ? assign_copy(e, s, targets)
                                                 : assign_fill(e, s, targets);
    struct value value;
    if (s->value->kind == EXPR_CALL && !is_computed(e, s->value) && !evaluate(e, s->value, &value))
        return false;
    return ERROR(e, &s->value->location,
                 count ? "only a kernel call can be assigned to several targets"
                       : "this is no kernel call, so it does nothing");
}

bool elaborate_assignment(struct elaborator *e, const struct statement *s)
{
    struct target *targets = NEW_ARRAY(struct target, s->targets.count);
    bool ok = assign(e, s, targets);
    end_assignment(e, s, targets, ok);
    free(targets);
    if (!ok)
        abandon_targets(e, s->targets);
    return ok;
}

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
    operand->target.flexible = false;
    return true;
}

static bool check_pair(struct elaborator *e, const struct operand *earlier,
                       const struct operand *later)
{
    const struct location *location = &later->target.syntax->location;
    bool reads = later->mode == MODE_IN || earlier->mode == MODE_IN;
    bool updates = later->mode == MODE_INOUT || earlier->mode == MODE_INOUT;
    return (reads && !updates) || !views_overlap(e, &later->target.view, &earlier->target.view) ||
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
    static const unsigned modes[] = {READS, WRITES, READS | WRITES};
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
    /* Evaluated first: an attribute could call a kernel, as in size(f(x)), and so add ops. */
    struct op estimate = {.cost = NO_COST};
    if (!check_overlaps(e, operands, count) || !evaluate_costs(e, &costs, &estimate))
        return false;
    for (struct operand *o = operands; o < operands + count; o++) {
        struct shape shape = view_shape(&o->target.view);
        if (o->mode == MODE_OUT)
            prepare_target(e, &o->target, buffer_of(e, &o->target.view)->type, &shape, true);
    }
    struct op *op = begin_op(e, OPAQUE_OP, s->name.name->text, &s->location);
    for (const struct operand *o = operands; o < operands + count; o++)
        add_access(e, &o->target.view, modes[o->mode], &o->target.syntax->location);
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
