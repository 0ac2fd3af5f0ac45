/* Adds coherence copies, by running a write-invalidate cache protocol at compile time. It assumes
 * that every access has a place, and guarantees that each read finds the latest value there. A
 * directory records which places have a valid copy of each region of each buffer. A read copies in
 * only what its place lacks, and a write invalidates the other places.
 *
 * A body may run any number of times, so it must leave the directory as it found it. Each region
 * that it writes is anchored at the place that writes it last: it is valid only there before the
 * body, and is copied back there at the body's end. What a body only reads is copied before it.
 *
 * Tensors are written back to their homes at the end of an entry. A failed check ends the run too,
 * so state and inouts are also written back before each check. */
#include "compiler/base/sort.h"
#include "compiler/ir/box_tree.h"
#include "compiler/ir/region_set.h"
#include "compiler/passes/placement.h"

enum { SMALL_COPY = 256 << 10 }; /* a copy of fewer bytes is coalesced with its neighbour */
/* The budget of regions that searches may find before equal neighbours are merged. */
enum { INITIAL_BUDGET = 4096, BUDGET_PER_OP = 16, FEW_REGIONS = 16 };

struct box {
    int64_t coords[MAX_COORDS];
};

/* A region's owner is the index of one of these in `states`. */
struct region_state {
    uint32_t valid; /* a bit for each place that has the latest value */
    uint32_t after; /* the entry's op that wrote it, counted from 1; or 0 */
    uint8_t writer; /* the place where it was written */
};

struct part {
    uint32_t buffer;
    struct box box;
    struct region_state state;
};
typedef VECTOR(struct part) part_list;

struct directory {
    struct module *module;
    struct region_set **sets; /* by buffer; NULL for one that stays in one place */
    uint32_t *places;         /* by buffer: a bit for each place where the entry uses it */
    VECTOR(uint64_t) used;    /* the buffers that the entry uses */
    VECTOR(uint64_t) dirty;   /* state and inouts that may be stale at their homes */
    VECTOR(struct region_state) states;
    int64_t search_budget;
    op_list made; /* the new ops of the current block */
    bool in_body;
    VECTOR(struct keyed) positions; /* the entry's new ops, keyed by final position */
};

static struct box whole_of(const struct directory *d, uint32_t buffer)
{
    struct box box = {0};
    whole_box(d->module, buffer, box.coords);
    return box;
}

static bool is_tracked(const struct directory *d, const struct access *access)
{
    return touches(access) && d->sets[access->buffer];
}

static struct box box_of(const struct directory *d, const struct access *access)
{
    struct box box = whole_of(d, access->buffer);
    memmove(box.coords, access_box(d->module, access, box.coords),
            d->sets[access->buffer]->coord_count * sizeof *box.coords);
    return box;
}

static struct part part_of(const struct directory *d, const struct region_set *set, uint32_t buffer,
                           uint32_t region)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each region has a state */
    struct part part = {buffer, .state = d->states.items[set->regions.items[region].owner]};
    memcpy(part.box.coords, regions_box(set, region), set->coord_count * sizeof(int64_t));
    return part;
}

/* Extends `a` by `b`, if together they form a box and were written in the same place. */
static bool coalesce_parts(const struct region_set *set, struct part *a, const struct part *b)
{
    size_t differing = 0, axis = 0;
    for (size_t i = 0; i < set->coord_count; i += 2)
        if (memcmp(a->box.coords + i, b->box.coords + i, 2 * sizeof(int64_t)) != 0) {
            differing++;
            axis = i;
        }
    if (differing != 1 || a->box.coords[axis + 1] != b->box.coords[axis] ||
        a->state.writer != b->state.writer)
        return false;
    a->box.coords[axis + 1] = b->box.coords[axis + 1];
    a->state.after = MAX(a->state.after, b->state.after);
    return true;
}

static struct part clip(const struct region_set *set, struct part part, const struct box *box)
{
    intersect_boxes(part.box.coords, box->coords, set->coord_count, part.box.coords);
    return part;
}

/* Merges two regions that are valid in the same places and form one box within `box`. `a` becomes a
 * region that spans both on the axis where they meet, and their intersection on the other axes.
 * Whatever else they had stays in regions of its own. */
