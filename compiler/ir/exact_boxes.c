#include "compiler/ir/exact_boxes.h"

#include "compiler/ir/edit.h"

enum { MOST_BOXES = (1 << 14) - 1, RECENT = 16, MOST_WRITES = 64 };

static bool find_exact_box(const struct ir_builder *ir, const struct view *view,
                           struct exact_box *box)
{
    const struct module *module = ir->module;
    struct shape shape = tensor_shape(module, view->buffer);
    bool is_all = is_whole(ir, view);
    if (view->is_reshaped && !is_all)
        return false;
    *box = (struct exact_box){0};
    for (uint32_t i = 0; i < shape.rank; i++) {
        box->lo[i] = integer_expression(module, is_all ? 0 : view->lo[i]);
        if (!is_all && (view->starts[i] || view->slack[i]))
            box->lo[i] = add_multiple_of(module, box->lo[i], 1,
                                         view->starts[i] ? view->starts[i]->expression
                                                         : view->dynamic_offset[i]);
        box->hi[i] = add_multiple_of(module, box->lo[i], 1,
                                     is_all ? length_of(module, &shape, i)
                                     : view->lengths[i]
                                         ? view->lengths[i]->expression
                                         : integer_expression(module, view->hi[i] - view->lo[i]));
    }
    return true;
}

void note_exact_box(struct ir_builder *ir, const struct view *view, struct access *access)
{
    struct ir_context *context = ir->module->context;
    struct exact_box box;
    size_t count = context->exact_boxes.count;
    if (!(buffer_of(ir, view)->padded || access->is_partial || access->dynamic_offset != NONE) ||
        !find_exact_box(ir, view, &box))
        return;
    for (size_t i = count; i > 0 && i + RECENT > count && !access->exact_box; i--)
        if (memcmp(context->exact_boxes.items[i - 1], &box, sizeof box) == 0)
            access->exact_box = i;
    if (access->exact_box || count == MOST_BOXES)
        return;
    const struct exact_box *copy = POOL_INIT(ir->pool, struct exact_box, box);
    POOL_PUSH(ir->pool, context->exact_boxes, copy);
    access->exact_box = count + 1;
}

static bool find_box_of_access(const struct module *module, const struct access *access,
                               struct exact_box *box)
{
    if (access->exact_box) {
        *box = *module->context->exact_boxes.items[access->exact_box - 1];
        return true;
    }
    if (module->buffers.items[access->buffer].padded || access->uncertain || access->is_partial ||
        access->skips || access->own_type)
        return false;
    int64_t whole[MAX_COORDS];
    size_t rank = whole_box(module, access->buffer, whole);
    const int64_t *ends = access_box(module, access, whole);
    *box = (struct exact_box){0};
    for (size_t i = 0; i < rank; i++) {
        box->lo[i] = integer_expression(module, ends[2 * i]);
        box->hi[i] = integer_expression(module, ends[2 * i + 1]);
    }
    return true;
}

struct proof {
    struct ir_builder *ir;
    uint32_t buffer, rank;
    struct exact_box whole, writes[MOST_WRITES];
    uint32_t count;
    bool ignores_reads;
    bool is_needed; /* the analyses could not follow some access */
};

static bool is_empty(const struct proof *p, const struct exact_box *box)
{
    for (uint32_t i = 0; i < p->rank; i++)
        if (is_at_most(p->ir, box->hi[i], 0, box->lo[i]))
            return true;
    return false;
}

/* Takes the write off one end of the box, if it spans the box on all other axes. */
static bool peel(const struct proof *p, struct exact_box *box, const struct exact_box *write)
{
    uint32_t open = NONE;
    bool has_start = true;
    for (uint32_t i = 0; i < p->rank; i++) {
        bool starts = is_at_most(p->ir, write->lo[i], 0, box->lo[i]),
             ends = is_at_most(p->ir, box->hi[i], 0, write->hi[i]);
        if (starts && ends)
            continue;
        if (open != NONE || !(starts || ends))
            return false;
        open = i;
        has_start = starts;
    }
    if (open == NONE)
        box->hi[0] = box->lo[0];
    else if (has_start && !is_at_most(p->ir, write->hi[open], 0, box->lo[open]))
        box->lo[open] = write->hi[open];
    else if (!has_start && !is_at_most(p->ir, box->hi[open], 0, write->lo[open]))
        box->hi[open] = write->lo[open];
    else
        return false;
    return true;
}

