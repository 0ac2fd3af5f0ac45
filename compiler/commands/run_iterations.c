/* Says which iteration of each loop an op belongs to, since its line alone does not. Messages call
 * an iteration a pass. */
#include <inttypes.h>

#include "compiler/base/alloc.h"
#include "compiler/commands/run.h"
#include "runtime/instance/arguments.h"

struct visits {
    uint64_t total;
    uint64_t parent_total; /* of the block around it, when this one was last entered */
    uint64_t finished;     /* iterations since that block was entered */
};

static const gkrt_instance *counted;
static struct visits *visits; /* by block */

void begin_counting_iterations(const gkrt_instance *instance)
{
    visits = NEW_ARRAY(struct visits, instance->plan->blocks.count);
    counted = instance;
}

void end_counting_iterations(void)
{
    counted = NULL;
    free(visits);
}

void count_iteration(const struct gkp_op *owner)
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

/* The loader does not check contexts, so this returns NULL for a bad one. */
static const struct gkp_context *context_at(const gkrt_plan *plan, uint32_t number, size_t limit)
{
    const struct gkp_context *c = number < limit ? &plan->contexts.at[number] : NULL;
    return c && MAX(c->name, c->file) < plan->strings.count && c->depth <= GKP_MAX_NESTING &&
                   (c->first == GKP_NONE || c->first < plan->expressions.count)
               ? c
               : NULL;
}

static const struct gkp_context *context_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    for (size_t i = 0; i < plan->op_contexts.count; i++)
        if (plan->op_contexts.at[i].op == op - plan->ops.at)
            return context_at(plan, plan->op_contexts.at[i].context, plan->contexts.count);
    return NULL;
}

static const struct gkp_context *outer_context(const gkrt_plan *plan, const struct gkp_context *c)
{
    return context_at(plan, c->outer, (size_t)(c - plan->contexts.at));
}

/* What is known of the run-time loop or the branch at one depth around an op. */
struct level {
    const struct gkp_op *loop; /* or NULL */
    uint64_t iteration,
        step; /* if a loop swaps names, each iteration in the plan is so many in the source */
    bool has_context;
};

static void find_levels(const gkrt_plan *plan, const struct gkp_op *op, struct level *levels)
{
    uint32_t innermost = block_of(plan, op), depth = 0;
    for (uint32_t b = innermost; plan->parents[b] != GKP_NONE; b = plan->parents[b])
        depth++;
    for (uint32_t b = innermost; depth > 0; b = plan->parents[b], depth--) {
        const struct gkp_op *owner = &plan->ops.at[plan->owners[b]];
        uint64_t step = plan->controls.at[owner->control].step;
        if (owner->tag == GKP_LOOP)
            levels[depth] = (struct level){owner, visits[b].finished * step, .step = step};
    }
}

static void note_context(FILE *stream, const gkrt_plan *plan, const struct gkp_context *c,
                         const struct level *levels)
{
    if (!counted && (c->depth > 0 || c->first != GKP_NONE))
        return;
    const char *name = gk_string(plan, c->name);
    uint64_t first =
        c->first == GKP_NONE ? 0 : (uint64_t)gk_applied(counted).values[c->first].integer;
    int64_t index = (int64_t)((uint64_t)c->index + first + levels[c->depth].iteration);
    fprintf(stream, "%s:%u: note: ", gk_string(plan, c->file), c->line);
    if (!c->is_pass)
        fprintf(stream, "in this call of '%s'\n", name);
    else if (*name)
        fprintf(stream, "in the pass with %s = %" PRId64 "\n", name, index);
    else
        fprintf(stream, "in pass %" PRId64 " of this loop, counting from 0\n", index);
}

/* For an op that has no context in the loop, such as the test of a `while`. */
static void note_level(FILE *stream, const gkrt_plan *plan, const struct level *level)
{
    fprintf(stream, "%s:%u: note: in ", gk_string(plan, level->loop->file), level->loop->line);
    if (level->step > 1)
        fprintf(stream, "one of the passes %" PRIu64 " to %" PRIu64, level->iteration,
                level->iteration + level->step - 1);
    else
        fprintf(stream, "pass %" PRIu64, level->iteration);
    fputs(" of this loop, counting from 0\n", stream);
}

void note_iterations(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op)
{
    struct level levels[GKP_MAX_NESTING + 1] = {0};
    const struct gkp_context *innermost = context_of(plan, op);
    if (counted)
        find_levels(plan, op, levels);
    for (const struct gkp_context *c = innermost; c; c = outer_context(plan, c))
        levels[c->depth].has_context = true;
    for (uint32_t depth = GKP_MAX_NESTING; depth > 0; depth--)
        if (levels[depth].loop && !levels[depth].has_context)
            note_level(stream, plan, &levels[depth]);
    for (const struct gkp_context *c = innermost; c; c = outer_context(plan, c))
        note_context(stream, plan, c, levels);
}
