/* A reduction that is split over CUDA blocks counts the finished ones in a word, and leaves that at
 * 0. So one fill at the start of an entry serves all of its reductions. */
#include "compiler/loop/lower.h"

struct access take_counters(struct lowerer *l, const struct op *op, int64_t count)
{
    uint32_t entry = l->module->blocks.items[l->block].entry;
    uint32_t *number = &l->counter_numbers[(size_t)entry * GKP_PLACE_COUNT + op->place];
    if (*number == 0) {
        uint32_t buffer = new_flat_buffer(l, "(counters)", op, GKRT_U32, 1);
        l->module->buffers.items[buffer].block = entry;
        l->module->buffers.items[buffer].is_counters = true;
        PUSH(l->counter_buffers, (struct counter_buffer){entry, *op, buffer, 0});
        *number = (uint32_t)l->counter_buffers.count;
    }
    struct counter_buffer *counter_buffer = &l->counter_buffers.items[*number - 1];
    counter_buffer->count += count;
    struct buffer *buffer = &l->module->buffers.items[counter_buffer->buffer];
    buffer->size = (uint64_t)counter_buffer->count * sizeof(uint32_t);
    buffer->layout =
        intern_layout(l->module->context, &(struct axis){(uint64_t)counter_buffer->count, 1}, 1);
    return access_to_range(l->module, counter_buffer->buffer, counter_buffer->count - count, count,
                           op);
}

void add_counter_fills(struct lowerer *l)
{
    struct module *module = l->module;
    EACH(counter_buffer, l->counter_buffers) {
        struct block *block = &module->blocks.items[counter_buffer->entry];
        struct op fill = start_op(module, &counter_buffer->like, FILL_OP);
        fill.name = "fill";
        fill.bytes = (double)counter_buffer->count * sizeof(uint32_t);
        append_tensor_argument(
            module, &fill,
            access_to_range(module, counter_buffer->buffer, 0, counter_buffer->count, &fill),
            GKRT_U32, WRITES);
        append_value_argument(module, &fill, constant_expression(module->context, gk_integer(0)),
                              GKRT_U32);
        PUSH(block->ops, fill);
        memmove(block->ops.items + 1, block->ops.items, (block->ops.count - 1) * sizeof fill);
        block->ops.items[0] = fill;
    }
}
