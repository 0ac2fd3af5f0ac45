/* The declarations `param`, `let`, `view` and `token`, and those of tensors and scalars. */
#include <inttypes.h>

#include "compiler/front/clauses.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/statements.h"
#include "compiler/front/targets.h"
#include "compiler/front/types.h"
#include "compiler/ir/scalar_ranges.h"

static bool divides_a_size(const struct expression *x)
{
    return x->kind == EXPR_BINARY && x->symbol == '/' && x->second->kind == EXPR_INTEGER &&
           x->first->kind == EXPR_CALL && is_word(x->first->word, "size");
}

/* A name holds one value: a half is rounded, as at the end of any statement, and a quotient of
 * integers is truncated. */
static bool settle_value(struct elaborator *e, const struct expression *x, struct value *value)
{
    value->quotient.is_size |= divides_a_size(x);
    return value->kind != VALUE_NUMBER ||
           (is_half(value->type) ? round_value(e->ir, &x->location, value->type, value)
                                 : name_quotient(e->ir, value));
}

/* Refuses a `let` or a `view` that looks like an update of an outer name. Python would carry the
 * new value to the next pass and out of the body, and gkc would not. */
static bool check_hiding(struct elaborator *e, const struct statement *s)
{
    const struct symbol *outer = find_read_in_body(e, s->name.name);
    bool is_number = is_number_symbol(outer);
    if (!outer || is_number != (s->kind == STATEMENT_LET))
        return true;
    report_error(e->diagnostics, &s->name.location,
                 "this hides the outer '%s', which this body reads, and does not change it as "
                 "Python would; choose another name, and in a loop work it out from the index",
                 s->name.name->text);
    if (is_number)
        note_changing_number(e, outer);
    return false;
}

static bool evaluate_named_view(struct elaborator *e, const struct expression *x, struct view *view)
{
    if (!evaluate_view(e, x, view) || !require_no_reshaping_copy(e, x, view))
        return false;
    view->may_be_copied &= !is_computed(e, x);
    return view->tensor || ERROR(e, &x->location,
                                 "a view names part of a tensor, by indices and by slices "
                                 "with no step; assign anything else with '='");
}

bool declare_name(struct elaborator *e, const struct statement *s)
{
    struct view view;
    struct value value;
    bool ok;
    if (s->kind == STATEMENT_VIEW)
        ok = evaluate_named_view(e, s->value, &view);
    else if (has_tensors(e, s->value))
        ok = ERROR(e, &s->value->location,
                   is_computed(e, s->value)
                       ? "this is a tensor; assign it with '=' alone"
                       : "this is a tensor; name it with 'view', or copy it with '='");
    else
        ok = evaluate(e, s->value, &value);
    if (s->kind == STATEMENT_PARAM)
        ok = ok && require_constant(e->ir, &s->value->location, &value) &&
             apply_define(e, s->name.name, &value);
    ok = ok && check_hiding(e, s) &&
         (s->kind == STATEMENT_VIEW || settle_value(e, s->value, &value));
    struct symbol *symbol = declare(e, &s->name);
    if (!symbol || !ok)
        return false;
    if (s->kind == STATEMENT_VIEW) {
        symbol->kind = SYMBOL_VIEW;
        symbol->view = view;
    } else {
        symbol->kind = s->kind == STATEMENT_PARAM ? SYMBOL_PARAM : SYMBOL_NUMBER;
        symbol->value = value;
    }
    return true;
}

static bool evaluate_declared_shape(struct elaborator *e, const struct statement *s, bool scalar,
                                    struct tensor_form *form)
{
    struct shape *shape = &form->shape;
    if (scalar)
        return s->shape.kind == SHAPE_NONE ||
               ERROR(e, &s->name.location,
                     "a scalar has no shape; declare an input for several values");
    if (s->shape.kind == SHAPE_LIKE) {
        struct view view;
        struct expression like = {EXPR_NAME, .location = s->shape.like.location,
                                  .word = s->shape.like};
        if (!evaluate_view(e, &like, &view))
            return false;
        *shape = view_shape(&view);
    } else if (s->shape.kind != SHAPE_LISTED) {
        return ERROR(e, &s->name.location,
                     "'%s' needs a shape, such as %s[4, 4], or %s[] for one "
                     "element",
                     form->name, form->name, form->name);
    } else if (s->shape.extents.count > GKRT_MAX_RANK)
        return ERROR(e, &s->name.location, "a tensor has at most %d axes", GKRT_MAX_RANK);
    for (const struct expression *x = s->shape.extents.first; x; x = x->next)
        if (!evaluate_extent(e, x, shape, shape->rank++))
            return false;
    const char *fault = shape_fault(form->type, shape);
    return !fault || ERROR(e, &s->name.location, "'%s' cannot be %s: %s", form->name,
                           shape_text(form->type, shape).text, fault);
}

