/* Follows an entry in source order, keeping which locations have the latest value of each part of
 * each buffer. A read copies only what its location lacks, and a write leaves the others stale.
 *
 * How often a body runs is not known, so it must end as it began. Each part that it writes is
 * *anchored* where it is written last: valid only there before the body, and brought there at its
 * end. What it only reads is fetched before it.
 *
 * A failed check ends the run, so state and inouts go home before each. */
#include "compiler/base/sort.h"
#include "compiler/ir/box_tree.h"
#include "compiler/ir/regions.h"
#include "compiler/passes/placement.h"

enum { SMALL_COPY = 256 << 10 }; /* one of fewer bytes joins its neighbour */
/* How many regions may be looked at before like ones are merged: at first, and for each op. */
enum { FIRST_ALLOWANCE = 4096, ALLOWANCE_PER_OP = 16, FEW_REGIONS = 16 };

struct box {
    int64_t edges[2 * GKRT_MAX_RANK];
};

/* What is known of a region. It is the region's owner. */
struct fact {
    uint32_t valid; /* a bit for each location */
    uint32_t after; /* the entry's op that wrote it, counted from 1 */
    uint8_t writer;
};

struct part {
    uint32_t buffer;
    struct box box;
    struct fact fact;
};
typedef VECTOR(struct part) part_list;

struct tracker {
    struct module *module;
    struct region_set **sets; /* by buffer; NULL for one that stays at one location */
    uint32_t *places;         /* by buffer: a bit for each that the entry uses it at */
    VECTOR(uint64_t) used;    /* those buffers */
    VECTOR(uint64_t) away; /* state and inouts written outside their homes since the last check */
    VECTOR(struct fact) facts;
    int64_t allowance;
    struct block *made;   /* the block that is being filled */
    index_list positions; /* for each op of the entry: where it belongs */
};

static struct box box_at(const struct tracker *t, uint32_t buffer, const int64_t *edges)
{
    struct box box = {0};
    uint32_t rank = whole_box(t->module, buffer, box.edges);
    if (edges)
        memcpy(box.edges, edges, 2 * (size_t)rank * sizeof *edges);
    return box;
}

static bool is_tracked(const struct tracker *t, const struct access *access)
{
    return touches(access) && t->sets[access->buffer];
}

static struct box box_of(const struct tracker *t, const struct access *access)
{
    return box_at(t, access->buffer, access_box(t->module, access, NULL));
}

static struct part part_of(const struct tracker *t, const struct region_set *set, uint32_t buffer,
                           uint32_t region)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each region has a fact */
    struct fact fact = t->facts.items[set->regions.items[region].owner];
    return (struct part){buffer, box_at(t, buffer, regions_box(set, region)), fact};
}

/* Extends `a` by `b`, if that lies just beyond it and was written at the same location. */
static bool join_parts(const struct region_set *set, struct part *a, const struct part *b)
{
    size_t differing = 0, axis = 0;
    for (size_t i = 0; i < set->edge_count; i += 2)
        if (memcmp(a->box.edges + i, b->box.edges + i, 2 * sizeof(int64_t)) != 0) {
            differing++;
            axis = i;
        }
    if (differing != 1 || a->box.edges[axis + 1] != b->box.edges[axis] ||
        a->fact.writer != b->fact.writer)
        return false;
    a->box.edges[axis + 1] = b->box.edges[axis + 1];
    a->fact.after = MAX(a->fact.after, b->fact.after);
    return true;
}

static struct part clip(const struct region_set *set, struct part part, const struct box *box)
{
    for (size_t i = 0; i < set->edge_count; i++)
        part.box.edges[i] =
            i % 2 ? MIN(part.box.edges[i], box->edges[i]) : MAX(part.box.edges[i], box->edges[i]);
    return part;
}

/* If the two are alike and make one box within `box`, `a` becomes a region that spans both. On the
 * other axes it reaches as far as both do, and what one has beyond that stays apart. */
static bool merge_regions(struct tracker *t, struct region_set *set, const struct box *box,
                          struct part *a, const struct part *b)
{
    struct part within = clip(set, *a, box), next = clip(set, *b, box);
    if (a->fact.valid != b->fact.valid || !join_parts(set, &within, &next))
        return false;
    for (size_t i = 0; i < set->edge_count; i += 2) {
        int64_t *ours = a->box.edges + i;
        const int64_t *theirs = b->box.edges + i;
        ours[1] = ours[1] == theirs[0] ? theirs[1] : MIN(ours[1], theirs[1]);
        ours[0] = within.box.edges[i] < next.box.edges[i] ? ours[0] : MAX(ours[0], theirs[0]);
    }
    a->fact = within.fact;
    PUSH(t->facts, a->fact);
    regions_add(set, a->box.edges, (uint32_t)t->facts.count - 1);
    return true;
}

