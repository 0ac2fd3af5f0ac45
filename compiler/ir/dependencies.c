/* Turns each block's trace into a graph of dependencies, after dropping the ops that no output,
 * state or effect needs. */
#include "compiler/ir/dependencies.h"

#include "compiler/base/sort.h"
#include "compiler/ir/dataflow.h"
#include "runtime/plan/plan.h"

enum { USUAL_ROUNDS = 3 };

/* Such an op arises at the edge of a loop or a size, and is no mistake. */
static bool writes_only_empty_views(const struct module *module, const struct op *op)
{
    bool writes = false;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(module, op, i);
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

/* The last pass of a `for` often prepares for a next one, which is no mistake either. */
static void warn_of_dead_ops(const struct module *module, const struct block *block,
                             const bool *needed, struct diagnostics *d)
{
    uint64_t *kept = NEW_ARRAY(uint64_t, block->ops.count);
    size_t count = 0;
    EACH(op, block->ops)
        if (needed[op - block->ops.items] && !op->implied)
            kept[count++] = origin_of(op->location);
    count = sort_distinct(kept, count);
    EACH(op, block->ops) {
        if (needed[op - block->ops.items] || op->implied || writes_only_empty_views(module, op))
            continue;
        const char *quote = op->kind == COPY_OP || op->kind == FILL_OP ? "" : "'";
        size_t at = count_below(kept, count, origin_of(op->location));
        if (at == count || kept[at] != origin_of(op->location))
            report_warning(
                d, op->location, "nothing lasting depends on this %s%s%s, so it is dropped%s",
                quote, op->name, quote,
                op->kind <= KERNEL_OP && !op->expression ? "; 'effect' would keep it" : "");
    }
    free(kept);
}

/* Frees `needed`, and returns whether it dropped any. */
static bool drop_dead_ops(const struct module *module, struct block *block, bool *needed,
                          struct diagnostics *d)
{
    size_t count = block->ops.count;
    if (d && memchr(needed, false, count))
        warn_of_dead_ops(module, block, needed, d);
    block->ops.count = 0;
    for (size_t i = 0; i < count; i++)
        if (needed[i])
            block->ops.items[block->ops.count++] = block->ops.items[i];
    free(needed);
    return block->ops.count < count;
}

static void drop_dead_chains(struct module *module, struct diagnostics *d)
{
    bool **needed = NEW_ARRAY(bool *, module->blocks.count);
    for (size_t i = 0; i < module->blocks.count; i++)
        needed[i] = NEW_ARRAY(bool, module->blocks.items[i].ops.count);
    find_dead_chains(module, needed);
    for (size_t i = module->blocks.count; i-- > 0;)
        drop_dead_ops(module, &module->blocks.items[i], needed[i], d);
    free(needed);
    order_blocks(module, true);
}

static void build_dependencies(struct flow_facts *flow, uint32_t op_count, struct dependencies *out)
{
    uint32_t count = op_count + (uint32_t)flow->join_ops.count;
    *out = (struct dependencies){.op_count = op_count,
                                 .node_count = count,
                                 .before = csr_from_pairs(&flow->orders, count, count),
                                 .source_order = NEW_ARRAY(uint32_t, count)};
    out->after = transpose_csr(out->before, count, count);
    uint64_t *rank = NEW_ARRAY(uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        out->source_order[i] = i;
        rank[i] =
            i < op_count ? 2 * (uint64_t)i + 1 : 2 * (uint64_t)flow->join_ops.items[i - op_count];
    }
    sort_by_key(out->source_order, count, rank);
    free(rank);
}

static void number_kernels(struct module *module)
{
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (op->kernel && op->kernel->number == NONE) {
                op->kernel->number = (uint32_t)module->context->used_kernels.count;
                PUSH(module->context->used_kernels, op->kernel);
            }
            if (op->kernel)
                op->kernel->runs_as[is_called_on_host(op) ? HOST_CODE : CUDA_CODE] = true;
        }
}

struct analysis {
    struct dataflow_context context;
    struct flow_facts *flows; /* by block */
    index_list marked;        /* the buffers that are set in `read_later` */
    bool drops, has_dropped;
};

static bool analyse_block(struct analysis *a, uint32_t block);

