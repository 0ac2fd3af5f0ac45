/* A graph as the peers see it, and the calls into the CUDASTF peer. Both C and C++ read this. */
#ifndef BENCH_LAUNCH_H
#define BENCH_LAUNCH_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { INPUT_WORDS = 1 << 20, BLOCK_THREADS = 256 };

struct launch {
    uint32_t n, rounds;
    int reads[2]; /* earlier launches, or -1 for the input */
    int last_use; /* its last reader, or else itself */
};

struct launches {
    struct launch *at;
    int count;
    bool is_mixed; /* the launches take the forms of the kernel in turn */
};

static inline unsigned blocks_of(const struct launch *launch)
{
    return (launch->n + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

struct stf_request {
    struct launches launches;
    CUfunction mix;
    CUdeviceptr input, output;
    CUstream stream;
    bool fifo; /* the allocator that reuses its oldest block, in place of the default one */
};

/* Builds the graph and runs it once, to learn how much memory the driver gives it. */
typedef CUgraphExec stf_instantiator(const struct stf_request *request, size_t *bytes);

#endif
