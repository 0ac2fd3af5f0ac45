/* Reference-counted objects, and the table that maps public handles to them. A handle is a slot's
 * index and a serial number that never repeats, so a stale or made-up one matches nothing. */
#ifndef GK_HANDLES_H
#define GK_HANDLES_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/scope.h"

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
/* Marks a variable whose reference, unless it is NULL, is dropped when the block is left. */
#define GK_HELD GK_SCOPED(gk_drop_held)
void gk_drop_held(void *variable);
/* Drops a reference only if it is not the last, and says whether it did. */
bool gk_drop_if_shared(void *object);

/* The table takes a reference of its own. */
gkrt_status gk_publish(void *object);
/* Removes the object from the table, or fails if it is not there. For pinned memory that anyone but
 * the caller still references, it returns GKRT_BUSY and sets no message. */
gkrt_status gk_withdraw(void *object);
/* Takes a handle out of the table. Zero is allowed. */
gkrt_status gk_release_handle(uint64_t handle, enum gk_kind kind);
/* If the object was inherited from a parent process, frees only its handle and returns true. */
bool gk_release_inherited(uint64_t handle, enum gk_kind kind);
/* Looks up a handle. On success it stores a new reference in the pointer that `object` points at.
 */
gkrt_status gk_acquire(uint64_t handle, enum gk_kind kind, void *object);
/* A new reference to the next object of a kind, or NULL. `*cursor` starts at 0. Inherited objects
 * are left out, except allocations. */
void *gk_next_object(enum gk_kind kind, size_t *cursor);

gkrt_status gk_stale_handle(enum gk_kind kind);

#endif
