/* Sends a contraction of two operands to std/blas.gk as one product, or one batch of them.
 *
 * Its letters fall into four groups, and the axes of each group are joined into one. An operand is
 * copied only if its axes do not lie so that they can be joined. */
#include "compiler/front/prelude.h"
#include "compiler/front/products.h"
#include "compiler/ir/run_sizes.h"
#include "compiler/ir/scalar_ranges.h"

enum group { BATCH, ROWS, COLUMNS, INNER, GROUPS };
static const char group_letters[GROUPS] = {'b', 'i', 'j', 'k'};

/* Without an import, a product needs this many multiplications to be worth a library, and this many
 * for each element that it touches. If the host must drive a loop for it, it needs the last. */
enum { LEAST_WORK = 1 << 16, LEAST_REUSE = 3, LEAST_WORK_IN_LOOP = 1 << 25 };
/* Up to so many passes over a matrix of halves move fewer bytes than making it f32 would. */
enum { MOST_PASSES_OVER_HALVES = 8 };

struct groups {
    unsigned axes[GROUPS];
    double sizes[GROUPS];
    struct letters letters[GROUPS]; /* in the order in which they are joined */
};

static struct groups find_groups(const struct contraction *c)
{
    unsigned a = axes_of_operand(c, 0), b = axes_of_operand(c, 1);
    struct groups g = {.axes = {a & b & ~c->summed, a & ~b, b & ~a, a & b & c->summed}};
    for (int i = 0; i < GROUPS; i++)
        g.sizes[i] = count_points_of(c, g.axes[i]);
    return g;
}

static bool is_stored_as_halves(const struct array *operand)
{
    return operand->term->view && is_half((gkrt_type)operand->term->node.bits);
}

/* Whether a library would be slower, even if it has been imported. */
static bool suits_generated_loops(const struct elaborator *e, const struct contraction *c)
{
    struct groups g = find_groups(c);
    if (shape_uses_loop_index(e->module, &c->space) &&
        (count_points_of(c, ~0U) < LEAST_WORK_IN_LOOP ||
         MIN(MIN(g.sizes[ROWS], g.sizes[COLUMNS]), g.sizes[INNER]) < 2 * LEAST_REUSE))
        return true;
    if (is_half(common_array_type(c->operands, 2)))
        return false;
    return (is_stored_as_halves(&c->operands[0]) && g.sizes[COLUMNS] <= MOST_PASSES_OVER_HALVES &&
            g.sizes[ROWS] >= g.sizes[COLUMNS]) ||
           (is_stored_as_halves(&c->operands[1]) && g.sizes[ROWS] <= MOST_PASSES_OVER_HALVES &&
            g.sizes[COLUMNS] >= g.sizes[ROWS]);
}

static bool has_library_call(const struct contraction *c, const struct groups *g)
{
    for (int i = 0; i < GROUPS; i++)
        if (g->sizes[i] > INT32_MAX)
            return false;
    bool is_matrix_product = g->axes[ROWS] && g->axes[COLUMNS],
         is_vector_product = !g->axes[BATCH] && (g->axes[ROWS] || g->axes[COLUMNS]);
    return !gk_is_integral(common_array_type(c->operands, 2)) && g->axes[INNER] &&
           g->axes[INNER] == (c->summed & (axes_of_operand(c, 0) | axes_of_operand(c, 1))) &&
           (is_matrix_product || is_vector_product);
}

static bool is_compute_bound(const struct groups *g)
{
    double m = g->sizes[ROWS], n = g->sizes[COLUMNS], k = g->sizes[INNER];
    return g->sizes[BATCH] * m * n * k >= LEAST_WORK &&
           m * n * k >= LEAST_REUSE * (m * k + k * n + m * n);
}

