/* libgkrt runs plans written by gkc, and single kernels, on CUDA streams or CPU threads.
 *
 * To run a plan, call gkrt_plan_open and gkrt_instance_create, fill the inputs with gkrt_write or
 * gkrt_bind, and call gkrt_run. The manual's guides/running-from-c.md shows a whole program.
 *
 * - Functions return GKRT_OK or an error code. The library never prints and never exits.
 * - A struct that begins with `size` may gain members. Zero it and set `size` to its sizeof, even
 *   if the call only fills it: gkrt_options options = {.size = sizeof options};
 * - Only one thread at a time may use an instance. Threads may share every other object.
 * - Every call leaves the current CUDA context as it found it.
 * - GPU work that names no stream is ordered with CUDA's default stream, legacy or per-thread.
 * - A forked child may use the plans that it inherits. It may only destroy the other objects.
 * - A `native` value is the CUDA driver's handle as a void *, or NULL for a host stream or event.
 * - Times are in microseconds, and the name of a count of bytes ends in `bytes`.
 * - Functions are named gkrt_OBJECT_VERB, or gkrt_VERB if they act on an instance's tensors and
 *   entries. `describe` fills a gkrt_OBJECT_info. gkrt_OBJECT_PART gets a part by its index, and
 *   gkrt_OBJECT_find_PART by its name. */
#ifndef GKRT_H
#define GKRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and versions ---- */

typedef enum gkrt_status {
    GKRT_OK = 0,
    GKRT_BAD_ARGUMENT = 1,  /* a null pointer, a wrong size, a scalar that an op cannot take */
    GKRT_NOT_FOUND = 2,     /* nothing has that name or index */
    GKRT_NO_MEMORY = 3,     /* on the host or on the device */
    GKRT_IO_ERROR = 4,      /* the file cannot be read */
    GKRT_BAD_PLAN = 5,      /* not a plan, damaged, or it fails verification */
    GKRT_UNSUPPORTED = 6,   /* it needs a newer runtime or driver, or another device */
    GKRT_NO_DEVICE = 7,     /* no CUDA driver, or no such GPU */
    GKRT_LOAD_FAILED = 8,   /* a kernel library does not load, or a file of weights differs */
    GKRT_DEVICE_ERROR = 9,  /* the driver reported a failure, such as a kernel fault */
    GKRT_SYSTEM_ERROR = 10, /* the operating system refused a thread or a descriptor */
    GKRT_BAD_HANDLE = 11,   /* destroyed, never created, of another kind, or inherited by fork */
    GKRT_NOT_READY = 12,    /* the work has not finished yet */
    GKRT_BUSY = 13,         /* in use, too late to cancel, or a wait inside a callback */
    GKRT_CANCELLED = 14,
    GKRT_RUN_FAILED = 15 /* a check, a library function or arithmetic on a loop's index failed */
} gkrt_status;

/* The message for this thread's last failure. It is valid until the thread's next failing call. */
const char *gkrt_last_error(void);

typedef struct gkrt_version_info {
    size_t size;
    const char *runtime; /* "0.1.0" */
    int32_t plan_format; /* the newest format that this library reads */
    int32_t toolkit;     /* the CUDA that it was built with: 13000 for 13.0, or 0 for none */
    int32_t driver;      /* the newest CUDA that the driver supports, or 0 */
} gkrt_version_info;

gkrt_status gkrt_version_describe(gkrt_version_info *info);

/* ---- Devices ---- */

typedef enum gkrt_backend {
    GKRT_BACKEND_AUTO = 0, /* CUDA where it works, else the host */
    GKRT_BACKEND_HOST = 1,
    GKRT_BACKEND_CUDA = 2
} gkrt_backend;

/* A device is a GPU's number, as the driver counts them, or one of these. */
enum {
    GKRT_DEVICE_HOST = -1,
    GKRT_DEVICE_CURRENT = -2 /* set by gkrt_device_select; at first GPU 0, or else the host */
};

typedef struct gkrt_device_info {
    size_t size;
    char name[128];
    gkrt_backend backend;
    int32_t architecture; /* 90 for sm_90 */
    int32_t processors;   /* multiprocessors, or the cores that this process may use */
    int32_t threads_per_processor, threads_per_block;
    int32_t copy_engines;
    size_t memory_bytes, cache_bytes;
    size_t shared_per_block, shared_per_processor; /* the most shared memory, in bytes */
    double clock_hz;
    double peak_gbps, peak_gflops; /* memory and f32 arithmetic; 0 where unknown */
} gkrt_device_info;

