/* Kernel libraries that an application loads itself, and what a back end provides for them. */
#ifndef GK_LIBRARY_H
#define GK_LIBRARY_H

#include "runtime/device/queue.h"
#include "runtime/device/stopwatch.h"
#include "runtime/library/shared_object.h"
#include "runtime/library/symbols.h"

enum { GK_MAX_HOST_PARAMETERS = 64 };

struct gk_parameter {
    uint32_t offset, size;
    gkrt_type type; /* on the host */
};

struct gk_signature {
    size_t count;
    struct gk_parameter parameters[];
};

/* A kernel attribute that the back end cannot be asked for, so it is stored when it is set. */
struct gk_stored_attribute {
    struct gk_stored_attribute *next;
    int device;
    gkrt_kernel_attribute attribute;
    int value;
};

/* It lives inside its library, and each use of it holds a reference to that. */
struct gkrt_kernel {
    gkrt_library *library;
    const struct gk_symbol *symbol;
    void *native;
    struct gk_signature *_Atomic signature; /* set once */
    struct gk_stored_attribute *stored;
};

struct gkrt_library {
    atomic_uint references;
    unsigned generation;
    const struct gk_backend *backend;
    void *native;
    struct gk_shared_object object; /* on the host */
    struct gk_symbols functions, globals;
    gkrt_kernel *kernels; /* like `functions` */
    pthread_mutex_t lock; /* guards what follows, and the kernels' attributes */
    struct gk_heap heap;
    struct gk_stream *streams; /* one on each device, to keep its context and globals alive */
};

#define GK_NEED_LIBRARY(library, others) GK_NEED_OWN((library) && (others), library, "library")
#define GK_NEED_KERNEL(kernel, others) \
    GK_NEED_OWN((kernel) && (others), (kernel)->library, "kernel")

/* A launch that has been checked. Zeros in its dimensions have been replaced. */
struct gk_call {
    gkrt_kernel *kernel;
    gkrt_launch launch;
    void *const *arguments;
    struct gk_stream *stream; /* a reference */
};

/* All are called inside a context of the back end. Those marked as optional may be NULL. */
struct gk_loader {
    /* Sets `native`, and lists the functions. `path` is NULL for an image from memory. */
    gkrt_status (*load)(gkrt_library *library, const char *path, struct gk_image image);
    void (*unload)(gkrt_library *library);
    /* Sets `native`, and the signature if the back end knows it. */
    gkrt_status (*resolve)(gkrt_kernel *kernel);
    gkrt_status (*find_global)(const gkrt_library *library, const char *symbol, void **memory,
                               size_t *bytes);
    gkrt_status (*find_function)(const gkrt_kernel *kernel, void **function);
    /* `get` is not called for a stored attribute. `set` is optional. */
    gkrt_status (*get)(const gkrt_kernel *kernel, int device, gkrt_kernel_attribute attribute,
                       int *value);
    gkrt_status (*set)(const gkrt_kernel *kernel, int device, gkrt_kernel_attribute attribute,
                       int value);
    /* Optional. How many blocks of a launch one multiprocessor can hold. */
    gkrt_status (*count_resident)(gkrt_kernel *kernel, const struct gk_device_context *context,
                                  const gkrt_launch *launch, int *blocks);
    gkrt_status (*launch)(const struct gk_call *call);
    gkrt_status (*time)(const struct gk_call *call, struct gk_stopwatch *watch);
};

/* library.c */
/* The library's own stream on a device, which lasts as long as the library. */
gkrt_status gk_library_stream_on(gkrt_library *library, int device, struct gk_stream **stream);

/* launch.c */
/* On success, the caller drops the call's stream. */
gkrt_status gk_prepare_call(gkrt_kernel *kernel, const gkrt_launch *launch, void *const *arguments,
                            gkrt_stream stream, struct gk_call *call);

static inline bool gk_is_empty(const gkrt_launch *launch)
{
    return !launch->grid[0] || !launch->grid[1] || !launch->grid[2];
}

static inline uint32_t gk_block_threads(const gkrt_launch *launch)
{
    return launch->block[0] * launch->block[1] * launch->block[2];
}

#endif
