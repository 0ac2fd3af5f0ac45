/* schedule, inspect and explain. */
#include "compiler/base/files.h"
#include "compiler/base/memory_file.h"
#include "compiler/commands/commands.h"
#include "compiler/emit/c_source.h"
#include "compiler/emit/page.h"

static void print_html(struct invocation *v, const struct report *r, json_t *profile, FILE *out)
{
    const char *library = find_standard_library(&v->pool);
    string_list folders = {0};
    PUSH(folders, path_beside(&v->pool, v->input, ""));
    APPEND(folders, v->compile.source.include_dirs.items, v->compile.source.include_dirs.count);
    PUSH(folders, ".");
    APPEND(folders, &library, library != NULL);
    print_page(r, &(struct page){base_name(v->input), &folders, profile}, out);
    free(folders.items);
}

static void print_report(struct invocation *v, const struct report *r, json_t *profile, FILE *out)
{
    char *json = v->format == FORMAT_YAML ? json_of(r) : NULL;
    if (v->command == EXPLAIN)
        explain(r, v->subject, &v->diagnostics, out);
    else if (v->format == FORMAT_HTML)
        print_html(v, r, profile, out);
    else if (v->format == FORMAT_HEADER)
        print_schedule_header(r, v->prefix, out);
    else if (json)
        print_as_yaml(json, out);
    else
        (v->format == FORMAT_JSON    ? print_json
         : v->format == FORMAT_DOT   ? print_dot
         : v->format == FORMAT_TRACE ? print_trace
                                     : print_summary)(r, out);
    free(json);
}

/* Nothing is opened for output until this holds. */
static bool can_report(struct invocation *v, const struct report *r, json_t **profile)
{
    const char *fault = v->format == FORMAT_HEADER ? schedule_header_fault(r) : NULL;
    if (fault)
        return FAIL(&v->diagnostics, NULL, "a header cannot describe %s; --json can", fault);
    if (v->command == EXPLAIN)
        return explain(r, v->subject, &v->diagnostics, NULL);
    return !v->profile || (*profile = read_profile_for(r, v->profile, &v->diagnostics));
}

/* Closes the plan, which is NULL after an error. */
static int report_on(struct invocation *v, gkrt_plan *plan, const char *target)
{
    struct report report = {0};
    struct output output;
    json_t *profile = NULL;
    bool ok = plan && make_report(plan, target, v->entry, &v->diagnostics, &report) &&
              can_report(v, &report, &profile) && open_output(&output, &v->diagnostics, v->output);
    if (ok) {
        print_report(v, &report, profile, output.stream);
        ok = finish_output(&output, &v->diagnostics);
    }
    json_decref(profile);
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
    char *text = close_memory_file(&json);
    print_as_yaml(text, out);
    free(text);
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
    if (!output_spares_inputs(v))
        return EXIT_FAILURE;
    return v->frontier ? report_frontier(v) : report_on(v, compile_input(v, FOR_REPORT), NULL);
}

int command_inspect(struct invocation *v)
{
    if (v->compile.targets.count > 1)
        return usage_error(v, "a report is on one target at a time");
    if (!output_spares_inputs(v))
        return EXIT_FAILURE;
    return report_on(v, open_plan(v, false),
                     v->compile.targets.count ? v->compile.targets.items[0] : NULL);
}

int command_explain(struct invocation *v)
{
    return is_plan_file(v->input) ? command_inspect(v) : command_schedule(v);
}
