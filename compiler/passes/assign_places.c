/* Gives a place to each op, access and tensor, by simple rules and with no search. Kernels run
 * where the source says, and tensors, copies and fills follow the kernels. Any choice is correct,
 * since coherence.c then adds the copies that it needs. */
#include "compiler/passes/placement.h"

enum { NOWHERE = UINT8_MAX, SEVERAL = UINT8_MAX - 1 };

static bool is_call(const struct op *op)
{
    return op->kind <= KERNEL_OP;
}

static uint8_t *new_places(const struct module *module)
{
    return memset(allocate(module->buffers.count, 1), NOWHERE, module->buffers.count);
}

/* State and constants with no stated home live where all their kernels run, if that is one
 * place. */
static void place_calls_and_tensors(struct module *module)
{
    uint8_t *users = new_places(module);
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (is_call(op) && is_called_on_host(op)) {
                op->place = GKP_ON_HOST;
                op->launch = NONE;
            }
            if (!is_call(op) && !(op->is_placed && op->control == NONE))
                continue;
            EACH_ACCESS(a, module, op)
                if (a->buffer != NONE)
                    users[a->buffer] = users[a->buffer] == NOWHERE || users[a->buffer] == op->place
                                           ? op->place
                                           : SEVERAL;
        }
    for (size_t i = 0; i < module->buffers.count; i++) {
        struct buffer *b = &module->buffers.items[i];
        if (!b->has_home && !b->is_global && b->size > 0 && users[i] < SEVERAL &&
            (b->kind == GKRT_KIND_STATE || b->kind == GKRT_KIND_CONST))
            b->place = users[i];
    }
    free(users);
}

/* A copy or a fill runs at its target's stated home, or else where the target is used next. The
 * scan goes backwards, and `next` has that place by buffer. */
static void place_copies_and_fills(struct module *module, uint32_t block, uint8_t *next)
{
    for (size_t i = module->blocks.items[block].ops.count; i-- > 0;) {
        struct op *op = &module->blocks.items[block].ops.items[i];
        EACH_BODY(body, module, op)
            place_copies_and_fills(module, *body, next);
        uint32_t target =
            op->kind == COPY_OP || op->kind == FILL_OP ? op_access(module, op, 0)->buffer : NONE;
        if (op->control != NONE) {
            op->place = 0;
        } else if (target != NONE && !op->is_placed) {
            bool stays_home =
                module->buffers.items[target].has_home && !(op->implied && op->kind == FILL_OP);
            op->place =
                next[target] == NOWHERE || stays_home ? home_of(module, target) : next[target];
        }
        for (uint32_t k = 0; k < op->accesses.count; k++) {
            struct access *access = edit_access(module, op, k);
            access->place = op->place;
            if (access->buffer != NONE && op->control == NONE)
                next[access->buffer] = op->place;
        }
    }
}

/* Whether the access is dense in row-major order, and is its argument's only one. */
static bool is_contiguous_argument(const struct module *module, const struct op *op,
                                   const struct access *access)
{
    const struct axis *axes = layout_axes(module, access->layout);
    uint64_t dense = 1;
    bool holds = touches(access);
    for (uint32_t axis = access->rank; axis-- > 0; dense *= axes[axis].extent)
        holds &= axes[axis].extent == 1 || axes[axis].stride == dense;
    EACH_ACCESS(other, module, op)
        holds &= other == access || other->argument != access->argument;
    return holds;
}

/* A replica for a view with a dynamic offset would have to hold all that the view may cover. So if
 * its home is in another place, only the view itself is copied, through a staging buffer. */
static bool needs_staging(const struct module *module, const struct op *op,
                          const struct access *access)
{
    const struct buffer *b =
        holds_data(module, access) ? &module->buffers.items[access->buffer] : NULL;
    return b && !b->padded && op->kind == KERNEL_OP && access->dynamic_offset != NONE &&
           (b->kind != KIND_TEMP || b->has_home) && !is_clonable_constant(b) &&
           home_of(module, access->buffer) != op->place &&
           is_contiguous_argument(module, op, access);
}

