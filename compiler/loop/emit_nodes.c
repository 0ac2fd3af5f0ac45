/* Writes a loop nest's nodes, which are the same in C and in CUDA. */
#include <inttypes.h>

#include "compiler/loop/emitter.h"

static const char *add_term(struct emitter *e, const char *sum, const char *index,
                            const struct index_map *map, int64_t step)
{
    const char *sign = step < 0 ? (*sum ? " - " : "-") : *sum ? " + " : "";
    return emit_text(e, "%s%s%s%s", sum, sign, index,
                     llabs(step) == 1 ? ""
                                      : emit_text(e, " * %s", emit_distance(e, map, llabs(step))));
}

static const char *emit_index(struct emitter *e, const struct index_map *map)
{
    const char *sum = map->offset ? emit_distance(e, map, map->offset) : "";
    if (map->start)
        sum = emit_text(e, "%s%s%s", emit_size(e, map->start->expression), *sum ? " + " : "", sum);
    for (uint32_t axis = 0; axis < e->nest->space.rank; axis++)
        if (map->steps[axis])
            sum = add_term(e, sum, emit_text(e, "i%u", axis), map, map->steps[axis]);
    return *sum ? sum : "0";
}

const char *emit_element(struct emitter *e, const struct node *node)
{
    const struct program *p = e->program;
    const struct operand *o = &p->operands.items[node->source];
    if (o->space >= ROW_SPACE)
        return emit_text(e, o->space == ROW_SPACE ? "kept%" PRIu64 "[slot].at[k]" : "kept%" PRIu64,
                         node->source);
    const char *offset = emit_index(e, &node->map);
    if (o->space == TEAM_SPACE && p->batch_tile > 1)
        offset = emit_text(e, "(i%u - batch_from) * %" PRId64 " + %s",
                           e->step->batch_axes[p->batch.rank - 1], o->size, offset);
    if (is_gather(node))
        offset = *offset == '0' ? emit_text(e, "t%u", node->inputs[0])
                                : emit_text(e, "%s + t%u", offset, node->inputs[0]);
    return o->space == TEAM_SPACE
               ? emit_text(e, "kept%" PRIu64 "[%s]", node->source, offset)
               : emit_text(e, "%s[%s]", name_of(e, ROLE_OPERAND, node->source), offset);
}

static const char *widen(struct emitter *e, gkrt_type stored, const char *element)
{
    return is_half(stored)       ? emit_text(e, "f32_of_%s(%s)", emit_type(stored), element)
           : stored == GKRT_BOOL ? emit_text(e, "%s != 0", element)
                                 : element;
}

static const char *narrow(struct emitter *e, gkrt_type stored, const char *value)
{
    return is_half(stored) ? emit_text(e, "%s_of_f32(%s)", emit_type(stored), value) : value;
}

static gkrt_type type_of_input(const struct emitter *e, const struct node *node)
{
    return e->nest->nodes.items[node->inputs[0]].type;
}

/* In a joined program, the C compiler sees through what one step stores and another loads. */
static bool widens_later(const struct emitter *e, const struct node *narrowing)
{
    bool widens = false;
    EACH_NODE(step, node, e->program)
    widens |= (e->program->is_joined || (step == e->step && node > narrowing)) &&
              node->operation == OP_CAST && part_type(node->type) == GKRT_F64 &&
              part_type(step->nest.nodes.items[node->inputs[0]].type) == GKRT_F32;
    return widens;
}

static const char *emit_real_cast(struct emitter *e, const struct node *node, const char *a)
{
    gkrt_type to = part_type(node->type), from = part_type(type_of_input(e, node));
    bool is_call = gk_is_integral(to) ? !gk_is_integral(from)
                                      : to == GKRT_F32 && from == GKRT_F64 && widens_later(e, node);
    return is_call ? emit_text(e, "%s_of_%s(%s)", emit_type(to), emit_type(from), a)
                   : emit_text(e, "(%s)%s", emit_type(to), a);
}

