#include "compiler/schedule/objectives.h"

#include "compiler/memory/first_fit.h"
#include "compiler/schedule/list.h"
#include "compiler/schedule/placer.h"

const char *const objective_names[] = {"latency", "memory", NULL};

static uint64_t *pack(const struct problem *p, const struct timing *timing)
{
    struct lifetimes lifetimes;
    find_lifetimes(p, timing, &lifetimes);
    uint64_t *by_item = NEW_ARRAY(uint64_t, lifetimes.item_count),
             *offset = NEW_ARRAY(uint64_t, p->temp_count);
    pack_largest_first(&lifetimes, by_item);
    for (uint32_t temp = 0; temp < p->temp_count; temp++)
        offset[temp] = by_item[lifetimes.item_of[temp]];
    free(by_item);
    lifetimes_free(&lifetimes);
    return offset;
}

/* Lets the ops of a serial timing run side by side wherever their offsets allow. */
static void spread(const struct problem *p, uint32_t streams, const uint64_t *offset,
                   struct timing *timing)
{
    struct rows evicted = find_evictions(p, timing->order, offset);
    struct placer *placer = new_placer(p);
    uint64_t steps = 0;
    place_in_order(placer, timing->order, (struct placing){streams, UNLIMITED, &evicted, false},
                   UNLIMITED, timing->start, &steps);
    order_by_start(p, timing);
    placer_free(placer);
    rows_free(&evicted);
}

static void find_bounds(const struct problem *p, uint32_t streams, struct schedule *schedule)
{
    uint64_t *paths = longest_paths(p, p->cost, true), work = 0;
    for (uint32_t op = 0; op < p->op_count; op++) {
        uint64_t bytes = 0;
        EACH_IN_ROW(temp, p->uses, op)
            bytes +=
                p->overwrites[*temp] != NONE && first_user(p, *temp) == op ? 0 : p->size[*temp];
        schedule->memory_bound = MAX(schedule->memory_bound, bytes);
        work += p->cost[op];
        schedule->cost_bound = MAX(schedule->cost_bound, MAX(paths[op], work / streams));
    }
    free(paths);
}

void choose_schedule(const struct problem *p, const struct goal *goal, struct schedule *schedule)
{
    struct timing timing = new_timing(p);
    if (goal->objective == OBJECTIVE_LATENCY) {
        uint64_t *key = critical_path_keys(p);
        list_schedule(p, goal->streams, key, &timing);
        free(key);
    } else {
        time_serially(p, p->source_order, &timing);
    }
    uint64_t *offset = pack(p, &timing);
    if (goal->objective == OBJECTIVE_MEMORY)
        spread(p, goal->streams, offset, &timing);
    build_schedule(p, &timing, offset, schedule);
    find_bounds(p, goal->streams, schedule);
    free(offset);
    timing_free(&timing);
}
