/* `t = y[1:]` copies, where NumPy makes a view. An update of `t` in place would change `y` there
 * and not here, so it is refused until the graph says which is meant. */
#include "compiler/elaborate/def.h"

static bool gathers(struct elaborator *e, const struct expression *x)
{
    for (const struct expression *item = x->items.first; item; item = item->next)
        if (item->kind != EXPR_SLICE && has_tensors(e, item))
            return true;
    return false;
}

static bool rearranges(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_CALL && x->items.first && !is_kernel_call(e, x) &&
           (strcmp(x->word.name->text, "transpose") == 0 ||
            strcmp(x->word.name->text, "reshape") == 0);
}

static bool is_writable(const struct elaborator *e, const struct tensor *tensor)
{
    const struct frame *frame = e->expansion ? e->expansion->frame : NULL;
    for (uint32_t i = 0; frame && i < frame->signature->kernel->parameter_count; i++)
        if (mode_of(frame, i) == MODE_IN && frame->actuals[i].view.tensor == tensor)
            return false;
    const struct buffer *buffer = &e->graph->buffers.items[tensor->buffer];
    return buffer->kind != GKRT_KIND_INPUT && buffer->kind != GKRT_KIND_CONST;
}

static bool is_slice(struct elaborator *e, const struct expression *target,
                     const struct expression *x, bool is_indexed)
{
    if (x->kind == EXPR_INDEX)
        return !gathers(e, x) && is_slice(e, target, x->first, true);
    if (rearranges(e, x))
        return is_slice(e, target, x->items.first, is_indexed);
    if (x->kind == EXPR_CONDITIONAL)
        return !has_tensors(e, x->first) && (is_slice(e, target, x->second, is_indexed) ||
                                             is_slice(e, target, x->third, is_indexed));
    const struct symbol *symbol = x->kind == EXPR_NAME ? find_symbol(e, x->word.name) : NULL;
    if (symbol && symbol->kind == SYMBOL_VIEW)
        return is_writable(e, symbol->view.tensor) &&
               (is_indexed || (parameter_of(e, symbol) == NONE && !is_whole(e, &symbol->view)));
    if (!symbol || symbol->kind != SYMBOL_TENSOR)
        return false;
    /* After `t = t[1:]`, nothing names the old `t`. */
    if (x->word.name == target->word.name)
        return symbol->tensor->slice;
    return is_indexed && is_writable(e, symbol->tensor);
}

const struct expression *find_slice(struct elaborator *e, const struct expression *target,
                                    const struct expression *x)
{
    return target->kind == EXPR_NAME && is_slice(e, target, x, false) ? x : NULL;
}

void remember_slice(struct elaborator *e, const struct target *target,
                    const struct expression *slice)
{
    const struct expression *x = target->syntax;
    const struct symbol *symbol = x && x->kind == EXPR_NAME ? find_symbol(e, x->word.name) : NULL;
    struct tensor *tensor = target->view.tensor;
    if (!symbol || symbol->kind != SYMBOL_TENSOR || !tensor || tensor->declared ||
        parameter_of(e, symbol) != NONE)
        return;
    /* One element is a copy in NumPy too. */
    tensor->slice = target->view.rank > 0 ? slice : NULL;
}

bool require_no_slice_copy(struct elaborator *e, const struct view *view, const struct place *place)
{
    if (!view->tensor || !view->tensor->slice || view->tensor->swapped)
        return true;
    const struct expression *slice = view->tensor->slice;
    const char *name = buffer_of(e, view)->name;
    const char *in_place =
        is_computed(e, slice)
            ? pool_format(&e->graph->pool, "write '%.*s' in its place", QUOTE(&slice->place))
            : pool_format(&e->graph->pool, "write 'view %s = %.*s;'", name, QUOTE(&slice->place));
    return ERROR(e, place,
                 "'%s' is a copy of '%.*s', where NumPy has a view; %s to change the original, or "
                 "'%s = copy(%.*s);' to leave it alone",
                 name, QUOTE(&slice->place), in_place, name, QUOTE(&slice->place));
}
