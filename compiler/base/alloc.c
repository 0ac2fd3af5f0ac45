#include "compiler/base/alloc.h"

#include <stdio.h>

#ifdef GK_FUZZING /* each item gets a chunk, whose end the sanitizer guards */
enum { CHUNK_SIZE = 1 };
#else
enum { CHUNK_SIZE = 64 << 10 };
#endif
enum { LONG_VECTOR_BYTES = 64 << 10 };

struct pool_chunk {
    struct pool_chunk *previous;
    size_t size;
    max_align_t bytes[];
};

static _Thread_local uint64_t taken = 1;

uint64_t bytes_taken(void)
{
    return taken;
}

void out_of_memory(void)
{
    fputs("gkc: error: out of memory\n", stderr);
    exit(1);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        out_of_memory();
    return memory;
}

void *grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t before = *capacity;
    *capacity = MAX(needed, 2 * before + 8);
    taken += before * size > LONG_VECTOR_BYTES ? (*capacity - before) * size : 0;
    void *grown = reallocarray(items, *capacity, size);
    if (!grown)
        out_of_memory();
    return grown;
}

void *pool_allocate(struct pool *pool, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        out_of_memory();
    bytes = (bytes + _Alignof(max_align_t) - 1) / _Alignof(max_align_t) * _Alignof(max_align_t);
    if (!pool->chunk || bytes > pool->chunk->size - pool->used) {
        struct pool_chunk *chunk = allocate(1, sizeof *chunk + MAX(bytes, CHUNK_SIZE));
        taken += bytes <= CHUNK_SIZE ? CHUNK_SIZE : 0;
        chunk->previous = pool->chunk;
        chunk->size = MAX(bytes, CHUNK_SIZE);
        *pool = (struct pool){chunk, 0};
    }
    pool->used += bytes;
    return (char *)pool->chunk->bytes + pool->used - bytes;
}

void *pool_grow(struct pool *pool, void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t before = *capacity;
    if (items && needed <= before)
        return items;
    *capacity = MAX(needed, 2 * before);
    void *grown = pool_allocate(pool, *capacity, size);
    return items ? memcpy(grown, items, before * size) : grown;
}

char *pool_copy(struct pool *pool, const void *bytes, size_t size)
{
    char *copy = pool_allocate(pool, size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *pool_format_list(struct pool *pool, const char *format, va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        out_of_memory();
    char *copy = pool_copy(pool, text, (size_t)length);
    free(text);
    return copy;
}

char *pool_format(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = pool_format_list(pool, format, arguments);
    va_end(arguments);
    return text;
}

void pool_free(struct pool *pool)
{
    while (pool->chunk) {
        struct pool_chunk *previous = pool->chunk->previous;
        taken -= pool->chunk->size == CHUNK_SIZE ? CHUNK_SIZE : 0;
        free(pool->chunk);
        pool->chunk = previous;
    }
}
