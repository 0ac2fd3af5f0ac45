/* A call of a def: its arguments are matched as a kernel's are, and become the first names of a
 * scope in which the body is elaborated. Tensors are passed as views. */
#include "compiler/front/def.h"
#include "compiler/front/prelude.h"
#include "compiler/front/statements.h"

bool require_no_in_parameter(struct elaborator *e, const struct view *view,
                             const struct location *location)
{
    for (const struct expansion *x = e->expansion; x; x = x->caller) {
        const struct kernel *kernel = x->call->signature->kernel;
        for (uint32_t i = 0; i < kernel->parameter_count; i++) {
            const struct view *input = &x->call->actuals[i].view;
            if (mode_of(x->call, i) != MODE_IN || !input->tensor ||
                (view->tensor != input->tensor && !views_overlap(e->ir, view, input)))
                continue;
            return ERROR(e, location,
                         view->tensor == input->tensor
                             ? "'%s' is an in parameter of '%s' and cannot be written"
                             : "this would change '%s', which is an in parameter of '%s'",
                         kernel->parameters[i].name, kernel->name) ||
                   NOTE(e, kernel->parameters[i].location, "declare it 'inout' to write it");
        }
    }
    return true;
}

uint32_t parameter_of(const struct elaborator *e, const struct symbol *symbol)
{
    const struct call *call = e->expansion ? e->expansion->call : NULL;
    for (uint32_t i = 0; symbol && call && i < call->signature->kernel->parameter_count; i++)
        if (call->actuals[i].symbol == symbol)
            return i;
    return NONE;
}

/* An `in` gets a variable of its own, which keeps the buffer even if the caller's variable is also
 * a target and moves to a new one. */
static void hold_argument(struct elaborator *e, struct view *view, bool only_read)
{
    if (view->tensor && !only_read)
        return;
    struct tensor *held =
        POOL_INIT(e->pool, struct tensor, {.buffer = view->buffer, .block = e->ir->block});
    if (view->tensor) {
        view->tensor->untouched = false;
        *held = *view->tensor;
    }
    view->tensor = held;
}

static bool is_result(const struct call *call, uint32_t i)
{
    return mode_of(call, i) == MODE_OUT && !call->actuals[i].absent;
}

/* An inline reshape is a value, so the body may change the tensor that it came from. */
static void copy_if_reached(struct elaborator *e, const struct call *call, struct actual *actual)
{
    struct view view = actual->view;
    const struct buffer *buffer = buffer_of(e->ir, &view);
    if (!view.may_be_copied || !view.tensor || buffer->kind == GKRT_KIND_INPUT ||
        buffer->kind == GKRT_KIND_CONST || !def_reaches(e, call->signature->def, view.tensor))
        return;
    actual->view = new_temporary(e->ir, pool_format(e->pool, "%s.copy", buffer->name),
                                 actual->location, view_type(e->ir, &view), &actual->shape);
    emit_copy(e->ir, &actual->view, &view, &call->syntax->location, actual->location)->implied =
        true;
}

static bool settle_arguments(struct elaborator *e, struct call *call)
{
    uint32_t count = call->signature->kernel->parameter_count;
    e->call = call;
    mark_loaded_defaults(e);
    bool ok = infer_shapes(e) && check_call_overlaps(e);
    e->call = NULL;
    for (uint32_t i = 0; ok && i < count; i++)
        if (mode_of(call, i) == MODE_IN && call->actuals[i].has_view)
            copy_if_reached(e, call, &call->actuals[i]);
    for (uint32_t i = 0; ok && i < count; i++)
        if (mode_of(call, i) != MODE_OUT && call->actuals[i].has_view)
            hold_argument(e, &call->actuals[i].view, mode_of(call, i) == MODE_IN);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = !is_result(call, i) || choose_def_result_view(e, call, i);
    e->call = call;
    ok = ok && settle_values(e) && settle_loaded(e);
    e->call = NULL;
    return ok;
}

static void bind(struct elaborator *e, const struct call *call, uint32_t i)
{
    const struct formal *formal = &call->signature->formals[i];
    struct actual *actual = &call->actuals[i];
    if (!formal->syntax) { /* a dimension, unless the name is one of the top level */
        struct value length = integer_value(actual->value.number.integer);
        length.expression = actual->value.expression;
        if (actual->known)
            declare_number(e, formal->word, length);
        return;
    }
    if (actual->is_loaded) {
        actual->symbol = declare(e, formal->word);
        actual->symbol->kind = SYMBOL_VIEW;
        actual->symbol->view = actual->view;
        hold_argument(e, &actual->symbol->view, true);
        return;
    }
    if (mode_of(call, i) == MODE_VALUE) {
        actual->symbol = declare_number(e, formal->word, actual->value);
        return;
    }
    struct symbol *symbol = actual->symbol = declare(e, formal->word);
    if (actual->absent) {
        symbol->kind = SYMBOL_ABSENT;
        return;
    }
    symbol->kind = actual->has_view ? SYMBOL_VIEW : SYMBOL_OPEN;
    symbol->view = actual->view;
    /* `x[]` takes one element of any rank, and the body sees it as declared. */
    if (formal->syntax->shape.kind == SHAPE_LISTED && formal->syntax->shape.extents.count == 0)
        symbol->view.rank = 0;
    if (formal->syntax->value)
        emit_fill(e->ir, &actual->view, expression_of(e->ir, &actual->value),
                  &formal->syntax->location)
            ->implied = true;
}