static void note_reads(struct analysis *a, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(a->context.module, op, i);
        if (!touches(access) || !(access->mode & READS) || a->context.read_later[access->buffer])
            continue;
        a->context.read_later[access->buffer] = true;
        PUSH(a->marked, access->buffer);
    }
}

/* What a body writes is needed if anything may read that buffer afterwards, its next pass too. */
static bool analyse_bodies(struct analysis *a, const struct block *block)
{
    struct module *module = a->context.module;
    size_t marked_outside = a->marked.count;
    bool ok = true;
    for (size_t i = block->ops.count; i-- > 0;) {
        struct op *op = &block->ops.items[i];
        if (op->kind == LOOP_OP)
            note_reads(a, op);
        EACH_BODY(body, module, op)
            ok &= analyse_block(a, *body);
        if (has_bodies(op))
            summarise_control(module, op, a->flows);
        note_reads(a, op);
    }
    while (a->marked.count > marked_outside)
        a->context.read_later[a->marked.items[--a->marked.count]] = false;
    return ok;
}

static bool analyse_block(struct analysis *a, uint32_t number)
{
    struct module *module = a->context.module;
    struct block *block = &module->blocks.items[number];
    bool ok = module->blocks.count == module->entry_count || analyse_bodies(a, block);
    struct dataflow t = new_dataflow(&a->context, number, &a->flows[number]);
    ok &= check_defined(&t);
    if (ok && a->drops) {
        a->has_dropped |= drop_dead_ops(module, block, find_needed_ops(&t), t.diagnostics);
        if (!a->has_dropped) /* or else there is another round */
            order_conflicts(&t);
    }
    dataflow_free(&t);
    return ok;
}

/* Dropping an op changes what the loops around it do, so it goes on until nothing is dropped. What
 * bodies read is not known before the first round. */
static bool analyse_entries(struct analysis *a)
{
    struct module *module = a->context.module;
    for (unsigned round = 0;; round++) {
        bool ok = true;
        a->drops = round > 0 || module->blocks.count == module->entry_count;
        a->has_dropped = false;
        for (uint32_t i = 0; i < module->entry_count; i++)
            ok &= analyse_block(a, i);
        if (!ok || (a->drops && !a->has_dropped))
            return ok;
        if (!a->context.diagnostics) /* no loop or branch is dropped then */
            continue;
        order_blocks(module, true);
        if (round >= USUAL_ROUNDS)
            drop_dead_chains(module, a->context.diagnostics);
    }
}

bool analyse_module(struct module *module, struct diagnostics *d, struct dependencies *blocks)
{
    size_t count = module->blocks.count;
    bool *written = NEW_ARRAY(bool, module->buffers.count);
    struct analysis a = {{module, d, .is_rounded = NEW_ARRAY(bool, module->buffers.count), written,
                          NEW_ARRAY(bool, module->buffers.count),
                          NEW_ARRAY(uint32_t, module->buffers.count), NEW_ARRAY(bool, count)},
                         .flows = NEW_ARRAY(struct flow_facts, count)};
    EACH(block, module->blocks)
        EACH(op, block->ops)
            a.context.has_checks[block->entry] |= op->kind == CHECK_OP;
    bool ok = analyse_entries(&a);
    free(a.context.read_later);
    free(a.context.slots);
    free(a.context.is_rounded);
    free(a.context.has_checks);
    free(a.marked.items);
    for (size_t i = 0; i < count; i++) {
        if (ok && i < module->blocks.count)
            build_dependencies(&a.flows[i], (uint32_t)module->blocks.items[i].ops.count,
                               &blocks[i]);
        flow_facts_free(&a.flows[i]);
    }
    free(a.flows);
    for (size_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *buffer = &module->buffers.items[i];
        if (d && buffer->kind == GKRT_KIND_OUTPUT && buffer->size > 0 && !written[i])
            ok = FAIL(d, buffer->location, "the output '%s' is never written", buffer->name);
    }
    free(written);
    number_kernels(module);
    return ok;
}

void analyse_variant(struct module *module, struct dependencies *blocks)
{
    analyse_module(module, NULL, blocks);
}

void dependencies_free(struct dependencies *dependencies)
{
    csr_free(&dependencies->before);
    csr_free(&dependencies->after);
    free(dependencies->source_order);
}
