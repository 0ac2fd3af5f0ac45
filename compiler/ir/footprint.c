#include "compiler/ir/footprint.h"

struct footprint make_footprint(uint64_t size, uint64_t offset, const struct axis *axes,
                                uint32_t rank)
{
    struct axis sorted[2 * GKRT_MAX_RANK];
    uint32_t count = 0;
    for (uint32_t i = 0; i < rank; i++) {
        if (axes[i].extent == 1)
            continue;
        uint32_t at = count++;
        for (; at > 0 && sorted[at - 1].stride > axes[i].stride * size; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (struct axis){axes[i].extent, axes[i].stride * size};
    }
    struct footprint f = {offset * size, .run = size};
    for (const struct axis *axis = sorted; axis < sorted + count; axis++) {
        struct axis *inner = f.rank ? &f.axes[f.rank - 1] : NULL;
        if (!inner && axis->stride <= f.run)
            f.run += (axis->extent - 1) * axis->stride;
        else if (inner && axis->stride % inner->stride == 0 &&
                 axis->stride / inner->stride <= inner->extent)
            inner->extent += (axis->extent - 1) * (axis->stride / inner->stride);
        else
            f.axes[f.rank++] = *axis;
    }
    return f;
}

uint32_t add_dynamic_axes(const struct ir_context *context, uint32_t dynamic_offset,
                          struct axis *axes, uint32_t rank)
{
    while (dynamic_offset != NONE) {
        const struct dynamic_offset *term = &context->dynamic_offsets.items[dynamic_offset];
        axes[rank++] = (struct axis){term->most + 1, term->stride};
        dynamic_offset = term->next;
    }
    return rank;
}

struct footprint footprint_of(const struct module *module, const struct access *access)
{
    struct axis axes[2 * GKRT_MAX_RANK];
    for (uint32_t i = 0; i < access->rank; i++)
        axes[i] = layout_axes(module, access->layout)[i];
    uint32_t rank = add_dynamic_axes(module->context, access->dynamic_offset, axes, access->rank);
    return make_footprint(gk_types[access_type(module, access)].size, access->offset, axes, rank);
}

uint64_t count_runs(const struct footprint *f)
{
    uint64_t runs = 1;
    for (uint32_t i = 0; i < f->rank && runs <= MOST_RUNS; i++)
        runs *= MIN(f->axes[i].extent, MOST_RUNS + 1);
    return runs;
}

/* Modulo the period, all its bytes lie within this many from its offset. */
static uint64_t width_modulo(const struct footprint *f, uint64_t period)
{
    uint64_t width = f->run;
    for (uint32_t i = 0; i < f->rank; i++)
        width += (f->axes[i].extent - 1) * (f->axes[i].stride % period);
    return width;
}

static bool are_apart_modulo(const struct footprint *a, const struct footprint *b, uint64_t period)
{
    uint64_t distance = (b->offset % period + period - a->offset % period) % period;
    return distance >= width_modulo(a, period) && distance + width_modulo(b, period) <= period;
}

/* Two tiles of one matrix are apart either as ranges of bytes, or modulo the length of a row. */
bool footprints_overlap(const struct footprint *a, const struct footprint *b)
{
    bool are_apart = are_apart_modulo(a, b, 2 * GKP_MAX_BYTES);
    for (uint32_t i = 0; !are_apart && i < a->rank + b->rank; i++)
        are_apart =
            are_apart_modulo(a, b, (i < a->rank ? a->axes[i] : b->axes[i - a->rank]).stride);
    return !are_apart;
}

struct grid grid_of(const struct module *module, uint32_t buffer)
{
    return (struct grid){gk_types[module->buffers.items[buffer].type].size,
                         buffer_shape(module, buffer)};
}

/* Returns 0 if its runs might overlap, as those of a view that moves can. */
static uint64_t count_bytes(const struct footprint *f)
{
    uint64_t bytes = f->run, span = f->run;
    for (uint32_t i = 0; i < f->rank; i++) {
        if (f->axes[i].stride < span)
            return 0;
        bytes *= f->axes[i].extent;
        span += (f->axes[i].extent - 1) * f->axes[i].stride;
    }
    return bytes;
}

bool find_bounding_box(const struct footprint *f, const struct grid *grid, int64_t *box)
{
    uint64_t stride = grid->cell_size;
    for (size_t k = grid->shape.rank; k-- > 0;) {
        uint64_t period = stride * (uint64_t)grid->shape.extents[k];
        uint64_t first = f->offset % period, end = first + width_modulo(f, period);
        box[2 * k] = end > period ? 0 : (int64_t)(first / stride);
        box[2 * k + 1] = (int64_t)((MIN(end, period) - 1) / stride + 1);
        stride = period;
    }
    return box_cells(box, 2 * (size_t)grid->shape.rank) * grid->cell_size == count_bytes(f);
}

/* Appends the cells from `first` up to `end`, in row-major order. Each box is the largest that
 * begins where the one before ended. */
static void split_range(const struct shape *shape, int64_t first, int64_t end, coord_list *boxes)
{
    while (first < end) {
        int64_t box[MAX_COORDS], stride = 1, cells = 1;
        for (size_t k = shape->rank; k-- > 0; stride *= shape->extents[k]) {
            int64_t at = first / stride % shape->extents[k];
            int64_t length = MIN((end - first) / stride, shape->extents[k] - at);
            length = cells == stride ? MAX(length, 1) : 1;
            box[2 * k] = at;
            box[2 * k + 1] = at + length;
            cells *= length;
        }
        APPEND(*boxes, box, 2 * (size_t)shape->rank);
        first += cells;
    }
}

bool split_footprint(const struct footprint *f, const struct grid *grid, coord_list *boxes)
{
    int64_t box[MAX_COORDS];
    uint64_t runs = count_runs(f);
    bool is_box = find_bounding_box(f, grid, box);
    if (is_box || runs > MOST_RUNS) {
        APPEND(*boxes, box, 2 * (size_t)grid->shape.rank);
        return is_box;
    }
    for (uint64_t run = 0; run < runs; run++) {
        uint64_t start = f->offset, rest = run;
        for (uint32_t i = 0; i < f->rank; rest /= f->axes[i++].extent)
            start += rest % f->axes[i].extent * f->axes[i].stride;
        split_range(&grid->shape, (int64_t)(start / grid->cell_size),
                    (int64_t)((start + f->run) / grid->cell_size), boxes);
    }
    return true;
}

void locate_access(struct module *module, struct access *access)
{
    struct footprint f = footprint_of(module, access);
    struct grid grid = grid_of(module, access->buffer);
    int64_t box[MAX_COORDS];
    access->is_scattered = !find_bounding_box(&f, &grid, box);
    access->uncertain = access->is_scattered || access->dynamic_offset != NONE;
    bool is_whole = !access->uncertain && f.run == module->buffers.items[access->buffer].size;
    access->box = is_whole ? NONE : (uint32_t)module->coords.count;
    APPEND(module->coords, box, is_whole ? 0 : 2 * (size_t)grid.shape.rank);
}

size_t split_access(const struct module *module, const struct access *access, coord_list *boxes,
                    bool *is_certain)
{
    int64_t whole[MAX_COORDS];
    size_t coord_count = 2 * (size_t)whole_box(module, access->buffer, whole);
    boxes->count = 0;
    RESERVE(*boxes, MAX_COORDS);
    if (!access->is_scattered) {
        APPEND(*boxes, access_box(module, access, whole), coord_count);
        *is_certain = !access->uncertain;
        return 1;
    }
    struct footprint f = footprint_of(module, access);
    struct grid grid = grid_of(module, access->buffer);
    *is_certain = split_footprint(&f, &grid, boxes) && access->dynamic_offset == NONE;
    return boxes->count / MAX(coord_count, 1);
}
