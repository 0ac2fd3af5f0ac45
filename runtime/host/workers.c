/* The host's thread pool. Chains are not tied to threads. A thread claims a chain that can advance,
 * follows it until it must wait, parks it with the condition that it waits for, and looks for
 * another. So a thread that is asleep or has lost its core blocks nothing unless it holds a chain,
 * and the caller can finish a run alone.
 *
 * No wake-up is lost, because each side writes before it reads, with sequential consistency. A
 * thread publishes progress or parks a chain and then looks at the others, or marks itself asleep
 * and then looks once more. A worker may still be searching when the next run starts, so while it
 * holds no chain it reads only atomics.
 *
 * The thread that meets a divisible op offers its shares to the others, and does any that are left.
 */
#include "runtime/host/workers.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

/* Microseconds. Spinning must outlast a wake-up, or two threads would take turns to sleep. */
enum { SPIN_TIME = 100, TIME_SLICE = 200 };

/* A chain that is claimed or finished is parked on `never`. */
static const struct gk_condition always = {0, 0}, never = {0, UINT32_MAX};

struct chain {
    _Alignas(64) _Atomic uint32_t progress; /* its ops before this position have finished */
    _Atomic struct gk_condition parked;
    double work; /* microseconds in this run; only the thread that holds the chain writes it */
    /* Of the divisible op that it is at. Whoever takes one of the `open` shares may read `step`. */
    _Alignas(64) atomic_int open;
    atomic_int unfinished;
    const struct gk_step *step;
    uint32_t argument_count;
};

struct worker {
    struct gk_thread_pool *pool;
    atomic_bool asleep; /* whoever clears it adds the worker to `searching` */
    atomic_int cpu;     /* where it last looked for a chain, or -1 */
    sem_t wakeup;
    pthread_t thread;
};

struct gk_thread_pool {
    gkrt_instance *instance;
    const struct gk_task_list *list;
    struct worker *workers; /* the first stands for the caller */
    uint32_t chain_count, worker_count, started;
    atomic_bool stopping;
    _Alignas(64) atomic_int searching; /* workers that are awake and hold no chain */
    _Alignas(64) atomic_uint unfinished;
    struct chain chains[]; /* and one more, which counts ops for stages */
};

static bool holds(struct gk_thread_pool *pool, struct gk_condition condition)
{
    return condition.level != never.level &&
           pool->chains[condition.chain].progress >= condition.level;
}

static struct gk_condition find_blocker(struct gk_thread_pool *pool, const struct gk_link *link)
{
    for (uint32_t i = link->conditions.first; i < gk_end(link->conditions); i++)
        if (!holds(pool, pool->list->conditions[i]))
            return pool->list->conditions[i];
    return always;
}

/* The ready chain that is furthest behind, or NULL. */
static struct chain *find_ready_chain(struct gk_thread_pool *pool)
{
    struct chain *found = NULL;
    for (struct chain *chain = pool->chains; chain < pool->chains + pool->chain_count; chain++)
        if (holds(pool, chain->parked) && (!found || chain->progress < found->progress))
            found = chain;
    return found;
}

/* A late claim may succeed in the next run. That is safe, since `follow` checks the waits again. */
static bool claim(struct gk_thread_pool *pool, struct chain *chain)
{
    struct gk_condition parked = chain->parked;
    return holds(pool, parked) && atomic_compare_exchange_strong(&chain->parked, &parked, never);
}

static struct chain *find_open_shares(struct gk_thread_pool *pool)
{
    for (uint32_t i = 0; pool->instance->has_divisible_ops && i < pool->chain_count; i++)
        if (pool->chains[i].open > 0)
            return &pool->chains[i];
    return NULL;
}

static void take_shares(struct chain *chain)
{
    for (int open = chain->open; open > 0;) {
        if (!atomic_compare_exchange_weak(&chain->open, &open, open - 1))
            continue;
        void *arguments[GKP_MAX_PREPARED_PARAMETERS];
        uint32_t count = chain->argument_count;
        int64_t end = *(int64_t *)chain->step->arguments[count - 1] - open + 1, first = end - 1;
        memcpy(arguments, chain->step->arguments, count * sizeof *arguments);
        arguments[count - 3] = &first;
        arguments[count - 2] = &end;
        chain->step->kernel.caller(chain->step->kernel.function, arguments);
        chain->unfinished--;
        open = chain->open;
    }
}