static bool merge_regions(struct directory *d, struct region_set *set, const struct box *box,
                          struct part *a, const struct part *b)
{
    struct part within = clip(set, *a, box), next = clip(set, *b, box);
    if (a->state.valid != b->state.valid || !coalesce_parts(set, &within, &next))
        return false;
    for (size_t i = 0; i < set->coord_count; i += 2) {
        int64_t *ours = a->box.coords + i;
        const int64_t *theirs = b->box.coords + i;
        ours[1] = ours[1] == theirs[0] ? theirs[1] : MIN(ours[1], theirs[1]);
        ours[0] = within.box.coords[i] < next.box.coords[i] ? ours[0] : MAX(ours[0], theirs[0]);
    }
    a->state = within.state;
    PUSH(d->states, a->state);
    regions_add(set, a->box.coords, (uint32_t)d->states.count - 1);
    return true;
}

/* Returns the regions in `found`, in row-major order of their corners within the box. */
static struct part *sort_found(const struct directory *d, const struct region_set *set,
                               uint32_t buffer, const struct box *box)
{
    struct keyed *order = NEW_ARRAY(struct keyed, set->found.count);
    struct part *parts = NEW_ARRAY(struct part, set->found.count);
    for (size_t k = 0; k < set->found.count; k++) {
        const int64_t *coords = regions_box(set, order[k].item = set->found.items[k]);
        for (size_t i = 0; i < set->coord_count; i += 2)
            order[k].key = order[k].key * (uint64_t)(box->coords[i + 1] - box->coords[i]) +
                           (uint64_t)MAX(coords[i] - box->coords[i], 0);
    }
    sort_keyed(order, set->found.count);
    for (size_t k = 0; k < set->found.count; k++)
        parts[k] = part_of(d, set, buffer, order[k].item);
    free(order);
    return parts;
}

/* Fills the set's `found`. Searches that keep finding many regions, as columns do among rows, would
 * be quadratic. So once the budget is spent, equal neighbours are merged, which loses only which op
 * wrote which. They merge in pairs, in rounds, so that even ragged rows become a few large
 * boxes. */
static void find_regions(struct directory *d, struct region_set *set, uint32_t buffer,
                         const struct box *box)
{
    regions_overlapping(set, box->coords);
    if (set->found.count <= FEW_REGIONS || (d->search_budget -= (int64_t)set->found.count) >= 0)
        return;
    d->search_budget = 0;
    struct part *parts = sort_found(d, set, buffer, box);
    for (size_t count = set->found.count, before = 2 * count; count < before - before / 8;) {
        before = count;
        count = 0;
        for (size_t i = 0; i < before; i++) {
            parts[count] = parts[i];
            i += i + 1 < before && merge_regions(d, set, box, &parts[count], &parts[i + 1]);
            count++;
        }
    }
    free(parts);
    regions_overlapping(set, box->coords);
}

static void set_state(struct directory *d, struct region_set *set, struct part part)
{
    find_regions(d, set, part.buffer, &part.box);
    regions_cut(set, part.box.coords);
    PUSH(d->states, part.state);
    regions_insert(set, part.box.coords, (uint32_t)d->states.count - 1);
}

/* Appends the set's regions, clipped to the box, except those valid in a place in `except`. */
static void list_parts(struct directory *d, struct region_set *set, uint32_t buffer,
                       const struct box *box, uint32_t except, part_list *parts)
{
    find_regions(d, set, buffer, box);
    EACH(region, set->found) {
        struct part part = clip(set, part_of(d, set, buffer, *region), box);
        if (!(part.state.valid & except))
            PUSH(*parts, part);
    }
}

/* Large parts of different ops stay apart, so that each can be copied as soon as it is written. */
static bool coalesce_copies(const struct directory *d, struct part *a, const struct part *b)
{
    const struct region_set *set = d->sets[a->buffer];
    uint64_t smaller =
        MIN(box_cells(a->box.coords, set->coord_count), box_cells(b->box.coords, set->coord_count));
    return (a->state.after == b->state.after ||
            smaller * gk_types[d->module->buffers.items[a->buffer].type].size < SMALL_COPY) &&
           coalesce_parts(set, a, b);
}

static struct access access_to(struct module *module, const struct part *part,
                               const struct location *location)
{
    const struct buffer *b = &module->buffers.items[part->buffer];
    struct access access = {part->buffer, .box = (uint32_t)module->coords.count,
                            .dynamic_offset = NONE, .rank = b->rank, .location = location};
    struct axis axes[GKRT_MAX_RANK];
    for (size_t i = 0; i < b->rank; i++) {
        const int64_t *coords = part->box.coords + 2 * i;
        axes[i] = (struct axis){(uint64_t)(coords[1] - coords[0]),
                                layout_axes(module, b->layout)[i].stride};
        access.offset += (uint64_t)coords[0] * axes[i].stride;
    }
    APPEND(module->coords, part->box.coords, 2 * (size_t)b->rank);
    access.layout = intern_layout(module->context, axes, b->rank);
    return access;
}