/* Counts the GPUs. Without a driver it sets the count to 0 and returns GKRT_NO_DEVICE. */
gkrt_status gkrt_device_count(int *count);
/* Set and get what GKRT_DEVICE_CURRENT means on this thread. */
gkrt_status gkrt_device_select(int device);
gkrt_status gkrt_device_current(int *device);
gkrt_status gkrt_device_describe(int device, gkrt_device_info *info);
/* Any other attribute of a GPU, by its CUdevice_attribute number. */
gkrt_status gkrt_device_get_attribute(int device, int attribute, int *value);
/* Ask whether `device` can reach the memory of `peer`, and switch that access on or off. */
gkrt_status gkrt_device_can_access(int device, int peer, int *possible);
gkrt_status gkrt_device_set_access(int device, int peer, int enabled);
/* Waits for all work on the device. No other function does. */
gkrt_status gkrt_device_synchronize(int device);

/* These are for programs that have no allocator of their own. The memory is aligned to 256 bytes
 * and is not cleared. Either side of a copy may be on the host. A copy comes after the work on
 * CUDA's default stream, and has finished when the call returns. */
gkrt_status gkrt_memory_allocate(int device, size_t bytes, void **memory);
gkrt_status gkrt_memory_free(void *memory);
gkrt_status gkrt_memory_copy(int device, void *to, const void *from, size_t bytes);

/* The memory of destroyed instances is cached for later ones. Each device's cache has a limit,
 * which is 1 GiB by default. Pinned memory counts as the host's. */
typedef struct gkrt_pool_info {
    size_t size;
    size_t used_bytes, peak_bytes; /* by instances, now and at most */
    size_t cached_bytes, limit_bytes;
    uint64_t hits, misses; /* allocations that the cache did and did not serve */
} gkrt_pool_info;

gkrt_status gkrt_pool_describe(int device, gkrt_pool_info *info);
/* Frees cached memory, oldest first, until at most `keep` bytes are left. */
gkrt_status gkrt_pool_trim(int device, size_t keep);
gkrt_status gkrt_pool_set_limit(int device, size_t limit);

/* ---- Streams and events ---- */

/* A handle is never 0 and is never used twice, so a stale one gives GKRT_BAD_HANDLE. Destroying 0
 * does nothing. Where a call needs a stream, 0 means this thread's current stream, and the call
 * fails if there is none. */
typedef uint64_t gkrt_stream;
typedef uint64_t gkrt_event;
typedef uint64_t gkrt_job;
typedef uint64_t gkrt_pinned;

enum {
    GKRT_STREAM_BLOCKING = 1, /* it and CUDA's legacy default stream wait for each other */
    GKRT_STREAM_URGENT = 2    /* the device's highest priority */
};

typedef struct gkrt_stream_info {
    size_t size;
    int32_t device;
    uint32_t flags;
    void *native, *context; /* CUstream, CUcontext */
} gkrt_stream_info;

gkrt_status gkrt_stream_create(int device, unsigned flags, gkrt_stream *stream);
/* Makes a handle for your CUstream or cudaStream_t, which you still own. NULL is the legacy
 * default stream. */
gkrt_status gkrt_stream_wrap(int device, void *native, gkrt_stream *stream);
/* Gives GKRT_BUSY while the stream has unfinished work, or is some thread's current stream. */
gkrt_status gkrt_stream_destroy(gkrt_stream stream);
gkrt_status gkrt_stream_describe(gkrt_stream stream, gkrt_stream_info *info);
/* Gives GKRT_OK if all the stream's work has finished, and otherwise GKRT_NOT_READY. */
gkrt_status gkrt_stream_query(gkrt_stream stream);
/* Waits for the stream. Returns the first failure of a job that had no handle and no callback. */
gkrt_status gkrt_stream_synchronize(gkrt_stream stream);
/* Makes later work on the stream wait for the event's latest recording, if there has been one. */
gkrt_status gkrt_stream_wait(gkrt_stream stream, gkrt_event event);
/* Set and get this thread's current stream. Here 0 means none. */
gkrt_status gkrt_stream_select(gkrt_stream stream);
gkrt_status gkrt_stream_current(gkrt_stream *stream);

enum {
    GKRT_EVENT_SLEEPING = 1, /* a thread that waits for it sleeps and does not spin */
    GKRT_EVENT_UNTIMED = 2   /* cheaper, but not for gkrt_event_elapsed */
};

typedef struct gkrt_event_info {
    size_t size;
    int32_t device;
    uint32_t flags;
    void *native; /* CUevent */
} gkrt_event_info;

