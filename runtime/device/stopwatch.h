/* Timing samples for a list of items, such as ops, and the statistics that they give. */
#ifndef GK_STOPWATCH_H
#define GK_STOPWATCH_H

#include "runtime/device/backend.h"

/* A back end makes `laps` passes over the items, calling `rewind` before each. */
struct gk_stopwatch {
    size_t items, laps, warm_up_laps;
    double *samples; /* an item's are together */
    gkrt_status (*rewind)(void *context);
    /* Runs an item that the host must drive, and waits for it. */
    gkrt_status (*run_by_host)(void *context, size_t item);
    void *context;
};

/* Takes the number of iterations from the options, and allocates the samples. */
gkrt_status gk_start_stopwatch(struct gk_stopwatch *watch, struct gk_heap *heap, size_t items,
                               const gkrt_profile_options *options);

static inline void gk_note_time(struct gk_stopwatch *watch, size_t item, size_t lap, double time)
{
    watch->samples[item * watch->laps + lap] = time;
}

/* What is known of an item besides its times. `launch` is NULL on the host and for a whole run. */
struct gk_workload {
    double predicted, flops, bytes;
    const gkrt_launch *launch;
    int resident_blocks; /* on one multiprocessor */
};

/* Sorts the item's samples. */
void gk_summarise(struct gk_stopwatch *watch, size_t item, const struct gk_workload *work,
                  const gkrt_device_info *device, gkrt_timing *timing);

/* For qsort. */
int gk_compare_times(const void *left, const void *right);

#endif
