#include "compiler/loop/emitter.h"

const char *emit_text(struct emitter *s, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = pool_format_list(&s->pool, format, arguments);
    va_end(arguments);
    return text;
}

void line(struct emitter *s, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = pool_format_list(&s->pool, format, arguments);
    va_end(arguments);
    s->depth -= *text == '}';
    fprintf(s->body.stream, "%*s%s\n", 4 * s->depth, "", text);
    s->depth += has_suffix(text, "{");
}

void close_blocks(struct emitter *s, int depth)
{
    while (s->depth > depth)
        line(s, "}");
}

const char *emit_type(gkrt_type type)
{
    return type == GKRT_BOOL ? "b8" : gk_types[type].name;
}

const char *name_of(const struct emitter *s, enum role role, uint64_t source)
{
    EACH(passed, s->parameters)
        if (passed->role == role && passed->source == source)
            return passed->parameter.name;
    return NULL;
}

/* Those with the same stem are numbered. */
const char *add_parameter(struct emitter *s, enum role role, uint64_t source, const char *name,
                          gkrt_type type, enum parameter_mode mode)
{
    unsigned count = 0;
    if (name_of(s, role, source))
        return name_of(s, role, source);
    EACH(other, s->parameters)
        count += other->role == role && other->parameter.mode == mode;
    name = role < COUNTERS ? emit_text(s, "%s%u", name, count) : name;
    PUSH(s->parameters, (struct passed){{name, .type = type, .mode = mode}, role, source});
    return name;
}

static bool is_in_phases(const struct emitter *s, const struct node *node)
{
    return s->phases & (node->in_epilogue ? EPILOGUE : BODY);
}

void open_emitter(struct emitter *s, const struct loop_nest *f, enum phases phases,
                  const uint8_t *modes)
{
    *s = (struct emitter){
        {f->space, .reduced = f->reduced}, phases, find_uniform(f), "i64", .depth = 1};
    APPEND(s->nest.nodes, f->nodes.items, f->nodes.count);
    open_memory_file(&s->body);
    for (enum role role = AN_OPERAND; role <= A_VALUE; role++)
        EACH(node, s->nest.nodes) {
            if (!is_in_phases(s, node))
                continue;
            unsigned mode = touches_memory(node) ? modes[node->source] : 0;
            enum parameter_mode own = mode == READS    ? MODE_IN
                                      : mode == WRITES ? MODE_OUT
                                                       : MODE_INOUT;
            if (role == AN_OPERAND && mode)
                add_parameter(s, role, node->source, mode_names[own], (gkrt_type)node->bits, own);
            if (role == A_VALUE && node->operation == OP_VALUE)
                add_parameter(s, role, number_of(s, node), "value", (gkrt_type)node->bits,
                              MODE_VALUE);
        }
}

void close_emitter(struct emitter *s)
{
    free(close_memory_file(&s->body));
    free(s->nest.nodes.items);
    free(s->uniform);
    free(s->parameters.items);
    pool_free(&s->pool);
}

const char *emit_parameters(struct emitter *s, bool with_types)
{
    enum { WIDTH = 80 };
    const char *all = "";
    size_t start = 0;
    EACH(passed, s->parameters) {
        const struct kernel_parameter *p = &passed->parameter;
        const char *type = passed->role == PARTIALS
                               ? describe_reducer(s, &s->nest.nodes.items[passed->source]).type
                               : emit_type(p->type);
        const char *one = with_types ? emit_text(s, "%s%s %s%s", p->mode == MODE_IN ? "const " : "",
                                                 type, p->mode == MODE_VALUE ? "" : "*", p->name)
                                     : p->name;
        bool wraps = strlen(all) - start + strlen(one) > WIDTH;
        start = wraps ? strlen(all) : start;
        all = emit_text(s, "%s%s%s", all, !*all ? "" : wraps ? ",\n    " : ", ", one);
    }
    return all;
}
