/* Divide and conquer, after Chan's algorithm for Klee's measure problem (2013), with time as one
 * more axis. A *slab* is a write that spans the reads' hull on all axes but one. Slabs are squeezed
 * out of space, which takes all the rows or all the columns at once, and what is left is halved. */
#include "compiler/ir/coverage.h"

#include "compiler/base/sort.h"

enum { MAX_AXES = GKRT_MAX_RANK + 1 };

/* A read or a write. Its first axis is time. */
struct record {
    int64_t time;      /* of a read, as it was given; NONE for a write */
    int64_t condition; /* of a write, or NONE */
    int64_t edges[];
};

/* The records from `first` to the end of the list, which is a stack of such parts. */
struct part {
    size_t first;
    int64_t hull[2 * MAX_AXES]; /* of its reads */
    size_t writes;
    bool has_conditions;
    uint32_t earliest; /* read, or NONE */
};

struct settler {
    struct coverage *coverage;
    size_t edge_count, stride;
    uint32_t *side_sizes; /* zero between uses */
    uint32_t uncovered;   /* the first such read so far */
    bool *is_uncovered;   /* by time, if all of them are wanted */
    int64_t steps_left;
};

/* Halves an axis at `at`, or else tries each side of a branch. */
struct cut {
    uint32_t branch;
    size_t edge;
    int64_t at;
    size_t cost;
};

#define EACH_RECORD(r, s, part)                          \
    for (struct record *r = record_at(s, (part)->first); \
         r < record_at(s, (s)->coverage->records.count); r = (void *)((int64_t *)r + (s)->stride))

static struct record *record_at(const struct settler *s, size_t offset)
{
    return (struct record *)(s->coverage->records.items + offset);
}

static void add_record(struct coverage *c, const int64_t head[4], const int64_t *box)
{
    APPEND(c->records, head, 4);
    APPEND(c->records, box, 2 * (size_t)c->rank);
}

void add_covering_write(struct coverage *c, const int64_t *box, uint32_t from, uint32_t to,
                        uint32_t condition)
{
    if (from < to)
        add_record(c, (const int64_t[]){NONE, condition, from, to}, box);
}

void add_read_to_cover(struct coverage *c, const int64_t *box, uint32_t time)
{
    add_record(c, (const int64_t[]){time, NONE, time, (int64_t)time + 1}, box);
}

uint32_t add_branch(struct coverage *c)
{
    c->side_count += 2;
    return c->side_count - 2;
}

uint32_t add_condition(struct coverage *c, uint32_t side, uint32_t inner)
{
    PUSH(c->conditions, (struct side_condition){side, inner});
    return (uint32_t)c->conditions.count - 1;
}

static struct side_condition condition_at(const struct settler *s, int64_t condition)
{
    return s->coverage->conditions.items[condition];
}

static void erase(struct record *r)
{
    r->edges[1] = r->edges[0];
}

static bool is_empty(const struct settler *s, const struct record *r)
{
    return !boxes_overlap(r->edges, r->edges, s->edge_count);
}

static bool is_settled(const struct settler *s, const struct record *r)
{
    return r->time != NONE &&
           (s->is_uncovered ? s->is_uncovered[r->time] : r->time >= s->uncovered);
}

/* Clips the writes to the reads' hull, and drops what is empty or can no longer be the answer. */
static void tighten(struct settler *s, struct part *part)
{
    part->earliest = NONE;
    EACH_RECORD(r, s, part) {
        if (r->time == NONE || is_settled(s, r) || is_empty(s, r))
            continue;
        if (part->earliest == NONE)
            memcpy(part->hull, r->edges, s->edge_count * sizeof *r->edges);
        widen_box(part->hull, r->edges, s->edge_count);
        part->earliest = MIN(part->earliest, (uint32_t)r->time);
    }
    size_t end = part->first;
    part->writes = 0;
    part->has_conditions = false;
    EACH_RECORD(r, s, part) {
        intersect_boxes(r->edges, part->hull, s->edge_count, r->edges);
        if (is_empty(s, r) || is_settled(s, r))
            continue;
        part->writes += r->time == NONE;
        part->has_conditions |= r->condition != NONE;
        memmove(record_at(s, end), r, s->stride * sizeof(int64_t));
        end += s->stride;
    }
    s->coverage->records.count = end;
    if (part->has_conditions)
        s->steps_left -= (int64_t)((end - part->first) / s->stride);
}

/* A bit for the first edge of each axis on which the record does not span the hull. */
static unsigned short_axes(const struct settler *s, const struct part *part, const struct record *r)
{
    unsigned axes = 0;
    for (size_t e = 0; e < s->edge_count; e += 2)
        axes |= (unsigned)(r->edges[e] > part->hull[e] || r->edges[e + 1] < part->hull[e + 1]) << e;
    return axes;
}

