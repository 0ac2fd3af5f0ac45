/* Kernels for CUDA: a nest that the whole grid shares, or a joined program that each team runs. */
#include <inttypes.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"
#include "runtime/plan/plan.h"

static bool needs_wide_indices(const struct program *p)
{
    enum { MARGIN = 1 << 24 }; /* for the steps that a loop takes past its end */
    int64_t most = element_count(&p->batch), reach[2];
    EACH_NODE(step, node, p)
    {
        index_map_bounds(&node->map, &step->nest.space, reach);
        int64_t start = node->map.start ? MIN(node->map.start->most, INT32_MAX) : 0;
        most = MAX(most, MAX(step->mapping.items, step->mapping.results));
        most = MAX(most, MAX(reach[1], 0) - MIN(reach[0], 0) + start);
    }
    return most > INT32_MAX - MARGIN;
}

static uint32_t limited(const struct module *module, enum gkp_operator side, uint32_t expression,
                        int64_t limit)
{
    int64_t fixed;
    if (is_constant_integer(module->context, expression, &fixed))
        return integer_expression(module,
                                  side == GKP_MINIMUM ? MIN(fixed, limit) : MAX(fixed, limit));
    return operation_on(module->context, side, expression, integer_expression(module, limit));
}

/* There is always a block, since a dependent launch needs one. */
static uint32_t at_least_one(const struct module *module, uint32_t blocks)
{
    return range_of(module, blocks).least < 1 ? limited(module, GKP_MAXIMUM, blocks, 1) : blocks;
}

static uint32_t count_groups(const struct emitter *e, unsigned axes, int64_t size)
{
    return count_steps(e->module, expression_of_count(e, axes), size);
}

static void leave_if_empty(struct emitter *e, unsigned axes)
{
    if (range_of(e->module, expression_of_count(e, axes)).least < 1)
        line(e, "if (%s == 0) return;", emit_count(e, axes));
}

static const char *barrier_of(const struct program *p)
{
    return p->team > WARP || p->is_interleaved ? "__syncthreads();" : "__syncwarp();";
}

static bool stores_to(const struct emitter *e, enum phases phase, bool registers)
{
    EACH(node, e->nest->nodes)
        if (node->operation == OP_STORE && phase_of(node) == phase &&
            (space_of(e, node) == SCALAR_SPACE) == registers)
            return true;
    return false;
}

/* What is done once for a result. If that sets a register, every thread of the team does it, and
 * all must have loaded before the first stores. */
static void write_once(struct emitter *e, enum phases phase, const char *is_first)
{
    bool is_by_all = stores_to(e, phase, true);
    if (!is_by_all)
        line(e, "if (%s) {", is_first);
    EACH_REDUCTION(node, e)
        write_result(e, node, emit_text(e, "total%u", number_of(e, node)));
    write_values(e, phase);
    if (is_by_all && e->program->team > 1 && stores_to(e, phase, false))
        line(e, "%s", barrier_of(e->program));
    EACH(node, e->nest->nodes)
        if (node->operation == OP_STORE && phase_of(node) == phase)
            write_store(e, node, emit_guard(e, node, is_by_all ? is_first : NULL));
    if (!is_by_all)
        line(e, "}");
}

/* Blocks that the present items would leave idle are not launched. That changes no bits. */
static uint32_t count_splits(const struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    if (m->split_factor == 1)
        return integer_expression(e->module, 1);
    uint32_t rounds = count_groups(e, m->item_axes, (int64_t)LANES * m->thread_group);
    return at_least_one(e->module, limited(e->module, GKP_MINIMUM, rounds, m->split_factor));
}