static bool mark_awake(struct worker *worker)
{
    if (!worker->asleep || !atomic_exchange(&worker->asleep, false))
        return false;
    worker->pool->searching++;
    return true;
}

static void wake(struct worker *worker)
{
    if (mark_awake(worker))
        sem_post(&worker->wakeup);
}

/* Wakes a worker for each ready chain, unless one is already searching: that one calls this when it
 * has claimed a chain. Returns the time that waking took. */
static double wake_idle_workers(struct gk_thread_pool *pool)
{
    double spent = 0;
    uint32_t chain = 0;
    if (pool->searching > 0)
        return 0;
    for (uint32_t i = 0; i < pool->worker_count; i++) {
        if (!pool->workers[i].asleep)
            continue;
        while (chain < pool->chain_count && !holds(pool, pool->chains[chain].parked))
            chain++;
        if (chain++ == pool->chain_count)
            break;
        double start = gk_now();
        wake(&pool->workers[i]);
        spent += gk_now() - start;
    }
    return spent;
}

/* Runs a chain until it blocks, ends or has used its time slice, and then releases it. Returns true
 * in the last case. Without slices, chains that found no thread would all be left for last. */
static bool follow(struct gk_thread_pool *pool, struct chain *chain)
{
    const struct gk_task_list *list = pool->list;
    bool is_slow = gk_needs_slow_path(pool->instance, list);
    bool staged = pool->instance->replay == GKRT_REPLAY_STAGES;
    bool is_oversubscribed = list->used_chains > pool->worker_count, slice_is_over = false;
    struct gk_condition blocker = always;
    uint32_t position = chain->progress;
    double start = gk_now();
    while (position < list->length && !slice_is_over) {
        const struct gk_link *link = &list->links[position];
        blocker = find_blocker(pool, link);
        if (blocker.level > 0)
            break;
        gk_take_step(pool->instance, list, position, is_slow);
        position = link->next;
        if (link->awaited) {
            if (staged)
                pool->chains[pool->chain_count].progress++;
            else
                chain->progress = position;
            start += wake_idle_workers(pool);
        }
        slice_is_over = is_oversubscribed && gk_now() - start > TIME_SLICE;
    }
    chain->work += gk_now() - start;
    atomic_store_explicit(&chain->progress, position, memory_order_release);
    if (position < list->length)
        chain->parked = blocker;
    else if (--pool->unfinished == 0)
        wake(&pool->workers[0]);
    return slice_is_over;
}

static bool may_leave(const struct worker *worker)
{
    struct gk_thread_pool *pool = worker->pool;
    return worker == pool->workers ? pool->unfinished == 0 : pool->stopping;
}

