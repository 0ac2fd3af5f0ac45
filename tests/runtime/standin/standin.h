/* A stand-in for libcuda.so.1, and how tests steer it. It checks how it is called, and it defers
 * all work until something waits for it. Then it picks, among the orders that streams, events and
 * graph edges allow, an unfriendly one: a missing edge gives a wrong result. */
#ifndef TESTS_STANDIN_H
#define TESTS_STANDIN_H

#include <stdint.h>

#define STANDIN_DEVICE_NAME "Stand-in GPU"

struct standin_tally {
    const char *violation; /* the first breach of the driver's rules, or "" */
    unsigned live;         /* allocations, handles and references not yet released */
    /* The rest count only what the calling thread did. */
    unsigned acquired;
    unsigned unfinished;
    unsigned pushed_contexts;
};

/* Exported as `standin`. Set its fields while no other thread uses the driver. */
struct standin {
    uint64_t seed;
    int architecture;        /* 90 for sm_90 */
    unsigned fail_countdown; /* 1 fails the next call; calls that release things never fail */
    const char *failed_call; /* set when it has */
    unsigned forget_edges;   /* if set, events and graph edges order nothing */
    struct standin_tally (*tally)(void);
};

#endif
