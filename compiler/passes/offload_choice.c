/* Chooses which constants and state stay on a device that cannot hold them all. It is a knapsack
 * problem, solved greedily by traffic saved per byte, so the choice need not be optimal. The
 * largest transfer of an offloaded tensor sets how much room the arena needs, so the greedy choice
 * is repeated for several thresholds on that size, and the one with the least traffic wins. */
#include "compiler/base/sort.h"
#include "compiler/passes/offload.h"
#include "compiler/passes/placement.h"
#include "runtime/plan/plan.h"

enum {
    COPY_OVERHEAD_BYTES = 150000, /* what the link moves while a copy starts */
    TRANSFERS_IN_FLIGHT = 3,
    MOST_THRESHOLDS = 64,
    DRIVER_ALIGNMENT = 256
};

static uint32_t device_of(const struct module *module, uint32_t buffer)
{
    return is_placed(module) ? module->buffers.items[buffer].place : 0;
}

static uint64_t alignment_of(const struct limiter *limiter, const struct buffer *b)
{
    return MAX(b->alignment, limiter->request.alignment);
}

/* By tensor: whether it cannot be offloaded. That is so for all but state and clonable constants,
 * and for one that the source placed, that several places use, or that a loop, branch or check
 * tests. */
static bool *find_immovable(const struct module *module)
{
    bool *immovable = NEW_ARRAY(bool, module->tensor_count + 1);
    for (uint32_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP)
            immovable[b->tensor] |= b->size == 0 || b->has_home || b->is_constant_clone ||
                                    !(b->kind == GKRT_KIND_STATE || is_clonable_constant(b));
    }
    EACH(replica, module->replicas)
        if (module->buffers.items[replica->family].kind != KIND_TEMP)
            immovable[module->buffers.items[replica->family].tensor] = true;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            uint32_t test = op->control == NONE ? NONE : op_access(module, op, 0)->buffer;
            if (test != NONE && module->buffers.items[test].kind != KIND_TEMP)
                immovable[module->buffers.items[test].tensor] = true;
        }
    return immovable;
}

static void count_traffic(const struct module *module, uint32_t block, double iterations,
                          const struct gk_number *defaults, struct offload_candidate *by_buffer)
{
    EACH(op, module->blocks.items[block].ops) {
        int side = 0;
        EACH_BODY(body, module, op) {
            double own = count_iterations(module, defaults, op, side++);
            count_traffic(module, *body, iterations * MIN(MAX(own, 1), 1e6), defaults, by_buffer);
        }
        for (uint32_t i = 0; i < own_accesses(op); i++) {
            const struct access *access = op_access(module, op, i);
            if (!touches(access) || by_buffer[access->buffer].size == 0)
                continue;
            struct offload_candidate *candidate = &by_buffer[access->buffer];
            const struct buffer *b = &module->buffers.items[access->buffer];
            struct row_range rows = rows_used_by(module, op, access->buffer);
            uint64_t transfer_size =
                b->rank ? b->size / layout_axes(module, b->layout)[rows.axis].extent *
                              (uint64_t)(rows.end - rows.first)
                        : b->size;
            candidate->transfer_size = MAX(candidate->transfer_size, transfer_size);
            candidate->traffic += iterations * (double)(transfer_size + COPY_OVERHEAD_BYTES) *
                                  (access->mode & WRITES ? 2 : 1);
        }
    }
}

offload_candidate_list list_offload_candidates(const struct limiter *limiter,
                                               const struct module *module)
{
    struct offload_candidate *by_buffer =
        NEW_ARRAY(struct offload_candidate, module->buffers.count);
    bool *immovable = find_immovable(module);
    for (uint32_t i = 0; may_spill(limiter) && i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP && !immovable[b->tensor] && device_of(module, i) < GKP_MAX_DEVICES)
            by_buffer[i] = (struct offload_candidate){
                i, device_of(module, i), .size = gk_align_up(b->size, alignment_of(limiter, b))};
    }
    for (uint32_t entry = 0; entry < module->entry_count; entry++)
        count_traffic(module, entry, 1, limiter->request.defaults, by_buffer);
    VECTOR(struct keyed) order = {0};
    for (uint32_t i = 0; i < module->buffers.count; i++)
        if (by_buffer[i].size > 0)
            PUSH(order,
                 (struct keyed){
                     ~(uint64_t)MIN(1e6 * by_buffer[i].traffic / (double)by_buffer[i].size, 1e18),
                     i});
    sort_keyed(order.items, order.count);
    offload_candidate_list all = {0};
    EACH(next, order)
        PUSH(all, by_buffer[next->item]);
    free(order.items);
    free(immovable);
    free(by_buffer);
    return all;
}

/* Keeps the candidates whose transfers exceed the threshold, and then all others that fit. Returns
 * the traffic of the rest, or -1 if the first kind do not fit. */
static double fill_room(const offload_candidate_list *all, uint32_t device, uint64_t room,
                        uint64_t threshold, bool *offloaded)
{
    double traffic = 0;
    for (int round = 0; round < 2; round++)
        EACH(candidate, *all) {
            if (candidate->device != device || (candidate->transfer_size > threshold) == round)
                continue;
            if ((offloaded[candidate->buffer] = candidate->size > room) && round == 0)
                return -1;
            room -= offloaded[candidate->buffer] ? 0 : candidate->size;
            traffic += offloaded[candidate->buffer] ? candidate->traffic : 0;
        }
    return traffic;
}

void choose_offloaded(const offload_candidate_list *all, uint32_t device, uint64_t room,
                      uint64_t reserve, bool *offloaded)
{
    uint64_t *sizes = NEW_ARRAY(uint64_t, all->count + 1), best = UNLIMITED, left = 0;
    for (size_t i = 0; i < all->count; i++)
        sizes[i] = all->items[i].transfer_size;
    size_t count = sort_distinct(sizes, all->count + 1);
    double least = -1;
    /* Fewer transfers in flight leave the link idle, so they are the last resort. */
    for (uint64_t in_flight = TRANSFERS_IN_FLIGHT; in_flight > 0 && least < 0; in_flight--)
        for (size_t i = count; i > 0; i -= MIN(i, 1 + count / MOST_THRESHOLDS)) {
            uint64_t taken = MIN(reserve, room) + in_flight * sizes[i - 1];
            double traffic =
                taken > room ? -1 : fill_room(all, device, room - taken, sizes[i - 1], offloaded);
            if (traffic < 0 || (least >= 0 && traffic >= least))
                continue;
            least = traffic;
            best = sizes[i - 1];
            left = room - taken;
        }
    fill_room(all, device, left, best, offloaded);
    free(sizes);
}

uint64_t tensor_bytes(const struct limiter *limiter, const struct module *module, uint32_t device,
                      const bool *offloaded)
{
    uint64_t bytes = 0, largest = limiter->request.alignment, allocations = 3;
    for (uint32_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        uint64_t alignment = alignment_of(limiter, b);
        largest = MAX(largest, alignment);
        if (b->kind == KIND_TEMP || b->kind == GKRT_KIND_SCALAR || b->size == 0 ||
            device_of(module, i) != device || offloaded[i])
            continue;
        /* A tensor with a larger alignment than the others may need padding before it. */
        bytes += gk_align_up(b->size, limiter->request.alignment) + alignment -
                 limiter->request.alignment;
        bytes = MIN(bytes, 2 * GKP_MAX_BYTES);
        allocations += is_supplied(b);
    }
    return bytes + (largest > DRIVER_ALIGNMENT ? allocations * largest : 0);
}
