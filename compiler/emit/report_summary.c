/* The report for people: the figures, and then the first stages. */
#include "compiler/emit/report.h"
#include "runtime/instance/control.h"

enum { STAGES_SHOWN = 40, NAMES_WIDTH = 56 };

/* Ends a figure's line by comparing it with its lower bound, which is 0 if there is none. */
static void compare_with_bound(FILE *out, uint64_t value, uint64_t bound, const char *if_met)
{
    double ratio = (double)value / (double)MAX(bound, 1);
    if (value <= bound)
        fprintf(out, "; %s", if_met);
    else if (bound > 0 && ratio < 1.005)
        fputs(", less than 1.01 times the lower bound", out);
    else if (bound > 0)
        fprintf(out, ", %.2f times the lower bound", ratio);
    fputc('\n', out);
}

static void tell_of_hidden(uint32_t count, FILE *out)
{
    if (count > STAGES_SHOWN)
        fprintf(out, "and %u more; --json lists them all\n", count - STAGES_SHOWN);
}

static void print_stage(const struct report *r, uint32_t stage, FILE *out)
{
    const uint32_t *start = r->timeline->stage_starts + stage, *issued_at = r->timeline->issued_at;
    const uint32_t *members = r->timeline->stage_ops + start[0];
    uint32_t count = start[1] - start[0], left = count;
    bool *is_shown = NEW_ARRAY(bool, count);
    fprintf(out, "%5u  %9s  ", stage, time_text(r->timeline->stage_cost[stage]).text);
    for (uint32_t first = 0, width = 0; first < count && width < NAMES_WIDTH; first++) {
        uint32_t name = r->ops[issued_at[members[first]]].name, alike = 0;
        if (is_shown[first])
            continue;
        for (uint32_t i = first; i < count; i++)
            if (r->ops[issued_at[members[i]]].name == name) {
                is_shown[i] = true;
                alike++;
            }
        width += (uint32_t)fprintf(out, "%s%s", first ? ", " : "", gk_string(r->plan, name));
        if (alike > 1)
            width += (uint32_t)fprintf(out, " x%u", alike);
        left -= alike;
    }
    if (left > 0)
        fprintf(out, " and %u more", left);
    free(is_shown);
    fputc('\n', out);
}

static void print_op_count(const struct report *r, FILE *out)
{
    uint32_t launches = r->timeline->launch_count;
    fprintf(out, "%u op%s", r->op_count, plural(r->op_count));
    if (launches < r->op_count)
        fprintf(out, ", merged into %u launch%s,", launches, launches == 1 ? "" : "es");
    fprintf(out, " on %u stream%s", r->timeline->stream_count, plural(r->timeline->stream_count));
}

/* Lists the bodies, and the calls that split a CUDA graph. It counts all, but prints only the first
 * few. */
static void print_bodies(const struct report *outer, int depth, uint32_t *count, FILE *out)
{
    for (uint32_t position = 0; position < outer->op_count; position++) {
        const struct gkp_op *op = &outer->ops[outer->timeline->issued_at[position]];
        const char *why = why_host_drives(outer, op);
        if (why && op->control == GKP_NONE && ++*count <= STAGES_SHOWN)
            fprintf(out, "%s%*s%s: %s\n", *count == 1 ? "\n" : "", 2 * depth, "",
                    gk_op_label(outer->plan, op).text, why);
        EACH_SIDE(side, block, outer->plan, op) {
            struct report r = report_on_body(outer, block);
            if (++*count <= STAGES_SHOWN) {
                fprintf(out, "%s%*s%s: ", *count == 1 ? "\n" : "", 2 * depth, "",
                        side ? "else" : gk_op_label(r.plan, op).text);
                print_op_count(&r, out);
                fprintf(out, ", %s%s\n", time_text(r.timeline->total_cost).text,
                        op->tag == GKP_LOOP ? " a pass" : "");
                if (why && !side)
                    fprintf(out, "%*s  driven by the host: %s\n", 2 * depth, "", why);
            }
            print_bodies(&r, depth + 1, count, out);
        }
    }
}

/* The slices of a host op follow each other, and are listed as one. */
static void print_fusions(const struct report *r, uint32_t *count, FILE *out)
{
    const struct gkp_op *last = NULL;
    for (uint32_t position = 0; position < r->op_count; position++) {
        const struct gkp_op *op = &r->ops[r->timeline->issued_at[position]];
        struct gkp_range range = find_fused(r->plan, op);
        EACH_SIDE(side, block, r->plan, op) {
            struct report body = report_on_body(r, block);
            print_fusions(&body, count, out);
        }
        bool repeats = last && last->name == op->name && last->line == op->line;
        last = op;
        if (range.count == 0 || repeats || ++*count > STAGES_SHOWN)
            continue;
        int width =
            fprintf(out, "%s  %s:", *count == 1 ? "\nfused\n" : "", gk_string(r->plan, op->name));
        for (uint32_t i = range.first; i < gk_end(range) && width < 2 * NAMES_WIDTH; i++)
            width +=
                fprintf(out, "%s %s (%u)", i > range.first ? "," : "",
                        gk_string(r->plan, r->plan->fused.at[i].name), r->plan->fused.at[i].line);
        fputs(width < 2 * NAMES_WIDTH ? "\n" : " ...\n", out);
    }
}

