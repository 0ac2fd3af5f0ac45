/* Reads the structs that a kernel takes by value. Their fields are ordinary parameters, so all that
 * is left is to group them. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

enum { MAX_STRUCT_ALIGNMENT = 64 };

/* Finds or makes a field's struct. Fields are neighbours, so one that exists holds the previous
 * field. */
static struct kernel_struct *struct_of(struct elaborator *e, const struct parameter_syntax *syntax,
                                       struct kernel_struct *previous, uint32_t field)
{
    if (!syntax)
        return NULL;
    for (struct kernel_struct *s = previous; s; s = s->within)
        if (s->location == &syntax->location)
            return s;
    struct kernel_struct *s = POOL_INIT(e->pool, struct kernel_struct,
                                        {.name = syntax->name.name->text,
                                         .location = &syntax->location,
                                         .within = struct_of(e, syntax->within, previous, field),
                                         .fields.first = field,
                                         .alignment = MAX(syntax->alignment, 1)});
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
    if (!is_word(clause->keyword, "align") ||
        find_formal(signature, clause->label.name) < signature->kernel->parameter_count)
        return false;
    for (const struct parameter_syntax *p = signature->syntax->parameters.first; p; p = p->next)
        for (const struct parameter_syntax *s = p->within; s; s = s->within)
            if (s->name.name == clause->label.name)
                return true;
    return false;
}

bool read_structs(struct elaborator *e, const struct signature *signature)
{
    const struct kernel *kernel = signature->kernel;
    struct kernel_parameter *p = kernel->parameters;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        p[i].within =
            struct_of(e, signature->formals[i].syntax->within, i ? p[i - 1].within : NULL, i);
        for (struct kernel_struct *s = p[i].within; s; s = s->within)
            if (s->fields.count++ == 0 && !read_alignment(e, signature, s))
                return false;
    }
    return lay_out_structs(kernel, e->diagnostics);
}
