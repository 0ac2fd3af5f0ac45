/* A copy of a plan's bytes to alter, and then to open as if gkc had written it. */
#ifndef TESTS_MUTANT_H
#define TESTS_MUTANT_H

#include "runtime/plan/plan.h"

struct mutant {
    const gkrt_plan *original;
    unsigned char *bytes;
};

struct mutant mutate(const gkrt_plan *original);
/* The mutant's copy of something that lies in the original's bytes. */
void *counterpart(struct mutant mutant, const void *original);
#define EDIT(mutant, type, original) ((struct type *)counterpart(mutant, original))

/* Puts the checksum right, opens and verifies; returns the first objection. Frees the mutant. */
gkrt_status judge(struct mutant mutant);

#endif
