/* Kernels for CUDA. The items are the points of the reduced axes, or all points if there are none.
 * A thread group reduces the items of one result, which may also be split over several blocks.
 *
 * A reduction's order depends only on its iteration space. Each thread has four accumulators, its
 * lanes, and items go to the thread group's lanes in rotation. A thread's lanes are adjacent if one
 * vector access can move them, and otherwise lie a thread group apart; both are combined in the
 * same order. A slot is what one access moves. A thread loads a batch of slots before it computes
 * any, so that many loads are in flight. */
#include <inttypes.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"
#include "runtime/plan/plan.h"

enum { LANES = 4, WARP = 32, WIDEST_ACCESS = 16, BYTES_IN_FLIGHT = 64, MOST_UNROLLED_NODES = 512 };
/* What a thread has room for beside its addresses, with four blocks on a multiprocessor. */
enum { REGISTER_BYTES = 192 };
/* An H100 holds this many blocks at once, at four for each multiprocessor. Splitting a reduction
 * over more gains nothing. */
enum { FULL_GRID = 528, LEAST_STEPS_TO_SPLIT = 8, MANY_ITEMS = FULL_GRID * CUDA_BLOCK };

struct thread_mapping {
    struct emitter *emitter;
    unsigned item_axes;     /* a bit for each */
    uint32_t inner;         /* the last of them */
    int64_t items, results; /* at the most */
    bool items_vary;
    int thread_group, thread_stride; /* its threads, and their distance in the block */
    int lanes;                       /* of one thread */
    int width;                       /* of a slot: `lanes` or 1 */
    int steps;                       /* rounds of the lanes in one iteration of the loop */
    int batch;                       /* the slots that are loaded together */
    int64_t split_factor;            /* the blocks that share one result's items */
    bool is_in_rows;                 /* neighbouring threads take neighbouring items */
};

static int power_of_two(int64_t least, int most)
{
    int power = 1;
    while (power < least && power < most)
        power *= 2;
    return power;
}

static bool is_streamed(const struct emitter *e, const struct node *node)
{
    return touches_memory(node) && !node->in_epilogue && !is_gather(node) &&
           !e->uniform[number_of(e, node)];
}

static void form_thread_groups(struct thread_mapping *m)
{
    enum { MANY_ROWS = 1 << 13, MANY_COLUMNS = 1 << 17 };
    int wanted = power_of_two(GK_DIVIDE_UP(m->items, LANES), CUDA_BLOCK);
    if (m->is_in_rows)
        m->thread_group = MIN(wanted, m->results >= MANY_ROWS ? WARP : CUDA_BLOCK);
    else
        m->thread_group = m->results >= MANY_COLUMNS
                              ? 1
                              : MIN(wanted, CUDA_BLOCK / power_of_two(m->results, WARP));
    m->thread_stride = m->is_in_rows ? 1 : CUDA_BLOCK / m->thread_group;
    int64_t steps = GK_DIVIDE_UP(m->items, (int64_t)LANES * m->thread_group);
    int64_t blocks = GK_DIVIDE_UP(m->results, CUDA_BLOCK / m->thread_group);
    m->split_factor = steps <= LEAST_STEPS_TO_SPLIT ? 1 : MAX(MIN(steps, FULL_GRID / blocks), 1);
}

/* What always divides the number of items in a row. */
static int64_t factor_of_rows(const struct thread_mapping *m)
{
    const struct emitter *e = m->emitter;
    const struct run_size *length = e->nest.space.lengths[m->inner];
    return length ? (int64_t)power_of_two_factor(e->module, length->expression)
                  : e->nest.space.extents[m->inner];
}

/* A wide access tests its alignment, so a step that varies is given the benefit of the doubt. */
static bool can_be_wide(const struct thread_mapping *m, const uint64_t *offsets)
{
    const struct emitter *e = m->emitter;
    bool can = m->is_in_rows && m->lanes > 1 &&
               (factor_of_rows(m) % m->lanes == 0 || m->item_axes == 1U << m->inner);
    EACH(node, e->nest.nodes) {
        if (!can || !is_streamed(e, node) || node->map.steps[m->inner] == 0)
            continue;
        can = node->map.steps[m->inner] == 1 &&
              gk_types[node->bits].size * m->lanes <= WIDEST_ACCESS &&
              (offsets[node->source] + (uint64_t)node->map.offset) % (uint64_t)m->lanes == 0;
        for (uint32_t axis = 0; axis < m->inner; axis++)
            can &= node->map.steps[axis] % m->lanes == 0 ||
                   fingerprint_of_step(&node->map, axis) != (uint64_t)node->map.steps[axis];
    }
    return can;
}

