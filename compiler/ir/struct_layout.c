/* Lays out the structs that a kernel takes by value as C does, and checks that CUDA would agree. */
#include "compiler/ir/kernel.h"
#include "runtime/plan/plan.h"

static uint32_t field_alignment(const struct kernel_parameter *p)
{
    bool complex = p->mode == MODE_VALUE && gk_types[p->type].type_class == GK_COMPLEX;
    return parameter_size(p) / (complex ? 2 : 1);
}

/* Gives the fields of `s` their offsets from its start, and finds its size. */
static void lay_out(struct kernel_parameter *fields, struct kernel_struct *s)
{
    for (uint32_t i = s->fields.first; i < s->fields.first + s->fields.count;) {
        struct kernel_struct *inner = member_struct(&fields[i], s);
        if (inner)
            lay_out(fields, inner);
        uint32_t alignment = inner ? inner->alignment : field_alignment(&fields[i]);
        uint32_t offset = (uint32_t)gk_align_up(s->size, alignment);
        s->size = offset + (inner ? inner->size : parameter_size(&fields[i]));
        s->alignment = MAX(s->alignment, alignment);
        for (uint32_t end = i + (inner ? inner->fields.count : 1); i < end; i++)
            fields[i].offset += offset;
    }
    s->size = (uint32_t)gk_align_up(s->size, s->alignment);
}

static bool check_limits(const struct kernel *kernel, struct diagnostics *d)
{
    uint32_t bytes = 0, passed = 0;
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i), passed++) {
        const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
        bytes += s ? s->size : 0;
    }
    if (bytes > GKP_MAX_STRUCT_BYTES)
        return FAIL(d, kernel->location, "the structs of '%s' take %u bytes; the most is %d",
                    kernel->name, bytes, GKP_MAX_STRUCT_BYTES);
    if (bytes > 0 && passed > GKP_MAX_PREPARED_PARAMETERS)
        return FAIL(d, kernel->location,
                    "a kernel with a struct has at most %d parameters, counting each struct once",
                    GKP_MAX_PREPARED_PARAMETERS);
    for (const struct kernel_parameter *p = kernel->parameters;
         p < kernel->parameters + kernel->parameter_count; p++)
        if (p->offset & (parameter_size(p) - 1))
            return FAIL(d, p->location,
                        "C puts '%s' at byte %u, but CUDA aligns a complex number to its whole "
                        "size; declare the padding before it as a field, or its two parts",
                        p->name, p->offset);
    return true;
}

bool lay_out_structs(const struct kernel *kernel, struct diagnostics *d)
{
    struct kernel_parameter *fields = kernel->parameters;
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i))
        if (fields[i].within)
            lay_out(fields, passed_struct(&fields[i]));
    return check_limits(kernel, d);
}
