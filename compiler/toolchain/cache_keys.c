/* Computes the cache's key for a job by asking its compiler: first for a dry run, and then for the
 * preprocessed source. The command alone is not enough. Wrappers, spec files and the environment
 * add flags, -march=native depends on the processor, and a search for a header may find a file that
 * was not there before. */
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/toolchain/cache.h"

/* Tools name their temporary files at random, so those are known by this folder. */
#define QUERY_FOLDER "gkc_query"

/* The questions to the compiler about one job. */
struct query {
    const struct job *job; /* NULL if there are no more */
    const char *folder;    /* for what the compiler writes */
    struct job run;        /* the last */
    bool may_skip_preprocessing;
};

/* What decides a job's product, as far as one answer shows. */
struct key_inputs {
    struct workspace *workspace;
    bool are_complete;           /* if not, the product must not be kept */
    bool may_skip_preprocessing; /* it is nvcc for one GPU, and gets no flags but those seen */
    string_list texts;           /* commands and preprocessed sources */
    const char *source;          /* the last of the sources */
    string_list files;           /* programs, and whatever else the commands name */
    string_list programs, program_folders, library_folders;
    struct flag_reader flags;
};

static bool makes_object(const struct job *nvcc)
{
    return strcmp(nvcc->arguments.items[nvcc->tool_words], "-c") == 0;
}

static struct job query_job(struct workspace *w, const struct query *query, bool preprocesses)
{
    const struct job *own = query->job;
    struct job job = {
        .folder = own->folder, .temporary_folder = query->folder, .is_own_code = own->is_own_code};
    EACH(argument, own->arguments)
        PUSH(job.arguments, preprocesses && *argument == own->product
                                ? path_from(w->pool, query->folder, "source.ii")
                                : *argument);
    if (!preprocesses) {
        add_arguments(&job, own->is_nvcc ? "--dryrun" : "-###", NULL);
    } else if (!own->is_nvcc) {
        add_arguments(&job, "-E", "-fpch-preprocess", NULL);
    } else {
        /* -E is one pass, for a GPU, but an object has several. -v shows the host compiler's part.
         */
        job.arguments.items[own->tool_words] = makes_object(own) ? "-M" : "-E";
        add_arguments(&job, "-Xcompiler=-v", NULL);
        if (makes_object(own))
            add_arguments(&job, "--keep", "--keep-dir", query->folder, NULL);
    }
    return job;
}

static bool run_queries(struct workspace *w, struct query *queries, size_t count, bool preprocesses)
{
    VECTOR(struct job) jobs = {0};
    for (struct query *query = queries; query < queries + count; query++) {
        if (query->job && !query->folder) {
            const char *name = new_scratch_name(w, QUERY_FOLDER);
            query->folder = query->job->folder ? workspace_path(w, name) : name;
            mkdir(workspace_path(w, name), 0700);
        }
        if (query->job)
            PUSH(jobs, query_job(w, query, preprocesses));
    }
    bool ran = jobs.count == 0 || run_jobs(w, jobs.items, jobs.count);
    for (size_t i = 0, next = 0; ran && next < jobs.count; i++)
        if (queries[i].job)
            queries[i].run = jobs.items[next++];
    free(jobs.items);
    return ran;
}

