/* Proves that replicas (the plan's "mirrors") behave as one value: every read finds the latest
 * write in its own replica, and a run leaves each tensor's home up to date.
 *
 * This is a forward "must" dataflow analysis in source order. The edges of all accesses cut a
 * family of replicas into cells. Each cell has a bit for every place that is sure to hold its
 * value, and a cell that was never written has none. */
#include <stdlib.h>
#include <string.h>

#include "runtime/verify/cells.h"
#include "runtime/verify/proof.h"

#define MOST_STEPS (UINT64_C(1) << 32)

struct cut {
    uint64_t line; /* its family's number, and then its axis */
    uint64_t at;
};

struct coherence {
    const struct gk_proof *proof;
    const struct gkp_mirror *replicas;
    uint32_t *families, last_family; /* by replica: its family's number */
    struct gk_storage cuts;
    size_t cut_count;
    struct gk_cells cells;
    /* The present state, and two for each loop or branch in the outermost one that is followed. */
    struct gk_storage states;
    size_t state_count, next_state;
    struct gk_region parts; /* of the access at hand */
};

/* A box of a replica, in its family's coordinates. */
struct region {
    const struct gkp_buffer *buffer;
    uint32_t family, bit;
    struct gk_box box;
};

static bool is_replica(const struct coherence *s, uint32_t buffer)
{
    return buffer != GKP_NONE && s->proof->replicas[buffer];
}

/* Without a box, the region is the whole replica. */
static struct region region_of(const struct coherence *s, uint32_t buffer, const struct gk_box *box)
{
    const gkrt_plan *plan = s->proof->plan;
    const struct gkp_mirror *replica = s->proof->replicas[buffer];
    const struct gkp_buffer *b = &plan->buffers.at[buffer];
    struct region r = {b, s->families[replica - s->replicas], 1U << b->place,
                       box ? *box : gk_whole_box(plan, b)};
    for (size_t end = 0; end < 2; end++)
        r.box.edges[2 * (size_t)replica->axis + end] += replica->first;
    return r;
}

/* Fills `parts`, which is left empty unless the access is to a replica. */
static bool find_parts(struct coherence *s, const struct gkp_op *op,
                       const struct gkp_access *access)
{
    s->parts.count = 0;
    return !is_replica(s, access->buffer) ||
           gk_find_region(s->proof->plan, op, access, NULL, &s->parts);
}

static struct region part_of(const struct coherence *s, const struct gkp_access *access, size_t i)
{
    return region_of(s, access->buffer, (const struct gk_box *)s->parts.boxes.at + i);
}

static struct cut cut_of(const struct region *r, size_t edge)
{
    return (struct cut){(uint64_t)r->family * GKRT_MAX_RANK + edge / 2, r->box.edges[edge]};
}

static int compare_cuts(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : (a->at > b->at) - (a->at < b->at);
}

static bool add_cuts(struct coherence *s, struct region r)
{
    if (!gk_reserve(&s->cuts, (s->cut_count + 2 * (size_t)GKRT_MAX_RANK) * sizeof(struct cut)))
        return false;
    for (size_t edge = 0; edge < 2 * (size_t)r.buffer->axes.count; edge++)
        ((struct cut *)s->cuts.at)[s->cut_count++] = cut_of(&r, edge);
    return true;
}

static bool add_cuts_of_block(struct coherence *s, uint32_t block)
{
    const gkrt_plan *plan = s->proof->plan;
    struct gkp_range ops = block == GKP_NONE ? (struct gkp_range){0} : plan->blocks.at[block].ops;
    bool has_room = true;
    GK_EACH_OP(op, plan, ops) {
        for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++) {
            has_room &= find_parts(s, op, &plan->accesses.at[i]);
            for (size_t k = 0; has_room && k < s->parts.count; k++)
                has_room = add_cuts(s, part_of(s, &plan->accesses.at[i], k));
        }
        for (int side = 0; side < 2; side++)
            has_room &= add_cuts_of_block(s, gk_body_of(plan, op, side));
    }
    return has_room;
}

