/* Decides where things are. Kernels run where the source says; the rest follows them. */
#include "compiler/passes/placement.h"

enum { NOWHERE = UINT8_MAX, SEVERAL = UINT8_MAX - 1 };

static bool is_call(const struct op *op)
{
    return op->tag <= GKP_KERNEL;
}

static uint8_t *new_locations(const struct graph *graph)
{
    return memset(allocate(graph->buffers.count, 1), NOWHERE, graph->buffers.count);
}

/* State and constants live where all their kernels run, if that is one location. */
static void locate_calls_and_tensors(struct graph *graph)
{
    uint8_t *users = new_locations(graph);
    EACH(block, graph->blocks)
        EACH(op, block->ops) {
            if (is_call(op) && is_called_on_host(op)) {
                op->location = GKP_ON_HOST;
                op->launch = NONE;
            }
            for (uint32_t i = 0;
                 (is_call(op) || (op->is_placed && op->control == NONE)) && i < op->accesses.count;
                 i++) {
                uint32_t buffer = op_access(graph, op, i)->buffer;
                if (buffer != NONE)
                    users[buffer] = users[buffer] == NOWHERE || users[buffer] == op->location
                                        ? op->location
                                        : SEVERAL;
            }
        }
    for (size_t i = 0; i < graph->buffers.count; i++) {
        struct buffer *b = &graph->buffers.items[i];
        if (!b->has_home && b->size > 0 && users[i] < SEVERAL &&
            (b->kind == GKRT_KIND_STATE || b->kind == GKRT_KIND_CONST))
            b->location = users[i];
    }
    free(users);
}

/* A copy or a fill goes to its target's home, or else to where the target is needed next. */
static void locate_moves(struct graph *graph, uint32_t block, uint8_t *next)
{
    for (size_t i = graph->blocks.items[block].ops.count; i-- > 0;) {
        struct op *op = &graph->blocks.items[block].ops.items[i];
        EACH_BODY(body, graph, op)
            locate_moves(graph, *body, next);
        uint32_t target =
            op->tag == GKP_COPY || op->tag == GKP_FILL ? op_access(graph, op, 0)->buffer : NONE;
        if (op->control != NONE) {
            op->location = 0;
        } else if (target != NONE && !op->is_placed) {
            bool stays_home =
                graph->buffers.items[target].has_home && !(op->implied && op->tag == GKP_FILL);
            op->location =
                next[target] == NOWHERE || stays_home ? home_of(graph, target) : next[target];
        }
        for (uint32_t k = 0; k < op->accesses.count; k++) {
            struct access *access = edit_access(graph, op, k);
            access->location = op->location;
            if (access->buffer != NONE && op->control == NONE)
                next[access->buffer] = op->location;
        }
    }
}

static bool is_lone_and_dense(const struct graph *graph, const struct op *op,
                              const struct access *access)
{
    uint64_t dense = 1;
    bool holds = touches(access);
    for (uint32_t axis = access->rank; axis-- > 0;
         dense *= graph->axes.items[access->layout + axis].extent)
        holds &= graph->axes.items[access->layout + axis].extent == 1 ||
                 graph->axes.items[access->layout + axis].stride == dense;
    for (uint32_t i = 0; i < op->accesses.count; i++)
        holds &= op_access(graph, op, i) == access ||
                 op_access(graph, op, i)->argument != access->argument;
    return holds;
}

/* A view that moves would need all that it may be, so only the view itself is fetched from a far
 * home. */
static bool wants_stand_in(const struct graph *graph, const struct op *op,
                           const struct access *access)
{
    const struct buffer *b =
        holds_data(graph, access) ? &graph->buffers.items[access->buffer] : NULL;
    return b && op->tag == GKP_KERNEL && access->shift != NONE &&
           (b->kind != KIND_TEMP || b->has_home) && !is_replicated(b) &&
           home_of(graph, access->buffer) != op->location && is_lone_and_dense(graph, op, access);
}

