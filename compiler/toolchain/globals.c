#include "compiler/toolchain/globals.h"

enum { MOST_ALIGNMENT = 16 }; /* that any element needs */

bool are_one_program(const struct listed_image *a, const struct listed_image *b)
{
    if (strcmp(a->file, b->file) == 0)
        return true;
    if (is_cuda_source(a->file) || is_cuda_source(b->file))
        return false;
    EACH(one, a->functions)
        EACH(other, b->functions)
            if (strcmp(one->symbol, other->symbol) == 0)
                return true;
    return false;
}

struct global *find_global(const struct module *module, const struct library *library,
                           const struct listed_image *image, const char *symbol)
{
    EACH(global, module->context->globals) {
        const char *own = (*global)->symbols[(*global)->symbols[CUDA_CODE] ? CUDA_CODE : HOST_CODE];
        if ((*global)->library == library && strcmp(own, symbol) == 0 &&
            is_in_file(*global, image->file))
            return *global;
    }
    return NULL;
}

/* Private variables of several files may have one name, and a plan's tensors may not. */
static const char *tensor_name(const struct module *module, const struct library *library,
                               const struct variable *variable)
{
    struct pool *pool = &module->context->pool;
    const char *name = pool_format(pool, "%s.%s", library->name, variable->name);
    EACH(global, module->context->globals)
        if (strcmp(module->buffers.items[(*global)->buffer].name, name) == 0)
            return pool_format(pool, "%s.%zu", name, module->context->globals.count);
    return name;
}

static uint32_t count_earlier_namesakes(const struct listing *listing,
                                        const struct listed_image *image, const char *symbol)
{
    uint32_t count = 0;
    const char *counted = "";
    for (const struct listed_image *other = listing->images.items;
         strcmp(other->file, image->file) != 0; other++)
        if (is_cuda_source(other->file) && strcmp(other->file, counted) != 0 &&
            find_variable(&other->variables, symbol)) {
            counted = other->file;
            count++;
        }
    return count;
}

struct global *add_global(struct module *module, const struct library *library,
                          const struct listing *listing, const struct listed_image *image,
                          const struct variable *variable, const struct location *location)
{
    struct global *global = find_global(module, library, image, variable->symbol);
    if (global)
        return global;
    struct pool *pool = &module->context->pool;
    enum code_kind kind = listing->kind == HOST_FUNCTIONS ? HOST_CODE : CUDA_CODE;
    global = POOL_INIT(
        pool, struct global,
        {library, .is_constant_space = variable->is_constant_space, .is_const = variable->is_const,
         .starts_as_zeros = true, .is_opaque = variable->is_opaque,
         .earlier_namesakes = count_earlier_namesakes(listing, image, variable->symbol)});
    global->symbols[kind] = variable->symbol;
    uint32_t alignment = variable->alignment;
    EACH(other, listing->images) {
        const struct variable *same = find_variable(&other->variables, variable->symbol);
        if (!same || !are_one_program(image, other))
            continue;
        POOL_PUSH(pool, global->files, other->file);
        global->starts_as_zeros &= !same->has_initialiser;
        alignment = MIN(alignment, same->alignment);
    }
    struct buffer buffer = {.name = tensor_name(module, library, variable),
                            .location = location,
                            .kind = GKRT_KIND_STATE,
                            .type = (uint8_t)variable->type,
                            .place = kind == HOST_CODE ? GKP_ON_HOST : 0,
                            .is_global = true};
    global->buffer = add_buffer(module, buffer, &variable->shape);
    module->buffers.items[global->buffer].alignment =
        MAX(MIN(alignment, MOST_ALIGNMENT), gk_types[variable->type].size);
    global->tensor = module->buffers.items[global->buffer].tensor;
    POOL_PUSH(pool, module->context->globals, global);
    return global;
}
