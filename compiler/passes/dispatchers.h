#ifndef GKC_PASSES_DISPATCHERS_H
#define GKC_PASSES_DISPATCHERS_H

#include "compiler/schedule/scheduler.h"

/* Writes the code for a schedule's merged launches, and tells each which dispatcher it uses. There
 * is one for each family and class of registers, however many launches there are. */
void add_dispatchers(struct scheduler *s, struct code *code);

#endif