static int count_slots(const struct thread_mapping *m)
{
    return m->steps * m->lanes / m->width;
}

/* Spilling registers costs far more than having fewer loads in flight. */
static void choose_batch(struct thread_mapping *m, int loaded)
{
    enum { FEW_NODES = 64 };
    struct emitter *e = m->emitter;
    int room = REGISTER_BYTES;
    EACH_REDUCTION(node, e)
        room -= LANES * (int)describe_reducer(e, node).size;
    m->batch = count_slots(m);
    while (m->batch > 1 && (count_slots(m) % m->batch || m->batch * m->width * loaded > room))
        m->batch--;
    e->fills_processors =
        e->nest.reduced && e->nest.nodes.count <= FEW_NODES && m->batch * m->width * loaded <= room;
}

static bool is_broadcast(const struct loop_nest *f, const struct node *node)
{
    bool is = false;
    for (uint32_t axis = 0; axis < f->space.rank; axis++)
        is |= node->map.steps[axis] == 0;
    return is;
}

static struct thread_mapping choose_mapping(struct emitter *e, const uint64_t *offsets,
                                            bool has_few_items)
{
    const struct loop_nest *f = &e->nest;
    struct thread_mapping m = {e,
                               f->reduced ? f->reduced : (1U << f->space.rank) - 1,
                               .items = count_points(f, f->reduced != 0),
                               .results = f->reduced ? count_points(f, false) : 1,
                               .thread_group = CUDA_BLOCK,
                               .thread_stride = 1,
                               .lanes = LANES,
                               .steps = 1};
    uint32_t largest = 1, loaded = 0, fetched = 0; /* not from the cache */
    EACH(node, f->nodes)
        if (is_streamed(e, node)) {
            largest = MAX(largest, gk_types[node->bits].size);
            uint32_t size = node->operation == OP_LOAD ? gk_types[node->bits].size : 0;
            loaded += size;
            fetched += is_broadcast(f, node) ? 0 : size;
        }
    m.items_vary = varying_axes(&f->space) & m.item_axes;
    while (m.item_axes >> (m.inner + 1))
        m.inner++;
    m.is_in_rows = m.inner + 1 >= f->space.rank;
    if (f->reduced) {
        form_thread_groups(&m);
        int64_t steps = GK_DIVIDE_UP(m.items, m.split_factor * LANES * m.thread_group);
        int64_t room = MOST_UNROLLED_NODES / LANES / (int64_t)f->nodes.count;
        m.steps = (int)MAX(MIN(MIN(steps, room), BYTES_IN_FLIGHT / LANES / MAX(fetched, 2)), 1);
    } else {
        m.lanes = has_few_items ? 1 : largest <= 2 ? 2 * LANES : LANES;
        m.split_factor = GK_DIVIDE_UP(m.items, (int64_t)CUDA_BLOCK * m.lanes);
    }
    m.width = can_be_wide(&m, offsets) ? m.lanes : 1;
    choose_batch(&m, (int)loaded);
    return m;
}

static bool needs_wide_indices(const struct thread_mapping *m)
{
    enum { MARGIN = 1 << 24 }; /* for the steps that a loop takes past its end */
    const struct loop_nest *f = &m->emitter->nest;
    int64_t most = MAX(m->items, m->results), reach[2];
    EACH(node, f->nodes) {
        index_map_bounds(&node->map, &f->space, reach);
        int64_t start = node->map.start ? MIN(node->map.start->most, INT32_MAX) : 0;
        most = MAX(most, MAX(reach[1], 0) - MIN(reach[0], 0) + start);
    }
    return most > INT32_MAX - MARGIN;
}

static uint32_t expression_of_count(const struct emitter *e, unsigned axes)
{
    return count_of_axes(e->module, &e->nest.space, axes);
}

static uint32_t limited(const struct module *module, enum gkp_operator side, uint32_t expression,
                        int64_t limit)
{
    return operation_on(module->context, side, expression, integer_expression(module, limit));
}

