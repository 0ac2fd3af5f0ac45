/* Turns a topological order into a timing by insertion, known as the serial schedule generation
 * scheme. Each op takes the earliest time at which a stream is free for its whole duration, in a
 * gap if one fits. With unlimited look-back some order gives a shortest timing, so searches can
 * work on orders.
 *
 * Under a cap, an op also waits until its new temporaries fit beside all that earlier ops hold.
 * Where the order itself needs more than the cap, the op waits only until it needs no more than
 * that, so there is no deadlock. */
#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/timings.h"

/* How many steps of a step function an op may look back over. This keeps the time linear. */
enum { LOOK_BACK = 1024 };

/* A step function of time; level[i] holds from time[i] on. */
struct step_function {
    uint64_t *time;
    int64_t *level;
    size_t count;
};

struct inserter {
    const struct problem *problem;
    struct step_function busy; /* streams in use; neighbours differ, and the last level is 0 */

    struct step_function bytes; /* holds each change of the live bytes, not the level */
    uint64_t held;              /* the level after the last change */
    uint64_t *born, *released;  /* by temporary: the first start and the last finish so far */
    uint32_t *remaining;        /* by temporary: users not yet scheduled */
    uint64_t steps;
    bool backward;
    const struct csr *previous_owners; /* if the offsets are fixed: those to wait for */
};

struct inserter *new_inserter(const struct problem *p)
{
    struct inserter *inserter = NEW_ARRAY(struct inserter, 1);
    size_t changes = 2 * (size_t)p->op_count + 2;
    *inserter =
        (struct inserter){.problem = p,
                          .busy = {NEW_ARRAY(uint64_t, changes), NEW_ARRAY(int64_t, changes), 0},
                          .bytes = {NEW_ARRAY(uint64_t, changes), NEW_ARRAY(int64_t, changes), 0},
                          .born = NEW_ARRAY(uint64_t, p->temp_count),
                          .released = NEW_ARRAY(uint64_t, p->temp_count),
                          .remaining = NEW_ARRAY(uint32_t, p->temp_count)};
    return inserter;
}

void inserter_free(struct inserter *inserter)
{
    free(inserter->busy.time);
    free(inserter->busy.level);
    free(inserter->bytes.time);
    free(inserter->bytes.level);
    free(inserter->born);
    free(inserter->released);
    free(inserter->remaining);
    free(inserter);
}

static void insert_step(struct step_function *f, size_t i, uint64_t time, int64_t level)
{
    size_t moved = f->count++ - i;
    if (moved > 0) {
        memmove(f->time + i + 1, f->time + i, moved * sizeof *f->time);
        memmove(f->level + i + 1, f->level + i, moved * sizeof *f->level);
    }
    f->time[i] = time;
    f->level[i] = level;
}

static void merge_with_previous(struct step_function *f, size_t i)
{
    if (i == 0 || f->level[i] != f->level[i - 1])
        return;
    size_t moved = --f->count - i;
    memmove(f->time + i, f->time + i + 1, moved * sizeof *f->time);
    memmove(f->level + i, f->level + i + 1, moved * sizeof *f->level);
}

/* Finds the earliest gap from `ready` on, takes it, and returns its start. */
static uint64_t occupy(struct inserter *inserter, uint32_t streams, uint64_t ready,
                       uint64_t duration)
{
    struct step_function *busy = &inserter->busy;
    size_t first = busy->count > LOOK_BACK ? busy->count - LOOK_BACK : 0;
    uint64_t start = MAX(ready, busy->time[first]);
    first += count_below(busy->time + first, busy->count - first, start + 1) - 1;
    size_t end = first;
    for (; end < busy->count && busy->time[end] < start + duration; end++, inserter->steps++)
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
    inserter->steps += (busy->count - MIN(first, busy->count)) / 16;
    return start;
}

static void change_bytes(struct inserter *inserter, uint64_t time, int64_t change)
{
    struct step_function *bytes = &inserter->bytes;
    size_t first = bytes->count > LOOK_BACK ? bytes->count - LOOK_BACK : 0;
    time = MAX(time, bytes->time[first]);
    size_t i = first + count_below(bytes->time + first, bytes->count - first, time);
    if (i == bytes->count || bytes->time[i] != time)
        insert_step(bytes, i, time, 0);
    bytes->level[i] += change;
    inserter->held += (uint64_t)change;
}

/* The earliest time, from `ready` on, after which `needed` more bytes always fit. */
static uint64_t earliest_fit(struct inserter *inserter, uint64_t cap, uint64_t needed,
                             uint64_t ready)
{
    const struct step_function *bytes = &inserter->bytes;
    uint64_t level = inserter->held;
    if (needed == 0 || level + needed > cap)
        return needed == 0 ? ready : UNLIMITED;
    for (size_t i = bytes->count - 1; bytes->time[i] > ready; i--, inserter->steps++) {
        level -= (uint64_t)bytes->level[i];
        if (level + needed > cap || bytes->count - i >= LOOK_BACK)
            return bytes->time[i];
    }
    return ready;
}

static bool is_unborn(const struct inserter *inserter, uint32_t temp)
{
    return inserter->remaining[temp] == row_length(inserter->problem->users, temp);
}

/* If `op` can write `temp` over another temporary, returns the one of the two whose life ends at
 * `op` in the present direction; else NONE. */
static uint32_t ending_partner(const struct inserter *inserter, uint32_t op, uint32_t temp)
{
    uint32_t source = inserter->problem->overwrites[temp];
    if (source == NONE || first_user(inserter->problem, temp) != op)
        return NONE;
    uint32_t ending = inserter->backward ? temp : source,
             beginning = inserter->backward ? source : temp;
    return is_unborn(inserter, beginning) && inserter->remaining[ending] == 1 ? ending : NONE;
}

