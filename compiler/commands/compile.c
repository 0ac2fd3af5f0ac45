/* gkc compile, gkc header and gkc verify. */
#include <unistd.h>

#include "compiler/base/files.h"
#include "compiler/commands/commands.h"
#include "compiler/emit/c_source.h"

/* Success is reported only on a terminal. */
static void tell_of_plan(struct invocation *v, const gkrt_plan *plan)
{
    if (v->diagnostics.is_quiet || !isatty(STDERR_FILENO) || !isatty(STDOUT_FILENO))
        return;
    fprintf(stderr, "wrote %s, %s\n", visible_text(v->output).text, size_text(plan->size).text);
    for (const struct gkp_target *t = plan->targets.at; t < plan->targets.at + plan->targets.count;
         t++)
        fprintf(stderr, "  %s: %u op%s, arena %s\n", visible_text(gk_string(plan, t->name)).text,
                gk_ops_of(plan, t).count, plural(gk_ops_of(plan, t).count),
                size_text(plan->arenas.at[t->arenas.first].size).text);
}

/* Closes the plan, which is NULL after an error. */
static int write_from(struct invocation *v, gkrt_plan *plan)
{
    struct output output;
    bool ok = plan && open_output(&output, &v->diagnostics, v->output);
    if (ok) {
        if (v->command == HEADER)
            print_plan_header(plan, v->prefix, output.stream);
        else if (v->emits_c)
            print_plan_array(plan, v->prefix, output.stream);
        else
            fwrite(plan->bytes, 1, plan->size, output.stream);
        ok = finish_output(&output, &v->diagnostics) && commit_outputs(&v->diagnostics);
    }
    if (ok && v->command == COMPILE)
        tell_of_plan(v, plan);
    gkrt_plan_close(plan);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* `gkc header` and --emit c also take a plan in place of a graph. */
int command_compile(struct invocation *v)
{
    if (v->command == COMPILE && !v->emits_c &&
        HAS_ANY_SUFFIX(v->output, ".c", ".h", ".npy", ".npz", ".safetensors"))
        return usage_error(v,
                           "%s is no name for a plan; C comes from 'gkc header' or --emit c, "
                           "and tensors from 'gkc run --out'",
                           v->output);
    bool takes_plan = (v->command == HEADER || v->emits_c) && is_plan_file(v->input);
    if (takes_plan && v->compiler_option)
        return usage_error(v, "--%s is for compiling a graph, but %s is a plan", v->compiler_option,
                           v->input);
    return write_from(v, takes_plan ? open_plan(v, true) : compile_input(v, FOR_PLAN));
}

int command_verify(struct invocation *v)
{
    gkrt_plan *plan = open_plan(v, true);
    if (!plan)
        return EXIT_FAILURE;
    for (size_t i = 0; i < plan->targets.count; i++) {
        const struct gkp_target *target = &plan->targets.at[i];
        uint32_t ops = gk_ops_of(plan, target).count;
        printf("target %s: %u op%s verified: every access is in bounds, and every read sees the "
               "write it would see in source order\n",
               gk_string(plan, target->name), ops, plural(ops));
    }
    gkrt_plan_close(plan);
    return EXIT_SUCCESS;
}
