/* Chooses stream priorities. A GPU starts thread blocks in the order of their launches. So a
 * function that makes many small launches in a row would wait, before each, for all that other
 * streams have launched. A higher priority lets it go first. */
#include "compiler/passes/launches.h"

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
