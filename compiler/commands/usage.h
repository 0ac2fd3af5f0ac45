/* The commands and options that there are: their spelling, which go together, and their help. */
#ifndef GKC_USAGE_H
#define GKC_USAGE_H

#include "compiler/commands/commands.h"

extern const char *const command_names[];

extern const struct command_form {
    const char *arguments, *purpose;
} command_forms[COMMAND_COUNT];

enum option_code {
    TARGET = 256,
    OBJECTIVE,
    MEMORY_LIMIT,
    DEVICE_MEMORY,
    HOST_MEMORY,
    NO_RECOMPUTE,
    NO_SPILL,
    IN_FLIGHT,
    EFFORT,
    NO_FUSE,
    NO_MERGE,
    NO_BLAS,
    MATH,
    KEEP,
    FRONTIER,
    STREAMS,
    ALIGN,
    ARCH,
    DEPENDENT_LAUNCH,
    COSTS,
    WEIGHTS,
    JSON, /* up to AS_HEADER, in the order of `enum format` */
    YAML,
    HTML,
    DOT,
    TRACE,
    AS_HEADER,
    EMIT,
    PREFIX,
    PROFILE_FILE,
    DEPFILE,
    DEPFILE_TARGET,
    NO_CACHE,
    DUMP_AFTER,
    TIME_PASSES,
    VERIFY_EACH,
    QUIET,
    ENTRY,
    BACKEND,
    REPLAY,
    DEVICE,
    REPEAT,
    ITERATIONS,
    VERBOSE,
    NVTX,
    CHECK,
    HASH,
    FRAMES,
    IN,
    OUT,
    SET,
    SHOW_VERSION
};

/* The list ends with a code of 0. */
extern const struct option_form {
    int code;
    unsigned commands; /* a bit for each that takes it */
    const char *name, *value, *help;
} option_forms[];

/* With a command of -1, it covers them all. */
void print_help(int command);

#endif
