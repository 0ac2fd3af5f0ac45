#include "tests/runtime/support/saboteur.h"

#include <unistd.h>

#include "runtime/instance/instance.h"
#include "tests/runtime/support/platforms.h"

struct saboteur {
    const gkrt_instance *instance;
    struct tally {
        unsigned uses; /* in one pass of its block */
        atomic_uint seen;
        bool is_spared; /* loops or branches use it, so its last use is not known */
    } * tallies;        /* by buffer */
};

static const struct gkp_buffer *temporary_of(const gkrt_plan *plan, uint32_t access)
{
    if (!gk_touches(&plan->accesses.at[access]))
        return NULL;
    const struct gkp_buffer *buffer = &plan->buffers.at[plan->accesses.at[access].buffer];
    return buffer->tensor == GKP_NONE && buffer->size > 0 ? buffer : NULL;
}

/* An op that works in place leaves its result in the bytes of its dying input. */
static bool is_taken_over(const gkrt_plan *plan, const struct gkp_op *op,
                          const struct gkp_buffer *buffer)
{
    for (uint32_t a = op->accesses.first; a < gk_end(op->accesses); a++) {
        const struct gkp_buffer *other = temporary_of(plan, a);
        if (other && other != buffer && other->offset == buffer->offset)
            return true;
    }
    return false;
}

static void dawdle(void *context, const struct gkp_op *op, bool finished)
{
    static atomic_uint calls;
    (void)context, (void)op, (void)finished;
    /* Relaxed, so that ThreadSanitizer sees no order here that the runtime did not make. */
    uint64_t seed = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed);
    if (random_below(&seed, 16) == 0)
        usleep(random_below(&seed, 100));
}

void dawdle_in_host_ops(gkrt_instance *instance)
{
    for (uint32_t i = 0; i < instance->target->in_flight; i++)
        instance->lanes[i]->observer = dawdle;
}

static void observe(void *context, const struct gkp_op *op, bool finished)
{
    const struct saboteur *saboteur = context;
    const gkrt_plan *plan = saboteur->instance->plan;
    dawdle(context, op, finished);
    for (uint32_t a = op->accesses.first; finished && a < gk_end(op->accesses); a++) {
        const struct gkp_buffer *buffer = temporary_of(plan, a);
        struct tally *tally = buffer ? &saboteur->tallies[buffer - plan->buffers.at] : NULL;
        if (tally && !tally->is_spared &&
            (atomic_fetch_add(&tally->seen, 1) + 1) % tally->uses == 0 &&
            !is_taken_over(plan, op, buffer))
            memset(saboteur->instance->places->arena.start + buffer->offset, 0x5a, buffer->size);
    }
}

void spoil_arenas(gkrt_instance *instance)
{
    for (uint32_t i = instance->target->arenas.first; i < gk_end(instance->target->arenas); i++) {
        const struct gkp_arena *arena = &instance->plan->arenas.at[i];
        void *poison = memset(allocate(arena->size, 1), 0xa5, arena->size);
        if (arena->size > 0)
            ASSERT_OK(GK_IN(&instance->module->context,
                            gk_move_bytes(instance, arena->place >= GKP_ON_HOST, true,
                                          instance->places[arena->place].arena.start, poison,
                                          arena->size)));
        free(poison);
    }
}

static void count_uses(const gkrt_plan *plan, uint32_t block, struct tally *tallies)
{
    struct gkp_range ops = plan->blocks.at[block].ops;
    for (const struct gkp_op *op = plan->ops.at + ops.first; op < plan->ops.at + gk_end(ops); op++)
        for (uint32_t a = op->accesses.first; a < gk_end(op->accesses); a++) {
            const struct gkp_buffer *buffer = temporary_of(plan, a);
            if (!buffer)
                continue;
            struct tally *tally = &tallies[buffer - plan->buffers.at];
            tally->uses++;
            tally->is_spared |= buffer->block != block || gk_is_control(op->tag);
        }
}

void run_sabotaged(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct saboteur saboteur = {instance, NEW_ARRAY(struct tally, plan->buffers.count + 1)};
    for (uint32_t b = instance->target->blocks.first; b < gk_end(instance->target->blocks); b++)
        count_uses(plan, b, saboteur.tallies);
    spoil_arenas(instance);
    instance->observer = instance->backend->queues ? dawdle : observe;
    instance->observer_context = &saboteur;
    run(instance, NULL);
    instance->observer = NULL;
    free(saboteur.tallies);
}
