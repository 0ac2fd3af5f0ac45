#include "compiler/schedule/placer.h"

#include "compiler/base/sort.h"

/* How many changes of a profile an op may look back over. It keeps the time linear. */
enum { LOOK_BACK = 1024 };

/* A step function of time; level[i] holds from time[i] on. */
struct profile {
    uint64_t *time;
    int64_t *level;
    size_t count;
};

struct placer {
    const struct problem *problem;
    struct profile busy; /* streams in use; neighbours differ, and the last level is 0 */

    struct profile bytes;      /* holds each change of the live bytes, not the level */
    uint64_t held;             /* the level after the last change */
    uint64_t *born, *released; /* by temporary: the first start and the last finish so far */
    uint32_t *remaining;       /* by temporary: users not yet placed */
    uint64_t steps;
    bool backward;
};

struct placer *new_placer(const struct problem *p)
{
    struct placer *placer = NEW_ARRAY(struct placer, 1);
    size_t changes = 2 * (size_t)p->op_count + 2;
    *placer =
        (struct placer){.problem = p,
                        .busy = {NEW_ARRAY(uint64_t, changes), NEW_ARRAY(int64_t, changes), 0},
                        .bytes = {NEW_ARRAY(uint64_t, changes), NEW_ARRAY(int64_t, changes), 0},
                        .born = NEW_ARRAY(uint64_t, p->temp_count),
                        .released = NEW_ARRAY(uint64_t, p->temp_count),
                        .remaining = NEW_ARRAY(uint32_t, p->temp_count)};
    return placer;
}

void placer_free(struct placer *placer)
{
    free(placer->busy.time);
    free(placer->busy.level);
    free(placer->bytes.time);
    free(placer->bytes.level);
    free(placer->born);
    free(placer->released);
    free(placer->remaining);
    free(placer);
}

static void insert_step(struct profile *profile, size_t i, uint64_t time, int64_t level)
{
    size_t moved = profile->count++ - i;
    if (moved > 0) {
        memmove(profile->time + i + 1, profile->time + i, moved * sizeof *profile->time);
        memmove(profile->level + i + 1, profile->level + i, moved * sizeof *profile->level);
    }
    profile->time[i] = time;
    profile->level[i] = level;
}

static void merge_with_previous(struct profile *profile, size_t i)
{
    if (i == 0 || profile->level[i] != profile->level[i - 1])
        return;
    size_t moved = --profile->count - i;
    memmove(profile->time + i, profile->time + i + 1, moved * sizeof *profile->time);
    memmove(profile->level + i, profile->level + i + 1, moved * sizeof *profile->level);
}

/* Finds the earliest gap from `ready` on, takes it, and returns its start. */
static uint64_t occupy(struct placer *placer, uint32_t streams, uint64_t ready, uint64_t duration)
{
    struct profile *busy = &placer->busy;
    size_t first = busy->count > LOOK_BACK ? busy->count - LOOK_BACK : 0;
    uint64_t start = MAX(ready, busy->time[first]);
    first += count_below(busy->time + first, busy->count - first, start + 1) - 1;
    size_t end = first;
    for (; end < busy->count && busy->time[end] < start + duration; end++, placer->steps++)
        if (busy->level[end] >= streams) {
            first = end + 1;
            start = busy->time[first];
        }
    if (end == busy->count || busy->time[end] > start + duration)
        insert_step(busy, end, start + duration, busy->level[end - 1]);
    if (busy->time[first] < start) {
        insert_step(busy, first + 1, start, busy->level[first]);
        first++;
        end++;
    }
    for (size_t i = first; i < end; i++)
        busy->level[i]++;
    merge_with_previous(busy, end);
    merge_with_previous(busy, first);
    placer->steps += (busy->count - MIN(first, busy->count)) / 16;
    return start;
}

static void change_bytes(struct placer *placer, uint64_t time, int64_t change)
{
    struct profile *bytes = &placer->bytes;
    size_t first = bytes->count > LOOK_BACK ? bytes->count - LOOK_BACK : 0;
    time = MAX(time, bytes->time[first]);
    size_t i = first + count_below(bytes->time + first, bytes->count - first, time);
    if (i == bytes->count || bytes->time[i] != time)
        insert_step(bytes, i, time, 0);
    bytes->level[i] += change;
    placer->held += (uint64_t)change;
}

/* The earliest time, from `ready` on, after which `needed` more bytes always fit. */
static uint64_t earliest_fit(struct placer *placer, uint64_t cap, uint64_t needed, uint64_t ready)
{
    const struct profile *bytes = &placer->bytes;
    uint64_t level = placer->held;
    if (needed == 0 || level + needed > cap)
        return needed == 0 ? ready : UNLIMITED;
    for (size_t i = bytes->count - 1; bytes->time[i] > ready; i--, placer->steps++) {
        level -= (uint64_t)bytes->level[i];
        if (level + needed > cap || bytes->count - i >= LOOK_BACK)
            return bytes->time[i];
    }
    return ready;
}

static bool is_unborn(const struct placer *placer, uint32_t temp)
{
    return placer->remaining[temp] == row_length(placer->problem->users, temp);
}

