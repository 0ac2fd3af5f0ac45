/* Matches what a call says to its kernel's parameters: targets to the `out`s, named arguments by
 * name, and the others in order. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/products.h"

static bool take_tensor(struct elaborator *e, struct call *call, uint32_t i,
                        const struct view *view, const struct location *location)
{
    const struct kernel *kernel = call->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    struct actual *actual = &call->actuals[i];
    actual->view = *view;
    actual->shape = view_shape(view);
    actual->known = actual->given = true;
    actual->accesses_before = e->module->accesses.count;
    if (call->signature->formals[i].open_type)
        kernel->parameters[i].type = view_type(e->ir, view);
    uint32_t generic = call->signature->formals[i].type_parameter;
    if (generic != NONE)
        return bind_type(e, call->signature->syntax, call->types, generic, view_type(e->ir, view),
                         location);
    if (view_type(e->ir, view) == p->type)
        return true;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a fixed target has syntax */
    return ERROR(e, location, "'%.*s' holds %s, but '%s' of '%s' is %s", QUOTE(location),
                 gk_types[view_type(e->ir, view)].name, p->name, kernel->name,
                 gk_types[p->type].name) ||
           NOTE(e, p->location, "the parameter is declared here");
}

static bool convert_argument(struct elaborator *e, struct call *call, uint32_t i)
{
    struct actual *actual = &call->actuals[i];
    if (actual->is_loaded)
        return convert_loaded(e, call, i);
    return convert(e->ir, actual->location, type_of(call, i),
                   call->signature->formals[i].name->text, &actual->value) &&
           load_function_of_index(e, call, i);
}

/* A value whose type is a type parameter can be converted only once all arguments are matched. */
static bool convert_generic_values(struct elaborator *e, struct call *call)
{
    bool ok = true;
    for (uint32_t i = 0; i < call->signature->formal_count; i++)
        if (mode_of(call, i) == MODE_VALUE && call->actuals[i].given &&
            call->signature->formals[i].type_parameter != NONE)
            ok &= convert_argument(e, call, i);
    return ok;
}

/* A vector with gaps has been cut out along a later axis, which then comes back. */
static void make_column(struct ir_builder *ir, struct view *vector)
{
    struct shape shape = view_shape(vector);
    fix_axis(&shape, shape.rank++, 1);
    if (is_contiguous(ir, vector))
        reshape_view(ir, vector, &shape);
    else
        vector->axes[vector->rank++] = (uint8_t)(vector->axes[0] + 1);
}

static bool take_argument(struct elaborator *e, struct call *call, uint32_t i,
                          const struct expression *x)
{
    const struct formal *formal = &call->signature->formals[i];
    struct actual *actual = &call->actuals[i];
    enum parameter_mode mode = mode_of(call, i);
    actual->location = &x->location;
    if (mode == MODE_VALUE) {
        actual->known = actual->given = true;
        if (formal->string)
            return evaluate_text(e, x, &actual->value);
        return (!formal->dimension && has_tensors(e, x) ? take_loaded(e, call, i, x, NULL)
                                                        : evaluate(e, x, &actual->value)) &&
               (formal->type_parameter != NONE || convert_argument(e, call, i));
    }
    for (bool holds; x->kind == EXPR_CONDITIONAL && is_known_choice(e, x);
         x = holds ? x->second : x->third)
        if (!evaluate_condition(e, x->first, &holds))
            return false;
    if (is_null(e, x))
        return leave_out(e, call, i, &x->location);
    struct view view;
    actual->has_view = true;
    if (x->kind == EXPR_LIST && call->signature->kernel->parameters[i].passed_as == AS_POINTERS) {
        struct shape shape;
        bool ok = evaluate_list(e, call, i, x, &shape) &&
                  take_tensor(e, call, i, &actual->view, &x->items.first->location);
        actual->shape = shape;
        return ok;
    }
    if (!evaluate_view(e, x, &view))
        return false;
    if (formal->takes_vector && view.rank == 1)
        make_column(e->ir, &view);
    return take_tensor(e, call, i, &view, actual->location) &&
           (mode == MODE_IN || require_writable(e, &view, actual->location));
}

/* An array or a vector is given as a whole. */
static bool take_members(struct elaborator *e, struct call *call, uint32_t i,
                         const struct expression *x)
{
    const struct parameter_syntax *p = call->signature->formals[i].syntax;
    if (!p || !p->group)
        return take_argument(e, call, i, x);
    member_list members = {0};
    bool ok = list_members_of(e, p, x, &members);
    for (uint32_t k = 0; ok && k < members.count; k++)
        ok = take_argument(e, call, i + k, members.items[k]);
    free(members.items);
    return ok;
}

/* The caller's names may be private where the callee's are not, or the other way round. */
static const struct name *callees_name(struct elaborator *e, const struct call *call,
                                       const struct expression *named)
{
    const char *text = named->word.name->text;
    return intern_name_as(e->syntax, text, strlen(text),
                          call->signature->syntax->name.name->is_private);
}