static bool is_sure_write(const struct record *r)
{
    return r->time == NONE && r->condition == NONE;
}

/* Returns whether there were slabs across that axis. */
static bool squeeze_axis(const struct settler *s, struct part *part, size_t edge)
{
    VECTOR(struct keyed) ends = {0};
    EACH_RECORD(r, s, part)
        for (uint32_t is_hi = 0;
             is_hi < 2 && is_sure_write(r) && !(short_axes(s, part, r) & ~(1U << edge)); is_hi++)
            PUSH(ends, (struct keyed){(uint64_t)r->edges[edge + is_hi], is_hi});
    if (ends.count == 0)
        return false;
    sort_keyed(ends.items, ends.count);
    /* The ends of the slabs' union, and where each goes. */
    uint64_t *from = NEW_ARRAY(uint64_t, 2 * ends.count), *to = from + ends.count, removed = 0;
    size_t count = 0, depth = 0;
    EACH(end, ends) {
        if (end->item ? --depth > 0 : depth++ > 0)
            continue;
        removed += end->item ? end->key - from[count - 1] : 0;
        from[count] = end->key;
        to[count++] = end->key - removed;
    }
    for (size_t e = edge; e < edge + 2; e++) {
        EACH_RECORD(r, s, part) {
            size_t i = count_below(from, count, (uint64_t)r->edges[e]);
            if (i > 0)
                r->edges[e] = (int64_t)to[i - 1] + (i % 2 ? 0 : r->edges[e] - (int64_t)from[i - 1]);
        }
    }
    free(from);
    free(ends.items);
    return true;
}

static void count_sides(const struct settler *s, const struct part *part, bool counts)
{
    EACH_RECORD(r, s, part)
        for (int64_t c = r->condition; c != NONE; c = condition_at(s, c).inner) {
            uint32_t *size = &s->side_sizes[condition_at(s, c).side];
            *size = counts ? *size + 1 : 0;
        }
}

/* One side's writes are of no use where the other side has none. Returns whether any went. */
static bool drop_one_sided(const struct settler *s, const struct part *part)
{
    bool has_dropped = false;
    count_sides(s, part, true);
    EACH_RECORD(r, s, part)
        for (int64_t c = r->condition; c != NONE; c = condition_at(s, c).inner)
            if (s->side_sizes[condition_at(s, c).side ^ 1] == 0) {
                erase(r);
                has_dropped = true;
            }
    count_sides(s, part, false);
    return has_dropped;
}

/* A read of all the hull's space stands for the later reads, until some write ends. Returns whether
 * any went. */
static bool drop_repeated_reads(const struct settler *s, const struct part *part)
{
    int64_t from = part->hull[1], to = part->hull[1];
    bool has_dropped = false;
    EACH_RECORD(r, s, part)
        if (r->time != NONE && short_axes(s, part, r) <= 1)
            from = MIN(from, r->edges[1]);
    EACH_RECORD(r, s, part)
        if (r->time == NONE && r->edges[1] >= from)
            to = MIN(to, r->edges[1]);
    EACH_RECORD(r, s, part)
        if (r->time != NONE && r->edges[0] >= from && r->edges[0] < to) {
            erase(r);
            has_dropped = true;
        }
    return has_dropped;
}

static void simplify(struct settler *s, struct part *part)
{
    tighten(s, part);
    if (!s->is_uncovered && drop_repeated_reads(s, part))
        tighten(s, part);
    for (size_t e = 0; e < s->edge_count && part->earliest != NONE; e += 2)
        if (squeeze_axis(s, part, e))
            tighten(s, part);
    while (part->has_conditions && drop_one_sided(s, part))
        tighten(s, part);
}

/* Halfway between the edges that lie within the hull. It costs the records of both halves, less
 * the writes that will be slabs there. */
static struct cut cut_axis(const struct settler *s, const struct part *part, size_t edge)
{
    int64_t lo = part->hull[edge], hi = part->hull[edge + 1], least = hi, most = lo;
    EACH_RECORD(r, s, part)
        for (size_t e = edge; e < edge + 2; e++)
            if (r->edges[e] > lo && r->edges[e] < hi) {
                least = MIN(least, r->edges[e]);
                most = MAX(most, r->edges[e]);
            }
    struct cut cut = {NONE, edge, least + (most - least) / 2, least > most ? SIZE_MAX : 0};
    if (least > most)
        return cut;
    EACH_RECORD(r, s, part) {
        int64_t first = r->edges[edge], end = r->edges[edge + 1];
        int others =
            is_sure_write(r) ? __builtin_popcount(short_axes(s, part, r) & ~(1U << edge)) : 2;
        cut.cost += first < cut.at && others + (first > lo || end < cut.at) > 1;
        cut.cost += end > cut.at && others + (first > cut.at || end < hi) > 1;
    }
    return cut;
}