static bool is_written(const struct proof *p, struct exact_box box)
{
    /* Peeling may enlarge the box at some sizes, so a write that is enough alone comes first. */
    for (uint32_t i = p->count; i-- > 0;) {
        struct exact_box rest = box;
        if (peel(p, &rest, &p->writes[i]) && is_empty(p, &rest))
            return true;
    }
    uint64_t used = 0;
    for (uint32_t i = 0; i < p->count && !is_empty(p, &box); i++)
        if (!(used >> i & 1) && peel(p, &box, &p->writes[i])) {
            used |= UINT64_C(1) << i;
            i = NONE; /* an earlier one may fit now */
        }
    return is_empty(p, &box);
}

static void add_write(struct proof *p, const struct exact_box *box)
{
    if (p->count < MOST_WRITES)
        p->writes[p->count++] = *box;
}

/* A box that moves along one axis, and leaves no gap between passes. On that axis it begins at
 * `factor` times the loop's index, plus `rest`. With a factor of 0 it stays where it is. */
struct sweep {
    struct exact_box box;
    uint32_t axis, rest;
    int64_t factor;
};

static bool moves_along(const struct proof *p, const struct control *loop,
                        const struct exact_box *box, uint32_t axis)
{
    const struct module *module = p->ir->module;
    return loop->variable != NONE &&
           MAX(last_index_in(module, box->lo[axis]), last_index_in(module, box->hi[axis])) >=
               last_index_in(module, loop->variable);
}

static bool sweeps_axis(const struct proof *p, const struct control *loop, struct sweep *s)
{
    const struct module *module = p->ir->module;
    const struct counts *counts = &loop->counts;
    uint32_t lo = without_clamps(module, s->box.lo[s->axis], counts->index, p->ir->facts);
    s->factor = multiple_of_index(module, lo, counts->index);
    if (s->factor == 0 || llabs(s->factor) > INT32_MAX || counts->spacing > INT32_MAX)
        return false;
    s->rest = add_multiple_of(module, lo, -s->factor, counts->index);
    /* The end of the axis may cut the last block short. */
    uint32_t next =
        add_multiple_of(module, lo, llabs(s->factor), integer_expression(module, counts->spacing));
    if (!is_at_most(p->ir, operation_on(module->context, GKP_MINIMUM, next, p->whole.hi[s->axis]),
                    0, s->box.hi[s->axis]))
        return false;
    /* A pass may write its row in pieces whose ends move, as those of a triangle do. */
    bool is_piece = false;
    for (uint32_t i = 0; i < p->rank; i++)
        if (i != s->axis && moves_along(p, loop, &s->box, i)) {
            s->box.lo[i] = p->whole.lo[i];
            s->box.hi[i] = p->whole.hi[i];
            is_piece = true;
        }
    return !is_piece || is_written(p, s->box);
}

/* False if what the passes write with this box is no box. */
static bool find_sweep(const struct proof *p, const struct control *loop,
                       const struct exact_box *box, struct sweep *s)
{
    bool moves = false;
    for (uint32_t axis = 0; axis < p->rank; axis++) {
        if (!moves_along(p, loop, box, axis))
            continue;
        moves = true;
        *s = (struct sweep){*box, .axis = axis};
        if (loop->counts.spacing > 0 && sweeps_axis(p, loop, s))
            return true;
    }
    *s = (struct sweep){*box, .factor = 0};
    return !moves && (loop->flags & NEVER_SKIPPED);
}

/* Adds what the passes write whose indices are from `least` up to `end`. */
static void add_passes(struct proof *p, const struct counts *counts, struct sweep s, uint32_t least,
                       uint32_t end)
{
    const struct module *module = p->ir->module;
    if (s.factor < 0)
        s.rest =
            add_multiple_of(module, s.rest, -s.factor, integer_expression(module, counts->spacing));
    if (s.factor != 0) {
        s.box.lo[s.axis] = add_multiple_of(module, s.rest, s.factor, s.factor > 0 ? least : end);
        s.box.hi[s.axis] = add_multiple_of(module, s.rest, s.factor, s.factor > 0 ? end : least);
    }
    add_write(p, &s.box);
}

static bool follow_op(struct proof *p, const struct op *op);

