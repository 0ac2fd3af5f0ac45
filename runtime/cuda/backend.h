/* The CUDA back end, on the driver API. */
#ifndef GK_CUDA_BACKEND_H
#define GK_CUDA_BACKEND_H

#include "runtime/cuda/control_kernels.h"
#include "runtime/cuda/driver.h"
#include "runtime/instance/control.h"
#include "runtime/library/library.h"
#include "runtime/plan/move.h"

struct gk_cuda_kernel {
    CUkernel handle;
    CUfunction function;
    int most_threads, most_shared; /* dynamic shared memory, beside its static */
    bool takes_structs;
    bool waits; /* it is a dispatcher that can be a dependent launch */
};

/* One of the runtime's own. It is loaded when an instance first needs it. */
struct gk_cuda_own_kernel {
    CUlibrary library;
    struct gk_cuda_kernel kernel;
};

struct gk_cuda_code {
    CUdevice device;
    uint32_t architecture; /* 90 for sm_90 */
    int processors, most_shared;
    CUlibrary *libraries;  /* by image */
    bool *has_kernel_from; /* likewise */
    struct gk_cuda_kernel *kernels;
    struct gk_cuda_kernel *prepared;    /* by kernel; with no function where launches are plain */
    struct gk_cuda_kernel *dispatchers; /* with no function if the device cannot run one */
    struct gk_cuda_own_kernel move, decide, check, table;
    struct gk_cuda_kernel texels;                       /* of the same library as `table` */
    struct gk_cuda_kernel guard, admit;                 /* of the same library as `decide` */
    struct gk_cuda_own_kernel prepared_decide;          /* only where launches can be dependent */
    struct gk_cuda_kernel prepared_gate, prepared_move; /* of the same library */
};

/* How a graph's nodes get the values that scalars give its fed ops; see feeds.c. */
enum gk_cuda_feeding { GK_EXACT, GK_FED_FOR_SMALL_GRIDS, GK_FED };

/* One *version* of a partition's graph; see versions.c. */
struct gk_cuda_graph {
    CUgraph graph; /* patching the executable graph needs its nodes */
    CUgraphExec executable;
    size_t programmatic_edges;
    bool is_conservative; /* as in its gk_cuda_build; a change in a body then rebuilds it */
    size_t op_count;
    struct gk_cuda_node *nodes;           /* by copy, and then by op */
    struct gk_cuda_condition *conditions; /* by control */
    enum gk_cuda_feeding feeding;
    uint64_t sizes, values; /* hashes of the scalars that its keyed ops and its fed ones have */
    uint64_t patches;       /* the executor's, when its nodes were last up to date */
    uint64_t value_epoch;   /* the instance's, likewise */
    bool has_run, has_left_out;
    bool has_feeders; /* of an unrolled one */
    struct gk_cuda_graph *next;
};

struct gk_cuda_versions {
    struct gk_cuda_graph first, *latest;
    uint32_t count;
    size_t counted_edges;
    bool has_feeders;
    uint64_t size_mask, value_mask;      /* the scalars of those hashes, for gk_hash_scalars */
    struct gk_op_list deferred, gridded; /* its ops, and those of them whose grids can be fed */
    uint32_t last_changed; /* one more than an op that has ever changed, or 0; they form a list */
    uint64_t values;       /* of its latest run */
    uint32_t repeats;      /* how often in a row it has run with those */

    /* See unrolling.c. Its `patches` and `value_epoch` say what the latest run had. */
    struct gk_cuda_graph unrolled;
    uint32_t calm_runs, patience; /* with nothing changed: so far, and before it is built; or 0 */
    /* The same while values change, and its `values` is the outline that it was built for. */
    struct gk_cuda_graph fed_unrolled;
    uint64_t
        indexed_mask; /* the scalars of the ops that an index reaches, which it does not feed */
    uint64_t outline; /* of the latest run that changed a value */
    uint32_t alike_runs, fed_rebuilds; /* with that outline, in a row; and how often it was built */
};

struct gk_cuda_op {
    const struct gkp_feed *feed; /* NULL unless this device can use one */
    uint32_t resident;           /* the blocks of its fed kernel that the device holds at once */
    bool is_keyed;
    uint32_t earlier_changed;
    uint64_t changed_at; /* in the executor's patches, or 0 */
};

