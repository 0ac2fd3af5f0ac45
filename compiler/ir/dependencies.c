#include "compiler/ir/dependencies.h"

#include "compiler/base/sort.h"
#include "compiler/ir/dataflow.h"

/* Effects keep their order, and nothing runs ahead of a check that is meant to guard it. A check
 * also waits for the updates before it, so that failing does not leave some of them out. */
static void order_effects(const struct module *module, const struct block *block, pair_list *waits)
{
    for (uint32_t i = 0, previous = NONE, guard = NONE; i < block->ops.count; i++) {
        const struct op *op = &block->ops.items[i];
        uint32_t before = op->effect ? previous : guard;
        if (before != NONE)
            PUSH(*waits, (struct pair){i, before});
        /* On a GPU, whatever is scheduled after a check needs a conditional node. */
        bool ends_body = op->kind == CHECK_OP && i + 1 == block->ops.count && block->parent != NONE;
        for (uint32_t k = guard + 1; op->guards && k < i; k++)
            if (ends_body || changes_lasting_tensor(module, &block->ops.items[k]))
                PUSH(*waits, (struct pair){i, k});
        previous = op->effect ? i : previous;
        guard = op->guards ? i : guard;
    }
}

static void build_dependencies(struct edges *edges, uint32_t op_count, struct dependencies *out)
{
    uint32_t count = op_count + (uint32_t)edges->join_ops.count;
    *out = (struct dependencies){.op_count = op_count,
                                 .node_count = count,
                                 .before = csr_from_pairs(&edges->waits, count, count),
                                 .source_order = NEW_ARRAY(uint32_t, count)};
    out->after = transpose_csr(out->before, count, count);
    uint64_t *rank = NEW_ARRAY(uint64_t, count);
    for (uint32_t i = 0; i < count; i++) {
        out->source_order[i] = i;
        rank[i] =
            i < op_count ? 2 * (uint64_t)i + 1 : 2 * (uint64_t)edges->join_ops.items[i - op_count];
    }
    sort_by_key(out->source_order, count, rank);
    free(rank);
}

void find_dependencies(struct module *module)
{
    if (module->dependencies)
        return;
    size_t count = module->blocks.count;
    struct edges *edges = NEW_ARRAY(struct edges, count);
    analyse_dataflow(module);
    for (size_t i = 0; i < count; i++) {
        order_effects(module, &module->blocks.items[i], &edges[i].waits);
        order_conflicts(&module->dataflow[i], &edges[i]);
    }
    /* The trees are large, so they go before the adjacency lists are built. */
    free_dataflow(module);
    module->dependencies = NEW_ARRAY(struct dependencies, count);
    for (size_t i = 0; i < count; i++) {
        build_dependencies(&edges[i], (uint32_t)module->blocks.items[i].ops.count,
                           &module->dependencies[i]);
        free(edges[i].waits.items);
        free(edges[i].join_ops.items);
    }
    free(edges);
}

static uint32_t *clone_indices(const uint32_t *indices, size_t count)
{
    return memcpy(NEW_ARRAY(uint32_t, count), indices, count * sizeof *indices);
}

static struct csr clone_csr(struct csr csr, uint32_t rows)
{
    return (struct csr){.start = clone_indices(csr.start, (size_t)rows + 1),
                        .items = clone_indices(csr.items, csr.start[rows])};
}

struct dependencies *clone_dependencies(const struct module *module)
{
    struct dependencies *clones = NEW_ARRAY(struct dependencies, module->blocks.count);
    for (size_t i = 0; i < module->blocks.count; i++) {
        const struct dependencies *d = &module->dependencies[i];
        clones[i] = (struct dependencies){
            d->op_count, d->node_count, clone_csr(d->before, d->node_count),
            clone_csr(d->after, d->node_count), clone_indices(d->source_order, d->node_count)};
    }
    return clones;
}

void free_dependencies(struct module *module)
{
    for (size_t i = 0; module->dependencies && i < module->blocks.count; i++) {
        csr_free(&module->dependencies[i].before);
        csr_free(&module->dependencies[i].after);
        free(module->dependencies[i].source_order);
    }
    free(module->dependencies);
    module->dependencies = NULL;
}
