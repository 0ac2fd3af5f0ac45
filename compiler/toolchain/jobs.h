/* Runs compilers in a workspace, never through a shell. */
#ifndef GKC_JOBS_H
#define GKC_JOBS_H

#include <sys/types.h>
#include <time.h>

#include "compiler/toolchain/workspace.h"

/* How a tool is asked for the files that it reads. */
enum tracking { UNTRACKED, BY_COMPILER, BY_LINKER };

/* Compilers are told that this is their folder, to keep a workspace's random name out of plans. */
#define NAMELESS_FOLDER "/proc/self/cwd"

struct job {
    struct workspace *workspace; /* whose pool holds the job */
    string_list arguments;
    size_t tool_words;            /* the first arguments */
    const char *folder;           /* to run in; a real path */
    const char *temporary_folder; /* as the job sees it; NULL for the workspace */
    bool is_nvcc;        /* the argument after the tool's words is then its mode, such as -ptx */
    bool is_own_code;    /* the environment may not change its arithmetic */
    bool shares_dry_run; /* only its GPU differs from the job before it */
    bool is_never_kept;  /* in the cache's folder */
    bool is_optional;    /* it is no error if its program is missing */
    /* If it is set, a child process calls it in place of running a program. */
    bool (*function)(struct job *job);
    /* A job with a product, the one file that it writes, goes through the cache. */
    const char *product;
    enum tracking tracking;
    struct cache *cache;
    const char *identity; /* if it is set, no later job that has the same one is run */

    bool succeeded;
    const char *output; /* all that it printed */

    /* The rest serve `run_jobs` and the cache. */
    struct pool scratch;         /* for the texts that the cache reads, which are large */
    const char *key;             /* NULL if the product is not to be kept */
    string_list library_folders; /* that a linker would search */
    struct timespec began;
    const char *log;
    pid_t process; /* 0 unless it is running */
};

typedef VECTOR(struct job *) job_list;

/* Starts a command with the words of `tool`, as in CC="ccache gcc". It runs in the workspace. */
struct job *new_job(struct workspace *w, const char *tool);
/* Adds arguments up to a NULL. */
void add_arguments(struct job *job, ...) __attribute__((sentinel));
void add_argument_list(struct job *job, const string_list *arguments);
/* Runs as many at a time as there are processors. These return false only if a program could not be
 * started, which they report. */
bool run_jobs(const job_list *jobs);
bool run_job(struct job *job);
/* The two halves of `run_jobs`, between which other jobs may run. The second must follow even if
 * the first fails. */
bool start_jobs(const job_list *jobs);
void finish_jobs(const job_list *jobs);

/* On the PATH, unless it has a slash; or NULL. */
const char *find_program(struct pool *pool, const char *name);
/* $NVCC; else nvcc on the PATH, in $CUDA_HOME or where it was when gkc was built; else NULL. */
const char *find_nvcc(struct pool *pool);

#endif
