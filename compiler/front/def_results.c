/* A def's results. The body writes straight to the target, unless it could also read that. Then it
 * writes a temporary: a target that is a whole temporary takes over that buffer, and any other
 * target gets a copy. */
#include "compiler/front/def.h"

bool choose_def_result_view(struct elaborator *e, struct call *call, uint32_t i)
{
    const struct kernel *kernel = call->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    struct actual *actual = &call->actuals[i];
    struct target *target = actual->target;
    if (target->flexible && (call->signature->formals[i].open_type || !actual->known))
        return true;
    actual->has_view = true;
    /* The body could not show that it writes all of a view whose end only a run knows. */
    if (target->exists && !target->view.partial_axes &&
        !def_reaches(e, call->signature->def, target->view.tensor)) {
        if (!prepare_target(e, target, p->type, &actual->shape, true))
            return false;
        actual->view = target->view;
        actual->direct = !overwrites_an_input(e, call, i, &target->view);
        if (actual->direct)
            return true;
    }
    actual->view = new_temporary(e->ir, pool_format(e->pool, "%s.%s", kernel->name, p->name),
                                 actual->location, p->type, &actual->shape);
    actual->view.tensor = new_declared_tensor(e->ir, actual->view.buffer);
    return true;
}

bool collect_def_result(struct elaborator *e, struct call *call, uint32_t i,
                        const struct symbol *symbol, size_t first_op)
{
    const struct kernel_parameter *p = &call->signature->kernel->parameters[i];
    struct actual *actual = &call->actuals[i];
    if (symbol->kind == SYMBOL_OPEN)
        return ERROR(e, p->location, "the body never assigns '%s'", p->name);
    if (symbol->kind == SYMBOL_BROKEN)
        return false;
    if (symbol->kind == SYMBOL_TENSOR)
        actual->view = view_of_tensor(e->ir, symbol->tensor);
    /* What a swap brings in may have been written before the call. */
    const struct tensor *tensor = actual->view.tensor;
    bool is_exchanged =
        tensor->swapped && (!actual->has_view || tensor->buffer != actual->view.buffer);
    follow_tensor(&actual->view);
    gkrt_type type = view_type(e->ir, &actual->view);
    gkrt_type wanted_type = call->signature->formals[i].open_type ? type : p->type;
    struct shape shape = view_shape(&actual->view), wanted = actual->known ? actual->shape : shape;
    if (type != wanted_type || !match_shapes(e->ir, &call->syntax->location, &shape, &wanted))
        return ERROR(e, p->location, "the body makes '%s' %s, but it must be %s", p->name,
                     shape_text(type, &shape).text, shape_text(wanted_type, &wanted).text);
    return element_count(&shape) == 0 || is_exchanged ||
           check_result_written(e->ir, p, &actual->view, first_op);
}

bool deliver_def_result(struct elaborator *e, struct call *call, uint32_t i)
{
    const struct actual *actual = &call->actuals[i];
    const struct view *result = &actual->view;
    struct target *target = actual->target;
    if (actual->direct)
        return true;
    if (!target->syntax) {
        target->view = whole_view(e->ir, result->buffer);
        return true;
    }
    size_t old_buffers = e->module->buffers.count;
    struct shape shape = view_shape(result);
    if (!prepare_target(e, target, buffer_of(e->ir, result)->type, &shape, true))
        return false;
    struct shape whole = tensor_shape(e->module, target->view.buffer);
    bool is_own = buffer_of(e->ir, result)->kind == KIND_TEMP &&
                  buffer_of(e->ir, result)->block == e->ir->block;
    if (!is_own || target->view.is_reshaped || target->view.buffer < old_buffers ||
        !same_shape(&shape, &whole)) {
        emit_copy(e->ir, &target->view, result, &call->syntax->location, actual->location)
            ->implied = true;
        return true;
    }
    buffer_of(e->ir, result)->name = buffer_of(e->ir, &target->view)->name;
    target->view.buffer = target->view.tensor->buffer = result->buffer;
    return true;
}
