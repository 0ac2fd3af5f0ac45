/* The best-fit skyline heuristic from strip packing. Items are stacked from the bottom up. Each
 * valley of the skyline gets the item of highest priority that lies wholly inside it, and a valley
 * that holds none is raised to its lower side. It needs no interference graph, so it takes nearly
 * linear time. */
#include "compiler/schedule/pack.h"
#include "runtime/plan/plan.h"

/* A level part of the skyline. It is stored at the index of its first section. */
struct plateau {
    uint32_t previous, end;
    uint64_t height;
};

/* A k-d tree over the items' (first, end) points. Node i has children 2i and 2i + 1. */
struct kd_node {
    uint32_t least_first, most_first, least_end, most_end;
    uint32_t best; /* the least rank below it that has no offset yet, or NONE */
};

struct skyline {
    const struct lifetimes *lifetimes;
    struct plateau *plateaus;
    struct kd_node *nodes;
    uint32_t *leaf; /* by item */
    size_t leaves;
    uint64_t steps;
};

static void build(struct skyline *s, size_t index, struct keyed *entries, size_t count,
                  size_t width)
{
    const struct pack_item *items = s->lifetimes->items;
    struct kd_node node = {NONE, 0, NONE, 0, NONE};
    for (size_t i = 0; i < count; i++) {
        const struct pack_item *item = &items[entries[i].item];
        node =
            (struct kd_node){MIN(node.least_first, item->first), MAX(node.most_first, item->first),
                             MIN(node.least_end, item->end), MAX(node.most_end, item->end), NONE};
    }
    s->nodes[index] = node;
    if (width == 1 && count == 1)
        s->leaf[entries->item] = (uint32_t)index;
    if (width == 1)
        return;
    bool by_end = node.most_end - node.least_end > node.most_first - node.least_first;
    for (size_t i = 0; i < count; i++)
        entries[i].key = by_end ? items[entries[i].item].end : items[entries[i].item].first;
    sort_keyed(entries, count);
    build(s, 2 * index, entries, count / 2, width / 2);
    build(s, 2 * index + 1, entries + count / 2, count - count / 2, width / 2);
}

struct skyline *new_skyline(const struct lifetimes *l)
{
    struct skyline *s = NEW_ARRAY(struct skyline, 1);
    *s = (struct skyline){l, NEW_ARRAY(struct plateau, (size_t)l->section_count + 1),
                          .leaf = NEW_ARRAY(uint32_t, l->item_count), .leaves = 1};
    while (s->leaves < l->item_count)
        s->leaves *= 2;
    s->nodes = NEW_ARRAY(struct kd_node, 2 * s->leaves);
    struct keyed *entries = NEW_ARRAY(struct keyed, l->item_count);
    for (uint32_t i = 0; i < l->item_count; i++)
        entries[i].item = i;
    build(s, 1, entries, l->item_count, s->leaves);
    free(entries);
    return s;
}

void skyline_free(struct skyline *skyline)
{
    free(skyline->plateaus);
    free(skyline->nodes);
    free(skyline->leaf);
    free(skyline);
}

/* The least rank below `best` among the items within [first, end); else `best`. */
static uint32_t best_inside(struct skyline *s, size_t index, uint32_t first, uint32_t end,
                            uint32_t best)
{
    const struct kd_node *node = &s->nodes[index];
    s->steps += 6;
    if (node->best >= best || node->most_first < first || node->least_end > end)
        return best;
    if (node->least_first >= first && node->most_end <= end)
        return node->best;
    size_t likelier = 2 * index + (s->nodes[2 * index + 1].best == node->best);
    return best_inside(s, likelier ^ 1, first, end, best_inside(s, likelier, first, end, best));
}

static void withdraw(struct skyline *s, uint32_t item)
{
    size_t index = s->leaf[item];
    uint32_t rank = s->nodes[index].best;
    s->nodes[index].best = NONE;
    for (index /= 2; index > 0 && s->nodes[index].best == rank; index /= 2)
        s->nodes[index].best = MIN(s->nodes[2 * index].best, s->nodes[2 * index + 1].best);
}

static void split(struct plateau *all, uint32_t plateau, uint32_t at)
{
    if (at == plateau || at == all[plateau].end)
        return;
    all[at] = (struct plateau){plateau, all[plateau].end, all[plateau].height};
    all[all[at].end].previous = at;
    all[plateau].end = at;
}

static void absorb_next(struct plateau *all, uint32_t plateau)
{
    all[plateau].end = all[all[plateau].end].end;
    all[all[plateau].end].previous = plateau;
}

uint64_t pack_skyline(struct skyline *s, const uint32_t *order, uint64_t *offset, uint64_t *steps)
{
    const struct lifetimes *l = s->lifetimes;
    struct plateau *all = s->plateaus;
    for (uint32_t rank = 0; rank < l->item_count; rank++)
        s->nodes[s->leaf[order[rank]]].best = rank;
    for (size_t i = s->leaves; --i > 0;)
        s->nodes[i].best = MIN(s->nodes[2 * i].best, s->nodes[2 * i + 1].best);
    all[0] = (struct plateau){NONE, l->section_count, 0};
    all[l->section_count] = (struct plateau){0, NONE, UNLIMITED};
    s->steps = 0;
    uint64_t arena = 0;
    for (uint32_t at = 0; s->nodes[1].best != NONE; s->steps += 12) {
        struct plateau here = all[at];
        uint64_t left = at ? all[here.previous].height : UNLIMITED, right = all[here.end].height;
        if (left <= here.height) {
            at = here.previous;
        } else if (right == here.height) {
            absorb_next(all, at);
        } else if (right < here.height) {
            at = here.end;
        } else {
            uint32_t rank = best_inside(s, 1, at, here.end, NONE);
            if (rank == NONE) {
                all[at].height = MIN(left, right);
                continue;
            }
            const struct pack_item *item = &l->items[order[rank]];
            withdraw(s, order[rank]);
            split(all, at, item->end);
            split(all, at, item->first);
            offset[order[rank]] = gk_align_up(here.height, item->alignment);
            all[item->first].height = offset[order[rank]] + item->size;
            arena = MAX(arena, all[item->first].height);
        }
    }
    *steps += s->steps;
    return arena;
}