static struct access make_stand_in(struct graph *graph, uint32_t block, struct access view)
{
    struct buffer original = graph->buffers.items[view.buffer];
    struct shape shape = {.rank = view.rank};
    for (uint32_t i = 0; i < view.rank; i++)
        shape.extents[i] = (int64_t)graph->axes.items[view.layout + i].extent;
    view.buffer = add_buffer(
        graph,
        (struct buffer){original.name, original.place, KIND_TEMP, original.type, .block = block},
        &shape);
    graph->buffers.items[view.buffer].alignment = original.alignment;
    view.layout = graph->buffers.items[view.buffer].layout;
    view.box = view.shift = NONE;
    view.uncertain = false;
    view.offset = 0;
    return view;
}

static void add_stand_ins(struct graph *graph, uint32_t number)
{
    struct block *block = &graph->blocks.items[number], made = {0}, after = {0};
    EACH(op, block->ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            if (!wants_stand_in(graph, op, op_access(graph, op, i)))
                continue;
            struct access view = *op_access(graph, op, i),
                          stand_in = make_stand_in(graph, number, view);
            *edit_access(graph, op, i) = stand_in;
            view.location = home_of(graph, view.buffer);
            if (view.mode & GKP_READ)
                PUSH(made.ops, new_copy(graph, op, stand_in, view));
            if (view.mode & GKP_WRITE)
                PUSH(after.ops, new_copy(graph, op, view, stand_in));
        }
        PUSH(made.ops, *op);
        APPEND(made.ops, after.ops.items, after.ops.count);
        after.ops.count = 0;
    }
    free(after.ops.items);
    free(block->ops.items);
    block->ops = made.ops;
}

static bool leaves_first_device(const struct graph *graph, const struct op *op)
{
    bool leaves = op->location > 0;
    EACH_BODY(body, graph, op)
        EACH(inner, graph->blocks.items[*body].ops)
            leaves = leaves || leaves_first_device(graph, inner);
    return leaves;
}

/* A copy, and a test that the host makes, read from wherever their buffer was last written. */
static void locate_sources(struct graph *graph, uint32_t block, uint8_t *last)
{
    EACH(op, graph->blocks.items[block].ops) {
        op->by_host |= has_bodies(op) && leaves_first_device(graph, op);
        struct access *source = op->tag == GKP_COPY             ? edit_access(graph, op, 1)
                                : has_bodies(op) && op->by_host ? edit_access(graph, op, 0)
                                                                : NULL;
        if (source && holds_data(graph, source) &&
            !is_replicated(&graph->buffers.items[source->buffer]) &&
            (op->tag != GKP_COPY || is_transferable(graph, op_access(graph, op, 0), source)))
            source->location = last[source->buffer] == NOWHERE ? home_of(graph, source->buffer)
                                                               : last[source->buffer];
        EACH_BODY(body, graph, op)
            locate_sources(graph, *body, last);
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (op_access(graph, op, i)->buffer != NONE &&
                (op_access(graph, op, i)->mode & GKP_WRITE))
                last[op_access(graph, op, i)->buffer] = op->location;
    }
}

/* Makes a table of locations as new, after one entry has used it. */
static void forget_locations(const struct graph *graph, uint32_t block, uint8_t *locations)
{
    EACH(op, graph->blocks.items[block].ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (op_access(graph, op, i)->buffer != NONE)
                locations[op_access(graph, op, i)->buffer] = NOWHERE;
        EACH_BODY(body, graph, op)
            forget_locations(graph, *body, locations);
    }
}

static void locate_in_entries(struct graph *graph,
                              void (*locate)(struct graph *, uint32_t block, uint8_t *locations))
{
    uint8_t *locations = new_locations(graph);
    for (uint32_t entry = 0; entry < graph->entry_count; entry++) {
        locate(graph, entry, locations);
        forget_locations(graph, entry, locations);
    }
    free(locations);
}

void locate_all(struct graph *graph)
{
    locate_calls_and_tensors(graph);
    locate_in_entries(graph, locate_moves);
    for (uint32_t block = 0; block < graph->blocks.count; block++)
        add_stand_ins(graph, block);
    locate_in_entries(graph, locate_sources);
}
