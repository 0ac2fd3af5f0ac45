/* The pipeline. The table at the end is the order of the passes, and each function before it hands
 * a pass that needs more than a module the parts of the compilation that it works on. */
#include "compiler/driver/passes.h"
#include "compiler/emit/plan_writer.h"
#include "compiler/ir/dataflow.h"
#include "compiler/loop/fuse.h"
#include "compiler/loop/loops.h"
#include "compiler/passes/checks.h"
#include "compiler/passes/code_effects.h"
#include "compiler/passes/costs.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/dispatchers.h"
#include "compiler/passes/feeds.h"
#include "compiler/passes/launches.h"
#include "compiler/passes/placement.h"
#include "compiler/passes/trials.h"
#include "compiler/passes/workspaces.h"
#include "compiler/passes/zero_fills.h"
#include "compiler/toolchain/dispatchers.h"

static bool parse(struct compilation *c)
{
    return parse_root(&c->syntax, c->path);
}

static bool read_effects(struct compilation *c)
{
    return apply_code_effects(&c->source, &c->catalogue, c->diagnostics);
}

static bool check_source_reads(struct compilation *c)
{
    return check_reads(&c->source, c->diagnostics);
}

static bool dead_code(struct compilation *c)
{
    drop_dead_ops(&c->source, c->diagnostics);
    /* Only now is it known which statuses the graph really reads. */
    if (drop_checks_of_read_statuses(&c->source))
        drop_dead_ops(&c->source, c->diagnostics);
    number_kernels(&c->source);
    return true;
}

static bool wants_placing(const struct target *t)
{
    return t->machine.backend == GKP_CUDA && needs_placing(&t->module);
}

static bool fuse(struct target *t)
{
    struct compilation *c = t->compilation;
    if (has_expressions(&t->module)) {
        /* Within one GPU, a kernel moves data faster than a graph's copy, and can start early. */
        bool fuses = !c->options->no_fuse,
             has_one_gpu = t->machine.backend == GKP_CUDA && !wants_placing(t);
        fuse_module(&t->module, &t->machine, fuses, fuses && has_one_gpu);
        invalidate_analyses(&t->module);
    }
    t->module.level = FUSED_LEVEL;
    return true;
}

static struct loop_target loop_target_of(struct target *t)
{
    return (struct loop_target){&t->module, &t->machine,
                                MAX(goal_on(t->compilation->options, &t->machine).streams, 1)};
}

/* A twin lives throughout its loop, so it can cost memory. */
static bool double_buffer(struct target *t)
{
    const struct compile_options *options = t->compilation->options;
    struct goal goal = goal_on(options, &t->machine);
    if (!options->no_fuse && !wants_placing(t) && goal.objective != OBJECTIVE_MEMORY &&
        !limits_memory(options) && has_expressions(&t->module))
        double_buffer_loops(&t->module);
    return true;
}

static bool join(struct target *t)
{
    struct loop_target own = loop_target_of(t);
    if (has_expressions(&t->module))
        make_programs(&own, !t->compilation->options->no_fuse);
    return true;
}

static bool generalise(struct target *t)
{
    struct loop_target own = loop_target_of(t);
    generalise_programs(&own);
    return true;
}

#define LOOP_PASS(name, pass)                       \
    static bool name(struct target *t)              \
    {                                               \
        struct loop_target own = loop_target_of(t); \
        run_loop_pass(&own, pass);                  \
        return true;                                \
    }
LOOP_PASS(tile, tile_loops)
LOOP_PASS(map, map_loops)
LOOP_PASS(promote, promote_operands)
LOOP_PASS(vectorise, vectorise_loops)

static bool lower(struct target *t)
{
    if (has_expressions(&t->module)) {
        generate_kernels(&t->module, &t->compilation->generated);
        number_kernels(&t->module);
    }
    t->module.level = LOWERED_LEVEL;
    return true;
}

static bool size_workspaces(struct target *t)
{
    size_host_workspaces(&t->module, t->machine.backend == GKP_HOST);
    return true;
}

static bool place(struct target *t)
{
    if (wants_placing(t))
        place_module(&t->module);
    return check_global_places(&t->module, t->compilation->diagnostics);
}

