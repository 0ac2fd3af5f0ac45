/* A def's results. The body writes straight to a target, unless it could also read that; then it
 * writes a temporary, which a target that is a whole temporary adopts and any other copies. */
#include "compiler/elaborate/def.h"
#include "compiler/graph/cover.h"
#include "compiler/graph/regions.h"

enum { MANY_USES = 32 };

static bool overlaps_an_input(const struct elaborator *e, const struct frame *frame,
                              const struct view *view)
{
    for (uint32_t i = 0; i < frame->signature->kernel->parameter_count; i++)
        if (mode_of(frame, i) == MODE_IN && frame->actuals[i].placed &&
            views_overlap(e, view, &frame->actuals[i].view))
            return true;
    return false;
}

bool place_def_result(struct elaborator *e, struct frame *frame, uint32_t i)
{
    const struct kernel *kernel = frame->signature->kernel;
    const struct kernel_parameter *p = &kernel->parameters[i];
    struct actual *actual = &frame->actuals[i];
    struct target *target = actual->target;
    if (target->flexible && (frame->signature->formals[i].open_type || !actual->known))
        return true;
    actual->placed = true;
    if (target->exists && !def_reaches(e, frame->signature->def, target->view.tensor)) {
        if (!prepare_target(e, target, p->type, &actual->shape, true))
            return false;
        actual->view = target->view;
        actual->direct = !overlaps_an_input(e, frame, &target->view);
        if (actual->direct)
            return true;
    }
    actual->view = new_temporary(e, pool_format(&e->graph->pool, "%s.%s", kernel->name, p->name),
                                 actual->place, p->type, &actual->shape);
    actual->view.tensor = POOL_NEW(&e->graph->pool, struct tensor);
    *actual->view.tensor = (struct tensor){
        .buffer = actual->view.buffer, .block = e->block, .declared = true, .untouched = true};
    return true;
}

static void box_of_view(const struct view *view, uint32_t rank, int64_t *box)
{
    for (size_t axis = 0; axis < rank; axis++) {
        box[2 * axis] = view->lo[axis];
        box[2 * axis + 1] = view->hi[axis];
    }
}

/* Follows what is still unwritten of one result through the ops of a def's body. */
struct follower {
    const struct graph *graph;
    const struct view *view;
    uint32_t rank, shift;
    int64_t whole[2 * GKRT_MAX_RANK];
    const struct access *early; /* the first read of what is unwritten */
};

/* The result may itself be placed at run time; what counts is the place within it. */
static void box_in_result(const struct follower *f, const struct access *access, int64_t *box)
{
    memcpy(box, access_box(f->graph, access, f->whole), sizeof *box * 2 * f->rank);
    for (size_t axis = 0; access->shift != NONE && axis < f->rank; axis++)
        box[2 * axis + 1] = MAX(box[2 * axis + 1] - f->view->slack[axis], box[2 * axis] + 1);
}

static void follow_access(struct follower *f, const struct access *access,
                          struct region_set *unwritten)
{
    int64_t box[2 * GKRT_MAX_RANK];
    box_in_result(f, access, box);
    regions_overlapping(unwritten, box);
    if (!(access->mode & GKP_READ) && access->shift == f->shift)
        regions_cut(unwritten, box);
    else if ((access->mode & GKP_READ) && unwritten->found.count > 0 && !f->early)
        f->early = access;
}

static void add_regions(const struct follower *f, struct region_set *to, struct region_set *from)
{
    regions_overlapping(from, f->whole);
    EACH(region, from->found)
        regions_add(to, regions_box(from, *region), 0);
}

static void follow_ops(struct follower *f, uint32_t block, size_t first,
                       struct region_set *unwritten);

static void follow_bodies(struct follower *f, const struct control *control,
                          struct region_set *unwritten)
{
    struct region_set other = {0};
    regions_clear(&other, f->rank);
    if (!(control->flags & GKP_CONTROL_NEVER_SKIPPED))
        add_regions(f, &other, unwritten);
    follow_ops(f, control->bodies[0], 0, unwritten);
    if (control->bodies[1] != NONE)
        follow_ops(f, control->bodies[1], 0, &other);
    add_regions(f, unwritten, &other);
    regions_free(&other);
}

static bool is_used_within(const struct follower *f, const struct op *op)
{
    EACH_BODY(body, f->graph, op)
        EACH(inner, f->graph->blocks.items[*body].ops) {
            for (uint32_t i = 0; i < inner->accesses.count; i++)
                if (op_access(f->graph, inner, i)->buffer == f->view->buffer)
                    return true;
            if (is_used_within(f, inner))
                return true;
        }
    return false;
}

