/* Gives a buffer memory at each location that uses it. Kernels have been told its strides, so a
 * mirror keeps all its axes but the first, of which it has only a stretch. Stretches that no access
 * joins are mirrors of their own, so a large tensor can pass through a small arena. */
#include "compiler/base/sort.h"
#include "compiler/passes/placement.h"

struct use {
    uint32_t access;
    bool is_transferred;
    struct stretch rows;
};

struct mirrorer {
    struct graph *graph;
    mirror_list *mirrors;
    uint32_t entry;
    VECTOR(struct use) uses;
    uint32_t *newest_replica; /* by tensor: one more than its place in `replicas`, or 0 */
    pair_list replicas;       /* the same for the tensor's one before, and a buffer */
};

static uint32_t leading_axis(const struct graph *graph, const struct buffer *b)
{
    uint32_t axis = 0;
    while (axis + 1 < b->rank && graph->axes.items[b->layout + axis].extent == 1)
        axis++;
    return axis;
}

/* It begins where the buffer's alignment holds again. */
static struct stretch stretch_of_access(const struct graph *graph, const struct access *access)
{
    const struct buffer *b = &graph->buffers.items[access->buffer];
    int64_t whole[2 * GKRT_MAX_RANK];
    if (whole_box(graph, access->buffer, whole) == 0)
        return (struct stretch){0, 0, 1};
    size_t axis = leading_axis(graph, b);
    uint64_t row = graph->axes.items[b->layout + axis].stride * gk_types[b->type].size;
    int64_t step = (int64_t)MAX(b->alignment / (row & -row), 1);
    const int64_t *box = access_box(graph, access, whole);
    return (struct stretch){(uint32_t)axis, box[2 * axis] - box[2 * axis] % step,
                            box[2 * axis + 1]};
}

struct stretch stretch_of_uses(const struct graph *graph, const struct op *op, uint32_t buffer)
{
    struct stretch all = {.first = INT64_MAX};
    for (uint32_t i = 0; i < op->accesses.count; i++) {
        if (op_access(graph, op, i)->buffer != buffer)
            continue;
        struct stretch own = stretch_of_access(graph, op_access(graph, op, i));
        all = (struct stretch){own.axis, MIN(all.first, own.first), MAX(all.end, own.end)};
    }
    return all;
}

uint32_t add_stretch(struct graph *graph, uint32_t buffer, struct stretch rows, uint8_t location,
                     uint32_t block)
{
    struct buffer original = graph->buffers.items[buffer];
    struct shape shape = buffer_shape(graph, buffer);
    shape.extents[rows.axis] = rows.end - rows.first;
    uint32_t made = add_buffer(graph,
                               (struct buffer){original.name, original.place, KIND_TEMP,
                                               original.type, .location = location, .block = block},
                               &shape);
    graph->buffers.items[made].alignment = original.alignment;
    return made;
}

static struct use use_of(const struct graph *graph, const struct op *op, uint32_t i)
{
    return (struct use){op->accesses.first + i, op->stream_class != GKP_COMPUTE_STREAM,
                        stretch_of_access(graph, op_access(graph, op, i))};
}

void redirect_access(struct graph *graph, struct access *access, uint32_t buffer,
                     struct stretch rows)
{
    int64_t box[2 * GKRT_MAX_RANK], whole[2 * GKRT_MAX_RANK];
    size_t rank = whole_box(graph, access->buffer, whole);
    memcpy(box, access_box(graph, access, whole), 2 * rank * sizeof *box);
    whole_box(graph, access->buffer = buffer, whole);
    if (rank == 0)
        return;
    box[2 * (size_t)rows.axis] -= rows.first;
    box[2 * (size_t)rows.axis + 1] -= rows.first;
    access->offset -= (uint64_t)rows.first *
                      graph->axes.items[graph->buffers.items[buffer].layout + rows.axis].stride;
    access->box = access->shift == NONE && memcmp(box, whole, 2 * rank * sizeof *box) == 0
                      ? NONE
                      : (uint32_t)graph->edges.count;
    APPEND(graph->edges, box, access->box == NONE ? 0 : 2 * rank);
}

