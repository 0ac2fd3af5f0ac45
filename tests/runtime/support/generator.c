/* Draws statements at random and keeps those that the language allows. It tracks which cells have
 * been written, so that none is read too early. */
#include "tests/runtime/support/generator.h"

const struct variable scalars[FIRST_INDEX] = {[K0] = {"k0", 0, INT32_MAX},
                                              [K1] = {"k1", 0, INT32_MAX},
                                              [N0] = {"n0", 0, 5},
                                              [N1] = {"n1", 1, 3}};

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
    [FIRST_LOCAL] = {"l0", A_NAME, -1, -1},
    {"l1", A_NAME, -1, -1},
    {"l2", A_NAME, -1, -1},
};

int64_t least_of(const struct generator *g, struct amount amount)
{
    return (amount.modulus ? 0 : g->variables[amount.variable].least) + amount.constant;
}

int64_t most_of(const struct generator *g, struct amount amount)
{
    return (amount.modulus ? amount.modulus - 1 : g->variables[amount.variable].most) +
           amount.constant;
}

static int draw_variable(struct generator *g)
{
    int index = FIRST_INDEX + below(g, MAX_DEPTH);
    for (int i = 0; i < MAX_DEPTH && !g->variables[index].name; i++)
        index = FIRST_INDEX + i;
    return g->variables[index].name && below(g, 4) ? index : K0 + below(g, FIRST_INDEX - K0);
}

struct amount draw_amount(struct generator *g, int most)
{
    struct amount amount = {.variable = draw_variable(g)};
    if (most_of(g, amount) > most || below(g, 4) == 0)
        amount.modulus = 2 + below(g, most);
    amount.constant = below(g, most - (int)most_of(g, amount) + 1);
    return amount;
}

const char *spell_amount(const struct generator *g, struct amount amount)
{
    const char *text = g->variables[amount.variable].name;
    long long constant = amount.constant;
    if (amount.variable == NOTHING)
        return format("%lld", constant);
    if (amount.modulus)
        text = format("%s %% %d", text, amount.modulus);
    return constant ? format("%s %c %lld", text, constant < 0 ? '-' : '+', llabs(constant)) : text;
}

static bool is_shifted(struct window w)
{
    return w.row.variable != NOTHING || w.column.variable != NOTHING;
}

static void mark(struct generator *g, struct window w, int rows, int columns, bool written)
{
    for (int row = 0; !is_shifted(w) && row < rows; row++)
        for (int column = 0; column < columns; column++)
            g->written.cells[w.matrix][w.row.constant + row][w.column.constant + column] = written;
}

