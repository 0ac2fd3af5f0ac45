/* Computes the cache's key for a job by asking its compiler: first for a dry run, and then for the
 * preprocessed source. The command alone is not enough. Wrappers, spec files and the environment
 * add flags, -march=native depends on the processor, and a search for a header may find a file that
 * was not there before. */
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/toolchain/cache.h"

/* Tools name their temporary files at random, so those are known by this folder. */
#define QUERY_FOLDER "gkc_query"

/* One question to the compiler about a job, and what its answer shows to decide the product. */
struct query {
    struct job *job, *run;
    struct pool *pool;           /* the job's scratch pool */
    bool is_complete;            /* if not, the product must not be kept */
    bool may_skip_preprocessing; /* it is nvcc for one GPU, and gets no flags but those seen */
    string_list texts;           /* commands and preprocessed sources */
    const char *source;          /* the last of the sources */
    string_list programs, program_folders;
    struct flag_reader flags; /* its files are the programs, and all else that commands name */
};

static bool makes_object(const struct job *nvcc)
{
    return strcmp(nvcc->arguments.items[nvcc->tool_words], "-c") == 0;
}

/* A job with the same command, and a folder of its own for what the compiler writes. */
static struct job *copy_job(const struct job *own)
{
    struct workspace *w = own->workspace;
    const char *name = new_scratch_name(w, QUERY_FOLDER), *path = workspace_path(w, name);
    struct job *job = POOL_INIT(w->pool, struct job,
                                {w, .folder = own->folder,
                                 .temporary_folder = own->folder == w->folder ? name : path,
                                 .is_own_code = own->is_own_code});
    mkdir(path, 0700);
    add_argument_list(job, &own->arguments);
    return job;
}

static struct job *dry_run_job(const struct job *own)
{
    struct job *job = copy_job(own);
    add_arguments(job, own->is_nvcc ? "--dryrun" : "-###", NULL);
    return job;
}

static struct job *preprocessing_job(const struct job *own)
{
    struct job *job = copy_job(own);
    EACH(argument, job->arguments)
        if (*argument == own->product)
            *argument = path_from(own->workspace->pool, job->temporary_folder, "source.ii");
    if (!own->is_nvcc) {
        add_arguments(job, "-E", "-fpch-preprocess", NULL);
        return job;
    }
    /* -E is one pass, for a GPU, but an object has several. -v shows the host compiler's part. */
    job->arguments.items[own->tool_words] = makes_object(own) ? "-M" : "-E";
    add_arguments(job, "-Xcompiler=-v", NULL);
    if (makes_object(own))
        add_arguments(job, "--keep", "--keep-dir", job->temporary_folder, NULL);
    return job;
}

static void split_folders(struct query *q, const char *list, string_list *folders)
{
    string_list names = split_list(q->pool, list, ":");
    EACH(name, names)
        POOL_PUSH(q->pool, *folders, path_from(q->pool, q->job->folder, *name));
}

