/* The Chrome trace format, which Perfetto reads: a thread for each stream. */
#include "compiler/emit/json_writer.h"
#include "compiler/emit/report.h"

struct trace {
    const struct report *report;
    const span_list *spans;
    const char *kind;
};

static json_t *name_stream(const struct report *r, uint32_t stream)
{
    static const char *const classes[] = {"", " uploads", " downloads"};
    struct gkp_stream own = r->plan->streams.at[r->target->streams.first + stream];
    json_t *name = has_places(r)
                       ? json_sprintf("stream %u: %s%s", stream, place_in_report(r, own.place).text,
                                      classes[own.stream_class])
                       : json_sprintf("stream %u", stream);
    return json_pack("{ss ss si sI s{so}}", "name", "thread_name", "ph", "M", "pid", 1, "tid",
                     (json_int_t)stream + 1, "args", "name", name);
}

static json_t *describe_event(const void *trace, size_t index)
{
    const struct trace *t = trace;
    const struct report *r = t->report;
    if (index == 0) {
        struct pool pool = {0};
        json_t *name =
            json_text(pool_format(&pool, "%s on %s, %s", gk_string(r->plan, r->entry->name),
                                  gk_string(r->plan, r->target->name), t->kind));
        pool_free(&pool);
        return json_pack("{ss ss si s{so}}", "name", "process_name", "ph", "M", "pid", 1, "args",
                         "name", name);
    }
    if (index <= r->target->streams.count)
        return name_stream(r, (uint32_t)index - 1);
    const struct span_of_op *span = &t->spans->items[index - 1 - r->target->streams.count];
    const struct gkp_op *op = span->op;
    enum addition addition = addition_of(r, op);
    return json_pack(
        "{so ss ss si sI so so s{so sI sI sf}}", "name", json_text(gk_string(r->plan, op->name)),
        "cat", addition == NOT_ADDED ? "op" : addition_names[addition], "ph", "X", "pid", 1, "tid",
        (json_int_t)op->stream + 1, "ts", json_figure(span->start), "dur",
        json_figure(span->length), "args", "file", json_text(gk_string(r->plan, op->file)), "line",
        (json_int_t)op->line, "stage", (json_int_t)op->stage, "predicted", (double)op->cost / 1e6);
}

void print_spans(const struct report *r, const span_list *spans, const char *kind, FILE *out)
{
    fputs("{\n", out);
    emit_field(out, "displayTimeUnit", json_string("ns"));
    emit_list(out, "traceEvents", 1 + r->target->streams.count + spans->count, describe_event,
              &(struct trace){r, spans, kind});
    fputs("\n}\n", out);
}

/* Perfetto counts in nanoseconds, and would take neighbours that overlap by a rounding as nested.
 */
void print_trace(const struct report *r, FILE *out)
{
    span_list spans = {0};
    for (uint32_t i = 0; i < r->op_count; i++) {
        uint64_t start = r->timeline->start[i] / 1000,
                 end = (r->timeline->start[i] + r->ops[i].cost) / 1000;
        PUSH(spans,
             (struct span_of_op){&r->ops[i], (double)start / 1000, (double)(end - start) / 1000});
    }
    print_spans(r, &spans, "predicted", out);
    free(spans.items);
}
