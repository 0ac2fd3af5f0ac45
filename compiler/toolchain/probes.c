#include "compiler/toolchain/probes.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/toolchain/flags.h"

/* Tools name their temporary files at random, so those are known by this folder. */
#define PROBE_FOLDER "gkc_probe"

/* The job's own command, with another output if that is given. */
static struct job copy_job(const struct probe *probe, const char *output)
{
    const struct job *job = probe->job;
    struct job copy = {
        .folder = job->folder, .temporary_folder = probe->folder, .is_own_code = job->is_own_code};
    APPEND(copy.arguments, job->arguments.items, job->arguments.count);
    for (size_t i = 0; output && i < job->arguments.count; i++)
        if (job->arguments.items[i] == job->product)
            copy.arguments.items[i] = output;
    return copy;
}

static bool makes_object(const struct job *nvcc)
{
    return strcmp(nvcc->arguments.items[nvcc->tool_words], "-c") == 0;
}

static struct job dry_job(const struct probe *probe)
{
    struct job job = copy_job(probe, NULL);
    add_arguments(&job, probe->job->is_nvcc ? "--dryrun" : "-###", NULL);
    return job;
}

static struct job preprocessing_job(struct workspace *w, const struct probe *probe)
{
    struct job job = copy_job(probe, pool_format(w->pool, "%s/source.ii", probe->folder));
    if (!probe->job->is_nvcc) {
        add_arguments(&job, "-E", "-fpch-preprocess", NULL);
        return job;
    }
    /* -E is one pass, for a GPU, but an object has several. -v shows the host compiler's part. */
    job.arguments.items[probe->job->tool_words] = makes_object(probe->job) ? "-M" : "-E";
    add_arguments(&job, "-Xcompiler=-v", NULL);
    if (makes_object(probe->job))
        add_arguments(&job, "--keep", "--keep-dir", probe->folder, NULL);
    return job;
}

bool run_probes(struct workspace *w, struct probe *probes, size_t count, enum probe_kind kind)
{
    VECTOR(struct job) jobs = {0};
    for (struct probe *probe = probes; probe < probes + count; probe++) {
        if (probe->job && !probe->folder) {
            const char *name = new_scratch_name(w, PROBE_FOLDER);
            probe->folder = probe->job->folder ? workspace_path(w, name) : name;
            mkdir(workspace_path(w, name), 0700);
        }
        if (probe->job)
            PUSH(jobs, kind == DRY_RUN ? dry_job(probe) : preprocessing_job(w, probe));
    }
    bool ran = jobs.count == 0 || run_jobs(w, jobs.items, jobs.count);
    for (size_t i = 0, next = 0; ran && next < jobs.count; i++)
        if (probes[i].job)
            probes[i].run = jobs.items[next++];
    free(jobs.items);
    return ran;
}

struct reading {
    struct workspace *workspace;
    struct findings findings;
    struct flag_reader flags;
    string_list programs, program_folders;
};

static void split_folders(struct reading *r, const char *list, string_list *folders)
{
    struct pool *pool = r->workspace->pool;
    char *copy = pool_format(pool, "%s", list), *rest;
    for (char *folder = strtok_r(copy, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest))
        PUSH(*folders, path_from(pool, r->flags.folder, folder));
}

/* Whether the line only sets a search path, of which just what it finds matters. */
static bool read_search_path(struct reading *r, const char *line)
{
    const char *value = strchrnul(line, '=');
    value += *value != '\0';
    if (HAS_ANY_PREFIX(line, "COMPILER_PATH=", "PATH=", "CICC_PATH="))
        split_folders(r, value, &r->program_folders);
    else if (has_prefix(line, "LIBRARY_PATH="))
        split_folders(r, value, &r->findings.library_folders);
    else if (has_prefix(line, "NVVMIR_LIBRARY_DIR="))
        PUSH(r->findings.files, pool_format(r->workspace->pool, "%s/libdevice.10.bc", value));
    else
        return has_prefix(line, "LD_LIBRARY_PATH=");
    return true;
}

/* These have the compiler read files that nothing names. */
static bool hides_inputs(const char *word)
{
    return HAS_ANY_PREFIX(word, "-fprofile-use", "-fprofile-instr-use", "-fauto-profile",
                          "-fbranch-probabilities", "-fmodules", "-fmodule-", "-fplugin",
                          "-fpass-plugin", "-include-pch", "-wrapper");
}

