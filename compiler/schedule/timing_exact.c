/* Branch and bound over all timings of a small problem. Ops are chosen in the order of their
 * starts, and each starts as early as its predecessors, the streams and the cap allow. Any timing
 * can be shifted left into that form without raising its peak, so the search is complete. */
#include "compiler/schedule/timings.h"

enum { MOST_OPS = 32 };

struct timing_tree {
    const struct problem *problem;
    struct timing_limits limits;
    struct budget *budget;
    struct timing *best;
    uint64_t *tail;
    uint32_t *before; /* by node: a bit for each op that it waits for, also through joins */
    uint32_t *users;  /* by temporary: a bit for each */
    uint64_t start[MOST_OPS], finish[MOST_OPS];
    uint32_t last_op; /* follows all the others, or NONE */
};

#define EACH_BIT(i, mask)                                                              \
    for (uint32_t bits_ = (mask), i; bits_ && (i = (uint32_t)__builtin_ctz(bits_), 1); \
         bits_ &= bits_ - 1)

static uint64_t last_finish(const struct timing_tree *b, uint32_t ops)
{
    uint64_t last = 0;
    EACH_BIT(op, ops)
        last = MAX(last, b->finish[op]);
    return last;
}

/* The bytes live when `op`, which is among the scheduled ops, starts. */
static uint64_t live_at_start(const struct timing_tree *b, uint32_t scheduled, uint32_t op)
{
    const struct problem *p = b->problem;
    uint64_t live = 0, now = b->start[op];
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        uint32_t users = b->users[temp], source = p->overwrites[temp];
        if (!(users & scheduled) || (!(users & ~scheduled) && last_finish(b, users) <= now))
            continue;
        uint32_t writer = first_user(p, temp);
        bool in_place = source != NONE && b->finish[writer] > now &&
                        !(b->users[source] & ~scheduled) &&
                        last_finish(b, b->users[source] & ~(1U << writer)) <= b->start[writer];
        live += in_place ? 0 : p->size[temp];
    }
    spend(b->budget, 4 * (uint64_t)p->temp_count);
    return live;
}

static bool may_work_in_place(const struct problem *p, uint32_t op)
{
    EACH_IN_ROW(temp, p->uses, op)
        if (p->overwrites[*temp] != NONE && first_user(p, *temp) == op)
            return true;
    return false;
}

static void record(struct timing_tree *b)
{
    const struct problem *p = b->problem;
    for (uint32_t node = 0; node < p->node_count; node++)
        b->best->start[node] =
            node < p->op_count ? b->start[node] : last_finish(b, b->before[node]);
    order_by_start(p, b->best);
}

/* The first time after `time` at which a scheduled op finishes, or UNLIMITED. */
static uint64_t next_finish(const struct timing_tree *b, uint32_t scheduled, uint64_t time)
{
    uint64_t next = UNLIMITED;
    EACH_BIT(op, scheduled)
        next = b->finish[op] > time ? MIN(next, b->finish[op]) : next;
    return next;
}

/* Whether the work that remains could fit on the streams, before the last op, in less than the best
 * length. */
static bool has_room(const struct timing_tree *b, uint32_t scheduled, uint32_t open, uint64_t now)
{
    uint64_t work = 0, last = 0;
    EACH_BIT(op, scheduled)
        work += b->finish[op] - MIN(b->finish[op], now);
    EACH_BIT(op, open)
        *(op == b->last_op ? &last : &work) += b->problem->duration[op];
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): there is always a stream */
    return now + (work + b->limits.streams - 1) / b->limits.streams + last < b->best->length;
}

/* Returns false when the search should stop. `previous` is the op that was scheduled last. */
static bool branch(struct timing_tree *b, uint32_t scheduled, uint32_t open, uint32_t previous)
{
    const struct problem *p = b->problem;
    if (!open) {
        if (last_finish(b, scheduled) < b->best->length)
            record(b);
        return b->best->length > b->limits.enough;
    }
    uint64_t last_start = scheduled ? b->start[previous] : 0, now = last_start;
    uint32_t running = 0, eligible = 0;
    EACH_BIT(op, scheduled)
        running += b->finish[op] > now;
    now = running < b->limits.streams ? now : next_finish(b, scheduled, now);
    if (!spend(b->budget, 40 + 12 * (uint64_t)p->op_count))
        return false;
    uint64_t ready[MOST_OPS], soonest_finish = UNLIMITED;
    EACH_BIT(op, open) {
        ready[op] = MAX(now, last_finish(b, b->before[op] & scheduled));
        if (ready[op] + b->tail[op] >= b->best->length)
            return true;
        if (!(b->before[op] & open)) {
            eligible |= 1U << op;
            soonest_finish = MIN(soonest_finish, ready[op] + p->duration[op]);
        }
    }
    bool capped = b->limits.cap != UNLIMITED;
    EACH_BIT(op, has_room(b, scheduled, open, now) ? eligible : 0) {
        /* With no cap, it is never worth idling for as long as another op would take. */
        if (!capped && ready[op] >= soonest_finish)
            continue;
        for (uint64_t time = ready[op]; time < b->best->length - MIN(b->best->length, b->tail[op]);
             time = next_finish(b, scheduled, time)) {
            b->start[op] = time;
            b->finish[op] = time + p->duration[op];
            if (capped && live_at_start(b, scheduled | 1U << op, op) > b->limits.cap)
                continue;
            /* Ops that start together are tried in one order only. */
            bool repeats = scheduled && time == last_start && op < previous;
            if (!repeats && !branch(b, scheduled | 1U << op, open & ~(1U << op), op))
                return false;
            if (!capped || !may_work_in_place(p, op))
                break;
        }
    }
    return true;
}

bool search_all_timings(const struct problem *p, struct timing_limits limits, struct budget *budget,
                        struct timing *best)
{
    if (p->op_count > MOST_OPS || budget->left == 0 || best->length <= limits.enough)
        return false;
    struct timing_tree b = {p,
                            limits,
                            budget,
                            best,
                            longest_paths(p, p->duration, true),
                            NEW_ARRAY(uint32_t, p->node_count),
                            .users = NEW_ARRAY(uint32_t, p->temp_count)};
    uint32_t all = UINT32_MAX >> (MOST_OPS - p->op_count), finals = all;
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = p->source_order[i];
        EACH_IN_ROW(other, p->before, node)
            b.before[node] |= *other < p->op_count ? 1U << *other : b.before[*other];
        EACH_IN_ROW(temp, p->uses, node)
            b.users[*temp] |= 1U << node;
        finals &= ~b.before[node];
    }
    b.last_op = finals & (finals - 1) ? NONE : p->op_count - 1;
    bool proved = branch(&b, 0, all, NONE);
    free(b.tail);
    free(b.before);
    free(b.users);
    return proved;
}
