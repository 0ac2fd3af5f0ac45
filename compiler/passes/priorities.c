#include "compiler/passes/priorities.h"

uint8_t *choose_priorities(const struct block *block, const struct problem *p)
{
    uint8_t *priorities = NEW_ARRAY(uint8_t, p->op_count);
    for (uint32_t i = 0; p->device_time && i < p->op_count; i++) {
        const struct op *op = &block->ops.items[i];
        priorities[i] = op->kernel && op->kernel->is_function && op->threads > 0 &&
                        p->device_time[i] < p->cost[i] / 2;
    }
    return priorities;
}
