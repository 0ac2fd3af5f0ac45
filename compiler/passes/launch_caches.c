/* The CUDA driver keeps the cache preference and the carve-out with the function and not with the
 * launch, so all declarations of a function must agree on them. */
#include "compiler/passes/launches.h"

static bool share_a_binding(const struct code *code, const struct kernel_code *a,
                            const struct kernel_code *b)
{
    EACH(first, a->bindings)
        EACH(second, b->bindings)
            if (first->image == second->image && strcmp(first->symbol, second->symbol) == 0 &&
                code->images.items[first->image].kind != GKP_SHARED_OBJECT)
                return true;
    return false;
}

/* For kernels with no code. Declarations whose parameters differ may be of different overloads. */
static bool are_declared_alike(const struct kernel *a, const struct kernel *b)
{
    bool alike = a->library && a->library == b->library &&
                 a->parameter_count == b->parameter_count &&
                 strcmp(wanted_symbol(a, CUDA_CODE), wanted_symbol(b, CUDA_CODE)) == 0;
    for (uint32_t i = 0; alike && i < a->parameter_count; i++)
        alike = a->parameters[i].type == b->parameters[i].type &&
                (a->parameters[i].mode == MODE_VALUE) == (b->parameters[i].mode == MODE_VALUE);
    return alike;
}

static bool are_one_function(const struct code *code, const struct kernel *a,
                             const struct kernel *b)
{
    const struct kernel_code *first = cuda_code_of(code, a), *second = cuda_code_of(code, b);
    return first && second ? share_a_binding(code, first, second) : are_declared_alike(a, b);
}

static bool are_set_alike(const struct kernel *a, const struct kernel *b)
{
    return a->cache == b->cache && a->carveout == b->carveout;
}

bool check_cache_settings(const struct module *module, const struct code *code,
                          struct diagnostics *d)
{
    bool ok = true;
    struct kernel *const *kernels = module->context->used_kernels.items;
    size_t count = module->context->used_kernels.count;
    /* By kernel: the next one with other settings. Most kernels have the same, so this skips
     * them. */
    size_t *next_unlike = NEW_ARRAY(size_t, count);
    for (size_t i = count; i-- > 0;)
        next_unlike[i] =
            i + 1 < count && are_set_alike(kernels[i], kernels[i + 1]) ? next_unlike[i + 1] : i + 1;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < i;
             k = are_set_alike(kernels[k], kernels[i]) ? next_unlike[k] : k + 1) {
            const struct kernel *a = kernels[k], *b = kernels[i];
            if (are_set_alike(a, b) || !are_one_function(code, a, b))
                continue;
            ok = FAIL(d, b->location,
                      "'%s' and '%s' are one real kernel, so they need the same '%s'", b->name,
                      a->name, a->cache != b->cache ? "cache" : "carveout");
            report_note(d, a->location, "'%s' is declared here", a->name);
            break;
        }
    free(next_unlike);
    return ok;
}
