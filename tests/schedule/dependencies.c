/* The dependency pass against following every cell, and every pair of ops. */
#include "compiler/ir/dependencies.h"
#include "compiler/ir/dataflow.h"
#include "compiler/passes/dead_code.h"

#include "compiler/front/elaborate.h"
#include "tests/schedule/boxes.h"

enum { OPS = 600, WORDS = (OPS + 63) / 64, FIRST_LINE = 3, USUAL_GRAPHS = 60 };
enum mode { IN = 1, OUT, INOUT };
static const char *const modes[] = {NULL, "in", "out", "inout"};

/* Each op uses one or two boxes of `t`. It is needed in any case if it writes its part of `kept`.
 */
struct program {
    uint32_t sides[AXES];
    struct step {
        struct box boxes[2];
        unsigned modes[2]; /* 0 for none */
        bool is_kept;
    } steps[OPS];
    uint32_t count;
};

struct analysed {
    struct diagnostics diagnostics;
    struct syntax syntax;
    struct ir_context context;
    struct module module;
    bool sound;
};

static void generate(uint64_t seed, struct program *p)
{
    struct sweeper first = new_sweeper(seed), second = new_sweeper(seed + 4000);
    unsigned mode = 0, has_second = 0, is_kept = 0;
    memcpy(p->sides, first.sides, sizeof p->sides);
    for (p->count = 0; p->count < OPS; p->count++) {
        struct step step = {.boxes = {next_box(&first), next_box(&second)}};
        if (first.is_new) {
            mode = p->count == 0 ? OUT : IN + random_below(&seed, 3);
            has_second = p->count > 0 && random_below(&seed, 4) == 0;
            is_kept = random_below(&seed, 2);
        }
        step.modes[0] = mode;
        step.modes[1] = has_second && !boxes_meet(step.boxes, step.boxes + 1) ? IN : 0;
        step.is_kept = is_kept;
        p->steps[p->count] = step;
    }
}

/* The ops from `first_inside` on are in a loop. */
static void put_program(const struct program *p, const char *kind, uint32_t first_inside)
{
    FILE *file = fopen("g.gk", "w");
    fprintf(file, "%s u8 t[%u, %u, %u];\nstate u8 kept[%d];\n", kind, p->sides[0], p->sides[1],
            p->sides[2], OPS);
    for (uint32_t i = 0; i < p->count; i++) {
        const struct step *s = &p->steps[i];
        fprintf(file, "%sop step(", i == first_inside ? "repeat 2 { " : "");
        for (int k = 0; k < 2 && s->modes[k]; k++) {
            const struct box *b = &s->boxes[k];
            fprintf(file, "%s%s t[%u:%u, %u:%u, %u:%u]", k ? ", " : "", modes[s->modes[k]],
                    b->lo[0], b->hi[0], b->lo[1], b->hi[1], b->lo[2], b->hi[2]);
        }
        fprintf(file, s->is_kept ? ", out kept[%u]);\n" : ");\n", i);
    }
    fputs(first_inside < p->count ? "}\n" : "", file);
    ck_assert_int_eq(fclose(file), 0);
}

static void analyse(struct analysed *a)
{
    *a = (struct analysed){{fopen("messages", "w"), .is_quiet = true},
                           .syntax.diagnostics = &a->diagnostics};
    a->module.context = &a->context;
    ck_assert(parse_root(&a->syntax, "g.gk"));
    ck_assert(elaborate(&a->syntax, &(struct elaborate_options){0}, &a->module));
    analyse_dataflow(&a->module);
    a->sound = check_reads(&a->module, &a->diagnostics);
    if (a->sound) {
        drop_dead_ops(&a->module, &a->diagnostics);
        find_dependencies(&a->module);
    }
    ck_assert_int_eq(fclose(a->diagnostics.stream), 0);
}

static void analysed_free(struct analysed *a)
{
    module_free(&a->module);
    context_free(&a->context);
    syntax_free(&a->syntax);
}

