/* Gives a buffer memory in each place that uses it, after the coherence copies have been added.
 * Afterwards every access uses a buffer in its own place. Kernels have been given the buffer's
 * strides, so a replica has a range of its rows, with all the other axes whole. Ranges that do not
 * overlap become separate replicas, so a large tensor can pass through a small arena. */
#include "compiler/base/sort.h"
#include "compiler/ir/box_tree.h"
#include "compiler/passes/placement.h"

struct use {
    uint32_t access;
    bool is_transferred;
    struct row_range rows;
};

struct replicator {
    struct module *module;
    uint32_t entry;
    VECTOR(struct use) uses;
    uint32_t *clones; /* by place and then tensor: a constant's clone there plus one, or 0 */
};

static uint32_t leading_axis(const struct module *module, const struct buffer *b)
{
    uint32_t axis = 0;
    while (axis + 1 < b->rank && layout_axes(module, b->layout)[axis].extent == 1)
        axis++;
    return axis;
}

/* The first row is rounded down to one at which the buffer's alignment holds. */
static struct row_range rows_of_access(const struct module *module, const struct access *access)
{
    const struct buffer *b = &module->buffers.items[access->buffer];
    int64_t whole[MAX_COORDS];
    if (whole_box(module, access->buffer, whole) == 0)
        return (struct row_range){0, 0, 1};
    size_t axis = leading_axis(module, b);
    if (b->padded) /* the runtime cannot work out the lengths of a part */
        return (struct row_range){(uint32_t)axis, 0, whole[2 * axis + 1]};
    uint64_t row = layout_axes(module, b->layout)[axis].stride * gk_types[b->type].size;
    int64_t step = (int64_t)MAX(b->alignment / (row & -row), 1);
    const int64_t *box = access_box(module, access, whole);
    return (struct row_range){(uint32_t)axis, box[2 * axis] - box[2 * axis] % step,
                              box[2 * axis + 1]};
}

struct row_range rows_used_by(const struct module *module, const struct op *op, uint32_t buffer)
{
    struct row_range all = {.first = INT64_MAX};
    EACH_ACCESS(access, module, op) {
        if (access->buffer != buffer)
            continue;
        struct row_range own = rows_of_access(module, access);
        all = (struct row_range){own.axis, MIN(all.first, own.first), MAX(all.end, own.end)};
    }
    return all;
}

uint32_t add_buffer_for_rows(struct module *module, uint32_t buffer, struct row_range rows,
                             uint8_t place, uint32_t block)
{
    struct shape shape = tensor_shape(module, buffer);
    shape.extents[rows.axis] = rows.end - rows.first;
    return add_temporary_like(module, buffer, module->buffers.items[buffer].type, &shape, place,
                              block);
}

void redirect_access(struct module *module, struct access *access, uint32_t buffer,
                     struct row_range rows)
{
    int64_t box[MAX_COORDS], whole[MAX_COORDS];
    size_t rank = whole_box(module, access->buffer, whole);
    memcpy(box, access_box(module, access, whole), 2 * rank * sizeof *box);
    whole_box(module, access->buffer = buffer, whole);
    if (rank == 0)
        return;
    box[2 * (size_t)rows.axis] -= rows.first;
    box[2 * (size_t)rows.axis + 1] -= rows.first;
    const struct buffer *b = &module->buffers.items[buffer];
    uint64_t row = layout_axes(module, b->layout)[rows.axis].stride * gk_types[b->type].size;
    access->offset -= (uint64_t)rows.first * row / gk_types[access_type(module, access)].size;
    access->box = !access->uncertain && memcmp(box, whole, 2 * rank * sizeof *box) == 0
                      ? NONE
                      : (uint32_t)module->coords.count;
    APPEND(module->coords, box, access->box == NONE ? 0 : 2 * rank);
}