/* What the set's `found` holds, in the order of the corners that they have within the box. */
static struct part *sort_found(const struct tracker *t, struct region_set *set, uint32_t buffer,
                               const struct box *box)
{
    struct keyed *order = NEW_ARRAY(struct keyed, set->found.count);
    struct part *parts = NEW_ARRAY(struct part, set->found.count);
    for (size_t k = 0; k < set->found.count; k++) {
        const int64_t *edges = regions_box(set, order[k].item = set->found.items[k]);
        for (size_t i = 0; i < set->edge_count; i += 2)
            order[k].key = order[k].key * (uint64_t)(box->edges[i + 1] - box->edges[i]) +
                           (uint64_t)MAX(edges[i] - box->edges[i], 0);
    }
    sort_keyed(order, set->found.count);
    for (size_t k = 0; k < set->found.count; k++)
        parts[k] = part_of(t, set, buffer, order[k].item);
    free(order);
    return parts;
}

/* Fills the set's `found`. Where many regions are met again and again, as rows are by columns, like
 * neighbours are merged. That forgets only which op wrote which of them. They merge in pairs, round
 * after round, so that rows of any lengths become a few large boxes for each column. */
static void find_regions(struct tracker *t, struct region_set *set, uint32_t buffer,
                         const struct box *box)
{
    regions_overlapping(set, box->edges);
    if (set->found.count <= FEW_REGIONS || (t->allowance -= (int64_t)set->found.count) >= 0)
        return;
    t->allowance = 0;
    struct part *parts = sort_found(t, set, buffer, box);
    for (size_t count = set->found.count, before = 2 * count; count < before - before / 8;) {
        before = count;
        count = 0;
        for (size_t i = 0; i < before; i++) {
            parts[count] = parts[i];
            i += i + 1 < before && merge_regions(t, set, box, &parts[count], &parts[i + 1]);
            count++;
        }
    }
    free(parts);
    regions_overlapping(set, box->edges);
}

static void state_fact(struct tracker *t, struct region_set *set, struct part part)
{
    find_regions(t, set, part.buffer, &part.box);
    regions_cut(set, part.box.edges);
    PUSH(t->facts, part.fact);
    regions_insert(set, part.box.edges, (uint32_t)t->facts.count - 1);
}

/* Adds what the set holds within the box, but for what is valid at one of the bits of `except`. */
static void list_parts(struct tracker *t, struct region_set *set, uint32_t buffer,
                       const struct box *box, uint32_t except, part_list *parts)
{
    find_regions(t, set, buffer, box);
    EACH(region, set->found) {
        struct part part = clip(set, part_of(t, set, buffer, *region), box);
        if (!(part.fact.valid & except))
            PUSH(*parts, part);
    }
}

/* Large parts of different ops stay apart, so that each can be copied as soon as it is written. */
static bool join_copies(const struct tracker *t, struct part *a, const struct part *b)
{
    const struct region_set *set = t->sets[a->buffer];
    uint64_t smaller = MIN(regions_cells(set, a->box.edges), regions_cells(set, b->box.edges));
    return (a->fact.after == b->fact.after ||
            smaller * gk_types[t->module->buffers.items[a->buffer].type].size < SMALL_COPY) &&
           join_parts(set, a, b);
}

static struct access access_to(struct module *module, const struct part *part,
                               const struct op *cause)
{
    const struct buffer *b = &module->buffers.items[part->buffer];
    struct access access = {part->buffer, .box = (uint32_t)module->edges.count,
                            .dynamic_offset = NONE, .rank = b->rank, .location = cause->location};
    struct axis axes[GKRT_MAX_RANK];
    for (size_t i = 0; i < b->rank; i++) {
        const int64_t *edges = part->box.edges + 2 * i;
        axes[i] = (struct axis){(uint64_t)(edges[1] - edges[0]),
                                module->context->axes.items[b->layout + i].stride};
        access.offset += (uint64_t)edges[0] * axes[i].stride;
    }
    APPEND(module->edges, part->box.edges, 2 * (size_t)b->rank);
    access.layout = intern_layout(module->context, axes, b->rank);
    return access;
}

static void emit(struct tracker *t, struct op op, uint32_t position)
{
    PUSH(t->made->ops, op);
    if (t->made->parent == NONE)
        PUSH(t->positions, position);
}

