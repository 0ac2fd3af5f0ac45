/* Measures a graph's calls, and then races candidate plans for each entry. One choice is varied at
 * a time, and a change stays if its plan beats the best so far. */
#include "compiler/commands/tune_trial.h"

#include <math.h>

#include "compiler/base/memory_file.h"
#include "compiler/passes/launches.h"
#include "runtime/plan/timeline.h"

static const uint32_t block_sizes[] = {64, 128, 512, 1024}, rooms[] = {2, 4, 8};
/* What a candidate must gain: over noise, for each doubling of the arena, and for another block. */
static const double least_gain = 1.005, gain_for_doubling = 1.02, gain_for_block = 1.03;

struct tuner {
    struct compilation *compilation;
    struct cost_profile *profile;
    struct testbed *bed;
    struct diagnostics *diagnostics;
    FILE *progress;
    struct pool *pool;         /* the compilation's */
    struct memory_file unread; /* a candidate's errors, which are no fault of the user's */
    struct module module;      /* each candidate is made from a clone of it */
    bool *is_settled;          /* by call: an earlier entry has timed it */
    size_t block;              /* the entry at hand */
    struct trial best;
    index_list untuned_rows;
    bool repeats; /* its runs leave the same bits each time */
};

static const struct block *entry_of(const struct tuner *t)
{
    return &t->module.blocks.items[t->block];
}

/* Gives the entry's own calls the median of their ops' times. */
static bool time_calls(struct tuner *t, struct trial *trial, const index_list *rows,
                       struct diagnostics *d, uint64_t *costs)
{
    const gkrt_plan *plan = trial->plan;
    size_t count = plan->ops.count, call_count = t->profile->calls.distinct.count;
    double *times = time_each_op(t->bed, trial, (uint32_t)t->block, d);
    if (!times)
        return false;
    pair_list pairs = {0};
    for (size_t block = 0; block < plan->blocks.count; block++)
        for (uint32_t op = plan->blocks.at[block].ops.first;
             op < gk_end(plan->blocks.at[block].ops); op++)
            if (times[op] >= 0 && !gk_is_control(plan->ops.at[op].tag) && rows->items[op])
                PUSH(pairs, (struct pair){rows->items[op] - 1, op});
    struct csr ops = csr_from_pairs(&pairs, (uint32_t)call_count, (uint32_t)count);
    double *samples = NEW_ARRAY(double, count);
    for (uint32_t call = 0; call < call_count; call++) {
        size_t taken = 0;
        EACH_IN_ROW(op, ops, call)
            samples[taken++] = times[*op];
        /* A profile holds whole nanoseconds. */
        if (taken > 0 && !t->is_settled[call])
            costs[call] = 1000 * (uint64_t)MAX(median_of(samples, taken) * 1000 + 0.5, 1);
    }
    free(samples);
    csr_free(&ops);
    free(pairs.items);
    free(times);
    return true;
}

static gkrt_plan *make_candidate(struct tuner *t, struct diagnostics *d)
{
    t->compilation->diagnostics = d;
    gkrt_plan *plan = make_plan(t->compilation, &t->module);
    t->compilation->diagnostics = t->diagnostics;
    return plan;
}

static bool open_candidate(struct tuner *t, gkrt_plan *plan, struct diagnostics *d,
                           struct trial *trial)
{
    return open_trial(t->bed, plan, entry_of(t)->name, &t->best, d, trial);
}

static bool is_better(const struct tuner *t, const struct trial *new)
{
    const struct goal *goal = &t->compilation->options->goal;
    double gain = t->best.time / MAX(new->time, 1e-3);
    double growth = (double)MAX(new->arena, 1) / (double)MAX(t->best.arena, 1);
    if (goal->objective == OBJECTIVE_MEMORY)
        return growth < 1 || (growth == 1 && gain > least_gain);
    if (goal->objective == OBJECTIVE_BALANCED)
        return gain > least_gain * growth;
    return gain > least_gain *
                      (goal->memory_limit == UNLIMITED ? pow(gain_for_doubling, log2(growth)) : 1);
}