/* Clears `*has_it` if it is not installed for all that the plan may run on. */
static bool load_blas(struct elaborator *e, const struct location *use, bool *has_it)
{
    struct prelude *prelude = &e->prelude;
    if (!prelude->has_sought_blas && find_standard_library(e->pool)) {
        if (!load_prelude_file(e, "std/blas.gk", use))
            return false;
        const struct library *library =
            binding_of(e, intern_name_as(e->syntax, "blas", strlen("blas"), true))->library;
        prelude->has_blas = library && is_installed(e->options->catalogue, library, "cublas_v2.h");
    }
    prelude->has_sought_blas = true;
    *has_it = prelude->has_blas;
    return true;
}

/* In a plan for a GPU, a function on the host would change who runs all the other host ops. */
static bool may_load_blas(const struct elaborator *e)
{
    return !e->options->no_blas && !(e->ir->is_placed && e->ir->place == GKP_ON_HOST);
}

/* The first load that has all of the operand's axes, or NULL. */
static const struct term *find_full_load(const struct term *term, const struct shape *shape)
{
    bool is_full = term->view && !is_gather(&term->node);
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        is_full &= shape->extents[axis] == 1 || term->node.map.steps[axis];
    const struct term *found = is_full ? term : NULL;
    for (uint32_t i = 0; !found && i < term->node.input_count; i++)
        found = find_full_load(term->inputs[i], shape);
    return found;
}

/* The letters of an operand's axes, from the one whose elements lie furthest apart. */
static struct letters letters_by_step(const struct contraction *c, uint32_t i)
{
    const struct array *operand = &c->operands[i];
    const struct term *load = find_full_load(operand->term, &operand->shape);
    struct index_map map = load ? load->node.map : dense_map(&operand->shape);
    struct letters letters = {""};
    int64_t steps[GKRT_MAX_RANK];
    for (uint32_t axis = 0, count = 0; axis < operand->shape.rank; axis++) {
        if (operand->shape.extents[axis] == 1 || strchr(letters.at, c->inputs[i].at[axis]))
            continue;
        uint32_t at = count++;
        for (; at > 0 && steps[at - 1] < llabs(map.steps[axis]); at--) {
            steps[at] = steps[at - 1];
            letters.at[at] = letters.at[at - 1];
        }
        steps[at] = llabs(map.steps[axis]);
        letters.at[at] = c->inputs[i].at[axis];
    }
    return letters;
}

static struct letters select_letters(const struct contraction *c, struct letters from,
                                     unsigned axes)
{
    struct letters letters = {""};
    for (size_t i = 0, count = 0; from.at[i]; i++)
        if (axes >> axis_of(c, from.at[i]) & 1)
            letters.at[count++] = from.at[i];
    return letters;
}

/* A tensor of the product, before and after its axes are joined. */
struct layout {
    struct letters letters, joined_letters;
    struct shape joined;
};

/* The batch comes first. Of the other two groups, the last is the one that `like` ends with. */
static struct layout lay_out(struct elaborator *e, const struct contraction *c,
                             const struct groups *g, enum group first, enum group second,
                             struct letters like)
{
    like = select_letters(c, like, g->axes[first] | g->axes[second]);
    bool swaps = strchr(g->letters[first].at, like.at[strlen(like.at) - 1]);
    const enum group order[] = {BATCH, swaps ? second : first, swaps ? first : second};
    struct layout layout = {0};
    for (size_t i = 0, count = 0; i < COUNT_OF(order); i++) {
        const char *own = g->letters[order[i]].at;
        if (!*own)
            continue;
        uint32_t axis = layout.joined.rank++;
        layout.joined_letters.at[axis] = group_letters[order[i]];
        copy_axis(&layout.joined, axis, &c->space, axis_of(c, *own));
        struct text text = axis_text(&layout.joined, axis);
        for (const char *at = own + 1; *at; at++)
            text = short_text("%s * %s", text.text, axis_text(&c->space, axis_of(c, *at)).text);
        if (own[1])
            set_length(e->module, &layout.joined, axis,
                       count_of_axes(e->module, &c->space, g->axes[order[i]]), text.text);
        while (*own)
            layout.letters.at[count++] = *own++;
    }
    return layout;
}

