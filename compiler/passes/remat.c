/* The loop around the scheduler that makes a block fit, one device at a time. The search works on a
 * model, a sequence of steps with a cap on live bytes. Packing may need more than that cap, so each
 * sequence is written into a clone and scheduled, and the cap is lowered until the real arena fits.
 */
#include "compiler/passes/remat.h"

#include "compiler/ir/extract.h"
#include "compiler/passes/placement.h"

enum { ATTEMPTS_TO_PACK = 8, PATIENT_ROUNDS = 16, STEPS_TO_LOWER = 1000000000 };

/* One extracted block, on its way to being made smaller on one device. */
struct remat {
    struct limiter limiter;
    struct search *search;
    struct module *module;
    uint32_t device;
};

static struct block *block_of(const struct remat *r)
{
    return &r->module->blocks.items[EXTRACTED_BLOCK];
}

/* Schedules the block only to learn the size of each place's arena. Returns false after an error.
 */
static bool measure_arenas(const struct limiter *l, const struct module *module,
                           struct memory_plan *sizes)
{
    struct scheduler s = new_scheduler(module, &l->request);
    schedule_block(&s, EXTRACTED_BLOCK, l->request.goal);
    *sizes = (struct memory_plan){0};
    memcpy(sizes->arenas, s.blocks[EXTRACTED_BLOCK].memory.arenas, sizeof sizes->arenas);
    bool ok = !s.has_failed;
    scheduler_free(&s);
    return ok;
}

/* The block as it is, scheduled for the least memory. */
struct baseline {
    struct scheduler scheduler;
    struct remat_analysis analyses[2]; /* in source order, and perhaps in one with a lower peak */
    size_t analysis_count;
    uint64_t bound;
};

static uint64_t arena_of(const struct remat *r, const struct baseline *b, uint32_t block)
{
    return b->scheduler.blocks[block].memory.arenas[r->device];
}

static bool find_baseline(const struct remat *r, struct baseline *b)
{
    *b = (struct baseline){.scheduler = new_scheduler(r->module, &r->limiter.request)};
    schedule_block(&b->scheduler, EXTRACTED_BLOCK, least_memory_goal(r->limiter.request.goal));
    if (b->scheduler.has_failed)
        return false;
    const struct scheduled_block *least = &b->scheduler.blocks[EXTRACTED_BLOCK];
    analyse_for_remat(&r->limiter, &b->scheduler, r->device, least->input.problem.source_order,
                      &b->analyses[b->analysis_count++]);
    struct remat_sequence plain = new_sequence(&b->analyses->problem);
    /* Coherence copies were placed for the source's order, so a block with replicas must keep it.
     */
    if (r->module->replicas.count == 0 && !block_of(r)->is_rematerialised &&
        arena_of(r, b, EXTRACTED_BLOCK) < plain.peak - plain.peak / 32)
        analyse_for_remat(&r->limiter, &b->scheduler, r->device, least->schedule.order,
                          &b->analyses[b->analysis_count++]);
    sequence_free(&plain);
    b->bound = bound_rematerialised(&b->scheduler, b->analyses, r->device, r->search);
    return true;
}

static void baseline_free(struct baseline *b)
{
    for (size_t i = 0; i < b->analysis_count; i++)
        remat_analysis_free(&b->analyses[i]);
    scheduler_free(&b->scheduler);
}

/* A clone that was rewritten for a sequence, and what it takes once it is scheduled. */
struct candidate {
    struct module module;
    uint64_t arena, pinned;
};

