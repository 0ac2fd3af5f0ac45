/* Skyline packing. Items are stacked from the bottom up: in a valley of what is placed goes the
 * item of highest priority that lies wholly inside it, and a valley that holds none is filled up
 * to its lower side. It needs no graph of conflicts, so it takes nearly linear time. */
#ifndef GKC_PACK_SKYLINE_H
#define GKC_PACK_SKYLINE_H

#include "compiler/schedule/lifetimes.h"

struct skyline;

struct skyline *new_skyline(const struct lifetimes *l);
void skyline_free(struct skyline *skyline);
/* `order` has the items by falling priority. Returns the arena's size, and adds to `*steps`. */
uint64_t pack_skyline(struct skyline *skyline, const uint32_t *order, uint64_t *offset,
                      uint64_t *steps);

#endif
