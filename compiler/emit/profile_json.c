/* A profile for programs. */
#include "compiler/base/text.h"
#include "compiler/emit/json_writer.h"
#include "compiler/emit/profile.h"

/* Adds the timing's fields to `object`, and returns it. */
static json_t *with_timing(json_t *object, const gkrt_timing *t)
{
    static const char *const bottlenecks[] = {
        [GKRT_BOTTLENECK_UNKNOWN] = "unknown",         [GKRT_BOTTLENECK_LAUNCH] = "launch",
        [GKRT_BOTTLENECK_MEMORY] = "memory",           [GKRT_BOTTLENECK_COMPUTE] = "compute",
        [GKRT_BOTTLENECK_PARALLELISM] = "parallelism", [GKRT_BOTTLENECK_LATENCY] = "latency"};
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"predicted", t->predicted},
        {"minimum", t->minimum},
        {"maximum", t->maximum},
        {"mean", t->mean},
        {"median", t->median},
        {"deviation", t->deviation},
        {"p5", t->p5},
        {"p25", t->p25},
        {"p75", t->p75},
        {"p90", t->p90},
        {"p95", t->p95},
        {"p99", t->p99},
        {"gbps", t->gbps},
        {"gflops", t->gflops},
        {"occupancy", t->occupancy},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(object, figures[i].key, json_figure(figures[i].value));
    json_object_set_new(object, "bottleneck", json_string(bottlenecks[t->bottleneck]));
    return object;
}

static json_t *describe_op(const void *profile, size_t index)
{
    const struct run_profile *p = profile;
    const gkrt_op_info *op = &p->ops[index];
    return with_timing(json_pack("{so so sI sI sI so so}", "name", json_text(op->name), "file",
                                 json_text(op->file), "line", (json_int_t)op->line, "stream",
                                 (json_int_t)op->stream, "stage", (json_int_t)op->stage, "flops",
                                 json_figure(op->flops), "bytes", json_figure(op->bytes)),
                       &p->timings[index]);
}

void print_profile_json(const struct run_profile *p, FILE *out)
{
    fputs("{\n", out);
    emit_field(out, "entry", json_text(p->entry));
    emit_field(out, "target", json_text(p->target));
    emit_field(out, "objective", json_text(p->schedule.objective));
    emit_field(out, "backend", json_string(backend_words[p->instance.backend]));
    emit_field(out, "device", json_integer(p->instance.device));
    emit_field(out, "device_name", json_text(p->instance.device_name));
    emit_field(out, "replay", json_string(replay_words[p->instance.replay]));
    emit_field(out, "iterations", json_integer((json_int_t)p->run.iterations));
    emit_field(out, "run", with_timing(json_object(), &p->run));
    emit_list(out, "ops", p->schedule.op_count, describe_op, p);
    fputs("\n}\n", out);
}
