/* Each back end may have its own copy of the graph's blocks: with expressions fused and given
 * kernels for its machine, and on CUDA with everything placed. The graph's other tables only grow.
 */
#include "compiler/driver/compile.h"
#include "compiler/loop/fuse.h"

static void make_variant(struct compilation *c, const struct machine *machine)
{
    struct module *module = &c->module;
    struct variant_graph *variant = &c->variants[machine->backend];
    bool generates = has_expressions(module);
    variant->is_placed = machine->backend == GKP_CUDA && needs_placing(module);
    if (variant->dependencies || (!generates && !variant->is_placed))
        return;
    module->blocks = copy_blocks(module);
    /* Within one GPU, a kernel moves data faster than a graph's copy, and can be launched early. */
    bool fuses = !c->options->no_fuse,
         has_one_gpu = machine->backend == GKP_CUDA && !variant->is_placed;
    if (generates)
        fuse_module(module, machine, fuses, fuses && has_one_gpu);
    copy_accesses(module);
    if (generates)
        generate_kernels(module, machine, goal_on(c->options, machine).streams, &c->generated);
    if (variant->is_placed)
        place_module(module, &variant->replicas);
    variant->dependencies = NEW_ARRAY(struct dependencies, module->blocks.count);
    analyse_variant(module, variant->dependencies);
    variant->blocks = module->blocks;
    module->blocks = c->written.blocks;
}

void make_variants(struct compilation *c)
{
    for (size_t i = 0; i < target_count(c); i++) {
        make_variant(c, &c->machines.items[i]);
        const struct variant_graph *own = &c->variants[c->machines.items[i].backend];
        EACH(block, (own->dependencies ? own : &c->written)->blocks)
            EACH(op, block->ops)
                op->source = (uint32_t)(op - block->ops.items);
    }
}

void show_variant(struct compilation *c, enum gkp_backend backend)
{
    c->shown = c->variants[backend].dependencies ? &c->variants[backend] : &c->written;
    c->module.blocks = c->shown->blocks;
}
