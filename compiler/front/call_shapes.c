/* Infers a call's dimensions from the shapes of its arguments and declared targets. It goes over
 * the parameters until nothing new is learnt, and then checks every argument against the result. */
#include <inttypes.h>

#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

uint32_t find_actual(const struct elaborator *e, const struct name *name)
{
    uint32_t i = e->call ? find_formal(e->call->signature, name) : NONE;
    return i != NONE && e->call->actuals[i].hidden ? NONE : i;
}

bool report_not_known(struct elaborator *e, uint32_t actual)
{
    struct call *call = e->call;
    const struct formal *formal = &call->signature->formals[actual];
    const char *name = formal->name->text, *kernel = call->signature->kernel->name;

    if (call->tentative)
        return false;
    if (call->actuals[actual].absent)
        return ERROR(e, &call->syntax->location,
                     "'%s' is left out, but this call of '%s' needs its shape", name, kernel);
    if (mode_of(call, actual) != MODE_VALUE)
        return ERROR(e, &call->syntax->location,
                     "nothing gives the shape of '%s' in this call of '%s'; "
                     "declare the target",
                     name, kernel);
    if (formal->syntax && formal->syntax->value)
        return ERROR(e, &formal->syntax->location, "the value of '%s' depends on itself", name);
    return ERROR(e, &call->syntax->location,
                 "nothing gives the dimension '%s' in this call of '%s'; "
                 "pass it by name (%s=...) or declare the target",
                 name, kernel, name);
}

/* Solves `x == wanted` for the one unknown dimension in a sum, a difference or a product. */
static bool solve(struct elaborator *e, const struct expression *x, struct value wanted)
{
    if (x->kind == EXPR_NAME) {
        uint32_t i = find_actual(e, x->word.name);
        const struct formal *formal = i == NONE ? NULL : &e->call->signature->formals[i];
        if (!formal || !formal->dimension || e->call->actuals[i].known ||
            (formal->syntax && formal->syntax->value))
            return false;
        wanted.number.integer = MAX(wanted.number.integer, 0);
        e->call->actuals[i].value = wanted;
        return e->call->actuals[i].known = true;
    }
    if (x->kind != EXPR_BINARY)
        return false;
    struct value known, rest;
    bool left_known = evaluate_number(e, x->first, &known);
    if ((!left_known && !evaluate_number(e, x->second, &known)) || known.real)
        return false;
    bool scales = x->symbol == '*' && known.expression == NONE && known.number.integer > 0;
    enum gkp_operator inverse = scales                            ? GKP_DIVIDE
                                : x->symbol == '-' && !left_known ? GKP_ADD
                                                                  : GKP_SUBTRACT;
    bool is_reversed = x->symbol == '-' && left_known;
    struct ir_builder quiet = new_ir_builder(e->module, SILENTLY);
    return (scales || x->symbol == '+' || x->symbol == '-') &&
           combine(&quiet, &x->location, inverse, is_reversed ? known : wanted,
                   is_reversed ? wanted : known, &rest) &&
           solve(e, left_known ? x->second : x->first, rest);
}

/* The shape that the signature gives parameter `i`. */
static bool evaluate_shape(struct elaborator *e, uint32_t i, struct shape *shape)
{
    const struct shape_syntax *syntax = &e->call->signature->formals[i].syntax->shape;
    if (syntax->kind != SHAPE_LISTED) {
        uint32_t model = syntax->kind == SHAPE_LIKE ? find_actual(e, syntax->like.name) : i;
        *shape = e->call->actuals[model].shape;
        return e->call->actuals[model].known || report_not_known(e, model);
    }
    *shape = (struct shape){0};
    for (const struct expression *x = syntax->extents.first; x; x = x->next)
        if (!evaluate_extent(e, x, shape, shape->rank++))
            return false;
    return true;
}

