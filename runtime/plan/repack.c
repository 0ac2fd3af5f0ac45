/* Packs a target's temporaries anew for their present sizes: the largest first, each as low as it
 * fits. Two share bytes only if all uses of one happen before all uses of the other, or if an op
 * overwrites one with the other as it does in the plan. A body is packed within its op's frame. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/plan/clocks.h"
#include "runtime/plan/layout.h"

/* The time grows with the square of this. */
enum { MOST_BUFFERS = 8192 };

/* A temporary. Those that overwrite each other have one leader, which stands for them all. */
struct item {
    struct item *leader;
    struct item *above; /* among those of its block that have been placed */
    uint64_t size, offset;
    uint32_t *known; /* by stream: the ops below this finish before any use */
    uint32_t *ends;  /* by stream: all uses there are below this */
};

struct packer {
    const gkrt_plan *plan;
    const struct gkp_target *target;
    uint32_t place, streams;
    uint64_t alignment;
    struct item *items;   /* by the target's buffers */
    struct item **frames; /* by the plan's blocks */
};

/* NULL unless it is one of the block's temporaries at this place. */
static struct item *item_of(const struct packer *p, uint32_t block, uint32_t buffer)
{
    const struct gkp_buffer *b = buffer == GKP_NONE ? NULL : &p->plan->buffers.at[buffer];
    if (!b || b->block != block || b->place != p->place || b->size == 0)
        return NULL;
    struct item *item = &p->items[buffer - p->target->buffers.first];
    while (item->leader)
        item = item->leader;
    return item;
}

static void join_overwritten(const struct packer *p, uint32_t block, const struct gkp_op *op)
{
    const struct gkp_argument *arguments = p->plan->arguments.at + op->arguments.first;
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        if (!arguments[i].is_tensor || arguments[i].inplace == GKP_NO_INDEX)
            continue;
        uint32_t to = gk_argument_access(p->plan, op, i)->buffer,
                 from = gk_argument_access(p->plan, op, arguments[i].inplace)->buffer;
        struct item *a = item_of(p, block, to), *b = item_of(p, block, from);
        if (!a || !b || a == b ||
            p->plan->buffers.at[to].offset != p->plan->buffers.at[from].offset)
            continue;
        a->leader = b;
        b->size = MAX(a->size, b->size);
    }
}

/* `inner` is the op at `index` of the block, or an op within that. */
static void note_uses(const struct packer *p, uint32_t block, uint32_t index, const uint32_t *clock,
                      const struct gkp_op *inner)
{
    const gkrt_plan *plan = p->plan;
    uint32_t stream = plan->ops.at[plan->blocks.at[block].ops.first + index].stream;
    for (uint32_t i = inner->accesses.first; i < gk_end(inner->accesses); i++) {
        struct item *item = item_of(p, block, plan->accesses.at[i].buffer);
        if (!item)
            continue;
        for (uint32_t s = 0; s < p->streams; s++)
            item->known[s] = MIN(item->known[s], MIN(clock[s], index));
        item->ends[stream] = index + 1;
    }
    for (int side = 0; side < 2; side++)
        if (gk_body_of(plan, inner, side) != GKP_NONE)
            GK_EACH_OP(op, plan, plan->blocks.at[gk_body_of(plan, inner, side)].ops)
                note_uses(p, block, index, clock, op);
}

static bool precedes(const struct packer *p, const struct item *a, const struct item *b)
{
    uint32_t s = 0;
    while (s < p->streams && a->ends[s] <= b->known[s])
        s++;
    return s == p->streams;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    return a->size != b->size ? (a->size < b->size) - (a->size > b->size) : (a > b) - (a < b);
}

static void place_item(const struct packer *p, struct item **lowest, struct item *item)
{
    for (const struct item *other = *lowest; other && other->offset < item->offset + item->size;
         other = other->above)
        if (!precedes(p, item, other) && !precedes(p, other, item))
            item->offset =
                MAX(item->offset, gk_align_up(other->offset + other->size, p->alignment));
    while (*lowest && (*lowest)->offset < item->offset)
        lowest = &(*lowest)->above;
    item->above = *lowest;
    *lowest = item;
}

