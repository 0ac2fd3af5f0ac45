/* Finds the assignments that copy where NumPy would share memory, such as `t = y[1:]`, and tells
 * the alias analysis of them. */
#include "compiler/front/aliases.h"
#include "compiler/front/def.h"
#include "compiler/front/evaluate.h"

static bool gathers(struct elaborator *e, const struct expression *x)
{
    for (const struct expression *item = x->items.first; item; item = item->next)
        if (item->kind != EXPR_SLICE && has_tensors(e, item))
            return true;
    return false;
}

static bool is_writable(const struct elaborator *e, const struct tensor *tensor)
{
    const struct call *call = e->expansion ? e->expansion->call : NULL;
    for (uint32_t i = 0; call && i < call->signature->kernel->parameter_count; i++)
        if (mode_of(call, i) == MODE_IN && call->actuals[i].view.tensor == tensor)
            return false;
    const struct buffer *buffer = &e->module->buffers.items[tensor->buffer];
    return buffer->kind != GKRT_KIND_INPUT && buffer->kind != GKRT_KIND_CONST;
}

/* How `x` would share memory with the one tensor that it reads. */
static enum alias_kind kind_of_alias(struct elaborator *e, const struct expression *x)
{
    static const char *const rearranging[] = {"transpose",
                                              "reshape",
                                              "reinterpret",
                                              "ravel",
                                              "squeeze",
                                              "expand_dims",
                                              "swapaxes",
                                              "moveaxis",
                                              "flip",
                                              "fliplr",
                                              "flipud",
                                              "diagonal",
                                              "sliding_window_view",
                                              NULL};
    bool holds;
    if (x->kind == EXPR_INDEX)
        return !gathers(e, x) && kind_of_alias(e, x->first) ? ALIAS_SLICE : ALIAS_NONE;
    if (x->items.first && is_array_call(e, x) && word_index(rearranging, x->word.name->text) >= 0) {
        enum alias_kind inner = kind_of_alias(e, x->items.first);
        return inner == ALIAS_WHOLE ? ALIAS_REARRANGED : inner;
    }
    if (x->kind == EXPR_CONDITIONAL)
        return is_known_choice(e, x) && evaluate_condition(e, x->first, &holds)
                   ? kind_of_alias(e, holds ? x->second : x->third)
                   : ALIAS_NONE;
    const struct symbol *symbol = symbol_named_by(e, x);
    if (symbol && symbol->kind == SYMBOL_VIEW && parameter_of(e, symbol) == NONE)
        return !is_whole(e->ir, &symbol->view) ? ALIAS_SLICE
               : symbol->view.is_reshaped      ? ALIAS_REARRANGED
                                               : ALIAS_WHOLE;
    return tensor_of(symbol) ? ALIAS_WHOLE : ALIAS_NONE;
}

/* What a statement that has just made its ops leaves its one target a copy of, or NULL. */
static struct alias *find_alias(struct elaborator *e, const struct target *target,
                                const struct expression *x)
{
    const struct view *from = first_read(e->aliases);
    /* One element is a copy in NumPy too. */
    if (!from || target->view.rank == 0 || target->view.tensor->declared)
        return NULL;
    struct copy copy = {kind_of_alias(e, x), target->syntax->word.name->text, &x->location,
                        is_computed(e, x)};
    return copy.kind && is_writable(e, from->tensor)
               ? new_alias(e->aliases, from, target->view.tensor, copy)
               : NULL;
}

/* The tensor whose name the statement gives a new value, as opposed to writing its elements. */
static struct tensor *find_replaced(struct elaborator *e, const struct statement *s,
                                    const struct target *target)
{
    const struct expression *x = target->syntax;
    const struct symbol *symbol = x ? symbol_named_by(e, x) : NULL;
    return !s->updates && symbol && symbol->kind == SYMBOL_TENSOR ? target->view.tensor : NULL;
}

bool begin_assignment(struct elaborator *e, const struct statement *s, struct target *target)
{
    target->replaced = find_replaced(e, s, target);
    if (target->replaced)
        target->replaced->replacements++;
    return target->replaced ||
           require_no_slice_copy(e->aliases, &target->view, &target->syntax->location);
}

void end_assignment(struct elaborator *e, const struct statement *s, struct target *targets,
                    bool is_done)
{
    struct alias *alias = NULL;
    if (is_done && s->targets.count == 1 && find_replaced(e, s, targets) &&
        parameter_of(e, find_symbol(e, targets->syntax->word.name)) == NONE)
        alias = find_alias(e, targets, s->value);
    if (!is_done)
        e->aliases->uses.count = 0;
    follow_tensor_uses(e->aliases);
    for (struct target *target = targets; target < targets + s->targets.count; target++) {
        if (target->replaced)
            target->replaced->replacements--;
        struct tensor *tensor = is_done ? find_replaced(e, s, target) : NULL;
        if (tensor) {
            tensor->original = NULL;
            tensor->alias = alias;
        }
    }
}
