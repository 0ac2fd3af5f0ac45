/* The host reports a fault in an op's arguments when it works them out. A feeder cannot, so a body
 * whose words may have one begins with a check that they do not. What depends on no index is
 * required before the run instead. */
#include "compiler/ir/builder.h"
#include "compiler/passes/feeds.h"
#include "compiler/ptx/feeders.h"

enum { MOST_STEPS = 4096 };

struct checker {
    const struct module *module;
    const struct inequality *facts;
    index_list *unindexed; /* gets expressions that must have values; or NULL */
    unsigned steps;
    bool is_possible;
};

static uint32_t constant(const struct checker *c, int64_t integer)
{
    return integer_expression(c->module, integer);
}

static uint32_t choose(const struct checker *c, uint32_t test, uint32_t a, uint32_t b)
{
    return a == b
               ? a
               : intern_expression(c->module->context, (struct scalar_expression){
                                                           GKP_SELECT, .operands = {test, a, b}});
}

/* `second` is not evaluated unless `first` holds. */
static uint32_t both(const struct checker *c, uint32_t first, uint32_t second)
{
    return first == constant(c, 1)    ? second
           : second == constant(c, 1) ? first
                                      : choose(c, first, second, constant(c, 0));
}

static uint32_t at_most(const struct checker *c, uint32_t a, int64_t gap, uint32_t b)
{
    bool integers = facts_about(c->module, a).is_integer && facts_about(c->module, b).is_integer;
    return integers && follows(c->module, (struct inequality){a, b, gap, .next = c->facts})
               ? constant(c, 1)
               : operation_on(c->module->context, gap ? GKP_LESS : GKP_LESS_EQUAL, a, b);
}

static uint32_t within(const struct checker *c, uint32_t expression, struct interval range)
{
    uint32_t above = at_most(c, constant(c, range.least), 0, expression);
    return both(c, above, at_most(c, expression, 0, constant(c, range.most)));
}

/* A condition, as 1 if it can be proved. */
static uint32_t is_true(const struct checker *c, uint32_t expression)
{
    const struct scalar_expression e = c->module->context->expressions.items[expression];
    struct known_range facts = facts_about(c->module, expression);
    if (facts.is_integer && (facts.values.least > 0 || facts.values.most < 0))
        return constant(c, 1);
    if (e.operation == GKP_LESS || e.operation == GKP_LESS_EQUAL)
        return at_most(c, e.operands[0], e.operation == GKP_LESS, e.operands[1]);
    if (e.operation == GKP_SELECT && e.operands[2] == constant(c, 0))
        return both(c, is_true(c, e.operands[0]), is_true(c, e.operands[1]));
    return operation_on(c->module->context, GKP_NOT_EQUAL, expression, constant(c, 0));
}

static uint32_t fits(const struct checker *c, uint32_t expression, gkrt_type type)
{
    struct interval range = values_of_type(type);
    if (!gk_is_integral(type))
        return constant(c, 1);
    if (facts_about(c->module, expression).is_integer)
        return type == GKRT_I64 ? constant(c, 1) : within(c, expression, range);
    uint32_t below = constant_expression(c->module->context, gk_real((double)range.least - 1)),
             above = constant_expression(c->module->context, gk_real((double)range.most + 1));
    return both(c, at_most(c, below, 1, expression), at_most(c, expression, 1, above));
}

/* The same operation on reals is near enough to show that it does not overflow. */
static uint32_t stays_far_from_overflow(const struct checker *c, const struct scalar_expression *e)
{
    struct ir_context *context = c->module->context;
    struct scalar_expression real = *e;
    real.operands[0] = intern_expression(
        context, (struct scalar_expression){GKP_CAST, {e->operands[0]}, GKRT_F64});
    return within(c, intern_expression(context, real),
                  (struct interval){INT64_MIN + 4096, INT64_MAX - 4096});
}

