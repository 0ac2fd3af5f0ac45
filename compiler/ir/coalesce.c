/* As in a register allocator, each buffer's uses are split into live ranges, here called values. A
 * new one begins where writes cover the buffer with no read between them. A final value is given
 * its home unless that holds a pinned value at the same time; any other value there is moved out.
 * Earlier values of the same tensor then use the home when it is free, so that a chain of steps
 * goes back and forth between two buffers.
 *
 * A failed check exposes state and inouts. So it pins the values in their buffers, and only a
 * tensor's own value may be moved into its buffer across a check. */
#include "compiler/ir/coalesce.h"

#include "compiler/base/sort.h"
#include "compiler/ir/region_set.h"

enum { LEAST_BUDGET = 1 << 16, BUDGET_PER_OP = 16 }; /* of ops that proofs of writing may visit */

/* Positions count the block's ops from 1. An op in a body has that of its loop or branch. */
struct use {
    const struct op *op;
    uint32_t access, position;
    bool is_nested, restores; /* in a body; in one that undoes swaps before a check fails */
};

struct value {
    uint32_t buffer, new_buffer;
    uint32_t first_use, end_use;
    uint32_t start, end; /* positions; the end of a final value is NONE */
    bool is_pinned;
};

struct coalescer {
    struct ir_builder *ir;
    struct module *module;
    VECTOR(uint64_t) buffers, checks; /* ascending; the checks are positions */
    VECTOR(struct use) uses;          /* by buffer, and then by position */
    VECTOR(struct value) values;      /* likewise */
    uint32_t *first_values;           /* by index in `buffers`, and one more */
    index_list restoring_bodies;
    int64_t budget;
};

static struct access *access_of(const struct coalescer *c, const struct use *use)
{
    return &c->module->accesses.items[use->access];
}

static const struct buffer *buffer_at(const struct coalescer *c, uint32_t buffer)
{
    return &c->module->buffers.items[buffer];
}

static size_t index_of(const struct coalescer *c, uint32_t buffer)
{
    return count_below(c->buffers.items, c->buffers.count, buffer);
}

static struct value *first_value(const struct coalescer *c, uint32_t buffer)
{
    return &c->values.items[c->first_values[index_of(c, buffer)]];
}

static struct value *last_value(const struct coalescer *c, uint32_t buffer)
{
    return &c->values.items[c->first_values[index_of(c, buffer) + 1] - 1];
}

static size_t checks_before(const struct coalescer *c, uint32_t position)
{
    return count_below(c->checks.items, c->checks.count, position);
}

static bool is_local(const struct coalescer *c, uint32_t buffer)
{
    return buffer_at(c, buffer)->kind == KIND_TEMP && buffer_at(c, buffer)->block == c->ir->block;
}

static void list_uses(struct coalescer *c, struct use use)
{
    const struct op *op = use.op;
    for (use.access = op->accesses.first; use.access < op->accesses.first + op->accesses.count;
         use.access++) {
        size_t i = index_of(c, access_of(c, &use)->buffer);
        if (i < c->buffers.count && c->buffers.items[i] == access_of(c, &use)->buffer)
            PUSH(c->uses, use);
    }
    if (op->kind == CHECK_OP)
        PUSH(c->checks, use.position);
    use.is_nested = true;
    EACH_BODY(body, c->module, op) {
        use.restores = c->module->controls.items[op->control].only_restores;
        if (use.restores)
            PUSH(c->restoring_bodies, *body);
        EACH(inner, c->module->blocks.items[*body].ops) {
            use.op = inner;
            list_uses(c, use);
        }
    }
}

static void sort_uses(struct coalescer *c)
{
    struct keyed *order = NEW_ARRAY(struct keyed, c->uses.count);
    struct use *unsorted = NEW_ARRAY(struct use, c->uses.count);
    for (uint32_t i = 0; i < c->uses.count; i++) {
        unsorted[i] = c->uses.items[i];
        order[i] = (struct keyed){access_of(c, &unsorted[i])->buffer, i};
    }
    sort_keyed(order, c->uses.count);
    for (size_t i = 0; i < c->uses.count; i++)
        c->uses.items[i] = unsorted[order[i].item];
    free(order);
    free(unsorted);
}

/* Writes with no read between them, which have not covered their buffer yet. */
struct run {
    uint32_t first_use; /* NONE between runs */
    uint64_t missing;   /* cells */
    struct region_set written;
    coord_list boxes;
};

static void add_to_run(const struct coalescer *c, struct run *run, const struct access *access)
{
    size_t coord_count = run->written.coord_count;
    bool is_certain, has_whole_cells = !access->is_scattered ||
                                       gk_types[access_type(c->module, access)].size >=
                                           gk_types[buffer_at(c, access->buffer)->type].size;
    if (!(access->mode & WRITES) || !has_whole_cells)
        return;
    for (size_t i = split_access(c->module, access, &run->boxes, &is_certain);
         is_certain && i-- > 0;) {
        const int64_t *box = run->boxes.items + i * coord_count;
        int64_t both[MAX_COORDS];
        regions_overlapping(&run->written, box);
        EACH(region, run->written.found) {
            intersect_boxes(box, regions_box(&run->written, *region), coord_count, both);
            run->missing += box_cells(both, coord_count);
        }
        run->missing -= box_cells(box, coord_count);
        regions_add(&run->written, box, 0);
    }
}

