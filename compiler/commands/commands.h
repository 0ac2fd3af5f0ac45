/* The gkc commands, and the options that they are given. */
#ifndef GKC_COMMANDS_H
#define GKC_COMMANDS_H

#include "compiler/commands/run.h"
#include "compiler/driver/compile.h"
#include "compiler/emit/report.h"

enum command {
    COMPILE,
    SCHEDULE,
    INSPECT,
    EXPLAIN,
    HEADER,
    VERIFY,
    RUN,
    PROFILE,
    TUNE,
    DEVICES,
    DECLARE,
    COMMAND_COUNT
};
enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_YAML,
    FORMAT_HTML,
    FORMAT_DOT,
    FORMAT_TRACE,
    FORMAT_HEADER
};
enum { EXIT_BAD_USAGE = 2 };

struct invocation {
    enum command command;
    const char *input, *output, *entry;
    const char *subject, *profile, *prefix; /* what to explain; --profile; --prefix */
    enum format format;
    bool emits_c, check, hash, frontier, verbose, names_gpu;
    const char *compiler_option; /* the last one given, if any */
    struct compile_options compile;
    gkrt_options runtime;
    int gpus[GKP_MAX_DEVICES];
    uint64_t repeat, iterations;
    struct run_io io;
    struct pool pool; /* holds all its lists */
    struct diagnostics diagnostics;
};

/* Returns -1 to go on; else the exit status, after help or a usage error. */
int read_command_line(int count, char **arguments, struct invocation *invocation);
/* Always returns EXIT_BAD_USAGE. */
int usage_error(struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);

/* Whether a file is meant as a plan: by its name, or else by its first bytes. */
bool is_plan_file(const char *path);
/* NULL after an error, which has been reported. */
gkrt_plan *open_plan(struct invocation *invocation, bool verified);

bool prepare_to_compile(struct invocation *invocation, enum purpose purpose);
gkrt_plan *compile_input(struct invocation *invocation, enum purpose purpose);
/* Before any work: refuses an output that cannot be written, that is another's file, or that is a
 * graph or a C, C++ or CUDA source that gkc did not write. */
bool claim_outputs(struct invocation *invocation);

/* An entry that is ready to run. */
struct runnable {
    gkrt_plan *plan;
    gkrt_instance *instance;
    const char *entry;
    uint32_t block;
    const char *why_host; /* if a GPU would have been taken */
};

/* Without --target, only the back end that will run is compiled for. */
void prepare_for_run(struct invocation *invocation);
/* Opens or compiles the input, and calls `use` on an instance of it. Returns the exit status. */
int with_runnable(struct invocation *invocation,
                  bool (*use)(struct invocation *, const struct runnable *));

/* Finds when each op of one real run began and ended. On CUDA, the instance must replay on streams
 * or in stages. */
bool trace_run(gkrt_instance *instance, const char *entry, struct diagnostics *d, span_list *spans);

/* These return the exit status. */
int command_compile(struct invocation *invocation);
int command_schedule(struct invocation *invocation);
int command_inspect(struct invocation *invocation);
int command_explain(struct invocation *invocation);
int command_verify(struct invocation *invocation);
int command_run(struct invocation *invocation);
int command_profile(struct invocation *invocation);
int command_tune(struct invocation *invocation);
int command_declare(struct invocation *invocation);
int command_devices(struct invocation *invocation);

#endif