/* The last block to finish combines the blocks' partial results, always in the same order. */
static void combine_splits(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    line(e, "if (splits > 1) {");
    EACH_REDUCTION(node, e) {
        const char *partials = add_parameter(e, ROLE_PARTIALS, number_of(e, node), "gkc_partials",
                                             GKRT_U8, MODE_SCRATCH);
        line(e, "if (member == 0 && is_active) %s[result * splits + share] = total%u;", partials,
             number_of(e, node));
    }
    line(e, "if (!is_last_block(&%s[blockIdx.x / splits], splits)) return;",
         add_parameter(e, ROLE_COUNTERS, 0, "gkc_counters", GKRT_U32, MODE_INOUT));
    EACH_REDUCTION(node, e) {
        uint32_t n = number_of(e, node);
        line(e,
             "total%u = combine_blocks<%d, %d, %d>(&%s[result * splits], splits, is_active, %s, "
             "combine%u);",
             n, e->program->block, m->thread_group, m->thread_stride, name_of(e, ROLE_PARTIALS, n),
             describe_reducer(e, node).identity, n);
    }
    line(e, "}");
}

/* The loop over a thread's items, from the one in `start`. A row has them all in one iteration. */
static void write_items(struct emitter *e, const char *start, const char *condition)
{
    const struct mapping *m = &e->step->mapping;
    if (m->is_row) {
        line(e, "const u%s first = %s;", e->index_type + 1, start);
        write_iteration(e);
        return;
    }
    const char *count = emit_count(e, m->item_axes);
    line(e, "#pragma unroll 1");
    line(e, "for (u%s first = %s; %sfirst < %s; first += %s) {", e->index_type + 1, start,
         condition, count, emit_stride(e, m->rounds));
    write_iteration(e);
    line(e, "}");
}

/* For the one in `result`. */
static void reduce_result(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    line(e, "const u32 member = threadIdx.x / %d %% %d;", m->thread_stride, m->thread_group);
    line(e, "const bool is_active = result < %s;", emit_count(e, m->result_axes));
    write_point(e, 'i', m->result_axes, "result", "");
    EACH_REDUCTION(node, e) {
        struct reducer r = describe_reducer(e, node);
        line(e, "%s lanes%u[4] = {%s, %s, %s, %s};", r.type, number_of(e, node), r.identity,
             r.identity, r.identity, r.identity);
    }
    write_items(e,
                m->split_factor > 1
                    ? emit_text(e, "share * %d + member * %d", m->thread_group * LANES, m->width)
                    : emit_text(e, "member * %d", m->width),
                "is_active && ");
    EACH_REDUCTION(node, e) {
        const char *type = describe_reducer(e, node).type;
        uint32_t n = number_of(e, node);
        line(e, "const auto combine%u = [](%s a, %s b) -> %s { return %s; };", n, type, type, type,
             emit_combination(e, node, "a", "b"));
        line(e, "%s total%u = combine_lanes<%d, %d, %d, %s>(lanes%u, combine%u);", type, n,
             e->program->block, m->thread_group, m->thread_stride,
             m->width == 1 && is_reduced(e->nest, e->space->rank - 1) ? "true" : "false", n, n);
    }
    if (m->split_factor > 1)
        combine_splits(e);
    write_once(e, EPILOGUE, "member == 0 && is_active");
}

static const char *emit_group(struct emitter *e, const char *thread, int groups)
{
    const struct mapping *m = &e->step->mapping;
    return emit_text(e, "%s %s %d", thread, m->is_in_rows ? "/" : "%",
                     m->is_in_rows ? m->thread_group : groups);
}

static void write_in_team(struct emitter *e)
{
    const struct program *p = e->program;
    const struct mapping *m = &e->step->mapping;
    int groups = p->team / m->thread_group;
    for (uint32_t axis = 0; axis < p->batch.rank; axis++)
        line(e, "const %s i%u = b%u;", e->index_type, e->step->batch_axes[axis], axis);
    write_uniform_nodes(e);
    if (e->nest->reduced) {
        line(e, "#pragma unroll 1");
        line(e, "for (u%s base = 0; base < %s; base += %d) {", e->index_type + 1,
             emit_count(e, m->result_axes), groups);
        line(e, "const u%s result = base + %s;", e->index_type + 1,
             emit_group(e, "thread", groups));
        reduce_result(e);
    } else if (m->item_axes) {
        write_items(e, emit_text(e, "thread * %d", m->width), "");
    } else {
        write_once(e, BODY, "thread == 0");
    }
}

