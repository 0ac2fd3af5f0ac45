/* Writes a loop nest's nodes, which are the same in C and in CUDA. */
#include <inttypes.h>
#include <math.h>

#include "compiler/loop/emitter.h"

static const char *emit_index(struct emitter *e, const struct index_map *map)
{
    const char *sum = map->offset ? emit_distance(e, map, map->offset) : "";
    if (map->start)
        sum = emit_text(e, "%s%s%s", emit_size(e, map->start), *sum ? " + " : "", sum);
    for (uint32_t axis = 0; axis < e->nest.space.rank; axis++) {
        int64_t step = map->steps[axis];
        if (step)
            sum = emit_text(
                e, "%s%si%u%s", sum,
                step < 0 ? (*sum ? " - " : "-")
                : *sum   ? " + "
                         : "",
                axis,
                llabs(step) == 1 ? "" : emit_text(e, " * %s", emit_distance(e, map, llabs(step))));
    }
    return *sum ? sum : "0";
}

const char *emit_element(struct emitter *e, const struct node *node)
{
    const char *offset = emit_index(e, &node->map);
    if (is_gather(node))
        offset = *offset == '0' ? emit_text(e, "t%u", node->inputs[0])
                                : emit_text(e, "%s + t%u", offset, node->inputs[0]);
    return emit_text(e, "%s[%s]", name_of(e, ROLE_OPERAND, node->source), offset);
}

static const char *emit_constant(struct emitter *e, gkrt_type type, int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (gk_is_integral(type))
        return bits == INT64_MIN ? "INT64_MIN" : emit_text(e, "%" PRId64, bits);
    if (!isfinite(real))
        return isnan(real) ? "NAN" : real < 0 ? "-INFINITY" : "INFINITY";
    const char *text = "";
    for (int digits = 6;
         !*text || (type == GKRT_F32 ? strtof(text, NULL) : strtod(text, NULL)) != real; digits++)
        text = emit_text(e, "%.*g", digits, real);
    return emit_text(e, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0",
                     type == GKRT_F32 ? "f" : "");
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
    return e->nest.nodes.items[node->inputs[0]].type;
}

static bool widens_later(const struct emitter *e, const struct node *node)
{
    bool widens = false;
    for (node++; node < e->nest.nodes.items + e->nest.nodes.count; node++)
        widens |= node->operation == OP_CAST && part_type(node->type) == GKRT_F64 &&
                  part_type(type_of_input(e, node)) == GKRT_F32;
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

static const char *emit_value(struct emitter *e, const struct node *node)
{
    const char *a = emit_text(e, "t%u", node->inputs[0]),
               *b = node->input_count > 1 ? emit_text(e, "t%u", node->inputs[1]) : NULL;
    gkrt_type stored = (gkrt_type)node->bits;
    switch (node->operation) {
    case OP_CONSTANT:
        return emit_constant(e, node->type, node->bits);
    case OP_VALUE:
        return widen(e, stored, name_of(e, ROLE_VALUE, number_of(e, node)));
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
        return emit_operation(e, node->operation, type_of_input(e, node), a, b);
    }
}

static void write_node(struct emitter *e, const struct node *node)
{
    line(e, "const %s t%u = %s;", emit_type(node->type), number_of(e, node), emit_value(e, node));
}

void write_uniform_nodes(struct emitter *e)
{
    EACH(node, e->nest.nodes)
        if (e->uniform[number_of(e, node)] && (e->phases & phase_of(node)))
            write_node(e, node);
}

void write_nodes(struct emitter *e, enum phases phase)
{
    for (int stores = 0; stores < 2; stores++)
        EACH(node, e->nest.nodes) {
            if (phase_of(node) != phase || e->uniform[number_of(e, node)] ||
                node->operation == OP_REDUCE || (node->operation == OP_STORE) != stores)
                continue;
            if (stores)
                line(e, "%s = %s;", e->element(e, node),
                     narrow(e, (gkrt_type)node->bits, emit_text(e, "t%u", node->inputs[0])));
            else
                write_node(e, node);
        }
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
            emit_text(e, "candidate_%s(t%u, t%u)", name, node->inputs[0], node->inputs[1]),
            2 * sizeof(int64_t)};
    if (node->bits == OP_MINIMUM || node->bits == OP_MAXIMUM)
        unit = emit_extreme(e, type, node->bits == OP_MINIMUM);
    return (struct reducer){name,
                            type == GKRT_C128 ? emit_text(e, "complex_f64(%s, 0)", unit)
                                              : emit_text(e, "(%s)%s", name, unit),
                            emit_text(e, "t%u", node->inputs[0]), gk_types[type].size};
}

const char *emit_combination(struct emitter *e, const struct node *node, const char *a,
                             const char *b)
{
    return node->bits == OP_ARGMAX
               ? emit_text(e, "better_%s(%s, %s)", emit_type(type_of_input(e, node)), a, b)
               : emit_operation(e, (enum operation)node->bits, node->type, a, b);
}

void write_result(struct emitter *e, const struct node *node, const char *total)
{
    line(e, "const %s t%u = %s%s;", emit_type(node->type), number_of(e, node), total,
         node->bits == OP_ARGMAX ? ".index" : "");
}
