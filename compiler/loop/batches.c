/* Finds the axes along which a program's points are independent. Written in mixed radix, the offset
 * of each element that a point touches in a written buffer must have that point's index as one
 * digit, and the same digit in every node. */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/loops.h"

/* It is the offset modulo `period`, divided by `step`, and is `first` at the index 0. */
struct digit {
    int64_t step, period, first;
};

struct search {
    const struct module *module;
    struct program *p;
    const struct shape *shape; /* with `axis`, it gives the length that is looked for */
    uint32_t axis;
    const uint32_t *leaders; /* by operand: the first of its buffer if that is written, else NONE */
    struct digit *digits;    /* by leader; the step is 0 until it is known */
};

/* Then the view's own bounds keep each of its axes from carrying into the next. */
static bool keeps_axes(const struct module *module, const struct access *view)
{
    const struct buffer *buffer = &module->buffers.items[view->buffer];
    const struct axis *own = layout_axes(module, view->layout),
                      *all = layout_axes(module, buffer->layout);
    bool keeps = true;
    for (uint32_t i = 0; keeps && i < view->rank; i++) {
        keeps = own[i].extent == 1;
        for (uint32_t k = 0; k < buffer->rank; k++)
            keeps |= own[i].stride == all[k].stride && own[i].extent <= all[k].extent;
    }
    return keeps && !view->is_scattered;
}

/* What the other terms of an offset add below the digit. */
struct remainder {
    const struct digit *digit;
    int64_t least, most;
    bool is_inside; /* each term is */
};

static void add_term(struct remainder *r, int64_t step, int64_t count)
{
    if (step % r->digit->period == 0)
        return;
    r->is_inside &= llabs(step) < r->digit->step;
    *(step > 0 ? &r->most : &r->least) += step * count;
}

static bool find_digit(const struct search *s, const struct step *step, const struct node *node,
                       uint32_t axis, struct digit *digit)
{
    const struct module *module = s->module;
    const struct access *view = &s->p->operands.items[node->source].view;
    const struct buffer *buffer = &module->buffers.items[view->buffer];
    const struct index_map *map = &node->map;
    int64_t extent = step->nest.space.extents[axis], offset = (int64_t)view->offset + map->offset;
    *digit = (struct digit){map->steps[axis], .period = map->steps[axis] * extent};
    if (digit->step <= 0 || is_gather(node) || view->own_type || (map->start && buffer->padded) ||
        map->array != (buffer->padded ? array_of_shape(module, buffer->padded) : NULL))
        return false;
    bool is_own_axis = false;
    for (const struct axis *a = layout_axes(module, buffer->layout), *end = a + buffer->rank;
         a < end; a++)
        if ((int64_t)a->stride == digit->step && (int64_t)a->extent >= extent) {
            digit->period = digit->step * (int64_t)a->extent;
            is_own_axis = true;
        }
    digit->first = offset % digit->period / digit->step;
    struct remainder r = {digit, offset % digit->step, offset % digit->step, true};
    for (uint32_t other = 0; other < step->nest.space.rank; other++)
        if (other != axis)
            add_term(&r, map->steps[other], step->nest.space.extents[other] - 1);
    const struct dynamic_offset *terms = module->context->dynamic_offsets.items;
    for (uint32_t term = view->dynamic_offset; term != NONE; term = terms[term].next)
        add_term(&r, (int64_t)terms[term].stride, (int64_t)terms[term].most);
    if (map->start && map->start->most >= digit->step)
        return false;
    r.most += map->start ? map->start->most : 0;
    return (digit->first + extent) * digit->step <= digit->period &&
           ((r.least >= 0 && r.most < digit->step) ||
            (r.is_inside && is_own_axis && keeps_axes(module, view)));
}

static struct digit *digit_of(const struct search *s, const struct node *node)
{
    return touches_memory(node) && s->leaders[node->source] != NONE
               ? &s->digits[s->leaders[node->source]]
               : NULL;
}

