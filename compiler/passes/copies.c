/* Builds the copies between places. */
#include "compiler/passes/placement.h"
#include "runtime/plan/move.h"

uint8_t home_of(const struct module *module, uint32_t buffer)
{
    return MIN(module->buffers.items[buffer].place, GKP_ON_HOST);
}

bool is_clonable_constant(const struct buffer *buffer)
{
    return buffer->kind == GKRT_KIND_CONST && !buffer->has_home && !is_supplied(buffer);
}

bool is_transferable(const struct module *module, const struct access *to,
                     const struct access *from)
{
    struct gkp_axis axes[2 * GKRT_MAX_RANK];
    const struct axis *ours = layout_axes(module, to->layout),
                      *theirs = layout_axes(module, from->layout);
    for (uint32_t i = 0; i < to->rank; i++) {
        axes[i] = (struct gkp_axis){ours[i].extent, ours[i].stride};
        axes[to->rank + i] = (struct gkp_axis){theirs[i].extent, theirs[i].stride};
    }
    struct gk_move move;
    gk_describe_move(to->rank, axes, axes + to->rank, gk_types[access_type(module, to)].size,
                     &move);
    return gk_describe_transfer(&move, &(struct gk_transfer){0});
}

struct op new_copy(struct module *module, const struct location *location, struct access to,
                   struct access from)
{
    gkrt_type type = access_type(module, &to);
    struct op op = new_op(module, COPY_OP, "copy", location);
    op.implied = op.is_placed = true;
    op.place = to.place;
    op.bytes = 2.0 * gk_types[type].size * (double)count_elements(module, &to);
    append_tensor_argument(module, &op, to, type, WRITES);
    append_tensor_argument(module, &op, from, type, READS);
    return op;
}

void route_copy(const struct module *module, struct op *op)
{
    uint8_t to = op_access(module, op, 0)->place, from = op_access(module, op, 1)->place;
    if (to == from)
        return;
    op->place = to == GKP_ON_HOST ? from : to;
    op->stream_class = to == GKP_ON_HOST ? GKP_DOWNLOAD_STREAM : GKP_UPLOAD_STREAM;
    op->name = to == GKP_ON_HOST ? "download" : from == GKP_ON_HOST ? "upload" : "peer copy";
    op->bytes /= 2; /* the bytes cross the link only once */
}

struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from)
{
    to.place = home_of(module, to.buffer);
    from.place = home_of(module, from.buffer);
    struct op op = new_copy(module, location, to, from);
    route_copy(module, &op);
    op.is_for_limit = true;
    return op;
}
