/* Appends ops to the current block, with their arguments and accesses. */
#include "compiler/ir/builder.h"
#include "compiler/ir/edit.h"
#include "compiler/ir/exact_boxes.h"

void enter_call_chain(struct ir_builder *ir, struct call_chain link)
{
    struct call_chain *kept = ir->spare_links;
    if (kept) {
        ir->spare_links = kept->outer;
    } else {
        kept = POOL_NEW(ir->pool, struct call_chain);
        ir->bytes_for_notes += sizeof link;
    }
    link.outer = ir->diagnostics->calls;
    link.outer_pass = link.outer ? link.outer->pass : 0;
    *(ir->diagnostics->calls = kept) = link;
    ir->unused_links++;
}

/* Only ops refer to a link, so one that no op was made under is used again. */
void leave_call_chain(struct ir_builder *ir)
{
    struct call_chain *link = ir->diagnostics->calls;
    ir->diagnostics->calls = link->outer;
    if (ir->unused_links == 0)
        return;
    ir->unused_links--;
    link->outer = ir->spare_links;
    ir->spare_links = link;
}

/* Later passes report errors too, and need the calls and loop passes that led to a location. */
static const struct location *with_calls(struct ir_builder *ir, const struct location *location)
{
    if (ir->attributed_to)
        return ir->attributed_to;
    if (!ir->diagnostics->calls)
        return location;
    struct location *copy = POOL_INIT(ir->pool, struct location, *location);
    copy->calls = ir->diagnostics->calls;
    copy->pass = copy->calls->pass;
    ir->unused_links = 0;
    ir->bytes_for_notes += ir->inlined_calls ? 0 : sizeof *copy;
    return copy;
}

void attribute_ops_to(struct ir_builder *ir, const struct location *location)
{
    ir->attributed_to = with_calls(ir, location);
}

struct op *begin_op(struct ir_builder *ir, enum op_kind kind, const char *name,
                    const struct location *location)
{
    struct op op = new_op(ir->module, kind, name, with_calls(ir, location));
    op.is_placed = ir->is_placed;
    op.place = ir->place;
    ir->op_count++;
    PUSH(current_block(ir)->ops, op);
    return current_op(ir);
}

struct access access_of_view(struct ir_builder *ir, const struct view *view)
{
    if (view->redrawn && !is_empty_view(view)) {
        struct view seen = analysed_view(view);
        struct access access = access_of_view(ir, &seen);
        access.is_partial = seen.partial_axes != 0;
        return access;
    }
    if (view_varies(view)) {
        struct view cover = view_cover(view);
        struct access access = access_of_view(ir, &cover);
        access.is_partial = view->partial_axes != 0;
        access.is_padded = !access.is_partial;
        return access;
    }
    const struct buffer *buffer = buffer_of(ir, view);
    gkrt_type type = view_type(ir, view);
    struct shape shape = view_shape(view);
    struct access access = whole_access(ir->module, view->buffer, NULL);
    access.own_type = (uint8_t)(type == buffer->type ? 0 : type + 1);
    access.rank = (uint8_t)view->rank;
    bool whole = is_whole(ir, view);
    if (!whole || view->is_reshaped || view->rank != buffer->rank) {
        struct axis axes[GKRT_MAX_RANK];
        for (uint32_t i = 0; i < view->rank; i++)
            axes[i] = (struct axis){(uint64_t)shape.extents[i], (uint64_t)view_stride(ir, view, i)};
        access.layout = intern_layout(ir->module->context, axes, view->rank);
    }
    if (element_count(&shape) == 0) {
        access.buffer = buffer->size ? NONE : view->buffer;
    } else if (!whole) {
        access.offset = (uint64_t)view_offset(ir, view);
        access.dynamic_offset = dynamic_offset_of(ir, view);
        locate_access(ir->module, &access);
    }
    return access;
}

