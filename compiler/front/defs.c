/* def NAME(...) { ... }: its heading is read as a kernel's, and its body waits for a call. */
#include "compiler/front/def.h"
#include "compiler/front/statements.h"

/* "in x" is parsed as a type and a name. A token is passed like any tensor. */
static bool has_open_type(const struct parameter_syntax *p)
{
    return p->mode.name ? is_word(p->type, "token")
                        : word_index(mode_names, p->type.name->text) >= 0;
}

static bool is_string(const struct parameter_syntax *p)
{
    return !p->mode.name && is_word(p->type, "string");
}

/* Fills in what a def may leave out and a kernel may not. An open type is given as f64, which keeps
 * the parameter from being taken for a dimension. */
static struct parameter_syntax *as_kernel_parameter(struct elaborator *e,
                                                    const struct parameter_syntax *p)
{
    struct parameter_syntax *full = POOL_INIT(e->pool, struct parameter_syntax, *p);
    if (has_open_type(p) && !p->mode.name)
        full->mode = p->type;
    if (has_open_type(p) || is_string(p))
        full->type.name = intern_name(e->syntax, "f64", 3);
    if (full->mode.name && p->shape.kind == SHAPE_NONE)
        full->shape.kind = SHAPE_ANY;
    return full;
}

static bool check_parameter(struct elaborator *e, const struct parameter_syntax *p)
{
    if (p->mode.name ? is_word(p->mode, "scratch") : is_word(p->type, "scratch"))
        return ERROR(e, &p->location, "a def needs no scratch; declare a temp in its body");
    if (p->within)
        return ERROR(e, &p->within->location,
                     "a def takes no struct; list its fields as parameters");
    return !has_open_type(p) || !p->value ||
           ERROR(e, &p->location, "'%s' needs a type to be given a value", p->name.name->text);
}

static void note_name(struct elaborator *e, const struct signature *signature,
                      const struct expression *x)
{
    struct mention mention = {.next = signature->def->mentions};

    if (x->kind == EXPR_CALL)
        mention.callee = x->word.name;
    else if (find_formal(signature, x->word.name) == NONE)
        mention.tensor = tensor_of(find_symbol(e, x->word.name));
    /* As in `x.T` and `x.sum()`. */
    if (!mention.tensor && x->qualifier && find_formal(signature, x->qualifier->name) == NONE)
        mention.tensor = tensor_of(find_symbol(e, x->qualifier->name));
    if (mention.callee || mention.tensor)
        signature->def->mentions = POOL_INIT(e->pool, struct mention, mention);
}

static void scan_expressions(struct elaborator *e, const struct signature *signature,
                             const struct expression *x, unsigned depth)
{
    for (; x; x = x->next) {
        signature->def->nesting = MAX(signature->def->nesting, depth);
        if (x->kind == EXPR_NAME || x->kind == EXPR_CALL)
            note_name(e, signature, x);
        const struct expression *parts[] = {x->first, x->second, x->third, x->items.first};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            scan_expressions(e, signature, parts[i], depth + 1);
    }
}

/* Records how deeply the body nests, and which top-level tensors and defs it names. */
static void scan_statements(struct elaborator *e, const struct signature *signature,
                            const struct statement *s, unsigned depth)
{
    for (; s; s = s->next) {
        const struct expression *parts[] = {
            s->value, s->limit, s->step, s->targets.first, s->shape.extents.first, s->place.number};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            scan_expressions(e, signature, parts[i], depth);
        for (const struct parameter_syntax *p = s->parameters.first; p; p = p->next)
            scan_expressions(e, signature, p->value, depth);
        for (const struct clause *clause = s->clauses.first; clause; clause = clause->next)
            scan_expressions(e, signature, clause->values.first, depth);
        scan_statements(e, signature, s->body.first, depth + 1);
        scan_statements(e, signature, s->otherwise.first, depth + 1);
    }
}

bool def_reaches(struct elaborator *e, struct def *def, const struct tensor *tensor)
{
    VECTOR(const struct mention *) lists = {0};
    bool found = false;
    def->search = ++e->def_searches;
    PUSH(lists, def->mentions);
    while (lists.count && !found)
        for (const struct mention *m = lists.items[--lists.count]; m; m = m->next) {
            found |= m->tensor && (m->tensor == tensor || m->tensor->entry_copy == tensor);
            const struct signature *callee = m->callee ? binding_of(e, m->callee)->kernels : NULL;
            if (callee && callee->def && callee->def->search != e->def_searches) {
                callee->def->search = e->def_searches;
                PUSH(lists, callee->def->mentions);
            }
        }
    free(lists.items);
    return found;
}

bool declare_def(struct elaborator *e, const struct statement *s)
{
    const struct signature *other = binding_of(e, s->name.name)->kernels;
    if (other)
        return report_redeclared(e, &s->name, other);
    struct statement *heading = POOL_INIT(e->pool, struct statement, *s);
    struct parameter_syntax **link = &heading->parameters.first;
    for (const struct parameter_syntax *p = s->parameters.first; p; p = p->next) {
        if (!check_parameter(e, p)) {
            binding_of(e, s->name.name)->abandoned = true;
            return false;
        }
        heading->parameters.last = *link = as_kernel_parameter(e, p);
        link = &(*link)->next;
    }
    if (!declare_kernel(e, heading))
        return false;
    struct signature *signature = binding_of(e, s->name.name)->kernels;
    struct formal *formal = signature->formals;
    for (const struct parameter_syntax *p = s->parameters.first; p; p = p->next, formal++) {
        formal->open_type = has_open_type(p);
        formal->string = is_string(p);
    }
    signature->def = POOL_NEW(e->pool, struct def);
    scan_statements(e, signature, s->body.first, 1);
    return true;
}