static bool follow_body(struct proof *p, uint32_t body)
{
    EACH(op, p->ir->module->blocks.items[body].ops)
        if (!follow_op(p, op))
            return false;
    return true;
}

/* An induction. One walk finds what each pass writes, and a second checks the reads, given what
 * the earlier passes have written. */
static bool follow_loop(struct proof *p, const struct control *loop)
{
    const struct module *module = p->ir->module;
    const struct counts *c = &loop->counts;
    const struct inequality *outer = p->ir->facts, lower = {c->least, c->index, .next = outer},
                            upper = {c->index, c->end, c->spacing, .next = &lower};
    struct sweep sweeps[MOST_WRITES];
    uint32_t first = p->count, count = 0;
    bool ignored_reads = p->ignores_reads;
    p->ir->facts = c->spacing > 0 ? &upper : outer;
    p->ignores_reads = true;
    follow_body(p, loop->bodies[0]);
    p->ignores_reads = ignored_reads;
    for (uint32_t i = first; i < p->count; i++)
        count += find_sweep(p, loop, &p->writes[i], &sweeps[count]);
    p->count = first;
    for (const struct sweep *s = sweeps; s < sweeps + count; s++)
        if (s->factor != 0 && c->goes_backwards)
            add_passes(p, c, *s,
                       add_multiple_of(module, c->index, 1, integer_expression(module, c->spacing)),
                       c->end);
        else if (s->factor != 0)
            add_passes(p, c, *s, c->least, c->index);
    bool ok = p->ignores_reads || follow_body(p, loop->bodies[0]);
    p->ir->facts = outer;
    p->count = first;
    for (const struct sweep *s = sweeps; s < sweeps + count; s++)
        add_passes(p, c, *s, c->least, c->end);
    return ok;
}

/* Returns false if the op may read what has not been written. */
static bool follow_op(struct proof *p, const struct op *op)
{
    const struct module *module = p->ir->module;
    bool varies = module->buffers.items[p->buffer].padded;
    for (unsigned mode = READS; mode <= WRITES; mode++)
        for (uint32_t i = 0; i < own_accesses(op); i++) {
            const struct access *access = op_access(module, op, i);
            if (access->buffer != p->buffer || !(access->mode & mode))
                continue;
            struct exact_box box;
            bool has_box = find_box_of_access(module, access, &box);
            if (mode == READS && !access->skips && !p->ignores_reads &&
                !(has_box && is_written(p, box)))
                return false;
            /* In a fixed shape, the analyses can follow writes that only move; see sweeps.h. */
            p->is_needed |=
                varies ? mode == WRITES && (access->is_partial || access->dynamic_offset != NONE)
                       : mode == READS && access->exact_box;
            if (mode == WRITES && has_box)
                add_write(p, &box);
        }
    if (op->kind == LOOP_OP)
        return follow_loop(p, &module->controls.items[op->control]);
    EACH_BODY(body, module, op) {
        uint32_t first = p->count;
        if (!follow_body(p, *body))
            return false;
        p->count = first;
    }
    return true;
}

/* The ops of the current block that use a buffer. */
struct uses {
    size_t first, end;
    bool has_exact_write;
    bool is_read_later; /* so all of it must be written */
};

/* Returns the op that begins to write the view, if the view needs a fill and may have one. */
static size_t prove_complete(struct ir_builder *ir, const struct view *view, struct uses uses)
{
    struct proof p = {ir, view->buffer, .rank = buffer_of(ir, view)->rank};
    struct view whole = whole_view(ir, view->buffer);
    struct exact_box all;
    size_t begins = SIZE_MAX;
    if (!uses.has_exact_write || view->partial_axes || view->is_reshaped || is_empty_view(view) ||
        dynamic_offset_of(ir, view) != NONE || !find_exact_box(ir, view, &all))
        return SIZE_MAX;
    find_exact_box(ir, &whole, &p.whole);
    for (size_t i = uses.first; i < uses.end; i++) {
        uint32_t before = p.count;
        if (!follow_op(&p, &current_block(ir)->ops.items[i]))
            return SIZE_MAX;
        if (p.count > 0 || p.is_needed)
            begins = MIN(begins, i);
        if (p.count > before && is_written(&p, all))
            return p.is_needed ? begins : SIZE_MAX;
    }
    return p.is_needed && !uses.is_read_later ? begins : SIZE_MAX;
}