gkrt_status gkrt_event_create(int device, unsigned flags, gkrt_event *event);
/* Makes a handle for your CUevent or cudaEvent_t, which you still own. */
gkrt_status gkrt_event_wrap(int device, void *native, gkrt_event *event);
gkrt_status gkrt_event_destroy(gkrt_event event);
gkrt_status gkrt_event_describe(gkrt_event event, gkrt_event_info *info);
gkrt_status gkrt_event_record(gkrt_event event, gkrt_stream stream);
/* Gives GKRT_OK or GKRT_NOT_READY. An event that was never recorded counts as complete. */
gkrt_status gkrt_event_query(gkrt_event event);
gkrt_status gkrt_event_synchronize(gkrt_event event);
gkrt_status gkrt_event_elapsed(gkrt_event start, gkrt_event end, double *microseconds);

/* ---- Jobs: enqueued runs, launches and copies ---- */

typedef struct gkrt_job_info {
    size_t size;
    gkrt_status status;
    gkrt_backend backend;
    const char *message; /* "" on success; valid until the job is released */
    gkrt_stream stream;  /* 0 if it ran on an instance's or a library's own stream */
    int32_t device;
    double queue_time, device_time; /* how long it waited to begin, and how long it then ran */
    double total_time;
} gkrt_job_info;

/* Called once when a job ends, on one of the library's threads or inside the gkrt_job_cancel that
 * cancels it. It may release jobs. It may enqueue on an instance, if other threads use that
 * instance only to wait. A call that would wait gives GKRT_BUSY. It must not destroy an instance
 * that has jobs, and its own job still counts as one. */
typedef void gkrt_callback(void *user, const gkrt_job_info *result);

/* How to enqueue a job. NULL means all zeros. If the stream is being captured, the work is added
 * to the capture, and can have no handle or callback. */
typedef struct gkrt_job_options {
    size_t size;
    gkrt_stream stream;      /* 0: the current stream if it is on that device, else a private one */
    const gkrt_event *after; /* events that the job waits for */
    size_t after_count;
    gkrt_callback *callback;
    void *user;
} gkrt_job_options;

#define GKRT_FOREVER (-1.0)

/* These give the job's status once it has ended and its callback has returned, and until then
 * GKRT_NOT_READY. A negative time-out means no limit. */
gkrt_status gkrt_job_query(gkrt_job job);
gkrt_status gkrt_job_wait(gkrt_job job, double timeout);
/* Gives GKRT_BUSY if the job has begun or cannot be cancelled. On a GPU, only a run can be, and
 * only if it names no stream, was enqueued behind 16 or more jobs, and does not need the host. */
gkrt_status gkrt_job_cancel(gkrt_job job);
/* Gives GKRT_NOT_READY until the job has ended. */
gkrt_status gkrt_job_describe(gkrt_job job, gkrt_job_info *result);
/* Frees the handle. An unfinished job keeps running. */
gkrt_status gkrt_job_release(gkrt_job job);

/* ---- Pinned memory ---- */

enum {
    GKRT_PINNED_PORTABLE = 1,       /* pinned for every GPU */
    GKRT_PINNED_MAPPED = 2,         /* kernels can reach it */
    GKRT_PINNED_WRITE_COMBINED = 4, /* faster to upload, slow to read; not for gkrt_pinned_wrap */
    GKRT_PINNED_READ_ONLY = 8       /* for gkrt_pinned_wrap, on memory that cannot be written */
};

typedef struct gkrt_pinned_info {
    size_t size;
    int32_t device;
    uint32_t flags;
    size_t bytes;
    void *memory;
    void *mapped; /* its address in kernels, if it is mapped */
} gkrt_pinned_info;

/* Allocates pinned host memory, filled with zeros. */
gkrt_status gkrt_pinned_create(int device, size_t bytes, unsigned flags, gkrt_pinned *pinned);
/* Pins memory of your own. Destroying the handle unpins it. */
gkrt_status gkrt_pinned_wrap(int device, void *memory, size_t bytes, unsigned flags,
                             gkrt_pinned *pinned);
/* Gives GKRT_BUSY while a copy, or a call on another thread, is using the memory. */
gkrt_status gkrt_pinned_destroy(gkrt_pinned pinned);
gkrt_status gkrt_pinned_describe(gkrt_pinned pinned, gkrt_pinned_info *info);
gkrt_status gkrt_pinned_write(gkrt_pinned pinned, size_t offset, const void *data, size_t bytes);
gkrt_status gkrt_pinned_read(gkrt_pinned pinned, size_t offset, void *data, size_t bytes);

/* ---- Plans ---- */

typedef struct gkrt_plan gkrt_plan;

/* These check the plan's structure and bounds, and run none of its code. `data` is copied. A file's
 * large constants are mapped, so never write into an open plan's file: rename a new one over it. */
gkrt_status gkrt_plan_open(const char *path, gkrt_plan **plan);
gkrt_status gkrt_plan_open_memory(const void *data, size_t bytes, gkrt_plan **plan);
/* Instances keep their plan alive, so it may be closed before them. NULL is allowed. */
void gkrt_plan_close(gkrt_plan *plan);
/* Proves that every read sees the write that it would see in source order. */
gkrt_status gkrt_plan_verify(const gkrt_plan *plan);