static void find_needed(const struct program *p, bool lasts, bool *needed)
{
    bool live[CELLS];
    memset(live, lasts, sizeof live);
    for (uint32_t i = p->count; i-- > 0;) {
        const struct step *s = &p->steps[i];
        needed[i] = s->is_kept;
        if (s->modes[0] & OUT)
            EACH_CELL(cell, s->boxes[0], p->sides)
            {
                needed[i] |= live[cell];
                live[cell] = false;
            }
        for (int k = 0; needed[i] && k < 2; k++)
            if (s->modes[k] & IN)
                EACH_CELL(cell, s->boxes[k], p->sides)
                {
                    live[cell] = true;
                }
    }
}

static bool conflict(const struct step *a, const struct step *b)
{
    for (int i = 0; i < 2 && a->modes[i]; i++)
        for (int k = 0; k < 2 && b->modes[k]; k++)
            if (((a->modes[i] | b->modes[k]) & OUT) && boxes_meet(&a->boxes[i], &b->boxes[k]))
                return true;
    return false;
}

struct ancestors {
    uint64_t bits[WORDS];
};

static void inherit(struct ancestors *all, uint32_t node, uint32_t parent, uint32_t op_count)
{
    for (int i = 0; i < WORDS; i++)
        all[node].bits[i] |= all[parent].bits[i];
    if (parent < op_count)
        all[node].bits[parent / 64] |= UINT64_C(1) << parent % 64;
}

static void compare_orders(const struct program *p, const struct analysed *a)
{
    const struct dependencies *d = a->module.dependencies;
    const struct op *ops = a->module.blocks.items->ops.items;
    struct ancestors *found = NEW_ARRAY(struct ancestors, d->node_count),
                     *wanted = NEW_ARRAY(struct ancestors, d->op_count);
    for (uint32_t i = 0; i < d->node_count; i++)
        EACH_IN_ROW(parent, d->before, d->source_order[i])
            inherit(found, d->source_order[i], *parent, d->op_count);
    for (uint32_t i = 0; i < d->op_count; i++)
        for (uint32_t k = 0; k < i; k++)
            if (conflict(&p->steps[ops[i].location->line - FIRST_LINE],
                         &p->steps[ops[k].location->line - FIRST_LINE]))
                inherit(wanted, i, k, d->op_count);
    ck_assert_mem_eq(found, wanted, d->op_count * sizeof *found);
    free(found);
    free(wanted);
}

START_TEST(ops_are_kept_and_ordered_just_as_their_cells_demand)
{
    static struct program p;
    size_t joins = 0, dropped = 0;
    for (int seed = 0; seed < sweep_count(USUAL_GRAPHS); seed++) {
        struct analysed a;
        bool needed[OPS], is_left[OPS] = {0};
        generate((uint64_t)seed, &p);
        put_program(&p, "state", NONE);
        analyse(&a);
        find_needed(&p, true, needed);
        EACH(op, a.module.blocks.items->ops)
            is_left[op->location->line - FIRST_LINE] = true;
        ck_assert_msg(a.sound && memcmp(needed, is_left, sizeof needed) == 0, "seed %d", seed);
        compare_orders(&p, &a);
        joins += a.module.dependencies->node_count - a.module.dependencies->op_count;
        dropped += OPS - a.module.dependencies->op_count;
        analysed_free(&a);
    }
    ck_assert(joins > 0 && dropped > 0);
}
END_TEST

static bool reads_unwritten(const struct program *p, const struct step *s, const bool *written)
{
    bool does = false;
    for (int k = 0; k < 2; k++)
        if (s->modes[k] & IN)
            EACH_CELL(cell, s->boxes[k], p->sides)
            {
                does |= !written[cell];
            }
    return does;
}

