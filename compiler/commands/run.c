/* gkc run: loads or compiles a plan, feeds it from files, and replays it. */
#include <inttypes.h>

#include "compiler/base/interrupts.h"
#include "compiler/commands/commands.h"
#include "runtime/system.h"

static bool run_once(struct invocation *v, const struct runnable *r)
{
    const struct batch *batch = &v->io.batch;
    if (v->check)
        return run_checked(r->instance, r->entry, &v->diagnostics);
    if (v->hash)
        return run_hashed(r->instance, r->entry, r->block, stdout, &v->diagnostics) &&
               flush_standard_output(&v->diagnostics);
    return (batch->count ? run_batch(r->instance, r->entry, batch)
                         : gkrt_run(r->instance, r->entry)) == GKRT_OK ||
           report_failed_run(r->instance->plan, &v->diagnostics);
}

/* gkc catches the signals of failed writes, such as SIGPIPE. A kernel may ignore what its write
 * returns, so the failure is reported here. */
static bool kernels_could_write(struct invocation *v)
{
    int error = take_write_error();
    return !error ||
           FAIL(&v->diagnostics, NULL, "a write failed during the run: %s", strerror(error));
}

static bool replay(struct invocation *v, const struct runnable *r)
{
    gkrt_instance_info info = {.size = sizeof info};
    gkrt_instance_describe(r->instance, &info);
    watch_for_crashes(r->instance, v->check ? "" : "; --check may say why");
    double start = gk_now();
    take_write_error(); /* forget any failed write to the cache */
    for (uint64_t i = 0; i < v->repeat; i++) {
        if (run_once(v, r) && kernels_could_write(v))
            continue;
        if (v->repeat > 1)
            fprintf(stderr, "gkc: note: in run %" PRIu64 " of %" PRIu64 "\n", i + 1, v->repeat);
        return false;
    }
    uint64_t each =
        to_picoseconds(gk_now() - start) / MAX(v->repeat, 1) / MAX(v->io.batch.count, 1);
    if (v->diagnostics.is_quiet)
        return true;
    if (v->check)
        fprintf(stderr, "checked %s on %s: no kernel was seen to break its declaration%s", r->entry,
                info.device_name,
                has_untested_ops(r->instance->plan)
                    ? ", but those with overlapping arguments cannot be tested"
                    : "");
    else if (v->hash)
        fprintf(stderr, "ran %s on %s, one op at a time", r->entry, info.device_name);
    else
        fprintf(stderr, "ran %s on %s, %s: %s a %s", r->entry, info.device_name,
                replay_phrases[info.replay], time_text(each).text,
                v->io.batch.count ? "frame" : "run");
    if (r->why_host)
        fprintf(stderr, " (%s)", r->why_host);
    fputc('\n', stderr);
    return true;
}

static bool run_entry(struct invocation *v, const struct runnable *r)
{
    struct diagnostics *d = &v->diagnostics;
    bool ok = load_inputs(r->instance, r->block, &v->io, d) && replay(v, r) &&
              (!v->hash || print_tensor_hashes(r->instance, stdout, d)) &&
              (v->io.outputs.count
                   ? save_outputs(r->instance, &v->io, d)
                   : v->hash || print_outputs(r->instance, r->block, &v->io, stdout, d)) &&
              flush_standard_output(d);
    close_batch(r->plan, &v->io.batch);
    return ok;
}

int command_run(struct invocation *v)
{
    return with_runnable(v, run_entry);
}