/* Makes a load into a view without axes of length 1, if that is all that it differs by. */
static bool find_view(struct ir_builder *ir, struct array *array, gkrt_type type, struct view *view)
{
    const struct term *term = array->term;
    if (!term->view || is_gather(&term->node) || term->node.bits != type)
        return false;
    struct shape shape = view_shape(term->view);
    *view = *term->view;
    view->rank = 0;
    for (uint32_t axis = 0; axis < shape.rank; axis++)
        if (shape.extents[axis] != 1)
            view->axes[view->rank++] = term->view->axes[axis];
    struct array whole = array_of_view(ir, view, array->location);
    bool is = same_shape(&whole.shape, &array->shape) &&
              memcmp(&whole.term->node.map, &term->node.map, sizeof term->node.map) == 0 &&
              term->node.map.steps[view->rank - MIN(view->rank, 2)] <= INT32_MAX;
    if (is)
        *array = whole;
    return is;
}

static bool join_axes(struct elaborator *e, const struct contraction *c, uint32_t i,
                      const struct layout *layout, struct array *array)
{
    gkrt_type type = common_array_type(c->operands, 2);
    struct view view;
    *array = c->operands[i];
    widen_constant(e, array, type);
    if (!rearrange(e, c, array, c->inputs[i], layout->letters))
        return false;
    bool is_joined = array->shape.rank == layout->joined.rank;
    if (!(find_view(e->ir, array, type, &view) && (is_joined || is_contiguous(e->ir, &view))) &&
        !(promote_array(e->ir, array, type) && store_anew(e->ir, array, type, &view)))
        return false;
    *array = array_of_view(e->ir, &view, array->location);
    return is_joined || reshape_array(e->ir, array->location, array, layout->joined);
}

static bool call_blas(struct elaborator *e, const struct contraction *c, struct groups *g,
                      struct target *target, struct array *result)
{
    const struct letters orders[] = {letters_by_step(c, 0), letters_by_step(c, 1)};
    uint32_t larger = g->sizes[COLUMNS] > g->sizes[ROWS];
    for (int i = 0; i < GROUPS; i++)
        g->letters[i] = select_letters(c,
                                       orders[i == ROWS      ? 0
                                              : i == COLUMNS ? 1
                                                             : larger],
                                       g->axes[i]);
    struct layout layouts[] = {lay_out(e, c, g, ROWS, INNER, orders[0]),
                               lay_out(e, c, g, INNER, COLUMNS, orders[1]),
                               lay_out(e, c, g, ROWS, COLUMNS, c->output)};
    struct contraction joined = {c->syntax, c->location, .output = layouts[2].joined_letters,
                                 .count = 2};
    for (uint32_t i = 0; i < 2; i++) {
        joined.inputs[i] = layouts[i].joined_letters;
        if (!join_axes(e, c, i, &layouts[i], &joined.operands[i]))
            return false;
    }
    struct shape shape = shape_of_letters(c, c->output);
    struct letters wanted = select_letters(
        c, c->output, ~g->axes[INNER] & (axes_of_operand(c, 0) | axes_of_operand(c, 1)));
    bool is_direct = strcmp(wanted.at, layouts[2].letters.at) == 0;
    if (!measure_space(e, &joined) ||
        !call_standard_product(e, &joined, is_direct ? target : NULL, &shape, result))
        return false;
    return !result->term || (target && target->is_written) ||
           (reshape_array(e->ir, c->location, result, shape_of_letters(c, layouts[2].letters)) &&
            rearrange(e, c, result, layouts[2].letters, c->output));
}

bool multiply_matrices(struct elaborator *e, const struct contraction *c, struct target *target,
                       struct array *result)
{
    struct groups g = find_groups(c);
    if (!has_library_call(c, &g) || suits_generated_loops(e, c))
        return true;
    bool has_blas = imports_blas(e);
    if (!has_blas && is_compute_bound(&g) && may_load_blas(e) &&
        !load_blas(e, &c->syntax->location, &has_blas))
        return false;
    return !has_blas || call_blas(e, c, &g, target, result);
}
