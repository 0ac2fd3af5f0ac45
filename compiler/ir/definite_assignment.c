/* Definite assignment of a result: every element must be written before it is read and before the
 * end, on every path. Otherwise what its target held before would show through. One walk over the
 * ops keeps the union of the boxes that are surely written, which proves most reads as they come.
 * The remaining *open reads* are numbered, and are settled together at the end by the offline
 * algorithm of coverage.h, with those numbers as its times. */
#include "compiler/ir/box_union.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/coverage.h"

/* A box that has been written since the time `since`. It is in the union unless it has a
 * condition. */
struct write {
    uint32_t leaf, condition, since;
};
typedef VECTOR(struct write) write_list;

struct analysis {
    const struct module *module;
    const struct view *view;
    uint32_t dynamic_offset;
    int64_t whole[MAX_COORDS];
    coord_list coords; /* of the result's uses in source order, and then of all of it */
    size_t use_count, next_use;
    uint32_t *leaves, root; /* by use; none yet while the uses are being listed */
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

/* Gives the access's box as if the result had no dynamic offset. Returns false for a use of another
 * part of its buffer, such as an input that is the row above. */
static bool find_box_in_result(const struct analysis *f, const struct access *access, int64_t *box)
{
    const int64_t *hull = access_box(f->module, access, f->whole);
    bool overlaps = true;
    for (size_t axis = 0; axis < f->coverage.rank; axis++) {
        int64_t lo = hull[2 * axis], hi = hull[2 * axis + 1];
        hi = access->dynamic_offset == NONE ? hi : MAX(hi - f->view->slack[axis], lo + 1);
        overlaps &= lo < f->view->hi[axis] && f->view->lo[axis] < hi;
        box[2 * axis] = lo;
        box[2 * axis + 1] = hi;
    }
    return overlaps;
}

static void follow_use(struct analysis *f, const struct access *access)
{
    uint32_t leaf = f->leaves[f->next_use++];
    if (access->mode & READS)
        follow_read(f, leaf, access);
    if ((access->mode & READS) || access->dynamic_offset == f->dynamic_offset)
        add_write(f, leaf, NONE);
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

static void follow_ops(struct analysis *f, uint32_t block, size_t first)
{
    const struct module *module = f->module;
    for (size_t i = first; i < module->blocks.items[block].ops.count; i++) {
        const struct op *op = &module->blocks.items[block].ops.items[i];
        if (has_bodies(op) && module->controls.items[op->control].only_restores)
            continue;
        EACH_ACCESS(access, module, op) {
            int64_t box[MAX_COORDS];
            if (access->buffer != f->view->buffer || !touches(access) ||
                !find_box_in_result(f, access, box))
                continue;
            if (f->leaves) {
                follow_use(f, access);
            } else {
                APPEND(f->coords, box, 2 * (size_t)f->coverage.rank);
                f->use_count++;
            }
        }
        if (has_bodies(op))
            follow_bodies(f, &module->controls.items[op->control]);
    }
}

static void build_union(struct analysis *f, struct box_forest *forest)
{
    box_list boxes = {0};
    RESERVE(f->coords, 1);
    for (size_t axis = 0; axis < f->coverage.rank; axis++) {
        PUSH(f->coords, f->view->lo[axis]);
        PUSH(f->coords, f->view->hi[axis]);
    }
    for (size_t i = 0; i <= f->use_count; i++)
        PUSH(boxes, f->coords.items + 2 * i * f->coverage.rank);
    f->leaves = NEW_ARRAY(uint32_t, boxes.count);
    f->root = add_box_tree(forest, f->coverage.rank, &boxes, f->leaves);
    f->written = new_box_union(forest);
    free(boxes.items);
}

bool check_result_written(struct ir_builder *ir, const struct kernel_parameter *p,
                          const struct view *view, size_t first_op)
{
    struct analysis f = {ir->module, view, .dynamic_offset = dynamic_offset_of(ir, view)};
    struct box_forest forest = {0};
    f.coverage.rank = whole_box(ir->module, view->buffer, f.whole);
    follow_ops(&f, ir->block, first_op);
    build_union(&f, &forest);
    follow_ops(&f, ir->block, first_op);
    follow_read(&f, f.leaves[f.use_count], NULL);
    free(take_writes(&f, 0).items);
    uint32_t time;
    enum coverage_answer answer = find_first_uncovered(&f.coverage, &time);
    const struct access *early = answer == SOME_UNCOVERED ? f.open_reads.items[time] : NULL;
    box_union_free(&f.written);
    box_forest_free(&forest);
    free(f.coords.items);
    free(f.leaves);
    free(f.writes.items);
    free(f.open_reads.items);
    if (early)
        return ERROR(ir, early->location,
                     "this reads the out parameter '%s' before it is written; declare it 'inout'",
                     p->name);
    if (answer == TOO_MANY_STEPS)
        return ERROR(ir, p->location,
                     "too many branches write '%s' in different shapes to prove that all of it is "
                     "written; fill it first, or declare it 'inout'",
                     p->name);
    return answer == ALL_COVERED ||
           ERROR(ir, p->location,
                 "the body does not write all of '%s'; write the rest, or declare it 'inout'",
                 p->name);
}
