/* Goes through the libraries in use: builds each, binds its kernels, keeps the images they need. */
#include <errno.h>
#include <unistd.h>

#include "compiler/kernels/builder.h"

static bool kernel_has_code(const struct kernel *kernel, enum code_kind kind, struct diagnostics *d)
{
    const char *name = code_kind_names[kind];
    if (kernel->library && kernel->library->files[kind].count > 0 &&
        (kind == HOST_CODE || kernel->has_launch))
        return true;
    if (!d)
        return false;
    if (!kernel->library)
        return FAIL(d, kernel->place, "'%s' is in no library, so it can be scheduled but not run",
                    kernel->name);
    if (kernel->library->files[kind].count == 0)
        return FAIL(d, kernel->library->place,
                    "library '%s' has no '%s' line, which the %s target needs for '%s'",
                    kernel->library->name, name, name, kernel->name);
    return FAIL(d, kernel->place, "'%s' needs 'grid' and 'block', or 'threads', to run on CUDA",
                kernel->name);
}

bool graph_has_code(const struct graph *graph, enum code_kind kind, struct diagnostics *d)
{
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            if (op->tag == GKP_OPAQUE)
                return d && FAIL(d, op->place,
                                 "an 'op' has no code, so this graph can be scheduled but not run");
    bool complete = true;
    EACH(kernel, graph->used_kernels)
        complete &= kernel_has_code(*kernel, kind, d);
    return complete;
}

bool graph_needs_nvcc(const struct graph *graph)
{
    EACH(kernel, graph->used_kernels)
        for (size_t i = 0; (*kernel)->library && i < (*kernel)->library->files[CUDA_CODE].count;
             i++)
            if (has_suffix((*kernel)->library->files[CUDA_CODE].items[i].path, ".cu"))
                return true;
    return false;
}

bool relay_job(struct builder *b, const struct job *job, const struct place *place,
               const char *what)
{
    fputs(job->output, b->diagnostics->stream);
    return job->succeeded || FAIL(b->diagnostics, place,
                                  "%s does not build; the compiler's messages are above", what);
}

bool require_readable(struct builder *b, const struct library_file *file)
{
    return access(file->path, R_OK) == 0 ||
           FAIL(b->diagnostics, file->place, "cannot read %s: %s", file->path, strerror(errno));
}

static void add_binding(struct builder *b, const struct kernel *kernel, struct candidate *candidate,
                        const struct function *function)
{
    struct kernel_code *code = &b->code->kernels.items[kernel->number];
    if (candidate->number == NONE) {
        candidate->number = (uint32_t)b->code->images.count;
        candidate->image.library = b->library->name;
        PUSH(b->code->images, candidate->image);
    }
    PUSH(code->bindings, (struct binding){candidate->number, NONE, function->symbol, NULL});
    if (function->most_threads &&
        (!code->most_threads || function->most_threads < code->most_threads))
        code->most_threads = function->most_threads;
    if (function->required_block[0])
        memcpy(code->required_block, function->required_block, sizeof code->required_block);
}

/* A CUDA kernel is bound in every image that has it, for the runtime to choose among. */
static bool bind_symbol(struct builder *b, const struct kernel *kernel, enum code_kind kind,
                        const char *symbol, bool *sound)
{
    bool bound = false;
    EACH(candidate, b->candidates) {
        const struct function *function =
            find_function(b->diagnostics, &candidate->functions, kernel, symbol, sound);
        struct function unseen = {.symbol = symbol};
        if (!function && candidate->opaque && candidate->functions.count == 0)
            function = &unseen;
        if (!function)
            continue;
        *sound = *sound && check_signature(b->diagnostics, kernel, function, candidate->file);
        add_binding(b, kernel, candidate, function);
        bound = true;
        if (kind == HOST_CODE) {
            b->host_functions[kernel->number] =
                memcpy(POOL_NEW(b->pool, struct function), function, sizeof *function);
            break;
        }
    }
    return bound;
}

