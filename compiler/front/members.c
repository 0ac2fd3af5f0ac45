/* An array in a struct, and a parameter of one of CUDA's vector types, stand for several fields. A
 * call gives those together, as `[a, b]` or `{x, y, z}`. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/toolchain/functions.h"

bool is_struct_value(struct elaborator *e, const struct expression *x)
{
    return x->kind == EXPR_GROUP || x->kind == EXPR_LIST ||
           (x->kind == EXPR_CALL && !is_kernel_call(e, x) &&
            (is_word(x->word, "dim3") || has_prefix(x->word.name->text, "make_")));
}

void list_members(struct elaborator *e, const struct expression *x, member_list *members)
{
    if (!is_struct_value(e, x)) {
        PUSH(*members, x);
        return;
    }
    for (const struct expression *item = x->items.first; item; item = item->next)
        list_members(e, item, members);
    for (size_t i = x->items.count; is_call_of(x, "dim3") && i < 3; i++)
        PUSH(*members, POOL_INIT(e->pool, struct expression,
                                 {EXPR_INTEGER, .location = x->location, .integer = 1}));
}

bool list_members_of(struct elaborator *e, const struct parameter_syntax *p,
                     const struct expression *x, member_list *members)
{
    list_members(e, x, members);
    return (is_struct_value(e, x) && members->count == p->group_size) ||
           ERROR(e, &x->location, "'%s' takes %u value%s, as in {a, b}", p->group->text,
                 p->group_size, plural(p->group_size));
}

struct vector {
    gkrt_type type;
    uint32_t count, alignment;
};

static bool is_vector(struct elaborator *e, const struct parameter_syntax *p, struct vector *vector)
{
    const char *name = is_word(p->type, "dim3") ? "uint3" : p->type.name->text;
    type_set types =
        find_symbol(e, p->type.name) ? 0 : types_of_cuda_vector(name, &vector->alignment);
    vector->count = types ? (uint32_t)(*strpbrk(name, "1234") - '0') : 1;
    vector->type = types ? (gkrt_type)__builtin_ctz(types) : GKRT_U8;
    return types;
}

static bool count_elements_of(struct elaborator *e, const struct parameter_syntax *p,
                              int64_t *count)
{
    *count = 1;
    for (const struct expression *x = p->shape.extents.first; x; x = x->next) {
        int64_t extent;
        if (!evaluate_integer(e, x, &extent))
            return false;
        if (extent < 1 || extent > GKP_MAX_PARAMETERS || (*count *= extent) > GKP_MAX_PARAMETERS)
            return ERROR(e, &x->location, "an array in a struct has 1 to %d elements",
                         GKP_MAX_PARAMETERS);
    }
    return true;
}

static void add_field(struct elaborator *e, struct statement *s, struct parameter_syntax field)
{
    field.next = NULL;
    struct parameter_syntax *copy = POOL_INIT(e->pool, struct parameter_syntax, field);
    LIST_ADD(s->parameters, copy);
}

static bool expand(struct elaborator *e, const struct parameter_syntax *p, struct statement *s)
{
    struct vector vector;
    bool is_one = is_vector(e, p, &vector);
    int64_t count;
    member_list defaults = {0};
    if (!count_elements_of(e, p, &count))
        return false;
    struct parameter_syntax field = {
        p->location,
        .type = is_one ? word_at(e, gk_types[vector.type].name, p->type.location) : p->type,
        .within = p->within, .group = p->name.name, .group_size = (uint32_t)count * vector.count};
    bool ok = !p->value || list_members_of(e, &field, p->value, &defaults);
    for (size_t i = 0, total = field.group_size; ok && i < total; i++, field.group_size = 0) {
        const char *name =
            p->shape.kind == SHAPE_NONE
                ? p->name.name->text
                : pool_format(e->pool, "%s[%zu]", p->name.name->text, i / vector.count);
        if (is_one && i % vector.count == 0)
            field.within = POOL_INIT(e->pool, struct parameter_syntax,
                                     {p->location, .name = word_at(e, name, p->name.location),
                                      .within = p->within, .alignment = vector.alignment});
        field.name = word_at(
            e, is_one ? pool_format(e->pool, "%s.%c", name, "xyzw"[i % vector.count]) : name,
            p->name.location);
        field.value = p->value ? POOL_INIT(e->pool, struct expression, *defaults.items[i]) : NULL;
        add_field(e, s, field);
    }
    free(defaults.items);
    return ok;
}

static bool has_members(struct elaborator *e, const struct parameter_syntax *p)
{
    return !p->mode.name && (p->shape.kind == SHAPE_NONE ? is_vector(e, p, &(struct vector){0})
                                                         : p->within && p->shape.extents.count > 0);
}

bool expand_members(struct elaborator *e, struct signature *signature)
{
    struct statement *s = POOL_INIT(e->pool, struct statement, *signature->syntax);
    s->parameters = (struct parameter_list){0};
    for (const struct parameter_syntax *p = signature->syntax->parameters.first;
         p && s->parameters.count <= GKP_MAX_PARAMETERS; p = p->next)
        if (!has_members(e, p))
            add_field(e, s, *p);
        else if (!expand(e, p, s))
            return false;
    signature->syntax = s;
    return true;
}
