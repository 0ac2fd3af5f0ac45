/* Chooses the shape in which the analyses see a buffer. A flat tensor that is only used as a matrix
 * becomes that matrix, so that each of its tiles is one box. No data moves, and the application
 * still sees the tensor as it was declared. */
#include "compiler/base/sort.h"
#include "compiler/ir/footprint.h"

/* Bounds the work of the analyses and of the verifier. */
enum { MOST_RUNS_IN_ALL = 1 << 22 };

typedef VECTOR(struct footprint) footprint_list;

static bool is_box(const struct footprint *f, const struct grid *grid)
{
    int64_t box[MAX_COORDS];
    return find_bounding_box(f, grid, box);
}

/* Splits an axis of the grid so that one has the stride, if that is possible. */
static void add_stride(struct grid *grid, uint64_t wanted)
{
    struct shape *shape = &grid->shape;
    uint64_t stride = grid->cell_size;
    for (uint32_t k = shape->rank; shape->rank < GKRT_MAX_RANK && k-- > 0;) {
        uint64_t period = stride * (uint64_t)shape->extents[k];
        if (wanted > stride && wanted < period && wanted % stride == 0 && period % wanted == 0) {
            memmove(shape->extents + k + 1, shape->extents + k,
                    (shape->rank++ - k) * sizeof *shape->extents);
            shape->extents[k] = (int64_t)(period / wanted);
            shape->extents[k + 1] = (int64_t)(wanted / stride);
            return;
        }
        stride = period;
    }
}

/* The strides of the footprints with the most runs get the first pick. */
static struct grid grid_of_strides(struct grid flat, const struct footprint *footprints,
                                   size_t count)
{
    struct keyed *order = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){count_runs(&footprints[i]), (uint32_t)i};
    sort_keyed(order, count);
    for (size_t i = count; i-- > 0;)
        for (uint32_t k = 0; k < footprints[order[i].item].rank; k++)
            add_stride(&flat, footprints[order[i].item].axes[k].stride);
    free(order);
    return flat;
}

/* Roughly the number of boxes. A footprint that cannot be split costs more than any that can. */
static uint64_t cost_of(const struct grid *grid, const struct grid *present,
                        const struct footprint *footprints, size_t count)
{
    uint64_t cost = 0;
    for (const struct footprint *f = footprints; f < footprints + count; f++) {
        if (is_box(f, grid))
            cost++;
        else if (count_runs(f) <= MOST_RUNS)
            cost += count_runs(f) * grid->shape.rank + 1;
        else if (is_box(f, present))
            return UINT64_MAX;
        else
            cost += MOST_RUNS_IN_ALL;
    }
    return cost;
}

struct grid choose_grid(const struct grid *present, uint64_t cell_size,
                        const struct footprint *footprints, size_t count)
{
    struct grid best = {cell_size, present->shape};
    if (cell_size < present->cell_size) {
        if (best.shape.rank == 0)
            best.shape.extents[best.shape.rank++] = 1;
        best.shape.extents[best.shape.rank - 1] *= (int64_t)(present->cell_size / cell_size);
    }
    const struct grid flat = {cell_size, {1, .extents = {element_count(&best.shape)}}};
    const struct grid others[] = {flat, grid_of_strides(flat, footprints, count)};
    uint64_t least = cost_of(&best, present, footprints, count);
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        uint64_t cost = cost_of(&others[i], present, footprints, count);
        best = cost < least ? others[i] : best;
        least = MIN(cost, least);
    }
    return best;
}