static uint32_t find_named(const struct signature *signature, const struct name *name)
{
    for (uint32_t i = 0; i < signature->kernel->parameter_count; i++)
        if (signature->formals[i].syntax->group == name)
            return i;
    return find_formal(signature, name);
}

bool give_argument(struct elaborator *e, struct call *call, uint32_t i, const struct expression *x,
                   const struct view *view)
{
    if (!view)
        return take_argument(e, call, i, x);
    if (mode_of(call, i) == MODE_VALUE)
        return take_loaded(e, call, i, x, view) && convert_argument(e, call, i);
    call->actuals[i].has_view = !call->actuals[i].target;
    return take_tensor(e, call, i, view, &x->location);
}

/* Checks a named argument, and marks its actual. None is evaluated yet, except for a type. */
static bool match_named(struct elaborator *e, struct call *call, const struct expression *x)
{
    const struct signature *signature = call->signature;
    const char *name = x->word.name->text;
    uint32_t i = find_type_parameter(signature->syntax, callees_name(e, call, x));
    gkrt_type type;
    if (i != NONE)
        return evaluate_type(e, x->first, &type) &&
               bind_type(e, signature->syntax, call->types, i, type, &x->location);
    i = find_named(signature, callees_name(e, call, x));
    if (i == NONE || call->actuals[i].hidden) {
        struct suggestion suggestion = {.typed = name};
        for (uint32_t k = 0; k < signature->formal_count; k++)
            consider_name(&suggestion, signature->formals[k].name->text);
        return ERROR(e, &x->word.location, "'%s' has no parameter '%s'%s", signature->kernel->name,
                     name, suggestion_text(&suggestion));
    }
    if (mode_of(call, i) == MODE_OUT || mode_of(call, i) == MODE_SCRATCH)
        return ERROR(e, &x->word.location,
                     mode_of(call, i) == MODE_OUT ? "'%s' is an out parameter, and goes left of '='"
                                                  : "'%s' is scratch space, which gkc provides",
                     name);
    if (call->actuals[i].named)
        return ERROR(e, &x->word.location, "'%s' is given twice", name);
    call->actuals[i].named = true;
    return true;
}

/* Whether the formal is passed by position. With `generous`, so is a dimension that no input's
 * shape gives. */
static bool is_positional(const struct call *call, uint32_t i, bool generous)
{
    const struct formal *formal = &call->signature->formals[i];
    if (call->actuals[i].named || call->actuals[i].absent)
        return false;
    if (mode_of(call, i) != MODE_VALUE)
        return mode_of(call, i) == MODE_IN || mode_of(call, i) == MODE_INOUT;
    return formal->syntax && !formal->syntax->value &&
           !(formal->syntax->group && !formal->syntax->group_size) &&
           (!formal->dimension || (generous && !formal->given_by_shape));
}

static size_t count_open(const struct call *call, bool generous)
{
    size_t count = 0;
    for (uint32_t i = 0; i < call->signature->formal_count; i++)
        count += is_positional(call, i, generous);
    return count;
}

/* Leaves out the last optional inputs, if exactly `given` positional formals then remain. */
static void leave_out_inputs(struct call *call, size_t given)
{
    size_t open = count_open(call, false), optional = 0;
    for (uint32_t i = 0; i < call->signature->formal_count; i++)
        optional += is_positional(call, i, false) && is_optional(call, i);
    for (uint32_t i = call->signature->formal_count; open > given && open - given <= optional;)
        if (is_positional(call, --i, false) && is_optional(call, i)) {
            call->actuals[i].absent = true;
            open--;
        }
}

static bool report_wrong_count(struct elaborator *e, const struct call *call, size_t given)
{
    const struct kernel *kernel = call->signature->kernel;
    size_t wanted = count_open(call, false);
    const char *list = "";
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (is_positional(call, i, false))
            list = pool_format(e->pool, "%s%s%s%s", list, *list ? ", " : " (",
                               is_optional(call, i) ? "optional " : "",
                               call->signature->formals[i].syntax->group
                                   ? call->signature->formals[i].syntax->group->text
                                   : kernel->parameters[i].name);
    return ERROR(e, &call->syntax->location, "'%s' takes %zu argument%s%s%s, but is given %zu",
                 kernel->name, wanted, plural(wanted), list, *list ? ")" : "", given) ||
           NOTE(e, kernel->location,
                "it is declared here; gkc fills in dimensions, scratch "
                "and parameters with '='");
}

