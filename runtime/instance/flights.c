/* Overlapping runs of one instance. Successive runs use the lanes round-robin. The plan's turns
 * order their uses of the instance's own memory. Conflicts in the caller's memory are found here,
 * when a run is enqueued. */
#include <string.h>

#include "runtime/instance/control.h"

struct gk_flight {
    /* The last run that was enqueued on this lane: */
    uint64_t number;
    uint32_t entry;
    void *events[GKP_MAX_TURNS]; /* on CUDA: its end of each of the entry's turns */
    union gk_slot *tensors;
};

gkrt_status gk_open_flight(gkrt_instance *lane)
{
    const gkrt_plan *plan = lane->plan;
    if (lane->target->in_flight == 1)
        return GKRT_OK;
    GK_TRY_NEW(&lane->heap, lane->flight, 1);
    GK_TRY_NEW(&lane->heap, lane->flight->tensors, plan->tensors.count);
    lane->flight->entry = GKP_NONE;
    for (uint32_t e = lane->target->entries.first;
         lane->backend->queues && e < gk_end(lane->target->entries); e++)
        for (uint32_t i = 0; i < plan->entries.at[e].turns.count; i++)
            if (!lane->flight->events[i])
                GK_TRY(lane->backend->queues->create_event(GKRT_EVENT_UNTIMED,
                                                           &lane->flight->events[i]));
    return GKRT_OK;
}

void gk_close_flight(gkrt_instance *lane)
{
    for (uint32_t i = 0; lane->flight && i < GKP_MAX_TURNS && lane->flight->events[i]; i++)
        lane->backend->queues->destroy_event(lane->flight->events[i]);
}

/* Whether the next run conflicts with an earlier one that had these bindings. A tensor whose
 * binding is unchanged cannot overlap any other, and the plan itself orders the uses of state. */
static bool share_memory(const gkrt_instance *instance, uint32_t entry,
                         const union gk_slot *earlier)
{
    const struct gkp_tensor *tensors = instance->plan->tensors.at;
    const union gk_slot *now = instance->settings.tensors;
    for (size_t i = 0; i < instance->plan->tensors.count; i++) {
        if (tensors[i].kind == GKRT_KIND_SCALAR || !gk_entry_uses(instance, entry, i))
            continue;
        if (now[i].address == earlier[i].address) {
            if (gk_runs_may_write(&tensors[i]) &&
                (tensors[i].kind != GKRT_KIND_STATE || now[i].is_staged))
                return true;
            continue;
        }
        for (size_t k = 0; k < instance->plan->tensors.count; k++)
            if (tensors[k].kind != GKRT_KIND_SCALAR &&
                (gk_runs_may_write(&tensors[i]) || gk_runs_may_write(&tensors[k])) &&
                gk_overlap(now[i].address, now[i].size, earlier[k].address, earlier[k].size))
                return true;
    }
    return false;
}

gkrt_instance *gk_choose_lane(gkrt_instance *instance, uint32_t entry, struct gk_job *job)
{
    uint32_t lanes = instance->target->in_flight;
    uint64_t number = instance->sequence.count;
    gkrt_instance *lane = instance->lanes[number % lanes];
    if (!lane->flight)
        return lane;
    for (; job->max_overlap < lanes - 1; job->max_overlap++) {
        uint64_t before = number - job->max_overlap - 1;
        const struct gk_flight *other = instance->lanes[before % lanes]->flight;
        if (other->number != before || other->entry != entry ||
            share_memory(instance, entry, other->tensors))
            break;
    }
    lane->flight->number = number;
    lane->flight->entry = entry;
    memcpy(lane->flight->tensors, instance->settings.tensors,
           instance->plan->tensors.count * sizeof(union gk_slot));
    return lane;
}

void gk_settle_lane(const gkrt_instance *instance, gkrt_instance *lane)
{
    if (lane->flight && lane->flight->number == instance->sequence.count)
        lane->flight->entry = GKP_NONE;
}

gkrt_status gk_take_turns(const struct gk_run *run, uint32_t entry, uint32_t op)
{
    const gkrt_instance *lane = run->instance;
    const struct gk_queues *queues = lane->backend->queues;
    struct gkp_range turns = gk_entry_of(lane->plan, lane->target, entry)->turns;
    const struct gkp_turn *all = lane->plan->turns.at + turns.first;
    if (!queues)
        gk_note_progress(run->job, op);
    for (uint32_t i = 0; queues && i < turns.count; i++)
        if (gk_end(all[i].ops) == op)
            GK_TRY(queues->record(lane->flight->events[i], run->stream));
    for (uint32_t i = 0; i < turns.count; i++) {
        if (all[i].ops.first != op || all[i].distance > run->job->max_overlap)
            continue;
        uint64_t before = (run->job->number - all[i].distance) % lane->target->in_flight;
        if (queues)
            GK_TRY(queues->await(run->stream, lane->lanes[0]->lanes[before]->flight->events[i]));
        else
            gk_await_progress(run->job, all[i].distance, gk_end(all[i].ops));
    }
    return GKRT_OK;
}

bool gk_is_edge_of_turn(const gkrt_instance *instance, uint32_t block, uint32_t op)
{
    const struct gkp_entry *entry = gk_entry_of(instance->plan, instance->target, block);
    bool is_edge = false;
    for (uint32_t i = entry->turns.first; entry->block == block && i < gk_end(entry->turns); i++)
        is_edge |= instance->plan->turns.at[i].ops.first == op ||
                   gk_end(instance->plan->turns.at[i].ops) == op;
    return is_edge;
}
