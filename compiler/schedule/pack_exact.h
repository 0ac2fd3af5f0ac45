/* A complete search for a packing within a given capacity, for small and tight cases. */
#ifndef GKC_PACK_EXACT_H
#define GKC_PACK_EXACT_H

#include "compiler/base/budget.h"
#include "compiler/schedule/lifetimes.h"

enum verdict { FITS, CANNOT_FIT, UNDECIDED };

struct exact_fit;

/* NULL if the case is too large for it. */
struct exact_fit *new_exact_fit(const struct lifetimes *l);
void exact_fit_free(struct exact_fit *fit);
/* `offset` is valid only if it fits. Another call with the same capacity goes on from this one. */
enum verdict search_for_fit(struct exact_fit *fit, uint64_t capacity, struct budget *budget,
                            uint64_t *offset);

#endif
