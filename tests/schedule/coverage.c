/* The proofs that settle many reads at once, against following every cell. */
#include "compiler/ir/coverage.h"

#include "compiler/front/elaborate.h"
#include "runtime/verify/boxes.h"
#include "tests/schedule/boxes.h"

enum { STEPS = 500, USUAL_SEEDS = 100 };

/* Each step ends the writes from `kept` on, then reads one box and writes another. */
struct sample {
    struct sweeper sweeper;
    struct box boxes[STEPS];
    uint32_t kept[STEPS], reads[STEPS]; /* a read is another step's box, or NONE */
    uint32_t fault;                     /* the first step whose read is not covered, or NONE */
};

static bool is_written(const struct sample *s, const uint32_t *writers, uint32_t box)
{
    bool is = true;
    EACH_CELL(cell, s->boxes[box], s->sweeper.sides)
    {
        is &= writers[cell] < STEPS;
    }
    return is;
}

/* In half the samples, a few reads are not covered. */
static void make_sample(uint64_t seed, struct sample *s)
{
    uint32_t writers[CELLS]; /* the first that still holds */
    bool may_fail = seed / 4 % 2;
    *s = (struct sample){new_sweeper(seed), .fault = NONE};
    memset(writers, 0xff, sizeof writers);
    for (uint32_t i = 0; i < STEPS; i++)
        s->boxes[i] = next_box(&s->sweeper);
    for (uint32_t i = 0; i < STEPS; i++) {
        s->kept[i] = random_below(&seed, 60) ? i : random_below(&seed, i + 1);
        for (uint32_t cell = 0; s->kept[i] < i && cell < CELLS; cell++)
            writers[cell] = writers[cell] < s->kept[i] ? writers[cell] : NONE;
        s->reads[i] = random_below(&seed, STEPS);
        if (!is_written(s, writers, s->reads[i])) {
            if (may_fail && random_below(&seed, 80) == 0)
                s->fault = MIN(s->fault, i);
            else
                s->reads[i] = NONE;
        }
        EACH_CELL(cell, s->boxes[i], s->sweeper.sides)
        {
            writers[cell] = MIN(writers[cell], i);
        }
    }
}

static void list_edges(const struct sample *s, int64_t (*edges)[2 * AXES])
{
    for (uint32_t i = 0; i < STEPS; i++)
        for (size_t axis = 0; axis < AXES; axis++) {
            edges[i][2 * axis] = s->boxes[i].lo[axis];
            edges[i][2 * axis + 1] = s->boxes[i].hi[axis];
        }
}

static uint32_t ask_the_compiler(const struct sample *s)
{
    struct coverage c = {.rank = AXES};
    int64_t edges[STEPS][2 * AXES];
    list_edges(s, edges);
    for (uint32_t i = 0; i < STEPS; i++) {
        uint32_t end = i + 1;
        while (end < STEPS && s->kept[end] > i)
            end++;
        coverage_add_write(&c, edges[i], i + 1, end, NONE);
        if (s->reads[i] != NONE)
            coverage_add_read(&c, edges[s->reads[i]], i);
    }
    uint32_t time;
    return find_first_uncovered(&c, &time) == ALL_COVERED ? NONE : time;
}

static void build_tree(const struct sample *s, struct gk_boxes *tree, uint32_t *numbers)
{
    ck_assert(gk_boxes_begin(tree, AXES, 1));
    for (uint32_t i = 0; i < STEPS; i++) {
        struct gk_box box = {0};
        for (size_t axis = 0; axis < AXES; axis++) {
            box.edges[2 * axis] = s->boxes[i].lo[axis];
            box.edges[2 * axis + 1] = s->boxes[i].hi[axis];
        }
        numbers[i] = gk_boxes_add(tree, &box);
    }
    ck_assert(gk_boxes_build(tree));
}