static void emit(struct directory *d, struct op op, uint32_t position)
{
    if (!d->in_body)
        PUSH(d->positions, (struct keyed){position, (uint32_t)d->made.count});
    PUSH(d->made, op);
}

/* A copy engine takes three axes, so a part with more goes slice by slice. */
static void emit_coherence_copy(struct directory *d, struct part part, uint8_t place,
                                const struct location *location, bool eagerly)
{
    struct access to = access_to(d->module, &part, location), from = to;
    if (!is_transferable(d->module, &to, &from)) {
        int64_t *coords = part.box.coords;
        while (coords[1] - coords[0] == 1)
            coords += 2;
        for (int64_t end = coords[1]; coords[0] < end; coords[0]++) {
            coords[1] = coords[0] + 1;
            emit_coherence_copy(d, part, place, location, eagerly);
        }
        return;
    }
    to.place = place;
    from.place = part.state.writer;
    struct op op = new_copy(d->module, location, to, from);
    op.is_coherence_copy = true;
    route_copy(d->module, &op);
    emit(d, op, eagerly ? part.state.after : (uint32_t)d->positions.count + 1);
}

/* Marks the parts valid in a place. If they are slices of many regions, as a column is of rows,
 * they are coalesced first, or each later column would have to search among them. */
static void record_fetch(struct directory *d, struct region_set *set, const part_list *parts,
                         const struct box *box, uint8_t place)
{
    size_t cut = 0;
    EACH(region, set->found)
        cut += !box_contains(box->coords, regions_box(set, *region), set->coord_count);
    for (size_t i = 0; i < parts->count;) {
        struct part part = parts->items[i++];
        while (cut > FEW_REGIONS && i < parts->count &&
               parts->items[i].state.valid == part.state.valid &&
               coalesce_parts(set, &part, &parts->items[i]))
            i++;
        part.state.valid |= 1U << place;
        set_state(d, set, part);
    }
}

/* Copies to the place whatever it lacks of the box. With `eagerly`, each copy directly follows the
 * op that wrote its part, so that it can overlap later work. */
static void make_valid(struct directory *d, uint32_t buffer, const struct box *box, uint8_t place,
                       const struct location *location, bool eagerly)
{
    part_list parts = {0};
    list_parts(d, d->sets[buffer], buffer, box, 1U << place, &parts);
    record_fetch(d, d->sets[buffer], &parts, box, place);
    size_t count = 0;
    EACH(part, parts) {
        parts.items[count++] = *part;
        while (count > 1 && coalesce_copies(d, &parts.items[count - 2], &parts.items[count - 1]))
            count--;
    }
    parts.count = count;
    EACH(part, parts) {
        uint32_t writer = eagerly ? part->state.after : 0;
        emit_coherence_copy(d, *part, place, writer ? d->made.items[writer - 1].location : location,
                            eagerly);
    }
    free(parts.items);
}

static void record_write(struct directory *d, uint32_t buffer, const struct box *box, uint8_t place)
{
    set_state(d, d->sets[buffer],
              (struct part){buffer, *box, {1U << place, (uint32_t)d->positions.count, place}});
    if (outlasts_failure(&d->module->buffers.items[buffer]) && place != home_of(d->module, buffer))
        PUSH(d->dirty, buffer);
}

static void write_back(struct directory *d, uint32_t buffer, const struct location *location)
{
    struct box whole = whole_of(d, buffer);
    make_valid(d, buffer, &whole, home_of(d->module, buffer), location, !d->in_body);
}

static void write_back_dirty(struct directory *d, const struct op *guard)
{
    d->dirty.count = sort_distinct(d->dirty.items, d->dirty.count);
    EACH(buffer, d->dirty)
        write_back(d, (uint32_t)*buffer, guard->location);
    d->dirty.count = 0;
}

static bool is_valid_at(struct directory *d, const struct access *access, uint8_t place)
{
    part_list stale = {0};
    struct box box = box_of(d, access);
    list_parts(d, d->sets[access->buffer], access->buffer, &box, 1U << place, &stale);
    free(stale.items);
    return stale.count == 0;
}