/* What the operation itself needs, once its operands have values. */
static uint32_t own_condition(struct checker *c, uint32_t expression,
                              const struct scalar_expression *e)
{
    struct known_range facts = facts_about(c->module, expression);
    bool reaches_end = facts.values.least == INT64_MIN || facts.values.most == INT64_MAX;
    switch (e->operation) {
    case GKP_CAST:
        return e->bits == GKRT_BOOL ? constant(c, 1) : fits(c, e->operands[0], (gkrt_type)e->bits);
    case GKP_REQUIRE:
        return is_true(c, e->operands[1]);
    case GKP_DIVIDE:
    case GKP_REMAINDER:
    case GKP_CEILING_DIVIDE:
        c->is_possible &= !facts.is_integer ||
                          range_of(c->module, e->operands[0]).least > INT64_MIN ||
                          range_of(c->module, e->operands[1]).least >= 0;
        return facts.is_integer ? is_true(c, e->operands[1]) : constant(c, 1);
    case GKP_SHIFT_LEFT:
    case GKP_SHIFT_RIGHT:
        c->is_possible &= e->operation == GKP_SHIFT_RIGHT || !reaches_end;
        return within(c, e->operands[1], (struct interval){0, 63});
    case GKP_NEGATE:
    case GKP_ADD:
    case GKP_SUBTRACT:
    case GKP_MULTIPLY:
        return facts.is_integer && reaches_end ? stays_far_from_overflow(c, e) : constant(c, 1);
    default:
        return constant(c, 1);
    }
}

/* An expression that is not 0 if this one has a value. */
static uint32_t has_value(struct checker *c, uint32_t expression, bool is_certain)
{
    const struct scalar_expression e = c->module->context->expressions.items[expression];
    bool is_indexed = depends_on_loop_index(c->module, expression);
    if (!is_indexed && e.operation > GKP_REAL && is_certain && c->unindexed)
        PUSH(*c->unindexed, expression);
    if ((!is_indexed && is_certain) || gk_operand_count(e.operation) == 0)
        return constant(c, 1);
    c->is_possible &=
        ++c->steps < MOST_STEPS && (!is_indexed || feeder_can_apply(c->module, expression));
    if (!c->is_possible)
        return constant(c, 1);
    uint32_t holds = has_value(c, e.operands[0], is_certain);
    if (e.operation == GKP_SELECT) {
        uint32_t first = has_value(c, e.operands[1], false);
        return both(c, holds, choose(c, e.operands[0], first, has_value(c, e.operands[2], false)));
    }
    if (gk_operand_count(e.operation) == 2)
        holds = both(c, holds, has_value(c, e.operands[1], is_certain));
    return both(c, holds, own_condition(c, expression, &e));
}

static uint32_t check_words(struct checker *c, const struct op_words *words, uint32_t *unindexed)
{
    uint32_t holds = constant(c, 1);
    size_t grid = words->words.count - (words->loading.loads_grid ? 3 : 0);
    *unindexed = holds;
    for (size_t i = 0; i < words->words.count; i++) {
        const struct gkp_word *word = &words->words.items[i];
        const struct scalar_expression e = c->module->context->expressions.items[word->expression];
        bool is_indexed = depends_on_loop_index(c->module, word->expression);
        holds = both(c, holds, has_value(c, word->expression, true));
        c->is_possible &= !is_indexed || feeder_can_store(c->module, word->expression, word->type);
        uint32_t own = i >= grid ? within(c, word->expression,
                                          (struct interval){0, i == grid ? INT32_MAX : UINT16_MAX})
                       : e.operation == GKP_SCALAR && word->type == GKRT_U64
                           ? constant(c, 1)
                           : fits(c, word->expression, word->type);
        *(is_indexed ? &holds : unindexed) = both(c, is_indexed ? holds : *unindexed, own);
    }
    return holds;
}

bool can_check_on_device(const struct module *module, const struct op_words *words)
{
    struct checker c = {module, .is_possible = true};
    check_words(&c, words, &(uint32_t){0});
    return c.is_possible;
}

