/* Ranges come from interval arithmetic, and are cached in the context in the order of the
 * expressions, so operands come first. They are conservative. */
#include "compiler/ir/scalar_ranges.h"

#include "runtime/plan/plan.h"

__extension__ typedef __int128 wide;

static const struct interval anything = {INT64_MIN, INT64_MAX}, truth = {0, 1};

/* An overflow fails the run and gives no value, so it is sound to clamp. */
static int64_t clamp(wide value)
{
    return (int64_t)MAX(MIN(value, INT64_MAX), INT64_MIN);
}

static struct interval hull_of(const wide corners[4])
{
    return (struct interval){clamp(MIN(MIN(corners[0], corners[1]), MIN(corners[2], corners[3]))),
                             clamp(MAX(MAX(corners[0], corners[1]), MAX(corners[2], corners[3])))};
}

static wide at_corner(enum gkp_operator operation, wide a, wide b)
{
    switch (operation) {
    case GKP_ADD:
        return a + b;
    case GKP_SUBTRACT:
        return a - b;
    case GKP_MULTIPLY:
        return a * b;
    case GKP_MINIMUM:
        return MIN(a, b);
    case GKP_MAXIMUM:
        return MAX(a, b);
    case GKP_DIVIDE:
        return a / MAX(b, 1);
    case GKP_CEILING_DIVIDE:
        return a / MAX(b, 1) + (a % MAX(b, 1) > 0);
    case GKP_SHIFT_LEFT:
        return a * ((wide)1 << MIN(MAX(b, 0), 63));
    default:
        return a >> MIN(MAX(b, 0), 63);
    }
}

static struct interval apply_to_intervals(enum gkp_operator operation, struct interval a,
                                          struct interval b)
{
    uint64_t ones = (uint64_t)MAX(MAX(a.most, b.most), 1);
    switch (operation) {
    case GKP_LESS:
    case GKP_LESS_EQUAL:
    case GKP_EQUAL:
    case GKP_NOT_EQUAL:
        return truth;
    case GKP_REQUIRE:
        return a;
    case GKP_REMAINDER: {
        int64_t largest = clamp(MAX(MAX((wide)b.most, -(wide)b.least), 1) - 1);
        return (struct interval){MAX(MIN(a.least, 0), -largest), MIN(MAX(a.most, 0), largest)};
    }
    case GKP_BIT_AND:
        if (a.least < 0 && b.least < 0)
            return anything;
        return (struct interval){0, a.least < 0   ? b.most
                                    : b.least < 0 ? a.most
                                                  : MIN(a.most, b.most)};
    case GKP_BIT_OR:
    case GKP_BIT_XOR:
        if (a.least < 0 || b.least < 0)
            return anything;
        return (struct interval){0, (int64_t)(UINT64_MAX >> __builtin_clzll(ones))};
    default:
        if ((operation == GKP_DIVIDE || operation == GKP_CEILING_DIVIDE) && b.least < 0)
            return anything;
        return hull_of(
            (wide[]){at_corner(operation, a.least, b.least), at_corner(operation, a.least, b.most),
                     at_corner(operation, a.most, b.least), at_corner(operation, a.most, b.most)});
    }
}

struct interval values_of_type(gkrt_type type)
{
    unsigned bits = 8 * gk_types[type].size;
    if (type == GKRT_BOOL)
        return truth;
    if (!gk_is_integral(type) || type == GKRT_I64)
        return anything;
    if (type >= GKRT_U8)
        return (struct interval){0, clamp(((wide)1 << bits) - 1)};
    return (struct interval){-(INT64_C(1) << (bits - 1)), (INT64_C(1) << (bits - 1)) - 1};
}

static struct known_range known(struct interval values, bool is_integer)
{
    return (struct known_range){values, .is_integer = is_integer};
}

/* Floats are not tracked: a value that comes from one may be anything that its type holds. */
static struct known_range find_range(const struct module *module, const struct scalar_expression *e)
{
    struct known_range of[3] = {0};
    bool integers = true;
    for (int k = 0; k < gk_operand_count(e->operation); k++) {
        of[k] = module->context->ranges.items[e->operands[k]];
        integers &= of[k].is_integer;
    }
    struct interval a = of[0].values, b = of[1].values, c = of[2].values;
    switch (e->operation) {
    case GKP_INTEGER:
        return known((struct interval){(int64_t)e->bits, (int64_t)e->bits}, true);
    case GKP_REAL:
        return known(anything, false);
    case GKP_CAST: {
        struct interval type = values_of_type((gkrt_type)e->bits);
        bool is_integer = gk_is_integral((gkrt_type)e->bits);
        return known(is_integer && type.least <= a.least && a.most <= type.most ? a : type,
                     is_integer);
    }
    case GKP_NEGATE:
        return known(integers ? apply_to_intervals(GKP_SUBTRACT, (struct interval){0, 0}, a)
                              : anything,
                     integers);
    case GKP_APPLY:
        return known(anything, integers);
    case GKP_SELECT:
        return known((struct interval){MIN(b.least, c.least), MAX(b.most, c.most)},
                     of[1].is_integer && of[2].is_integer);
    default:
        if (!integers && e->operation <= GKP_MAXIMUM)
            return known(anything, false);
        return known(apply_to_intervals(e->operation, a, b),
                     e->operation != GKP_REQUIRE || of[0].is_integer);
    }
}

