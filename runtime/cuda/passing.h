/* Passes tensors as values, grids, tables of pointers, textures and tensor maps.
 *
 * What these are made from are the op's ordinary arguments, at the moment when the driver is given
 * the op. What must lie on the device is written by a *prelude*: a small kernel just before the op,
 * which has it as its own arguments. The driver copies those, so an op can be given new addresses
 * while earlier runs are still queued. */
#ifndef GK_CUDA_PASSING_H
#define GK_CUDA_PASSING_H

#include "runtime/cuda/backend.h"

/* What has been made for a tensor at one address. It never changes: a queued run or a caller's
 * graph may hold it, and a GPU's cache of tensor maps may outlast a kernel. */
struct gk_cuda_direct {
    struct gk_cuda_direct *next;
    CUdeviceptr address;
    CUtexObject texture;  /* one that reads the tensor where it lies */
    struct gk_memory map; /* for a tensor map that is passed by pointer */
};

/* The state of one passing of one op. */
struct gk_cuda_passed {
    CUgraphNode prelude; /* in the instance's own graph, or NULL */
    union {
        unsigned char bytes[GKP_TENSOR_MAP_BYTES];
        int64_t grid[3];
        CUtexObject texture;
    } value;
    struct gk_cuda_direct *made;
    uint32_t made_count;
    struct gk_cuda_array *array;
};

/* Where an op and its preludes go. */
struct gk_cuda_sink {
    enum { GK_TO_STREAM, GK_TO_GRAPH, GK_TO_NODES } kind;
    CUcontext context;
    CUstream stream;
    CUgraph graph;
    struct gk_cuda_edges edges;
    CUgraphExec executable;
    CUgraphNode *node; /* the op's own, to be added or patched */
};

/* The argument of gkrt_texels, which copies a tensor to a surface, or with no axes to memory. */
struct gk_cuda_texels {
    uint64_t to; /* 0 if there is nothing to copy */
    CUdeviceptr from;
    uint64_t steps[3]; /* in bytes, from the last axis to the first */
    uint32_t extents[3];
    uint32_t axes, texel_bytes;
};

/* passing.c */
/* The plan's lock is held. */
gkrt_status gk_cuda_start_passing(gkrt_instance *instance);
gkrt_status gk_cuda_pass(const struct gk_cuda_work *work, struct gk_cuda_sink *sink);
/* Whether the op needs neither a prelude nor the host, as a dependent launch requires. */
bool gk_cuda_is_one_launch(const gkrt_plan *plan, const struct gkp_op *op);

/* textures.c. Releasing is safe after a failed start. */
/* Points `*map` to the address of the memory for the tensor map of a tensor at `address`. */
gkrt_status gk_cuda_find_map(gkrt_instance *instance, CUdeviceptr address,
                             struct gk_cuda_passed *passed, void **map);
/* Sets `passed->value`, and `copy` to what must come first. */
gkrt_status gk_cuda_find_texture(gkrt_instance *instance, const struct gkp_op *op,
                                 const struct gkp_passing *passing, CUdeviceptr address,
                                 struct gk_cuda_passed *passed, struct gk_cuda_texels *copy);
void gk_cuda_release_textures(gkrt_instance *instance);

extern const char gk_cuda_passing_ptx[];

#endif
