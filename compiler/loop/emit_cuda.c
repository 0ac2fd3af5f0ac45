/* Kernels for CUDA. The points of the reduced axes, or all points if there are none, are numbered
 * as *items*. A *team* of threads takes the items of one result, and several blocks may share them.
 *
 * A reduction's order depends only on its space. Each thread of a team has four *lanes*, and item i
 * goes to lane i modulo their number. A thread's lanes are neighbours if it can move them in one
 * wide access, and otherwise lie a team apart; they are combined in the same order either way. A
 * thread loads a *group* of several *slots* before it computes any, so that many loads are in
 * flight.
 */
#include <inttypes.h>

#include "compiler/loop/emitter.h"
#include "runtime/plan/plan.h"

enum { LANES = 4, WARP = 32, WIDEST_ACCESS = 16, BYTES_IN_FLIGHT = 64, MOST_UNROLLED_NODES = 512 };
/* What a thread has room for beside its addresses, with four blocks on a multiprocessor. */
enum { REGISTER_BYTES = 192 };
/* Blocks that an H100 holds at once, at four for each multiprocessor. Sharing among more gains
 * nothing. */
enum { FULL_GRID = 528, LEAST_STEPS_TO_SHARE = 8 };

struct layout {
    struct emitter *emitter;
    unsigned item_axes; /* a bit for each */
    uint32_t inner;     /* the last of them */
    int64_t items, results;
    int thread_group, apart; /* its threads, and their distance in the block */
    int lanes;               /* of one thread */
    int width;               /* of a slot: `lanes` or 1 */
    int steps;               /* that one pass of the loop takes */
    int group;               /* the slots in one */
    int64_t shares;          /* the blocks of one team's items */
    bool is_in_rows;         /* neighbouring threads take neighbouring items */
};

static int power_of_two(int64_t least, int most)
{
    int power = 1;
    while (power < least && power < most)
        power *= 2;
    return power;
}

static bool is_streamed(const struct emitter *s, const struct node *node)
{
    return touches_memory(node) && !node->in_epilogue && !is_gather(node) &&
           !s->uniform[number_of(s, node)];
}

static void form_thread_groups(struct layout *l)
{
    enum { MANY_ROWS = 1 << 13, MANY_COLUMNS = 1 << 17 };
    int wanted = power_of_two(GK_DIVIDE_UP(l->items, LANES), CUDA_BLOCK);
    if (l->is_in_rows)
        l->thread_group = MIN(wanted, l->results >= MANY_ROWS ? WARP : CUDA_BLOCK);
    else
        l->thread_group = l->results >= MANY_COLUMNS
                              ? 1
                              : MIN(wanted, CUDA_BLOCK / power_of_two(l->results, WARP));
    l->apart = l->is_in_rows ? 1 : CUDA_BLOCK / l->thread_group;
    int64_t steps = GK_DIVIDE_UP(l->items, (int64_t)LANES * l->thread_group);
    int64_t blocks = GK_DIVIDE_UP(l->results, CUDA_BLOCK / l->thread_group);
    l->shares = steps <= LEAST_STEPS_TO_SHARE ? 1 : MAX(MIN(steps, FULL_GRID / blocks), 1);
}

static bool can_be_wide(const struct layout *l, const uint64_t *offsets)
{
    const struct emitter *s = l->emitter;
    bool can = l->is_in_rows && l->lanes > 1 &&
               (s->nest.space.extents[l->inner] % l->lanes == 0 || l->item_axes == 1U << l->inner);
    EACH(node, s->nest.nodes) {
        if (!can || !is_streamed(s, node) || node->map.steps[l->inner] == 0)
            continue;
        can = node->map.steps[l->inner] == 1 &&
              gk_types[node->bits].size * l->lanes <= WIDEST_ACCESS &&
              (offsets[node->source] + (uint64_t)node->map.offset) % (uint64_t)l->lanes == 0;
        for (uint32_t axis = 0; axis < l->inner; axis++)
            can &= node->map.steps[axis] % l->lanes == 0;
    }
    return can;
}

static int count_slots(const struct layout *l)
{
    return l->steps * l->lanes / l->width;
}

