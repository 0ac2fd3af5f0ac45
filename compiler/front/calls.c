/* Turns a kernel call into ops: any fills and repacking copies, then the kernel, then copies out of
 * the temporaries that kept a result from overwriting an input. */
#include "compiler/front/def.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/prelude.h"
#include "compiler/front/products.h"
#include "compiler/front/statements.h"

bool is_kernel_call(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_CALL && !e->call &&
           (x->qualifier || binding_of(e, x->word.name)->kernels || is_in_prelude(e, x->word.name));
}

bool is_builtin_call(struct elaborator *e, const struct expression *x, const char *name)
{
    return x->kind == EXPR_CALL && !is_kernel_call(e, x) && is_word(x->word, name);
}

void suggest_declared(struct elaborator *e, const struct library *library,
                      struct suggestion *suggestion)
{
    EACH(binding, e->scopes->bindings)
        for (const struct signature *other = binding->kernels; other; other = other->namesake)
            if (other->kernel->library == library)
                consider_name(suggestion, other->kernel->name);
}

static const struct signature *find_signature(struct elaborator *e, const struct expression *call)
{
    const char *name = call->word.name->text;
    const struct signature *signature = binding_of(e, call->word.name)->kernels;
    if (!call->qualifier && !signature)
        return find_in_prelude(e, &call->word);
    if (!call->qualifier && signature->namesake) {
        const struct library *library = signature->kernel->library
                                            ? signature->kernel->library
                                            : signature->namesake->kernel->library;
        if (library)
            report_error(e->diagnostics, &call->word.location,
                         "several kernels are named '%s'; say which, as "
                         "in %s.%s",
                         name, library->name, name);
        return NULL;
    }
    if (!call->qualifier)
        return signature;
    if (!binding_of(e, call->qualifier->name)->library &&
        (names_array_function(name) || names_elementwise(name) ||
         is_in_prelude(e, call->word.name))) {
        report_error(e->diagnostics, &call->location,
                     "this function is written alone, as in %s%s(x)",
                     strcmp(name, "max") == 0 || strcmp(name, "min") == 0 ? "a" : "", name);
        return NULL;
    }
    const struct library *library = find_library(e, call->qualifier);
    while (signature && signature->kernel->library != library)
        signature = signature->namesake;
    if (!library || signature || binding_of(e, call->word.name)->abandoned)
        return library ? signature : NULL;
    struct suggestion suggestion = {.typed = name};
    suggest_declared(e, library, &suggestion);
    report_error(e->diagnostics, &call->word.location, "library '%s' has no kernel '%s'%s",
                 library->name, name,
                 suggestion.best || is_own_code(library)
                     ? suggestion_text(&suggestion)
                     : " with a declaration; a call without one is a statement, and takes its "
                       "results as arguments");
    return NULL;
}

/* What the caller named for a parameter, before any temporary gets a new buffer. */
static const struct view *named_view(const struct call *call, uint32_t i)
{
    const struct actual *actual = &call->actuals[i];
    if (actual->target)
        return actual->target->exists ? &actual->target->view : NULL;
    return actual->has_view ? &actual->view : NULL;
}

static void repack_input(struct elaborator *e, uint32_t i);

/* An argument overlaps itself if it is a list, two of whose entries do. */
static bool arguments_overlap(const struct elaborator *e, uint32_t k, uint32_t i)
{
    const struct view *a = named_view(e->call, k), *b = named_view(e->call, i);
    const struct actual *first = &e->call->actuals[k], *second = &e->call->actuals[i];
    bool overlap = (k != i && views_overlap(e->ir, a, b)) || overlaps_further_entries(e, second, a);
    EACH(entry, first->further)
        overlap =
            overlap || views_overlap(e->ir, entry, b) || overlaps_further_entries(e, second, entry);
    return overlap;
}

