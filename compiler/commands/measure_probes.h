/* The graphs that are timed to measure a device. They go through the compiler and the runtime as a
 * user's would, and need neither nvcc nor a C compiler. Their entries are:
 *
 *   single      one op that does next to nothing
 *   chain       PROBE_OPS of them, each waiting for the one before
 *   copies      two copies of `probe_bytes`, one after the other
 *
 * and on a GPU:
 *
 *   spread      PROBE_OPS such ops that are independent
 *   blocks      a launch of PROBE_BLOCKS blocks that return at once
 *   crowded     `crowded_threads` on each processor, each doing PROBE_STEPS multiply-adds in turn
 *   sparse      the same with SPARSE_THREADS */
#ifndef GKC_MEASURE_PROBES_H
#define GKC_MEASURE_PROBES_H

#include "compiler/base/diagnostics.h"
#include "compiler/schedule/dependent_policy.h"
#include "compiler/toolchain/gpus.h"

enum { PROBE_OPS = 512, PROBE_BLOCKS = 1 << 20, PROBE_STEPS = 1 << 17, SPARSE_THREADS = 128 };

uint64_t probe_bytes(const gkrt_device_info *info);
uint32_t crowded_threads(const gkrt_device_info *info);
/* NULL after errors, which have been reported. */
gkrt_plan *compile_probes(const gkrt_device_info *info, enum dependent_policy policy,
                          struct diagnostics *d);

#endif
