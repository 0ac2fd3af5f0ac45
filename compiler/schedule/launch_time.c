/* A launch is limited by the busiest unit of a multiprocessor, by memory, or by the latency of its
 * blocks where too few are resident to hide it. docs/internals/scheduling.md has the formulas. */
#include "compiler/schedule/launch_time.h"

#include <math.h>

enum { WARP = 32, REGISTERS = 65536 };
/* As on an H100. */
enum { SCHEDULERS = 4, INTEGER_LANES = 64, SPECIAL_LANES = 16, BYTES_TO_L2 = 64 };
static const double cycles_for_an_atomic = 3;

struct gpu gpu_of_machine(const struct machine *machine)
{
    struct gpu gpu = find_gpu(architecture_of(machine));
    gpu.processors = machine->processors;
    return gpu;
}

double resident_on_one(const struct gpu *gpu, const struct launch_facts *launch)
{
    int64_t blocks = resident_blocks(gpu, launch->threads, launch->shared_bytes) / gpu->processors;
    uint64_t warps = (launch->threads + WARP - 1) / WARP,
             registers = (launch->registers + 7) / 8 * 8;
    if (registers > 0)
        blocks = MIN(blocks, (int64_t)(REGISTERS / (registers * WARP * warps)));
    return (double)MAX(blocks, 1);
}

/* For one block, on its multiprocessor's busiest unit. */
static double busiest_unit(const struct machine *machine, const struct gpu *gpu,
                           const struct sample *sample, const struct launch_facts *launch)
{
    const double *of = sample->block.of;
    double cycles[] = {
        of[ISSUE_SLOTS] / SCHEDULERS,
        of[INTEGER_UNIT] * WARP / INTEGER_LANES,
        of[SINGLE_UNIT] * WARP / single_lanes(gpu->architecture),
        of[DOUBLE_UNIT] * WARP / double_lanes(gpu->architecture),
        of[SPECIAL_UNIT] * WARP / SPECIAL_LANES,
        of[L1_CYCLES],
        of[TENSOR_FLOPS] * machine->clock * gpu->processors / machine->tensor_flops,
        launch->cache_bytes / launch->blocks / BYTES_TO_L2,
    };
    double most = 0;
    for (size_t i = 0; i < COUNT_OF(cycles); i++)
        most = MAX(most, cycles[i]);
    return most;
}

static double seconds_of(const struct machine *machine, struct moment path, double missed)
{
    return path.cycles / machine->clock + path.trips * missed * (double)machine->miss / 1e12;
}

struct launch_time time_launch(const struct machine *machine, const struct gpu *gpu,
                               const struct sample *sample, const struct launch_facts *launch)
{
    double each = busiest_unit(machine, gpu, sample, launch) / machine->clock,
           on_fullest = ceil(launch->blocks / gpu->processors),
           waves = ceil(on_fullest / resident_on_one(gpu, launch));
    double memory = seconds_to_move(machine, launch->cache_bytes, launch->memory_bytes),
           atomics = launch->blocks * sample->block.of[SHARED_ATOMICS] * cycles_for_an_atomic /
                     machine->clock,
           starting = launch->blocks * (double)machine->block / 1e12;
    double throughput = MAX(MAX(on_fullest * each, memory), MAX(atomics, starting)),
           latency = seconds_of(machine, sample->longest, launch->missed) +
                     (waves - 1) * seconds_of(machine, sample->usual, launch->missed);
    return (struct launch_time){
        1e12 * sqrt(throughput * throughput + latency * latency),
        1e12 * MAX(MAX(launch->blocks / gpu->processors * each, memory), starting)};
}
