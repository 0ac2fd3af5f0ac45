/* Output files that appear whole or not at all. Each is written under a temporary name and then
 * renamed. Those that a command has claimed are renamed together at its end, all or none. */
#ifndef GKC_OUTPUTS_H
#define GKC_OUTPUTS_H

#include "compiler/base/diagnostics.h"

struct output {
    FILE *stream;
    const char *path;
    struct replacement *replacement; /* NULL when writing straight to a device or a pipe */
};

/* A NULL or "-" path is standard output. */
bool open_output(struct output *output, struct diagnostics *d, const char *path);
/* Renames the file, unless it is claimed. On failure it reports why, and the old file stays. */
bool finish_output(struct output *output, struct diagnostics *d);
/* Call this instead of `finish_output` after an error. */
void discard_output(struct output *output);
bool write_file(struct diagnostics *d, const char *path, const void *bytes, size_t size);

/* Refuses a path that cannot be written, or that leads to the same file as an earlier claim. */
bool claim_output(struct diagnostics *d, const char *path);
/* Claims every file in one folder, which is made if it is missing. */
bool claim_folder(struct diagnostics *d, const char *path);
/* Reports any write to standard output that has failed. */
bool flush_standard_output(struct diagnostics *d);
/* Flushes standard output, and then puts all claimed files in place, or none. It is the program's
 * last act: once it has succeeded, interrupts are ignored. */
bool commit_outputs(struct diagnostics *d);
/* Removes all that is not in place, for a program that is ending. A signal handler may call it. */
void abandon_outputs(void);

#endif
