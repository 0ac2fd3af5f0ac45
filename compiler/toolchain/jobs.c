#include "compiler/toolchain/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/base/interrupts.h"
#include "compiler/toolchain/cache.h"

struct job new_job(struct workspace *w, const char *tool)
{
    struct job job = {0};
    char *words = pool_copy(w->pool, tool, strlen(tool)), *rest;
    const char *spaces = strchr(tool, '/') && access(tool, X_OK) == 0 ? "" : " \t";
    for (char *word = strtok_r(words, spaces, &rest); word; word = strtok_r(NULL, spaces, &rest))
        PUSH(job.arguments,
             job.arguments.count == 0 && strchr(word, '/') ? absolute_path(w->pool, word) : word);
    job.tool_words = job.arguments.count;
    return job;
}

void add_arguments(struct job *job, ...)
{
    va_list list;
    va_start(list, job);
    for (const char *argument; (argument = va_arg(list, const char *));)
        PUSH(job->arguments, argument);
    va_end(list);
}

const char *job_folder(struct workspace *w, const struct job *job)
{
    return job->folder ? real_path(w->pool, job->folder) : w->folder;
}

struct child {
    pid_t process; /* 0 if the cache had the result */
    const char *log;
    struct lookup *lookup;
};

static char *without_math_flags(struct pool *pool, char *variable)
{
    if (!HAS_ANY_PREFIX(variable, "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS="))
        return variable;
    const char *value = strchr(variable, '=') + 1;
    string_list words = {0};
    PUSH(words, pool_copy(pool, variable, (size_t)(value - variable)));
    split_words(pool, value, &words);
    bool has_changed = drop_nvcc_math_flags(pool, &words);
    for (size_t i = 0; has_changed && i < words.count; i++)
        variable = pool_format(pool, "%s%s%s", i ? variable : "", i > 1 ? " " : "", words.items[i]);
    free(words.items);
    return variable;
}

/* A tool's own temporary files go in the workspace too. The user's TMPDIR may be relative to
 * another folder than the tool's, or hold characters that nvcc would hand to a shell. */
static char **environment_for(struct workspace *w, const struct job *job)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = POOL_ARRAY(w->pool, char *, count + 4);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "TMPDIR=", 7) != 0 && strncmp(environ[i], "PWD=", 4) != 0)
            variables[kept++] =
                job->is_own_code ? without_math_flags(w->pool, environ[i]) : environ[i];
    const char *workspace = job->folder ? w->folder : ".";
    variables[kept++] = pool_format(w->pool, "TMPDIR=%s",
                                    job->temporary_folder ? job->temporary_folder : workspace);
    /* Compilers take their folder's name from this, and write it into line tables. */
    if (!job->folder)
        variables[kept++] = "PWD=" NAMELESS_FOLDER;
    /* __DATE__ and __TIME__ must not change a plan. */
    variables[kept] = getenv("SOURCE_DATE_EPOCH") ? NULL : "SOURCE_DATE_EPOCH=0";
    return variables;
}

static bool start_job(struct workspace *w, struct job *job, struct child *child)
{
    posix_spawn_file_actions_t actions;
    child->log = workspace_path(w, new_scratch_name(w, "log"));
    if (job->product && look_up(w, job, child->lookup))
        return true;
    PUSH(job->arguments, NULL);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, child->log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, job->folder ? job->folder : w->folder);
    const char *program = job->arguments.items[0] ? job->arguments.items[0] : "";
    int error = posix_spawnp(&child->process, program, &actions, NULL,
                             (char **)job->arguments.items, environment_for(w, job));
    posix_spawn_file_actions_destroy(&actions);
    if (job->is_optional)
        return !error;
    return !error || FAIL(w->diagnostics, NULL,
                          "cannot run the compiler '%s': %s; CC, CXX and NVCC name "
                          "the compilers to use",
                          program, strerror(error));
}

static void finish_job(struct workspace *w, struct job *job, const struct child *child)
{
    int status = 1;
    if (!child->process)
        return;
    do {
        if (pending_interrupt())
            kill(child->process, pending_interrupt());
    } while (waitpid(child->process, &status, 0) < 0 && errno == EINTR);
    struct bytes log;
    job->succeeded = status == 0;
    job->output =
        read_file(w->pool, w->diagnostics, NULL, child->log, &log) ? (const char *)log.at : "";
    if (job->product && WIFEXITED(status) && !pending_interrupt())
        keep_result(w, job, child->lookup);
}

bool run_jobs(struct workspace *w, struct job *jobs, size_t count)
{
    size_t width = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), started = 0, finished = 0;
    struct child *children = NEW_ARRAY(struct child, count);
    struct lookup *lookups = NEW_ARRAY(struct lookup, count);
    for (size_t i = 0; i < count; i++)
        children[i].lookup = &lookups[i];
    bool has_keys = compute_keys(w, jobs, lookups, count);
    for (; has_keys && started < count && !pending_interrupt() &&
           start_job(w, &jobs[started], &children[started]);
         started++)
        if (started + 1 - finished == width) {
            finish_job(w, &jobs[finished], &children[finished]);
            finished++;
        }
    for (; finished < started; finished++)
        finish_job(w, &jobs[finished], &children[finished]);
    for (size_t i = 0; i < count; i++)
        free(jobs[i].arguments.items);
    free(children);
    free(lookups);
    if (pending_interrupt())
        abandon_workspaces();
    return started == count;
}

const char *find_program(struct pool *pool, const char *name)
{
    char *folders = pool_format(pool, "%s", from_environment("PATH", "")), *rest;
    if (strchr(name, '/'))
        return name;
    for (char *folder = strtok_r(folders, ":", &rest); folder;
         folder = strtok_r(NULL, ":", &rest)) {
        const char *path = pool_format(pool, "%s/%s", folder, name);
        if (access(path, X_OK) == 0)
            return path;
    }
    return NULL;
}

const char *find_nvcc(struct pool *pool)
{
    const char *named = from_environment("NVCC", find_program(pool, "nvcc"));
    const char *others[] = {
        pool_format(pool, "%s/bin/nvcc", from_environment("CUDA_HOME", "/usr/local/cuda")),
        GK_NVCC};
    for (size_t i = 0; !named && i < COUNT_OF(others); i++)
        named = access(others[i], X_OK) == 0 ? others[i] : NULL;
    return named;
}