static bool bind_kernel(struct builder *b, const struct kernel *kernel, enum code_kind kind)
{
    const char *symbol = wanted_symbol(kernel, kind), *instance = b->instances[kernel->number];
    bool sound = true;
    if ((kind == CUDA_CODE && instance && bind_symbol(b, kernel, kind, instance, &sound)) ||
        bind_symbol(b, kernel, kind, symbol, &sound) ||
        (kind == HOST_CODE && kernel->symbol_is_shared &&
         bind_symbol(b, kernel, kind, kernel->name, &sound)))
        return sound;
    struct suggestion suggestion = {.typed = symbol};
    EACH(candidate, b->candidates)
        EACH(function, candidate->functions)
            consider_name(&suggestion, function->name);
    const char *hint =
        kind == HOST_CODE
            ? (strchr(symbol, '<') ? "; a template must be instantiated in its own source"
                                   : "; a static or inline function is not exported")
            : "; a template is named with its arguments, as in 'symbol \"f<float>\";'";
    return FAIL(b->diagnostics, kernel->place, "the %s code of library '%s' has no %s '%s'%s",
                code_kind_names[kind], b->library->name, kind == HOST_CODE ? "function" : "kernel",
                symbol, suggestion.best ? suggestion_text(&suggestion) : hint);
}

static bool build_library(struct builder *b, const struct library *library, enum code_kind kind)
{
    bool used = false;
    EACH(kernel, b->graph->used_kernels)
        used |= (*kernel)->library == library;
    if (!used)
        return true;
    b->library = library;
    bool built = open_workspace(&b->workspace) &&
                 (kind == HOST_CODE ? build_host_library(b) : build_cuda_library(b));
    bool sound = built;
    EACH(kernel, b->graph->used_kernels)
        if (built && (*kernel)->library == library)
            sound &= bind_kernel(b, *kernel, kind);
    EACH(candidate, b->candidates)
        free(candidate->functions.items);
    b->candidates.count = 0;
    return sound;
}

/* For `threads`, a block as large as the kernel allows. */
static void choose_block(struct graph *graph, struct launch *launch, uint32_t size)
{
    int64_t threads;
    uint32_t block = launch->fields[GKP_BLOCK] = constant_expression(graph, gk_integer(size));
    launch->fields[GKP_GRID] =
        is_constant_integer(graph, launch->threads, &threads)
            ? constant_expression(graph, gk_integer((threads + size - 1) / size))
            : intern_expression(
                  graph, (struct gkp_expression){GKP_CEILING_DIVIDE, {launch->threads, block}, 0});
}

static bool settle_launch(struct graph *graph, const struct op *op, const struct kernel_code *code,
                          struct diagnostics *d)
{
    struct launch *launch = &graph->launches.items[op->launch];
    const uint32_t *required = code->required_block;
    int64_t block[3];
    for (int i = 0; i < 3; i++)
        if (!is_constant_integer(graph, launch->fields[GKP_BLOCK + i], &block[i]))
            return true;
    if (launch->threads != NONE &&
        (required[0] || (code->most_threads && code->most_threads < block[0]))) {
        block[0] = required[0] ? required[0] : code->most_threads;
        choose_block(graph, launch, (uint32_t)block[0]);
    }
    if (required[0] &&
        (block[0] != required[0] || block[1] != required[1] || block[2] != required[2]))
        return FAIL(d, op->place, "the real '%s' requires a block of %u, %u, %u", op->name,
                    required[0], required[1], required[2]);
    if (code->most_threads && block[0] * block[1] * block[2] > code->most_threads)
        return FAIL(d, op->place, "the real '%s' allows at most %u threads in a block, not %d",
                    op->name, code->most_threads, (int)(block[0] * block[1] * block[2]));
    return true;
}

bool build_code(struct graph *graph, const struct code_options *options, struct diagnostics *d,
                struct code *code)
{
    size_t count = graph->used_kernels.count;
    struct builder b = {graph,
                        options,
                        d,
                        code,
                        &code->pool,
                        {&code->pool, d, NULL, 0},
                        .instances = POOL_ARRAY(&code->pool, const char *, count),
                        .host_functions = POOL_ARRAY(&code->pool, const struct function *, count)};
    for (size_t i = 0; i < count; i++)
        PUSH(code->kernels, (struct kernel_code){0});
    bool sound = true;
    for (enum code_kind kind = 0; kind < CODE_KINDS; kind++)
        EACH(library, graph->libraries)
            if (options->wanted[kind])
                sound &= build_library(&b, *library, kind);
    sound = sound && (!options->wanted[HOST_CODE] || count == 0 || build_callers(&b));
    close_workspace(&b.workspace);
    free(b.candidates.items);
    if (!sound || !options->wanted[CUDA_CODE])
        return sound;
    EACH(block, graph->blocks)
        EACH(op, block->ops)
            if (op->kernel)
                sound &= settle_launch(graph, op, &code->kernels.items[op->kernel->number], d);
    return sound;
}

void code_free(struct code *code)
{
    EACH(kernel, code->kernels)
        free(kernel->bindings.items);
    free(code->kernels.items);
    free(code->images.items);
    pool_free(&code->pool);
}
