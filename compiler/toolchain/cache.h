/* The kernel cache, which keeps what compilers make. An entry's key is a hash of all that the
 * compiler says it would do for a job. The entry also has a manifest of the files that the job read
 * or looked for, and is used only while those are unchanged. Entries appear by renaming and carry a
 * checksum, so any number of gkc may share the folder. */
#ifndef GKC_CACHE_H
#define GKC_CACHE_H

#include "compiler/toolchain/flags.h"
#include "compiler/toolchain/jobs.h"

/* Part of every key. It must change with the layout of an entry. */
#define ENTRY_LAYOUT "2"

struct result {
    bool succeeded;
    const char *output;
    struct bytes product;
};

/* What all jobs share. Each file outside the workspaces is hashed once. */
struct cache {
    struct pool *pool;
    const char *folder;           /* NULL if nothing is kept */
    struct string_set files_read; /* by the jobs, outside the workspaces, kept or not */
    struct string_set hashed;
    string_list hashes;            /* of each in `hashed` */
    struct string_set identities;  /* of the jobs that have ended */
    VECTOR(struct result) results; /* of those */
};

/* The files and folders that an entry depends on. Here and below, paths are as the job sees them,
 * and results are in the job's scratch pool. */
struct manifest {
    string_list present;
    struct string_set absent; /* these must stay so */
};

/* cache.c. Either finishes the job from the cache, or has it write a dependency file. */
bool look_up(struct job *job);
/* After the job has run. */
void keep_result(struct job *job);
/* These two serve jobs with an identity, within one run of gkc and even without a folder. */
bool recall_result(struct job *job);
void remember_result(struct job *job);

/* cache_keys.c. Sets the key of each job that may be kept. False if a program cannot be started. */
bool compute_keys(const job_list *jobs);
/* Spares the questions to the compiler, for a job whose product depends only on its command and on
 * these texts, which end with NULL. The names of its input and its product do not count. */
void set_key(struct job *job, const char *input, const char *const *texts);

/* cache_store.c. NULL if there is to be no cache. */
const char *find_cache_folder(struct pool *pool);
/* Finds the entry for the job's key, if its manifest holds. `*paths` gets all that the manifest
 * has. */
bool load_entry(struct job *job, string_list *paths, struct bytes *contents);
/* The contents are the text, a NUL and the bytes. It saves nothing if a file has changed since the
 * job began. */
void save_entry(struct job *job, const struct manifest *manifest, const char *text,
                struct bytes bytes);

/* file_hashes.c. A folder's hash is that of the names in it. */
#define NO_FILE_HASH "absent"
const char *hash_file(struct job *job, const char *path);
const char *hash_texts(struct job *job, const string_list *texts);
/* Whether the file is as it was when the job began, and when it was hashed. */
bool is_unchanged(struct job *job, const char *path);
/* Whether it is in a workspace, and no link leads out of that. */
bool is_temporary(struct job *job, const char *path);
void note_reads(struct job *job, const string_list *paths);

/* dependency_files.c. The files that a finished job has read. */
string_list list_dependencies(struct job *job, const char *depfile);
/* Adds the files that are not there, but that a linker would take in place of one it read. */
void add_absent_libraries(struct job *job, struct manifest *manifest);

/* header_search.c. Adds the files that a preprocessor read and the folders that it may have
 * searched, given its output and what it printed for -v. While none of them changes, the same
 * command gives the same output. False if that cannot be promised. */
bool trace_header_search(struct job *job, const char *text, const char *messages,
                         struct manifest *manifest);

#endif
