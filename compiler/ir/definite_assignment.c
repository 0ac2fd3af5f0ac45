/* Definite assignment of a result: every element must be written before it is read and before the
 * end, on every path. Otherwise what its target held before would show through. One walk over the
 * ops keeps the union of the boxes that are surely written, which proves most reads as they come.
 * The remaining *open reads* are numbered, and are settled together at the end by the offline
 * algorithm of coverage.h, with those numbers as its times. */
#include "compiler/ir/box_union.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/coverage.h"
#include "compiler/ir/exact_boxes.h"
#include "compiler/ir/sweeps.h"

/* A box that has been written since the time `since`. It is in the union unless it has a
 * condition. */
struct write {
    uint32_t leaf, condition, since;
};
typedef VECTOR(struct write) write_list;

/* An access to the result. Its boxes end before the one numbered `end`. */
struct result_use {
    const struct access *access;
    size_t end;
    bool is_certain;
};

struct analysis {
    const struct module *module;
    uint32_t buffer;
    struct footprint result;          /* all that it may cover */
    struct axis moves[GKRT_MAX_RANK]; /* its dynamic offset, with strides in bytes */
    uint32_t move_count;
    VECTOR(struct result_use) uses;      /* in source order, and then one for all of it */
    VECTOR(struct footprint) footprints; /* by use */
    size_t next_use;
    struct pool sweeps;     /* the uses that are no op's own */
    uint32_t *leaves, root; /* by box; none yet while the uses are being listed */
    struct box_union written;
    write_list writes; /* those that hold now, in the order of adding */
    struct coverage coverage;
    VECTOR(const struct access *) open_reads; /* NULL for all of the result, at the end */
};

static const int64_t *box_of(const struct analysis *f, uint32_t leaf)
{
    return node_bounds(f->written.forest, leaf);
}

static bool is_plainly_written(struct analysis *f, uint32_t leaf)
{
    return box_union_time(&f->written, leaf) != NONE ||
           find_gaps_on_budget(&f->written, f->root, box_of(f, leaf), NONE, 1) == 0;
}

static void add_write(struct analysis *f, uint32_t leaf, uint32_t condition)
{
    if (box_union_time(&f->written, leaf) != NONE)
        return;
    if (condition == NONE)
        box_union_add(&f->written, leaf, 0);
    PUSH(f->writes, (struct write){leaf, condition, (uint32_t)f->open_reads.count});
}

static void add_writes(struct analysis *f, const write_list *writes)
{
    EACH(write, *writes)
        add_write(f, write->leaf, write->condition);
}

/* Ends all writes but the first `count`, and returns those that it ended. */
static write_list take_writes(struct analysis *f, size_t count)
{
    write_list taken = {0};
    while (f->writes.count > count) {
        struct write write = f->writes.items[--f->writes.count];
        if (write.condition == NONE)
            box_union_add(&f->written, write.leaf, NONE);
        coverage_add_write(&f->coverage, box_of(f, write.leaf), write.since,
                           (uint32_t)f->open_reads.count, write.condition);
        PUSH(taken, write);
    }
    return taken;
}

static void follow_read(struct analysis *f, uint32_t leaf, const struct access *access)
{
    if (is_plainly_written(f, leaf))
        return;
    coverage_add_read(&f->coverage, box_of(f, leaf), (uint32_t)f->open_reads.count);
    PUSH(f->open_reads, access);
}

/* False for a use of another part of its buffer, such as an input that is the row above. */
static bool uses_result(const struct analysis *f, const struct access *access)
{
    if (access->buffer != f->buffer || !touches(access))
        return false;
    struct footprint own = footprint_of(f->module, access);
    return footprints_overlap(&own, &f->result);
}

/* Appends an access's axes and those of its dynamic offset, with strides in bytes. */
static uint32_t find_axes(const struct module *module, const struct access *access, uint32_t rank,
                          struct axis *axes)
{
    for (uint32_t i = 0; i < rank; i++)
        axes[i] = layout_axes(module, access->layout)[i];
    rank = add_dynamic_axes(module->context, access->dynamic_offset, axes, rank);
    for (uint32_t i = 0; i < rank; i++)
        axes[i].stride *= gk_types[access_type(module, access)].size;
    return rank;
}

static uint64_t reach_of(const struct axis *axes, uint32_t count)
{
    uint64_t reach = 0;
    for (uint32_t i = 0; i < count; i++)
        reach += (axes[i].extent - 1) * axes[i].stride;
    return reach;
}

