/* Names a job's entry: first from its dry run, and then from its preprocessed source. */
#include "compiler/toolchain/cache.h"
#include "compiler/toolchain/cache_store.h"
#include "compiler/toolchain/flags.h"
#include "compiler/toolchain/header_search.h"
#include "compiler/toolchain/probes.h"

/* In `lasting`'s pool; NULL if the findings are not complete. It frees them. */
static const char *hash_findings(struct workspace *lasting, struct workspace *w,
                                 const struct job *job, struct findings *found)
{
    EACH(path, found->files)
        PUSH(found->texts, hash_file(w, job, *path));
    const char *hash = pool_format(lasting->pool, "%s", hash_texts(w, &found->texts));
    findings_free(found);
    return found->are_complete ? hash : NULL;
}

/* What is read of a probe is large, and needed only briefly. */
static struct workspace with_pool(const struct workspace *w, struct pool *pool)
{
    struct workspace copy = *w;
    copy.pool = pool;
    return copy;
}

static void name_by_commands(struct workspace *lasting, struct probe *probe, struct lookup *lookup)
{
    /* What no command shows, since the tools behind the compiler read it themselves. */
    static const char *const variables[] = {
        "CPATH",         "C_INCLUDE_PATH",  "CPLUS_INCLUDE_PATH",
        "COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_RUN_PATH",
        "LDEMULATION",   "GNUTARGET",       "SOURCE_DATE_EPOCH"};
    struct pool pool = {0};
    struct workspace w = with_pool(lasting, &pool);
    struct findings found = read_dry_run(&w, probe);
    PUSH(found.texts, job_folder(&w, probe->job));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        PUSH(found.texts, from_environment(variables[i], ""));
    APPEND(found.texts, probe->job->arguments.items, probe->job->arguments.count);
    string_list *folders = &lookup->library_folders;
    folders->items = POOL_ARRAY(lasting->pool, const char *, found.library_folders.count);
    EACH(folder, found.library_folders)
        folders->items[folders->count++] = pool_format(lasting->pool, "%s", *folder);
    probe->may_be_skipped = found.show_preprocessor;
    lookup->entry = hash_findings(lasting, &w, probe->job, &found);
    pool_free(&pool);
}

/* nvcc takes a tenth of a second to preprocess for each GPU. So the whole name is kept under the
 * first, with a manifest of all that the search for headers could have met. */
static bool recall_name(struct workspace *w, const struct job *job, struct lookup *lookup)
{
    struct bytes kept;
    string_list paths = {0};
    const char *name = take_from_store(w->pool, job->cache->folder, lookup->entry, &kept)
                           ? check_manifest(w, job, (const char *)kept.at, &paths)
                           : NULL;
    free(paths.items);
    lookup->entry = name ? name : lookup->entry;
    return name != NULL;
}

static void name_by_source(struct workspace *lasting, const struct probe *probe,
                           struct lookup *lookup)
{
    const struct job *job = probe->job;
    struct pool pool = {0};
    struct workspace w = with_pool(lasting, &pool);
    struct findings found = read_preprocessing(&w, probe);
    string_list present = {0}, absent = {0};
    byte_list kept = {0};
    APPEND(present, found.files.items, found.files.count);
    bool is_traced =
        probe->may_be_skipped && found.are_complete &&
        trace_header_search(&w, job, found.source, probe->run.output, &present, &absent) &&
        write_manifest(&w, job, &present, &absent, lookup->began, &kept);
    const char *first = lookup->entry;
    PUSH(found.texts, first);
    lookup->entry = hash_findings(lasting, &w, job, &found);
    if (is_traced && lookup->entry) {
        APPEND(kept, lookup->entry, strlen(lookup->entry) + 1);
        put_in_store(&pool, job->cache->folder, first,
                     (struct bytes){(unsigned char *)kept.items, kept.count});
    }
    free(present.items);
    free(absent.items);
    free(kept.items);
    pool_free(&pool);
}

bool name_entries(struct workspace *w, const struct job *jobs, struct lookup *lookups, size_t count)
{
    struct probe *probes = NEW_ARRAY(struct probe, count);
    for (size_t i = 0; i < count; i++) {
        bool is_kept = jobs[i].product && jobs[i].cache->folder;
        probes[i].job = is_kept && !jobs[i].is_like_first ? &jobs[i] : NULL;
        clock_gettime(CLOCK_REALTIME, &lookups[i].began);
    }
    bool ran = run_probes(w, probes, count, DRY_RUN);
    for (size_t i = 0; ran && i < count; i++) {
        if (jobs[i].is_like_first && probes[0].run.output)
            probes[i] = (struct probe){&jobs[i], .run = probes[0].run};
        if (probes[i].job)
            name_by_commands(w, &probes[i], &lookups[i]);
        if (!lookups[i].entry || jobs[i].tracking != BY_COMPILER ||
            (probes[i].may_be_skipped && recall_name(w, &jobs[i], &lookups[i])))
            probes[i].job = NULL;
    }
    ran = ran && run_probes(w, probes, count, PREPROCESSING);
    for (size_t i = 0; ran && i < count; i++)
        if (probes[i].job)
            name_by_source(w, &probes[i], &lookups[i]);
    free(probes);
    return ran;
}