static void insert_fill(struct ir_builder *ir, const struct view *view, size_t position)
{
    struct ir_builder plain = new_ir_builder(ir->module, SILENTLY);
    struct view cover = view_cover(view);
    plain.block = ir->block;
    struct op fill = *emit_fill(&plain, &cover, integer_expression(ir->module, 0),
                                current_block(ir)->ops.items[position].location);
    fill.implied = fill.is_hollow = true;
    fill.bytes = 0;
    fill.cost = 0;
    edit_access(ir->module, &fill, 0)->exact_box = 0;
    note_exact_box(ir, view, edit_access(ir->module, &fill, 0));
    struct op *ops = current_block(ir)->ops.items;
    memmove(ops + position + 1, ops + position, (count_ops(ir) - 1 - position) * sizeof *ops);
    ops[position] = fill;
}

static bool has_exact_write(const struct module *module, const struct op *op, uint32_t buffer)
{
    bool has = false;
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *access = op_access(module, op, i);
        has |= access->buffer == buffer && access->exact_box && (access->mode & WRITES);
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            has = has || has_exact_write(module, inner, buffer);
    return has;
}

void complete_view(struct ir_builder *ir, const struct view *view, size_t first_op)
{
    struct uses uses = {first_op, count_ops(ir), .is_read_later = true};
    for (size_t i = first_op; i < uses.end && !uses.has_exact_write; i++)
        uses.has_exact_write =
            has_exact_write(ir->module, &current_block(ir)->ops.items[i], view->buffer);
    size_t position = prove_complete(ir, view, uses);
    if (position != SIZE_MAX)
        insert_fill(ir, view, position);
}

struct block_uses {
    struct uses *of; /* by buffer */
    index_list buffers;
};

static void note_uses(const struct module *module, const struct op *op, size_t position,
                      struct block_uses *all)
{
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *access = op_access(module, op, i);
        if (access->buffer == NONE)
            continue;
        struct uses *uses = &all->of[access->buffer];
        if (uses->end == 0) {
            uses->first = position;
            PUSH(all->buffers, access->buffer);
        }
        uses->end = position + 1;
        uses->has_exact_write |= access->exact_box && (access->mode & WRITES);
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            note_uses(module, inner, position, all);
}

struct needed_fill {
    size_t position;
    uint32_t buffer;
};

static int compare_from_last(const void *first, const void *second)
{
    const struct needed_fill *a = first, *b = second;
    return a->position != b->position ? (a->position < b->position) - (a->position > b->position)
                                      : (a->buffer < b->buffer) - (a->buffer > b->buffer);
}

static void complete_block(struct ir_builder *ir, struct block_uses *all)
{
    VECTOR(struct needed_fill) fills = {0};
    for (size_t i = 0; i < count_ops(ir); i++)
        note_uses(ir->module, &current_block(ir)->ops.items[i], i, all);
    EACH(buffer, all->buffers) {
        struct view view = whole_view(ir, *buffer);
        const struct buffer *b = buffer_of(ir, &view);
        struct uses uses = all->of[*buffer];
        all->of[*buffer] = (struct uses){0};
        uses.is_read_later = b->kind != KIND_TEMP;
        bool starts_undefined = b->kind == KIND_TEMP
                                    ? b->block == ir->block
                                    : b->kind == GKRT_KIND_OUTPUT && block_depth(ir) == 1;
        size_t position = starts_undefined ? prove_complete(ir, &view, uses) : SIZE_MAX;
        if (position != SIZE_MAX)
            PUSH(fills, (struct needed_fill){position, *buffer});
    }
    all->buffers.count = 0;
    /* From the last, so that a fill moves no op whose place is still needed. */
    if (fills.count > 0)
        qsort(fills.items, fills.count, sizeof *fills.items, compare_from_last);
    EACH(fill, fills) {
        struct view view = whole_view(ir, fill->buffer);
        insert_fill(ir, &view, fill->position);
    }
    free(fills.items);
}

void complete_buffers(struct ir_builder *ir)
{
    const struct module *module = ir->module;
    if (module->context->exact_boxes.count == 0)
        return;
    struct block_uses all = {.of = NEW_ARRAY(struct uses, module->buffers.count)};
    for (ir->block = 0; ir->block < module->blocks.count; ir->block++)
        complete_block(ir, &all);
    free(all.of);
    free(all.buffers.items);
}
