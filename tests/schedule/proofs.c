/* The verifier's trees and diagrams against following every cell, and every pair of ops. */
#include "runtime/verify/cells.h"
#include "tests/schedule/boxes.h"

enum { OPS = 1500, STREAMS = 3, USUAL_SEEDS = 40 };

struct sample {
    struct sweeper sweeper;
    struct box boxes[OPS];
    bool writes[OPS];
    uint32_t numbers[OPS];
    struct gk_boxes tree;
};

static void make_sample(uint64_t seed, struct sample *s)
{
    *s = (struct sample){.sweeper = new_sweeper(seed)};
    ck_assert(gk_boxes_begin(&s->tree, AXES, STREAMS));
    for (uint32_t i = 0; i < OPS; i++) {
        struct gk_box box = {0};
        s->boxes[i] = next_box(&s->sweeper);
        s->writes[i] = s->sweeper.is_new ? random_below(&seed, 2) : s->writes[i - 1];
        for (size_t axis = 0; axis < AXES; axis++) {
            box.edges[2 * axis] = s->boxes[i].lo[axis];
            box.edges[2 * axis + 1] = s->boxes[i].hi[axis];
        }
        s->numbers[i] = gk_boxes_add(&s->tree, &box);
    }
    ck_assert(gk_boxes_build(&s->tree));
}

/* Now and then it goes back to a checkpoint, as at the end of a branch. */
START_TEST(a_box_is_defined_just_if_all_its_cells_are)
{
    static struct sample s;
    size_t answers[2] = {0};
    for (uint64_t seed = 0; seed < (uint64_t)sweep_count(USUAL_SEEDS); seed++) {
        bool defined[CELLS] = {0}, saved[CELLS] = {0};
        uint32_t saved_count = 0;
        make_sample(seed, &s);
        for (uint32_t i = 0; i < OPS; i++) {
            uint32_t asked = random_below(&s.sweeper.seed, OPS);
            bool is_whole = true;
            EACH_CELL(cell, s.boxes[asked], s.sweeper.sides)
            {
                is_whole &= defined[cell];
            }
            if (gk_boxes_are_defined(&s.tree, s.numbers[asked]) != is_whole)
                ck_abort_msg("seed %d, step %u", (int)seed, i);
            answers[is_whole]++;
            gk_boxes_define(&s.tree, s.numbers[i]);
            EACH_CELL(cell, s.boxes[i], s.sweeper.sides)
            {
                defined[cell] = true;
            }
            if (i == 5) {
                saved_count = s.tree.defined_count;
                memcpy(saved, defined, sizeof saved);
            } else if (i > 5 && random_below(&s.sweeper.seed, 100) == 0) {
                gk_boxes_undefine(&s.tree, saved_count);
                memcpy(defined, saved, sizeof saved);
            }
        }
        gk_boxes_free(&s.tree);
    }
    ck_assert(answers[false] > 0 && answers[true] > 0);
}
END_TEST

struct run {
    uint32_t streams[OPS], clocks[OPS][STREAMS];
};

static void follow(struct run *r, uint32_t op, uint32_t earlier)
{
    for (int stream = 0; stream < STREAMS; stream++)
        r->clocks[op][stream] = MAX(r->clocks[op][stream], r->clocks[earlier][stream]);
}

static bool races(const struct sample *s, const struct run *r, uint32_t op, uint32_t earlier)
{
    return s->writes[earlier] && earlier >= r->clocks[op][r->streams[earlier]] &&
           boxes_meet(&s->boxes[op], &s->boxes[earlier]);
}

/* Each op waits for one racer after another, as long as the tree finds any. */
static size_t wait_for_racers(struct sample *s, struct run *r, uint32_t op)
{
    for (size_t waits = 0;; waits++) {
        uint32_t where, racer = gk_boxes_find_unordered(&s->tree, s->numbers[op], GK_WRITES,
                                                        (struct gk_user){op, r->streams[op]},
                                                        r->clocks[op], &where);
        if (racer == GKP_NONE)
            return waits;
        if (!races(s, r, op, racer))
            ck_abort_msg("op %u does not race with %u", op, racer);
        follow(r, op, racer);
    }
}

START_TEST(every_race_is_found_and_nothing_else)
{
    static struct sample s;
    static struct run r;
    size_t waits = 0;
    for (uint64_t seed = 0; seed < (uint64_t)sweep_count(USUAL_SEEDS); seed++) {
        uint32_t last[STREAMS] = {0}, stream = 0;
        make_sample(seed, &s);
        r = (struct run){0};
        for (uint32_t op = 0; op < OPS; op++) {
            /* Writers keep to a stream, so that much stays unordered for the readers. */
            stream = s.writes[op] ? 0 : 1 + random_below(&s.sweeper.seed, STREAMS - 1);
            if (last[stream])
                follow(&r, op, last[stream] - 1);
            r.streams[op] = stream;
            r.clocks[op][stream] = last[stream] = op + 1;
            waits += wait_for_racers(&s, &r, op);
            for (uint32_t earlier = 0; earlier < op; earlier++)
                if (races(&s, &r, op, earlier))
                    ck_abort_msg("seed %d: op %u races with %u", (int)seed, op, earlier);
            gk_boxes_record(&s.tree, s.numbers[op], s.writes[op] ? GK_WRITES : GK_READS,
                            (struct gk_user){op, stream});
        }
        gk_boxes_free(&s.tree);
    }
    ck_assert_uint_gt(waits, 0);
}
END_TEST

enum { SIDE = 64, PLANE = SIDE * SIDE };

