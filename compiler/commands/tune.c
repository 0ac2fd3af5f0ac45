/* gkc tune: measures a graph on the device at hand, and writes a profile for --costs. */
#include <unistd.h>

#include "compiler/base/files.h"
#include "compiler/commands/commands.h"
#include "compiler/commands/tune_trial.h"

/* The plans run only here, so code for other GPUs would be built in vain. */
static void choose_architecture(struct invocation *v)
{
    gkrt_device_info device = {.size = sizeof device};
    if (v->compile.architectures.count == 0 && v->runtime.backend != GKRT_BACKEND_HOST &&
        gkrt_device_describe((int)v->runtime.device, &device) == GKRT_OK &&
        device.backend == GKRT_BACKEND_CUDA)
        v->compile.gpu_at_hand = (uint32_t)device.architecture;
}

static bool choose_backend(struct invocation *v, struct compilation *c)
{
    enum gkp_backend backend = c->targets.items->machine.backend;
    gkrt_backend wanted = backend == GKP_CUDA ? GKRT_BACKEND_CUDA : GKRT_BACKEND_HOST;
    if (backend == GKP_ABSTRACT)
        return FAIL(&v->diagnostics, NULL, "an abstract target has no code to measure");
    if (v->runtime.backend != GKRT_BACKEND_AUTO && v->runtime.backend != wanted)
        return FAIL(&v->diagnostics, NULL, "--backend is %s, but the target's is %s",
                    backend_words[v->runtime.backend], backend_names[backend]);
    v->runtime.backend = wanted;
    return true;
}

static void print_outcome(const struct invocation *v, const struct profile_file *costs)
{
    fprintf(stderr, "tuned on %s", costs->backend == GKP_CUDA ? costs->device : "the host");
    if (costs->backend == GKP_HOST && v->compile.why_no_gpu)
        fprintf(stderr, " (%s)", v->compile.why_no_gpu);
    fputc('\n', stderr);
    EACH(entry, costs->entries)
        fprintf(stderr, "entry %s: %s, from %s untuned; predicted %s; arena %s\n", entry->name,
                time_text(entry->measured).text, time_text(entry->untuned).text,
                time_text(entry->predicted).text, size_text(entry->arena).text);
}

int command_tune(struct invocation *v)
{
    struct diagnostics *d = &v->diagnostics;
    if (v->compile.targets.count > 1)
        return usage_error(v, "'gkc tune' measures one target at a time");
    if (is_plan_file(v->input)) {
        report_error(d, NULL, "%s is a plan, and 'gkc tune' needs its graph", v->input);
        return EXIT_FAILURE;
    }
    struct output output;
    prepare_for_run(v);
    v->compile.purpose = FOR_TUNING;
    choose_architecture(v);
    v->io.inputs_are_optional = true;
    struct testbed bed = {&v->runtime, &v->io, .iterations = v->iterations};
    struct compilation c;
    struct profile_file costs;
    FILE *progress = v->verbose || (isatty(STDERR_FILENO) && !d->is_quiet) ? stderr : NULL;
    bool ok = begin_compilation(v->input, &v->compile, d, &c) && choose_backend(v, &c) &&
              tune_graph(&c, &bed, v->entry, progress, &costs) && warnings_may_pass(d) &&
              open_output(&output, d, v->output);
    if (ok) {
        write_profile_file(&costs, output.stream);
        ok = finish_output(&output, d);
        if (!d->is_quiet)
            print_outcome(v, &costs);
    }
    end_compilation(&c);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