/* Whether the line only sets a search path. The key has what a path finds, and not the path. */
static bool read_search_path(struct query *q, const char *line)
{
    const char *value = strchrnul(line, '=');
    value += *value != '\0';
    if (HAS_ANY_PREFIX(line, "COMPILER_PATH=", "PATH=", "CICC_PATH="))
        split_folders(q, value, &q->program_folders);
    else if (has_prefix(line, "LIBRARY_PATH="))
        split_folders(q, value, &q->job->library_folders);
    else if (has_prefix(line, "NVVMIR_LIBRARY_DIR="))
        add_if_new(q->pool, &q->flags.files, pool_format(q->pool, "%s/libdevice.10.bc", value));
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

static void read_commands(struct query *q)
{
    string_list lines = split_list(q->pool, q->run->output, "\n");
    q->is_complete = q->run->succeeded;
    q->flags = (struct flag_reader){q->pool, .folder = q->job->folder};
    EACH(whole, lines) {
        const char *line = *whole + (has_prefix(*whole, "#$ ") ? 3 : 0);
        if (read_search_path(q, line) || HAS_ANY_PREFIX(line, "Configured with:", "MAKEFLAGS="))
            continue;
        string_list words = {0};
        split_words(q->pool, line, &words);
        size_t kept = 0;
        EACH(word, words) {
            bool is_random = strstr(*word, QUERY_FOLDER) || strstr(*word, "tmpxft_");
            /* A dry run does not show what the driver would write into a response file. */
            q->is_complete &= !hides_inputs(*word) && !(is_random && **word == '@');
            q->may_skip_preprocessing &= !strstr(*word, "=native") && !strstr(*word, "specs");
            if (!is_random)
                words.items[kept++] = *word;
        }
        if (kept > 0 && !strpbrk(words.items[0], "=:$"))
            POOL_PUSH(q->pool, q->programs, words.items[0]);
        POOL_APPEND(q->pool, q->texts, words.items, kept);
        read_flags(&q->flags, words.items, kept);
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

static void read_sources(struct query *q)
{
    const char *folder = path_from(q->pool, q->job->folder, q->run->temporary_folder);
    string_list paths = list_folder(q->pool, folder, ".ii");
    q->is_complete &= paths.count > 0;
    EACH(path, paths) {
        q->source = read_text(q->pool, *path);
        unlink(*path);
        q->is_complete &= *q->source && is_whole_source(q->source);
        /* nvcc's list of dependencies is there too, and names its target after this folder. */
        POOL_PUSH(q->pool, q->texts, replace_all(q->pool, q->source, base_name(folder), ""));
    }
}

/* Adds the programs' files. The assembler and the linker may be run by other tools, and so appear
 * in no command. */
static void find_programs(struct query *q)
{
    static const char *const linkers[] = {"real-ld", "ld",     "ld.bfd",
                                          "ld.gold", "ld.lld", "ld.mold"};
    const struct job *job = q->job;
    size_t run_by_driver = q->programs.count;
    POOL_APPEND(q->pool, q->programs, job->arguments.items, job->tool_words);
    POOL_PUSH(q->pool, q->programs, "as");
    if (job->is_nvcc)
        POOL_PUSH(q->pool, q->programs, "cicc");
    POOL_APPEND(q->pool, q->programs, linkers, job->tracking == BY_LINKER ? COUNT_OF(linkers) : 0);
    split_folders(q, from_environment("PATH", ""), &q->program_folders);
    EACH(name, q->programs)
        EACH(folder, q->program_folders) {
            const char *path = path_from(q->pool, *folder, *name);
            if (is_plain_file(path)) {
                /* A script in place of nvcc's host compiler could add any flag. */
                q->may_skip_preprocessing &=
                    name >= q->programs.items + run_by_driver || !file_begins_with(path, "#");
                add_if_new(q->pool, &q->flags.files, path);
                break;
            }
        }
}

/* NULL if the inputs are not complete. */
static const char *hash_inputs(struct query *q)
{
    EACH(path, q->flags.files.texts)
        POOL_PUSH(q->pool, q->texts, hash_file(q->job, *path));
    return q->is_complete ? hash_texts(q->job, &q->texts) : NULL;
}

static void key_from_dry_run(struct query *q)
{
    /* No command shows these, since the tools behind the compiler read them for themselves. */
    static const char *const variables[] = {
        "CPATH",         "C_INCLUDE_PATH",  "CPLUS_INCLUDE_PATH",
        "COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_RUN_PATH",
        "LDEMULATION",   "GNUTARGET",       "SOURCE_DATE_EPOCH"};
    struct job *job = q->job;
    q->may_skip_preprocessing = job->is_nvcc && !makes_object(job);
    read_commands(q);
    q->is_complete &= q->texts.count > 0;
    read_flags(&q->flags, job->arguments.items, job->arguments.count);
    find_programs(q);
    POOL_PUSH(q->pool, q->texts, ENTRY_LAYOUT);
    POOL_PUSH(q->pool, q->texts, job->folder);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        POOL_PUSH(q->pool, q->texts, from_environment(variables[i], ""));
    POOL_APPEND(q->pool, q->texts, job->arguments.items, job->arguments.count);
    list_folders(&q->flags, "-L", &job->library_folders);
    job->key = hash_inputs(q);
}

/* nvcc takes a tenth of a second to preprocess for each GPU. So the final key is itself cached
 * under the dry run's key, with a manifest of all that the search for headers could have met. */
static bool recall_key(struct job *job)
{
    struct bytes key;
    if (!load_entry(job, &(string_list){0}, &key))
        return false;
    job->key = (const char *)key.at;
    return true;
}

static void key_from_source(struct query *q)
{
    struct job *job = q->job;
    bool may_be_recalled = q->may_skip_preprocessing;
    read_commands(q);
    read_sources(q);
    POOL_PUSH(q->pool, q->texts, job->key);
    const char *key = hash_inputs(q);
    struct manifest manifest = {.present = q->flags.files.texts};
    if (key && may_be_recalled && trace_header_search(job, q->source, q->run->output, &manifest))
        save_entry(job, &manifest, key, (struct bytes){0});
    job->key = key;
    pool_free(q->pool);
}

void set_key(struct job *job, const char *input, const char *const *texts)
{
    string_list all = {0};
    if (job->is_never_kept || !job->cache->folder)
        return;
    POOL_PUSH(&job->scratch, all, ENTRY_LAYOUT);
    EACH(argument, job->arguments)
        if (*argument != input && *argument != job->product)
            POOL_PUSH(&job->scratch, all, *argument);
    for (; *texts; texts++)
        POOL_PUSH(&job->scratch, all, *texts);
    job->key = hash_texts(job, &all);
    pool_free(&job->scratch);
}

bool compute_keys(const job_list *jobs)
{
    struct pool pool = {0};
    VECTOR(struct query) dry_runs = {0}, sources = {0};
    job_list runs = {0};
    EACH(next, *jobs) {
        struct job *job = *next;
        clock_gettime(CLOCK_REALTIME, &job->began);
        if (!job->product || job->key || job->is_never_kept || !job->cache->folder)
            continue;
        if (runs.count == 0 || !job->shares_dry_run)
            POOL_PUSH(&pool, runs, dry_run_job(job));
        POOL_PUSH(&pool, dry_runs,
                  (struct query){job, runs.items[runs.count - 1], .pool = &job->scratch});
    }
    /* The questions have no products, so asking them asks no more. */
    bool ran = runs.count == 0 || run_jobs(&runs);
    runs.count = 0;
    for (size_t i = 0; ran && i < dry_runs.count; i++) {
        struct query *q = &dry_runs.items[i];
        struct job *job = q->job;
        key_from_dry_run(q);
        if (!job->key || job->tracking != BY_COMPILER ||
            (q->may_skip_preprocessing && recall_key(job)))
            continue;
        POOL_PUSH(&pool, runs, preprocessing_job(job));
        POOL_PUSH(&pool, sources,
                  (struct query){job, runs.items[runs.count - 1], q->pool,
                                 .may_skip_preprocessing = q->may_skip_preprocessing});
    }
    ran = ran && (runs.count == 0 || run_jobs(&runs));
    for (size_t i = 0; ran && i < sources.count; i++)
        key_from_source(&sources.items[i]);
    pool_free(&pool);
    return ran;
}
