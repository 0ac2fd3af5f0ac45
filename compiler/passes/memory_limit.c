/* Tries a target as it is, then squeezed; and under --device-memory, with more and more of its
 * tensors streamed, to leave the arena more. The fastest that fits is kept. */
#include "compiler/passes/memory_limit.h"
#include "compiler/passes/launches.h"

enum { CHOICES = 4 };
#define STEPS_TO_SEARCH UINT64_C(4000000000)

void begin_fitting(struct fitting *f, const struct arrangement *a, const struct machine *machine,
                   struct goal goal)
{
    size_t count = a->module->buffers.count;
    *f = (struct fitting){*a,
                          *a->variant,
                          a->variant,
                          machine,
                          goal,
                          new_search(a),
                          allocate(count, 1),
                          count,
                          a->options->host_memory,
                          .steps = STEPS_TO_SEARCH,
                          .seeks_least = true};
    f->arrangement.variant = &f->variant;
    f->arrangement.reserved_bytes = f->reserved_bytes;
    f->arrangement.defaults = evaluate_defaults(a->module);
    for (size_t i = 0; i < count; i++)
        f->homes[i] = a->module->buffers.items[i].place;
}

static void restore_original(struct fitting *f)
{
    struct module *module = f->arrangement.module;
    if (f->variant.dependencies != f->original->dependencies)
        variant_graph_free(&f->variant);
    f->variant = *f->original;
    module->blocks = f->variant.blocks;
    module->buffers.count = f->home_count;
    for (size_t i = 0; i < f->home_count; i++)
        module->buffers.items[i].place = f->homes[i];
}

bool has_rematerialised_blocks(const struct module *module)
{
    bool has = false;
    EACH(block, module->blocks)
        has |= block->is_rematerialised;
    return has;
}

void end_fitting(struct fitting *f)
{
    restore_original(f);
    end_search(&f->search);
    free(f->homes);
    free((void *)f->arrangement.defaults);
}

struct entries {
    uint32_t first, end;
};

static uint32_t overfull_devices(const struct fitting *f, const struct memory_plan *memory)
{
    uint32_t over = 0;
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
        over |= (uint32_t)(memory->arenas[device] > limit_at(f, device)) << device;
    return over;
}

/* Returns the entry that is furthest from fitting, or NONE. The arranger has what was found. */
static uint32_t fit_entries(struct fitting *f, struct entries entries, struct scheduler *r)
{
    bool may_squeeze = !f->arrangement.options->no_recompute || may_spill(f), is_stale = false;
    uint32_t *over = NEW_ARRAY(uint32_t, f->arrangement.module->entry_count), failed = NONE;
    *r = new_scheduler(&f->arrangement, f->machine);
    for (uint32_t entry = entries.first; failed == NONE && entry < entries.end; entry++) {
        bool fits = schedule_block(r, entry, f->goal);
        failed = r->is_refused ? entry : NONE;
        if (fits || !may_squeeze)
            continue;
        over[entry] = overfull_devices(f, &r->blocks[entry].memory);
        is_stale = true;
    }
    if (failed == NONE && is_stale) {
        scheduler_free(r);
        failed = squeeze_entries(f, over);
        *r = new_scheduler(&f->arrangement, f->machine);
    }
    free(over);
    if (failed != NONE)
        return failed;
    r->is_final = true;
    r->pinned_room = f->host_room;
    uint32_t worst = NONE;
    uint64_t most = f->goal.memory_limit;
    for (uint32_t entry = entries.first; entry < entries.end; entry++) {
        if (is_stale)
            schedule_block(r, entry, f->goal);
        worst = r->blocks[entry].schedule.arena > most || r->is_refused ? entry : worst;
        most = MAX(most, r->blocks[entry].schedule.arena);
    }
    return worst;
}

static uint32_t count_devices(const struct fitting *f)
{
    uint32_t count = 1;
    for (size_t i = 0; f->original->is_placed && i < f->home_count; i++)
        count = f->homes[i] < GKP_MAX_DEVICES ? MAX(count, f->homes[i] + 1U) : count;
    return count;
}

/* Streams those tensors, and gives the arenas what is left. Returns whether the rest fit at all. */
static bool take_choice(struct fitting *f, struct goal goal,
                        const offload_candidate_list *candidates, const bool *offloaded)
{
    const struct compile_options *options = f->arrangement.options;
    uint64_t limits[GKP_MAX_DEVICES] = {0}, pinned = 0;
    bool fits = true;
    restore_original(f);
    f->goal.memory_limit = 0;
    for (uint32_t device = 0; device < count_devices(f); device++) {
        uint64_t tensors = f->arrangement.tensor_bytes[device] = tensor_bytes(f, device, offloaded);
        fits &= tensors <= options->device_memory;
        limits[device] =
            MIN(goal.memory_limit, options->device_memory - MIN(tensors, options->device_memory));
        f->goal.memory_limit = MAX(f->goal.memory_limit, limits[device]);
    }
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
        f->reserved_bytes[device] =
            device < count_devices(f) ? f->goal.memory_limit - limits[device] : 0;
    EACH(offload_candidate, *candidates)
        pinned += offloaded[offload_candidate->buffer] ? offload_candidate->size : 0;
    f->host_room = options->host_memory -
                   (options->host_memory == UNLIMITED ? 0 : MIN(pinned, options->host_memory));
    if (pinned > 0) {
        struct variant_draft draft = begin_draft(f);
        offload_tensors(f, offloaded);
        mark_host_driven(f->arrangement.module);
        analyse_draft(f);
        settle_draft(f, &draft, true);
    }
    return fits;
}

