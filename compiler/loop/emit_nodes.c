/* Spells a formula's nodes, which are the same in C and in CUDA. */
#include <inttypes.h>
#include <math.h>

#include "compiler/loop/emitter.h"

static const char *spell_walk(struct draft *s, const struct walk *walk)
{
    const char *sum = walk->offset ? spell(s, "%" PRId64, walk->offset) : "";
    for (uint32_t axis = 0; axis < s->formula.space.rank; axis++) {
        int64_t step = walk->steps[axis];
        if (step)
            sum = spell(s, "%s%si%u%s", sum,
                        step < 0 ? (*sum ? " - " : "-")
                        : *sum   ? " + "
                                 : "",
                        axis, llabs(step) == 1 ? "" : spell(s, " * %lld", llabs(step)));
    }
    return *sum ? sum : "0";
}

const char *spell_element(struct draft *s, const struct node *node)
{
    const char *offset = spell_walk(s, &node->walk);
    if (is_gather(node))
        offset = *offset == '0' ? spell(s, "t%u", node->inputs[0])
                                : spell(s, "%s + t%u", offset, node->inputs[0]);
    return spell(s, "%s[%s]", name_of(s, AN_OPERAND, node->source), offset);
}

static const char *spell_constant(struct draft *s, gkrt_type type, int64_t bits)
{
    double real;
    memcpy(&real, &bits, sizeof real);
    if (gk_is_integral(type))
        return bits == INT64_MIN ? "INT64_MIN" : spell(s, "%" PRId64, bits);
    if (!isfinite(real))
        return isnan(real) ? "NAN" : real < 0 ? "-INFINITY" : "INFINITY";
    const char *text = "";
    for (int digits = 6;
         !*text || (type == GKRT_F32 ? strtof(text, NULL) : strtod(text, NULL)) != real; digits++)
        text = spell(s, "%.*g", digits, real);
    return spell(s, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", type == GKRT_F32 ? "f" : "");
}

static const char *widen(struct draft *s, gkrt_type stored, const char *element)
{
    return is_half(stored)       ? spell(s, "f32_of_%s(%s)", spell_type(stored), element)
           : stored == GKRT_BOOL ? spell(s, "%s != 0", element)
                                 : element;
}

static const char *narrow(struct draft *s, gkrt_type stored, const char *value)
{
    return is_half(stored) ? spell(s, "%s_of_f32(%s)", spell_type(stored), value) : value;
}

static gkrt_type type_of_input(const struct draft *s, const struct node *node)
{
    return s->formula.nodes.items[node->inputs[0]].type;
}

static bool widens_later(const struct draft *s, const struct node *node)
{
    bool widens = false;
    for (node++; node < s->formula.nodes.items + s->formula.nodes.count; node++)
        widens |= node->operation == OP_CAST && part_type(node->type) == GKRT_F64 &&
                  part_type(type_of_input(s, node)) == GKRT_F32;
    return widens;
}

static const char *spell_real_cast(struct draft *s, const struct node *node, const char *a)
{
    gkrt_type to = part_type(node->type), from = part_type(type_of_input(s, node));
    bool is_call = gk_is_integral(to) ? !gk_is_integral(from)
                                      : to == GKRT_F32 && from == GKRT_F64 && widens_later(s, node);
    return is_call ? spell(s, "%s_of_%s(%s)", spell_type(to), spell_type(from), a)
                   : spell(s, "(%s)%s", spell_type(to), a);
}

static const char *spell_cast(struct draft *s, const struct node *node, const char *a)
{
    bool has_parts = class_of(type_of_input(s, node)) == COMPLEXES;
    if (node->type == GKRT_BOOL)
        return has_parts ? spell(s, "(%s.re != 0) | (%s.im != 0)", a, a) : spell(s, "%s != 0", a);
    if (class_of(node->type) != COMPLEXES)
        return spell_real_cast(s, node, a);
    return spell(s, "complex_%s(%s, %s)", spell_type(part_type(node->type)),
                 spell_real_cast(s, node, has_parts ? spell(s, "%s.re", a) : a),
                 has_parts ? spell_real_cast(s, node, spell(s, "%s.im", a)) : "0");
}

/* C's own arithmetic serves floats; on integers it could overflow. */
static const char *spell_operation(struct draft *s, enum operation operation, gkrt_type type,
                                   const char *a, const char *b)
{
    const struct operation_facts *facts = &operations[operation];
    if (operation == OP_INVERT && type == GKRT_BOOL)
        return spell(s, "!%s", a);
    if (*facts->symbol && class_of(type) != COMPLEXES &&
        (class_of(type) == FLOATS || operation > OP_NEGATIVE))
        return b ? spell(s, "%s %s %s", a, facts->symbol, b) : spell(s, "%s%s", facts->symbol, a);
    return spell(s, "%s_%s(%s%s%s)", facts->name, spell_type(type), a, b ? ", " : "", b ? b : "");
}

static const char *spell_value(struct draft *s, const struct node *node, const char *element)
{
    const char *a = spell(s, "t%u", node->inputs[0]),
               *b = node->input_count > 1 ? spell(s, "t%u", node->inputs[1]) : NULL;
    gkrt_type stored = (gkrt_type)node->bits;
    switch (node->operation) {
    case OP_CONSTANT:
        return spell_constant(s, node->type, node->bits);
    case OP_VALUE:
        return widen(s, stored, name_of(s, A_VALUE, number_of(s, node)));
    case OP_INDEX:
        return spell_walk(s, &node->walk);
    case OP_LOAD:
        return widen(s, stored, element ? element : spell_element(s, node));
    case OP_BOUND:
        return spell(s, "bound(%s, %" PRId64 ")", a, node->bits);
    case OP_CAST:
        return spell_cast(s, node, a);
    case OP_TO_ODD:
        return type_of_input(s, node) == GKRT_F64
                   ? spell(s, "to_odd(%s)", a)
                   : spell(s, "to_odd(odd_f64_of_%s(%s))", spell_type(type_of_input(s, node)), a);
    case OP_ROUND:
        return widen(s, stored, narrow(s, stored, a));
    case OP_WHERE:
        return spell(s, "%s ? %s : t%u", a, b, node->inputs[2]);
    default:
        return spell_operation(s, node->operation, type_of_input(s, node), a, b);
    }
}

static void write_node(struct draft *s, const struct node *node, const char *element)
{
    line(s, "const %s t%u = %s;", spell_type(node->type), number_of(s, node),
         spell_value(s, node, element));
}

void write_uniform_nodes(struct draft *s)
{
    EACH(node, s->formula.nodes)
        if (s->uniform[number_of(s, node)] && (s->phases & (node->is_late ? LATE : EARLY)))
            write_node(s, node, NULL);
}

void write_nodes(struct draft *s, bool late,
                 const char *(*element)(struct draft *s, const struct node *node))
{
    for (int stores = 0; stores < 2; stores++)
        EACH(node, s->formula.nodes) {
            if (node->is_late != late || s->uniform[number_of(s, node)] ||
                node->operation == OP_REDUCE || (node->operation == OP_STORE) != stores)
                continue;
            const char *other = element && touches_memory(node) ? element(s, node) : NULL;
            if (stores)
                line(s, "%s = %s;", other ? other : spell_element(s, node),
                     narrow(s, (gkrt_type)node->bits, spell(s, "t%u", node->inputs[0])));
            else
                write_node(s, node, other);
        }
}

static const char *spell_extreme(struct draft *s, gkrt_type type, bool greatest)
{
    if (!gk_is_integral(type))
        return greatest ? "INFINITY" : "-INFINITY";
    bool has_sign = gk_types[type].type_class == GK_SIGNED;
    return greatest || has_sign ? spell(s, "%sINT%u_%s", has_sign ? "" : "U",
                                        8 * gk_types[type].size, greatest ? "MAX" : "MIN")
                                : "0";
}

struct reducer describe_reducer(struct draft *s, const struct node *node)
{
    gkrt_type type = type_of_input(s, node);
    const char *name = spell_type(type),
               *unit = node->bits == OP_MULTIPLY || node->bits == OP_AND ? "1" : "0";
    if (node->bits == OP_ARGMAX)
        return (struct reducer){
            spell(s, "best_%s", name),
            spell(s, "candidate_%s(%s, INT64_MAX)", name, spell_extreme(s, type, false)),
            spell(s, "candidate_%s(t%u, t%u)", name, node->inputs[0], node->inputs[1]),
            2 * sizeof(int64_t)};
    if (node->bits == OP_MINIMUM || node->bits == OP_MAXIMUM)
        unit = spell_extreme(s, type, node->bits == OP_MINIMUM);
    return (struct reducer){name,
                            type == GKRT_C128 ? spell(s, "complex_f64(%s, 0)", unit)
                                              : spell(s, "(%s)%s", name, unit),
                            spell(s, "t%u", node->inputs[0]), gk_types[type].size};
}

const char *spell_combination(struct draft *s, const struct node *node, const char *a,
                              const char *b)
{
    return node->bits == OP_ARGMAX
               ? spell(s, "better_%s(%s, %s)", spell_type(type_of_input(s, node)), a, b)
               : spell_operation(s, (enum operation)node->bits, node->type, a, b);
}

void write_result(struct draft *s, const struct node *node, const char *total)
{
    line(s, "const %s t%u = %s%s;", spell_type(node->type), number_of(s, node), total,
         node->bits == OP_ARGMAX ? ".index" : "");
}