bool check_call_overlaps(struct elaborator *e)
{
    const struct call *call = e->call;
    const struct kernel *kernel = call->signature->kernel;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        for (uint32_t k = 0; k < i + call->actuals[i].is_list; k++) {
            const struct view *a = named_view(call, k), *b = named_view(call, i);
            bool reads = mode_of(call, i) == MODE_IN || mode_of(call, k) == MODE_IN;
            bool updates = mode_of(call, i) == MODE_INOUT || mode_of(call, k) == MODE_INOUT;
            if (!a || !b || (reads && !updates) || !arguments_overlap(e, k, i))
                continue;
            uint32_t input = mode_of(call, i) == MODE_IN ? i : k;
            if (reads && call->actuals[input].view.may_be_copied && !call->actuals[input].is_list) {
                repack_input(e, input);
                continue;
            }
            if (k == i)
                return ERROR(e, call->actuals[i].location,
                             "two entries of this list overlap, and '%s' writes both",
                             kernel->name);
            bool moves = dynamic_offset_of(e->ir, a) != NONE || dynamic_offset_of(e->ir, b) != NONE;
            return ERROR(e, call->actuals[i].location, "'%.*s' %s '%.*s', and '%s' %s",
                         QUOTE(call->actuals[i].location),
                         moves ? "moves within bounds that overlap" : "overlaps",
                         QUOTE(call->actuals[k].location), kernel->name,
                         reads ? "changes one while it reads the other" : "writes both");
        }
    return true;
}

/* A generic kernel works in place only where its types make the elements equally large. */
static uint16_t inplace_input(const struct call *call, uint32_t out)
{
    uint16_t in = call->signature->formals[out].inplace;
    return in != GKP_NO_INDEX && !call->actuals[in].absent && !call->actuals[in].is_list &&
                   gk_types[type_of(call, in)].size == gk_types[type_of(call, out)].size
               ? in
               : GKP_NO_INDEX;
}

bool overwrites_an_input(const struct elaborator *e, const struct call *call, uint32_t out,
                         const struct view *view)
{
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++) {
        const struct view *input = &call->actuals[i].view;
        if (mode_of(call, i) == MODE_IN && !call->actuals[i].absent &&
            (overlaps_further_entries(e, &call->actuals[i], view) ||
             (views_overlap(e->ir, view, input) &&
              !(inplace_input(call, out) == i && views_are_identical(view, input)))))
            return true;
    }
    return false;
}

static bool is_wholly_written(const struct formal *formal)
{
    return !formal->narrowed || formal->syntax->value;
}

static bool choose_result_view(struct elaborator *e, uint32_t i)
{
    struct call *call = e->call;
    const struct kernel *kernel = call->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    struct actual *actual = &call->actuals[i];
    struct target *target = actual->target;
    bool named = target && target->syntax;
    if (named) {
        /* A new name belongs to the caller's scope, which is hidden during a call. */
        e->call = NULL;
        bool ready = prepare_target(e, target, p->type, &actual->shape,
                                    is_wholly_written(&call->signature->formals[i]));
        e->call = call;
        if (!ready)
            return false;
        actual->view = target->view;
    }
    /* A status goes through a temporary. If the copy to its target is dead, nobody reads the
     * status. */
    bool is_status = call->signature->status && call->signature->status_parameter == i;
    /* A fill at a dynamic offset would not count as written when the kernel reads it. */
    if (!named || is_status || overwrites_an_input(e, call, i, &actual->view) ||
        needs_repacking(e, i) ||
        (call->signature->formals[i].syntax->value &&
         dynamic_offset_of(e->ir, &actual->view) != NONE))
        actual->view = new_temporary(e->ir, pool_format(e->pool, "%s.%s", kernel->name, p->name),
                                     actual->location, p->type, &actual->shape);
    if (target && !named)
        target->view = is_status ? new_temporary(e->ir, buffer_of(e->ir, &actual->view)->name,
                                                 actual->location, p->type, &actual->shape)
                                 : actual->view;
    /* The parts that it writes may end where only a run knows, and then keep what lies beyond. */
    if (!is_wholly_written(&call->signature->formals[i]) && varying_axes(&actual->shape) && named &&
        actual->view.buffer != target->view.buffer)
        emit_fill(e->ir, &actual->view, integer_expression(e->module, 0), actual->location)
            ->implied = true;
    return actual->has_view = true;
}

static void copy_for_call(struct elaborator *e, const struct actual *actual, const struct view *to,
                          const struct view *from)
{
    emit_copy(e->ir, to, from, &e->call->syntax->location, actual->location)->implied = true;
}

