/* A roofline estimate for a loop nest. */
#include "compiler/loop/fuse.h"

/* A load that is not contiguous counts as so many. */
enum { SCATTERED = 8 };

static double count_touched(const struct loop_nest *f, const struct node *node)
{
    double count = 1;
    for (uint32_t axis = 0; axis < f->space.rank; axis++)
        if (node->map.steps[axis] ||
            (is_gather(node) && !(node->in_epilogue && is_reduced(f, axis))))
            count *= (double)f->space.extents[axis];
    return count;
}

/* Loads that overlap, as a stencil's do, share their traffic. */
double count_node_bytes(const struct module *module, const struct loop_nest *f,
                        const struct access *operands, const struct node *node)
{
    const struct access *access = &operands[node->source];
    double fresh = MIN(count_touched(f, node), (double)count_elements(module, access)), known = 0;
    for (const struct node *other = f->nodes.items; other < node; other++)
        if (other->operation == node->operation &&
            accesses_overlap(module, access, &operands[other->source]))
            known = MAX(known, count_touched(f, other));
    return MAX(fresh - known, 0) * gk_types[node->bits].size;
}

double flops_of_node(const struct node *node)
{
    unsigned flops = node->operation < OP_CONSTANT ? operations[node->operation].flops
                                                   : node->operation >= OP_BOUND;
    return flops * (class_of(node->type) == COMPLEXES ? 4 : 1);
}

struct work count_work(const struct module *module, const struct loop_nest *f,
                       const struct access *operands)
{
    struct work work = {0};
    int64_t unrolled = count_short_results(f);
    bool *uniform = find_uniform(f),
         *shared = find_constant_along(f, unrolled > 1 ? 1U << (f->space.rank - 1) : ~0U);
    EACH(node, f->nodes) {
        bool in_body = !node->in_epilogue || node->operation == OP_REDUCE;
        double points = uniform[node - f->nodes.items] ? 1
                        : in_body                      ? (double)element_count(&f->space)
                                                       : (double)count_points(f, false);
        points /= shared[node - f->nodes.items] ? (double)unrolled : 1;
        work.flops += points * flops_of_node(node);
        if (!touches_memory(node))
            continue;
        bool is_scattered =
            is_gather(node) || (f->space.rank && llabs(node->map.steps[f->space.rank - 1]) > 1);
        work.loads += points * (is_scattered ? SCATTERED : 1);
        work.bytes += count_node_bytes(module, f, operands, node);
    }
    free(uniform);
    free(shared);
    return work;
}

/* Even where launches are free, fewer of them are better. */
double time_of_group(const struct module *module, const struct machine *machine,
                     const struct fusion_group *group)
{
    struct work work = count_work(module, &group->nest, group->operands.items);
    double flops = work.flops + work.loads * (machine->backend == GKP_CUDA ? GPU_LOAD : 1);
    return 1 + (double)machine->launch +
           1e12 * MAX(flops / machine->flops, work.bytes / machine->bandwidth);
}
