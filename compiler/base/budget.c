#include "compiler/base/budget.h"
#include "runtime/system.h"

#include <time.h>

enum { STEPS_BETWEEN_UPDATES = 50000000 };

uint64_t steps_for_effort(const struct search *search, uint64_t steps)
{
    static const uint64_t tenths[MAX_EFFORT + 1] = {0, 1, 10, 100};
    return steps / 10 * tenths[search->effort];
}

struct budget new_budget(struct search *search, const char *activity, uint64_t steps)
{
    return (struct budget){search, activity, steps_for_effort(search, steps), 1};
}

struct budget take_share(struct budget *budget, uint64_t steps)
{
    struct budget share = *budget;
    share.left = MIN(steps, budget->left);
    share.random = draw(budget);
    budget->left -= share.left;
    return share;
}

void return_unspent(struct budget *budget, const struct budget *share)
{
    budget->left += share->left;
}

static void show_progress(struct search *search, const char *activity)
{
    double seconds = 1e-6 * gk_now();
    search->began = search->began > 0 ? search->began : seconds;
    if (seconds - search->began < 0.3)
        return;
    fprintf(search->terminal, "\r\033[Kgkc: %s (%.1f s; a lower --effort is quicker)", activity,
            seconds - search->began);
    fflush(search->terminal);
    search->shown = true;
}

bool spend(struct budget *budget, uint64_t steps)
{
    struct search *search = budget->search;
    budget->left -= MIN(steps, budget->left);
    search->spent += steps;
    if (search->terminal && (search->unseen += steps) >= STEPS_BETWEEN_UPDATES) {
        search->unseen = 0;
        show_progress(search, budget->activity);
    }
    return budget->left > 0;
}

void end_search(struct search *search)
{
    if (search->shown)
        fputs("\r\033[K", search->terminal);
    search->shown = false;
}
