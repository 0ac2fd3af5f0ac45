#include "runtime/verify/cells.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_NODES = 1 << 26, MOST_DEPTH = 32 * (GKRT_MAX_RANK + 1) };

/* A node comes after its children. */
struct node {
    uint32_t depth, children[2];
    uint32_t common; /* the uniform state with the bits that all its cells have */
};

/* An entry of the memo cache. A later one with the same hash replaces it. */
struct answer {
    uint64_t asked; /* the step at which a change began; 0 for a meet */
    uint32_t state, other, result;
};

static bool is_uniform(uint32_t state)
{
    return state >= GK_UNIFORM(0);
}

static struct node node_of(const struct gk_cells *c, uint32_t state)
{
    return is_uniform(state) ? (struct node){MOST_DEPTH, {state, state}, state}
                             : ((struct node *)c->nodes.at)[state];
}

static uint32_t half_of(const struct gk_cells *c, uint32_t state, uint32_t depth, int side)
{
    return node_of(c, state).depth == depth ? node_of(c, state).children[side] : state;
}

static size_t mix(uint32_t a, uint32_t b, uint32_t c)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    return ((a * odd + b) * odd + c) * odd >> 32;
}

static uint32_t *find_slot(const struct gk_cells *c, const struct node *node)
{
    for (size_t i = mix(node->depth, node->children[0], node->children[1]);; i++) {
        uint32_t *slot = (uint32_t *)c->slots.at + (i & (2 * (size_t)c->capacity - 1));
        if (*slot == GKP_NONE ||
            memcmp((struct node *)c->nodes.at + *slot, node, sizeof *node) == 0)
            return slot;
    }
}

static void rehash(struct gk_cells *c)
{
    memset(c->slots.at, 0xff, 2 * (size_t)c->capacity * sizeof(uint32_t));
    memset(c->answers.at, 0xff, c->capacity * sizeof(struct answer));
    for (uint32_t i = 0; i < c->count; i++)
        *find_slot(c, (struct node *)c->nodes.at + i) = i;
}

static bool has_room(struct gk_cells *c)
{
    if (c->status != GKRT_OK || c->count < c->capacity)
        return c->status == GKRT_OK;
    size_t capacity = c->capacity ? 2 * (size_t)c->capacity : 64;
    if (capacity > MOST_NODES) {
        c->status = GKRT_BAD_PLAN;
    } else if (!gk_reserve(&c->nodes, capacity * sizeof(struct node)) ||
               !gk_reserve(&c->slots, 2 * capacity * sizeof(uint32_t)) ||
               !gk_reserve(&c->answers, capacity * sizeof(struct answer))) {
        c->status = GKRT_NO_MEMORY;
    } else {
        c->capacity = (uint32_t)capacity;
        rehash(c);
    }
    return c->status == GKRT_OK;
}

static uint32_t make_node(struct gk_cells *c, uint32_t depth, uint32_t low, uint32_t high)
{
    if (low == high || !has_room(c))
        return low;
    struct node node = {depth, {low, high}, node_of(c, low).common & node_of(c, high).common};
    uint32_t *slot = find_slot(c, &node);
    if (*slot == GKP_NONE)
        ((struct node *)c->nodes.at)[ *slot = c->count++] = node;
    return *slot;
}

static struct answer *answer_to(const struct gk_cells *c, struct answer question)
{
    return (struct answer *)c->answers.at +
           (mix((uint32_t)question.asked, question.state, question.other) & (c->capacity - 1));
}

/* Returns true, with the result, if the answer is cached or the diagram has already failed. */
static bool recall(struct gk_cells *c, struct answer *question)
{
    c->steps++;
    question->result = question->state;
    if (!has_room(c))
        return true;
    const struct answer *known = answer_to(c, *question);
    question->result = known->result;
    return known->asked == question->asked && known->state == question->state &&
           known->other == question->other;
}

/* One level of the diagram, which halves one axis. An end of the changed range is open while it
 * lies strictly inside the part being visited. Each axis has a bit for each of its two ends. */
struct level {
    uint32_t low, high; /* the bits that stand for its axis's two ends */
    uint32_t sides;     /* the ends that lie in the upper half */
    uint32_t closing;   /* the ends that fall on the boundary of their half, and so close */
};

struct changer {
    struct gk_cells *cells;
    struct gk_change change;
    uint64_t asked;
    bool holds;
    struct level levels[MOST_DEPTH];
};

