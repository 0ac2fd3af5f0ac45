/* Reads what a call without a declaration gives: its template's arguments, and its own. */
#include <ctype.h>
#include <inttypes.h>

#include "compiler/base/memory_file.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/implicit.h"

static bool write_template(struct elaborator *e, const struct expression *group,
                           enum code_kind kind, FILE *out);

static bool write_value(struct elaborator *e, const struct expression *x, enum code_kind kind,
                        FILE *out)
{
    static const char in_types[] = "_:<>,*&() -";
    struct value value;
    gkrt_type type;
    if (!evaluate_constant(e, x, &value))
        return false;
    if (value.kind == VALUE_STRING) {
        for (const char *c = value.string; *c; c++)
            if (!isalnum((unsigned char)*c) && !strchr(in_types, *c))
                return ERROR(e, &x->location, "this string is no C++ type, since it has '%s'",
                             visible_text((char[]){*c, 0}).text);
        fputs(find_type(value.string, &type) ? cxx_type(type, kind) : value.string, out);
    } else if (value.kind != VALUE_NUMBER || value.real) {
        return ERROR(e, &x->location, "a template's argument is a type, an integer or a bool");
    } else if (value.type == GKRT_BOOL) {
        fputs(value.number.integer ? "true" : "false", out);
    } else {
        fprintf(out, "%" PRId64, value.number.integer);
    }
    return true;
}

/* A name that the graph does not know is C++'s, such as a type or a macro of the source. */
static bool write_template_argument(struct elaborator *e, const struct expression *x,
                                    enum code_kind kind, FILE *out)
{
    gkrt_type type;
    if (x->kind == EXPR_NAME && names_a_type(e, x->word.name, &type))
        fputs(cxx_type(type, kind), out);
    else if (x->kind == EXPR_CXX_TYPE ||
             (x->kind == EXPR_NAME && !x->qualifier && !find_symbol(e, x->word.name)))
        fputs(x->word.name->text, out);
    else
        return write_value(e, x, kind, out);
    return write_template(e, x->first, kind, out);
}

static bool write_template(struct elaborator *e, const struct expression *group,
                           enum code_kind kind, FILE *out)
{
    if (!group)
        return true;
    fputc('<', out);
    for (const struct expression *x = group->items.first; x; x = x->next) {
        fputs(x == group->items.first ? "" : ", ", out);
        if (!write_template_argument(e, x, kind, out))
            return false;
    }
    fputc('>', out);
    return true;
}

bool name_callee(struct elaborator *e, struct given_call *call)
{
    const struct expression *x = call->syntax;
    bool ok = true;
    for (enum code_kind kind = 0; ok && kind < CODE_KINDS; kind++) {
        call->names[kind] = x->word.name->text;
        if (x->kind != EXPR_LAUNCH || !x->first)
            continue;
        struct memory_file name;
        fputs(x->word.name->text, open_memory_file(&name));
        ok = write_template(e, x->first, kind, name.stream);
        char *text = close_memory_file(&name);
        call->names[kind] = intern_name(e->syntax, text, strlen(text))->text;
        free(text);
    }
    return ok;
}

static bool is_null_pointer(struct elaborator *e, const struct expression *x)
{
    return is_null(e, x) || (x->kind == EXPR_NAME && !find_symbol(e, x->word.name) &&
                             (is_word(x->word, "NULL") || is_word(x->word, "nullptr")));
}

/* The call evaluates a list again, which is harmless for views. */
static bool evaluate_entries(struct elaborator *e, struct given_call *call, struct given *given)
{
    const struct expression *x = given->syntax;
    if (x->kind != EXPR_LIST)
        given->syntax = x =
            POOL_INIT(e->pool, struct expression,
                      {EXPR_LIST, .location = given->pass->location, .items = given->pass->items});
    given->entries = (struct span){(uint32_t)call->entries.count, (uint32_t)x->items.count};
    for (const struct expression *item = x->items.first; item; item = item->next) {
        if (!may_be_view(e, item))
            return ERROR(e, &item->location,
                         "an entry of this table must be a view; give this a name first");
        if (!evaluate_view(e, item, &given->view))
            return false;
        PUSH(call->entries, given->view);
    }
    if (x->items.count == 0)
        return ERROR(e, &x->location, "this list is empty");
    given->view = call->entries.items[given->entries.first];
    return true;
}

static bool evaluate_passed(struct elaborator *e, struct given_call *call, struct given *given)
{
    const struct expression *x = given->pass = given->syntax;
    given->kind = GIVEN_TENSOR;
    if (!(given->syntax = x->items.first))
        return ERROR(e, &x->location, "%s needs a tensor", x->word.name->text);
    bool is_list =
        given->passed_as == AS_POINTERS && (x->items.count > 1 || given->syntax->kind == EXPR_LIST);
    if (is_list && x->items.count > 1)
        given->syntax = x;
    return is_list ? evaluate_entries(e, call, given)
                   : evaluate_view(e, given->syntax, &given->view);
}

static bool evaluate_given(struct elaborator *e, struct given_call *call, struct given *given)
{
    const struct expression *x = given->syntax;
    for (bool holds; x->kind == EXPR_CONDITIONAL && is_known_choice(e, x);
         given->syntax = x = holds ? x->second : x->third)
        if (!evaluate_condition(e, x->first, &holds))
            return false;
    if (x->kind == EXPR_NAMED)
        return ERROR(e, &x->location,
                     "without a declaration, arguments are given in order and not by name");
    if (x->kind == EXPR_CALL && !is_kernel_call(e, x))
        given->passed_as =
            (enum passed_as)(1 + word_index(passed_as_names + 1, x->word.name->text));
    if (given->passed_as)
        return evaluate_passed(e, call, given);
    given->kind = is_null_pointer(e, x) ? GIVEN_NULL
                  : has_tensors(e, x)   ? GIVEN_TENSOR
                                        : GIVEN_NUMBER;
    if (given->kind == GIVEN_TENSOR)
        return evaluate_view(e, x, &given->view);
    if (given->kind == GIVEN_NULL)
        return true;
    if (given->mode && x->kind == EXPR_NAME && !x->qualifier && !find_symbol(e, x->word.name))
        return report_unknown_name(e, &x->word) ||
               NOTE(e, NULL,
                    "the call does not give it a shape; declare it, as in 'temp f32 %s[n];'",
                    x->word.name->text);
    return evaluate_number(e, x, &given->value) &&
           (!given->mode || ERROR(e, &given->mode->location, "only a tensor has a mode"));
}

static bool add_givens(struct elaborator *e, struct given_call *call, const struct expression *x)
{
    member_list members = {0};
    bool ok = true;
    list_members(e, x, &members);
    EACH(member, members) {
        bool is_marked = (*member)->kind == EXPR_MARKED;
        struct given given = {is_marked ? (*member)->first : *member,
                              .mode = is_marked ? &(*member)->word : NULL};
        ok &= evaluate_given(e, call, &given);
        PUSH(call->givens, given);
    }
    free(members.items);
    return ok;
}

bool evaluate_givens(struct elaborator *e, struct given_call *call)
{
    bool ok = true;
    for (const struct expression *x = call->syntax->items.first; x; x = x->next) {
        uint32_t first = (uint32_t)call->givens.count;
        ok &= add_givens(e, call, x);
        PUSH(call->arguments,
             (struct given_argument){
                 x, is_struct_value(e, x), {first, (uint32_t)call->givens.count - first}});
    }
    /* A def in a later argument may have given a tensor a new buffer. */
    EACH(given, call->givens)
        follow_tensor(&given->view);
    return ok;
}
