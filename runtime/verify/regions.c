/* Turns strided regions into boxes of their buffers' shapes. */
#include "runtime/verify/proof.h"

/* A region that is no box is followed exactly if it has at most this many contiguous runs. */
enum { MOST_RUNS = 4096 };

/* All that an access may touch, counted in its buffer's elements: `run` of them at `offset`, and
 * again at each step along the axes. These have ascending strides. */
struct lattice {
    uint64_t offset, run;
    size_t rank;
    struct gkp_axis axes[2 * GKRT_MAX_RANK];
};

struct gk_box gk_whole_box(const gkrt_plan *plan, const struct gkp_buffer *buffer)
{
    struct gk_box box = {0};
    for (size_t k = 0; k < gk_box_rank(buffer); k++)
        box.edges[2 * k + 1] = plan->axes.at[buffer->axes.first + k].extent;
    return box;
}

static void insert_axis(struct lattice *l, uint64_t extent, uint64_t stride)
{
    if (extent == 1 || stride == 0)
        return;
    size_t at = l->rank++;
    for (; at > 0 && l->axes[at - 1].stride > stride; at--)
        l->axes[at] = l->axes[at - 1];
    l->axes[at] = (struct gkp_axis){extent, stride};
}

/* Joins each axis to the run, or to the axis before it, if it only continues that. */
static void join_axes(struct lattice *l)
{
    size_t kept = 0;
    for (size_t i = 0; i < l->rank; i++) {
        struct gkp_axis axis = l->axes[i], *last = kept ? &l->axes[kept - 1] : NULL;
        uint64_t reach = (axis.extent - 1) * axis.stride;
        if (!last && axis.stride <= l->run)
            l->run += reach;
        else if (last && axis.stride % last->stride == 0 &&
                 axis.stride / last->stride <= last->extent)
            last->extent += reach / last->stride;
        else
            l->axes[kept++] = axis;
    }
    l->rank = kept;
}

/* The buffer must not be empty. The loader has shown that an argument's type is no narrower. */
static struct lattice lattice_of(const gkrt_plan *plan, const struct gkp_op *op,
                                 const struct gkp_access *access, const struct gk_sweep *sweep)
{
    uint64_t width = 1;
    if (access->argument != GKP_NO_INDEX)
        width = gk_types[plan->arguments.at[op->arguments.first + access->argument].type].size /
                gk_types[plan->buffers.at[access->buffer].type].size;
    struct lattice l = {(access->offset + (sweep ? sweep->offset : 0)) * width, .run = width};
    for (size_t i = 0; i < access->rank; i++) {
        struct gkp_axis axis = plan->axes.at[access->first_axis + i];
        insert_axis(&l, axis.extent, axis.stride * width);
    }
    for (uint32_t i = 0; sweep && i < sweep->rank; i++)
        insert_axis(&l, sweep->axes[i].extent, sweep->axes[i].stride * width);
    for (uint32_t i = access->shift; !sweep && i != GKP_NONE; i = plan->shifts.at[i].next)
        insert_axis(&l, plan->shifts.at[i].most + 1, plan->shifts.at[i].stride * width);
    join_axes(&l);
    return l;
}

/* Modulo the period, each element is less than this far past the offset. */
static uint64_t spread(const struct lattice *l, uint64_t period)
{
    uint64_t length = l->run;
    for (size_t i = 0; i < l->rank; i++)
        length += l->axes[i].stride % period * (l->axes[i].extent - 1);
    return length;
}

/* Finds the least box around it, and returns whether it fills that. It does if its elements are
 * distinct and as many as the box has. */
