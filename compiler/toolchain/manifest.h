/* A manifest lists files and folders with their hashes, to tell later whether any has changed. */
#ifndef GKC_MANIFEST_H
#define GKC_MANIFEST_H

#include <time.h>

#include "compiler/toolchain/tools.h"

/* What all jobs share. Each file outside the workspaces is hashed once. */
struct cache {
    struct pool *pool;
    const char *folder;      /* NULL if nothing is kept */
    string_list *files_read; /* gets what the jobs read outside the workspaces, kept or not */
    struct known_file *known;
};

void cache_free(struct cache *cache);

/* Paths are as the job sees them. A folder's hash is that of the names in it. */
const char *hash_file(struct workspace *w, const struct job *job, const char *path);
const char *hash_texts(struct workspace *w, const string_list *texts);
void note_read(struct workspace *w, const struct job *job, const char *path);
/* Whether it is in a workspace, and no link leads out of that. */
bool is_temporary(struct workspace *w, const struct job *job, const char *path);

typedef VECTOR(char) byte_list;

/* Writes each path and its hash, and then an empty path; each ends with a NUL. The `absent` ones
 * must stay so. False if a file has changed since `began`, when it may have been read. */
bool write_manifest(struct workspace *w, const struct job *job, const string_list *present,
                    const string_list *absent, struct timespec began, byte_list *out);
/* What follows the manifest, or NULL if it no longer holds. The paths are appended if it does. */
const char *check_manifest(struct workspace *w, const struct job *job, const char *manifest,
                           string_list *paths);

#endif
