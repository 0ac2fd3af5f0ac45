/* Proves that temporaries share bytes safely: every use of one happens before every use of the
 * other, except within one op that works in place. */
#include <string.h>

#include "runtime/verify/proof.h"

static const struct gkp_buffer *temporary_of(const struct gk_proof *proof,
                                             const struct gkp_access *access)
{
    if (!gk_touches(access))
        return NULL;
    const struct gkp_buffer *buffer = &proof->plan->buffers.at[access->buffer];
    return buffer->block == proof->block && buffer->size > 0 ? buffer : NULL;
}

/* The arenas of all places, as if they lay far apart in one. */
static uint64_t start_of(const struct gkp_buffer *buffer)
{
    return buffer->place * (2 * GKP_MAX_BYTES) + buffer->offset;
}

static gkrt_status check_own_buffers(const struct gk_proof *proof, uint32_t index)
{
    const gkrt_plan *plan = proof->plan;
    const struct gkp_op *op = &proof->ops[index];
    const struct gkp_access *accesses = plan->accesses.at + op->accesses.first;
    for (uint32_t i = 0; gk_has_own_code(op) && i < op->accesses.count; i++) {
        const struct gkp_buffer *a = temporary_of(proof, &accesses[i]);
        for (uint32_t k = 0; a && k < i; k++) {
            const struct gkp_buffer *b = temporary_of(proof, &accesses[k]);
            if (!b || a == b || start_of(a) >= start_of(b) + b->size ||
                start_of(b) >= start_of(a) + a->size)
                continue;
            if (a->offset != b->offset || (!gk_is_in_place(plan, op, &accesses[i], &accesses[k]) &&
                                           !gk_is_in_place(plan, op, &accesses[k], &accesses[i])))
                return GK_FAIL(GKRT_BAD_PLAN, "%s uses '%s' and '%s', which share bytes",
                               gk_label_of(proof, index).text, gk_string(plan, a->name),
                               gk_string(plan, b->name));
        }
    }
    return GKRT_OK;
}

/* The ops of a stream below the result have finished before `op` uses a buffer. An op with code
 * counts itself, since check_own_buffers judges its in-place sharing. Any other op does not. */
static uint32_t done_before_use(const struct gk_proof *proof, uint32_t op, uint32_t stream)
{
    const struct gkp_op *own = &proof->ops[op];
    bool strict = !gk_has_own_code(own) && !(own->flags & GKP_OP_MERGED) && own->stream == stream;
    return gk_clock(proof, op)[stream] - strict;
}

struct occupancy {
    uint32_t *box_of;   /* by slot; GKP_NONE if it takes no room in the arena */
    uint32_t *occupant; /* by box: the last buffer there */
};

static gkrt_status occupy(struct gk_proof *proof, struct occupancy occupancy, uint32_t slot)
{
    const gkrt_plan *plan = proof->plan;
    const struct gkp_buffer *buffers = plan->buffers.at;
    uint32_t buffer = gk_buffer_in(proof, slot);
    const struct gk_touch *first = proof->uses + proof->first_use[slot];
    const struct gk_touch *end = proof->uses + proof->first_use[slot + 1], *use;
    uint32_t box = occupancy.box_of[slot], common[GKP_MAX_STREAMS], where;
    memset(common, 0xff, proof->streams * sizeof *common);
    for (use = first; use < end; use++)
        for (uint32_t s = 0; s < proof->streams; s++)
            if (done_before_use(proof, use->op, s) < common[s])
                common[s] = done_before_use(proof, use->op, s);
    uint32_t racer = gk_boxes_find_unordered(&proof->boxes, box, GK_WRITES,
                                             (struct gk_user){GKP_NONE, 0}, common, &where);
    if (racer != GKP_NONE) {
        for (use = first; racer < done_before_use(proof, use->op, proof->ops[racer].stream);)
            use++;
        return GK_FAIL(GKRT_BAD_PLAN,
                       "'%s' shares bytes with '%s', but %s may use it before %s has "
                       "finished",
                       gk_string(plan, buffers[buffer].name),
                       gk_string(plan, buffers[occupancy.occupant[where]].name),
                       gk_label_of(proof, use->op).text, gk_label_of(proof, racer).text);
    }
    for (use = first; use < end; use++)
        gk_boxes_record(&proof->boxes, box, GK_WRITES, gk_user_of(proof, use->op));
    occupancy.occupant[box] = buffer;
    return GKRT_OK;
}

/* Buffers are taken in the order of their first uses, the only order in which two can share
 * bytes. */
gkrt_status gk_prove_arena(struct gk_proof *proof)
{
    const gkrt_plan *plan = proof->plan;
    struct occupancy occupancy;
    GK_TRY_NEW(proof->heap, occupancy.box_of, proof->slot_count);
    GK_TRY_NEW(proof->heap, occupancy.occupant, proof->slot_count);
    if (!gk_boxes_begin(&proof->boxes, 1, proof->streams))
        return GK_OUT_OF_MEMORY();
    for (uint32_t i = 0; i < proof->slot_count; i++) {
        const struct gkp_buffer *b =
            temporary_of(proof, &plan->accesses.at[proof->uses[proof->first_use[i]].access]);
        occupancy.box_of[i] = GKP_NONE;
        if (!b)
            continue;
        occupancy.box_of[i] =
            gk_boxes_add(&proof->boxes, &(struct gk_box){{start_of(b), start_of(b) + b->size}});
        if (occupancy.box_of[i] == GKP_NONE)
            return GK_OUT_OF_MEMORY();
    }
    if (!gk_boxes_build(&proof->boxes))
        return GK_OUT_OF_MEMORY();
    for (uint32_t i = 0; i < proof->op_count; i++)
        GK_TRY(check_own_buffers(proof, i));
    for (uint32_t i = 0; i < proof->slot_count; i++)
        if (occupancy.box_of[i] != GKP_NONE)
            GK_TRY(occupy(proof, occupancy, i));
    return GKRT_OK;
}