/* Follows one op's uses of a buffer, and returns whether they complete a new value. */
static bool follow_op(const struct coalescer *c, struct run *run, const struct use *first,
                      const struct use *end)
{
    uint32_t buffer = access_of(c, first)->buffer;
    for (const struct use *use = first; use < end; use++) {
        const struct access *access = access_of(c, use);
        bool reads = use->is_nested || (access->mode & READS);
        if (reads || (access->box == NONE && access->mode))
            run->first_use = NONE;
        if (reads)
            return false;
    }
    if (run->first_use == NONE || (outlasts_failure(buffer_at(c, buffer)) &&
                                   checks_before(c, first->position) >
                                       checks_before(c, c->uses.items[run->first_use].position))) {
        int64_t whole[MAX_COORDS];
        regions_clear(&run->written, whole_box(c->module, buffer, whole));
        run->missing = box_cells(whole, run->written.coord_count);
        run->first_use = (uint32_t)(first - c->uses.items);
    }
    for (const struct use *use = first; use < end; use++)
        add_to_run(c, run, access_of(c, use));
    return run->missing == 0;
}

/* Ends the latest value just before a use, and a position. */
static void end_value(struct coalescer *c, uint32_t end_use, uint32_t position)
{
    struct value *value = &c->values.items[c->values.count - 1];
    value->end_use = end_use;
    for (const struct use *use = c->uses.items + value->first_use; use < c->uses.items + end_use;
         use++)
        if (!use->restores || access_of(c, use)->mode != WRITES)
            value->end = use->position;
    value->is_pinned |= outlasts_failure(buffer_at(c, value->buffer)) &&
                        checks_before(c, position) > checks_before(c, value->start);
}

/* A buffer's first value is what it holds as the block begins. */
static void find_values(struct coalescer *c)
{
    struct run run = {0};
    uint32_t next = 0;
    for (size_t i = 0; i < c->buffers.count; i++) {
        uint32_t buffer = (uint32_t)c->buffers.items[i];
        PUSH(c->values, (struct value){buffer, buffer, next, .is_pinned = true});
        run.first_use = NONE;
        while (next < c->uses.count && access_of(c, &c->uses.items[next])->buffer == buffer) {
            const struct use *first = &c->uses.items[next], *end = first;
            for (; next < c->uses.count && end->position == first->position &&
                   access_of(c, end)->buffer == buffer;
                 next++)
                end++;
            if (!follow_op(c, &run, first, end))
                continue;
            uint32_t start = c->uses.items[run.first_use].position;
            end_value(c, run.first_use, start);
            PUSH(c->values, (struct value){buffer, buffer, run.first_use, .start = start});
            run.first_use = NONE;
        }
        end_value(c, next, NONE);
        c->first_values[i + 1] = (uint32_t)c->values.count;
    }
    regions_free(&run.written);
    free(run.boxes.items);
}

/* A temporary may also be written in loops, in branches, or in parts that read each other. It must
 * be proved whole, or its home's old contents would hide the error. */
static void unpin_if_written(struct coalescer *c, struct value *value)
{
    if (value->start > 0 || value->first_use == value->end_use || !is_local(c, value->buffer))
        return;
    uint32_t start = c->uses.items[value->first_use].position;
    c->budget -= (int64_t)(count_ops(c->ir) - start);
    if (c->budget < 0 || !is_written_before_reads(c->ir, value->buffer, start - 1))
        return;
    value->start = start;
    value->is_pinned = false;
}

/* Whether the op that ends `old` and begins `value` may write the one over the other. */
static bool works_in_place(const struct coalescer *c, const struct value *old,
                           const struct value *value)
{
    const struct use *read = &c->uses.items[old->end_use - 1];
    const struct use *write = &c->uses.items[value->first_use];
    if (read->op != write->op || write->is_nested || write->op->kind != KERNEL_OP ||
        !write->op->kernel ||
        (old->end_use - old->first_use > 1 && read[-1].position == read->position) ||
        (value->end_use - value->first_use > 1 && write[1].position == write->position))
        return false;
    const struct access *from = access_of(c, read), *to = access_of(c, write);
    return c->module->arguments.items[write->op->arguments.first + to->argument].inplace ==
               from->argument &&
           from->mode == READS && from->box == NONE && to->box == NONE && from->rank == to->rank &&
           from->layout == to->layout;
}

static bool overlaps(const struct coalescer *c, const struct value *old, const struct value *value)
{
    return old->end > value->start || (old->end == value->start && !works_in_place(c, old, value));
}

/* Whether each check from the value's start on first copies just that value to the home. */
static bool is_restored_at_checks(const struct coalescer *c, const struct value *value,
                                  uint32_t home)
{
    size_t restored = 0;
    for (uint32_t i = value->first_use; i < value->end_use; i++) {
        const struct use *use = &c->uses.items[i];
        if (use->restores && op_access(c->module, use->op, 0)->buffer != home)
            return false;
        restored += use->restores;
    }
    return restored == c->checks.count - checks_before(c, value->start);
}

