/* Releasing things in one place: at the end of a block, or together with the object that owns them.
 * A function can then return from anywhere, and needs no error path of its own. */
#ifndef GK_SCOPE_H
#define GK_SCOPE_H

#include <pthread.h>

#include "runtime/error.h"

/* Calls `release` with the variable's address when its block is left, by whatever path. */
#define GK_SCOPED(release) __attribute__((cleanup(release), unused))

static inline void gk_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Holds a mutex until the block is left. */
#define GK_LOCK(mutex)                                      \
    GK_SCOPED(gk_unlock) pthread_mutex_t *mutex_ = (mutex); \
    pthread_mutex_lock(mutex_)

/* Host allocations that are freed together. It starts as zeros, and has no lock of its own. */
struct gk_heap {
    struct gk_allocation *newest;
};

/* Like calloc, but only a failure gives NULL, and it sets the error. */
void *gk_heap_allocate(struct gk_heap *heap, size_t count, size_t size);
void gk_free_heap(struct gk_heap *heap);

/* Declares a heap that is freed when the block is left. */
#define GK_LOCAL_HEAP(name) GK_SCOPED(gk_free_heap) struct gk_heap name = {0}

/* Points `array` at `count` zeroed elements, or returns from the function if memory runs out. */
#define GK_TRY_NEW(heap, array, count)                                   \
    do {                                                                 \
        if (!((array) = gk_heap_allocate(heap, count, sizeof *(array)))) \
            return GKRT_NO_MEMORY;                                       \
    } while (0)

#endif
