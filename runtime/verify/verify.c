/* The verifier. From the plan alone it proves that a replay equals running the ops one at a time
 * in source order, given that kernels touch only what they declare. It takes nothing on trust
 * from the compiler and shares no code with it; predicted times play no part.
 *
 * The loader has shown that accesses are in bounds, and that stages respect streams and waits,
 * so what holds for streams holds stage by stage too. This file derives happens-before, as one
 * vector clock for each op; dataflow.c and arena.c check the uses of memory against it. */
#include <stdlib.h>
#include <string.h>

#include "runtime/number.h"
#include "runtime/verify/proof.h"

static void merge_clock(struct gk_proof *proof, uint32_t op, uint32_t earlier)
{
    uint32_t *clock = proof->clocks + (size_t)op * proof->streams;
    const uint32_t *known = gk_clock(proof, earlier);
    for (uint32_t s = 0; s < proof->streams; s++)
        clock[s] = known[s] > clock[s] ? known[s] : clock[s];
}

static void derive_clocks(struct gk_proof *proof)
{
    uint32_t issued[GKP_MAX_STREAMS];
    memset(issued, 0, proof->streams * sizeof *issued);
    for (uint32_t i = 0; i < proof->op_count; i++) {
        const struct gkp_op *op = &proof->ops[i];
        if (issued[op->stream])
            merge_clock(proof, i, issued[op->stream] - 1);
        for (uint32_t w = op->waits.first; w < gk_end(op->waits); w++)
            merge_clock(proof, i, proof->plan->waits.at[w].op);
        proof->clocks[(size_t)i * proof->streams + op->stream] = issued[op->stream] = i + 1;
        proof->in_source_order[op->position] = i;
    }
}

/* A counting sort: sums first, then each range is filled from its end. */
static void group_uses(struct gk_proof *proof)
{
    const struct gkp_access *accesses = proof->plan->accesses.at;
    struct gkp_range buffers = proof->target->buffers;
    for (uint32_t i = 0; i < proof->op_count; i++)
        for (uint32_t a = proof->ops[i].accesses.first; a < gk_end(proof->ops[i].accesses); a++)
            if (gk_touches(&accesses[a]))
                proof->first_use[accesses[a].buffer - buffers.first]++;
    for (uint32_t b = 0; b < buffers.count; b++)
        proof->first_use[b + 1] += proof->first_use[b];
    for (uint32_t position = proof->op_count; position-- > 0;) {
        uint32_t i = proof->in_source_order[position];
        for (uint32_t a = proof->ops[i].accesses.first; a < gk_end(proof->ops[i].accesses); a++)
            if (gk_touches(&accesses[a]))
                proof->uses[--proof->first_use[accesses[a].buffer - buffers.first]] =
                    (struct gk_use){.op = i, .access = a};
    }
}

static gkrt_status prove_effects(const struct gk_proof *proof)
{
    uint32_t previous = GKP_NONE;
    for (uint32_t position = 0; position < proof->op_count; position++) {
        uint32_t op = proof->in_source_order[position];
        if (!(proof->ops[op].flags & GKP_OP_EFFECT))
            continue;
        if (previous != GKP_NONE && !gk_precedes(proof, previous, op))
            return GK_FAIL(GKRT_BAD_PLAN, "%s and %s have effects, but may run out of order",
                           gk_label_of(proof, previous).text, gk_label_of(proof, op).text);
        previous = op;
    }
    return GKRT_OK;
}

bool gk_is_in_place(const gkrt_plan *plan, const struct gkp_op *op,
                    const struct gkp_access *written, const struct gkp_access *read)
{
    const struct gkp_argument *to = &plan->arguments.at[op->arguments.first + written->argument];
    const struct gkp_argument *from = &plan->arguments.at[op->arguments.first + read->argument];
    if (to->inplace != read->argument || (read->mode & GKP_WRITE) ||
        gk_types[to->type].size != gk_types[from->type].size)
        return false;
    const struct gkp_access *a = &plan->accesses.at[to->index],
                            *b = &plan->accesses.at[from->index];
    return a->offset == b->offset && a->rank == b->rank &&
           memcmp(plan->axes.at + a->first_axis, plan->axes.at + b->first_axis,
                  a->rank * sizeof(struct gkp_axis)) == 0;
}

static gkrt_status prove(struct gk_proof *proof)
{
    if (!proof->clocks || !proof->in_source_order || !proof->first_use || !proof->uses)
        return GK_OUT_OF_MEMORY();
    derive_clocks(proof);
    group_uses(proof);
    GK_TRY(prove_effects(proof));
    for (uint32_t buffer = 0; buffer < proof->target->buffers.count; buffer++)
        if (proof->first_use[buffer] < proof->first_use[buffer + 1])
            GK_TRY(gk_prove_buffer(proof, buffer));
    return gk_prove_arena(proof);
}

static gkrt_status verify_block(const gkrt_plan *plan, const struct gkp_target *target,
                                struct gkp_range ops)
{
    if (ops.count == 0)
        return GKRT_OK;
    const struct gkp_op *first = &plan->ops.at[ops.first];
    size_t accesses = gk_end(first[ops.count - 1].accesses) - first->accesses.first;
    struct gk_proof proof = {
        .plan = plan,
        .target = target,
        .ops = first,
        .op_count = ops.count,
        .streams = target->streams.count,
        .clocks = calloc(ops.count, target->streams.count * sizeof(uint32_t)),
        .in_source_order = calloc(ops.count, sizeof(uint32_t)),
        .first_use = calloc((size_t)target->buffers.count + 1, sizeof(uint32_t)),
        .uses = calloc(accesses + 1, sizeof(struct gk_use)),
    };
    gkrt_status status = prove(&proof);
    gk_boxes_free(&proof.boxes);
    free(proof.clocks);
    free(proof.in_source_order);
    free(proof.first_use);
    free(proof.uses);
    return status;
}

gkrt_status gkrt_plan_verify(const gkrt_plan *plan)
{
    if (!plan)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "gkrt_plan_verify was given a null pointer");
    for (size_t t = 0; t < plan->targets.count; t++) {
        const struct gkp_target *target = &plan->targets.at[t];
        for (uint32_t e = target->entries.first; e < gk_end(target->entries); e++) {
            const struct gkp_entry *entry = &plan->entries.at[e];
            gkrt_status status = verify_block(plan, target, plan->blocks.at[entry->block].ops);
            if (status != GKRT_OK) {
                gk_add_context("target %s, entry %s", gk_string(plan, target->name),
                               gk_string(plan, entry->name));
                return status;
            }
        }
    }
    return GKRT_OK;
}