static uint32_t add_line(struct gk_boxes *tree, uint64_t plane, uint64_t at, bool is_across)
{
    struct gk_box box = {{plane, plane + 1, 0, SIDE, 0, SIDE}};
    box.edges[2 + 2 * is_across] = at;
    box.edges[3 + 2 * is_across] = at + 1;
    return gk_boxes_add(tree, &box);
}

static uint32_t find_racer(struct gk_boxes *tree, uint32_t box, uint32_t op, uint32_t writes_done,
                           uint32_t reads_done)
{
    uint32_t where;
    return gk_boxes_find_unordered(tree, box, GK_WRITES, (struct gk_user){op, 1},
                                   (const uint32_t[]){writes_done, reads_done}, &where);
}

/* Lines are written plane by plane on one stream. Those across the first plane are read on another,
 * which takes a long search, so the tree remembers it. */
START_TEST(a_remembered_search_does_not_hide_a_race)
{
    static uint32_t along[PLANE];
    struct gk_boxes tree = {0};
    ck_assert(gk_boxes_begin(&tree, AXES, 2));
    for (uint32_t i = 0; i < PLANE; i++)
        along[i] = add_line(&tree, i / SIDE, i % SIDE, false);
    uint32_t first = add_line(&tree, 0, 0, true), second = add_line(&tree, 0, 1, true),
             elsewhere = add_line(&tree, 1, 0, true), op = PLANE;
    ck_assert(gk_boxes_build(&tree));
    for (uint32_t i = 0; i < PLANE; i++)
        gk_boxes_record(&tree, along[i], GK_WRITES, (struct gk_user){i, 0});
    ck_assert_uint_eq(find_racer(&tree, first, op + 1, SIDE, op + 2), GKP_NONE);
    ck_assert_uint_eq(find_racer(&tree, second, op + 2, SIDE, op + 3), GKP_NONE);
    ck_assert_uint_ne(find_racer(&tree, elsewhere, op + 3, SIDE, op + 4), GKP_NONE);
    /* This op was issued before those, and knows less. */
    ck_assert_uint_eq(find_racer(&tree, second, op, SIDE - 1, op + 1), SIDE - 1);
    gk_boxes_record(&tree, along[7], GK_WRITES, (struct gk_user){op + 4, 0});
    ck_assert_uint_eq(find_racer(&tree, second, op + 5, SIDE, op + 6), op + 4);
    gk_boxes_free(&tree);
}
END_TEST

static bool change_both(struct gk_cells *cells, uint32_t *state, uint32_t *plain, struct box box,
                        const uint32_t *sides, struct gk_change c)
{
    struct gk_cell_range range = {.rank = AXES};
    for (int axis = 0; axis < AXES; axis++) {
        range.first[axis] = box.lo[axis];
        range.last[axis] = box.hi[axis] - 1;
        range.ends[axis] = sides[axis] - 1;
    }
    bool holds = true;
    EACH_CELL(cell, box, sides)
    {
        holds &= (plain[cell] & c.needed) == c.needed;
        plain[cell] =
            (plain[cell] & c.kept) | (!c.source || (plain[cell] & c.source) ? c.gained : 0);
    }
    if (gk_change_cells(cells, state, &range, c) != holds)
        ck_abort_msg("the diagram does not say %d", holds);
    return holds;
}

/* Writes, copies and reads at three places, with a second state to meet as after a branch. */
START_TEST(a_diagram_has_the_bits_of_every_cell)
{
    size_t answers[2] = {0};
    for (uint64_t seed = 0; seed < (uint64_t)sweep_count(USUAL_SEEDS); seed++) {
        struct sweeper sweeper = new_sweeper(seed), reader = new_sweeper(seed + 4000);
        struct gk_cells cells = {0};
        uint32_t states[2] = {GK_UNIFORM(0), GK_UNIFORM(0)}, plain[2][CELLS] = {0};
        for (uint32_t i = 0; i < OPS; i++) {
            uint32_t to = 1U << random_below(&reader.seed, 3),
                     from = 1U << random_below(&reader.seed, 3);
            struct gk_change change = random_below(&reader.seed, 4)
                                          ? (struct gk_change){0, ~to, from, to}
                                          : (struct gk_change){0, to, 0, to};
            change_both(&cells, states, plain[0], next_box(&sweeper), sweeper.sides, change);
            answers[change_both(&cells, states, plain[0], next_box(&reader), sweeper.sides,
                                (struct gk_change){.needed = from, .kept = ~0U})]++;
            if (i % 50 == 10) {
                states[1] = states[0];
                memcpy(plain[1], plain[0], sizeof plain[0]);
            }
            for (uint32_t cell = 0; i % 50 == 20 && cell < CELLS; cell++)
                plain[0][cell] &= plain[1][cell];
            states[0] = i % 50 == 20 ? gk_meet_cells(&cells, states[0], states[1]) : states[0];
            gk_collect_cells(&cells, states, 2);
        }
        ck_assert_int_eq(cells.status, GKRT_OK);
        gk_cells_free(&cells);
    }
    ck_assert(answers[false] > 0 && answers[true] > 0);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("proofs");
    TCase *tests = add_case(suite, "brute force");
    tcase_add_test(tests, a_box_is_defined_just_if_all_its_cells_are);
    tcase_add_test(tests, every_race_is_found_and_nothing_else);
    tcase_add_test(tests, a_remembered_search_does_not_hide_a_race);
    tcase_add_test(tests, a_diagram_has_the_bits_of_every_cell);
    return suite;
}