static void fall_asleep(struct worker *worker)
{
    worker->asleep = true;
    worker->pool->searching--;
    if ((may_leave(worker) || find_ready_chain(worker->pool) || find_open_shares(worker->pool)) &&
        mark_awake(worker))
        return;
    while (sem_wait(&worker->wakeup) != 0)
        continue;
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Whether another worker is on this CPU, where spinning would only delay the awaited work. */
static bool shares_cpu(const struct worker *worker)
{
    const struct gk_thread_pool *pool = worker->pool;
    for (const struct worker *other = pool->workers; other < pool->workers + pool->worker_count;
         other++)
        if (other != worker && !other->asleep && other->cpu >= 0 && other->cpu == worker->cpu)
            return true;
    return false;
}

static void note_cpu(struct worker *worker)
{
    int cpu = sched_getcpu();
    if (worker->cpu != cpu)
        worker->cpu = cpu;
}

/* Claims a chain, preferably the last one, whose data is in this core's cache. NULL means leave. */
static struct chain *seek(struct worker *worker, struct chain *preferred)
{
    struct gk_thread_pool *pool = worker->pool;
    for (double deadline = 0; !may_leave(worker); relax()) {
        note_cpu(worker);
        if (preferred && claim(pool, preferred))
            return preferred;
        struct chain *chain = find_ready_chain(pool);
        if (chain && claim(pool, chain))
            return chain;
        if ((chain = find_open_shares(pool))) {
            pool->searching--;
            wake_idle_workers(pool);
            take_shares(chain);
            pool->searching++;
            deadline = 0;
        } else if (deadline == 0) {
            deadline = gk_now() + (shares_cpu(worker) ? 0 : SPIN_TIME);
        } else if (gk_now() > deadline) {
            fall_asleep(worker);
            deadline = 0;
        }
    }
    return NULL;
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct gk_thread_pool *pool = worker->pool;
    for (struct chain *chain = NULL;;) {
        pool->searching++;
        chain = seek(worker, chain);
        pool->searching--;
        if (!chain)
            return NULL;
        wake_idle_workers(pool);
        if (follow(pool, chain))
            chain = NULL;
    }
}

void gk_share_step(struct gk_thread_pool *pool, const struct gkp_op *op, const struct gk_step *step)
{
    struct chain *chain = &pool->chains[op->stream];
    int64_t shares = *(int64_t *)step->arguments[op->arguments.count - 1];
    if (shares < 2 || shares > GKP_MAX_STREAMS) {
        step->kernel.caller(step->kernel.function, step->arguments);
        return;
    }
    chain->step = step;
    chain->argument_count = op->arguments.count;
    chain->unfinished = (int)shares;
    chain->open = (int)shares;
    for (uint32_t i = 0; i < pool->worker_count && pool->searching + 1 < shares; i++)
        wake(&pool->workers[i]);
    take_shares(chain);
    for (double deadline = gk_now() + SPIN_TIME; chain->unfinished > 0; relax())
        if (gk_now() > deadline)
            sched_yield();
}

double gk_run_in_parallel(struct gk_thread_pool *pool, const struct gk_task_list *list,
                          uint32_t from)
{
    uint32_t unfinished = 0;
    pool->list = list;
    for (uint32_t i = 0; i < pool->chain_count; i++) {
        uint32_t position = list->starts[i];
        while (position < from)
            position = list->links[position].next;
        atomic_store_explicit(&pool->chains[i].progress, position, memory_order_relaxed);
        pool->chains[i].work = 0;
        unfinished += position < list->length;
    }
    pool->chains[pool->chain_count].progress = from;
    pool->unfinished = unfinished;
    for (struct chain *chain = pool->chains; chain < pool->chains + pool->chain_count; chain++)
        if (chain->progress < list->length)
            chain->parked = find_blocker(pool, &list->links[chain->progress]);
    serve(&pool->workers[0]);
    double work = 0;
    for (uint32_t i = 0; i < pool->chain_count; i++)
        work += pool->chains[i].work;
    return work;
}

gkrt_status gk_start_threads(gkrt_instance *instance, uint32_t threads,
                             struct gk_thread_pool **made)
{
    uint32_t chains = instance->target->streams.count;
    size_t size = sizeof(struct gk_thread_pool) + (chains + 1) * sizeof(struct chain);
    struct gk_thread_pool *pool = *made = aligned_alloc(_Alignof(struct gk_thread_pool), size);
    if (!pool)
        return GK_OUT_OF_MEMORY();
    memset(pool, 0, size);
    GK_TRY_NEW(&instance->heap, pool->workers, threads);
    pool->instance = instance;
    pool->chain_count = chains;
    pool->worker_count = threads;
    for (uint32_t i = 0; i < chains; i++)
        pool->chains[i].parked = never;
    for (uint32_t i = 0; i < threads; i++) {
        pool->workers[i].pool = pool;
        pool->workers[i].cpu = -1;
        sem_init(&pool->workers[i].wakeup, 0, 0);
    }
    for (; pool->started + 1 < threads; pool->started++) {
        struct worker *worker = &pool->workers[pool->started + 1];
        GK_TRY(gk_start_thread(&worker->thread, serve, worker));
    }
    return GKRT_OK;
}

void gk_stop_threads(struct gk_thread_pool *pool)
{
    pool->stopping = true;
    for (uint32_t i = 1; i <= pool->started; i++)
        wake(&pool->workers[i]);
    for (uint32_t i = 1; i <= pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    for (uint32_t i = 0; i < pool->worker_count; i++)
        sem_destroy(&pool->workers[i].wakeup);
    free(pool);
}
