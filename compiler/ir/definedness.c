/* A forward analysis of which parts of each buffer must have been written, like definite assignment
 * for variables. It is an error to read any other part of an output, or of a block's own temporary.
 * If a body reads such a part of an outer buffer, the read is upward exposed: it becomes a read of
 * the loop or branch in the block outside.
 *
 * The scan uses a box union with a budget. A buffer that it cannot decide goes to
 * definedness_batch.c, so every error is exact. */
#include "compiler/ir/box_union.h"
#include "compiler/ir/dataflow.h"

/* The bits of `marks`. */
enum { DEFINED = 1, LISTED_AS_MAY_WRITE = 2, LISTED_AS_MUST_WRITE = 4 };
/* Times in `defined`. A box that was read counts too: that read was checked, or is exposed. */
enum { WRITTEN, READ };
enum { FEW_GAPS = 8, MANY_GAPS = 1 << 16 };

struct scan {
    const struct dataflow *dataflow;
    struct box_union defined;
    uint8_t *marks; /* by node */

    /* For checking. */
    struct diagnostics *diagnostics;
    VECTOR(struct undecided_buffer) undecided;
    bool ok;

    /* For summarising a body. */
    struct module *module;
    struct dataflow *body;

    /* The current buffer. */
    const struct used_buffer *used;
    const struct buffer *buffer;
    int64_t whole[MAX_COORDS];
    size_t coord_count;
    bool starts_undefined;
};

static const int64_t *box_of(const struct scan *s, const struct use *use)
{
    return node_bounds(&s->dataflow->forest, use->leaf);
}

/* Returns false if there are too many gaps to count. */
static bool count_defined(struct scan *s, const int64_t *box, uint64_t *cells)
{
    size_t count = find_gaps(&s->defined, s->used->root, box, NONE, MANY_GAPS);
    *cells = box_cells(box, s->coord_count);
    for (size_t i = 0; i < count; i++)
        *cells -= box_cells(s->defined.gaps.items + i * s->coord_count, s->coord_count);
    return count < MANY_GAPS;
}

/* Adds a note if the buffer has a write that does not count, and returns whether it has. */
static bool note_uncertain_writes(struct scan *s)
{
    bool has_any = false, has_too_many_runs = false;
    for (uint32_t i = s->used->first; i < s->used->end; i++) {
        const struct use *use = &s->dataflow->uses[i];
        const struct access *access = access_of(s->dataflow, use);
        bool is_unsplit =
            use->is_uncertain && access->is_scattered && access->dynamic_offset == NONE;
        has_too_many_runs |= is_unsplit;
        has_any |= use->is_uncertain && !is_unsplit && (access->mode & WRITES);
    }
    if (has_any)
        report_note(s->diagnostics, s->buffer->location,
                    "a loop that may make no pass, one side of a branch, and a view that is placed "
                    "at run time, unless by the index of a loop over its axis, do not "
                    "count as writing '%s'; fill it first",
                    s->buffer->name);
    if (has_too_many_runs)
        report_note(s->diagnostics, s->buffer->location,
                    "a tile of a reshaped view with more than %d rows counts as reading all that "
                    "it spans, and as writing none of it; fill '%s' first",
                    MOST_RUNS, s->buffer->name);
    return has_any || has_too_many_runs;
}

/* Whether a part of the box is certainly unwritten. If the scan cannot tell, it adds the buffer to
 * `undecided`. In both cases, later reads of the buffer are not checked here. */
static bool reads_undefined(struct scan *s, const int64_t *box)
{
    if (!s->starts_undefined || find_gaps_on_budget(&s->defined, s->used->root, box, NONE, 1) == 0)
        return false;
    s->starts_undefined = false;
    if (!s->defined.gave_up && !s->dataflow->is_overapproximated[s->used->number])
        return true;
    PUSH(s->undecided, (struct undecided_buffer){.used = s->used});
    return false;
}

/* Its cells are then not the elements that the source means. */
static bool is_reinterpreted(const struct scan *s, const struct access *access)
{
    return s->buffer->type != s->buffer->declared.type ||
           access_type(s->dataflow->module, access) != s->buffer->type;
}

/* A loop's summary of a read has only its location. This finds the write there that counted as the
 * read, unless there is a real one. */
static const struct access *find_skipping_write(const struct module *module,
                                                const struct access *read)
{
    const struct access *write = NULL;
    EACH(access, module->accesses) {
        if (access->buffer != read->buffer || access->location != read->location)
            continue;
        if (access->skips)
            write = access;
        else if (access->exact_box && (access->mode & READS))
            return NULL;
    }
    return write;
}

