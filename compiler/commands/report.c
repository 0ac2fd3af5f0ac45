/* gkc schedule, gkc inspect and gkc explain. */
#include "compiler/base/files.h"
#include "compiler/base/memory_file.h"
#include "compiler/commands/commands.h"
#include "compiler/emit/c_source.h"
#include "compiler/emit/page.h"

static void print_html(struct invocation *v, const struct report *r, json_t *profile, FILE *out)
{
    const char *library = find_standard_library(&v->pool);
    string_list folders = {0};
    POOL_PUSH(&v->pool, folders, path_beside(&v->pool, v->input, ""));
    POOL_APPEND(&v->pool, folders, v->compile.source.include_dirs.items,
                v->compile.source.include_dirs.count);
    POOL_PUSH(&v->pool, folders, ".");
    POOL_APPEND(&v->pool, folders, &library, library != NULL);
    print_page(r, base_name(v->input), &folders, profile, out);
}

static void print_report(struct invocation *v, const struct report *r, json_t *profile, FILE *out)
{
    static void (*const printers[])(const struct report *, FILE *) = {[FORMAT_TEXT] = print_summary,
                                                                      [FORMAT_JSON] = print_json,
                                                                      [FORMAT_DOT] = print_dot,
                                                                      [FORMAT_TRACE] = print_trace};
    if (v->format == FORMAT_HTML)
        print_html(v, r, profile, out);
    else if (v->format == FORMAT_HEADER)
        print_schedule_header(r, v->prefix, out);
    else if (v->format == FORMAT_YAML)
        convert_to_yaml(json_of(r), out);
    else
        printers[v->format](r, out);
}

/* Each of these two opens its output only once nothing else can fail. */
static bool write_report(struct invocation *v, const struct report *r)
{
    struct diagnostics *d = &v->diagnostics;
    const char *fault = v->format == FORMAT_HEADER ? schedule_header_fault(r) : NULL;
    if (fault)
        return FAIL(d, NULL, "a header cannot describe %s; --json can", fault);
    struct output output;
    json_t *profile = v->profile ? read_profile_for(r, v->profile, d) : NULL;
    bool ok = (profile || !v->profile) && open_output(&output, d, v->output);
    if (ok)
        print_report(v, r, profile, output.stream);
    json_decref(profile);
    return ok && finish_output(&output, d);
}

static bool write_explanation(struct invocation *v, const struct report *r)
{
    struct memory_file file;
    bool ok = explain(r, v->subject, &v->diagnostics, open_memory_file(&file)) &&
              write_file(&v->diagnostics, v->output, file.text.items, file.text.count);
    free(close_memory_file(&file));
    return ok;
}

/* Closes the plan, which is NULL after an error. */
static int report_on(struct invocation *v, gkrt_plan *plan, const char *target)
{
    struct report report = {0};
    bool ok = plan && make_report(plan, target, v->entry, &v->diagnostics, &report) &&
              (v->command == EXPLAIN ? write_explanation : write_report)(v, &report);
    report_free(&report);
    gkrt_plan_close(plan);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void print_frontier_as(enum format format, const struct frontier *frontier, FILE *out)
{
    if (format != FORMAT_YAML) {
        (format == FORMAT_JSON ? print_frontier_json : print_frontier)(frontier, out);
        return;
    }
    struct memory_file json;
    print_frontier_json(frontier, open_memory_file(&json));
    convert_to_yaml(close_memory_file(&json), out);
}

static int report_frontier(struct invocation *v)
{
    if (v->compile.goal.objective != OBJECTIVE_LATENCY ||
        v->compile.goal.memory_limit != UNLIMITED || v->compile.limits.device_memory != UNLIMITED)
        return usage_error(v, "--frontier tries the objectives and memory limits itself");
    if (v->format > FORMAT_YAML)
        return usage_error(v, "--frontier is a table, or --json or --yaml");
    struct frontier frontier = {0};
    struct output output;
    bool ok = prepare_to_compile(v, FOR_REPORT) &&
              compile_frontier(v->input, &v->compile, v->entry, &v->diagnostics, &frontier) &&
              open_output(&output, &v->diagnostics, v->output);
    if (ok) {
        print_frontier_as(v->format, &frontier, output.stream);
        ok = finish_output(&output, &v->diagnostics);
    }
    free(frontier.points.items);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_schedule(struct invocation *v)
{
    return v->frontier ? report_frontier(v) : report_on(v, compile_input(v, FOR_REPORT), NULL);
}

int command_inspect(struct invocation *v)
{
    if (v->compile.targets.count > 1)
        return usage_error(v, "a report is on one target at a time");
    return report_on(v, open_plan(v, false),
                     v->compile.targets.count ? v->compile.targets.items[0] : NULL);
}

int command_explain(struct invocation *v)
{
    return is_plan_file(v->input) ? command_inspect(v) : command_schedule(v);
}
