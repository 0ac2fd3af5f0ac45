/* Keeps the memory of destroyed instances for later ones, since the driver's own allocating and
 * freeing is slow and may wait for the device. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime/device/backend.h"

enum { MOST_GPUS = 64 };

struct spare {
    struct spare *older;
    struct gk_site site; /* keeps its context alive */
    const struct gk_backend *allocator;
    struct gk_memory memory;
};

static struct pool {
    struct spare *newest;
    gkrt_pool_info info; /* all zeros until its first use */
} pools[MOST_GPUS + 1];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A child cannot give a GPU's memory, or pinned memory, back to the driver. */
static void forget_spares(void)
{
    pthread_mutex_init(&lock, NULL);
    for (struct pool *pool = pools; pool <= pools + MOST_GPUS; pool++) {
        pool->newest = NULL;
        pool->info.cached_bytes = 0;
    }
}
GK_AT_FORK(NULL, NULL, forget_spares)

static struct pool *lock_pool(int device)
{
    struct pool *pool = &pools[(device + 1) % (MOST_GPUS + 1)];
    pthread_mutex_lock(&lock);
    if (!pool->info.size)
        pool->info = (gkrt_pool_info){sizeof pool->info, .limit_bytes = (size_t)1 << 30};
    return pool;
}

static int owner_of(const struct gk_site *site)
{
    return site->backend->pinned ? site->device : GKRT_DEVICE_HOST;
}

static void trim(int device, size_t keep)
{
    struct pool *pool = lock_pool(device);
    struct spare **link = &pool->newest;
    size_t kept = 0;
    keep = keep < pool->info.limit_bytes ? keep : pool->info.limit_bytes;
    for (; *link && (*link)->memory.allocated <= keep - kept; link = &(*link)->older)
        kept += (*link)->memory.allocated;
    struct spare *spare = *link;
    *link = NULL;
    pool->info.cached_bytes = kept;
    pthread_mutex_unlock(&lock);
    for (struct spare *older; spare; spare = older) {
        older = spare->older;
        GK_CLEAN_UP_AT(&spare->site, gk_release(spare->allocator, &spare->memory));
        gk_close_site(&spare->site);
        free(spare);
    }
}

/* The lock is held. It wastes at most an eighth. */
static struct spare *take_spare(struct pool *pool, const struct gk_site *site, uint64_t bytes,
                                uint64_t alignment)
{
    for (struct spare **link = &pool->newest, *spare; (spare = *link); link = &spare->older) {
        const struct gk_memory *m = &spare->memory;
        size_t room = m->allocated - (size_t)(m->start - (char *)m->allocation);
        if (spare->allocator != site->backend || spare->site.context != site->context ||
            (uintptr_t)m->start % alignment || room < bytes || room - bytes > bytes / 8)
            continue;
        *link = spare->older;
        pool->info.cached_bytes -= m->allocated;
        return spare;
    }
    return NULL;
}

gkrt_status gk_take_memory(const struct gk_site *site, uint64_t bytes, uint64_t alignment,
                           struct gk_memory *memory)
{
    *memory = (struct gk_memory){0};
    if (bytes == 0)
        return GKRT_OK;
    struct pool *pool = lock_pool(owner_of(site));
    struct spare *spare = take_spare(pool, site, bytes, alignment);
    bool has_spares = pool->newest;
    ++*(spare ? &pool->info.hits : &pool->info.misses);
    pthread_mutex_unlock(&lock);
    if (spare) {
        *memory = spare->memory;
        memory->is_zeros = false;
        gk_close_site(&spare->site);
        free(spare);
    }
    while (!memory->allocation) {
        gkrt_status status = GK_AT(site, gk_allocate(site->backend, bytes, alignment, memory));
        if (status != GKRT_OK && (status != GKRT_NO_MEMORY || !has_spares))
            return status;
        if (status != GKRT_OK)
            trim(owner_of(site), 0);
        has_spares = false;
    }
    gkrt_pool_info *info = &lock_pool(owner_of(site))->info;
    info->used_bytes += memory->allocated;
    info->peak_bytes = info->used_bytes > info->peak_bytes ? info->used_bytes : info->peak_bytes;
    pthread_mutex_unlock(&lock);
    return GKRT_OK;
}

/* A context of the caller's may be gone at any time, so its memory is not kept. */
void gk_give_back(const struct gk_site *site, struct gk_memory *memory)
{
    if (!memory->allocation)
        return;
    struct pool *pool = lock_pool(owner_of(site));
    bool fits = memory->allocated <= pool->info.limit_bytes;
    pool->info.used_bytes -= memory->allocated;
    pthread_mutex_unlock(&lock);
    struct gk_message earlier = gk_keep_error();
    struct spare *spare = fits && (site->retained || !site->context) ? malloc(sizeof *spare) : NULL;
    if (!spare || gk_open_site(site->device, NULL, &spare->site) != GKRT_OK) {
        gk_restore_error(&earlier);
        GK_CLEAN_UP_AT(site, gk_release(site->backend, memory));
        free(spare);
        return;
    }
    pthread_mutex_lock(&lock);
    *spare = (struct spare){pool->newest, spare->site, site->backend, *memory};
    pool->newest = spare;
    pool->info.cached_bytes += memory->allocated;
    pthread_mutex_unlock(&lock);
    *memory = (struct gk_memory){0};
    trim(owner_of(site), SIZE_MAX);
}

gkrt_status gkrt_pool_describe(int device, gkrt_pool_info *info)
{
    GK_NEED_ROOM(info);
    GK_TRY(gk_resolve_device(&device, &(const struct gk_backend *){0}));
    *info = lock_pool(device)->info;
    pthread_mutex_unlock(&lock);
    return GKRT_OK;
}

gkrt_status gkrt_pool_trim(int device, size_t keep)
{
    GK_TRY(gk_resolve_device(&device, &(const struct gk_backend *){0}));
    trim(device, keep);
    return GKRT_OK;
}

gkrt_status gkrt_pool_set_limit(int device, size_t limit)
{
    GK_TRY(gk_resolve_device(&device, &(const struct gk_backend *){0}));
    lock_pool(device)->info.limit_bytes = limit;
    pthread_mutex_unlock(&lock);
    trim(device, limit);
    return GKRT_OK;
}
