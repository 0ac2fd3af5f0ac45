/* Validates where things are: places and their streams, and the copies of buffers that are kept for
 * other places and for other runs. */
#include "runtime/plan/move.h"
#include "runtime/plan/validate.h"

gkrt_status gk_validate_places(const gkrt_plan *plan, const struct gkp_target *target)
{
    const struct gkp_arena *arenas = plan->arenas.at + target->arenas.first;
    for (uint32_t i = 0; i < target->arenas.count; i++)
        GK_REQUIRE((i ? arenas[i].place > arenas[i - 1].place && target->backend != GKP_HOST
                      : arenas[i].place == 0) &&
                       arenas[i].place < GKP_PLACE_COUNT && gk_is_alignment(arenas[i].alignment) &&
                       arenas[i].size <= GKP_MAX_BYTES,
                   "an arena is malformed");
    for (uint32_t i = 0; i < target->streams.count; i++) {
        struct gkp_stream s = plan->streams.at[target->streams.first + i];
        GK_REQUIRE(gk_find_arena(plan, target, s.place) &&
                       s.stream_class < GKP_STREAM_CLASS_COUNT &&
                       s.place <= (s.stream_class ? GKP_MAX_DEVICES - 1 : GKP_ON_HOST) &&
                       (i > 0 || !(s.place | s.stream_class)),
                   "stream %u is malformed", i);
    }
    return GKRT_OK;
}

/* A host-driven test may be at any place, and so may a frame, which only reserves bytes. */
static bool may_be_anywhere(const struct gkp_op *op, const struct gkp_access *access)
{
    return gk_is_control(op->tag) && op->tag != GKP_CHECK &&
           (access->argument != GKP_TEST_ARGUMENT || (op->flags & GKP_OP_BY_HOST));
}

gkrt_status gk_validate_place(const gkrt_plan *plan, const struct gkp_target *target,
                              const struct gkp_op *op)
{
    struct gkp_stream stream = *gk_stream_of(plan, target, op);
    struct gk_move move;
    GK_REQUIRE(!stream.place || !gk_is_control(op->tag), "it must be on the first device");
    if (stream.stream_class) {
        if (op->tag == GKP_COPY)
            gk_describe_op_move(plan, op, NULL, &move);
        GK_REQUIRE(op->tag == GKP_COPY && gk_describe_transfer(&move, &(struct gk_transfer){0}),
                   "a copy engine cannot do it");
    }
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
        const struct gkp_access *access = &plan->accesses.at[i];
        if (access->buffer == GKP_NONE || may_be_anywhere(op, access))
            continue;
        const struct gkp_buffer *buffer = &plan->buffers.at[access->buffer];
        bool is_far =
            stream.stream_class && (stream.stream_class == GKP_UPLOAD_STREAM) == access->argument;
        bool is_near = buffer->place == stream.place ||
                       (buffer->place == GKP_PINNED && stream.place == GKP_ON_HOST);
        GK_REQUIRE(buffer->size == 0 || (is_far ? buffer->place != GKP_ON_HOST : is_near),
                   "it cannot reach '%s' from where it runs", gk_string(plan, buffer->name));
    }
    return GKRT_OK;
}

static bool continues_family(const gkrt_plan *plan, const struct gkp_mirror *replica)
{
    const struct gkp_buffer *a = &plan->buffers.at[replica[-1].buffer],
                            *b = &plan->buffers.at[replica->buffer];
    const struct gkp_axis *before = plan->axes.at + a->axes.first,
                          *own = plan->axes.at + b->axes.first;
    bool alike =
        a->type == b->type && a->axes.count == b->axes.count && replica[-1].axis == replica->axis;
    for (uint32_t i = 0; alike && i < a->axes.count; i++)
        alike = i == replica->axis || before[i].extent == own[i].extent;
    return alike && (a->place < b->place ||
                     (a->place == b->place && a->axes.count > 0 &&
                      replica[-1].first + before[replica->axis].extent <= replica->first));
}

static gkrt_status validate_entry(const gkrt_plan *plan, const struct gkp_target *target,
                                  const struct gkp_entry *entry)
{
    for (uint32_t i = entry->mirrors.first; i < gk_end(entry->mirrors); i++) {
        const struct gkp_mirror *m = &plan->mirrors.at[i];
        GK_REQUIRE(gk_within(m->buffer, target->buffers) && m->first <= GKP_MAX_BYTES &&
                       plan->buffers.at[m->buffer].size > 0 &&
                       (!m->axis || m->axis < plan->buffers.at[m->buffer].axes.count) &&
                       (m->leads || (i > entry->mirrors.first && continues_family(plan, m))),
                   "mirror %u is malformed", i);
    }
    for (uint32_t i = entry->rings.first; i < gk_end(entry->rings); i++) {
        const struct gkp_ring *r = &plan->rings.at[i];
        const struct gkp_arena *arena = gk_find_arena(plan, target, r->place);
        GK_REQUIRE(arena && r->copies > 0 && target->in_flight % r->copies == 0 &&
                       r->size <= arena->size && r->size % arena->alignment == 0 &&
                       gk_fits(r->offset, r->size * r->copies, arena->size) &&
                       (i == entry->rings.first || r[-1].place < r->place ||
                        (r[-1].place == r->place &&
                         r[-1].offset + r[-1].size * r[-1].copies <= r->offset)),
                   "ring %u is malformed", i);
    }
    for (uint32_t i = entry->turns.first; i < gk_end(entry->turns); i++) {
        const struct gkp_turn *t = &plan->turns.at[i];
        GK_REQUIRE(entry->turns.count <= GKP_MAX_TURNS && t->distance - 1 < target->in_flight &&
                       t->ops.count > 0 &&
                       gk_fits(t->ops.first, t->ops.count, plan->blocks.at[entry->block].ops.count),
                   "turn %u is malformed", i);
    }
    return GKRT_OK;
}

gkrt_status gk_validate_copies(const gkrt_plan *plan, const struct gkp_target *target)
{
    for (uint32_t i = target->entries.first; i < gk_end(target->entries); i++)
        GK_TRY(validate_entry(plan, target, &plan->entries.at[i]));
    for (uint32_t i = target->buffers.first; i < gk_end(target->buffers); i++) {
        const struct gkp_buffer *b = &plan->buffers.at[i];
        if (b->ring == GKP_NONE && (b->tensor != GKP_NONE || !b->size || target->in_flight == 1))
            continue;
        const struct gkp_ring *r = gk_within(b->ring, gk_entry_of(plan, target, b->block)->rings)
                                       ? &plan->rings.at[b->ring]
                                       : NULL;
        GK_REQUIRE(r && r->place == b->place && gk_fits(b->offset - r->offset, b->size, r->size),
                   "'%s' lies outside its ring", gk_string(plan, b->name));
    }
    return GKRT_OK;
}