#define SAME_SECTION(a, b, name)           \
    ((a)->name.count == (b)->name.count && \
     memcmp((a)->name.at, (b)->name.at, (a)->name.count * sizeof *(a)->name.at) == 0)

static bool is_same_plan(const gkrt_plan *a, const gkrt_plan *b)
{
    return SAME_SECTION(a, b, ops) && SAME_SECTION(a, b, waits) && SAME_SECTION(a, b, launches) &&
           SAME_SECTION(a, b, buffers) && SAME_SECTION(a, b, merges);
}

enum verdict { FAR_WORSE, NO_BETTER, BETTER };

/* Tries the profile as it stands. */
static enum verdict judge(struct tuner *t, const char *what)
{
    struct diagnostics *d = &(struct diagnostics){.stream = t->unread.stream};
    struct trial trial = {.plan = make_candidate(t, d)};
    enum verdict verdict = NO_BETTER;
    if (!trial.plan || is_same_plan(trial.plan, t->best.plan)) {
        /* There is nothing to time. */
    } else if (!open_candidate(t, trial.plan, d, &trial) || !race(t->bed, &t->best, &trial, d)) {
        if (t->progress)
            fprintf(t->progress, "  %-24s does not run: %s\n", what, gkrt_last_error());
    } else if (t->repeats && trial.results != t->best.results) {
        report_warning(t->diagnostics, NULL,
                       "entry '%s' gives other results with %s, which is therefore not used; "
                       "'gkc run --check' may find the kernel at fault",
                       trial.entry, what);
    } else {
        verdict = is_better(t, &trial)              ? BETTER
                  : trial.time > 1.2 * t->best.time ? FAR_WORSE
                                                    : NO_BETTER;
        if (t->progress)
            fprintf(t->progress, "  %-24s %10.1f us against %.1f, arena %s%s\n", what, trial.time,
                    t->best.time, size_text(trial.arena).text, verdict == BETTER ? ": kept" : "");
    }
    close_trial(verdict == BETTER ? &t->best : &trial);
    if (verdict == BETTER)
        t->best = trial;
    return verdict;
}

static enum verdict try_choices(struct tuner *t, struct entry_tuning choices, const char *what)
{
    struct entry_tuning *entry = &t->profile->entries[t->block], kept = *entry;
    *entry = choices;
    enum verdict verdict = judge(t, what);
    if (verdict != BETTER)
        *entry = kept;
    return verdict;
}

static void tune_merging(struct tuner *t)
{
    struct entry_tuning choices = t->profile->entries[t->block];
    choices.avoids_merging = true;
    if (t->best.plan->merges.count > 0)
        try_choices(t, choices, "no merged launches");
}

static void tune_streams(struct tuner *t)
{
    struct compilation *c = t->compilation;
    for (uint32_t streams = goal_on(c->options, &c->targets.items->machine).streams; streams > 0;
         streams /= 2) {
        struct entry_tuning choices = t->profile->entries[t->block];
        choices.tuned.streams = streams;
        const char *what = pool_format(t->pool, "%u stream%s", streams, plural(streams));
        if (try_choices(t, choices, what) == FAR_WORSE &&
            c->options->goal.objective == OBJECTIVE_LATENCY && t->profile->backend == GKP_CUDA)
            break;
    }
}

static void tune_room(struct tuner *t)
{
    struct compilation *c = t->compilation;
    for (size_t i = 0; c->options->goal.objective == OBJECTIVE_LATENCY && i < COUNT_OF(rooms);
         i++) {
        struct entry_tuning choices = t->profile->entries[t->block];
        choices.tuned.arena_factor = rooms[i];
        try_choices(t, choices, pool_format(t->pool, "room for %u arenas", rooms[i]));
    }
}

