/* Finds the loops and branches that the host must drive: the ones in which an op that cannot be fed
 * depends on a loop's index, and the ones that hold an op which the host must issue. */
#include "compiler/ir/scalar_ranges.h"
#include "compiler/passes/feeds.h"
#include "compiler/passes/launches.h"

static void warn_of_host_loads(const struct op *op, const struct code *code, struct diagnostics *d)
{
    const struct kernel_code *built = cuda_code_of(code, op->kernel);
    bool has_ptx = true;
    for (size_t i = built->host_kernel != NULL; i < built->bindings.count; i++)
        has_ptx &= code->images.items[built->bindings.items[i].image].source.ptx != NULL;
    report_warning(d, op->location,
                   "the host must wait for the GPU here, to read what a tensor gives '%s'; %s",
                   op->name,
                   !has_ptx ? "gkc could rewrite the kernel if it had its source or its PTX"
                   : loads_grid(op->kernel) && !op->kernel->grid_is_bounded
                       ? "a bound on its grid, as in 'min(n, 4096)', may let gkc rewrite the kernel"
                       : "gkc cannot rewrite this kernel");
}

void settle_loads(struct module *module, const struct code *code, struct diagnostics *d)
{
    bool *is_reported = NEW_ARRAY(bool, code->kernels.count);
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            const struct kernel_code *built = op->launch != NONE && op->kernel->passing_count
                                                  ? cuda_code_of(code, op->kernel)
                                                  : NULL;
            if (built && built->host_loads) {
                op->by_host = true;
                if (!is_reported[op->kernel->number])
                    warn_of_host_loads(op, code, d);
                is_reported[op->kernel->number] = true;
            }
            int64_t blocks;
            if (!built || !built->loops)
                continue;
            struct launch launch = *op_launch(module, op);
            is_constant_integer(module->context, launch.fields[GKP_GRID], &blocks);
            launch.fields[GKP_GRID] =
                constant_expression(module->context, gk_integer(MIN(blocks, LOOPING_BLOCKS)));
            op->launch = add_launch(module->context, &launch);
        }
    free(is_reported);
}

static bool needs_host(const struct module *module, const struct code *code, struct copier *copier,
                       const struct op *op)
{
    struct pool pool = {0};
    struct op_words words;
    bool needs = op->by_host || (uses_loop_index(module, op) &&
                                 !(find_words(&pool, module, code, copier, op, &words) &&
                                   can_check_on_device(module, &words)));
    pool_free(&pool);
    return needs;
}

void mark_host_driven(struct module *module, struct code *code)
{
    struct copier *copier = code ? open_copier(code) : NULL;
    for (size_t block = module->blocks.count; block-- > 0;)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a vector with a count has items */
        EACH(op, module->blocks.items[block].ops)
            EACH_BODY(body, module, op)
                EACH(inner, module->blocks.items[*body].ops)
                    op->by_host = op->by_host || needs_host(module, code, copier, inner);
    if (copier)
        close_copier(copier);
}
