#include "compiler/ir/program.h"

#include "compiler/ir/scalar_ranges.h"

int64_t count_on_axes(const struct shape *shape, unsigned axes)
{
    int64_t count = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        count *= axes >> axis & 1 ? shape->extents[axis] : 1;
    return count;
}

bool is_in_kernel(const struct module *module, const struct program *p, uint32_t expression)
{
    return p->first_index != NONE && last_index_in(module, expression) >= p->first_index;
}

bool moves_in_kernel(const struct module *module, const struct program *p,
                     const struct access *view)
{
    const struct dynamic_offset *terms = module->context->dynamic_offsets.items;
    uint32_t term = view->dynamic_offset;
    while (term != NONE && !is_in_kernel(module, p, terms[term].expression))
        term = terms[term].next;
    return term != NONE;
}

struct access *list_views(const struct program *p)
{
    struct access *views = NEW_ARRAY(struct access, p->operands.count);
    for (size_t i = 0; i < p->operands.count; i++)
        views[i] = p->operands.items[i].view;
    return views;
}

unsigned use_of_operand(const struct program *p, uint32_t operand)
{
    unsigned use = 0;
    EACH_USE(step, node, p, operand)
        use |= node->operation == OP_LOAD ? READS : WRITES;
    return use;
}

unsigned use_of_buffer(const struct program *p, uint32_t buffer)
{
    unsigned use = 0;
    EACH_NODE(step, node, p)
    {
        const struct operand *o = touches_memory(node) ? &p->operands.items[node->source] : NULL;
        if (o && o->view.buffer == buffer && o->space == GLOBAL_SPACE)
            use |= node->operation == OP_LOAD ? READS : WRITES;
    }
    return use;
}

/* The fingerprints of a node's steps along the batch, and then of its lengths and steps along its
 * own axes, from the innermost out and joined where they can be. */
struct walk {
    uint64_t batch[GKRT_MAX_RANK], lengths[GKRT_MAX_RANK], steps[GKRT_MAX_RANK];
};

static struct walk walk_of(const struct program *p, const struct step *step,
                           const struct node *node)
{
    struct walk w = {0};
    uint32_t count = 0;
    for (uint32_t axis = 0; axis < p->batch.rank; axis++)
        w.batch[axis] = fingerprint_of_step(&node->map, step->batch_axes[axis]);
    for (uint32_t axis = step->nest.space.rank; axis-- > 0;) {
        uint64_t own = fingerprint_of_step(&node->map, axis);
        if (!(own_bits(p, step) >> axis & 1))
            continue;
        if (count == 0 || own != w.steps[count - 1] * w.lengths[count - 1]) {
            w.steps[count] = own;
            w.lengths[count++] = 1;
        }
        w.lengths[count - 1] *= fingerprint_of_axis(&step->nest.space, axis);
    }
    w.lengths[0] *= count > 1 || w.steps[0] != 0;
    return w;
}

bool walk_alike(const struct program *p, const struct step *a, const struct node *of_a,
                const struct step *b, const struct node *of_b)
{
    struct walk first = walk_of(p, a, of_a), second = walk_of(p, b, of_b);
    const struct index_map *x = &of_a->map, *y = &of_b->map;
    return !is_gather(of_a) && !is_gather(of_b) && x->offset == y->offset && x->start == y->start &&
           (x->offset == 0 || x->array == y->array) && memcmp(&first, &second, sizeof first) == 0;
}
