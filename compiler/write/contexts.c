/* The calls of defs and the passes of loops that an op came from, for when it fails in a run. */
#include "compiler/write/writer.h"
#include "grammar/hash.h"

struct known_context {
    const struct call_chain *link;
    uint32_t number;
    UT_hash_handle hh;
};

static uint32_t add_context(struct writer *w, const struct call_chain *link)
{
    struct known_context *known;
    if (!link)
        return GKP_NONE;
    HASH_FIND_PTR(w->known_contexts, &link, known);
    if (known)
        return known->number;
    struct gkp_context record = {.outer = add_context(w, link->outer),
                                 .line = link->place->line,
                                 .first = link->is_pass ? link->first : GKP_NONE,
                                 .depth = link->depth,
                                 .is_pass = link->is_pass,
                                 .index = link->index};
    record.name = add_string(w, link->name ? link->name : "");
    record.file = add_string(w, link->place->source->label);
    known = POOL_NEW(&w->pool, struct known_context);
    *known = (struct known_context){link, .number = (uint32_t)w->contexts.count};
    HASH_ADD_PTR(w->known_contexts, link, known);
    PUSH(w->contexts, record);
    return known->number;
}

void add_op_context(struct writer *w, const struct op *op)
{
    uint32_t context =
        op->kernel || op->tag == GKP_CHECK ? add_context(w, op->place->calls) : GKP_NONE;
    if (context != GKP_NONE)
        PUSH(w->op_contexts, (struct gkp_op_context){(uint32_t)w->ops.count - 1, context});
}

void forget_contexts(struct writer *w)
{
    HASH_CLEAR(hh, w->known_contexts);
}
