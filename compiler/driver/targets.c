/* Chooses the machines that a graph is compiled for, and the code that they need.
 *
 * The rule: by default a graph gets every target that it has code for, except that a host program
 * gets no CUDA target. */
#include "compiler/driver/compilation.h"
#include "compiler/toolchain/nvrtc.h"

/* What kinds of work a graph has. */
struct census {
    const struct op *opaque; /* the first `op` statement, or NULL */
    bool asks_for_gpu; /* it calls a kernel that is not for the host alone, or names a place */
    bool has_expressions, has_host_effects, has_other_host_calls;
};

static bool is_in_prelude(const struct kernel *kernel)
{
    return kernel && kernel->library && kernel->library->is_in_prelude;
}

static struct census take_census(const struct module *module)
{
    struct census census = {0};
    EACH(buffer, module->buffers)
        census.asks_for_gpu |= buffer->has_home;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            bool is_expression = op->expression || is_in_prelude(op->kernel);
            bool is_call = op->kernel && !is_expression, is_on_host = is_called_on_host(op);
            census.opaque = !census.opaque && op->kind == OPAQUE_OP ? op : census.opaque;
            census.asks_for_gpu |= op->is_placed || (is_call && !is_on_host);
            census.has_expressions |= is_expression;
            census.has_host_effects |= is_call && is_on_host && op->effect;
            census.has_other_host_calls |= is_call && is_on_host && !op->effect;
        }
    return census;
}

/* It calls host kernels and never asks for a GPU. Beside array expressions, effects such as
 * printing do not count as calls. */
static bool is_host_program(struct census census)
{
    return !census.asks_for_gpu &&
           (census.has_other_host_calls || (census.has_host_effects && !census.has_expressions));
}

/* On a CUDA target, kernels with only host code run on the host. But if they do all the computing,
 * whoever asks for that target has forgotten their CUDA code. */
static bool needs_code(struct census census, const struct kernel *kernel, enum code_kind target,
                       enum code_kind kind)
{
    bool leaves_gpu_idle =
        !census.asks_for_gpu && census.has_other_host_calls && !census.has_expressions;
    if (kernel->library && kernel->library->is_generated)
        return false;
    return target == HOST_CODE || leaves_gpu_idle ? kind == target : kernel->runs_as[kind];
}

static bool require_code(const struct kernel *kernel, enum code_kind kind, struct diagnostics *d)
{
    const char *name = code_kind_names[kind];
    if (kernel->is_supplied)
        return true;
    if (!kernel->library)
        return FAIL(d, kernel->location,
                    "'%s' is in no library, so it can be scheduled but not run", kernel->name);
    if (kernel->library->files[kind].count == 0)
        return FAIL(d, kernel->library->location,
                    "library '%s' has no '%s' line, which the %s target needs for '%s'",
                    kernel->library->name, name, name, kernel->name);
    return kind == HOST_CODE || kernel->has_launch || kernel->is_function ||
           FAIL(d, kernel->location, "'%s' needs 'grid' and 'block', or 'threads', to run on CUDA",
                kernel->name);
}

static bool require_code_for(const struct module *module, enum code_kind target,
                             struct diagnostics *d)
{
    struct census census = take_census(module);
    if (census.opaque)
        return FAIL(d, census.opaque->location,
                    "an 'op' has no code, so this graph can be scheduled but not run");
    bool ok = true;
    EACH(kernel, module->context->used_kernels)
        for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
            ok &= !needs_code(census, *kernel, target, kind) || require_code(*kernel, kind, d);
    return ok;
}

bool has_code_for(const struct module *module, enum code_kind target)
{
    return require_code_for(module, target, SILENTLY);
}

static bool needs_nvcc(const struct module *module)
{
    EACH(kernel, module->context->used_kernels)
        for (size_t i = 0; (*kernel)->library && (*kernel)->runs_as[CUDA_CODE] &&
                           i < (*kernel)->library->files[CUDA_CODE].count;
             i++)
            if (is_cuda_source((*kernel)->library->files[CUDA_CODE].items[i].path) ||
                (*kernel)->library->link_flags[CUDA_CODE].count > 0)
                return true;
    return has_expressions(module) && !find_nvrtc();
}

/* A kernel with CUDA code but no grid is more likely a slip than a wish to stay on the host. */
static void warn_of_missing_launches(const struct compilation *c)
{
    EACH(kernel, c->context.used_kernels)
        if ((*kernel)->library && (*kernel)->library->files[CUDA_CODE].count > 0 &&
            !(*kernel)->has_launch && !(*kernel)->is_function && (*kernel)->runs_as[CUDA_CODE])
            report_warning(c->diagnostics, (*kernel)->location,
                           "'%s' has no 'grid' or 'threads', so the plan has no "
                           "cuda target",
                           (*kernel)->name);
}

static void push_target(struct compilation *c, struct machine machine)
{
    POOL_PUSH(&c->context.pool, c->targets,
              (struct target){c, machine, .checks_launches = machine.backend == GKP_CUDA});
}

/* A graph with code for neither back end can still be scheduled. */
static bool add_abstract_target(struct compilation *c)
{
    enum purpose purpose = c->options->purpose;
    push_target(c, builtin_machine(GKP_ABSTRACT));
    /* A report tells of launches that no GPU allows, even before there is code for them. */
    c->targets.items->checks_launches = purpose == FOR_REPORT;
    /* A graph that names libraries is meant to run, so a plan without code would be a surprise. */
    bool names[CODE_KINDS] = {false};
    EACH(kernel, c->context.used_kernels)
        for (int kind = 0; (*kernel)->library && kind < CODE_KINDS; kind++)
            names[kind] |= (*kernel)->library->files[kind].count > 0 && !is_in_prelude(*kernel);
    if (purpose == FOR_REPORT || (purpose == FOR_PLAN && !names[HOST_CODE] && !names[CUDA_CODE]))
        return true;
    require_code_for(&c->source, names[CUDA_CODE] ? CUDA_CODE : HOST_CODE, c->diagnostics);
    if (purpose == FOR_PLAN)
        report_note(c->diagnostics, NULL, "'--target abstract' writes the schedule without code");
    return false;
}

