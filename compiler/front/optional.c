/* Optional tensors. One that a call leaves out is a null pointer, with no view and no shape. */
#include "compiler/front/def.h"

static bool is_null_word(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_NAME && is_word(x->word, "null") && !find_symbol(e, x->word.name) &&
           !(e->call && find_formal(e->call->signature, x->word.name) <
                            e->call->signature->kernel->parameter_count);
}

bool is_null(struct elaborator *e, const struct expression *x)
{
    return is_null_word(e, x) || names_absent(e, x);
}

bool leave_out(struct elaborator *e, struct call *call, uint32_t i, const struct location *location)
{
    const struct kernel *kernel = call->signature->kernel;
    call->actuals[i].absent = true;
    if (is_optional(call, i))
        return true;
    return ERROR(e, location, "'%s' of '%s' is not optional, so it cannot be null",
                 kernel->parameters[i].name, kernel->name) ||
           NOTE(e, kernel->parameters[i].location, "the parameter is declared here");
}

bool is_null_test(struct elaborator *e, const struct expression *x)
{
    return (x->symbol == OPERATOR_EQUAL || x->symbol == OPERATOR_NOT_EQUAL) &&
           (is_null_word(e, x->first) || is_null_word(e, x->second));
}

bool evaluate_null_test(struct elaborator *e, const struct expression *x, struct value *value)
{
    const struct expression *tested = is_null_word(e, x->first) ? x->second : x->first;
    const struct call *call = e->call || !e->expansion ? e->call : e->expansion->call;
    uint32_t i =
        call && tested->kind == EXPR_NAME ? find_formal(call->signature, tested->word.name) : NONE;
    if (i == NONE || !is_optional(call, i))
        return ERROR(e, &tested->location, "only an optional parameter can be compared with null");
    *value = truth_value(call->actuals[i].absent == (x->symbol == OPERATOR_EQUAL));
    return true;
}

static bool is_only_in_absent_shapes(const struct call *call, const struct name *dimension)
{
    const struct signature *signature = call->signature;
    for (uint32_t i = 0; i < signature->kernel->parameter_count; i++)
        if (!call->actuals[i].absent && signature->formals[i].syntax &&
            count_names(signature->formals[i].syntax->shape.extents.first, dimension))
            return false;
    return true;
}

void zero_absent_dimensions(struct call *call)
{
    for (uint32_t i = 0; i < call->signature->formal_count; i++) {
        const struct formal *formal = &call->signature->formals[i];
        struct actual *actual = &call->actuals[i];
        if (!formal->dimension || actual->known || actual->hidden ||
            (formal->syntax && formal->syntax->value) ||
            !is_only_in_absent_shapes(call, formal->name))
            continue;
        actual->value = integer_value(0);
        actual->known = true;
    }
}