static void visit_plain_op(struct directory *d, struct op op)
{
    d->search_budget += BUDGET_PER_OP;
    if (op.kind == COPY_OP && is_tracked(d, op_access(d->module, &op, 1)) &&
        is_valid_at(d, op_access(d->module, &op, 1), op.place))
        edit_access(d->module, &op, 1)->place = op.place;
    for (uint32_t i = 0; i < op.accesses.count; i++) {
        struct access access = *op_access(d->module, &op, i);
        if (!is_tracked(d, &access) || !((access.mode & READS) || access.uncertain))
            continue;
        struct box box = box_of(d, &access);
        make_valid(d, access.buffer, &box, access.place, op.location, false);
    }
    if (op.kind == COPY_OP)
        route_copy(d->module, &op);
    emit(d, op, (uint32_t)d->positions.count + 1);
    EACH_ACCESS(access, d->module, &op)
        if (is_tracked(d, access) && (access->mode & WRITES)) {
            struct box box = box_of(d, access);
            record_write(d, access->buffer, &box, access->place);
        }
}

/* Lists the accesses in an op's bodies to tracked buffers from outside them, in source order. */
static void list_uses(const struct directory *d, const struct op *op, uint32_t block,
                      access_list *uses)
{
    EACH_BODY(body, d->module, op)
        EACH(inner, d->module->blocks.items[*body].ops) {
            EACH_ACCESS(access, d->module, inner) {
                const struct buffer *b =
                    is_tracked(d, access) ? &d->module->buffers.items[access->buffer] : NULL;
                if (b && (b->kind != KIND_TEMP || b->block <= block))
                    PUSH(*uses, *access);
            }
            list_uses(d, inner, block, uses);
        }
}

/* Before a loop or a branch: appends one buffer's anchors, and makes them valid. It also copies in
 * what the bodies read and never write. */
static void prepare_buffer(struct directory *d, const struct op *op, const access_list *uses,
                           const struct keyed *first, const struct keyed *end, part_list *anchors)
{
    uint32_t buffer = (uint32_t)first->key, rank = d->module->buffers.items[buffer].rank;
    struct region_set written = {0}, rest = {0};
    struct box whole = whole_of(d, buffer);
    regions_clear(&written, rank);
    for (const struct keyed *use = first; use < end; use++) {
        const struct access *access = &uses->items[use->item];
        struct box box = box_of(d, access);
        if (access->mode & WRITES)
            set_state(d, &written, (struct part){buffer, box, {.writer = access->place}});
    }
    size_t first_anchor = anchors->count;
    list_parts(d, &written, buffer, &whole, 0, anchors);
    for (const struct keyed *use = first; use < end; use++) {
        const struct access *access = &uses->items[use->item];
        struct box box = box_of(d, access);
        part_list unwritten = {0};
        if (access->mode & WRITES)
            continue;
        regions_clear(&rest, rank);
        set_state(d, &rest, (struct part){buffer, .box = box});
        find_regions(d, &written, buffer, &box);
        EACH(region, written.found) {
            regions_overlapping(&rest, regions_box(&written, *region));
            regions_cut(&rest, regions_box(&written, *region));
        }
        list_parts(d, &rest, buffer, &box, 0, &unwritten);
        EACH(part, unwritten)
            make_valid(d, buffer, &part->box, access->place, op->location, false);
        free(unwritten.items);
    }
    for (size_t i = first_anchor; i < anchors->count; i++)
        make_valid(d, buffer, &anchors->items[i].box, anchors->items[i].state.writer, op->location,
                   false);
    regions_free(&written);
    regions_free(&rest);
}

static void visit_ops(struct directory *d, uint32_t block);

/* Sets the anchors to their state before and after each iteration. A body changes nothing else. */
static void record_anchors(struct directory *d, const part_list *anchors)
{
    EACH(anchor, *anchors)
        record_write(d, anchor->buffer, &anchor->box, anchor->state.writer);
}

/* A loop reads its test after each iteration, so a test that it writes is anchored where it is
 * read. */
static void anchor_test(const struct directory *d, const struct op *op, access_list *uses)
{
    struct access test = *op_access(d->module, op, 0);
    bool is_written = false;
    EACH(use, *uses)
        is_written |= use->buffer == test.buffer && (use->mode & WRITES);
    test.mode = WRITES;
    if (op->kind == LOOP_OP && is_written && is_tracked(d, &test))
        PUSH(*uses, test);
}

static void visit_body(struct directory *d, const struct op *op, uint32_t body,
                       const part_list *anchors)
{
    op_list outer = d->made;
    bool was_in_body = d->in_body;
    d->in_body = true;
    visit_ops(d, body);
    EACH(anchor, *anchors)
        make_valid(d, anchor->buffer, &anchor->box, anchor->state.writer, op->location, false);
    replace_ops(&d->module->blocks.items[body], d->made);
    d->made = outer;
    d->in_body = was_in_body;
}