/* `room` is the size of arena for the scheduler to aim at. */
static struct candidate make_candidate(const struct remat *r, const struct baseline *b,
                                       const struct remat_analysis *analysis,
                                       const struct remat_sequence *sequence, uint64_t cap,
                                       uint64_t room)
{
    struct candidate c = {.module = clone_module(r->module)};
    struct block *block = &c.module.blocks.items[EXTRACTED_BLOCK];
    if (!block->is_rematerialised)
        block->remat_info = (struct remat_info){
            .room = room, .cost_bound = b->scheduler.blocks[EXTRACTED_BLOCK].schedule.cost_bound};
    block->is_rematerialised = true;
    block->remat_info.room = MIN(block->remat_info.room, room);
    block->remat_info.memory_bound = MAX(block->remat_info.memory_bound, b->bound);

    action_list actions = {0};
    time_sequence(sequence, cap, &actions);
    rewrite_block(&c.module, analysis, &actions);
    analyse_after_rewriting(&c.module);

    struct memory_plan sizes;
    c.arena = measure_arenas(&r->limiter, &c.module, &sizes) ? sizes.arenas[r->device] : UNLIMITED;
    EACH(action, actions)
        c.pinned = action->is_spill ? sizes.arenas[GKP_PINNED] : c.pinned;
    free(actions.items);
    return c;
}

/* Either way, only the candidate's sizes are left. */
static bool keep_if_it_fits(struct remat *r, struct candidate *c, uint64_t limit)
{
    bool fits = c->arena <= limit && c->pinned <= r->limiter.host_room;
    if (fits)
        replace_module(r->module, &c->module);
    module_free(&c->module);
    return fits;
}

static void minimise_block(struct remat *r);
static bool fit_block(struct remat *r, uint64_t limit);

struct body_limit {
    uint32_t body;
    uint64_t limit; /* UNLIMITED asks for the least that it can do with */
};
typedef VECTOR(struct body_limit) body_limit_list;

/* A body that cannot meet its limit is made as small as it can be. */
static void fit_bodies(struct remat *r, const body_limit_list *bodies)
{
    if (bodies->count == 0)
        return;
    struct extractor from = new_extractor(r->module);
    EACH(one, *bodies) {
        struct extract x = extract_block(&from, one->body);
        struct remat inner = {r->limiter, r->search, &x.module, r->device};
        /* Runs in flight and the room for tensors are the concern of the entry around it. */
        inner.limiter.request.goal.in_flight = 1;
        memset(inner.limiter.request.reserved_bytes, 0,
               sizeof inner.limiter.request.reserved_bytes);
        analyse_after_rewriting(&x.module);
        if (one->limit == UNLIMITED || !fit_block(&inner, one->limit))
            minimise_block(&inner);
        put_back(&from, &x);
    }
    extractor_free(&from);
    analyse_after_rewriting(r->module);
}

/* Lists the op's bodies that must shrink, for its frame to lose `excess` bytes. */
static void limit_bodies(const struct remat *r, const struct baseline *b, const struct op *op,
                         uint64_t excess, body_limit_list *bodies)
{
    uint64_t frame = 0;
    EACH_BODY(body, r->module, op)
        frame = MAX(frame, arena_of(r, b, *body));
    uint64_t limit = frame - MIN(frame, excess);
    limit -= limit % r->limiter.request.alignment;
    EACH_BODY(body, r->module, op) {
        const struct block *inner = &r->module->blocks.items[*body];
        if (arena_of(r, b, *body) > limit &&
            !(inner->is_rematerialised && (inner->remat_info.exhausted >> r->device & 1)))
            PUSH(*bodies, (struct body_limit){*body, limit});
    }
}

/* A body's ops run in every iteration, so it shrinks only by what its block cannot give up. That is
 * known only for the step at which the search is stuck. With `in_haste`, the steps after that are
 * taken as they stand too, which saves rounds. Returns whether any body has become smaller. */
static bool shrink_bodies(struct remat *r, const struct baseline *b,
                          const struct remat_sequence *stuck_at, uint32_t stuck, uint64_t cap,
                          bool in_haste)
{
    const struct remat_problem *p = &b->analyses->problem;
    body_limit_list bodies = {0};
    uint64_t *live = NEW_ARRAY(uint64_t, p->instruction_count);
    for (size_t step = stuck; step < stuck_at->steps.count && (step == stuck || in_haste); step++)
        live[stuck_at->steps.items[step]] = stuck_at->states.items[step].live_bytes;
    for (uint32_t op = 0; op < p->op_count; op++) {
        uint64_t bytes = p->instructions[op].scratch;
        EACH_IN_ROW(value, p->needs, op)
            bytes += p->values[*value].size;
        EACH_IN_ROW(value, p->makes, op)
            bytes += p->values[*value].size;
        bytes = live[op] ? live[op] : bytes;
        if (bytes > cap)
            limit_bodies(r, b, &block_of(r)->ops.items[op], bytes - cap, &bodies);
    }
    free(live);
    fit_bodies(r, &bodies);
    free(bodies.items);
    return bodies.count > 0;
}