static void tune_releases(struct tuner *t)
{
    struct compilation *c = t->compilation;
    if (t->profile->backend != GKP_CUDA || c->options->dependent != DEPENDENT_AUTO)
        return;
    for (int policy = DEPENDENT_AUTO + 1; dependent_policy_names[policy]; policy++) {
        struct entry_tuning choices = t->profile->entries[t->block];
        choices.dependent = (enum dependent_policy)policy;
        try_choices(t, choices,
                    pool_format(t->pool, "dependent launch %s", dependent_policy_names[policy]));
    }
}

static uint64_t predicted_time(const struct tuner *t, gkrt_plan *plan)
{
    const struct gk_timeline *timeline;
    if (gk_find_timeline(plan, (uint32_t)t->block, &timeline) != GKRT_OK)
        out_of_memory();
    return timeline->total_cost;
}

/* What a dependent launch saves depends on the kernels, and ops timed alone do not show it. So the
 * machine's figure is scaled by the real gain over the predicted one, where that is a tenth of the
 * run or more; less would be lost in the noise. */
static bool measure_dependent_saving(struct tuner *t)
{
    struct compilation *c = t->compilation;
    struct entry_tuning *entry = &t->profile->entries[t->block];
    const struct machine *machine = &c->targets.items->machine;
    if (t->profile->backend != GKP_CUDA || c->options->dependent != DEPENDENT_AUTO)
        return true;
    struct diagnostics *d = &(struct diagnostics){.stream = t->unread.stream};
    entry->dependent = DEPENDENT_OFF;
    struct trial plain = {.plan = make_candidate(t, d)};
    entry->dependent = DEPENDENT_AUTO;
    double with = (double)predicted_time(t, t->best.plan);
    double gain = plain.plan ? (double)predicted_time(t, plain.plan) - with : 0;
    if (gain > with / 10 && open_candidate(t, plain.plan, d, &plain) &&
        race(t->bed, &t->best, &plain, d)) {
        double saving = (double)(machine->launch - machine->dependent_launch) * 1e6 *
                        (plain.time - t->best.time) / gain;
        entry->dependent_saving = 1000 * (uint64_t)MAX(saving / 1000 + 0.5, 1);
    }
    close_trial(&plain);
    if (!entry->dependent_saving)
        return true;
    close_trial(&t->best);
    return open_trial(t->bed, make_plan(c, &t->module), entry_of(t)->name, NULL, t->diagnostics,
                      &t->best);
}

static bool may_take_block(const struct tuner *t, uint32_t call, uint32_t threads)
{
    const struct compilation *c = t->compilation;
    const struct op *op = t->profile->calls.distinct.items[call].first;
    const struct kernel_code *code = op->launch != NONE ? cuda_code_of(&c->code, op->kernel) : NULL;
    return code && op->kernel->takes_any_block && !t->is_settled[call] &&
           t->profile->costs[call] != NO_COST &&
           thread_block_is_free(&t->module, op_launch(&t->module, op)) && !code->bounds.block[0] &&
           (!code->bounds.most_threads || code->bounds.most_threads >= threads);
}

struct sizing {
    uint64_t *costs;
    uint32_t *blocks;
};

static struct sizing copy_sizing(struct pool *pool, const struct tuner *t)
{
    size_t count = t->profile->calls.distinct.count;
    struct sizing s = {POOL_ARRAY(pool, uint64_t, count), POOL_ARRAY(pool, uint32_t, count)};
    memcpy(s.costs, t->profile->costs, count * sizeof *s.costs);
    memcpy(s.blocks, t->profile->blocks, count * sizeof *s.blocks);
    return s;
}

/* Exchanges the sizing's values with the profile's. */
static void swap_sizing(struct tuner *t, struct sizing *s)
{
    for (size_t call = 0; call < t->profile->calls.distinct.count; call++) {
        uint64_t cost = t->profile->costs[call];
        uint32_t block = t->profile->blocks[call];
        t->profile->costs[call] = s->costs[call];
        t->profile->blocks[call] = s->blocks[call];
        s->costs[call] = cost;
        s->blocks[call] = block;
    }
}

