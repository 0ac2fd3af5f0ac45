#include "runtime/host/gauge.h"

/* About as long as falling asleep and waking would take. */
enum { SPINS = 256 };

void gk_gauge_init(struct gk_gauge *gauge)
{
    atomic_init(&gauge->level, 0);
    atomic_init(&gauge->wanted, UINT64_MAX);
    pthread_mutex_init(&gauge->lock, NULL);
    pthread_cond_init(&gauge->risen, NULL);
}

void gk_gauge_destroy(struct gk_gauge *gauge)
{
    pthread_cond_destroy(&gauge->risen);
    pthread_mutex_destroy(&gauge->lock);
}

/* The adder raises `level` and then reads `wanted`; a sleeper lowers `wanted` and then reads
 * `level`. Both are sequentially consistent, so one of the two sees the other. */
void gk_gauge_add(struct gk_gauge *gauge, uint64_t amount)
{
    if (atomic_fetch_add(&gauge->level, amount) + amount < atomic_load(&gauge->wanted))
        return;
    pthread_mutex_lock(&gauge->lock);
    atomic_store(&gauge->wanted, UINT64_MAX);
    pthread_cond_broadcast(&gauge->risen);
    pthread_mutex_unlock(&gauge->lock);
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void gk_gauge_await(struct gk_gauge *gauge, uint64_t level)
{
    for (int spin = 0; spin < SPINS; spin++) {
        if (atomic_load_explicit(&gauge->level, memory_order_acquire) >= level)
            return;
        relax();
    }
    pthread_mutex_lock(&gauge->lock);
    for (;;) {
        if (level < atomic_load(&gauge->wanted))
            atomic_store(&gauge->wanted, level);
        if (atomic_load(&gauge->level) >= level)
            break;
        pthread_cond_wait(&gauge->risen, &gauge->lock);
    }
    pthread_mutex_unlock(&gauge->lock);
}
