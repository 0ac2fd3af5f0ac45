/* Keeps the memory of destroyed instances for later ones, since the driver's own allocating and
 * freeing is slow and may wait for the device. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime/device/backend.h"

enum { MOST_GPUS = 64 };

struct block {
    struct block *older;
    struct gk_device_context context; /* keeps its context alive */
    const struct gk_backend *allocator;
    struct gk_memory memory;
};

static struct pool {
    struct block *newest;
    gkrt_pool_info info; /* all zeros until its first use */
} pools[MOST_GPUS + 1];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A child cannot give a GPU's memory, or pinned memory, back to the driver. */
static void forget_cached(void)
{
    pthread_mutex_init(&lock, NULL);
    for (struct pool *pool = pools; pool <= pools + MOST_GPUS; pool++) {
        pool->newest = NULL;
        pool->info.cached_bytes = 0;
    }
}
GK_AT_FORK(NULL, NULL, forget_cached)

static struct pool *lock_pool(int device)
{
    struct pool *pool = &pools[(device + 1) % (MOST_GPUS + 1)];
    pthread_mutex_lock(&lock);
    if (!pool->info.size)
        pool->info = (gkrt_pool_info){sizeof pool->info, .limit_bytes = (size_t)1 << 30};
    return pool;
}

static int owner_of(const struct gk_device_context *context)
{
    return context->backend->pinned ? context->device : GKRT_DEVICE_HOST;
}

static void trim(int device, size_t keep)
{
    struct pool *pool = lock_pool(device);
    struct block **link = &pool->newest;
    size_t kept = 0;
    keep = keep < pool->info.limit_bytes ? keep : pool->info.limit_bytes;
    for (; *link && (*link)->memory.allocated <= keep - kept; link = &(*link)->older)
        kept += (*link)->memory.allocated;
    struct block *block = *link;
    *link = NULL;
    pool->info.cached_bytes = kept;
    pthread_mutex_unlock(&lock);
    for (struct block *older; block; block = older) {
        older = block->older;
        GK_CLEAN_UP_IN(&block->context, gk_release(block->allocator, &block->memory));
        gk_close_context(&block->context);
        free(block);
    }
}

/* The lock is held. Takes a block that is at most an eighth larger than needed. */
static struct block *take_block(struct pool *pool, const struct gk_device_context *context,
                                uint64_t bytes, uint64_t alignment)
{
    for (struct block **link = &pool->newest, *block; (block = *link); link = &block->older) {
        const struct gk_memory *m = &block->memory;
        size_t room = m->allocated - (size_t)(m->start - (char *)m->allocation);
        if (block->allocator != context->backend || block->context.native != context->native ||
            (uintptr_t)m->start % alignment || room < bytes || room - bytes > bytes / 8)
            continue;
        *link = block->older;
        pool->info.cached_bytes -= m->allocated;
        return block;
    }
    return NULL;
}

gkrt_status gk_pool_allocate(const struct gk_device_context *context, uint64_t bytes,
                             uint64_t alignment, struct gk_memory *memory)
{
    *memory = (struct gk_memory){0};
    if (bytes == 0)
        return GKRT_OK;
    struct pool *pool = lock_pool(owner_of(context));
    struct block *block = take_block(pool, context, bytes, alignment);
    bool has_cached = pool->newest;
    ++*(block ? &pool->info.hits : &pool->info.misses);
    pthread_mutex_unlock(&lock);
    if (block) {
        *memory = block->memory;
        memory->is_zeros = false;
        gk_close_context(&block->context);
        free(block);
    }
    while (!memory->allocation) {
        gkrt_status status =
            GK_IN(context, gk_allocate(context->backend, bytes, alignment, memory));
        if (status != GKRT_OK && (status != GKRT_NO_MEMORY || !has_cached))
            return status;
        if (status != GKRT_OK)
            trim(owner_of(context), 0);
        has_cached = false;
    }
    gkrt_pool_info *info = &lock_pool(owner_of(context))->info;
    info->used_bytes += memory->allocated;
    info->peak_bytes = info->used_bytes > info->peak_bytes ? info->used_bytes : info->peak_bytes;
    pthread_mutex_unlock(&lock);
    return GKRT_OK;
}

/* The caller may destroy its own context at any time, so memory from one is not cached. */
void gk_pool_release(const struct gk_device_context *context, struct gk_memory *memory)
{
    if (!memory->allocation)
        return;
    struct pool *pool = lock_pool(owner_of(context));
    bool fits = memory->allocated <= pool->info.limit_bytes;
    pool->info.used_bytes -= memory->allocated;
    pthread_mutex_unlock(&lock);
    struct gk_message earlier = gk_keep_error();
    struct block *block =
        fits && (context->retained || !context->native) ? malloc(sizeof *block) : NULL;
    if (!block || gk_open_context(context->device, NULL, &block->context) != GKRT_OK) {
        gk_restore_error(&earlier);
        GK_CLEAN_UP_IN(context, gk_release(context->backend, memory));
        free(block);
        return;
    }
    pthread_mutex_lock(&lock);
    *block = (struct block){pool->newest, block->context, context->backend, *memory};
    pool->newest = block;
    pool->info.cached_bytes += memory->allocated;
    pthread_mutex_unlock(&lock);
    *memory = (struct gk_memory){0};
    trim(owner_of(context), SIZE_MAX);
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