typedef enum gkrt_type {
    GKRT_I8 = 0,
    GKRT_I16 = 1,
    GKRT_I32 = 2,
    GKRT_I64 = 3,
    GKRT_U8 = 4,
    GKRT_U16 = 5,
    GKRT_U32 = 6,
    GKRT_U64 = 7,
    GKRT_F16 = 8,
    GKRT_BF16 = 9,
    GKRT_F32 = 10,
    GKRT_F64 = 11,
    GKRT_C64 = 12,
    GKRT_C128 = 13,
    GKRT_BOOL = 14,
    GKRT_POINTER = 255 /* only as a kernel's parameter */
} gkrt_type;

typedef enum gkrt_kind {
    GKRT_KIND_INPUT = 0,
    GKRT_KIND_OUTPUT = 1,
    GKRT_KIND_INOUT = 2,
    GKRT_KIND_STATE = 3,
    GKRT_KIND_CONST = 4,
    GKRT_KIND_SCALAR = 5
} gkrt_kind;

/* Where a constant's value comes from, or that state is a variable of the code. */
typedef enum gkrt_storage {
    GKRT_STORAGE_EMBEDDED = 0, /* the plan; most other tensors report this too */
    GKRT_STORAGE_EXTERNAL = 1, /* a file, which is checked when an instance is made */
    GKRT_STORAGE_SUPPLIED = 2, /* the application, with gkrt_write or gkrt_bind */
    GKRT_STORAGE_GLOBAL = 3    /* a library's variable, which cannot be bound */
} gkrt_storage;

#define GKRT_MAX_RANK 8

/* A place is where ops run or data lives: a device's number in the graph, or one of these. */
enum { GKRT_PLACE_HOST = -1, GKRT_PLACE_PINNED = -2 };

/* The strings and arrays in the next five structs are valid for as long as the plan is. */
typedef struct gkrt_plan_info {
    size_t size;
    const char *target;
    gkrt_backend backend; /* GKRT_BACKEND_AUTO for a schedule without code */
    size_t entry_count;
    size_t tensor_count;                 /* scalars included */
    size_t arena_bytes, arena_alignment; /* for the temporaries of its first place */
    /* These three include padding. */
    size_t io_bytes, state_bytes; /* each instance's inputs, outputs and inouts, and its state */
    size_t constant_bytes;        /* the most in any one place, leaving out supplied constants */
    size_t place_count;
    size_t in_flight; /* the most runs that may overlap */
} gkrt_plan_info;

typedef struct gkrt_place_info {
    size_t size;
    int64_t place;
    size_t arena_bytes, tensor_bytes; /* for each instance */
    size_t constant_bytes;            /* shared by all instances */
} gkrt_place_info;

typedef struct gkrt_tensor_info {
    size_t size;
    const char *name;
    gkrt_kind kind;
    gkrt_type type;
    size_t bytes;
    size_t rank;
    size_t shape[GKRT_MAX_RANK];
    size_t alignment;  /* required of memory that is bound to it */
    const void *value; /* of an embedded constant, or a scalar's default; else NULL */
    gkrt_storage storage;
    const char *file;  /* an external constant's path within the folder of weights; else NULL */
    int64_t has_range; /* nonzero for a scalar that accepts only `least` to `most` */
    int64_t least, most;
    /* By axis: its formula, such as "n + 1", if it varies; else NULL. A plan gives the greatest
     * `shape` and `bytes`, and an instance the present ones. */
    const char *lengths[GKRT_MAX_RANK];
} gkrt_tensor_info;

/* The greatest value that a scalar will be given. It may be anywhere in the scalar's range. */
typedef struct gkrt_bound {
    const char *name;
    int64_t most;
} gkrt_bound;

/* These are the fields of `gkc inspect --json`. Ops are numbered in source order. */
typedef struct gkrt_schedule_info {
    size_t size;
    const char *objective;
    size_t op_count, stream_count, stage_count;
    const uint32_t *order;        /* the ops, in the order of issue */
    const uint32_t *stage_ops;    /* the ops, by stage; stage i begins at stage_starts[i] */
    const uint32_t *stage_starts; /* stage_count + 1 of them */
    const double *stage_costs;
    double total_cost;
    size_t peak_memory;
    size_t max_parallelism;
    double avg_parallelism;
    double interval; /* the predicted time between the ends of overlapping runs */
} gkrt_schedule_info;

typedef struct gkrt_op_info {
    size_t size;
    const char *name, *file;
    uint32_t line, stream, stage;
    double start, cost; /* predicted */
    double flops, bytes;
    double alone; /* its predicted time with the device to itself */
    int64_t place;
} gkrt_op_info;