/* Copy engines need the host's memory to be pinned. */
static void pin_if(bool is_transferred, struct buffer *b)
{
    b->location = is_transferred && b->location == GKP_ON_HOST ? GKP_PINNED : b->location;
}

static void add_mirror(struct mirrorer *m, uint32_t family, const struct keyed *first,
                       const struct keyed *end, struct use all)
{
    struct graph *graph = m->graph;
    struct buffer original = graph->buffers.items[family];
    uint8_t location = graph->accesses.items[all.access].location;
    uint32_t buffer = add_stretch(graph, family, all.rows, location,
                                  original.kind == KIND_TEMP ? original.block : m->entry);
    pin_if(all.is_transferred, &graph->buffers.items[buffer]);
    PUSH(*m->mirrors,
         (struct mirror){m->entry, family, buffer, all.rows.axis, (uint64_t)all.rows.first});
    for (; first < end; first++)
        redirect_access(graph, &graph->accesses.items[m->uses.items[first->item].access], buffer,
                        all.rows);
}

static uint32_t replica_at(struct mirrorer *m, uint32_t constant, uint8_t location)
{
    struct buffer replica = m->graph->buffers.items[constant];
    uint32_t *newest = &m->newest_replica[replica.tensor];
    for (uint32_t link = *newest; link; link = m->replicas.items[link - 1].row)
        if (m->graph->buffers.items[m->replicas.items[link - 1].item].location == location)
            return m->replicas.items[link - 1].item;
    replica.is_replica = true;
    replica.location = location;
    PUSH(m->replicas, (struct pair){*newest, (uint32_t)m->graph->buffers.count});
    *newest = (uint32_t)m->replicas.count;
    PUSH(m->graph->buffers, replica);
    return (uint32_t)m->graph->buffers.count - 1;
}

/* The uses of one buffer at one location, by their starts. `is_alone` if there is no other. */
static void settle_location(struct mirrorer *m, uint32_t buffer, const struct keyed *first,
                            const struct keyed *last, bool is_alone)
{
    struct graph *graph = m->graph;
    struct buffer *b = &graph->buffers.items[buffer];
    uint8_t location = graph->accesses.items[m->uses.items[first->item].access].location;
    if (b->kind == KIND_TEMP && is_alone && home_of(graph, buffer) != location)
        b->location = location;
    if ((b->kind != KIND_TEMP || is_alone) && home_of(graph, buffer) == location) {
        for (; first < last; first++)
            pin_if(m->uses.items[first->item].is_transferred, b);
    } else if (is_replicated(b)) {
        for (uint32_t replica = replica_at(m, buffer, location); first < last; first++)
            graph->accesses.items[m->uses.items[first->item].access].buffer = replica;
    }
    for (const struct keyed *end = first; first < last; first = end) {
        struct use all = m->uses.items[first->item];
        for (; end < last && m->uses.items[end->item].rows.first < all.rows.end; end++) {
            all.rows.end = MAX(all.rows.end, m->uses.items[end->item].rows.end);
            all.is_transferred |= m->uses.items[end->item].is_transferred;
        }
        add_mirror(m, buffer, first, end, all);
    }
}

static void settle_buffer(struct mirrorer *m, const struct keyed *first, const struct keyed *last)
{
    uint32_t buffer = (uint32_t)(first->key >> 8);
    size_t before = m->mirrors->count;
    bool is_alone = first->key == last[-1].key;
    for (const struct keyed *end = first; first < last; first = end) {
        while (end < last && end->key == first->key)
            end++;
        settle_location(m, buffer, first, end, is_alone);
    }
    const struct buffer *b = &m->graph->buffers.items[buffer];
    if (m->mirrors->count > before && b->kind != KIND_TEMP)
        PUSH(*m->mirrors, (struct mirror){m->entry, buffer, buffer, leading_axis(m->graph, b), 0});
}

static void list_uses(struct mirrorer *m, uint32_t block)
{
    EACH(op, m->graph->blocks.items[block].ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (holds_data(m->graph, op_access(m->graph, op, i)))
                PUSH(m->uses, use_of(m->graph, op, i));
        EACH_BODY(body, m->graph, op)
            list_uses(m, *body);
    }
}

