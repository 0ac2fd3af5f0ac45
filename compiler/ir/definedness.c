/* Follows each buffer through its block in source order, keeping what is sure to have been written.
 * To read more than that of an output, or of the block's own temporary, is an error. Where a body
 * does so with an outer buffer, the read is *exposed*: it becomes a read of the body's op in the
 * block outside. What cannot be decided quickly is left to definedness_batch.c. */
#include "compiler/ir/cover.h"
#include "compiler/ir/dataflow.h"

/* What is known of a leaf. */
enum { DEFINED = 1, LISTED_AS_WRITTEN = 2, LISTED_AS_SURE = 4 };
/* Times in the cover: a box was written, or it was read and so is known or demanded to be there. */
enum { WRITTEN, READ };
enum { FEW_GAPS = 8, MANY_GAPS = 1 << 16 };

struct follower {
    const struct dataflow *dataflow;
    struct cover cover;
    uint8_t *marks; /* by node */
    edge_list gaps;

    /* For checking. */
    struct diagnostics *diagnostics;
    VECTOR(struct open_question) questions;
    bool ok;

    /* For summing a body up. */
    struct module *module;
    struct dataflow *body;

    /* The buffer at hand. */
    const struct used_buffer *used;
    const struct buffer *buffer;
    int64_t whole[MAX_EDGES];
    size_t edge_count;
    bool starts_undefined;
};

static const int64_t *box_of(const struct follower *f, const struct use *use)
{
    return node_bounds(&f->dataflow->forest, use->leaf);
}

/* Leaves them in `gaps`. */
static size_t list_few_gaps(struct follower *f, const int64_t *box, uint32_t before)
{
    f->gaps.count = 0;
    return find_gaps_soon(&f->cover, f->used->root, box, before, FEW_GAPS, &f->gaps);
}

/* Returns false if there are too many gaps to count. */
static bool count_defined(struct follower *f, const int64_t *box, uint64_t *cells)
{
    f->gaps.count = 0;
    size_t count = find_gaps(&f->cover, f->used->root, box, NONE, MANY_GAPS, &f->gaps);
    *cells = box_cells(box, f->edge_count);
    for (size_t i = 0; i < count; i++)
        *cells -= box_cells(f->gaps.items + i * f->edge_count, f->edge_count);
    return count < MANY_GAPS;
}

/* Explains why some write does not count, if there is such a one. */
static bool note_uncertain_writes(const struct follower *f)
{
    bool has_any = false;
    for (uint32_t i = f->used->first; i < f->used->end; i++) {
        const struct access *access = access_of(f->dataflow, &f->dataflow->uses[i]);
        has_any |= access->uncertain && (access->mode & WRITES);
    }
    if (has_any)
        report_note(f->diagnostics, f->buffer->location,
                    "a loop that may make no pass, one side of a branch, and a view that is placed "
                    "at run time do not count as writing '%s'; fill it first",
                    f->buffer->name);
    return has_any;
}

/* Whether a part of the box is sure to be unwritten. If a part only may be, the buffer becomes an
 * open question. Either way, it needs no more following. */
static bool is_fault(struct follower *f, const int64_t *box)
{
    if (!f->starts_undefined || find_gaps_soon(&f->cover, f->used->root, box, NONE, 1, NULL) == 0)
        return false;
    f->starts_undefined = false;
    if (!f->cover.has_given_up && !f->dataflow->tables.is_rounded[f->used->number])
        return true;
    PUSH(f->questions, (struct open_question){.used = f->used});
    return false;
}

/* `can_count` if the cover has just what is written at that read. */
static void report_unwritten(struct follower *f, const struct access *access, bool can_count)
{
    struct diagnostics *d = f->diagnostics;
    const char *name = f->buffer->name;
    const int64_t *box = access_box(f->dataflow->module, access, f->whole);
    uint64_t defined;
    f->ok = false;
    if (access->skips)
        report_error(d, access->location,
                     "a target with a step keeps the elements between; fill '%s' first", name);
    else if (!can_count || !count_defined(f, box, &defined))
        report_error(d, access->location, "this reads elements of '%s' that nothing has written",
                     name);
    else if (defined == 0)
        report_error(d, access->location, "this reads %s'%s' before anything has written it",
                     access->box == NONE ? "" : "a part of ", name);
    else
        report_error(d, access->location,
                     "this reads %llu elements of '%s', of which only %llu have been written",
                     (unsigned long long)box_cells(box, f->edge_count), name,
                     (unsigned long long)defined);
    if (!note_uncertain_writes(f) && f->dataflow->module->entry_count > 1)
        report_note(d, f->buffer->location,
                    "each entry starts with '%s' undefined; only 'state' and 'inout' last from run "
                    "to run",
                    name);
}

static void report_incomplete(struct follower *f, bool can_count)
{
    uint64_t defined;
    f->ok = false;
    if (can_count && count_defined(f, f->whole, &defined))
        report_error(
            f->diagnostics, f->buffer->location,
            "entry '%s' writes only %llu of the %llu elements of the output '%s'; write the "
            "rest, or declare it 'inout'",
            f->dataflow->block->name, (unsigned long long)defined,
            (unsigned long long)box_cells(f->whole, f->edge_count), f->buffer->name);
    else
        report_error(
            f->diagnostics, f->buffer->location,
            "entry '%s' writes only a part of the output '%s'; write the rest, or declare it "
            "'inout'",
            f->dataflow->block->name, f->buffer->name);
    note_uncertain_writes(f);
}

