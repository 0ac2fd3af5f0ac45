/* Follows each buffer through its block in source order, keeping what is sure to have been written.
 * Reading any more of the block's own temporary or of an output is an error. For any other buffer
 * in a body, it becomes a demand on the block outside. */
#include "compiler/depend/trace.h"
#include "compiler/graph/cover.h"

/* What is known of a leaf. */
enum { DEFINED = 1, LISTED_AS_WRITTEN = 2, LISTED_AS_SURE = 4 };
/* Times in the cover: a box was written, or it was read and so is known or demanded to be there. */
enum { WRITTEN, READ };
enum { FEW_GAPS = 8 };

struct follower {
    const struct tracer *tracer;
    struct cover cover;
    uint8_t *marks; /* by node */
    edge_list gaps;
    bool sound;

    const struct used_buffer *used;
    const struct buffer *buffer;
    int64_t whole[MAX_EDGES];
    size_t edge_count;
    bool starts_undefined;
};

static const int64_t *box_of(const struct follower *f, const struct use *use)
{
    return node_bounds(&f->tracer->forest, use->leaf);
}

/* Leaves them in `gaps`. */
static size_t list_gaps(struct follower *f, const int64_t *box, uint32_t before, size_t most)
{
    f->gaps.count = 0;
    return find_gaps(&f->cover, f->used->root, box, before, most, &f->gaps);
}

static uint64_t count_defined(struct follower *f, const int64_t *box)
{
    uint64_t cells = box_cells(box, f->edge_count);
    for (size_t i = 0, count = list_gaps(f, box, NONE, SIZE_MAX); i < count; i++)
        cells -= box_cells(f->gaps.items + i * f->edge_count, f->edge_count);
    return cells;
}

/* Explains why some write does not count, if there is such a one. */
static bool note_doubts(const struct follower *f)
{
    bool has_doubts = false;
    for (uint32_t i = f->used->first; i < f->used->end; i++) {
        const struct access *access = access_of(f->tracer, &f->tracer->uses[i]);
        has_doubts |= access->uncertain && (access->mode & GKP_WRITE);
    }
    if (has_doubts)
        report_note(f->tracer->diagnostics, f->buffer->place,
                    "a loop that may make no pass, one side of a branch, and a view that is placed "
                    "at run time do not count as writing '%s'; fill it first",
                    f->buffer->name);
    return has_doubts;
}

/* Once demands have been rounded up, a fault may be no real one, so it is not reported. */
static bool is_sure_of_fault(struct follower *f)
{
    struct trace_context *context = f->tracer->context;
    context->has_rounded_too_much = context->has_rounded;
    f->sound = f->starts_undefined = false;
    return !context->has_rounded;
}

static void report_unwritten(struct follower *f, const struct use *use)
{
    const struct access *access = access_of(f->tracer, use);
    struct diagnostics *d = f->tracer->diagnostics;
    const char *name = f->buffer->name;
    uint64_t defined = count_defined(f, box_of(f, use));
    if (access->skips)
        report_error(d, access->place,
                     "a target with a step keeps the elements between; fill '%s' first", name);
    else if (defined == 0)
        report_error(d, access->place, "this reads %s'%s' before anything has written it",
                     access->box == NONE ? "" : "a part of ", name);
    else
        report_error(d, access->place,
                     "this reads %llu elements of '%s', of which only %llu have been written",
                     (unsigned long long)box_cells(box_of(f, use), f->edge_count), name,
                     (unsigned long long)defined);
    if (!note_doubts(f) && f->tracer->graph->entry_count > 1)
        report_note(d, f->buffer->place,
                    "each entry starts with '%s' undefined; only 'state' and 'inout' last from run "
                    "to run",
                    name);
}

static void add_outward(struct follower *f, const int64_t *box, unsigned mode,
                        const struct place *place)
{
    struct graph *graph = f->tracer->graph;
    bool is_whole = box_holds(box, f->whole, f->edge_count);
    PUSH(f->tracer->trace->outward,
         (struct access){.buffer = f->used->number,
                         .box = is_whole ? NONE : (uint32_t)graph->edges.count,
                         .shift = NONE,
                         .uncertain = true,
                         .mode = (uint8_t)mode,
                         .place = place});
    APPEND(graph->edges, box, is_whole ? 0 : f->edge_count);
}

/* Returns whether it is new. */
static bool mark(struct follower *f, const struct use *use, unsigned bit)
{
    bool is_new = !(f->marks[use->leaf] & bit);
    f->marks[use->leaf] |= bit;
    return is_new;
}

static void define(struct follower *f, const struct use *use, uint32_t how)
{
    if (mark(f, use, DEFINED))
        cover_add(&f->cover, use->leaf, how);
}

/* Grows the box by the other, if the two together are just a box. */
static bool extend(int64_t *box, const int64_t *other, size_t edge_count)
{
    size_t differing = 0, axis = 0;
    for (size_t i = 0; i < edge_count; i += 2)
        if (box[i] != other[i] || box[i + 1] != other[i + 1]) {
            differing++;
            axis = i;
        }
    if (differing != 1 || box[axis] > other[axis + 1] || other[axis] > box[axis + 1])
        return box_holds(box, other, edge_count);
    box[axis] = MIN(box[axis], other[axis]);
    box[axis + 1] = MAX(box[axis + 1], other[axis + 1]);
    return true;
}

