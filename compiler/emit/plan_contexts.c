/* The calls of defs and the passes of loops that an op came from, for when it fails in a run. */
#include "compiler/emit/plan_writer.h"

static uint32_t add_context(struct writer *w, const struct call_chain *link, uint32_t pass)
{
    struct known_context *known;
    if (!link)
        return GKP_NONE;
    HASH_FIND_PTR(w->known_contexts, &link, known);
    if (!known) {
        known = pool_allocate(&w->pool, 1, sizeof *known + (link->pass + 1) * sizeof(uint32_t));
        known->link = link;
        HASH_ADD_PTR(w->known_contexts, link, known);
    }
    if (known->numbers[pass])
        return known->numbers[pass] - 1;
    struct gkp_context record = {.outer = add_context(w, link->outer, link->outer_pass),
                                 .line = link->location->line,
                                 .first = link->is_pass ? link->first : GKP_NONE,
                                 .depth = link->depth,
                                 .is_pass = link->is_pass,
                                 .index = index_in_pass(link, pass)};
    record.name = add_string(w, link->name ? link->name : "");
    record.file = add_string(w, link->location->source->label);
    PUSH(w->contexts, record);
    known->numbers[pass] = (uint32_t)w->contexts.count;
    return known->numbers[pass] - 1;
}

void add_op_context(struct writer *w, const struct op *op)
{
    uint32_t context = op->kernel || op->kind == CHECK_OP
                           ? add_context(w, op->location->calls, op->location->pass)
                           : GKP_NONE;
    if (context != GKP_NONE)
        PUSH(w->op_contexts, (struct gkp_op_context){(uint32_t)w->ops.count - 1, context});
}