static uint32_t ask_the_verifier(const struct sample *s)
{
    struct gk_boxes tree = {0};
    uint32_t numbers[STEPS], counts[STEPS], step;
    build_tree(s, &tree, numbers);
    for (uint32_t i = 0; i < STEPS; i++) {
        counts[i] = tree.defined_count;
        gk_boxes_undefine(&tree, counts[s->kept[i]]);
        for (uint32_t k = s->kept[i]; k <= i; k++)
            counts[k] = tree.defined_count;
        if (s->reads[i] != NONE)
            gk_boxes_defer(&tree, numbers[s->reads[i]], i);
        gk_boxes_define(&tree, numbers[i]);
    }
    bool holds;
    ck_assert(gk_boxes_prove_deferred(&tree, &holds, &step));
    gk_boxes_free(&tree);
    return holds ? NONE : step;
}

START_TEST(the_first_read_of_an_unwritten_cell_is_found)
{
    static struct sample s;
    int faults = 0, count = sweep_count(USUAL_SEEDS);
    for (int seed = 0; seed < count; seed++) {
        make_sample((uint64_t)seed, &s);
        ck_assert_msg((_i ? ask_the_verifier : ask_the_compiler)(&s) == s.fault, "seed %d", seed);
        faults += s.fault != NONE;
    }
    ck_assert(faults > 0 && faults < count);
}
END_TEST

/* The first boxes are written, and all are asked about. */
START_TEST(each_box_is_covered_just_if_all_its_cells_are)
{
    static struct sample s;
    size_t answers[2] = {0};
    for (int seed = 0; seed < sweep_count(USUAL_SEEDS); seed++) {
        struct coverage c = {.rank = AXES};
        struct gk_boxes tree = {0};
        uint32_t numbers[STEPS], writers[CELLS];
        int64_t edges[STEPS][2 * AXES];
        bool is_uncovered[STEPS] = {0};
        make_sample((uint64_t)seed, &s);
        list_edges(&s, edges);
        build_tree(&s, &tree, numbers);
        memset(writers, 0xff, sizeof writers);
        for (uint32_t i = 0; i < (uint32_t)seed * 37 % STEPS / 2; i++) {
            coverage_add_write(&c, edges[i], 0, STEPS, NONE);
            gk_boxes_define(&tree, numbers[i]);
            EACH_CELL(cell, s.boxes[i], s.sweeper.sides)
            {
                writers[cell] = i;
            }
        }
        for (uint32_t i = 0; i < STEPS; i++) {
            coverage_add_read(&c, edges[i], i);
            tree.spare_steps = INT32_MIN; /* so that no quick search answers */
            gk_boxes_ask(&tree, numbers[i]);
        }
        find_all_uncovered(&c, is_uncovered);
        gk_boxes_answer(&tree);
        for (uint32_t i = 0; i < STEPS; i++) {
            bool is = is_written(&s, writers, i);
            if (is_uncovered[i] == is || gk_boxes_has_defined(&tree, numbers[i]) != is)
                ck_abort_msg("seed %d, box %u", seed, i);
            answers[is]++;
        }
        gk_boxes_free(&tree);
    }
    ck_assert(answers[false] > 0 && answers[true] > 0);
}
END_TEST

/* Returns the messages. */
static const char *elaborate_file(void)
{
    struct diagnostics d = {fopen("messages", "w"), .is_quiet = true};
    struct syntax syntax = {.diagnostics = &d};
    struct ir_context context = {0};
    struct module module = {.context = &context};
    ck_assert(parse_root(&syntax, "g.gk"));
    elaborate(&syntax, &(struct elaborate_options){0}, &module);
    ck_assert_int_eq(fclose(d.stream), 0);
    module_free(&module);
    context_free(&context);
    syntax_free(&syntax);
    return get_bytes("messages", NULL);
}

/* Writes a random body for an 8 x 8 result, whose cells are the bits of a word. */
struct author {
    FILE *file;
    uint64_t seed;
    unsigned line, early; /* the line of the first read of an unwritten cell, or 0 */
};

static uint64_t put_box(struct author *a, const char *mode, uint64_t written)
{
    uint32_t lo[2], hi[2];
    for (int axis = 0; axis < 2; axis++) {
        lo[axis] = random_below(&a->seed, 2) ? 0 : random_below(&a->seed, 8);
        hi[axis] =
            random_below(&a->seed, 2) ? 8 : lo[axis] + 1 + random_below(&a->seed, 8 - lo[axis]);
    }
    uint64_t cells = 0;
    for (uint32_t row = lo[0]; row < hi[0]; row++)
        cells |= (uint64_t)((1U << hi[1]) - (1U << lo[1])) << 8 * row;
    bool is_early = *mode == 'i' && (cells & ~written);
    if (cells == UINT64_MAX || (is_early && random_below(&a->seed, 40)))
        return 0;
    fprintf(a->file, "op use(%s t[%u:%u, %u:%u]);\n", mode, lo[0], hi[0], lo[1], hi[1]);
    a->line++;
    a->early = is_early && !a->early ? a->line : a->early;
    return cells;
}

