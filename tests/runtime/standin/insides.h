/* What the stand-in's files share. One lock guards all of it. */
#ifndef TESTS_STANDIN_INSIDES_H
#define TESTS_STANDIN_INSIDES_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/driver.h"
#include "runtime/plan/format.h"
#include "tests/runtime/standin/standin.h"

/* cuda.h gives these names to later versions, which take other arguments. */
#undef cuCtxCreate
#undef cuStreamGetCaptureInfo
#undef cuStreamUpdateCaptureDependencies
__typeof__(*(PFN_cuCtxCreate_v3020)0) cuCtxCreate;
__typeof__(*(PFN_cuStreamGetCaptureInfo_v11030)0) cuStreamGetCaptureInfo;
__typeof__(*(PFN_cuStreamUpdateCaptureDependencies_v11030)0) cuStreamUpdateCaptureDependencies;
__typeof__(*(PFN_cuStreamGetCaptureInfo_v12030)0) cuStreamGetCaptureInfo_12030;
__typeof__(*(
    PFN_cuStreamUpdateCaptureDependencies_v12030)0) cuStreamUpdateCaptureDependencies_12030;
/* Before CUDA 13, this name is the version without edge data. */
#ifndef cuGraphAddNode
#define cuGraphAddNode cuGraphAddNode_v2
#endif

/* The limits of an H100 */
enum {
    MAX_DEVICES = 2,
    PROCESSORS = 132,
    THREADS_PER_BLOCK = 1024,
    THREADS_PER_PROCESSOR = 2048,
    BLOCKS_PER_PROCESSOR = 32,
    GRID_HEIGHT = 65535,
    BLOCK_DEPTH = 64,
    USUAL_SHARED_BYTES = 48 << 10,
    MOST_SHARED_BYTES = 227 << 10,
    RESERVED_SHARED_BYTES = 1 << 10,
    SHARED_BYTES_PER_PROCESSOR = 228 << 10,
    GREATEST_PRIORITY = -5
};

/* driver.c: how each entry point begins */

extern struct standin standin;
extern struct standin_tally counts;
extern bool initialised;

int lock_driver(void);
void unlock_driver(const int *guard);
bool is_due_to_fail(const char *call);

