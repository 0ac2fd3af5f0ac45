/* Each figure comes from the median time of a probe's runs, minus that of the smallest probe. */
#include "compiler/commands/measure.h"

#include "runtime/device/stopwatch.h"
#include "runtime/system.h"

enum { LEAST_RUNS = 5, MOST_RUNS = 1001, WARP = 32 };
static const double microseconds_for_each = 150e3;

/* Medians, in microseconds. */
struct times {
    double crowded, sparse, copies, cached, blocks, single, chain, spread;
};

/* Calls `run` until the time is up, once to warm up and raise the clocks, and then to time it. */
static bool find_median(bool (*run)(void *, const char *), void *subject, const char *name,
                        double *median)
{
    double sorted[MOST_RUNS], end = gk_now() + microseconds_for_each / 2;
    do {
        if (!run(subject, name))
            return false;
    } while (gk_now() < end);
    size_t count = 0;
    for (end = gk_now() + microseconds_for_each;
         count < LEAST_RUNS || (count < MOST_RUNS && gk_now() < end);) {
        double start = gk_now();
        if (!run(subject, name))
            return false;
        sorted[count++] = gk_now() - start;
    }
    qsort(sorted, count, sizeof *sorted, gk_compare_times);
    *median = sorted[count / 2];
    return true;
}

static bool run_entry(void *instance, const char *entry)
{
    return gkrt_run(instance, entry) == GKRT_OK;
}

#define TIME(entry) find_median(run_entry, instance, #entry, &t->entry)

/* With dependent launch, only the time between launches is measured. */
static bool time_probes(int device, const gkrt_device_info *info, enum dependent_policy policy,
                        struct diagnostics *d, struct times *t)
{
    gkrt_plan *plan = compile_probes(info, policy, d);
    if (!plan)
        return false;
    gkrt_options options = {sizeof options, info->backend, .device = MAX(device, 0)};
    gkrt_instance *instance = NULL;
    bool ok = gkrt_instance_create(plan, &options, &instance) == GKRT_OK;
    if (policy == DEPENDENT_OFF && info->backend == GKRT_BACKEND_CUDA)
        ok = ok && TIME(crowded) && TIME(sparse) && TIME(blocks) && TIME(spread) && TIME(cached);
    ok = ok && (policy != DEPENDENT_OFF || TIME(copies)) && TIME(chain) && TIME(single);
    if (!ok)
        report_error(d, NULL, "cannot measure %s: %s", info->name, gkrt_last_error());
    gkrt_instance_destroy(instance);
    gkrt_plan_close(plan);
    return ok;
}

/* On a busy machine, noise can outweigh a difference; a figure must still be positive. */
static double beyond(double time, double base)
{
    return MAX(time - base, time / 100);
}

static uint64_t interval(double time, const struct times *t, uint32_t count)
{
    return to_picoseconds(beyond(time, t->single) / (count - 1));
}

static double rate(double amount, double microseconds)
{
    return 1e6 * amount / microseconds;
}

enum { HOST_CHAINS = 12, HOST_STEPS = 1 << 16 };
/* The width that a compiler may assume, as it does for a graph's host kernels. */
typedef float lanes __attribute__((vector_size(16)));

static bool multiply_and_add(void *cell, const char *name)
{
    (void)name;
    volatile float *seed = cell;
    lanes x[HOST_CHAINS];
    for (int i = 0; i < HOST_CHAINS; i++)
        x[i] = (lanes){*seed, *seed, *seed, *seed};
    for (int step = 0; step < HOST_STEPS; step++)
#pragma GCC unroll 12
        for (int i = 0; i < HOST_CHAINS; i++)
            x[i] = x[i] * x[i] + 0.125F;
    for (int i = 0; i < HOST_CHAINS; i++)
        *seed = (x[i][0] + x[i][1] + x[i][2] + x[i][3]) / 4;
    return true;
}

static void finish_host(const gkrt_device_info *info, struct machine *m)
{
    float seed = 0;
    double time = 0;
    find_median(multiply_and_add, &seed, NULL, &time);
    m->flops = rate(2.0 * HOST_STEPS * HOST_CHAINS * sizeof(lanes) / sizeof(float), time);
    m->streams = MIN((uint32_t)MAX(info->processors, 1), (uint32_t)GKP_MAX_STREAMS);
}

/* Below saturation the rate is in proportion to the threads, so one sparse launch shows it. */
static void finish_gpu(const gkrt_device_info *info, const struct times *t, struct machine *m)
{
    double for_a_thread = 2.0 * PROBE_STEPS * info->processors;
    m->processors = (uint32_t)info->processors;
    m->flops = rate(for_a_thread * crowded_threads(info), beyond(t->crowded, t->single));
    double threads = m->flops / rate(for_a_thread, beyond(t->sparse, t->single));
    m->saturation = WARP * (uint32_t)MAX(MIN(threads, info->threads_per_processor) / WARP + 0.5, 1);
    m->issue = interval(t->spread, t, PROBE_OPS);
    m->block = interval(t->blocks, t, PROBE_BLOCKS);
    m->run = to_picoseconds(beyond(t->single, (double)m->launch / 1e6));
    m->dependent_launch = m->launch;
    m->cache = info->cache_bytes;
    double launches = (double)(m->run + CACHED_COPIES * m->launch) / 1e6;
    m->cache_bandwidth = MAX(
        rate(2.0 * CACHED_COPIES * (double)cached_probe_bytes(info), beyond(t->cached, launches)),
        m->bandwidth);
    m->clock = info->clock_hz > 0 ? info->clock_hz : m->clock;
}

bool measure_machine(int device, const gkrt_device_info *info, struct diagnostics *d,
                     struct machine *m)
{
    struct times t = {0};
    if (!time_probes(device, info, DEPENDENT_OFF, d, &t))
        return false;
    *m = builtin_machine(info->backend == GKRT_BACKEND_CUDA ? GKP_CUDA : GKP_HOST);
    m->launch = interval(t.chain, &t, PROBE_OPS);
    /* Each of the two copies reads and writes. */
    m->bandwidth = rate(4 * (double)probe_bytes(info), beyond(t.copies, t.single));
    if (m->backend == GKP_HOST) {
        finish_host(info, m);
        return true;
    }
    finish_gpu(info, &t, m);
    if (info->architecture < FIRST_WITH_DEPENDENT_LAUNCH)
        return true;
    if (!time_probes(device, info, DEPENDENT_WAITED, d, &t))
        return false;
    m->dependent_launch = MIN(interval(t.chain, &t, PROBE_OPS), m->launch);
    return true;
}
