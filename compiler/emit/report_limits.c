/* What the reports say of the ops that a memory limit has added. */
#include "compiler/base/sort.h"
#include "compiler/emit/report.h"

enum { ADDITIONS_SHOWN = 10 };

const char *const addition_names[] = {"recompute", "spill", "fetch", [NOT_ADDED] = NULL};

enum addition addition_of(const struct report *r, const struct gkp_op *op)
{
    uint32_t stream_class = gk_stream_of(r->plan, r->target, op)->stream_class;
    return !(op->flags & GKP_OP_FOR_LIMIT)       ? NOT_ADDED
           : stream_class == GKP_COMPUTE_STREAM  ? RECOMPUTE
           : stream_class == GKP_DOWNLOAD_STREAM ? SPILL
                                                 : FETCH;
}

static void list_additions(const struct report *r, index_list *ops)
{
    for (const struct gkp_op *op = r->ops; op < r->ops + r->op_count; op++) {
        if (addition_of(r, op) != NOT_ADDED)
            PUSH(*ops, (uint32_t)(op - r->plan->ops.at));
        EACH_SIDE(side, block, r->plan, op) {
            struct report body = report_on_body(r, block);
            list_additions(&body, ops);
        }
    }
}

bool sum_additions(const struct report *r, struct additions sums[NOT_ADDED])
{
    index_list ops = {0};
    list_additions(r, &ops);
    memset(sums, 0, NOT_ADDED * sizeof *sums);
    EACH(number, ops) {
        const struct gkp_op *op = &r->plan->ops.at[*number];
        struct additions *sum = &sums[addition_of(r, op)];
        sum->count++;
        sum->cost += op->alone;
        sum->bytes += sum == &sums[RECOMPUTE] ? 0 : (uint64_t)MIN(op->bytes, GKP_MAX_BYTES);
    }
    free(ops.items);
    return ops.count > 0;
}

/* The name to show: a recomputed op's own, or that of the buffer that a transfer moves. */
static uint32_t subject_of(const struct report *r, const struct gkp_op *op)
{
    uint32_t buffer =
        addition_of(r, op) == RECOMPUTE ? GKP_NONE : gk_argument_access(r->plan, op, 0)->buffer;
    return buffer == GKP_NONE ? op->name : r->plan->buffers.at[buffer].name;
}

struct row {
    const struct gkp_op *op;
    uint32_t count;
    uint64_t cost;
};

/* Additions with the same kind, subject and line share a row, and the most costly rows come first.
 */
static void print_rows(const struct report *r, FILE *out)
{
    index_list ops = {0};
    list_additions(r, &ops);
    struct keyed *sorted = NEW_ARRAY(struct keyed, ops.count);
    for (size_t i = 0; i < ops.count; i++) {
        const struct gkp_op *op = &r->plan->ops.at[ops.items[i]];
        const uint32_t words[] = {addition_of(r, op), subject_of(r, op), op->file, op->line};
        sorted[i] = (struct keyed){gk_hash(words, sizeof words), ops.items[i]};
    }
    sort_keyed(sorted, ops.count);
    struct row *rows = NEW_ARRAY(struct row, ops.count);
    uint32_t count = 0;
    for (size_t i = 0; i < ops.count; i++) {
        const struct gkp_op *op = &r->plan->ops.at[sorted[i].item];
        count += i == 0 || sorted[i].key != sorted[i - 1].key;
        rows[count - 1] =
            (struct row){op, rows[count - 1].count + 1, rows[count - 1].cost + op->alone};
    }
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct keyed){(uint64_t)(rows[i].op - r->plan->ops.at), i};
    sort_keyed(sorted, count);
    for (uint32_t i = 0; i < count; i++)
        sorted[i].key = ~rows[sorted[i].item].cost;
    sort_keyed(sorted, count);
    for (uint32_t i = 0; i < count && i < ADDITIONS_SHOWN; i++) {
        const struct row *row = &rows[sorted[i].item];
        fprintf(out, "  %9s  %s %s (%s:%u)", time_text(row->cost).text,
                addition_names[addition_of(r, row->op)], gk_string(r->plan, subject_of(r, row->op)),
                gk_string(r->plan, row->op->file), row->op->line);
        fprintf(out, row->count > 1 ? " x%u\n" : "\n", row->count);
    }
    if (count > ADDITIONS_SHOWN)
        fprintf(out, "  and %u more; --json lists them all\n", count - ADDITIONS_SHOWN);
    free(rows);
    free(sorted);
    free(ops.items);
}

void print_additions(const struct report *r, FILE *out)
{
    struct additions sums[NOT_ADDED];
    if (!sum_additions(r, sums))
        return;
    fputs("\nto meet the limit\n", out);
    if (sums[RECOMPUTE].count > 0)
        fprintf(out, "  %u op%s run again: %s\n", sums[RECOMPUTE].count,
                plural(sums[RECOMPUTE].count), time_text(sums[RECOMPUTE].cost).text);
    for (int kind = SPILL; kind <= FETCH; kind++)
        if (sums[kind].count > 0)
            fprintf(out, "  %s %s the host in %u cop%s: %s\n", size_text(sums[kind].bytes).text,
                    kind == SPILL ? "to" : "from", sums[kind].count,
                    sums[kind].count == 1 ? "y" : "ies", time_text(sums[kind].cost).text);
    print_rows(r, out);
}
