/* The one rule: a graph means what it would mean run one statement at a time. Random graphs full of
 * overlapping views are written here and, statement by statement, also carried out on arrays. */
#include <stdio.h>

#include "tests/compiler/outcomes.h"

enum { SIDE = 6, LASTING = 2, TENSORS = 4, STATEMENTS = 120 };
/* Two states, a declared temporary and one that is not. */
static const char names[] = "abtu";

struct box {
    uint32_t tensor, top, left, height, width;
};

struct program {
    FILE *text;
    uint64_t seed;
    float tensors[TENSORS][SIDE][SIDE];
};

static uint32_t below(struct program *p, uint32_t limit)
{
    return random_below(&p->seed, limit);
}

static struct box place_box(struct program *p, uint32_t height, uint32_t width)
{
    struct box box = {below(p, TENSORS), .height = height, .width = width};
    box.top = below(p, SIDE - height + 1);
    box.left = below(p, SIDE - width + 1);
    return box;
}

static bool overlap(struct box a, struct box b)
{
    return a.tensor == b.tensor && a.top < b.top + b.height && b.top < a.top + a.height &&
           a.left < b.left + b.width && b.left < a.left + a.width;
}

static const char *as_matrix(struct box b)
{
    if (b.height == SIDE && b.width == SIDE)
        return format("%c", names[b.tensor]);
    return format("%c[%u:-%u, %u:%u]", names[b.tensor], b.top, SIDE - b.top - b.height, b.left,
                  b.left + b.width);
}

static const char *as_row(struct box b)
{
    return format("%c[%u][%u:%u]", names[b.tensor], b.top, b.left, b.left + b.width);
}

#define AT(tensors, box, row, column) \
    (tensors)[(box).tensor][(box).top + (row)][(box).left + (column)]
#define EACH_CELL(row, column, box)                   \
    for (uint32_t row = 0; row < (box).height; row++) \
        for (uint32_t column = 0; column < (box).width; column++)

/* `old` is a copy of the tensors from before the statement. */
static void add_matrix_statement(struct program *p, const struct program *old)
{
    bool whole = below(p, 6) == 0;
    uint32_t height = whole ? SIDE : 1 + below(p, SIDE), width = whole ? SIDE : 1 + below(p, SIDE);
    struct box to = place_box(p, height, width), from = place_box(p, height, width);
    uint32_t kind = below(p, 8), number = below(p, 100);
    if (kind == 0) {
        fprintf(p->text, "%s = %u;\n", as_matrix(to), number);
        EACH_CELL(r, c, to)
        AT(p->tensors, to, r, c) = (float)number;
    } else if (kind < 3 || overlap(to, from)) {
        fprintf(p->text, height == SIDE && width == SIDE ? "%s = copy(%s);\n" : "%s = %s;\n",
                as_matrix(to), as_matrix(from));
        EACH_CELL(r, c, to)
        AT(p->tensors, to, r, c) = AT(old->tensors, from, r, c);
    } else if (whole) {
        fprintf(p->text, "%s = add(%s, %s);\n", as_matrix(to), as_matrix(to), as_matrix(from));
        EACH_CELL(r, c, to)
        AT(p->tensors, to, r, c) += AT(old->tensors, from, r, c);
    } else {
        fprintf(p->text, "add_to(%s, %s);\n", as_matrix(to), as_matrix(from));
        EACH_CELL(r, c, to)
        AT(p->tensors, to, r, c) += AT(old->tensors, from, r, c);
    }
}

static void add_row_statement(struct program *p, const struct program *old)
{
    uint32_t width = 3 + below(p, SIDE - 2), kind = below(p, 3);
    struct box to = place_box(p, 1, width), x = place_box(p, 1, width), y = place_box(p, 1, width);
    if (below(p, 2)) {
        x.tensor = to.tensor;
        x.top = to.top;
    }
    float *out = &AT(p->tensors, to, 0, 0);
    const float *xs = &AT(old->tensors, x, 0, 0), *ys = &AT(old->tensors, y, 0, 0);
    if (kind == 0) {
        fprintf(p->text, "%s = reverse(%s);\n", as_row(to), as_row(x));
        for (uint32_t i = 0; i < width; i++)
            out[i] = xs[width - 1 - i];
    } else if (kind == 1) {
        fprintf(p->text, "%s = add(%s, reverse(%s));\n", as_row(to), as_row(x), as_row(y));
        for (uint32_t i = 0; i < width; i++)
            out[i] = xs[i] + ys[width - 1 - i];
    } else {
        fprintf(p->text, "%s = interior(%s);\n", as_row(to), as_row(x));
        for (uint32_t i = 1; i + 1 < width; i++)
            out[i] = xs[i - 1] + xs[i + 1];
    }
}

static void write_program(struct program *p)
{
    p->text = fopen("g.gk", "w");
    ck_assert_ptr_nonnull(p->text);
    fprintf(p->text, "import \"kernels.gk\";  param N = %d;\n%s", SIDE,
            "state f32 a[N, N];  state f32 b[N, N];  temp f32 t[N, N];  t = a;  u = copy(b);\n");
    memcpy(p->tensors + LASTING, p->tensors, LASTING * sizeof *p->tensors);
    for (int i = 0; i < STATEMENTS; i++) {
        struct program old = *p;
        (below(p, 2) ? add_matrix_statement : add_row_statement)(p, &old);
    }
    fputs("add_to(a, t);  add_to(b, u);\n", p->text);
    for (uint32_t i = 0; i < LASTING; i++)
        for (uint32_t k = 0; k < SIDE * SIDE; k++)
            p->tensors[i][k / SIDE][k % SIDE] += p->tensors[LASTING + i][k / SIDE][k % SIDE];
    ck_assert_int_eq(fclose(p->text), 0);
}

START_TEST(a_graph_does_what_its_statements_say)
{
    struct program p = {.seed = (uint64_t)_i};
    for (uint32_t k = 0; k < LASTING * SIDE * SIDE; k++)
        p.tensors[k / (SIDE * SIDE)][k / SIDE % SIDE][k % SIDE] = (float)below(&p, 1000);
    put_bytes("a.in", p.tensors[0], sizeof p.tensors[0]);
    put_bytes("b.in", p.tensors[1], sizeof p.tensors[1]);
    ck_assert_int_eq(symlink(source_path("tests/compiler/cases/kernels.gk"), "kernels.gk"), 0);
    ck_assert_int_eq(symlink(build_path("tests/compiler/kernels.so"), "kernels.so"), 0);
    write_program(&p);
    ASSERT_SUCCEEDS(GKC("g.gk", "--objective", _i % 2 ? "memory" : "latency", "--align=4"));
    static const char *const ways[] = {"--replay=streams", "--check"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        ASSERT_SUCCEEDS(GKC("run", "g.gkp", ways[i], "--in=a=a.in", "--in=b=b.in", "--out=a=a.out",
                            "--out=b=b.out"));
        ck_assert_msg(file_holds("a.out", p.tensors[0], sizeof p.tensors[0]) &&
                          file_holds("b.out", p.tensors[1], sizeof p.tensors[1]),
                      "seed %d gives other results with %s", _i, ways[i]);
    }
}
END_TEST

Suite *make_suite(void)
{
    Suite *suite = suite_create("source order");
    tcase_add_loop_test(add_case(suite, "random graphs"), a_graph_does_what_its_statements_say, 0,
                        40);
    return suite;
}
