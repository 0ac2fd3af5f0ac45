#include "compiler/ir/exact_boxes.h"

#include "compiler/ir/edit.h"

enum { MOST_BOXES = (1 << 14) - 1, RECENT = 16, MOST_WRITES = 64 };

static bool find_exact_box(const struct ir_builder *ir, const struct view *view,
                           struct exact_box *box)
{
    const struct module *module = ir->module;
    const struct shape *shape = buffer_of(ir, view)->padded;
    bool is_all = shape && is_whole(ir, view);
    if (!shape || (view->is_reshaped && !is_all))
        return false;
    *box = (struct exact_box){0};
    for (uint32_t i = 0; i < shape->rank; i++) {
        box->lo[i] = integer_expression(module, is_all ? 0 : view->lo[i]);
        if (!is_all && (view->starts[i] || view->slack[i]))
            box->lo[i] = add_multiple_of(module, box->lo[i], 1,
                                         view->starts[i] ? view->starts[i]->expression
                                                         : view->dynamic_offset[i]);
        box->hi[i] = add_multiple_of(module, box->lo[i], 1,
                                     is_all ? length_of(module, shape, i)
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
    if (!find_exact_box(ir, view, &box))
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

struct proof {
    struct ir_builder *ir;
    uint32_t buffer, rank;
    struct exact_box writes[MOST_WRITES];
    uint32_t count;
    bool is_needed; /* some write is only a part to the analyses */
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
    uint64_t used = 0;
    for (uint32_t i = 0; i < p->count && !is_empty(p, &box); i++)
        if (!(used >> i & 1) && peel(p, &box, &p->writes[i])) {
            used |= UINT64_C(1) << i;
            i = NONE; /* an earlier one may fit now */
        }
    return is_empty(p, &box);
}

/* Turns what one pass writes into what all of them do. False if that is no box. */
static bool sweep_box(const struct proof *p, const struct control *loop, struct exact_box *box)
{
    const struct module *module = p->ir->module;
    uint32_t own = loop->variable == NONE ? NONE : last_index_in(module, loop->variable);
    bool has_moved = false;
    for (uint32_t i = 0; i < p->rank; i++) {
        int64_t width;
        if (MAX(last_index_in(module, box->lo[i]), last_index_in(module, box->hi[i])) < own)
            continue;
        if (has_moved || loop->counts.spacing == 0 ||
            !differ_by_constant(module, box->hi[i], box->lo[i], &width) || width <= 0 ||
            width % loop->counts.spacing != 0)
            return false;
        int64_t scale = width / loop->counts.spacing;
        uint32_t rest = add_multiple_of(module, box->lo[i], -scale, loop->counts.index);
        if (last_index_in(module, rest) >= own)
            return false;
        box->lo[i] = add_multiple_of(module, rest, scale, loop->counts.least);
        box->hi[i] = add_multiple_of(module, rest, scale, loop->counts.end);
        has_moved = true;
    }
    return has_moved || (loop->flags & NEVER_SKIPPED);
}

/* Returns false if the op may read what has not been written. */
static bool follow_op(struct proof *p, const struct op *op)
{
    const struct module *module = p->ir->module;
    for (unsigned mode = READS; mode <= WRITES; mode++)
        for (uint32_t i = 0; i < own_accesses(op); i++) {
            const struct access *access = op_access(module, op, i);
            if (access->buffer != p->buffer || !(access->mode & mode) ||
                (mode == READS && access->skips))
                continue;
            const struct exact_box *box =
                access->exact_box ? module->context->exact_boxes.items[access->exact_box - 1]
                                  : NULL;
            if (mode == READS && !(box && is_written(p, *box)))
                return false;
            p->is_needed |=
                mode == WRITES && (access->is_partial || access->dynamic_offset != NONE);
            if (mode == WRITES && box && p->count < MOST_WRITES)
                p->writes[p->count++] = *box;
        }
    EACH_BODY(body, module, op) {
        uint32_t first = p->count, kept = first;
        EACH(inner, module->blocks.items[*body].ops)
            if (!follow_op(p, inner))
                return false;
        for (uint32_t i = first; op->kind == LOOP_OP && i < p->count; i++)
            if (sweep_box(p, &module->controls.items[op->control], &p->writes[i]))
                p->writes[kept++] = p->writes[i];
        p->count = kept;
    }
    return true;
}

/* Returns the op that begins to write the view, if the view needs a fill and may have one. */
static size_t prove_complete(struct ir_builder *ir, const struct view *view, size_t first_op)
{
    struct proof p = {ir, view->buffer, .rank = buffer_of(ir, view)->rank};
    struct exact_box all;
    size_t begins = SIZE_MAX;
    if (view->partial_axes || view->is_reshaped || is_empty_view(view) ||
        dynamic_offset_of(ir, view) != NONE || !find_exact_box(ir, view, &all))
        return SIZE_MAX;
    for (size_t i = first_op; i < count_ops(ir); i++) {
        uint32_t before = p.count;
        if (!follow_op(&p, &current_block(ir)->ops.items[i]))
            return SIZE_MAX;
        if (p.count > 0 || p.is_needed)
            begins = MIN(begins, i);
        if (p.count > before && is_written(&p, all))
            return p.is_needed ? begins : SIZE_MAX;
    }
    return SIZE_MAX;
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

void complete_view(struct ir_builder *ir, const struct view *view, size_t first_op)
{
    size_t position = prove_complete(ir, view, first_op);
    if (position != SIZE_MAX)
        insert_fill(ir, view, position);
}

struct first_uses {
    uint32_t *of; /* by buffer: one more than the block's first op that uses it, or 0 */
    index_list buffers;
};

static void note_uses(const struct module *module, const struct op *op, uint32_t position,
                      struct first_uses *uses)
{
    for (uint32_t i = 0; i < own_accesses(op); i++) {
        const struct access *access = op_access(module, op, i);
        if (access->buffer == NONE || !module->buffers.items[access->buffer].padded ||
            uses->of[access->buffer])
            continue;
        uses->of[access->buffer] = position + 1;
        PUSH(uses->buffers, access->buffer);
    }
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            note_uses(module, inner, position, uses);
}

void complete_buffers(struct ir_builder *ir)
{
    struct module *module = ir->module;
    struct first_uses uses = {.of = NEW_ARRAY(uint32_t, module->buffers.count)};
    for (ir->block = 0; module->context->shapes.count > 0 && ir->block < module->blocks.count;
         ir->block++) {
        for (uint32_t i = 0; i < count_ops(ir); i++)
            note_uses(module, &current_block(ir)->ops.items[i], i, &uses);
        /* From the last, so that a fill moves no op whose place is still needed. */
        while (uses.buffers.count > 0) {
            uint32_t buffer = uses.buffers.items[--uses.buffers.count];
            const struct buffer *b = &module->buffers.items[buffer];
            struct view view = whole_view(ir, buffer);
            if (b->kind == KIND_TEMP ? b->block == ir->block
                                     : b->kind == GKRT_KIND_OUTPUT && block_depth(ir) == 1)
                complete_view(ir, &view, uses.of[buffer] - 1);
            uses.of[buffer] = 0;
        }
    }
    free(uses.of);
    free(uses.buffers.items);
}
