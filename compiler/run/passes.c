#include "compiler/run/passes.h"

#include <inttypes.h>

#include "grammar/alloc.h"

struct visits {
    uint64_t total;
    uint64_t parent_total; /* of the block around it, when this one was last entered */
    int64_t finished;      /* passes since that block was entered */
};

static const gkrt_instance *counted;
static struct visits *visits; /* by block */

void begin_counting_passes(const gkrt_instance *instance)
{
    visits = NEW_ARRAY(struct visits, instance->plan->blocks.count);
    counted = instance;
}

void end_counting_passes(void)
{
    counted = NULL;
    free(visits);
}

void count_pass(const struct gkp_op *owner)
{
    for (int side = 0; side < 2; side++) {
        uint32_t block = gk_body_of(counted->plan, owner, side);
        if (block == GKP_NONE)
            continue;
        struct visits *v = &visits[block];
        uint64_t parent_total = visits[counted->plan->parents[block]].total;
        v->finished = v->total > 0 && v->parent_total == parent_total ? v->finished + 1 : 0;
        v->parent_total = parent_total;
        v->total++;
    }
}

static uint32_t block_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    uint32_t block = 0, index = (uint32_t)(op - plan->ops.at);
    while (index - plan->blocks.at[block].ops.first >= plan->blocks.at[block].ops.count)
        block++;
    return block;
}

/* One pass of a plan's loop is several of the source's if that swaps names. */
static void note_plain_pass(FILE *stream, const gkrt_plan *plan, uint32_t body)
{
    const struct gkp_op *loop = &plan->ops.at[plan->owners[body]];
    if (!counted || loop->tag != GKP_LOOP)
        return;
    int64_t step = plan->controls.at[loop->control].step, pass = visits[body].finished * step;
    fprintf(stream, "%s:%u: note: in ", gk_string(plan, loop->file), loop->line);
    if (step > 1)
        fprintf(stream, "one of the passes %" PRId64 " to %" PRId64, pass, pass + step - 1);
    else
        fprintf(stream, "pass %" PRId64, pass);
    fputs(" of this loop, counting from 0\n", stream);
}

void note_passes(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op)
{
    for (uint32_t block = block_of(plan, op); plan->owners[block] != GKP_NONE;
         block = plan->parents[block])
        note_plain_pass(stream, plan, block);
}