/* Spilling registers costs far more than having fewer loads in flight. */
static void form_groups(struct layout *l, int loaded)
{
    enum { FEW_NODES = 64 };
    struct emitter *s = l->emitter;
    int room = REGISTER_BYTES;
    EACH_REDUCTION(node, s)
        room -= LANES * (int)describe_reducer(s, node).size;
    l->group = count_slots(l);
    while (l->group > 1 && (count_slots(l) % l->group || l->group * l->width * loaded > room))
        l->group--;
    s->fills_processors =
        s->nest.reduced && s->nest.nodes.count <= FEW_NODES && l->group * l->width * loaded <= room;
}

static bool is_broadcast(const struct loop_nest *f, const struct node *node)
{
    bool is = false;
    for (uint32_t axis = 0; axis < f->space.rank; axis++)
        is |= node->map.steps[axis] == 0;
    return is;
}

static struct layout choose_layout(struct emitter *s, const uint64_t *offsets)
{
    const struct loop_nest *f = &s->nest;
    struct layout l = {s,
                       f->reduced ? f->reduced : (1U << f->space.rank) - 1,
                       .items = count_points(f, f->reduced != 0),
                       .results = f->reduced ? count_points(f, false) : 1,
                       .thread_group = CUDA_BLOCK,
                       .apart = 1,
                       .lanes = LANES,
                       .steps = 1};
    uint32_t largest = 1, loaded = 0, fetched = 0; /* the last: from beyond the cache */
    EACH(node, f->nodes)
        if (is_streamed(s, node)) {
            largest = MAX(largest, gk_types[node->bits].size);
            uint32_t size = node->operation == OP_LOAD ? gk_types[node->bits].size : 0;
            loaded += size;
            fetched += is_broadcast(f, node) ? 0 : size;
        }
    while (l.item_axes >> (l.inner + 1))
        l.inner++;
    l.is_in_rows = l.inner + 1 >= f->space.rank;
    if (f->reduced) {
        form_thread_groups(&l);
        int64_t steps = GK_DIVIDE_UP(l.items, l.shares * LANES * l.thread_group);
        int64_t room = MOST_UNROLLED_NODES / LANES / (int64_t)f->nodes.count;
        l.steps = (int)MAX(MIN(MIN(steps, room), BYTES_IN_FLIGHT / LANES / MAX(fetched, 2)), 1);
    } else {
        l.lanes = l.items < (int64_t)FULL_GRID * CUDA_BLOCK ? 1 : largest <= 2 ? 2 * LANES : LANES;
        l.shares = GK_DIVIDE_UP(l.items, (int64_t)CUDA_BLOCK * l.lanes);
    }
    l.width = can_be_wide(&l, offsets) ? l.lanes : 1;
    form_groups(&l, (int)loaded);
    return l;
}

static bool needs_wide_indices(const struct layout *l)
{
    enum { MARGIN = 1 << 24 }; /* for the steps that a loop takes past its end */
    const struct loop_nest *f = &l->emitter->nest;
    int64_t most = MAX(l->items, l->results), reach[2];
    EACH(node, f->nodes) {
        find_reach(&node->map, &f->space, reach);
        most = MAX(most, MAX(reach[1], 0) - MIN(reach[0], 0));
    }
    return most > INT32_MAX - MARGIN;
}

/* From their number in row-major order. `extra` is added to the innermost. */
static void write_point(struct emitter *s, unsigned axes, const char *number, const char *extra)
{
    int64_t step = 1;
    for (uint32_t axis = s->nest.space.rank; axis-- > 0;) {
        if (!(axes >> axis & 1))
            continue;
        int64_t extent = s->nest.space.extents[axis];
        bool is_outermost = !(axes & ((1U << axis) - 1));
        line(s, "const %s i%u = %s%s%s%s;", s->index_type, axis, number,
             step > 1 ? emit_text(s, " / %" PRId64, step) : "",
             is_outermost ? "" : emit_text(s, " %% %" PRId64, extent), step > 1 ? "" : extra);
        step *= extent;
    }
}

