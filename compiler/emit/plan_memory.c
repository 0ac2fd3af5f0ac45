/* One target's arenas and buffers, and each entry's replicas, rings and turns. */
#include "compiler/emit/plan_writer.h"

struct placement {
    bool is_used;
    uint32_t ring; /* counted from its entry's first */
    uint64_t offset;
};

static uint8_t place_of(const struct scheduler *t, const struct buffer *buffer)
{
    return is_placed(t->module) ? buffer->place : 0;
}

/* A body's temporaries lie in the frame that its op has at their place. */
static void place_block(const struct module *module, const struct scheduler *t, uint32_t block,
                        const struct op *owner, struct placement *placements)
{
    const struct scheduled_block *scheduled = &t->blocks[block];
    struct placement frames[GKP_PLACE_COUNT] = {0};
    for (uint32_t i = 1; owner && i < own_accesses(owner); i++) {
        uint32_t frame = op_access(module, owner, i)->buffer;
        frames[place_of(t, &module->buffers.items[frame])] = placements[frame];
    }
    for (uint32_t temp = 0; temp < scheduled->input.problem.temp_count; temp++) {
        uint32_t buffer = scheduled->input.temp_buffers[temp];
        const struct placement *frame = &frames[place_of(t, &module->buffers.items[buffer])];
        placements[buffer].offset = frame->offset + scheduled->schedule.offset[temp];
        placements[buffer].ring =
            scheduled->memory.ring_of ? scheduled->memory.ring_of[temp] : frame->ring;
    }
    EACH(op, module->blocks.items[block].ops) {
        for (uint32_t k = 0; k < op->accesses.count; k++)
            if (op_access(module, op, k)->buffer != NONE)
                placements[op_access(module, op, k)->buffer].is_used = true;
        EACH_BODY(body, module, op)
            place_block(module, t, *body, op, placements);
    }
}

/* The plan calls replicas mirrors. Those that no op uses are left out, even if that leaves a family
 * with one member. `*next` comes as the entry's first replica, and ends as the next entry's. */
static struct gkp_range add_replicas(struct writer *w, const replica_list *replicas, uint32_t entry,
                                     size_t *next)
{
    uint32_t first = (uint32_t)w->mirrors.count, family = NONE;
    for (; *next < replicas->count && replicas->items[*next].entry == entry; ++*next) {
        const struct replica *replica = &replicas->items[*next];
        if (w->buffer_numbers[replica->buffer] == NONE)
            continue;
        PUSH(w->mirrors,
             (struct gkp_mirror){w->buffer_numbers[replica->buffer], (uint16_t)replica->axis,
                                 replica->family != family, replica->first});
        family = replica->family;
    }
    return (struct gkp_range){first, (uint32_t)w->mirrors.count - first};
}

static void add_entries(struct writer *w, const struct scheduler *t, struct gkp_target *record)
{
    record->entries = (struct gkp_range){(uint32_t)w->entries.count, w->module->entry_count};
    for (uint32_t i = 0; i < w->module->entry_count; i++) {
        const struct memory_plan *memory = &t->blocks[i].memory;
        PUSH(w->entries,
             (struct gkp_entry){add_string(w, w->module->blocks.items[i].name),
                                record->blocks.first + i,
                                .rings = {(uint32_t)w->rings.count, (uint32_t)memory->rings.count},
                                .turns = {(uint32_t)w->turns.count, (uint32_t)memory->turns.count},
                                .interval = memory->interval});
        EACH(ring, memory->rings)
            PUSH(w->rings, (struct gkp_ring){ring->place, ring->copies, ring->offset, ring->size});
        EACH(turn, memory->turns)
            PUSH(w->turns, (struct gkp_turn){{turn->ops.first, turn->ops.count}, turn->distance});
    }
}

