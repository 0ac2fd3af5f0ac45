/* A counter that only rises, and that threads can wait for. All the host's synchronisation is
 * made of it: progress along a stream, barriers, and the start and end of a run. */
#ifndef GK_GAUGE_H
#define GK_GAUGE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct gk_gauge {
    _Alignas(64) _Atomic uint64_t level;
    _Atomic uint64_t wanted; /* the lowest level that a sleeper waits for */
    pthread_mutex_t lock;
    pthread_cond_t risen;
};

void gk_gauge_init(struct gk_gauge *gauge);
void gk_gauge_destroy(struct gk_gauge *gauge);
void gk_gauge_add(struct gk_gauge *gauge, uint64_t amount);
/* Spins briefly, then sleeps. What came before the additions is visible afterwards. */
void gk_gauge_await(struct gk_gauge *gauge, uint64_t level);

#endif
