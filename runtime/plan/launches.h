/* A launch's arguments, and the limits that every GPU puts on it. */
#ifndef GK_LAUNCHES_H
#define GK_LAUNCHES_H

#include "runtime/plan/number.h"

/* An argument as a kernel receives it; also a scalar's value, or a tensor's address. */
union gk_slot {
    struct {
        void *address;
        /* These two are only among settings. */
        uint64_t is_staged : 1; /* the address is pageable, so runs use a copy */
        uint64_t size : 63;     /* in bytes, as of the last check of the settings */
    };
    int64_t count; /* of a loop, a branch or a check */
    _Alignas(16) unsigned char bytes[GK_MAX_ELEMENT_SIZE];
};

/* NULL, or why CUDA would refuse this grid, block and shared size. */
const char *gk_launch_fault(const int64_t fields[GKP_LAUNCH_FIELDS]);
/* The same for a whole launch, whose cluster must divide its grid. */
const char *gk_cluster_fault(const gkrt_launch *launch);

/* The most blocks for each multiprocessor with which an early release pays. */
enum { GK_SMALL_GRID = 2 };

#endif
