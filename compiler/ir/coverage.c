/* Divide and conquer, after Chan's algorithm for Klee's measure problem (2013), with time as one
 * more axis. The hull of a subproblem is the bounding box of its reads, and a slab is a write that
 * spans the hull on all axes but one. Each step collapses the slabs to zero width, which removes
 * all the rows or all the columns at once, and then cuts what is left in two. A read is uncovered
 * if a part of it reaches a subproblem with no writes. The answer is exact unless the budget runs
 * out. */
#include "compiler/ir/coverage.h"

#include "compiler/base/sort.h"

enum { MAX_AXES = GKRT_MAX_RANK + 1 };

/* A read or a write. Its first axis is time. */
struct timed_box {
    int64_t time;      /* of a read, as it was given; NONE for a write */
    int64_t condition; /* of a write, or NONE */
    int64_t coords[];
};

/* The boxes from `first` to the end of the list, which is a stack of subproblems. */
struct subproblem {
    size_t first;
    int64_t hull[2 * MAX_AXES]; /* of its reads */
    size_t writes;
    bool has_conditions;
    uint32_t earliest; /* the time of its first read, or NONE */
};

struct solver {
    struct coverage *coverage;
    size_t coord_count, stride;
    uint32_t *side_sizes; /* by side of a branch: its writes, while they are counted */
    uint32_t uncovered;   /* the time of the first uncovered read so far */
    bool finds_all;       /* or only the first */
    bool *is_uncovered;   /* by time, with `finds_all` */
    int64_t steps_left;
};

/* Splits a subproblem by the two sides of `branch`, or if that is NONE, on an axis at `at`. */
struct cut {
    uint32_t branch;
    size_t coord;
    int64_t at;
    size_t cost;
};

#define EACH_TIMED_BOX(r, s, sub)                                                                  \
    for (struct timed_box *r = box_at(s, (sub)->first); r < box_at(s, (s)->coverage->boxes.count); \
         r = (void *)((int64_t *)r + (s)->stride))

static struct timed_box *box_at(struct solver *s, size_t offset)
{
    return (struct timed_box *)(s->coverage->boxes.items + offset);
}

static void add_timed_box(struct coverage *c, const int64_t head[4], const int64_t *box)
{
    APPEND(c->boxes, head, 4);
    APPEND(c->boxes, box, 2 * (size_t)c->rank);
}

void coverage_add_write(struct coverage *c, const int64_t *box, uint32_t from, uint32_t to,
                        uint32_t condition)
{
    if (from < to)
        add_timed_box(c, (const int64_t[]){NONE, condition, from, to}, box);
}

void coverage_add_read(struct coverage *c, const int64_t *box, uint32_t time)
{
    add_timed_box(c, (const int64_t[]){time, NONE, time, (int64_t)time + 1}, box);
}

uint32_t coverage_add_branch(struct coverage *c)
{
    c->side_count += 2;
    return c->side_count - 2;
}

uint32_t coverage_add_condition(struct coverage *c, uint32_t side, uint32_t inner)
{
    PUSH(c->conditions, (struct side_condition){side, inner});
    return (uint32_t)c->conditions.count - 1;
}

static struct side_condition condition_at(const struct solver *s, int64_t condition)
{
    return s->coverage->conditions.items[condition];
}

static void erase(struct timed_box *r)
{
    r->coords[1] = r->coords[0];
}

static bool is_empty(const struct solver *s, const struct timed_box *r)
{
    return !boxes_overlap(r->coords, r->coords, s->coord_count);
}

static bool is_decided(const struct solver *s, const struct timed_box *r)
{
    return r->time != NONE && (s->finds_all ? s->is_uncovered[r->time] : r->time >= s->uncovered);
}

/* Clips the writes to the hull, and drops empty boxes and reads that cannot change the answer. */
static void tighten(struct solver *s, struct subproblem *sub)
{
    sub->earliest = NONE;
    EACH_TIMED_BOX(r, s, sub) {
        if (r->time == NONE || is_decided(s, r) || is_empty(s, r))
            continue;
        if (sub->earliest == NONE)
            memcpy(sub->hull, r->coords, s->coord_count * sizeof *r->coords);
        widen_box(sub->hull, r->coords, s->coord_count);
        sub->earliest = MIN(sub->earliest, (uint32_t)r->time);
    }
    size_t end = sub->first;
    sub->writes = 0;
    sub->has_conditions = false;
    EACH_TIMED_BOX(r, s, sub) {
        intersect_boxes(r->coords, sub->hull, s->coord_count, r->coords);
        if (is_empty(s, r) || is_decided(s, r))
            continue;
        sub->writes += r->time == NONE;
        sub->has_conditions |= r->condition != NONE;
        memmove(box_at(s, end), r, s->stride * sizeof(int64_t));
        end += s->stride;
    }
    s->coverage->boxes.count = end;
    if (sub->has_conditions)
        s->steps_left -= (int64_t)((end - sub->first) / s->stride);
}