/* Only a faulty caller breaks such a rule, so the test fails whatever becomes of the error. */
#define EXPECT(condition)                         \
    do {                                          \
        if (!(condition)) {                       \
            require(false, __func__, #condition); \
            return CUDA_ERROR_INVALID_VALUE;      \
        }                                         \
    } while (0)
/* An answer that a sound caller may get, and pass on. */
#define REFUSE_IF(condition, error) \
    if (condition)                  \
    return error
#define MAY_FAIL(error) REFUSE_IF(is_due_to_fail(__func__), error)
#define TRY(call)                                    \
    do {                                             \
        CUresult result_ = (call);                   \
        REFUSE_IF(result_ != CUDA_SUCCESS, result_); \
    } while (0)

#define LOCK() __attribute__((cleanup(unlock_driver))) int guard = lock_driver()
#define RELEASING_CALL() \
    LOCK();              \
    EXPECT(initialised)
#define DEVICE_CALL() \
    RELEASING_CALL(); \
    MAY_FAIL(CUDA_ERROR_UNKNOWN)
#define CONTEXT_CALL() \
    DEVICE_CALL();     \
    EXPECT(is_live(CONTEXT, current_context()))

/* ledger.c: what is alive, and what went wrong */

enum kind {
    CONTEXT,
    LIBRARY,
    STREAM,
    EVENT,
    GRAPH,
    EXECUTABLE,
    ARRAY,
    TEXTURE,
    SURFACE,
    DEVICE_MEMORY,
    MANAGED_MEMORY,
    PINNED_MEMORY,
    REGISTERED_MEMORY,
    PAGEABLE_MEMORY /* all that is not in the ledger */
};

struct entry {
    struct entry *next;
    enum kind kind;
    CUcontext context; /* that was current when it was acquired */
    char *start;
    size_t size;
    void *allocation;
};

extern struct entry *living;
extern _Thread_local unsigned acquired;
#define EACH_LIVE(entry, wanted)                                   \
    for (struct entry *entry = living; entry; entry = entry->next) \
        if (entry->kind == (wanted))

/* Returns `holds`, and keeps the first rule that did not. */
bool require(bool holds, const char *call, const char *rule);
/* Zeroed memory for a handle, or dirty memory aligned to 256 bytes and no more. */
void *acquire(enum kind kind, size_t size);
void adopt(enum kind kind, void *start, size_t size);
bool is_live(enum kind kind, const void *start);
/* Alive, in a context that is too. */
bool is_usable(enum kind kind, const void *start);
/* NULL for pageable memory. */
const struct entry *find_memory(const void *address);
enum kind kind_of_memory(const void *address);
void release(enum kind kind, void *start);
void count_resources(struct standin_tally *tally);
void *resize(void *array, size_t count, size_t size);

/* queue.c: deferred work */

enum { MAX_PARAMETERS = 32, MAX_PARAMETER_BYTES = 6144 };

struct launch {
    CUfunction function;
    unsigned grid[3], block[3], cluster[3], shared_bytes;
    bool cooperative;
    bool overlaps;          /* the kernel before it on its stream */
    struct gkp_start start; /* a prepared copy's last argument; else zeros */
    int priority;
    _Alignas(16) unsigned char parameters[MAX_PARAMETER_BYTES];
};

struct work {
    enum { NOTHING, RECORD, LAUNCH, COPY, FILL, CALL, CONDITIONAL, CHILD } what;
    const struct child *child;
    CUcontext context;
    CUevent event;
    struct launch launch;
    char *to;
    const char *from;
    enum kind to_kind, from_kind;
    size_t bytes;                                      /* of one row */
    size_t rows, layers, row_steps[2], layer_steps[2]; /* the target first */
    unsigned pattern, pattern_size;
    CUhostFn function;
    void *data;
    CUgraphConditionalHandle handle;
    bool repeats;
    CUgraph body; /* whatever holds the work owns this */
};

unsigned draw(unsigned limit);
void count_launch(const struct work *work);
void perform(struct work *work, size_t task);

/* Tasks are numbered from 1, and 0 is always done. */
size_t defer(const struct work *work, const size_t *after, size_t count);
bool is_done(size_t task);
/* Works until the task is done, or only closed gates are left. */
bool try_to_finish(size_t task);
/* Lets go of the lock while it waits for a gate. */
void finish(size_t task);
unsigned count_unfinished(void);

/* streams.c and capture.c */

struct node_set {
    CUgraphNode *nodes;
    size_t count;
    bool has_edge_data; /* which only queries heed */
};

struct CUstream_st {
    CUcontext context;
    unsigned flags;
    int priority;
    size_t last;     /* a task */
    CUgraph capture; /* while it is being captured */
    struct node_set tail;
};

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    size_t task; /* of its latest record, or 0 */
    double microseconds;
    CUgraph capture; /* if that record was captured */
    struct node_set tail;
};

/* Turns the default streams' names into streams. NULL if it cannot be used. */
CUstream find_stream(CUstream stream);
/* The task that the stream's next work follows. */
size_t front_of(CUstream stream);
CUresult enqueue(CUstream stream, const struct work *work);

/* Whether captures, and this thread's capture mode, let it allocate, free and wait. */
bool capture_allows_unsafe_calls(void);
bool has_changed_capture_mode(void);
CUresult capture_work(CUstream stream, const struct work *work);
CUresult capture_wait(CUstream stream, CUevent event);

/* devices.c */

struct CUctx_st {
    CUdevice device;
    unsigned references; /* to a primary context */
    CUcontext peer;
    struct CUstream_st legacy;
    struct per_thread_stream {
        struct per_thread_stream *next;
        pthread_t thread;
        struct CUstream_st stream;
    } * per_thread;
    CUcontext parent; /* of a green context */
};

bool is_device(CUdevice device);
CUcontext current_context(void);
unsigned count_pushed_contexts(void);

/* memory.c */

