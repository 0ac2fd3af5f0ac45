/* Chooses which constants and state stay on a device that cannot hold them all. Those that leave
 * are fetched for each use, and the largest piece of them sets how much the arena must grow. */
#include "compiler/base/sort.h"
#include "compiler/passes/offload.h"
#include "compiler/passes/placement.h"
#include "runtime/plan/plan.h"

enum {
    BYTES_OF_A_LAUNCH =
        150000, /* what the link would move in the time that a copy takes to start */
    PIECES_IN_TRANSIT = 3,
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

/* By tensor: whether it stays where it is, as the source placed it, several places use it or it is
 * a condition. */
static bool *find_tied(const struct module *module)
{
    bool *tied = NEW_ARRAY(bool, module->tensor_count + 1);
    for (uint32_t i = 0; i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP)
            tied[b->tensor] |= b->size == 0 || b->has_home || b->is_duplicate ||
                               !(b->kind == GKRT_KIND_STATE || is_duplicated(b));
    }
    EACH(replica, module->replicas)
        if (module->buffers.items[replica->family].kind != KIND_TEMP)
            tied[module->buffers.items[replica->family].tensor] = true;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            uint32_t test = op->control == NONE ? NONE : op_access(module, op, 0)->buffer;
            if (test != NONE && module->buffers.items[test].kind != KIND_TEMP)
                tied[module->buffers.items[test].tensor] = true;
        }
    return tied;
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
            struct offload_candidate *l = &by_buffer[access->buffer];
            const struct buffer *b = &module->buffers.items[access->buffer];
            struct stretch rows = stretch_of_uses(module, op, access->buffer);
            uint64_t piece =
                b->rank ? b->size / module->context->axes.items[b->layout + rows.axis].extent *
                              (uint64_t)(rows.end - rows.first)
                        : b->size;
            l->piece = MAX(l->piece, piece);
            l->traffic +=
                iterations * (double)(piece + BYTES_OF_A_LAUNCH) * (access->mode & WRITES ? 2 : 1);
        }
    }
}

offload_candidate_list list_offload_candidates(const struct limiter *limiter,
                                               const struct module *module)
{
    struct offload_candidate *by_buffer =
        NEW_ARRAY(struct offload_candidate, module->buffers.count);
    bool *tied = find_tied(module);
    for (uint32_t i = 0; may_spill(limiter) && i < module->buffers.count; i++) {
        const struct buffer *b = &module->buffers.items[i];
        if (b->kind != KIND_TEMP && !tied[b->tensor] && device_of(module, i) < GKP_MAX_DEVICES)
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
    free(tied);
    free(by_buffer);
    return all;
}

/* Those with larger pieces than the threshold stay, and then all that fit. Returns the traffic that
 * is left, or a negative number. */
static double fill_room(const offload_candidate_list *all, uint32_t device, uint64_t room,
                        uint64_t threshold, bool *offloaded)
{
    double traffic = 0;
    for (int pass = 0; pass < 2; pass++)
        EACH(l, *all) {
            if (l->device != device || (l->piece > threshold) == pass)
                continue;
            if ((offloaded[l->buffer] = l->size > room) && pass == 0)
                return -1;
            room -= offloaded[l->buffer] ? 0 : l->size;
            traffic += offloaded[l->buffer] ? l->traffic : 0;
        }
    return traffic;
}

void choose_offloaded(const offload_candidate_list *all, uint32_t device, uint64_t room,
                      uint64_t reserve, bool *offloaded)
{
    uint64_t *pieces = NEW_ARRAY(uint64_t, all->count + 1), best = UNLIMITED, left = 0;
    for (size_t i = 0; i < all->count; i++)
        pieces[i] = all->items[i].piece;
    size_t count = sort_distinct(pieces, all->count + 1);
    double least = -1;
    /* Fewer pieces in transit leave the link idle, so they are the last resort. */
    for (uint64_t transit = PIECES_IN_TRANSIT; transit > 0 && least < 0; transit--)
        for (size_t i = count; i > 0; i -= MIN(i, 1 + count / MOST_THRESHOLDS)) {
            uint64_t taken = MIN(reserve, room) + transit * pieces[i - 1];
            double traffic =
                taken > room ? -1 : fill_room(all, device, room - taken, pieces[i - 1], offloaded);
            if (traffic < 0 || (least >= 0 && traffic >= least))
                continue;
            least = traffic;
            best = pieces[i - 1];
            left = room - taken;
        }
    fill_room(all, device, left, best, offloaded);
    free(pieces);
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
        /* One that wants more than the others may have a gap before it. */
        bytes += gk_align_up(b->size, limiter->request.alignment) + alignment -
                 limiter->request.alignment;
        bytes = MIN(bytes, 2 * GKP_MAX_BYTES);
        allocations += is_supplied(b);
    }
    return bytes + (largest > DRIVER_ALIGNMENT ? allocations * largest : 0);
}