static void open_slots(const struct layout *l)
{
    struct emitter *s = l->emitter;
    int64_t stride = l->shares * l->thread_group * l->lanes;
    const char *offset = l->width > 1   ? emit_text(s, "slot * %" PRId64, l->steps > 1 ? stride : 0)
                         : l->steps > 1 ? emit_text(s, "slot / %d * %" PRId64 " + slot %% %d * %d",
                                                    l->lanes, stride, l->lanes, l->thread_group)
                                        : emit_text(s, "slot * %d", l->thread_group);
    line(s, "#pragma unroll");
    if (l->group < count_slots(l))
        line(s, "for (int slot = group; slot < group + %d; slot++) {", l->group);
    else
        line(s, "for (int slot = 0; slot < %d; slot++) {", l->group);
    line(s, "const u%s item = first + %s;", s->index_type + 1, offset);
    if (l->items % (l->steps > 1 ? l->steps * stride : (int64_t)l->thread_group * l->lanes))
        line(s, "if (item < %" PRId64 ") {", l->items);
    write_point(s, l->item_axes, "item", "");
}

static int width_of(const struct layout *l, const struct node *node)
{
    return node->map.steps[l->inner] ? l->width : 1;
}

static void move_packs(const struct layout *l, enum operation operation)
{
    struct emitter *s = l->emitter;
    const char *left = l->items % l->width ? emit_text(s, "%" PRId64 " - item", l->items)
                                           : emit_text(s, "%d", l->width);
    EACH(node, s->nest.nodes) {
        if (node->operation != operation || !is_streamed(s, node))
            continue;
        if (operation == OP_LOAD)
            line(s, "load(pack%u[slot], &%s, %s);", number_of(s, node), emit_element(s, node),
                 left);
        else
            line(s, "store(&%s, pack%u[slot], %s);", emit_element(s, node), number_of(s, node),
                 left);
    }
}

static const char *element_in_pack(struct emitter *s, const struct node *node)
{
    bool varies = node->map.steps[s->nest.space.rank - 1];
    return is_streamed(s, node)
               ? emit_text(s, "pack%u[slot].at[%s]", number_of(s, node), varies ? "k" : "0")
               : NULL;
}

/* Without a first value, a pack that may not be loaded would hold its registers all the time. */
static void write_pass(const struct layout *l)
{
    struct emitter *s = l->emitter;
    EACH(node, s->nest.nodes)
        if (is_streamed(s, node))
            line(s, "pack<%s, %d> pack%u[%d] = {};", emit_type((gkrt_type)node->bits),
                 width_of(l, node), number_of(s, node), count_slots(l));
    int depth = s->depth;
    if (l->group < count_slots(l)) {
        line(s, "#pragma unroll");
        line(s, "for (int group = 0; group < %d; group += %d) {", count_slots(l), l->group);
    }
    int within_group = s->depth;
    open_slots(l);
    move_packs(l, OP_LOAD);
    close_blocks(s, within_group);
    open_slots(l);
    line(s, "#pragma unroll");
    line(s, "for (int k = 0; k < %d; k++) {", l->width);
    if (l->items % l->width) {
        line(s, "if (item + k >= %" PRId64 ")", l->items);
        line(s, "    break;");
    }
    if (l->width > 1)
        write_point(s, l->item_axes, "item", " + k");
    write_nodes(s, false, element_in_pack);
    EACH_REDUCTION(node, s) {
        const char *own =
            emit_text(s, "lanes%u[%s]", number_of(s, node), l->width > 1 ? "k" : "slot % 4");
        line(s, "%s = %s;", own, emit_combination(s, node, own, describe_reducer(s, node).item));
    }
    line(s, "}");
    move_packs(l, OP_STORE);
    close_blocks(s, depth);
}

static void write_totals(const struct layout *l)
{
    struct emitter *s = l->emitter;
    EACH_REDUCTION(node, s) {
        const char *type = describe_reducer(s, node).type;
        uint32_t n = number_of(s, node);
        line(s, "const auto combine%u = [](%s a, %s b) -> %s { return %s; };", n, type, type, type,
             emit_combination(s, node, "a", "b"));
        if (l->width == 1 && l->is_in_rows && l->thread_group > 1)
            line(s, "trade_lanes<%d>(lanes%u);", l->thread_group, n);
        line(s,
             "%s total%u = combine_team<%d, %d>(combine_pairwise(lanes%u, combine%u), combine%u);",
             type, n, l->thread_group, l->apart, n, n, n);
    }
}

