/* Calls the prelude's kernels for the routines that need them. Each argument that has been
 * evaluated already gets a private name for the time of the call. */
#include "compiler/front/prelude.h"
#include "compiler/front/routines.h"

void pass_view(struct kernel_call *k, const struct view *view)
{
    k->operands[k->count++] = (struct operand){.view = *view, .is_view = true};
}

void pass_number(struct kernel_call *k, struct value number)
{
    k->operands[k->count++] = (struct operand){.number = number};
}

void pass_syntax(struct kernel_call *k, const struct expression *x)
{
    k->operands[k->count++] = (struct operand){.syntax = x};
}

static bool is_dense(const struct ir_builder *ir, const struct view *view)
{
    return is_contiguous(ir, view) && !view_slides(view);
}

bool pass_array(struct kernel_call *k, struct array array)
{
    struct ir_builder *ir = k->e->ir;
    const struct view *own = view_of_array(ir, &array);
    struct view view;
    if (own && is_dense(ir, own))
        view = *own;
    else if (!store_anew(ir, &array, array.type, &view))
        return false;
    view.may_be_copied = true;
    pass_view(k, &view);
    return true;
}

void pass_axis(struct kernel_call *k, const struct shape *shape, uint32_t axis)
{
    pass_number(k, value_of_count(k->e->ir, shape, (1U << axis) - 1));
    pass_number(k, value_of_count(k->e->ir, shape, 1U << axis));
    pass_number(k, value_of_count(k->e->ir, shape, ~1U << axis));
}

static const struct expression *name_operand(struct kernel_call *k, size_t i)
{
    struct elaborator *e = k->e;
    struct operand *operand = &k->operands[i];
    if (operand->syntax)
        return operand->syntax;
    struct text text = short_text("(operand %zu)", i);
    struct word word = {intern_name_as(e->syntax, text.text, strlen(text.text), true), *k->at};
    struct expression *x =
        POOL_INIT(e->pool, struct expression, {EXPR_NAME, .location = *k->at, .word = word});
    struct symbol *symbol = declare_number(e, &x->word, operand->number);
    if (operand->is_view) {
        symbol->kind = SYMBOL_VIEW;
        symbol->view = operand->view;
        if (!symbol->view.tensor)
            symbol->view.tensor = new_declared_tensor(e->ir, symbol->view.buffer);
    }
    return x;
}

static bool make_call(struct kernel_call *k, struct target *target)
{
    struct elaborator *e = k->e;
    const struct expression *arguments[COUNT_OF(k->operands)];
    open_scope(e);
    for (size_t i = 0; i < k->count; i++)
        arguments[i] = name_operand(k, i);
    const struct expression *call = prelude_call(e, k->file, k->name, k->at, arguments, k->count);
    bool ok = call && call_kernel(e, call, target, target != NULL);
    close_scope(e);
    return ok;
}

bool call_for_effect(struct kernel_call *k)
{
    return make_call(k, NULL);
}

bool can_write_directly(struct elaborator *e, const struct target *target, gkrt_type type,
                        const struct shape *shape)
{
    if (!target || !target->exists)
        return target != NULL;
    struct shape own = view_shape(&target->view);
    return !is_being_read(e, &target->view) &&
           (target->flexible || (view_type(e->ir, &target->view) == type &&
                                 same_shape(&own, shape) && is_dense(e->ir, &target->view)));
}

bool call_for_result(struct kernel_call *k, struct target *target, gkrt_type type,
                     const struct shape *shape, struct array *result)
{
    struct elaborator *e = k->e;
    if (element_count(shape) == 0) {
        *result = constant_array(e->ir, k->at, type, shape, 0);
        return true;
    }
    /* An argument that is still to be evaluated may read the target. */
    for (size_t i = 0; i < k->count; i++)
        if (k->operands[i].syntax && has_tensors(e, k->operands[i].syntax))
            target = NULL;
    struct target own = {.exists = true};
    if (can_write_directly(e, target, type, shape)) {
        if (!prepare_target(e, target, type, shape, true))
            return false;
        target->is_written = true;
        own.view = target->view;
    } else {
        own.view = new_temporary(e->ir, k->name, k->at, type, shape);
        own.view.tensor = new_declared_tensor(e->ir, own.view.buffer);
    }
    own.syntax = POOL_INIT(e->pool, struct expression, {EXPR_LIST, .location = *k->at});
    if (!make_call(k, &own))
        return false;
    own.view.tensor = NULL;
    own.view.is_computed = true;
    *result = array_of_view(e->ir, &own.view, k->at);
    return true;
}
