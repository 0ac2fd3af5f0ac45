/* A complete search for a packing within a given capacity, for small and tight cases. */
#ifndef GKC_EXACT_FIT_H
#define GKC_EXACT_FIT_H

#include "compiler/memory/lifetimes.h"
#include "compiler/support/budget.h"

enum verdict { FITS, CANNOT_FIT, UNDECIDED };

struct exact_fit;

/* NULL if the case is too large for it. */
struct exact_fit *new_exact_fit(const struct lifetimes *l);
void exact_fit_free(struct exact_fit *fit);
/* `offset` is valid only if it fits. Another call with the same capacity goes on from this one. */
enum verdict search_for_fit(struct exact_fit *fit, uint64_t capacity, struct budget *budget,
                            uint64_t *offset);

#endif
