/* The entries of the cache: finding a job's result, and keeping it. */
#include "compiler/toolchain/cache.h"

static const char *product_path(struct workspace *w, const struct job *job)
{
    return path_from(w->pool, job_folder(w, job), job->product);
}

/* No dependency file lists response files, spec files and the like. */
static void note_files_in_flags(struct workspace *w, const struct job *job)
{
    struct flag_reader flags = {w->pool, .folder = job_folder(w, job)};
    read_flags(&flags, job->arguments.items + job->tool_words,
               job->arguments.count - job->tool_words);
    EACH(path, flags.files)
        note_read(w, job, *path);
    flag_reader_free(&flags);
}

/* An entry is a manifest and two texts that each end with a NUL: whether the job succeeded, and
 * what it printed. The product follows. */
static bool finish_from(struct workspace *w, struct job *job, struct bytes entry)
{
    string_list paths = {0};
    const char *at = check_manifest(w, job, (const char *)entry.at, &paths);
    for (size_t i = 0; at && i < paths.count; i++)
        note_read(w, job, paths.items[i]);
    free(paths.items);
    if (!at)
        return false;
    job->succeeded = *at == 'y';
    job->output = at + 2;
    at = job->output + strlen(job->output) + 1;
    return !job->succeeded || write_file(w->diagnostics, product_path(w, job), at,
                                         (size_t)((const char *)entry.at + entry.size - at));
}

bool look_up(struct workspace *w, struct job *job, struct lookup *lookup)
{
    struct bytes entry;
    note_files_in_flags(w, job);
    if (lookup->key && load_entry(w->pool, job->cache->folder, lookup->key, &entry) &&
        finish_from(w, job, entry))
        return true;
    lookup->depfile = pool_format(w->pool, "%s.d", job->product);
    if (job->tracking == BY_COMPILER)
        add_arguments(job, "-MD", "-MF", lookup->depfile, "-MT", "product", NULL);
    if (job->tracking == BY_LINKER)
        add_arguments(job, "-Xlinker",
                      pool_format(w->pool, "--dependency-file=%s", lookup->depfile), NULL);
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

void keep_result(struct workspace *w, const struct job *job, const struct lookup *lookup)
{
    struct bytes product = {0};
    string_list paths = list_dependencies(w, job, lookup->depfile), absent = {0};
    byte_list entry = {0};
    EACH(path, paths)
        note_read(w, job, *path);
    bool is_sure = lookup->key && (job->succeeded || will_fail_again(job)) &&
                   (job->tracking == UNTRACKED || paths.count > 0);
    if (is_sure && job->tracking == BY_LINKER)
        list_absent_libraries(w, job, &paths, &lookup->library_folders, &absent);
    if (is_sure && write_manifest(w, job, &paths, &absent, lookup->began, &entry) &&
        (!job->succeeded || read_file(w->pool, NULL, NULL, product_path(w, job), &product))) {
        APPEND(entry, job->succeeded ? "y" : "n", 2);
        APPEND(entry, job->output, strlen(job->output) + 1);
        APPEND(entry, product.at, product.size);
        save_entry(w->pool, job->cache->folder, lookup->key, &entry);
    }
    free(paths.items);
    free(absent.items);
    free(entry.items);
}