/* Grows the box by the reads that follow it in a sweep. Returns the end of the sweep. */
static const struct use *follow_sweep(const struct follower *f, const struct use *use, int64_t *box)
{
    const struct use *end = use + 1;
    for (; end < f->tracer->uses + f->used->end; end++) {
        const struct access *access = access_of(f->tracer, end);
        if (access->mode & GKP_READ ? access->place != access_of(f->tracer, use)->place ||
                                          !extend(box, box_of(f, end), f->edge_count)
                                    : !box_holds(box, box_of(f, end), f->edge_count))
            break;
    }
    return end;
}

/* Grows the box to hold all the reads up to the next write of anything else. Returns their end. */
static const struct use *find_hull(const struct follower *f, const struct use *use, int64_t *box)
{
    for (; use < f->tracer->uses + f->used->end; use++) {
        const int64_t *other = box_of(f, use);
        if (!(access_of(f->tracer, use)->mode & GKP_READ) && !box_holds(box, other, f->edge_count))
            break;
        widen_box(box, other, f->edge_count);
    }
    return use;
}

/* What a body reads of an outer buffer and has not written itself must be there before it. After
 * every other row, each column has many gaps, so it looks for a shorter way to say that. It does no
 * harm to demand again what was demanded, or to demand too much of what has a value. */
static void demand_from_outside(struct follower *f, const struct use *use)
{
    const struct place *place = access_of(f->tracer, use)->place;
    int64_t box[MAX_EDGES];
    memcpy(box, box_of(f, use), f->edge_count * sizeof *box);
    const struct use *end = use + 1;
    size_t count = list_gaps(f, box, NONE, FEW_GAPS);
    if (count == FEW_GAPS)
        count = list_gaps(f, box, READ, FEW_GAPS);
    struct trace_context *context = f->tracer->context;
    context->has_rounded |= count == FEW_GAPS && context->demand != EXACT_GAPS;
    if (count == FEW_GAPS && (context->demand == WHOLE_BOX || !f->starts_undefined)) {
        add_outward(f, box, GKP_READ, place);
        count = 0;
    } else if (count == FEW_GAPS) {
        end = (context->demand == GAPS_OF_HULL ? find_hull : follow_sweep)(f, use, box);
        count = list_gaps(f, box, READ, SIZE_MAX);
    }
    for (size_t i = 0; i < count; i++)
        add_outward(f, f->gaps.items + i * f->edge_count, GKP_READ, place);
    for (; use < end; use++)
        define(f, use, READ);
}

static void follow_read(struct follower *f, const struct use *use)
{
    if (f->marks[use->leaf] & DEFINED)
        return;
    if (f->used->is_outer)
        demand_from_outside(f, use);
    else if (f->starts_undefined && !is_covered(&f->cover, f->used->root, box_of(f, use), NONE) &&
             is_sure_of_fault(f))
        report_unwritten(f, use);
    define(f, use, READ);
}

static void follow_write(struct follower *f, const struct use *use)
{
    struct access access = *access_of(f->tracer, use);
    if (!access.uncertain)
        define(f, use, WRITTEN);
    if (f->used->is_outer && mark(f, use, LISTED_AS_WRITTEN))
        add_outward(f, box_of(f, use), GKP_WRITE, f->tracer->block->ops.items[use->op].place);
    access.mode = GKP_WRITE;
    if (f->used->is_outer && !access.uncertain && mark(f, use, LISTED_AS_SURE))
        PUSH(f->tracer->trace->sure, access);
}

static void check_output(struct follower *f)
{
    f->tracer->context->written[f->used->number] = true;
    if (!f->starts_undefined || is_covered(&f->cover, f->used->root, f->whole, NONE) ||
        !is_sure_of_fault(f))
        return;
    report_error(f->tracer->diagnostics, f->buffer->place,
                 "entry '%s' writes only %llu of the %llu elements of the output '%s'; write the "
                 "rest, or declare it 'inout'",
                 f->tracer->block->name, (unsigned long long)count_defined(f, f->whole),
                 (unsigned long long)box_cells(f->whole, f->edge_count), f->buffer->name);
    note_doubts(f);
}

/* An op reads before it writes. */
static void follow_buffer(struct follower *f)
{
    const struct tracer *t = f->tracer;
    const struct use *first = t->uses + f->used->first, *end;
    for (; first < t->uses + f->used->end; first = end) {
        end = end_of_op(t, f->used, first);
        for (const struct use *use = first; use < end; use++)
            if (access_of(t, use)->mode & GKP_READ)
                follow_read(f, use);
        for (const struct use *use = first; use < end; use++)
            if (access_of(t, use)->mode & GKP_WRITE)
                follow_write(f, use);
    }
}

bool check_defined(const struct tracer *t)
{
    struct follower f = {t, new_cover(&t->forest), NEW_ARRAY(uint8_t, t->forest.nodes.count),
                         .sound = true};
    EACH(used, t->buffers) {
        f.used = used;
        f.buffer = &t->graph->buffers.items[used->number];
        f.edge_count = 2 * (size_t)whole_box(t->graph, used->number, f.whole);
        f.starts_undefined = t->diagnostics && f.buffer->size &&
                             (f.buffer->kind == KIND_TEMP || f.buffer->kind == GKRT_KIND_OUTPUT);
        if (used->is_outer || f.starts_undefined)
            follow_buffer(&f);
        if (!used->is_outer && f.buffer->kind == GKRT_KIND_OUTPUT)
            check_output(&f);
    }
    cover_free(&f.cover);
    free(f.marks);
    free(f.gaps.items);
    return f.sound;
}