static void print_interval(const struct report *r, FILE *out)
{
    if (r->target->in_flight > 1)
        fprintf(out, "interval %s, with up to %u runs in flight\n",
                time_text(gk_interval_of(r->target, r->entry, r->timeline)).text,
                r->target->in_flight);
    segment_list all = list_segments(r);
    for (size_t i = 0; i < all.count; i++) {
        struct gkp_range ops = all.items[i].ops;
        fprintf(out, "  segment %zu: %s, %u op%s from %s\n", i, time_text(all.items[i].cost).text,
                ops.count, plural(ops.count), gk_op_label(r->plan, &r->ops[ops.first]).text);
    }
    free(all.items);
}

/* The bound and the peak are for one run, and for devices alone. */
static void print_memory(const struct report *r, FILE *out)
{
    fprintf(out, "arena %s%s", size_text(r->arena_size).text, has_places(r) ? " in all" : "");
    bool is_plain = !has_places(r) && r->target->in_flight == 1;
    compare_with_bound(out, r->arena_size, is_plain ? r->memory_bound : 0,
                       "no order of these ops needs less");
    for (uint32_t i = r->target->arenas.first; has_places(r) && i < gk_end(r->target->arenas); i++)
        fprintf(out, "  %s: %s\n", place_in_report(r, r->plan->arenas.at[i].place).text,
                size_text(r->plan->arenas.at[i].size).text);
    uint64_t unshared = r->unshared_size * r->target->in_flight;
    if (unshared > r->arena_size)
        fprintf(out, "  without reuse, the %u temporaries take %s: %.1f%% saved\n",
                r->temporary_count, size_text(unshared).text,
                (double)(uint64_t)(1000 - 1000 * (double)r->arena_size / (double)unshared) / 10);
    if (is_plain && r->block->peak_memory < r->arena_size)
        fprintf(out, "  at most %s is live at once\n", size_text(r->block->peak_memory).text);
    uint32_t copies = 0;
    uint64_t bytes = 0;
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++)
        if (gk_stream_of(r->plan, r->target, op)->stream_class != GKP_COMPUTE_STREAM) {
            copies++;
            bytes += (uint64_t)MIN(op->bytes, (double)GKP_MAX_BYTES);
        }
    if (copies > 0)
        fprintf(out, "%u cop%s between places, of %s in all\n", copies, copies == 1 ? "y" : "ies",
                size_text(bytes).text);
}

void print_summary(const struct report *r, FILE *out)
{
    const gkrt_plan *plan = r->plan;
    fprintf(out, "entry %s, target %s, objective %s\n", gk_string(plan, r->entry->name),
            gk_string(plan, r->target->name), gk_string(plan, r->target->objective));
    print_op_count(r, out);
    fprintf(out, " in %u stage%s", r->timeline->stage_count, plural(r->timeline->stage_count));
    if (r->op_count == 0) {
        fputc('\n', out);
        return;
    }
    fprintf(out, "; at most %u in a stage, %.2f on average\n", r->timeline->widest_stage,
            (double)r->op_count / r->timeline->stage_count);
    fprintf(out, "time %s predicted", time_text(r->timeline->total_cost).text);
    compare_with_bound(out, r->timeline->total_cost, r->block->cost_bound,
                       "under these costs, no schedule on these streams is shorter");
    fputs("  " PREDICTION_NOTE, out);
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++)
        if (op->tag == GKP_LOOP && gk_test_of(plan, op)) {
            fputs("  each 'while' is taken to make the most passes that it may\n", out);
            break;
        }
    if (r->timeline->work > r->timeline->total_cost && r->timeline->total_cost > 0)
        fprintf(out, "  one op at a time takes %s, %.2f times as long\n",
                time_text(r->timeline->work).text,
                (double)r->timeline->work / (double)r->timeline->total_cost);
    uint32_t dependent = 0;
    for (uint32_t i = 0; i < r->op_count; i++)
        dependent += gk_release_of(plan, &r->ops[i]) != GKP_PLAIN;
    if (dependent > 0)
        fprintf(out, "  dependent launch for %u op%s\n", dependent, plural(dependent));
    print_interval(r, out);
    print_memory(r, out);
    print_additions(r, out);
    uint32_t bodies = 0;
    print_bodies(r, 0, &bodies, out);
    tell_of_hidden(bodies, out);
    uint32_t fusions = 0;
    print_fusions(r, &fusions, out);
    tell_of_hidden(fusions, out);
    fputs("\nstage       cost  ops\n", out);
    for (uint32_t stage = 0; stage < MIN(r->timeline->stage_count, STAGES_SHOWN); stage++)
        print_stage(r, stage, out);
    tell_of_hidden(r->timeline->stage_count, out);
}

void print_frontier(const struct frontier *frontier, FILE *out)
{
    fputs("      time       arena  options\n", out);
    EACH(point, frontier->points) {
        fprintf(out, "%10s  %10s  ", time_text(point->length).text, size_text(point->arena).text);
        if (point->goal.memory_limit == UNLIMITED)
            fprintf(out, "--objective %s", objective_names[point->goal.objective]);
        else
            fprintf(out, "--memory-limit %llu", (unsigned long long)point->goal.memory_limit);
        if (point->recomputed > 0)
            fprintf(out, "  (runs %llu op%s again)", (unsigned long long)point->recomputed,
                    plural(point->recomputed));
        if (point->moved > 0)
            fprintf(out, "  (moves %s)", size_text(point->moved).text);
        fputc('\n', out);
    }
    fprintf(out, "%10s  %10s  (lower bounds)\n" PREDICTION_NOTE,
            time_text(frontier->cost_bound).text, size_text(frontier->memory_bound).text);
}
