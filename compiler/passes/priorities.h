/* Chooses stream priorities. A GPU starts thread blocks in the order of their launches. So a
 * function that makes many small launches in a row would wait, before each, for all that other
 * streams have launched. A higher priority lets it go first. */
#ifndef GKC_PRIORITIES_H
#define GKC_PRIORITIES_H

#include "compiler/ir/module.h"
#include "compiler/schedule/problem.h"

/* By op, from malloc: 1 for a function that leaves most of a GPU idle, and otherwise 0. */
uint8_t *choose_priorities(const struct block *block, const struct problem *p);

#endif