static void expose(struct follower *f, const int64_t *box, unsigned mode,
                   const struct location *location)
{
    struct module *module = f->module;
    bool is_whole = box_holds(box, f->whole, f->edge_count);
    PUSH(f->body->exposed, (struct access){.buffer = f->used->number,
                                           .box = is_whole ? NONE : (uint32_t)module->edges.count,
                                           .dynamic_offset = NONE,
                                           .uncertain = true,
                                           .mode = (uint8_t)mode,
                                           .location = location});
    APPEND(module->edges, box, is_whole ? 0 : f->edge_count);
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

/* What a body reads of an outer buffer and has not written itself must be there before it. After
 * every other row, each column has many gaps, so it demands the whole column instead. It does no
 * harm to demand again what was demanded. */
static void expose_read(struct follower *f, const struct use *use)
{
    const struct location *location = access_of(f->dataflow, use)->location;
    size_t count = list_few_gaps(f, box_of(f, use), NONE);
    if (count == FEW_GAPS)
        count = list_few_gaps(f, box_of(f, use), READ);
    if (count == FEW_GAPS || f->cover.has_given_up) {
        f->dataflow->tables.is_rounded[f->used->number] = true;
        expose(f, box_of(f, use), READS, location);
        return;
    }
    for (size_t i = 0; i < count; i++)
        expose(f, f->gaps.items + i * f->edge_count, READS, location);
}

static void follow_read(struct follower *f, const struct use *use)
{
    if (f->marks[use->leaf] & DEFINED)
        return;
    if (f->used->is_outer)
        expose_read(f, use);
    else if (is_fault(f, box_of(f, use)))
        report_unwritten(f, access_of(f->dataflow, use), true);
    define(f, use, READ);
}

static void follow_write(struct follower *f, const struct use *use)
{
    struct access access = *access_of(f->dataflow, use);
    if (!access.uncertain)
        define(f, use, WRITTEN);
    if (f->used->is_outer && mark(f, use, LISTED_AS_WRITTEN))
        expose(f, box_of(f, use), WRITES, f->dataflow->block->ops.items[use->op].location);
    access.mode = WRITES;
    if (f->used->is_outer && !access.uncertain && mark(f, use, LISTED_AS_SURE))
        PUSH(f->body->sure, access);
}

/* An op reads before it writes. */
static void follow_buffer(struct follower *f)
{
    const struct dataflow *t = f->dataflow;
    const struct use *first = t->uses + f->used->first, *end;
    for (; first < t->uses + f->used->end; first = end) {
        end = end_of_op(t, f->used, first);
        for (const struct use *use = first; use < end; use++)
            if (access_of(t, use)->mode & READS)
                follow_read(f, use);
        for (const struct use *use = first; use < end; use++)
            if (access_of(t, use)->mode & WRITES)
                follow_write(f, use);
    }
}

static void turn_to(struct follower *f, const struct used_buffer *used)
{
    f->used = used;
    f->buffer = &f->dataflow->module->buffers.items[used->number];
    f->edge_count = 2 * (size_t)whole_box(f->dataflow->module, used->number, f->whole);
}

static struct follower new_follower(const struct dataflow *t)
{
    return (struct follower){t, new_cover(&t->forest), NEW_ARRAY(uint8_t, t->forest.nodes.count),
                             .ok = true};
}

static void follower_free(struct follower *f)
{
    free(f->questions.items);
    cover_free(&f->cover);
    free(f->marks);
    free(f->gaps.items);
}

void summarise_body(struct module *module, struct dataflow *body)
{
    struct follower f = new_follower(body);
    f.module = module;
    f.body = body;
    EACH(used, body->buffers)
        if (used->is_outer) {
            turn_to(&f, used);
            follow_buffer(&f);
        }
    follower_free(&f);
}

/* Sets `is_written`, by buffer, for the outputs that the block uses. */
static bool check_own_buffers(const struct dataflow *t, struct diagnostics *d, bool *is_written)
{
    struct follower f = new_follower(t);
    f.diagnostics = d;
    EACH(used, t->buffers) {
        turn_to(&f, used);
        bool is_output = f.buffer->kind == GKRT_KIND_OUTPUT;
        f.starts_undefined = f.buffer->size && (f.buffer->kind == KIND_TEMP || is_output);
        if (used->is_outer || !f.starts_undefined)
            continue;
        follow_buffer(&f);
        is_written[used->number] = true;
        if (is_output && is_fault(&f, f.whole))
            report_incomplete(&f, true);
    }
    if (f.questions.count > 0)
        answer_in_batch(t, f.questions.items, f.questions.count);
    EACH(question, f.questions) {
        turn_to(&f, question->used);
        if (question->read)
            report_unwritten(&f, question->read, false);
        else if (question->is_fault)
            report_incomplete(&f, false);
    }
    follower_free(&f);
    return f.ok;
}

static bool check_block(const struct dataflow *t, struct diagnostics *d, bool *is_written)
{
    bool ok = true;
    for (size_t i = t->block->ops.count; i-- > 0;)
        EACH_BODY(body, t->module, &t->block->ops.items[i])
            ok &= check_block(&t->module->dataflow[*body], d, is_written);
    return check_own_buffers(t, d, is_written) && ok;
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