/* In these, GKRT_BACKEND_AUTO means the plan's first target, and a NULL entry its first entry. */
gkrt_status gkrt_plan_describe(const gkrt_plan *plan, gkrt_backend backend, gkrt_plan_info *info);
gkrt_status gkrt_plan_place(const gkrt_plan *plan, gkrt_backend backend, size_t index,
                            gkrt_place_info *info);
/* The same for an instance with those bounds. */
gkrt_status gkrt_plan_measure(const gkrt_plan *plan, gkrt_backend backend, const gkrt_bound *bounds,
                              size_t bound_count, size_t index, gkrt_place_info *info);
gkrt_status gkrt_plan_entry(const gkrt_plan *plan, size_t index, const char **name);
gkrt_status gkrt_plan_tensor(const gkrt_plan *plan, size_t index, gkrt_tensor_info *info);
gkrt_status gkrt_plan_find_tensor(const gkrt_plan *plan, const char *name, gkrt_tensor_info *info);
gkrt_status gkrt_plan_schedule(const gkrt_plan *plan, gkrt_backend backend, const char *entry,
                               gkrt_schedule_info *info);
gkrt_status gkrt_plan_op(const gkrt_plan *plan, gkrt_backend backend, const char *entry, size_t op,
                         gkrt_op_info *info);

/* ---- Instances ---- */

typedef struct gkrt_instance gkrt_instance;

typedef enum gkrt_replay {
    GKRT_REPLAY_AUTO = 0,    /* a graph on CUDA, streams on the host */
    GKRT_REPLAY_GRAPH = 1,   /* one explicit CUDA graph; the host replays streams instead */
    GKRT_REPLAY_STREAMS = 2, /* streams, on which ops wait only for the ops that they need */
    GKRT_REPLAY_STAGES = 3   /* stage by stage, with a barrier after each */
} gkrt_replay;

enum {
    /* Allocate no inputs, outputs or inouts, because the caller will bind them. */
    GKRT_INSTANCE_CALLER_BINDS = 1,
    /* Name runs and ops for Nsight, as GKRT_NVTX=1 in the environment does. */
    GKRT_INSTANCE_NVTX = 2,
    /* Drive all loops and branches from the host, as with an older driver. */
    GKRT_INSTANCE_HOST_CONTROL = 4,
    /* Pin pageable memory when it is bound, until the instance is destroyed. */
    GKRT_INSTANCE_PIN_BINDINGS = 8
};

/* Your code for a function that the graph declares as `supplied`. It has the same signature as any
 * other function (see gkrt_call.h), which GKRT_CODE hides. Leave a back end NULL if you lack it. */
typedef struct gkrt_function {
    const char *name;
    void (*cuda)(void);
    void (*host)(void);
    void *user; /* it arrives as `call->user` */
} gkrt_function;
#ifdef __cplusplus
#define GKRT_CODE(function) reinterpret_cast<void (*)(void)>(+(function))
#else
#define GKRT_CODE(function) ((void (*)(void))(function))
#endif

/* NULL options are like zeroed ones, except that the device is GKRT_DEVICE_CURRENT, not GPU 0. */
typedef struct gkrt_options {
    size_t size;
    gkrt_backend backend;
    gkrt_replay replay;
    int64_t device;
    uint64_t flags;
    void *context; /* a CUcontext to use in place of the device's primary one */
    void *arena;   /* your own memory for the temporaries; set `backend` too */
    size_t arena_bytes;
    /* Your allocator for the instance's tensors and arena. Set both functions or neither.
     * `allocate` returns NULL if it is out of memory. */
    void *(*allocate)(void *user, int device, size_t bytes, size_t alignment);
    void (*release)(void *user, int device, void *memory, size_t bytes);
    void *user;
    size_t threads;      /* the most that run host ops at once; 0: one for each usable CPU */
    const char *weights; /* the folder of external constants; NULL: the plan's folder */
    const int *devices;  /* a GPU for each of the graph's devices; NULL: count from `device` */
    size_t device_count;
    const gkrt_function *functions; /* read only while the instance is being created */
    size_t function_count;
    const gkrt_bound *bounds; /* lower ones, so that it needs less memory; read only then too */
    size_t bound_count;
} gkrt_options;

typedef struct gkrt_instance_info {
    size_t size;
    gkrt_backend backend;
    gkrt_replay replay;
    const char *device_name; /* "host", or the GPU's; valid as long as the instance is */
    const char *reason;      /* why this back end was chosen; valid for as long */
    size_t arena_bytes;
    int32_t device;
    uint64_t patched_ops;        /* how often an op was updated for a changed binding or scalar */
    uint64_t programmatic_edges; /* dependent launches in the entries built so far */
    uint64_t built_graphs;       /* CUDA graphs built, including those rebuilt after a change */
    uint64_t host_tests; /* conditions and checks that the host read; on CUDA each is a wait */
    /* Memory that the plan could not size: workspaces that were asked for, and textures' copies. */
    uint64_t extra_bytes;
} gkrt_instance_info;

