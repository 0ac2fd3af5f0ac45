#include "compiler/loop/lower_slices.h"
#include "compiler/ir/footprint.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/fuse.h"

static const double shortest_slice = 50e-6; /* seconds */

struct unit_range range_of_slice(const struct loop_nest *f, int64_t slice, int64_t slices)
{
    int64_t units = find_host_split(f).units;
    return (struct unit_range){units / slices * slice + MIN(slice, units % slices),
                               units / slices * (slice + 1) + MIN(slice + 1, units % slices)};
}

/* The view's first axis that is longer than 1, or its rank. */
static uint32_t find_rows(const struct module *module, const struct access *access)
{
    uint32_t axis = 0;
    while (axis < access->rank && module->context->axes.items[access->layout + axis].extent == 1)
        axis++;
    return axis;
}

/* Finds the first and last row of the operand that the range touches. False if it may touch any. */
static bool find_touched_rows(const struct module *module, const struct op *op, uint32_t operand,
                              struct unit_range range, int64_t rows[2])
{
    const struct loop_nest *f = &op->expression->nest;
    const struct access *access = op_access(module, op, operand);
    struct host_split split = find_host_split(f);
    struct shape space = f->space;
    uint32_t axis = find_rows(module, access);
    int64_t first = range.first * split.length, reach[2];
    if (axis == access->rank || access->dynamic_offset != NONE)
        return false;
    int64_t stride = (int64_t)module->context->axes.items[access->layout + axis].stride;
    space.extents[split.axis] = MIN(range.end * split.length, space.extents[split.axis]) - first;
    rows[0] = INT64_MAX;
    rows[1] = 0;
    EACH(node, f->nodes) {
        if (!touches_memory(node) || node->source != operand)
            continue;
        if (is_gather(node) || node->map.start || access->is_partial ||
            (node->map.array && node->map.array != module->buffers.items[access->buffer].padded))
            return false;
        struct index_map map = node->map;
        map.offset += first * map.steps[split.axis];
        index_map_bounds(&map, &space, reach);
        rows[0] = MIN(rows[0], reach[0] / stride);
        rows[1] = MAX(rows[1], reach[1] / stride);
    }
    return true;
}

struct access narrow_operand(struct module *module, const struct op *op, uint32_t operand,
                             struct unit_range range)
{
    struct access access = *op_access(module, op, operand);
    int64_t rows[2];
    if (!find_touched_rows(module, op, operand, range, rows))
        return access;
    struct axis axes[GKRT_MAX_RANK];
    memcpy(axes, module->context->axes.items + access.layout, access.rank * sizeof *axes);
    struct axis *cut = &axes[find_rows(module, &access)];
    cut->extent = (uint64_t)(rows[1] + 1 - rows[0]);
    access.offset += (uint64_t)rows[0] * cut->stride;
    access.layout = intern_layout(module->context, axes, access.rank);
    locate_access(module, &access);
    return access;
}

static bool writes_apart(const struct module *module, const struct op *op, const struct node *store,
                         int64_t slices)
{
    int64_t rows[2], before[2] = {-1, -1};
    for (int64_t slice = 0; slice < slices; slice++, memcpy(before, rows, sizeof rows))
        if (!find_touched_rows(module, op, (uint32_t)store->source,
                               range_of_slice(&op->expression->nest, slice, slices), rows) ||
            (rows[0] <= before[1] && before[0] <= rows[1]))
            return false;
    return true;
}

/* Some rows of a reshaped view may be no box though all of it is, and have too many runs to be
 * split into boxes. Rows that are the box's own always make a box. */
static bool has_exact_slices(const struct module *module, const struct access *access)
{
    uint32_t axis = find_rows(module, access);
    if (!holds_data(module, access) || access->uncertain || axis == access->rank)
        return true;
    struct footprint f = footprint_of(module, access);
    int64_t whole[MAX_COORDS];
    size_t rank = whole_box(module, access->buffer, whole), own = 0;
    const int64_t *box = access_box(module, access, whole);
    while (own + 1 < rank && box[2 * own + 1] - box[2 * own] == 1)
        own++;
    return count_runs(&f) <= MOST_RUNS || (uint64_t)(box[2 * own + 1] - box[2 * own]) ==
                                              layout_axes(module, access->layout)[axis].extent;
}

static double count_worthwhile(const struct machine *machine, const struct op *op)
{
    return MAX(op->flops / machine->flops, op->bytes / machine->bandwidth) / shortest_slice;
}

uint32_t count_shares(const struct module *module, const struct machine *machine, uint32_t streams,
                      const struct op *op)
{
    const struct loop_nest *f = &op->expression->nest;
    double worthwhile = count_worthwhile(machine, op);
    if (machine->backend != GKP_HOST || !varying_axes(&f->space) || MIN(worthwhile, streams) < 2 ||
        (is_whole_reduction(f) && find_host_split(f).units == 1))
        return NONE;
    int64_t points = (int64_t)((double)element_count(&f->space) / worthwhile) + 1;
    uint32_t shares =
        operation_on(module->context, GKP_DIVIDE, count_of_axes(module, &f->space, ~0U),
                     integer_expression(module, points));
    shares =
        operation_on(module->context, GKP_MINIMUM, shares, integer_expression(module, streams));
    return operation_on(module->context, GKP_MAXIMUM, shares, integer_expression(module, 1));
}

int64_t count_slices(const struct module *module, const struct machine *machine, uint32_t streams,
                     const struct op *op)
{
    const struct loop_nest *f = &op->expression->nest;
    if (machine->backend != GKP_HOST || varying_axes(&f->space))
        return 1;
    int64_t slices =
        (int64_t)MIN(count_worthwhile(machine, op), (double)MIN(find_host_split(f).units, streams));
    EACH(node, f->nodes)
        if (slices > 1 && node->operation == OP_STORE &&
            !(node->in_epilogue && is_whole_reduction(f)) &&
            !writes_apart(module, op, node, slices))
            return 1;
    EACH_ACCESS(access, module, op)
        if (slices > 1 && !has_exact_slices(module, access))
            return 1;
    return MAX(slices, 1);
}
