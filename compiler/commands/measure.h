/* Finds a device's machine by timing small graphs on it. It takes a few seconds. */
#ifndef GKC_MEASURE_H
#define GKC_MEASURE_H

#include "compiler/schedule/machine.h"

/* `device` is GKRT_DEVICE_HOST or a GPU's number. The machine has no name or architectures. */
bool measure_machine(int device, const gkrt_device_info *info, struct diagnostics *d,
                     struct machine *machine);
/* As a machine file, with comments. */
void print_measured_machine(const struct machine *machine, const gkrt_device_info *info, FILE *out);

#endif