/* A short loop's body is unrolled up to this often; see conditionals.c. */
enum { GK_MOST_COPIES = 4 };

struct gk_cuda_node {
    CUgraphNode node;
    CUdeviceptr gate; /* or 0 */
    uint32_t blocks;  /* that the op is launched with, if its grid is fed */
    uint8_t copies;   /* of the op; kept with the first */
    bool is_prepared;
    bool is_disabled, is_in_body;
    bool waits;           /* it runs a prepared copy of one of the runtime's own kernels */
    bool opens_guard;     /* it is a check that sets the next guard's condition */
    struct gkp_range ops; /* that share it */
    uint64_t patch;       /* the latest update that has reached it; kept with its first op */
};

/* The conditional nodes of a loop, a branch or a guard. */
struct gk_cuda_condition {
    CUgraphConditionalHandle handles[2];
    uint32_t sets; /* the flags of a test, for the sides that have one */
};

struct gk_cuda_merge {
    const struct gkp_merge *planned; /* NULL if the op is launched alone */
    const struct gk_cuda_kernel *kernel;
    uint32_t release;
};

struct gk_cuda_capture_stream {
    CUstream stream;
    bool is_private; /* it is in a green context; see capture_streams.c */
};

/* Replaced graphs are kept until their weights, which are roughly their nodes, add up to this. */
enum { GK_MOST_RETIRED_WEIGHT = 4096, GK_LEAST_GRAPH_WEIGHT = 16 };

struct gk_cuda_executor {
    struct gk_cuda_versions *versions; /* by partition; each is built when it can first run */
    struct gk_cuda_op *ops;
    /* These three are those of the graph that is being built or patched. The first versions of all
     * partitions share the two arrays. */
    struct gk_cuda_node *nodes;
    struct gk_cuda_condition *conditions;
    enum gk_cuda_feeding feeding;
    bool is_unrolling;
    CUgraphExec retired[GK_MOST_RETIRED_WEIGHT / GK_LEAST_GRAPH_WEIGHT];
    size_t retired_count, retired_weight;

    uint64_t patches; /* counts the lists of ops that have changed */
    uint64_t updates; /* counts the times that a version has been patched */

    struct gk_cuda_merge *merges; /* by op; NULL if the plan has no dispatcher */
    unsigned char *table;         /* of the merged launch that was last described */

    struct gk_memory cells; /* the failure flag, then the state of each control op */
    CUdeviceptr mailbox;

    struct gk_memory words;
    uint64_t *written_words;
    uint64_t written_epoch;  /* the instance's value_epoch, when those were worked out */
    bool has_captured_words; /* so the caller's graph may write others at any time */

    CUstream *streams; /* the first is whichever the run is on */
    CUevent *tails;    /* by stream: for forking it from the first, and joining it again */
    uint32_t stream_count;
    CUevent *events;    /* by op, where another waits for it */
    uint32_t *by_stage; /* each partition's ops, sorted by stage */
    bool *overlaps;     /* by op: whether it may be launched before its stream's last has ended */

    struct gk_cuda_capture_stream capture_streams[GKP_MAX_DEVICES]; /* by place */
    bool must_not_capture; /* one of those is not private */

    /* If any op is on the host, one of these two says how it is called. */
    CUevent *host_events; /* by op: when the thread that issues the run may call it */
    struct gk_host_relay *relay;

    struct gk_cuda_passed **passed; /* by op, and then by its passing; NULL if the plan has none */
    struct gk_cuda_array *arrays;   /* the copies that textures read */

    char *staging; /* pinned: two chunks, so that one fills while the other is copied */
    size_t chunk_size;
    CUevent chunk_done[2];
};

/* What a fed kernel is launched with. */
struct gk_cuda_fed {
    void *arguments[GKP_MAX_PREPARED_PARAMETERS], *addresses[GKP_MAX_PREPARED_PARAMETERS];
    CUdeviceptr words;
    gkrt_launch launch;
};

