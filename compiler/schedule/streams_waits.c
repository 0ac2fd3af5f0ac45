/* Adds the waits that dependencies and reused bytes need, and none that others imply: a transitive
 * reduction by vector clocks. An op's clock says what it already follows. Of the rest, only the
 * last op on each stream matters, and the latest of those are taken first because they may imply
 * the others. */
#include "compiler/schedule/lifetimes.h"
#include "compiler/schedule/streams.h"

/* A set of ops, reduced to the last on each stream. Their positions are a range of `stored`. */
struct last_ops {
    uint32_t first, count;
    bool known;
};

struct wait_builder {
    const struct problem *problem;
    struct schedule *schedule;
    struct csr previous_owners;
    uint32_t *tail;                                /* by stream: one more than its last position */
    struct last_ops *joins, *users, *predecessors; /* by join; by temporary, twice */
    index_list stored;
    uint32_t *latest; /* by stream: one more than the last position gathered */
    index_list touched;
};

static void gather(struct wait_builder *b, uint32_t position)
{
    uint32_t stream = b->schedule->stream[b->schedule->order[position]];
    if (b->latest[stream] == 0)
        PUSH(b->touched, stream);
    b->latest[stream] = MAX(b->latest[stream], position + 1);
}

static void gather_last_ops(struct wait_builder *b, struct last_ops last)
{
    for (uint32_t i = 0; i < last.count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what is counted was stored */
        gather(b, b->stored.items[last.first + i]);
}

static struct last_ops store_gathered(struct wait_builder *b)
{
    struct last_ops last = {(uint32_t)b->stored.count, (uint32_t)b->touched.count, true};
    EACH(stream, b->touched) {
        PUSH(b->stored, b->latest[*stream] - 1);
        b->latest[*stream] = 0;
    }
    b->touched.count = 0;
    return last;
}

static void gather_dependencies(struct wait_builder *b, uint32_t node)
{
    uint32_t ops = b->problem->op_count;
    EACH_IN_ROW(other, b->problem->before, node) {
        if (*other < ops)
            gather(b, b->schedule->position[*other]);
        else
            gather_last_ops(b, b->joins[*other - ops]);
    }
}

/* Finds the users of the temporaries whose bytes this one takes over. */
static void find_predecessors(struct wait_builder *b, uint32_t temp)
{
    EACH_IN_ROW(old, b->previous_owners, temp) {
        if (b->users[*old].known)
            continue;
        EACH_IN_ROW(user, b->problem->users, *old)
            gather(b, b->schedule->position[*user]);
        b->users[*old] = store_gathered(b);
    }
    EACH_IN_ROW(old, b->previous_owners, temp)
        gather_last_ops(b, b->users[*old]);
    b->predecessors[temp] = store_gathered(b);
}

static void follow(struct wait_builder *b, uint32_t position, uint32_t earlier)
{
    struct schedule *s = b->schedule;
    uint32_t op = s->order[position], other = s->order[earlier];
    uint32_t *clock = s->clocks + (size_t)position * s->stream_count;
    const uint32_t *known = s->clocks + (size_t)earlier * s->stream_count;
    for (uint32_t stream = 0; stream < s->stream_count; stream++)
        clock[stream] = MAX(clock[stream], known[stream]);
    s->stage[op] = MAX(s->stage[op], s->stage[other] + 1);
}

static void add_waits(struct wait_builder *b, uint32_t position, struct keyed *candidates)
{
    struct schedule *s = b->schedule;
    uint32_t op = s->order[position], own = s->stream[op];
    uint32_t *clock = s->clocks + (size_t)position * s->stream_count;
    if (b->tail[own])
        follow(b, position, b->tail[own] - 1);
    clock[own] = b->tail[own] = position + 1;

    EACH_IN_ROW(temp, b->problem->uses, op)
        if (!b->predecessors[*temp].known)
            find_predecessors(b, *temp);
    size_t count = 0;
    for (int for_reuse = 0; for_reuse < 2; for_reuse++) {
        if (for_reuse)
            EACH_IN_ROW(temp, b->problem->uses, op)
                gather_last_ops(b, b->predecessors[*temp]);
        else
            gather_dependencies(b, op);
        EACH(stream, b->touched) {
            if (b->latest[*stream] > clock[*stream])
                candidates[count++] =
                    (struct keyed){NONE - b->latest[*stream], (uint32_t)for_reuse};
            b->latest[*stream] = 0;
        }
        b->touched.count = 0;
    }
    sort_keyed(candidates, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t earlier = NONE - (uint32_t)candidates[i].key - 1, other = s->order[earlier];
        if (earlier < clock[s->stream[other]])
            continue;
        follow(b, position, earlier);
        PUSH(s->waits, (struct wait){other, candidates[i].item});
    }
    s->first_wait[position + 1] = (uint32_t)s->waits.count;
}

static void add_all_waits(struct wait_builder *b, const struct timing *timing)
{
    const struct problem *p = b->problem;
    struct keyed *candidates = NEW_ARRAY(struct keyed, 2 * (size_t)b->schedule->stream_count);
    for (uint32_t i = 0, position = 0; i < p->node_count; i++)
        if (timing->order[i] < p->op_count) {
            b->schedule->order[position] = timing->order[i];
            b->schedule->position[timing->order[i]] = position++;
        }
    for (uint32_t i = 0; i < p->node_count; i++) {
        uint32_t node = timing->order[i];
        if (node < p->op_count) {
            add_waits(b, b->schedule->position[node], candidates);
            continue;
        }
        gather_dependencies(b, node);
        b->joins[node - p->op_count] = store_gathered(b);
    }
    free(candidates);
}

void build_schedule(const struct problem *p, const struct timing *timing, const uint64_t *offset,
                    struct schedule *s)
{
    struct csr previous_owners = offset ? find_previous_owners(p, timing->order, offset)
                                        : csr_from_pairs(&(pair_list){0}, p->temp_count, 0);
    struct pool pool = {0};
    *s = (struct schedule){.order = NEW_ARRAY(uint32_t, p->op_count),
                           .stage = NEW_ARRAY(uint32_t, p->op_count),
                           .first_wait = NEW_ARRAY(uint32_t, (size_t)p->op_count + 1),
                           .position = NEW_ARRAY(uint32_t, p->op_count)};
    s->stream = assign_streams(p, timing, &s->stream_count);
    s->clocks = NEW_ARRAY(uint32_t, (size_t)p->op_count * s->stream_count);
    struct wait_builder b = {p,
                             s,
                             previous_owners,
                             .tail = POOL_ARRAY(&pool, uint32_t, s->stream_count),
                             .joins =
                                 POOL_ARRAY(&pool, struct last_ops, p->node_count - p->op_count),
                             .users = POOL_ARRAY(&pool, struct last_ops, p->temp_count),
                             .predecessors = POOL_ARRAY(&pool, struct last_ops, p->temp_count),
                             .latest = POOL_ARRAY(&pool, uint32_t, s->stream_count)};
    add_all_waits(&b, timing);
    csr_free(&previous_owners);
    free(b.stored.items);
    free(b.touched.items);
    pool_free(&pool);
    if (!offset)
        return;
    s->offset = NEW_ARRAY(uint64_t, p->temp_count);
    for (uint32_t temp = 0; temp < p->temp_count; temp++) {
        s->offset[temp] = offset[temp];
        s->arena = MAX(s->arena, offset[temp] + p->size[temp]);
    }
    retime_schedule(p, s);
}

struct csr find_successors(const struct schedule *s, uint32_t op_count)
{
    pair_list edges = {0};
    uint32_t *tail = NEW_ARRAY(uint32_t, s->stream_count); /* one more than its last op */
    for (uint32_t position = 0; position < op_count; position++) {
        uint32_t op = s->order[position];
        if (tail[s->stream[op]])
            PUSH(edges, (struct pair){tail[s->stream[op]] - 1, op});
        tail[s->stream[op]] = op + 1;
        for (uint32_t w = s->first_wait[position]; w < s->first_wait[position + 1]; w++)
            PUSH(edges, (struct pair){s->waits.items[w].op, op});
    }
    struct csr after = csr_from_pairs(&edges, op_count, op_count);
    free(tail);
    free(edges.items);
    return after;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->order);
    free(schedule->stream);
    free(schedule->stage);
    free(schedule->first_wait);
    free(schedule->waits.items);
    free(schedule->offset);
    free(schedule->position);
    free(schedule->clocks);
}
