/* Kernels for the host: nested loops, of which the innermost can be vectorised.
 *
 * A reduction's order depends only on its space. If the innermost axis is reduced, each of several
 * *lanes* takes every so-manyth of its points; otherwise a tile of results grows side by side. A
 * whole reduction is first done for *chunks* of its outermost axis, whether or not they are ops of
 * their own. */
#include <inttypes.h>

#include "compiler/loop/emitter.h"

enum { TILE = 256, MOST_CHUNKS = 64, LEAST_CHUNK = 1 << 14, WORTH_CLONING = 1 << 12 };
enum { LONGEST_PLAIN_SUM = 1024 };

static int64_t count_lanes(const struct loop_nest *f)
{
    int64_t length = f->space.extents[f->space.rank - 1];
    return length >= 1024 ? 64 : length >= 64 ? 16 : 1;
}

struct cutting find_cutting(const struct loop_nest *f)
{
    struct cutting cutting = {0, 1, 1};
    if (f->space.rank == 0)
        return cutting;
    if (is_whole_reduction(f)) {
        int64_t chunks = MAX(MIN(element_count(&f->space) / LEAST_CHUNK, MOST_CHUNKS), 1);
        int64_t lanes = f->space.rank == 1 ? count_lanes(f) : 1;
        cutting.length = ((f->space.extents[0] - 1) / chunks / lanes + 1) * lanes;
    }
    while (!is_whole_reduction(f) && is_reduced(f, cutting.axis))
        cutting.axis++;
    cutting.units = (f->space.extents[cutting.axis] - 1) / cutting.length + 1;
    return cutting;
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
    return n->first && axis == n->bounded
               ? n->end
               : emit_text(n->emitter, "%" PRId64, n->emitter->nest.space.extents[axis]);
}

static void open_loop(const struct host_loops *n, uint32_t axis)
{
    line(n->emitter, "for (i64 i%u = %s; i%u < %s; i%u++) {", axis, first_of(n, axis), axis,
         end_of(n, axis), axis);
}

/* All of that kind but the innermost. */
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

/* A lane that adds up many doubles also keeps what rounding loses. */
static bool is_compensated(const struct emitter *s, const struct node *node)
{
    const struct loop_nest *f = &s->nest;
    int64_t lanes = is_reduced(f, f->space.rank - 1) ? count_lanes(f) : 1;
    int64_t chunks = is_whole_reduction(f) ? find_cutting(f).units : 1;
    return node->source && count_points(f, true) / chunks / lanes > LONGEST_PLAIN_SUM;
}

static void restore_losses(struct emitter *s, int64_t count)
{
    EACH_REDUCTION(node, s) {
        uint32_t n = number_of(s, node);
        if (!is_compensated(s, node))
            continue;
        line(s, "for (i64 lane = 0; lane < %" PRId64 "; lane++)", count);
        line(s, "    lanes%u[lane] = restore_%s(lanes%u[lane], lost%u[lane]);", n,
             emit_type(node->type), n, n);
    }
}

static void clear_accumulators(struct emitter *s, int64_t count)
{
    EACH_REDUCTION(node, s) {
        struct reducer reducer = describe_reducer(s, node);
        line(s, "%s lanes%u[%" PRId64 "];", reducer.type, number_of(s, node), count);
        line(s, "for (i64 lane = 0; lane < %" PRId64 "; lane++)", count);
        line(s, "    lanes%u[lane] = %s;", number_of(s, node), reducer.nothing);
        if (is_compensated(s, node))
            line(s, "%s lost%u[%" PRId64 "] = {0};", reducer.type, number_of(s, node), count);
    }
}

static void accumulate(struct emitter *s, const char *lane)
{
    write_nodes(s, false, NULL);
    EACH_REDUCTION(node, s) {
        const char *own = emit_text(s, "lanes%u[%s]", number_of(s, node), lane);
        const char *item = describe_reducer(s, node).item;
        if (is_compensated(s, node))
            line(s, "%s = add_keeping_%s(%s, %s, &lost%u[%s]);", own, emit_type(node->type), own,
                 item, number_of(s, node), lane);
        else
            line(s, "%s = %s;", own, emit_combination(s, node, own, item));
    }
}

/* Leaves each total in its first lane. */
static void reduce_rows(const struct host_loops *n)
{
    struct emitter *s = n->emitter;
    int64_t lanes = count_lanes(&s->nest);
    int depth = s->depth;
    clear_accumulators(s, lanes);
    open_loops(n, true);
    if (lanes > 1) {
        open_tiles(n, lanes);
        open_lanes(n);
    } else {
        open_loop(n, n->inner);
    }
    accumulate(s, lanes > 1 ? "lane" : "0");
    close_blocks(s, depth);
    restore_losses(s, lanes);
    if (lanes == 1)
        return;
    line(s, "for (i64 half = %" PRId64 "; half > 0; half /= 2) {", lanes / 2);
    line(s, "for (i64 lane = 0; lane < half; lane++) {");
    EACH_REDUCTION(node, s) {
        const char *own = emit_text(s, "lanes%u[lane]", number_of(s, node));
        line(s, "%s = %s;", own,
             emit_combination(s, node, own,
                              emit_text(s, "lanes%u[lane + half]", number_of(s, node))));
    }
    close_blocks(s, depth);
}

