/* What the stand-in's files share. One lock guards all of it. */
#ifndef TESTS_STANDIN_INSIDES_H
#define TESTS_STANDIN_INSIDES_H

#include <stdbool.h>
#include <stddef.h>

#include "tests/runtime/standin/standin.h"

extern struct standin standin;

/* ledger.c: what is alive, and what went wrong */

enum kind { CONTEXT, DEVICE_MEMORY, PINNED_MEMORY, LIBRARY, STREAM, EVENT, GRAPH, EXECUTABLE };

/* Returns `holds`, and keeps the first rule that did not. */
bool require(bool holds, const char *call, const char *rule);
/* Zeroed memory for a handle, or dirty memory aligned to 256 bytes and no more. */
void *acquire(enum kind kind, size_t size);
bool is_live(enum kind kind, const void *start);
bool holds_range(enum kind kind, const void *start, size_t size);
void release(enum kind kind, void *start);
void count_resources(struct standin_tally *tally);

/* twins.c: the kernels, run on the host */

enum { MAX_PARAMETERS = 16, MAX_PARAMETER_BYTES = 512 };

struct twin {
    const char *name;
    void (*call)(void **arguments);
    int sizes[MAX_PARAMETERS + 1]; /* ends with 0 */
};

enum { POINTER = -8 }; /* as a size */

const struct twin *find_twin(const char *name);
void call_twin(const struct twin *twin, void **arguments, int64_t threads, int64_t shared_bytes);

/* queue.c: deferred work */

struct work {
    enum { NOTHING, LAUNCH, COPY, FILL } what;
    const struct twin *twin;
    int64_t threads, shared_bytes;
    _Alignas(16) unsigned char parameters[MAX_PARAMETER_BYTES];
    size_t offsets[MAX_PARAMETERS];
    char *to;
    const char *from;
    enum kind to_kind, from_kind;
    size_t bytes;
    unsigned pattern, pattern_size;
};

/* Tasks are numbered from 1, and 0 is always done. */
size_t defer(const struct work *work, const size_t *after, size_t count);
void finish(size_t task);
unsigned count_unfinished(void);

#endif