static void follow_ops(struct follower *f, uint32_t block, size_t first,
                       struct region_set *unwritten)
{
    for (size_t i = first; i < f->graph->blocks.items[block].ops.count; i++) {
        const struct op *op = &f->graph->blocks.items[block].ops.items[i];
        if (has_bodies(op) && f->graph->controls.items[op->control].only_restores)
            continue;
        for (uint32_t k = 0; k < op->accesses.count; k++)
            if (op_access(f->graph, op, k)->buffer == f->view->buffer &&
                touches(op_access(f->graph, op, k)))
                follow_access(f, op_access(f->graph, op, k), unwritten);
        if (is_used_within(f, op))
            follow_bodies(f, &f->graph->controls.items[op->control], unwritten);
    }
}

/* Scattered rows leave many unwritten regions, each of which every column would cut. So a result
 * with many uses is first followed by what is written, in a cover. That misses a write of which
 * the other side of a branch makes only a part, so its failure decides nothing. */
struct coverer {
    const struct follower *result;
    edge_list edges; /* of the result's uses, in source order */
    size_t use_count, next_use;
    uint32_t *leaves, root; /* by use; none yet while the uses are being listed */
    struct cover cover;
    index_list written; /* the leaves in the cover, in the order of adding */
    bool reads_too_early;
};

static void add_leaves(struct coverer *c, const uint32_t *leaves, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cover_time(&c->cover, leaves[i]) == NONE) {
            cover_add(&c->cover, leaves[i], 0);
            PUSH(c->written, leaves[i]);
        }
}

/* Takes out all but the first `count`, and returns them. */
static index_list take_leaves(struct coverer *c, size_t count)
{
    index_list taken = {0};
    while (c->written.count > count) {
        uint32_t leaf = c->written.items[--c->written.count];
        cover_add(&c->cover, leaf, NONE);
        PUSH(taken, leaf);
    }
    return taken;
}

static bool has_leaf(struct coverer *c, uint32_t leaf)
{
    return is_covered(&c->cover, c->root, node_bounds(c->cover.forest, leaf), NONE);
}

static void cover_ops(struct coverer *c, uint32_t block, size_t first);

/* Each side keeps the writes that the other covers. */
static void cover_bodies(struct coverer *c, const struct control *control)
{
    size_t before = c->written.count;
    cover_ops(c, control->bodies[0], 0);
    if (control->flags & GKP_CONTROL_NEVER_SKIPPED)
        return;
    index_list sides[2] = {take_leaves(c, before)}, kept = {0};
    if (control->bodies[1] != NONE)
        cover_ops(c, control->bodies[1], 0);
    sides[1] = take_leaves(c, before);
    for (int side = 0; side < 2; side++) {
        add_leaves(c, sides[!side].items, sides[!side].count);
        EACH(leaf, sides[side])
            if (has_leaf(c, *leaf))
                PUSH(kept, *leaf);
        free(take_leaves(c, before).items);
    }
    add_leaves(c, kept.items, kept.count);
    free(sides[0].items);
    free(sides[1].items);
    free(kept.items);
}

static void cover_access(struct coverer *c, const struct access *access)
{
    int64_t box[2 * GKRT_MAX_RANK];
    if (!c->leaves) {
        box_in_result(c->result, access, box);
        APPEND(c->edges, box, 2 * (size_t)c->result->rank);
        c->use_count++;
        return;
    }
    uint32_t leaf = c->leaves[c->next_use++];
    if (access->mode & GKP_READ)
        c->reads_too_early = c->reads_too_early || !has_leaf(c, leaf);
    if ((access->mode & GKP_READ) || access->shift == c->result->shift)
        add_leaves(c, &leaf, 1);
}

static void cover_ops(struct coverer *c, uint32_t block, size_t first)
{
    const struct graph *graph = c->result->graph;
    for (size_t i = first; i < graph->blocks.items[block].ops.count; i++) {
        const struct op *op = &graph->blocks.items[block].ops.items[i];
        if (has_bodies(op) && graph->controls.items[op->control].only_restores)
            continue;
        for (uint32_t k = 0; k < op->accesses.count; k++)
            if (op_access(graph, op, k)->buffer == c->result->view->buffer &&
                touches(op_access(graph, op, k)))
                cover_access(c, op_access(graph, op, k));
        if (has_bodies(op))
            cover_bodies(c, &graph->controls.items[op->control]);
    }
}