static bool store_element(struct elaborator *e, const struct expression *x,
                          const struct tensor_form *form, unsigned char *to)
{
    struct value value;
    if (!evaluate_constant(e, x, &value) ||
        !convert_element(e->ir, &x->location, form->type, form->name, &value))
        return false;
    gk_store_number(value.number, form->type, to);
    return true;
}

/* A nested list has an item for each index of `axis`. A flat one has all `count` elements. */
static bool store_list(struct elaborator *e, const struct expression *list,
                       const struct tensor_form *form, uint32_t axis, int64_t count,
                       unsigned char *to)
{
    bool nested = list->items.first && list->items.first->kind == EXPR_LIST;
    if (nested && axis + 1 >= form->shape.rank)
        return ERROR(e, &list->items.first->location,
                     "this list is nested deeper than '%s', which is %s", form->name,
                     shape_text(form->type, &form->shape).text);
    int64_t wanted = nested ? form->shape.extents[axis] : count;
    if ((int64_t)list->items.count != wanted)
        return ERROR(e, &list->location,
                     "this list has %zu item%s, but '%s' is %s and needs %" PRId64,
                     list->items.count, plural(list->items.count), form->name,
                     shape_text(form->type, &form->shape).text, wanted);
    for (const struct expression *item = list->items.first; item; item = item->next) {
        if (nested && item->kind != EXPR_LIST)
            return ERROR(e, &item->location, "expected a list, like the one before it");
        if (!(nested ? store_list(e, item, form, axis + 1, count / wanted, to)
                     : store_element(e, item, form, to)))
            return false;
        to += count / wanted * gk_types[form->type].size;
    }
    return true;
}

static const void *evaluate_contents(struct elaborator *e, const struct expression *x,
                                     const struct tensor_form *form)
{
    size_t count = (size_t)element_count(&form->shape), width = gk_types[form->type].size;
    if (x && e->progress.literal_bytes + count * width > MAX_LITERAL_BYTES) {
        report_error(e->diagnostics, &x->location,
                     "constants over 1 GiB in all must come from file(...)");
        return NULL;
    }
    e->progress.literal_bytes += count * width;
    unsigned char *data = pool_allocate(e->pool, MAX(count, 1), width);
    if (x && x->kind == EXPR_LIST)
        return store_list(e, x, form, 0, (int64_t)count, data) ? data : NULL;
    if (x && !store_element(e, x, form, data))
        return NULL;
    for (size_t i = 1; i < count; i++)
        memcpy(data + i * width, data, width);
    return data;
}

/* The application finds these by name, so the name is unique whatever its scope. */
static bool claim_tensor_name(struct elaborator *e, const struct statement *s,
                              struct buffer *buffer)
{
    struct name_binding *binding = binding_of(e, s->name.name);
    const struct location **claimed = &binding->tensor;
    if (is_in_loop_or_branch(e) || e->expansion) {
        buffer->name = pool_format(e->pool, "%s.%u", buffer->name, binding->constants++);
        return buffer->kind == GKRT_KIND_CONST ||
               ERROR(e, &s->qualifier.location,
                     "'%s' cannot be declared in a loop or a def; only 'temp' and 'const' can",
                     s->qualifier.name->text);
    }
    if (*claimed)
        return ERROR(e, &s->name.location, "'%s' is already defined", s->name.name->text) ||
               NOTE(e, *claimed, "it is defined here");
    *claimed = &s->name.location;
    return true;
}

static bool describe_tensor(struct elaborator *e, const struct statement *s, struct buffer *buffer,
                            struct tensor_form *form)
{
    bool has_contents = buffer->kind == GKRT_KIND_CONST || buffer->kind == GKRT_KIND_SCALAR;
    bool has_origin = has_contents && s->value && names_origin(e, s->value);
    if ((buffer->kind != KIND_TEMP && !claim_tensor_name(e, s, buffer)) ||
        !resolve_type(e, &s->type, &form->type) ||
        !((has_origin && buffer->kind == GKRT_KIND_CONST && s->shape.kind == SHAPE_ANY) ||
          evaluate_declared_shape(e, s, buffer->kind == GKRT_KIND_SCALAR, form)))
        return false;
    if (buffer->kind == GKRT_KIND_CONST && varying_axes(&form->shape))
        return ERROR(e, &s->name.location,
                     "'%s' would be %s, but a const has one shape; declare its largest, and use "
                     "a view such as '%s[:n]'",
                     form->name, shape_text(form->type, &form->shape).text, form->name);
    buffer->type = (uint8_t)form->type;
    buffer->has_home = s->place.kind.name != NULL;
    if (buffer->has_home && !evaluate_place(e, &s->place, &buffer->place))
        return false;
    if (s->value && !has_contents)
        return ERROR(e, &s->value->location, "only a const or a scalar is declared with a value");
    if (!s->value && buffer->kind == GKRT_KIND_CONST)
        return ERROR(
            e, &s->name.location,
            "a const needs a value: a list, a number, file(...), external(...) or supplied");
    if (has_origin)
        return evaluate_origin(e, s, form, buffer);
    return !has_contents || (buffer->data = evaluate_contents(e, s->value, form));
}