/* A GPU has no instruction that divides, so a divisor that varies is passed as its reciprocal. */
static const char *emit_quotient(struct emitter *e, const char *number, unsigned axes)
{
    if (!axes)
        return number;
    if (!(varying_axes(&e->nest.space) & axes) || strcmp(e->index_type, "i32") != 0)
        return emit_text(e, "%s / %s", number, emit_count(e, axes));
    uint32_t reciprocal =
        operation_on(e->module->context, GKP_DIVIDE, integer_expression(e->module, INT64_MAX),
                     limited(e->module, GKP_MAXIMUM, expression_of_count(e, axes), 1));
    return emit_text(e, "quotient(%s, %s)", number,
                     add_parameter(e, ROLE_SIZE, reciprocal, "size", GKRT_I64, MODE_VALUE));
}

/* Defines the indices of `axes` from their number in row-major order. `extra` is added to the
 * innermost. */
static void write_point(struct emitter *e, unsigned axes, const char *number, const char *extra)
{
    unsigned inner = 0;
    for (uint32_t axis = e->nest.space.rank; axis-- > 0;) {
        unsigned own = 1U << axis;
        if (!(axes & own))
            continue;
        const char *index = emit_quotient(e, number, inner);
        if (axes & (own - 1))
            index = e->nest.space.lengths[axis]
                        ? emit_text(e, "%s - %s * %s", index, emit_quotient(e, number, inner | own),
                                    emit_count(e, own))
                        : emit_text(e, "%s %% %s", index, emit_count(e, own));
        line(e, "const %s i%u = %s%s;", e->index_type, axis, index, inner ? "" : extra);
        inner |= own;
    }
}

/* Whether the last of these groups of items may be incomplete. */
static bool leaves_remainder(const struct thread_mapping *m, int64_t group)
{
    return (m->items_vary ? factor_of_rows(m) : m->items) % group != 0;
}

static void open_slots(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    int64_t stride = m->split_factor * m->thread_group * m->lanes;
    const char *offset = m->width > 1   ? emit_text(e, "slot * %" PRId64, m->steps > 1 ? stride : 0)
                         : m->steps > 1 ? emit_text(e, "slot / %d * %" PRId64 " + slot %% %d * %d",
                                                    m->lanes, stride, m->lanes, m->thread_group)
                                        : emit_text(e, "slot * %d", m->thread_group);
    line(e, "#pragma unroll");
    if (m->batch < count_slots(m))
        line(e, "for (int slot = group; slot < group + %d; slot++) {", m->batch);
    else
        line(e, "for (int slot = 0; slot < %d; slot++) {", m->batch);
    line(e, "const u%s item = first + %s;", e->index_type + 1, offset);
    if (leaves_remainder(m, m->steps > 1 ? m->steps * stride : (int64_t)m->thread_group * m->lanes))
        line(e, "if (item < %s) {", emit_count(e, m->item_axes));
    write_point(e, m->item_axes, "item", "");
}

static int width_of(const struct thread_mapping *m, const struct node *node)
{
    return node->map.steps[m->inner] ? m->width : 1;
}

static void move_packs(const struct thread_mapping *m, enum operation operation)
{
    struct emitter *e = m->emitter;
    const char *left = leaves_remainder(m, m->width)
                           ? emit_text(e, "%s - item", emit_count(e, m->item_axes))
                           : emit_text(e, "%d", m->width);
    EACH(node, e->nest.nodes) {
        if (node->operation != operation || !is_streamed(e, node))
            continue;
        if (operation == OP_LOAD)
            line(e, "load(pack%u[slot], &%s, %s);", number_of(e, node), emit_element(e, node),
                 left);
        else
            line(e, "store(&%s, pack%u[slot], %s);", emit_element(e, node), number_of(e, node),
                 left);
    }
}

static const char *element_in_pack(struct emitter *e, const struct node *node)
{
    bool varies = node->map.steps[e->nest.space.rank - 1];
    return is_streamed(e, node)
               ? emit_text(e, "pack%u[slot].at[%s]", number_of(e, node), varies ? "k" : "0")
               : emit_element(e, node);
}

/* Packs are zeroed, since one that is loaded only under a condition would otherwise hold its
 * registers throughout. */