static bool is_plainly_written(const struct follower *f, uint32_t block, size_t first_op,
                               const int64_t *result)
{
    struct coverer c = {.result = f};
    cover_ops(&c, block, first_op);
    bool holds = c.use_count >= MANY_USES;
    if (holds) {
        struct box_forest forest = {0};
        box_list boxes = {0};
        for (size_t i = 0; i < c.use_count; i++)
            PUSH(boxes, c.edges.items + 2 * i * f->rank);
        c.leaves = NEW_ARRAY(uint32_t, c.use_count);
        c.root = add_box_tree(&forest, f->rank, &boxes, c.leaves);
        c.cover = new_cover(&forest);
        cover_ops(&c, block, first_op);
        holds = !c.reads_too_early && is_covered(&c.cover, c.root, result, NONE);
        cover_free(&c.cover);
        box_forest_free(&forest);
        free(boxes.items);
    }
    free(c.edges.items);
    free(c.leaves);
    free(c.written.items);
    return holds;
}

/* Whatever the target held must not show through, or the result would depend on aliasing. */
static bool check_written(struct elaborator *e, const struct kernel_parameter *p,
                          const struct view *view, size_t first_op)
{
    struct follower f = {e->graph, view, .shift = shift_of(e, view)};
    int64_t result[2 * GKRT_MAX_RANK];
    f.rank = whole_box(e->graph, view->buffer, f.whole);
    box_of_view(view, f.rank, result);
    if (is_plainly_written(&f, e->block, first_op, result))
        return true;
    struct region_set unwritten = {0};
    regions_clear(&unwritten, f.rank);
    regions_insert(&unwritten, result, 0);
    follow_ops(&f, e->block, first_op, &unwritten);
    regions_overlapping(&unwritten, result);
    bool complete = unwritten.found.count == 0;
    const struct access *early = f.early;
    regions_free(&unwritten);
    if (early)
        return ERROR(e, early->place,
                     "this reads the out parameter '%s' before it is written; declare it 'inout'",
                     p->name);
    return complete ||
           ERROR(e, p->place,
                 "the body does not write all of '%s'; write the rest, or declare it 'inout'",
                 p->name);
}

bool collect_def_result(struct elaborator *e, struct frame *frame, uint32_t i,
                        const struct symbol *symbol, size_t first_op)
{
    const struct kernel_parameter *p = &frame->signature->kernel->parameters[i];
    struct actual *actual = &frame->actuals[i];
    if (symbol->kind == SYMBOL_OPEN)
        return ERROR(e, p->place, "the body never assigns '%s'", p->name);
    if (symbol->kind == SYMBOL_BROKEN)
        return false;
    if (symbol->kind == SYMBOL_TENSOR)
        actual->view = whole_view(e, symbol->tensor, symbol->tensor->buffer);
    /* What a swap brings in may have been written before the call. */
    const struct tensor *tensor = actual->view.tensor;
    bool is_exchanged =
        tensor->swapped && (!actual->placed || tensor->buffer != actual->view.buffer);
    follow_tensor(&actual->view);
    gkrt_type type = buffer_of(e, &actual->view)->type;
    gkrt_type wanted_type = frame->signature->formals[i].open_type ? type : p->type;
    struct shape shape = view_shape(&actual->view), wanted = actual->known ? actual->shape : shape;
    if (type != wanted_type || !same_shape(&shape, &wanted))
        return ERROR(e, p->place, "the body makes '%s' %s, but it must be %s", p->name,
                     shape_text(type, &shape).text, shape_text(wanted_type, &wanted).text);
    return element_count(&shape) == 0 || is_exchanged ||
           check_written(e, p, &actual->view, first_op);
}

bool deliver_def_result(struct elaborator *e, struct frame *frame, uint32_t i)
{
    const struct actual *actual = &frame->actuals[i];
    const struct view *result = &actual->view;
    struct target *target = actual->target;
    if (actual->direct)
        return true;
    if (!target->syntax) {
        target->view = whole_view(e, NULL, result->buffer);
        return true;
    }
    size_t old_buffers = e->graph->buffers.count;
    struct shape shape = view_shape(result);
    if (!prepare_target(e, target, buffer_of(e, result)->type, &shape, true))
        return false;
    struct shape whole = buffer_shape(e->graph, target->view.buffer);
    bool is_own =
        buffer_of(e, result)->kind == KIND_TEMP && buffer_of(e, result)->block == e->block;
    if (!is_own || target->view.buffer < old_buffers || !same_shape(&shape, &whole)) {
        emit_copy(e, &target->view, result, &frame->call->place, actual->place)->implied = true;
        return true;
    }
    buffer_of(e, result)->name = buffer_of(e, &target->view)->name;
    target->view.buffer = target->view.tensor->buffer = result->buffer;
    return true;
}