static bool read_profile(struct compilation *c)
{
    if (!c->options->costs)
        return true;
    PUSH(c->context.files_read, c->options->costs);
    struct profile_file file;
    bool ok = read_profile_file(&c->context.pool, c->diagnostics, c->options->costs, &file);
    struct target *t = NULL;
    EACH(other, c->targets)
        t = other->machine.backend == file.backend ? other : t;
    if (ok && t) {
        t->profile = POOL_NEW(&c->context.pool, struct cost_profile);
        ok = match_profile(&t->module, &file,
                           goal_text(&c->context.pool, goal_on(c->options, &t->machine)),
                           c->diagnostics, t->profile);
        set_profile_rows(&t->module, t->profile);
    } else if (ok) {
        report_warning(c->diagnostics, file.location,
                       "the profile is not used, since no target is %s; --target chooses one",
                       backend_names[file.backend]);
    }
    return ok;
}

static bool survey_kernels(struct compilation *c)
{
    if (!c->options->no_merge)
        survey_members(&c->context, &c->code);
    return true;
}

static bool complete_launches(struct target *t)
{
    struct compilation *c = t->compilation;
    if (t->machine.backend != GKP_CUDA)
        return true;
    if (t->profile)
        apply_tuned_blocks(&t->module, t->profile);
    return c->code.kernels.count == 0 || apply_launch_bounds(&t->module, &c->code, c->diagnostics);
}

static bool drive_loops(struct target *t)
{
    if (t->machine.backend != GKP_CUDA)
        return true;
    bool has_staged = mark_host_driven(&t->module, &t->compilation->code);
    if (add_index_checks(&t->module) || has_staged) {
        invalidate_analyses(&t->module);
        find_dependencies(&t->module);
    }
    return true;
}

static bool check_launches(struct target *t)
{
    struct compilation *c = t->compilation;
    if (!t->checks_launches)
        return true;
    bool ok = check_cache_settings(&t->module, &c->code, c->diagnostics);
    return check_launch_limits(&t->module, &c->code, &c->code_options.architectures,
                               c->diagnostics) &&
           ok;
}

static bool costs(struct target *t)
{
    free(t->defaults);
    t->defaults = evaluate_defaults(&t->module);
    if (t->machine.backend == GKP_CUDA)
        estimate_costs(&t->module, &t->compilation->code, &t->machine, t->defaults);
    return true;
}

static bool trials(struct target *t)
{
    struct compilation *c = t->compilation;
    return t->machine.backend != GKP_CUDA ||
           try_calls(&t->module, &c->code, &t->machine, t->defaults, c->diagnostics);
}

static bool offload_tensors(struct target *t)
{
    struct compilation *c = t->compilation;
    const struct compile_options *o = c->options;
    struct schedule_request request = {&t->machine,    goal_on(o, &t->machine),
                                       o->alignment,   o->effort,
                                       o->dependent,   &c->code,
                                       t->profile,     t->defaults,
                                       c->diagnostics, .merges = !o->no_merge};
    t->limiter = new_limiter(&t->module, &request, o->limits);
    offload(&t->limiter, &t->module);
    return true;
}

static bool schedule(struct target *t)
{
    t->scheduler = schedule_entries(&t->limiter, &t->module);
    return !t->scheduler.has_failed;
}

static bool rematerialise(struct target *t)
{
    uint32_t too_large = fit_memory(&t->limiter, &t->module, &t->scheduler);
    if (too_large != NONE && !t->scheduler.has_failed)
        report_shortfall(&t->limiter, &t->scheduler, too_large);
    return too_large == NONE;
}

static bool spare_memory(struct target *t)
{
    use_spare_memory(&t->scheduler);
    return true;
}

static bool dependent_launch(struct target *t)
{
    for (size_t i = 0; i < t->module.blocks.count; i++) {
        struct scheduled_block *made = &t->scheduler.blocks[i];
        made->priorities = choose_priorities(&t->module.blocks.items[i], &made->input.problem);
        choose_releases(&t->scheduler, i);
    }
    return true;
}

static bool write_feeds(struct compilation *c)
{
    c->context.words.count = 0;
    EACH(t, c->targets)
        if (c->options->purpose != FOR_REPORT && t->machine.backend == GKP_CUDA)
            add_feeds(&t->module, &c->code);
    return true;
}

