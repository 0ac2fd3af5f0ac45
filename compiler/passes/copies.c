/* Copies between locations. */
#include "compiler/passes/placement.h"
#include "runtime/plan/move.h"

uint8_t home_of(const struct graph *graph, uint32_t buffer)
{
    return MIN(graph->buffers.items[buffer].location, GKP_ON_HOST);
}

bool is_replicated(const struct buffer *buffer)
{
    return buffer->kind == GKRT_KIND_CONST && !buffer->has_home && !is_supplied(buffer);
}

bool is_transferable(const struct graph *graph, const struct access *to, const struct access *from)
{
    gkrt_plan axes = {.axes = {graph->axes.items, graph->axes.count}};
    struct gk_move move;
    gk_describe_move(&axes, &(struct gkp_access){.first_axis = to->layout, .rank = to->rank},
                     &(struct gkp_access){.first_axis = from->layout, .rank = from->rank},
                     gk_types[graph->buffers.items[to->buffer].type].size, &move);
    return gk_describe_transfer(&move, &(struct gk_transfer){0});
}

struct op new_copy(struct graph *graph, const struct op *cause, struct access to,
                   struct access from)
{
    uint8_t type = graph->buffers.items[to.buffer].type;
    struct op op = {GKP_COPY,
                    .implied = true,
                    .is_placed = true,
                    .location = to.location,
                    .name = "copy",
                    .place = cause->place,
                    .launch = NONE,
                    .control = NONE,
                    .accesses = {(uint32_t)graph->accesses.count, 2},
                    .arguments = {(uint32_t)graph->arguments.count, 2},
                    .cost = NO_COST,
                    .bytes = 2.0 * gk_types[type].size};
    for (uint32_t i = 0; i < to.rank; i++)
        op.bytes *= (double)graph->axes.items[to.layout + i].extent;
    for (uint32_t i = 0; i < 2; i++) {
        struct access access = i ? from : to;
        access.mode = i ? GKP_READ : GKP_WRITE;
        access.argument = (uint16_t)i;
        PUSH(graph->accesses, access);
        PUSH(graph->arguments, (struct gkp_argument){i, type, true, GKP_NO_INDEX});
    }
    return op;
}

void route_copy(const struct graph *graph, struct op *op)
{
    uint8_t to = op_access(graph, op, 0)->location, from = op_access(graph, op, 1)->location;
    if (to == from)
        return;
    op->location = to == GKP_ON_HOST ? from : to;
    op->stream_class = to == GKP_ON_HOST ? GKP_DOWNLOAD_STREAM : GKP_UPLOAD_STREAM;
    op->name = to == GKP_ON_HOST ? "download" : from == GKP_ON_HOST ? "upload" : "peer copy";
    op->bytes /= 2; /* what crosses the link */
}