static void declare_kept(struct emitter *e)
{
    const struct program *p = e->program;
    int width = 1;
    EACH(step, p->steps)
        width = step->mapping.is_row ? step->mapping.width : width;
    EACH(o, p->operands) {
        if (o->space == GLOBAL_SPACE)
            continue;
        const char *type = emit_type(access_type(e->module, &o->view));
        ptrdiff_t n = o - p->operands.items;
        if (o->space == SCALAR_SPACE) {
            line(e, "%s kept%td = {};", type, n);
        } else if (o->space == ROW_SPACE) {
            line(e, "pack<%s, %d> kept%td[%" PRId64 "] = {};", type, width, n, o->size / width);
        } else {
            line(e, "__shared__ __align__(16) %s all%td[%d][%" PRId64 "];", type, n,
                 p->block / p->team, o->size);
            if (o->present == NONE)
                line(e, "%s *const kept%td = all%td[team];", type, n, n);
            else
                line(e, "%s *const kept%td = %s <= %" PRId64 " ? all%td[0] : %s;", type, n,
                     emit_size(e, o->present), o->size, n, name_of(e, ROLE_OPERAND, o->home));
        }
    }
}

/* A team past the end of the batch repeats its last point, since it must reach every barrier. */
static struct cuda_launch write_teams(struct emitter *e)
{
    const struct program *p = e->program;
    int teams = p->block / p->team, divisor = p->is_interleaved ? teams : p->team;
    const char *type = emit_text(e, "u%s", e->index_type + 1);
    e->space = &p->batch;
    const char *count = emit_count(e, ~0U);
    uint32_t blocks = at_least_one(e->module, count_groups(e, ~0U, teams));
    e->has_spare_teams = p->team > 1 && teams > 1;
    leave_if_empty(e, ~0U);
    if (p->is_small != NONE) {
        struct scalar_expression wanted = {
            GKP_SELECT, .operands = {p->is_small, blocks, integer_expression(e->module, 1)}};
        line(e, "if (!%s) return;", emit_size(e, p->is_small));
        blocks = p->batch.rank ? intern_expression(e->module->context, wanted) : blocks;
    }
    line(e, "const u32 team = threadIdx.x %s %d, thread = threadIdx.x %s %d;",
         p->is_interleaved ? "%" : "/", divisor, p->is_interleaved ? "/" : "%", divisor);
    line(e, "const %s wanted = (%s)blockIdx.x * %d + team;", type, type, teams);
    if (p->team == 1)
        line(e, "if (wanted >= %s) return;", count);
    if (e->has_spare_teams)
        line(e, "const bool has_point = wanted < %s;", count);
    line(e, "const %s point = %s;", type,
         e->has_spare_teams ? emit_text(e, "has_point ? wanted : %s - 1", count) : "wanted");
    write_point(e, 'b', (1U << p->batch.rank) - 1, "point", "");
    declare_kept(e);
    write_steps(e, barrier_of(p), write_in_team);
    return (struct cuda_launch){.blocks = blocks};
}

static struct cuda_launch write_reduction(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    const char *type = emit_text(e, "u%s", e->index_type + 1);
    int groups = e->program->block / m->thread_group;
    uint32_t splits = count_splits(e);
    write_uniform_nodes(e);
    leave_if_empty(e, m->result_axes);
    line(e, "const u32 splits = %s, share = blockIdx.x %% splits;",
         m->split_factor > 1 ? emit_size(e, splits) : "1");
    line(e, "const %s result = (%s)blockIdx.x / splits * %d + %s;", type, type, groups,
         emit_group(e, "threadIdx.x", groups));
    reduce_result(e);
    return (struct cuda_launch){
        multiply_sizes(e->module, at_least_one(e->module, count_groups(e, m->result_axes, groups)),
                       splits),
        multiply_sizes(e->module, expression_of_count(e, m->result_axes), splits),
        GK_DIVIDE_UP(m->results, groups)};
}

