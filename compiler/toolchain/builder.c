#include "compiler/toolchain/builder.h"

#include <errno.h>
#include <unistd.h>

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
    POOL_PUSH(
        b->pool, b->artifacts,
        (struct artifact){
            {.kind = kind, .bytes = bytes}, file->path, .instances = b->instances, .number = NONE});
    return &b->artifacts.items[b->artifacts.count - 1];
}