static void repack_input(struct elaborator *e, uint32_t i)
{
    struct actual *actual = &e->call->actuals[i];
    const struct buffer *buffer = buffer_of(e->ir, &actual->view);
    actual->original = actual->view;
    actual->returns = mode_of(e->call, i) == MODE_INOUT;
    actual->view =
        new_temporary(e->ir, pool_format(e->pool, "%s.copy", buffer->name), actual->location,
                      view_type(e->ir, &actual->original), &actual->shape);
    copy_for_call(e, actual, &actual->view, &actual->original);
}

/* Calls `use` on each part that the kernel's `writes` clauses name for a parameter. */
static bool each_written_part(struct elaborator *e, uint32_t i,
                              bool (*use)(struct elaborator *, uint32_t, const struct expression *))
{
    const struct signature *signature = e->call->signature;
    for (const struct clause *clause = signature->syntax->clauses.first; clause;
         clause = clause->next)
        if (written_parameter(signature, clause) == i && !use(e, i, clause->values.first))
            return false;
    return true;
}

static bool add_written_part(struct elaborator *e, uint32_t i, const struct expression *x)
{
    struct view part;
    if (!evaluate_view(e, x, &part))
        return false;
    bool filled = e->call->signature->formals[i].syntax->value;
    add_access(e->ir, &part, WRITES | (filled ? READS : 0), e->call->actuals[i].location);
    return true;
}

static bool copy_written_part(struct elaborator *e, uint32_t i, const struct expression *x)
{
    struct actual *actual = &e->call->actuals[i];
    struct view temporary = actual->view, from, to;
    bool ok = evaluate_view(e, x, &from);
    actual->view = actual->target->view;
    ok = ok && evaluate_view(e, x, &to);
    actual->view = temporary;
    if (ok)
        copy_for_call(e, actual, &to, &from);
    return ok;
}

static bool add_argument(struct elaborator *e, uint32_t i)
{
    const struct kernel_parameter *p = &e->call->signature->kernel->parameters[i];
    const struct formal *formal = &e->call->signature->formals[i];
    const struct actual *actual = &e->call->actuals[i];
    if (actual->is_loaded) {
        add_tensor_argument(e->ir, &actual->view, READS, actual->location);
        return true;
    }
    if (p->mode == MODE_VALUE) {
        add_value_argument(e->ir, p->type, expression_of(e->ir, &actual->value));
        return true;
    }
    if (actual->absent) {
        add_null_argument(e->ir, p->type, 0, actual->location);
        return true;
    }
    unsigned mode = formal->narrowed ? access_modes[p->mode] & READS
                                     : access_modes[p->mode] | (formal->syntax->value ? READS : 0);
    add_tensor_argument(e->ir, &actual->view, mode, actual->location);
    e->module->accesses.items[e->module->accesses.count - 1].guesses_stride =
        actual->guesses_stride;
    e->module->arguments.items[e->module->arguments.count - 1].inplace = inplace_input(e->call, i);
    return !formal->narrowed || each_written_part(e, i, add_written_part);
}

static bool copy_out(struct elaborator *e, uint32_t i)
{
    const struct actual *actual = &e->call->actuals[i];
    if (actual->returns)
        copy_for_call(e, actual, &actual->original, &actual->view);
    if (!actual->target || actual->target->view.buffer == actual->view.buffer)
        return true;
    if (!is_wholly_written(&e->call->signature->formals[i]))
        return each_written_part(e, i, copy_written_part);
    copy_for_call(e, actual, &actual->target->view, &actual->view);
    return true;
}

static void fill_argument(struct elaborator *e, uint32_t i)
{
    const struct actual *actual = &e->call->actuals[i];
    emit_fill(e->ir, &actual->view, expression_of(e->ir, &actual->value),
              &e->call->syntax->location)
        ->implied = true;
}

/* Its setup then depends on the lengths. */
static bool is_sized(const struct elaborator *e)
{
    const struct call *call = e->call;
    const struct kernel *kernel = call->signature->kernel;
    bool is = false;
    for (uint32_t i = 0; has_setup(kernel) && i < kernel->parameter_count; i++)
        is |= is_present_tensor(call, i) && (varying_axes(&call->actuals[i].shape) ||
                                             view_map(e->ir, &call->actuals[i].view).array);
    return is;
}

