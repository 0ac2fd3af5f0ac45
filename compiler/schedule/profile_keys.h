/* The keys by which a cost profile refers to a graph. Ops that do the same work count as one call,
 * wherever they stand, so that a profile outlives most edits of its graph. */
#ifndef GKC_PROFILE_KEYS_H
#define GKC_PROFILE_KEYS_H

#include "compiler/ir/module.h"

struct distinct_call {
    const char *text; /* filters.blur(f32[8, 8], f32[8, 8], 8, 8, 1.5) threads 64 */
    const struct op *first;
    bool always_runs; /* so tuning always times it */
};

/* A library has two hashes: of the files that it lists, and of those that they include. */
enum { OWN_FILES, OTHER_FILES, LIBRARY_PARTS };

struct calls {
    struct pool pool;
    VECTOR(struct distinct_call) distinct;
    uint32_t **of;          /* by block and op */
    uint64_t *entry_hashes; /* by block */
    /* By library. The hash of its own files is 0 if one cannot be read. */
    uint64_t (*library_hashes)[LIBRARY_PARTS];
    struct string_set texts; /* those of `distinct`, and then any that were sought in vain */
};

/* The module's launches must still be as they were written, before any tuning. */
void find_calls(const struct module *module, enum code_kind kind, struct calls *calls);
/* NONE if the module makes no such call. */
uint32_t find_call(struct calls *calls, const char *text);
/* What a profile calls that part of a library. */
const char *stamp_name(struct pool *pool, const struct library *library, int part);
void calls_free(struct calls *calls);

#endif