struct need {
    uint64_t ready, bytes;
    bool in_place;
};

/* Working in place needs less memory, but the op must wait for the other users of what it
 * overwrites. */
static struct need find_need(struct inserter *inserter, uint32_t op, uint64_t cap, uint64_t ready)
{
    const struct problem *p = inserter->problem;
    uint64_t needed = 0, saved = 0, sources_free = 0;
    EACH_IN_ROW(temp, p->uses, op) {
        uint32_t source = ending_partner(inserter, op, *temp);
        if (is_unborn(inserter, *temp))
            needed += p->size[*temp];
        else
            ready = MAX(ready, inserter->born[*temp]);
        if (source != NONE) {
            saved += p->size[*temp];
            sources_free = MAX(sources_free, inserter->released[source]);
        }
    }
    cap = MAX(cap, inserter->held + needed - saved);
    struct need plain = {earliest_fit(inserter, cap, needed, ready), needed, false};
    if (saved == 0)
        return plain;
    uint64_t in_place = earliest_fit(inserter, cap, needed - saved, MAX(ready, sources_free));
    return in_place <= plain.ready ? (struct need){in_place, needed - saved, true} : plain;
}

static void record_uses(struct inserter *inserter, uint32_t op, struct need need, bool capped,
                        uint64_t start)
{
    const struct problem *p = inserter->problem;
    uint64_t finish = start + p->duration[op], freed = 0;
    EACH_IN_ROW(temp, p->uses, op)
        if (is_unborn(inserter, *temp))
            inserter->born[*temp] = start;
    /* The temporary that takes over the bytes is not there for other ops until this one has
     * finished. */
    EACH_IN_ROW(temp, p->uses, op)
        if (need.in_place && ending_partner(inserter, op, *temp) != NONE) {
            freed -= p->size[*temp];
            inserter->born[inserter->backward ? p->overwrites[*temp] : *temp] = finish;
        }
    if (capped && need.bytes)
        change_bytes(inserter, start, (int64_t)need.bytes);
    EACH_IN_ROW(temp, p->uses, op) {
        inserter->released[*temp] = MAX(inserter->released[*temp], finish);
        if (--inserter->remaining[*temp] > 0 || !capped)
            continue;
        if (inserter->released[*temp] == finish)
            freed += p->size[*temp];
        else
            change_bytes(inserter, inserter->released[*temp], -(int64_t)p->size[*temp]);
    }
    if (freed)
        change_bytes(inserter, finish, -(int64_t)freed);
    inserter->steps += 2 * (uint64_t)row_length(p->uses, op);
}

/* Once a temporary has a user, the time at which its bytes were free is in `born`. */
static uint64_t wait_for_previous_owners(struct inserter *inserter, uint32_t op, uint64_t ready)
{
    EACH_IN_ROW(temp, inserter->problem->uses, op) {
        if (!is_unborn(inserter, *temp))
            ready = MAX(ready, inserter->born[*temp]);
        else
            EACH_IN_ROW(old, *inserter->previous_owners, *temp)
                ready = MAX(ready, inserter->released[*old]);
    }
    return ready;
}

static void reset(struct inserter *inserter, bool with_memory)
{
    const struct problem *p = inserter->problem;
    inserter->busy.count = inserter->bytes.count = 0;
    inserter->held = inserter->steps = 0;
    insert_step(&inserter->busy, 0, 0, 0);
    insert_step(&inserter->bytes, 0, 0, 0);
    for (uint32_t temp = 0; with_memory && temp < p->temp_count; temp++) {
        inserter->released[temp] = 0;
        inserter->remaining[temp] = row_length(p->users, temp);
    }
}

uint64_t schedule_by_insertion(struct inserter *inserter, struct timing_limits limits,
                               enum direction direction, struct timing *timing)
{
    const struct problem *p = inserter->problem;
    struct csr before = direction == BACKWARD ? p->after : p->before;
    bool capped = limits.cap != UNLIMITED, tracks_memory = capped || inserter->previous_owners;
    uint64_t *start = timing->start, length = 0;
    reset(inserter, tracks_memory);
    inserter->backward = direction == BACKWARD;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = timing->order[i];
        struct need need = {0};
        EACH_IN_ROW(other, before, node)
            need.ready = MAX(need.ready, start[*other] + p->duration[*other]);
        inserter->steps += 8 + row_length(before, node);
        start[node] = need.ready;
        if (node >= p->op_count)
            continue;
        if (inserter->previous_owners)
            need.ready = wait_for_previous_owners(inserter, node, need.ready);
        if (capped)
            need = find_need(inserter, node, limits.cap, need.ready);
        start[node] = occupy(inserter, limits.streams, need.ready, p->duration[node]);
        if (tracks_memory)
            record_uses(inserter, node, need, capped, start[node]);
        length = MAX(length, start[node] + p->duration[node]);
    }
    timing->length = length;
    return inserter->steps;
}

void start_early(const struct problem *p, uint32_t streams, const uint64_t *offset,
                 struct timing *timing)
{
    struct csr previous_owners = find_previous_owners(p, timing->order, offset);
    struct inserter *inserter = new_inserter(p);
    inserter->previous_owners = &previous_owners;
    schedule_by_insertion(inserter, (struct timing_limits){streams, UNLIMITED, 0}, FORWARD, timing);
    order_by_start(p, timing);
    inserter_free(inserter);
    csr_free(&previous_owners);
}
