/* The entries of the cache: finding a job's result, and keeping it. */
#include "compiler/toolchain/cache.h"

static const char *depfile_of(struct job *job)
{
    return pool_format(&job->scratch, "%s.d", job->product);
}

/* An entry has 'y' or 'n' for whether the job succeeded, what it printed, a NUL, and the product.
 */
static bool finish_from_cache(struct job *job)
{
    string_list paths = {0};
    struct bytes entry;
    if (!job->key || !load_entry(job, &paths, &entry))
        return false;
    note_reads(job, &paths);
    const char *text = (const char *)entry.at;
    size_t start = strlen(text) + 1;
    job->succeeded = *text == 'y';
    job->output = pool_format(job->workspace->pool, "%s", text + 1);
    return !job->succeeded || write_file(job->workspace->diagnostics,
                                         path_from(&job->scratch, job->folder, job->product),
                                         text + start, entry.size - start);
}

bool look_up(struct job *job)
{
    /* No dependency file lists response files, spec files and the like. */
    struct flag_reader flags = {&job->scratch, .folder = job->folder};
    read_flags(&flags, job->arguments.items + job->tool_words,
               job->arguments.count - job->tool_words);
    note_reads(job, &flags.files.texts);
    if (finish_from_cache(job))
        return true;
    if (job->tracking == BY_COMPILER)
        add_arguments(job, "-MD", "-MF", depfile_of(job), "-MT", "product", NULL);
    if (job->tracking == BY_LINKER)
        add_arguments(job, "-Xlinker",
                      pool_format(&job->scratch, "--dependency-file=%s", depfile_of(job)), NULL);
    return false;
}

/* gkc goes on after some failures of nvcc, such as code that an old GPU cannot run, and would pay
 * for them in every build. nvcc's status does not tell those from a full disk; only its text does.
 */
static bool will_fail_again(const struct job *job)
{
    static const char *const transient[] = {
        "space", "memory allocation", "out of memory", "signal", "Killed", "No such", "annot"};
    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (strstr(job->output, transient[i]))
            return false;
    return job->is_nvcc && strstr(job->output, "error");
}

void keep_result(struct job *job)
{
    struct pool *pool = &job->scratch;
    struct bytes product = {0};
    struct manifest manifest = {.present = list_dependencies(job, depfile_of(job))};
    note_reads(job, &manifest.present);
    if (!job->key || (job->tracking != UNTRACKED && manifest.present.count == 0))
        return;
    if (job->tracking == BY_LINKER)
        add_absent_libraries(job, &manifest);
    if (job->succeeded
            ? read_file(pool, SILENTLY, NULL, path_from(pool, job->folder, job->product), &product)
            : will_fail_again(job))
        save_entry(job, &manifest,
                   pool_format(pool, "%c%s", job->succeeded ? 'y' : 'n', job->output), product);
    pool_free(pool);
}

static struct result *result_of(struct job *job)
{
    struct cache *cache = job->cache;
    size_t i = add_to_set(cache->pool, &cache->identities, job->identity, strlen(job->identity));
    if (i == cache->results.count)
        POOL_PUSH(cache->pool, cache->results, (struct result){0});
    return &cache->results.items[i];
}

bool recall_result(struct job *job)
{
    const struct result *result = job->identity ? result_of(job) : NULL;
    if (!result || !result->output)
        return false;
    job->succeeded = result->succeeded;
    job->output = result->output;
    return !job->succeeded ||
           write_file(job->workspace->diagnostics, workspace_path(job->workspace, job->product),
                      result->product.at, result->product.size);
}

void remember_result(struct job *job)
{
    struct bytes product = {0};
    if (job->identity && job->output &&
        (!job->succeeded || read_file(job->cache->pool, SILENTLY, NULL,
                                      workspace_path(job->workspace, job->product), &product)))
        *result_of(job) = (struct result){job->succeeded, job->output, product};
}
