/* Packings, against brute force and against cases that are cut from a full rectangle. */
#include "compiler/schedule/pack.h"
#include "tests/support/harness.h"

enum { MOST_ITEMS = 400 };

struct box {
    uint64_t from, to, size;
    uint32_t alignment;
};

struct packing {
    struct box boxes[MOST_ITEMS];
    uint32_t count;
    struct lifetimes lifetimes;
};

/* Each box is the one temporary of an op that runs for its lifetime. */
static void pose(struct packing *k)
{
    uint32_t identity[MOST_ITEMS + 1], alignment[MOST_ITEMS], overwrites[MOST_ITEMS];
    uint64_t duration[MOST_ITEMS], size[MOST_ITEMS];
    struct csr rows = {identity, identity};
    struct problem p = {k->count,
                        k->count,
                        .source_order = identity,
                        .duration = duration,
                        .temp_count = k->count,
                        .size = size,
                        .alignment = alignment,
                        .uses = rows,
                        .users = rows,
                        .overwrites = overwrites};
    struct timing timing = new_timing(&p);
    for (uint32_t i = 0; i < k->count; i++) {
        identity[i] = i;
        timing.start[i] = k->boxes[i].from;
        duration[i] = k->boxes[i].to - k->boxes[i].from;
        size[i] = k->boxes[i].size;
        alignment[i] = k->boxes[i].alignment;
        overwrites[i] = NONE;
    }
    identity[k->count] = k->count;
    order_by_start(&p, &timing);
    find_lifetimes(&p, &timing, &k->lifetimes);
    timing_free(&timing);
}

static bool meet(const struct box *a, const struct box *b)
{
    return a->from < b->to && b->from < a->to;
}

static uint64_t checked_size(const struct packing *k, const uint64_t *by_item)
{
    uint64_t size = 0;
    bool sound = true;
    for (uint32_t i = 0; i < k->count; i++) {
        uint64_t at = by_item[k->lifetimes.item_of[i]];
        sound &= at % k->boxes[i].alignment == 0;
        for (uint32_t j = 0; j < i; j++) {
            uint64_t other = by_item[k->lifetimes.item_of[j]];
            sound &= !meet(&k->boxes[i], &k->boxes[j]) || at >= other + k->boxes[j].size ||
                     other >= at + k->boxes[i].size;
        }
        size = MAX(size, at + k->boxes[i].size);
    }
    ck_assert(sound);
    return size;
}

/* Drops the boxes from above in every order. */
static void drop_all(const struct packing *k, uint32_t dropped, uint64_t *top, uint64_t size,
                     uint64_t *best)
{
    if (dropped == (1U << k->count) - 1)
        *best = size;
    for (uint32_t i = 0; i < k->count && size < *best; i++) {
        if (dropped >> i & 1)
            continue;
        uint64_t at = 0;
        for (uint32_t j = 0; j < k->count; j++)
            at = (dropped >> j & 1) && meet(&k->boxes[i], &k->boxes[j]) ? MAX(at, top[j]) : at;
        while (at % k->boxes[i].alignment)
            at++;
        top[i] = at + k->boxes[i].size;
        if (top[i] < *best)
            drop_all(k, dropped | 1U << i, top, MAX(size, top[i]), best);
    }
}

START_TEST(small_packings_are_optimal)
{
    struct search search = {.effort = DEFAULT_EFFORT};
    unsigned above_peak = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        uint64_t random = seed + 1000 * (uint64_t)_i, offset[MOST_ITEMS], top[MOST_ITEMS] = {0},
                 best = UNLIMITED;
        struct packing k = {.count = 2 + random_below(&random, 7)};
        for (uint32_t i = 0; i < k.count; i++) {
            uint64_t from = random_below(&random, 5), to = from + 1 + random_below(&random, 3);
            uint64_t size = 1 + random_below(&random, 6);
            k.boxes[i] =
                (struct box){from, to, size, seed % 2 ? 1U << random_below(&random, 3) : 1};
        }
        pose(&k);
        drop_all(&k, 0, top, 0, &best);
        ck_assert_uint_le(k.lifetimes.peak, best);
        above_peak += best > k.lifetimes.peak;

        struct budget budget = new_budget(&search, "", 1000000000);
        ck_assert_uint_eq(pack_items(&k.lifetimes, (struct packing_goal){0, true}, &budget, offset),
                          best);
        ck_assert_uint_eq(checked_size(&k, offset), best);
        struct pool pool = {0};
        struct exact_fit *exact = new_exact_fit(&pool, &k.lifetimes);
        ck_assert_int_eq(search_for_fit(exact, best - 1, &budget, offset), CANNOT_FIT);
        ck_assert_int_eq(search_for_fit(exact, best, &budget, offset), FITS);
        ck_assert_uint_eq(checked_size(&k, offset), best);
        pool_free(&pool);
        lifetimes_free(&k.lifetimes);
    }
    ck_assert_msg(above_peak > 10, "the cases are too easy: %u need more than their peak",
                  above_peak);
}
END_TEST

START_TEST(a_rectangle_that_was_cut_up_is_put_together)
{
    enum { HEIGHT = 4096 };
    struct packing k = {.boxes = {{0, 1000, HEIGHT, 1}}, .count = 1};
    for (uint64_t random = (uint64_t)_i; k.count < 60;) {
        struct box *box = &k.boxes[random_below(&random, k.count)], rest = *box;
        bool in_time = random_below(&random, 2);
        uint64_t extent = in_time ? box->to - box->from : box->size;
        if (extent < 2)
            continue;
        uint64_t cut = 1 + random_below(&random, (uint32_t)extent - 1);
        if (in_time)
            box->to = rest.from += cut;
        else
            rest.size -= box->size = cut;
        k.boxes[k.count++] = rest;
    }
    pose(&k);
    uint64_t offset[MOST_ITEMS];
    struct budget budget = new_budget(&(struct search){.effort = DEFAULT_EFFORT}, "", 1000000000);
    ck_assert_uint_eq(pack_items(&k.lifetimes, (struct packing_goal){0, true}, &budget, offset),
                      HEIGHT);
    ck_assert_uint_eq(checked_size(&k, offset), HEIGHT);
    lifetimes_free(&k.lifetimes);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("packings");
    TCase *tests = add_case(suite, "packings");
    tcase_add_loop_test(tests, small_packings_are_optimal, 0, 4);
    tcase_add_loop_test(tests, a_rectangle_that_was_cut_up_is_put_together, 0, 20);
    return suite;
}