/* Makes writes of the reads that would fail, but for the first from `spared` on. Returns that. */
static uint32_t mend_reads(struct program *p, uint32_t spared)
{
    bool written[CELLS] = {0};
    uint32_t faulty = NONE;
    for (uint32_t i = 0; i < p->count; i++) {
        struct step *s = &p->steps[i];
        if (reads_unwritten(p, s, written) && i >= spared && faulty == NONE)
            faulty = i;
        else if (reads_unwritten(p, s, written))
            memcpy(s->modes, (const unsigned[]){OUT, 0}, sizeof s->modes);
        if (s->modes[0] & OUT)
            EACH_CELL(cell, s->boxes[0], p->sides)
            {
                written[cell] = true;
            }
    }
    return faulty;
}

/* A loop's first pass reads just what the same ops would without the loop. */
START_TEST(a_read_is_refused_just_if_a_cell_of_it_is_unwritten)
{
    static struct program p;
    int refused = 0, count = sweep_count(USUAL_GRAPHS);
    for (int seed = 0; seed < count; seed++) {
        struct analysed a;
        generate((uint64_t)seed, &p);
        uint32_t faulty = mend_reads(&p, (uint32_t)seed * 37 % OPS / 2);
        put_program(&p, "temp", _i ? (uint32_t)seed * 53 % OPS / 4 : NONE);
        analyse(&a);
        ck_assert_msg(a.sound == (faulty == NONE), "seed %d", seed);
        if (!a.sound && !_i)
            ASSERT_CONTAINS(get_bytes("messages", NULL), format("g.gk:%u:", faulty + FIRST_LINE));
        refused += !a.sound;
        analysed_free(&a);
    }
    ck_assert(refused > 0 && refused < count);
}
END_TEST

/* The loop writes the odd rows, and reads every other column. One even row may be missing. */
START_TEST(a_loop_may_write_the_rows_between_those_written_before_it)
{
    put_text("g.gk", format("temp u8 t[40, 40]; state u8 kept[20];\n"
                            "for i in 0..%d { op before(out t[2 * i]); }\n"
                            "repeat 2 {\n"
                            "    for i in 0..20 { op inside(out t[2 * i + 1]); }\n"
                            "    for i in 0..20 { op use(in t[:, 2 * i], out kept[i]); }\n"
                            "}\n",
                            20 - _i));
    struct analysed a;
    analyse(&a);
    ck_assert_int_eq(a.sound, !_i);
    ck_assert_uint_eq(a.diagnostics.errors, _i);
    analysed_free(&a);
}
END_TEST

/* Each even row has a gap, in an odd column or else in one that is read, in a loop or not. */
START_TEST(gaps_between_the_columns_that_are_read_do_no_harm)
{
    bool is_fault = _i % 2;
    put_text("g.gk", format("param N = 300; temp u8 t[2 * N, 2 * N + 1]; state u8 kept[N];\n"
                            "for i in 0..N {\n"
                            "    op left(out t[2 * i, :i * 7919 %% N * 2 + 1]);\n"
                            "    op right(out t[2 * i, i * 7919 %% N * 2 + 2 + (i == %d):]);\n"
                            "}\n"
                            "%s for i in 0..N { op row(out t[2 * i + 1]); }\n"
                            "for i in 0..N { op column(in t[:, 2 * i], out kept[i]); } %s\n",
                            is_fault ? 290 : -1, _i / 2 ? "repeat 2 {" : "", _i / 2 ? "}" : ""));
    struct analysed a;
    analyse(&a);
    ck_assert_int_eq(a.sound, !is_fault);
    if (is_fault)
        ASSERT_CONTAINS(get_bytes("messages", NULL), "g.gk:7:");
    analysed_free(&a);
}
END_TEST

