/* Proves, for one buffer, that each read sees the write it would see in source order: any two
 * uses that overlap, one of them a write, happen in that order, and what is read was written. */
#include "runtime/verify/proof.h"

struct subject {
    struct gk_proof *proof;
    const struct gkp_buffer *buffer;
    const char *name;
    uint32_t rank;
    bool starts_undefined;
};

/* An empty buffer counts as one cell, so that its writers and readers still keep their order. */
static struct gk_box whole_box(const struct subject *s)
{
    struct gk_box box = {0};
    for (size_t k = 0; k < s->rank; k++)
        box.edges[2 * k + 1] = s->proof->plan->axes.at[s->buffer->axes.first + k].extent;
    return box;
}

/* Finds the box of the buffer's shape that a strided region is. If it is none, the box is the
 * whole buffer and is not exact: it conflicts with everything and defines nothing. */
static bool to_box(const struct subject *s, const struct gkp_access *access, struct gk_box *box)
{
    const struct gkp_axis *shape = s->proof->plan->axes.at + s->buffer->axes.first;
    uint64_t *edges = box->edges;
    for (size_t k = 0; k < s->rank; k++) {
        edges[2 * k] = access->offset / shape[k].stride % shape[k].extent;
        edges[2 * k + 1] = edges[2 * k] + 1;
    }
    for (size_t i = 0; s->buffer->size > 0 && i < access->rank; i++) {
        struct gkp_axis axis = s->proof->plan->axes.at[access->first_axis + i];
        if (axis.extent == 1)
            continue;
        size_t k = 0;
        while (k < s->rank && (shape[k].stride != axis.stride || shape[k].extent == 1))
            k++;
        if (k == s->rank || edges[2 * k + 1] > edges[2 * k] + 1 ||
            axis.extent > shape[k].extent - edges[2 * k]) {
            *box = whole_box(s);
            return false;
        }
        edges[2 * k + 1] = edges[2 * k] + axis.extent;
    }
    return true;
}

static const struct gkp_access *access_of(const struct subject *s, const struct gk_use *use)
{
    return &s->proof->plan->accesses.at[use->access];
}

static gkrt_status check_aliasing(const struct subject *s, const struct gk_use *uses, size_t count)
{
    const struct gkp_op *op = &s->proof->ops[uses->op];
    for (size_t i = 0; op->tag != GKP_OPAQUE && s->buffer->size > 0 && i < count; i++) {
        const struct gkp_access *written = access_of(s, &uses[i]);
        for (size_t k = 0; (written->mode & GKP_WRITE) && k < count; k++) {
            const struct gkp_access *other = access_of(s, &uses[k]);
            if (other->argument != written->argument &&
                gk_boxes_overlap(&s->proof->boxes, uses[i].box, uses[k].box) &&
                !gk_is_in_place(s->proof->plan, op, written, other))
                return GK_FAIL(GKRT_BAD_PLAN,
                               "%s writes a part of '%s' that it also takes as "
                               "another argument",
                               gk_label_of(s->proof, uses->op).text, s->name);
        }
    }
    return GKRT_OK;
}

static gkrt_status check_use(const struct subject *s, const struct gk_use *use)
{
    struct gk_proof *proof = s->proof;
    unsigned mode = access_of(s, use)->mode;
    const uint32_t *clock = gk_clock(proof, use->op);
    const char *other = "writes";
    uint32_t where;
    uint32_t racer = gk_boxes_find_unordered(&proof->boxes, use->box, GK_WRITES, clock, &where);
    if (racer == GKP_NONE && (mode & GKP_WRITE)) {
        other = "reads";
        racer = gk_boxes_find_unordered(&proof->boxes, use->box, GK_READS, clock, &where);
    }
    if (racer != GKP_NONE)
        return GK_FAIL(GKRT_BAD_PLAN, "%s may %s '%s' before %s, which %s it first, has finished",
                       gk_label_of(proof, use->op).text, mode & GKP_WRITE ? "write" : "read",
                       s->name, gk_label_of(proof, racer).text, other);
    if ((mode & GKP_READ) && s->starts_undefined && !gk_boxes_are_defined(&proof->boxes, use->box))
        return GK_FAIL(GKRT_BAD_PLAN, "%s reads a part of '%s' that nothing has written",
                       gk_label_of(proof, use->op).text, s->name);
    return GKRT_OK;
}

/* All of an op's uses are checked before any is recorded: it does not define what it reads. */
static gkrt_status check_op(const struct subject *s, const struct gk_use *uses, size_t count)
{
    GK_TRY(check_aliasing(s, uses, count));
    for (size_t i = 0; i < count; i++)
        GK_TRY(check_use(s, &uses[i]));
    for (size_t i = 0; i < count; i++) {
        bool writes = access_of(s, &uses[i])->mode & GKP_WRITE;
        gk_boxes_record(&s->proof->boxes, uses[i].box, writes ? GK_WRITES : GK_READS,
                        s->proof->ops[uses->op].stream, uses->op);
        if (writes && uses[i].exact)
            gk_boxes_define(&s->proof->boxes, uses[i].box);
    }
    return GKRT_OK;
}

gkrt_status gk_prove_buffer(struct gk_proof *proof, uint32_t buffer)
{
    const gkrt_plan *plan = proof->plan;
    const struct gkp_buffer *b = &plan->buffers.at[proof->target->buffers.first + buffer];
    bool is_output = b->tensor != GKP_NONE && plan->tensors.at[b->tensor].kind == GKRT_OUTPUT;
    struct subject s = {.proof = proof,
                        .buffer = b,
                        .name = gk_string(plan, b->name),
                        .rank = b->size ? b->axes.count : 0,
                        .starts_undefined = b->size && (b->tensor == GKP_NONE || is_output)};
    struct gk_use *uses = proof->uses + proof->first_use[buffer];
    size_t count = proof->first_use[buffer + 1] - proof->first_use[buffer];

    struct gk_box box = whole_box(&s);
    if (!gk_boxes_begin(&proof->boxes, s.rank, proof->streams))
        return GK_OUT_OF_MEMORY();
    uint32_t whole = gk_boxes_add(&proof->boxes, &box);
    for (size_t i = 0; i < count; i++) {
        uses[i].exact = to_box(&s, access_of(&s, &uses[i]), &box);
        uses[i].box = gk_boxes_add(&proof->boxes, &box);
        if (uses[i].box == GKP_NONE)
            return GK_OUT_OF_MEMORY();
    }
    if (whole == GKP_NONE || !gk_boxes_build(&proof->boxes))
        return GK_OUT_OF_MEMORY();

    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && uses[end].op == uses[first].op)
            end++;
        GK_TRY(check_op(&s, uses + first, end - first));
    }
    if (is_output && s.starts_undefined && !gk_boxes_are_defined(&proof->boxes, whole))
        return GK_FAIL(GKRT_BAD_PLAN, "only part of the output '%s' is written", s.name);
    return GKRT_OK;
}
