/* A radix sort from the highest digit down. Each pass spreads the items over about as many buckets,
 * between the least and the greatest of them, and an insertion sort finishes the small buckets. To
 * give indices, an item is a key with its index below it, so ties keep their order.
 *
 * Short rows are instead sorted several at a time, one in each lane of a vector. */
#include <gkc_math.h>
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

/* These two turn element `i` of a row, which lies at `at`, into an item and back. */
#define ITEMS(name, Key, Item, gives_indices)                                                   \
    SHARED_FUNCTION Item load_##name(const void *x, int64_t at, int64_t i, bool downwards,      \
                                     int kind)                                                  \
    {                                                                                           \
        const Item key =                                                                        \
            (Item)key_of(((const Key *)x)[at], sizeof(Key), kind, gives_indices, downwards);    \
        return key << 8 * (sizeof(Item) - sizeof(Key)) | (Item)((gives_indices) ? i : 0);       \
    }                                                                                           \
    SHARED_FUNCTION void store_##name(void *y, int64_t at, Item item, bool downwards, int kind) \
    {                                                                                           \
        if (gives_indices)                                                                      \
            ((int64_t *)y)[at] = (uint32_t)item;                                                \
        else                                                                                    \
            ((Key *)y)[at] = (Key)element_of((Key)item, sizeof(Key), kind, downwards);          \
    }                                                                                           \
    /* `items` has room for two rows. */                                                        \
    static inline void name(void *y, const void *x, int64_t rows, int64_t n, int64_t inner,     \
                            bool downwards, int kind, Item *items)                              \
    {                                                                                           \
        for (int64_t row = 0; row < rows; row++) {                                              \
            const int64_t start = start_of_row(row, n, inner);                                  \
            for (int64_t i = 0; i < n; i++)                                                     \
                items[i] = load_##name(x, start + i * inner, i, downwards, kind);               \
            sort_##Item(items, items + n, (uint32_t)n);                                         \
            for (int64_t i = 0; i < n; i++)                                                     \
                store_##name(y, start + i * inner, items[i], downwards, kind);                  \
        }                                                                                       \
    }
ITEMS(sort_32, uint32_t, uint32_t, false)
ITEMS(sort_64, uint64_t, uint64_t, false)
ITEMS(argsort_32, uint32_t, uint64_t, true)
ITEMS(argsort_64, uint64_t, __uint128_t, true)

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

/* GCC would unroll a loop over the lanes before it tries to vectorise it. */
#define NOT_UNROLLED _Pragma("GCC unroll 1")

/* Batcher's merge exchange, a network for any n: algorithm 5.2.2M in Knuth's third volume. */
#define SORTING_NETWORK(Item)                                                           \
    GK_FOR_EACH_CPU static void exchange_##Item(Item items[][64 / sizeof(Item)], int n, \
                                                int padded)                             \
    {                                                                                   \
        for (int p = padded / 2; p > 0; p /= 2)                                         \
            for (int q = padded, r = 0, d = p; q > p; q /= 2, d = q - p, r = p)         \
                for (int first = r; first + d < n; first += 2 * p)                      \
                    for (int i = first; i < first + p && i + d < n; i++) {              \
                        Item *restrict low = items[i], *restrict high = items[i + d];   \
                        GK_INDEPENDENT                                                  \
                        NOT_UNROLLED                                                    \
                        for (size_t lane = 0; lane < 64 / sizeof(Item); lane++) {       \
                            const Item a = low[lane], b = high[lane];                   \
                            low[lane] = a < b ? a : b;                                  \
                            high[lane] = a < b ? b : a;                                 \
                        }                                                               \
                    }                                                                   \
    }
SORTING_NETWORK(uint32_t)
SORTING_NETWORK(uint64_t)

/* A last, partial set of rows repeats one of them. */
#define SORT_ROWS(name, bits, Item)                                                                \
    void name##_rows_##bits(void *y, const void *x, int64_t outer, int64_t n, int64_t inner,       \
                            bool downwards, int kind, int padded)                                  \
    {                                                                                              \
        enum { LANES = 64 / sizeof(Item) };                                                        \
        _Alignas(64) Item items[SHORT_ROW][LANES];                                                 \
        const int64_t rows = outer * inner;                                                        \
        if (rows < LANES / 2) {                                                                    \
            name##_##bits(y, x, rows, n, inner, downwards, kind, (Item *)items);                   \
            return;                                                                                \
        }                                                                                          \
        for (int64_t first = 0, starts[LANES]; first < rows; first += LANES) {                     \
            for (int lane = 0; lane < LANES; lane++) {                                             \
                starts[lane] = start_of_row(first + lane < rows ? first + lane : first, n, inner); \
                for (int64_t i = 0; i < n; i++)                                                    \
                    items[i][lane] =                                                               \
                        load_##name##_##bits(x, starts[lane] + i * inner, i, downwards, kind);     \
            }                                                                                      \
            exchange_##Item(items, (int)n, padded);                                                \
            for (int lane = 0; lane < LANES; lane++)                                               \
                for (int64_t i = 0; i < n; i++)                                                    \
                    store_##name##_##bits(y, starts[lane] + i * inner, items[i][lane], downwards,  \
                                          kind);                                                   \
        }                                                                                          \
    }
SORT_ROWS(sort, 32, uint32_t)
SORT_ROWS(sort, 64, uint64_t)
SORT_ROWS(argsort, 32, uint64_t)

/* No vector has lanes of 128 bits. */
void argsort_rows_64(void *y, const void *x, int64_t outer, int64_t n, int64_t inner,
                     bool downwards, int kind, int padded)
{
    __uint128_t items[2 * SHORT_ROW];
    (void)padded;
    argsort_64(y, x, outer * inner, n, inner, downwards, kind, items);
}

/* Several searches take their steps together, so that none waits for its own loads. */
#define SEARCH_SORTED(name, T)                                                                \
    void search_sorted_##name(int64_t *y, const T *sorted, const T *x, bool right, int64_t n, \
                              int64_t count)                                                  \
    {                                                                                         \
        enum { AT_ONCE = 64 };                                                                \
        for (int64_t first = 0; first < count; first += AT_ONCE) {                            \
            const int64_t end = first + AT_ONCE < count ? first + AT_ONCE : count;            \
            for (int64_t i = first; i < end; i++)                                             \
                y[i] = 0;                                                                     \
            for (int64_t left = n; left > 0; left /= 2)                                       \
                for (int64_t i = first; i < end; i++)                                         \
                    y[i] += SEARCH_STEP(sorted[y[i] + left / 2], x[i], right, left);          \
        }                                                                                     \
    }
SEARCH_SORTED(i32, int32_t)
SEARCH_SORTED(u32, uint32_t)
SEARCH_SORTED(f32, float)
SEARCH_SORTED(i64, int64_t)
SEARCH_SORTED(u64, uint64_t)
SEARCH_SORTED(f64, double)

#endif
