/* How long a launch takes on a machine, given what a sample of its warps did. */
#ifndef GKC_LAUNCH_TIME_H
#define GKC_LAUNCH_TIME_H

#include "compiler/ptx/sample.h"
#include "compiler/schedule/machine.h"
#include "compiler/toolchain/gpus.h"

struct launch_facts {
    double blocks;
    uint32_t threads, shared_bytes; /* of a block */
    uint32_t registers;             /* of a thread; 0 if not known */
    double cache_bytes;             /* that pass through the L2 cache */
    double memory_bytes;            /* those of them that go on to the device's memory */
    double missed;                  /* the share of its loads from the L2 cache that miss */
};

/* In picoseconds, without the time to launch it. */
struct launch_time {
    double busy; /* alone */
    double load; /* if it filled the device throughout */
};

/* With the machine's own number of processors. */
struct gpu gpu_of_machine(const struct machine *machine);
/* How many of its blocks a multiprocessor can hold; at least 1. */
double resident_on_one(const struct gpu *gpu, const struct launch_facts *launch);
struct launch_time time_launch(const struct machine *machine, const struct gpu *gpu,
                               const struct sample *sample, const struct launch_facts *launch);

#endif
