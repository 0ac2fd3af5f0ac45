/* Copies and fills of every element width and rank, against a loop over coordinates. Whole
 * tensors are compared, so a byte written outside a view shows too. */
#include "tests/runtime/moves.h"

#include "tests/runtime/support/platforms.h"

static const struct element {
    const char *type;
    size_t width;
    /* CUDA can use a memset for the second literal of each type, but not always the first. */
    struct literal {
        const char *text;
        uint64_t bits[2];
    } literals[2];
} elements[] = {
    {"u8", 1, {{"171", {171}}, {"0", {0}}}},
    {"i16", 2, {{"258", {258}}, {"-1", {0xffff}}}},
    {"f32", 4, {{"1.5", {0x3fc00000}}, {"0", {0}}}},
    {"u64", 8, {{"258", {258}}, {"4294967297", {0x100000001}}}},
    {"c128", 16, {{"1.5", {0x3ff8000000000000}}, {"0", {0}}}},
};

enum { MOVES = 24, MAX_BYTES = 16 * 6561 };
enum source { TENSOR, SCALAR, FIRST_LITERAL, SECOND_LITERAL, SOURCE_COUNT };

struct move {
    enum source source;
    int extent[GKRT_MAX_RANK], to[GKRT_MAX_RANK], from[GKRT_MAX_RANK];
};

/* Each move is an entry, from a tensor `x` to a tensor `y` of the same shape. */
struct scene {
    const struct element *element;
    const char *name;
    int rank, side;
    size_t bytes;
    struct move moves[MOVES];
};

/* The first moves are whole, the next cut only the outermost axis, and the rest cut any. */
static void draw_move(struct scene *scene, int index, uint64_t *random)
{
    struct move *m = &scene->moves[index];
    m->source = (enum source)(index % SOURCE_COUNT);
    for (int axis = 0; axis < scene->rank; axis++) {
        bool cut = index >= 2 * SOURCE_COUNT
                       ? index >= MOVES - SOURCE_COUNT || random_below(random, 2)
                       : index >= SOURCE_COUNT && axis == 0;
        int spare = cut ? 1 + (int)random_below(random, (scene->side - 1) / 2) : 0;
        m->extent[axis] = scene->side - spare;
        m->to[axis] = (int)random_below(random, spare + 1);
        m->from[axis] = (int)random_below(random, spare + 1);
    }
}

static const char *spell_view(const struct scene *scene, const int *first, const int *extent)
{
    const char *text = "";
    for (int axis = 0; axis < scene->rank; axis++)
        text = format("%s%s%d:%d", text, axis ? ", " : "", first[axis], first[axis] + extent[axis]);
    return text;
}

static const char *draw_scene(struct scene *scene, uint64_t seed)
{
    const char *name = scene->name, *type = scene->element->type, *shape = "";
    scene->bytes = scene->element->width;
    for (int axis = 0; axis < scene->rank; axis++) {
        shape = format("%s%s%d", shape, axis ? ", " : "", scene->side);
        scene->bytes *= scene->side;
    }
    const char *text = format("input %s x%s[%s]; inout %s y%s[%s]; scalar %s k%s = 0;\n", type,
                              name, shape, type, name, shape, type, name);
    for (int i = 0; i < MOVES; i++) {
        draw_move(scene, i, &seed);
        const struct move *m = &scene->moves[i];
        const char *source =
            m->source == TENSOR   ? format("x%s[%s]", name, spell_view(scene, m->from, m->extent))
            : m->source == SCALAR ? format("k%s", name)
                                  : scene->element->literals[m->source - FIRST_LITERAL].text;
        text = format("%sentry e%s_%d { y%s[%s] = %s; }\n", text, name, i, name,
                      spell_view(scene, m->to, m->extent), source);
    }
    return text;
}

static void make_move(const struct scene *scene, const struct move *m, char *y, const char *x,
                      const void *scalar)
{
    size_t width = scene->element->width;
    for (size_t cell = 0; cell < scene->bytes / width; cell++) {
        size_t from = 0, weight = 1;
        bool inside = true;
        for (int axis = scene->rank - 1; inside && axis >= 0; axis--, weight *= scene->side) {
            int along = (int)(cell / weight % scene->side) - m->to[axis];
            inside = along >= 0 && along < m->extent[axis];
            from += (m->from[axis] + along) * weight;
        }
        if (inside)
            memcpy(y + cell * width,
                   m->source == TENSOR   ? x + from * width
                   : m->source == SCALAR ? scalar
                                         : scene->element->literals[m->source - FIRST_LITERAL].bits,
                   width);
    }
}

static void play_scene(gkrt_instance *instance, const struct scene *scene)
{
    static char x[MAX_BYTES], y[MAX_BYTES], scalar[16];
    const char *target = format("y%s", scene->name);
    fill_randomly(x, scene->bytes, 1000);
    ASSERT_OK(gkrt_write(instance, format("x%s", scene->name), x, scene->bytes));
    for (int i = 0; i < MOVES; i++) {
        fill_randomly(y, scene->bytes, i);
        fill_randomly(scalar, sizeof scalar, 2000 + i);
        ASSERT_OK(gkrt_write(instance, target, y, scene->bytes));
        ASSERT_OK(gkrt_write(instance, format("k%s", scene->name), scalar, scene->element->width));
        run(instance, format("e%s_%d", scene->name, i));
        make_move(scene, &scene->moves[i], y, x, scalar);
        assert_tensor(instance, target, y, scene->bytes);
    }
}

START_TEST(views_of_every_width_and_rank_are_copied_and_filled)
{
    static const int sides[GKRT_MAX_RANK] = {3001, 37, 9, 5, 4, 3, 3, 3};
    static struct scene scenes[GKRT_MAX_RANK];
    for (const struct element *e = elements; e < elements + COUNT_OF(elements); e++) {
        const char *graph = "";
        for (int i = 0; i < GKRT_MAX_RANK; i++) {
            scenes[i] = (struct scene){.element = e,
                                       .name = format("_%s_rank%d", e->type, i + 1),
                                       .rank = i + 1,
                                       .side = sides[i]};
            graph = format("%s%s", graph, draw_scene(&scenes[i], 10 * e->width + i));
        }
        gkrt_plan *plan = compile(graph);
        EACH_REPLAY(replay) {
            gkrt_instance *instance = instantiate(plan, replay);
            for (int i = 0; i < GKRT_MAX_RANK; i++)
                play_scene(instance, &scenes[i]);
            gkrt_instance_destroy(instance);
        }
        gkrt_plan_close(plan);
    }
}
END_TEST

/* More elements than CUDA's copy kernel starts threads. */
START_TEST(a_long_column_is_copied_whole)
{
    static unsigned char v[2100000][2];
    gkrt_plan *plan = compile("inout u8 v[2100000, 2]; v[:, 0] = v[:, 1];");
    EACH_REPLAY(replay) {
        gkrt_instance *instance = instantiate(plan, replay);
        fill_randomly(v, sizeof v, replay);
        WRITE(instance, "v", v);
        run(instance, NULL);
        for (size_t i = 0; i < COUNT_OF(v); i++)
            v[i][0] = v[i][1];
        ASSERT_TENSOR(instance, "v", v);
        gkrt_instance_destroy(instance);
    }
    gkrt_plan_close(plan);
}
END_TEST

void add_move_tests(TCase *tests)
{
    tcase_add_test(tests, views_of_every_width_and_rank_are_copied_and_filled);
    tcase_add_test(tests, a_long_column_is_copied_whole);
}
