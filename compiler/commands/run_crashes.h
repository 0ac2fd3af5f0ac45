/* Names the op whose host kernel crashes or exits, and then ends the process with status 1. */
#ifndef GKC_RUN_CRASHES_H
#define GKC_RUN_CRASHES_H

#include "runtime/gkrt.h"

/* `hint` ends the message about a crash. Kernels on a GPU are left to the driver. */
void watch_for_crashes(gkrt_instance *instance, const char *hint);
void stop_watching(gkrt_instance *instance);

#endif