static uint64_t find_fingerprint(const struct scalar_expression *e, const uint64_t of[3])
{
    const uint64_t key[] = {e->operation, e->bits, of[0], of[1], of[2]};
    switch (e->operation) {
    case GKP_INTEGER:
        return e->bits;
    case GKP_NEGATE:
        return -of[0];
    case GKP_ADD:
        return of[0] + of[1];
    case GKP_SUBTRACT:
        return of[0] - of[1];
    case GKP_MULTIPLY:
        return of[0] * of[1];
    default:
        return gk_hash(key, sizeof key) | 1; /* so that products lose no bits */
    }
}

struct interval range_of(const struct module *module, uint32_t expression)
{
    while (module->context->ranges.count <= expression) {
        const struct scalar_expression *e =
            &module->context->expressions.items[module->context->ranges.count];
        struct known_range next = find_range(module, e);
        struct gk_number planned[3];
        uint64_t fingerprints[3] = {0};
        for (int k = 0; k < gk_operand_count(e->operation); k++) {
            const struct known_range *operand = &module->context->ranges.items[e->operands[k]];
            next.last_index = MAX(next.last_index, operand->last_index);
            planned[k] = operand->planned;
            fingerprints[k] = operand->fingerprint;
        }
        next.planned = gk_apply(e->operation, planned, e->bits);
        next.fingerprint = find_fingerprint(e, fingerprints);
        PUSH(module->context->ranges, next);
    }
    return module->context->ranges.items[expression].values;
}

struct known_range facts_about(const struct module *module, uint32_t expression)
{
    range_of(module, expression);
    return module->context->ranges.items[expression];
}

bool shape_uses_loop_index(const struct module *module, const struct shape *shape)
{
    bool uses = false;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        uses |=
            shape->lengths[axis] && depends_on_loop_index(module, shape->lengths[axis]->expression);
    return uses;
}

bool uses_loop_index(const struct module *module, const struct op *op)
{
    const struct dynamic_offset *terms = module->context->dynamic_offsets.items;
    bool uses = false;
    for (uint32_t i = op->arguments.first; i < op->arguments.first + op->arguments.count; i++)
        uses |= !module->arguments.items[i].is_tensor &&
                depends_on_loop_index(module, module->arguments.items[i].index);
    for (uint32_t i = 0; i < own_accesses(op); i++)
        for (uint32_t term = op_access(module, op, i)->dynamic_offset; term != NONE;
             term = terms[term].next)
            uses |= depends_on_loop_index(module, terms[term].expression);
    for (int i = 0; op->launch != NONE && i < GKP_LAUNCH_FIELDS; i++)
        uses |= depends_on_loop_index(module, op_launch(module, op)->fields[i]);
    if (!op->expression || op->arguments.count > 0) /* then its arguments say it all */
        return uses;
    const struct loop_nest *nest = &op->expression->nest;
    EACH(node, nest->nodes)
        uses |= (node->operation == OP_VALUE &&
                 depends_on_loop_index(module, (uint32_t)node->source)) ||
                (node->map.start && depends_on_loop_index(module, node->map.start->expression));
    uses |= shape_uses_loop_index(module, &nest->space);
    return uses;
}

bool op_may_vary(const struct module *module, const struct op *op)
{
    bool may = false;
    for (uint32_t i = op->arguments.first; i < op->arguments.first + op->arguments.count; i++)
        may |= !module->arguments.items[i].is_tensor &&
               !is_constant_number(module, module->arguments.items[i].index);
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *access = op_access(module, op, i);
        may |=
            access->dynamic_offset != NONE || (access->offset && module->context->shapes.count > 0);
    }
    for (int i = 0; op->launch != NONE && i < GKP_LAUNCH_FIELDS; i++)
        may |= !is_constant_number(module, op_launch(module, op)->fields[i]);
    return may;
}

/* A variable's range does not follow from operands, so it is cached as the variable is made. */
static uint32_t add_variable(struct module *module, struct scalar_expression e,
                             struct known_range range)
{
    uint32_t variable = (uint32_t)module->context->expressions.count;
    if (variable > 0)
        range_of(module, variable - 1);
    range.fingerprint = find_fingerprint(&e, (uint64_t[3]){0});
    PUSH(module->context->expressions, e);
    PUSH(module->context->ranges, range);
    return variable;
}

uint32_t add_loop_index(struct module *module, uint32_t end)
{
    struct scalar_expression index = {GKP_INDEX, .bits = module->context->expressions.count};
    return add_variable(module, index,
                        (struct known_range){{0, MAX(range_of(module, end).most, 1) - 1},
                                             true,
                                             (uint32_t)index.bits + 1,
                                             end,
                                             .planned = gk_integer(0)});
}

uint32_t add_scalar(struct module *module, const struct buffer *scalar,
                    const struct interval *bounds, struct gk_number planned)
{
    struct known_range range =
        known(bounds ? *bounds : values_of_type(scalar->type), gk_is_integral(scalar->type));
    range.planned = planned;
    return add_variable(module, (struct scalar_expression){GKP_SCALAR, .bits = scalar->tensor},
                        range);
}
