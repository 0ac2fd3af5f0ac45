#include <inttypes.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"

const char *emit_text(struct emitter *e, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = pool_format_list(&e->pool, format, arguments);
    va_end(arguments);
    return text;
}

void line(struct emitter *e, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = pool_format_list(&e->pool, format, arguments);
    va_end(arguments);
    e->depth -= *text == '}';
    fprintf(e->body.stream, "%*s%s\n", 4 * e->depth, "", text);
    e->depth += has_suffix(text, "{");
}

void close_blocks(struct emitter *e, int depth)
{
    while (e->depth > depth)
        line(e, "}");
}

const char *emit_type(gkrt_type type)
{
    return type == GKRT_BOOL ? "b8" : gk_types[type].name;
}

const char *name_of(const struct emitter *e, enum role role, uint64_t source)
{
    EACH(emitted, e->parameters)
        if (emitted->role == role && emitted->source == source)
            return emitted->parameter.name;
    return NULL;
}

/* Returns the parameter's name. Operands, values and partial results get a number after `name`. */
const char *add_parameter(struct emitter *e, enum role role, uint64_t source, const char *name,
                          gkrt_type type, enum parameter_mode mode)
{
    unsigned count = 0;
    if (name_of(e, role, source))
        return name_of(e, role, source);
    EACH(other, e->parameters)
        count += other->role == role && other->parameter.mode == mode;
    name = role < ROLE_COUNTERS ? emit_text(e, "%s%u", name, count) : name;
    POOL_PUSH(&e->pool, e->parameters,
              (struct emitted_parameter){{name, .type = type, .mode = mode}, role, source});
    return name;
}

void open_emitter(struct emitter *e, const struct module *module, const struct program *p,
                  enum phases phases, const struct access *views)
{
    *e = (struct emitter){module, p, phases, "i64", .depth = 1, .element = emit_element};
    open_memory_file(&e->body);
    EACH_NODE(step, node, p)
    {
        if (!touches_memory(node) || !(phases & phase_of(node)) ||
            space_of(e, node) != GLOBAL_SPACE)
            continue;
        unsigned mode = views[node->source].mode;
        enum parameter_mode own = mode & SCRATCH   ? MODE_SCRATCH
                                  : mode == READS  ? MODE_IN
                                  : mode == WRITES ? MODE_OUT
                                                   : MODE_INOUT;
        add_parameter(e, ROLE_OPERAND, node->source, mode_names[own], (gkrt_type)node->bits, own);
    }
    enter_step(e, p->steps.items);
}

void enter_step(struct emitter *e, const struct step *step)
{
    free(e->uniform);
    e->step = step;
    e->nest = &step->nest;
    e->space = &step->nest.space;
    e->uniform = find_team_uniform(e->program, step);
    e->element = emit_element;
}

static const char *emit_test(struct emitter *e)
{
    write_uniform_nodes(e);
    write_values(e, BODY);
    return emit_text(e, "t%zu %s 0", e->nest->nodes.count - 1, e->step->is_negated ? "==" : "!=");
}

/* A lone thread has only its own loads to hide their latency with, so it unrolls a short loop. */
static void open_loop(struct emitter *e)
{
    enum { SHORT_BODY = 48, PASSES_TOGETHER = 8 };
    const struct step *step = e->step, *end = step + 1;
    const char *count = emit_scalar(e, step->count);
    size_t depth = e->variables.count, nodes = 0;
    for (; end->kind == NEST_STEP; end++)
        nodes += end->nest.nodes.count;
    if (e->program->kind == CUDA_CODE)
        line(e, "#pragma unroll %d",
             e->program->team == 1 && end->kind == END_STEP && nodes <= SHORT_BODY ? PASSES_TOGETHER
                                                                                   : 1);
    bool is_short = range_of(e->module, step->count).most < INT32_MAX / (int64_t)(step->stride + 1);
    const char *type = is_short ? e->index_type : "i64";
    line(e, "for (%s pass%zu = 0; pass%zu < %s; pass%zu++) {", type, depth, depth, count, depth);
    if (step->variable != NONE)
        line(e, "const %s v%zu = pass%zu * %u;", type, depth, depth, step->stride);
    POOL_PUSH(&e->pool, e->variables, step->variable);
    if (e->nest->nodes.count)
        line(e, "if (!(%s)) break;", emit_test(e));
}

static void open_branch(struct emitter *e)
{
    const char *holds = emit_text(e, "%s > 0", emit_scalar(e, e->step->count));
    if (e->nest->nodes.count) {
        ptrdiff_t number = e->step - e->program->steps.items;
        line(e, "b8 holds%td = 0;", number);
        line(e, "if (%s) {", holds);
        line(e, "holds%td = %s;", number, emit_test(e));
        line(e, "}");
        holds = emit_text(e, "holds%td", number);
    }
    line(e, "if (%s) {", holds);
    POOL_PUSH(&e->pool, e->variables, NONE);
}

void write_steps(struct emitter *e, const char *barrier, void (*write_nest)(struct emitter *e))
{
    EACH(step, e->program->steps) {
        int depth = e->depth;
        enter_step(e, step);
        if (step->waits)
            line(e, "%s", barrier);
        if (step->kind == LOOP_STEP) {
            open_loop(e);
        } else if (step->kind == BRANCH_STEP) {
            open_branch(e);
        } else if (step->kind != NEST_STEP) {
            line(e, step->kind == ELSE_STEP ? "} else {" : "}");
            e->variables.count -= step->kind == END_STEP;
        } else {
            if (e->program->is_joined)
                line(e, "{");
            write_nest(e);
            close_blocks(e, depth);
        }
    }
    enter_step(e, e->program->steps.items);
}

void close_emitter(struct emitter *e)
{
    free(close_memory_file(&e->body));
    free(e->uniform);
    pool_free(&e->pool);
}

const char *emit_parameters(struct emitter *e, bool with_types)
{
    enum { WIDTH = 80 };
    const char *all = "";
    size_t start = 0;
    /* In a team, this would let a compiler keep what another thread writes in a register. */
    const char *star = e->program->has_loops && e->program->team <= 1 ? "*__restrict__ " : "*";
    EACH(emitted, e->parameters) {
        const struct kernel_parameter *p = &emitted->parameter;
        const char *type = emitted->role == ROLE_PARTIALS
                               ? describe_reducer(e, &e->nest->nodes.items[emitted->source]).type
                               : emit_type(p->type);
        const char *one = with_types ? emit_text(e, "%s%s %s%s", p->mode == MODE_IN ? "const " : "",
                                                 type, p->mode == MODE_VALUE ? "" : star, p->name)
                                     : p->name;
        bool wraps = strlen(all) - start + strlen(one) > WIDTH;
        start = wraps ? strlen(all) : start;
        all = emit_text(e, "%s%s%s", all, !*all ? "" : wraps ? ",\n    " : ", ", one);
    }
    return all;
}
