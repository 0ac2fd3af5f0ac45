/* Methods and attributes of tensors, and the functions that are other names for something.
 *
 * The parser cannot tell `x.sum()` from a call into the library `x`. So just before a statement is
 * elaborated, these forms are rewritten in the syntax tree, as calls of built-in functions. The
 * calls have private names, which the graph's own kernels do not hide. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"
#include "compiler/front/types.h"

static const char *const attributes[] = {"T",    "real", "imag",  "shape",
                                         "size", "ndim", "dtype", NULL};
static const char *const methods[] = {
    "sum",          "prod",     "mean",      "min",      "max",     "argmin",  "argmax",
    "any",          "all",      "var",       "std",      "cumsum",  "cumprod", "argsort",
    "searchsorted", "reshape",  "transpose", "swapaxes", "squeeze", "ravel",   "flatten",
    "astype",       "view",     "copy",      "dot",      "clip",    "round",   "conj",
    "trace",        "diagonal", "take",      "repeat",   NULL};

static const char *function_for(const char *member)
{
    static const char *const others[][2] = {
        {"T", "transpose"}, {"min", "amin"}, {"max", "amax"}, {"view", "reinterpret"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(member, others[i][0]) == 0)
            return others[i][1];
    return member;
}

static void rename_call(struct elaborator *e, struct expression *x, const char *name)
{
    x->word.name = intern_name_as(e->syntax, name, strlen(name), true);
}

static bool may_be_tensor(struct elaborator *e, const struct name *name)
{
    const struct symbol *symbol = find_symbol(e, name);
    return symbol && !is_number_symbol(symbol);
}

/* Takes the last attribute off a name such as `x.T`, unless that is a library's variable. */
static void split_name(struct elaborator *e, struct expression *x)
{
    const struct name *name = x->word.name;
    const char *dot = strrchr(name->text, '.');
    if (!dot || word_index(attributes, dot + 1) < 0 || find_symbol(e, name))
        return;
    struct expression subject = {EXPR_NAME, .location = x->word.location};
    subject.location.length -= (uint32_t)MIN(strlen(dot), subject.location.length);
    subject.word = (struct word){
        intern_name_as(e->syntax, name->text, (size_t)(dot - name->text), name->is_private),
        subject.location};
    subject.qualifier = strchr(subject.word.name->text, '.') ? x->qualifier : NULL;
    split_name(e, &subject);
    if (subject.kind == EXPR_NAME && !may_be_tensor(e, subject.word.name))
        return;
    x->kind = EXPR_ATTRIBUTE;
    x->qualifier = NULL;
    x->first = POOL_INIT(&e->syntax->pool, struct expression, subject);
    rename_call(e, x, dot + 1);
}

/* If a library has the tensor's name too, the kernels that are declared for it come first. */
static void split_call(struct elaborator *e, struct expression *x)
{
    const struct library *library = binding_of(e, x->qualifier->name)->library;
    if (!may_be_tensor(e, x->qualifier->name) ||
        (library && word_index(methods, x->word.name->text) < 0))
        return;
    for (const struct signature *s = binding_of(e, x->word.name)->kernels; s; s = s->namesake)
        if (library && s->kernel->library == library)
            return;
    x->kind = EXPR_METHOD;
    x->first = POOL_INIT(&e->syntax->pool, struct expression,
                         {EXPR_NAME, .location = x->qualifier->location, .word = *x->qualifier});
    x->qualifier = NULL;
}

static bool turn_into_call(struct elaborator *e, struct expression *x)
{
    const char *name = x->word.name->text;
    bool is_method = x->kind == EXPR_METHOD;
    struct suggestion suggestion;
    if (is_method && strcmp(name, "sort") == 0)
        return ERROR(e, &x->location, "nothing is sorted in place; write 'x = sort(x);'");
    if (find_word(is_method ? methods : attributes, name, &suggestion) < 0)
        return ERROR(e, &x->word.location, "a tensor has no %s '%s'%s",
                     is_method ? "method" : "attribute", name, suggestion_text(&suggestion));
    x->kind = EXPR_CALL;
    x->first->next = x->items.first;
    x->items = (struct expression_list){x->first, x->items.last ? x->items.last : x->first,
                                        x->items.count + 1};
    x->first = NULL;
    rename_call(e, x, function_for(name));
    return true;
}

static bool is_built_in(struct elaborator *e, const struct expression *x, const char *name,
                        size_t count)
{
    return is_call_of(x, name) && x->items.count == count && !is_kernel_call(e, x) &&
           !is_cast(e, x, &(gkrt_type){0});
}

static void ask_for_length(struct elaborator *e, struct expression *x, struct expression *tensor,
                           struct expression *axis)
{
    tensor->next = axis;
    x->kind = EXPR_CALL;
    x->word.location = x->location;
    x->first = NULL;
    x->items = (struct expression_list){tensor, axis, 2};
    rename_call(e, x, "size");
}

static void replace_synonym(struct elaborator *e, struct expression *x)
{
    struct expression *a = x->items.first, *b = a->next;
    bool is_extreme =
        is_built_in(e, x, "min", x->items.count) || is_built_in(e, x, "max", x->items.count);
    if (x->kind == EXPR_INDEX && !b && a->kind != EXPR_SLICE &&
        is_built_in(e, x->first, "shape", 1)) {
        ask_for_length(e, x, x->first->items.first, a);
    } else if (is_built_in(e, x, "len", 1)) {
        ask_for_length(e, x, a,
                       POOL_INIT(&e->syntax->pool, struct expression,
                                 {EXPR_INTEGER, .location = x->location}));
    } else if (is_built_in(e, x, "dot", 2) || is_built_in(e, x, "matmul", 2)) {
        a->next = NULL;
        x->kind = EXPR_BINARY;
        x->symbol = '@';
        x->first = a;
        x->second = b;
        x->items = (struct expression_list){0};
    } else if (is_extreme && (!b || b->kind == EXPR_NAMED) && has_tensors(e, a)) {
        rename_call(e, x, function_for(x->word.name->text));
    }
}

static bool resolve(struct elaborator *e, struct expression *x)
{
    for (; x; x = x->next) {
        if (x->qualifier && x->kind == EXPR_NAME)
            split_name(e, x);
        else if (x->qualifier && x->kind == EXPR_CALL)
            split_call(e, x);
        if (!resolve(e, x->first) || !resolve(e, x->second) || !resolve(e, x->third) ||
            !resolve(e, x->items.first) ||
            ((x->kind == EXPR_ATTRIBUTE || x->kind == EXPR_METHOD) && !turn_into_call(e, x)))
            return false;
        if (x->items.first)
            replace_synonym(e, x);
    }
    return true;
}

bool resolve_methods(struct elaborator *e, const struct statement *s)
{
    /* A call without a declaration is a whole statement. */
    const struct expression *x = s->value;
    bool calls_library = s->kind == STATEMENT_ASSIGN && s->targets.count == 0 &&
                         x->kind == EXPR_CALL && x->qualifier &&
                         binding_of(e, x->qualifier->name)->library;
    return resolve(e, calls_library ? x->items.first : s->value) && resolve(e, s->limit) &&
           resolve(e, s->step) && resolve(e, s->targets.first) &&
           resolve(e, s->shape.extents.first);
}
