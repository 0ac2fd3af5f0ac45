/* Prints what a GPU's thread does with its slots in one iteration. A thread's lanes are adjacent if
 * one vector access can move them, and otherwise lie a thread group apart. */
#include <inttypes.h>

#include "compiler/ir/run_sizes.h"
#include "compiler/loop/emitter.h"

/* A GPU has no instruction that divides, so a divisor that the kernel is given comes as its
 * reciprocal. */
static const char *emit_quotient(struct emitter *e, const char *number, unsigned axes)
{
    struct ir_context *context = e->module->context;
    uint32_t divisor = expression_of_count(e, axes);
    if (!axes)
        return number;
    if (!((varying_axes(e->space) & axes) || e->program->is_generic) ||
        strcmp(e->index_type, "i32") != 0 || is_in_kernel(e->module, e->program, divisor))
        return emit_text(e, "%s / %s", number, emit_count(e, axes));
    uint32_t reciprocal =
        varying_axes(e->space) & axes
            ? operation_on(
                  context, GKP_DIVIDE, integer_expression(e->module, INT64_MAX),
                  operation_on(context, GKP_MAXIMUM, divisor, integer_expression(e->module, 1)))
            : integer_expression(e->module, INT64_MAX / count_on_axes(e->space, axes));
    return emit_text(e, "quotient(%s, %s)", number,
                     emit_argument(e, ROLE_SIZE, reciprocal, GKRT_I64));
}

void write_point(struct emitter *e, char letter, unsigned axes, const char *number,
                 const char *extra)
{
    unsigned inner = 0;
    for (uint32_t axis = e->space->rank; axis-- > 0;) {
        unsigned own = 1U << axis;
        if (!(axes & own))
            continue;
        const char *index = emit_quotient(e, number, inner);
        if ((axes & (own - 1)) && (e->space->lengths[axis] || e->program->is_generic)) {
            const char *outer = emit_quotient(e, number, inner | own);
            index = emit_text(e, "%s - %s * %s", index, outer, emit_count(e, own));
        } else if (axes & (own - 1)) {
            index = emit_text(e, "%s %% %s", index, emit_count(e, own));
        }
        line(e, "const %s %c%u = %s%s;", e->index_type, letter, axis, index, inner ? "" : extra);
        inner |= own;
    }
}

/* Whether the last of these groups of items may be incomplete. */
static bool leaves_remainder(const struct emitter *e, int64_t group)
{
    const struct mapping *m = &e->step->mapping;
    int64_t factor =
        varying_axes(e->space) & m->item_axes
            ? (int64_t)power_of_two_factor(e->module, expression_of_count(e, m->item_axes))
            : m->items;
    return group > 1 && (factor % group != 0 || e->program->is_generic);
}

static int64_t count_stride(const struct mapping *m, int rounds)
{
    return rounds * m->split_factor * m->thread_group * m->lanes;
}

const char *emit_stride(struct emitter *e, int rounds)
{
    const struct mapping *m = &e->step->mapping;
    return m->split_factor > 1 ? emit_number(e, TAG_STRIDE, count_stride(m, rounds))
                               : emit_text(e, "%" PRId64, count_stride(m, rounds));
}

static void write_point_in_tile(struct emitter *e, bool is_turned)
{
    const struct mapping *m = &e->step->mapping;
    const uint32_t axes[] = {m->tile_axis, e->space->rank - 1};
    const char *test = "";
    line(e, "const u32 item = threadIdx.x + slot * %d;", e->program->block);
    for (int side = 0; side < 2; side++) {
        line(e, "const u32 at%d = item %s %d;", side, side == is_turned ? "/" : "%",
             m->tile[!is_turned]);
        line(e, "const %s i%u = corner%d + at%d;", e->index_type, axes[side], side, side);
        if (e->space->lengths[axes[side]] || e->program->is_generic ||
            e->space->extents[axes[side]] % m->tile[side])
            test = emit_text(e, "%s%si%u < %s", test, *test ? " && " : "", axes[side],
                             emit_count(e, 1U << axes[side]));
    }
    if (*test)
        line(e, "if (%s) {", test);
}

static void open_slots(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    line(e, "#pragma unroll");
    if (m->loaded < count_slots(m))
        line(e, "for (int slot = group; slot < group + %d; slot++) {", m->loaded);
    else
        line(e, "for (int slot = 0; slot < %d; slot++) {", m->loaded);
    if (m->tile[0]) {
        write_point_in_tile(e, false);
        return;
    }
    const char *stride = m->rounds > 1 ? emit_stride(e, 1) : "0";
    line(e, "const u%s item = first + %s;", e->index_type + 1,
         m->width > 1    ? emit_text(e, "slot * %s", stride)
         : m->rounds > 1 ? emit_text(e, "slot / %d * %s + slot %% %d * %d", m->lanes, stride,
                                     m->lanes, m->thread_group)
                         : emit_text(e, "slot * %d", m->thread_group));
    if (leaves_remainder(e, m->rounds > 1 ? count_stride(m, m->rounds)
                                          : (int64_t)m->thread_group * m->lanes) ||
        (e->program->is_joined && (varying_axes(e->space) & m->item_axes)))
        line(e, "if (item < %s) {", emit_count(e, m->item_axes));
    write_point(e, 'i', m->item_axes, "item", "");
}

