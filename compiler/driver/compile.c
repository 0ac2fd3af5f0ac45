#include "compiler/driver/compile.h"

#include <unistd.h>

#include "compiler/base/make_rules.h"
#include "compiler/passes/checks.h"
#include "compiler/passes/launches.h"
#include "compiler/toolchain/tools.h"

static bool run_elaboration(struct compilation *c)
{
    struct elaborate_options options = c->options->source;
    c->module.context = &c->context;
    options.skips_values = c->options->purpose == FOR_REPORT;
    if (!options.weights)
        options.weights = path_beside(&c->module.context->pool, c->path, "");
    bool ok = parse_root(&c->syntax, c->path) && elaborate(&c->syntax, &options, &c->module);
    const string_list *shards = &c->module.context->tensor_files.shards;
    APPEND(c->module.context->files_read, shards->items, shards->count);
    return ok;
}

static bool find_dependencies(struct compilation *c)
{
    drop_needless_preconditions(&c->module);
    hoist_preconditions(&c->module);
    sink_last_checks(&c->module);
    c->written.dependencies = NEW_ARRAY(struct dependencies, c->module.blocks.count);
    bool ok = analyse_module(&c->module, c->diagnostics, c->written.dependencies);
    if (ok && drop_checks_of_read_statuses(&c->module)) {
        for (size_t i = 0; i < c->module.blocks.count; i++)
            dependencies_free(&c->written.dependencies[i]);
        ok = analyse_module(&c->module, c->diagnostics, c->written.dependencies);
    }
    c->written.blocks = c->module.blocks;
    c->shown = &c->written;
    return ok;
}

static bool read_cost_profile(struct compilation *c)
{
    struct profile_file costs;
    if (!c->options->costs)
        return true;
    PUSH(c->module.context->files_read, c->options->costs);
    bool ok =
        read_profile_file(&c->module.context->pool, c->diagnostics, c->options->costs, &costs);
    const struct machine *target = NULL;
    for (size_t i = 0; i < target_count(c); i++)
        if (c->machines.items[i].backend == costs.backend)
            target = &c->machines.items[i];
    if (ok && target) {
        c->profile = NEW_ARRAY(struct cost_profile, 1);
        show_variant(c, costs.backend);
        ok = match_profile(&c->module, &costs,
                           goal_text(&c->module.context->pool, goal_on(c->options, target)),
                           c->diagnostics, c->profile);
    } else if (ok) {
        report_warning(c->diagnostics, costs.location,
                       "the profile is not used, since no target is %s; --target chooses one",
                       backend_names[costs.backend]);
    }
    profile_file_free(&costs);
    return ok;
}

static bool protect_inputs(struct compilation *c)
{
    EACH(output, c->options->outputs)
        EACH(input, c->module.context->files_read)
            if (is_same_file(*output, *input))
                return FAIL(c->diagnostics, NULL, "%s is an input, so it is not overwritten",
                            *output);
    return true;
}

static bool build_kernels(struct compilation *c)
{
    const char *keep = c->options->keep;
    if (keep && !keep_generated(&c->module, &c->generated, keep, c->diagnostics))
        return false;
    if (c->options->purpose == FOR_REPORT)
        return true;
    EACH(machine, c->machines)
        if (machine->backend != GKP_ABSTRACT &&
            !module_has_code(&c->module, code_kind_of(machine->backend), c->diagnostics))
            return false;
    struct workspace sources = {&c->module.context->pool, c->diagnostics, .folder = NULL};
    bool ok = (c->generated.kernels.count == 0 ||
               (open_workspace(&sources) &&
                write_generated(&c->module, &c->generated, sources.folder, c->diagnostics))) &&
              read_kernels(&c->context, &c->code_options, c->diagnostics, &c->code) &&
              build_images(&c->context, c->diagnostics, &c->code);
    close_workspace(&sources);
    return ok && protect_inputs(c);
}

static void take_advised_blocks(struct compilation *c)
{
    struct module *module = &c->module;
    size_t size = module->launches.count * sizeof(struct launch);
    if (!c->profile || c->profile->backend != GKP_CUDA || size == 0)
        return;
    if (!c->written_launches)
        c->written_launches = memcpy(allocate(size, 1), module->launches.items, size);
    memcpy(module->launches.items, c->written_launches, size);
    for (size_t b = 0; b < module->blocks.count; b++) {
        const uint32_t *call = c->profile->calls.of[b];
        EACH(op, module->blocks.items[b].ops) {
            uint32_t threads = c->profile->blocks[*call++];
            if (threads && op->kernel && op->launch != NONE &&
                block_is_open(module, &module->launches.items[op->launch]))
                set_block(module, &module->launches.items[op->launch], threads);
        }
    }
}

/* A report speaks of GPUs even before there is code for them, or nvcc to build it. */
static bool is_meant_for_gpus(const struct compilation *c)
{
    if (c->options->purpose != FOR_REPORT || c->options->targets.count > 0)
        return c->code_options.wanted[CUDA_CODE];
    return module_has_code(&c->module, CUDA_CODE, NULL) || !c->code_options.wanted[HOST_CODE];
}

