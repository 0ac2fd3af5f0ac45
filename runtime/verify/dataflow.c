/* Proves, for one buffer, that each read sees the write it would see in source order: any two
 * uses that overlap, one of them a write, happen in that order. */
#include "runtime/verify/proof.h"

enum { MOST_PARTS = 1 << 26 };

struct subject {
    struct gk_proof *proof;
    const struct gkp_buffer *buffer;
    const char *name;
    size_t use_count;
};

static const struct gkp_access *access_of(const struct subject *s, const struct gk_touch *use)
{
    return &s->proof->plan->accesses.at[use->access];
}

static gkrt_status check_aliasing(const struct subject *s, const struct gk_touch *uses,
                                  size_t count)
{
    const struct gkp_op *op = &s->proof->ops[uses->op];
    for (size_t i = 0;
         gk_has_own_code(op) && !(op->flags & GKP_OP_ALIASES) && s->buffer->size > 0 && i < count;
         i++) {
        const struct gkp_access *written = access_of(s, &uses[i]);
        for (size_t k = 0; (written->mode & GKP_WRITE) && k < count; k++) {
            const struct gkp_access *other = access_of(s, &uses[k]);
            if (other->argument != written->argument &&
                gk_may_overlap(s->proof->plan, op, written, other) &&
                !gk_is_in_place(s->proof->plan, op, written, other))
                return GK_FAIL(GKRT_BAD_PLAN,
                               "%s writes a part of '%s' that it also takes as "
                               "another argument",
                               gk_label_of(s->proof, uses->op).text, s->name);
        }
    }
    return GKRT_OK;
}

static gkrt_status check_use(const struct subject *s, const struct gk_touch *use)
{
    struct gk_proof *proof = s->proof;
    unsigned mode = access_of(s, use)->mode;
    const uint32_t *clock = gk_clock(proof, use->op);
    const char *other = "writes";
    struct gk_user user = gk_user_of(proof, use->op);
    uint32_t where;
    uint32_t racer =
        gk_boxes_find_unordered(&proof->boxes, use->box, GK_WRITES, user, clock, &where);
    if (racer == GKP_NONE && (mode & GKP_WRITE)) {
        other = "reads";
        racer = gk_boxes_find_unordered(&proof->boxes, use->box, GK_READS, user, clock, &where);
    }
    if (racer != GKP_NONE)
        return GK_FAIL(GKRT_BAD_PLAN, "%s may %s '%s' before %s, which %s it first, has finished",
                       gk_label_of(proof, use->op).text, mode & GKP_WRITE ? "write" : "read",
                       s->name, gk_label_of(proof, racer).text, other);
    /* A frame holds its blocks' temporaries, whose uses are not listed here, so it can have no
     * other. */
    const struct gkp_op *leaf = &proof->plan->ops.at[use->leaf];
    if (gk_is_control(leaf->tag) && access_of(s, use)->argument >= GKP_FRAME_ARGUMENT &&
        s->use_count > 1)
        return GK_FAIL(GKRT_BAD_PLAN, "the frame '%s' has another use", s->name);
    return GKRT_OK;
}

static gkrt_status check_op(const struct subject *s, const struct gk_touch *uses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        GK_TRY(check_use(s, &uses[i]));
    for (size_t i = 0; i < count; i++) {
        bool writes = access_of(s, &uses[i])->mode & GKP_WRITE;
        gk_boxes_record(&s->proof->boxes, uses[i].box, writes ? GK_WRITES : GK_READS,
                        gk_user_of(s->proof, uses->op));
    }
    return GKRT_OK;
}

static size_t count_uses_of_op(const struct gk_touch *first, const struct gk_touch *end)
{
    size_t count = 1;
    while (first + count < end && first[count].op == first->op)
        count++;
    return count;
}

/* Adds to the proof's `parts`, and adds their boxes to its set. */
static gkrt_status add_parts(const struct subject *s, const struct gk_touch *use,
                             const struct gk_sweep *sweep, size_t *count)
{
    struct gk_proof *proof = s->proof;
    struct gk_region *region = &proof->region;
    if (!gk_find_region(proof->plan, &proof->plan->ops.at[use->leaf], access_of(s, use), sweep,
                        region) ||
        !gk_reserve(&proof->parts, (*count + region->count) * sizeof *use))
        return GK_OUT_OF_MEMORY();
    GK_REQUIRE(*count < 2 * s->use_count + MOST_PARTS, "'%s' is cut too finely to verify", s->name);
    for (size_t i = 0; i < region->count && (region->exact || !sweep); i++) {
        struct gk_touch *part = (struct gk_touch *)proof->parts.at + (*count)++;
        *part = *use;
        part->exact = region->exact;
        part->sweeper = sweep ? sweep->loop : GKP_NONE;
        part->box = gk_boxes_add(&proof->boxes, (struct gk_box *)region->boxes.at + i);
        if (part->box == GKP_NONE)
            return GK_OUT_OF_MEMORY();
    }
    return GKRT_OK;
}

static gkrt_status split_uses(const struct subject *s, const struct gk_touch *uses, size_t *count)
{
    struct gk_sweep sweep;
    *count = 0;
    for (const struct gk_touch *use = uses; use < uses + s->use_count; use++) {
        GK_TRY(add_parts(s, use, NULL, count));
        if ((access_of(s, use)->mode & GKP_WRITE) && gk_find_sweep(s->proof->plan, use, &sweep))
            GK_TRY(add_parts(s, use, &sweep, count));
    }
    return GKRT_OK;
}

gkrt_status gk_prove_buffer(struct gk_proof *proof, uint32_t slot)
{
    const gkrt_plan *plan = proof->plan;
    uint32_t buffer = gk_buffer_in(proof, slot);
    const struct gkp_buffer *b = &plan->buffers.at[buffer];
    bool is_output = b->tensor != GKP_NONE && plan->owners[proof->block] == GKP_NONE &&
                     plan->tensors.at[b->tensor].kind == GKRT_KIND_OUTPUT;
    struct gk_touch *uses = proof->uses + proof->first_use[slot];
    size_t count = proof->first_use[slot + 1] - proof->first_use[slot];
    struct subject s = {proof, b, gk_string(plan, b->name), count};

    struct gk_box box = gk_whole_box(plan, b);
    if (!gk_boxes_begin(&proof->boxes, gk_box_rank(b), proof->streams))
        return GK_OUT_OF_MEMORY();
    uint32_t whole = gk_boxes_add(&proof->boxes, &box);
    for (size_t first = 0, own; first < count; first += own)
        GK_TRY(
            check_aliasing(&s, uses + first, own = count_uses_of_op(uses + first, uses + count)));
    GK_TRY(split_uses(&s, uses, &count));
    uses = proof->parts.at;
    if (whole == GKP_NONE || !gk_boxes_build(&proof->boxes))
        return GK_OUT_OF_MEMORY();

    for (size_t first = 0, own; first < count; first += own)
        GK_TRY(check_op(&s, uses + first, own = count_uses_of_op(uses + first, uses + count)));
    if (proof->replicas[buffer] || b->size == 0 || !(is_output || b->block == proof->block))
        return GKRT_OK;
    return gk_prove_defined(proof, s.name, uses, count, is_output ? whole : GKP_NONE);
}
