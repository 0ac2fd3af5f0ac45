#include "compiler/base/sort.h"

static void insertion_sort(struct keyed *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed entry = entries[i];
        size_t k = i;
        for (; k > 0 && entries[k - 1].key > entry.key; k--)
            entries[k] = entries[k - 1];
        entries[k] = entry;
    }
}

/* A merge sort that does little on input that is nearly in order, as most here is. */
static void merge_sort(struct keyed *entries, size_t count, struct keyed *spare)
{
    if (count <= 16) {
        insertion_sort(entries, count);
        return;
    }
    size_t half = count / 2, left = 0, right = half, out = 0;
    merge_sort(entries, half, spare);
    merge_sort(entries + half, count - half, spare);
    if (entries[half - 1].key <= entries[half].key)
        return;
    memcpy(spare, entries, half * sizeof *entries);
    while (left < half)
        entries[out++] = right < count && entries[right].key < spare[left].key ? entries[right++]
                                                                               : spare[left++];
}

void sort_keyed(struct keyed *entries, size_t count)
{
    struct keyed small[128];
    struct keyed *spare = count / 2 <= COUNT_OF(small) ? small : NEW_ARRAY(struct keyed, count / 2);
    merge_sort(entries, count, spare);
    if (spare != small)
        free(spare);
}

static int compare_keyed(const void *left, const void *right)
{
    uint64_t a = ((const struct keyed *)left)->key, b = ((const struct keyed *)right)->key;
    return (a > b) - (a < b);
}

uint32_t find_keyed(const struct keyed *entries, size_t count, uint64_t key)
{
    const struct keyed *found =
        bsearch(&(struct keyed){.key = key}, entries, count, sizeof *entries, compare_keyed);
    return found ? found->item : NONE;
}

void sort_by_key(uint32_t *items, size_t count, const uint64_t *key)
{
    struct keyed *entries = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        entries[i] = (struct keyed){key[items[i]], items[i]};
    sort_keyed(entries, count);
    for (size_t i = 0; i < count; i++)
        items[i] = entries[i].item;
    free(entries);
}

size_t sort_distinct(uint64_t *values, size_t count)
{
    struct keyed *entries = NEW_ARRAY(struct keyed, count);
    for (size_t i = 0; i < count; i++)
        entries[i].key = values[i];
    sort_keyed(entries, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || entries[i].key != values[kept - 1])
            values[kept++] = entries[i].key;
    free(entries);
    return kept;
}

size_t count_below(const uint64_t *values, size_t count, uint64_t value)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        bool below = values[low + half] < value;
        low += below ? half + 1 : 0;
        count = below ? count - half - 1 : half;
    }
    return low;
}

static bool comes_first(struct keyed a, struct keyed b)
{
    return a.key < b.key || (a.key == b.key && a.item < b.item);
}

void heap_push(heap *h, uint64_t key, uint32_t item)
{
    struct keyed entry = {key, item};
    RESERVE(*h, 1);
    size_t i = h->count++;
    for (; i > 0 && comes_first(entry, h->items[(i - 1) / 2]); i = (i - 1) / 2)
        h->items[i] = h->items[(i - 1) / 2];
    h->items[i] = entry;
}

struct keyed heap_pop(heap *h)
{
    struct keyed first = h->items[0], last = h->items[--h->count];
    size_t i = 0;
    for (size_t child = 1; child < h->count; i = child, child = 2 * i + 1) {
        child += child + 1 < h->count && comes_first(h->items[child + 1], h->items[child]);
        if (!comes_first(h->items[child], last))
            break;
        h->items[i] = h->items[child];
    }
    h->items[i] = last;
    return first;
}

void number_set_init(struct number_set *set, uint32_t limit)
{
    *set = (struct number_set){0};
    do {
        limit /= 64;
        set->words[set->levels++] = NEW_ARRAY(uint64_t, (size_t)limit + 1);
    } while (limit > 0);
}

void number_set_free(struct number_set *set)
{
    for (int level = 0; level < set->levels; level++)
        free(set->words[level]);
}

void number_set_add(struct number_set *set, uint32_t number)
{
    for (int level = 0; level < set->levels; level++, number /= 64)
        set->words[level][number / 64] |= UINT64_C(1) << number % 64;
}

void number_set_remove(struct number_set *set, uint32_t number)
{
    for (int level = 0; level < set->levels; level++, number /= 64)
        if ((set->words[level][number / 64] &= ~(UINT64_C(1) << number % 64)))
            return;
}

static uint32_t neighbour(const struct number_set *set, uint32_t number, bool after)
{
    for (int level = 0; level < set->levels; level++, number /= 64) {
        uint64_t own = UINT64_C(1) << number % 64;
        uint64_t word = set->words[level][number / 64] & (after ? ~(own | (own - 1)) : own - 1);
        if (!word)
            continue;
        for (number /= 64;; word = set->words[--level][number]) {
            number = 64 * number +
                     (uint32_t)(after ? __builtin_ctzll(word) : 63 - __builtin_clzll(word));
            if (level == 0)
                return number;
        }
    }
    return UINT32_MAX;
}

uint32_t number_set_after(const struct number_set *set, uint32_t number)
{
    return neighbour(set, number, true);
}

uint32_t number_set_before(const struct number_set *set, uint32_t number)
{
    return neighbour(set, number, false);
}
