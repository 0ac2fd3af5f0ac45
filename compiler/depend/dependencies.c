/* Turns each block's trace into a graph of dependencies, after dropping the ops that no output,
 * state or effect needs. */
#include "compiler/depend/dependencies.h"

#include "compiler/support/ordering.h"

static void trace_free(struct trace *trace)
{
    free(trace->flows.items);
    free(trace->orders.items);
    free(trace->join_ops.items);
    free(trace->last_ops.items);
    *trace = (struct trace){0};
}

static bool *find_needed(const struct trace *trace, uint32_t node_count)
{
    struct rows sources = rows_from_pairs(&trace->flows, node_count, node_count);
    bool *needed = NEW_ARRAY(bool, node_count);
    index_list open = {0};
    APPEND(open, trace->last_ops.items, trace->last_ops.count);
    while (open.count > 0) {
        uint32_t node = open.items[--open.count];
        if (needed[node])
            continue;
        needed[node] = true;
        EACH_IN_ROW(source, sources, node)
            PUSH(open, *source);
    }
    free(open.items);
    rows_free(&sources);
    return needed;
}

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

static bool drop_dead_ops(const struct graph *graph, struct block *block, const struct trace *trace,
                          struct diagnostics *d)
{
    size_t count = block->ops.count;
    bool *needed = find_needed(trace, (uint32_t)(count + trace->join_ops.count));
    block->ops.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct op *op = &block->ops.items[i];
        if (needed[i])
            block->ops.items[block->ops.count++] = *op;
        else if (!op->implied && !writes_only_empty_views(graph, op))
            report_warning(
                d, op->place, "nothing lasting depends on this %s%s%s, so it is dropped%s",
                op->tag <= GKP_KERNEL ? "'" : "", op->name, op->tag <= GKP_KERNEL ? "'" : "",
                op->tag <= GKP_KERNEL ? "; 'effect' would keep it" : "");
    }
    free(needed);
    return block->ops.count < count;
}

static void build_dependencies(struct trace *trace, uint32_t op_count, struct dependencies *out)
{
    uint32_t count = op_count + (uint32_t)trace->join_ops.count;
    APPEND(trace->flows, trace->orders.items, trace->orders.count);
    *out = (struct dependencies){.op_count = op_count,
                                 .node_count = count,
                                 .before = rows_from_pairs(&trace->flows, count, count),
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
        EACH(op, block->ops)
            if (op->kernel && op->kernel->number == NONE) {
                op->kernel->number = (uint32_t)graph->used_kernels.count;
                PUSH(graph->used_kernels, op->kernel);
            }
}

bool analyse_graph(struct graph *graph, struct diagnostics *d, struct dependencies *blocks)
{
    bool *written = NEW_ARRAY(bool, graph->buffers.count), sound = true;
    for (size_t i = 0; i < graph->blocks.count; i++) {
        struct block *block = &graph->blocks.items[i];
        struct trace trace = {0};
        sound &= trace_block(graph, block, d, &trace, written);
        if (sound && drop_dead_ops(graph, block, &trace, d)) {
            trace_free(&trace);
            sound = trace_block(graph, block, d, &trace, written);
        }
        if (sound)
            build_dependencies(&trace, (uint32_t)block->ops.count, &blocks[i]);
        trace_free(&trace);
    }
    for (size_t i = 0; i < graph->buffers.count; i++) {
        const struct buffer *buffer = &graph->buffers.items[i];
        if (buffer->kind == GKRT_OUTPUT && buffer->size > 0 && !written[i])
            sound = FAIL(d, buffer->place, "the output '%s' is never written", buffer->name);
    }
    free(written);
    number_kernels(graph);
    return sound;
}

void dependencies_free(struct dependencies *dependencies)
{
    rows_free(&dependencies->before);
    rows_free(&dependencies->after);
    free(dependencies->source_order);
}