static uint32_t change_part(struct changer *c, uint32_t state, uint32_t depth, uint32_t open)
{
    struct gk_change change = c->change;
    struct node node = node_of(c->cells, state);
    bool has_needed = (node.common & change.needed) == change.needed;
    if (has_needed && change.kept == ~0U && !change.gained)
        return state;
    if (!open && is_uniform(state)) {
        c->holds &= has_needed;
        return GK_UNIFORM((state & change.kept) |
                          (!change.source || (state & change.source) ? change.gained : 0));
    }
    depth = open ? depth : node.depth;
    struct answer question = {c->asked, state, .other = open * MOST_DEPTH + depth};
    if (recall(c->cells, &question))
        return question.result;
    struct level level = open ? c->levels[depth] : (struct level){0};
    uint32_t halves[2];
    for (int side = 0; side < 2; side++) {
        uint32_t elsewhere = open & (side ? ~level.sides : level.sides) & (level.low | level.high);
        halves[side] = half_of(c->cells, state, depth, side);
        if (!(elsewhere & (side ? level.high : level.low)))
            halves[side] =
                change_part(c, halves[side], depth + 1, open & ~elsewhere & ~level.closing);
    }
    question.result = make_node(c->cells, depth, halves[0], halves[1]);
    *answer_to(c->cells, question) = question;
    return question.result;
}

/* Interleaves the axes' bits, highest first, so that both rows and columns cross few parts. */
static struct level *add_levels(struct level *level, const struct gk_cell_range *r,
                                size_t first_axis, size_t end_axis)
{
    uint32_t bits = 0;
    for (size_t axis = first_axis; axis < end_axis; axis++)
        bits |= r->ends[axis];
    for (uint32_t bit = bits ? UINT32_C(1) << (31 - __builtin_clz(bits)) : 0; bit; bit >>= 1)
        for (size_t axis = first_axis; axis < end_axis; axis++) {
            uint32_t low = 1U << 2 * axis, high = 2 * low;
            if (r->ends[axis] >= bit)
                *level++ = (struct level){
                    low, high, (r->first[axis] & bit ? low : 0) | (r->last[axis] & bit ? high : 0),
                    (r->first[axis] & (bit - 1) ? 0 : low) |
                        (~r->last[axis] & (bit - 1) ? 0 : high)};
        }
    return level;
}

/* Cells past the end of an axis go with its last one. */
bool gk_change_cells(struct gk_cells *cells, uint32_t *state, const struct gk_cell_range *range,
                     struct gk_change change)
{
    struct changer c; /* only the levels that are used get filled */
    c.cells = cells;
    c.change = change;
    c.asked = ++cells->steps;
    c.holds = true;
    add_levels(add_levels(c.levels, range, 0, 1), range, 1, range->rank);
    uint32_t open = 0;
    for (size_t axis = 0; axis < range->rank; axis++)
        open |= (uint32_t)((range->first[axis] > 0) | (range->last[axis] < range->ends[axis]) << 1)
                << 2 * axis;
    *state = change_part(&c, *state, 0, open);
    return c.holds;
}

uint32_t gk_meet_cells(struct gk_cells *cells, uint32_t a, uint32_t b)
{
    if (a == b || is_uniform(a & b))
        return a & b;
    struct answer question = {.state = a, .other = b};
    if (recall(cells, &question))
        return question.result;
    uint32_t depth = node_of(cells, a).depth, halves[2];
    depth = node_of(cells, b).depth < depth ? node_of(cells, b).depth : depth;
    for (int side = 0; side < 2; side++)
        halves[side] =
            gk_meet_cells(cells, half_of(cells, a, depth, side), half_of(cells, b, depth, side));
    question.result = make_node(cells, depth, halves[0], halves[1]);
    *answer_to(cells, question) = question;
    return question.result;
}

static void mark(uint32_t *numbers, const uint32_t *states, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!is_uniform(states[i]))
            numbers[states[i]] = 0;
}

static void renumber(const uint32_t *numbers, uint32_t *states, size_t count)
{
    for (size_t i = 0; i < count; i++)
        states[i] = is_uniform(states[i]) ? states[i] : numbers[states[i]];
}

void gk_collect_cells(struct gk_cells *cells, uint32_t *states, size_t count)
{
    if (cells->count < cells->collect_at + 3072 || cells->status != GKRT_OK)
        return;
    struct node *nodes = cells->nodes.at;
    uint32_t *numbers = memset(cells->slots.at, 0xff, cells->count * sizeof *numbers), kept = 0;
    mark(numbers, states, count);
    for (uint32_t i = cells->count; i-- > 0;)
        mark(numbers, nodes[i].children, numbers[i] == GKP_NONE ? 0 : 2);
    for (uint32_t i = 0; i < cells->count; i++)
        if (numbers[i] != GKP_NONE) {
            renumber(numbers, nodes[i].children, 2);
            nodes[numbers[i] = kept++] = nodes[i];
        }
    renumber(numbers, states, count);
    cells->count = kept;
    cells->collect_at = 2 * kept + cells->capacity / 16 + (uint32_t)count;
    rehash(cells);
}

void gk_cells_free(struct gk_cells *cells)
{
    free(cells->nodes.at);
    free(cells->slots.at);
    free(cells->answers.at);
}