/* Returns bit 2 * axis for each axis on which the box does not span the hull. */
static unsigned short_axes(const struct solver *s, const struct subproblem *sub,
                           const struct timed_box *r)
{
    unsigned axes = 0;
    for (size_t e = 0; e < s->coord_count; e += 2)
        axes |= (unsigned)(r->coords[e] > sub->hull[e] || r->coords[e + 1] < sub->hull[e + 1]) << e;
    return axes;
}

static bool is_unconditional_write(const struct timed_box *r)
{
    return r->time == NONE && r->condition == NONE;
}

/* Removes the intervals that slabs cover from one axis. Returns whether there were any. */
static bool collapse_slabs(struct solver *s, struct subproblem *sub, size_t coord)
{
    VECTOR(struct keyed) ends = {0};
    EACH_TIMED_BOX(r, s, sub)
        for (uint32_t is_hi = 0;
             is_hi < 2 && is_unconditional_write(r) && !(short_axes(s, sub, r) & ~(1U << coord));
             is_hi++)
            PUSH(ends, (struct keyed){(uint64_t)r->coords[coord + is_hi], is_hi});
    if (ends.count == 0)
        return false;
    sort_keyed(ends.items, ends.count);
    /* The end points of the slabs' union, before and after collapsing. */
    uint64_t *from = NEW_ARRAY(uint64_t, 2 * ends.count), *to = from + ends.count, removed = 0;
    size_t count = 0, depth = 0;
    EACH(end, ends) {
        if (end->item ? --depth > 0 : depth++ > 0)
            continue;
        removed += end->item ? end->key - from[count - 1] : 0;
        from[count] = end->key;
        to[count++] = end->key - removed;
    }
    for (size_t e = coord; e < coord + 2; e++) {
        EACH_TIMED_BOX(r, s, sub) {
            size_t i = count_below(from, count, (uint64_t)r->coords[e]);
            if (i > 0)
                r->coords[e] =
                    (int64_t)to[i - 1] + (i % 2 ? 0 : r->coords[e] - (int64_t)from[i - 1]);
        }
    }
    free(from);
    free(ends.items);
    return true;
}

/* Counts the writes of each side into `side_sizes`, or without `counts`, sets it back to zero. */
static void count_sides(struct solver *s, const struct subproblem *sub, bool counts)
{
    EACH_TIMED_BOX(r, s, sub)
        for (int64_t c = r->condition; c != NONE; c = condition_at(s, c).inner) {
            uint32_t *size = &s->side_sizes[condition_at(s, c).side];
            *size = counts ? *size + 1 : 0;
        }
}

/* A write on one side of a branch is of no use where the other side has none. Returns whether any
 * was dropped. */
static bool drop_one_sided(struct solver *s, const struct subproblem *sub)
{
    bool has_dropped = false;
    count_sides(s, sub, true);
    EACH_TIMED_BOX(r, s, sub)
        for (int64_t c = r->condition; c != NONE; c = condition_at(s, c).inner)
            if (s->side_sizes[condition_at(s, c).side ^ 1] == 0) {
                erase(r);
                has_dropped = true;
            }
    count_sides(s, sub, false);
    return has_dropped;
}

/* If a read of the whole hull is covered, so is each later read until some write stops holding.
 * Only the first uncovered read is wanted, so those are dropped. Returns whether there were any. */
static bool drop_repeated_reads(struct solver *s, const struct subproblem *sub)
{
    int64_t from = sub->hull[1], to = sub->hull[1];
    bool has_dropped = false;
    EACH_TIMED_BOX(r, s, sub)
        if (r->time != NONE && short_axes(s, sub, r) <= 1)
            from = MIN(from, r->coords[1]);
    EACH_TIMED_BOX(r, s, sub)
        if (r->time == NONE && r->coords[1] >= from)
            to = MIN(to, r->coords[1]);
    EACH_TIMED_BOX(r, s, sub)
        if (r->time != NONE && r->coords[0] >= from && r->coords[0] < to) {
            erase(r);
            has_dropped = true;
        }
    return has_dropped;
}

static void simplify(struct solver *s, struct subproblem *sub)
{
    tighten(s, sub);
    if (!s->finds_all && drop_repeated_reads(s, sub))
        tighten(s, sub);
    for (size_t e = 0; e < s->coord_count && sub->earliest != NONE; e += 2)
        if (collapse_slabs(s, sub, e))
            tighten(s, sub);
    while (sub->has_conditions && drop_one_sided(s, sub))
        tighten(s, sub);
}

/* Cuts halfway between the least and the greatest coordinate inside the hull. The cost is the
 * number of boxes in both halves, not counting the writes that become slabs there. */
