/* The one parameter of the runtime's kernels for loops, branches and checks. */
#ifndef GK_CONTROL_KERNELS_H
#define GK_CONTROL_KERNELS_H

#include <stdint.h>

enum {
    GK_TEST_NEGATED = 1,
    GK_TEST_AGAIN = 2, /* after a pass: `count` and `element` are those in the cell */
    GK_TEST_SETS_BODY = 4,
    GK_TEST_SETS_OTHERWISE = 8
};

struct gk_cuda_test {
    uint64_t element; /* its address, or 0 */
    int64_t count;
    uint64_t mask;   /* gk_significant_bits */
    uint64_t failed; /* the address of a u32, which is not 0 once a check has failed */
    uint64_t memory; /* the address of a cell, a struct gk_failed_check or a struct gk_admission */
    uint64_t handles[2];
    uint32_t width, flags;
    uint32_t op, reserved; /* as in struct gk_failed_check */
    uint64_t gate;         /* of the body that it is in, or 0 */
    uint64_t words;        /* the address of its count and of what to add to `element`, or 0 */
};

/* A loop's state between passes. With it, a new count or test changes one node only. */
struct gk_cuda_cell {
    uint64_t element;
    int64_t count;
    uint32_t gates[2]; /* by side: 1 while it is to run */
    int64_t passes;    /* the count that it began with */
};

/* Modules, each as pieces of text and then NULL. gkrt_check has its own, since a driver without
 * conditional nodes cannot load the rest. The last has prepared copies, for sm_90 and later. */
extern const char *const gk_cuda_decide_ptx[],
    *const gk_cuda_check_ptx[], *const gk_cuda_move_ptx[], *const gk_cuda_prepared_ptx[];

#endif
