/* Kernels for the host: nested loops, of which the innermost can be vectorised.
 *
 * A reduction's order depends only on its iteration space, so fusion and threads change no bits. If
 * the innermost axis is reduced, its points go to several accumulators in rotation, the lanes.
 * Otherwise a tile of results is accumulated side by side. A whole reduction first reduces chunks
 * of its outermost axis, whether or not those become ops of their own. */
#include <inttypes.h>

#include "compiler/loop/emitter.h"

enum { TILE = 256, MOST_CHUNKS = 64, LEAST_CHUNK = 1 << 14, WORTH_CLONING = 1 << 12 };
enum { LONGEST_PLAIN_SUM = 1024 };

static int64_t count_lanes(const struct loop_nest *f)
{
    int64_t length = f->space.extents[f->space.rank - 1];
    return length >= 1024 ? 64 : length >= 64 ? 16 : 1;
}

struct host_split find_host_split(const struct loop_nest *f)
{
    struct host_split split = {0, 1, 1};
    if (f->space.rank == 0)
        return split;
    if (is_whole_reduction(f)) {
        int64_t chunks = MAX(MIN(element_count(&f->space) / LEAST_CHUNK, MOST_CHUNKS), 1);
        int64_t lanes = f->space.rank == 1 ? count_lanes(f) : 1;
        split.length = ((f->space.extents[0] - 1) / chunks / lanes + 1) * lanes;
    }
    while (!is_whole_reduction(f) && is_reduced(f, split.axis))
        split.axis++;
    split.units = (f->space.extents[split.axis] - 1) / split.length + 1;
    return split;
}

/* One axis has the bounds `first` and `end`, if those are set. */
struct host_loops {
    struct emitter *emitter;
    uint32_t bounded, inner;
    const char *first, *end;
};

static const char *first_of(const struct host_loops *n, uint32_t axis)
{
    return n->first && axis == n->bounded ? n->first : "0";
}

static const char *end_of(const struct host_loops *n, uint32_t axis)
{
    return n->first && axis == n->bounded ? n->end : emit_count(n->emitter, 1U << axis);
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
        if (is_reduced(&n->emitter->nest, axis) == reduced)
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
    const struct loop_nest *f = &e->nest;
    int64_t lanes = is_reduced(f, f->space.rank - 1) ? count_lanes(f) : 1;
    int64_t chunks = is_whole_reduction(f) ? find_host_split(f).units : 1;
    return node->source && count_points(f, true) / chunks / lanes > LONGEST_PLAIN_SUM;
}

static void restore_losses(struct emitter *e, int64_t count)
{
    EACH_REDUCTION(node, e) {
        uint32_t n = number_of(e, node);
        if (!is_compensated(e, node))
            continue;
        line(e, "for (i64 lane = 0; lane < %" PRId64 "; lane++)", count);
        line(e, "    lanes%u[lane] = restore_%s(lanes%u[lane], lost%u[lane]);", n,
             emit_type(node->type), n, n);
    }
}

static void clear_accumulators(struct emitter *e, int64_t count)
{
    EACH_REDUCTION(node, e) {
        struct reducer reducer = describe_reducer(e, node);
        line(e, "%s lanes%u[%" PRId64 "];", reducer.type, number_of(e, node), count);
        line(e, "for (i64 lane = 0; lane < %" PRId64 "; lane++)", count);
        line(e, "    lanes%u[lane] = %s;", number_of(e, node), reducer.identity);
        if (is_compensated(e, node))
            line(e, "%s lost%u[%" PRId64 "] = {0};", reducer.type, number_of(e, node), count);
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
            line(e, "%s = %s;", own, emit_combination(e, node, own, item));
    }
}

/* Leaves each total in its first lane. */
static void reduce_rows(const struct host_loops *n)
{
    struct emitter *e = n->emitter;
    int64_t lanes = count_lanes(&e->nest);
    int depth = e->depth;
    clear_accumulators(e, lanes);
    open_loops(n, true);
    if (lanes > 1) {
        open_tiles(n, lanes);
        open_lanes(n);
    } else {
        open_loop(n, n->inner);
    }
    accumulate(e, lanes > 1 ? "lane" : "0");
    close_blocks(e, depth);
    restore_losses(e, lanes);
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
    int64_t tile = MIN(e->nest.space.extents[n->inner], TILE);
    open_tiles(n, tile);
    int depth = e->depth;
    clear_accumulators(e, tile);
    open_loops(n, true);
    open_lanes(n);
    accumulate(e, "lane");
    close_blocks(e, depth);
    restore_losses(e, tile);
    open_lanes(n);
    write_epilogue(e, "lanes", "[lane]");
}

static const char *partials_of(struct emitter *e, const struct node *node)
{
    const char *emitted = name_of(e, ROLE_PARTIALS, number_of(e, node));
    return emitted ? emitted : emit_text(e, "partials%u", number_of(e, node));
}

