/* Proves that runs in flight do not disturb one another. What they share is state, effects, and a
 * ring with fewer copies than there are runs; all uses of each must lie within one turn. The
 * runtime keeps runs apart whose inputs and outputs overlap. */

#include "runtime/verify/proof.h"

/* From the first op to just past the last; zeros for none. */
struct op_span {
    uint32_t first, end;
};

static void extend(struct op_span *s, uint32_t op)
{
    s->first = s->end && s->first < op ? s->first : op;
    s->end = s->end > op ? s->end : op + 1;
}

/* Whether a turn makes those ops wait for the same ops of the run that is `runs` earlier. */
static bool is_in_turn(const gkrt_plan *plan, const struct gkp_entry *entry, struct op_span s,
                       uint32_t runs)
{
    for (uint32_t i = entry->turns.first; i < gk_end(entry->turns); i++) {
        const struct gkp_turn *turn = &plan->turns.at[i];
        if (turn->ops.first <= s.first && s.end <= gk_end(turn->ops) && runs % turn->distance == 0)
            return true;
    }
    return s.end == 0;
}

gkrt_status gk_prove_turns(const struct gk_proof *proof, const struct gkp_entry *entry)
{
    const gkrt_plan *plan = proof->plan;
    struct op_span effects = {0}, *rings;
    if (proof->target->in_flight == 1)
        return GKRT_OK;
    for (uint32_t op = 0; op < proof->op_count; op++)
        if (proof->ops[op].flags & GKP_OP_EFFECT && proof->ops[op].tag != GKP_CHECK)
            extend(&effects, op);
    GK_REQUIRE(is_in_turn(plan, entry, effects, 1), "the effects of two runs in flight may mix");

    GK_TRY_NEW(proof->heap, rings, entry->rings.count);
    for (uint32_t i = 0; i < proof->slot_count; i++) {
        const struct gkp_buffer *b = &plan->buffers.at[gk_buffer_in(proof, i)];
        bool is_state =
            b->tensor != GKP_NONE && plan->tensors.at[b->tensor].kind == GKRT_KIND_STATE;
        struct op_span own = {0}, *s = gk_within(b->ring, entry->rings)
                                           ? &rings[b->ring - entry->rings.first]
                                           : &own;
        unsigned modes = 0;
        for (uint32_t use = proof->first_use[i]; use < proof->first_use[i + 1]; use++) {
            extend(s, proof->uses[use].op);
            modes |= plan->accesses.at[proof->uses[use].access].mode;
        }
        uint32_t copies = s == &own ? 1 : plan->rings.at[b->ring].copies;
        bool is_shared =
            s == &own ? is_state && (modes & GKP_WRITE) : copies < proof->target->in_flight;
        GK_REQUIRE(!is_shared || is_in_turn(plan, entry, *s, copies),
                   "two runs in flight may use the memory of '%s' at once",
                   gk_string(plan, b->name));
    }
    return GKRT_OK;
}