/* A copy engine takes three axes, so a part with more goes slice by slice. */
static void emit_coherence_copy(struct tracker *t, struct part part, uint8_t place,
                                const struct op *cause, bool at_once)
{
    struct access to = access_to(t->module, &part, cause), from = to;
    if (!is_transferable(t->module, &to, &from)) {
        int64_t *edges = part.box.edges;
        while (edges[1] - edges[0] == 1)
            edges += 2;
        for (int64_t end = edges[1]; edges[0] < end; edges[0]++) {
            edges[1] = edges[0] + 1;
            emit_coherence_copy(t, part, place, cause, at_once);
        }
        return;
    }
    to.place = place;
    from.place = part.fact.writer;
    struct op op = new_copy(t->module, cause, to, from);
    op.is_coherence_copy = true;
    route_copy(t->module, &op);
    emit(t, op, at_once ? part.fact.after : (uint32_t)t->positions.count + 1);
}

/* The parts have come to a location. If they are slices of many regions, as a column is of rows,
 * they are noted together, or each later column would have to search among them. */
static void note_fetched(struct tracker *t, struct region_set *set, const part_list *parts,
                         const struct box *box, uint8_t place)
{
    size_t cut = 0;
    EACH(region, set->found)
        cut += !box_holds(box->edges, regions_box(set, *region), set->edge_count);
    for (size_t i = 0; i < parts->count;) {
        struct part part = parts->items[i++];
        while (cut > FEW_REGIONS && i < parts->count &&
               parts->items[i].fact.valid == part.fact.valid &&
               join_parts(set, &part, &parts->items[i]))
            i++;
        part.fact.valid |= 1U << place;
        state_fact(t, set, part);
    }
}

/* With `at_once`, each copy directly follows the op that wrote its part. */
static void fetch(struct tracker *t, uint32_t buffer, const struct box *box, uint8_t place,
                  const struct op *cause, bool at_once)
{
    part_list parts = {0};
    list_parts(t, t->sets[buffer], buffer, box, 1U << place, &parts);
    note_fetched(t, t->sets[buffer], &parts, box, place);
    size_t count = 0;
    EACH(part, parts) {
        parts.items[count++] = *part;
        while (count > 1 && join_copies(t, &parts.items[count - 2], &parts.items[count - 1]))
            count--;
    }
    for (size_t i = 0; i < count; i++) {
        const struct op *writer = at_once && parts.items[i].fact.after
                                      ? &t->made->ops.items[parts.items[i].fact.after - 1]
                                      : cause;
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what goes home was written */
        struct op behalf = {.location = writer->location};
        emit_coherence_copy(t, parts.items[i], place, &behalf, at_once);
    }
    free(parts.items);
}

static void note_write(struct tracker *t, uint32_t buffer, const struct box *box, uint8_t place)
{
    state_fact(t, t->sets[buffer],
               (struct part){buffer, *box, {1U << place, (uint32_t)t->positions.count, place}});
    if (outlasts_failure(&t->module->buffers.items[buffer]) && place != home_of(t->module, buffer))
        PUSH(t->away, buffer);
}

static void bring_home(struct tracker *t, const struct op *guard)
{
    t->away.count = sort_distinct(t->away.items, t->away.count);
    EACH(buffer, t->away) {
        uint32_t i = (uint32_t)*buffer;
        struct box whole = box_at(t, i, NULL);
        fetch(t, i, &whole, home_of(t->module, i), guard, t->made->parent == NONE);
    }
    t->away.count = 0;
}

static bool is_valid_at(struct tracker *t, const struct access *access, uint8_t place)
{
    part_list stale = {0};
    struct box box = box_of(t, access);
    list_parts(t, t->sets[access->buffer], access->buffer, &box, 1U << place, &stale);
    free(stale.items);
    return stale.count == 0;
}

static void follow_plain_op(struct tracker *t, struct op op)
{
    t->allowance += ALLOWANCE_PER_OP;
    if (op.kind == COPY_OP && is_tracked(t, op_access(t->module, &op, 1)) &&
        is_valid_at(t, op_access(t->module, &op, 1), op.place))
        edit_access(t->module, &op, 1)->place = op.place;
    for (uint32_t i = 0; i < op.accesses.count; i++) {
        struct access access = *op_access(t->module, &op, i);
        if (!is_tracked(t, &access) || !((access.mode & READS) || access.uncertain))
            continue;
        struct box box = box_of(t, &access);
        fetch(t, access.buffer, &box, access.place, &op, false);
    }
    if (op.kind == COPY_OP)
        route_copy(t->module, &op);
    emit(t, op, (uint32_t)t->positions.count + 1);
    for (uint32_t i = 0; i < op.accesses.count; i++) {
        const struct access *access = op_access(t->module, &op, i);
        struct box box = is_tracked(t, access) ? box_of(t, access) : (struct box){0};
        if (is_tracked(t, access) && (access->mode & WRITES))
            note_write(t, access->buffer, &box, access->place);
    }
}