/* Gives every call that allows it this block, and times those calls. */
static bool size_evenly(struct tuner *t, uint32_t threads, struct sizing *s)
{
    size_t count = t->profile->calls.distinct.count, sized = 0;
    for (uint32_t call = 0; call < count; call++)
        if (may_take_block(t, call, threads)) {
            s->blocks[call] = threads;
            sized++;
        }
    if (sized == 0)
        return false;
    struct diagnostics *d = &(struct diagnostics){.stream = t->unread.stream};
    struct trial trial;
    uint64_t *costs = NEW_ARRAY(uint64_t, count);
    swap_sizing(t, s);
    bool timed = open_candidate(t, make_candidate(t, d), d, &trial) &&
                 trial.results == t->best.results &&
                 time_calls(t, &trial, &t->compilation->profile_rows, d, costs);
    swap_sizing(t, s);
    for (uint32_t call = 0; timed && call < count; call++)
        if (may_take_block(t, call, threads))
            s->costs[call] = costs[call];
    free(costs);
    close_trial(&trial);
    return timed;
}

static void try_sizing(struct tuner *t, struct sizing *s, const char *what)
{
    swap_sizing(t, s);
    if (judge(t, what) != BETTER)
        swap_sizing(t, s);
}

/* What is fastest alone may not be in company, so each even choice is raced as well. Another block
 * can change a kernel's results, and that shows only if they repeat. */
static void tune_blocks(struct tuner *t)
{
    if (t->profile->backend != GKP_CUDA || !t->repeats)
        return;
    struct pool pool = {0};
    struct sizing mixed = copy_sizing(&pool, t), even[COUNT_OF(block_sizes)];
    bool timed[COUNT_OF(block_sizes)];
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) {
        even[i] = copy_sizing(&pool, t);
        timed[i] = size_evenly(t, block_sizes[i], &even[i]);
        for (size_t call = 0; timed[i] && call < t->profile->calls.distinct.count; call++)
            if ((double)even[i].costs[call] * (mixed.blocks[call] ? 1 : gain_for_block) <
                (double)mixed.costs[call]) {
                mixed.costs[call] = even[i].costs[call];
                mixed.blocks[call] = even[i].blocks[call];
            }
    }
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(block_sizes); i++) {
        if (timed[i])
            try_sizing(t, &even[i], pool_format(t->pool, "blocks of %u", block_sizes[i]));
        any |= timed[i];
    }
    if (any)
        try_sizing(t, &mixed, "each call's best block");
    pool_free(&pool);
}

static bool record_entry(struct tuner *t, gkrt_plan *untuned_plan, struct profile_file *costs)
{
    struct trial untuned;
    bool ok = open_candidate(t, untuned_plan, t->diagnostics, &untuned) &&
              race(t->bed, &t->best, &untuned, t->diagnostics);
    if (ok)
        POOL_PUSH(t->pool, costs->entries,
                  (struct entry_choice){.name = entry_of(t)->name,
                                        .hash = t->profile->calls.entry_hashes[t->block],
                                        .tuning = t->profile->entries[t->block],
                                        .untuned = to_picoseconds(untuned.time),
                                        .measured = to_picoseconds(t->best.time),
                                        .predicted = predicted_time(t, t->best.plan),
                                        .arena = t->best.arena});
    close_trial(&untuned);
    return ok;
}

static void describe_device(struct tuner *t, struct profile_file *costs)
{
    gkrt_instance_info instance = {.size = sizeof instance};
    gkrt_device_info device = {.size = sizeof device};
    if (gkrt_instance_describe(t->best.instance, &instance) != GKRT_OK ||
        gkrt_device_describe(instance.device, &device) != GKRT_OK)
        return;
    costs->device = pool_format(t->pool, "%s", device.name);
    if (costs->backend == GKP_CUDA)
        costs->processors = t->profile->processors = (uint32_t)device.processors;
}

