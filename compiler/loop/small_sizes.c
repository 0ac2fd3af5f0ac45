/* A loop over tensors whose sizes vary may pay as one kernel only while they are small. It then
 * gets both forms, and the one that is not wanted makes no passes. */
#include <math.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"

static const double step_down = 0.8;

static void shrink(struct shape *shape, double factor)
{
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (shape->lengths[axis])
            shape->extents[axis] = MAX((int64_t)((double)shape->extents[axis] * factor), 1);
}

/* The team is the one for the bounds, since those decide the order of a reduction. */
static bool pays_when_shrunk(const struct loop_target *t, const struct program *given,
                             double factor, bool *is_least)
{
    struct program p = *given;
    p.steps = (step_list){0};
    APPEND(p.steps, given->steps.items, given->steps.count);
    shrink(&p.batch, factor);
    *is_least = true;
    EACH(step, p.steps) {
        shrink(&step->nest.space, factor);
        *is_least &= count_on_axes(&step->nest.space, varying_axes(&step->nest.space)) == 1;
    }
    bool pays = time_in_teams(t, &p) < time_apart(t, &p);
    free(p.steps.items);
    return pays;
}

uint32_t find_small_sizes(const struct loop_target *t, struct program *p)
{
    struct module *module = t->module;
    uint32_t is_small = NONE;
    double factor = 1;
    bool is_least = false;
    if (p->kind != CUDA_CODE || !choose_team(t->machine, p))
        return NONE;
    while (!pays_when_shrunk(t, p, factor *= step_down, &is_least))
        if (is_least)
            return NONE;
    EACH(step, p->steps) {
        struct shape small = step->nest.space;
        if (!varying_axes(&small))
            continue;
        shrink(&small, factor);
        uint32_t points = greatest_in_loops(module, count_of_axes(module, &step->nest.space, ~0U)),
                 fits = operation_on(module->context, GKP_LESS, points,
                                     integer_expression(module, element_count(&small) + 1));
        if (range_of(module, points).least > element_count(&small))
            return NONE;
        is_small = is_small == NONE || is_small == fits
                       ? fits
                       : operation_on(module->context, GKP_MINIMUM, is_small, fits);
    }
    return is_small != NONE && range_of(module, is_small).least == 0 &&
                   !depends_on_loop_index(module, is_small)
               ? is_small
               : NONE;
}
