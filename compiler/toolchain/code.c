/* Goes through the libraries in use: builds each, binds its kernels, keeps the images they need. */
#include <errno.h>
#include <unistd.h>

#include "compiler/toolchain/builder.h"

static bool kernel_has_code(const struct kernel *kernel, enum code_kind kind, struct diagnostics *d)
{
    const char *name = code_kind_names[kind];
    if (kernel->library && kernel->library->files[kind].count > 0 &&
        (kind == HOST_CODE || kernel->has_launch || kernel->is_function))
        return true;
    if (!d)
        return false;
    if (!kernel->library)
        return FAIL(d, kernel->location,
                    "'%s' is in no library, so it can be scheduled but not run", kernel->name);
    if (kernel->library->files[kind].count == 0)
        return FAIL(d, kernel->library->location,
                    "library '%s' has no '%s' line, which the %s target needs for '%s'",
                    kernel->library->name, name, name, kernel->name);
    return FAIL(d, kernel->location, "'%s' needs 'grid' and 'block', or 'threads', to run on CUDA",
                kernel->name);
}

static bool is_generated(const struct kernel *kernel)
{
    return kernel->library && kernel->library->is_generated;
}

bool module_has_code(const struct module *module, enum code_kind kind, struct diagnostics *d)
{
    EACH(block, module->blocks)
        EACH(op, block->ops)
            if (op->kind == OPAQUE_OP)
                return d && FAIL(d, op->location,
                                 "an 'op' has no code, so this graph can be scheduled but not run");
    /* Host code alone does not make a CUDA plan, unless the graph speaks of places, or two of
     * these hold: it has expressions, one is asked for, that code is only for its effects. */
    bool complete = true, is_mixed = false, computes_on_host = false;
    EACH(buffer, module->buffers)
        is_mixed |= buffer->has_home;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            bool is_call = op->kernel && !op->expression;
            is_mixed |= op->is_placed || (is_call && !is_called_on_host(op));
            computes_on_host |= is_call && !op->effect;
        }
    is_mixed |= has_expressions(module) + (d != NULL) + !computes_on_host >= 2;
    EACH(kernel, module->context->used_kernels)
        for (enum code_kind needed = 0; needed < CODE_KINDS && !is_generated(*kernel); needed++)
            if (kind == CUDA_CODE && is_mixed ? (*kernel)->runs_as[needed] : needed == kind)
                complete &= kernel_has_code(*kernel, needed, d);
    return complete;
}

bool module_needs_nvcc(const struct module *module)
{
    EACH(kernel, module->context->used_kernels)
        for (size_t i = 0; (*kernel)->library && (*kernel)->runs_as[CUDA_CODE] &&
                           i < (*kernel)->library->files[CUDA_CODE].count;
             i++)
            if (has_suffix((*kernel)->library->files[CUDA_CODE].items[i].path, ".cu") ||
                (*kernel)->library->link_flags[CUDA_CODE].count > 0)
                return true;
    return has_expressions(module);
}

void name_product(struct builder *b, struct job *job, const char *product, enum tracking tracking)
{
    add_arguments(job, "-o", product, NULL);
    job->product = product;
    job->tracking = tracking;
    job->cache = &b->cache;
}

bool relay_job(struct builder *b, const struct job *job, const struct location *location,
               const char *what)
{
    if (!job->succeeded || !b->diagnostics->is_quiet || b->diagnostics->warnings_are_errors)
        fputs(job->output, b->diagnostics->stream);
    if (job->succeeded && b->diagnostics->warnings_are_errors && strstr(job->output, "warning"))
        return FAIL(b->diagnostics, location, "%s has warnings, which -Werror makes errors", what);
    return job->succeeded ||
           FAIL(b->diagnostics, location, "%s does not build; the compiler's messages are above",
                what);
}

bool require_readable(struct builder *b, const struct library_file *file)
{
    return access(file->path, R_OK) == 0 ||
           FAIL(b->diagnostics, file->location, "cannot read %s: %s", file->path, strerror(errno));
}

static void drop_candidates(struct builder *b)
{
    EACH(candidate, b->candidates)
        free(candidate->functions.items);
    b->candidates.count = 0;
}

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel *a = *(const struct kernel *const *)left,
                        *b = *(const struct kernel *const *)right;
    int order = strcmp(wanted_symbol(a, CUDA_CODE), wanted_symbol(b, CUDA_CODE));
    return order ? order : (a->number > b->number) - (a->number < b->number);
}

static bool build_library(struct builder *b, const struct library *library, enum code_kind kind)
{
    bool has_kernels = false, has_functions = false;
    b->library = library;
    b->kind = kind;
    b->kernels.count = 0;
    EACH(kernel, b->module->context->used_kernels)
        if (is_being_built(b, *kernel)) {
            *((*kernel)->is_function ? &has_functions : &has_kernels) = true;
            PUSH(b->kernels, *kernel);
        }
    if (b->kernels.count == 0)
        return true;
    qsort(b->kernels.items, b->kernels.count, sizeof(const struct kernel *), compare_symbols);
    b->needs_callers |= has_functions || kind == HOST_CODE;
    bool ok = open_workspace(&b->workspace) && supply_call_header(b);
    if (kind == HOST_CODE) {
        ok = ok && build_host_library(b) && bind_kernels(b) && bind_functions(b);
    } else {
        ok = ok && prepare_for_nvcc(b) &&
             (!has_kernels || (build_cuda_library(b) && bind_kernels(b)));
        drop_candidates(b);
        ok = ok && (!has_functions || (build_host_library(b) && bind_functions(b)));
    }
    drop_candidates(b);
    close_workspace(&b->workspace);
    return ok;
}

bool build_code(const struct module *module, const struct code_options *options,
                struct diagnostics *d, struct code *code)
{
    size_t count = module->context->used_kernels.count;
    struct builder b = {module,
                        options,
                        d,
                        code,
                        &code->pool,
                        {&code->pool, d, .folder = NULL},
                        new_cache(&code->pool, options->uses_cache, &code->files_read),
                        .host_functions = POOL_ARRAY(&code->pool, const struct function *, count)};
    for (size_t i = 0; i < count; i++)
        PUSH(code->kernels, (struct kernel_code){0});
    bool ok = true;
    for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
        EACH(library, module->context->libraries)
            ok &= build_library(&b, *library, kind);
    ok = ok && (!b.needs_callers || (open_workspace(&b.workspace) && build_callers(&b)));
    close_workspace(&b.workspace);
    cache_free(&b.cache);
    free(b.kernels.items);
    free(b.candidates.items);
    free(b.package_flags.items);
    free(b.package_link_flags.items);
    free(b.toolkit_flags.items);
    free(b.toolkit_link_flags.items);
    return ok;
}

const struct kernel_code *cuda_code_of(const struct code *code, const struct kernel *kernel)
{
    const struct kernel_code *built =
        kernel->number < code->kernels.count ? &code->kernels.items[kernel->number] : NULL;
    return built && built->builds.count > 0 ? built : NULL;
}

void code_free(struct code *code)
{
    EACH(kernel, code->kernels) {
        free(kernel->bindings.items);
        free(kernel->builds.items);
    }
    free(code->kernels.items);
    free(code->files_read.items);
    free(code->images.items);
    pool_free(&code->pool);
}
