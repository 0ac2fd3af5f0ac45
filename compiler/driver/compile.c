#include "compiler/driver/compile.h"

#include <unistd.h>

#include "compiler/base/make_rules.h"
#include "compiler/base/memory_file.h"
#include "compiler/driver/passes.h"

bool begin_compilation(const char *path, const struct compile_options *options,
                       struct diagnostics *d, struct compilation *c)
{
    *c = (struct compilation){path, options, d, .syntax.diagnostics = d};
    return run_passes(c, passes->name, "survey-kernels");
}

/* Runs on from where `begin_compilation` has stopped. */
static bool resume(struct compilation *c, const char *last)
{
    return run_passes(c, find_pass("survey-kernels")[1].name, last);
}

/* Hands the plan over if all went well. */
static gkrt_plan *take_plan(struct compilation *c, bool ok)
{
    gkrt_plan *plan = c->plan;
    c->plan = NULL;
    if (!ok)
        gkrt_plan_close(plan);
    return ok ? plan : NULL;
}

gkrt_plan *make_plan(struct compilation *c, const struct module *lowered)
{
    struct target *t = c->targets.items;
    scheduler_free(&t->scheduler);
    module_free(&t->module);
    t->module = clone_module(lowered);
    c->facts |= HAS_DEPENDENCIES;
    return take_plan(c, resume(c, "verify"));
}

void end_compilation(struct compilation *c)
{
    EACH(t, c->targets) {
        if (t->profile)
            calls_free(&t->profile->calls);
        free(t->defaults);
        scheduler_free(&t->scheduler);
        module_free(&t->module);
    }
    memset(&c->targets, 0, sizeof c->targets);
    free(c->profile_rows.items);
    code_free(&c->code);
    module_free(&c->source);
    context_free(&c->context);
    syntax_free(&c->syntax);
}

/* The rule for Make is written before the output, so that no new output ever has an old rule. */
static bool conclude(struct compilation *c)
{
    const struct compile_options *o = c->options;
    if (!warnings_may_pass(c->diagnostics))
        return false;
    string_list present = {0};
    EACH(path, c->context.files_read)
        if (o->depfile && access(*path, F_OK) == 0)
            POOL_PUSH(&c->context.pool, present, *path);
    return !o->depfile || write_rule(c->diagnostics, o->depfile, o->depfile_target, &present);
}

static gkrt_plan *compile_once(const char *path, const struct compile_options *options,
                               struct diagnostics *d, bool *calls_prelude)
{
    struct compilation c;
    bool ok = begin_compilation(path, options, d, &c) && resume(&c, "emit") && conclude(&c);
    EACH(kernel, c.context.used_kernels)
        *calls_prelude |= (*kernel)->library && (*kernel)->library->is_in_prelude;
    /* The verifier needs only the plan, and much memory, so all else is freed first. */
    end_compilation(&c);
    return take_plan(&c, ok && run_passes(&c, "verify", "verify"));
}

/* A product that nobody asked a library for must not be why a plan exceeds its limit, so the second
 * attempt does without the library's workspace and copies. */
gkrt_plan *compile_graph(const char *path, const struct compile_options *options,
                         struct diagnostics *d)
{
    bool calls_prelude = false;
    if (!limits_memory(options) || options->source.no_blas || !d->stream)
        return compile_once(path, options, d, &calls_prelude);
    struct diagnostics before = *d;
    struct memory_file messages;
    d->stream = open_memory_file(&messages);
    gkrt_plan *plan = compile_once(path, options, d, &calls_prelude);
    char *text = close_memory_file(&messages);
    d->stream = before.stream;
    if (plan || !calls_prelude)
        fputs(text, d->stream);
    free(text);
    if (plan || !calls_prelude)
        return plan;
    *d = before;
    struct compile_options without = *options;
    without.source.no_blas = true;
    return compile_once(path, &without, d, &calls_prelude);
}

bool compile_frontier(const char *path, const struct compile_options *options, const char *entry,
                      struct diagnostics *d, struct frontier *frontier)
{
    struct compilation c;
    size_t block = 0;
    bool ok = begin_compilation(path, options, d, &c) && resume(&c, "offload");
    const struct target *t = c.targets.items;
    ok = ok && (!entry || find_entry(&t->module, entry, d, &block)) &&
         find_entry_frontier(&t->limiter, &t->module, (uint32_t)block, frontier) && conclude(&c);
    end_compilation(&c);
    return ok;
}
