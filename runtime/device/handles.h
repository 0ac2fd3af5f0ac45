/* Counted objects, and the table that turns handles into them. A handle is a slot's index and a
 * serial number that never repeats, so a stale or made-up one matches nothing. */
#ifndef GK_HANDLES_H
#define GK_HANDLES_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/error.h"

/* The last two are in the table only to be found: their handles never leave the library. */
enum gk_kind { GK_STREAM, GK_EVENT, GK_JOB, GK_PINNED, GK_OWN_STREAM, GK_MEMORY };

/* The first member of each kind's struct. */
struct gk_object {
    atomic_uint references;
    enum gk_kind kind;
    unsigned generation; /* as gk_generation gives it */
    uint64_t handle;
    void (*destroy)(void *object); /* frees what it holds, but not the object */
};

/* Zeroed, with one reference; NULL if memory runs out. */
void *gk_new_object(enum gk_kind kind, size_t size, void (*destroy)(void *object));
void *gk_retain(void *object);
/* NULL is allowed. */
void gk_drop(void *object);
/* Drops a reference only if it is not the last, and says whether it did. */
bool gk_drop_if_shared(void *object);

/* The table takes a reference of its own. */
gkrt_status gk_publish(void *object);
/* Fails if the object has left the table already. Pinned memory also gives GKRT_BUSY, with no
 * message, unless the caller's is the only other reference: dropping that must unpin it. */
gkrt_status gk_withdraw(void *object);
/* Takes a handle out of the table. Zero is allowed. */
gkrt_status gk_release_handle(uint64_t handle, enum gk_kind kind);
/* If the object is the parent process's, the handle goes and nothing else is touched. */
bool gk_release_inherited(uint64_t handle, enum gk_kind kind);
/* Both give a new reference, and of a parent process's objects only memory. `object` points at a
 * pointer to the kind's struct. */
gkrt_status gk_acquire(uint64_t handle, enum gk_kind kind, void *object);
/* The next of a kind after `*cursor`, which starts at 0; or NULL. */
void *gk_next_object(enum gk_kind kind, size_t *cursor);

gkrt_status gk_stale_handle(enum gk_kind kind);

#endif
