/* Kernels for the host: nested loops, of which the innermost can be vectorised.
 *
 * A reduction's order depends only on its iteration space, so fusion and threads change no bits. If
 * the innermost axis is reduced, its points go to several accumulators in rotation, the lanes.
 * Otherwise a tile of results is accumulated side by side. A whole reduction first reduces chunks
 * of its outermost axis, whether or not those become ops of their own. Where lengths vary, the
 * kernel chooses its lanes and chunks as the compiler would have for the present ones. */
#include <inttypes.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"

/* A tile of results is long, so that the processor prefetches its rows. */
enum { TILE_BYTES = 32 << 10, WORTH_CLONING = 1 << 12, LONGEST_PLAIN_SUM = 1024 };

static int64_t count_lanes(const struct loop_nest *f)
{
    return host_lanes[find_host_lanes(f->space.extents[f->space.rank - 1])].lanes;
}

/* An axis has the bounds `first` and `end`, if those are set. */
struct host_loops {
    struct emitter *emitter;
    uint32_t inner;
    const char *first[GKRT_MAX_RANK], *end[GKRT_MAX_RANK];
};

static const char *first_of(const struct host_loops *n, uint32_t axis)
{
    return n->first[axis] ? n->first[axis] : "0";
}

static const char *end_of(const struct host_loops *n, uint32_t axis)
{
    return n->first[axis] ? n->end[axis] : emit_count(n->emitter, 1U << axis);
}

static void open_loop(const struct host_loops *n, uint32_t axis)
{
    line(n->emitter, "for (i64 i%u = %s; i%u < %s; i%u++) {", axis, first_of(n, axis), axis,
         end_of(n, axis), axis);
}

/* Opens the loops of the reduced axes, or of the others, except for the innermost. */
static void open_loops(const struct host_loops *n, bool reduced)
{
    for (uint32_t axis = 0; axis < n->inner; axis++)
        if (is_reduced(n->emitter->nest, axis) == reduced)
            open_loop(n, axis);
}

static void open_tiles(const struct host_loops *n, int64_t size)
{
    const char *end = end_of(n, n->inner);
    line(n->emitter, "for (i64 tile = %s; tile < %s; tile += %" PRId64 ") {", first_of(n, n->inner),
         end, size);
    line(n->emitter, "const i64 lanes = minimum_i64(%s - tile, %" PRId64 ");", end, size);
}

static void open_lanes(const struct host_loops *n)
{
    line(n->emitter, "GK_INDEPENDENT");
    line(n->emitter, "for (i64 lane = 0; lane < lanes; lane++) {");
    line(n->emitter, "const i64 i%u = tile + lane;", n->inner);
}

/* A lane that adds up many doubles uses compensated summation. */
static bool is_compensated(const struct emitter *e, const struct node *node)
{
    const struct loop_nest *f = e->nest;
    int64_t lanes = is_reduced(f, f->space.rank - 1) ? count_lanes(f) : 1;
    int64_t chunks = is_whole_reduction(f) ? find_chunks(f).count : 1;
    return node->source && count_points(f, true) / chunks / lanes > LONGEST_PLAIN_SUM;
}

static void restore_losses(struct emitter *e, const char *used)
{
    EACH_REDUCTION(node, e) {
        uint32_t n = number_of(e, node);
        if (!is_compensated(e, node))
            continue;
        line(e, "for (i64 lane = 0; lane < %s; lane++)", used);
        line(e, "    lanes%u[lane] = restore_%s(lanes%u[lane], lost%u[lane]);", n,
             emit_type(node->type), n, n);
    }
}

static void clear_accumulators(struct emitter *e, int64_t count, const char *used)
{
    EACH_REDUCTION(node, e) {
        struct reducer reducer = describe_reducer(e, node);
        uint32_t n = number_of(e, node);
        line(e, "%s lanes%u[%" PRId64 "];", reducer.type, n, count);
        if (is_compensated(e, node))
            line(e, "%s lost%u[%" PRId64 "];", reducer.type, n, count);
        line(e, "for (i64 lane = 0; lane < %s; lane++)", used);
        line(e, "    %slanes%u[lane] = %s;",
             is_compensated(e, node) ? emit_text(e, "lost%u[lane] = ", n) : "", n,
             reducer.identity);
    }
}

static void accumulate(struct emitter *e, const char *lane)
{
    write_nodes(e, BODY);
    EACH_REDUCTION(node, e) {
        const char *own = emit_text(e, "lanes%u[%s]", number_of(e, node), lane);
        const char *item = describe_reducer(e, node).item;
        if (is_compensated(e, node))
            line(e, "%s = add_keeping_%s(%s, %s, &lost%u[%s]);", own, emit_type(node->type), own,
                 item, number_of(e, node), lane);
        else
            write_accumulation(e, node, own);
    }
}