/* Loads the plan's code and allocates all that its runs need. Tensors start as zeros, and scalars
 * with their declared values, or with their bounds if those are lower. */
gkrt_status gkrt_instance_create(gkrt_plan *plan, const gkrt_options *options,
                                 gkrt_instance **instance);
/* Waits for the instance's jobs, and then frees it. NULL is allowed. */
void gkrt_instance_destroy(gkrt_instance *instance);
gkrt_status gkrt_instance_describe(const gkrt_instance *instance, gkrt_instance_info *info);
/* Describes a tensor at its present shape, or a scalar with this instance's bound. */
gkrt_status gkrt_instance_find_tensor(gkrt_instance *instance, const char *name,
                                      gkrt_tensor_info *info);
/* Waits for the instance's jobs, and reports failures as gkrt_stream_synchronize does. */
gkrt_status gkrt_instance_synchronize(gkrt_instance *instance);

/* Makes later runs use your memory for an input, output, inout, state tensor or supplied constant.
 * NULL returns to the instance's own memory. Nothing is copied, unless a GPU needs pageable memory:
 * then each run copies it. Two tensors may overlap only if runs write neither. If its shape varies,
 * the memory need only hold it at the sizes that it is used with. */
gkrt_status gkrt_bind(gkrt_instance *instance, const char *name, void *memory, size_t bytes);
/* Binds all the tensors at once, or none on failure. This lets two tensors swap their memory. */
gkrt_status gkrt_bind_many(gkrt_instance *instance, size_t count, const char *const *names,
                           void *const *memory, const size_t *bytes);
/* Gives a tensor's present address, as kernels see it. */
gkrt_status gkrt_address(const gkrt_instance *instance, const char *name, void **memory);

typedef enum gkrt_memory_kind {
    GKRT_MEMORY_PAGEABLE = 0,
    GKRT_MEMORY_PINNED = 1,
    GKRT_MEMORY_DEVICE = 2,
    GKRT_MEMORY_MANAGED = 3
} gkrt_memory_kind;

typedef struct gkrt_location_info {
    size_t size;
    int32_t place, device;
    gkrt_memory_kind memory;
    uint32_t is_staged;   /* runs copy it from or to the caller's pageable memory */
    size_t offset, bytes; /* the part of the tensor that it holds */
    void *address;        /* NULL if this copy exists only during a run, or is not bound yet */
} gkrt_location_info;

/* Describes one of the places that keep a copy of a tensor. Index 0 is its home, where its value is
 * between runs. An index past the last gives GKRT_NOT_FOUND. */
gkrt_status gkrt_locate(const gkrt_instance *instance, const char *name, size_t index,
                        gkrt_location_info *info);

/* The next six functions block. They first wait for the instance's jobs, this thread's current
 * stream and CUDA's default stream. Reading or writing a scalar waits for nothing. */

/* Copy a whole tensor or scalar from or to host memory; any other size is an error. The first
 * write of a supplied constant allocates the instance's memory for it. */
gkrt_status gkrt_write(gkrt_instance *instance, const char *name, const void *data, size_t bytes);
gkrt_status gkrt_read(gkrt_instance *instance, const char *name, void *data, size_t bytes);
/* Gives the XXH3-64 of the copy that gkrt_locate has at `index`, which must have an address. */
gkrt_status gkrt_hash(gkrt_instance *instance, const char *name, size_t index, uint64_t *hash);
/* Zeroes a state tensor, or all of them if `name` is NULL. */
gkrt_status gkrt_reset(gkrt_instance *instance, const char *name);
/* Runs an entry, or the first if `entry` is NULL. After a failure other than GKRT_NOT_FOUND or
 * GKRT_BAD_ARGUMENT, outputs and state are undefined until written or reset. */
gkrt_status gkrt_run(gkrt_instance *instance, const char *entry);
/* Runs an entry `frames` times, overlapping as many runs as the plan allows. memory[i] is an array
 * of bytes[i] bytes with a value of the tensor names[i] for each frame, and each run is bound to
 * its own. Afterwards the tensors are bound as they were before. */
gkrt_status gkrt_run_frames(gkrt_instance *instance, const char *entry, size_t frames, size_t count,
                            const char *const *names, void *const *memory, const size_t *bytes);

/* The rest of this section starts jobs, whose work is on its stream when the call returns. A call
 * blocks only if the driver's queue is full, or if the host must take part in a run on a GPU. An
 * instance's jobs take effect in order, even on different streams. `job` may be NULL. */

