/* Chooses which tensors leave a device that cannot hold them all. The more of them leave, the more
 * room the arena has, so a few choices are each scheduled in full, and the fastest that fits wins.
 */
#include "compiler/passes/offload.h"

#include "compiler/passes/launches.h"
#include "compiler/passes/placement.h"

enum strategy {
    OFFLOAD_NOTHING,
    LEAVE_A_THIRD, /* the arena gets a third of what it needs without rematerialisation */
    LEAVE_ENOUGH,  /* it gets all of that */
    OFFLOAD_ALL
};

struct offloader {
    const struct limiter *limiter;
    const struct module *module;
    uint32_t device_count;
    offload_candidate_list candidates;
    uint64_t needs[GKP_MAX_DEVICES]; /* of the arenas */
    bool *offloaded;                 /* by buffer: the choice at hand */
};

static uint32_t count_devices(const struct module *module)
{
    uint32_t count = 1;
    EACH(buffer, module->buffers)
        if (is_placed(module) && buffer->place < GKP_MAX_DEVICES)
            count = MAX(count, buffer->place + 1U);
    return count;
}

static bool find_needs(struct offloader *o)
{
    struct goal goal = o->limiter->request.goal;
    struct scheduler s = new_scheduler(o->module, &o->limiter->request);
    EACH_ENTRY(entry, o->limiter)
    {
        schedule_block(&s, entry, least_memory_goal(goal));
        for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
            o->needs[device] =
                MIN(MAX(o->needs[device], s.blocks[entry].memory.arenas[device] * goal.in_flight),
                    goal.memory_limit);
    }
    bool ok = !s.has_failed;
    scheduler_free(&s);
    return ok;
}

static void make_choice(struct offloader *o, enum strategy choice)
{
    const struct memory_limits *limits = &o->limiter->limits;
    EACH(candidate, o->candidates)
        o->offloaded[candidate->buffer] = choice != OFFLOAD_NOTHING;
    for (uint32_t device = 0;
         (choice == LEAVE_A_THIRD || choice == LEAVE_ENOUGH) && device < o->device_count;
         device++) {
        uint64_t staying = tensor_bytes(o->limiter, o->module, device, o->offloaded);
        choose_offloaded(&o->candidates, device,
                         limits->device_memory - MIN(limits->device_memory, staying),
                         o->needs[device] / (choice == LEAVE_A_THIRD ? 3 : 1), o->offloaded);
    }
    /* Those that the host has no room for stay after all. */
    uint64_t room = limits->host_memory;
    for (size_t i = o->candidates.count; i-- > 0;) {
        const struct offload_candidate *c = &o->candidates.items[i];
        o->offloaded[c->buffer] &= c->size <= room;
        room -= o->offloaded[c->buffer] ? c->size : 0;
    }
}

/* Rewrites the module for the choice at hand, and gives the arenas what the tensors leave. */
static void apply_choice(const struct offloader *o, struct limiter *l, struct module *module)
{
    uint64_t rooms[GKP_MAX_DEVICES] = {0}, largest = 0, pinned = 0,
             memory = l->limits.device_memory;
    for (uint32_t device = 0; device < o->device_count; device++) {
        uint64_t tensors = l->tensor_bytes[device] = tensor_bytes(l, module, device, o->offloaded);
        l->tensors_fit &= tensors <= memory;
        rooms[device] = MIN(l->arena_limit, memory - MIN(tensors, memory));
        largest = MAX(largest, rooms[device]);
    }
    l->request.goal.memory_limit = largest;
    for (uint32_t device = 0; device < o->device_count; device++)
        l->request.reserved_bytes[device] = largest - rooms[device];
    EACH(candidate, o->candidates)
        pinned += o->offloaded[candidate->buffer] ? candidate->size : 0;
    l->host_room -= l->host_room == UNLIMITED ? 0 : MIN(pinned, l->host_room);
    if (pinned == 0)
        return;
    offload_tensors(module, o->offloaded);
    mark_host_driven(module);
    analyse_after_rewriting(module);
}

struct trial {
    uint64_t time; /* for a run of each entry, or UNLIMITED if it does not fit */
    bool rematerialises;
};

static struct trial try_choice(const struct offloader *o)
{
    struct limiter l = *o->limiter;
    struct module module = clone_module(o->module);
    struct trial trial = {.time = UNLIMITED};
    l.seeks_least = false;
    apply_choice(o, &l, &module);
    if (l.tensors_fit) {
        struct scheduler s = schedule_entries(&l, &module);
        if (fit_memory(&l, &module, &s) == NONE) {
            trial = (struct trial){0, has_rematerialised_blocks(&module)};
            EACH_ENTRY(entry, &l)
            trial.time += l.request.goal.in_flight > 1 ? s.blocks[entry].memory.interval
                                                       : s.blocks[entry].schedule.length;
        }
        scheduler_free(&s);
    }
    module_free(&module);
    return trial;
}

/* OFFLOAD_ALL is the last resort, so it is not tried. */
static enum strategy find_best_choice(struct offloader *o)
{
    size_t count = o->module->buffers.count;
    bool *before = NEW_ARRAY(bool, count);
    uint64_t shortest = UNLIMITED;
    enum strategy best = OFFLOAD_ALL;
    for (enum strategy choice = OFFLOAD_NOTHING; choice < OFFLOAD_ALL; choice++) {
        make_choice(o, choice);
        if (choice != OFFLOAD_NOTHING && memcmp(o->offloaded, before, count) == 0)
            continue;
        memcpy(before, o->offloaded, count);
        struct trial trial = try_choice(o);
        best = trial.time < shortest ? choice : best;
        shortest = MIN(shortest, trial.time);
        if (best == OFFLOAD_NOTHING && choice == OFFLOAD_NOTHING && !trial.rematerialises)
            break;
    }
    free(before);
    return best;
}

void offload(struct limiter *l, struct module *module)
{
    if (l->limits.device_memory == UNLIMITED || l->request.machine->backend == GKP_HOST)
        return;
    l->steps /= 4; /* the search now runs up to four times */
    struct offloader o = {l, module, count_devices(module), list_offload_candidates(l, module),
                          .offloaded = NEW_ARRAY(bool, module->buffers.count)};
    make_choice(&o, o.candidates.count > 0 && find_needs(&o) ? find_best_choice(&o) : OFFLOAD_ALL);
    apply_choice(&o, l, module);
    free(o.offloaded);
    free(o.candidates.items);
}
