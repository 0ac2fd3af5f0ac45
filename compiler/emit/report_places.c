/* What the reports say of places and of runs in flight. */
#include "compiler/emit/report.h"

struct text place_text(int32_t place)
{
    struct text out;
    snprintf(out.text, sizeof out.text, "device %d", place);
    return place >= 0                   ? out
           : place == GKRT_PLACE_PINNED ? (struct text){"pinned"}
                                        : (struct text){"host"};
}

struct text place_in_report(const struct report *r, uint32_t place)
{
    return place_text(gk_public_place(r->target, place));
}

/* A pipeline's segments are the turns that each run takes directly after the run before. */
segment_list list_segments(const struct report *r)
{
    segment_list all = {0};
    bool is_pipeline =
        strcmp(gk_string(r->plan, r->target->objective), objective_names[OBJECTIVE_PIPELINE]) == 0;
    for (uint32_t i = r->entry->turns.first; is_pipeline && i < gk_end(r->entry->turns); i++) {
        const struct gkp_turn *turn = &r->plan->turns.at[i];
        uint64_t begin = UINT64_MAX, end = 0;
        for (uint32_t op = turn->ops.first; op < gk_end(turn->ops); op++) {
            begin = MIN(begin, r->timeline->start[op]);
            end = MAX(end, r->timeline->start[op] + r->ops[op].cost);
        }
        if (turn->distance == 1)
            PUSH(all, (struct report_segment){turn->ops, end - begin});
    }
    if (is_pipeline && all.count == 0 && r->op_count > 0)
        PUSH(all, (struct report_segment){{0, r->op_count}, r->timeline->total_cost});
    return all;
}
