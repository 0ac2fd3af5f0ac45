/* Structs that are passed by value. Their fields are ordinary parameters, so all that is left to
 * do here is to lay them out as C does. */
#include "compiler/front/call.h"
#include "runtime/plan/plan.h"

/* Fields of one struct are neighbours, so the previous field knows any that is still open. */
static struct kernel_struct *struct_of(struct elaborator *e, const struct parameter_syntax *syntax,
                                       struct kernel_struct *previous, uint32_t field)
{
    if (!syntax)
        return NULL;
    for (struct kernel_struct *s = previous; s; s = s->within)
        if (s->location == &syntax->location)
            return s;
    struct kernel_struct *s = POOL_NEW(&e->module->context->pool, struct kernel_struct);
    *s = (struct kernel_struct){.name = syntax->name.name->text,
                                .location = &syntax->location,
                                .within = struct_of(e, syntax->within, previous, field),
                                .fields.first = field,
                                .alignment = 1};
    return s;
}

/* `align` names a struct if no parameter has the name. */
static bool read_alignment(struct elaborator *e, const struct signature *signature,
                           struct kernel_struct *s)
{
    for (const struct clause *c = signature->syntax->clauses.first; c; c = c->next) {
        int64_t alignment;
        if (!aligns_a_struct(signature, c) || strcmp(c->label.name->text, s->name) != 0)
            continue;
        if (!evaluate_integer(e, c->values.first, &alignment))
            return false;
        if (alignment < 1 || alignment > MAX_STRUCT_ALIGNMENT || (alignment & (alignment - 1)))
            return ERROR(e, &c->values.first->location,
                         "a struct's alignment is a power of two, up to %d", MAX_STRUCT_ALIGNMENT);
        s->alignment = MAX(s->alignment, (uint32_t)alignment);
    }
    return true;
}

bool aligns_a_struct(const struct signature *signature, const struct clause *clause)
{
    if (strcmp(clause->keyword.name->text, "align") != 0 ||
        find_formal(signature, clause->label.name) < signature->kernel->parameter_count)
        return false;
    for (const struct parameter_syntax *p = signature->syntax->parameters.first; p; p = p->next)
        for (const struct parameter_syntax *s = p->within; s; s = s->within)
            if (s->name.name == clause->label.name)
                return true;
    return false;
}

static uint32_t field_alignment(const struct kernel_parameter *p)
{
    bool complex = p->mode == MODE_VALUE && gk_types[p->type].type_class == GK_COMPLEX;
    return parameter_size(p) / (complex ? 2 : 1);
}

/* Places the fields of `s` from its own start, and finds its size. */
static bool lay_out(struct elaborator *e, const struct signature *signature,
                    struct kernel_struct *s)
{
    struct kernel_parameter *fields = signature->kernel->parameters;
    if (!read_alignment(e, signature, s))
        return false;
    for (uint32_t i = s->fields.first; i < s->fields.first + s->fields.count;) {
        struct kernel_struct *inner = member_struct(&fields[i], s);
        if (inner && !lay_out(e, signature, inner))
            return false;
        uint32_t alignment = inner ? inner->alignment : field_alignment(&fields[i]);
        uint32_t offset = (uint32_t)gk_align_up(s->size, alignment);
        s->size = offset + (inner ? inner->size : parameter_size(&fields[i]));
        s->alignment = MAX(s->alignment, alignment);
        for (uint32_t end = i + (inner ? inner->fields.count : 1); i < end; i++)
            fields[i].offset += offset;
    }
    s->size = (uint32_t)gk_align_up(s->size, s->alignment);
    return true;
}

static bool check_limits(struct elaborator *e, const struct kernel *kernel)
{
    uint32_t bytes = 0, passed = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i), passed++) {
        const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
        bytes += s ? s->size : 0;
    }
    if (bytes > GKP_MAX_STRUCT_BYTES)
        return ERROR(e, kernel->location, "the structs of '%s' take %u bytes; the most is %d",
                     kernel->name, bytes, GKP_MAX_STRUCT_BYTES);
    if (bytes > 0 && passed > GKP_MAX_PREPARED_PARAMETERS)
        return ERROR(e, kernel->location,
                     "a kernel with a struct has at most %d parameters, counting each struct once",
                     GKP_MAX_PREPARED_PARAMETERS);
    for (const struct kernel_parameter *p = kernel->parameters;
         p < kernel->parameters + kernel->parameter_count; p++)
        if (p->offset & (parameter_size(p) - 1))
            return ERROR(e, p->location,
                         "C puts '%s' at byte %u, but CUDA aligns a complex number to its whole "
                         "size; declare the padding before it as a field, or its two parts",
                         p->name, p->offset);
    return true;
}

bool lay_out_structs(struct elaborator *e, const struct signature *signature)
{
    const struct kernel *kernel = signature->kernel;
    struct kernel_parameter *p = kernel->parameters;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        p[i].within =
            struct_of(e, signature->formals[i].syntax->within, i ? p[i - 1].within : NULL, i);
        for (struct kernel_struct *s = p[i].within; s; s = s->within)
            s->fields.count++;
    }
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i))
        if (p[i].within && !lay_out(e, signature, passed_struct(&p[i])))
            return false;
    return check_limits(e, kernel);
}
