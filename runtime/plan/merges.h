/* Merged launches. Their kernel, a *dispatcher*, takes one argument: a table with a record for each
 * op. The runtime fills that, and the compiler writes the code that reads it. */
#ifndef GK_MERGES_H
#define GK_MERGES_H

#include "runtime/plan/plan.h"

enum { GK_BUCKETS = 256, GK_MOST_MERGED = 255, GK_LARGEST_TABLE = 16384 };

/* The records follow it, in the order of their blocks. */
struct gk_merge_table {
    uint32_t shift; /* a block's number is shifted right by this, to give its bucket */
    uint32_t stride;
    struct gkp_start start;
    uint64_t reserved;
    struct gk_bucket {
        uint8_t first, count; /* the records that have its blocks */
    } buckets[GK_BUCKETS];
};

/* The op's arguments follow it, and then the addresses of the variables that it uses by name. */
struct gk_merge_record {
    uint32_t first_block;
    uint32_t member; /* one more than its kernel's index, or 0 for a copy or a fill */
    uint32_t grid_x;
    uint16_t grid_y, grid_z;
    uint16_t block[3], threads;
};

enum { GK_RECORD_ALIGNMENT = 16 };

/* Where in a record an argument goes, if the one before it ends at `end`. No type is aligned to
 * more than the largest power of two that divides its size. */
static inline uint32_t gk_place_argument(uint32_t end, uint32_t size)
{
    size |= GK_RECORD_ALIGNMENT;
    return (uint32_t)gk_align_up(end, size & -size);
}

/* How many ops, from this one up to `end`, are launched together. */
uint32_t gk_count_merged(const gkrt_plan *plan, uint32_t op, uint32_t end);
/* The record of the merged launch that the op is in, or NULL. */
const struct gkp_merge *gk_find_merge(const gkrt_plan *plan, uint32_t op);

#endif
