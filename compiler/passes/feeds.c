#include "compiler/passes/feeds.h"

#include "compiler/ir/run_sizes.h"
#include "compiler/ptx/feeders.h"

struct feeding {
    struct module *module;
    struct code *code;
    struct copier *copier;
    struct pool pool;
    struct string_set lists;         /* of words, so that equal ones are stored once */
    index_list firsts;               /* of those, in the table */
    struct feeder_request *requests; /* by block */
    uint32_t *bodies; /* by a loop's variable: its body if the device drives it, or 0 */
};

/* Returns the number of the first. The feeder of their innermost loop works them all out. */
static uint32_t add_words(struct feeding *f, const struct gkp_word *words, size_t count,
                          bool has_grid)
{
    struct ir_context *context = f->module->context;
    size_t known = add_to_set(&f->pool, &f->lists, (const char *)words, count * sizeof *words);
    if (known < f->firsts.count)
        return f->firsts.items[known];
    uint32_t first = (uint32_t)context->words.count, last_index = 0;
    POOL_PUSH(&f->pool, f->firsts, first);
    POOL_APPEND(&context->pool, context->words, words, count);
    for (size_t i = 0; i < count; i++)
        last_index = MAX(last_index, last_index_in(f->module, words[i].expression));
    uint32_t body = last_index ? f->bodies[last_index - 1] : 0;
    for (uint32_t i = 0; body && i < count; i++)
        POOL_PUSH(&f->pool, f->requests[body].words,
                  (struct feeder_word){first + i, words[i].expression, words[i].type,
                                       has_grid && i + 3 >= count});
    return first;
}

static uint32_t find_input(void *context, uint32_t expression, gkrt_type type)
{
    return add_words(context, &(struct gkp_word){expression, (uint16_t)type, GKP_NO_INDEX}, 1,
                     false);
}

/* The host patches the ops that use its own loops' indices, and a loop's one node for a scalar. */
static void feed_op(struct feeding *f, struct op *op)
{
    struct module *module = f->module;
    struct op_words found;
    if (!find_words(&f->pool, module, f->code, f->copier, op, &found) ||
        (found.last_index ? !f->bodies[found.last_index - 1] : op->control != NONE) ||
        (op->kernel && !cuda_code_of(f->code, op->kernel)))
        return;
    struct feed feed = {
        {.words = {add_words(f, found.words.items, found.words.count, found.loading.loads_grid),
                   (uint32_t)found.words.count},
         .blocks = found.blocks,
         .most_blocks = (uint32_t)MAX(MIN(range_of(module, found.blocks).most, UINT32_MAX), 1),
         .flags = found.loading.loads_grid ? GKP_FEED_GRID : 0},
        op->kernel ? add_fed_copy(f->copier, module->context, op->kernel, &found.loading) : NULL};
    if (feed.kernel && found.loading.loads_grid &&
        f->code->kernels.items[feed.kernel->number].loops)
        feed.record.flags |= GKP_FEED_LOOPS;
    POOL_PUSH(&module->context->pool, module->feeds, feed);
    op->feed = (uint32_t)module->feeds.count;
}

void add_feeds(struct module *module, struct code *code)
{
    struct feeding f = {module, code, .copier = open_copier(code)};
    const struct location **locations =
        POOL_ARRAY(&f.pool, const struct location *, module->blocks.count);
    f.requests = POOL_ARRAY(&f.pool, struct feeder_request, module->blocks.count);
    f.bodies = POOL_ARRAY(&f.pool, uint32_t, module->context->expressions.count);
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            feed_op(&f, op);
            const struct control *loop =
                op->kind == LOOP_OP && !op->by_host ? &module->controls.items[op->control] : NULL;
            if (!loop || loop->variable == NONE)
                continue;
            f.bodies[loop->variable] = loop->bodies[0];
            locations[loop->bodies[0]] = op->location;
            f.requests[loop->bodies[0]] = (struct feeder_request){
                module, loop->variable, loop->step, .find_input = find_input, .context = &f};
        }
    /* An inner loop's inputs may be words of an outer one. */
    for (size_t block = module->blocks.count; block-- > 0;)
        if (f.requests[block].words.count > 0)
            module->blocks.items[block].feeder =
                add_feeder(f.copier, module->context, write_feeder(&f.pool, &f.requests[block]),
                           locations[block]);
    close_copier(f.copier);
    pool_free(&f.pool);
}
