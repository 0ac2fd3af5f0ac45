/* Keeps what compilers make. An entry is named by a hash of the command and of all that probing it
 * finds, and has a manifest of the other files that were read or looked for. Entries appear by
 * renaming and carry a checksum, so any number of gkc may share the folder. */
#ifndef GKC_CACHE_H
#define GKC_CACHE_H

#include "compiler/toolchain/manifest.h"

struct cache new_cache(struct pool *pool, bool is_wanted, string_list *files_read);

struct lookup {
    const char *entry;           /* NULL if the product is not to be kept */
    const char *rule;            /* where the tool lists what it reads */
    string_list library_folders; /* in the pool */
    struct timespec began;
};

/* cache_keys.c. Fills in a zeroed lookup for each job. False if a program cannot be started. */
bool name_entries(struct workspace *w, const struct job *jobs, struct lookup *lookups,
                  size_t count);
/* Either finishes the job from the cache, or has it list what it reads. */
bool look_up(struct workspace *w, struct job *job, struct lookup *lookup);
/* After it has run. */
void take_result(struct workspace *w, const struct job *job, const struct lookup *lookup);

#endif