/* Searches in each of the baseline's orders, and returns the number of the one whose sequence is
 * faster. If neither fits, it returns NONE, and `sequence` is where the first order got stuck. */
static uint32_t fit_any(const struct baseline *b, uint64_t cap, struct budget *budget,
                        struct remat_sequence *sequence, uint32_t *stuck)
{
    struct budget share = take_share(budget, budget->left / 4);
    *sequence = new_sequence(&b->analyses->problem);
    uint32_t best = fit_sequence(sequence, cap, &share, stuck) ? 0 : NONE, ignored;
    return_unspent(budget, &share);
    if (b->analysis_count == 1)
        return best;
    share = take_share(budget, budget->left / 4);
    struct remat_sequence other = new_sequence(&b->analyses[1].problem);
    if (fit_sequence(&other, cap, &share, &ignored) &&
        (best == NONE || time_sequence(&other, cap, NULL) < time_sequence(sequence, cap, NULL))) {
        struct remat_sequence first = *sequence;
        *sequence = other;
        other = first;
        best = 1;
    }
    return_unspent(budget, &share);
    sequence_free(&other);
    return best;
}

static bool pack_within(struct remat *r, const struct baseline *b, struct remat_analysis *analysis,
                        struct remat_sequence *sequence, uint64_t cap, uint64_t limit,
                        struct budget *budget)
{
    const struct limiter *l = &r->limiter;
    uint32_t stuck;
    for (int attempt = 0; attempt < ATTEMPTS_TO_PACK; attempt++) {
        struct budget share = take_share(budget, budget->left / 3 * 2);
        bool has_sequence = attempt == 0 || fit_sequence(sequence, cap, &share, &stuck);
        if (has_sequence)
            speed_up_sequence(sequence, cap, &share);
        return_unspent(budget, &share);
        if (!has_sequence)
            return false;
        struct candidate c = make_candidate(r, b, analysis, sequence, cap, limit);
        if (keep_if_it_fits(r, &c, limit))
            return true;
        if (c.pinned > l->host_room)
            analysis->problem.host_limit =
                (uint64_t)((double)sequence->host_peak * (double)l->host_room / (double)c.pinned);
        if (c.arena <= limit)
            continue;
        double lacking = (double)cap * (1 - (double)limit / (double)c.arena);
        cap -= MIN(cap, MAX((uint64_t)lacking / (l->request.goal.in_flight > 1 ? 1 : 2),
                            MAX(cap >> 9 << attempt, l->request.alignment)));
    }
    return false;
}

/* With several runs in flight, the arena holds several copies of some temporaries, or of all. */
static uint64_t first_cap(const struct remat *r, const struct baseline *b, uint64_t limit)
{
    uint32_t in_flight = r->limiter.request.goal.in_flight;
    if (in_flight == 1)
        return limit;
    struct memory_plan sizes;
    measure_arenas(&r->limiter, r->module, &sizes);
    double copies =
        (double)sizes.arenas[r->device] / (double)MAX(arena_of(r, b, EXTRACTED_BLOCK), 1);
    return (uint64_t)((double)limit / MIN(MAX(copies, 1), in_flight));
}