/* Lists the use as if the result had no dynamic offset. Every view of the result has that offset,
 * so one that can move no further has none of its own. */
static void list_use(struct analysis *f, const struct access *access)
{
    struct axis axes[2 * GKRT_MAX_RANK + 1], *moves = axes + access->rank;
    uint32_t count = find_axes(f->module, access, access->rank, axes) - access->rank;
    bool is_fixed = reach_of(moves, count) == reach_of(f->moves, f->move_count);
    count = is_fixed ? 0 : count;
    for (const struct axis *shared = f->moves; shared < f->moves + f->move_count; shared++) {
        uint64_t left = shared->extent - 1;
        for (struct axis *own = moves; own < moves + count; own++) {
            uint64_t taken = own->stride == shared->stride ? MIN(left, own->extent - 1) : 0;
            own->extent -= taken;
            left -= taken;
        }
    }
    uint64_t size = gk_types[access_type(f->module, access)].size;
    for (uint32_t i = 0; i < access->rank + count; i++)
        axes[i].stride /= size;
    PUSH(f->footprints, make_footprint(size, access->offset, axes, access->rank + count));
    PUSH(f->uses, (struct result_use){access, .is_certain = is_fixed});
}

static void follow_use(struct analysis *f, const struct access *access, unsigned mode)
{
    const struct result_use *use = &f->uses.items[f->next_use++];
    for (size_t box = use == f->uses.items ? 0 : use[-1].end; box < use->end; box++) {
        if (mode & READS)
            follow_read(f, f->leaves[box], access);
        if ((mode & READS) || use->is_certain)
            add_write(f, f->leaves[box], NONE);
    }
}

/* Merges the writes of a branch's sides. A write that the other side covers is sure. Any other
 * holds only on condition that its side was taken. */
static void join_sides(struct analysis *f, const write_list sides[2])
{
    write_list sure = {0}, others[2] = {0};
    size_t before = f->writes.count;
    for (int side = 0; side < 2; side++) {
        add_writes(f, &sides[!side]);
        EACH(write, sides[side]) {
            write_list *list = write->condition == NONE && is_plainly_written(f, write->leaf)
                                   ? &sure
                                   : &others[side];
            PUSH(*list, *write);
        }
        free(take_writes(f, before).items);
    }
    add_writes(f, &sure);
    if (others[0].count > 0 && others[1].count > 0) {
        uint32_t branch = coverage_add_branch(&f->coverage);
        for (uint32_t side = 0; side < 2; side++)
            EACH(write, others[side])
                add_write(f, write->leaf,
                          coverage_add_condition(&f->coverage, branch + side, write->condition));
    }
    free(sure.items);
    free(others[0].items);
    free(others[1].items);
}

static void follow_ops(struct analysis *f, uint32_t block, size_t first);

static void follow_bodies(struct analysis *f, const struct control *control)
{
    size_t before = f->writes.count;
    follow_ops(f, control->bodies[0], 0);
    if (control->flags & NEVER_SKIPPED)
        return;
    write_list sides[2] = {take_writes(f, before)};
    if (control->bodies[1] != NONE)
        follow_ops(f, control->bodies[1], 0);
    sides[1] = take_writes(f, before);
    if (sides[0].count > 0 && sides[1].count > 0)
        join_sides(f, sides);
    free(sides[0].items);
    free(sides[1].items);
}

static void follow_sweeps(struct analysis *f, const struct op *op)
{
    access_list sweeps = find_sweeps(f->module, op);
    struct grid grid = grid_of(f->module, f->buffer);
    EACH(access, sweeps) {
        if (!uses_result(f, access))
            continue;
        struct footprint own = footprint_of(f->module, access);
        access->is_scattered = !find_bounding_box(&own, &grid, (int64_t[MAX_COORDS]){0});
        if (f->leaves)
            follow_use(f, NULL, WRITES);
        else
            list_use(f, POOL_INIT(&f->sweeps, struct access, *access));
    }
    free(sweeps.items);
}

static void follow_ops(struct analysis *f, uint32_t block, size_t first)
{
    const struct module *module = f->module;
    for (size_t i = first; i < module->blocks.items[block].ops.count; i++) {
        const struct op *op = &module->blocks.items[block].ops.items[i];
        if (has_bodies(op) && module->controls.items[op->control].only_restores)
            continue;
        EACH_ACCESS(access, module, op) {
            if (!uses_result(f, access))
                continue;
            if (f->leaves)
                follow_use(f, access, access->mode);
            else
                list_use(f, access);
        }
        if (has_bodies(op))
            follow_bodies(f, &module->controls.items[op->control]);
        if (op->kind == LOOP_OP)
            follow_sweeps(f, op);
    }
}

