/* Runs passes, and times, checks and prints what each has made. */
#include <sys/resource.h>

#include "compiler/base/memory_file.h"
#include "compiler/driver/passes.h"
#include "compiler/emit/report.h"
#include "compiler/ir/print.h"
#include "runtime/system.h"

const struct pass *find_pass(const char *name)
{
    const struct pass *pass = passes;
    while (pass->name && strcmp(pass->name, name) != 0)
        pass++;
    return pass->name ? pass : NULL;
}

bool works_on_each_target(const struct pass *pass)
{
    return pass->each_target || (pass->on_module && pass > find_pass("targets"));
}

/* The targets that one call of a pass has worked on. There are none before they are chosen. */
struct scope {
    const struct target *items;
    size_t count;
};

static void print_plan(struct compilation *c, FILE *out)
{
    const gkrt_plan *plan = c->plan;
    for (const struct gkp_target *t = plan->targets.at; t < plan->targets.at + plan->targets.count;
         t++)
        for (uint32_t entry = t->entries.first; entry < gk_end(t->entries); entry++) {
            struct report report = {0};
            if (make_report(plan, gk_string(plan, t->name),
                            gk_string(plan, plan->entries.at[entry].name), c->diagnostics, &report))
                print_summary(&report, out);
            report_free(&report);
        }
}

static void print_subject(struct compilation *c, enum subject subject, struct scope scope,
                          FILE *out)
{
    if (subject == ON_SYNTAX)
        print_syntax(&c->syntax, out);
    else if (subject == ON_CODE)
        print_code(&c->context, &c->code, out);
    else if (subject == ON_PLAN)
        print_plan(c, out);
    else if (scope.count == 0)
        print_module(&c->source, out);
    else
        EACH(t, scope) {
            fprintf(out, "target %s\n", visible_text(t->machine.name).text);
            if (subject == ON_SCHEDULE)
                print_schedule(&t->scheduler, out);
            else
                print_module(&t->module, out);
        }
}

/* Under `all`, a dump that is the same as the one before is left out. */
static void dump(struct compilation *c, const struct pass *pass, struct scope scope)
{
    bool is_named = false, dumps_all = false;
    EACH(name, c->options->dump_after) {
        is_named |= strcmp(*name, pass->name) == 0;
        dumps_all |= strcmp(*name, "all") == 0;
    }
    if (!is_named && !dumps_all)
        return;
    struct memory_file file;
    print_subject(c, pass->subject, scope, open_memory_file(&file));
    char *text = close_memory_file(&file);
    uint64_t hash = gk_hash(text, strlen(text));
    fprintf(c->diagnostics->stream, "== %s\n%s", pass->name,
            !is_named && hash == c->last_dump ? "(unchanged)\n" : text);
    c->last_dump = hash;
    free(text);
}

/* The grammar is the syntax tree's checker, and a plan's are the loader and the pass `verify`. */
static bool check_subject(struct compilation *c, enum subject subject, struct scope scope)
{
    struct diagnostics *d = c->diagnostics;
    if (subject == ON_SYNTAX || subject == ON_PLAN)
        return true;
    if (subject == ON_CODE)
        return check_code(&c->context, &c->code, d);
    bool ok = scope.count > 0 || check_module(&c->source, d);
    EACH(t, scope) {
        ok = ok && check_module(&t->module, d) &&
             (subject != ON_SCHEDULE || check_schedule(&t->scheduler, d));
        if (ok && (c->facts & HAS_DEPENDENCIES) && !t->module.dependencies)
            ok = FAIL(d, NULL,
                      "the dependencies are gone, but the pass does not say that it breaks them");
    }
    return ok;
}

struct usage {
    double milliseconds, peak_mebibytes;
};

static struct usage usage_so_far(void)
{
    struct rusage own;
    getrusage(RUSAGE_SELF, &own);
    return (struct usage){gk_now() / 1e3, (double)own.ru_maxrss / 1024};
}

static void print_usage(const struct compilation *c, const struct pass *pass, const char *target,
                        struct usage before)
{
    struct usage after = usage_so_far();
    FILE *out = c->diagnostics->stream;
    if (pass == passes)
        fprintf(out, "%-20s %-10s %13s %14s %14s\n", "pass", "target", "time", "peak memory",
                "rise");
    fprintf(out, "%-20s %-10s %10.1f ms %10.1f MiB %10.1f MiB\n", pass->name,
            visible_text(target).text, after.milliseconds - before.milliseconds,
            after.peak_mebibytes, after.peak_mebibytes - before.peak_mebibytes);
}

static bool report_unmet_need(const struct compilation *c, const struct pass *pass)
{
    unsigned missing = pass->needs & ~c->facts;
    const struct pass *giver = passes, *breaker = NULL;
    while (giver->name && !(giver->gives & missing))
        giver++;
    for (const struct pass *other = giver; other < pass; other++)
        breaker = other->breaks & missing ? other : breaker;
    return FAIL(c->diagnostics, NULL,
                "the pass '%s' needs what '%s' gives, but %s%s; this is a fault in gkc", pass->name,
                giver->name ? giver->name : "no pass",
                breaker ? "that was broken by " : "that has not run", breaker ? breaker->name : "");
}

/* `target` counts only for a pass that works on one. */
static bool run_pass(struct compilation *c, const struct pass *pass, size_t target)
{
    if (pass->needs & ~c->facts)
        return report_unmet_need(c, pass);
    struct usage before = usage_so_far();
    bool ok = true, is_for_one = works_on_each_target(pass);
    if (pass->on_module)
        pass->on_module(is_for_one ? &c->targets.items[target].module : &c->source);
    else
        ok = pass->run ? pass->run(c) : pass->each_target(&c->targets.items[target]);
    if (c->options->time_passes)
        print_usage(c, pass, is_for_one ? c->targets.items[target].machine.name : "", before);
    if (!ok)
        return false;
    c->facts = (c->facts & ~pass->breaks) | pass->gives;
    struct scope scope = {is_for_one ? c->targets.items + target : c->targets.items,
                          is_for_one ? 1 : c->targets.count};
    if (c->options->verify_each && !check_subject(c, pass->subject, scope)) {
        report_note(c->diagnostics, NULL, "this is a fault in gkc, found after the pass '%s'",
                    pass->name);
        return false;
    }
    dump(c, pass, scope);
    return true;
}

bool run_passes(struct compilation *c, const char *first, const char *last)
{
    const struct pass *end = find_pass(last) + 1;
    for (const struct pass *group = find_pass(first), *next; group < end; group = next) {
        next = group + 1;
        while (works_on_each_target(group) && next < end && works_on_each_target(next))
            next++;
        unsigned facts = c->facts;
        size_t count = works_on_each_target(group) ? c->targets.count : 1;
        for (size_t target = 0; target < count; target++) {
            c->facts = facts;
            for (const struct pass *pass = group; pass < next; pass++)
                if (!run_pass(c, pass, target))
                    return false;
        }
    }
    return true;
}