/* Copy engines need the host's memory to be pinned. */
static void pin_if(bool is_transferred, struct buffer *b)
{
    b->place = is_transferred && b->place == GKP_ON_HOST ? GKP_PINNED : b->place;
}

static void add_replica(struct replicator *r, uint32_t family, const struct keyed *first,
                        const struct keyed *end, struct use all)
{
    struct module *module = r->module;
    struct buffer original = module->buffers.items[family];
    uint8_t place = module->accesses.items[all.access].place;
    uint32_t buffer = add_buffer_for_rows(module, family, all.rows, place,
                                          original.kind == KIND_TEMP ? original.block : r->entry);
    pin_if(all.is_transferred, &module->buffers.items[buffer]);
    PUSH(r->module->replicas,
         (struct replica){r->entry, family, buffer, all.rows.axis, (uint64_t)all.rows.first});
    for (; first < end; first++)
        redirect_access(module, &module->accesses.items[r->uses.items[first->item].access], buffer,
                        all.rows);
}

static uint32_t clone_constant(struct replicator *r, uint32_t constant, uint8_t place)
{
    struct buffer clone = r->module->buffers.items[constant];
    uint32_t *known = &r->clones[(size_t)place * r->module->tensor_count + clone.tensor];
    if (!*known) {
        clone.is_constant_clone = true;
        clone.place = place;
        PUSH(r->module->buffers, clone);
        *known = (uint32_t)r->module->buffers.count;
    }
    return *known - 1;
}

/* Takes the uses of one buffer in one place, sorted by their first rows. They keep the buffer if
 * that is its home, use a clone if it is a constant, and otherwise get replicas. */
static void replicate_at_place(struct replicator *r, uint32_t buffer, const struct keyed *first,
                               const struct keyed *last, bool is_only_place)
{
    struct module *module = r->module;
    struct buffer *b = &module->buffers.items[buffer];
    uint8_t place = module->accesses.items[r->uses.items[first->item].access].place;
    if (b->kind == KIND_TEMP && is_only_place && home_of(module, buffer) != place)
        b->place = place;
    if ((b->kind != KIND_TEMP || is_only_place) && home_of(module, buffer) == place) {
        for (; first < last; first++)
            pin_if(r->uses.items[first->item].is_transferred, b);
    } else if (is_clonable_constant(b)) {
        for (uint32_t clone = clone_constant(r, buffer, place); first < last; first++)
            module->accesses.items[r->uses.items[first->item].access].buffer = clone;
    }
    for (const struct keyed *end = first; first < last; first = end) {
        struct use all = r->uses.items[first->item];
        for (; end < last && r->uses.items[end->item].rows.first < all.rows.end; end++) {
            all.rows.end = MAX(all.rows.end, r->uses.items[end->item].rows.end);
            all.is_transferred |= r->uses.items[end->item].is_transferred;
        }
        add_replica(r, buffer, first, end, all);
    }
}

static void replicate_buffer(struct replicator *r, const struct keyed *first,
                             const struct keyed *last)
{
    uint32_t buffer = (uint32_t)(first->key >> 8);
    size_t before = r->module->replicas.count;
    bool is_only_place = first->key == last[-1].key;
    for (const struct keyed *end = first; first < last; first = end) {
        while (end < last && end->key == first->key)
            end++;
        replicate_at_place(r, buffer, first, end, is_only_place);
    }
    const struct buffer *b = &r->module->buffers.items[buffer];
    if (r->module->replicas.count > before && b->kind != KIND_TEMP)
        PUSH(r->module->replicas,
             (struct replica){r->entry, buffer, buffer, leading_axis(r->module, b), 0});
}

static void list_uses(struct replicator *r, uint32_t block)
{
    EACH(op, r->module->blocks.items[block].ops) {
        EACH_ACCESS(access, r->module, op)
            if (holds_data(r->module, access))
                PUSH(r->uses, (struct use){(uint32_t)(access - r->module->accesses.items),
                                           op->stream_class != GKP_COMPUTE_STREAM,
                                           rows_of_access(r->module, access)});
        EACH_BODY(body, r->module, op)
            list_uses(r, *body);
    }
}