/* A constant number of lanes lets the compiler keep them in registers. */
static void accumulate_whole_tiles(const struct host_loops *n, int64_t lanes)
{
    struct emitter *e = n->emitter;
    const char *first = first_of(n, n->inner), *end = end_of(n, n->inner);
    int depth = e->depth;
    line(e, "const i64 rest = %s - (%s - %s) %% %" PRId64 ";", end, end, first, lanes);
    line(e, "for (i64 tile = %s; tile < rest; tile += %" PRId64 ") {", first, lanes);
    line(e, "const i64 lanes = %" PRId64 ";", lanes);
    open_lanes(n);
    accumulate(e, "lane");
    close_blocks(e, depth);
    line(e, "const i64 tile = rest, lanes = %s - rest;", end);
    open_lanes(n);
}

/* Leaves each total in its first lane. */
static void reduce_rows(const struct host_loops *n, int64_t lanes)
{
    struct emitter *e = n->emitter;
    int depth = e->depth;
    const char *all = emit_text(e, "%" PRId64, lanes);
    clear_accumulators(e, lanes, all);
    open_loops(n, true);
    if (lanes > 1) {
        line(e, "{");
        accumulate_whole_tiles(n, lanes);
    } else {
        open_loop(n, n->inner);
    }
    accumulate(e, lanes > 1 ? "lane" : "0");
    close_blocks(e, depth);
    restore_losses(e, all);
    if (lanes == 1)
        return;
    line(e, "for (i64 half = %" PRId64 "; half > 0; half /= 2) {", lanes / 2);
    line(e, "for (i64 lane = 0; lane < half; lane++) {");
    EACH_REDUCTION(node, e) {
        const char *own = emit_text(e, "lanes%u[lane]", number_of(e, node));
        line(e, "%s = %s;", own,
             emit_combination(e, node, own,
                              emit_text(e, "lanes%u[lane + half]", number_of(e, node))));
    }
    close_blocks(e, depth);
}

static void write_epilogue(struct emitter *e, const char *stem, const char *index)
{
    EACH_REDUCTION(node, e)
        write_result(e, node, emit_text(e, "%s%u%s", stem, number_of(e, node), index));
    write_nodes(e, EPILOGUE);
}

static void reduce_columns(const struct host_loops *n)
{
    struct emitter *e = n->emitter;
    int64_t bytes = 0;
    EACH_REDUCTION(node, e)
        bytes += (int64_t)size_of_accumulator(e->nest, node) * (is_compensated(e, node) ? 2 : 1);
    int64_t tile = MIN(power_of_two(TILE_BYTES / MAX(bytes, 8), TILE_BYTES),
                       e->program->is_generic ? INT64_MAX : e->space->extents[n->inner]);
    open_tiles(n, tile);
    int depth = e->depth;
    clear_accumulators(e, tile, "lanes");
    open_loops(n, true);
    open_lanes(n);
    accumulate(e, "lane");
    close_blocks(e, depth);
    restore_losses(e, "lanes");
    open_lanes(n);
    write_epilogue(e, "lanes", "[lane]");
}

static const char *partials_of(struct emitter *e, const struct node *node)
{
    const char *emitted = name_of(e, ROLE_PARTIALS, number_of(e, node));
    return emitted ? emitted : emit_text(e, "partials%u", number_of(e, node));
}

/* Writes `use` once for each number of lanes that the rows' length allows. */
static void for_each_width(const struct host_loops *n,
                           void (*use)(const struct host_loops *n, int64_t lanes))
{
    struct emitter *e = n->emitter;
    const struct run_size *length = e->nest->space.lengths[n->inner];
    size_t first = find_host_lanes(e->nest->space.extents[n->inner]),
           last = length ? find_host_lanes(MAX(range_of(e->module, length->expression).least, 0))
                         : first;
    int depth = e->depth;
    for (size_t i = first; i <= last; i++) {
        if (length && i < last)
            line(e, "%sif (%s >= %" PRId64 ") {", i > first ? "else " : "",
                 emit_size(e, length->expression), host_lanes[i].least);
        else if (i > first)
            line(e, "else {");
        use(n, host_lanes[i].lanes);
        close_blocks(e, depth);
    }
}

static void reduce_each_row(const struct host_loops *n, int64_t lanes)
{
    open_loops(n, false);
    reduce_rows(n, lanes);
    write_epilogue(n->emitter, "lanes", "[0]");
}