static struct cut cut_axis(struct solver *s, const struct subproblem *sub, size_t coord)
{
    int64_t lo = sub->hull[coord], hi = sub->hull[coord + 1], least = hi, most = lo;
    EACH_TIMED_BOX(r, s, sub)
        for (size_t e = coord; e < coord + 2; e++)
            if (r->coords[e] > lo && r->coords[e] < hi) {
                least = MIN(least, r->coords[e]);
                most = MAX(most, r->coords[e]);
            }
    struct cut cut = {NONE, coord, least + (most - least) / 2, least > most ? SIZE_MAX : 0};
    if (least > most)
        return cut;
    EACH_TIMED_BOX(r, s, sub) {
        int64_t first = r->coords[coord], end = r->coords[coord + 1];
        int others = is_unconditional_write(r)
                         ? __builtin_popcount(short_axes(s, sub, r) & ~(1U << coord))
                         : 2;
        cut.cost += first < cut.at && others + (first > lo || end < cut.at) > 1;
        cut.cost += end > cut.at && others + (first > cut.at || end < hi) > 1;
    }
    return cut;
}

/* Each cut on a branch doubles the paths, so it is offered only if the branch has a quarter of the
 * boxes. */
static struct cut cut_branch(struct solver *s, const struct subproblem *sub)
{
    size_t count = (s->coverage->boxes.count - sub->first) / s->stride;
    struct cut best = {NONE, .cost = SIZE_MAX};
    count_sides(s, sub, true);
    EACH_TIMED_BOX(r, s, sub) {
        if (r->condition == NONE)
            continue;
        uint32_t side = condition_at(s, r->condition).side;
        size_t size = (size_t)s->side_sizes[side] + s->side_sizes[side ^ 1];
        if (4 * size >= count && 2 * (count - size) < best.cost)
            best = (struct cut){side & ~1U, .cost = 2 * (count - size)};
    }
    count_sides(s, sub, false);
    return best;
}

/* Returns the cheapest cut. Its cost is SIZE_MAX if every box equals the hull. */
static struct cut choose_cut(struct solver *s, const struct subproblem *sub)
{
    struct cut best = {.cost = SIZE_MAX};
    for (size_t e = 0; e < s->coord_count; e += 2) {
        struct cut cut = cut_axis(s, sub, e);
        best = cut.cost < best.cost ? cut : best;
    }
    if (!sub->has_conditions || best.cost == SIZE_MAX)
        return best;
    struct cut cut = cut_branch(s, sub);
    return cut.cost < best.cost ? cut : best;
}

static void keep_half(struct solver *s, const struct subproblem *sub, struct cut cut, uint32_t half)
{
    EACH_TIMED_BOX(r, s, sub) {
        if (cut.branch == NONE && half == 0)
            r->coords[cut.coord + 1] = MIN(r->coords[cut.coord + 1], cut.at);
        else if (cut.branch == NONE)
            r->coords[cut.coord] = MAX(r->coords[cut.coord], cut.at);
        else if (r->condition != NONE && condition_at(s, r->condition).side == cut.branch + half)
            r->condition = condition_at(s, r->condition).inner;
        else if (r->condition != NONE && condition_at(s, r->condition).side == cut.branch + !half)
            erase(r);
    }
}

static void note_uncovered(struct solver *s, const struct subproblem *sub)
{
    s->uncovered = MIN(s->uncovered, sub->earliest);
    if (s->finds_all)
        EACH_TIMED_BOX(r, s, sub)
            s->is_uncovered[r->time] = true;
}

/* Solves the subproblem that starts at `first`, and pops it. */
static void solve(struct solver *s, size_t first)
{
    coord_list *boxes = &s->coverage->boxes;
    struct subproblem sub = {.first = first};
    while (s->steps_left > 0) {
        simplify(s, &sub);
        if (sub.writes == 0)
            note_uncovered(s, &sub);
        if (sub.writes == 0 || sub.earliest == NONE)
            break;
        struct cut cut = choose_cut(s, &sub);
        if (cut.cost == SIZE_MAX) /* no write is one-sided, so every path covers the hull */
            break;
        struct subproblem copy = {.first = boxes->count};
        RESERVE(*boxes, copy.first - first);
        APPEND(*boxes, boxes->items + first, copy.first - first);
        keep_half(s, &copy, cut, 0);
        solve(s, copy.first);
        keep_half(s, &sub, cut, 1);
    }
    boxes->count = first;
}

static void solve_and_free(struct solver *s)
{
    struct coverage *c = s->coverage;
    s->coord_count = 2 * ((size_t)c->rank + 1);
    s->stride = s->coord_count + 2;
    s->side_sizes = NEW_ARRAY(uint32_t, c->side_count);
    s->steps_left = COVERAGE_STEPS + COVERAGE_STEPS_PER_USE * (int64_t)(c->boxes.count / s->stride);
    if (c->boxes.count > 0)
        solve(s, 0);
    free(s->side_sizes);
    free(c->boxes.items);
    free(c->conditions.items);
}

enum coverage_answer find_first_uncovered(struct coverage *c, uint32_t *time)
{
    struct solver s = {c, .uncovered = NONE};
    solve_and_free(&s);
    *time = s.uncovered;
    return s.uncovered != NONE ? SOME_UNCOVERED : s.steps_left > 0 ? ALL_COVERED : TOO_MANY_STEPS;
}

void find_all_uncovered(struct coverage *c, bool *is_uncovered)
{
    solve_and_free(&(struct solver){c, .finds_all = true, .is_uncovered = is_uncovered});
}