static void bind_types(struct elaborator *e, const struct call *call)
{
    const struct type_binding *binding = call->types;
    for (const struct type_parameter *t = call->signature->syntax->type_parameters.first; t;
         t = t->next)
        declare_number(e, &t->name, string_value(gk_types[binding++->type].name));
}

void bind_given_parameters(struct elaborator *e, const struct call *call)
{
    bind_types(e, call);
    for (uint32_t i = 0; i < call->signature->formal_count; i++) {
        const struct actual *actual = &call->actuals[i];
        enum parameter_mode mode = mode_of(call, i);
        /* A default that uses a loaded value has not been computed yet. */
        if (mode == MODE_VALUE ? !actual->known || (actual->is_loaded && !actual->given)
                               : (mode != MODE_IN && mode != MODE_INOUT) || actual->is_list)
            continue;
        bind(e, call, i);
        if (mode != MODE_VALUE && !actual->absent)
            hold_argument(e, &actual->symbol->view, true);
    }
}

static bool check_depth(struct elaborator *e, const struct expansion *x)
{
    const struct location *location = &x->call->syntax->location;
    if (x->calls <= MAX_CALL_DEPTH && x->nesting <= MAX_CALL_NESTING)
        return true;
    /* Going on would meet the limit again on every other path. */
    e->progress.stopped = true;
    if (x->calls > MAX_CALL_DEPTH)
        return ERROR(e, location,
                     "calls of defs are nested more than %d deep; a recursion must end under an "
                     "'if' that is decided at compile time",
                     MAX_CALL_DEPTH);
    return ERROR(e, location,
                 "the blocks and expressions of these calls are nested more than %d deep in all",
                 MAX_CALL_NESTING);
}

static bool elaborate_body(struct elaborator *e, struct call *call)
{
    const struct signature *signature = call->signature;
    const struct expansion *caller = e->expansion;
    struct expansion expansion = {call,
                                  caller,
                                  e->scopes->depth + 1,
                                  caller ? caller->calls + 1 : 1,
                                  (caller ? caller->nesting : 0) + signature->def->nesting,
                                  e->ir->block};
    if (!check_depth(e, &expansion))
        return false;
    e->progress.work += 16; /* a call takes about as long as 16 terms */
    /* Like a built-in function's, its ops and its failures belong to the line that calls it. */
    const struct location *attributed_to = e->ir->attributed_to;
    if (belongs_to_prelude(e, signature))
        attribute_ops_to(e->ir, &call->syntax->location);
    enter_call_chain(
        e->ir, (struct call_chain){signature->kernel->name, .location = &call->syntax->location});
    e->expansion = &expansion;
    e->ir->inlined_calls++;
    open_scope(e);
    bind_types(e, call);
    size_t first_op = count_ops(e->ir);
    for (uint32_t i = 0; i < signature->formal_count; i++)
        bind(e, call, i);
    struct breakable *loop = e->breakable;
    e->breakable = NULL;
    bool ok = elaborate_list(e, signature->syntax->body);
    e->breakable = loop;
    for (uint32_t i = 0; ok && i < signature->formal_count; i++)
        ok = !is_result(call, i) ||
             collect_def_result(e, call, i, call->actuals[i].symbol, first_op);
    close_scope(e);
    e->ir->inlined_calls--;
    e->expansion = caller;
    leave_call_chain(e->ir);
    e->ir->attributed_to = attributed_to;
    return ok;
}

bool call_def(struct elaborator *e, const struct signature *signature, const struct expression *x,
              struct target *targets, size_t target_count)
{
    /* The arguments fill in the open types, in a copy of the signature. */
    struct signature own = *signature;
    struct kernel kernel = *signature->kernel;
    own.kernel = &kernel;
    kernel.parameters = NEW_ARRAY(struct kernel_parameter, kernel.parameter_count);
    memcpy(kernel.parameters, signature->kernel->parameters,
           kernel.parameter_count * sizeof *kernel.parameters);
    struct call call = {&own, x, .actuals = NEW_ARRAY(struct actual, own.formal_count)};
    bool ok = match_arguments(e, &call, targets, target_count);
    if (ok) {
        unsigned errors = e->diagnostics->errors;
        ok = settle_arguments(e, &call);
        if (e->diagnostics->errors > errors)
            note_call(e, x);
    }
    ok = ok && elaborate_body(e, &call);
    for (uint32_t i = 0; ok && i < kernel.parameter_count; i++)
        ok = !is_result(&call, i) || deliver_def_result(e, &call, i);
    free(call.actuals);
    free(kernel.parameters);
    return ok;
}