/* In a plan, an access that belongs to no argument counts in its buffer's elements. */
static bool count_in_cells(struct module *module, struct access *access, struct diagnostics *d)
{
    uint64_t ratio = gk_types[access_type(module, access)].size /
                     gk_types[module->buffers.items[access->buffer].type].size;
    struct axis axes[GKRT_MAX_RANK + 1];
    uint32_t rank = 0, terms = NONE;
    for (uint32_t i = 0; i < access->rank; i++) {
        struct axis axis = layout_axes(module, access->layout)[i];
        axes[rank++] = (struct axis){axis.extent, axis.stride * ratio};
    }
    if (rank > 0 && (axes[rank - 1].stride == ratio || axes[rank - 1].extent == 1))
        axes[rank - 1] = (struct axis){axes[rank - 1].extent * ratio, 1};
    else if (ratio > 1)
        axes[rank++] = (struct axis){ratio, 1};
    if (rank > GKRT_MAX_RANK)
        return FAIL(d, access->location, "this view has too many axes for an op without code");
    for (uint32_t next = access->dynamic_offset; next != NONE;) {
        struct dynamic_offset term = module->context->dynamic_offsets.items[next];
        next = term.next;
        terms = intern_dynamic_offset(
            module->context,
            (struct dynamic_offset){term.expression, terms, term.most, term.stride * ratio});
    }
    access->layout = intern_layout(module->context, axes, rank);
    access->rank = (uint8_t)rank;
    access->offset *= ratio;
    access->dynamic_offset = terms;
    access->own_type = 0;
    return true;
}

/* `uses` has the buffer's accesses as its items. */
static void fit_buffer(struct module *module, const struct keyed *uses, size_t count)
{
    uint32_t number = (uint32_t)uses->key;
    struct buffer *buffer = &module->buffers.items[number];
    gkrt_type narrowest = buffer->type;
    footprint_list footprints = {0};
    for (size_t i = 0; i < count; i++) {
        struct access *access = &module->accesses.items[uses[i].item];
        gkrt_type type = access_type(module, access);
        narrowest = gk_types[type].size < gk_types[narrowest].size ? type : narrowest;
        PUSH(footprints, footprint_of(module, access));
        access->own_type = (uint8_t)(type + 1);
    }
    struct grid grid = grid_of(module, number);
    grid = choose_grid(&grid, gk_types[narrowest].size, footprints.items, count);
    buffer->type = (uint8_t)narrowest;
    buffer->rank = (uint8_t)grid.shape.rank;
    buffer->layout = dense_layout(module->context, &grid.shape);
    for (size_t i = 0; i < count; i++)
        locate_access(module, &module->accesses.items[uses[i].item]);
    free(footprints.items);
}

/* The runtime lays out a buffer that varies by its axes, so those must stay. */
static bool is_misfit(const struct module *module, const struct access *access)
{
    if (module->buffers.items[access->buffer].padded)
        return false;
    return access->is_scattered || gk_types[access_type(module, access)].size <
                                       gk_types[module->buffers.items[access->buffer].type].size;
}

static void fit_buffers(struct module *module)
{
    bool *has_misfit = NEW_ARRAY(bool, module->buffers.count);
    VECTOR(struct keyed) uses = {0};
    EACH(access, module->accesses)
        if (holds_data(module, access))
            has_misfit[access->buffer] |= is_misfit(module, access);
    EACH(access, module->accesses)
        if (holds_data(module, access) && has_misfit[access->buffer])
            PUSH(uses, (struct keyed){access->buffer, (uint32_t)(access - module->accesses.items)});
    sort_keyed(uses.items, uses.count);
    for (size_t first = 0, end = 0; first < uses.count; first = end) {
        while (end < uses.count && uses.items[end].key == uses.items[first].key)
            end++;
        fit_buffer(module, uses.items + first, end - first);
    }
    free(uses.items);
    free(has_misfit);
}

bool fit_buffers_to_views(struct module *module, struct diagnostics *d)
{
    if (!module->has_reshaped_views)
        return true;
    fit_buffers(module);
    EACH(block, module->blocks)
        EACH(op, block->ops)
            for (uint32_t i = 0; op->kind == OPAQUE_OP && i < op->accesses.count; i++) {
                struct access *access = edit_access(module, op, i);
                if (access->own_type && holds_data(module, access) &&
                    !count_in_cells(module, access, d))
                    return false;
            }
    uint64_t runs = 0;
    EACH(access, module->accesses) {
        if (!access->is_scattered)
            continue;
        struct footprint f = footprint_of(module, access);
        if (count_runs(&f) <= MOST_RUNS && (runs += count_runs(&f)) > MOST_RUNS_IN_ALL)
            return FAIL(d, access->location,
                        "the tiles of reshaped views have more than %d rows in all; give '%s' the "
                        "shape in which it is tiled, or use fewer tiles",
                        MOST_RUNS_IN_ALL, module->buffers.items[access->buffer].name);
    }
    return true;
}
