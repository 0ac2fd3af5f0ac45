/* The two passes that run other compilers, on the graph's libraries and the generated ones. */
#include "compiler/base/memory_file.h"
#include "compiler/driver/compilation.h"

static bool protect_inputs(struct compilation *c)
{
    EACH(output, c->options->outputs)
        EACH(input, c->context.files_read)
            if (is_same_file(*output, *input))
                return FAIL(c->diagnostics, NULL, "%s is an input, so it is not overwritten",
                            *output);
    return true;
}

/* A report must agree with the plan that would be compiled, so it reads CUDA kernels too. Where
 * they cannot be read there is no such plan, and the report goes by their declarations. */
static void read_if_possible(struct compilation *c)
{
    const struct target *t = c->targets.items;
    if (t->machine.backend != GKP_CUDA || !has_code_for(&t->module, CUDA_CODE))
        return;
    struct memory_file messages;
    struct diagnostics unheard = {.stream = open_memory_file(&messages)};
    if (!read_kernels(&c->context, &c->code_options, &unheard, &c->code)) {
        c->code.images.count = c->code.kernels.count = 0;
    }
    free(close_memory_file(&messages));
}

bool read_libraries(struct compilation *c)
{
    const char *keep = c->options->keep;
    if (!protect_inputs(c) ||
        (keep && !write_generated(&c->targets.items->module, &c->generated, keep, c->diagnostics)))
        return false;
    /* A profile or the tuner may choose any release. */
    EACH(t, c->targets)
        if (t->machine.backend == GKP_CUDA && c->options->dependent == DEPENDENT_AUTO &&
            !t->profile && c->options->purpose != FOR_TUNING)
            mark_kernels_without_releases(&t->module, &t->machine);
    if (c->options->purpose == FOR_REPORT)
        read_if_possible(c);
    /* Without its effects the plan would be wrong, even if all that it keeps does build. */
    else if (!read_kernels(&c->context, &c->code_options, c->diagnostics, &c->code) ||
             report_failed_listings(&c->catalogue, &c->context, c->diagnostics))
        return false;
    return protect_inputs(c);
}

bool build_libraries(struct compilation *c)
{
    return c->options->purpose == FOR_REPORT ||
           (build_images(&c->context, c->diagnostics, &c->code) && protect_inputs(c));
}
