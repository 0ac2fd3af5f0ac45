/* Guesses what a function launches, for its cost. Host code is not analysed, so each kernel of a
 * library that the graph does not call is taken to be launched once, and the library's functions
 * take equal shares of that. The instances of a template are alternatives, and count as one. */
#include "compiler/passes/code_effects.h"

static bool are_alternatives(const struct function *a, const struct function *b)
{
    const char *own = a->name ? a->name : a->symbol, *other = b->name ? b->name : b->symbol;
    size_t length = strcspn(own, "<");
    return strcspn(other, "<") == length && memcmp(own, other, length) == 0;
}

static bool is_called_by_graph(const called_list *called, const struct function *f)
{
    EACH(c, *called)
        if (c->builds.count > 0 && are_alternatives(c->builds.items->function, f))
            return true;
    return false;
}

static void add_image(struct ir_context *context, const called_list *called,
                      const struct listed_image *image, struct kernel *function, double share)
{
    EACH(f, image->functions) {
        if (!f->effects || f->effects->pointers.count == 0 || is_called_by_graph(called, f))
            continue;
        unsigned alternatives = 0;
        EACH(other, image->functions)
            alternatives += are_alternatives(f, other);
        POOL_PUSH(&context->pool, function->launchables,
                  (struct launchable){image->ptx, f->symbol, f->build.static_shared,
                                      share / MAX(alternatives, 1)});
    }
}

/* A file has an image for each architecture, and the last is the newest. */
static bool is_last_of_file(const struct listing *listing, const struct listed_image *image)
{
    EACH(other, listing->images)
        if (other > image && other->ptx && strcmp(other->file, image->file) == 0)
            return false;
    return true;
}

void list_launchables(struct ir_context *context, const called_list *called)
{
    EACH(c, *called) {
        if (!c->kernel->is_function || !c->listing || c->kernel->is_supplied)
            continue;
        unsigned functions = 0;
        EACH(other, *called)
            functions += other->kernel->is_function && other->listing == c->listing &&
                         (other == c || strcmp(other->kernel->name, c->kernel->name) != 0);
        EACH(image, c->listing->images)
            if (image->ptx && is_cuda_source(image->file) && is_last_of_file(c->listing, image))
                add_image(context, called, image, c->kernel, 1.0 / MAX(functions, 1));
    }
}