static const char *emit_cast(struct emitter *e, const struct node *node, const char *a)
{
    bool has_parts = class_of(type_of_input(e, node)) == COMPLEXES;
    if (node->type == GKRT_BOOL)
        return has_parts ? emit_text(e, "(%s.re != 0) | (%s.im != 0)", a, a)
                         : emit_text(e, "%s != 0", a);
    if (class_of(node->type) != COMPLEXES)
        return emit_real_cast(e, node, a);
    return emit_text(e, "complex_%s(%s, %s)", emit_type(part_type(node->type)),
                     emit_real_cast(e, node, has_parts ? emit_text(e, "%s.re", a) : a),
                     has_parts ? emit_real_cast(e, node, emit_text(e, "%s.im", a)) : "0");
}

/* C's own arithmetic serves floats; on integers it could overflow. */
static const char *emit_operation(struct emitter *e, enum operation operation, gkrt_type type,
                                  const char *a, const char *b)
{
    const struct operation_info *facts = &operations[operation];
    if (operation == OP_INVERT && type == GKRT_BOOL)
        return emit_text(e, "!%s", a);
    if (*facts->symbol && class_of(type) != COMPLEXES &&
        (class_of(type) == FLOATS || operation > OP_NEGATIVE))
        return b ? emit_text(e, "%s %s %s", a, facts->symbol, b)
                 : emit_text(e, "%s%s", facts->symbol, a);
    return emit_text(e, "%s_%s(%s%s%s)", facts->name, emit_type(type), a, b ? ", " : "",
                     b ? b : "");
}

static bool is_fusable_product(const struct emitter *e, uint32_t number)
{
    const struct node *node = &e->nest->nodes.items[number];
    return e->module->context->math != EXACT_MATH && node->operation == OP_MULTIPLY &&
           class_of(node->type) == FLOATS;
}

static const char *emit_fma(struct emitter *e, const char *sign, uint32_t product,
                            const char *addend)
{
    const struct node *node = &e->nest->nodes.items[product];
    return emit_text(e, "fma_%s(%st%u, t%u, %s)", emit_type(node->type), sign, node->inputs[0],
                     node->inputs[1], addend);
}

static const char *emit_fused_sum(struct emitter *e, const struct node *node)
{
    const char *sign = node->operation == OP_SUBTRACT ? "-" : "";
    return is_fusable_product(e, node->inputs[1])
               ? emit_fma(e, sign, node->inputs[1], emit_text(e, "t%u", node->inputs[0]))
               : emit_fma(e, "", node->inputs[0], emit_text(e, "%st%u", sign, node->inputs[1]));
}

static const char *emit_value(struct emitter *e, const struct node *node)
{
    const char *a = emit_text(e, "t%u", node->inputs[0]),
               *b = node->input_count > 1 ? emit_text(e, "t%u", node->inputs[1]) : NULL;
    gkrt_type stored = (gkrt_type)node->bits;
    switch (node->operation) {
    case OP_CONSTANT:
        return emit_constant(e, node->type, node->bits);
    case OP_VALUE:
        return widen(e, stored, emit_argument(e, ROLE_VALUE, (uint32_t)node->source, stored));
    case OP_INDEX:
        return emit_index(e, &node->map);
    case OP_LOAD:
        return widen(e, stored, e->element(e, node));
    case OP_BOUND:
        return emit_text(e, "bound(%s, %s)", a, b ? b : emit_text(e, "%" PRId64, node->bits));
    case OP_CAST:
        return emit_cast(e, node, a);
    case OP_TO_ODD:
        return type_of_input(e, node) == GKRT_F64 ? emit_text(e, "to_odd(%s)", a)
                                                  : emit_text(e, "to_odd(odd_f64_of_%s(%s))",
                                                              emit_type(type_of_input(e, node)), a);
    case OP_ROUND:
        return widen(e, stored, narrow(e, stored, a));
    case OP_WHERE:
        return emit_text(e, "%s ? %s : t%u", a, b, node->inputs[2]);
    default:
        if ((node->operation == OP_ADD || node->operation == OP_SUBTRACT) &&
            (is_fusable_product(e, node->inputs[0]) || is_fusable_product(e, node->inputs[1])))
            return emit_fused_sum(e, node);
        return emit_operation(e, node->operation, type_of_input(e, node), a, b);
    }
}

