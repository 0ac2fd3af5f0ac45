/* Completes launches from a cost profile, and from the launch bounds and cluster sizes that their
 * real kernels declare. */
#include "compiler/passes/launches.h"

static bool apply_block_bounds(struct module *module, const struct op *op, struct launch *launch,
                               const struct launch_bounds *real, struct diagnostics *d)
{
    const uint32_t *required = real->block;
    int64_t block[3];
    for (int i = 0; i < 3; i++)
        if (!is_constant_integer(module->context, launch->fields[GKP_BLOCK + i], &block[i]))
            return true;
    if (launch->threads != NONE &&
        (required[0] || (real->most_threads && real->most_threads < block[0]))) {
        block[0] = required[0] ? required[0] : real->most_threads;
        set_thread_block(module, launch, (uint32_t)block[0]);
        if (!fit_grid_to_cluster(module, launch, op->name, op->location, d))
            return false;
    }
    if (required[0] &&
        (block[0] != required[0] || block[1] != required[1] || block[2] != required[2]))
        return FAIL(d, op->location, "the real '%s' requires a block of %u, %u, %u", op->name,
                    required[0], required[1], required[2]);
    if (real->most_threads && block[0] * block[1] * block[2] > real->most_threads)
        return FAIL(d, op->location, "the real '%s' allows at most %u threads in a block, not %d",
                    op->name, real->most_threads, (int)(block[0] * block[1] * block[2]));
    return true;
}

static bool adopt_cluster(struct module *module, const struct op *op, struct launch *launch,
                          const uint32_t required[3], struct diagnostics *d)
{
    double blocks = (double)required[0] * required[1] * required[2];
    if (blocks < 1 || blocks > GKP_MAX_CLUSTER)
        return FAIL(d, op->kernel->location,
                    "the real '%s' requires a cluster of %u, %u, %u, but one has 1 to %d blocks",
                    op->name, required[0], required[1], required[2], GKP_MAX_CLUSTER);
    memcpy(launch->cluster, required, sizeof launch->cluster);
    if (fit_grid_to_cluster(module, launch, op->name, op->location, d))
        return true;
    report_note(d, op->kernel->location, "the real '%s' has __cluster_dims__(%u, %u, %u)", op->name,
                required[0], required[1], required[2]);
    return false;
}

static bool apply_cluster_bounds(struct module *module, const struct op *op, struct launch *launch,
                                 const struct launch_bounds *real, struct diagnostics *d)
{
    const uint32_t *required = real->cluster, *given = launch->cluster;
    if (required[0] && !given[0])
        return adopt_cluster(module, op, launch, required, d);
    if (required[0] && memcmp(required, given, sizeof launch->cluster) != 0)
        return FAIL(d, op->location,
                    "the real '%s' has __cluster_dims__(%u, %u, %u), not %u, %u, %u; without "
                    "'cluster', gkc takes the kernel's own",
                    op->name, required[0], required[1], required[2], given[0], given[1], given[2]);
    if (real->needs_cluster && !given[0])
        return FAIL(d, op->kernel->location,
                    "the real '%s' runs only in clusters; give their size, as in 'cluster 2;'",
                    op->name);
    if (real->most_cluster_blocks && cluster_blocks(launch) > real->most_cluster_blocks)
        return FAIL(d, op->location, "the real '%s' allows at most %u blocks in a cluster, not %u",
                    op->name, real->most_cluster_blocks, cluster_blocks(launch));
    return true;
}

void apply_tuned_blocks(struct module *module, const struct cost_profile *profile)
{
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            uint32_t threads = op->profile_row ? profile->blocks[op->profile_row - 1] : 0;
            if (!threads || op->launch == NONE ||
                !thread_block_is_free(module, op_launch(module, op)))
                continue;
            struct launch launch = *op_launch(module, op);
            set_thread_block(module, &launch, threads);
            op->launch = add_launch(module->context, &launch);
        }
}

bool apply_launch_bounds(struct module *module, const struct code *code, struct diagnostics *d)
{
    bool ok = true;
    settle_loads(module, code, d);
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (op->launch == NONE)
                continue;
            const struct launch_bounds *real = &code->kernels.items[op->kernel->number].bounds;
            struct launch launch = *op_launch(module, op);
            ok &= apply_block_bounds(module, op, &launch, real, d) &&
                  apply_cluster_bounds(module, op, &launch, real, d);
            if (memcmp(&launch, op_launch(module, op), sizeof launch) != 0)
                op->launch = add_launch(module->context, &launch);
        }
    return ok;
}