/* One op or launch as the driver sees it. It points into itself, so it is not copied. */
struct gk_cuda_work {
    enum {
        GK_NOTHING,
        GK_LAUNCH,
        GK_MEMCPY,
        GK_MEMSET,
        GK_RECORD,
        GK_CONDITIONAL,
        GK_CALL,
        GK_HOST
    } kind;
    bool empty; /* a launch with no blocks at present; `launch` is then a placeholder */
    CUfunction function;
    gkrt_launch launch;
    void **arguments;
    bool has_passings; /* `arguments` are still the op's own; see passing.h */
    bool keeps_nodes;  /* and the nodes that passing adds will be patched */
    CUDA_MEMSET_NODE_PARAMS fill;
    CUdeviceptr to, from;
    size_t bytes;
    struct gk_move move;
    struct gk_transfer transfer; /* of GK_MEMCPY */
    union gk_slot value;
    struct gk_cuda_test test;
    CUevent event; /* of GK_RECORD */
    const struct gkp_op *op;
    gkrt_instance *instance;
    struct gkp_start start;
    bool is_captured, is_guarded;
    bool overlaps;           /* on a stream, it is a dependent launch */
    uint32_t argument_count; /* of an op's kernel, counting a struct as one */
    void *own_arguments[GKP_MAX_PREPARED_PARAMETERS + 2];
    unsigned char structs[GKP_MAX_STRUCT_BYTES];
    struct gk_cuda_fed fed;
};

static inline CUdeviceptr gk_device_address(const void *pointer)
{
    return (CUdeviceptr)(uintptr_t)pointer;
}

/* The device context of a place. Host ops are issued in that of the first device. */
static inline const struct gk_device_context *gk_cuda_context(const gkrt_instance *instance,
                                                              uint32_t place)
{
    return &instance->places[place < GKP_MAX_DEVICES ? place : 0].context;
}

/* Evaluates `call` in the context of a place, from that of the first. */
#define GK_AT_PLACE(instance, place, call)                                         \
    __extension__({                                                                \
        const struct gk_device_context *other_ = gk_cuda_context(instance, place); \
        bool is_first_ = other_ == gk_cuda_context(instance, 0);                   \
        gkrt_status result_ = is_first_ ? GKRT_OK : gk_cuda_backend.enter(other_); \
        if (result_ == GKRT_OK) {                                                  \
            result_ = (call);                                                      \
            if (!is_first_)                                                        \
                gk_cuda_backend.leave();                                           \
        }                                                                          \
        result_;                                                                   \
    })

extern const struct gk_gpus gk_cuda_gpus;
extern const struct gk_queues gk_cuda_queues;
extern const struct gk_replayer gk_cuda_replayer;
extern const struct gk_loader gk_cuda_loader;

/* gpus.c */
gkrt_status gk_cuda_describe_device(int device, gkrt_device_info *info);
gkrt_status gk_cuda_architecture(CUdevice device, uint32_t *architecture);

/* code.c */
gkrt_status gk_cuda_load_code(struct gk_loaded_module *module);
gkrt_status gk_cuda_find_variable(struct gk_loaded_module *module, const struct gkp_global *global,
                                  char **address);
void gk_cuda_unload_code(struct gk_loaded_module *module);
/* The plan's lock is held. */
gkrt_status gk_cuda_load_own_kernel(struct gk_cuda_own_kernel *own, const char *const *pieces,
                                    const char *name);
gkrt_status gk_cuda_load_function(CUlibrary library, const char *name,
                                  struct gk_cuda_kernel *kernel);

/* work.c */
void gk_cuda_describe(const gkrt_instance *instance, const struct gkp_op *op, void **arguments,
                      struct gk_cuda_work *work);
void gk_cuda_describe_launch(CUfunction function, const gkrt_launch *launch, void **arguments,
                             struct gk_cuda_work *work);
/* Moves the first `count` of a kernel's arguments to `own_arguments`, with each struct as one. */
void gk_cuda_pack_arguments(const gkrt_plan *plan, const struct gkp_op *op, uint32_t count,
                            struct gk_cuda_work *work);
/* Turns a described copy or fill into a launch. */
void gk_cuda_move_by_kernel(const gkrt_instance *instance, const struct gkp_op *op,
                            struct gk_cuda_work *work);
/* The plan's release, or a plain one where this device runs no prepared copy. */
enum gkp_release gk_cuda_release_of(const gkrt_instance *instance, const struct gkp_op *op);
/* The release for this launch of the op, whose grid may vary. */
enum gkp_release gk_cuda_release_for(const gkrt_instance *instance, const struct gkp_op *op,
                                     enum gkp_release planned, const gkrt_launch *launch);