void add_access(struct ir_builder *ir, const struct view *view, unsigned mode,
                const struct location *location)
{
    bool keeps_rest =
        mode == WRITES && (view->redrawn ? analysed_view(view).partial_axes : view->partial_axes);
    mode |= keeps_rest ? READS : 0;
    if (ir->on_access)
        ir->on_access(ir, view, mode, location);
    struct op *op = current_op(ir);
    struct access access = access_of_view(ir, view);
    access.mode = (uint8_t)mode;
    access.skips = keeps_rest;
    note_exact_box(ir, view, &access);
    access.argument = op->kind == OPAQUE_OP ? GKP_NO_INDEX : (uint16_t)(op->arguments.count - 1);
    access.location = ir->inlined_calls ? with_calls(ir, location) : location;
    append_access(ir->module, op, access);

    struct buffer *buffer = buffer_of(ir, view);
    uint32_t size = gk_types[view_type(ir, view)].size;
    buffer->is_blank &= !is_whole(ir, view) || !(mode & WRITES);
    raise_alignment(ir, view, size);
    ir->module->has_reshaped_views |= view->is_reshaped;
    int passes = ((mode & READS) != 0) + ((mode & WRITES) != 0);
    struct shape shape = view_shape(view);
    op->bytes += (varying_axes(&shape) ? (double)element_count(&shape) * planned_share(&shape)
                                       : (double)count_elements(ir->module, &access)) *
                 size * passes;
}

void add_tensor_argument(struct ir_builder *ir, const struct view *view, unsigned mode,
                         const struct location *location)
{
    struct op *op = current_op(ir);
    PUSH(ir->module->arguments,
         (struct argument){op->accesses.count, view_type(ir, view), true, GKP_NO_INDEX});
    op->arguments.count++;
    add_access(ir, view, mode, location);
}

void add_null_argument(struct ir_builder *ir, gkrt_type type, unsigned mode,
                       const struct location *location)
{
    uint32_t layout = intern_layout(ir->module->context, &(struct axis){0, 1}, 1);
    struct access access = {NONE, layout, NONE, NONE, .rank = 1, .location = location};
    append_tensor_argument(ir->module, current_op(ir), access, type, mode);
}

void add_value_argument(struct ir_builder *ir, gkrt_type type, uint32_t expression)
{
    append_value_argument(ir->module, current_op(ir), expression, type);
}

/* The plan's own copies and fills know only the lengths of whole buffers, and the host must work
 * those out wherever the view is. */
static bool needs_kernel_to_move(struct ir_builder *ir, const struct view *view)
{
    return view_varies(view) || view->redrawn ||
           (buffer_of(ir, view)->padded && dynamic_offset_of(ir, view) != NONE);
}

/* `value` is a load of `from`, or a number. */
static struct op *emit_varying_move(struct ir_builder *ir, const char *name, const struct view *to,
                                    struct node value, const struct view *from,
                                    const struct location *location, const struct location *source)
{
    gkrt_type type = view_type(ir, to);
    struct node nodes[] = {
        value, {OP_STORE, working_type(type), 1, .bits = type, .map = view_map(ir, to)}};
    nodes[0].type = working_type(type);
    nodes[0].bits = type;
    struct loop_nest nest = {view_shape(to), .nodes = {nodes, COUNT_OF(nodes), COUNT_OF(nodes)}};
    drop_unit_axes(&nest);
    struct op *op = begin_op(ir, KERNEL_OP, name, location);
    op->expression = new_array_op(ir->module, &nest, ir->statement);
    add_access(ir, to, WRITES, location);
    if (from)
        add_access(ir, from, READS, source);
    return op;
}

struct op *emit_copy(struct ir_builder *ir, const struct view *to, const struct view *from,
                     const struct location *location, const struct location *source)
{
    if (needs_kernel_to_move(ir, to) || needs_kernel_to_move(ir, from)) {
        struct shape shape = view_shape(to);
        return element_count(&shape) == 0
                   ? emit_fill(ir, to, integer_expression(ir->module, 0), location)
                   : emit_varying_move(
                         ir, "copy", to,
                         (struct node){OP_LOAD, .source = 1, .map = view_map(ir, from)}, from,
                         location, source);
    }
    struct op *op = begin_op(ir, COPY_OP, "copy", location);
    add_tensor_argument(ir, to, WRITES, location);
    add_tensor_argument(ir, from, READS, source);
    return op;
}