static struct access new_staging_buffer(struct module *module, uint32_t block, struct access view)
{
    struct shape shape = {.rank = view.rank};
    for (uint32_t i = 0; i < view.rank; i++)
        shape.extents[i] = (int64_t)layout_axes(module, view.layout)[i].extent;
    view.buffer =
        add_temporary_like(module, view.buffer, access_type(module, &view), &shape, 0, block);
    view.layout = module->buffers.items[view.buffer].layout;
    view.box = view.dynamic_offset = NONE;
    view.uncertain = view.is_scattered = false;
    view.offset = 0;
    return view;
}

static void stage_dynamic_views(struct module *module, uint32_t number)
{
    struct block *block = &module->blocks.items[number];
    op_list made = {0}, after = {0};
    EACH(op, block->ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            if (!needs_staging(module, op, op_access(module, op, i)))
                continue;
            struct access view = *op_access(module, op, i),
                          staging = new_staging_buffer(module, number, view);
            *edit_access(module, op, i) = staging;
            view.place = home_of(module, view.buffer);
            if (view.mode & READS)
                PUSH(made, new_copy(module, op->location, staging, view));
            if (view.mode & WRITES)
                PUSH(after, new_copy(module, op->location, view, staging));
        }
        PUSH(made, *op);
        APPEND(made, after.items, after.count);
        after.count = 0;
    }
    free(after.items);
    replace_ops(block, made);
}

static bool leaves_first_device(const struct module *module, const struct op *op)
{
    bool leaves = op->place > 0;
    EACH_BODY(body, module, op)
        EACH(inner, module->blocks.items[*body].ops)
            leaves = leaves || leaves_first_device(module, inner);
    return leaves;
}

/* The source of a copy, and a test that the host makes, are read where their buffer was last
 * written. */
static void place_sources(struct module *module, uint32_t block, uint8_t *last)
{
    EACH(op, module->blocks.items[block].ops) {
        op->by_host |= has_bodies(op) && leaves_first_device(module, op);
        struct access *source = op->kind == COPY_OP             ? edit_access(module, op, 1)
                                : has_bodies(op) && op->by_host ? edit_access(module, op, 0)
                                                                : NULL;
        if (source && holds_data(module, source) &&
            !is_clonable_constant(&module->buffers.items[source->buffer]) &&
            (op->kind != COPY_OP || is_transferable(module, op_access(module, op, 0), source)))
            source->place = last[source->buffer] == NOWHERE ? home_of(module, source->buffer)
                                                            : last[source->buffer];
        EACH_BODY(body, module, op)
            place_sources(module, *body, last);
        EACH_ACCESS(access, module, op)
            if (writes_buffer(access))
                last[access->buffer] = op->place;
    }
}

/* Resets the items of `places` that the block has used. */
static void forget_places(const struct module *module, uint32_t block, uint8_t *places)
{
    EACH(op, module->blocks.items[block].ops) {
        EACH_ACCESS(access, module, op)
            if (access->buffer != NONE)
                places[access->buffer] = NOWHERE;
        EACH_BODY(body, module, op)
            forget_places(module, *body, places);
    }
}

static void place_in_entries(struct module *module,
                             void (*assign_place)(struct module *, uint32_t block, uint8_t *places))
{
    uint8_t *places = new_places(module);
    for (uint32_t entry = 0; entry < module->entry_count; entry++) {
        assign_place(module, entry, places);
        forget_places(module, entry, places);
    }
    free(places);
}

void assign_places(struct module *module)
{
    place_calls_and_tensors(module);
    place_in_entries(module, place_copies_and_fills);
    for (uint32_t block = 0; block < module->blocks.count; block++)
        stage_dynamic_views(module, block);
    place_in_entries(module, place_sources);
}
