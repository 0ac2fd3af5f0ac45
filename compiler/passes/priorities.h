/* A GPU starts blocks in the order of their launches. So a function that makes many small launches,
 * one after another, would wait for all that was launched beside it before each. */
#ifndef GKC_PRIORITIES_H
#define GKC_PRIORITIES_H

#include "compiler/ir/module.h"
#include "compiler/schedule/problem.h"

/* By op, from malloc: 1 for a function that leaves most of a GPU idle, and otherwise 0. */
uint8_t *choose_priorities(const struct block *block, const struct problem *p);

#endif