/* If `op` can write `temp` in place, the one of the two that ends at `op` in the direction of
 * placing; else NONE. */
static uint32_t ending_partner(const struct placer *placer, uint32_t op, uint32_t temp)
{
    uint32_t source = placer->problem->overwrites[temp];
    if (source == NONE || first_user(placer->problem, temp) != op)
        return NONE;
    uint32_t ending = placer->backward ? temp : source,
             beginning = placer->backward ? source : temp;
    return is_unborn(placer, beginning) && placer->remaining[ending] == 1 ? ending : NONE;
}

struct demand {
    uint64_t ready, bytes;
    bool in_place;
};

/* Working in place needs less memory, but must wait for the partner's other users. */
static struct demand find_demand(struct placer *placer, uint32_t op, uint64_t cap, uint64_t ready)
{
    const struct problem *p = placer->problem;
    uint64_t needed = 0, saved = 0, sources_free = 0;
    EACH_IN_ROW(temp, p->uses, op) {
        uint32_t source = ending_partner(placer, op, *temp);
        if (is_unborn(placer, *temp))
            needed += p->size[*temp];
        else
            ready = MAX(ready, placer->born[*temp]);
        if (source != NONE) {
            saved += p->size[*temp];
            sources_free = MAX(sources_free, placer->released[source]);
        }
    }
    cap = MAX(cap, placer->held + needed - saved);
    struct demand plain = {earliest_fit(placer, cap, needed, ready), needed, false};
    if (saved == 0)
        return plain;
    uint64_t in_place = earliest_fit(placer, cap, needed - saved, MAX(ready, sources_free));
    return in_place <= plain.ready ? (struct demand){in_place, needed - saved, true} : plain;
}

static void record_uses(struct placer *placer, uint32_t op, struct demand demand, bool capped,
                        uint64_t start)
{
    const struct problem *p = placer->problem;
    uint64_t finish = start + p->duration[op], freed = 0;
    EACH_IN_ROW(temp, p->uses, op)
        if (is_unborn(placer, *temp))
            placer->born[*temp] = start;
    /* The one that takes over the bytes is not there for others until this op has finished. */
    EACH_IN_ROW(temp, p->uses, op)
        if (demand.in_place && ending_partner(placer, op, *temp) != NONE) {
            freed -= p->size[*temp];
            placer->born[placer->backward ? p->overwrites[*temp] : *temp] = finish;
        }
    if (capped && demand.bytes)
        change_bytes(placer, start, (int64_t)demand.bytes);
    EACH_IN_ROW(temp, p->uses, op) {
        placer->released[*temp] = MAX(placer->released[*temp], finish);
        if (--placer->remaining[*temp] > 0 || !capped)
            continue;
        if (placer->released[*temp] == finish)
            freed += p->size[*temp];
        else
            change_bytes(placer, placer->released[*temp], -(int64_t)p->size[*temp]);
    }
    if (freed)
        change_bytes(placer, finish, -(int64_t)freed);
    placer->steps += 2 * (uint64_t)row_length(p->uses, op);
}

/* Once a temporary has a user, the time at which its bytes were free is in `born`. */
static uint64_t wait_for_evicted(struct placer *placer, uint32_t op, const struct csr *evicted,
                                 uint64_t ready)
{
    EACH_IN_ROW(temp, placer->problem->uses, op) {
        if (!is_unborn(placer, *temp))
            ready = MAX(ready, placer->born[*temp]);
        else
            EACH_IN_ROW(old, *evicted, *temp)
                ready = MAX(ready, placer->released[*old]);
    }
    return ready;
}

static void reset(struct placer *placer, bool with_memory)
{
    const struct problem *p = placer->problem;
    placer->busy.count = placer->bytes.count = 0;
    placer->held = placer->steps = 0;
    insert_step(&placer->busy, 0, 0, 0);
    insert_step(&placer->bytes, 0, 0, 0);
    for (uint32_t temp = 0; with_memory && temp < p->temp_count; temp++) {
        placer->released[temp] = 0;
        placer->remaining[temp] = row_length(p->users, temp);
    }
}

uint64_t place_in_order(struct placer *placer, const uint32_t *order, struct placing how,
                        uint64_t *start, uint64_t *steps)
{
    const struct problem *p = placer->problem;
    struct csr before = how.backward ? p->after : p->before;
    bool capped = how.cap != UNLIMITED;
    uint64_t length = 0;
    reset(placer, capped || how.evicted);
    placer->backward = how.backward;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = order[i];
        struct demand demand = {0};
        EACH_IN_ROW(other, before, node)
            demand.ready = MAX(demand.ready, start[*other] + p->duration[*other]);
        placer->steps += 8 + row_length(before, node);
        start[node] = demand.ready;
        if (node >= p->op_count)
            continue;
        if (how.evicted)
            demand.ready = wait_for_evicted(placer, node, how.evicted, demand.ready);
        if (capped)
            demand = find_demand(placer, node, how.cap, demand.ready);

        start[node] = occupy(placer, how.streams, demand.ready, p->duration[node]);
        if (capped || how.evicted)
            record_uses(placer, node, demand, capped, start[node]);
        length = MAX(length, start[node] + p->duration[node]);
    }
    *steps += placer->steps;
    return length;
}
