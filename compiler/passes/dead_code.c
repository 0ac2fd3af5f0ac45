/* Backward liveness, by region, in rounds. Dropping an op changes what the loops around it read and
 * write, so the rounds go on until one drops nothing. */
#include "compiler/passes/dead_code.h"

#include "compiler/base/sort.h"
#include "compiler/ir/dataflow.h"
#include "runtime/plan/plan.h"

enum { USUAL_ROUNDS = 3 };

struct sweep {
    struct module *module;
    bool drops_only_copies;
    struct diagnostics *diagnostics;
    bool *read_later;  /* by buffer: an op after the body at hand may read it */
    index_list marked; /* the buffers that are set there */
    bool has_checks;   /* the entry at hand does */
    bool has_dropped;
};

/* Such an op arises at the edge of a loop or a size, and is no mistake. */
static bool writes_only_empty_views(const struct module *module, const struct op *op)
{
    bool writes = false;
    EACH_ACCESS(access, module, op) {
        if (!(access->mode & WRITES) || (access->mode & SCRATCH))
            continue;
        if (access->buffer != NONE && module->buffers.items[access->buffer].size > 0)
            return false;
        writes = true;
    }
    return writes;
}

/* The same for what one statement makes in each pass of a `for`. */
static uint64_t origin_of(const struct location *location)
{
    uint64_t origin = 0;
    for (const struct call_chain *call = location->calls; location;
         call = call ? call->outer : NULL) {
        const uint64_t words[] = {origin, (uintptr_t)location->source, location->offset};
        origin = gk_hash(words, sizeof words);
        location = call ? call->location : NULL;
    }
    return origin;
}

/* The same for a statement of a def, whichever call it is in. */
static uint64_t statement_of(const struct location *location)
{
    return ~origin_of(&(struct location){location->source, .offset = location->offset});
}

/* The same for all that one call of a def makes. */
static uint64_t call_of(const struct location *location)
{
    const struct call_chain *call = location->calls;
    while (call && call->is_pass)
        call = call->outer;
    return origin_of(&(struct location){.calls = call});
}

static bool contains(const uint64_t *sorted, size_t count, uint64_t key)
{
    size_t at = count_below(sorted, count, key);
    return at < count && sorted[at] == key;
}

/* The last pass of a `for` often prepares for a next one, which is no mistake either. Nor is it if
 * a call of a def does without a statement that another call needs. */
static void warn_of_dead_ops(const struct module *module, const struct block *block,
                             const bool *needed, struct diagnostics *d)
{
    uint64_t *kept = NEW_ARRAY(uint64_t, 3 * block->ops.count);
    size_t count = 0;
    EACH(op, block->ops)
        if (needed[op - block->ops.items] && !op->implied) {
            kept[count++] = origin_of(op->location);
            kept[count++] = statement_of(op->location);
            kept[count++] = call_of(op->location);
        }
    count = sort_distinct(kept, count);
    EACH(op, block->ops) {
        if (needed[op - block->ops.items] || op->implied || writes_only_empty_views(module, op))
            continue;
        const char *quote = op->kind == COPY_OP || op->kind == FILL_OP ? "" : "'";
        if (!contains(kept, count, origin_of(op->location)) &&
            !(contains(kept, count, statement_of(op->location)) &&
              contains(kept, count, call_of(op->location))))
            report_warning(
                d, op->location, "nothing lasting depends on this %s%s%s, so it is dropped%s",
                quote, op->name, quote,
                op->kind <= KERNEL_OP && !op->expression ? "; 'effect' would keep it" : "");
    }
    free(kept);
}

/* Frees `needed`. */
static void keep_needed(struct sweep *s, struct block *block, bool *needed)
{
    size_t count = block->ops.count;
    if (!s->drops_only_copies && memchr(needed, false, count))
        warn_of_dead_ops(s->module, block, needed, s->diagnostics);
    block->ops.count = 0;
    for (size_t i = 0; i < count; i++)
        if (needed[i])
            block->ops.items[block->ops.count++] = block->ops.items[i];
    s->has_dropped |= block->ops.count < count;
    free(needed);
}

static void note_reads(struct sweep *s, const struct op *op)
{
    EACH_ACCESS(access, s->module, op) {
        if (!touches(access) || !(access->mode & READS) || s->read_later[access->buffer])
            continue;
        s->read_later[access->buffer] = true;
        PUSH(s->marked, access->buffer);
    }
}

static void sweep_block(struct sweep *s, uint32_t number);

/* What a body writes is needed if anything may read that buffer afterwards, such as the next
 * iteration of its own loop. */
static void sweep_bodies(struct sweep *s, const struct block *block)
{
    size_t marked_outside = s->marked.count;
    for (size_t i = block->ops.count; i-- > 0;) {
        const struct op *op = &block->ops.items[i];
        if (op->kind == LOOP_OP)
            note_reads(s, op);
        EACH_BODY(body, s->module, op)
            sweep_block(s, *body);
        note_reads(s, op);
    }
    while (s->marked.count > marked_outside)
        s->read_later[s->marked.items[--s->marked.count]] = false;
}

static void sweep_block(struct sweep *s, uint32_t number)
{
    struct block *block = &s->module->blocks.items[number];
    if (s->module->blocks.count > s->module->entry_count)
        sweep_bodies(s, block);
    bool *needed = NEW_ARRAY(bool, block->ops.count);
    /* What a later op would overwrite is still seen if a check fails in between. */
    EACH(op, block->ops)
        needed[op - block->ops.items] = op->effect ||
                                        (s->drops_only_copies && !op->is_coherence_copy) ||
                                        (s->has_checks && changes_lasting_tensor(s->module, op));
    mark_needed_ops(&s->module->dataflow[number], s->read_later, needed);
    keep_needed(s, block, needed);
}

/* Returns whether it dropped anything. If so, the module has no analyses. */
static bool sweep_once(struct sweep *s)
{
    struct module *module = s->module;
    analyse_dataflow(module);
    s->read_later = NEW_ARRAY(bool, module->buffers.count);
    s->has_dropped = false;
    for (uint32_t entry = 0; entry < module->entry_count; entry++) {
        s->has_checks = false;
        EACH(op, module->blocks.items[entry].ops)
            s->has_checks |= op->guards;
        sweep_block(s, entry);
    }
    free(s->read_later);
    if (s->has_dropped)
        invalidate_analyses(module);
    return s->has_dropped;
}

static void drop_dead_chains(struct sweep *s)
{
    struct module *module = s->module;
    bool **needed = NEW_ARRAY(bool *, module->blocks.count);
    for (size_t i = 0; i < module->blocks.count; i++)
        needed[i] = NEW_ARRAY(bool, module->blocks.items[i].ops.count);
    find_dead_chains(module, needed);
    for (size_t i = module->blocks.count; i-- > 0;)
        keep_needed(s, &module->blocks.items[i], needed[i]);
    free(needed);
    order_blocks(module, true);
}

void drop_dead_ops(struct module *module, struct diagnostics *d)
{
    struct sweep s = {module, .diagnostics = d};
    for (unsigned round = 1; sweep_once(&s); round++) {
        order_blocks(module, true);
        if (round >= USUAL_ROUNDS)
            drop_dead_chains(&s);
    }
    free(s.marked.items);
}

void drop_dead_copies(struct module *module)
{
    struct sweep s = {module, .drops_only_copies = true};
    while (is_placed(module) && sweep_once(&s))
        continue;
    free(s.marked.items);
}
