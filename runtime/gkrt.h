/* libgkrt: loads a plan written by gkc and replays it on CUDA streams or CPU threads.
 *
 * A plan is immutable and may serve many threads; an instance is used by one thread at a time.
 * The library never prints and never exits. */
#ifndef GKRT_H
#define GKRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gkrt_status {
    GKRT_OK = 0,
    GKRT_BAD_ARGUMENT = 1, /* a null pointer, a wrong size, a scalar that an op cannot take */
    GKRT_NOT_FOUND = 2,    /* no tensor, scalar or entry has that name */
    GKRT_NO_MEMORY = 3,    /* on the host or on the device */
    GKRT_IO_ERROR = 4,     /* the file cannot be read */
    GKRT_BAD_PLAN = 5,     /* not a plan, damaged, or refuted by the verifier */
    GKRT_UNSUPPORTED = 6,  /* the plan needs a newer runtime, or has no code for this machine */
    GKRT_NO_DEVICE = 7,    /* no CUDA driver, or no such GPU */
    GKRT_LOAD_FAILED = 8,  /* a kernel library in the plan does not load */
    GKRT_DEVICE_ERROR = 9, /* the driver reported a failure, such as a kernel fault */
    GKRT_SYSTEM_ERROR = 10 /* the operating system refused a thread or a descriptor */
} gkrt_status;

/* This thread's last failure, in words. The text lasts until its next failing call. */
const char *gkrt_last_error(void);

/* Plans */

typedef struct gkrt_plan gkrt_plan;

/* Reads a plan and validates its structure and bounds. None of its code runs. */
gkrt_status gkrt_plan_open(const char *path, gkrt_plan **plan);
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
    GKRT_BOOL = 14
} gkrt_type;

typedef enum gkrt_kind {
    GKRT_INPUT = 0,
    GKRT_OUTPUT = 1,
    GKRT_INOUT = 2,
    GKRT_STATE = 3,
    GKRT_CONST = 4,
    GKRT_SCALAR = 5
} gkrt_kind;

#define GKRT_MAX_RANK 8

typedef struct gkrt_tensor_info {
    size_t size;      /* set to sizeof(gkrt_tensor_info) before the call */
    const char *name; /* lasts as long as the plan */
    gkrt_kind kind;
    gkrt_type type;
    size_t bytes;
    size_t rank;
    size_t shape[GKRT_MAX_RANK];
} gkrt_tensor_info;

/* Describes the tensor or scalar of that name. */
gkrt_status gkrt_plan_find_tensor(const gkrt_plan *plan, const char *name, gkrt_tensor_info *info);

/* Instances */

typedef struct gkrt_instance gkrt_instance;

typedef enum gkrt_backend {
    GKRT_BACKEND_AUTO = 0, /* CUDA where it works, else the host */
    GKRT_BACKEND_HOST = 1,
    GKRT_BACKEND_CUDA = 2
} gkrt_backend;

typedef enum gkrt_replay {
    GKRT_REPLAY_AUTO = 0,    /* a graph on CUDA, streams on the host */
    GKRT_REPLAY_GRAPH = 1,   /* one explicit CUDA graph; the host replays streams instead */
    GKRT_REPLAY_STREAMS = 2, /* streams that wait for single ops */
    GKRT_REPLAY_STAGES = 3   /* stage by stage, with a barrier after each */
} gkrt_replay;

/* Zero is the default for every field but the first:
 * gkrt_options options = {.size = sizeof options, .backend = GKRT_BACKEND_HOST}; */
typedef struct gkrt_options {
    size_t size;
    gkrt_backend backend;
    gkrt_replay replay;
    int64_t device; /* which GPU, as the driver counts them */
} gkrt_options;

/* Loads the plan's code and allocates all that its runs need. Tensors start as zeros, and scalars
 * with their declared values. `options` may be NULL. */
gkrt_status gkrt_instance_create(gkrt_plan *plan, const gkrt_options *options,
                                 gkrt_instance **instance);
/* NULL is allowed. */
void gkrt_instance_destroy(gkrt_instance *instance);

typedef struct gkrt_instance_info {
    size_t size; /* set to sizeof(gkrt_instance_info) before the call */
    gkrt_backend backend;
    gkrt_replay replay;
    const char *device; /* "host", or the GPU's name; both texts last as long as the instance */
    const char *reason; /* why this back end was taken */
    size_t arena_bytes;
} gkrt_instance_info;

gkrt_status gkrt_instance_describe(const gkrt_instance *instance, gkrt_instance_info *info);

/* Copy a whole tensor or scalar from or to host memory; any other size is an error. */
gkrt_status gkrt_write(gkrt_instance *instance, const char *name, const void *data, size_t bytes);
gkrt_status gkrt_read(gkrt_instance *instance, const char *name, void *data, size_t bytes);

/* Runs an entry (NULL: the first) and waits for it. It allocates nothing. After a failure other
 * than GKRT_NOT_FOUND or GKRT_BAD_ARGUMENT, outputs and state are undefined until written. */
gkrt_status gkrt_run(gkrt_instance *instance, const char *entry);

#ifdef __cplusplus
}
#endif

#endif