/* Defines `length` and `chunks`. There is at least one, even of no elements. */
static void count_chunks(struct emitter *e, struct chunks split)
{
    const struct shape *space = e->space;
    const char *rows = emit_count(e, 1), *lanes = "1";
    if (!varying_axes(space)) {
        const char *length = emit_number(e, TAG_CHUNK, split.length);
        line(e, "const i64 length = %s, chunks = %s;", length,
             emit_number(e, TAG_CHUNKS, split.count));
        return;
    }
    for (size_t i = COUNT_OF(host_lanes) - 1; space->rank == 1 && i-- > 0;)
        lanes = emit_text(e, "%s >= %" PRId64 " ? %" PRId64 " : %s", rows, host_lanes[i].least,
                          host_lanes[i].lanes, lanes);
    line(e, "const i64 last = maximum_i64(%s - 1, 0), width = %s;", rows, lanes);
    line(e, "const i64 wanted = maximum_i64(minimum_i64(%s / %d, %d), 1);", emit_count(e, ~0U),
         LEAST_CHUNK, MOST_CHUNKS);
    line(e, "const i64 length = (last / wanted / width + 1) * width, chunks = last / length + 1;");
}

static void reduce_chunks(const struct host_loops *n, int64_t lanes)
{
    struct emitter *e = n->emitter;
    int depth = e->depth;
    line(e, "for (i64 chunk = %s; chunk < %s; chunk++) {", first_of(n, 0),
         n->first[0] ? n->end[0] : "chunks");
    line(e, "const i64 from = chunk * length, to = minimum_i64(from + length, %s);",
         emit_count(e, 1));
    reduce_rows(&(struct host_loops){e, n->inner, {"from"}, {"to"}}, lanes);
    EACH_REDUCTION(node, e)
        line(e, "%s[chunk] = lanes%u[0];", partials_of(e, node), number_of(e, node));
    close_blocks(e, depth);
}

static void reduce_whole(const struct host_loops *n)
{
    struct emitter *e = n->emitter;
    struct chunks split = find_chunks(e->nest);
    if (split.count == 1) {
        for_each_width(n, reduce_each_row);
        return;
    }
    EACH_REDUCTION(node, e) {
        if (e->phases == BOTH_PHASES)
            line(e, "%s %s[%" PRId64 "];", describe_reducer(e, node).type, partials_of(e, node),
                 (int64_t)MOST_CHUNKS);
        else
            add_parameter(e, ROLE_PARTIALS, number_of(e, node), "gkc_partials", GKRT_U8,
                          e->phases == BODY ? MODE_OUT : MODE_IN);
    }
    count_chunks(e, split);
    if (e->phases & BODY)
        for_each_width(n, reduce_chunks);
    if (!(e->phases & EPILOGUE))
        return;
    EACH_REDUCTION(node, e) {
        const char *total = emit_text(e, "total%u", number_of(e, node));
        line(e, "%s %s = %s[0];", describe_reducer(e, node).type, total, partials_of(e, node));
        line(e, "for (i64 chunk = 1; chunk < chunks; chunk++)");
        line(e, "    %s = %s;", total,
             emit_combination(e, node, total, emit_text(e, "%s[chunk]", partials_of(e, node))));
    }
    write_epilogue(e, "total", "");
}

/* The first axis that has several indices for each share is cut, or else the last. */
static void divide_among_shares(struct host_loops *n, unsigned axes)
{
    struct emitter *e = n->emitter;
    int64_t shares;
    if (!varying_axes(e->space) && !e->program->is_generic &&
        is_constant_integer(e->module->context, e->program->shares, &shares))
        for (uint32_t axis = 0; axis < e->space->rank; axis++) {
            int64_t extent = e->space->extents[axis];
            if ((axes >> axis & 1) && (extent >= 8 * shares || extent % shares == 0))
                axes &= (2U << axis) - 1;
            else if (axes >> (axis + 1))
                axes &= ~(1U << axis);
        }
    const char *cut = NULL;
    for (uint32_t axis = e->space->rank; axis-- > 0;) {
        const char *count = axes >> axis & 1 ? emit_count(e, 1U << axis) : NULL;
        if (count)
            cut = cut ? emit_text(e, "%s >= 8 * shares || %s %% shares == 0 ? %u : %s", count,
                                  count, axis, cut)
                      : emit_text(e, "%u", axis);
    }
    line(e, "const int cut = %s;", cut);
    for (uint32_t axis = 0; axis < e->space->rank; axis++) {
        if (!(axes >> axis & 1))
            continue;
        const char *count = emit_count(e, 1U << axis);
        line(e, "const i64 %s = cut == %u ? %s * first / shares : 0;",
             n->first[axis] = emit_text(e, "first%u", axis), axis, count);
        line(e, "const i64 %s = cut == %u ? %s * end / shares : %s;",
             n->end[axis] = emit_text(e, "end%u", axis), axis, count, count);
    }
}