static void replicate_entry(struct replicator *r)
{
    struct module *module = r->module;
    r->uses.count = 0;
    list_uses(r, r->entry);
    struct keyed *sorted = NEW_ARRAY(struct keyed, r->uses.count), *last = sorted + r->uses.count;
    for (uint32_t i = 0; i < r->uses.count; i++)
        sorted[i] = (struct keyed){(uint64_t)r->uses.items[i].rows.first, i};
    sort_keyed(sorted, r->uses.count);
    for (struct keyed *use = sorted; use < last; use++) {
        const struct access *access = &module->accesses.items[r->uses.items[use->item].access];
        use->key = (uint64_t)access->buffer << 8 | access->place;
    }
    sort_keyed(sorted, r->uses.count);
    for (struct keyed *first = sorted, *end = first; first < last; first = end) {
        while (end < last && end->key >> 8 == first->key >> 8)
            end++;
        replicate_buffer(r, first, end);
    }
    free(sorted);
}

static void add_frames(struct module *module, struct op *op, uint32_t places)
{
    clone_accesses(module, op);
    APPEND(module->arguments, module->arguments.items + op->arguments.first, op->arguments.count);
    op->arguments.first = (uint32_t)module->arguments.count - op->arguments.count;
    for (unsigned place = 1; place < GKP_PLACE_COUNT; place++) {
        if (!(places >> place & 1))
            continue;
        struct access access = *op_access(module, op, 1);
        struct buffer frame = module->buffers.items[access.buffer];
        frame.place = (uint8_t)place;
        access.buffer = add_buffer(module, frame, &(struct shape){1, .extents = {1}});
        append_tensor_argument(module, op, access, GKRT_U8, access.mode);
    }
}

void add_body_frames(struct module *module)
{
    uint32_t *places = NEW_ARRAY(uint32_t, module->blocks.count);
    for (size_t block = module->blocks.count; block-- > 0;)
        EACH(op, module->blocks.items[block].ops) {
            uint32_t inner = 0;
            EACH_BODY(body, module, op) {
                inner |= places[*body];
                EACH(other, module->blocks.items[*body].ops)
                    op->by_host |= other->by_host || other->place > 0 || other->stream_class;
            }
            for (uint32_t i = 1; has_bodies(op) && i < op->accesses.count; i++)
                inner &= ~(1U << module->buffers.items[op_access(module, op, i)->buffer].place);
            if (inner > 1)
                add_frames(module, op, inner);
            EACH_ACCESS(access, module, op) {
                const struct buffer *b =
                    holds_data(module, access) ? &module->buffers.items[access->buffer] : NULL;
                if (b && b->kind == KIND_TEMP)
                    places[b->block] |= 1U << b->place;
            }
        }
    free(places);
}

static int compare_replicas(const void *left, const void *right, void *context)
{
    const struct replica *a = left, *b = right;
    const struct buffer *buffers = ((const struct module *)context)->buffers.items;
    const uint64_t keys[][2] = {{a->entry, b->entry},
                                {a->family, b->family},
                                {buffers[a->buffer].place, buffers[b->buffer].place},
                                {a->first, b->first}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void make_replicas(struct module *module)
{
    replica_list *replicas = &module->replicas;
    struct replicator r = {
        module, .clones = NEW_ARRAY(uint32_t, (size_t)GKP_PLACE_COUNT * module->tensor_count)};
    for (; r.entry < module->entry_count; r.entry++)
        replicate_entry(&r);
    if (replicas->count > 0)
        qsort_r(replicas->items, replicas->count, sizeof *replicas->items, compare_replicas,
                module);
    add_body_frames(module);
    free(r.uses.items);
    free(r.clones);
}
