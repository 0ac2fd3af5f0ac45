/* Turns each block's trace into a graph of dependencies, after dropping the ops that no output,
 * state or effect needs. */
#include "compiler/ir/dependencies.h"

#include "compiler/base/sort.h"
#include "compiler/ir/dataflow.h"
#include "runtime/plan/plan.h"

enum { USUAL_ROUNDS = 3 };

/* Such an op arises at the edge of a loop or a size, and is no mistake. */
static bool writes_only_empty_views(const struct graph *graph, const struct op *op)
{
    bool writes = false;
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(graph, op, i);
        if (!(access->mode & GKP_WRITE) || (access->mode & GKP_SCRATCH))
            continue;
        if (access->buffer != NONE && graph->buffers.items[access->buffer].size > 0)
            return false;
        writes = true;
    }
    return writes;
}

/* The same for what one statement makes in each pass of a `for`. */
static uint64_t origin_of(const struct place *place)
{
    uint64_t origin = 0;
    for (const struct call_chain *call = place->calls; place; call = call ? call->outer : NULL) {
        const uint64_t words[] = {origin, (uintptr_t)place->source, place->offset};
        origin = gk_hash(words, sizeof words);
        place = call ? call->place : NULL;
    }
    return origin;
}

/* The last pass of a `for` often prepares for a next one, which is no mistake either. */
static void warn_of_dead_ops(const struct graph *graph, const struct block *block,
                             const bool *needed, struct diagnostics *d)
{
    uint64_t *kept = NEW_ARRAY(uint64_t, block->ops.count);
    size_t count = 0;
    EACH(op, block->ops)
        if (needed[op - block->ops.items] && !op->implied)
            kept[count++] = origin_of(op->place);
    count = sort_distinct(kept, count);
    EACH(op, block->ops) {
        if (needed[op - block->ops.items] || op->implied || writes_only_empty_views(graph, op))
            continue;
        const char *quote = op->tag == GKP_COPY || op->tag == GKP_FILL ? "" : "'";
        size_t at = count_below(kept, count, origin_of(op->place));
        if (at == count || kept[at] != origin_of(op->place))
            report_warning(
                d, op->place, "nothing lasting depends on this %s%s%s, so it is dropped%s", quote,
                op->name, quote,
                op->tag <= GKP_KERNEL && !op->expression ? "; 'effect' would keep it" : "");
    }
    free(kept);
}

/* Frees `needed`, and returns whether it dropped any. */
static bool drop_dead_ops(const struct graph *graph, struct block *block, bool *needed,
                          struct diagnostics *d)
{
    size_t count = block->ops.count;
    if (d && memchr(needed, false, count))
        warn_of_dead_ops(graph, block, needed, d);
    block->ops.count = 0;
    for (size_t i = 0; i < count; i++)
        if (needed[i])
            block->ops.items[block->ops.count++] = block->ops.items[i];
    free(needed);
    return block->ops.count < count;
}

static void drop_dead_chains(struct graph *graph, struct diagnostics *d)
{
    bool **needed = NEW_ARRAY(bool *, graph->blocks.count);
    for (size_t i = 0; i < graph->blocks.count; i++)
        needed[i] = NEW_ARRAY(bool, graph->blocks.items[i].ops.count);
    find_dead_chains(graph, needed);
    for (size_t i = graph->blocks.count; i-- > 0;)
        drop_dead_ops(graph, &graph->blocks.items[i], needed[i], d);
    free(needed);
    order_blocks(graph, true);
}

static void build_dependencies(struct trace *trace, uint32_t op_count, struct dependencies *out)
{
    uint32_t count = op_count + (uint32_t)trace->join_ops.count;
    *out = (struct dependencies){.op_count = op_count,
                                 .node_count = count,
                                 .before = rows_from_pairs(&trace->orders, count, count),
                                 .source_order = NEW_ARRAY(uint32_t, count)};
    out->after = transpose_rows(out->before, count, count);
    uint64_t *rank = NEW_ARRAY(uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        out->source_order[i] = i;
        rank[i] =
            i < op_count ? 2 * (uint64_t)i + 1 : 2 * (uint64_t)trace->join_ops.items[i - op_count];
    }
    sort_by_key(out->source_order, count, rank);
    free(rank);
}

static void number_kernels(struct graph *graph)
{
    EACH(block, graph->blocks)
        EACH(op, block->ops) {
            if (op->kernel && op->kernel->number == NONE) {
                op->kernel->number = (uint32_t)graph->used_kernels.count;
                PUSH(graph->used_kernels, op->kernel);
            }
            if (op->kernel)
                op->kernel->runs_as[is_called_on_host(op) ? HOST_CODE : CUDA_CODE] = true;
        }
}