static void add_arenas(struct writer *w, const struct scheduler *t, struct gkp_arena *arenas,
                       struct gkp_target *record)
{
    arenas[0].alignment = MAX(arenas[0].alignment, t->request.alignment);
    for (uint32_t i = 0; i < record->streams.count; i++) {
        struct gkp_arena *arena = &arenas[w->streams.items[record->streams.first + i].place];
        arena->alignment = MAX(arena->alignment, t->request.alignment);
    }
    uint64_t limit = t->request.goal.memory_limit;
    record->arenas.first = (uint32_t)w->arenas.count;
    for (uint32_t place = 0; place < GKP_PLACE_COUNT; place++) {
        arenas[place].place = place;
        for (uint32_t i = 0; i < w->module->entry_count; i++)
            arenas[place].size = MAX(arenas[place].size, t->blocks[i].memory.arenas[place]);
        if (arenas[place].alignment)
            PUSH(w->arenas, arenas[place]);
        if (arenas[place].alignment && w->has_extra_memory && place < GKP_MAX_DEVICES &&
            limit != UNLIMITED) {
            uint64_t used = t->request.reserved_bytes[place] + arenas[place].size;
            PUSH(w->allowances, (struct gkp_allowance){(uint32_t)w->targets.count, place,
                                                       limit - MIN(used, limit)});
        }
    }
    record->arenas.count = (uint32_t)w->arenas.count - record->arenas.first;
}

static void add_lengths(struct writer *w, const struct buffer *b)
{
    for (uint32_t axis = 0; b->padded && b->size > 0 && axis < b->rank; axis++) {
        const struct run_size *length = b->padded->lengths[axis];
        if (length)
            PUSH(w->lengths,
                 (struct gkp_length){(uint32_t)w->buffers.count, axis, length->expression,
                                     greatest_under_bounds(w->module, length->expression),
                                     add_string(w, length->text ? length->text : "?")});
    }
}

void add_memory(struct writer *w, const struct scheduler *t, struct gkp_target *record)
{
    const struct module *module = w->module;
    struct placement *placements = NEW_ARRAY(struct placement, module->buffers.count);
    struct gkp_arena arenas[GKP_PLACE_COUNT] = {0}; /* one with no alignment is not used */
    free(w->buffer_numbers);
    w->buffer_numbers = NEW_ARRAY(uint32_t, module->buffers.count);
    add_entries(w, t, record);
    struct gkp_entry *entries = w->entries.items + record->entries.first;
    for (uint32_t i = 0; i < module->entry_count; i++)
        place_block(module, t, i, NULL, placements);
    record->buffers.first = (uint32_t)w->buffers.count;
    for (size_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        bool temporary = b->kind == KIND_TEMP;
        w->buffer_numbers[i] = NONE;
        if (b->kind == GKRT_KIND_SCALAR ||
            ((temporary || b->is_constant_clone) && !placements[i].is_used))
            continue;
        struct gkp_buffer made = {
            .name = add_string(w, b->name),
            .tensor = b->tensor,
            .block = temporary ? record->blocks.first + b->block : GKP_NONE,
            .ring =
                temporary && b->size && t->request.goal.in_flight > 1
                    ? entries[module->blocks.items[b->block].entry].rings.first + placements[i].ring
                    : GKP_NONE,
            .type = b->type,
            .place = place_of(t, b),
            .alignment = MAX(b->alignment, t->request.alignment),
            .axes = {b->layout, b->rank},
            .size = b->size,
            .offset = placements[i].offset};
        /* A texture can then read the instance's own memory without a copy. */
        if (!temporary && w->has_textures)
            made.alignment = MAX(made.alignment, GKP_TEXTURE_ALIGNMENT);
        arenas[made.place].alignment =
            MAX(arenas[made.place].alignment, temporary ? made.alignment : t->request.alignment);
        w->buffer_numbers[i] = (uint32_t)w->buffers.count;
        add_lengths(w, b);
        PUSH(w->buffers, made);
    }
    record->buffers.count = (uint32_t)w->buffers.count - record->buffers.first;
    size_t replica = 0;
    for (uint32_t i = 0; i < module->entry_count; i++)
        entries[i].mirrors = add_replicas(w, &t->module->replicas, i, &replica);
    add_arenas(w, t, arenas, record);
    free(placements);
}
