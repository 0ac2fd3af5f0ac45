/* Matches what a call says to its kernel's parameters: targets to the `out`s, named arguments by
 * name, and the others in order. */
#include "compiler/front/call.h"
#include "compiler/front/products.h"

static bool take_tensor(struct elaborator *e, struct frame *frame, uint32_t i,
                        const struct view *view, const struct location *location)
{
    const struct kernel *kernel = frame->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    struct actual *actual = &frame->actuals[i];
    actual->view = *view;
    actual->shape = view_shape(view);
    actual->known = actual->given = true;
    if (frame->signature->formals[i].open_type)
        kernel->parameters[i].type = buffer_of(e, view)->type;
    uint32_t generic = frame->signature->formals[i].type_parameter;
    if (generic != NONE)
        return bind_type(e, frame->signature->syntax, frame->types, generic,
                         buffer_of(e, view)->type, location);
    if (buffer_of(e, view)->type == p->type)
        return true;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a fixed target has syntax */
    report_error(e->diagnostics, location, "'%.*s' holds %s, but '%s' of '%s' is %s",
                 QUOTE(location), gk_types[buffer_of(e, view)->type].name, p->name, kernel->name,
                 gk_types[p->type].name);
    report_note(e->diagnostics, p->location, "the parameter is declared here");
    return false;
}

static bool convert_argument(struct elaborator *e, struct frame *frame, uint32_t i)
{
    struct actual *actual = &frame->actuals[i];
    return convert(e, actual->location, type_of(frame, i), frame->signature->formals[i].name->text,
                   &actual->value);
}

/* These wait until their types are known. */
static bool convert_generic_values(struct elaborator *e, struct frame *frame)
{
    bool ok = true;
    for (uint32_t i = 0; i < frame->signature->formal_count; i++)
        if (mode_of(frame, i) == MODE_VALUE && frame->actuals[i].given &&
            frame->signature->formals[i].type_parameter != NONE)
            ok &= convert_argument(e, frame, i);
    return ok;
}

static bool take_argument(struct elaborator *e, struct frame *frame, uint32_t i,
                          const struct expression *x)
{
    const struct formal *formal = &frame->signature->formals[i];
    struct actual *actual = &frame->actuals[i];
    enum parameter_mode mode = mode_of(frame, i);
    actual->location = &x->location;
    if (mode == MODE_VALUE) {
        actual->known = actual->given = true;
        if (formal->string)
            return evaluate_text(e, x, &actual->value);
        return evaluate(e, x, &actual->value) &&
               (formal->type_parameter != NONE || convert_argument(e, frame, i)) &&
               (!formal->dimension || require_constant(e, &x->location, &actual->value));
    }
    for (bool holds; x->kind == EXPR_CONDITIONAL && is_known_choice(e, x);
         x = holds ? x->second : x->third)
        if (!evaluate_condition(e, x->first, &holds))
            return false;
    if (is_null(e, x))
        return leave_out(e, frame, i, &x->location);
    struct view view;
    actual->placed = true;
    return evaluate_view(e, x, &view) && take_tensor(e, frame, i, &view, actual->location) &&
           (mode == MODE_IN || require_writable(e, &view, actual->location));
}

/* Which argument each formal is given, before any is evaluated. */
struct match {
    const struct expression *argument;
};

static bool take_type(struct elaborator *e, struct frame *frame, uint32_t i,
                      const struct expression *named)
{
    gkrt_type type;
    return evaluate_type(e, named->first, &type) &&
           bind_type(e, frame->signature->syntax, frame->types, i, type, &named->location);
}

