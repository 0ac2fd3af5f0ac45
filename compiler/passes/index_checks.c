/* The host reports a fault in an op's arguments when it works them out. A feeder cannot, so a body
 * whose words may have one begins with a check that they do not. What depends on no index is
 * required before the run instead. */
#include "compiler/ir/builder.h"
#include "compiler/ir/faults.h"
#include "compiler/passes/feeds.h"
#include "compiler/ptx/feeders.h"

static uint32_t check_words(struct fault_finder *c, const struct op_words *words,
                            uint32_t *unindexed)
{
    uint32_t holds = integer_expression(c->module, 1);
    size_t grid = words->words.count - (words->loading.loads_grid ? 3 : 0);
    *unindexed = holds;
    for (size_t i = 0; i < words->words.count; i++) {
        const struct gkp_word *word = &words->words.items[i];
        const struct scalar_expression e = c->module->context->expressions.items[word->expression];
        bool is_indexed = depends_on_loop_index(c->module, word->expression);
        holds = both_hold(c, holds, has_value(c, word->expression, true));
        c->is_possible &= !is_indexed || feeder_can_store(c->module, word->expression, word->type);
        uint32_t own = i >= grid
                           ? lies_within(c, word->expression,
                                         (struct interval){0, i == grid ? INT32_MAX : UINT16_MAX})
                       : e.operation == GKP_SCALAR && word->type == GKRT_U64
                           ? integer_expression(c->module, 1)
                           : lies_in_type(c, word->expression, word->type);
        *(is_indexed ? &holds : unindexed) = both_hold(c, is_indexed ? holds : *unindexed, own);
    }
    return holds;
}

bool can_check_on_device(const struct module *module, const struct op_words *words)
{
    struct fault_finder c = {module, .can_apply = feeder_can_apply, .is_possible = true};
    check_words(&c, words, &(uint32_t){0});
    return c.is_possible;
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
    struct fault_finder c = {module, facts, &unindexed, .can_apply = feeder_can_apply,
                             .is_possible = true};
    struct block *block = &module->blocks.items[number];
    uint32_t all = integer_expression(module, 1);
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
                        intern_expression(
                            module->context,
                            (struct scalar_expression){
                                GKP_SELECT, .operands = {*expression, integer_expression(module, 1),
                                                         integer_expression(module, 1)}}));
            if (fitting != integer_expression(module, 1))
                require(module, block, op, fitting);
            first = first || holds == integer_expression(module, 1) ? first : op;
            all = both_hold(&c, all, holds);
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