static void write_node(struct emitter *e, const struct node *node)
{
    line(e, "const %s t%u = %s;", emit_type(node->type), number_of(e, node), emit_value(e, node));
}

void write_uniform_nodes(struct emitter *e)
{
    EACH(node, e->nest->nodes)
        if (e->uniform[number_of(e, node)] && (e->phases & phase_of(node)))
            write_node(e, node);
}

void write_values(struct emitter *e, enum phases phase)
{
    EACH(node, e->nest->nodes)
        if (phase_of(node) == phase && !e->uniform[number_of(e, node)] &&
            node->operation != OP_REDUCE && node->operation != OP_STORE)
            write_node(e, node);
}

void write_store(struct emitter *e, const struct node *node, const char *guard)
{
    line(e, "%s%s = %s;", guard ? emit_text(e, "if (%s) ", guard) : "", e->element(e, node),
         narrow(e, (gkrt_type)node->bits, emit_text(e, "t%u", node->inputs[0])));
}

void write_nodes(struct emitter *e, enum phases phase)
{
    write_values(e, phase);
    EACH(node, e->nest->nodes)
        if (phase_of(node) == phase && node->operation == OP_STORE)
            write_store(e, node, NULL);
}

static const char *emit_extreme(struct emitter *e, gkrt_type type, bool greatest)
{
    if (!gk_is_integral(type))
        return greatest ? "INFINITY" : "-INFINITY";
    bool has_sign = gk_types[type].type_class == GK_SIGNED;
    return greatest || has_sign ? emit_text(e, "%sINT%u_%s", has_sign ? "" : "U",
                                            8 * gk_types[type].size, greatest ? "MAX" : "MIN")
                                : "0";
}

struct reducer describe_reducer(struct emitter *e, const struct node *node)
{
    gkrt_type type = type_of_input(e, node);
    const char *name = emit_type(type),
               *unit = node->bits == OP_MULTIPLY || node->bits == OP_AND ? "1" : "0";
    if (node->bits == OP_ARGMAX)
        return (struct reducer){
            emit_text(e, "best_%s", name),
            emit_text(e, "candidate_%s(%s, INT64_MAX)", name, emit_extreme(e, type, false)),
            emit_text(e, "candidate_%s(t%u, t%u)", name, node->inputs[0], node->inputs[1])};
    if (node->bits == OP_MINIMUM || node->bits == OP_MAXIMUM)
        unit = emit_extreme(e, type, node->bits == OP_MINIMUM);
    return (struct reducer){name,
                            type == GKRT_C128 ? emit_text(e, "complex_f64(%s, 0)", unit)
                                              : emit_text(e, "(%s)%s", name, unit),
                            emit_text(e, "t%u", node->inputs[0])};
}

const char *emit_combination(struct emitter *e, const struct node *node, const char *a,
                             const char *b)
{
    return node->bits == OP_ARGMAX
               ? emit_text(e, "better_%s(%s, %s)", emit_type(type_of_input(e, node)), a, b)
               : emit_operation(e, (enum operation)node->bits, node->type, a, b);
}

void write_accumulation(struct emitter *e, const struct node *node, const char *accumulator)
{
    line(e, "%s = %s;", accumulator,
         node->bits == OP_ADD && is_fusable_product(e, node->inputs[0])
             ? emit_fma(e, "", node->inputs[0], accumulator)
             : emit_combination(e, node, accumulator, describe_reducer(e, node).item));
}

void write_result(struct emitter *e, const struct node *node, const char *total)
{
    line(e, "const %s t%u = %s%s;", emit_type(node->type), number_of(e, node), total,
         node->bits == OP_ARGMAX ? ".index" : "");
}