/* Like gk_cuda_describe, but with the prepared copy if the op has one. */
void gk_cuda_describe_prepared(const gkrt_instance *instance, const struct gkp_op *op,
                               struct gk_cuda_work *work);
gkrt_status gk_cuda_count_resident(CUfunction function, const gkrt_launch *launch, int *blocks);

/* feeds.c. It starts before the blocks are partitioned. */
gkrt_status gk_cuda_start_feeds(gkrt_instance *instance);
/* The feed that the op's node uses in the graph at hand, or NULL. */
const struct gkp_feed *gk_cuda_feed_of(const gkrt_instance *instance, const struct gkp_op *op);
/* What its grid needs at the present values, and the blocks that it would be launched with. */
uint64_t gk_cuda_needed_blocks(const gkrt_instance *instance, const struct gkp_feed *feed);
uint32_t gk_cuda_fed_blocks(const gkrt_instance *instance, const struct gkp_feed *feed);
/* Whether that many still do. */
bool gk_cuda_blocks_suit(const gkrt_instance *instance, const struct gkp_feed *feed,
                         uint32_t blocks);
void gk_cuda_list_fed(const gkrt_instance *instance, const struct gkp_feed *feed,
                      struct gk_cuda_fed *fed);
/* Makes an op that has been described take its words, if it has a feed. */
void gk_cuda_describe_fed(const gkrt_instance *instance, bool is_plain, struct gk_cuda_work *work);
/* False if the block has none, or the host drives its loop. */
bool gk_cuda_describe_feeder(const gkrt_instance *instance, uint32_t block, bool is_plain,
                             CUdeviceptr gate, struct gk_cuda_work *work);
/* Enqueues the writing of the table, unless it has the present values. */
gkrt_status gk_cuda_write_words(gkrt_instance *instance, CUstream stream, bool is_captured);

/* merged.c */
gkrt_status gk_cuda_start_merges(gkrt_instance *instance);
/* How many ops, from this one up to `end`, this device runs as one launch. */
uint32_t gk_cuda_count_merged(const gkrt_instance *instance, uint32_t op, uint32_t end);
/* The work is valid until the next call. */
void gk_cuda_describe_merged(const gkrt_instance *instance, struct gkp_range ops, bool is_node,
                             bool is_plain, CUdeviceptr gate, struct gk_cuda_work *work);

/* issue.c: work, on a stream or as a node */
struct gk_cuda_edges {
    const CUgraphNode *from;
    size_t count;
    const CUgraphEdgeData *kinds;  /* NULL if all are plain */
    const CUgraphEdgeData *offers; /* what they may be if they lead to a prepared copy, or NULL */
};
CUresult gk_cuda_issue(const struct gk_cuda_work *work, CUstream stream, const char **call);
gkrt_status gk_cuda_put_on_stream(const struct gk_cuda_work *work, CUstream stream);
gkrt_status gk_cuda_enqueue(const gkrt_instance *instance, const struct gkp_op *op,
                            const struct gk_cuda_work *work, CUstream stream);
CUresult gk_cuda_priority(uint32_t priority, CUlaunchAttributeValue *value);
gkrt_status gk_cuda_add_node(const struct gk_cuda_work *work, CUcontext context, CUgraph graph,
                             struct gk_cuda_edges edges, CUgraphNode *node);
CUresult gk_cuda_update_node(const struct gk_cuda_work *work, CUcontext context,
                             CUgraphExec executable, CUgraphNode node);

/* capture.c: the same, for a call of a function */
gkrt_status gk_cuda_add_call(const struct gk_cuda_work *work, CUgraph graph,
                             const CUgraphNode *from, size_t count, CUgraphNode *node);
CUresult gk_cuda_update_call(const struct gk_cuda_work *work, CUgraphExec executable,
                             CUgraphNode node);
/* Waits for all work in the current context. */
gkrt_status gk_cuda_finish_context(void);

/* capture_streams.c. Closing is safe after a failed open. */
gkrt_status gk_cuda_open_capture_stream(const struct gk_device_context *context,
                                        struct gk_cuda_capture_stream *made);
