/* Memory for the parser and the compiler. Running out of it ends the program with a message. */
#ifndef GKC_ALLOC_H
#define GKC_ALLOC_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

_Noreturn void out_of_memory(void);
/* A running count of the memory in pools' small items and in long vectors. It is the same with any
 * allocator, leaves out single large items such as a file, and is never 0. */
uint64_t bytes_taken(void);
/* Zeroed, and never NULL. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
#define NEW_ARRAY(type, count) ((type *)allocate(count, sizeof(type)))

/* A growing array; zero it to start, and free its items to end. */
#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

void *grow(void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

#define RESERVE(vector, more)                                                           \
    ((vector).items && (vector).count + (more) <= (vector).capacity                     \
         ? (void)0                                                                      \
         : (void)((vector).items =                                                      \
                      grow((vector).items, &(vector).capacity, (vector).count + (more), \
                           sizeof(__typeof__(*(vector).items)))))
/* The value must not itself change the vector. */
#define PUSH(vector, ...)                               \
    do {                                                \
        RESERVE(vector, 1);                             \
        (vector).items[(vector).count] = (__VA_ARGS__); \
        (vector).count++;                               \
    } while (0)
#define APPEND(vector, values, length)                               \
    do {                                                             \
        size_t appended_ = (length);                                 \
        RESERVE(vector, appended_);                                  \
        if (appended_)                                               \
            memcpy((vector).items + (vector).count, values,          \
                   appended_ * sizeof(__typeof__(*(vector).items))); \
        (vector).count += appended_;                                 \
    } while (0)
/* `item` points at each in turn. The vector must not grow meanwhile. */
#define EACH(item, vector)                                   \
    for (__typeof__(&*(vector).items) item = (vector).items; \
         item && item < (vector).items + (vector).count; item++)

#define NONE UINT32_MAX /* no index */
typedef VECTOR(uint32_t) index_list;
typedef VECTOR(const char *) string_list;

/* Consecutive items of a table. */
struct span {
    uint32_t first, count;
};

/* An arena for many small things with one lifetime. Zero it to start. */
struct pool {
    struct pool_chunk *chunk;
    size_t used;
};

void *pool_allocate(struct pool *pool, size_t count, size_t size) __attribute__((returns_nonnull));
#define POOL_NEW(pool, type) ((type *)pool_allocate(pool, 1, sizeof(type)))
#define POOL_ARRAY(pool, type, count) ((type *)pool_allocate(pool, count, sizeof(type)))
/* A new item with a value: POOL_INIT(pool, struct point, {1, 2}), or POOL_INIT(pool, T, *old). */
#define POOL_INIT(pool, type, ...) \
    ((type *)memcpy(POOL_NEW(pool, type), (type[]){__VA_ARGS__}, sizeof(type)))
/* The copy is followed by a NUL. */
char *pool_copy(struct pool *pool, const void *bytes, size_t size);
/* These are for a vector whose items are always in a pool, and so are not freed. */
void *pool_grow(struct pool *pool, void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));
#define POOL_RESERVE(pool, vector, more)                                                           \
    ((vector).items = pool_grow(pool, (vector).items, &(vector).capacity, (vector).count + (more), \
                                sizeof(__typeof__(*(vector).items))))
#define POOL_PUSH(pool, vector, ...)                    \
    do {                                                \
        POOL_RESERVE(pool, vector, 1);                  \
        (vector).items[(vector).count] = (__VA_ARGS__); \
        (vector).count++;                               \
    } while (0)
#define POOL_APPEND(pool, vector, values, length) \
    do {                                          \
        POOL_RESERVE(pool, vector, length);       \
        APPEND(vector, values, length);           \
    } while (0)
char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);
char *pool_format_list(struct pool *pool, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void pool_free(struct pool *pool);

#endif