static bool evaluate_default(struct elaborator *e, uint32_t i)
{
    const struct expression *x = e->call->signature->formals[i].syntax->value;
    const struct kernel_parameter *p = &e->call->signature->kernel->parameters[i];
    if (e->call->signature->formals[i].string)
        return evaluate_text(e, x, &e->call->actuals[i].value);
    struct value value;
    if (!evaluate(e, x, &value) || !convert(e->ir, &x->location, p->type, p->name, &value))
        return false;
    e->call->actuals[i].value = value;
    return true;
}

/* Returns whether parameter `i` gave anything new. */
static bool learn_from(struct elaborator *e, uint32_t i, bool compound)
{
    struct call *call = e->call;
    const struct parameter_syntax *syntax = call->signature->formals[i].syntax;
    struct actual *actual = &call->actuals[i];
    if (mode_of(call, i) == MODE_VALUE)
        return !actual->known && syntax->value && (actual->known = evaluate_default(e, i));
    if (actual->absent)
        return false;
    if (!actual->known)
        return actual->known = evaluate_shape(e, i, &actual->shape);
    if (syntax->shape.kind == SHAPE_LIKE) {
        struct actual *model = &call->actuals[find_actual(e, syntax->shape.like.name)];
        if (model->known)
            return false;
        model->shape = actual->shape;
        return model->known = true;
    }
    bool learnt = false;
    uint32_t axis = 0;
    for (const struct expression *x = syntax->shape.extents.first; x && axis < actual->shape.rank;
         x = x->next, axis++)
        if (compound || x->kind == EXPR_NAME)
            learnt |= solve(e, x, value_of_count(e->ir, &actual->shape, 1U << axis));
    return learnt;
}

/* Learns from inputs before targets, and from whole extents before sums, so that an error names the
 * argument that a reader would blame. Anything new starts the rounds again. */
static bool learn(struct elaborator *e)
{
    struct call *call = e->call;
    unsigned errors = e->diagnostics->errors;
    call->tentative = true;
    for (int round = 0; round < 4 && e->diagnostics->errors == errors; round++) {
        bool learnt = false;
        for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++)
            if (round % 2 || mode_of(call, i) != MODE_OUT)
                learnt |= learn_from(e, i, round >= 2);
        round = learnt ? -1 : round;
    }
    call->tentative = false;
    return e->diagnostics->errors == errors;
}

static bool check_rank(struct elaborator *e, uint32_t i)
{
    const struct kernel *kernel = e->call->signature->kernel;
    const struct shape_syntax *syntax = &e->call->signature->formals[i].syntax->shape;
    const struct actual *actual = &e->call->actuals[i];
    size_t rank = syntax->extents.count;
    if (!actual->known || syntax->kind != SHAPE_LISTED || actual->shape.rank == rank ||
        (rank == 0 && element_count(&actual->shape) == 1))
        return true;
    return ERROR(e, actual->location, "'%.*s' is %s, but '%s' of '%s' has rank %zu",
                 QUOTE(actual->location),
                 shape_text(kernel->parameters[i].type, &actual->shape).text,
                 kernel->parameters[i].name, kernel->name, rank) ||
           NOTE(e, kernel->parameters[i].location, "the parameter is declared here");
}

static bool check_shape(struct elaborator *e, uint32_t i)
{
    const struct kernel *kernel = e->call->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    const struct actual *actual = &e->call->actuals[i];
    const struct parameter_syntax *syntax = e->call->signature->formals[i].syntax;
    if (e->call->signature->def && !actual->known && syntax->shape.kind == SHAPE_ANY &&
        !syntax->value)
        return true; /* the body gives it */
    struct shape wanted;
    if (!evaluate_shape(e, i, &wanted))
        return false;
    const char *fault = shape_fault(p->type, &wanted);
    if (fault)
        return ERROR(e, actual->location, "'%s' of '%s' would be %s, but %s", p->name, kernel->name,
                     shape_text(p->type, &wanted).text, fault);
    if (match_shapes(e->ir, actual->location, &wanted, &actual->shape) ||
        (wanted.rank == 0 && element_count(&actual->shape) == 1))
        return true;
    return ERROR(e, actual->location, "'%.*s' is %s, but '%s' of '%s' must be %s here",
                 QUOTE(actual->location), shape_text(p->type, &actual->shape).text, p->name,
                 kernel->name, shape_text(p->type, &wanted).text) ||
           NOTE(e, p->location, "the parameter is declared here");
}