static void read_commands(struct reading *r, const struct job *probing)
{
    struct pool *pool = r->workspace->pool;
    r->findings.are_complete &= probing->succeeded;
    char *lines = pool_format(pool, "%s", probing->output), *rest;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        line += has_prefix(line, "#$ ") ? 3 : 0;
        if (read_search_path(r, line) || HAS_ANY_PREFIX(line, "Configured with:", "MAKEFLAGS="))
            continue;
        string_list words = {0};
        split_words(pool, line, &words);
        size_t kept = 0;
        EACH(word, words) {
            bool is_random = strstr(*word, PROBE_FOLDER) || strstr(*word, "tmpxft_");
            /* A dry run does not show what the driver would write into a response file. */
            r->findings.are_complete &= !hides_inputs(*word) && !(is_random && **word == '@');
            r->findings.show_preprocessor &= !strstr(*word, "=native") && !strstr(*word, "specs");
            if (!is_random)
                words.items[kept++] = *word;
        }
        if (kept > 0 && !strpbrk(words.items[0], "=:$"))
            PUSH(r->programs, words.items[0]);
        APPEND(r->findings.texts, words.items, kept);
        read_flags(&r->flags, words.items, kept);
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

static void read_sources(struct reading *r, const char *folder)
{
    struct pool *pool = r->workspace->pool;
    struct dirent **files;
    int count = scandir(folder, &files, NULL, alphasort);
    for (int i = 0; i < count; free(files[i++])) {
        struct bytes text;
        if (!has_suffix(files[i]->d_name, ".ii"))
            continue;
        const char *path = path_from(pool, folder, files[i]->d_name);
        bool is_read = read_file(pool, NULL, NULL, path, &text);
        unlink(path);
        r->findings.are_complete &= is_read && is_whole_source((const char *)text.at);
        /* nvcc's list of dependencies is there too, and names its target after this folder. */
        if (!is_read)
            continue;
        r->findings.source = (const char *)text.at;
        PUSH(r->findings.texts, replace_all(pool, r->findings.source, base_name(folder), ""));
    }
    if (count >= 0)
        free(files);
    r->findings.are_complete &= r->findings.source != NULL;
}

static bool is_script(const char *path)
{
    FILE *in = fopen(path, "rbe");
    bool starts_so = in && getc(in) == '#';
    if (in)
        fclose(in);
    return starts_so;
}

/* Some are run by other tools, and so appear in no command. */
static void find_programs(struct reading *r, const struct job *job)
{
    static const char *const linkers[] = {"real-ld", "ld",     "ld.bfd",
                                          "ld.gold", "ld.lld", "ld.mold"};
    struct pool *pool = r->workspace->pool;
    size_t run_by_driver = r->programs.count;
    APPEND(r->programs, job->arguments.items, job->tool_words);
    PUSH(r->programs, "as");
    if (job->is_nvcc)
        PUSH(r->programs, "cicc");
    APPEND(r->programs, linkers, job->tracking == BY_LINKER ? COUNT_OF(linkers) : 0);
    split_folders(r, from_environment("PATH", ""), &r->program_folders);
    EACH(name, r->programs)
        EACH(folder, r->program_folders) {
            const char *path = path_from(pool, *folder, *name);
            if (is_plain_file(path)) {
                /* A wrapper of nvcc's own compiler could add anything. */
                r->findings.show_preprocessor &=
                    name >= r->programs.items + run_by_driver || !is_script(path);
                PUSH(r->findings.files, path);
                break;
            }
        }
}

static struct reading begin_reading(struct workspace *w, const struct probe *probe)
{
    struct reading r = {w, .findings.are_complete = true,
                        .flags = {w->pool, .folder = job_folder(w, probe->job)}};
    r.findings.show_preprocessor = probe->job->is_nvcc && !makes_object(probe->job);
    read_commands(&r, &probe->run);
    return r;
}

static struct findings end_reading(struct reading *r)
{
    APPEND(r->findings.files, r->flags.files.items, r->flags.files.count);
    list_folders(&r->flags, "-L", &r->findings.library_folders);
    flag_reader_free(&r->flags);
    free(r->programs.items);
    free(r->program_folders.items);
    return r->findings;
}

struct findings read_dry_run(struct workspace *w, const struct probe *probe)
{
    struct reading r = begin_reading(w, probe);
    r.findings.are_complete &= r.findings.texts.count > 0;
    read_flags(&r.flags, probe->job->arguments.items, probe->job->arguments.count);
    find_programs(&r, probe->job);
    return end_reading(&r);
}

struct findings read_preprocessing(struct workspace *w, const struct probe *probe)
{
    struct reading r = begin_reading(w, probe);
    read_sources(&r, path_from(w->pool, w->folder, probe->folder));
    return end_reading(&r);
}

void findings_free(struct findings *findings)
{
    free(findings->texts.items);
    free(findings->files.items);
    free(findings->library_folders.items);
}
