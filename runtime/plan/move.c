#include "runtime/plan/move.h"

#include <string.h>

#include "runtime/plan/shapes.h"

void gk_describe_move(uint32_t rank, const struct gkp_axis *to, const struct gkp_axis *from,
                      uint32_t width, struct gk_move *move)
{
    *move = (struct gk_move){.elements = 1, .width = width};
    for (uint32_t i = rank; i-- > 0;) {
        struct gk_move_axis axis = {from && from[i].extent < to[i].extent ? from[i].extent
                                                                          : to[i].extent,
                                    to[i].stride * width, from ? from[i].stride * width : 0};
        move->elements *= axis.extent;
        if (axis.extent == 1)
            continue;
        struct gk_move_axis *inner = move->rank ? &move->axes[move->rank - 1] : NULL;
        if (inner && axis.to_step == inner->extent * inner->to_step &&
            axis.from_step == inner->extent * inner->from_step)
            inner->extent *= axis.extent;
        else
            move->axes[move->rank++] = axis;
    }
    if (move->rank == 0)
        move->axes[move->rank++] = (struct gk_move_axis){1, width, from ? width : 0};
}

void gk_describe_op_move(const gkrt_plan *plan, const struct gkp_op *op,
                         const struct gk_number *values, struct gk_move *move)
{
    const struct gkp_argument *a = plan->arguments.at + op->arguments.first;
    uint32_t width = gk_types[a[0].type].size;
    struct gkp_axis axes[2][GKRT_MAX_RANK];
    values = gk_is_varying_move(plan, op) ? values : NULL;
    for (int side = 0; side < 2 && a[side].is_tensor; side++)
        gk_present_axes(plan, &plan->accesses.at[a[side].index], width, values, axes[side]);
    gk_describe_move(plan->accesses.at[a[0].index].rank, axes[0], a[1].is_tensor ? axes[1] : NULL,
                     width, move);
    if (op->flags & GKP_OP_HOLLOW)
        *move = (struct gk_move){.width = width, .rank = 1, .axes = {{0, width, 0}}};
}

bool gk_describe_transfer(const struct gk_move *move, struct gk_transfer *t)
{
    const struct gk_move_axis *axis = move->axes, *end = axis + move->rank;
    *t = (struct gk_transfer){move->width, .rows = 1, .layers = 1};
    if (axis->to_step == move->width && axis->from_step == move->width)
        t->width *= axis++->extent;
    bool fits = end - axis <= 2;
    for (int side = 0; axis < end && side < 2; side++) {
        uint64_t step = t->row_steps[side] = side ? axis->from_step : axis->to_step;
        t->rows = t->rows_in_layer[side] = axis->extent;
        if (step < t->width || step > INT32_MAX)
            return false;
        if (axis + 1 == end)
            continue;
        uint64_t layer_step = side ? axis[1].from_step : axis[1].to_step;
        t->layers = axis[1].extent;
        t->rows_in_layer[side] = layer_step / step;
        fits &= layer_step % step == 0 && layer_step / step >= t->rows;
    }
    return fits;
}

static void move_row(struct gk_move_axis row, size_t width, char *to, const char *from)
{
    size_t bytes = row.extent * width;
    if (row.to_step == width && row.from_step == width) {
        memcpy(to, from, bytes);
    } else if (row.to_step == width && row.from_step == 0) {
        /* Doubles the filled part, up to a chunk that stays in the cache. */
        memcpy(to, from, width);
        for (size_t done = width, chunk; done < bytes; done += chunk) {
            chunk = done < 16384 ? done : 16384;
            chunk = chunk < bytes - done ? chunk : bytes - done;
            memcpy(to + done, to, chunk);
        }
    } else {
        for (uint64_t i = 0; i < row.extent; i++)
            memcpy(to + i * row.to_step, from + i * row.from_step, width);
    }
}

static void move_axis(const struct gk_move *move, uint32_t index, char *to, const char *from)
{
    struct gk_move_axis axis = move->axes[index];
    if (index == 0)
        move_row(axis, move->width, to, from);
    else
        for (uint64_t i = 0; i < axis.extent; i++)
            move_axis(move, index - 1, to + i * axis.to_step, from + i * axis.from_step);
}

void gk_move_on_host(const struct gk_move *move, void *to, const void *from)
{
    if (move->elements > 0)
        move_axis(move, move->rank - 1, to, from);
}