bool infer_shapes(struct elaborator *e)
{
    struct call *call = e->call;
    const struct signature *signature = call->signature;
    uint32_t count = signature->kernel->parameter_count;
    for (uint32_t i = 0; i < count; i++)
        if (mode_of(call, i) != MODE_VALUE && !check_rank(e, i))
            return false;
    if (!learn(e))
        return false;
    /* A name that no shape gave may still be a number of the top level. */
    for (uint32_t i = count; i < signature->formal_count; i++)
        call->actuals[i].hidden |=
            !call->actuals[i].known && find_symbol(e, signature->formals[i].name);
    zero_absent_dimensions(call);
    if (!learn(e))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (is_present_tensor(call, i) && !check_shape(e, i))
            return false;
    return true;
}

bool takes_stride(const struct signature *signature, uint32_t formal, int64_t axis)
{
    for (uint32_t i = 0; i < signature->kernel->parameter_count; i++) {
        const struct expression *x = signature->formals[i].syntax->value;
        if (x && is_call_of(x, "stride") && x->items.count == 2 &&
            x->items.first->word.name == signature->formals[formal].name &&
            x->items.last->kind == EXPR_INTEGER && x->items.last->integer == axis)
            return true;
    }
    return false;
}

/* Whether all its code learns the tensor's strides from a texture or a tensor map. */
static bool is_described(const struct kernel *kernel, uint32_t i)
{
    return kernel->parameters[i].passed_as >= AS_TEXTURE &&
           !(kernel->library && kernel->library->files[HOST_CODE].count > 0);
}

/* Whether the axis has the stride that it would have in a dense tensor. */
static bool has_dense_stride(struct elaborator *e, const struct actual *actual, uint32_t axis)
{
    struct index_map map = view_map(e->ir, &actual->view);
    struct shape shape = view_shape(&actual->view);
    return axis >= shape.rank || shape.extents[axis] <= 1 ||
           fingerprint_of_step(&map, axis) == fingerprint_of_count(&shape, axis + 1);
}

bool needs_repacking(struct elaborator *e, uint32_t i)
{
    const struct signature *signature = e->call->signature;
    const struct actual *actual = &e->call->actuals[i];
    const struct clause *align = signature->formals[i].align;
    int64_t alignment;
    if (actual->is_list || element_count(&actual->shape) == 0)
        return false;
    if (view_slides(&actual->view))
        return true;
    if (signature->kernel->parameters[i].passed_as >= AS_TEXTURE && must_be_copied(e, i))
        return true;
    bool may_copy = actual->view.may_be_copied && !signature->kernel->is_implicit &&
                    mode_of(e->call, i) == MODE_IN;
    if (!(signature->repack || may_copy) || is_described(signature->kernel, i))
        return false;
    for (uint32_t axis = 0; axis < actual->shape.rank; axis++)
        if (!has_dense_stride(e, actual, axis) && !takes_stride(signature, i, axis))
            return true;
    return align && evaluate_integer(e, align->values.first, &alignment) && alignment > 0 &&
           !view_is_aligned(e->ir, &actual->view, (uint64_t)alignment);
}

struct text stride_text(struct elaborator *e, const struct view *view, uint32_t axis)
{
    int64_t stride;
    return is_constant_integer(e->module->context, present_stride(e->ir, view, axis), &stride)
               ? short_text("a stride of %" PRId64, stride)
               : short_text("a stride that varies");
}

