/* Assignments. The right side decides whether one is a kernel call, a copy, a fill or an array
 * expression. */
#include "compiler/front/aliases.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/implicit.h"
#include "compiler/front/masks.h"
#include "compiler/front/routines.h"
#include "compiler/front/statements.h"

/* `copy(x)` of a view needs no kernel. */
static const struct expression *find_source(struct elaborator *e, const struct expression *x)
{
    bool is_copy = is_builtin_call(e, x, "copy") && x->items.count == 1;
    const struct expression *item = x->items.first;
    return is_copy && (item->kind == EXPR_NAME || item->kind == EXPR_INDEX) &&
                   has_tensors(e, item) && !is_computed(e, item)
               ? item
               : x;
}

static const char *advise_on_lower_kind(const struct array *value)
{
    const struct location *location = value->location;
    if (class_of(value->type) == COMPLEXES)
        return "take real(...) or abs(...)";
    return memchr(location->source->text + location->offset, '/', location->length)
               ? "cast it if that is meant, or write a // b for a whole quotient"
               : "cast it if that is meant";
}

bool fit_to_target(struct elaborator *e, struct array *value, const struct array *to)
{
    if (value->term && class_of(value->type) > class_of(to->type))
        return ERROR(e, value->location, "this is %s, and '%.*s' is %s; %s",
                     gk_types[value->type].name, QUOTE(to->location), gk_types[to->type].name,
                     advise_on_lower_kind(value));
    if (!broadcasts_to(e->ir, &value->shape, &to->shape))
        return ERROR(e, value->location,
                     "this is %s, which does not broadcast to '%.*s', which is %s",
                     shape_text(value->type, &value->shape).text, QUOTE(to->location),
                     shape_text(to->type, &to->shape).text);
    settle_open_ends(e, value->location, &value->shape, to->location, &to->shape);
    return adopt_type(e->ir, value, to->type) && promote_array(e->ir, value, to->type) &&
           broadcast_array(e->ir, value, &to->shape);
}

static bool copy_view(struct elaborator *e, const struct statement *s, struct target *target,
                      struct view from)
{
    const struct location *source = &s->value->location;
    gkrt_type type = view_type(e->ir, &from);
    struct shape shape = view_shape(&from);
    if (!prepare_target(e, target, type, &shape, true))
        return false;
    if (views_overlap(e->ir, &target->view, &from)) {
        const char *name = pool_format(e->pool, "%s.copy", buffer_of(e->ir, &from)->name);
        struct view between = new_temporary(e->ir, name, source, type, &shape);
        emit_copy(e->ir, &between, &from, &s->location, source)->implied = true;
        from = between;
    }
    emit_copy(e->ir, &target->view, &from, &s->location, source);
    return true;
}

static bool store_value(struct elaborator *e, const struct statement *s, struct target *target,
                        struct array value)
{
    struct array to;
    if (target->flexible && !s->updates) {
        if (!settle_number(e->ir, &value) || !narrow_array(e->ir, &value))
            return false;
    } else {
        to = array_of_view(e->ir, &target->view, &target->syntax->location);
        /* As in NumPy, an update keeps the target's type; and a number only fills it. */
        bool replaces = !s->updates && !value.is_of_numbers;
        if ((replaces &&
             !check_pinned(e, target, named_type(&value), &value.shape, value.location)) ||
            !fit_to_target(e, &value, &to))
            return false;
    }
    /* A reshape that needs no conversion and no broadcast needs no kernel either. */
    const struct view *from = may_be_view(e, s->value) ? view_of_array(e->ir, &value) : NULL;
    if (from && !from->is_computed)
        return copy_view(e, s, target, *from);
    if (!check_array_shape(e->ir, value.location, &value.shape) ||
        !prepare_target(e, target, value.type, &value.shape, true))
        return false;
    to = array_of_view(e->ir, &target->view, &target->syntax->location);
    return store_array(e->ir, &value, &to, &s->location);
}

/* These forms may write straight to the target. */
static bool evaluate_for(struct elaborator *e, const struct expression *x, struct target *target,
                         struct array *value)
{
    if (is_product(e, x))
        return evaluate_product(e, x, target, value);
    if (x->kind == EXPR_INDEX && is_pair_call(e, x->first))
        return choose_from_pair(e, x, target, value);
    return is_routine_call(e, x) ? call_routine(e, x, target, value) : evaluate_array(e, x, value);
}

static bool assign_to_view(struct elaborator *e, const struct statement *s, struct target *target)
{
    struct array value;
    return evaluate_for(e, s->value, target, &value) &&
           (target->is_written || store_value(e, s, target, value));
}