static gkrt_status cut_into_cells(struct coherence *s, const struct gkp_entry *entry)
{
    bool has_room = true;
    for (uint32_t i = 0; i < entry->mirrors.count; i++) {
        s->families[i] = s->last_family += i > 0 && s->replicas[i].leads;
        has_room &= add_cuts(s, region_of(s, s->replicas[i].buffer, NULL));
    }
    if (!has_room || !add_cuts_of_block(s, entry->block))
        return GK_OUT_OF_MEMORY();
    struct cut *cuts = s->cuts.at;
    size_t kept = 0;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): there is a replica, and so a cut */
    qsort(cuts, s->cut_count, sizeof *cuts, compare_cuts);
    for (size_t i = 0; i < s->cut_count; i++)
        if (i == 0 || compare_cuts(&cuts[i], &cuts[kept - 1]) != 0)
            cuts[kept++] = cuts[i];
    s->cut_count = kept;
    GK_REQUIRE(kept <= UINT32_MAX, "its mirrors are cut too finely to verify");
    return GKRT_OK;
}

static uint32_t count_cuts_below(const struct coherence *s, struct cut cut)
{
    size_t low = 0, high = s->cut_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_cuts((const struct cut *)s->cuts.at + middle, &cut) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

enum { PRESENT };

static uint32_t *state(const struct coherence *s, size_t number)
{
    return (uint32_t *)s->states.at + number;
}

/* Returns false only if a cell lacks a needed bit; `check_effort` reports other failures. */
static bool change(struct coherence *s, const struct region *r, struct gk_change c)
{
    struct gk_cell_range range = {
        r->buffer->axes.count + 1, {r->family}, {r->family}, {s->last_family}};
    for (size_t axis = 1; axis < range.rank; axis++) {
        struct cut low = cut_of(r, 2 * axis - 2);
        uint32_t before = count_cuts_below(s, (struct cut){low.line, 0});
        range.first[axis] = count_cuts_below(s, low) - before;
        range.last[axis] = count_cuts_below(s, cut_of(r, 2 * axis - 1)) - before - 1;
        range.ends[axis] = count_cuts_below(s, (struct cut){low.line + 1, 0}) - before - 2;
    }
    gk_collect_cells(&s->cells, s->states.at, s->state_count);
    return gk_change_cells(&s->cells, state(s, PRESENT), &range, c) || s->cells.status != GKRT_OK;
}

static gkrt_status check_effort(struct coherence *s)
{
    if (s->cells.status == GKRT_NO_MEMORY)
        return GK_OUT_OF_MEMORY();
    GK_REQUIRE(s->cells.status == GKRT_OK, "its mirrors are cut too finely to verify");
    GK_REQUIRE(++s->cells.steps < MOST_STEPS, "its mirrors take too long to verify");
    return GKRT_OK;
}

static gkrt_status follow_coherence_copy(struct coherence *s, const struct gkp_op *op)
{
    const gkrt_plan *plan = s->proof->plan;
    struct region r[2];
    bool matches = op->tag == GKP_COPY;
    for (uint32_t i = 0; matches && i < 2; i++) {
        const struct gkp_access *access = gk_argument_access(plan, op, i);
        struct gk_box box;
        matches = is_replica(s, access->buffer) && gk_find_box(plan, op, access, &box) &&
                  access->first_axis == gk_argument_access(plan, op, 0)->first_axis;
        if (matches)
            r[i] = region_of(s, access->buffer, &box);
    }
    GK_REQUIRE(matches && r[0].family == r[1].family &&
                   memcmp(&r[0].box, &r[1].box, sizeof r->box) == 0,
               "%s does not copy a part of one mirror to the same part of another",
               gk_op_label(plan, op).text);
    change(s, r, (struct gk_change){0, ~r[0].bit, r[1].bit, r[0].bit});
    return GKRT_OK;
}

static gkrt_status follow_access(struct coherence *s, const struct gkp_op *op,
                                 const struct gkp_access *access, unsigned mode)
{
    const gkrt_plan *plan = s->proof->plan;
    if (!find_parts(s, op, access))
        return GK_OUT_OF_MEMORY();
    for (size_t i = 0; i < s->parts.count; i++) {
        struct region r = part_of(s, access, i);
        struct gk_change read = {r.bit, ~0U, 0, 0},
                         write = {0, r.bit, 0, s->parts.exact ? r.bit : 0};
        GK_REQUIRE(change(s, &r, mode == GKP_READ ? read : write),
                   "%s reads a part of '%s' that is stale there, or that nothing has written",
                   gk_op_label(plan, op).text, gk_string(plan, r.buffer->name));
    }
    return GKRT_OK;
}

static gkrt_status follow_accesses(struct coherence *s, const struct gkp_op *op)
{
    const struct gkp_access *accesses = s->proof->plan->accesses.at;
    for (unsigned mode = GKP_READ; mode <= GKP_WRITE; mode++)
        for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++)
            if (accesses[i].mode & mode)
                GK_TRY(follow_access(s, op, &accesses[i], mode));
    return GKRT_OK;
}

