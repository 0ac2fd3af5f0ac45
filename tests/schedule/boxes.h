/* Random sweeps of boxes through a small cube, whose cells a test can follow one by one. */
#ifndef TESTS_BOXES_H
#define TESTS_BOXES_H

#include "tests/support/harness.h"

enum { AXES = 3, CELLS = 1 << 12 };

struct box {
    uint32_t lo[AXES], hi[AXES];
};

/* How a sweep's boxes lie along one axis. */
enum extent { WHOLE, POINT, SLOW_POINT, EVERY_OTHER, GROWING, SHRINKING, WINDOW, RANDOM, EXTENTS };

struct sweeper {
    uint64_t seed;
    uint32_t sides[AXES];
    enum extent extents[AXES];
    uint32_t step, left;
    bool is_new; /* the last box began a sweep */
};

static inline struct sweeper new_sweeper(uint64_t seed)
{
    static const uint32_t shapes[][AXES] = {{1, 1, 200}, {1, 40, 37}, {1, 64, 64}, {16, 15, 16}};
    struct sweeper s = {.seed = seed};
    memcpy(s.sides, shapes[seed % COUNT_OF(shapes)], sizeof s.sides);
    return s;
}

static inline struct box next_box(struct sweeper *s)
{
    if ((s->is_new = s->left == 0)) {
        for (int axis = 0; axis < AXES; axis++)
            s->extents[axis] = random_below(&s->seed, 4) ? random_below(&s->seed, EVERY_OTHER)
                                                         : random_below(&s->seed, EXTENTS);
        s->step = 0;
        s->left = random_below(&s->seed, 2) ? s->sides[2] : 1 + random_below(&s->seed, 256);
    }
    struct box box;
    for (int axis = 0; axis < AXES; axis++) {
        uint32_t side = s->sides[axis], at = s->step % side, any = random_below(&s->seed, side);
        uint32_t slow = s->step / side % side, other = 2 * at % side;
        const uint32_t edges[EXTENTS][2] = {
            [WHOLE] = {0, side},
            [POINT] = {at, at + 1},
            [SLOW_POINT] = {slow, slow + 1},
            [EVERY_OTHER] = {other, other + 1},
            [GROWING] = {0, at + 1},
            [SHRINKING] = {at, side},
            [WINDOW] = {at, MIN(at + side / 3 + 1, side)},
            [RANDOM] = {any, any + 1 + random_below(&s->seed, side - any)}};
        box.lo[axis] = edges[s->extents[axis]][0];
        box.hi[axis] = edges[s->extents[axis]][1];
    }
    s->step++;
    s->left--;
    return box;
}

static inline bool boxes_meet(const struct box *a, const struct box *b)
{
    bool meet = true;
    for (int axis = 0; axis < AXES; axis++)
        meet &= a->lo[axis] < b->hi[axis] && b->lo[axis] < a->hi[axis];
    return meet;
}

#define EACH_CELL(cell, box, sides)                                                 \
    for (uint32_t x_ = (box).lo[0]; x_ < (box).hi[0]; x_++)                         \
        for (uint32_t y_ = (box).lo[1]; y_ < (box).hi[1]; y_++)                     \
            for (uint32_t cell = (x_ * (sides)[1] + y_) * (sides)[2] + (box).lo[2], \
                          end_ = cell + (box).hi[2] - (box).lo[2];                  \
                 cell < end_; cell++)

/* GK_TEST_SCALE multiplies it. */
static inline int sweep_count(int usual)
{
    const char *scale = getenv("GK_TEST_SCALE");
    return usual * (scale ? (int)strtol(scale, NULL, 10) : 1);
}

#endif
