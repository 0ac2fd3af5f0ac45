#include "compiler/ir/edit.h"

static uint32_t apply_with_constant(struct module *module, enum gkp_operator operation,
                                    uint32_t left, uint32_t number)
{
    int64_t known;
    if (is_constant_integer(module->context, left, &known))
        return constant_expression(
            module->context,
            gk_apply(operation, (struct gk_number[]){gk_integer(known), gk_integer(number)}, 0));
    uint32_t right = constant_expression(module->context, gk_integer(number));
    return intern_expression(module->context,
                             (struct scalar_expression){operation, {left, right}, 0});
}

bool fit_grid_to_cluster(struct module *module, struct launch *launch, const char *kernel,
                         const struct location *call, struct diagnostics *d)
{
    uint32_t *grid = launch->fields + GKP_GRID;
    const uint32_t *cluster = launch->cluster;
    if (launch->covers_threads && cluster[0] > 1)
        grid[0] = apply_with_constant(
            module, GKP_MULTIPLY,
            apply_with_constant(module, GKP_CEILING_DIVIDE, grid[0], cluster[0]), cluster[0]);
    for (int axis = 0; cluster[0] && axis < 3; axis++) {
        int64_t blocks;
        if (!is_constant_integer(module->context, grid[axis], &blocks))
            continue;
        if (blocks % cluster[axis])
            return FAIL(d, call,
                        "the grid of '%s' has %lld block%s along %c, which is not a multiple of "
                        "its cluster's %u",
                        kernel, (long long)blocks, plural((uint64_t)blocks), "xyz"[axis],
                        cluster[axis]);
        if (blocks > INT32_MAX)
            return FAIL(d, call, "in whole clusters, the grid of '%s' is more than %d blocks",
                        kernel, INT32_MAX);
    }
    return true;
}

bool thread_block_is_free(const struct module *module, const struct launch *launch)
{
    int64_t shared;
    return launch->threads != NONE && !launch->cooperative && !launch->cluster[0] &&
           is_constant_integer(module->context, launch->fields[GKP_SHARED], &shared) && shared == 0;
}

void set_thread_block(struct module *module, struct launch *launch, uint32_t threads)
{
    launch->fields[GKP_BLOCK] = constant_expression(module->context, gk_integer(threads));
    launch->fields[GKP_GRID] =
        apply_with_constant(module, GKP_CEILING_DIVIDE, launch->threads, threads);
}
