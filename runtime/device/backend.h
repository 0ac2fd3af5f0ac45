/* The interface that a back end implements, and the device contexts in which it is called. */
#ifndef GK_BACKEND_H
#define GK_BACKEND_H

#include <stdbool.h>

#include "runtime/checks.h"
#include "runtime/float_mode.h"

/* A device context: the host, or a GPU together with one of its CUDA contexts (`native`). */
struct gk_device_context {
    const struct gk_backend *backend;
    int device;
    void *native;
    bool retained; /* `native` is the primary context, and this struct holds a reference to it */
};

/* The driver's own streams and events. The host has none: runtime/device/ queues its work. */
struct gk_queues {
    gkrt_status (*create_stream)(unsigned flags, void **stream);
    void (*destroy_stream)(void *stream);
    gkrt_status (*find_context)(void *stream, void **native_context);
    gkrt_status (*is_capturing)(void *stream, bool *capturing);
    /* These two wait, or without `wait` may return GKRT_NOT_READY. */
    gkrt_status (*finish_stream)(void *stream, bool wait);
    gkrt_status (*finish_event)(void *event, bool wait);
    gkrt_status (*create_event)(unsigned flags, void **event);
    void (*destroy_event)(void *event);
    gkrt_status (*record)(void *event, void *stream);
    gkrt_status (*await)(void *stream, void *event);
    /* Calls the function in stream order, on a thread that must not use the driver. */
    gkrt_status (*call)(void *stream, void (*function)(void *data), void *data);
    gkrt_status (*elapsed)(void *start, void *end, double *microseconds);
    gkrt_status (*finish_context)(void);
    /* The calling thread's default stream. It and the legacy one wait for each other. */
    void *default_stream;
};

/* Questions about GPUs, which need no context. */
struct gk_gpus {
    int toolkit;
    gkrt_status (*start)(void); /* loads and starts the driver, once */
    int (*driver_version)(void);
    gkrt_status (*count)(int *count);
    gkrt_status (*attribute)(int device, int attribute, int *value);
    gkrt_status (*can_access)(int device, int peer, int *possible);
    gkrt_status (*set_access)(int device, int peer, bool enabled);
    void *(*current_context)(void);
};

/* All but the first four are called between `enter` and `leave`. Device addresses are pointers. */
struct gk_backend {
    gkrt_status (*describe)(int device, gkrt_device_info *info);
    /* Both are NULL on the host. `open` finds the device from the native context, or the reverse.
     */
    gkrt_status (*open)(struct gk_device_context *context);
    void (*close)(const struct gk_device_context *context);
    gkrt_status (*enter)(const struct gk_device_context *context);
    void (*leave)(void);

    gkrt_status (*allocate)(size_t bytes, void **allocation);
    void (*release)(void *allocation, size_t bytes);
    /* Refuses memory that kernels cannot use. Otherwise sets `*memory` to its address in
     * kernels. */
    gkrt_status (*reach)(const struct gk_device_context *context, void **memory, size_t bytes);
    gkrt_memory_kind (*kind_of)(const void *memory);
    /* Allocates `memory` unless it is given, and sets `mapped`. */
    gkrt_status (*pin)(gkrt_pinned_info *pinned);
    void (*unpin)(const gkrt_pinned_info *pinned, bool allocated);
    /* Like every hook that takes a stream, these enqueue on CUDA and finish at once on the host. */
    gkrt_status (*copy)(void *to, const void *from, size_t bytes, void *stream);
    gkrt_status (*clear)(void *to, size_t bytes, void *stream);

    gkrt_backend identity;
    size_t alignment; /* that `allocate` guarantees */
    bool allocates_zeros;
    const struct gk_replayer *replayer; /* runtime/instance/instance.h */
    const struct gk_loader *loader;     /* runtime/library/library.h */
    const struct gk_queues *queues;     /* these three are NULL on the host */
    const struct gk_gpus *gpus;
    const struct gk_backend *pinned; /* a variant whose `allocate` gives pinned memory */
};

/* The runtime, or a plan's code, needs a newer driver. Callers see a public status in its place. */
#define GK_OLD_DRIVER ((gkrt_status)0x100)

extern const struct gk_backend gk_host_backend, gk_cuda_backend;

/* GKRT_OK if this build has the CUDA back end and the driver starts. */
gkrt_status gk_probe_cuda(void);
/* The device that this thread has selected, or GKRT_DEVICE_CURRENT if it has selected none. */
int gk_selected_device(void);
/* Replaces GKRT_DEVICE_CURRENT, and refuses a device that does not exist. */
gkrt_status gk_resolve_device(int *device, const struct gk_backend **backend);

/* `native_context` may be NULL. It is safe to close a context that is zeroed or failed to open. */
gkrt_status gk_open_context(int device, void *native_context, struct gk_device_context *context);
void gk_close_context(struct gk_device_context *context);

static inline bool gk_same_context(const struct gk_device_context *a,
                                   const struct gk_device_context *b)
{
    return a->backend == b->backend && a->native == b->native;
}

/* Evaluates `call` with the device context current, and in the default floating-point mode. */
#define GK_IN(context, call)                                      \
    __extension__({                                               \
        const struct gk_device_context *context_ = (context);     \
        GK_USE_DEFAULT_FLOAT_MODE();                              \
        gkrt_status status_ = context_->backend->enter(context_); \
        if (status_ == GKRT_OK) {                                 \
            status_ = (call);                                     \
            context_->backend->leave();                           \
        }                                                         \
        status_;                                                  \
    })

/* Runs a statement that releases something, even if the context cannot be entered. */
#define GK_CLEAN_UP_IN(context, statement)                             \
    do {                                                               \
        const struct gk_device_context *context_ = (context);          \
        bool entered_ = context_->backend->enter(context_) == GKRT_OK; \
        statement;                                                     \
        if (entered_)                                                  \
            context_->backend->leave();                                \
    } while (0)

/* One allocation. */
struct gk_memory {
    void *allocation;
    size_t allocated;
    char *start; /* aligned as asked */
    bool is_zeros;
};

gkrt_status gk_allocate(const struct gk_backend *backend, uint64_t bytes, uint64_t alignment,
                        struct gk_memory *memory);
void gk_release(const struct gk_backend *backend, struct gk_memory *memory);
/* pool.c. These allocate and release through the memory cache, and enter the context themselves. No
 * work may still be using memory that is released. */
gkrt_status gk_pool_allocate(const struct gk_device_context *context, uint64_t bytes,
                             uint64_t alignment, struct gk_memory *memory);
void gk_pool_release(const struct gk_device_context *context, struct gk_memory *memory);
/* Waits for a native stream, if the back end has such. */
gkrt_status gk_finish(const struct gk_backend *backend, void *stream);
/* The same, but if `status` is a failure, that and its message are what is returned. */
gkrt_status gk_finish_after(gkrt_status status, const struct gk_backend *backend, void *stream);

#endif