/* Starts a run, with the scalars and bindings that the instance has now. */
gkrt_status gkrt_enqueue(gkrt_instance *instance, const char *entry, const gkrt_job_options *submit,
                         gkrt_job *job);
/* The same, for code that is compiled for the per-thread default stream; the macro below selects
 * it. To stay in order with that stream, runs in flight do not overlap. */
gkrt_status gkrt_enqueue_per_thread(gkrt_instance *instance, const char *entry,
                                    const gkrt_job_options *submit, gkrt_job *job);
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define gkrt_enqueue gkrt_enqueue_per_thread
#endif
/* Copy a whole tensor from or to pinned memory, starting at `offset` there. */
gkrt_status gkrt_upload(gkrt_instance *instance, const char *name, gkrt_pinned from, size_t offset,
                        const gkrt_job_options *submit, gkrt_job *job);
gkrt_status gkrt_download(gkrt_instance *instance, const char *name, gkrt_pinned to, size_t offset,
                          const gkrt_job_options *submit, gkrt_job *job);

/* ---- Kernel libraries ---- */

typedef struct gkrt_library gkrt_library;
typedef struct gkrt_kernel gkrt_kernel;

typedef struct gkrt_library_info {
    size_t size;
    gkrt_backend backend;
    size_t kernel_count, global_count;
    void *native; /* CUlibrary, or dlopen's handle */
} gkrt_library_info;

/* Open a shared object for the host, or a cubin, fatbin or PTX for CUDA. `data` is copied. */
gkrt_status gkrt_library_open(const char *path, gkrt_library **library);
gkrt_status gkrt_library_open_memory(const void *data, size_t bytes, gkrt_library **library);
/* The library stays loaded while it has open kernels or unfinished jobs. NULL is allowed. */
void gkrt_library_close(gkrt_library *library);
gkrt_status gkrt_library_describe(const gkrt_library *library, gkrt_library_info *info);
/* Kernels and globals are sorted by symbol. A name is a symbol, or a demangled name with or
 * without its parameters. Close each kernel that you get, with gkrt_kernel_close. */
gkrt_status gkrt_library_kernel(gkrt_library *library, size_t index, gkrt_kernel **kernel);
gkrt_status gkrt_library_find_kernel(gkrt_library *library, const char *name, gkrt_kernel **kernel);
gkrt_status gkrt_library_global(const gkrt_library *library, size_t index, const char **symbol);
/* Each device has its own copy of a global. */
gkrt_status gkrt_library_find_global(gkrt_library *library, const char *name, int device,
                                     void **memory, size_t *bytes);

#define GKRT_COUNT_UNKNOWN ((size_t)-1)

typedef struct gkrt_kernel_info {
    size_t size;
    const char *symbol;
    const char *name;       /* demangled where a demangler can be opened, else the symbol */
    gkrt_library *library;  /* borrowed from the kernel */
    void *native;           /* CUkernel, or the function's address */
    size_t parameter_count; /* on the host, GKRT_COUNT_UNKNOWN until they are declared */
} gkrt_kernel_info;

typedef enum gkrt_kernel_attribute {
    GKRT_KERNEL_MAX_THREADS = 0, /* in a block */
    GKRT_KERNEL_STATIC_SHARED_BYTES = 1,
    GKRT_KERNEL_CONSTANT_BYTES = 2,
    GKRT_KERNEL_LOCAL_BYTES = 3,
    GKRT_KERNEL_REGISTERS = 4,
    GKRT_KERNEL_PTX_ARCHITECTURE = 5,
    GKRT_KERNEL_BINARY_ARCHITECTURE = 6,
    GKRT_KERNEL_REQUIRED_CLUSTER_X = 7,
    GKRT_KERNEL_REQUIRED_CLUSTER_Y = 8,
    GKRT_KERNEL_REQUIRED_CLUSTER_Z = 9,
    /* These can be set. The host remembers them, to no effect. */
    GKRT_KERNEL_MAX_SHARED_BYTES = 100, /* dynamic; a launch that needs more raises it */
    GKRT_KERNEL_CARVEOUT = 101,       /* per cent of the L1 cache to use as shared memory, or -1 */
    GKRT_KERNEL_LARGE_CLUSTERS = 102, /* 1 allows more than 8 blocks */
    GKRT_KERNEL_CACHE = 103           /* a gkrt_cache */
} gkrt_kernel_attribute;

typedef enum gkrt_cache {
    GKRT_CACHE_ANY = 0,
    GKRT_CACHE_SHARED = 1,
    GKRT_CACHE_L1 = 2,
    GKRT_CACHE_EQUAL = 3
} gkrt_cache;