static bool emit_call(struct elaborator *e)
{
    struct call *call = e->call;
    const struct signature *signature = call->signature;
    uint32_t count = signature->kernel->parameter_count, launch;
    struct kernel *variant;
    mark_loaded_defaults(e);
    if (!infer_shapes(e) || !(call->has_aliases || check_call_overlaps(e)) ||
        !elaborate_requirements(e))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (call->actuals[i].has_view && needs_repacking(e, i))
            repack_input(e, i);
    for (uint32_t i = 0; i < count; i++)
        if ((mode_of(call, i) == MODE_OUT || mode_of(call, i) == MODE_SCRATCH) &&
            !call->actuals[i].absent && !choose_result_view(e, i))
            return false;
    if (!settle_values(e) || !settle_loaded(e) || !evaluate_launch(e, &launch) ||
        !choose_variant(e, &variant))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (is_present_tensor(call, i) && signature->formals[i].syntax->value)
            fill_argument(e, i);
    struct op *op = begin_op(e->ir, KERNEL_OP, signature->kernel->name, &call->syntax->location);
    op->kernel = variant;
    op->launch = launch;
    op->has_aliases = call->has_aliases;
    op->is_sized = is_sized(e);
    op->effect = signature->effect != NULL;
    op->is_unrepeatable = signature->unrepeatable != NULL;
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++)
        if ((ok = add_argument(e, i)) && call->actuals[i].is_past_end)
            e->module->arguments.items[e->module->arguments.count - 1].is_tensor = GKP_PAST_END;
    if (ok) {
        add_further_arguments(e, variant);
        add_token_accesses(e, call);
    }
    ok = ok && (!signature->kernel->is_function || settle_function_call(e, op));
    call->estimates = true;
    ok = ok && evaluate_costs(e, &signature->costs, op);
    call->estimates = false;
    ok = ok && check_status(e);
    for (uint32_t i = 0; ok && i < count; i++)
        ok = copy_out(e, i);
    return ok;
}

void note_call(struct elaborator *e, const struct expression *call)
{
    const struct diagnostics *d = e->diagnostics;
    const struct location *last = d->shown_count ? &d->shown[d->shown_count - 1].location : NULL;
    if (last && (last->source != call->location.source || last->line < call->location.line))
        report_note(e->diagnostics, &call->location, "in this call");
}

bool finish_call(struct elaborator *e, struct call *call, bool is_matched)
{
    unsigned errors = e->diagnostics->errors;
    e->call = call;
    bool ok = is_matched && emit_call(e);
    e->call = NULL;
    if (e->diagnostics->errors > errors)
        note_call(e, call->syntax);
    free(call->actuals);
    free(call->tokens);
    return ok;
}

bool call_on_views(struct elaborator *e, const struct implementation *implementation,
                   const struct expression *product, const struct view *views)
{
    /* With a variable of its own, the result stays in its buffer. */
    struct tensor *result =
        POOL_INIT(e->pool, struct tensor,
                  {.buffer = views[2].buffer, .block = e->ir->block, .untouched = true});
    struct target target = {product, .exists = true, .view = views[2]};
    struct call call = {implementation->signature, product,
                        .actuals =
                            NEW_ARRAY(struct actual, implementation->signature->formal_count)};
    target.view.tensor = result;
    return finish_call(e, &call, match_views(e, &call, implementation, views, &target));
}

static bool call_code(struct elaborator *e, const struct signature *signature,
                      const struct expression *x, struct target *targets, size_t target_count)
{
    struct call call = {signature, x, .actuals = NEW_ARRAY(struct actual, signature->formal_count)};
    return finish_call(e, &call,
                       match_tokens(e, &call) && match_arguments(e, &call, targets, target_count));
}

bool call_kernel(struct elaborator *e, const struct expression *call, struct target *targets,
                 size_t target_count)
{
    const struct signature *signature = find_signature(e, call);
    if (!signature || signature->broken)
        return false;
    size_t outer = e->pending.before_call;
    e->pending.before_call = e->pending.reads.count;
    bool ok = (signature->def ? call_def : call_code)(e, signature, call, targets, target_count);
    e->pending.before_call = outer;
    return ok;
}