struct op *emit_fill(struct ir_builder *ir, const struct view *to, uint32_t value,
                     const struct location *location)
{
    struct shape shape = view_shape(to);
    if (needs_kernel_to_move(ir, to) && element_count(&shape) > 0)
        return emit_varying_move(ir, "fill", to, (struct node){OP_VALUE, .source = value}, NULL,
                                 location, NULL);
    struct op *op = begin_op(ir, FILL_OP, "fill", location);
    add_tensor_argument(ir, to, WRITES, location);
    add_value_argument(ir, view_type(ir, to), value);
    return op;
}

unsigned block_depth(const struct ir_builder *ir)
{
    unsigned depth = 0;
    for (uint32_t block = ir->block; block != NONE; block = ir->module->blocks.items[block].parent)
        depth++;
    return depth;
}

void begin_entry(struct ir_builder *ir, const char *name)
{
    ir->block = (uint32_t)ir->module->blocks.count;
    /* It may use the views that the top level has declared so far. */
    const struct requirement *shared = ir->block ? ir->module->blocks.items->requirements : NULL;
    PUSH(ir->module->blocks,
         (struct block){name, NONE, .entry = ir->block, .requirements = shared});
}

uint32_t begin_body(struct ir_builder *ir, const struct location *location)
{
    if (block_depth(ir) > GKP_MAX_NESTING) {
        report_error(ir->diagnostics, location,
                     "run-time loops and branches are nested more than %d deep", GKP_MAX_NESTING);
        return NONE;
    }
    struct block body = {current_block(ir)->name, ir->block, .entry = current_block(ir)->entry};
    PUSH(ir->module->blocks, body);
    return ir->block = (uint32_t)ir->module->blocks.count - 1;
}

void end_body(struct ir_builder *ir)
{
    ir->block = current_block(ir)->parent;
}

struct op *emit_control(struct ir_builder *ir, enum op_kind kind, const char *name,
                        const struct location *location, const struct condition *c,
                        struct control control)
{
    struct module *module = ir->module;
    struct op *op = begin_op(ir, kind, name, location);
    add_value_argument(ir, GKRT_I64, c->count);
    if (c->has_test)
        add_tensor_argument(ir, &c->test, READS, c->location);
    else
        add_null_argument(ir, GKRT_U8, READS, op->location);
    if (kind == CHECK_OP) {
        add_null_argument(ir, GKRT_U8, WRITES | SCRATCH, op->location);
    } else {
        /* The frame is the memory of the bodies. Its size is known once they are scheduled. */
        struct view frame = new_temporary(ir, pool_format(ir->pool, "%s.frame", name), location,
                                          GKRT_U8, &(struct shape){1, .extents = {1}});
        add_tensor_argument(ir, &frame, WRITES | SCRATCH, location);
    }
    control.flags |= c->negated ? IS_NEGATED : 0;
    op->control = (uint32_t)module->controls.count;
    op->bytes = 0;
    PUSH(module->controls, control);

    return op;
}

struct op *emit_check(struct ir_builder *ir, struct condition c, const struct location *location,
                      const char *message)
{
    if (ir->before_check && !ir->before_check(ir, &c, location))
        return NULL;
    struct control control = {{NONE, NONE}, .variable = NONE, .message = message};
    struct op *op = emit_control(ir, CHECK_OP, "check", location, &c, control);
    op->effect = op->guards = true;
    return op;
}

bool emit_added_check(struct ir_builder *ir, size_t first, const struct condition *c,
                      const struct location *location, const char *message, enum op_role role)
{
    size_t end_of_test = count_ops(ir);
    struct op *check = emit_check(ir, *c, location, message);
    if (!check)
        return false;
    check->implied = true;
    struct op *ops = current_block(ir)->ops.items;
    for (size_t i = first; ops + i < check; i++)
        if (i < end_of_test ? !ops[i].expression || ops[i].role != ORDINARY
                            : ops[i].kind != BRANCH_OP)
            return true;
    for (struct op *op = ops + first; op <= check; op++)
        op->role = role;
    return true;
}