static bool has_pack(const struct emitter *e, const struct node *node)
{
    return is_streamed(e->program, node, e->uniform[number_of(e, node)]);
}

static bool runs_along(const struct emitter *e, const struct node *node)
{
    return node->map.steps[last_axis_of(e->step->mapping.item_axes)] != 0;
}

const char *emit_guard(struct emitter *e, const struct node *node, const char *condition)
{
    if (space_of(e, node) > TEAM_SPACE)
        return NULL;
    if (!e->has_spare_teams || space_of(e, node) != GLOBAL_SPACE)
        return condition;
    return condition ? emit_text(e, "has_point && %s", condition) : "has_point";
}

static void move_packs(struct emitter *e, enum operation operation)
{
    const struct mapping *m = &e->step->mapping;
    const char *left = leaves_remainder(e, m->width)
                           ? emit_text(e, "%s - item", emit_count(e, m->item_axes))
                           : emit_text(e, "%d", m->width);
    EACH(node, e->nest->nodes) {
        if (node->operation != operation || !has_pack(e, node))
            continue;
        uint32_t n = number_of(e, node);
        const char *guard = operation == OP_STORE ? emit_guard(e, node, NULL) : NULL;
        if (is_turned(e->step, node))
            line(e, "pack%u[slot].at[0] = tile%u[at1][at0];", n, n);
        else if (operation == OP_LOAD)
            line(e, "load(pack%u[slot], &%s, %s);", n, emit_element(e, node), left);
        else
            line(e, "%sstore(&%s, pack%u[slot], %s);", guard ? emit_text(e, "if (%s) ", guard) : "",
                 emit_element(e, node), n, left);
    }
}

static const char *element_in_pack(struct emitter *e, const struct node *node)
{
    return has_pack(e, node) ? emit_text(e, "pack%u[slot].at[%s]", number_of(e, node),
                                         runs_along(e, node) ? "k" : "0")
                             : emit_element(e, node);
}

/* A row of a tile is padded, so that its columns lie in different banks. */
static void turn_tiles(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    int depth = e->depth;
    EACH(node, e->nest->nodes)
        if (is_turned(e->step, node))
            line(e, "__shared__ %s tile%u[%d][%d];", emit_type((gkrt_type)node->bits),
                 number_of(e, node), m->tile[1],
                 m->tile[0] + (int)MAX(4 / gk_types[node->bits].size, 1));
    for (int stores = 0; stores < 2; stores++) {
        line(e, "#pragma unroll");
        line(e, "for (int slot = 0; slot < %d; slot++) {", count_slots(m));
        write_point_in_tile(e, true);
        EACH(node, e->nest->nodes) {
            uint32_t n = number_of(e, node);
            if (is_turned(e->step, node) && stores)
                line(e, "tile%u[at1][at0] = pack%u[slot].at[0];", n, n);
            else if (is_turned(e->step, node))
                line(e, "pack%u[slot].at[0] = %s;", n, emit_element(e, node));
        }
        close_blocks(e, depth);
    }
    line(e, "__syncthreads();");
}

/* Packs are zeroed, since one that is loaded only under a condition would otherwise hold its
 * registers throughout. */
void write_iteration(struct emitter *e)
{
    const struct mapping *m = &e->step->mapping;
    int depth = e->depth;
    EACH(node, e->nest->nodes)
        if (has_pack(e, node))
            line(e, "pack<%s, %d> pack%u[%d] = {};", emit_type((gkrt_type)node->bits),
                 runs_along(e, node) ? m->width : 1, number_of(e, node), count_slots(m));
    if (m->tile[0])
        turn_tiles(e);
    if (m->loaded < count_slots(m)) {
        line(e, "#pragma unroll");
        line(e, "for (int group = 0; group < %d; group += %d) {", count_slots(m), m->loaded);
    }
    int within_group = e->depth;
    open_slots(e);
    move_packs(e, OP_LOAD);
    close_blocks(e, within_group);
    open_slots(e);
    line(e, "#pragma unroll");
    line(e, "for (int k = 0; k < %d; k++) {", m->width);
    if (leaves_remainder(e, m->width))
        line(e, "if (item + k >= %s) break;", emit_count(e, m->item_axes));
    if (m->width > 1)
        write_point(e, 'i', m->item_axes, "item", " + k");
    e->element = element_in_pack;
    write_nodes(e, BODY);
    e->element = emit_element;
    EACH_REDUCTION(node, e)
        write_accumulation(
            e, node,
            emit_text(e, "lanes%u[%s]", number_of(e, node), m->width > 1 ? "k" : "slot % 4"));
    line(e, "}");
    move_packs(e, OP_STORE);
    close_blocks(e, depth);
}
