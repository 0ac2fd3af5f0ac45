#include "compiler/schedule/cost_profile.h"

void begin_advice(const struct graph *graph, enum gkp_backend backend, struct advice *advice)
{
    advice->backend = backend;
    find_calls(graph, code_kind_of(backend), &advice->calls);
    size_t count = advice->calls.distinct.count;
    advice->costs = NEW_ARRAY(uint64_t, count);
    advice->blocks = NEW_ARRAY(uint32_t, count);
    advice->entries = NEW_ARRAY(struct entry_advice, graph->entry_count);
    for (size_t i = 0; i < count; i++)
        advice->costs[i] = NO_COST;
}

/* NULL if none differs. Files that are not there cannot be judged. */
static const struct library_stamp *find_stale_stamp(const struct costs *costs,
                                                    const struct library *library,
                                                    const uint64_t hashes[LIBRARY_PARTS])
{
    struct pool pool = {0};
    const struct library_stamp *stale = NULL;
    for (int part = 0; !stale && hashes[OWN_FILES] && part < LIBRARY_PARTS; part++) {
        const char *name = stamp_name(&pool, library, part);
        EACH(stamp, costs->libraries)
            if (strcmp(stamp->name, name) == 0 && stamp->hash != hashes[part])
                stale = stamp;
    }
    pool_free(&pool);
    return stale;
}

/* By call: whether its library has changed. */
static bool *find_changed_code(const struct graph *graph, const struct costs *costs,
                               const struct calls *calls, struct diagnostics *d)
{
    bool *changed = NEW_ARRAY(bool, calls->distinct.count);
    for (size_t i = 0; i < graph->libraries.count; i++) {
        const struct library *library = graph->libraries.items[i];
        const struct library_stamp *stale =
            find_stale_stamp(costs, library, calls->library_hashes[i]);
        if (!stale)
            continue;
        report_warning(d, stale->place,
                       "stale: library '%s' has changed since it was tuned, so its times and "
                       "the choices that rest on them are ignored",
                       library->name);
        for (size_t call = 0; call < calls->distinct.count; call++) {
            const struct kernel *kernel = calls->distinct.items[call].first->kernel;
            changed[call] |= kernel && kernel->library == library;
        }
    }
    return changed;
}

static bool take_calls(const struct costs *costs, const bool *changed, struct diagnostics *d,
                       struct advice *advice)
{
    const struct call_cost *first_unused = NULL;
    size_t unused = 0;
    EACH(given, costs->calls) {
        uint32_t call = find_call(&advice->calls, given->call);
        if (call == NONE) {
            first_unused = unused++ ? first_unused : given;
        } else if (advice->costs[call] != NO_COST) {
            return FAIL(d, given->place, "this call is listed twice");
        } else if (!changed[call]) {
            const struct kernel *kernel = advice->calls.distinct.items[call].first->kernel;
            advice->costs[call] = given->cost;
            advice->blocks[call] = kernel && kernel->takes_any_block ? given->block : 0;
        }
    }
    if (first_unused)
        report_warning(d, first_unused->place,
                       "stale: the graph no longer makes this call (%zu of the profile's %zu)",
                       unused, costs->calls.count);
    return true;
}

static void warn_of_missing_calls(const struct advice *advice, const bool *changed,
                                  struct diagnostics *d)
{
    const struct distinct_call *first = NULL;
    size_t missing = 0;
    for (size_t call = 0; call < advice->calls.distinct.count; call++)
        if (advice->costs[call] == NO_COST && !changed[call] &&
            advice->calls.distinct.items[call].always_runs)
            first = missing++ ? first : &advice->calls.distinct.items[call];
    if (first)
        report_warning(d, first->first->place,
                       "the profile has no time for %s, so it is estimated (%zu of the graph's %zu "
                       "calls)",
                       first->text, missing, advice->calls.distinct.count);
}

static void take_entry(const struct graph *graph, const struct entry_choice *choice,
                       const bool *changed, struct diagnostics *d, struct advice *advice)
{
    size_t block = 0;
    while (block < graph->entry_count && strcmp(graph->blocks.items[block].name, choice->name) != 0)
        block++;
    if (block == graph->entry_count) {
        report_warning(d, choice->place, "stale: the graph has no entry '%s'", choice->name);
        return;
    }
    if (advice->calls.entry_hashes[block] != choice->hash) {
        report_warning(
            d, choice->place,
            "stale: entry '%s' has changed since it was tuned, so its choices are ignored",
            choice->name);
        return;
    }
    for (size_t b = 0; b < graph->blocks.count; b++)
        for (size_t op = 0;
             graph->blocks.items[b].entry == block && op < graph->blocks.items[b].ops.count; op++)
            if (changed[advice->calls.of[b][op]])
                return;
    advice->entries[block] =
        (struct entry_advice){choice->tactics, choice->dependent, choice->dependent_saving};
}

bool take_advice(const struct graph *graph, const struct costs *costs, const char *options,
                 struct diagnostics *d, struct advice *advice)
{
    unsigned warnings = d->warnings;
    begin_advice(graph, costs->backend, advice);
    advice->processors = costs->processors;
    bool *changed = find_changed_code(graph, costs, &advice->calls, d);
    bool sound = take_calls(costs, changed, d, advice);
    if (sound)
        warn_of_missing_calls(advice, changed, d);
    if (sound && costs->entries.count > 0 && strcmp(options, costs->options) != 0)
        report_warning(
            d, costs->entries.items->place,
            "stale: the entries were tuned with '%s', not '%s', so only the calls' times "
            "are used",
            costs->options, options);
    else if (sound)
        EACH(choice, costs->entries)
            take_entry(graph, choice, changed, d, advice);
    if (sound && d->warnings > warnings)
        report_note(d, NULL, "'gkc tune' writes a fresh profile");
    free(changed);
    return sound;
}

void advice_free(struct advice *advice)
{
    calls_free(&advice->calls);
    free(advice->costs);
    free(advice->blocks);
    free(advice->entries);
}
