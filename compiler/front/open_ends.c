/* `x[:-k]` with `k` equal to 0 is all of `x` here, and is empty in NumPy. It is accepted only where
 * the rest of its statement demands the whole length, since NumPy would then give an error and not
 * a different value. */
#include "compiler/front/evaluate.h"

struct open_end {
    const struct location *bound;
    int64_t length; /* of the slice, if the bound means the end */
    bool is_settled;
};

void add_open_end(struct elaborator *e, const struct location *bound, int64_t length)
{
    POOL_PUSH(e->pool, e->open_ends, (struct open_end){bound, .length = length});
}

static bool lies_within(const struct open_end *end, const struct location *location)
{
    const struct location *bound = end->bound;
    return location && bound->source == location->source && bound->offset >= location->offset &&
           bound->offset < location->offset + location->length;
}

static bool has_open_end(const struct elaborator *e, const struct location *location)
{
    EACH(end, e->open_ends)
        if (!end->is_settled && lies_within(end, location))
            return true;
    return false;
}

/* Any axis of that length could be the slice's, so `other` must match them all. */
static bool demands(const struct shape *other, const struct shape *own, int64_t length)
{
    bool does = false;
    for (uint32_t k = 0; k < own->rank; k++) {
        if (extent_from_end(own, k) != length)
            continue;
        if (k >= other->rank || extent_from_end(other, k) != length)
            return false;
        does = true;
    }
    return does;
}

void settle_open_ends(struct elaborator *e, const struct location *a, const struct shape *a_shape,
                      const struct location *b, const struct shape *b_shape)
{
    bool a_is_open = has_open_end(e, a), b_is_open = has_open_end(e, b);
    if (a_is_open == b_is_open)
        return;
    EACH(end, e->open_ends)
        end->is_settled |= a_is_open
                               ? lies_within(end, a) && demands(b_shape, a_shape, end->length)
                               : lies_within(end, b) && demands(a_shape, b_shape, end->length);
}

bool close_open_ends(struct elaborator *e, size_t first)
{
    size_t count = e->open_ends.count;
    e->open_ends.count = first;
    for (size_t i = first; i < count; i++)
        if (!e->open_ends.items[i].is_settled)
            return report_minus_zero(e, e->open_ends.items[i].bound);
    return true;
}

bool report_minus_zero(struct elaborator *e, const struct location *location)
{
    struct location rest = {location->source, .offset = location->offset + 1, location->length - 1};
    return ERROR(e, location,
                 "'%.*s' is 0, which could be either end of the axis; write '(%.*s)' for its "
                 "start, as in NumPy, or 'size(x, axis) - %.*s' for its end",
                 QUOTE(location), QUOTE(location), QUOTE(&rest));
}
