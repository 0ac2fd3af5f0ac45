/* What the commands that run a plan share: inputs and outputs, and ways to observe a run. */
#ifndef GKC_RUN_H
#define GKC_RUN_H

#include "compiler/tensors/tensor_file.h"
#include "runtime/instance/instance.h"

/* run_batch.c. The memory for --frames: each input, inout and output, once for every frame. */
struct batch {
    uint64_t count;
    struct batch_store {
        char *memory; /* NULL for a tensor that all frames share */
        gkrt_pinned pinned;
        struct gk_memory pageable;
    } * stores; /* by tensor; NULL while the batch is not open */
};
/* The batch must be closed even if this fails. */
bool open_batch(gkrt_instance *instance, struct batch *batch, struct diagnostics *d);
void close_batch(const gkrt_plan *plan, struct batch *batch);
gkrt_status run_batch(gkrt_instance *instance, const char *entry, const struct batch *batch);

/* run_io.c. The arguments of --in and --out, each NAME=FILE, and of --set, each NAME=VALUE. */
struct run_io {
    struct pool *pool; /* the command's */
    string_list inputs, scalars, outputs;
    bool inputs_are_optional;
    struct batch batch;
    /* What choose_scalars leaves. The last two are by tensor. */
    struct tensor_files files;
    union gk_slot *values;
    bool *given;
};

static inline bool comes_from_caller(gkrt_kind kind, gkrt_storage storage)
{
    return kind == GKRT_KIND_INPUT || kind == GKRT_KIND_INOUT || storage == GKRT_STORAGE_SUPPLIED;
}

static inline const char *value_of(const char *assignment)
{
    return strchr(assignment, '=') + 1;
}

/* NULL for a tensor that all frames share. */
char *batch_memory(const gkrt_plan *plan, const struct gkp_tensor *tensor,
                   const struct batch *batch);
/* At its present shape. In a file, a tensor that differs by frame has a leading axis for the
 * frames. */
struct tensor_form form_in_file(gkrt_instance *instance, const struct gkp_tensor *tensor,
                                const struct batch *batch);
/* By tensor: whether the block, or one of its bodies, accesses it in this mode. */
bool *find_used(struct pool *pool, const gkrt_plan *plan, uint32_t block, unsigned mode);
/* Whether `input`, which is NAME=FILE, reads that file. */
bool reads_file(struct pool *pool, const char *input, const char *path);
/* From --set, from the shapes of the input files, or else as declared. It does that once. */
bool choose_scalars(const gkrt_plan *plan, struct run_io *io, struct diagnostics *d);
/* It sets the scalars, opens the batch, and makes up the inputs that are optional. It also checks
 * the outputs' names, so that no run is wasted on a typing mistake. */
bool load_inputs(gkrt_instance *instance, uint32_t block, struct run_io *io, struct diagnostics *d);

/* run_sizes.c */
/* What a file says of a tensor whose shape varies. */
struct stored_shape {
    uint32_t buffer;
    const char *label;
    struct shape shape;
};
/* Gives the scalars that are not given the values at which the tensors have those shapes. If inputs
 * are optional, any other that a shape depends on and that has no declared value gets its bound. */
bool infer_sizes(const gkrt_plan *plan, const struct stored_shape *shapes, size_t count,
                 struct run_io *io, struct diagnostics *d);
/* So that the instance takes memory only for the sizes that were chosen. */
void lower_bounds(const gkrt_plan *plan, const struct run_io *io, gkrt_options *options);
/* An access as it lies in memory at the present sizes. Its numbers count its own elements. */
struct present_view {
    struct gkp_axis axes[GKRT_MAX_RANK];
    uint64_t offset, span;
};
struct present_view present_view_of(const gkrt_instance *instance, const struct gkp_access *access,
                                    uint32_t width);

/* run_synthetic.c. Writes every input, inout and supplied constant, for a run that is only timed.
 */
bool synthesise_inputs(gkrt_instance *instance, struct diagnostics *d);

/* run_outputs.c */
/* Refuses outputs that would destroy each other, an input, or `program`, the plan or graph. */
bool claim_output_files(const struct run_io *io, const char *program, struct diagnostics *d);
bool save_outputs(gkrt_instance *instance, const struct run_io *io, struct diagnostics *d);
/* Prints the first elements of each tensor that the block writes. */
bool print_outputs(gkrt_instance *instance, uint32_t block, const struct run_io *io, FILE *out,
                   struct diagnostics *d);

/* run_check.c */
/* Calls `visit` for each op that a run of the entry reaches, in place of running it. */
gkrt_status walk_entry(gkrt_instance *instance, const char *entry,
                       gkrt_status (*visit)(void *context, const struct gkp_op *op), void *context);
/* Runs an entry one op at a time, with the same results as gkrt_run, and checks each kernel. */
bool run_checked(gkrt_instance *instance, const char *entry, struct diagnostics *d);
bool has_untested_ops(const gkrt_plan *plan);
/* Prints "FILE:LINE: error: MESSAGE" for an op of a plan, whose source is not at hand. */
void report_at_op(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op,
                  const char *message);
/* Reports why a run failed, and a failed `check` as an error at its line. It returns false. */
bool report_failed_run(const gkrt_plan *plan, struct diagnostics *d);

static inline gkrt_status run_one_op(gkrt_instance *instance, const struct gkp_op *op)
{
    return instance->backend->replayer->run_op(instance, op, gk_op_arguments(instance, op));
}

/* run_hashes.c */
/* Runs an entry one op at a time, and prints a hash of each argument that a kernel writes. */
bool run_hashed(gkrt_instance *instance, const char *entry, uint32_t block, FILE *out,
                struct diagnostics *d);
/* Prints a hash of every replica of every tensor that lasts between runs. */
bool print_tensor_hashes(gkrt_instance *instance, FILE *out, struct diagnostics *d);

/* run_iterations.c. The counts are global, so that a signal handler can read them. */
void begin_counting_iterations(const gkrt_instance *instance);
void end_counting_iterations(void);
/* Call this each time that a loop or a branch enters one of its blocks. */
void count_iteration(const struct gkp_op *owner);
/* Prints a note for each loop and each call of a def around the op, from the innermost outwards. */
void note_iterations(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op);

/* run_crashes.c. `hint` ends the message about a crash. */
void watch_for_crashes(gkrt_instance *instance, const char *hint);
void stop_watching(gkrt_instance *instance);
#define SYNTHETIC_INPUTS_HINT \
    "; inputs that --in does not give are made up, and 'gkc run --check' may say more"

#endif