static void split_folders(struct key_inputs *in, const char *list, string_list *folders)
{
    struct pool *pool = in->workspace->pool;
    char *copy = pool_format(pool, "%s", list), *rest;
    for (char *folder = strtok_r(copy, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
        PUSH(*folders, path_from(pool, in->flags.folder, folder));
}

/* Whether the line only sets a search path. The key has what a path finds, and not the path. */
static bool read_search_path(struct key_inputs *in, const char *line)
{
    const char *value = strchrnul(line, '=');
    value += *value != '\0';
    if (HAS_ANY_PREFIX(line, "COMPILER_PATH=", "PATH=", "CICC_PATH="))
        split_folders(in, value, &in->program_folders);
    else if (has_prefix(line, "LIBRARY_PATH="))
        split_folders(in, value, &in->library_folders);
    else if (has_prefix(line, "NVVMIR_LIBRARY_DIR="))
        PUSH(in->files, pool_format(in->workspace->pool, "%s/libdevice.10.bc", value));
    else
        return has_prefix(line, "LD_LIBRARY_PATH=");
    return true;
}

/* These flags make the compiler read files that no command names. */
static bool hides_inputs(const char *word)
{
    return HAS_ANY_PREFIX(word, "-fprofile-use", "-fprofile-instr-use", "-fauto-profile",
                          "-fbranch-probabilities", "-fmodules", "-fmodule-", "-fplugin",
                          "-fpass-plugin", "-include-pch", "-wrapper");
}

static void read_commands(struct key_inputs *in, const struct job *run)
{
    struct pool *pool = in->workspace->pool;
    in->are_complete &= run->succeeded;
    char *lines = pool_format(pool, "%s", run->output), *rest;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        line += has_prefix(line, "#$ ") ? 3 : 0;
        if (read_search_path(in, line) || HAS_ANY_PREFIX(line, "Configured with:", "MAKEFLAGS="))
            continue;
        string_list words = {0};
        split_words(pool, line, &words);
        size_t kept = 0;
        EACH(word, words) {
            bool is_random = strstr(*word, QUERY_FOLDER) || strstr(*word, "tmpxft_");
            /* A dry run does not show what the driver would write into a response file. */
            in->are_complete &= !hides_inputs(*word) && !(is_random && **word == '@');
            in->may_skip_preprocessing &= !strstr(*word, "=native") && !strstr(*word, "specs");
            if (!is_random)
                words.items[kept++] = *word;
        }
        if (kept > 0 && !strpbrk(words.items[0], "=:$"))
            PUSH(in->programs, words.items[0]);
        APPEND(in->texts, words.items, kept);
        read_flags(&in->flags, words.items, kept);
        free(words.items);
    }
}

/* The assembler reads the files of .incbin and .include, and a precompiled header has no text. */
static bool is_whole_source(const char *text)
{
    const char *directive = text;
    while ((directive = strcasestr(directive, ".include")) && !strchr(" \t\\\"", directive[8]))
        directive++;
    return !directive && !strcasestr(text, ".incbin") && !strstr(text, "pch_preprocess");
}

static void read_sources(struct key_inputs *in, const char *folder)
{
    struct pool *pool = in->workspace->pool;
    struct dirent **files;
    int count = scandir(folder, &files, NULL, alphasort);
    for (int i = 0; i < count; free(files[i++])) {
        struct bytes text;
        if (!has_suffix(files[i]->d_name, ".ii"))
            continue;
        const char *path = path_from(pool, folder, files[i]->d_name);
        bool is_read = read_file(pool, NULL, NULL, path, &text);
        unlink(path);
        in->are_complete &= is_read && is_whole_source((const char *)text.at);
        /* nvcc's list of dependencies is there too, and names its target after this folder. */
        if (!is_read)
            continue;
        in->source = (const char *)text.at;
        PUSH(in->texts, replace_all(pool, in->source, base_name(folder), ""));
    }
    if (count >= 0)
        free(files);
    in->are_complete &= in->source != NULL;
}

/* Adds the programs' files. The assembler and the linker may be run by other tools, and so appear
 * in no command. */
static void find_programs(struct key_inputs *in, const struct job *job)
{
    static const char *const linkers[] = {"real-ld", "ld",     "ld.bfd",
                                          "ld.gold", "ld.lld", "ld.mold"};
    struct pool *pool = in->workspace->pool;
    size_t run_by_driver = in->programs.count;
    APPEND(in->programs, job->arguments.items, job->tool_words);
    PUSH(in->programs, "as");
    if (job->is_nvcc)
        PUSH(in->programs, "cicc");
    APPEND(in->programs, linkers, job->tracking == BY_LINKER ? COUNT_OF(linkers) : 0);
    split_folders(in, from_environment("PATH", ""), &in->program_folders);
    EACH(name, in->programs)
        EACH(folder, in->program_folders) {
            const char *path = path_from(pool, *folder, *name);
            if (is_plain_file(path)) {
                /* A script in place of nvcc's host compiler could add any flag. */
                in->may_skip_preprocessing &=
                    name >= in->programs.items + run_by_driver || !file_begins_with(path, "#");
                PUSH(in->files, path);
                break;
            }
        }
}

static struct key_inputs read_answer(struct workspace *w, const struct query *query)
{
    struct key_inputs in = {w, true, query->job->is_nvcc && !makes_object(query->job),
                            .flags = {w->pool, .folder = job_folder(w, query->job)}};
    read_commands(&in, &query->run);
    return in;
}

/* NULL if the inputs are not complete. It frees them, but for their pool. */
static const char *hash_inputs(struct pool *pool, const struct job *job, struct key_inputs *in)
{
    APPEND(in->files, in->flags.files.items, in->flags.files.count);
    EACH(path, in->files)
        PUSH(in->texts, hash_file(in->workspace, job, *path));
    const char *hash = pool_format(pool, "%s", hash_texts(in->workspace, &in->texts));
    flag_reader_free(&in->flags);
    free(in->texts.items);
    free(in->files.items);
    free(in->programs.items);
    free(in->program_folders.items);
    free(in->library_folders.items);
    return in->are_complete ? hash : NULL;
}

static void key_from_dry_run(struct workspace *w, struct pool *lasting, struct query *query,
                             struct lookup *lookup)
{
    /* No command shows these, since the tools behind the compiler read them for themselves. */
    static const char *const variables[] = {
        "CPATH",         "C_INCLUDE_PATH",  "CPLUS_INCLUDE_PATH",
        "COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_RUN_PATH",
        "LDEMULATION",   "GNUTARGET",       "SOURCE_DATE_EPOCH"};
    const struct job *job = query->job;
    struct key_inputs in = read_answer(w, query);
    in.are_complete &= in.texts.count > 0;
    read_flags(&in.flags, job->arguments.items, job->arguments.count);
    find_programs(&in, job);
    PUSH(in.texts, job_folder(w, job));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        PUSH(in.texts, from_environment(variables[i], ""));
    APPEND(in.texts, job->arguments.items, job->arguments.count);
    list_folders(&in.flags, "-L", &in.library_folders);
    EACH(folder, in.library_folders)
        PUSH(lookup->library_folders, pool_format(lasting, "%s", *folder));
    MOVE_TO_POOL(lasting, lookup->library_folders);
    query->may_skip_preprocessing = in.may_skip_preprocessing;
    lookup->key = hash_inputs(lasting, job, &in);
}

/* nvcc takes a tenth of a second to preprocess for each GPU. So the final key is itself cached
 * under the dry run's key, with a manifest of all that the search for headers could have met. */
static bool recall_key(struct workspace *w, const struct job *job, struct lookup *lookup)
{
    struct bytes entry;
    string_list paths = {0};
    const char *key = load_entry(w->pool, job->cache->folder, lookup->key, &entry)
                          ? check_manifest(w, job, (const char *)entry.at, &paths)
                          : NULL;
    free(paths.items);
    lookup->key = key ? key : lookup->key;
    return key != NULL;
}

static void key_from_source(struct workspace *w, struct pool *lasting, struct query *query,
                            struct lookup *lookup)
{
    const struct job *job = query->job;
    struct key_inputs in = read_answer(w, query);
    read_sources(&in, path_from(w->pool, w->folder, query->folder));
    string_list present = {0}, absent = {0};
    byte_list entry = {0};
    APPEND(present, in.files.items, in.files.count);
    APPEND(present, in.flags.files.items, in.flags.files.count);
    bool is_traced = query->may_skip_preprocessing && in.are_complete &&
                     trace_header_search(w, job, in.source, query->run.output, &present, &absent) &&
                     write_manifest(w, job, &present, &absent, lookup->began, &entry);
    const char *first = lookup->key;
    PUSH(in.texts, first);
    lookup->key = hash_inputs(lasting, job, &in);
    if (is_traced) {
        APPEND(entry, lookup->key, strlen(lookup->key) + 1);
        save_entry(w->pool, job->cache->folder, first, &entry);
    }
    free(present.items);
    free(absent.items);
    free(entry.items);
}

bool compute_keys(struct workspace *w, const struct job *jobs, struct lookup *lookups, size_t count)
{
    struct query *queries = NEW_ARRAY(struct query, count);
    for (size_t i = 0; i < count; i++) {
        bool is_kept = jobs[i].product && jobs[i].cache->folder;
        queries[i].job = is_kept && !jobs[i].is_like_first ? &jobs[i] : NULL;
        clock_gettime(CLOCK_REALTIME, &lookups[i].began);
    }
    bool ran = run_queries(w, queries, count, false);
    /* An answer is large, and is needed only briefly. */
    struct pool pool = {0};
    struct workspace scratch = *w;
    scratch.pool = &pool;
    for (size_t i = 0; ran && i < count; i++, pool_free(&pool)) {
        if (jobs[i].is_like_first && queries[0].run.output)
            queries[i] = (struct query){&jobs[i], .run = queries[0].run};
        if (queries[i].job)
            key_from_dry_run(&scratch, w->pool, &queries[i], &lookups[i]);
        if (!lookups[i].key || jobs[i].tracking != BY_COMPILER ||
            (queries[i].may_skip_preprocessing && recall_key(w, &jobs[i], &lookups[i])))
            queries[i].job = NULL;
    }
    ran = ran && run_queries(w, queries, count, true);
    for (size_t i = 0; ran && i < count; i++, pool_free(&pool))
        if (queries[i].job)
            key_from_source(&scratch, w->pool, &queries[i], &lookups[i]);
    free(queries);
    return ran;
}
