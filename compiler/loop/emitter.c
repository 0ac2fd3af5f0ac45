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

const char *emit_size(struct emitter *e, const struct run_size *size)
{
    gkrt_type type = strcmp(e->index_type, "i32") == 0 ? GKRT_I32 : GKRT_I64;
    return add_parameter(e, ROLE_SIZE, size->expression, "size", type, MODE_VALUE);
}

const char *emit_distance(struct emitter *e, const struct index_map *map, int64_t distance)
{
    uint32_t present = map->array ? present_distance(e->module, map->array, distance) : NONE;
    return present == NONE || is_constant_integer(e->module->context, present, &distance)
               ? emit_text(e, "%" PRId64, distance)
               : emit_size(e, run_size_of(e->module, present, NULL));
}

void coalesce_axes(struct emitter *e)
{
    struct loop_nest *nest = &e->nest;
    struct shape *space = &nest->space;
    for (uint32_t axis = space->rank; axis-- > 1;) {
        bool joins = is_reduced(nest, axis) == is_reduced(nest, axis - 1);
        EACH(node, nest->nodes)
            joins &= fingerprint_of_step(&node->map, axis - 1) ==
                     fingerprint_of_step(&node->map, axis) * fingerprint_of_axis(space, axis);
        if (!joins)
            continue;
        if (space->lengths[axis] || space->lengths[axis - 1])
            space->lengths[axis] =
                run_size_of(e->module, count_of_axes(e->module, space, 3U << (axis - 1)), NULL);
        space->extents[axis] *= space->extents[axis - 1];
        remove_axis(nest, axis - 1);
    }
}

const char *emit_count(struct emitter *e, unsigned axes)
{
    const struct shape *space = &e->nest.space;
    const char *product = "";
    int64_t fixed = 1;
    for (uint32_t axis = 0; axis < space->rank; axis++) {
        if (!(axes >> axis & 1))
            continue;
        if (space->lengths[axis])
            product = emit_text(e, "%s%s%s", product, *product ? " * " : "",
                                emit_size(e, space->lengths[axis]));
        else
            fixed *= space->extents[axis];
    }
    if (fixed > 1 || !*product)
        product = emit_text(e, "%s%s%" PRId64, product, *product ? " * " : "", fixed);
    return strchr(product, '*') ? emit_text(e, "(%s)", product) : product;
}

void open_emitter(struct emitter *e, const struct module *module, const struct loop_nest *f,
                  enum phases phases, const uint8_t *modes)
{
    *e = (struct emitter){module,
                          {f->space, .reduced = f->reduced},
                          phases,
                          find_uniform(f),
                          "i64",
                          .depth = 1,
                          .element = emit_element};
    POOL_APPEND(&e->pool, e->nest.nodes, f->nodes.items, f->nodes.count);
    open_memory_file(&e->body);
    for (enum role role = ROLE_OPERAND; role <= ROLE_VALUE; role++)
        EACH(node, e->nest.nodes) {
            if (!(e->phases & phase_of(node)))
                continue;
            unsigned mode = touches_memory(node) ? modes[node->source] : 0;
            enum parameter_mode own = mode == READS    ? MODE_IN
                                      : mode == WRITES ? MODE_OUT
                                                       : MODE_INOUT;
            if (role == ROLE_OPERAND && mode)
                add_parameter(e, role, node->source, mode_names[own], (gkrt_type)node->bits, own);
            if (role == ROLE_VALUE && node->operation == OP_VALUE)
                add_parameter(e, role, number_of(e, node), "value", (gkrt_type)node->bits,
                              MODE_VALUE);
        }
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
    EACH(emitted, e->parameters) {
        const struct kernel_parameter *p = &emitted->parameter;
        const char *type = emitted->role == ROLE_PARTIALS
                               ? describe_reducer(e, &e->nest.nodes.items[emitted->source]).type
                               : emit_type(p->type);
        const char *one = with_types ? emit_text(e, "%s%s %s%s", p->mode == MODE_IN ? "const " : "",
                                                 type, p->mode == MODE_VALUE ? "" : "*", p->name)
                                     : p->name;
        bool wraps = strlen(all) - start + strlen(one) > WIDTH;
        start = wraps ? strlen(all) : start;
        all = emit_text(e, "%s%s%s", all, !*all ? "" : wraps ? ",\n    " : ", ", one);
    }
    return all;
}