static bool match_named(struct elaborator *e, struct frame *frame, const struct expression *x,
                        struct match *matches)
{
    const struct signature *signature = frame->signature;
    const char *name = x->word.name->text;
    uint32_t i = find_type_parameter(signature->syntax, x->word.name);
    if (i != NONE)
        return take_type(e, frame, i, x);
    i = find_formal(signature, x->word.name);
    if (i == NONE || frame->actuals[i].hidden) {
        struct suggestion suggestion = {.typed = name};
        for (uint32_t k = 0; k < signature->formal_count; k++)
            consider_name(&suggestion, signature->formals[k].name->text);
        return ERROR(e, &x->word.location, "'%s' has no parameter '%s'%s", signature->kernel->name,
                     name, suggestion_text(&suggestion));
    }
    if (mode_of(frame, i) == MODE_OUT || mode_of(frame, i) == MODE_SCRATCH)
        return ERROR(e, &x->word.location,
                     mode_of(frame, i) == MODE_OUT
                         ? "'%s' is an out parameter, and goes left of '='"
                         : "'%s' is scratch space, which gkc provides",
                     name);
    if (matches[i].argument)
        return ERROR(e, &x->word.location, "'%s' is given twice", name);
    matches[i].argument = x;
    return true;
}

/* A dimension that no input's shape gives may also be passed in its turn, if `generous`. */
static bool is_positional(const struct frame *frame, uint32_t i, bool generous)
{
    const struct formal *formal = &frame->signature->formals[i];
    if (mode_of(frame, i) != MODE_VALUE)
        return !frame->actuals[i].absent &&
               (mode_of(frame, i) == MODE_IN || mode_of(frame, i) == MODE_INOUT);
    return formal->syntax && !formal->syntax->value &&
           (!formal->dimension || (generous && !formal->given_by_shape));
}

static size_t count_open(const struct frame *frame, const struct match *matches, bool generous)
{
    size_t count = 0;
    for (uint32_t i = 0; i < frame->signature->formal_count; i++)
        count += !matches[i].argument && is_positional(frame, i, generous);
    return count;
}

/* Drops the last optional inputs, if that leaves just `given` to be passed in their turn. */
static void leave_out_inputs(struct frame *frame, const struct match *matches, size_t given)
{
    size_t open = count_open(frame, matches, false), optional = 0;
    for (uint32_t i = 0; i < frame->signature->formal_count; i++)
        optional += !matches[i].argument && is_positional(frame, i, false) && is_optional(frame, i);
    for (uint32_t i = frame->signature->formal_count; open > given && open - given <= optional;)
        if (!matches[--i].argument && is_positional(frame, i, false) && is_optional(frame, i)) {
            frame->actuals[i].absent = true;
            open--;
        }
}

static bool report_wrong_count(struct elaborator *e, const struct frame *frame,
                               const struct match *matches, size_t given)
{
    const struct kernel *kernel = frame->signature->kernel;
    size_t wanted = count_open(frame, matches, false);
    const char *list = "";
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (!matches[i].argument && is_positional(frame, i, false))
            list =
                pool_format(&e->module->context->pool, "%s%s%s%s", list, *list ? ", " : " (",
                            is_optional(frame, i) ? "optional " : "", kernel->parameters[i].name);
    report_error(e->diagnostics, &frame->call->location,
                 "'%s' takes %zu argument%s%s%s, but is given %zu", kernel->name, wanted,
                 plural(wanted), list, *list ? ")" : "", given);
    report_note(e->diagnostics, kernel->location,
                "it is declared here; gkc fills in dimensions, scratch "
                "and parameters with '='");
    return false;
}

static bool match_all(struct elaborator *e, struct frame *frame, struct match *matches)
{
    const struct expression *first = frame->call->items.first;
    size_t positional = 0;
    for (const struct expression *x = first; x; x = x->next) {
        if (x->kind == EXPR_NAMED && !match_named(e, frame, x, matches))
            return false;
        positional += x->kind != EXPR_NAMED;
    }
    leave_out_inputs(frame, matches, positional);
    bool generous = positional != count_open(frame, matches, false);
    if (positional != count_open(frame, matches, generous))
        return report_wrong_count(e, frame, matches, positional);
    bool ok = true;
    uint32_t next = 0;
    for (const struct expression *x = first; x; x = x->next) {
        if (x->kind == EXPR_NAMED) {
            uint32_t i = find_formal(frame->signature, x->word.name);
            ok &= i == NONE || take_argument(e, frame, i, x->first);
            continue;
        }
        while (matches[next].argument || !is_positional(frame, next, generous))
            next++;
        ok &= take_argument(e, frame, next++, x);
    }
    return ok;
}