/* It is no mistake to use only one of the two. */
static bool assign_pair(struct elaborator *e, const struct statement *s, struct target *targets)
{
    struct array values[2];
    begin_expression(e);
    bool ok = evaluate_pair(e, s->value, targets, values);
    size_t first = count_ops(e->ir);
    for (int i = 0; ok && i < 2; i++)
        ok = targets[i].is_written || store_value(e, s, &targets[i], values[i]);
    for (size_t i = first; i < count_ops(e->ir); i++)
        current_block(e->ir)->ops.items[i].implied = true;
    return end_expression(e, ok);
}

static bool assign_with_steps(struct elaborator *e, const struct statement *s)
{
    const struct expression *x = s->targets.first;
    struct array value, to;
    if (!evaluate_array(e, s->value, &value) || !evaluate_array(e, x, &to) ||
        !settle_number(e->ir, &to))
        return false;
    if (!to.term->view || is_gather(&to.term->node))
        return ERROR(
            e, &x->location,
            "a tensor that chooses what is written must be in the last brackets of the target");
    return require_writable(e, to.term->view, &x->location) &&
           require_no_slice_copy(e->aliases, to.term->view, &x->location) &&
           fit_to_target(e, &value, &to) && store_array(e->ir, &value, &to, &s->location);
}

/* `target` is NULL if the left side is no plain view, as when it has a step. */
static bool assign_array(struct elaborator *e, const struct statement *s, struct target *target)
{
    begin_expression(e);
    return end_expression(e, target ? assign_to_view(e, s, target) : assign_with_steps(e, s));
}

static bool assign_copy(struct elaborator *e, const struct statement *s, struct target *target)
{
    const struct location *source = &s->value->location;
    struct view from;
    if (!evaluate_view(e, find_source(e, s->value), &from))
        return false;
    gkrt_type type = view_type(e->ir, &from);
    struct shape shape = view_shape(&from);
    if (!target->flexible) {
        gkrt_type wanted_type = view_type(e->ir, &target->view);
        struct shape wanted = view_shape(&target->view);
        settle_open_ends(e, source, &shape, &target->syntax->location, &wanted);
        if (type == wanted_type && !same_shape(&shape, &wanted) &&
            broadcasts_to(e->ir, &shape, &wanted))
            return assign_array(e, s, target);
        if (!check_pinned(e, target, type, &shape, source))
            return false;
        if (type != wanted_type || !same_shape(&shape, &wanted))
            return ERROR(e, source, "cannot copy '%.*s', which is %s, to '%.*s', which is %s%s",
                         QUOTE(source), shape_text(type, &shape).text,
                         QUOTE(&target->syntax->location), shape_text(wanted_type, &wanted).text,
                         type == wanted_type
                             ? ""
                             : pool_format(e->pool, "; cast it, as in '%s(%.*s)'",
                                           gk_types[wanted_type].name, QUOTE(source)));
    }
    return copy_view(e, s, target, from);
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
    if (is_function_of_index(e->ir, &value) && !target->flexible)
        return assign_array(e, s, target);
    const char *name = buffer_of(e->ir, &target->view)->name;
    gkrt_type type = view_type(e->ir, &target->view);
    struct shape shape = view_shape(&target->view);
    if (!convert_element(e->ir, &s->value->location, type, name, &value) ||
        !prepare_target(e, target, type, &shape, true))
        return false;
    emit_fill(e->ir, &target->view, expression_of(e->ir, &value), &s->location);
    return true;
}

/* A target must lead to a name, through indices and the functions that make views. */
static bool check_target_form(struct elaborator *e, const struct expression *target)
{
    const struct expression *x = target;
    while (x->kind == EXPR_INDEX || (is_view_function(e, x) && x->items.first))
        x = x->kind == EXPR_INDEX ? x->first : x->items.first;
    return x->kind == EXPR_NAME ||
           ERROR(e, &target->location,
                 "only a tensor can be assigned to, perhaps indexed, reshaped or reinterpreted");
}

static bool assign(struct elaborator *e, const struct statement *s, struct target *targets)
{
    size_t count = 0;
    if (s->targets.count == 0 && is_implicit_call(e, s->value))
        return call_implicitly(e, s->value);
    if (s->targets.count == 0 && is_builtin_call(e, s->value, "add_at"))
        return call_add_at(e, s->value);
    for (const struct expression *x = s->targets.first; x; x = x->next)
        if (!check_target_form(e, x))
            return false;
    if (s->targets.count == 1 && find_tensor_index(e, s->targets.first))
        return assign_through_tensor(e, s);
    if (s->targets.count == 1 && !may_be_view(e, s->targets.first))
        return assign_array(e, s, NULL);
    for (const struct expression *x = s->targets.first; x; x = x->next) {
        struct target *target = &targets[count++];
        if (!evaluate_target(e, x, target) || !begin_assignment(e, s, target))
            return false;
    }
    if (is_kernel_call(e, s->value))
        return call_kernel(e, s->value, targets, count);
    if (count == 2 && is_pair_call(e, s->value))
        return assign_pair(e, s, targets);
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