/* Whether the range lies in one allocation that kernels of `context` can use. */
bool can_reach(CUcontext context, const void *start, size_t size);
struct work copying(CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUresult describe_copy(const CUDA_MEMCPY3D *copy, struct work *work);
struct work filling(CUdeviceptr to, unsigned pattern, unsigned size, size_t count);
void perform_copy(const struct work *work);
void perform_fill(const struct work *work);

/* twins.c: the kernels, run on the host */

struct twin {
    const char *name;
    void (*call)(void **arguments);
    int sizes[MAX_PARAMETERS + 1]; /* ends with 0 */
    int static_shared_bytes;
};

enum { POINTER = -8 }; /* as a size */
enum { MAX_TWINS = 40 };

/* The kernels' global variables. */
enum { GLOBAL_dials, GLOBAL_tickets, GLOBALS };
struct global {
    const char *name;
    const void *initial;
    size_t size;
};

extern const struct twin twins[MAX_TWINS]; /* unused ones have no name */
extern const struct global twins_globals[GLOBALS];

size_t parameter_offset(const struct twin *twin, size_t index);
void call_twin(struct launch *launch);
/* Whether it is the gate kernel, and would wait. `since` starts as 0 and is kept for it. */
bool is_at_closed_gate(const struct launch *launch, double *since);

/* code.c and launches.c */

struct CUkern_st {
    CUlibrary library; /* NULL if its image lacks this kernel */
    const struct twin *twin;
    bool is_prepared;
    struct loading *loading;       /* NULL unless it is a loading copy */
    struct dispatcher *dispatcher; /* likewise */
    const char *feeder;            /* its PTX, if it is one */
    struct kernel_settings {
        int shared_limit, carveout, large_clusters, cache;
    } on[MAX_DEVICES];
};

/* A loading copy is its original's twin with more parameters, and does as its name says. */
struct loading {
    char name[256];
    struct twin twin;
    size_t own_parameters, count;
    struct {
        size_t parameter, offset, size;
    } loads[MAX_PARAMETERS];
    bool is_fed; /* then a load with no size is added to an address */
    char grid;   /* 'g', 'b' if the launch must have enough blocks, or 0 */
};

/* Returns the original's name; NULL if this is not the name of a loading copy. */
const char *read_loading(const char *name, struct loading *l);
/* Turns a kernel that has its original's twin into the copy. */
void make_loading_copy(CUkernel kernel, struct loading *l);

struct CUfunc_st {
    CUkernel kernel;
    CUcontext context;
    void **globals;
    bool loaded;
};

bool is_function(CUfunction function);
const struct kernel_settings *settings_of(CUfunction function);
/* Keeps the launch's attributes. Like the real driver, it copies the arguments at once. */
CUresult describe_launch(const CUDA_KERNEL_NODE_PARAMS *kernel, struct work *work);
CUresult set_launch_attribute(struct launch *launch, CUlaunchAttributeID attribute,
                              const CUlaunchAttributeValue *value);
CUresult check_launch(const struct launch *launch);

/* feeders.c */
void call_feeder(const struct launch *launch);

/* dispatchers.c */

struct dispatcher {
    struct twin twin;
    size_t count;
    struct dispatched {
        unsigned number;
        struct CUkern_st kernel;
        struct loading loading;
    } members[4 * MAX_TWINS];
};

/* False if a member has no twin. */
bool read_dispatcher(const char *name, struct dispatcher *d);
CUresult take_table(struct launch *launch, const void *given);
void call_dispatcher(const struct launch *launch);

/* textures.c. An array, a surface, a texture and a tensor map are all such a view of memory. */

struct texels {
    char *start;
    size_t extents[3], steps[3]; /* from the last axis to the first; steps in bytes */
    const struct texels *array;  /* that it is a view of, or NULL */
};

/* Where a texel or an element is. A dead object or a place outside it is a breach. */
void *find_texel(enum kind kind, uint64_t object, size_t x, size_t y, size_t z);
void *find_mapped(const void *map, size_t x, size_t y);

/* graphs.c */

struct CUgraphNode_st {
    CUgraph graph;
    size_t index;
    struct work work;
    bool disabled;
    bool is_green;               /* captured in a green context, and not set again since */
    unsigned programmatic_edges; /* into it */
    size_t edge_count, edges[];
};

struct CUgraph_st {
    CUgraphNode *nodes;
    size_t count;
    CUgraphNode owner;      /* of a body */
    unsigned loose_handles; /* that no node has */
    /* While it is being captured: */
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t capturer;
    bool is_spoiled; /* by a query */
};

CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                  const struct work *work);
CUresult destroy_nodes(enum kind kind, CUgraph graph);
/* The executable graph's own copy of a node, or NULL. */
CUgraphNode copy_of(CUgraphExec executable, CUgraphNode node);
/* For a body that was copied, or NULL. */
void free_body(CUgraph body);
/* Checks a node whose turn it is. False if it does nothing. */
bool is_fit_to_run(const struct CUgraphNode_st *node);

/* conditionals.c */

CUresult add_conditional(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                         CUDA_CONDITIONAL_NODE_PARAMS *given);
void set_condition(CUgraphConditionalHandle handle, unsigned value);
void perform_conditional(const struct work *work);

/* children.c */

void perform_child(const struct work *work);

#endif