static bool tune_entry(struct tuner *t, gkrt_plan *untuned, struct profile_file *costs)
{
    struct diagnostics *d = t->diagnostics;
    if (t->progress)
        fprintf(t->progress, "entry %s\n", entry_of(t)->name);
    bool ok = open_trial(t->bed, gk_plan_retain(untuned), entry_of(t)->name, NULL, d, &t->best) &&
              check_repeats(t->bed, &t->best, d, &t->repeats) &&
              time_calls(t, &t->best, &t->untuned_rows, d, t->profile->costs);
    if (ok)
        describe_device(t, costs);
    close_trial(&t->best);
    ok = ok &&
         open_trial(t->bed, make_plan(t->compilation, &t->module), entry_of(t)->name, NULL, d,
                    &t->best) &&
         measure_dependent_saving(t);
    if (ok) {
        tune_blocks(t);
        tune_merging(t);
        tune_streams(t);
        tune_releases(t);
        tune_room(t);
        ok = record_entry(t, gk_plan_retain(untuned), costs);
    }
    close_trial(&t->best);
    for (size_t call = 0; call < t->profile->calls.distinct.count; call++)
        t->is_settled[call] = t->profile->costs[call] != NO_COST;
    return ok;
}

static void record_calls(const struct tuner *t, struct profile_file *costs)
{
    const struct module *module = &t->module;
    const struct calls *calls = &t->profile->calls;
    for (size_t i = 0; i < module->context->libraries.count; i++) {
        bool is_used = false;
        EACH(kernel, module->context->used_kernels)
            is_used |= (*kernel)->library == module->context->libraries.items[i];
        const struct library *library = module->context->libraries.items[i];
        for (int part = 0; is_used && part < (library->is_generated ? 1 : LIBRARY_PARTS); part++)
            POOL_PUSH(t->pool, costs->libraries,
                      (struct library_stamp){stamp_name(t->pool, library, part), NULL,
                                             calls->library_hashes[i][part]});
    }
    for (size_t call = 0; call < calls->distinct.count; call++)
        if (t->profile->costs[call] != NO_COST)
            POOL_PUSH(t->pool, costs->calls,
                      (struct call_cost){calls->distinct.items[call].text, NULL,
                                         t->profile->costs[call], t->profile->blocks[call]});
}

bool tune_graph(struct compilation *c, struct testbed *bed, const char *entry, FILE *progress,
                struct profile_file *costs)
{
    const struct machine *machine = &c->targets.items->machine;
    *costs =
        (struct profile_file){&c->context.pool, .backend = machine->backend, .device = "",
                              .options = goal_text(&c->context.pool, goal_on(c->options, machine))};
    struct target *target = c->targets.items;
    size_t first = 0, end = target->module.entry_count;
    if (entry && !find_entry(&target->module, entry, c->diagnostics, &first))
        return false;
    target->profile = POOL_NEW(&c->context.pool, struct cost_profile);
    struct tuner t = {c, target->profile, bed, c->diagnostics, progress, .pool = &c->context.pool};
    open_memory_file(&t.unread);
    replace_module(&t.module, &target->module);
    begin_cost_profile(&t.module, machine->backend, t.profile);
    set_profile_rows(&t.module, t.profile);
    t.is_settled = POOL_ARRAY(t.pool, bool, t.profile->calls.distinct.count);
    gkrt_plan *untuned = make_plan(c, &t.module);
    POOL_APPEND(t.pool, t.untuned_rows, c->profile_rows.items, c->profile_rows.count);
    bool ok = untuned != NULL;
    for (t.block = first; ok && t.block < (entry ? first + 1 : end); t.block++)
        ok = tune_entry(&t, untuned, costs);
    record_calls(&t, costs);
    gkrt_plan_close(untuned);
    module_free(&t.module);
    free(close_memory_file(&t.unread));
    return ok;
}
