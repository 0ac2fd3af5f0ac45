/* A forward scan of each buffer finds the gaps in what such calls read. The fills come before every
 * write, so filling too much is harmless, and that is done wherever the gaps are many. */
#include "compiler/passes/zero_fills.h"

#include "compiler/ir/box_union.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/dataflow.h"

enum { MOST_GAPS_OF_A_READ = 8, MOST_FILLS_OF_A_BUFFER = 64 };

struct fill {
    uint32_t block, before, buffer;
    const struct location *location;
    int64_t box[MAX_COORDS];
};

struct filler {
    struct module *module;
    uint32_t *passed;           /* by buffer: one more than its place in `bounds`, or 0 */
    VECTOR(struct fill) bounds; /* of all that is passed of a buffer */
    VECTOR(struct fill) fills;  /* by block */
};

static void widen(int64_t *box, const int64_t *other, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        box[i] = MIN(box[i], other[i]);
        box[i + 1] = MAX(box[i + 1], other[i + 1]);
    }
}

static bool takes_zeros(const struct op *op)
{
    return op->kernel && op->kernel->is_implicit;
}

static void note_passed(struct filler *f, const struct op *op, const struct access *access)
{
    const struct buffer *buffer = &f->module->buffers.items[access->buffer];
    struct fill bound = {.location = op->location};
    int64_t whole[MAX_COORDS];
    size_t count = 2 * (size_t)whole_box(f->module, access->buffer, whole);
    if (buffer->kind != KIND_TEMP && buffer->kind != GKRT_KIND_OUTPUT)
        return;
    memcpy(bound.box, access_box(f->module, access, whole), count * sizeof *whole);
    if (!f->passed[access->buffer]) {
        PUSH(f->bounds, bound);
        f->passed[access->buffer] = (uint32_t)f->bounds.count;
    }
    widen(f->bounds.items[f->passed[access->buffer] - 1].box, bound.box, count);
}

static void add_fill(struct filler *f, struct fill bound, const int64_t *gap, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        bound.box[i] = MAX(bound.box[i], gap[i]);
        bound.box[i + 1] = MIN(bound.box[i + 1], gap[i + 1]);
        if (bound.box[i] >= bound.box[i + 1])
            return;
    }
    PUSH(f->fills, bound);
}

static void scan_read(struct filler *f, struct box_union *defined, uint32_t root,
                      const int64_t *box, struct fill bound, size_t count)
{
    size_t gaps = find_gaps_on_budget(defined, root, box, NONE, MOST_GAPS_OF_A_READ);
    if (gaps == MOST_GAPS_OF_A_READ)
        add_fill(f, bound, box, count);
    for (size_t i = 0; i < gaps && gaps < MOST_GAPS_OF_A_READ; i++)
        add_fill(f, bound, defined->gaps.items + i * count, count);
}

static void scan_buffer(struct filler *f, const struct dataflow *flow, struct box_union *defined,
                        const struct used_buffer *used)
{
    struct fill bound = f->bounds.items[f->passed[used->number] - 1];
    size_t count = 2 * (size_t)f->module->buffers.items[used->number].rank, first = f->fills.count;
    bound.block = (uint32_t)(flow - f->module->dataflow);
    bound.before = flow->uses[used->first].op;
    bound.buffer = used->number;
    for (const struct use *uses = flow->uses + used->first, *end; uses < flow->uses + used->end;
         uses = end) {
        const struct op *op = &flow->block->ops.items[uses->op];
        end = end_of_op(flow, used, uses);
        for (const struct use *use = uses; use < end; use++)
            if ((access_of(flow, use)->mode & READS) && (takes_zeros(op) || has_bodies(op)) &&
                box_union_time(defined, use->leaf) == NONE) {
                scan_read(f, defined, used->root, node_bounds(&flow->forest, use->leaf), bound,
                          count);
                box_union_add(defined, use->leaf, 0);
            }
        for (const struct use *use = uses; use < end; use++)
            if ((access_of(flow, use)->mode & WRITES) && !use->is_uncertain)
                box_union_add(defined, use->leaf, 0);
    }
    if (f->fills.count - first <= MOST_FILLS_OF_A_BUFFER)
        return;
    while (--f->fills.count > first)
        widen(f->fills.items[first].box, f->fills.items[f->fills.count].box, count);
    f->fills.count++;
}

static int compare_fills(const void *left, const void *right)
{
    const struct fill *a = left, *b = right;
    uint32_t keys[][2] = {{a->block, b->block}, {a->before, b->before}, {a->buffer, b->buffer}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return memcmp(a->box, b->box, sizeof a->box);
}

/* Returns the first fill of a later block. */
static const struct fill *insert_fills(struct filler *f, const struct fill *fill)
{
    struct ir_builder ir = new_ir_builder(f->module, SILENTLY);
    ir.block = fill->block;
    op_list old = current_block(&ir)->ops;
    current_block(&ir)->ops = (op_list){0};
    uint32_t zero = constant_expression(f->module->context, gk_integer(0));
    for (uint32_t i = 0; i < old.count; i++) {
        for (;
             fill < f->fills.items + f->fills.count && fill->block == ir.block && fill->before == i;
             fill++) {
            struct view whole = whole_view(&ir, fill->buffer), view = view_cover(&whole);
            for (size_t axis = 0; axis < view.rank; axis++) {
                view.lo[axis] = fill->box[2 * axis];
                view.hi[axis] = fill->box[2 * axis + 1];
            }
            struct op *op = emit_fill(&ir, &view, zero, fill->location);
            op->implied = true;
            edit_access(f->module, op, 0)->is_padded = view_varies(&whole);
        }
        PUSH(current_block(&ir)->ops, old.items[i]);
    }
    free(old.items);
    return fill;
}

static void find_fills(struct filler *f)
{
    analyse_dataflow(f->module);
    for (size_t block = 0; block < f->module->blocks.count; block++) {
        const struct dataflow *flow = &f->module->dataflow[block];
        struct box_union defined = new_box_union(&flow->forest);
        EACH(used, flow->buffers)
            if (!used->is_outer && f->passed[used->number])
                scan_buffer(f, flow, &defined, used);
        box_union_free(&defined);
    }
    invalidate_analyses(f->module);
}

void add_zero_fills(struct module *module)
{
    struct filler f = {module, .passed = NEW_ARRAY(uint32_t, module->buffers.count)};
    EACH(block, module->blocks)
        EACH(op, block->ops)
            EACH_ACCESS(access, module, op)
                if (takes_zeros(op) && holds_data(module, access) && (access->mode & READS))
                    note_passed(&f, op, access);
    if (f.bounds.count > 0)
        find_fills(&f);
    if (f.fills.count > 0)
        qsort(f.fills.items, f.fills.count, sizeof *f.fills.items, compare_fills);
    for (const struct fill *fill = f.fills.items; fill && fill < f.fills.items + f.fills.count;)
        fill = insert_fills(&f, fill);
    free(f.passed);
    free(f.bounds.items);
    free(f.fills.items);
}
