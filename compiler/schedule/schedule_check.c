/* The rules of a well-formed schedule. That its waits also rule out races is for the plan's
 * verifier to prove. Each `*_fault` function returns the rule that is broken, or NULL. */
#include "compiler/schedule/scheduler.h"

/* `issued` is by node: one more than its position, or for a join the latest of those it waits for.
 */
static const char *order_fault(const struct dependencies *d, const struct schedule *s,
                               uint32_t *issued)
{
    for (uint32_t position = 0; position < d->op_count; position++) {
        uint32_t op = s->order[position];
        if (op >= d->op_count || issued[op] || s->stream[op] >= s->stream_count)
            return "does not issue each op once, on one of its streams";
        for (uint32_t i = s->first_wait[position]; i < s->first_wait[position + 1]; i++)
            if (!issued[s->waits.items[i].op])
                return "has a wait for an op that is issued later";
        issued[op] = position + 1;
    }
    for (const uint32_t *node = d->source_order; node < d->source_order + d->node_count; node++)
        EACH_IN_ROW(other, d->before, *node) {
            if (*node >= d->op_count)
                issued[*node] = MAX(issued[*node], issued[*other]);
            else if (issued[*other] >= issued[*node])
                return "issues an op before one that it depends on";
        }
    return NULL;
}

static const char *memory_fault(const struct scheduled_block *made)
{
    const struct problem *p = &made->input.problem;
    const uint64_t *offset = made->schedule.offset;
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        if (offset[temp] % p->alignment[temp] ||
            offset[temp] + p->size[temp] > made->memory.arenas[p->place ? p->place[temp] : 0])
            return "has a temporary that is misaligned, or outside its arena";
    return NULL;
}

bool check_schedule(const struct scheduler *s, struct diagnostics *d)
{
    for (size_t block = 0; block < s->block_count; block++) {
        const struct dependencies *dependencies = &s->module->dependencies[block];
        const struct scheduled_block *made = &s->blocks[block];
        uint32_t *issued = NEW_ARRAY(uint32_t, dependencies->node_count);
        const char *fault = made->input.problem.op_count != dependencies->op_count
                                ? "was made for other ops"
                                : order_fault(dependencies, &made->schedule, issued);
        fault = fault ? fault : memory_fault(made);
        free(issued);
        if (fault)
            return FAIL(d, NULL, "the schedule of block %zu %s", block, fault);
    }
    return true;
}
