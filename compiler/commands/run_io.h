/* What a command puts into an instance and takes out of it: --in, --set and --out. */
#ifndef GKC_RUN_IO_H
#define GKC_RUN_IO_H

#include "compiler/commands/run_batch.h"
#include "compiler/tensors/tensor_file.h"

/* Each is NAME=FILE, or NAME=VALUE for `scalars`. */
struct run_io {
    string_list inputs, scalars, outputs;
    bool inputs_are_optional;
    struct batch batch; /* a tensor that has them has a first axis more in files */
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
struct tensor_form form_in_file(const gkrt_plan *plan, const struct gkp_tensor *tensor,
                                const struct batch *batch);
/* By tensor: whether the block, or one of its bodies, accesses it in this mode. */
bool *find_used(const gkrt_plan *plan, uint32_t block, unsigned mode);
/* Whether `input`, which is NAME=FILE, reads that file. */
bool reads_file(const char *input, const char *path);
/* Also checks the outputs' names, so that no run is wasted on a slip. */
bool load_inputs(gkrt_instance *instance, uint32_t block, const struct run_io *io,
                 struct diagnostics *d);

/* saving.c */
/* Refuses outputs that would destroy each other, an input, or `program`, the plan or graph. */
bool claim_output_files(const struct run_io *io, const char *program, struct diagnostics *d);
bool save_outputs(gkrt_instance *instance, const struct run_io *io, struct diagnostics *d);
/* The first elements of each tensor that the block writes. */
bool print_outputs(gkrt_instance *instance, uint32_t block, const struct run_io *io, FILE *out,
                   struct diagnostics *d);

#endif
