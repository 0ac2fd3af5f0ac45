#include "compiler/toolchain/builder.h"

#include <errno.h>
#include <unistd.h>

struct builder new_builder(const struct ir_context *context, const struct code_options *options,
                           struct diagnostics *d, struct code *code)
{
    if (options && !code->cache)
        code->cache = POOL_INIT(
            &code->pool, struct cache,
            {&code->pool, .folder = options->uses_cache ? find_cache_folder(&code->pool) : NULL});
    return (struct builder){context,
                            options,
                            d,
                            code,
                            &code->pool,
                            {&code->pool, d, .folder = NULL},
                            .nvcc = find_nvcc(&code->pool)};
}

bool want_kernel(struct pool *pool, wanted_list *list, struct wanted wanted)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct wanted *other = &list->items[middle];
        int order = strcmp(other->symbol, wanted.symbol);
        order = order ? order : !other->preferred - !wanted.preferred;
        if (order == 0) {
            bool is_more = wanted.needs_types && !other->needs_types;
            other->needs_types |= is_more;
            other->never_releases &= wanted.never_releases;
            return is_more;
        }
        *(order < 0 ? &low : &high) = middle + (order < 0);
    }
    POOL_RESERVE(pool, *list, 1);
    memmove(list->items + low + 1, list->items + low, (list->count++ - low) * sizeof wanted);
    list->items[low] =
        (struct wanted){pool_format(pool, "%s", wanted.symbol),
                        wanted.preferred ? pool_format(pool, "%s", wanted.preferred) : NULL,
                        wanted.needs_types, wanted.never_releases};
    return true;
}

void drop_artifacts(struct builder *b)
{
    b->artifacts.count = 0;
    pool_free(&b->ptx_pool);
}

void set_product(struct builder *b, struct job *job, const char *product, enum tracking tracking)
{
    add_arguments(job, "-o", product, NULL);
    job->product = product;
    job->tracking = tracking;
    job->cache = b->code->cache;
}

bool report_job(struct builder *b, const struct job *job, const struct location *location,
                const char *what)
{
    if (!job->succeeded || !b->diagnostics->is_quiet || b->diagnostics->warnings_are_errors)
        fputs(job->output, b->diagnostics->stream);
    if (job->succeeded && b->diagnostics->warnings_are_errors && strstr(job->output, "warning"))
        return FAIL(b->diagnostics, location, "%s has warnings, which -Werror makes errors", what);
    return job->succeeded || FAIL(b->diagnostics, location,
                                  "%s does not build; the compiler's messages are above", what);
}

bool require_readable(struct builder *b, const struct library_file *file)
{
    return access(file->path, R_OK) == 0 ||
           FAIL(b->diagnostics, file->location, "cannot read %s: %s", file->path, strerror(errno));
}

bool read_product(struct builder *b, const struct job *job, struct bytes *bytes)
{
    return read_file(b->pool, b->diagnostics, NULL, path_from(b->pool, job->folder, job->product),
                     bytes);
}

struct artifact *new_artifact(struct builder *b, const struct library_file *file,
                              enum gkp_image_kind kind, struct bytes bytes)
{
    POOL_PUSH(b->pool, b->artifacts,
              (struct artifact){{.kind = kind, .bytes = bytes}, file->path, .number = NONE});
    return &b->artifacts.items[b->artifacts.count - 1];
}
