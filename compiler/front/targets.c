/* Evaluates the targets of an assignment. A temporary that is assigned whole starts a new buffer,
 * so that its new writer never waits for its old readers. */
#include "compiler/front/def.h"
#include "compiler/front/evaluate.h"

/* A tensor from outside a run-time loop or branch keeps its buffer in there, and so its shape. */
static bool is_carried(const struct elaborator *e, const struct tensor *tensor)
{
    return tensor && tensor->block != e->ir->block;
}

bool require_writable(struct elaborator *e, const struct view *view,
                      const struct location *location)
{
    const struct buffer *buffer = buffer_of(e->ir, view);
    if (view->is_computed)
        return ERROR(e, location,
                     "'%.*s' is no plain view, so only '=' or its kin can write it, if anything",
                     QUOTE(location));
    if (!require_no_in_parameter(e, view, location))
        return false;
    if (buffer->kind != GKRT_KIND_INPUT && buffer->kind != GKRT_KIND_CONST)
        return true;
    return ERROR(e, location, "'%s' is %s and cannot be written", buffer->name,
                 buffer->kind == GKRT_KIND_INPUT ? "an input" : "a constant") ||
           NOTE(e, buffer->location, "declare it '%s' to write it",
                buffer->kind == GKRT_KIND_INPUT ? "inout" : "state");
}

void note_changing_number(struct elaborator *e, const struct symbol *symbol)
{
    const struct value *value = &symbol->value;
    const char *name = symbol->word->name->text;
    gkrt_type type = value->real && value->strength == WEAK ? GKRT_F32 : value->type;
    if (value->kind == VALUE_NUMBER)
        report_note(e->diagnostics, NULL,
                    "a value that changes is a tensor: start it as in 'temp %s %s[]; %s = ...;', "
                    "and assign it without 'let'",
                    gk_types[type].name, name, name);
}

/* A def's result that takes its type or its shape from a pinned target is pinned too. */
static void inherit_pins(const struct elaborator *e, const struct symbol *symbol,
                         struct target *target)
{
    uint32_t i = parameter_of(e, symbol);
    const struct target *outer = i == NONE ? NULL : e->expansion->call->actuals[i].target;
    if (!outer || (!outer->pins_type && !outer->pins_shape))
        return;
    const struct formal *formal = &e->expansion->call->signature->formals[i];
    target->pinned_name = outer->pinned_name;
    target->pins_type |= outer->pins_type && formal->open_type;
    target->pins_shape |= outer->pins_shape && formal->syntax->shape.kind == SHAPE_NONE;
}

bool evaluate_target(struct elaborator *e, const struct expression *x, struct target *target)
{
    const struct symbol *symbol = symbol_named_by(e, x);
    target->syntax = x;
    target->exists = symbol || x->kind != EXPR_NAME || x->qualifier;
    target->flexible = !target->exists;
    if (!target->exists)
        return true;
    if (is_number_symbol(symbol)) {
        report_error(e->diagnostics, &x->location,
                     "'%s' is a number and cannot be assigned; give the new value another name "
                     "with 'let'",
                     x->word.name->text);
        note_changing_number(e, symbol);
        return false;
    }
    if (!evaluate_view(e, x, &target->view) || !require_no_reshaping_copy(e, x, &target->view) ||
        !require_writable(e, &target->view, &x->location))
        return false;
    bool is_inferred = symbol && symbol->kind == SYMBOL_TENSOR && !target->view.tensor->declared;
    target->flexible = is_inferred && !is_carried(e, target->view.tensor);
    target->pins_type = target->pins_shape = is_inferred && !target->flexible;
    target->pinned_name = symbol ? x->word.name->text : NULL;
    inherit_pins(e, symbol, target);
    return true;
}

/* Broadcasting changes this unless it keeps the number of elements. */
static uint32_t count_long_axes(const struct shape *shape)
{
    uint32_t count = 0;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        count += shape->extents[axis] != 1;
    return element_count(shape) ? count : NONE;
}