static bool match_targets(struct elaborator *e, struct frame *frame, struct target *targets,
                          size_t count)
{
    const struct kernel *kernel = frame->signature->kernel;
    size_t results = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        results += mode_of(frame, i) == MODE_OUT;
    size_t kept = results;
    for (uint32_t i = kernel->parameter_count; kept > count && i-- > 0;)
        if (mode_of(frame, i) == MODE_OUT && is_optional(frame, i)) {
            frame->actuals[i].absent = true;
            kept--;
        }
    if (kept != count) {
        if (count == 1 && !targets->syntax)
            return ERROR(e, &frame->call->location,
                         "'%s' has %zu results, so it cannot be an argument", kernel->name,
                         results);
        report_error(e->diagnostics, &frame->call->location,
                     "'%s' has %zu out parameter%s, but %zu name%s left of '='", kernel->name,
                     results, plural(results), count, count == 1 ? " stands" : "s stand");
        report_note(e->diagnostics, kernel->location, "it is declared here");
        return false;
    }
    bool ok = true;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        if (mode_of(frame, i) != MODE_OUT || frame->actuals[i].absent)
            continue;
        if (targets->syntax && is_null(e, targets->syntax)) {
            ok &= leave_out(e, frame, i, &targets++->syntax->location);
            continue;
        }
        struct target *target = frame->actuals[i].target = targets++;
        if (target->syntax)
            frame->actuals[i].location = &target->syntax->location;
        if (!target->flexible)
            ok &= take_tensor(e, frame, i, &target->view, &target->syntax->location);
    }
    return ok;
}

/* A param from another file, declared after the kernel, cannot change what the kernel means. */
static bool is_param(struct elaborator *e, const struct signature *signature,
                     const struct name *name)
{
    const struct symbol *symbol = meaning_of(e, name)->symbol;
    while (symbol && symbol->depth > 0)
        symbol = symbol->shadowed;
    return symbol && symbol->kind == SYMBOL_PARAM &&
           (symbol->step < signature->step ||
            symbol->word->location.source == signature->syntax->location.source);
}

static void clear_actuals(struct elaborator *e, struct frame *frame)
{
    const struct signature *signature = frame->signature;
    for (uint32_t i = 0; i < signature->formal_count; i++) {
        frame->actuals[i].location = &frame->call->location;
        frame->actuals[i].hidden =
            !signature->formals[i].syntax && is_param(e, signature, signature->formals[i].name);
    }
}

bool match_views(struct elaborator *e, struct frame *frame,
                 const struct implementation *implementation, const struct view *operands,
                 struct target *target)
{
    clear_actuals(e, frame);
    for (const struct expression *x = implementation->flags; x; x = x->next) {
        struct actual *flag = &frame->actuals[find_formal(frame->signature, x->word.name)];
        flag->known = flag->given = true;
        flag->value = truth_value(true);
    }
    bool ok = match_targets(e, frame, target, 1);
    for (int i = 0; ok && i < 2; i++)
        ok = frame->actuals[implementation->formals[i]].placed =
            take_tensor(e, frame, implementation->formals[i], &operands[i], &frame->call->location);
    return ok && choose_instance(e, frame);
}

bool match_arguments(struct elaborator *e, struct frame *frame, struct target *targets,
                     size_t target_count)
{
    const struct signature *signature = frame->signature;
    clear_actuals(e, frame);
    struct match *matches = NEW_ARRAY(struct match, signature->formal_count);
    bool ok = match_targets(e, frame, targets, target_count) && match_all(e, frame, matches);
    free(matches);
    for (uint32_t i = 0; ok && i < signature->formal_count; i++) {
        follow_tensor(&frame->actuals[i].view);
        if (frame->actuals[i].target)
            follow_tensor(&frame->actuals[i].target->view);
    }
    return ok && choose_instance(e, frame) && convert_generic_values(e, frame);
}
