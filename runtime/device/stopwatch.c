#include "runtime/device/stopwatch.h"

#include <stdlib.h>

enum { USUAL_ITERATIONS = 100, WARM_UP_LAPS = 3 };

gkrt_status gk_start_stopwatch(struct gk_stopwatch *watch, struct gk_heap *heap, size_t items,
                               const gkrt_profile_options *options)
{
    size_t iterations = options->iterations ? options->iterations : USUAL_ITERATIONS;
    if (iterations > INT32_MAX)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "%zu iterations are too many", iterations);
    watch->items = items;
    watch->warm_up_laps = WARM_UP_LAPS;
    watch->laps = iterations + WARM_UP_LAPS;
    GK_TRY_NEW(heap, watch->samples, items * watch->laps);
    return GKRT_OK;
}

int gk_compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Linear between the two nearest ranks, as NumPy's default is. */
static double percentile(const double *sorted, size_t count, double percent)
{
    double rank = percent / 100 * (double)(count - 1);
    size_t below = (size_t)rank, above = below + 1 < count ? below + 1 : below;
    return sorted[below] + (rank - (double)below) * (sorted[above] - sorted[below]);
}

/* Newton's method from above, since the runtime does not link libm. */
static double square_root(double x)
{
    double root = x > 1 ? x : 1;
    for (double next; x > 0 && (next = (root + x / root) / 2) < root;)
        root = next;
    return x > 0 ? root : 0;
}

static void find_statistics(double *samples, size_t count, gkrt_timing *t)
{
    double sum = 0, squares = 0;
    qsort(samples, count, sizeof *samples, gk_compare_times);
    for (size_t i = 0; i < count; i++)
        sum += samples[i] - samples[0];
    t->mean = samples[0] + sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (samples[i] - t->mean) * (samples[i] - t->mean);
    t->iterations = count;
    t->deviation = count > 1 ? square_root(squares / (double)(count - 1)) : 0;
    t->minimum = samples[0];
    t->maximum = samples[count - 1];
    t->p5 = percentile(samples, count, 5);
    t->p25 = percentile(samples, count, 25);
    t->median = percentile(samples, count, 50);
    t->p75 = percentile(samples, count, 75);
    t->p90 = percentile(samples, count, 90);
    t->p95 = percentile(samples, count, 95);
    t->p99 = percentile(samples, count, 99);
}

static double find_occupancy(const struct gk_workload *work, const gkrt_device_info *device)
{
    const gkrt_launch *l = work->launch;
    double blocks = (double)l->grid[0] * l->grid[1] * l->grid[2];
    double room = (double)work->resident_blocks * device->processors;
    double threads = (blocks < room ? blocks : room) * l->block[0] * l->block[1] * l->block[2];
    return threads / ((double)device->threads_per_processor * device->processors);
}

/* The host's peaks are unknown, so this goes by the work that is done for each byte. */
static gkrt_bottleneck judge_on_host(const struct gk_workload *work, const gkrt_timing *t)
{
    static const double call_time = 0.25;
    if (t->median < call_time)
        return GKRT_BOTTLENECK_LAUNCH;
    if (work->flops > work->bytes)
        return GKRT_BOTTLENECK_COMPUTE;
    return t->gbps >= 1 ? GKRT_BOTTLENECK_MEMORY : GKRT_BOTTLENECK_UNKNOWN;
}

static gkrt_bottleneck judge_on_gpu(const struct gk_workload *work, const gkrt_device_info *device,
                                    const gkrt_timing *t)
{
    static const double launch_time = 4, near_peak = 0.3, enough_threads = 0.25;
    double memory = device->peak_gbps > 0 ? t->gbps / device->peak_gbps : 0;
    double compute = device->peak_gflops > 0 ? t->gflops / device->peak_gflops : 0;
    if (memory >= near_peak || compute >= near_peak)
        return memory >= compute ? GKRT_BOTTLENECK_MEMORY : GKRT_BOTTLENECK_COMPUTE;
    if (t->median < launch_time)
        return GKRT_BOTTLENECK_LAUNCH;
    if (work->launch && t->occupancy < enough_threads)
        return GKRT_BOTTLENECK_PARALLELISM;
    return work->launch && work->flops > 0 ? GKRT_BOTTLENECK_LATENCY : GKRT_BOTTLENECK_UNKNOWN;
}

void gk_summarise(struct gk_stopwatch *watch, size_t item, const struct gk_workload *work,
                  const gkrt_device_info *device, gkrt_timing *t)
{
    *t = (gkrt_timing){.size = sizeof *t, .predicted = work->predicted};
    find_statistics(watch->samples + item * watch->laps + watch->warm_up_laps,
                    watch->laps - watch->warm_up_laps, t);
    if (t->median > 0) {
        t->gbps = work->bytes / t->median / 1e3;
        t->gflops = work->flops / t->median / 1e3;
    }
    t->occupancy = work->launch ? find_occupancy(work, device) : 0;
    t->bottleneck = device->backend == GKRT_BACKEND_HOST ? judge_on_host(work, t)
                                                         : judge_on_gpu(work, device, t);
}