struct analysis {
    struct trace_context context;
    struct trace *traces; /* by block */
    index_list marked;    /* the buffers that are set in `read_later` */
    bool drops, has_dropped;
};

static bool analyse_block(struct analysis *a, uint32_t block);

static void note_reads(struct analysis *a, const struct op *op)
{
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        const struct access *access = op_access(a->context.graph, op, i);
        if (!touches(access) || !(access->mode & GKP_READ) || a->context.read_later[access->buffer])
            continue;
        a->context.read_later[access->buffer] = true;
        PUSH(a->marked, access->buffer);
    }
}

/* What a body writes is needed if anything may read that buffer afterwards, its next pass too. */
static bool analyse_bodies(struct analysis *a, const struct block *block)
{
    struct graph *graph = a->context.graph;
    size_t marked_outside = a->marked.count;
    bool sound = true;
    for (size_t i = block->ops.count; i-- > 0;) {
        struct op *op = &block->ops.items[i];
        if (op->tag == GKP_LOOP)
            note_reads(a, op);
        EACH_BODY(body, graph, op)
            sound &= analyse_block(a, *body);
        if (has_bodies(op))
            summarise_control(graph, op, a->traces);
        note_reads(a, op);
    }
    while (a->marked.count > marked_outside)
        a->context.read_later[a->marked.items[--a->marked.count]] = false;
    return sound;
}

static bool analyse_block(struct analysis *a, uint32_t number)
{
    struct graph *graph = a->context.graph;
    struct block *block = &graph->blocks.items[number];
    bool sound = graph->blocks.count == graph->entry_count || analyse_bodies(a, block);
    struct tracer t = new_tracer(&a->context, number, &a->traces[number]);
    sound &= check_defined(&t);
    if (sound && a->drops) {
        a->has_dropped |= drop_dead_ops(graph, block, find_needed_ops(&t), t.diagnostics);
        if (!a->has_dropped) /* or else there is another round */
            order_conflicts(&t);
    }
    tracer_free(&t);
    return sound;
}

/* Dropping an op changes what the loops around it do, so it goes on until nothing is dropped. What
 * bodies read is not known before the first round. */
static bool analyse_entries(struct analysis *a)
{
    struct graph *graph = a->context.graph;
    for (unsigned round = 0;; round++) {
        bool sound = true;
        a->drops = round > 0 || graph->blocks.count == graph->entry_count;
        a->has_dropped = false;
        for (uint32_t i = 0; i < graph->entry_count; i++)
            sound &= analyse_block(a, i);
        if (!sound || (a->drops && !a->has_dropped))
            return sound;
        if (!a->context.diagnostics) /* no loop or branch is dropped then */
            continue;
        order_blocks(graph, true);
        if (round >= USUAL_ROUNDS)
            drop_dead_chains(graph, a->context.diagnostics);
    }
}

bool analyse_graph(struct graph *graph, struct diagnostics *d, struct dependencies *blocks)
{
    size_t count = graph->blocks.count;
    bool *written = NEW_ARRAY(bool, graph->buffers.count);
    struct analysis a = {{graph, d, .is_rounded = NEW_ARRAY(bool, graph->buffers.count), written,
                          NEW_ARRAY(bool, graph->buffers.count),
                          NEW_ARRAY(uint32_t, graph->buffers.count), NEW_ARRAY(bool, count)},
                         .traces = NEW_ARRAY(struct trace, count)};
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            a.context.has_checks[block->entry] |= op->tag == GKP_CHECK;
    bool sound = analyse_entries(&a);
    free(a.context.read_later);
    free(a.context.slots);
    free(a.context.is_rounded);
    free(a.context.has_checks);
    free(a.marked.items);
    for (size_t i = 0; i < count; i++) {
        if (sound && i < graph->blocks.count)
            build_dependencies(&a.traces[i], (uint32_t)graph->blocks.items[i].ops.count,
                               &blocks[i]);
        trace_free(&a.traces[i]);
    }
    free(a.traces);
    for (size_t i = 0; i < graph->buffers.count; i++) {
        const struct buffer *buffer = &graph->buffers.items[i];
        if (d && buffer->kind == GKRT_KIND_OUTPUT && buffer->size > 0 && !written[i])
            sound = FAIL(d, buffer->place, "the output '%s' is never written", buffer->name);
    }
    free(written);
    number_kernels(graph);
    return sound;
}

void analyse_variant(struct graph *graph, struct dependencies *blocks)
{
    analyse_graph(graph, NULL, blocks);
}

void dependencies_free(struct dependencies *dependencies)
{
    rows_free(&dependencies->before);
    rows_free(&dependencies->after);
    free(dependencies->source_order);
}