/* If some use is no box of the buffer, the grid is laid over just the rows of the result. */
static struct grid find_grid(struct analysis *f)
{
    struct grid grid = grid_of(f->module, f->buffer);
    bool has_scattered = false;
    EACH(use, f->uses) {
        has_scattered |= use->access->is_scattered;
        grid.cell_size = MIN(grid.cell_size, gk_types[access_type(f->module, use->access)].size);
    }
    if (!has_scattered && grid.cell_size == grid_of(f->module, f->buffer).cell_size)
        return grid;
    struct footprint all = f->footprints.items[f->footprints.count - 1];
    EACH(footprint, f->footprints)
        footprint->offset -= all.offset;
    uint64_t bytes =
        all.rank ? all.axes[all.rank - 1].extent * all.axes[all.rank - 1].stride : all.run;
    grid.shape = (struct shape){1, .extents = {(int64_t)(bytes / grid.cell_size)}};
    return choose_grid(&grid, grid.cell_size, f->footprints.items, f->footprints.count);
}

static void build_union(struct analysis *f, struct box_forest *forest)
{
    struct grid grid = find_grid(f);
    f->coverage.rank = grid.shape.rank;
    size_t coord_count = 2 * (size_t)grid.shape.rank, count = 0;
    coord_list coords = {0};
    RESERVE(coords, 1);
    EACH(use, f->uses) {
        use->is_certain &=
            split_footprint(&f->footprints.items[use - f->uses.items], &grid, &coords);
        use->end = count = coord_count ? coords.count / coord_count : count + 1;
    }
    box_list boxes = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(boxes, coords.items + i * coord_count);
    f->leaves = NEW_ARRAY(uint32_t, boxes.count);
    f->root = add_box_tree(forest, f->coverage.rank, &boxes, f->leaves);
    f->written = new_box_union(forest);
    free(boxes.items);
    free(coords.items);
}

/* `*early` is the first read of what is not written yet, or NULL. */
static enum coverage_answer follow_result(struct ir_builder *ir, const struct view *view,
                                          size_t first_op, const struct access **early)
{
    struct analysis f = {ir->module, view->buffer, .result = view_footprint(ir, view)};
    struct access all = access_of_view(ir, view);
    struct box_forest forest = {0};
    f.move_count = find_axes(ir->module, &all, 0, f.moves);
    follow_ops(&f, ir->block, first_op);
    list_use(&f, &all);
    build_union(&f, &forest);
    follow_ops(&f, ir->block, first_op);
    follow_use(&f, NULL, READS);
    free(take_writes(&f, 0).items);
    uint32_t time;
    enum coverage_answer answer = find_first_uncovered(&f.coverage, &time);
    *early = answer == SOME_UNCOVERED ? f.open_reads.items[time] : NULL;
    box_union_free(&f.written);
    box_forest_free(&forest);
    free(f.uses.items);
    free(f.footprints.items);
    pool_free(&f.sweeps);
    free(f.leaves);
    free(f.writes.items);
    free(f.open_reads.items);
    return answer;
}

bool is_written_before_reads(struct ir_builder *ir, uint32_t buffer, size_t first_op)
{
    struct view view = whole_view(ir, buffer);
    const struct access *early;
    return buffer_of(ir, &view)->size == 0 ||
           follow_result(ir, &view, first_op, &early) == ALL_COVERED;
}

bool check_result_written(struct ir_builder *ir, const struct kernel_parameter *p,
                          const struct view *view, size_t first_op)
{
    const struct access *early;
    complete_view(ir, view, first_op);
    enum coverage_answer answer = follow_result(ir, view, first_op, &early);
    if (early && early->skips && early->is_partial)
        return ERROR(ir, early->location,
                     "a target whose length varies keeps the other elements; fill '%s' first",
                     p->name);
    if (early)
        return ERROR(
            ir, early->location,
            "this reads the out parameter '%s' before it is written; declare it 'inout', or "
            "mark it 'out' in a launch that writes all of it",
            p->name);
    if (answer == TOO_MANY_STEPS)
        return ERROR(ir, p->location,
                     "too many branches write '%s' in different shapes to prove that all of it is "
                     "written; fill it first, or declare it 'inout'",
                     p->name);
    return answer == ALL_COVERED ||
           ERROR(ir, p->location, "the body does not write all of '%s'; %s, or declare it 'inout'",
                 p->name, view_varies(view) ? "fill it first" : "write the rest");
}