static bool match_all(struct elaborator *e, struct call *call)
{
    const struct expression *first = call->syntax->items.first;
    size_t positional = 0;
    for (const struct expression *x = first; x; x = x->next) {
        if (x->kind == EXPR_NAMED && !match_named(e, call, x))
            return false;
        positional += x->kind != EXPR_NAMED;
    }
    leave_out_inputs(call, positional);
    bool generous = positional != count_open(call, false);
    if (positional != count_open(call, generous))
        return report_wrong_count(e, call, positional);
    bool ok = true;
    uint32_t next = 0;
    for (const struct expression *x = first; x; x = x->next) {
        if (x->kind == EXPR_NAMED) {
            uint32_t i = find_named(call->signature, callees_name(e, call, x));
            ok &= i == NONE || take_members(e, call, i, x->first);
            continue;
        }
        while (!is_positional(call, next, generous))
            next++;
        ok &= take_members(e, call, next++, x);
    }
    return ok;
}

static bool match_targets(struct elaborator *e, struct call *call, struct target *targets,
                          size_t count)
{
    const struct kernel *kernel = call->signature->kernel;
    size_t results = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        results += mode_of(call, i) == MODE_OUT;
    size_t kept = results;
    for (uint32_t i = kernel->parameter_count; kept > count && i-- > 0;)
        if (mode_of(call, i) == MODE_OUT && is_optional(call, i)) {
            call->actuals[i].absent = true;
            kept--;
        }
    if (kept != count) {
        if (count == 1 && !targets->syntax)
            return ERROR(e, &call->syntax->location,
                         "'%s' has %zu results, so it cannot be an argument", kernel->name,
                         results);
        return ERROR(e, &call->syntax->location,
                     "'%s' has %zu out parameter%s, but %zu name%s left of '='", kernel->name,
                     results, plural(results), count, count == 1 ? " stands" : "s stand") ||
               NOTE(e, kernel->location, "it is declared here");
    }
    bool ok = true;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        if (mode_of(call, i) != MODE_OUT || call->actuals[i].absent)
            continue;
        if (targets->syntax && is_null(e, targets->syntax)) {
            ok &= leave_out(e, call, i, &targets++->syntax->location);
            continue;
        }
        struct target *target = call->actuals[i].target = targets++;
        if (target->syntax)
            call->actuals[i].location = &target->syntax->location;
        if (!target->flexible)
            ok &= take_tensor(e, call, i, &target->view, &target->syntax->location);
    }
    return ok;
}

/* A param from another file, declared after the kernel, cannot change what the kernel means. */
static bool is_param(struct elaborator *e, const struct signature *signature,
                     const struct name *name)
{
    const struct symbol *symbol = binding_of(e, name)->symbol;
    while (symbol && symbol->depth > 0)
        symbol = symbol->shadowed;
    return symbol && symbol->kind == SYMBOL_PARAM &&
           (symbol->step < signature->step ||
            symbol->word->location.source == signature->syntax->location.source);
}

static void clear_actuals(struct elaborator *e, struct call *call)
{
    const struct signature *signature = call->signature;
    for (uint32_t i = 0; i < signature->formal_count; i++) {
        call->actuals[i].location = &call->syntax->location;
        call->actuals[i].hidden =
            !signature->formals[i].syntax && is_param(e, signature, signature->formals[i].name);
    }
}

bool match_views(struct elaborator *e, struct call *call,
                 const struct implementation *implementation, const struct view *operands,
                 struct target *target)
{
    clear_actuals(e, call);
    for (const struct expression *x = implementation->flags; x; x = x->next) {
        struct actual *flag = &call->actuals[find_formal(call->signature, x->word.name)];
        flag->known = flag->given = true;
        flag->value = truth_value(true);
    }
    bool ok = match_targets(e, call, target, 1);
    for (int i = 0; ok && i < 2; i++)
        ok = call->actuals[implementation->formals[i]].has_view =
            take_tensor(e, call, implementation->formals[i], &operands[i], &call->syntax->location);
    return ok && specialise(e, call);
}

/* An inline reshape stands for a value, but is a view, which would show the change. */
static bool check_unchanged(struct elaborator *e, const struct actual *actual)
{
    for (size_t i = actual->accesses_before;
         actual->view.may_be_copied && i < e->module->accesses.count; i++) {
        const struct access *access = &e->module->accesses.items[i];
        if (writes_buffer(access) && access->buffer == actual->view.buffer && actual->view.tensor)
            return ERROR(e, actual->location,
                         "a later argument changes what '%.*s' shows; pass a copy(...) of it",
                         QUOTE(actual->location));
    }
    return true;
}

bool match_arguments(struct elaborator *e, struct call *call, struct target *targets,
                     size_t target_count)
{
    clear_actuals(e, call);
    bool ok = match_targets(e, call, targets, target_count) && match_all(e, call);
    for (uint32_t i = 0; ok && i < call->signature->formal_count; i++) {
        ok = mode_of(call, i) != MODE_IN || check_unchanged(e, &call->actuals[i]);
        follow_tensor(&call->actuals[i].view);
        EACH(entry, call->actuals[i].further)
            follow_tensor(entry);
        if (call->actuals[i].target)
            follow_tensor(&call->actuals[i].target->view);
    }
    return ok && specialise(e, call) && convert_generic_values(e, call);
}
