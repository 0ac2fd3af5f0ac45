/* Moves the chosen tensors to pinned memory. Each op gets the rows that it uses in a staging
 * temporary on the device, which works as a write-through cache: later ops of the block that use
 * the same rows share it until they are overwritten, and each write is copied back at once. */
#include "compiler/ir/region_set.h"
#include "compiler/passes/memory_limit.h"
#include "compiler/passes/placement.h"

struct staged {
    struct row_range rows;
    uint32_t temp;
};

struct stager {
    struct module *module;
    const bool *offloaded;
    size_t buffer_count;
    uint8_t *places;           /* by buffer: its place before offloading */
    struct region_set *staged; /* by buffer: ranges of rows, each owned by its temporary */
    index_list staged_state, staged_constants; /* the buffers with staged rows */
    uint32_t block;
    op_list made, after; /* its new ops, and those that must follow the current op */
};

static bool is_offloaded(const struct stager *s, const struct access *access)
{
    return access->buffer < s->buffer_count && s->offloaded[access->buffer];
}

static struct op transfer_rows(struct stager *s, const struct op *op, uint32_t buffer,
                               struct staged staged, bool is_spill)
{
    struct module *module = s->module;
    struct access staging = whole_access(module, staged.temp, op->location), home = staging;
    int64_t box[MAX_COORDS];
    size_t rank = whole_box(module, home.buffer = buffer, box), axis = staged.rows.axis;
    if (rank > 0) {
        box[2 * axis] = staged.rows.first;
        box[2 * axis + 1] = staged.rows.end;
        home.offset =
            (uint64_t)staged.rows.first * layout_axes(module, staging.layout)[axis].stride;
        home.box = (uint32_t)module->coords.count;
        APPEND(module->coords, box, 2 * rank);
    }
    struct op transfer =
        new_transfer(module, op->location, is_spill ? home : staging, is_spill ? staging : home);
    transfer.name = is_spill ? "spill" : "fetch";
    return transfer;
}

static struct staged stage(struct stager *s, const struct op *op, uint32_t buffer,
                           struct row_range rows, bool is_read)
{
    struct region_set *all = &s->staged[buffer];
    const int64_t box[] = {rows.first, rows.end};
    uint32_t same = regions_find(all, box);
    if (same != NONE)
        return (struct staged){rows, all->regions.items[same].owner};
    if (all->regions.count == 0)
        PUSH(*(s->module->buffers.items[buffer].kind == GKRT_KIND_STATE ? &s->staged_state
                                                                        : &s->staged_constants),
             buffer);
    struct staged staged = {
        rows, add_buffer_for_rows(s->module, buffer, rows, s->places[buffer], s->block)};
    regions_insert(all, box, staged.temp);
    if (is_read)
        PUSH(s->made, transfer_rows(s, op, buffer, staged, false));
    return staged;
}

/* A write makes stale every other temporary that has any of its rows. */
static void forget_others(struct region_set *all, struct staged written)
{
    const int64_t box[] = {written.rows.first, written.rows.end};
    regions_overlapping(all, box);
    regions_cut(all, (const int64_t[]){0, INT64_MAX});
    regions_insert(all, box, written.temp);
}

/* All of an op's uses of one tensor share a temporary, since they may overlap. */
static void stage_argument(struct stager *s, const struct op *op, uint32_t first)
{
    struct module *module = s->module;
    uint32_t buffer = op_access(module, op, first)->buffer;
    struct row_range rows = rows_used_by(module, op, buffer);
    const struct buffer *b = &module->buffers.items[buffer];
    uint64_t row = b->rank ? layout_axes(module, b->layout)[rows.axis].stride : 1;
    uint64_t bytes = row * (uint64_t)(rows.end - rows.first) * gk_types[b->type].size;
    bool is_written = false, is_read = false;
    EACH_ACCESS(access, module, op) {
        if (access->buffer != buffer)
            continue;
        is_written |= (access->mode & WRITES) != 0;
        is_read |=
            access->mode != WRITES || access->uncertain ||
            (uint64_t)count_elements(module, access) * gk_types[access_type(module, access)].size !=
                bytes;
    }
    struct staged staged = stage(s, op, buffer, rows, is_read);
    for (uint32_t i = first; i < op->accesses.count; i++)
        if (op_access(module, op, i)->buffer == buffer)
            redirect_access(module, edit_access(module, op, i), staged.temp, rows);
    if (!is_written)
        return;
    forget_others(&s->staged[buffer], staged);
    PUSH(s->after, transfer_rows(s, op, buffer, staged, true));
}

static void forget_staged(struct stager *s, index_list *buffers)
{
    EACH(buffer, *buffers)
        regions_clear(&s->staged[*buffer], 1);
    buffers->count = 0;
}

static void stage_block(struct stager *s)
{
    struct block *block = &s->module->blocks.items[s->block];
    s->made = (op_list){0};
    EACH(op, block->ops) {
        for (uint32_t i = 0; i < op->accesses.count; i++)
            if (is_offloaded(s, op_access(s->module, op, i)))
                stage_argument(s, op, i);
        PUSH(s->made, *op);
        APPEND(s->made, s->after.items, s->after.count);
        s->after.count = 0;
        if (has_bodies(op))
            forget_staged(s, &s->staged_state);
    }
    forget_staged(s, &s->staged_state);
    forget_staged(s, &s->staged_constants);
    replace_ops(block, s->made);
}

void rewrite_offloaded(struct module *module, const bool *offloaded)
{
    invalidate_analyses(module);
    size_t count = module->buffers.count;
    struct stager s = {module, offloaded, count, allocate(count, 1),
                       .staged = NEW_ARRAY(struct region_set, count)};
    for (uint32_t i = 0; i < count; i++)
        if (offloaded[i]) {
            s.places[i] = module->buffers.items[i].place;
            module->buffers.items[i].place = GKP_PINNED;
            regions_clear(&s.staged[i], 1);
        }
    for (; s.block < module->blocks.count; s.block++)
        stage_block(&s);
    for (size_t i = 0; i < count; i++)
        regions_free(&s.staged[i]);
    free(s.staged_state.items);
    free(s.staged_constants.items);
    free(s.staged);
    free(s.places);
    free(s.after.items);
    module->level = PLACED_LEVEL;
}
