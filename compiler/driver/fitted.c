/* Fits one target to its limits, finishes its schedules and adds it to the plan. */
#include "compiler/driver/compile.h"
#include "compiler/passes/memory_limit.h"
#include "compiler/passes/priorities.h"

/* An entry that needs less than the arena has may as well use the rest to run faster. */
static void use_spare_room(const struct block_problem *posed, struct scheduled_block *blocks,
                           size_t count, struct goal goal, struct search *search)
{
    goal = (struct goal){OBJECTIVE_LATENCY, goal.streams, .memory_limit = 0};
    for (size_t i = 0; i < count; i++)
        goal.memory_limit = MAX(goal.memory_limit, blocks[i].schedule.arena);
    for (size_t i = 0; i < count; i++) {
        struct schedule *kept = &blocks[i].schedule, other;
        if (kept->arena == goal.memory_limit || kept->length <= kept->cost_bound)
            continue;
        uint64_t *taken = NEW_ARRAY(uint64_t, posed[i].problem.op_count);
        bool faster = choose_for_device(&posed[i].problem, &goal, (struct tuned_parameters){0},
                                        search, &other, taken) &&
                      other.length < kept->length;
        other.cost_bound = kept->cost_bound;
        other.memory_bound = kept->memory_bound;
        schedule_free(faster ? kept : &other);
        free(faster ? blocks[i].cost : taken);
        if (faster) {
            *kept = other;
            blocks[i].cost = taken;
            blocks[i].memory.arenas[0] = other.arena;
        }
    }
}

bool arrange_target(const struct arrangement *a, struct machine machine, struct writer *writer,
                    index_list *sources)
{
    const struct module *module = a->module;
    struct goal goal = goal_on(a->options, &machine);
    struct fitting f;
    struct scheduler r;
    begin_fitting(&f, a, &machine, goal);
    if (!fit_target(&f, NONE, false, &r)) {
        end_fitting(&f);
        return false;
    }
    if (goal.objective != OBJECTIVE_LATENCY && !overlaps_runs(goal.objective) && !r.has_places &&
        !has_rematerialised_blocks(module))
        use_spare_room(r.posed, r.blocks, module->entry_count, goal, &r.search);
    for (size_t i = 0; i < module->blocks.count; i++) {
        const struct block *block = &module->blocks.items[i];
        struct scheduled_block *made = &r.blocks[i];
        made->priorities = choose_priorities(block, &r.posed[i].problem);
        made->releases = choose_releases(module, block, &made->schedule, made->cost, made->alone,
                                         a->code, &machine, choices_for(a, &machine, i).dependent);
        for (size_t position = 0; position < block->ops.count; position++)
            PUSH(*sources, block->ops.items[made->schedule.order[position]].source);
    }
    /* A report's plan has no code, whatever machine it was scheduled for. */
    if (a->options->purpose == FOR_REPORT)
        machine.backend = GKP_ABSTRACT;
    add_target(writer,
               &(struct scheduled_target){&machine, objective_names[goal.objective], goal.in_flight,
                                          a->options->alignment, r.blocks, &f.variant});
    scheduler_free(&r);
    end_fitting(&f);
    return true;
}