/* `can_count` says that `defined` is as it was at that read, so the message can give numbers. */
static void report_unwritten(struct scan *s, const struct access *access, bool can_count)
{
    struct diagnostics *d = s->diagnostics;
    const char *name = s->buffer->name;
    const int64_t *box = access_box(s->dataflow->module, access, s->whole);
    uint64_t cells;
    s->ok = false;
    const struct access *write =
        access->skips ? access : find_skipping_write(s->dataflow->module, access);
    if (write && write->is_partial)
        report_error(d, access->location,
                     "a target whose length varies keeps the other elements; fill '%s' first",
                     name);
    else if (write)
        report_error(d, access->location,
                     "a target with a step keeps the elements between; fill '%s' first", name);
    else if (!can_count || access->is_scattered || is_reinterpreted(s, access) ||
             !count_defined(s, box, &cells))
        report_error(d, access->location, "this reads elements of '%s' that nothing has written",
                     name);
    else if (cells == 0)
        report_error(d, access->location, "this reads %s'%s' before anything has written it",
                     access->box == NONE ? "" : "a part of ", name);
    else
        report_error(d, access->location,
                     "this reads %llu elements of '%s', of which only %llu have been written",
                     (unsigned long long)box_cells(box, s->coord_count), name,
                     (unsigned long long)cells);
    if (!note_uncertain_writes(s) && s->dataflow->module->entry_count > 1)
        report_note(d, s->buffer->location,
                    "each entry starts with '%s' undefined; only 'state' and 'inout' last from run "
                    "to run",
                    name);
}

static void report_incomplete(struct scan *s, bool can_count)
{
    uint64_t cells;
    s->ok = false;
    if (can_count && s->buffer->type == s->buffer->declared.type &&
        count_defined(s, s->whole, &cells))
        report_error(
            s->diagnostics, s->buffer->location,
            "entry '%s' writes only %llu of the %llu elements of the output '%s'; write the "
            "rest, or declare it 'inout'",
            s->dataflow->block->name, (unsigned long long)cells,
            (unsigned long long)box_cells(s->whole, s->coord_count), s->buffer->name);
    else
        report_error(
            s->diagnostics, s->buffer->location,
            "entry '%s' writes only a part of the output '%s'; write the rest, or declare it "
            "'inout'",
            s->dataflow->block->name, s->buffer->name);
    note_uncertain_writes(s);
}

static void expose(struct scan *s, const int64_t *box, unsigned mode,
                   const struct location *location)
{
    struct module *module = s->module;
    bool is_whole = box_contains(box, s->whole, s->coord_count);
    PUSH(s->body->exposed, (struct access){.buffer = s->used->number,
                                           .box = is_whole ? NONE : (uint32_t)module->coords.count,
                                           .dynamic_offset = NONE,
                                           .uncertain = true,
                                           .mode = (uint8_t)mode,
                                           .location = location});
    APPEND(module->coords, box, is_whole ? 0 : s->coord_count);
}

/* Sets a bit for the use's leaf, and returns whether it was clear. */
static bool mark(struct scan *s, const struct use *use, unsigned bit)
{
    bool is_new = !(s->marks[use->leaf] & bit);
    s->marks[use->leaf] |= bit;
    return is_new;
}

static void define(struct scan *s, const struct use *use, uint32_t how)
{
    if (mark(s, use, DEFINED))
        box_union_add(&s->defined, use->leaf, how);
}

/* Exposes the parts of a read that the body has not written. If they are many, it tries again
 * without subtracting earlier reads, which are exposed anyway. If they are still many, as in a
 * column after every other row was written, it exposes the whole box. */
static void expose_read(struct scan *s, const struct use *use)
{
    const struct location *location = access_of(s->dataflow, use)->location;
    const int64_t *box = box_of(s, use);
    size_t count = find_gaps_on_budget(&s->defined, s->used->root, box, NONE, FEW_GAPS);
    if (count == FEW_GAPS)
        count = find_gaps_on_budget(&s->defined, s->used->root, box, READ, FEW_GAPS);
    if (count == FEW_GAPS || s->defined.gave_up) {
        s->body->is_overapproximated[s->used->number] = true;
        expose(s, box, READS, location);
        return;
    }
    for (size_t i = 0; i < count; i++)
        expose(s, s->defined.gaps.items + i * s->coord_count, READS, location);
}

static void scan_read(struct scan *s, const struct use *use)
{
    if (s->marks[use->leaf] & DEFINED)
        return;
    if (s->used->is_outer)
        expose_read(s, use);
    else if (reads_undefined(s, box_of(s, use)))
        report_unwritten(s, access_of(s->dataflow, use), true);
    define(s, use, READ);
}