/* Opens a loop over tiles of an axis, and narrows that to the tile. */
static void open_tiles_of(struct host_loops *n, uint32_t axis, int size, const char *from,
                          const char *to)
{
    const char *end = end_of(n, axis);
    line(n->emitter, "for (i64 %s = %s; %s < %s; %s += %d) {", from, first_of(n, axis), from, end,
         from, size);
    if (size > 1)
        line(n->emitter, "const i64 %s = minimum_i64(%s + %d, %s);", to, from, size, end);
    else
        line(n->emitter, "const i64 %s = %s + 1;", to, from);
    n->first[axis] = from;
    n->end[axis] = to;
}

static void write_pointwise(struct host_loops *n)
{
    struct emitter *e = n->emitter;
    const struct mapping *m = &e->step->mapping;
    for (uint32_t axis = 0; e->space->rank && axis < n->inner; axis++)
        if (!m->tile[0] || axis != m->tile_axis)
            open_loop(n, axis);
    if (m->tile[0]) {
        open_tiles_of(n, m->tile_axis, m->tile[0], "top", "bottom");
        open_tiles_of(n, n->inner, m->tile[1], "left", "right");
        open_loop(n, m->tile_axis);
    }
    if (e->space->rank > 0) {
        line(e, "GK_INDEPENDENT");
        open_loop(n, n->inner);
    }
    write_nodes(e, BODY);
}

static void write_nest(struct host_loops *n)
{
    const struct loop_nest *f = n->emitter->nest;
    write_uniform_nodes(n->emitter);
    if (!f->reduced) {
        write_pointwise(n);
    } else if (is_whole_reduction(f)) {
        reduce_whole(n);
    } else if (is_reduced(f, n->inner)) {
        for_each_width(n, reduce_each_row);
    } else {
        open_loops(n, false);
        reduce_columns(n);
    }
}

/* The batch's last axis is at a tile, and each other at one index. */
static void write_in_batch(struct emitter *e)
{
    const struct program *p = e->program;
    struct host_loops n = {e, .inner = e->space->rank - 1};
    for (uint32_t axis = 0; axis < p->batch.rank; axis++) {
        bool is_last = axis + 1 == p->batch.rank;
        n.first[e->step->batch_axes[axis]] = is_last ? "batch_from" : emit_text(e, "b%u", axis);
        n.end[e->step->batch_axes[axis]] = is_last ? "batch_to" : emit_text(e, "b%u_end", axis);
    }
    write_nest(&n);
}

static void write_joined(struct emitter *e, bool is_shared)
{
    const struct program *p = e->program;
    struct host_loops n = {.emitter = e};
    e->space = &p->batch;
    if (is_shared)
        divide_among_shares(&n, (1U << p->batch.rank) - 1);
    for (uint32_t axis = 0; axis + 1 < p->batch.rank; axis++)
        open_tiles_of(&n, axis, 1, emit_text(e, "b%u", axis), emit_text(e, "b%u_end", axis));
    if (p->batch.rank)
        open_tiles_of(&n, p->batch.rank - 1, p->batch_tile, "batch_from", "batch_to");
    EACH(o, p->operands)
        if (o->space == TEAM_SPACE)
            line(e, "_Alignas(64) %s kept%td[%" PRId64 "];",
                 emit_type(access_type(e->module, &o->view)), o - p->operands.items,
                 o->size * MAX(p->batch_tile, 1));
    write_steps(e, NULL, write_in_batch);
}

void write_host_body(struct emitter *e, bool is_shared)
{
    struct host_loops n = {e, .inner = e->space->rank - 1};
    if (e->program->is_joined) {
        write_joined(e, is_shared);
    } else {
        if (is_shared && is_whole_reduction(e->nest)) {
            n.first[0] = "chunks * first / shares";
            n.end[0] = "chunks * end / shares";
        } else if (is_shared) {
            divide_among_shares(&n, ((1U << e->space->rank) - 1) & ~e->nest->reduced);
        }
        write_nest(&n);
    }
    close_blocks(e, 1);
    if (!is_shared)
        return;
    add_parameter(e, ROLE_FIRST, 0, "first", GKRT_I64, MODE_VALUE);
    add_parameter(e, ROLE_END, 0, "end", GKRT_I64, MODE_VALUE);
    add_parameter(e, ROLE_SHARES, 0, "shares", GKRT_I64, MODE_VALUE);
}

const char *emit_host_kernel(struct emitter *e, const char *name)
{
    const char *parameters = emit_parameters(e, true);
    if ((e->program->flops < WORTH_CLONING && e->program->bytes < WORTH_CLONING * sizeof(double) &&
         !e->program->is_generic) ||
        e->phases == EPILOGUE)
        return emit_text(e, "void %s(\n    %s)\n{\n%s}\n", name, parameters, e->body.text.items);
    return emit_text(
        e,
        "GK_FOR_EACH_CPU static void %s_loops(\n    %s)\n{\n%s}\n\nvoid %s(\n    %s)\n{\n "
        "   %s_loops(%s);\n}\n",
        name, parameters, e->body.text.items, name, parameters, name, emit_parameters(e, false));
}
