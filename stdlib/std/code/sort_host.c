/* A radix sort from the highest digit down. Each pass spreads the items over about as many buckets,
 * between the least and the greatest of them, and an insertion sort finishes the small buckets. To
 * give indices, an item is a key with its index below it, so ties keep their order. */
#include <gkrt_call.h>
#include <string.h>

#include "sort_keys.h"

enum { FEW_ITEMS = 20, MOST_DIGIT_BITS = 11, SHORT_ROW = 2048 };

static inline int count_bits(__uint128_t x)
{
    return x >> 64 ? 128 - __builtin_clzll((uint64_t)(x >> 64))
                   : 64 - __builtin_clzll((uint64_t)x | 1);
}

#define RADIX_SORT(Item)                                                                         \
    static inline void insert_##Item(Item *to, const Item *from, uint32_t n)                     \
    {                                                                                            \
        for (uint32_t i = 0; i < n; i++) {                                                       \
            const Item item = from[i];                                                           \
            uint32_t at = i;                                                                     \
            for (; at > 0 && to[at - 1] > item; at--)                                            \
                to[at] = to[at - 1];                                                             \
            to[at] = item;                                                                       \
        }                                                                                        \
    }                                                                                            \
    static inline void sort_##Item(Item *items, Item *spare, uint32_t n)                         \
    {                                                                                            \
        if (n <= FEW_ITEMS) {                                                                    \
            insert_##Item(items, items, n);                                                      \
            return;                                                                              \
        }                                                                                        \
        Item least = items[0], greatest = items[0];                                              \
        unsigned descents = 0;                                                                   \
        for (uint32_t i = 1; i < n; i++) {                                                       \
            least = items[i] < least ? items[i] : least;                                         \
            greatest = items[i] > greatest ? items[i] : greatest;                                \
            descents += items[i] < items[i - 1];                                                 \
        }                                                                                        \
        if (descents == 0)                                                                       \
            return;                                                                              \
        const int bits = n >> (MOST_DIGIT_BITS - 1) ? MOST_DIGIT_BITS : count_bits(n) + 1;       \
        const int width = count_bits(greatest - least), shift = width > bits ? width - bits : 0; \
        const uint32_t buckets = (uint32_t)((greatest - least) >> shift) + 1;                    \
        uint32_t ends[1 << MOST_DIGIT_BITS];                                                     \
        memset(ends, 0, buckets * sizeof *ends);                                                 \
        for (uint32_t i = 0; i < n; i++)                                                         \
            ends[(uint32_t)((items[i] - least) >> shift)]++;                                     \
        for (uint32_t k = 0, start = 0; k < buckets; k++) {                                      \
            start += ends[k];                                                                    \
            ends[k] = start - ends[k];                                                           \
        }                                                                                        \
        for (uint32_t i = 0; i < n; i++)                                                         \
            spare[ends[(uint32_t)((items[i] - least) >> shift)]++] = items[i];                   \
        for (uint32_t k = 0, start = 0; k < buckets; start = ends[k++])                          \
            if (ends[k] - start > FEW_ITEMS)                                                     \
                sort_##Item(spare + start, items + start, ends[k] - start);                      \
        insert_##Item(items, spare, n);                                                          \
    }
RADIX_SORT(uint32_t)
RADIX_SORT(uint64_t)
RADIX_SORT(__uint128_t)

/* `items` has room for two rows. */
#define SORT_AXIS(name, Key, Item, gives_indices)                                           \
    static inline void name(void *y, const void *x, int64_t rows, int64_t n, int64_t inner, \
                            bool downwards, int kind, Item *items)                          \
    {                                                                                       \
        const int index_bits = 8 * (sizeof(Item) - sizeof(Key));                            \
        for (int64_t row = 0; row < rows; row++) {                                          \
            const int64_t start = start_of_row(row, n, inner);                              \
            for (int64_t i = 0; i < n; i++) {                                               \
                const Key bits = ((const Key *)x)[start + i * inner];                       \
                items[i] = (Item)key_of(bits, sizeof bits, kind, gives_indices, downwards)  \
                               << index_bits |                                              \
                           (Item)((gives_indices) ? i : 0);                                 \
            }                                                                               \
            sort_##Item(items, items + n, (uint32_t)n);                                     \
            for (int64_t i = 0; i < n; i++)                                                 \
                if (gives_indices)                                                          \
                    ((int64_t *)y)[start + i * inner] = (uint32_t)items[i];                 \
                else                                                                        \
                    ((Key *)y)[start + i * inner] =                                         \
                        (Key)bits_of((Key)items[i], sizeof(Key), kind, downwards);          \
        }                                                                                   \
    }
SORT_AXIS(sort_32, uint32_t, uint32_t, false)
SORT_AXIS(sort_64, uint64_t, uint64_t, false)
SORT_AXIS(argsort_32, uint32_t, uint64_t, true)
SORT_AXIS(argsort_64, uint64_t, __uint128_t, true)

#ifdef KEY_BYTES

int sort_long(gkrt_call *call, void *y, const void *x, int64_t outer, int64_t n, int64_t inner,
              bool downwards, int kind)
{
    if (!call->workspace)
        call->workspace_bytes = (size_t)n * 2 * KEY_BYTES * (1 + GIVES_INDICES);
    else if (KEY_BYTES == 4 && GIVES_INDICES)
        argsort_32(y, x, outer * inner, n, inner, downwards, kind, call->workspace);
    else if (KEY_BYTES == 4)
        sort_32(y, x, outer * inner, n, inner, downwards, kind, call->workspace);
    else if (GIVES_INDICES)
        argsort_64(y, x, outer * inner, n, inner, downwards, kind, call->workspace);
    else
        sort_64(y, x, outer * inner, n, inner, downwards, kind, call->workspace);
    return 0;
}

#else

#define SORT_ROWS(name, bits, Item)                                                          \
    void name##_rows_##bits(void *y, const void *x, int64_t outer, int64_t n, int64_t inner, \
                            bool downwards, int kind, int padded)                            \
    {                                                                                        \
        Item items[2 * SHORT_ROW];                                                           \
        (void)padded;                                                                        \
        name##_##bits(y, x, outer *inner, n, inner, downwards, kind, items);                 \
    }
SORT_ROWS(sort, 32, uint32_t)
SORT_ROWS(sort, 64, uint64_t)
SORT_ROWS(argsort, 32, uint64_t)
SORT_ROWS(argsort, 64, __uint128_t)

#define SEARCH_SORTED(name, T)                                                                \
    void search_sorted_##name(int64_t *y, const T *sorted, const T *x, bool right, int64_t n, \
                              int64_t count)                                                  \
    {                                                                                         \
        for (int64_t i = 0, found; i < count; y[i++] = found)                                 \
            SEARCH(T, found, sorted, n, x[i], right);                                         \
    }
SEARCH_SORTED(i32, int32_t)
SEARCH_SORTED(u32, uint32_t)
SEARCH_SORTED(f32, float)
SEARCH_SORTED(i64, int64_t)
SEARCH_SORTED(u64, uint64_t)
SEARCH_SORTED(f64, double)

#endif
