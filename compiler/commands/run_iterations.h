/* Says which pass of each loop an op belongs to, since its line alone does not. */
#ifndef GKC_RUN_ITERATIONS_H
#define GKC_RUN_ITERATIONS_H

#include <stdio.h>

#include "runtime/instance/instance.h"

/* Between these, the passes of run-time loops are counted. There is one count for the process, so
 * that the handler of a crash can read it. */
void begin_counting_iterations(const gkrt_instance *instance);
void end_counting_iterations(void);
/* For each time that a loop or a branch enters one of its blocks. */
void count_iteration(const struct gkp_op *owner);

/* A note for each loop and each call of a def around the op, from the innermost outwards. */
void note_iterations(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op);

#endif