bool check_pinned(struct elaborator *e, const struct target *target, gkrt_type type,
                  const struct shape *shape, const struct location *location)
{
    const struct location *name = &target->syntax->location;
    gkrt_type own = view_type(e->ir, &target->view), wide = common_type(own, type);
    struct shape own_shape = view_shape(&target->view);
    const char *origin = target->pinned_name;
    if (target->pins_type && wide != own)
        return ERROR(
            e, location,
            "this is %s, but '%.*s' stays %s in a run-time loop or branch; write '%s = %s(%s);' "
            "before that, or cast this to %s",
            gk_types[type].name, QUOTE(name), gk_types[own].name, origin, gk_types[wide].name,
            origin, gk_types[own].name);
    bool spreads = count_long_axes(shape) != count_long_axes(&own_shape) &&
                   broadcasts_to(e->ir, shape, &own_shape);
    return !target->pins_shape || !spreads ||
           ERROR(e, location,
                 "this is %s, but '%.*s' stays %s in a run-time loop or branch; give this a new "
                 "name, or write '%.*s[:] = ...' to broadcast it",
                 shape_text(type, shape).text, QUOTE(name), shape_text(own, &own_shape).text,
                 QUOTE(name));
}

static bool create_target(struct elaborator *e, struct target *target, gkrt_type type,
                          const struct shape *shape)
{
    const struct word *word = &target->syntax->word;
    struct symbol *symbol = declare_target(e, word);
    if (!symbol)
        return false;
    target->view = new_temporary(e->ir, word->name->text, &word->location, type, shape);
    /* A def's result outlives the loop or the branch that first assigns it. */
    uint32_t block = symbol->depth < e->scopes->depth ? e->expansion->block : e->ir->block;
    if (block != e->ir->block && shape_uses_loop_index(e->module, shape))
        return ERROR(
            e, &word->location,
            "'%s' outlasts this loop or branch, so a loop's index cannot give it its shape here",
            word->name->text);
    buffer_of(e->ir, &target->view)->block = block;
    symbol->kind = SYMBOL_TENSOR;
    symbol->tensor = target->view.tensor =
        POOL_INIT(e->pool, struct tensor, {.buffer = target->view.buffer, .block = block});
    return true;
}

bool prepare_target(struct elaborator *e, struct target *target, gkrt_type type,
                    const struct shape *shape, bool wholly_written)
{
    if (!target->exists)
        return create_target(e, target, type, shape);
    struct view *view = &target->view;
    follow_tensor(view);
    struct tensor *tensor = view->tensor;
    struct buffer buffer = *buffer_of(e->ir, view);
    struct shape old = tensor_shape(e->module, view->buffer);
    buffer.block = e->ir->block;
    if (target->flexible && (buffer.type != type || !same_shape(&old, shape))) {
        buffer.type = (uint8_t)type;
        buffer.kind = KIND_TEMP; /* a swap may have given it another */
        tensor->generation++;
        tensor->buffer = add_buffer(e->module, buffer, shape);
        *view = view_of_tensor(e->ir, tensor);
    } else if (wholly_written && buffer.kind == KIND_TEMP && !tensor->untouched &&
               !is_carried(e, tensor) && is_whole(e->ir, view)) {
        view->buffer = tensor->buffer = add_buffer(e->module, buffer, &old);
    }
    return true;
}

void abandon_targets(struct elaborator *e, struct expression_list targets)
{
    for (const struct expression *x = targets.first; x; x = x->next) {
        if (x->kind != EXPR_NAME || x->qualifier || names_absent(e, x))
            continue;
        struct symbol *symbol = find_symbol(e, x->word.name);
        if (!symbol)
            declare_target(e, &x->word);
        else if (symbol->kind == SYMBOL_TENSOR && !symbol->tensor->declared)
            symbol->kind = SYMBOL_BROKEN; /* it might have had another shape by now */
    }
}