static void settle_entry(struct mirrorer *m)
{
    struct graph *graph = m->graph;
    m->uses.count = 0;
    list_uses(m, m->entry);
    struct keyed *sorted = NEW_ARRAY(struct keyed, m->uses.count), *last = sorted + m->uses.count;
    for (uint32_t i = 0; i < m->uses.count; i++)
        sorted[i] = (struct keyed){(uint64_t)m->uses.items[i].rows.first, i};
    sort_keyed(sorted, m->uses.count);
    for (struct keyed *use = sorted; use < last; use++) {
        const struct access *access = &graph->accesses.items[m->uses.items[use->item].access];
        use->key = (uint64_t)access->buffer << 8 | access->location;
    }
    sort_keyed(sorted, m->uses.count);
    for (struct keyed *first = sorted, *end = first; first < last; first = end) {
        while (end < last && end->key >> 8 == first->key >> 8)
            end++;
        settle_buffer(m, first, end);
    }
    free(sorted);
}

static void add_frames(struct graph *graph, struct op *op, uint32_t locations)
{
    struct op before = *op;
    op->accesses.first = (uint32_t)graph->accesses.count;
    op->arguments.first = (uint32_t)graph->arguments.count;
    RESERVE(graph->accesses, before.accesses.count);
    RESERVE(graph->arguments, before.arguments.count);
    APPEND(graph->accesses, op_access(graph, &before, 0), before.accesses.count);
    APPEND(graph->arguments, graph->arguments.items + before.arguments.first,
           before.arguments.count);
    for (unsigned location = 1; location < GKP_PLACE_COUNT; location++) {
        if (!(locations >> location & 1))
            continue;
        struct access access = *op_access(graph, op, 1);
        struct buffer frame = graph->buffers.items[access.buffer];
        frame.location = (uint8_t)location;
        access.buffer = add_buffer(graph, frame, &(struct shape){1, {1}});
        access.argument = (uint16_t)op->arguments.count++;
        PUSH(graph->arguments,
             (struct gkp_argument){op->accesses.count++, GKRT_U8, true, GKP_NO_INDEX});
        PUSH(graph->accesses, access);
    }
}

void frame_bodies(struct graph *graph)
{
    uint32_t *locations = NEW_ARRAY(uint32_t, graph->blocks.count);
    for (size_t block = graph->blocks.count; block-- > 0;)
        EACH(op, graph->blocks.items[block].ops) {
            uint32_t inner = 0;
            EACH_BODY(body, graph, op) {
                inner |= locations[*body];
                EACH(other, graph->blocks.items[*body].ops)
                    op->by_host |= other->by_host || other->location > 0 || other->stream_class;
            }
            for (uint32_t i = 1; has_bodies(op) && i < op->accesses.count; i++)
                inner &= ~(1U << graph->buffers.items[op_access(graph, op, i)->buffer].location);
            if (inner > 1)
                add_frames(graph, op, inner);
            for (uint32_t i = 0; i < op->accesses.count; i++) {
                const struct access *access = op_access(graph, op, i);
                const struct buffer *b =
                    holds_data(graph, access) ? &graph->buffers.items[access->buffer] : NULL;
                if (b && b->kind == KIND_TEMP)
                    locations[b->block] |= 1U << b->location;
            }
        }
    free(locations);
}

static int compare_mirrors(const void *left, const void *right, void *context)
{
    const struct mirror *a = left, *b = right;
    const struct buffer *buffers = ((const struct graph *)context)->buffers.items;
    const uint64_t keys[][2] = {{a->entry, b->entry},
                                {a->family, b->family},
                                {buffers[a->buffer].location, buffers[b->buffer].location},
                                {a->first, b->first}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void make_mirrors(struct graph *graph, mirror_list *mirrors)
{
    struct mirrorer m = {graph, mirrors,
                         .newest_replica = NEW_ARRAY(uint32_t, graph->tensor_count)};
    for (; m.entry < graph->entry_count; m.entry++)
        settle_entry(&m);
    if (mirrors->count > 0)
        qsort_r(mirrors->items, mirrors->count, sizeof *mirrors->items, compare_mirrors, graph);
    frame_bodies(graph);
    free(m.uses.items);
    free(m.newest_replica);
    free(m.replicas.items);
}