static bool check_strides(struct elaborator *e, uint32_t i)
{
    const struct kernel *kernel = e->call->signature->kernel;
    const struct actual *actual = &e->call->actuals[i];
    const char *name = kernel->parameters[i].name;
    /* A table of pointers has the first axis's stride in it. */
    uint32_t first = kernel->parameters[i].passed_as == AS_POINTERS;
    if (actual->is_list || is_described(kernel, i) || element_count(&actual->shape) == 0)
        return true;
    for (uint32_t axis = actual->shape.rank; axis-- > first;) {
        if (has_dense_stride(e, actual, axis))
            continue;
        if (e->call->signature->formals[i].syntax->shape.kind == SHAPE_ANY)
            return ERROR(e, actual->location,
                         "'%.*s' is not contiguous, as '%s[...]' of '%s' must be; "
                         "copy it to a temporary first",
                         QUOTE(actual->location), name, kernel->name);
        if (!(actual->strides_taken >> axis & 1))
            return ERROR(e, actual->location,
                         "'%.*s' has %s on axis %u, so '%s' "
                         "needs a parameter with '= stride(%s, %u)'",
                         QUOTE(actual->location), stride_text(e, &actual->view, axis).text, axis,
                         kernel->name, name, axis);
    }
    return true;
}

static bool check_alignment(struct elaborator *e, uint32_t i, const struct view *view)
{
    const struct clause *clause = e->call->signature->formals[i].align;
    const struct actual *actual = &e->call->actuals[i];
    int64_t alignment;
    if (!clause)
        return true;
    if (!evaluate_integer(e, clause->values.first, &alignment))
        return false;
    if (alignment < 1 || alignment > (int64_t)GKP_MAX_ALIGNMENT || (alignment & (alignment - 1)))
        return ERROR(e, &clause->values.first->location,
                     "an alignment is a power of two, up to 2^30");
    struct buffer *buffer = buffer_of(e->ir, view);
    raise_alignment(e->ir, view, (uint32_t)alignment);
    int64_t offset = view_offset(e->ir, view) * gk_types[view_type(e->ir, view)].size;
    if (view_is_aligned(e->ir, view, (uint64_t)alignment) || element_count(&actual->shape) == 0)
        return true;
    if (buffer->padded || !dynamic_offsets_keep_alignment(e->ir, view, (uint64_t)alignment))
        report_error(e->diagnostics, actual->location,
                     "'%.*s' may start where it is not aligned to %" PRId64 " bytes",
                     QUOTE(actual->location), alignment);
    else
        report_error(e->diagnostics, actual->location,
                     "'%.*s' starts %" PRId64 " bytes into '%s', which is "
                     "not a multiple of %" PRId64,
                     QUOTE(actual->location), offset, buffer->name, alignment);
    report_note(e->diagnostics, &clause->location, "the kernel asks for the alignment here");
    return false;
}

bool settle_values(struct elaborator *e)
{
    struct call *call = e->call;
    const struct kernel *kernel = call->signature->kernel;
    if (!learn(e))
        return false;
    /* Only what reaches the kernel as a parameter counts as taking a stride. */
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        call->actuals[i].strides_taken = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        struct actual *actual = &call->actuals[i];
        const struct kernel_parameter *p = &kernel->parameters[i];
        if (actual->is_loaded)
            continue;
        if (call->signature->formals[i].syntax->value &&
            (p->mode != MODE_VALUE || !actual->given)) {
            if (!evaluate_default(e, i))
                return false;
        } else if (p->mode == MODE_VALUE && !actual->given) {
            if (!(actual->known || report_not_known(e, i)) ||
                !convert(e->ir, actual->location, p->type, p->name, &actual->value))
                return false;
        }
    }
    for (uint32_t i = 0; !call->signature->def && i < kernel->parameter_count; i++) {
        if (is_present_tensor(call, i) && !((kernel->is_implicit || check_strides(e, i)) &&
                                            check_alignment(e, i, &call->actuals[i].view)))
            return false;
        EACH(entry, call->actuals[i].further)
            if (!check_alignment(e, i, entry))
                return false;
    }
    return true;
}