static void scan_write(struct scan *s, const struct use *use)
{
    if (!use->is_uncertain)
        define(s, use, WRITTEN);
    if (s->used->is_outer && mark(s, use, LISTED_AS_MAY_WRITE))
        expose(s, box_of(s, use), WRITES, s->dataflow->block->ops.items[use->op].location);
    if (!s->used->is_outer || use->is_uncertain || !mark(s, use, LISTED_AS_MUST_WRITE))
        return;
    struct access access = *access_of(s->dataflow, use);
    access.mode = WRITES;
    if (access.is_scattered) {
        access.is_scattered = access.uncertain = false;
        access.box = (uint32_t)s->module->coords.count;
        APPEND(s->module->coords, box_of(s, use), s->coord_count);
    }
    PUSH(s->body->must_writes, access);
}

/* An op reads before it writes. */
static void scan_buffer(struct scan *s)
{
    const struct dataflow *flow = s->dataflow;
    const struct use *first = flow->uses + s->used->first, *end;
    for (; first < flow->uses + s->used->end; first = end) {
        end = end_of_op(flow, s->used, first);
        for (const struct use *use = first; use < end; use++)
            if (access_of(flow, use)->mode & READS)
                scan_read(s, use);
        for (const struct use *use = first; use < end; use++)
            if (access_of(flow, use)->mode & WRITES)
                scan_write(s, use);
    }
}

static void select_buffer(struct scan *s, const struct used_buffer *used)
{
    s->used = used;
    s->buffer = &s->dataflow->module->buffers.items[used->number];
    s->coord_count = 2 * (size_t)whole_box(s->dataflow->module, used->number, s->whole);
}

static struct scan new_scan(const struct dataflow *flow)
{
    return (struct scan){flow, new_box_union(&flow->forest),
                         NEW_ARRAY(uint8_t, flow->forest.nodes.count), .ok = true};
}

static void scan_free(struct scan *s)
{
    free(s->undecided.items);
    box_union_free(&s->defined);
    free(s->marks);
}

void summarise_body(struct module *module, struct dataflow *body)
{
    struct scan s = new_scan(body);
    s.module = module;
    s.body = body;
    EACH(used, body->buffers)
        if (used->is_outer) {
            select_buffer(&s, used);
            scan_buffer(&s);
        }
    scan_free(&s);
}

/* Sets `is_written`, by buffer, for the outputs that the block uses. */
static bool check_own_buffers(const struct dataflow *flow, struct diagnostics *d, bool *is_written)
{
    struct scan s = new_scan(flow);
    s.diagnostics = d;
    EACH(used, flow->buffers) {
        select_buffer(&s, used);
        bool is_output = s.buffer->kind == GKRT_KIND_OUTPUT;
        s.starts_undefined = s.buffer->size && (s.buffer->kind == KIND_TEMP || is_output);
        if (used->is_outer || !s.starts_undefined)
            continue;
        scan_buffer(&s);
        is_written[used->number] = true;
        if (is_output && reads_undefined(&s, s.whole))
            report_incomplete(&s, true);
    }
    if (s.undecided.count > 0)
        check_reads_in_batch(flow, s.undecided.items, s.undecided.count);
    EACH(buffer, s.undecided) {
        select_buffer(&s, buffer->used);
        if (buffer->read)
            report_unwritten(&s, buffer->read, false);
        else if (buffer->reads_undefined)
            report_incomplete(&s, false);
    }
    scan_free(&s);
    return s.ok;
}

static bool check_block(const struct dataflow *flow, struct diagnostics *d, bool *is_written)
{
    bool ok = true;
    for (size_t i = flow->block->ops.count; i-- > 0;)
        EACH_BODY(body, flow->module, &flow->block->ops.items[i])
            ok &= check_block(&flow->module->dataflow[*body], d, is_written);
    return check_own_buffers(flow, d, is_written) && ok;
}

bool check_reads(const struct module *module, struct diagnostics *d)
{
    bool ok = true, *is_written = NEW_ARRAY(bool, module->buffers.count);
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        ok &= check_block(&module->dataflow[entry], d, is_written);
    EACH(buffer, module->buffers)
        if (buffer->kind == GKRT_KIND_OUTPUT && buffer->size > 0 &&
            !is_written[buffer - module->buffers.items])
            ok = FAIL(d, buffer->location, "the output '%s' is never written", buffer->name);
    free(is_written);
    return ok;
}
