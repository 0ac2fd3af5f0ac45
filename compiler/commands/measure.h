/* Finds a device's machine by timing small graphs on it. It takes a few seconds. */
#ifndef GKC_MEASURE_H
#define GKC_MEASURE_H

#include "compiler/schedule/dependent_launch.h"
#include "compiler/schedule/machine.h"
#include "compiler/toolchain/gpus.h"

/* `device` is GKRT_DEVICE_HOST or a GPU's number. The machine has no name or architectures. */
bool measure_machine(int device, const gkrt_device_info *info, struct diagnostics *d,
                     struct machine *machine);
/* As a machine file, with comments. */
void print_measured_machine(const struct machine *machine, const gkrt_device_info *info, FILE *out);

/* measure_probes.c */
enum { CACHED_COPIES = 64 };
enum { PROBE_OPS = 512, PROBE_BLOCKS = 1 << 20, PROBE_STEPS = 1 << 17, SPARSE_THREADS = 128 };
uint64_t probe_bytes(const gkrt_device_info *info);
uint64_t cached_probe_bytes(const gkrt_device_info *info);
uint32_t crowded_threads(const gkrt_device_info *info);
/* NULL after errors, which have been reported. */
gkrt_plan *compile_probes(const gkrt_device_info *info, enum dependent_policy policy,
                          struct diagnostics *d);

#endif