/* Only a branch with a good share of the records is worth it, since paths multiply. */
static struct cut cut_branch(const struct settler *s, const struct part *part)
{
    size_t count = (s->coverage->records.count - part->first) / s->stride;
    struct cut best = {NONE, .cost = SIZE_MAX};
    count_sides(s, part, true);
    EACH_RECORD(r, s, part) {
        if (r->condition == NONE)
            continue;
        uint32_t side = condition_at(s, r->condition).side;
        size_t size = (size_t)s->side_sizes[side] + s->side_sizes[side ^ 1];
        if (4 * size >= count && 2 * (count - size) < best.cost)
            best = (struct cut){side & ~1U, .cost = 2 * (count - size)};
    }
    count_sides(s, part, false);
    return best;
}

/* It costs SIZE_MAX if every record is the hull. */
static struct cut choose_cut(const struct settler *s, const struct part *part)
{
    struct cut best = {.cost = SIZE_MAX};
    for (size_t e = 0; e < s->edge_count; e += 2) {
        struct cut cut = cut_axis(s, part, e);
        best = cut.cost < best.cost ? cut : best;
    }
    if (!part->has_conditions || best.cost == SIZE_MAX)
        return best;
    struct cut cut = cut_branch(s, part);
    return cut.cost < best.cost ? cut : best;
}

static void keep_half(const struct settler *s, const struct part *part, struct cut cut,
                      uint32_t half)
{
    EACH_RECORD(r, s, part) {
        if (cut.branch == NONE && half == 0)
            r->edges[cut.edge + 1] = MIN(r->edges[cut.edge + 1], cut.at);
        else if (cut.branch == NONE)
            r->edges[cut.edge] = MAX(r->edges[cut.edge], cut.at);
        else if (r->condition != NONE && condition_at(s, r->condition).side == cut.branch + half)
            r->condition = condition_at(s, r->condition).inner;
        else if (r->condition != NONE && condition_at(s, r->condition).side == cut.branch + !half)
            erase(r);
    }
}

static void note_uncovered(struct settler *s, const struct part *part)
{
    s->uncovered = MIN(s->uncovered, part->earliest);
    if (s->is_uncovered)
        EACH_RECORD(r, s, part)
            s->is_uncovered[r->time] = true;
}

/* Pops the part that begins there. */
static void settle(struct settler *s, size_t first)
{
    edge_list *records = &s->coverage->records;
    struct part part = {.first = first};
    while (s->steps_left > 0) {
        simplify(s, &part);
        if (part.writes == 0)
            note_uncovered(s, &part);
        if (part.writes == 0 || part.earliest == NONE)
            break;
        struct cut cut = choose_cut(s, &part);
        if (cut.cost == SIZE_MAX) /* and no write is one-sided, so every path has one */
            break;
        struct part copy = {.first = records->count};
        RESERVE(*records, copy.first - first);
        APPEND(*records, records->items + first, copy.first - first);
        keep_half(s, &copy, cut, 0);
        settle(s, copy.first);
        keep_half(s, &part, cut, 1);
    }
    records->count = first;
}

static enum coverage_answer settle_all(struct coverage *c, uint32_t *time, bool *is_uncovered)
{
    size_t edge_count = 2 * ((size_t)c->rank + 1), stride = edge_count + 2;
    struct settler s = {c,
                        edge_count,
                        stride,
                        NEW_ARRAY(uint32_t, c->side_count),
                        NONE,
                        is_uncovered,
                        COVERAGE_STEPS +
                            COVERAGE_STEPS_PER_USE * (int64_t)(c->records.count / stride)};
    if (c->records.count > 0)
        settle(&s, 0);
    free(s.side_sizes);
    free(c->records.items);
    free(c->conditions.items);
    *time = s.uncovered;
    return s.uncovered != NONE ? SOME_UNCOVERED : s.steps_left > 0 ? ALL_COVERED : TOO_MANY_STEPS;
}

enum coverage_answer settle_coverage(struct coverage *c, uint32_t *time)
{
    return settle_all(c, time, NULL);
}

void settle_each_read(struct coverage *c, bool *is_uncovered)
{
    settle_all(c, &(uint32_t){0}, is_uncovered);
}