static void write_epilogue(struct emitter *s, const char *stem, const char *index)
{
    EACH_REDUCTION(node, s)
        write_result(s, node, emit_text(s, "%s%u%s", stem, number_of(s, node), index));
    write_nodes(s, true, NULL);
}

static void reduce_columns(const struct host_loops *n)
{
    struct emitter *s = n->emitter;
    int64_t tile = MIN(s->nest.space.extents[n->inner], TILE);
    open_tiles(n, tile);
    int depth = s->depth;
    clear_accumulators(s, tile);
    open_loops(n, true);
    open_lanes(n);
    accumulate(s, "lane");
    close_blocks(s, depth);
    restore_losses(s, tile);
    open_lanes(n);
    write_epilogue(s, "lanes", "[lane]");
}

static const char *partials_of(struct emitter *s, const struct node *node)
{
    const char *passed = name_of(s, PARTIALS, number_of(s, node));
    return passed ? passed : emit_text(s, "partials%u", number_of(s, node));
}

static void reduce_chunks(struct host_loops *n, struct cutting cutting)
{
    struct emitter *s = n->emitter;
    line(s, "for (i64 chunk = %s; chunk < %s; chunk++) {", n->first ? n->first : "0",
         n->first ? n->end : emit_text(s, "%" PRId64, cutting.units));
    line(s,
         "const i64 from = chunk * %" PRId64 ", to = minimum_i64(from + %" PRId64 ", %" PRId64 ");",
         cutting.length, cutting.length, s->nest.space.extents[0]);
    reduce_rows(&(struct host_loops){s, 0, n->inner, "from", "to"});
    EACH_REDUCTION(node, s)
        line(s, "%s[chunk] = lanes%u[0];", partials_of(s, node), number_of(s, node));
    line(s, "}");
}

static void reduce_whole(struct host_loops *n)
{
    struct emitter *s = n->emitter;
    struct cutting cutting = find_cutting(&s->nest);
    if (cutting.units == 1) {
        reduce_rows(n);
        write_epilogue(s, "lanes", "[0]");
        return;
    }
    EACH_REDUCTION(node, s) {
        if (s->phases == BOTH_PHASES)
            line(s, "%s %s[%" PRId64 "];", describe_reducer(s, node).type, partials_of(s, node),
                 cutting.units);
        else
            add_parameter(s, PARTIALS, number_of(s, node), "gkc_partials", GKRT_U8,
                          s->phases == BODY ? MODE_OUT : MODE_IN);
    }
    if (s->phases & BODY)
        reduce_chunks(n, cutting);
    if (!(s->phases & EPILOGUE))
        return;
    EACH_REDUCTION(node, s) {
        const char *total = emit_text(s, "total%u", number_of(s, node));
        line(s, "%s %s = %s[0];", describe_reducer(s, node).type, total, partials_of(s, node));
        line(s, "for (i64 chunk = 1; chunk < %" PRId64 "; chunk++)", cutting.units);
        line(s, "    %s = %s;", total,
             emit_combination(s, node, total, emit_text(s, "%s[chunk]", partials_of(s, node))));
    }
    write_epilogue(s, "total", "");
}

static void write_pointwise(struct host_loops *n)
{
    struct emitter *s = n->emitter;
    struct loop_nest *f = &s->nest;
    int64_t outermost = f->space.extents[0];
    join_axes(f);
    if (n->first && f->space.extents[0] > outermost) {
        n->first = emit_text(s, "first * %" PRId64, f->space.extents[0] / outermost);
        n->end = emit_text(s, "end * %" PRId64, f->space.extents[0] / outermost);
    }
    if (f->space.rank > 0) {
        n->inner = f->space.rank - 1;
        open_loops(n, false);
        line(s, "GK_INDEPENDENT");
        open_loop(n, n->inner);
    }
    write_nodes(s, false, NULL);
}

void write_host_body(struct emitter *s, bool is_part)
{
    const struct loop_nest *f = &s->nest;
    struct host_loops n = {s, find_cutting(f).axis, .inner = f->space.rank - 1};
    if (is_part) {
        n.first = add_parameter(s, FIRST_OF_PART, 0, "first", GKRT_I64, MODE_VALUE);
        n.end = add_parameter(s, END_OF_PART, 0, "end", GKRT_I64, MODE_VALUE);
    }
    write_uniform_nodes(s);
    if (!f->reduced) {
        write_pointwise(&n);
    } else if (is_whole_reduction(f)) {
        reduce_whole(&n);
    } else if (is_reduced(f, n.inner)) {
        open_loops(&n, false);
        reduce_rows(&n);
        write_epilogue(s, "lanes", "[0]");
    } else {
        open_loops(&n, false);
        reduce_columns(&n);
    }
    close_blocks(s, 1);
}

const char *emit_host_kernel(struct emitter *s, const char *name)
{
    const char *parameters = emit_parameters(s, true);
    if (element_count(&s->nest.space) < WORTH_CLONING || s->phases == EPILOGUE)
        return emit_text(s, "void %s(\n    %s)\n{\n%s}\n", name, parameters, s->body.text.items);
    return emit_text(
        s,
        "GK_FOR_EACH_CPU static void %s_loops(\n    %s)\n{\n%s}\n\nvoid %s(\n    %s)\n{\n "
        "   %s_loops(%s);\n}\n",
        name, parameters, s->body.text.items, name, parameters, name, emit_parameters(s, false));
}