/* NULL is allowed. */
void gkrt_kernel_close(gkrt_kernel *kernel);
gkrt_status gkrt_kernel_describe(const gkrt_kernel *kernel, gkrt_kernel_info *info);
/* Declares the types of a kernel's parameters. A host kernel needs this before a launch, since a
 * shared object does not record them. For a CUDA kernel it only checks their sizes. */
gkrt_status gkrt_kernel_declare(gkrt_kernel *kernel, const gkrt_type *types, size_t count);
gkrt_status gkrt_kernel_parameter(const gkrt_kernel *kernel, size_t index, size_t *offset,
                                  size_t *bytes);
gkrt_status gkrt_kernel_get_attribute(gkrt_kernel *kernel, int device,
                                      gkrt_kernel_attribute attribute, int *value);
gkrt_status gkrt_kernel_set_attribute(gkrt_kernel *kernel, int device,
                                      gkrt_kernel_attribute attribute, int value);
/* Gives the kernel's CUfunction in a CUcontext, or on the host its address. A NULL context means
 * the current one, or else that of the current device. */
gkrt_status gkrt_kernel_function(gkrt_kernel *kernel, void *context, void **function);

/* ---- Single launches ---- */

/* An extent of 0 counts as 1, except that grid[0] = 0 launches nothing. The host ignores the grid
 * and the block, and calls the kernel once. */
typedef struct gkrt_launch {
    size_t size;
    uint32_t grid[3], block[3];
    uint32_t cluster[3]; /* all zeros: none */
    uint32_t shared_bytes;
    uint32_t priority; /* higher is more urgent */
    uint32_t cooperative;
} gkrt_launch;

/* Chooses a grid and a block with one thread for each element of a problem that has 1 to 3 extents,
 * x first. The block is the one with the best occupancy for the launch's `shared_bytes`. */
gkrt_status gkrt_kernel_suggest(gkrt_kernel *kernel, int device, const size_t *extents, size_t rank,
                                gkrt_launch *launch);
/* Launch a kernel: the first waits for it, and the second starts a job. arguments[i] points at the
 * value of parameter i, which is copied. A CUDA kernel runs on its stream's device, or else on the
 * current one. On the host, `launch` may be NULL. */
gkrt_status gkrt_kernel_run(gkrt_kernel *kernel, const gkrt_launch *launch, void *const *arguments);
gkrt_status gkrt_kernel_enqueue(gkrt_kernel *kernel, const gkrt_launch *launch,
                                void *const *arguments, const gkrt_job_options *submit,
                                gkrt_job *job);

/* ---- Profiling ---- */

typedef enum gkrt_bottleneck {
    GKRT_BOTTLENECK_UNKNOWN = 0,     /* nothing was declared or measured that explains the time */
    GKRT_BOTTLENECK_LAUNCH = 1,      /* so short that the launch is most of its time */
    GKRT_BOTTLENECK_MEMORY = 2,      /* bandwidth */
    GKRT_BOTTLENECK_COMPUTE = 3,     /* arithmetic */
    GKRT_BOTTLENECK_PARALLELISM = 4, /* too few threads are resident to hide latency */
    GKRT_BOTTLENECK_LATENCY = 5      /* the device is full, yet far from both of its peaks */
} gkrt_bottleneck;

typedef struct gkrt_timing {
    size_t size;
    size_t iterations;
    double minimum, maximum, mean, median, deviation;
    double p5, p25, p75, p90, p95, p99;
    double predicted;    /* 0 for a single kernel */
    double gbps, gflops; /* at the median, from the declared bytes and flops */
    double occupancy;    /* the share of the device's threads that the launch can keep resident */
    gkrt_bottleneck bottleneck;
} gkrt_timing;

typedef struct gkrt_profile_options {
    size_t size;
    size_t iterations; /* 0 means 100. A few untimed runs come first, to warm up */
    /* The rest is for gkrt_kernel_profile: the kernel's work, and the blocks of memory to restore
     * after each launch. */
    double flops, bytes;
    size_t keep_count;
    void *const *keep;
    const size_t *keep_bytes;
} gkrt_profile_options;

/* Times an entry's runs, and each of its ops alone. It works on copies, so outputs and state do not
 * change. `ops` is NULL, or an array for the schedule's `op_count` with `size` set in ops[0]. */
gkrt_status gkrt_profile(gkrt_instance *instance, const char *entry,
                         const gkrt_profile_options *options, gkrt_timing *run, gkrt_timing *ops,
                         size_t op_count);
gkrt_status gkrt_kernel_profile(gkrt_kernel *kernel, const gkrt_launch *launch,
                                void *const *arguments, const gkrt_profile_options *options,
                                gkrt_timing *timing);

#ifdef __cplusplus
}
#endif

#endif
