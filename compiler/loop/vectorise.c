/* Chooses how much a GPU's thread moves at once: its lanes, the width of a slot, and how many slots
 * are loaded before any is computed, so that many loads are in flight. It also places the barriers.
 */
#include "compiler/ir/run_sizes.h"
#include "compiler/loop/loops.h"

enum { WIDEST_ACCESS = 16, BYTES_IN_FLIGHT = 64, MOST_UNROLLED_NODES = 512, FEW_NODES = 64 };
/* What a thread has room for beside its addresses, where the grid is full. */
enum { REGISTER_BYTES = 192 };

bool *find_team_uniform(const struct program *p, const struct step *step)
{
    const struct loop_nest *f = &step->nest;
    bool *uniform = find_constant_along(f, p->kind == CUDA_CODE ? own_bits(p, step) : ~0U);
    for (size_t i = 0; i < f->nodes.count; i++) {
        const struct node *node = &f->nodes.items[i];
        enum memory_space space =
            touches_memory(node) ? p->operands.items[node->source].space : GLOBAL_SPACE;
        uniform[i] &= space != ROW_SPACE && !(space == TEAM_SPACE && p->kind == HOST_CODE);
        for (uint32_t k = 0; k < node->input_count; k++)
            uniform[i] &= uniform[node->inputs[k]];
    }
    return uniform;
}

bool is_streamed(const struct program *p, const struct node *node, bool is_uniform)
{
    return touches_memory(node) && !node->in_epilogue && !is_gather(node) && !is_uniform &&
           p->operands.items[node->source].space <= TEAM_SPACE;
}

uint32_t size_of_accumulator(const struct loop_nest *f, const struct node *node)
{
    return node->bits == OP_ARGMAX ? 2 * sizeof(int64_t)
                                   : gk_types[f->nodes.items[node->inputs[0]].type].size;
}

/* A wide access tests its alignment, so a step that varies is given the benefit of the doubt. */
static bool is_aligned(const struct module *module, const struct program *p,
                       const struct step *step, const struct node *node)
{
    const struct mapping *m = &step->mapping;
    const struct operand *o = &p->operands.items[node->source];
    const struct index_map *map = &node->map;
    uint32_t inner = last_axis_of(m->item_axes);
    bool is = map->steps[inner] == 1 && gk_types[node->bits].size * m->lanes <= WIDEST_ACCESS &&
              (o->view.offset + (uint64_t)map->offset) % (uint64_t)m->lanes == 0 &&
              o->size % m->lanes == 0 &&
              !(map->start && is_in_kernel(module, p, map->start->expression) &&
                power_of_two_factor(module, map->start->expression) < (uint64_t)m->lanes);
    for (uint32_t axis = 0; axis < step->nest.space.rank; axis++)
        is &= axis == inner || map->steps[axis] % m->lanes == 0 ||
              fingerprint_of_step(map, axis) != (uint64_t)map->steps[axis];
    return is;
}

/* The bytes that a lane moves. */
struct traffic {
    uint32_t largest, loaded, fetched; /* the last are not from the cache */
};

static struct traffic find_traffic(const struct program *p, const struct step *step,
                                   const bool *uniform)
{
    const struct loop_nest *f = &step->nest;
    struct traffic t = {.largest = 1};
    EACH(node, f->nodes) {
        if (!is_streamed(p, node, uniform[node - f->nodes.items]))
            continue;
        uint32_t size = gk_types[node->bits].size;
        bool is_broadcast = false;
        for (uint32_t axis = 0; axis < f->space.rank; axis++)
            is_broadcast |= node->map.steps[axis] == 0;
        t.largest = MAX(t.largest, size);
        t.loaded += node->operation == OP_LOAD ? size : 0;
        t.fetched += node->operation == OP_LOAD && !is_broadcast ? size : 0;
    }
    return t;
}

static void choose_lanes(const struct program *p, struct step *step, struct traffic t, bool is_few)
{
    struct mapping *m = &step->mapping;
    int64_t rounds = GK_DIVIDE_UP(m->items, m->split_factor * LANES * m->thread_group),
            room = MIN(MOST_UNROLLED_NODES / LANES / (int64_t)step->nest.nodes.count,
                       BYTES_IN_FLIGHT / LANES / MAX(t.fetched, 2));
    m->lanes = LANES;
    m->rounds = 1;
    if (m->tile[0])
        m->rounds = m->tile[0] * m->tile[1] / p->block / LANES;
    else if (m->is_row)
        m->rounds = (int)rounds;
    else if (step->nest.reduced)
        m->rounds = (int)MAX(p->is_generic && rounds > 1 ? room : MIN(rounds, room), 1);
    else if (p->is_joined)
        m->lanes = p->is_small != NONE ? 1 : power_of_two(GK_DIVIDE_UP(m->items, p->team), LANES);
    else
        m->lanes = is_few ? 1 : t.largest <= 2 ? 2 * LANES : LANES;
}

static int choose_width(const struct module *module, const struct program *p,
                        const struct step *step, const bool *uniform)
{
    const struct mapping *m = &step->mapping;
    uint32_t inner = last_axis_of(m->item_axes);
    const struct run_size *length = step->nest.space.lengths[inner];
    int64_t factor = length ? (int64_t)power_of_two_factor(module, length->expression)
                            : step->nest.space.extents[inner];
    bool can = m->is_in_rows && !m->tile[0] && m->items > 1 &&
               (factor % m->lanes == 0 || m->item_axes == 1U << inner);
    EACH(node, step->nest.nodes)
        if (can && is_streamed(p, node, uniform[node - step->nest.nodes.items]))
            can = node->map.steps[inner] == 0 || is_aligned(module, p, step, node);
    return can ? m->lanes : 1;
}