bool cannot_fault(const struct module *module, const struct inequality *facts, uint32_t expression,
                  gkrt_type type, bool is_certain)
{
    struct checker c = {module, facts, .is_possible = true};
    bool is_left_to_host = is_certain && !depends_on_loop_index(module, expression);
    return has_value(&c, expression, is_certain) == constant(&c, 1) && c.is_possible &&
           (is_left_to_host || fits(&c, expression, type) == constant(&c, 1));
}

static void require(struct module *module, struct block *block, const struct op *op, uint32_t holds)
{
    struct pool *pool = &module->context->pool;
    for (const struct requirement *r = block->requirements; r; r = r->earlier)
        if (r->holds == holds)
            return;
    const char *message = pool_format(pool, "%s:%u: an argument of '%s' is not valid",
                                      op->location->source->label, op->location->line, op->name);
    block->requirements =
        POOL_INIT(pool, struct requirement, {holds, message, block->requirements});
}

static void insert_check(struct module *module, uint32_t block, const struct op *first,
                         uint32_t holds)
{
    struct ir_builder ir = new_ir_builder(module, SILENTLY);
    ir.block = block;
    struct op check = *emit_check(
        &ir, (struct condition){holds, .location = first->location}, first->location,
        "an argument that a loop's index gives here is not valid; 'gkc run --check' says why");
    struct op *ops = current_block(&ir)->ops.items;
    check.implied = true;
    memmove(ops + 1, ops, (count_ops(&ir) - 1) * sizeof *ops);
    ops[0] = check;
}

/* `outermost` is as last_index_in gives it, for the outermost loop around that the device drives.
 * Returns whether the block now has such a check. */
static bool check_block(struct module *module, uint32_t number, const struct inequality *facts,
                        uint32_t outermost)
{
    struct pool pool = {0};
    index_list unindexed = {0};
    struct checker c = {module, facts, &unindexed, .is_possible = true};
    struct block *block = &module->blocks.items[number];
    uint32_t all = constant(&c, 1);
    const struct op *first = NULL;
    bool has_check = false;
    EACH(op, block->ops) {
        struct op_words words;
        uint32_t fitting;
        if (outermost != NONE && uses_loop_index(module, op) &&
            find_words(&pool, module, NULL, NULL, op, &words) && words.last_index >= outermost) {
            unindexed.count = c.steps = 0;
            uint32_t holds = check_words(&c, &words, &fitting);
            EACH(expression, unindexed)
                if (module->context->expressions.items[*expression].operation != GKP_SCALAR)
                    require(
                        module, block, op,
                        intern_expression(module->context,
                                          (struct scalar_expression){
                                              GKP_SELECT, .operands = {*expression, constant(&c, 1),
                                                                       constant(&c, 1)}}));
            if (fitting != constant(&c, 1))
                require(module, block, op, fitting);
            first = first || holds == constant(&c, 1) ? first : op;
            all = both(&c, all, holds);
        }
        EACH_BODY(body, module, op) {
            const struct control control = module->controls.items[op->control];
            bool counts = control.variable != NONE;
            struct inequality fact = {control.variable,
                                      counts ? facts_about(module, control.variable).end : NONE,
                                      control.step, .next = facts};
            uint32_t own = counts && !op->by_host ? last_index_in(module, control.variable) : NONE;
            if (check_block(module, *body, counts ? &fact : facts, MIN(outermost, own)))
                has_check = op->effect = op->guards = true;
        }
    }
    if (first)
        insert_check(module, number, first, all);
    free(unindexed.items);
    pool_free(&pool);
    return has_check || first;
}

bool add_index_checks(struct module *module)
{
    bool has_added = false;
    RESERVE(module->controls, module->blocks.count); /* so that EACH_BODY can go on */
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        has_added |= check_block(module, entry, NULL, NONE);
    return has_added;
}