/* For `scalar i32 n in 1..9`, before the scalar is added. */
static bool limit_scalar(struct elaborator *e, const struct statement *s, struct buffer *scalar,
                         struct interval *bounds)
{
    const struct expression *lo = s->targets.first, *hi = s->targets.last;
    int64_t least, end;
    unsigned char bytes[GK_MAX_ELEMENT_SIZE];
    if (scalar->kind != GKRT_KIND_SCALAR || !gk_is_integral(scalar->type))
        return ERROR(e, &lo->location, "only an integer scalar has a range");
    if (!evaluate_integer(e, lo, &least) || !evaluate_integer(e, hi, &end))
        return false;
    if (least >= end)
        return ERROR(e, &hi->location, "this range is empty; its upper bound is excluded");
    if (gk_store_number(gk_integer(end - 1), scalar->type, bytes) ||
        gk_store_number(gk_integer(least), scalar->type, bytes))
        return ERROR(e, &lo->location, "this range does not fit '%s', which is %s", scalar->name,
                     gk_types[scalar->type].name);
    if (!s->value)
        scalar->data = pool_copy(e->pool, bytes, gk_types[scalar->type].size);
    struct gk_number first = gk_load_number(scalar->type, scalar->data);
    if (s->value && (first.kind != GK_INTEGER || first.integer < least || first.integer >= end))
        return ERROR(e, &s->value->location,
                     "this is outside the range of '%s', which is %" PRId64 " to %" PRId64,
                     scalar->name, least, end - 1);
    *bounds = (struct interval){least, end - 1};
    POOL_PUSH(e->pool, e->module->context->scalar_bounds,
              (struct scalar_bound){e->module->tensor_count, least, end - 1, s->value != NULL});
    return true;
}

bool declare_tensor(struct elaborator *e, const struct statement *s)
{
    struct tensor_form form = {.name = s->name.name->text};
    struct buffer buffer = {.name = form.name, .location = &s->name.location};
    buffer.kind = (uint8_t)choose_word(e, &s->qualifier, kind_names, "a kind of tensor");
    buffer.block = e->ir->block;
    struct interval bounds;
    bool ok = describe_tensor(e, s, &buffer, &form) &&
              (!s->targets.first || limit_scalar(e, s, &buffer, &bounds));
    struct symbol *symbol = declare(e, &s->name);
    if (!symbol || !ok)
        return false;
    bool may_repeat =
        (is_in_loop_or_branch(e) || e->expansion) && buffer.origin && buffer.origin->stored;
    uint32_t index = may_repeat ? add_shared_constant(e, buffer, &form.shape)
                                : add_buffer(e->module, buffer, &form.shape);
    if (buffer.kind == GKRT_KIND_SCALAR) {
        struct gk_number planned = s->targets.first && !s->value
                                       ? gk_integer(bounds.most)
                                       : gk_load_number(form.type, buffer.data);
        apply_setting(e, s->name.name, form.type, s->targets.first ? &bounds : NULL, &planned);
        uint32_t scalar = add_scalar(e->module, &e->module->buffers.items[index],
                                     s->targets.first ? &bounds : NULL, planned);
        if (s->targets.first)
            run_size_of(e->module, scalar, form.name); /* so that messages call it that */
        symbol->kind = SYMBOL_NUMBER;
        symbol->value = (struct value){.expression = scalar, .number = planned};
        set_type(&symbol->value, form.type, class_of(form.type) == COMPLEXES ? STRONG : DECLARED);
        return true;
    }
    symbol->kind = SYMBOL_TENSOR;
    symbol->tensor = new_declared_tensor(e->ir, index);
    return true;
}

/* A token is state with no elements, so it orders its uses within a run and between runs. */
bool declare_token(struct elaborator *e, const struct statement *s)
{
    struct buffer buffer = {.name = s->name.name->text,
                            .location = &s->name.location,
                            .kind = GKRT_KIND_STATE,
                            .type = GKRT_U8,
                            .is_token = true,
                            .block = e->ir->block};
    bool ok = is_in_loop_or_branch(e) || e->expansion
                  ? ERROR(e, &s->location, "a token cannot be declared in a loop or a def")
                  : claim_tensor_name(e, s, &buffer);
    struct symbol *symbol = declare(e, &s->name);
    if (!symbol || !ok)
        return false;
    symbol->kind = SYMBOL_TENSOR;
    symbol->tensor =
        new_declared_tensor(e->ir, add_buffer(e->module, buffer, &(struct shape){.rank = 1}));
    return true;
}
