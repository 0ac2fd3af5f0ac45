#include "compiler/passes/remat.h"

#define STEPS_TO_SEARCH UINT64_C(4000000000)

struct limiter new_limiter(const struct module *module, const struct schedule_request *request,
                           struct memory_limits limits)
{
    return (struct limiter){*request,
                            limits,
                            request->goal.memory_limit,
                            {0, module->entry_count},
                            is_placed(module),
                            .tensors_fit = true,
                            .host_room = limits.host_memory,
                            .steps = STEPS_TO_SEARCH,
                            .seeks_least = true};
}

uint32_t overfull_devices(const struct limiter *l, const struct memory_plan *memory)
{
    uint32_t over = 0;
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
        over |= (uint32_t)(memory->arenas[device] > limit_at(l, device)) << device;
    return over;
}

struct scheduler schedule_entries(const struct limiter *l, const struct module *module)
{
    struct scheduler s = new_scheduler(module, &l->request);
    s.request.may_reorder = true;
    s.request.pinned_room = l->host_room;
    EACH_ENTRY(entry, l)
        if (!s.has_failed)
            schedule_block(&s, entry, l->request.goal);
    return s;
}

static uint32_t find_worst_entry(const struct limiter *l, const struct scheduler *s)
{
    uint32_t worst = s->has_failed || !l->tensors_fit ? l->entries.first : NONE;
    uint64_t most = l->request.goal.memory_limit;
    EACH_ENTRY(entry, l) {
        worst = s->blocks[entry].schedule.arena > most ? entry : worst;
        most = MAX(most, s->blocks[entry].schedule.arena);
    }
    return worst;
}

uint32_t fit_memory(const struct limiter *l, struct module *module, struct scheduler *s)
{
    bool fits = true;
    EACH_ENTRY(entry, l)
        fits &= s->blocks[entry].fits;
    if (fits || s->has_failed || (l->limits.no_recompute && !may_spill(l)))
        return find_worst_entry(l, s);
    uint32_t *over = NEW_ARRAY(uint32_t, module->entry_count);
    EACH_ENTRY(entry, l)
        over[entry] = s->blocks[entry].fits ? 0 : overfull_devices(l, &s->blocks[entry].memory);
    scheduler_free(s);
    uint32_t hopeless = rematerialise_entries(l, module, over);
    free(over);
    if (hopeless != NONE)
        return hopeless;
    *s = schedule_entries(l, module);
    return find_worst_entry(l, s);
}
