/* Copies between locations. */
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
    /* The runtime decides, so it is asked about a plan that has only these two layouts. */
    struct gkp_axis axes[2 * GKRT_MAX_RANK];
    for (uint32_t i = 0; i < 2U * to->rank; i++) {
        struct axis axis = module->context->axes
                               .items[i < to->rank ? to->layout + i : from->layout + i - to->rank];
        axes[i] = (struct gkp_axis){axis.extent, axis.stride};
    }
    struct gk_move move;
    gk_describe_move(&(gkrt_plan){.axes = {axes, COUNT_OF(axes)}},
                     &(struct gkp_access){.rank = to->rank},
                     &(struct gkp_access){.first_axis = to->rank, .rank = to->rank},
                     gk_types[module->buffers.items[to->buffer].type].size, &move);
    return gk_describe_transfer(&move, &(struct gk_transfer){0});
}

struct op new_copy(struct module *module, const struct op *cause, struct access to,
                   struct access from)
{
    uint8_t type = module->buffers.items[to.buffer].type;
    struct op op = {COPY_OP,
                    .implied = true,
                    .is_placed = true,
                    .place = to.place,
                    .name = "copy",
                    .location = cause->location,
                    .launch = NONE,
                    .control = NONE,
                    .accesses = {(uint32_t)module->accesses.count, 2},
                    .arguments = {(uint32_t)module->arguments.count, 2},
                    .cost = NO_COST,
                    .bytes = 2.0 * gk_types[type].size};
    for (uint32_t i = 0; i < to.rank; i++)
        op.bytes *= (double)module->context->axes.items[to.layout + i].extent;
    for (uint32_t i = 0; i < 2; i++) {
        struct access access = i ? from : to;
        access.mode = i ? READS : WRITES;
        access.argument = (uint16_t)i;
        PUSH(module->accesses, access);
        PUSH(module->arguments, (struct argument){i, type, true, GKP_NO_INDEX});
    }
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
    op->bytes /= 2; /* what crosses the link */
}

struct op new_transfer(struct module *module, const struct location *location, struct access to,
                       struct access from)
{
    to.place = home_of(module, to.buffer);
    from.place = home_of(module, from.buffer);
    struct op op = new_copy(module, &(struct op){.location = location}, to, from);
    route_copy(module, &op);
    op.is_for_limit = true;
    return op;
}
