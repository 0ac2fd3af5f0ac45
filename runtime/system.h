/* What the runtime asks of the operating system. */
#ifndef GK_SYSTEM_H
#define GK_SYSTEM_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/scope.h"

/* Sets the error "cannot WHAT: REASON", with the reason from an errno. */
gkrt_status gk_system_failure(int error, const char *what);
/* The monotonic clock, in microseconds. */
double gk_now(void);
/* The thread blocks all signals but those of its own faults, since the others are the
 * application's. Its stack is as large as the main thread's may grow. */
gkrt_status gk_start_thread(pthread_t *thread, void *(*function)(void *), void *argument);
/* The number of cores that this process may use. */
int gk_count_cores(void);

/* A forked child has its parent's objects, but not their threads. So each object records the
 * generation that made it: the number of forks between this process and the first. */
unsigned gk_generation(void);
static inline bool gk_is_inherited(unsigned generation)
{
    return generation != gk_generation();
}
/* Fails with GKRT_BAD_HANDLE for an object that was inherited from a parent process. */
gkrt_status gk_check_generation(unsigned generation, const char *what);
/* Takes a lock that a thread of the parent may have held at the fork. Returns true the first time
 * in a child, which must then discard whatever the lock guards. */
bool gk_lock_across_forks(pthread_mutex_t *lock, atomic_uint *generation);
/* Registers pthread_atfork handlers when the library loads. A file can use it once. */
#define GK_AT_FORK(before, in_parent, in_child)                \
    __attribute__((constructor)) static void watch_forks(void) \
    {                                                          \
        pthread_atfork(before, in_parent, in_child);           \
    }

/* Reads a file or a pipe into memory from malloc, with room for one more byte. It stops early once
 * `is_wanted`, if given, refuses the beginning. */
gkrt_status gk_read_file(const char *path, bool (*is_wanted)(const unsigned char *, size_t),
                         unsigned char **bytes, size_t *size);

/* A whole file, read-only. An empty one has no bytes. */
struct gk_mapping {
    unsigned char *bytes;
    size_t size;
};

/* Returns 0, or an errno and an empty mapping. It opens nothing but a regular file. */
int gk_map_file(const char *path, struct gk_mapping *mapping);
void gk_unmap(struct gk_mapping *mapping);
/* Replaces the start of a mapping with a private copy, which later changes to the file cannot
 * affect. After a failure those bytes may be gone. */
bool gk_detach_start(struct gk_mapping mapping, size_t size);
/* Takes part of a mapping out of this process's memory, until it is next read. */
void gk_drop_pages(const unsigned char *bytes, size_t size);

#endif
