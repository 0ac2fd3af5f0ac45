/* Chooses the machines that a graph is compiled for, and the code that they need. */
#include "compiler/driver/compile.h"
#include "compiler/toolchain/tools.h"

/* A kernel with CUDA code but no grid is more likely a slip than a wish to stay on the host. */
static void warn_of_missing_launches(const struct compilation *c)
{
    EACH(kernel, c->module.context->used_kernels)
        if ((*kernel)->library && (*kernel)->library->files[CUDA_CODE].count > 0 &&
            !(*kernel)->has_launch && !(*kernel)->is_function && (*kernel)->runs_as[CUDA_CODE])
            report_warning(c->diagnostics, (*kernel)->location,
                           "'%s' has no 'grid' or 'threads', so the plan has no "
                           "cuda target",
                           (*kernel)->name);
}

static bool choose_default_targets(struct compilation *c)
{
    const struct module *module = &c->module;
    bool host = module_has_code(module, HOST_CODE, NULL),
         cuda = module_has_code(module, CUDA_CODE, NULL);
    if (cuda && host &&
        (c->options->why_no_gpu ||
         (module_needs_nvcc(module) && !find_nvcc(&c->module.context->pool))))
        cuda = false;
    if (cuda && host && c->options->purpose != FOR_REPORT)
        host = module_has_packages(module, c->diagnostics);
    if (cuda)
        PUSH(c->machines, builtin_machine(GKP_CUDA));
    if (host) {
        warn_of_missing_launches(c);
        PUSH(c->machines, builtin_machine(GKP_HOST));
    }
    if (cuda || host)
        return true;
    PUSH(c->machines, builtin_machine(GKP_ABSTRACT));
    /* A graph that names libraries is meant to run, so a plan without code would be a surprise. */
    bool names[CODE_KINDS] = {false};
    EACH(kernel, module->context->used_kernels)
        for (int kind = 0; (*kernel)->library && kind < CODE_KINDS; kind++)
            names[kind] |= (*kernel)->library->files[kind].count > 0;
    enum purpose purpose = c->options->purpose;
    if (purpose == FOR_REPORT || (purpose == FOR_PLAN && !names[HOST_CODE] && !names[CUDA_CODE]))
        return true;
    module_has_code(module, names[CUDA_CODE] ? CUDA_CODE : HOST_CODE, c->diagnostics);
    if (purpose == FOR_PLAN)
        report_note(c->diagnostics, NULL, "'--target abstract' writes the schedule without code");
    return false;
}

bool choose_targets(struct compilation *c)
{
    EACH(name, c->options->targets) {
        struct machine machine;
        bool found = find_machine(&c->module.context->pool, c->diagnostics, *name, &machine);
        PUSH(c->machines, machine);
        if (!found)
            return false;
        if (HAS_ANY_SUFFIX(*name, ".yaml", ".yml"))
            PUSH(c->module.context->files_read, *name);
        for (size_t i = 0; i + 1 < c->machines.count; i++)
            if (c->machines.items[i].backend == machine.backend && machine.backend != GKP_ABSTRACT)
                return FAIL(
                    c->diagnostics, NULL, "a plan has one %s target; '%s' and '%s' are both",
                    backend_names[machine.backend], c->machines.items[i].name, machine.name);
    }
    return c->machines.count > 0 || choose_default_targets(c);
}

static bool add_architectures(struct compilation *c, const string_list *names)
{
    EACH(name, *names) {
        struct architecture architecture;
        if (!parse_architecture(*name, &architecture))
            return FAIL(c->diagnostics, NULL, "'%s' is not a GPU architecture, such as sm_90",
                        *name);
        PUSH(c->code_options.architectures, architecture);
    }
    return true;
}

bool choose_code(struct compilation *c)
{
    c->code_options.uses_cache = !c->options->no_cache;
    bool ok = add_architectures(c, &c->options->architectures);
    EACH(machine, c->machines) {
        if (machine->backend == GKP_ABSTRACT)
            continue;
        c->code_options.wanted[code_kind_of(machine->backend)] = true;
        if (c->options->architectures.count == 0 && c->options->gpu_at_hand)
            PUSH(c->code_options.architectures,
                 (struct architecture){.number = c->options->gpu_at_hand});
        else if (c->options->architectures.count == 0)
            ok = ok && add_architectures(c, &machine->architectures);
    }
    bool has_new_gpus = c->code_options.architectures.count == 0;
    EACH(architecture, c->code_options.architectures)
        has_new_gpus |= architecture->number >= FIRST_WITH_DEPENDENT_LAUNCH;
    c->code.prepares = has_new_gpus && c->options->dependent != DEPENDENT_OFF;
    return ok;
}
