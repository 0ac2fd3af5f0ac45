/* What run, profile and tune begin with: from a plan or a graph to an instance. */
#include "compiler/base/files.h"
#include "compiler/base/status.h"
#include "compiler/commands/commands.h"

/* Building CUDA code takes seconds, which is wasted where it cannot run. */
void prepare_for_run(struct invocation *v)
{
    if (v->compile.targets.count == 0 && v->runtime.backend != GKRT_BACKEND_AUTO)
        POOL_PUSH(&v->pool, v->compile.targets,
                  v->runtime.backend == GKRT_BACKEND_CUDA ? "cuda" : "host");
    int gpus;
    if (v->compile.targets.count == 0 && gkrt_device_count(&gpus) != GKRT_OK)
        v->compile.why_no_gpu = pool_format(&v->pool, "%s", gkrt_last_error());
    EACH(assignment, v->io.outputs)
        POOL_PUSH(&v->pool, v->compile.outputs, value_of(*assignment));
    if (v->output)
        POOL_PUSH(&v->pool, v->compile.outputs, v->output);
    v->compile.purpose = FOR_RUN;
    if (!v->runtime.weights)
        v->runtime.weights = path_beside(&v->pool, v->input, "");
}

static bool needs_no_application(const gkrt_plan *plan, struct diagnostics *d)
{
    for (size_t i = 0; i < plan->functions.count; i++)
        if (plan->functions.at[i].call.image == GKP_NONE)
            return FAIL(d, NULL,
                        "the function '%s' is 'supplied', so only an application can run this plan",
                        gk_string(plan, plan->functions.at[i].call.symbol));
    return true;
}

static bool instantiate(struct invocation *v, struct runnable *r)
{
    const struct gkp_entry *entry;
    gkrt_instance_info info = {.size = sizeof info};
    if (!choose_scalars(r->plan, &v->io, &v->diagnostics))
        return false;
    lower_bounds(r->plan, &v->io, &v->runtime);
    if (gkrt_instance_create(r->plan, &v->runtime, &r->instance) != GKRT_OK ||
        gkrt_instance_describe(r->instance, &info) != GKRT_OK ||
        gk_find_entry(r->plan, r->instance->target, v->entry, &entry) != GKRT_OK)
        return report_runtime_error(&v->diagnostics);
    r->entry = gk_string(r->plan, entry->name);
    r->block = entry->block;
    if (info.backend == GKRT_BACKEND_HOST && v->runtime.backend == GKRT_BACKEND_AUTO)
        r->why_host = v->compile.why_no_gpu ? v->compile.why_no_gpu : info.reason;
    return true;
}

int with_runnable(struct invocation *v, bool (*use)(struct invocation *, const struct runnable *))
{
    bool is_plan = is_plan_file(v->input);
    if (is_plan && v->compiler_option)
        return usage_error(
            v, "--%s is for compiling a graph, but %s is a plan%s", v->compiler_option, v->input,
            strcmp(v->compiler_option, "target") ? "" : "; --backend chooses where it runs");
    if (!is_plan)
        prepare_for_run(v);
    struct runnable runnable = {
        .plan =
            is_plan ? open_plan(v, true) : compile_graph(v->input, &v->compile, &v->diagnostics)};
    bool ok = runnable.plan && needs_no_application(runnable.plan, &v->diagnostics) &&
              instantiate(v, &runnable) && use(v, &runnable);
    close_tensor_files(&v->io.files);
    gkrt_instance_destroy(runnable.instance);
    gkrt_plan_close(runnable.plan);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