static gkrt_status follow_block(struct coherence *s, uint32_t block);

/* Keeps what is sure on both paths. */
static void meet(struct coherence *s, size_t other)
{
    *state(s, PRESENT) = gk_meet_cells(&s->cells, *state(s, PRESENT), *state(s, other));
}

/* A loop is iterated to a fixed point. When an outer loop comes round again, an inner one resumes
 * from its last fixed point. Otherwise the iterations of nested loops would multiply. */
static gkrt_status follow_control(struct coherence *s, const struct gkp_op *op)
{
    const struct gkp_control *control = &s->proof->plan->controls.at[op->control];
    size_t start = s->next_state, end = start + 1;
    if (start < s->state_count)
        meet(s, start);
    else if (!gk_reserve(&s->states, (s->state_count += 2) * sizeof(uint32_t)))
        return GK_OUT_OF_MEMORY();
    do {
        s->next_state = end + 1;
        *state(s, start) = *state(s, end) = *state(s, PRESENT);
        GK_TRY(follow_accesses(s, op));
        *state(s, start) = *state(s, PRESENT);
        GK_TRY(follow_block(s, control->body));
        *state(s, end) = *state(s, PRESENT);
        *state(s, PRESENT) = *state(s, start);
        GK_TRY(follow_block(s, control->otherwise));
        meet(s, end);
        GK_TRY(check_effort(s));
    } while (op->tag == GKP_LOOP && *state(s, PRESENT) != *state(s, start));
    if (control->flags & GKP_CONTROL_NEVER_SKIPPED)
        *state(s, PRESENT) = *state(s, end);
    if (start == PRESENT + 1)
        s->state_count = s->next_state = start;
    return GKRT_OK;
}

static gkrt_status follow_block(struct coherence *s, uint32_t block)
{
    const gkrt_plan *plan = s->proof->plan;
    struct gkp_range ops = block == GKP_NONE ? (struct gkp_range){0} : plan->blocks.at[block].ops;
    for (uint32_t position = ops.first; position < gk_end(ops); position++) {
        const struct gkp_op *op = &plan->ops.at[ops.first + s->proof->in_source_order[position]];
        GK_TRY(check_effort(s));
        if (gk_body_of(plan, op, 0) != GKP_NONE)
            GK_TRY(follow_control(s, op));
        else
            GK_TRY((op->flags & GKP_OP_REFRESH ? follow_coherence_copy : follow_accesses)(s, op));
    }
    return GKRT_OK;
}

/* At the start, marks the homes that hold values. At the end, requires that all homes do. */
static gkrt_status visit_homes(struct coherence *s, uint32_t count, bool at_end)
{
    const gkrt_plan *plan = s->proof->plan;
    for (uint32_t i = 0; i < count; i++) {
        struct region r = region_of(s, s->replicas[i].buffer, NULL);
        if (r.buffer->tensor == GKP_NONE ||
            (!at_end && plan->tensors.at[r.buffer->tensor].kind == GKRT_KIND_OUTPUT))
            continue;
        GK_REQUIRE(change(s, &r, (struct gk_change){at_end ? r.bit : 0, 0, 0, r.bit}),
                   "the run leaves a part of '%s' stale at its home, or unwritten",
                   gk_string(plan, r.buffer->name));
    }
    return GKRT_OK;
}

static void free_state(struct coherence *s)
{
    gk_cells_free(&s->cells);
    free(s->states.at);
    free(s->cuts.at);
    free(s->parts.boxes.at);
}

gkrt_status gk_prove_coherence(const struct gk_proof *proof, const struct gkp_entry *entry)
{
    if (entry->mirrors.count == 0)
        return GKRT_OK;
    GK_SCOPED(free_state)
    struct coherence s = {proof, proof->plan->mirrors.at + entry->mirrors.first,
                          .state_count = PRESENT + 1, .next_state = PRESENT + 1};
    GK_TRY_NEW(proof->heap, s.families, entry->mirrors.count);
    if (!gk_reserve(&s.states, sizeof(uint32_t)))
        return GK_OUT_OF_MEMORY();
    *state(&s, PRESENT) = GK_UNIFORM(0);
    GK_TRY(cut_into_cells(&s, entry));
    GK_TRY(visit_homes(&s, entry->mirrors.count, false));
    GK_TRY(follow_block(&s, entry->block));
    GK_TRY(visit_homes(&s, entry->mirrors.count, true));
    return check_effort(&s);
}