/* A round that finds no sequence shrinks the bodies that are in the way, for the next round. */
static bool fit_block(struct remat *r, uint64_t limit)
{
    bool fits = false, goes_on = true;
    for (int round = 0; goes_on; round++) {
        struct baseline b;
        goes_on = find_baseline(r, &b) && b.bound <= limit;
        if (goes_on) {
            struct budget budget =
                new_budget(r->search, "choosing what to restore", r->limiter.steps);
            struct remat_sequence sequence;
            uint64_t cap = first_cap(r, &b, limit);
            uint32_t stuck, best = fit_any(&b, cap, &budget, &sequence, &stuck);
            fits = best != NONE &&
                   pack_within(r, &b, &b.analyses[best], &sequence, cap, limit, &budget);
            goes_on = best == NONE &&
                      shrink_bodies(r, &b, &sequence, stuck, cap, round >= PATIENT_ROUNDS);
            sequence_free(&sequence);
        }
        baseline_free(&b);
    }
    return fits;
}

/* What this finds does not depend on the limit, so the least size that an error reports can be had.
 */
static void minimise_block(struct remat *r)
{
    body_limit_list bodies = {0};
    EACH(op, block_of(r)->ops)
        EACH_BODY(body, r->module, op)
            PUSH(bodies, (struct body_limit){*body, UNLIMITED});
    fit_bodies(r, &bodies);
    free(bodies.items);
    struct baseline b;
    if (find_baseline(r, &b)) {
        struct budget budget = new_budget(r->search, "finding the least arena", STEPS_TO_LOWER);
        struct remat_analysis *analysis = &b.analyses[b.analysis_count - 1];
        struct remat_sequence sequence = new_sequence(&analysis->problem);
        for (int attempt = 0;; attempt++) {
            minimise_sequence_peak(&sequence, MIN(b.bound, sequence.peak), &budget);
            struct candidate c = make_candidate(r, &b, analysis, &sequence, sequence.peak, 0);
            if (keep_if_it_fits(r, &c, UNLIMITED))
                break;
            /* It spills more than the host may hold. */
            double share =
                attempt < ATTEMPTS_TO_PACK ? (double)r->limiter.host_room / (double)c.pinned : 0.5;
            analysis->problem.host_limit =
                (uint64_t)(share * (double)MIN(analysis->problem.host_limit, sequence.host_peak));
            sequence_free(&sequence);
            sequence = new_sequence(&analysis->problem);
        }
        block_of(r)->remat_info.exhausted |= 1U << r->device;
        sequence_free(&sequence);
    }
    baseline_free(&b);
}

/* Fitting one device fixes the order for all, so another may then be over its limit. If the entry
 * cannot be made to fit, it is left as it was, or as small as it can be. */
static bool fit_entry(const struct limiter *l, struct search *search, struct module *module,
                      uint32_t over)
{
    struct module trial = clone_module(module);
    struct memory_plan sizes = {.arenas = {1}}; /* without places, only device 0 is in use */
    bool fits = true;
    for (uint32_t done = 0; fits && (over & ~done);) {
        struct remat r = {*l, search, &trial, (uint32_t)__builtin_ctz(over & ~done)};
        done |= 1U << r.device;
        fits = fit_block(&r, limit_at(l, r.device));
        over = !fits;
        if (l->names_places) {
            measure_arenas(l, &trial, &sizes);
            over = overfull_devices(l, &sizes);
        }
    }
    if (over == 0)
        replace_module(module, &trial);
    module_free(&trial);
    if (over == 0 || !l->seeks_least)
        return over == 0;
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
        if (sizes.arenas[device] > 0)
            minimise_block(&(struct remat){*l, search, module, device});
    measure_arenas(l, module, &sizes);
    return overfull_devices(l, &sizes) == 0;
}

uint32_t rematerialise_entries(const struct limiter *l, struct module *module, const uint32_t *over)
{
    struct search search = new_search(&l->request);
    struct extractor from = new_extractor(module);
    uint32_t failed = NONE;
    for (uint32_t entry = 0; failed == NONE && entry < module->entry_count; entry++) {
        if (!over[entry])
            continue;
        struct extract x = extract_block(&from, entry);
        analyse_after_rewriting(&x.module);
        failed = fit_entry(l, &search, &x.module, over[entry]) || l->seeks_least ? NONE : entry;
        put_back(&from, &x);
    }
    extractor_free(&from);
    analyse_after_rewriting(module);
    end_search(&search);
    return failed;
}
