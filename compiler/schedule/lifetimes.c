/* The live ranges form an interval graph, and a sweep over time finds its maximal cliques, the
 * sections. */
#include "compiler/schedule/lifetimes.h"

struct live_span {
    uint64_t start, finish;
    uint64_t others_finish; /* of all users but `last` */
    uint32_t last;          /* the user that finishes last */
};

static struct live_span find_span(const struct problem *p, const struct timing *timing,
                                  uint32_t temp)
{
    struct live_span span = {.start = UNLIMITED};
    EACH_IN_ROW(op, p->users, temp) {
        uint64_t finish = timing->start[*op] + p->duration[*op];
        span.start = MIN(span.start, timing->start[*op]);
        span.others_finish = MAX(span.others_finish, MIN(span.finish, finish));
        span.last = finish > span.finish ? *op : span.last;
        span.finish = MAX(span.finish, finish);
    }
    return span;
}

/* Makes the items in the order of their starts, and fills `starts` and `finishes` for them. */
static void make_items(const struct problem *p, const struct timing *timing, struct lifetimes *l,
                       uint64_t *starts, struct keyed *finishes)
{
    struct live_span *spans = NEW_ARRAY(struct live_span, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        spans[temp] = find_span(p, timing, temp);
        l->item_of[temp] = NONE;
    }
    for (uint32_t i = 0; i < p->node_count; i++)
        EACH_IN_ROW(temp, p->uses, timing->order[i]) {
            uint32_t source = p->overwrites[*temp], item = l->item_count;
            if (l->item_of[*temp] != NONE)
                continue;
            if (source != NONE && spans[source].last == timing->order[i] &&
                spans[source].others_finish <= spans[*temp].start) {
                item = l->item_of[source];
            } else {
                starts[l->item_count++] = spans[*temp].start;
                l->items[item].size = p->size[*temp];
            }
            l->item_of[*temp] = item;
            l->items[item].alignment = MAX(l->items[item].alignment, p->alignment[*temp]);
            finishes[item] = (struct keyed){spans[*temp].finish, item};
        }
    free(spans);
}

void find_lifetimes(const struct problem *p, const struct timing *timing, struct lifetimes *l)
{
    *l = (struct lifetimes){.items = NEW_ARRAY(struct pack_item, p->temp_count),
                            .item_of = NEW_ARRAY(uint32_t, p->temp_count)};
    uint64_t *starts = NEW_ARRAY(uint64_t, p->temp_count), live = 0;
    struct keyed *finishes = NEW_ARRAY(struct keyed, p->temp_count);
    make_items(p, timing, l, starts, finishes);
    sort_keyed(finishes, l->item_count);
    /* A section closes at the first finish after any start. */
    for (uint32_t born = 0, dead = 0; dead < l->item_count; dead++) {
        uint32_t before = born;
        for (; born < l->item_count && starts[born] < finishes[dead].key; born++) {
            l->items[born].first = l->section_count;
            live += l->items[born].size;
        }
        l->section_count += born > before;
        l->peak = MAX(l->peak, live);
        l->items[finishes[dead].item].end = l->section_count;
        live -= l->items[finishes[dead].item].size;
    }
    free(starts);
    free(finishes);
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    free(lifetimes->items);
    free(lifetimes->item_of);
}

uint64_t peak_of(const struct problem *p, const struct timing *timing)
{
    struct lifetimes lifetimes;
    find_lifetimes(p, timing, &lifetimes);
    lifetimes_free(&lifetimes);
    return lifetimes.peak;
}

uint64_t arena_size(const struct lifetimes *l, const uint64_t *offset)
{
    uint64_t arena = 0;
    for (uint32_t i = 0; i < l->item_count; i++)
        arena = MAX(arena, offset[i] + l->items[i].size);
    return arena;
}

/* The arena as runs of bytes, each with its last owner. A run starts at one of the `edges`. */
struct runs {
    uint64_t *edges;
    size_t edge_count;
    struct number_set starts;
    uint32_t *owner; /* by edge */
};

static uint32_t split_at(struct runs *runs, uint64_t address)
{
    uint32_t edge = (uint32_t)count_below(runs->edges, runs->edge_count, address);
    runs->owner[edge] = runs->owner[number_set_before(&runs->starts, edge + 1)];
    number_set_add(&runs->starts, edge);
    return edge;
}

struct csr find_previous_owners(const struct problem *p, const uint32_t *order,
                                const uint64_t *offset)
{
    size_t count = 2 * (size_t)p->temp_count + 1;
    struct runs runs = {.edges = NEW_ARRAY(uint64_t, count), .owner = NEW_ARRAY(uint32_t, count)};
    for (size_t temp = 0; temp < p->temp_count; temp++) {
        runs.edges[2 * temp] = offset[temp];
        runs.edges[2 * temp + 1] = offset[temp] + p->size[temp];
    }
    runs.edge_count = sort_distinct(runs.edges, count);
    number_set_init(&runs.starts, (uint32_t)runs.edge_count + 1);
    number_set_add(&runs.starts, 0);
    runs.owner[0] = NONE;

    pair_list pairs = {0};
    bool *is_born = NEW_ARRAY(bool, p->temp_count);
    for (uint32_t i = 0; i < p->node_count; i++)
        EACH_IN_ROW(temp, p->uses, order[i]) {
            if (is_born[*temp])
                continue;
            is_born[*temp] = true;
            uint32_t first = split_at(&runs, offset[*temp]);
            uint32_t end = split_at(&runs, offset[*temp] + p->size[*temp]);
            for (uint32_t run = first; run < end; run = number_set_after(&runs.starts, run)) {
                if (runs.owner[run] != NONE)
                    PUSH(pairs, (struct pair){*temp, runs.owner[run]});
                if (run != first)
                    number_set_remove(&runs.starts, run);
            }
            runs.owner[first] = *temp;
        }
    struct csr previous_owners = csr_from_pairs(&pairs, p->temp_count, p->temp_count);
    free(is_born);
    free(pairs.items);
    free(runs.edges);
    free(runs.owner);
    number_set_free(&runs.starts);
    return previous_owners;
}
