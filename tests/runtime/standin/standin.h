/* A stand-in for libcuda.so.1, and how tests steer it. It checks how it is called, and it defers
 * all work until something waits or asks for it. Then it picks, among the orders that streams,
 * events and graph edges allow, an unfriendly one: a missing edge gives a wrong result. */
#ifndef TESTS_STANDIN_H
#define TESTS_STANDIN_H

#include <stdbool.h>
#include <stdint.h>

#define STANDIN_DEVICE_NAME "Stand-in GPU"

/* What a kernel cannot see of its own launch, in the driver's numbers. */
struct standin_hints {
    int priority, cache, carveout;
};

struct standin_tally {
    const char *violation;       /* the first breach of the driver's rules, or "" */
    unsigned live;               /* allocations, handles and references not yet released */
    unsigned launches;           /* of kernels other than the runtime's own, done or not */
    unsigned prepared_launches;  /* those of them that ran a prepared copy */
    unsigned programmatic_edges; /* in launched graphs, and on streams */
    unsigned conditions;         /* how often a conditional node has been tested */
    unsigned late_loads;         /* kernels that were left for their first use to load */
    unsigned context_synchronizations;
    struct standin_hints hints; /* of the last such launch */
    /* The rest count only what the calling thread did. */
    unsigned acquired;
    unsigned unfinished;
    unsigned pushed_contexts;
    bool changed_capture_mode;
};

/* Exported as `standin`. Set its plain fields while no other thread uses the driver. */
struct standin {
    uint64_t seed;
    int architecture;   /* 90 for sm_90 */
    int driver_version; /* 12040 for CUDA 12.4 */
    bool picky_bodies;  /* it refuses copies, fills and all patches in conditional bodies */
    bool refuses_children_in_bodies;
    bool has_no_green_contexts;
    int prepared_threads;  /* if set, the most in a block of a prepared copy */
    int device_count;      /* 1, or 2 that can be peers */
    unsigned forget_edges; /* if set, events and graph edges order nothing */
    /* 1 fails the next call of any thread. Calls that release things never fail, and a wait fails
     * only when its work is over, as it does after a fault. */
    _Atomic unsigned fail_countdown;
    const char *_Atomic failed_call; /* set when it has */
    struct standin_tally (*tally)(void);
};

#endif
