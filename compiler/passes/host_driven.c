/* Finds the loops and branches that the host must drive: the ones in which an op that cannot be fed
 * depends on a loop's index, and the ones that hold an op which the host must issue. */
#include "compiler/ir/edit.h"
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

struct driver {
    struct module *module;
    const struct code *code;
    struct copier *copier;
    bool has_staged;
};

static bool lacks_feed(const struct driver *d, const struct op *op)
{
    struct pool pool = {0};
    struct op_words words;
    bool lacks = uses_loop_index(d->module, op) &&
                 !(find_words(&pool, d->module, d->code, d->copier, op, &words) &&
                   can_check_on_device(d->module, &words));
    pool_free(&pool);
    return lacks;
}

static void stage_block(struct driver *d, uint32_t block)
{
    op_list ops = {0};
    EACH(op, d->module->blocks.items[block].ops) {
        if (!lacks_feed(d, op)) {
            PUSH(ops, *op);
            continue;
        }
        if (!d->has_staged)
            invalidate_analyses(d->module);
        d->has_staged = true;
        stage_views(d->module, block, op, &ops);
    }
    replace_ops(&d->module->blocks.items[block], ops);
}

bool mark_host_driven(struct module *module, struct code *code)
{
    struct driver d = {module, code, .copier = code ? open_copier(code) : NULL};
    for (size_t block = module->blocks.count; block-- > 0;)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a vector with a count has items */
        EACH(op, module->blocks.items[block].ops) {
            bool needs_staging = false;
            EACH_BODY(body, module, op)
                EACH(inner, module->blocks.items[*body].ops) {
                    bool lacks = !op->by_host && lacks_feed(&d, inner);
                    needs_staging |= lacks;
                    op->by_host |= inner->by_host || (lacks && !can_be_staged(module, inner));
                }
            EACH_BODY(body, module, op)
                if (needs_staging && !op->by_host)
                    stage_block(&d, *body);
        }
    if (d.copier)
        close_copier(d.copier);
    return d.has_staged;
}
