#include "compiler/toolchain/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/base/interrupts.h"
#include "compiler/toolchain/cache.h"

static job_list running;

struct job *new_job(struct workspace *w, const char *tool)
{
    bool is_one_path = strchr(tool, '/') && access(tool, X_OK) == 0;
    string_list words = split_list(w->pool, tool, is_one_path ? "" : " \t");
    if (words.count > 0 && strchr(words.items[0], '/'))
        words.items[0] = absolute_path(w->pool, words.items[0]);
    return POOL_INIT(w->pool, struct job, {w, words, words.count, .folder = w->folder});
}

void add_arguments(struct job *job, ...)
{
    va_list list;
    va_start(list, job);
    for (const char *argument; (argument = va_arg(list, const char *));)
        POOL_PUSH(job->workspace->pool, job->arguments, argument);
    va_end(list);
}

void add_argument_list(struct job *job, const string_list *arguments)
{
    POOL_APPEND(job->workspace->pool, job->arguments, arguments->items, arguments->count);
}

static char *without_math_flags(struct pool *pool, char *variable)
{
    if (!HAS_ANY_PREFIX(variable, "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS="))
        return variable;
    const char *value = strchr(variable, '=') + 1;
    string_list words = {0};
    POOL_PUSH(pool, words, pool_copy(pool, variable, (size_t)(value - variable)));
    split_words(pool, value, &words);
    bool has_changed = drop_nvcc_math_flags(pool, &words);
    for (size_t i = 0; has_changed && i < words.count; i++)
        variable = pool_format(pool, "%s%s%s", i ? variable : "", i > 1 ? " " : "", words.items[i]);
    return variable;
}

/* A tool's own temporary files go in the workspace too. The user's TMPDIR may be relative to
 * another folder than the tool's, or hold characters that nvcc would hand to a shell. */
static char **environment_for(struct job *job)
{
    struct pool *pool = &job->scratch;
    VECTOR(char *) variables = {0};
    for (char **v = environ; *v; v++)
        if (!HAS_ANY_PREFIX(*v, "TMPDIR=", "PWD="))
            POOL_PUSH(pool, variables, job->is_own_code ? without_math_flags(pool, *v) : *v);
    const char *workspace = job->folder == job->workspace->folder ? "." : job->workspace->folder;
    POOL_PUSH(
        pool, variables,
        pool_format(pool, "TMPDIR=%s", job->temporary_folder ? job->temporary_folder : workspace));
    /* Compilers take their folder's name from this, and write it into line tables. */
    if (job->folder == job->workspace->folder)
        POOL_PUSH(pool, variables, "PWD=" NAMELESS_FOLDER);
    /* __DATE__ and __TIME__ must not change a plan. */
    POOL_PUSH(pool, variables, getenv("SOURCE_DATE_EPOCH") ? NULL : "SOURCE_DATE_EPOCH=0");
    POOL_PUSH(pool, variables, NULL);
    return variables.items;
}

/* A process of its own keeps a compiler's crashes, leaks and locks away from gkc. */
static bool fork_job(struct job *job)
{
    if ((job->process = fork()) != 0)
        return job->process > 0 ||
               FAIL(job->workspace->diagnostics, NULL, "cannot start a process for %s: %s",
                    job->arguments.items[0], strerror(errno));
    struct sigaction action;
    for (int number = 1; number < SIGSYS; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    int log = open(job->log, O_WRONLY | O_CREAT, 0600);
    _exit(log < 0 || dup2(log, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0 ||
          chdir(job->folder) != 0 || !job->function(job));
}

static bool spawn_job(struct job *job)
{
    struct workspace *w = job->workspace;
    posix_spawn_file_actions_t actions;
    POOL_PUSH(w->pool, job->arguments, NULL);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, job->log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, job->folder);
    const char *program = job->arguments.items[0] ? job->arguments.items[0] : "";
    int error = posix_spawnp(&job->process, program, &actions, NULL, (char **)job->arguments.items,
                             environment_for(job));
    posix_spawn_file_actions_destroy(&actions);
    if (job->is_optional)
        return !error;
    return !error || FAIL(w->diagnostics, NULL,
                          "cannot run the compiler '%s': %s; CC, CXX and NVCC name "
                          "the compilers to use",
                          program, strerror(error));
}

static void finish_job(struct job *job)
{
    int status = 1;
    do {
        if (pending_interrupt())
            kill(job->process, pending_interrupt());
    } while (waitpid(job->process, &status, 0) < 0 && errno == EINTR);
    job->process = 0;
    job->succeeded = status == 0;
    job->output = read_text(job->workspace->pool, job->log);
    if (job->product && WIFEXITED(status) && !pending_interrupt())
        keep_result(job);
    pool_free(&job->scratch);
    remember_result(job);
}

/* Finishes whichever ends first, so that a long job keeps no processor idle. */
static void finish_any(void)
{
    siginfo_t ended = {0};
    size_t chosen = 0;
    if (!pending_interrupt() && waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT) == 0)
        for (size_t i = 0; i < running.count; i++)
            chosen = running.items[i]->process == ended.si_pid ? i : chosen;
    struct job *job = running.items[chosen];
    running.items[chosen] = running.items[--running.count];
    finish_job(job);
}

static void stop_if_interrupted(void)
{
    if (!pending_interrupt())
        return;
    while (running.count > 0)
        finish_any();
    abandon_workspaces();
}

static bool start_job(struct job *job)
{
    struct workspace *w = job->workspace;
    size_t width = (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    job->log = workspace_path(w, new_scratch_name(w, "log"));
    if (job->product && look_up(job)) {
        remember_result(job);
        return true;
    }
    while (running.count >= width)
        finish_any();
    RESERVE(running, 1);
    if (!(job->function ? fork_job(job) : spawn_job(job))) {
        job->process = 0;
        return false;
    }
    PUSH(running, job);
    return true;
}

bool start_jobs(const job_list *jobs)
{
    job_list new_jobs = {0};
    EACH(job, *jobs)
        if (!recall_result(*job))
            PUSH(new_jobs, *job);
    bool ok = compute_keys(&new_jobs);
    EACH(job, new_jobs) {
        ok = ok && !pending_interrupt() && start_job(*job);
        if (!(*job)->process)
            pool_free(&(*job)->scratch);
    }
    free(new_jobs.items);
    stop_if_interrupted();
    return ok;
}

void finish_jobs(const job_list *jobs)
{
    EACH(job, *jobs)
        while ((*job)->process)
            finish_any();
    stop_if_interrupted();
}

bool run_jobs(const job_list *jobs)
{
    bool ok = start_jobs(jobs);
    finish_jobs(jobs);
    return ok;
}

bool run_job(struct job *job)
{
    return run_jobs(&(job_list){&job, .count = 1});
}

const char *find_program(struct pool *pool, const char *name)
{
    string_list folders = split_list(pool, from_environment("PATH", ""), ":");
    if (strchr(name, '/'))
        return name;
    EACH(folder, folders)
        if (access(path_from(pool, *folder, name), X_OK) == 0)
            return path_from(pool, *folder, name);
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