static void write_iteration(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    EACH(node, e->nest.nodes)
        if (is_streamed(e, node))
            line(e, "pack<%s, %d> pack%u[%d] = {};", emit_type((gkrt_type)node->bits),
                 width_of(m, node), number_of(e, node), count_slots(m));
    int depth = e->depth;
    if (m->batch < count_slots(m)) {
        line(e, "#pragma unroll");
        line(e, "for (int group = 0; group < %d; group += %d) {", count_slots(m), m->batch);
    }
    int within_batch = e->depth;
    open_slots(m);
    move_packs(m, OP_LOAD);
    close_blocks(e, within_batch);
    open_slots(m);
    line(e, "#pragma unroll");
    line(e, "for (int k = 0; k < %d; k++) {", m->width);
    if (leaves_remainder(m, m->width)) {
        line(e, "if (item + k >= %s)", emit_count(e, m->item_axes));
        line(e, "    break;");
    }
    if (m->width > 1)
        write_point(e, m->item_axes, "item", " + k");
    write_nodes(e, BODY);
    EACH_REDUCTION(node, e) {
        const char *own =
            emit_text(e, "lanes%u[%s]", number_of(e, node), m->width > 1 ? "k" : "slot % 4");
        line(e, "%s = %s;", own, emit_combination(e, node, own, describe_reducer(e, node).item));
    }
    line(e, "}");
    move_packs(m, OP_STORE);
    close_blocks(e, depth);
}

static void write_totals(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    EACH_REDUCTION(node, e) {
        const char *type = describe_reducer(e, node).type;
        uint32_t n = number_of(e, node);
        line(e, "const auto combine%u = [](%s a, %s b) -> %s { return %s; };", n, type, type, type,
             emit_combination(e, node, "a", "b"));
        if (m->width == 1 && m->is_in_rows && m->thread_group > 1)
            line(e, "trade_lanes<%d>(lanes%u);", m->thread_group, n);
        line(e,
             "%s total%u = combine_team<%d, %d>(combine_pairwise(lanes%u, combine%u), combine%u);",
             type, n, m->thread_group, m->thread_stride, n, n, n);
    }
}

/* Blocks that the present items would leave idle are not launched. That changes no bits. */
static uint32_t count_splits(const struct thread_mapping *m)
{
    const struct module *module = m->emitter->module;
    if (!m->items_vary || m->split_factor == 1)
        return integer_expression(module, m->split_factor);
    uint32_t steps = count_steps(module, expression_of_count(m->emitter, m->item_axes),
                                 (int64_t)LANES * m->thread_group);
    return limited(module, GKP_MAXIMUM, limited(module, GKP_MINIMUM, steps, m->split_factor), 1);
}

/* The last block to finish combines the blocks' partial results, always in the same order. */
static void combine_splits(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    line(e, "if (splits > 1) {");
    EACH_REDUCTION(node, e) {
        const char *partials = add_parameter(e, ROLE_PARTIALS, number_of(e, node), "gkc_partials",
                                             GKRT_U8, MODE_SCRATCH);
        line(e, "if (member == 0 && is_active)");
        line(e, "    %s[result * splits + share] = total%u;", partials, number_of(e, node));
    }
    line(e, "if (!is_last_block(&%s[blockIdx.x / splits], splits))",
         add_parameter(e, ROLE_COUNTERS, 0, "gkc_counters", GKRT_U32, MODE_INOUT));
    line(e, "    return;");
    EACH_REDUCTION(node, e) {
        uint32_t n = number_of(e, node);
        line(e,
             "total%u = combine_blocks<%d, %d>(&%s[result * splits], splits, is_active, %s, "
             "combine%u);",
             n, m->thread_group, m->thread_stride, name_of(e, ROLE_PARTIALS, n),
             describe_reducer(e, node).identity, n);
    }
    line(e, "}");
}

static bool may_be_empty(const struct emitter *e, unsigned axes)
{
    return range_of(e->module, expression_of_count(e, axes)).least < 1;
}

static void write_reduction(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    const char *type = emit_text(e, "u%s", e->index_type + 1);
    int thread_groups = CUDA_BLOCK / m->thread_group;
    int64_t fixed;
    line(e, "const u32 splits = %s;",
         is_constant_integer(e->module->context, count_splits(m), &fixed)
             ? emit_text(e, "%" PRId64, fixed)
             : emit_size(e, run_size_of(e->module, count_splits(m), NULL)));
    line(e, "const u32 member = threadIdx.x / %d %% %d, share = blockIdx.x %% splits;",
         m->thread_stride, m->thread_group);
    line(e, "const %s result = (%s)blockIdx.x / splits * %d + threadIdx.x %s %d;", type, type,
         thread_groups, m->is_in_rows ? "/" : "%", m->is_in_rows ? m->thread_group : thread_groups);
    line(e, "const bool is_active = result < %s;", emit_count(e, ~m->item_axes));
    if (may_be_empty(e, ~m->item_axes))
        line(e, "if (%s == 0) return;", emit_count(e, ~m->item_axes));
    write_point(e, ~m->item_axes, "result", "");
    EACH_REDUCTION(node, e) {
        struct reducer r = describe_reducer(e, node);
        line(e, "%s lanes%u[4] = {%s, %s, %s, %s};", r.type, number_of(e, node), r.identity,
             r.identity, r.identity, r.identity);
    }
    line(e, "#pragma unroll 1");
    line(e,
         "for (%s first = share * %d + member * %d; is_active && first < %s; first += %" PRId64
         ") {",
         type, m->thread_group * LANES, m->width, emit_count(e, m->item_axes),
         m->steps * m->split_factor * m->thread_group * LANES);
    write_iteration(m);
    line(e, "}");
    write_totals(m);
    if (m->split_factor > 1)
        combine_splits(m);
    line(e, "if (member == 0 && is_active) {");
    EACH_REDUCTION(node, e)
        write_result(e, node, emit_text(e, "total%u", number_of(e, node)));
    write_nodes(e, EPILOGUE);
    line(e, "}");
}