static bool bound(const gkrt_plan *plan, const struct gkp_buffer *buffer, const struct lattice *l,
                  struct gk_box *box)
{
    uint64_t cells = 1, elements = l->run, span = l->run;
    *box = gk_whole_box(plan, buffer);
    for (size_t k = 0; k < buffer->axes.count; k++) {
        struct gkp_axis axis = plan->axes.at[buffer->axes.first + k];
        uint64_t period = axis.extent * axis.stride;
        uint64_t first = l->offset % period, last = first + spread(l, period) - 1;
        if (last < period) {
            box->edges[2 * k] = first / axis.stride;
            box->edges[2 * k + 1] = last / axis.stride + 1;
        }
        cells *= box->edges[2 * k + 1] - box->edges[2 * k];
    }
    for (size_t i = 0; i < l->rank; i++) {
        if (l->axes[i].stride < span)
            return false;
        elements *= l->axes[i].extent;
        span += l->axes[i].stride * (l->axes[i].extent - 1);
    }
    return elements == cells;
}

bool gk_find_box(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *access,
                 struct gk_box *box)
{
    const struct gkp_buffer *buffer = &plan->buffers.at[access->buffer];
    if (buffer->size == 0) {
        *box = (struct gk_box){0};
        return true;
    }
    struct lattice l = lattice_of(plan, op, access, NULL);
    return bound(plan, buffer, &l, box) && access->shift == GKP_NONE;
}

static bool add_box(struct gk_region *region, const struct gk_box *box)
{
    if (!gk_reserve(&region->boxes, (region->count + 1) * sizeof *box))
        return false;
    ((struct gk_box *)region->boxes.at)[region->count++] = *box;
    return true;
}

/* Adds the elements from `first` up to `end` of what `box` has chosen on the axes before `k`: a
 * part of a row, some whole rows, and a part of a row. */
static bool add_range(struct gk_region *region, const struct gkp_axis *shape, size_t k,
                      struct gk_box box, uint64_t first, uint64_t end)
{
    uint64_t row = shape[k].stride;
    while (first < end) {
        uint64_t at = first / row, rows = first % row ? 0 : (end - first) / row;
        uint64_t next = rows ? first + rows * row : end < (at + 1) * row ? end : (at + 1) * row;
        box.edges[2 * k] = at;
        box.edges[2 * k + 1] = at + (rows ? rows : 1);
        if (rows ? !add_box(region, &box)
                 : !add_range(region, shape, k + 1, box, first - at * row, next - at * row))
            return false;
        first = next;
    }
    return true;
}

bool gk_find_region(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *access,
                    const struct gk_sweep *sweep, struct gk_region *region)
{
    const struct gkp_buffer *buffer = &plan->buffers.at[access->buffer];
    struct gk_box box = {0};
    region->count = 0;
    region->exact = access->shift == GKP_NONE || sweep;
    if (buffer->size == 0)
        return add_box(region, &box);
    struct lattice l = lattice_of(plan, op, access, sweep);
    if (bound(plan, buffer, &l, &box))
        return add_box(region, &box);
    uint64_t runs = 1;
    for (size_t i = 0; i < l.rank; i++)
        if (__builtin_mul_overflow(runs, l.axes[i].extent, &runs) || runs > MOST_RUNS) {
            region->exact = false;
            return add_box(region, &box);
        }
    while (runs-- > 0) {
        uint64_t first = l.offset, index = runs;
        for (size_t i = 0; i < l.rank; index /= l.axes[i++].extent)
            first += index % l.axes[i].extent * l.axes[i].stride;
        if (!add_range(region, plan->axes.at + buffer->axes.first, 0, gk_whole_box(plan, buffer),
                       first, first + l.run))
            return false;
    }
    return true;
}

/* Whether, modulo the period, `b` lies in the gap that `a` leaves. */
static bool avoids(const struct lattice *a, const struct lattice *b, uint64_t period)
{
    uint64_t ahead = (period + b->offset % period - a->offset % period) % period;
    return spread(a, period) <= ahead && spread(b, period) <= period - ahead;
}

bool gk_may_overlap(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_access *a,
                    const struct gkp_access *b)
{
    const struct lattice both[] = {lattice_of(plan, op, a, NULL), lattice_of(plan, op, b, NULL)};
    for (const struct lattice *l = both; l < both + 2; l++)
        for (size_t i = 0; i < l->rank; i++)
            if (avoids(&both[0], &both[1], l->axes[i].stride))
                return false;
    return !avoids(&both[0], &both[1], 2 * GKP_MAX_BYTES);
}
