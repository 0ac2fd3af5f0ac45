#include "compiler/driver/options.h"

struct goal goal_on(const struct compile_options *options, const struct machine *machine)
{
    struct goal goal = options->goal;
    goal.streams = goal.streams ? goal.streams : machine->streams;
    if (!goal.in_flight)
        goal.in_flight = overlaps_runs(goal.objective) ? USUAL_IN_FLIGHT : 1;
    return goal;
}

const char *goal_text(struct pool *pool, struct goal goal)
{
    const char *text = pool_format(pool, "--objective %s --streams %u",
                                   objective_names[goal.objective], goal.streams);
    if (goal.in_flight > 1)
        text = pool_format(pool, "%s --in-flight %u", text, goal.in_flight);
    return goal.memory_limit == UNLIMITED ? text
                                          : pool_format(pool, "%s --memory-limit %llu", text,
                                                        (unsigned long long)goal.memory_limit);
}