/* The last of the streamed stay after all, if the host has no room for them. */
static void respect_host(const struct fitting *f, const offload_candidate_list *candidates,
                         bool *offloaded)
{
    uint64_t room = f->arrangement.options->host_memory;
    for (size_t i = candidates->count; i-- > 0;) {
        const struct offload_candidate *l = &candidates->items[i];
        offloaded[l->buffer] &= l->size <= room;
        room -= offloaded[l->buffer] ? l->size : 0;
    }
}

/* The first streams nothing, and the last everything. Those between leave the arena a third and all
 * of what it needs unsqueezed. */
static void make_choice(const struct fitting *f, const offload_candidate_list *candidates,
                        const uint64_t *needs, int choice, bool *offloaded)
{
    uint64_t memory = f->arrangement.options->device_memory;
    EACH(offload_candidate, *candidates)
        offloaded[offload_candidate->buffer] = choice > 0;
    for (uint32_t device = 0; choice > 0 && choice < CHOICES - 1 && device < count_devices(f);
         device++)
        choose_offloaded(candidates, device,
                         memory - MIN(memory, tensor_bytes(f, device, offloaded)),
                         needs[device] / (choice == 1 ? 3 : 1), offloaded);
    respect_host(f, candidates, offloaded);
}

static bool find_needs(struct fitting *f, struct entries entries, uint64_t *needs)
{
    struct scheduler r = new_scheduler(&f->arrangement, f->machine);
    for (uint32_t entry = entries.first; entry < entries.end && !r.is_refused; entry++) {
        schedule_block(&r, entry, least_goal(f->goal));
        for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
            needs[device] =
                MIN(MAX(needs[device], r.blocks[entry].memory.arenas[device] * f->goal.in_flight),
                    f->goal.memory_limit);
    }
    scheduler_free(&r);
    return !r.is_refused;
}

/* Returns the length of a run of each entry, or UNLIMITED. */
static uint64_t judge_choice(struct fitting *f, struct entries entries)
{
    struct scheduler r;
    uint64_t length = fit_entries(f, entries, &r) == NONE ? 0 : UNLIMITED;
    for (uint32_t entry = entries.first; length != UNLIMITED && entry < entries.end; entry++)
        length += f->goal.in_flight > 1 ? r.blocks[entry].memory.interval
                                        : r.blocks[entry].schedule.length;
    scheduler_free(&r);
    return length;
}

/* Leaves the best choice taken, or else the last. Returns whether its tensors fit. */
static bool choose_residents(struct fitting *f, struct entries entries)
{
    offload_candidate_list candidates = list_offload_candidates(f);
    bool *offloaded = NEW_ARRAY(bool, f->home_count), *before = NEW_ARRAY(bool, f->home_count);
    uint64_t needs[GKP_MAX_DEVICES] = {0}, shortest = UNLIMITED;
    struct goal goal = f->goal;
    int best = CHOICES - 1;
    bool is_settled = candidates.count == 0 || !find_needs(f, entries, needs);
    f->steps /= 4;
    f->seeks_least = false;
    for (int choice = 0; !is_settled && choice < CHOICES - 1; choice++) {
        make_choice(f, &candidates, needs, choice, offloaded);
        if (choice > 0 && memcmp(offloaded, before, f->home_count) == 0)
            continue;
        memcpy(before, offloaded, f->home_count);
        uint64_t length =
            take_choice(f, goal, &candidates, offloaded) ? judge_choice(f, entries) : UNLIMITED;
        best = length < shortest ? choice : best;
        shortest = MIN(shortest, length);
        is_settled =
            length != UNLIMITED && choice == 0 && !has_rematerialised_blocks(f->arrangement.module);
    }
    f->seeks_least = true;
    make_choice(f, &candidates, needs, best, offloaded);
    bool fits = take_choice(f, goal, &candidates, offloaded);
    free(offloaded);
    free(before);
    free(candidates.items);
    return fits;
}

bool fit_target(struct fitting *f, uint32_t entry, bool is_quiet, struct scheduler *scheduler)
{
    const struct arrangement *a = &f->arrangement;
    struct entries entries = {entry == NONE ? 0 : entry,
                              entry == NONE ? a->module->entry_count : entry + 1};
    bool tensors_fit = a->options->device_memory == UNLIMITED || f->machine->backend == GKP_HOST ||
                       choose_residents(f, entries);
    uint32_t failed = fit_entries(f, entries, scheduler);
    end_search(&f->search);
    if (failed == NONE && tensors_fit)
        return true;
    failed = failed == NONE ? entries.first : failed;
    if (!is_quiet && !scheduler->is_refused)
        report_shortfall(scheduler, failed, f->goal);
    scheduler_free(scheduler);
    return false;
}
