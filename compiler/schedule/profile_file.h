/* A cost profile: what `gkc tune` measured and chose on one device. The file is described in
 * docs/reference/cost-profiles.md. */
#ifndef GKC_PROFILE_FILE_H
#define GKC_PROFILE_FILE_H

#include "compiler/schedule/dependent_launch.h"
#include "compiler/schedule/machine.h"
#include "compiler/schedule/objectives.h"

/* A `location` is in the profile's file, or NULL if it was not read from one. */
struct library_stamp {
    const char *name;
    const struct location *location;
    uint64_t hash;
};

struct call_cost {
    const char *call; /* the text of a struct distinct_call */
    const struct location *location;
    uint64_t cost;  /* picoseconds */
    uint32_t block; /* for a kernel with `threads`; 0 leaves it to gkc */
};

struct entry_tuning {
    struct tuned_parameters tuned;
    enum dependent_policy dependent;
    uint64_t dependent_saving; /* for each op; 0 leaves it to the machine */
    bool avoids_merging;
};

struct entry_choice {
    const char *name;
    const struct location *location;
    uint64_t hash;
    struct entry_tuning tuning;
    uint64_t untuned, measured, predicted, arena; /* only for people who read the file */
};

struct profile_file {
    struct pool *pool; /* holds its lists, texts and locations */
    const struct location *location;
    enum gkp_backend backend;
    const char *device;
    uint32_t processors;
    const char *options; /* those that the entries' choices were made under */
    VECTOR(struct library_stamp) libraries;
    VECTOR(struct entry_choice) entries;
    VECTOR(struct call_cost) calls;
};

bool read_profile_file(struct pool *pool, struct diagnostics *d, const char *path,
                       struct profile_file *costs);
void write_profile_file(const struct profile_file *costs, FILE *out);

#endif