static bool write_dispatchers(struct compilation *c)
{
    c->code.dispatchers.count = c->code.merged_images.count = 0;
    EACH(t, c->targets)
        if (c->options->purpose != FOR_REPORT)
            add_dispatchers(&t->scheduler, &c->code);
    return true;
}

/* It also frees what only the search needed, before the next target takes as much again. */
static bool size_frames(struct target *t)
{
    drop_search_data(&t->scheduler);
    invalidate_analyses(&t->module);
    apply_frame_sizes(&t->module, t->scheduler.frames);
    return true;
}

static void list_profile_rows(const struct target *t, index_list *rows)
{
    rows->count = 0;
    for (size_t i = 0; i < t->module.blocks.count; i++) {
        const struct block *block = &t->module.blocks.items[i];
        for (size_t position = 0; position < block->ops.count; position++)
            PUSH(*rows,
                 block->ops.items[t->scheduler.blocks[i].schedule.order[position]].profile_row);
    }
}

/* A plan that gkc has just made fails only for want of memory, or by a fault in gkc. */
static bool is_accepted(gkrt_status status, struct diagnostics *d)
{
    return status == GKRT_OK ||
           FAIL(d, NULL, "%s%s",
                status == GKRT_NO_MEMORY
                    ? ""
                    : "the plan fails its own verification, which is a fault in gkc: ",
                gkrt_last_error());
}

static bool emit(struct compilation *c)
{
    struct writer writer;
    bool has_code = c->options->purpose != FOR_REPORT;
    begin_plan(&writer, &c->targets.items->module, has_code ? &c->code : &(struct code){0});
    EACH(t, c->targets) {
        if (c->options->purpose == FOR_TUNING)
            list_profile_rows(t, &c->profile_rows);
        add_target(&writer, &t->module, &t->scheduler,
                   has_code ? t->machine.backend : GKP_ABSTRACT);
        scheduler_free(&t->scheduler);
    }
    size_t size;
    void *bytes = finish_plan(&writer, &size);
    return is_accepted(gk_plan_adopt(bytes, size, &c->plan), c->diagnostics);
}

static bool verify(struct compilation *c)
{
    return is_accepted(gkrt_plan_verify(c->plan), c->diagnostics);
}

