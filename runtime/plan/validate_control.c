/* Validates loops, branches and checks, and how blocks nest. */
#include "runtime/plan/feeds.h"
#include "runtime/plan/shapes.h"
#include "runtime/plan/validate.h"

static gkrt_status adopt(const gkrt_plan *plan, const struct gkp_target *target, uint32_t block,
                         const struct gkp_op *op, uint32_t body)
{
    unsigned depth = 0;
    for (uint32_t outer = block; outer != GKP_NONE; outer = plan->parents[outer])
        depth++;
    GK_REQUIRE(gk_within(body, target->blocks) && body > block &&
                   body - target->blocks.first >= target->entries.count &&
                   plan->owners[body] == GKP_NONE && depth <= GKP_MAX_NESTING,
               "its block is not its own");
    plan->owners[body] = (uint32_t)(op - plan->ops.at);
    plan->parents[body] = block;
    return GKRT_OK;
}

static bool has_control_operands(const gkrt_plan *plan, uint32_t block, const struct gkp_op *op)
{
    const struct gkp_argument *a = plan->arguments.at + op->arguments.first;
    if (op->arguments.count < GKP_CONTROL_ARGUMENTS ||
        op->accesses.count != op->arguments.count - 1 || a[GKP_COUNT_ARGUMENT].is_tensor ||
        a[GKP_COUNT_ARGUMENT].type != GKRT_I64)
        return false;
    for (uint32_t i = GKP_TEST_ARGUMENT; i < op->arguments.count; i++) {
        const struct gkp_access *access = a[i].is_tensor ? gk_argument_access(plan, op, i) : NULL;
        bool is_test = i == GKP_TEST_ARGUMENT;
        if (!access || access->mode != (is_test ? GKP_READ : GKP_WRITE | GKP_SCRATCH) ||
            (access->buffer != GKP_NONE &&
             (is_test ? gk_access_elements(plan, access) != 1
                      : plan->buffers.at[access->buffer].block != block)))
            return false;
    }
    return true;
}

gkrt_status gk_validate_control(const gkrt_plan *plan, const struct gkp_target *target,
                                uint32_t block, const struct gkp_op *op)
{
    GK_REQUIRE(op->control < plan->controls.count && has_control_operands(plan, block, op),
               "its operands are malformed");
    const struct gkp_control *c = &plan->controls.at[op->control];
    bool loops = op->tag == GKP_LOOP, checks = op->tag == GKP_CHECK;
    bool may_never_skip =
        loops && gk_argument_access(plan, op, GKP_TEST_ARGUMENT)->buffer == GKP_NONE;
    GK_REQUIRE(c->flags <= (may_never_skip ? GKP_CONTROL_NEGATED | GKP_CONTROL_NEVER_SKIPPED
                                           : GKP_CONTROL_NEGATED) &&
                   (checks ? gk_is_string(plan, c->message) && c->body == GKP_NONE &&
                                 (op->flags & GKP_OP_EFFECT)
                           : c->message == GKP_NONE) &&
                   (op->tag == GKP_BRANCH || c->otherwise == GKP_NONE) &&
                   (c->variable == GKP_NONE ||
                    (loops && c->variable < plan->expressions.count && c->step > 0 &&
                     plan->expressions.at[c->variable].operation == GKP_INDEX)),
               "its control is malformed");
    GK_TRY(checks ? GKRT_OK : adopt(plan, target, block, op, c->body));
    return c->otherwise == GKP_NONE ? GKRT_OK : adopt(plan, target, block, op, c->otherwise);
}

gkrt_status gk_validate_nesting(const gkrt_plan *plan, const struct gkp_target *target,
                                uint32_t block, const struct gkp_op *op)
{
    GK_REQUIRE(gk_innermost_of(plan, op) == GKP_NONE ||
                   gk_indexing_body(plan, block, op) != GKP_NONE,
               "it uses the index of a loop that it is not in");
    if (plan->owners[block] == GKP_NONE)
        return GKRT_OK;
    const struct gkp_stream *stream = gk_stream_of(plan, target, op);
    unsigned needed = op->flags & (GKP_OP_EFFECT | GKP_OP_BY_HOST);
    if (target->backend == GKP_CUDA && (stream->place || stream->stream_class))
        needed |= GKP_OP_BY_HOST;
    GK_REQUIRE(!(needed & ~plan->ops.at[plan->owners[block]].flags),
               "the op that runs its block lacks a flag that it needs");
    return GKRT_OK;
}

gkrt_status gk_validate_frames(const gkrt_plan *plan, const struct gkp_target *target)
{
    for (uint32_t i = target->buffers.first; i < gk_end(target->buffers); i++) {
        const struct gkp_buffer *b = &plan->buffers.at[i];
        if (b->tensor != GKP_NONE || b->size == 0 || plan->owners[b->block] == GKP_NONE)
            continue;
        const struct gkp_op *owner = &plan->ops.at[plan->owners[b->block]];
        bool is_framed = false;
        for (uint32_t k = GKP_FRAME_ARGUMENT; k < owner->arguments.count; k++) {
            uint32_t index = gk_argument_access(plan, owner, k)->buffer;
            const struct gkp_buffer *frame = index == GKP_NONE ? NULL : &plan->buffers.at[index];
            is_framed |= frame && frame->place == b->place && frame->ring == b->ring &&
                         gk_fits(b->offset - frame->offset, b->size, frame->size);
        }
        GK_REQUIRE(is_framed, "'%s' lies outside its block's frame", gk_string(plan, b->name));
    }
    return GKRT_OK;
}