/* Raises `*size` to what the block needs. */
static gkrt_status pack_block(const struct packer *p, uint32_t block, uint64_t *size)
{
    const gkrt_plan *plan = p->plan;
    struct gkp_range ops = plan->blocks.at[block].ops, all = p->target->buffers;
    GK_EACH_OP(op, plan, ops) {
        struct item *frame = NULL;
        for (uint32_t i = GKP_FRAME_ARGUMENT;
             gk_is_control(op->tag) && !frame && i < op->arguments.count; i++)
            frame = item_of(p, block, gk_argument_access(plan, op, i)->buffer);
        for (int side = 0; frame && side < 2 && gk_body_of(plan, op, side) != GKP_NONE; side++) {
            frame->size = side ? frame->size : 0;
            p->frames[gk_body_of(plan, op, side)] = frame;
            GK_TRY(pack_block(p, gk_body_of(plan, op, side), &frame->size));
        }
        join_overwritten(p, block, op);
    }
    GK_LOCAL_HEAP(heap);
    uint32_t *clocks, count = 0;
    struct item **order, *lowest = NULL;
    GK_TRY_NEW(&heap, clocks, (size_t)ops.count * p->streams);
    GK_TRY_NEW(&heap, order, all.count);
    gk_derive_clocks(plan, block, p->streams, clocks);
    for (uint32_t i = 0; i < ops.count; i++)
        note_uses(p, block, i, clocks + (size_t)i * p->streams, &plan->ops.at[ops.first + i]);
    for (uint32_t i = 0; i < all.count; i++)
        if (item_of(p, block, all.first + i) == &p->items[i])
            order[count++] = &p->items[i];
    qsort(order, count, sizeof(struct item *), compare_sizes);
    for (uint32_t i = 0; i < count; i++) {
        place_item(p, &lowest, order[i]);
        *size = MAX(*size, order[i]->offset + order[i]->size);
    }
    return GKRT_OK;
}

gkrt_status gk_repack(const gkrt_plan *plan, const struct gkp_target *target,
                      struct gkp_buffer *buffers, struct gkp_arena *arena)
{
    struct gkp_range all = target->buffers;
    if (all.count > MOST_BUFFERS || target->in_flight > 1)
        return GKRT_OK;
    GK_LOCAL_HEAP(heap);
    struct packer p = {plan, target, arena->place, target->streams.count,
                       .alignment = arena->alignment};
    uint32_t *numbers;
    uint64_t size = 0;
    GK_TRY_NEW(&heap, p.items, all.count);
    GK_TRY_NEW(&heap, p.frames, plan->blocks.count);
    GK_TRY_NEW(&heap, numbers, 2 * (size_t)all.count * p.streams);
    for (uint32_t i = 0; i < all.count; i++, numbers += 2 * (size_t)p.streams)
        p.items[i] = (struct item){.size = buffers[all.first + i].size,
                                   .known = memset(numbers, 0xff, p.streams * sizeof *numbers),
                                   .ends = numbers + p.streams};
    for (uint32_t k = target->entries.first; k < gk_end(target->entries); k++)
        GK_TRY(pack_block(&p, plan->entries.at[k].block, &size));
    if (size >= arena->size)
        return GKRT_OK;
    arena->size = size;
    for (uint32_t i = all.first; i < gk_end(all); i++) {
        uint32_t block = buffers[i].block;
        const struct item *item = block == GKP_NONE ? NULL : item_of(&p, block, i);
        if (!item)
            continue;
        buffers[i].offset = item->offset;
        for (; p.frames[block]; block = plan->parents[block])
            buffers[i].offset += p.frames[block]->offset;
    }
    return GKRT_OK;
}