const struct pass passes[] = {
    {"parse", ON_SYNTAX, .run = parse, .gives = HAS_SYNTAX},
    {"elaborate", ON_MODULE, .run = elaborate_source, .needs = HAS_SYNTAX, .gives = HAS_MODULE},
    {"read-effects", ON_MODULE, .run = read_effects, .needs = HAS_MODULE},
    {"zero-fills", ON_MODULE, .on_module = add_zero_fills, .needs = HAS_MODULE},

    /* The checks that gkc adds are tidied first, so that what only they needed is then dead. */
    {"drop-checks", ON_MODULE, .on_module = drop_redundant_preconditions, .needs = HAS_MODULE},
    {"hoist-checks", ON_MODULE, .on_module = hoist_preconditions, .needs = HAS_MODULE},
    {"sink-checks", ON_MODULE, .on_module = sink_last_checks, .needs = HAS_MODULE},

    /* These come before fusion, so that messages speak of the ops as they were written. */
    {"dataflow", ON_MODULE, .on_module = analyse_dataflow, .needs = HAS_MODULE,
     .gives = HAS_DATAFLOW},
    {"check-reads", ON_MODULE, .run = check_source_reads, .needs = HAS_DATAFLOW},
    {"dead-code", ON_MODULE, .run = dead_code, .needs = HAS_DATAFLOW, .gives = HAS_LIVE_OPS},
    {"dependencies", ON_MODULE, .on_module = find_dependencies, .needs = HAS_DATAFLOW,
     .gives = HAS_DEPENDENCIES, .breaks = HAS_DATAFLOW},

    /* Dead ops need no code, so they have no say in the choice of targets. */
    {"targets", ON_MODULE, .run = choose_targets, .needs = HAS_LIVE_OPS, .gives = HAS_TARGETS},
    {"workspaces", ON_MODULE, .each_target = size_workspaces, .needs = HAS_TARGETS},
    {"fuse", ON_MODULE, .each_target = fuse, .needs = HAS_TARGETS | HAS_DEPENDENCIES,
     .breaks = HAS_DEPENDENCIES},
    {"double-buffer", ON_MODULE, .each_target = double_buffer, .needs = HAS_TARGETS},
    {"join", ON_MODULE, .each_target = join, .needs = HAS_TARGETS, .breaks = HAS_DEPENDENCIES},
    {"generalise", ON_MODULE, .each_target = generalise, .needs = HAS_TARGETS},
    {"tile", ON_MODULE, .each_target = tile, .needs = HAS_TARGETS},
    {"map", ON_MODULE, .each_target = map, .needs = HAS_TARGETS},
    {"promote", ON_MODULE, .each_target = promote, .needs = HAS_TARGETS},
    {"vectorise", ON_MODULE, .each_target = vectorise, .needs = HAS_TARGETS},
    {"lower", ON_MODULE, .each_target = lower, .needs = HAS_TARGETS, .gives = HAS_KERNEL_CALLS,
     .breaks = HAS_DEPENDENCIES},
    {"place", ON_MODULE, .each_target = place, .needs = HAS_KERNEL_CALLS, .gives = HAS_PLACES,
     .breaks = HAS_DEPENDENCIES},
    {"dead-copies", ON_MODULE, .on_module = drop_dead_copies, .needs = HAS_PLACES,
     .breaks = HAS_DEPENDENCIES},
    {"update-dependencies", ON_MODULE, .on_module = find_dependencies, .needs = HAS_TARGETS,
     .gives = HAS_DEPENDENCIES},

    /* A profile knows calls by their launches as written, so it is matched before those change. */
    {"read-profile", ON_MODULE, .run = read_profile, .needs = HAS_PLACES},

    /* It reads generated kernels too. What the real code declares shapes the schedule. */
    {"read-kernels", ON_CODE, .run = read_libraries, .needs = HAS_KERNEL_CALLS,
     .gives = HAS_KERNEL_FACTS},
    {"survey-kernels", ON_CODE, .run = survey_kernels, .needs = HAS_KERNEL_FACTS},
    {"launches", ON_MODULE, .each_target = complete_launches,
     .needs = HAS_KERNEL_FACTS | HAS_PLACES, .gives = HAS_LAUNCHES},
    {"check-launches", ON_MODULE, .each_target = check_launches, .needs = HAS_LAUNCHES},
    {"drive-loops", ON_MODULE, .each_target = drive_loops, .needs = HAS_LAUNCHES},
    {"costs", ON_MODULE, .each_target = costs, .needs = HAS_LAUNCHES},
    {"try-calls", ON_MODULE, .each_target = trials, .needs = HAS_LAUNCHES},

    /* A memory limit is met by a loop around the scheduler: see passes/memory_limit.h. */
    {"offload", ON_MODULE, .each_target = offload_tensors, .needs = HAS_LAUNCHES | HAS_DEPENDENCIES,
     .gives = HAS_LIMITER},
    {"schedule", ON_SCHEDULE, .each_target = schedule, .needs = HAS_LIMITER | HAS_DEPENDENCIES,
     .gives = HAS_SCHEDULE},
    {"rematerialise", ON_SCHEDULE, .each_target = rematerialise, .needs = HAS_SCHEDULE},
    {"spare-memory", ON_SCHEDULE, .each_target = spare_memory, .needs = HAS_SCHEDULE},
    {"dependent-launch", ON_SCHEDULE, .each_target = dependent_launch, .needs = HAS_SCHEDULE,
     .gives = HAS_FINAL_SCHEDULE},
    {"size-frames", ON_MODULE, .each_target = size_frames, .needs = HAS_FINAL_SCHEDULE,
     .breaks = HAS_DEPENDENCIES},

    /* Code is built last, so that a pass may still add or rewrite a kernel after scheduling. */
    {"feeds", ON_CODE, .run = write_feeds, .needs = HAS_FINAL_SCHEDULE},
    {"dispatchers", ON_CODE, .run = write_dispatchers, .needs = HAS_FINAL_SCHEDULE},
    {"build-code", ON_CODE, .run = build_libraries, .needs = HAS_KERNEL_FACTS, .gives = HAS_IMAGES},
    {"emit", ON_PLAN, .run = emit, .needs = HAS_FINAL_SCHEDULE | HAS_IMAGES, .gives = HAS_PLAN},
    {"verify", ON_PLAN, .run = verify, .needs = HAS_PLAN},
    {0}};
