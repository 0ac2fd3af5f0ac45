/* Matches a profile's file with a module: calls by their text, and libraries and entries by their
 * hashes. */
#include "compiler/schedule/cost_profile.h"

void begin_cost_profile(const struct module *module, enum gkp_backend backend,
                        struct cost_profile *profile)
{
    profile->backend = backend;
    find_calls(module, code_kind_of(backend), &profile->calls);
    size_t count = profile->calls.distinct.count;
    profile->costs = POOL_ARRAY(&profile->calls.pool, uint64_t, count);
    profile->blocks = POOL_ARRAY(&profile->calls.pool, uint32_t, count);
    profile->entries = POOL_ARRAY(&profile->calls.pool, struct entry_tuning, module->entry_count);
    for (size_t i = 0; i < count; i++)
        profile->costs[i] = NO_COST;
}

/* NULL if no hash differs. A library whose files cannot be read is taken to be unchanged. */
static const struct library_stamp *find_stale_stamp(const struct profile_file *costs,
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
static bool *find_changed_code(const struct module *module, const struct profile_file *costs,
                               const struct calls *calls, struct diagnostics *d)
{
    bool *changed = NEW_ARRAY(bool, calls->distinct.count);
    for (size_t i = 0; i < module->context->libraries.count; i++) {
        const struct library *library = module->context->libraries.items[i];
        const struct library_stamp *stale =
            find_stale_stamp(costs, library, calls->library_hashes[i]);
        if (!stale)
            continue;
        report_warning(d, stale->location,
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

static bool take_calls(const struct profile_file *costs, const bool *changed, struct diagnostics *d,
                       struct cost_profile *profile)
{
    const struct call_cost *first_unused = NULL;
    size_t unused = 0;
    EACH(given, costs->calls) {
        uint32_t call = find_call(&profile->calls, given->call);
        if (call == NONE) {
            first_unused = unused++ ? first_unused : given;
        } else if (profile->costs[call] != NO_COST) {
            return FAIL(d, given->location, "this call is listed twice");
        } else if (!changed[call]) {
            const struct kernel *kernel = profile->calls.distinct.items[call].first->kernel;
            profile->costs[call] = given->cost;
            profile->blocks[call] = kernel && kernel->takes_any_block ? given->block : 0;
        }
    }
    if (first_unused)
        report_warning(d, first_unused->location,
                       "stale: the graph no longer makes this call (%zu of the profile's %zu)",
                       unused, costs->calls.count);
    return true;
}

static void warn_of_missing_calls(const struct cost_profile *profile, const bool *changed,
                                  struct diagnostics *d)
{
    const struct distinct_call *first = NULL;
    size_t missing = 0;
    for (size_t call = 0; call < profile->calls.distinct.count; call++)
        if (profile->costs[call] == NO_COST && !changed[call] &&
            profile->calls.distinct.items[call].always_runs)
            first = missing++ ? first : &profile->calls.distinct.items[call];
    if (first)
        report_warning(d, first->first->location,
                       "the profile has no time for %s, so it is estimated (%zu of the graph's %zu "
                       "calls)",
                       first->text, missing, profile->calls.distinct.count);
}

static void take_entry(const struct module *module, const struct entry_choice *choice,
                       const bool *changed, struct diagnostics *d, struct cost_profile *profile)
{
    size_t block = 0;
    while (block < module->entry_count &&
           strcmp(module->blocks.items[block].name, choice->name) != 0)
        block++;
    if (block == module->entry_count) {
        report_warning(d, choice->location, "stale: the graph has no entry '%s'", choice->name);
        return;
    }
    if (profile->calls.entry_hashes[block] != choice->hash) {
        report_warning(
            d, choice->location,
            "stale: entry '%s' has changed since it was tuned, so its choices are ignored",
            choice->name);
        return;
    }
    for (size_t b = 0; b < module->blocks.count; b++)
        for (size_t op = 0;
             module->blocks.items[b].entry == block && op < module->blocks.items[b].ops.count; op++)
            if (changed[profile->calls.of[b][op]])
                return;
    profile->entries[block] = choice->tuning;
}

bool match_profile(const struct module *module, const struct profile_file *costs,
                   const char *options, struct diagnostics *d, struct cost_profile *profile)
{
    unsigned warnings = d->warnings;
    begin_cost_profile(module, costs->backend, profile);
    profile->processors = costs->processors;
    bool *changed = find_changed_code(module, costs, &profile->calls, d);
    bool ok = take_calls(costs, changed, d, profile);
    if (ok)
        warn_of_missing_calls(profile, changed, d);
    if (ok && costs->entries.count > 0 && strcmp(options, costs->options) != 0)
        report_warning(
            d, costs->entries.items->location,
            "stale: the entries were tuned with '%s', not '%s', so only the calls' times "
            "are used",
            costs->options, options);
    else if (ok)
        EACH(choice, costs->entries)
            take_entry(module, choice, changed, d, profile);
    if (ok && d->warnings > warnings)
        report_note(
            d, NULL, "'gkc tune' writes a fresh profile%s",
            module->context->scalar_bounds.count > 0
                ? "; one holds only for the sizes that it was tuned at, so give the same --set"
                : "");
    free(changed);
    return ok;
}

void set_profile_rows(struct module *module, const struct cost_profile *profile)
{
    for (size_t block = 0; block < module->blocks.count; block++)
        for (size_t op = 0; op < module->blocks.items[block].ops.count; op++)
            module->blocks.items[block].ops.items[op].profile_row =
                profile->calls.of[block][op] + 1;
}