bool is_written(const struct generator *g, struct window w, int rows, int columns)
{
    bool all = true;
    for (int64_t row = least_of(g, w.row); row < most_of(g, w.row) + rows; row++)
        for (int64_t at = least_of(g, w.column); at < most_of(g, w.column) + columns; at++)
            all &= g->written.cells[w.matrix][row][at];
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

static const char *draw_location(struct generator *g, bool is_home)
{
    static const char *const places[] = {"on host", "on device 0", "on device 1", "on pinned"};
    if (!g->placing || random_below(&g->placing, is_home ? 2 : 4) == 0)
        return NULL;
    return places[random_below(&g->placing, 3 + is_home)];
}

static void declare(struct generator *g)
{
    static const char *const keywords[] = {"input", "const", "inout", "state", "output", "temp"};
    memcpy(g->variables, scalars, sizeof scalars);
    for (const struct variable *v = scalars + K0; v < scalars + FIRST_INDEX; v++)
        if (v->most == INT32_MAX)
            fprintf(g->text, "scalar u32 %s = 0;\n", v->name);
        else
            fprintf(g->text, "scalar i32 %s in %d..%d;\n", v->name, (int)v->least,
                    (int)v->most + 1);
    /* Only tensors of one shape can be swapped. */
    int usual_rows = 1 + below(g, SIDE), usual_columns = 1 + below(g, SIDE);
    for (int i = 0; i < MATRIX_COUNT; i++) {
        struct matrix *m = &g->program->matrices[i];
        *m = cast[i];
        if (m->role == A_NAME)
            continue;
        if (m->rows == 0) {
            bool is_usual = g->has_control && below(g, 4);
            m->rows = is_usual ? usual_rows : 1 + below(g, SIDE);
            m->columns = is_usual ? usual_columns : 1 + below(g, SIDE);
        }
        mark(g, (struct window){.matrix = i}, m->rows, m->columns, m->role < AN_OUTPUT);
        fprintf(g->text, "%s u32 %s[%d, %d]", keywords[m->role], m->name, m->rows, m->columns);
        const char *home = draw_location(g, true);
        if (home)
            fprintf(g->text, " %s", home);
        if (m->role == A_CONSTANT)
            declare_constant(g, m);
        fputs(";\n", g->text);
    }
}

/* Spells a range in one of the ways that mean it. */
static const char *spell_range(struct generator *g, struct amount from, int count, int extent)
{
    if (from.variable != NOTHING) {
        struct amount to = {from.variable, from.modulus, from.constant + count};
        return format("%s:%s", spell_amount(g, from), spell_amount(g, to));
    }
    int first = (int)from.constant;
    bool from_end = below(g, 4) == 0;
    return format("%s:%s", first == 0 && below(g, 2) ? "" : format("%d", first),
                  from_end                                 ? format("-%d", extent - first - count)
                  : first + count == extent && below(g, 2) ? ""
                                                           : format("%d", first + count));
}

const char *spell_window(struct generator *g, struct window w, int rows, int columns)
{
    const struct matrix *m = &g->program->matrices[w.matrix];
    if (rows == m->rows && columns == m->columns && below(g, 4))
        return m->name;
    const char *down = spell_range(g, w.row, rows, m->rows);
    return format("%s[%s, %s]", m->name, down, spell_range(g, w.column, columns, m->columns));
}

struct step *add_step(struct generator *g, struct step s)
{
    ck_assert_int_lt(g->program->step_count, MAX_STEPS);
    g->program->steps[g->program->step_count] = s;
    return &g->program->steps[g->program->step_count++];
}

static uint64_t features_of(const struct generator *g, const struct step *s)
{
    bool is_temporary = g->program->matrices[s->to.matrix].role >= A_TEMPORARY;
    int made = g->depths[s->to.matrix], placer = MAX(s->a.row.variable, s->a.column.variable);
    return FEATURE_IF(s->action <= ADVANCE && s->k.variable >= FIRST_INDEX, INDEX_ARGUMENT) |
           FEATURE_IF(s->action != FILL && placer != NOTHING,
                      placer >= FIRST_INDEX ? INDEX_VIEW : SCALAR_VIEW) |
           FEATURE_IF(is_shifted(s->to), SHIFTED_WRITE) |
           FEATURE_IF(
               is_temporary && g->loops && !made &&
                   (s->action == ACCUMULATE || (s->action != FILL && s->a.matrix == s->to.matrix)),
               CARRIED_TEMPORARY) |
           FEATURE_IF(made, LOCAL_TEMPORARY) |
           FEATURE_IF(s->action == ROLL, g->depth ? LIBRARY_CALL_IN_BODY : LIBRARY_CALL) |
           FEATURE_IF(s->action == ROLL_AND_WAIT, UNCAPTURABLE_CALL);
}

void emit_assignment(struct generator *g, struct step s, bool renews)
{
    int rows = s.action == TOTAL ? 1 : s.rows, columns = s.action == TOTAL ? 1 : s.columns;
    struct matrix *target = &g->program->matrices[s.to.matrix];
    const char *a = spell_window(g, s.a, s.rows, s.columns);
    const char *b = spell_window(g, s.b, s.rows, s.columns);
    const char *to = renews ? target->name : spell_window(g, s.to, rows, columns);
    const char *k = spell_amount(g, s.k);
    const char *const statements[] = {
        [MIX] = format("%s = mix(%s, %s, %s)", to, a, b, k),
        [ADVANCE] = format("%s = advance(%s, %s)", to, a, k),
        [ACCUMULATE] = format("accumulate(%s, %s)", to, a),
        [FLIP] = format("%s = flip(%s)", to, a),
        [SHIFT] = format("%s = shift(%s)", to, a),
        [TOTAL] = format("%s = total(%s)", to, a),
        [COPY] = format(target->role == A_NAME ? "%s = copy(%s)" : "%s = %s", to, a),
        [FILL] = format("%s = %s", to, k),
        [ROLL] = format("%s = roll(%s, %s)", to, a, k),
        [ROLL_AND_WAIT] = format("%s = roll_and_wait(%s, %s)", to, a, k),
    };
    const char *place = draw_location(g, false), *statement = statements[s.action];
    fprintf(g->text, "%*s%s\n", 4 * g->depth, "",
            place ? format("%s { %s; }", place, statement) : format("%s;", statement));
    if (renews) {
        target->rows = rows;
        target->columns = columns;
        g->depths[s.to.matrix] = g->depth;
    }
    struct window changed = s.to;
    changed.column.constant += s.action == SHIFT;
    mark(g, changed, rows, columns - (s.action == SHIFT), true);
    s.features |= features_of(g, &s);
    add_step(g, s);
}

static struct amount draw_place(struct generator *g, int most)
{
    return g->has_control && most > 0 && below(g, 5) == 0 ? draw_amount(g, most)
                                                          : exactly(below(g, most + 1));
}

bool place_window(struct generator *g, int matrix, int rows, int columns, struct window *w)
{
    const struct matrix *m = &g->program->matrices[matrix];
    if (rows > m->rows || columns > m->columns)
        return false;
    w->matrix = matrix;
    w->row = draw_place(g, m->rows - rows);
    w->column = draw_place(g, m->columns - columns);
    return true;
}

static bool place_source(struct generator *g, int matrix, const struct step *s, struct window *w)
{
    return place_window(g, matrix, s->rows, s->columns, w) &&
           is_written(g, *w, s->rows, s->columns);
}

static bool may_meet(const struct generator *g, struct amount a, struct amount b, int length)
{
    return least_of(g, a) < most_of(g, b) + length && least_of(g, b) < most_of(g, a) + length;
}

static bool target_overlaps_source(const struct generator *g, const struct step *s)
{
    return s->to.matrix == s->a.matrix && may_meet(g, s->to.row, s->a.row, s->rows) &&
           may_meet(g, s->to.column, s->a.column, s->columns);
}

/* A name from outside a body keeps its shape there. Some names are kept for bodies. */
static bool may_renew(const struct generator *g, int matrix)
{
    const struct matrix *m = &g->program->matrices[matrix];
    return m->role == A_NAME &&
           (m->rows < 0 ? matrix < FIRST_LOCAL || g->depth > 0 : g->depths[matrix] == g->depth);
}

static bool choose_target(struct generator *g, struct step *s, bool *renews)
{
    /* Targets that alias the source are where compilers go wrong, so they get extra weight. */
    int matrix = below(g, 4) ? below(g, MATRIX_COUNT) : s->a.matrix;
    s->to = (struct window){.matrix = matrix};
    *renews = may_renew(g, matrix) && s->action != ACCUMULATE && s->action != SHIFT &&
              s->action != FILL && below(g, 4);
    if (*renews || g->program->matrices[matrix].role < AN_INOUT)
        return *renews;
    if (s->action == TOTAL)
        return place_window(g, matrix, 1, 1, &s->to);
    if (s->action == ACCUMULATE)
        return place_source(g, matrix, s, &s->to) && !target_overlaps_source(g, s);
    if (matrix == s->a.matrix && below(g, 2)) {
        s->to = s->a;
        return true;
    }
    return place_window(g, matrix, s->rows, s->columns, &s->to);
}

void try_assignment(struct generator *g)
{
    struct step s = {.action = (enum action)below(g, ROLL)};
    if (g->has_control && below(g, 10) == 0)
        s.action = below(g, 4) ? ROLL : ROLL_AND_WAIT;
    s.k.variable = below(g, 2) || g->loops ? draw_variable(g) : NOTHING;
    s.k.constant = below(g, 3) ? below(g, INT32_MAX) : 0;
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
        emit_assignment(g, s, renews);
}

/* Outputs must be written in full. */
static void complete_output(struct generator *g, int matrix)
{
    const struct matrix *m = &g->program->matrices[matrix];
    for (int row = 0; row < m->rows; row++)
        for (int column = 0; column < m->columns; column++) {
            struct step s = {COPY, .rows = 1, .to = {matrix, exactly(row), exactly(column)}};
            while (column + s.columns < m->columns &&
                   !g->written.cells[matrix][row][column + s.columns])
                s.columns++;
            if (s.columns > 0)
                emit_assignment(g, s, false);
        }
}

void keep_alive(struct generator *g, int matrix)
{
    const struct matrix *m = &g->program->matrices[matrix];
    struct step s = {.action = ACCUMULATE, .rows = m->rows, .columns = m->columns};
    if (m->rows >= 0 && place_source(g, matrix, &s, &s.a) && place_source(g, SINK, &s, &s.to))
        emit_assignment(g, s, false);
}

static void generate(uint64_t seed, bool has_control, uint64_t placing, struct program *program)
{
    char *text;
    size_t size;
    struct generator g = {program, seed, open_memstream(&text, &size), .has_control = has_control,
                          .placing = placing};
    ck_assert_ptr_nonnull(g.text);
    program->step_count = 0;
    declare(&g);
    for (int steps = 15 + below(&g, 60); program->step_count < steps;)
        (has_control ? try_statement : try_assignment)(&g);
    for (int i = 0; i < MATRIX_COUNT; i++)
        if (program->matrices[i].role == AN_OUTPUT)
            complete_output(&g, i);
        else if (program->matrices[i].role > AN_OUTPUT)
            keep_alive(&g, i);
    fclose(g.text);
    program->text = format("%s", text);
    free(text);
}

void generate_program(uint64_t seed, struct program *program)
{
    generate(seed, false, 0, program);
}

void generate_control_program(uint64_t seed, struct program *program)
{
    generate(seed, true, 0, program);
}

void generate_placed_program(uint64_t seed, bool has_control, struct program *program)
{
    generate(seed, has_control, ~seed, program);
}

int seed_count(int usual)
{
    const char *asked = getenv("GK_TEST_SEEDS");
    long count = asked ? strtol(asked, NULL, 10) : 0;
    return count > 0 ? (int)count : usual;
}
