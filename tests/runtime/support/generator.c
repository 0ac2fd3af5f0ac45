/* Draws statements at random and keeps those that the language allows. It tracks which cells have
 * been written, so that none is read too early. */
#include <stdio.h>

#include "tests/runtime/support/program.h"
#include "tests/support/harness.h"

enum { FULL_INPUT = 0, SINK = 4 };

/* Those without a shape here get a random one. */
static const struct matrix cast[MATRIX_COUNT] = {
    [FULL_INPUT] = {"x", AN_INPUT, SIDE, SIDE},
    {"c", A_CONSTANT, 4, 5},
    {"io", AN_INOUT, 0, 0},
    {"s", A_STATE, 0, 0},
    [SINK] = {"sink", A_STATE, SIDE, SIDE},
    {"y0", AN_OUTPUT, 0, 0},
    {"y1", AN_OUTPUT, 0, 0},
    {"d0", A_TEMPORARY, SIDE, SIDE},
    {"d1", A_TEMPORARY, 0, 0},
    {"t0", A_NAME, -1, -1},
    {"t1", A_NAME, -1, -1},
    {"t2", A_NAME, -1, -1},
    {"t3", A_NAME, -1, -1},
    {"t4", A_NAME, -1, -1},
};

struct generator {
    struct program *program;
    uint64_t random;
    FILE *text;
    bool written[MATRIX_COUNT][SIDE][SIDE];
};

static int below(struct generator *g, int limit)
{
    return (int)random_below(&g->random, (uint32_t)limit);
}

static void mark(struct generator *g, struct window w, int rows, int columns, bool written)
{
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            g->written[w.matrix][w.row + row][w.column + column] = written;
}

static bool is_written(const struct generator *g, struct window w, int rows, int columns)
{
    bool all = true;
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            all &= g->written[w.matrix][w.row + row][w.column + column];
    return all;
}

static void declare_constant(struct generator *g, const struct matrix *m)
{
    fputs(" = [", g->text);
    for (int row = 0; row < m->rows; row++)
        for (int column = 0; column < m->columns; column++)
            fprintf(g->text, "%s%u%s", column ? "" : "[", constant_cell(row, column),
                    column + 1 < m->columns ? ", " : "], ");
    fputs("]", g->text);
}

static void declare(struct generator *g)
{
    static const char *const keywords[] = {"input", "const", "inout", "state", "output", "temp"};
    fputs("scalar u32 k0 = 0; scalar u32 k1 = 0;\n", g->text);
    for (int i = 0; i < MATRIX_COUNT; i++) {
        struct matrix *m = &g->program->matrices[i];
        *m = cast[i];
        if (m->role == A_NAME)
            continue;
        if (m->rows == 0) {
            m->rows = 1 + below(g, SIDE);
            m->columns = 1 + below(g, SIDE);
        }
        mark(g, (struct window){i, 0, 0}, m->rows, m->columns, m->role < AN_OUTPUT);
        fprintf(g->text, "%s u32 %s[%d, %d]", keywords[m->role], m->name, m->rows, m->columns);
        if (m->role == A_CONSTANT)
            declare_constant(g, m);
        fputs(";\n", g->text);
    }
}

/* Spells a range in one of the ways that mean it. */
static const char *spell_range(struct generator *g, int first, int count, int extent)
{
    bool from_end = below(g, 4) == 0;
    return format("%s:%s", first == 0 && below(g, 2) ? "" : format("%d", first),
                  from_end                                 ? format("-%d", extent - first - count)
                  : first + count == extent && below(g, 2) ? ""
                                                           : format("%d", first + count));
}

static const char *spell(struct generator *g, struct window w, int rows, int columns)
{
    const struct matrix *m = &g->program->matrices[w.matrix];
    if (rows == m->rows && columns == m->columns && below(g, 4))
        return m->name;
    const char *down = spell_range(g, w.row, rows, m->rows);
    return format("%s[%s, %s]", m->name, down, spell_range(g, w.column, columns, m->columns));
}

/* With `renews`, the target is a name that takes the result's shape. */
static void emit(struct generator *g, struct step s, bool renews)
{
    int rows = s.action == TOTAL ? 1 : s.rows, columns = s.action == TOTAL ? 1 : s.columns;
    struct matrix *target = &g->program->matrices[s.to.matrix];
    const char *a = spell(g, s.a, s.rows, s.columns), *b = spell(g, s.b, s.rows, s.columns);
    const char *to = renews ? target->name : spell(g, s.to, rows, columns);
    const char *k = s.scalar < 0 ? format("%u", s.number)
                    : s.number   ? format("k%d + %u", s.scalar, s.number)
                                 : format("k%d", s.scalar);
    const char *const statements[ACTION_COUNT] = {
        [MIX] = format("%s = mix(%s, %s, %s)", to, a, b, k),
        [ADVANCE] = format("%s = advance(%s, %s)", to, a, k),
        [ACCUMULATE] = format("accumulate(%s, %s)", to, a),
        [FLIP] = format("%s = flip(%s)", to, a),
        [SHIFT] = format("%s = shift(%s)", to, a),
        [TOTAL] = format("%s = total(%s)", to, a),
        [COPY] = format("%s = %s", to, a),
        [FILL] = format("%s = %s", to, k),
    };
    fprintf(g->text, "%s;\n", statements[s.action]);
    if (renews) {
        target->rows = rows;
        target->columns = columns;
    }
    int kept = s.action == SHIFT;
    mark(g, (struct window){s.to.matrix, s.to.row, s.to.column + kept}, rows, columns - kept, true);
    ck_assert_int_lt(g->program->step_count, MAX_STEPS);
    g->program->steps[g->program->step_count++] = s;
}