static uint32_t count_tiles(const struct emitter *e, int side)
{
    const struct mapping *m = &e->step->mapping;
    return count_groups(e, 1U << (side ? e->space->rank - 1 : m->tile_axis), m->tile[side]);
}

static unsigned untiled_axes(const struct emitter *e)
{
    return e->step->mapping.item_axes >> 1 & ~(1U << e->step->mapping.tile_axis);
}

static uint32_t count_pointwise_blocks(const struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    uint32_t blocks =
        m->tile[0] ? multiply_sizes(e->module, expression_of_count(e, untiled_axes(e)),
                                    multiply_sizes(e->module, count_tiles(e, 0), count_tiles(e, 1)))
                   : count_groups(e, m->item_axes, (int64_t)m->thread_group * m->lanes);
    return at_least_one(e->module, blocks);
}

/* Blocks go backwards: most kernels go forwards, and so leave the end of their data in the cache.
 */
static void write_pointwise(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    const char *type = emit_text(e, "u%s", e->index_type + 1);
    leave_if_empty(e, m->item_axes);
    write_uniform_nodes(e);
    if (!m->item_axes) {
        write_once(e, BODY, "threadIdx.x == 0");
        return;
    }
    line(e, "const %s block = gridDim.x - 1 - blockIdx.x;", type);
    if (m->tile[0]) {
        const char *down = emit_size(e, count_tiles(e, 0));
        line(e, "const %s down = %s, along = %s;", type, down, emit_size(e, count_tiles(e, 1)));
        line(e, "const %s corner0 = block / along %% down * %d, corner1 = block %% along * %d;",
             type, m->tile[0], m->tile[1]);
        write_point(e, 'i', untiled_axes(e), "(block / along / down)", "");
    } else {
        line(e, "const %s first = block * %d + threadIdx.x * %d;", type, m->thread_group * m->lanes,
             m->width);
    }
    write_iteration(e);
}

/* Of a program with a branch between two mappings. */
static uint32_t choose_blocks(struct emitter *e)
{
    const struct step *steps = e->program->steps.items;
    const struct scalar_expression *test = &e->module->context->expressions.items[steps->count];
    int64_t limit = range_of(e->module, test->operands[1]).most;
    struct scalar_expression choice = {GKP_SELECT, .operands = {steps->count}};
    enter_step(e, &steps[1]);
    choice.operands[1] = limited(e->module, GKP_MINIMUM, count_pointwise_blocks(e),
                                 GK_DIVIDE_UP(limit, e->program->block));
    enter_step(e, &steps[3]);
    choice.operands[2] = count_pointwise_blocks(e);
    return intern_expression(e->module->context, choice);
}

struct cuda_launch write_cuda_body(struct emitter *e)
{
    const struct program *p = e->program;
    e->index_type = needs_wide_indices(p) ? "i64" : "i32";
    if (p->is_joined)
        return write_teams(e);
    if (e->nest->reduced)
        return write_reduction(e);
    write_steps(e, NULL, write_pointwise);
    return (struct cuda_launch){.blocks = p->steps.count > 1 ? choose_blocks(e)
                                                             : count_pointwise_blocks(e)};
}

const char *emit_cuda_kernel(struct emitter *e, const char *name)
{
    const struct program *p = e->program;
    int resident = p->fills_processors ? LARGEST_BLOCK / p->block : 1;
    return emit_text(e,
                     "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    %s)\n{\n%s}\n",
                     p->block, resident > 1 ? emit_text(e, ", %d", resident) : "", name,
                     emit_parameters(e, true), e->body.text.items);
}
