/* A lower bound on the arena under any rematerialisation. Each op needs all its temporaries at
 * once, and the temporaries that cannot be restored stay live as they do in some order of the ops.
 * Frames are left out, since their sizes depend on how their bodies are scheduled. */
#include "compiler/passes/remat.h"
#include "compiler/schedule/bounds.h"
#include "compiler/schedule/problem.h"

enum { STEPS_TO_BOUND = 50000000 };

static uint64_t widest_op(const struct problem *p)
{
    uint64_t widest = 0;
    for (uint32_t op = 0; op < p->op_count; op++) {
        uint64_t bytes = 0;
        EACH_IN_ROW(temp, p->uses, op)
            bytes +=
                p->overwrites[*temp] != NONE && first_user(p, *temp) == op ? 0 : p->size[*temp];
        widest = MAX(widest, bytes);
    }
    return widest;
}

uint64_t bound_rematerialised(const struct scheduler *s, const struct remat_analysis *analysis,
                              uint32_t device, struct search *search)
{
    const struct module *module = s->module;
    const struct block_problem *input = &s->blocks[EXTRACTED_BLOCK].input;
    const struct problem *p = &input->problem;
    const struct block *block = &module->blocks.items[EXTRACTED_BLOCK];
    bool *may_leave = NEW_ARRAY(bool, module->buffers.count);
    for (uint32_t value = 0; value < analysis->problem.value_count; value++)
        may_leave[analysis->buffers.items[value]] =
            analysis->problem.values[value].recompute_set != NONE ||
            analysis->problem.values[value].fetch != NONE;
    index_list all = {0}, staying = {0};
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        bool is_frame =
            row_length(p->users, temp) == 1 && has_bodies(&block->ops.items[first_user(p, temp)]);
        if (is_frame || (p->place ? p->place[temp] : 0) != device)
            continue;
        PUSH(all, temp);
        if (!may_leave[input->temp_buffers[temp]])
            PUSH(staying, temp);
    }
    struct problem whole = with_temporaries(p, &all), rest = with_temporaries(p, &staying);
    struct budget budget = new_budget(search, "bounding the arena", STEPS_TO_BOUND);
    uint64_t bound = peak_bound(&rest, p->source_order, widest_op(&whole), &budget);
    free_temporaries(&whole);
    free_temporaries(&rest);
    free(all.items);
    free(staying.items);
    free(may_leave);
    return bound;
}