/* There is always a block, since a dependent launch needs one. */
static uint32_t count_blocks(const struct emitter *e, unsigned axes, int64_t per_block)
{
    uint32_t blocks = count_steps(e->module, expression_of_count(e, axes), per_block);
    return range_of(e->module, blocks).least < 1 ? limited(e->module, GKP_MAXIMUM, blocks, 1)
                                                 : blocks;
}

/* Blocks go backwards: most kernels go forwards, and so leave the end of their data in the cache.
 * Returns their number. */
static uint32_t write_pointwise(const struct thread_mapping *m)
{
    struct emitter *e = m->emitter;
    line(e, "const u%s first = (u%s)(gridDim.x - 1 - blockIdx.x) * %d + threadIdx.x * %d;",
         e->index_type + 1, e->index_type + 1, CUDA_BLOCK * m->lanes, m->width);
    write_iteration(m);
    return count_blocks(e, m->item_axes, (int64_t)CUDA_BLOCK * m->lanes);
}

/* The kernel has the mappings for few items and for many, and takes the one that the compiler would
 * have chosen for the present number. */
static uint32_t write_both_mappings(const struct thread_mapping *many, const uint64_t *offsets)
{
    struct emitter *e = many->emitter;
    struct thread_mapping few = choose_mapping(e, offsets, true);
    line(e, "if (%s < %d) {", emit_count(e, few.item_axes), MANY_ITEMS);
    struct scalar_expression choice = {.operation = GKP_SELECT};
    choice.operands[0] =
        limited(e->module, GKP_LESS, expression_of_count(e, few.item_axes), MANY_ITEMS);
    choice.operands[1] = limited(e->module, GKP_MINIMUM, write_pointwise(&few), FULL_GRID);
    line(e, "} else {");
    choice.operands[2] = write_pointwise(many);
    line(e, "}");
    return intern_expression(e->module->context, choice);
}

struct cuda_launch write_cuda_body(struct emitter *e, const uint64_t *offsets)
{
    coalesce_axes(e);
    struct interval points = range_of(e->module, expression_of_count(e, ~0U));
    struct thread_mapping m = choose_mapping(e, offsets, points.most < MANY_ITEMS);
    e->index_type = needs_wide_indices(&m) ? "i64" : "i32";
    if (e->nest.space.rank == 0) {
        line(e, "if (threadIdx.x == 0) {");
        write_uniform_nodes(e);
        write_nodes(e, BODY);
        line(e, "}");
        return (struct cuda_launch){.blocks = integer_expression(e->module, 1)};
    }
    e->element = element_in_pack;
    write_uniform_nodes(e);
    if (!e->nest.reduced && points.least < 1)
        line(e, "if (%s == 0) return;", emit_count(e, m.item_axes));
    if (!e->nest.reduced)
        return (struct cuda_launch){.blocks = points.least < MANY_ITEMS && m.lanes > 1
                                                  ? write_both_mappings(&m, offsets)
                                                  : write_pointwise(&m)};
    write_reduction(&m);
    int groups = CUDA_BLOCK / m.thread_group;
    return (struct cuda_launch){
        multiply_sizes(e->module, count_blocks(e, ~m.item_axes, groups), count_splits(&m)),
        multiply_sizes(e->module, expression_of_count(e, ~m.item_axes), count_splits(&m)),
        GK_DIVIDE_UP(m.results, groups)};
}

const char *emit_cuda_kernel(struct emitter *e, const char *name)
{
    return emit_text(e,
                     "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    %s)\n{\n%s}\n",
                     CUDA_BLOCK, e->fills_processors ? ", 4" : "", name, emit_parameters(e, true),
                     e->body.text.items);
}