/* What the bodies of an op do to tracked buffers that outlast them, in source order. */
static void list_uses(const struct tracker *t, const struct op *op, uint32_t holder,
                      access_list *uses)
{
    EACH_BODY(body, t->module, op)
        EACH(inner, t->module->blocks.items[*body].ops) {
            for (uint32_t i = 0; i < inner->accesses.count; i++) {
                const struct access *access = op_access(t->module, inner, i);
                const struct buffer *b =
                    is_tracked(t, access) ? &t->module->buffers.items[access->buffer] : NULL;
                if (b && (b->kind != KIND_TEMP || b->block <= holder))
                    PUSH(*uses, *access);
            }
            list_uses(t, inner, holder, uses);
        }
}

/* Fetches what one buffer's uses need beforehand, and lists its anchors. */
static void prepare_buffer(struct tracker *t, const struct op *op, const access_list *uses,
                           const struct keyed *first, const struct keyed *end, part_list *anchors)
{
    uint32_t buffer = (uint32_t)first->key, rank = t->module->buffers.items[buffer].rank;
    struct region_set written = {0}, rest = {0};
    struct box whole = box_at(t, buffer, NULL);
    regions_clear(&written, rank);
    for (const struct keyed *use = first; use < end; use++) {
        const struct access *access = &uses->items[use->item];
        struct box box = box_of(t, access);
        if (access->mode & WRITES)
            state_fact(t, &written, (struct part){buffer, box, {.writer = access->place}});
    }
    size_t first_anchor = anchors->count;
    list_parts(t, &written, buffer, &whole, 0, anchors);
    for (const struct keyed *use = first; use < end; use++) {
        const struct access *access = &uses->items[use->item];
        struct box box = box_of(t, access);
        part_list unwritten = {0};
        if (access->mode & WRITES)
            continue;
        regions_clear(&rest, rank);
        state_fact(t, &rest, (struct part){buffer, .box = box});
        find_regions(t, &written, buffer, &box);
        EACH(region, written.found) {
            regions_overlapping(&rest, regions_box(&written, *region));
            regions_cut(&rest, regions_box(&written, *region));
        }
        list_parts(t, &rest, buffer, &box, 0, &unwritten);
        EACH(part, unwritten)
            fetch(t, buffer, &part->box, access->place, op, false);
        free(unwritten.items);
    }
    for (size_t i = first_anchor; i < anchors->count; i++)
        fetch(t, buffer, &anchors->items[i].box, anchors->items[i].fact.writer, op, false);
    regions_free(&written);
    regions_free(&rest);
}

static void follow_block(struct tracker *t, uint32_t block, const part_list *anchors,
                         const struct op *owner);

/* As it is before each pass, and afterwards. A body changes nothing else. */
static void note_anchors(struct tracker *t, const part_list *anchors)
{
    EACH(anchor, *anchors)
        note_write(t, anchor->buffer, &anchor->box, anchor->fact.writer);
}

/* A loop reads its test after every pass, so a test that it writes is anchored where it is read. */
static void anchor_test(const struct tracker *t, const struct op *op, access_list *uses)
{
    struct access test = *op_access(t->module, op, 0);
    bool is_written = false;
    EACH(use, *uses)
        is_written |= use->buffer == test.buffer && (use->mode & WRITES);
    test.mode = WRITES;
    if (op->kind == LOOP_OP && is_written && is_tracked(t, &test))
        PUSH(*uses, test);
}

