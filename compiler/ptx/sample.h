/* What a launch asks of a GPU, found by interpreting a few of its warps with its real arguments.
 * docs/internals/scheduling.md lists what is assumed about the data, which is not known. */
#ifndef GKC_PTX_SAMPLE_H
#define GKC_PTX_SAMPLE_H

#include "compiler/ptx/module.h"

/* The first five count instructions of a whole warp. */
enum demand {
    ISSUE_SLOTS,
    INTEGER_UNIT,
    SINGLE_UNIT,
    DOUBLE_UNIT,
    SPECIAL_UNIT,
    L1_CYCLES,      /* of the path to the L1 cache, shared memory and textures */
    TENSOR_FLOPS,   /* weighted to cost as those of f16 do */
    PLAIN_FLOPS,    /* all floating-point operations, unweighted */
    SHARED_ATOMICS, /* updates of an address that every block updates */
    DEMAND_KINDS
};

/* Global memory is divided into regions. The first has all that no argument points to. */
enum { REGIONS = 32, REGION_BITS = 44 };

static inline uint64_t region_address(uint32_t region)
{
    return (uint64_t)region << REGION_BITS;
}

struct demands {
    double of[DEMAND_KINDS];
    double read[REGIONS], written[REGIONS]; /* bytes that go to the L2 cache */
};

/* A time on a warp's critical path. */
struct moment {
    double cycles; /* if every load that misses the L1 cache hits the L2 cache */
    double trips;  /* to the L2 cache, among them */
};

struct sample {
    struct demands block; /* of an average one */
    struct moment usual, longest;
    bool moves_unseen_data; /* through tensor maps, or by code that is not there */
};

/* A number or a pointer among the arguments. Other bytes of the parameters count as data. */
struct sample_argument {
    uint32_t parameter;
    uint16_t offset, size;
    uint64_t bits;
    bool is_marked; /* a trial tells which addresses depend on it */
};

struct sampled_launch {
    uint32_t grid[3], block[3]; /* none is 0 */
    const struct sample_argument *arguments;
    size_t argument_count;
};

/* It keeps the decoded functions of one module, and is all in the pool. */
struct sampler *new_sampler(struct pool *pool, const struct ptx_module *m);
/* Adds the instructions that it interprets to `*steps`. False if the kernel cannot be decoded. */
bool sample_launch(struct sampler *s, const struct ptx_function *kernel,
                   const struct sampled_launch *launch, uint64_t *steps, struct sample *sample);

/* A trial shows each plain load, store and update that one warp makes in global memory. */
struct seen_access {
    uint32_t region, bytes;
    int64_t offset;     /* in the region */
    bool reads, writes; /* both for an atomic update */
    bool is_exact;      /* no data has a say in the address */
    bool is_marked;     /* a marked argument has */
};

struct trial {
    void (*see)(struct trial *trial, const struct seen_access *access);
    uint32_t block[3], warp;
    /* These follow the warp. Once it is unsure, it may have left the path that it takes on a GPU,
     * or have stored where the trial cannot see; `barriers` then stands still. */
    bool is_unsure;
    uint32_t barriers; /* of the whole block */
};

/* Use a sampler for samples or for trials, and not for both. */
void try_warp(struct sampler *s, const struct ptx_function *kernel,
              const struct sampled_launch *launch, uint64_t *steps, struct trial *trial);

#endif