static bool can_go_home(const struct coalescer *c, const struct value *value, uint32_t home)
{
    if (value->is_pinned)
        return false;
    for (const struct value *old = first_value(c, home); old <= last_value(c, home); old++)
        if (old->is_pinned && overlaps(c, old, value))
            return false;
    return !outlasts_failure(buffer_at(c, home)) || is_restored_at_checks(c, value, home);
}

/* Moves out what is in the final value's way, and returns the position after which the home is
 * free. */
static uint32_t make_room(struct coalescer *c, const struct value *value, uint32_t home)
{
    size_t checks = outlasts_failure(buffer_at(c, home)) ? checks_before(c, value->start) : 0;
    uint32_t free_after = checks ? (uint32_t)c->checks.items[checks - 1] : 0;
    struct shape shape = tensor_shape(c->module, home);
    for (struct value *old = first_value(c, home); old <= last_value(c, home); old++) {
        if (old->new_buffer != home)
            continue;
        const struct buffer *b = buffer_at(c, home);
        if (overlaps(c, old, value))
            old->new_buffer = new_temporary(c->ir, b->name, b->location, b->type, &shape).buffer;
        else
            free_after = MAX(free_after, old->end);
    }
    return free_after;
}

static void share_homes(struct coalescer *c, const struct final_value *finals,
                        struct interval *free_positions, const pair_list *history)
{
    for (size_t i = history->count; i-- > 0;) {
        struct pair left = history->items[i];
        struct interval *gap = &free_positions[left.row];
        struct value *value = last_value(c, left.item);
        uint32_t home = finals[left.row].home;
        if (!value->is_pinned && value->new_buffer == left.item && is_local(c, left.item) &&
            !buffer_at(c, home)->has_home && !buffer_at(c, left.item)->has_home &&
            value->start > gap->least && value->end < gap->most) {
            value->new_buffer = home;
            gap->most = value->start;
        }
    }
}

static void rename_buffers(struct coalescer *c)
{
    struct module *module = c->module;
    EACH(value, c->values) {
        struct buffer *to = &module->buffers.items[value->new_buffer];
        to->alignment = MAX(to->alignment, buffer_at(c, value->buffer)->alignment);
        to->is_blank &= value->new_buffer == value->buffer;
        for (uint32_t i = value->first_use; i < value->end_use; i++)
            access_of(c, &c->uses.items[i])->buffer = value->new_buffer;
    }
    EACH(body, c->restoring_bodies) {
        op_list *copies = &module->blocks.items[*body].ops;
        size_t kept = 0;
        EACH(copy, *copies)
            if (op_access(module, copy, 0)->buffer != op_access(module, copy, 1)->buffer)
                copies->items[kept++] = *copy;
        copies->count = kept;
    }
}

static void assign_homes(struct coalescer *c, struct final_value *finals, size_t count,
                         const pair_list *history)
{
    struct interval *free_positions = NEW_ARRAY(struct interval, count);
    for (size_t i = 0; i < count; i++) {
        last_value(c, finals[i].buffer)->end = NONE;
        unpin_if_written(c, last_value(c, finals[i].buffer));
    }
    for (size_t i = 0; i < count; i++) {
        struct value *value = last_value(c, finals[i].buffer);
        if (finals[i].buffer != finals[i].home && can_go_home(c, value, finals[i].home)) {
            value->new_buffer = finals[i].home;
            free_positions[i].most = value->start;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (free_positions[i].most > 0)
            free_positions[i].least = make_room(c, last_value(c, finals[i].buffer), finals[i].home);
    share_homes(c, finals, free_positions, history);
    for (size_t i = 0; i < count; i++)
        finals[i].buffer = last_value(c, finals[i].buffer)->new_buffer;
    free(free_positions);
}

void coalesce_final_values(struct ir_builder *ir, struct final_value *finals, size_t count,
                           const pair_list *history)
{
    struct coalescer c = {ir, ir->module,
                          .budget = LEAST_BUDGET + BUDGET_PER_OP * (int64_t)count_ops(ir)};
    for (size_t i = 0; i < count; i++) {
        PUSH(c.buffers, finals[i].buffer);
        PUSH(c.buffers, finals[i].home);
    }
    EACH(left, *history)
        PUSH(c.buffers, left->item);
    c.buffers.count = sort_distinct(c.buffers.items, c.buffers.count);
    c.first_values = NEW_ARRAY(uint32_t, c.buffers.count + 1);
    RESERVE(c.uses, 1);
    for (uint32_t i = 0; i < count_ops(ir); i++)
        list_uses(&c, (struct use){&current_block(ir)->ops.items[i], .position = i + 1});
    sort_uses(&c);
    find_values(&c);
    assign_homes(&c, finals, count, history);
    rename_buffers(&c);
    free(c.buffers.items);
    free(c.checks.items);
    free(c.uses.items);
    free(c.values.items);
    free(c.first_values);
    free(c.restoring_bodies.items);
}