/* Each column crosses a random half of the rows, which is too much to search for all of them. */
START_TEST(conflicts_stay_ordered_past_the_budget)
{
    enum { SIDE = 3000, COUNT = 4 * SIDE, ROW_WORDS = (COUNT + 63) / 64 };
    static struct step steps[COUNT];
    uint64_t seed = 1;
    FILE *file = fopen("g.gk", "w");
    fprintf(file, "state u8 t[%d, %d]; state u8 kept[%d];\n", SIDE, SIDE, COUNT);
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t at = i % SIDE, any = random_below(&seed, SIDE);
        struct box row = {{0, at, 0}, {1, at + 1, any + 1}},
                   column = {{0, 0, any}, {1, SIDE, any + 1}};
        steps[i].boxes[0] = i / SIDE % 2 ? column : row;
        steps[i].modes[0] = i < SIDE ? OUT : i < 2 * SIDE ? IN : IN + random_below(&seed, 3);
        const struct box *b = steps[i].boxes;
        fprintf(file, "op step(%s t[%u:%u, %u:%u], out kept[%u]);\n", modes[steps[i].modes[0]],
                b->lo[1], b->hi[1], b->lo[2], b->hi[2], i);
    }
    ck_assert_int_eq(fclose(file), 0);
    struct analysed a;
    analyse(&a);
    const struct dependencies *d = a.module.dependencies;
    ck_assert_uint_eq(d->op_count, COUNT);
    uint64_t(*above)[ROW_WORDS] = calloc(d->node_count, sizeof *above);
    for (uint32_t i = 0; i < d->node_count; i++) {
        uint32_t node = d->source_order[i];
        EACH_IN_ROW(parent, d->before, node) {
            for (int k = 0; k < ROW_WORDS; k++)
                above[node][k] |= above[*parent][k];
            if (*parent < COUNT)
                above[node][*parent / 64] |= UINT64_C(1) << *parent % 64;
        }
    }
    size_t missing = 0, extra = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        for (uint32_t k = 0; k < i; k++) {
            bool waits = above[i][k / 64] >> k % 64 & 1, must = conflict(steps + i, steps + k);
            missing += must && !waits;
            extra += waits && !must && i < 2 * SIDE;
        }
    ck_assert_uint_eq(missing, 0);
    ck_assert_uint_gt(extra, 0); /* or else the graph no longer spends the budget */
    free(above);
    analysed_free(&a);
}
END_TEST

/* What `kept` needs of the chain is its first three links, however many more there are. */
START_TEST(a_long_dead_chain_goes_and_its_needed_start_stays)
{
    enum { LINKS = 40 };
    FILE *file = fopen("g.gk", "w");
    fputs("state u8 kept[]; scalar i32 n;\n", file);
    for (int i = 0; i <= LINKS; i++)
        fprintf(file, "temp u8 t%d[]; op fill(out t%d);\n", i, i);
    fputs("repeat n { op use(inout kept, in t3);\n", file);
    for (int i = LINKS; i > 0; i--)
        fprintf(file, "op link(out t%d, in t%d);\n", i, i - 1);
    fputs("}\n", file);
    ck_assert_int_eq(fclose(file), 0);
    struct analysed a;
    analyse(&a);
    ck_assert(a.sound);
    ck_assert_uint_eq(a.module.dependencies[0].op_count, 4 + 1);
    ck_assert_uint_eq(a.module.dependencies[1].op_count, 1 + 3);
    analysed_free(&a);
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("dependencies");
    TCase *tests = add_case(suite, "brute force");
    tcase_add_test(tests, ops_are_kept_and_ordered_just_as_their_cells_demand);
    tcase_add_loop_test(tests, a_read_is_refused_just_if_a_cell_of_it_is_unwritten, 0, 2);
    tcase_add_loop_test(tests, a_loop_may_write_the_rows_between_those_written_before_it, 0, 2);
    tcase_add_loop_test(tests, gaps_between_the_columns_that_are_read_do_no_harm, 0, 4);
    tcase_add_test(tests, conflicts_stay_ordered_past_the_budget);
    tcase_add_test(tests, a_long_dead_chain_goes_and_its_needed_start_stays);
    return suite;
}