static uint64_t put_block(struct author *a, uint64_t written, int depth)
{
    for (uint32_t left = 2 + random_below(&a->seed, 7); left > 0; left--) {
        uint32_t kind = random_below(&a->seed, depth < 3 ? 8 : 5);
        if (kind < 2) {
            put_box(a, "in", written);
        } else if (kind < 5) {
            written |= put_box(a, "out", written);
        } else if (kind < 7) {
            fputs("if go {", a->file);
            uint64_t first = put_block(a, written, depth + 1);
            fputs("} else {", a->file);
            written = first & put_block(a, written, depth + 1);
            fputs("}", a->file);
        } else {
            bool may_skip = random_below(&a->seed, 2);
            fputs(may_skip ? "repeat count {" : "repeat 2 {", a->file);
            uint64_t after = put_block(a, written, depth + 1);
            written = may_skip ? written : after;
            fputs("}", a->file);
        }
    }
    return written;
}

START_TEST(a_result_is_accepted_just_if_every_path_writes_each_cell)
{
    int answers[3] = {0};
    for (int seed = 0; seed < sweep_count(10 * USUAL_SEEDS); seed++) {
        struct author a = {fopen("g.gk", "w"), (uint64_t)seed, .line = 1};
        fputs("state bool go[]; scalar i32 count; def fill(out u8 t[8, 8]) {\n", a.file);
        bool is_whole = put_block(&a, 0, 0) == UINT64_MAX;
        fputs("} state u8 y[8, 8]; y = fill();\n", a.file);
        ck_assert_int_eq(fclose(a.file), 0);
        const char *messages = elaborate_file();
        if (a.early)
            ASSERT_CONTAINS(messages, format("g.gk:%u:", a.early));
        else if (!is_whole)
            ASSERT_CONTAINS(messages, "does not write all of 't'");
        else
            ck_assert_msg(!*messages, "seed %d: %s", seed, messages);
        answers[a.early ? 2 : is_whole]++;
    }
    ck_assert(answers[0] > 0 && answers[1] > 0 && answers[2] > 0);
}
END_TEST

/* Off the diagonal, a row's and a column's scrambled numbers differ in some bit, and so one branch
 * writes that cell on both its sides. */
START_TEST(branches_in_too_many_shapes_are_refused_plainly)
{
    put_text("g.gk",
             format("param B = %d; param N = 1 << B; state bool go[];\n"
                    "def fill(out u8 t[N, N]) {\n"
                    "    for b in 0..B { for v in 0..2 {\n"
                    "        if go { for i in 0..N {\n"
                    "            if i * 7919 / (1 << b) %% 2 == v { op row(out t[i]); }\n"
                    "        } } else { for i in 0..N {\n"
                    "            if i * 7919 / (1 << b) %% 2 != v { op column(out t[:, i]); }\n"
                    "        } }\n"
                    "    } }\n"
                    "    for i in 0..N { op diagonal(out t[i, i]); }\n"
                    "}\n"
                    "state u8 y[N, N]; y = fill();\n",
                    _i ? 11 : 6));
    const char *messages = elaborate_file();
    if (_i)
        ASSERT_CONTAINS(messages, "too many branches write 't' in different shapes");
    else
        ck_assert_str_eq(messages, "");
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("coverage");
    TCase *tests = add_case(suite, "brute force");
    tcase_add_loop_test(tests, the_first_read_of_an_unwritten_cell_is_found, 0, 2);
    tcase_add_test(tests, each_box_is_covered_just_if_all_its_cells_are);
    tcase_add_test(tests, a_result_is_accepted_just_if_every_path_writes_each_cell);
    tcase_add_loop_test(tests, branches_in_too_many_shapes_are_refused_plainly, 0, 2);
    return suite;
}
