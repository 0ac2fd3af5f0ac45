/* The kernel cache, which keeps what compilers make. An entry's key is a hash of all that the
 * compiler says it would do for a job. The entry also has a manifest of the files that the job read
 * or looked for, and is used only while those are unchanged. Entries appear by renaming and carry a
 * checksum, so any number of gkc may share the folder. */
#ifndef GKC_CACHE_H
#define GKC_CACHE_H

#include <time.h>

#include "compiler/toolchain/flags.h"
#include "compiler/toolchain/jobs.h"

/* What all jobs share. Each file outside the workspaces is hashed once. */
struct cache {
    struct pool *pool;
    const char *folder;      /* NULL if nothing is kept */
    string_list *files_read; /* gets what the jobs read outside the workspaces, kept or not */
    struct known_file *known;
};

/* What the cache knows of one job. */
struct lookup {
    const char *key;             /* NULL if the product is not to be kept */
    const char *depfile;         /* where the tool lists what it reads */
    string_list library_folders; /* that a linker would search; in the pool */
    struct timespec began;
};

/* cache.c. Either finishes the job from the cache, or has it write a dependency file. */
bool look_up(struct workspace *w, struct job *job, struct lookup *lookup);
/* After the job has run. */
void keep_result(struct workspace *w, const struct job *job, const struct lookup *lookup);

/* cache_keys.c. Fills in a zeroed lookup for each job. False if a program cannot be started. */
bool compute_keys(struct workspace *w, const struct job *jobs, struct lookup *lookups,
                  size_t count);

/* cache_store.c */
typedef VECTOR(char) byte_list;
/* NULL if there is to be no cache. */
const char *find_cache_folder(struct pool *pool);
bool load_entry(struct pool *pool, const char *folder, const char *key, struct bytes *bytes);
void save_entry(struct pool *pool, const char *folder, const char *key, const byte_list *bytes);

/* manifest.c. Paths are as the job sees them. A folder's hash is that of the names in it. */
void cache_free(struct cache *cache);
const char *hash_file(struct workspace *w, const struct job *job, const char *path);
const char *hash_texts(struct workspace *w, const string_list *texts);
void note_read(struct workspace *w, const struct job *job, const char *path);
/* Whether it is in a workspace, and no link leads out of that. */
bool is_temporary(struct workspace *w, const struct job *job, const char *path);
/* Writes each path and its hash, and then an empty path; each ends with a NUL. The `absent` ones
 * must stay so. False if a file has changed since `began`, when it may have been read. */
bool write_manifest(struct workspace *w, const struct job *job, const string_list *present,
                    const string_list *absent, struct timespec began, byte_list *out);
/* What follows the manifest, or NULL if it no longer holds. `*paths` gets those that were checked.
 */
const char *check_manifest(struct workspace *w, const struct job *job, const char *manifest,
                           string_list *paths);

/* dependency_files.c. The files that a finished job has read. The caller frees the items. */
string_list list_dependencies(struct workspace *w, const struct job *job, const char *depfile);
/* Appends the files that are not there, but that a linker would take in place of one it read. */
void list_absent_libraries(struct workspace *w, const struct job *job, const string_list *read,
                           const string_list *folders, string_list *absent);

/* header_search.c. Appends the files that a preprocessor read and the folders that it may have
 * searched, given its output and what it printed for -v. While none of them changes, the same
 * command gives the same output. False if that cannot be promised. */
bool trace_header_search(struct workspace *w, const struct job *job, const char *text,
                         const char *messages, string_list *present, string_list *absent);

#endif