static bool try_axis(const struct search *s, struct step *step, uint32_t axis)
{
    if (!((own_bits(s->p, step) & ~step->nest.reduced) >> axis & 1) ||
        !same_axis(&step->nest.space, axis, s->shape, s->axis))
        return false;
    for (int records = 0; records < 2; records++)
        EACH(node, step->nest.nodes) {
            struct digit own, *known = digit_of(s, node);
            if (!known)
                continue;
            if (!find_digit(s, step, node, axis, &own) ||
                (known->step && memcmp(known, &own, sizeof own) != 0))
                return false;
            *known = records ? own : *known;
        }
    step->batch_axes[s->p->batch.rank] = (uint8_t)axis;
    return true;
}

static bool has_known_digit(const struct search *s, const struct step *step)
{
    EACH(node, step->nest.nodes)
        if (digit_of(s, node) && digit_of(s, node)->step)
            return true;
    return false;
}

/* Steps that share a written buffer with those that have an axis go first, since they have no
 * choice. */
static bool spread(const struct search *s, struct step *first, bool *is_done)
{
    struct step *steps = s->p->steps.items;
    if (!try_axis(s, first, s->axis))
        return false;
    for (struct step *next = first; next;) {
        is_done[next - steps] = true;
        next = NULL;
        EACH(step, s->p->steps)
            if (!is_done[step - steps] && step->nest.nodes.count &&
                (!next || (!has_known_digit(s, next) && has_known_digit(s, step))))
                next = step;
        uint32_t axis = 0;
        while (next && axis < next->nest.space.rank && !try_axis(s, next, axis))
            axis++;
        if (next && axis == next->nest.space.rank)
            return false;
    }
    return true;
}

void find_batch(const struct module *module, struct program *p)
{
    struct pool pool = {0};
    struct step *first = NULL;
    uint32_t *leaders = POOL_ARRAY(&pool, uint32_t, p->operands.count);
    p->batch = (struct shape){0};
    for (uint32_t i = 0; i < p->operands.count; i++) {
        uint32_t buffer = p->operands.items[i].view.buffer;
        while (p->operands.items[leaders[i]].view.buffer != buffer)
            leaders[i]++;
        leaders[i] = use_of_buffer(p, buffer) & WRITES ? leaders[i] : NONE;
    }
    EACH(step, p->steps)
        first = first || !step->nest.nodes.count ? first : step;
    for (uint32_t axis = 0; first && axis < first->nest.space.rank; axis++) {
        const struct run_size *length = first->nest.space.lengths[axis];
        struct search s = {module, p,       &first->nest.space,
                           axis,   leaders, POOL_ARRAY(&pool, struct digit, p->operands.count)};
        if (!(length && is_in_kernel(module, p, length->expression)) &&
            spread(&s, first, POOL_ARRAY(&pool, bool, p->steps.count)))
            copy_axis(&p->batch, p->batch.rank++, &first->nest.space, axis);
    }
    pool_free(&pool);
}

/* If the batch's steps are whole slices, and it has a point for each slice, no point can leave its
 * own. */
int64_t count_slice(const struct module *module, const struct program *p, uint32_t buffer)
{
    const struct buffer *b = &module->buffers.items[buffer];
    int64_t all = (int64_t)(b->size / gk_types[b->type].size), points = element_count(&p->batch),
            slice = all % points ? 0 : all / points;
    EACH_NODE(step, node, p)
    {
        const struct operand *o = touches_memory(node) ? &p->operands.items[node->source] : NULL;
        if (!o || o->view.buffer != buffer || o->space != GLOBAL_SPACE)
            continue;
        for (uint32_t axis = 0; slice && axis < p->batch.rank; axis++)
            slice = node->map.steps[step->batch_axes[axis]] % slice ? 0 : slice;
        slice = o->view.own_type ? 0 : slice;
    }
    return slice;
}
