/* The CUDA back end: the driver API on a device's primary context. */
#ifndef GK_CUDA_BACKEND_H
#define GK_CUDA_BACKEND_H

#include "runtime/cuda/driver.h"
#include "runtime/instance.h"
#include "runtime/move.h"

struct gk_cuda_code {
    CUdevice device;
    CUcontext context;
    uint32_t architecture; /* 90 for sm_90 */
    CUlibrary *libraries;  /* by image */
    CUfunction *functions; /* by kernel */
    CUlibrary move_library;
    CUfunction move; /* loaded when an op first needs it */
};

struct gk_cuda_graph {
    CUgraph graph; /* patching the executable graph needs its nodes */
    CUgraphExec executable;
    uint64_t epoch; /* of the scalars in it */
};

struct gk_cuda_player {
    CUstream *streams; /* the first also does transfers and launches graphs */
    CUevent *tails;    /* by stream: for joining it to the first */
    uint32_t stream_count;
    char *staging; /* pinned: two pieces, so that one fills while the other travels */
    size_t piece_size;
    CUevent piece_done[2];

    struct gk_cuda_graph *graphs; /* by block */
    CUgraphNode *nodes;           /* by op */
    CUevent *events;              /* by op, where another waits for it */
    uint32_t *by_stage;           /* each block's ops, sorted by stage */
};

/* One op as the driver sees it. It points into itself, so it is not copied. */
struct gk_cuda_work {
    enum { GK_NOTHING, GK_LAUNCH, GK_MEMCPY, GK_MEMSET } kind;
    bool empty; /* a launch with no blocks at present; `launch` then has one, and is not run */
    CUDA_KERNEL_NODE_PARAMS launch;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUdeviceptr to, from;
    size_t bytes;
    struct gk_move move;
    union gk_slot value;
    void *move_arguments[4];
};

static inline CUdeviceptr gk_device_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

/* code.c */
gkrt_status gk_cuda_load_code(const struct gk_residence *residence);
void gk_cuda_unload_code(const struct gk_residence *residence);
gkrt_status gk_cuda_load_move_kernel(struct gk_cuda_code *code);
extern const char gk_cuda_move_ptx[];

/* work.c */
void gk_cuda_describe(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                      struct gk_cuda_work *work);
gkrt_status gk_cuda_enqueue(const gkrt_instance *instance, const struct gkp_op *op,
                            void **arguments, CUstream stream);

/* transfer.c */
gkrt_status gk_cuda_start_staging(gkrt_instance *instance);
void gk_cuda_stop_staging(struct gk_cuda_player *player);
gkrt_status gk_cuda_upload(gkrt_instance *instance, void *to, const void *from, size_t bytes);
gkrt_status gk_cuda_download(gkrt_instance *instance, void *to, const void *from, size_t bytes);

/* graph.c and streams.c. A run only enqueues; it ends on the first stream. */
gkrt_status gk_cuda_build_graphs(gkrt_instance *instance);
void gk_cuda_destroy_graphs(gkrt_instance *instance);
gkrt_status gk_cuda_launch_graph(gkrt_instance *instance, uint32_t block);
gkrt_status gk_cuda_prepare_streams(gkrt_instance *instance);
void gk_cuda_release_streams(gkrt_instance *instance);
gkrt_status gk_cuda_issue_streams(gkrt_instance *instance, uint32_t block);
gkrt_status gk_cuda_issue_stages(gkrt_instance *instance, uint32_t block);

#endif
