/* gkc profile: times an entry and each of its ops, on given or made-up inputs. */
#include "compiler/emit/profile.h"

#include "compiler/base/files.h"
#include "compiler/commands/commands.h"

static bool supply_inputs(struct invocation *v, const struct runnable *r)
{
    v->io.inputs_are_optional = true;
    return synthesise_inputs(r->instance, &v->diagnostics) &&
           load_inputs(r->instance, r->block, &v->io, &v->diagnostics);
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

static bool profile_entry(struct invocation *v, const struct runnable *r)
{
    struct diagnostics *d = &v->diagnostics;
    struct run_profile profile = {0};
    struct output output;
    watch_for_crashes(r->instance, SYNTHETIC_INPUTS_HINT);
    bool ok = supply_inputs(v, r) &&
              make_profile(&v->pool, r->plan, r->instance, r->entry, v->iterations, d, &profile) &&
              open_output(&output, d, v->output);
    if (ok) {
        if (r->why_host && !d->is_quiet)
            fprintf(stderr, "profiled on the host (%s)\n", r->why_host);
        (v->format == FORMAT_JSON ? print_profile_json : print_profile)(&profile, output.stream);
        ok = finish_output(&output, d);
    }
    return ok;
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