static bool check_launches(struct compilation *c)
{
    if (!is_meant_for_gpus(c))
        return true;
    show_variant(c, GKP_CUDA);
    mark_host_driven(&c->module);
    take_advised_blocks(c);
    if (c->options->purpose != FOR_REPORT && !settle_launches(&c->module, &c->code, c->diagnostics))
        return false;
    bool ok = check_cache_settings(&c->module, &c->code, c->diagnostics);
    return check_launch_limits(&c->module, &c->code, &c->code_options.architectures,
                               c->diagnostics) &&
           ok;
}

static struct arrangement arrangement_of(struct compilation *c, const struct machine *machine)
{
    show_variant(c, machine->backend);
    return (struct arrangement){&c->module,     c->shown, c->options,
                                c->diagnostics, &c->code, .profile = c->profile};
}

static void *schedule_and_write(struct compilation *c, size_t *size)
{
    struct writer writer;
    bool ok = true;
    c->sources.count = 0;
    begin_plan(&writer, &c->module, &c->code);
    for (size_t i = 0; ok && i < target_count(c); i++) {
        struct arrangement arrangement = arrangement_of(c, &c->machines.items[i]);
        ok = arrange_target(&arrangement, c->machines.items[i], &writer, &c->sources);
    }
    void *bytes = finish_plan(&writer, size);
    if (ok)
        return bytes;
    free(bytes);
    return NULL;
}

/* What both a plan and a frontier begin with. */
static bool analyse(struct compilation *c)
{
    if (!run_elaboration(c) || !find_dependencies(c) || !choose_targets(c))
        return false;
    make_variants(c);
    return read_cost_profile(c) && protect_inputs(c) && choose_code(c);
}

void end_compilation(struct compilation *c)
{
    if (c->profile)
        cost_profile_free(c->profile);
    free(c->profile);
    free(c->written_launches);
    free(c->sources.items);
    if (c->shown)
        c->module.blocks = (block_list){0};
    variant_graph_free(&c->written);
    generated_free(&c->generated);
    for (size_t i = 0; i < COUNT_OF(c->variants); i++)
        variant_graph_free(&c->variants[i]);
    EACH(machine, c->machines)
        free(machine->architectures.items);
    free(c->machines.items);
    free(c->code_options.architectures.items);
    code_free(&c->code);
    module_free(&c->module);
    context_free(&c->context);
    syntax_free(&c->syntax);
}

bool begin_compilation(const char *path, const struct compile_options *options,
                       struct diagnostics *d, struct compilation *c)
{
    *c = (struct compilation){path, options, d, .syntax.diagnostics = d};
    return analyse(c) && build_kernels(c);
}

static gkrt_plan *adopt_and_verify(void *bytes, size_t size, struct diagnostics *d)
{
    gkrt_plan *plan;
    gkrt_status status = gk_plan_adopt(bytes, size, &plan);
    if (status == GKRT_OK)
        status = gkrt_plan_verify(plan);
    if (status == GKRT_OK)
        return plan;
    report_error(d, NULL, "%s%s",
                 status == GKRT_NO_MEMORY
                     ? ""
                     : "the plan fails its own verification, which is a fault in gkc: ",
                 gkrt_last_error());
    gkrt_plan_close(plan);
    return NULL;
}

gkrt_plan *make_plan(struct compilation *c)
{
    size_t size;
    void *bytes = check_launches(c) ? schedule_and_write(c, &size) : NULL;
    return bytes ? adopt_and_verify(bytes, size, c->diagnostics) : NULL;
}

/* The rule comes before the output, so that no new output ever has an old rule. */
static bool conclude(struct compilation *c)
{
    const struct compile_options *o = c->options;
    if (!warnings_may_pass(c->diagnostics))
        return false;
    string_list present = {0};
    EACH(path, c->module.context->files_read)
        if (o->depfile && access(*path, F_OK) == 0)
            PUSH(present, *path);
    bool ok = !o->depfile || write_rule(c->diagnostics, o->depfile, o->depfile_target, &present);
    free(present.items);
    return ok;
}

gkrt_plan *compile_graph(const char *path, const struct compile_options *options,
                         struct diagnostics *d)
{
    struct compilation c;
    size_t size;
    void *bytes = begin_compilation(path, options, d, &c) && check_launches(&c)
                      ? schedule_and_write(&c, &size)
                      : NULL;
    if (bytes && !conclude(&c)) {
        free(bytes);
        bytes = NULL;
    }
    /* The verifier needs as much memory again, so the graph goes first. */
    end_compilation(&c);
    return bytes ? adopt_and_verify(bytes, size, d) : NULL;
}

bool compile_frontier(const char *path, const struct compile_options *options, const char *entry,
                      struct diagnostics *d, struct frontier *frontier)
{
    struct compilation c = {path, options, d, .syntax.diagnostics = d};
    bool ok = analyse(&c) && check_launches(&c);
    if (ok) {
        struct arrangement arrangement = arrangement_of(&c, c.machines.items);
        ok = arrange_frontier(&arrangement, c.machines.items, entry, frontier) && conclude(&c);
    }
    end_compilation(&c);
    return ok;
}
