/* Finds the variable behind each of the graph's globals, in every image that has it.
 *
 * A .cu file with functions is built twice, and each build has its own variables. The functions can
 * use only those in their shared object. So the globals are bound there, and so are the kernels
 * that use them. */
#include "compiler/toolchain/builder.h"

static bool is_being_bound(const struct builder *b, const struct global *global)
{
    const bool *wanted = b->options->wanted;
    if (global->library != b->library || b->options->cuda_facts_only)
        return false;
    if (b->kind == CUDA_CODE)
        return wanted[CUDA_CODE] && global->symbols[CUDA_CODE];
    return global->symbols[HOST_CODE] && (wanted[HOST_CODE] || !global->symbols[CUDA_CODE]);
}

bool has_globals(const struct builder *b)
{
    EACH(global, b->context->globals)
        if (is_being_bound(b, *global))
            return true;
    return false;
}

static bool is_shared(const struct builder *b, const struct global *global)
{
    return b->kind == CUDA_CODE && b->has_functions && is_being_bound(b, global) &&
           is_cuda_source(global->files.items[0]);
}

bool shares_globals(const struct builder *b)
{
    EACH(global, b->context->globals)
        if (is_shared(b, *global))
            return true;
    return false;
}

/* The one that gkc has linked from the library's sources. */
static struct artifact *own_shared_object(const struct builder *b)
{
    EACH(artifact, b->artifacts)
        if (artifact->image.source.link)
            return artifact;
    return NULL;
}

static bool is_home_of(const struct builder *b, const struct artifact *artifact,
                       const struct global *global)
{
    if (is_shared(b, global))
        return artifact == own_shared_object(b);
    return find_variable(&artifact->variables, global->symbols[b->kind]) &&
           (b->kind == HOST_CODE || is_in_file(global, artifact->file));
}

void bind_globals(struct builder *b)
{
    EACH(global, b->context->globals)
        EACH(artifact, b->artifacts) {
            if (!is_being_bound(b, *global) || !is_home_of(b, artifact, *global))
                continue;
            const char *symbol = (*global)->symbols[b->kind];
            /* Private variables of several files may have one symbol. */
            if (is_shared(b, *global) && (*global)->earlier_namesakes > 0)
                symbol = pool_format(b->pool, "%s#%u", symbol, (*global)->earlier_namesakes);
            struct global_code *code = &b->code->globals.items[global - b->context->globals.items];
            POOL_PUSH(b->pool, code->bindings[b->kind],
                      (struct binding){keep_image(b, artifact), NONE, .symbol = symbol});
        }
}

static bool uses_shared_global(const struct builder *b, const struct kernel *kernel)
{
    EACH(use, kernel->globals)
        if (is_shared(b, use->global))
            return true;
    return false;
}

void bind_kernels_with_functions(struct builder *b)
{
    EACH(kernel, b->context->used_kernels) {
        struct kernel_code *code = &b->code->kernels.items[(*kernel)->number];
        if (!is_being_built(b, *kernel) || (*kernel)->is_function ||
            !uses_shared_global(b, *kernel))
            continue;
        const char *symbol = code->bindings.items[code->bindings.count - 1].symbol;
        code->bindings.count = code->host_kernel != NULL;
        POOL_PUSH(b->pool, code->bindings,
                  (struct binding){keep_image(b, own_shared_object(b)), NONE, .symbol = symbol});
    }
}