/* Spilling registers costs far more than having fewer loads in flight. */
static void choose_loaded(struct program *p, struct step *step, int loaded)
{
    struct mapping *m = &step->mapping;
    int room = REGISTER_BYTES;
    EACH(node, step->nest.nodes)
        if (node->operation == OP_REDUCE)
            room -= LANES * (int)size_of_accumulator(&step->nest, node);
    m->loaded = count_slots(m);
    while (m->loaded > 1 && (count_slots(m) % m->loaded || m->loaded * m->width * loaded > room))
        m->loaded--;
    if (!p->is_joined)
        p->fills_processors = step->nest.reduced && step->nest.nodes.count <= FEW_NODES &&
                              m->loaded * m->width * loaded <= room;
}

/* A kernel for sizes on both sides of a full grid has a mapping for each. */
static void specialise_by_size(const struct loop_target *t, struct program *p, int64_t many)
{
    struct module *module = t->module;
    const struct step given = *p->steps.items;
    uint32_t is_few =
        operation_on(module->context, GKP_LESS, count_of_axes(module, &given.nest.space, ~0U),
                     integer_expression(module, many));
    const struct step steps[] = {
        {BRANCH_STEP, .count = is_few}, given, {.kind = ELSE_STEP}, given, {.kind = END_STEP}};
    p->steps = (step_list){0};
    POOL_APPEND(&module->context->pool, p->steps, steps, COUNT_OF(steps));
}

static bool touch_alike(const struct program *p, const struct node *a, const struct node *b)
{
    const struct operand *x = &p->operands.items[a->source], *y = &p->operands.items[b->source];
    return touches_memory(b) && (a->operation == OP_STORE || b->operation == OP_STORE) &&
           x->space <= TEAM_SPACE && x->space == y->space && x->view.buffer == y->view.buffer;
}

static bool must_wait(const struct program *p, const struct step *since, const struct step *step)
{
    for (; since < step; since++)
        EACH(earlier, since->nest.nodes)
            EACH(node, step->nest.nodes)
                if (touches_memory(earlier) && touches_memory(node) &&
                    touch_alike(p, earlier, node))
                    return true;
    return false;
}

/* Every way into or out of a body that stores to memory passes a barrier, so only the steps within
 * one are compared. What follows a test may overwrite it. */
static void place_barriers(struct program *p)
{
    const struct step *since = p->steps.items;
    bool has_stores = false, has_tests = false;
    int depth = 0;
    EACH(step, p->steps) {
        depth += opens_body(step) - (step->kind == END_STEP);
        has_tests |= opens_body(step) && step->nest.nodes.count;
        EACH(node, step->nest.nodes)
            has_stores |= depth > 0 && node->operation == OP_STORE &&
                          p->operands.items[node->source].space <= TEAM_SPACE;
    }
    EACH(step, p->steps) {
        bool follows_test = has_tests && step - 1 == since && since->kind >= ELSE_STEP;
        step->waits = step->kind == NEST_STEP ? follows_test || must_wait(p, since, step)
                      : opens_body(step)      ? since < step
                                              : has_stores;
        since = step->waits || step->kind != NEST_STEP ? step : since;
    }
}

/* While a team combines its totals, only other teams can keep memory busy. */
static bool has_light_rows(const struct module *module, const struct program *p)
{
    int64_t bytes = 0;
    bool has = !p->has_loops && p->batch.rank > 0;
    EACH(o, p->operands)
        bytes += o->space == ROW_SPACE
                     ? o->size * MAX(gk_types[access_type(module, &o->view)].size, 4)
                     : 0;
    EACH(step, p->steps)
        has &= step->nest.nodes.count <= FEW_NODES / 2 &&
               (step->mapping.is_row || step->mapping.items == 1);
    return has && bytes <= BYTES_IN_FLIGHT;
}

void vectorise_loops(const struct loop_target *t, struct program *p)
{
    if (p->kind == HOST_CODE)
        return;
    const struct step *first = p->steps.items;
    int64_t many = full_grid(t->machine) * USUAL_BLOCK;
    struct interval points = range_of(t->module, count_of_axes(t->module, &first->nest.space, ~0U));
    if (!p->is_joined && !first->nest.reduced && !first->mapping.tile[0] && points.least < many &&
        points.most >= many)
        specialise_by_size(t, p, many);
    int row_width = LANES;
    for (int is_final = 0; is_final < 2; is_final++)
        EACH(step, p->steps) {
            if (step->nest.nodes.count == 0)
                continue;
            struct mapping *m = &step->mapping;
            bool *uniform = find_team_uniform(p, step);
            struct traffic traffic = find_traffic(p, step, uniform);
            choose_lanes(p, step, traffic, points.most < many || step == p->steps.items + 1);
            m->width = choose_width(t->module, p, step, uniform);
            if (m->is_row)
                m->width = row_width = MIN(row_width, m->width);
            choose_loaded(p, step, (int)traffic.loaded);
            if (m->is_row && !traffic.fetched)
                m->loaded = MIN(m->loaded, m->lanes / m->width);
            free(uniform);
        }
    if (p->team > 1)
        place_barriers(p);
    p->fills_processors |= p->is_joined && has_light_rows(t->module, p);
}