/* The last block to finish adds up the shares, always in the same order. */
static void join_shares(const struct layout *l)
{
    struct emitter *s = l->emitter;
    EACH_REDUCTION(node, s) {
        const char *partials =
            add_parameter(s, PARTIALS, number_of(s, node), "gkc_partials", GKRT_U8, MODE_SCRATCH);
        line(s, "if (member == 0 && is_active)");
        line(s, "    %s[result * %" PRId64 " + share] = total%u;", partials, l->shares,
             number_of(s, node));
    }
    line(s, "if (!is_last_block(&%s[blockIdx.x / %" PRId64 "], %" PRId64 "))",
         add_parameter(s, COUNTERS, 0, "gkc_counters", GKRT_U32, MODE_INOUT), l->shares, l->shares);
    line(s, "    return;");
    EACH_REDUCTION(node, s) {
        uint32_t n = number_of(s, node);
        line(s,
             "total%u = combine_blocks<%d, %d, %" PRId64 ">(&%s[result * %" PRId64
             "], is_active, %s, combine%u);",
             n, l->thread_group, l->apart, l->shares, name_of(s, PARTIALS, n), l->shares,
             describe_reducer(s, node).nothing, n);
    }
}

static void write_reduction(const struct layout *l)
{
    struct emitter *s = l->emitter;
    const char *type = emit_text(s, "u%s", s->index_type + 1);
    int thread_groups = CUDA_BLOCK / l->thread_group;
    line(s, "const u32 member = threadIdx.x / %d %% %d, share = blockIdx.x %% %" PRId64 ";",
         l->apart, l->thread_group, l->shares);
    line(s, "const %s result = (%s)blockIdx.x / %" PRId64 " * %d + threadIdx.x %s %d;", type, type,
         l->shares, thread_groups, l->is_in_rows ? "/" : "%",
         l->is_in_rows ? l->thread_group : thread_groups);
    line(s, "const bool is_active = result < %" PRId64 ";", l->results);
    write_point(s, ~l->item_axes, "result", "");
    EACH_REDUCTION(node, s) {
        struct reducer r = describe_reducer(s, node);
        line(s, "%s lanes%u[4] = {%s, %s, %s, %s};", r.type, number_of(s, node), r.nothing,
             r.nothing, r.nothing, r.nothing);
    }
    line(s, "#pragma unroll 1");
    line(s,
         "for (%s first = share * %d + member * %d; is_active && first < %" PRId64
         "; first += %" PRId64 ") {",
         type, l->thread_group * LANES, l->width, l->items,
         l->steps * l->shares * l->thread_group * LANES);
    write_pass(l);
    line(s, "}");
    write_totals(l);
    if (l->shares > 1)
        join_shares(l);
    line(s, "if (member == 0 && is_active) {");
    EACH_REDUCTION(node, s)
        write_result(s, node, emit_text(s, "total%u", number_of(s, node)));
    write_nodes(s, true, NULL);
    line(s, "}");
}

struct cuda_launch write_cuda_body(struct emitter *s, const uint64_t *offsets)
{
    join_axes(&s->nest);
    struct layout l = choose_layout(s, offsets);
    s->index_type = needs_wide_indices(&l) ? "i64" : "i32";
    if (s->nest.space.rank == 0) {
        line(s, "if (threadIdx.x == 0) {");
        write_uniform_nodes(s);
        write_nodes(s, false, NULL);
        line(s, "}");
        return (struct cuda_launch){.blocks = 1};
    }
    write_uniform_nodes(s);
    if (!s->nest.reduced) {
        /* Most kernels go forwards, and leave the end of their data in the cache. */
        line(s, "const u%s first = (u%s)(gridDim.x - 1 - blockIdx.x) * %d + threadIdx.x * %d;",
             s->index_type + 1, s->index_type + 1, CUDA_BLOCK * l.lanes, l.width);
        write_pass(&l);
        return (struct cuda_launch){.blocks = l.shares};
    }
    write_reduction(&l);
    int64_t blocks = GK_DIVIDE_UP(l.results, CUDA_BLOCK / l.thread_group);
    return (struct cuda_launch){blocks * l.shares, blocks, l.results * l.shares};
}

const char *emit_cuda_kernel(struct emitter *s, const char *name)
{
    return emit_text(s,
                     "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    %s)\n{\n%s}\n",
                     CUDA_BLOCK, s->fills_processors ? ", 4" : "", name, emit_parameters(s, true),
                     s->body.text.items);
}