void gk_cuda_close_capture_stream(const struct gk_device_context *context,
                                  const struct gk_cuda_capture_stream *made);

/* host_ops.c. Stopping is safe after a failed start. */
gkrt_status gk_cuda_start_host_ops(gkrt_instance *instance);
void gk_cuda_stop_host_ops(gkrt_instance *instance);
/* Calls the host ops of a partition that has been issued, each once the device has reached it. */
gkrt_status gk_cuda_drive_host_ops(gkrt_instance *instance, struct gkp_range ops);

/* relay.c. Stopping is safe after a failed start. */
gkrt_status gk_cuda_start_relay(gkrt_instance *instance);
void gk_cuda_stop_relay(gkrt_instance *instance);
/* Makes the callback for a host op. Its arguments stay valid until it has run `launches` times. */
gkrt_status gk_cuda_host_call(const struct gk_cuda_work *work, unsigned launches,
                              CUDA_HOST_NODE_PARAMS *call);
/* Notes that these ops' present callbacks will each run once more. */
void gk_cuda_count_host_calls(const gkrt_instance *instance, struct gkp_range ops);

/* nodes.c */
/* The state of building one CUDA graph, with all its bodies. */
struct gk_cuda_build {
    gkrt_instance *instance;
    struct gk_heap *heap; /* for lists of nodes */
    bool may_change;      /* it is the instance's own, whose nodes will be patched */
    bool is_conservative; /* bodies get only plain launches and plain edges */
    bool is_captured, unrolls;
    int64_t unrolled_nodes;
    bool has_priorities, has_bodies, has_guards;
    unsigned depth, guard_depth;
    CUdeviceptr gate; /* of the ops that are being added */
    uint8_t copy;
    size_t programmatic_edges;
};
/* Describes the ops of a node. */
void gk_cuda_describe_node(const gkrt_instance *instance, const struct gk_cuda_node *node,
                           bool may_change, struct gk_cuda_work *work);
/* The kind of edge from that work to a prepared copy. */
CUgraphEdgeData gk_cuda_offer_of(const struct gk_cuda_work *work);
/* Makes the edges programmatic where they offer that and the work is a prepared copy. */
struct gk_cuda_edges gk_cuda_accept(struct gk_cuda_build *build, struct gk_cuda_edges edges,
                                    const struct gk_cuda_work *work);
/* Adds one node after the tail. */
gkrt_status gk_cuda_extend(struct gk_cuda_build *build, const struct gk_cuda_work *work,
                           CUgraph graph, struct gk_cuda_edges *tail);
/* Adds ops without guards after `*tail`, which then holds the last node of each stream. If `guard`
 * is not NULL, the last op is a check that sets that handle. */
gkrt_status gk_cuda_add_ops(struct gk_cuda_build *build, const struct gk_partition *ops,
                            CUgraph graph, const CUgraphConditionalHandle *guard,
                            struct gk_cuda_edges *tail);

/* guards.c */
gkrt_status gk_cuda_add_partition(struct gk_cuda_build *build, const struct gk_partition *partition,
                                  CUgraph graph, struct gk_cuda_edges *tail);
gkrt_status gk_cuda_add_body(struct gk_cuda_build *build, uint32_t block, CUgraph graph,
                             struct gk_cuda_edges *tail);

/* control.c */
gkrt_status gk_cuda_start_control(gkrt_instance *instance);
void gk_cuda_stop_control(gkrt_instance *instance);
/* A check, or the kernel that decides before a loop or a branch. */
void gk_cuda_describe_control(const gkrt_instance *instance, const struct gkp_op *op,
                              struct gk_cuda_work *work);
/* Makes a described check also set a guard's handle. If `check` is NULL, it only sets the
 * handle. */
void gk_cuda_describe_guard(const gkrt_instance *instance, const struct gkp_op *check,
                            CUgraphConditionalHandle handle, struct gk_cuda_work *work);
/* Makes a described decision one that waits, and that opens no gate while `gate` is shut. */
void gk_cuda_prepare_decision(const gkrt_instance *instance, CUdeviceptr gate,
                              struct gk_cuda_work *work);
gkrt_status gk_cuda_admit(struct gk_run *run, uint32_t entry, uint64_t job,
                          struct gk_admission **admission);