static bool place(struct generator *g, int matrix, int rows, int columns, struct window *w)
{
    const struct matrix *m = &g->program->matrices[matrix];
    if (rows > m->rows || columns > m->columns)
        return false;
    w->matrix = matrix;
    w->row = below(g, m->rows - rows + 1);
    w->column = below(g, m->columns - columns + 1);
    return true;
}

static bool place_source(struct generator *g, int matrix, const struct step *s, struct window *w)
{
    return place(g, matrix, s->rows, s->columns, w) && is_written(g, *w, s->rows, s->columns);
}

static bool target_overlaps_source(const struct step *s)
{
    return s->to.matrix == s->a.matrix && abs(s->to.row - s->a.row) < s->rows &&
           abs(s->to.column - s->a.column) < s->columns;
}

static bool choose_target(struct generator *g, struct step *s, bool *renews)
{
    /* Targets that alias the source are where compilers go wrong, so they get extra weight. */
    int matrix = below(g, 4) ? below(g, MATRIX_COUNT) : s->a.matrix;
    enum role role = g->program->matrices[matrix].role;
    s->to = (struct window){matrix, 0, 0};
    *renews = role == A_NAME && s->action != ACCUMULATE && s->action != SHIFT &&
              s->action != FILL && below(g, 4);
    if (*renews || role < AN_INOUT)
        return *renews;
    if (s->action == TOTAL)
        return place(g, matrix, 1, 1, &s->to);
    if (s->action == ACCUMULATE)
        return place_source(g, matrix, s, &s->to) && !target_overlaps_source(s);
    if (matrix == s->a.matrix && below(g, 2)) {
        s->to = s->a;
        return true;
    }
    return place(g, matrix, s->rows, s->columns, &s->to);
}

static void try_step(struct generator *g)
{
    struct step s = {.action = (enum action)below(g, ACTION_COUNT)};
    s.scalar = below(g, SCALAR_COUNT + 2) - 2;
    s.number = below(g, 3) ? (uint32_t)below(g, INT32_MAX) : 0;
    int source = below(g, MATRIX_COUNT);
    const struct matrix *m = &g->program->matrices[source];
    bool whole = below(g, 2), renews;
    s.rows = whole ? m->rows : below(g, 40) ? 1 + below(g, 5) : 0;
    s.columns = whole ? m->columns : below(g, 40) ? 1 + below(g, 5) : 0;
    if (m->rows < 0 || (s.action == SHIFT && s.columns == 0) || !place_source(g, source, &s, &s.a))
        return;
    if (!place_source(g, below(g, MATRIX_COUNT), &s, &s.b))
        place_source(g, FULL_INPUT, &s, &s.b);
    if (choose_target(g, &s, &renews))
        emit(g, s, renews);
}

/* Outputs must be written in full. */
static void complete_output(struct generator *g, int matrix)
{
    const struct matrix *m = &g->program->matrices[matrix];
    for (int row = 0; row < m->rows; row++)
        for (int column = 0; column < m->columns; column++) {
            struct step s = {.action = COPY, .rows = 1, .to = {matrix, row, column}};
            while (column + s.columns < m->columns && !g->written[matrix][row][column + s.columns])
                s.columns++;
            if (s.columns > 0)
                emit(g, s, false);
        }
}

/* Otherwise gkc would drop most of the work as unused. */
static void keep_alive(struct generator *g, int matrix)
{
    const struct matrix *m = &g->program->matrices[matrix];
    struct step s = {.action = ACCUMULATE, .rows = m->rows, .columns = m->columns};
    if (m->rows >= 0 && place_source(g, matrix, &s, &s.a) && place_source(g, SINK, &s, &s.to))
        emit(g, s, false);
}

void generate_program(uint64_t seed, struct program *program)
{
    char *text;
    size_t size;
    struct generator g = {.program = program, .random = seed, .text = open_memstream(&text, &size)};
    ck_assert_ptr_nonnull(g.text);
    program->step_count = 0;
    declare(&g);
    for (int steps = 15 + below(&g, 60); program->step_count < steps;)
        try_step(&g);
    for (int i = 0; i < MATRIX_COUNT; i++)
        if (program->matrices[i].role == AN_OUTPUT)
            complete_output(&g, i);
        else if (program->matrices[i].role > AN_OUTPUT)
            keep_alive(&g, i);
    fclose(g.text);
    program->text = format("%s", text);
    free(text);
}

int seed_count(int usual)
{
    const char *asked = getenv("GK_TEST_SEEDS");
    long count = asked ? strtol(asked, NULL, 10) : 0;
    return count > 0 ? (int)count : usual;
}