static void visit_control(struct directory *d, struct op op, uint32_t block)
{
    access_list uses = {0};
    part_list anchors = {0};
    list_uses(d, &op, block, &uses);
    anchor_test(d, &op, &uses);
    struct keyed *sorted = NEW_ARRAY(struct keyed, uses.count), *last = sorted + uses.count;
    for (uint32_t i = 0; i < uses.count; i++)
        sorted[i] = (struct keyed){uses.items[i].buffer, i};
    sort_keyed(sorted, uses.count);
    for (struct keyed *first = sorted, *end = first; first < last; first = end) {
        while (end < last && end->key == first->key)
            end++;
        prepare_buffer(d, &op, &uses, first, end, &anchors);
    }
    visit_plain_op(d, op);
    record_anchors(d, &anchors);
    EACH_BODY(body, d->module, &op) {
        /* Everything was written back before this branch, and unlike a loop it runs only once. */
        if (op.kind == BRANCH_OP && op.guards)
            d->dirty.count = 0;
        visit_body(d, &op, *body, &anchors);
        record_anchors(d, &anchors);
    }
    free(sorted);
    free(uses.items);
    free(anchors.items);
}

static void visit_ops(struct directory *d, uint32_t block)
{
    d->made = (op_list){0};
    EACH(op, d->module->blocks.items[block].ops) {
        if (op->guards)
            write_back_dirty(d, op);
        if (has_bodies(op))
            visit_control(d, *op, block);
        else
            visit_plain_op(d, *op);
    }
}

/* Writes the tensors back to their homes, and moves each eager copy up behind its writer. */
static void finish_entry(struct directory *d, struct block *entry)
{
    EACH(buffer, d->used) {
        const struct buffer *b = &d->module->buffers.items[*buffer];
        if (d->sets[*buffer] && b->kind != KIND_TEMP)
            write_back(d, (uint32_t)*buffer, b->location);
    }
    sort_keyed(d->positions.items, d->positions.count);
    entry->ops.count = 0;
    EACH(position, d->positions)
        PUSH(entry->ops, d->made.items[position->item]);
    free(d->made.items);
}

static void find_places(struct directory *d, uint32_t block)
{
    EACH(op, d->module->blocks.items[block].ops) {
        EACH_ACCESS(access, d->module, op) {
            if (!holds_data(d->module, access))
                continue;
            if (!d->places[access->buffer])
                PUSH(d->used, access->buffer);
            d->places[access->buffer] |= 1U << access->place;
        }
        EACH_BODY(body, d->module, op)
            find_places(d, *body);
    }
}

static void track_if_shared(struct directory *d, uint32_t buffer)
{
    const struct buffer *b = &d->module->buffers.items[buffer];
    uint8_t home = home_of(d->module, buffer);
    uint32_t all = d->places[buffer] | (b->kind == KIND_TEMP ? 0 : 1U << home);
    if (!(all & (all - 1)) || is_clonable_constant(b))
        return;
    struct box whole = whole_of(d, buffer);
    regions_clear(d->sets[buffer] = NEW_ARRAY(struct region_set, 1), b->rank);
    if (b->kind != KIND_TEMP && b->kind != GKRT_KIND_OUTPUT)
        record_write(d, buffer, &whole, home);
}

static void visit_entry(struct directory *d, uint32_t entry)
{
    d->used.count = d->dirty.count = d->states.count = d->positions.count = 0;
    d->search_budget = INITIAL_BUDGET;
    find_places(d, entry);
    d->used.count = sort_distinct(d->used.items, d->used.count);
    EACH(buffer, d->used)
        track_if_shared(d, (uint32_t)*buffer);
    visit_ops(d, entry);
    finish_entry(d, &d->module->blocks.items[entry]);
    EACH(buffer, d->used) {
        if (d->sets[*buffer])
            regions_free(d->sets[*buffer]);
        free(d->sets[*buffer]);
        d->sets[*buffer] = NULL;
        d->places[*buffer] = 0;
    }
}

void add_coherence_copies(struct module *module)
{
    struct directory d = {module, NEW_ARRAY(struct region_set *, module->buffers.count),
                          .places = NEW_ARRAY(uint32_t, module->buffers.count)};
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        visit_entry(&d, entry);
    free(d.sets);
    free(d.places);
    free(d.used.items);
    free(d.dirty.items);
    free(d.states.items);
    free(d.positions.items);
}
