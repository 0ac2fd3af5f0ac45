/* Runs compilers in a workspace, never through a shell. */
#ifndef GKC_JOBS_H
#define GKC_JOBS_H

#include "compiler/toolchain/workspace.h"

/* How a tool is asked for the files that it reads. */
enum tracking { UNTRACKED, BY_COMPILER, BY_LINKER };

/* Compilers are told that this is their folder, to keep a workspace's random name out of plans. */
#define NAMELESS_FOLDER "/proc/self/cwd"

struct job {
    string_list arguments;
    size_t tool_words;            /* the first arguments */
    const char *folder;           /* to run in; NULL for the workspace */
    const char *temporary_folder; /* as the job sees it; NULL for the workspace */
    bool is_nvcc;       /* the argument after the tool's words is then its mode, such as -ptx */
    bool is_own_code;   /* the environment may not change its arithmetic */
    bool is_like_first; /* only its GPU differs from the batch's first job */
    bool is_optional;   /* it is no error if its program is missing */
    /* A job with a product, the one file that it writes, goes through the cache. */
    const char *product;
    enum tracking tracking;
    struct cache *cache;

    bool succeeded;
    const char *output; /* all that it printed */
};

/* Starts a command with the words of `tool`, as in CC="ccache gcc". */
struct job new_job(struct workspace *w, const char *tool);
/* Adds arguments up to a NULL. */
void add_arguments(struct job *job, ...) __attribute__((sentinel));
const char *job_folder(struct workspace *w, const struct job *job); /* absolute */
/* Runs the jobs, as many at a time as there are processors, and frees their arguments. Returns
 * false only if a program could not be started, which it reports. */
bool run_jobs(struct workspace *w, struct job *jobs, size_t count);

/* On the PATH, unless it has a slash; or NULL. */
const char *find_program(struct pool *pool, const char *name);
/* $NVCC; else nvcc on the PATH, in $CUDA_HOME or where it was when gkc was built; else NULL. */
const char *find_nvcc(struct pool *pool);

#endif
