/* Tuning: the tuner, and its trials. A trial is a candidate plan on an instance of its own, and all
 * start from the same values. */
#ifndef GKC_TUNE_TRIAL_H
#define GKC_TUNE_TRIAL_H

#include "compiler/commands/run.h"
#include "compiler/driver/compile.h"

struct testbed {
    const gkrt_options *options;
    struct run_io *io;
    uint64_t iterations; /* 0: as many as make a steady figure */
    void **values;       /* by tensor, once the first trial has read or made them up */
};

struct trial {
    gkrt_plan *plan;
    gkrt_instance *instance; /* NULL once it has made room for another */
    const char *entry;
    uint64_t results; /* a hash of all that one run leaves */
    uint64_t arena;
    double time; /* microseconds, when it was last timed */
};

/* Takes over the plan, and runs the entry once. If memory is short, `rival` gives up its instance.
 * The trial must be closed even if this fails. */
bool open_trial(struct testbed *bed, gkrt_plan *plan, const char *entry, struct trial *rival,
                struct diagnostics *d, struct trial *trial);
void close_trial(struct trial *trial);
/* Whether another run from the same values leaves the same bits. */
bool check_repeats(struct testbed *bed, struct trial *trial, struct diagnostics *d, bool *repeats);
/* Times both, in turns, so that a change of clock or load hits both alike. */
bool race(const struct testbed *bed, struct trial *a, struct trial *b, struct diagnostics *d);
/* By the plan's ops: microseconds alone, or a negative number for one that the entry did not run.
 * It comes from malloc, and is NULL on failure. */
double *time_each_op(const struct testbed *bed, struct trial *trial, uint32_t block,
                     struct diagnostics *d);
double median_of(double *values, size_t count);

/* tuner.c. Tunes for the compilation's first target. With a NULL entry, all are tuned. Each race is
 * told to `progress`, unless that is NULL. The costs' texts last as long as the compilation. */
bool tune_graph(struct compilation *c, struct testbed *bed, const char *entry, FILE *progress,
                struct profile_file *costs);

#endif
