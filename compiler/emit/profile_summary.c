/* A profile for people: the run, and then where its time goes. */
#include "compiler/base/text.h"
#include "compiler/emit/profile.h"

enum { ROWS_SHOWN = 40 };

/* One op, or all that have the same name and source location. Its figures are sums. */
struct row {
    const gkrt_op_info *first;
    size_t count;
    double time, predicted, bytes, flops;
    double occupied_time;
    double time_by_bottleneck[GKRT_BOTTLENECK_LATENCY + 1];
};

static struct text duration_text(double microseconds)
{
    return time_text(to_picoseconds(microseconds));
}

static struct text rate_text(double billions_a_second)
{
    struct text out = {"-"};
    if (billions_a_second > 0)
        snprintf(out.text, sizeof out.text,
                 billions_a_second >= 999.5 && billions_a_second < 1e7 ? "%.0f" : "%.3g",
                 billions_a_second);
    return out;
}

static struct text percent_text(double part, double whole)
{
    struct text out = {"-"};
    if (part > 0 && part < whole / 1000)
        return (struct text){"<0.1%"};
    if (part > 0)
        snprintf(out.text, sizeof out.text, part < whole / 10 ? "%.1f%%" : "%.0f%%",
                 100 * part / whole);
    return out;
}

static int compare_locations(const gkrt_op_info *a, const gkrt_op_info *b)
{
    int order = strcmp(a->file, b->file);
    order = order ? order : (a->line > b->line) - (a->line < b->line);
    return order ? order : strcmp(a->name, b->name);
}

static int by_location(const void *left, const void *right)
{
    return compare_locations(((const struct row *)left)->first, ((const struct row *)right)->first);
}

static int slowest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->time != b->time)
        return a->time > b->time ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static struct row row_of(const gkrt_op_info *op, const gkrt_timing *t)
{
    struct row row = {op,
                      1,
                      t->median,
                      t->predicted,
                      op->bytes,
                      op->flops,
                      .occupied_time = t->occupancy * t->median};
    row.time_by_bottleneck[t->bottleneck] = t->median;
    return row;
}

static void add_row(struct row *sum, const struct row *row)
{
    sum->count += row->count;
    sum->time += row->time;
    sum->predicted += row->predicted;
    sum->bytes += row->bytes;
    sum->flops += row->flops;
    sum->occupied_time += row->occupied_time;
    for (size_t i = 0; i < COUNT_OF(row->time_by_bottleneck); i++)
        sum->time_by_bottleneck[i] += row->time_by_bottleneck[i];
}

/* Returns how many rows are left. */
static size_t group_by_location(struct row *rows, size_t count)
{
    size_t groups = 0;
    qsort(rows, count, sizeof *rows, by_location);
    for (size_t i = 0; i < count; i++)
        if (groups > 0 && by_location(&rows[groups - 1], &rows[i]) == 0)
            add_row(&rows[groups - 1], &rows[i]);
        else
            rows[groups++] = rows[i];
    return groups;
}

static const char *main_bottleneck(const struct row *row)
{
    static const char *const words[] = {[GKRT_BOTTLENECK_UNKNOWN] = "-",
                                        [GKRT_BOTTLENECK_LAUNCH] = "launch overhead",
                                        [GKRT_BOTTLENECK_MEMORY] = "memory bandwidth",
                                        [GKRT_BOTTLENECK_COMPUTE] = "arithmetic",
                                        [GKRT_BOTTLENECK_PARALLELISM] = "too few threads",
                                        [GKRT_BOTTLENECK_LATENCY] = "latency"};
    size_t most = 0;
    for (size_t i = 1; i < COUNT_OF(words); i++)
        if (row->time_by_bottleneck[i] > row->time_by_bottleneck[most])
            most = i;
    return words[most];
}

#define COLUMNS "%9s  %5s  %9s  %8s  %8s  %9s  %-16s  "

static void print_row(const struct row *row, double total_time, FILE *out)
{
    double per_nanosecond = row->time > 0 ? 1e-3 / row->time : 0;
    fprintf(
        out, COLUMNS "%s", duration_text(row->time).text, percent_text(row->time, total_time).text,
        duration_text(row->predicted).text, rate_text(row->bytes * per_nanosecond).text,
        rate_text(row->flops * per_nanosecond).text,
        percent_text(row->occupied_time, row->time).text, main_bottleneck(row), row->first->name);
    if (row->count > 1)
        fprintf(out, " x%zu", row->count);
    fprintf(out, " (%s:%u)\n", row->first->file, row->first->line);
}

static void print_ops(const struct run_profile *p, FILE *out)
{
    size_t op_count = p->schedule.op_count;
    struct row *rows = NEW_ARRAY(struct row, op_count), all = {0}, hidden = {0};
    for (size_t i = 0; i < op_count; i++) {
        rows[i] = row_of(&p->ops[i], &p->timings[i]);
        add_row(&all, &rows[i]);
    }
    size_t count = op_count > ROWS_SHOWN ? group_by_location(rows, op_count) : op_count;
    qsort(rows, count, sizeof *rows, slowest_first);
    fprintf(out, "%zu op%s, each timed alone: %s in all, predicted %s\n", op_count,
            plural(op_count), duration_text(all.time).text, duration_text(all.predicted).text);
    fprintf(out, "\n" COLUMNS "op\n", "time", "share", "predicted", "GB/s", "GFLOP/s", "occupancy",
            "bottleneck");
    for (size_t i = 0; i < count; i++)
        if (i < ROWS_SHOWN)
            print_row(&rows[i], all.time, out);
        else
            add_row(&hidden, &rows[i]);
    if (hidden.count > 0)
        fprintf(out, "and %zu more op%s, with %s in all\n", hidden.count, plural(hidden.count),
                duration_text(hidden.time).text);
    if (op_count > ROWS_SHOWN)
        fputs("ops with one name and line are summed; --json lists them all\n", out);
    free(rows);
}

void print_profile(const struct run_profile *p, FILE *out)
{
    const gkrt_timing *t = &p->run;
    fprintf(out, "entry %s on %s, %s, %zu iteration%s\n", p->entry, p->instance.device_name,
            replay_phrases[p->instance.replay], t->iterations, plural(t->iterations));
    fprintf(out, "median %s, predicted %s", duration_text(t->median).text,
            duration_text(t->predicted).text);
    if (p->has_sizes)
        fputs(" at the planned sizes", out);
    else if (t->predicted > 0)
        fprintf(out, ": %.2f times as long", t->median / t->predicted);
    fprintf(out, "\n  minimum %s, maximum %s, mean %s, deviation %s\n",
            duration_text(t->minimum).text, duration_text(t->maximum).text,
            duration_text(t->mean).text, duration_text(t->deviation).text);
    fprintf(out, "  p5 %s, p25 %s, p75 %s, p90 %s, p95 %s, p99 %s\n", duration_text(t->p5).text,
            duration_text(t->p25).text, duration_text(t->p75).text, duration_text(t->p90).text,
            duration_text(t->p95).text, duration_text(t->p99).text);
    if (t->gbps > 0)
        fprintf(out, "  %s GB/s%s", rate_text(t->gbps).text, t->gflops > 0 ? "," : "\n");
    if (t->gflops > 0)
        fprintf(out, "%s%s GFLOP/s\n", t->gbps > 0 ? " " : "  ", rate_text(t->gflops).text);
    if (p->schedule.op_count > 0)
        print_ops(p, out);
}