static void follow_control(struct tracker *t, struct op op, uint32_t holder)
{
    access_list uses = {0};
    part_list anchors = {0};
    list_uses(t, &op, holder, &uses);
    anchor_test(t, &op, &uses);
    struct keyed *sorted = NEW_ARRAY(struct keyed, uses.count), *last = sorted + uses.count;
    for (uint32_t i = 0; i < uses.count; i++)
        sorted[i] = (struct keyed){uses.items[i].buffer, i};
    sort_keyed(sorted, uses.count);
    for (struct keyed *first = sorted, *end = first; first < last; first = end) {
        while (end < last && end->key == first->key)
            end++;
        prepare_buffer(t, &op, &uses, first, end, &anchors);
    }
    follow_plain_op(t, op);
    note_anchors(t, &anchors);
    EACH_BODY(body, t->module, &op) {
        /* All went home before a branch that holds a check, and no earlier pass has written. */
        if (op.kind == BRANCH_OP && op.guards)
            t->away.count = 0;
        follow_block(t, *body, &anchors, &op);
        note_anchors(t, &anchors);
    }
    free(sorted);
    free(uses.items);
    free(anchors.items);
}

static void write_back(struct tracker *t)
{
    EACH(buffer, t->used) {
        uint32_t i = (uint32_t)*buffer;
        struct box whole = box_at(t, i, NULL);
        if (t->sets[i] && t->module->buffers.items[i].kind != KIND_TEMP)
            fetch(t, i, &whole, home_of(t->module, i), NULL, true);
    }
    struct keyed *order = NEW_ARRAY(struct keyed, t->positions.count);
    struct op *ops = NEW_ARRAY(struct op, t->made->ops.capacity);
    for (uint32_t i = 0; i < t->positions.count; i++)
        order[i] = (struct keyed){t->positions.items[i], i};
    sort_keyed(order, t->positions.count);
    for (uint32_t i = 0; i < t->positions.count; i++)
        ops[i] = t->made->ops.items[order[i].item];
    free(t->made->ops.items);
    t->made->ops.items = ops;
    free(order);
}

/* An entry has no owner, and ends by bringing its tensors home. */
static void follow_block(struct tracker *t, uint32_t number, const part_list *anchors,
                         const struct op *owner)
{
    struct block *block = &t->module->blocks.items[number], made = {.parent = block->parent},
                 *outer = t->made;
    t->made = &made;
    EACH(op, block->ops) {
        if (op->guards)
            bring_home(t, op);
        if (has_bodies(op))
            follow_control(t, *op, number);
        else
            follow_plain_op(t, *op);
    }
    if (owner)
        EACH(anchor, *anchors)
            fetch(t, anchor->buffer, &anchor->box, anchor->fact.writer, owner, false);
    else
        write_back(t);
    free(block->ops.items);
    block->ops = made.ops;
    t->made = outer;
}

static void find_places(struct tracker *t, uint32_t block)
{
    EACH(op, t->module->blocks.items[block].ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++) {
            const struct access *access = op_access(t->module, op, i);
            if (!holds_data(t->module, access))
                continue;
            if (!t->places[access->buffer])
                PUSH(t->used, access->buffer);
            t->places[access->buffer] |= 1U << access->place;
        }
        EACH_BODY(body, t->module, op)
            find_places(t, *body);
    }
}

static void track_if_shared(struct tracker *t, uint32_t buffer)
{
    const struct buffer *b = &t->module->buffers.items[buffer];
    uint8_t home = home_of(t->module, buffer);
    uint32_t all = t->places[buffer] | (b->kind == KIND_TEMP ? 0 : 1U << home);
    if (!(all & (all - 1)) || is_duplicated(b))
        return;
    struct box whole = box_at(t, buffer, NULL);
    regions_clear(t->sets[buffer] = NEW_ARRAY(struct region_set, 1), b->rank);
    if (b->kind != KIND_TEMP && b->kind != GKRT_KIND_OUTPUT)
        note_write(t, buffer, &whole, home);
}

static void follow_entry(struct tracker *t, uint32_t entry)
{
    t->used.count = t->away.count = t->facts.count = t->positions.count = 0;
    t->allowance = FIRST_ALLOWANCE;
    find_places(t, entry);
    t->used.count = sort_distinct(t->used.items, t->used.count);
    EACH(buffer, t->used)
        track_if_shared(t, (uint32_t)*buffer);
    follow_block(t, entry, NULL, NULL);
    EACH(buffer, t->used) {
        if (t->sets[*buffer])
            regions_free(t->sets[*buffer]);
        free(t->sets[*buffer]);
        t->sets[*buffer] = NULL;
        t->places[*buffer] = 0;
    }
}

void add_coherence_copies(struct module *module)
{
    struct tracker t = {module, NEW_ARRAY(struct region_set *, module->buffers.count),
                        .places = NEW_ARRAY(uint32_t, module->buffers.count)};
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        follow_entry(&t, entry);
    free(t.sets);
    free(t.places);
    free(t.used.items);
    free(t.away.items);
    free(t.facts.items);
    free(t.positions.items);
}