static bool add_default_targets(struct compilation *c)
{
    const struct module *module = &c->source;
    bool host = has_code_for(module, HOST_CODE),
         cuda = has_code_for(module, CUDA_CODE) && !is_host_program(take_census(module));
    /* Where there are two, one that this machine cannot build or run is left out. */
    if (cuda && host &&
        (c->options->why_no_gpu || (!find_nvcc(&c->context.pool) && needs_nvcc(module))))
        cuda = false;
    if (cuda && host && c->options->purpose != FOR_REPORT)
        host = module_has_packages(module, c->diagnostics);
    if (cuda)
        push_target(c, builtin_machine(GKP_CUDA));
    if (host) {
        warn_of_missing_launches(c);
        push_target(c, builtin_machine(GKP_HOST));
    }
    return cuda || host || add_abstract_target(c);
}

static bool add_named_target(struct compilation *c, const char *name)
{
    struct machine machine;
    bool found = find_machine(&c->context.pool, c->diagnostics, name, &machine);
    push_target(c, machine);
    if (!found)
        return false;
    if (HAS_ANY_SUFFIX(name, ".yaml", ".yml"))
        PUSH(c->context.files_read, name);
    if (machine.backend == GKP_ABSTRACT)
        return true;
    for (const struct target *t = c->targets.items; t + 1 < c->targets.items + c->targets.count;
         t++)
        if (t->machine.backend == machine.backend)
            return FAIL(c->diagnostics, NULL, "a plan has one %s target; '%s' and '%s' are both",
                        backend_names[machine.backend], t->machine.name, machine.name);
    return true;
}

static bool add_architectures(struct compilation *c, const string_list *names)
{
    EACH(name, *names) {
        struct architecture architecture;
        if (!parse_architecture(*name, &architecture))
            return FAIL(c->diagnostics, NULL, "'%s' is not a GPU architecture, such as sm_90",
                        *name);
        POOL_PUSH(&c->code.pool, c->code_options.architectures, architecture);
    }
    return true;
}

bool open_catalogue(struct compilation *c)
{
    const struct compile_options *o = c->options;
    struct code_options *code = &c->code_options;
    bool is_any = o->targets.count == 0, ok = add_architectures(c, &o->architectures);
    c->catalogue =
        (struct catalogue){&c->code, code, {is_any, is_any && !o->why_no_gpu}, .listings = {0}};
    if (o->architectures.count == 0 && o->gpu_at_hand)
        POOL_PUSH(&c->code.pool, code->architectures,
                  (struct architecture){.number = o->gpu_at_hand});
    /* A target that cannot be found is reported when the targets are chosen. */
    EACH(name, o->targets) {
        struct machine machine;
        if (!find_machine(&c->code.pool, SILENTLY, *name, &machine) ||
            machine.backend == GKP_ABSTRACT)
            continue;
        c->catalogue.is_targeted[code_kind_of(machine.backend)] = true;
        if (o->architectures.count == 0 && !o->gpu_at_hand)
            ok = ok && add_architectures(c, &machine.architectures);
    }
    c->catalogue.has_nvcc = !is_any || find_nvcc(&c->code.pool);
    code->names_architectures =
        o->architectures.count > 0 || (!o->gpu_at_hand && code->architectures.count > 0);
    code->uses_cache = !o->no_cache;
    code->cuda_facts_only = o->purpose == FOR_REPORT;
    bool has_new_gpus = code->architectures.count == 0;
    EACH(architecture, code->architectures)
        has_new_gpus |= architecture->number >= FIRST_WITH_DEPENDENT_LAUNCH;
    c->code.prepares = has_new_gpus && o->dependent != DEPENDENT_OFF;
    return ok;
}

bool choose_targets(struct compilation *c)
{
    enum purpose purpose = c->options->purpose;
    EACH(name, c->options->targets)
        if (!add_named_target(c, *name))
            return false;
    if (c->targets.count == 0 && !add_default_targets(c))
        return false;
    if (purpose == FOR_TUNING)
        c->targets.count = MIN(c->targets.count, 1);
    EACH(t, c->targets)
        if (t->machine.backend != GKP_ABSTRACT)
            c->code_options.wanted[code_kind_of(t->machine.backend)] = true;
    /* A report is on one target, but still tells of launches that another could not make. */
    if (purpose == FOR_REPORT) {
        c->targets.items->checks_launches |= c->code_options.wanted[CUDA_CODE];
        c->targets.count = MIN(c->targets.count, 1);
    }
    EACH(t, c->targets)
        if (purpose != FOR_REPORT && t->machine.backend != GKP_ABSTRACT &&
            !require_code_for(&c->source, code_kind_of(t->machine.backend), c->diagnostics))
            return false;
    c->code.has_gates = c->source.blocks.count > c->source.entry_count;
    /* The first target takes the source's module itself, so one target costs no copy. */
    for (size_t i = 1; i < c->targets.count; i++)
        c->targets.items[i].module = clone_module(&c->source);
    replace_module(&c->targets.items->module, &c->source);
    return true;
}
