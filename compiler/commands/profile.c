/* gkc profile: times an entry and each of its ops, on given or made-up inputs. */
#include "compiler/emit/profile.h"

#include "compiler/base/status.h"
#include "compiler/commands/commands.h"

static bool supply_inputs(struct invocation *v, const struct runnable *r)
{
    v->io.inputs_are_optional = true;
    return load_inputs(r->instance, r->block, &v->io, &v->diagnostics);
}

static bool trace_entry(struct invocation *v, const struct runnable *r)
{
    struct diagnostics *d = &v->diagnostics;
    struct report report = {0};
    struct output output;
    span_list spans = {0};
    bool ok =
        supply_inputs(v, r) && trace_run(r->instance, r->entry, d, &spans) &&
        make_report(r->plan, backend_names[r->instance->target->backend], r->entry, d, &report) &&
        open_output(&output, d, v->output);
    if (ok) {
        print_spans(&report, &spans, "measured", output.stream);
        ok = finish_output(&output, d);
    }
    report_free(&report);
    free(spans.items);
    return ok;
}

static gkrt_status make_profile(struct invocation *v, const struct runnable *r,
                                struct run_profile *p)
{
    *p = (struct run_profile){.entry = r->entry,
                              .instance.size = sizeof p->instance,
                              .schedule.size = sizeof p->schedule,
                              .run.size = sizeof p->run,
                              .has_sizes = r->plan->lengths.count > 0};
    gkrt_plan_info info = {.size = sizeof info};
    GK_TRY(gkrt_instance_describe(r->instance, &p->instance));
    GK_TRY(gkrt_plan_describe(r->plan, p->instance.backend, &info));
    GK_TRY(gkrt_plan_schedule(r->plan, p->instance.backend, r->entry, &p->schedule));
    size_t count = p->schedule.op_count;
    p->target = info.target;
    p->ops = POOL_ARRAY(&v->pool, gkrt_op_info, count);
    p->timings = POOL_ARRAY(&v->pool, gkrt_timing, count);
    for (size_t i = 0; i < count; i++) {
        p->ops[i].size = sizeof *p->ops;
        p->timings[i].size = sizeof *p->timings;
        GK_TRY(gkrt_plan_op(r->plan, p->instance.backend, r->entry, i, &p->ops[i]));
    }
    gkrt_profile_options options = {.size = sizeof options, .iterations = v->iterations};
    return gkrt_profile(r->instance, r->entry, &options, &p->run, count ? p->timings : NULL, count);
}

static bool profile_entry(struct invocation *v, const struct runnable *r)
{
    struct diagnostics *d = &v->diagnostics;
    struct run_profile profile;
    struct output output;
    watch_for_crashes(r->instance, SYNTHETIC_INPUTS_HINT);
    if (!supply_inputs(v, r) || !succeeded(make_profile(v, r, &profile), d) ||
        !open_output(&output, d, v->output))
        return false;
    if (r->why_host && !d->is_quiet)
        fprintf(stderr, "profiled on the host (%s)\n", r->why_host);
    (v->format == FORMAT_JSON ? print_profile_json : print_profile)(&profile, output.stream);
    return finish_output(&output, d);
}

int command_profile(struct invocation *v)
{
    bool traces = v->format == FORMAT_TRACE;
    if (traces && v->runtime.replay == GKRT_REPLAY_GRAPH)
        return usage_error(v, "--trace times ops on their streams, so it cannot replay a graph");
    if (traces && v->runtime.replay == GKRT_REPLAY_AUTO)
        v->runtime.replay = GKRT_REPLAY_STREAMS;
    return with_runnable(v, traces ? trace_entry : profile_entry);
}
