/* The files that a command is given: opening its input, and claiming its outputs. */
#include <sys/stat.h>

#include "compiler/base/files.h"
#include "compiler/base/status.h"
#include "compiler/commands/commands.h"
#include "compiler/emit/c_source.h"

bool is_plan_file(const char *path)
{
    struct stat facts; /* reading from a pipe would take bytes away from the parser */
    return has_suffix(path, ".gkp") ||
           (stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && file_begins_with(path, GKP_MAGIC));
}

static bool outputs_spare_weights(struct invocation *v, const gkrt_plan *plan)
{
    const char *folder = v->runtime.weights ? v->runtime.weights : plan->folder;
    for (size_t i = 0; folder && i < plan->externals.count; i++) {
        const char *path = pool_format(&v->pool, "%s/%s", *folder ? folder : ".",
                                       gk_string(plan, plan->externals.at[i].file));
        bool is_output = v->output && is_same_file(v->output, path);
        EACH(assignment, v->io.outputs)
            is_output |= is_same_file(value_of(*assignment), path);
        if (is_output)
            return FAIL(&v->diagnostics, NULL, "%s is an input, so it is not overwritten", path);
    }
    return true;
}

gkrt_plan *open_plan(struct invocation *v, bool verified)
{
    gkrt_plan *plan;
    gkrt_status status = gkrt_plan_open(v->input, &plan);
    if (status != GKRT_OK) {
        report_runtime_error(&v->diagnostics);
        if (status == GKRT_BAD_PLAN && has_suffix(v->input, ".gk"))
            report_note(&v->diagnostics, NULL, "for a graph, use 'gkc compile' or 'gkc schedule'");
    } else if (verified && gkrt_plan_verify(plan) != GKRT_OK) {
        report_error(&v->diagnostics, NULL, "%s: %s", v->input, gkrt_last_error());
    } else if (outputs_spare_weights(v, plan)) {
        return plan;
    }
    gkrt_plan_close(plan);
    return NULL;
}

bool prepare_to_compile(struct invocation *v, enum purpose purpose)
{
    if (is_plan_file(v->input))
        return FAIL(&v->diagnostics, NULL, "%s is a plan, not a graph; 'gkc inspect' reports on it",
                    v->input);
    v->compile.purpose = purpose;
    if (v->output)
        POOL_PUSH(&v->pool, v->compile.outputs, v->output);
    if (v->compile.depfile)
        POOL_PUSH(&v->pool, v->compile.outputs, v->compile.depfile);
    if (!v->compile.depfile_target)
        v->compile.depfile_target = v->output;
    return true;
}

gkrt_plan *compile_input(struct invocation *v, enum purpose purpose)
{
    return prepare_to_compile(v, purpose) ? compile_graph(v->input, &v->compile, &v->diagnostics)
                                          : NULL;
}

/* Naming a source as an output is almost always a mistake, and would lose work. */
static bool output_spares_sources(struct invocation *v, const char *path)
{
    if (HAS_ANY_SUFFIX(path, ".gk", ".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".cuh") &&
        is_same_file(path, path) && !file_begins_with(path, GENERATED_MARK))
        return FAIL(&v->diagnostics, NULL, "%s is a source file, so it is not overwritten", path);
    return true;
}

/* A graph that is compiled to a plan is checked later, with all the files that it includes. */
static bool output_spares_inputs(struct invocation *v)
{
    if (!v->output || (v->command == COMPILE && !v->emits_c))
        return true;
    bool is_input =
        is_same_file(v->output, v->input) || (v->profile && is_same_file(v->output, v->profile));
    EACH(assignment, v->io.inputs)
        is_input |= reads_file(&v->pool, *assignment, v->output);
    return !is_input ||
           FAIL(&v->diagnostics, NULL, "%s is an input, so it is not overwritten", v->output);
}

static bool claim(struct invocation *v, const char *path)
{
    return !path || (output_spares_sources(v, path) && claim_output(&v->diagnostics, path));
}

bool claim_outputs(struct invocation *v)
{
    struct diagnostics *d = &v->diagnostics;
    bool prints = v->command == RUN ? v->hash || v->io.outputs.count == 0 : !v->output;
    EACH(assignment, v->io.outputs)
        if (!output_spares_sources(v, value_of(*assignment)))
            return false;
    return (!v->compile.keep || claim_folder(d, v->compile.keep)) &&
           claim(v, prints ? "-" : v->output) && claim(v, v->compile.depfile) &&
           claim_output_files(&v->io, v->input, d) && output_spares_inputs(v);
}
