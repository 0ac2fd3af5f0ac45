/* A kernel's tokens order its calls but are no parameters of the real function, so they are taken
 * out of its declaration and of each call before the rest is matched. */
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"

static unsigned mode_of_token(const struct parameter_syntax *p)
{
    return is_word(p->mode, "in") ? READS : is_word(p->mode, "inout") ? READS | WRITES : 0;
}

static void append_parameter(struct elaborator *e, struct parameter_list *list,
                             const struct parameter_syntax *p)
{
    struct parameter_syntax *copy = POOL_INIT(e->pool, struct parameter_syntax, *p);
    copy->next = NULL;
    LIST_ADD(*list, copy);
}

bool set_tokens_aside(struct elaborator *e, struct signature *signature)
{
    struct statement *rest = POOL_INIT(e->pool, struct statement, *signature->syntax);
    rest->parameters = (struct parameter_list){0};
    for (const struct parameter_syntax *p = signature->syntax->parameters.first; p; p = p->next) {
        if (is_word(p->type, "token") && (!mode_of_token(p) || p->shape.kind != SHAPE_NONE ||
                                          p->value || p->within || p->optional))
            return ERROR(e, &p->location, "a token is taken as 'in token %s' or 'inout token %s'",
                         p->name.name->text, p->name.name->text);
        append_parameter(e, is_word(p->type, "token") ? &signature->tokens : &rest->parameters, p);
    }
    if (signature->tokens.count > 0)
        signature->syntax = rest;
    return true;
}

static bool names_token(struct elaborator *e, const struct expression *x)
{
    const struct tensor *tensor = tensor_of(symbol_named_by(e, x));
    return tensor && e->module->buffers.items[tensor->buffer].is_token;
}

/* A token goes to the parameter that it names, or else to the first that is still open. */
static bool take_token(struct elaborator *e, struct call *call, const struct expression *argument)
{
    const struct expression *x = argument->kind == EXPR_NAMED ? argument->first : argument;
    const struct parameter_syntax *p = call->signature->tokens.first;
    struct token_use *use = call->tokens;
    for (; p && (use->location || (x != argument && p->name.name != argument->word.name));
         p = p->next)
        use++;
    if (!p)
        return ERROR(e, &argument->location, "'%s' has no parameter left for the token '%.*s'",
                     call->signature->kernel->name, QUOTE(&x->location));
    use->mode = mode_of_token(p);
    use->location = &x->location;
    return evaluate_view(e, x, &use->view) &&
           (use->mode == READS || require_writable(e, &use->view, use->location));
}

bool match_tokens(struct elaborator *e, struct call *call)
{
    bool has_tokens = call->signature->tokens.count > 0;
    for (const struct expression *x = call->syntax->items.first; x; x = x->next)
        has_tokens |= names_token(e, x->kind == EXPR_NAMED ? x->first : x);
    if (!has_tokens)
        return true;
    struct expression *rest = POOL_INIT(e->pool, struct expression, *call->syntax);
    rest->items = (struct expression_list){0};
    call->tokens = NEW_ARRAY(struct token_use, call->signature->tokens.count);
    for (const struct expression *x = call->syntax->items.first; x; x = x->next) {
        if (names_token(e, x->kind == EXPR_NAMED ? x->first : x)) {
            if (!take_token(e, call, x))
                return false;
            continue;
        }
        struct expression *copy = POOL_INIT(e->pool, struct expression, *x);
        copy->next = NULL;
        LIST_ADD(rest->items, copy);
    }
    const struct token_use *use = call->tokens;
    for (const struct parameter_syntax *p = call->signature->tokens.first; p; p = p->next)
        if (!use++->location)
            return ERROR(e, &call->syntax->location,
                         "'%s' needs a token for '%s'; 'token NAME;' declares one",
                         call->signature->kernel->name, p->name.name->text);
    call->syntax = rest;
    return true;
}

void add_token_accesses(struct elaborator *e, const struct call *call)
{
    for (const struct token_use *use = call->tokens;
         use && use < call->tokens + call->signature->tokens.count; use++) {
        add_access(e->ir, &use->view, use->mode, use->location);
        e->module->accesses.items[e->module->accesses.count - 1].argument = GKP_NO_INDEX;
    }
}