/* There is at least one, even of no elements. */
static const char *emit_chunks(struct emitter *e, struct host_split split)
{
    return e->nest.space.lengths[0] ? emit_text(e, "maximum_i64(%s - 1, 0) / %" PRId64 " + 1",
                                                emit_count(e, 1), split.length)
                                    : emit_text(e, "%" PRId64, split.units);
}

static void reduce_chunks(struct host_loops *n, struct host_split split)
{
    struct emitter *e = n->emitter;
    line(e, "for (i64 chunk = %s; chunk < %s; chunk++) {", n->first ? n->first : "0",
         n->first ? n->end : emit_chunks(e, split));
    line(e, "const i64 from = chunk * %" PRId64 ", to = minimum_i64(from + %" PRId64 ", %s);",
         split.length, split.length, emit_count(e, 1));
    reduce_rows(&(struct host_loops){e, 0, n->inner, "from", "to"});
    EACH_REDUCTION(node, e)
        line(e, "%s[chunk] = lanes%u[0];", partials_of(e, node), number_of(e, node));
    line(e, "}");
}

static void reduce_whole(struct host_loops *n)
{
    struct emitter *e = n->emitter;
    struct host_split split = find_host_split(&e->nest);
    if (split.units == 1) {
        reduce_rows(n);
        write_epilogue(e, "lanes", "[0]");
        return;
    }
    EACH_REDUCTION(node, e) {
        if (e->phases == BOTH_PHASES)
            line(e, "%s %s[%" PRId64 "];", describe_reducer(e, node).type, partials_of(e, node),
                 split.units);
        else
            add_parameter(e, ROLE_PARTIALS, number_of(e, node), "gkc_partials", GKRT_U8,
                          e->phases == BODY ? MODE_OUT : MODE_IN);
    }
    if (e->phases & BODY)
        reduce_chunks(n, split);
    if (!(e->phases & EPILOGUE))
        return;
    EACH_REDUCTION(node, e) {
        const char *total = emit_text(e, "total%u", number_of(e, node));
        line(e, "%s %s = %s[0];", describe_reducer(e, node).type, total, partials_of(e, node));
        line(e, "for (i64 chunk = 1; chunk < %s; chunk++)", emit_chunks(e, split));
        line(e, "    %s = %s;", total,
             emit_combination(e, node, total, emit_text(e, "%s[chunk]", partials_of(e, node))));
    }
    write_epilogue(e, "total", "");
}

static void write_pointwise(struct host_loops *n)
{
    struct emitter *e = n->emitter;
    struct loop_nest *f = &e->nest;
    int64_t outermost = f->space.extents[0];
    coalesce_axes(f);
    if (n->first && f->space.extents[0] > outermost) {
        n->first = emit_text(e, "first * %" PRId64, f->space.extents[0] / outermost);
        n->end = emit_text(e, "end * %" PRId64, f->space.extents[0] / outermost);
    }
    if (f->space.rank > 0) {
        n->inner = f->space.rank - 1;
        open_loops(n, false);
        line(e, "GK_INDEPENDENT");
        open_loop(n, n->inner);
    }
    write_nodes(e, BODY);
}

void write_host_body(struct emitter *e, bool is_slice)
{
    const struct loop_nest *f = &e->nest;
    struct host_loops n = {e, find_host_split(f).axis, .inner = f->space.rank - 1};
    if (is_slice) {
        n.first = add_parameter(e, ROLE_FIRST, 0, "first", GKRT_I64, MODE_VALUE);
        n.end = add_parameter(e, ROLE_END, 0, "end", GKRT_I64, MODE_VALUE);
    }
    write_uniform_nodes(e);
    if (!f->reduced) {
        write_pointwise(&n);
    } else if (is_whole_reduction(f)) {
        reduce_whole(&n);
    } else if (is_reduced(f, n.inner)) {
        open_loops(&n, false);
        reduce_rows(&n);
        write_epilogue(e, "lanes", "[0]");
    } else {
        open_loops(&n, false);
        reduce_columns(&n);
    }
    close_blocks(e, 1);
}

const char *emit_host_kernel(struct emitter *e, const char *name)
{
    const char *parameters = emit_parameters(e, true);
    if (element_count(&e->nest.space) < WORTH_CLONING || e->phases == EPILOGUE)
        return emit_text(e, "void %s(\n    %s)\n{\n%s}\n", name, parameters, e->body.text.items);
    return emit_text(
        e,
        "GK_FOR_EACH_CPU static void %s_loops(\n    %s)\n{\n%s}\n\nvoid %s(\n    %s)\n{\n "
        "   %s_loops(%s);\n}\n",
        name, parameters, e->body.text.items, name, parameters, name, emit_parameters(e, false));
}