/* conditionals.c */
/* Whether a copy or a fill takes about as long as a launch, and a kernel can make it. */
bool gk_cuda_is_short(const gkrt_instance *instance, const struct gkp_op *op);
gkrt_status gk_cuda_add_conditional_node(bool repeats, CUgraphConditionalHandle handle,
                                         CUcontext context, CUgraph graph,
                                         struct gk_cuda_edges edges, CUgraphNode *node,
                                         CUgraph *body);
/* Adds a loop or a branch after `*tail`, which then holds one node. `decision` has been described,
 * and becomes the node `decider`. */
gkrt_status gk_cuda_add_conditional(struct gk_cuda_build *build, struct gk_cuda_work *decision,
                                    CUgraph graph, CUgraphNode *decider,
                                    struct gk_cuda_edges *tail);

/* unrolling.c. The first counts the loop's nodes towards the build's. */
bool gk_cuda_can_unroll(struct gk_cuda_build *build, uint32_t block, const struct gkp_op *op);
/* Adds a loop, or a branch or a check within one, after `*tail`, which then holds one node. */
gkrt_status gk_cuda_add_unrolled(struct gk_cuda_build *build, const struct gkp_op *op,
                                 CUgraph graph, struct gk_cuda_edges *tail);

/* transfer.c */
void gk_cuda_stop_staging(struct gk_cuda_executor *executor);
gkrt_status gk_cuda_transfer(gkrt_instance *instance, bool upload, void *to, const void *from,
                             size_t bytes);

/* versions.c */
gkrt_status gk_cuda_list_versions(gkrt_instance *instance);
void gk_cuda_note_changes(gkrt_instance *instance, struct gk_op_list changed);
/* The version for the present values. It has been patched, or else has no executable graph. */
/* A hash of all that a fed version has in its nodes; or 0 if none would serve. */
uint64_t gk_cuda_find_outline(gkrt_instance *instance, const struct gk_cuda_versions *v,
                              enum gk_cuda_feeding *feeding);
gkrt_status gk_cuda_choose_version(gkrt_instance *instance, const struct gk_partition *partition,
                                   struct gk_cuda_graph **graph);
/* Call these before and after building a version. */
void gk_cuda_refresh_deferred(gkrt_instance *instance, const struct gk_cuda_versions *versions);
void gk_cuda_note_built(gkrt_instance *instance, const struct gk_cuda_versions *versions,
                        struct gk_cuda_graph *graph);

/* graph.c and streams.c. A run only enqueues; it begins and ends on the given stream. */
gkrt_status gk_cuda_build_graphs(gkrt_instance *instance);
void gk_cuda_destroy_graphs(gkrt_instance *instance);
void gk_cuda_discard(gkrt_instance *instance, struct gk_cuda_graph *graph);
gkrt_status gk_cuda_forget_calls(gkrt_instance *instance);
/* The partition's next launch builds its graph again. */
void gk_cuda_discard_graph(gkrt_instance *instance, const struct gk_partition *partition);
gkrt_status gk_cuda_launch_graph(const struct gk_run *run, const struct gk_partition *partition);
/* Launches the partition through a graph that is made for this one launch. */
gkrt_status gk_cuda_launch_once(const struct gk_run *run, const struct gk_partition *partition);
gkrt_status gk_cuda_join_capture(gkrt_instance *instance, const struct gk_partition *partition,
                                 CUstream stream);
gkrt_status gk_cuda_prepare_streams(gkrt_instance *instance);
void gk_cuda_release_streams(gkrt_instance *instance);
/* The array, and any of its events, may be NULL. */
void gk_cuda_destroy_events(CUevent *events, size_t count);
gkrt_status gk_cuda_issue_partition(gkrt_instance *instance, const struct gk_partition *partition,
                                    CUstream stream);

/* timing.c */
/* Describes an item, and returns how often to do it between its two events; 0 leaves it to the
 * stopwatch's `run_by_host`. */
typedef unsigned gk_cuda_source(const void *context, size_t item, struct gk_cuda_work *work);
gkrt_status gk_cuda_time(const struct gk_stream *stream, gk_cuda_source *describe,
                         const void *context, struct gk_stopwatch *watch);

#endif
