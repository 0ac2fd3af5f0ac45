/* Predicts a schedule's length and peak from its streams and waits. */
#include "compiler/schedule/streams.h"

uint64_t find_starts(const struct problem *p, const struct schedule *s, const uint64_t *cost,
                     uint64_t *start)
{
    uint64_t *free_at = NEW_ARRAY(uint64_t, s->stream_count), length = 0;
    for (uint32_t position = 0; position < p->op_count; position++) {
        uint32_t op = s->order[position];
        start[op] = free_at[s->stream[op]];
        for (uint32_t w = s->first_wait[position]; w < s->first_wait[position + 1]; w++)
            start[op] = MAX(start[op], start[s->waits.items[w].op] + cost[s->waits.items[w].op]);
        free_at[s->stream[op]] = start[op] + cost[op];
        length = MAX(length, start[op] + cost[op]);
    }
    free(free_at);
    return length;
}

/* The most bytes live at once when every op starts as soon as its stream and waits allow. Stages
 * break ties between ops that cost nothing, and an op that works in place holds its bytes once. */
static uint64_t predict_peak(const struct problem *p, const struct schedule *s,
                             const uint64_t *start)
{
    struct keyed *events = NEW_ARRAY(struct keyed, 2 * (size_t)p->op_count);
    for (uint32_t i = 0; i < 2 * p->op_count; i++)
        events[i] = (struct keyed){2 * (uint64_t)s->stage[i / 2] + i % 2, i};
    sort_keyed(events, 2 * (size_t)p->op_count);
    for (uint32_t i = 0; i < 2 * p->op_count; i++) {
        uint32_t op = events[i].item / 2, finishes = events[i].item % 2;
        bool frees_first = finishes && p->cost[op] > 0;
        events[i].key = 2 * (start[op] + (finishes ? p->cost[op] : 0)) + !frees_first;
    }
    sort_keyed(events, 2 * (size_t)p->op_count);
    uint32_t *started = NEW_ARRAY(uint32_t, p->temp_count),
             *finished = NEW_ARRAY(uint32_t, p->temp_count);
    uint64_t live = 0, peak = 0;
    for (uint32_t i = 0; i < 2 * p->op_count; i++) {
        EACH_IN_ROW(temp, p->uses, events[i].item / 2) {
            uint32_t source = p->overwrites[*temp];
            if (events[i].item % 2)
                live -= ++finished[*temp] == row_length(p->users, *temp) ? p->size[*temp] : 0;
            else if (started[*temp]++ == 0 && source != NONE &&
                     s->offset[source] == s->offset[*temp])
                finished[source] = row_length(p->users, source);
            else if (started[*temp] == 1)
                live += p->size[*temp];
        }
        peak = MAX(peak, live);
    }
    free(started);
    free(finished);
    free(events);
    return peak;
}

void retime_schedule(const struct problem *p, struct schedule *s)
{
    uint64_t *start = NEW_ARRAY(uint64_t, p->op_count);
    s->length = find_starts(p, s, p->cost, start);
    s->peak = predict_peak(p, s, start);
    free(start);
}
