/* Pinned host memory. */
#ifndef GK_PINNED_H
#define GK_PINNED_H

#include "runtime/device/queue.h"

struct gk_pinned {
    struct gk_object object;
    struct gk_device_context context;
    gkrt_pinned_info info;
    bool allocated, is_pinned;
};

/* Gives a GK_HELD variable a reference to the buffer, and checks that the range lies within it. */
gkrt_status gk_acquire_pinned(gkrt_pinned handle, size_t offset, size_t bytes, bool to_write,
                              struct gk_pinned **pinned);

#endif
