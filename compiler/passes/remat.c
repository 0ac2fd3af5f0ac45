/* Squeezes blocks, device by device. A sequence's peak only promises an arena, so each is written
 * out and packed before it is believed, and its cap is lowered until the packing fits.
 * Each block is squeezed in an excerpt, where it is block 0. */
#include "compiler/passes/excerpt.h"

enum { BLOCK = 0 };
enum { ATTEMPTS_TO_PACK = 8, PATIENT_ROUNDS = 16, STEPS_TO_LOWER = 1000000000 };

/* A block as it is, in its least memory. */
struct situation {
    struct scheduler scheduler;
    uint32_t device;
    struct remat_analysis analyses[2]; /* in the source's order, and perhaps in a leaner one */
    size_t analysis_count;
    uint64_t bound;
};

static uint64_t serial_peak(const struct remat_analysis *analysis)
{
    struct remat_sequence s = new_sequence(&analysis->problem);
    uint64_t peak = s.peak;
    sequence_free(&s);
    return peak;
}

/* Copies between mirrors mean something only in the source's order. */
static bool look_at(struct fitting *f, uint32_t device, struct situation *s)
{
    struct module *module = f->arrangement.module;
    *s = (struct situation){new_scheduler(&f->arrangement, f->machine), .device = device};
    schedule_block(&s->scheduler, BLOCK, least_goal(f->goal));
    if (s->scheduler.is_refused)
        return false;
    const struct block_problem *posed = &s->scheduler.posed[BLOCK];
    analyse_for_remat(f, BLOCK, posed, device, NULL, &s->analyses[s->analysis_count++]);
    uint64_t peak = serial_peak(s->analyses),
             arena = s->scheduler.blocks[BLOCK].memory.arenas[device];
    if (f->variant.replicas.count == 0 && !module->blocks.items[BLOCK].is_rematerialised &&
        arena < peak - peak / 32)
        analyse_for_remat(f, BLOCK, posed, device, s->scheduler.blocks[BLOCK].schedule.order,
                          &s->analyses[s->analysis_count++]);
    s->bound = bound_rematerialised(module, s->analyses, posed, device, &f->search);
    return true;
}

static void look_away(struct situation *s)
{
    for (size_t i = 0; i < s->analysis_count; i++)
        remat_analysis_free(&s->analyses[i]);
    scheduler_free(&s->scheduler);
}

struct outcome {
    uint64_t arena, pinned;
};

/* Keeps it if its arena is at most `most`. */
static struct outcome write_out(struct fitting *f, const struct situation *s,
                                const struct remat_analysis *analysis,
                                const struct remat_sequence *sequence, uint64_t cap, uint64_t room,
                                uint64_t most)
{
    action_list actions = {0};
    time_sequence(sequence, cap, &actions);
    struct variant_draft draft = begin_draft(f);
    struct block *block = &f->arrangement.module->blocks.items[BLOCK];
    if (!block->is_rematerialised)
        block->remat_info = (struct remat_info){
            .room = room, .cost_bound = s->scheduler.blocks[BLOCK].schedule.cost_bound};
    block->is_rematerialised = true;
    block->remat_info.room = MIN(block->remat_info.room, room);
    block->remat_info.memory_bound = MAX(block->remat_info.memory_bound, s->bound);
    rewrite_block(f, analysis, &actions);
    analyse_draft(f);
    struct scheduler r = new_scheduler(&f->arrangement, f->machine);
    schedule_block(&r, BLOCK, f->goal);
    const uint64_t *arenas = r.blocks[BLOCK].memory.arenas;
    struct outcome outcome = {r.is_refused ? UNLIMITED : arenas[s->device], arenas[GKP_PINNED]};
    bool spills = false;
    EACH(action, actions)
        spills |= action->is_spill;
    outcome.pinned = spills ? outcome.pinned : 0;
    scheduler_free(&r);
    settle_draft(f, &draft, outcome.arena <= most && outcome.pinned <= f->host_room);
    free(actions.items);
    return outcome;
}

static void squeeze_fully(struct fitting *f, uint32_t device);
static bool squeeze_block(struct fitting *f, uint32_t device, uint64_t limit);

struct shrinking {
    uint32_t body;
    uint64_t room;
};
typedef VECTOR(struct shrinking) shrinking_list;

static void plan_shrinking(const struct fitting *f, const struct situation *s, uint32_t op,
                           uint64_t excess, shrinking_list *all)
{
    const struct module *module = f->arrangement.module;
    const struct op *own = &module->blocks.items[BLOCK].ops.items[op];
    uint64_t frame = 0;
    EACH_BODY(body, module, own)
        frame = MAX(frame, s->scheduler.blocks[*body].memory.arenas[s->device]);
    uint64_t room = frame - MIN(frame, excess);
    room -= room % f->arrangement.options->alignment;
    EACH_BODY(body, module, own) {
        const struct block *inner = &module->blocks.items[*body];
        if (s->scheduler.blocks[*body].memory.arenas[s->device] > room &&
            !(inner->is_rematerialised && (inner->remat_info.exhausted >> s->device & 1)))
            PUSH(*all, (struct shrinking){*body, room});
    }
}

/* Gives each body that much room if it can, and else the least that it can do with. A room of
 * UNLIMITED asks for the latter at once. */
static void squeeze_bodies(struct fitting *f, const shrinking_list *all, uint32_t device)
{
    if (all->count == 0)
        return;
    struct variant_draft draft = begin_draft(f);
    struct excerpter from = new_excerpter(f);
    EACH(one, *all) {
        struct excerpt x;
        begin_excerpt(&from, one->body, &x);
        if (one->room == UNLIMITED || !squeeze_block(f, device, one->room))
            squeeze_fully(f, device);
        end_excerpt(&x);
    }
    excerpter_free(&from);
    analyse_draft(f);
    settle_draft(f, &draft, true);
}

/* A body's ops run in every pass, so it is squeezed only by what its block cannot give up. That is
 * known only where the sequence is stuck; `in_haste`, the steps after that count as they stand too.
 * Returns whether any body has become smaller. */
static bool shrink_bodies(struct fitting *f, const struct situation *s,
                          const struct remat_sequence *stuck_at, uint32_t stuck, uint64_t cap,
                          bool in_haste)
{
    const struct remat_problem *m = &s->analyses->problem;
    shrinking_list all = {0};
    uint64_t *loads = NEW_ARRAY(uint64_t, m->instruction_count);
    for (size_t step = stuck; step < stuck_at->steps.count && (step == stuck || in_haste); step++)
        loads[stuck_at->steps.items[step]] = stuck_at->states.items[step].live_bytes;
    for (uint32_t op = 0; op < m->op_count; op++) {
        uint64_t load = m->instructions[op].scratch;
        EACH_IN_ROW(value, m->needs, op)
            load += m->values[*value].size;
        EACH_IN_ROW(value, m->makes, op)
            load += m->values[*value].size;
        load = loads[op] ? loads[op] : load;
        if (load > cap)
            plan_shrinking(f, s, op, load - cap, &all);
    }
    free(loads);
    squeeze_bodies(f, &all, s->device);
    free(all.items);
    return all.count > 0;
}

/* Returns the better survey's number, or NONE; `sequence` then is the first's, where it is stuck.
 */
static uint32_t fit_any(const struct situation *s, uint64_t cap, struct budget *budget,
                        struct remat_sequence *sequence, uint32_t *stuck)
{
    struct budget share = take_share(budget, budget->left / 4);
    *sequence = new_sequence(&s->analyses->problem);
    uint32_t best = fit_sequence(sequence, cap, &share, stuck) ? 0 : NONE, ignored;
    return_unspent(budget, &share);
    if (s->analysis_count == 1)
        return best;
    share = take_share(budget, budget->left / 4);
    struct remat_sequence other = new_sequence(&s->analyses[1].problem);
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

static bool pack_within(struct fitting *f, struct situation *s, struct remat_analysis *analysis,
                        struct remat_sequence *sequence, uint64_t cap, uint64_t limit,
                        struct budget *budget)
{
    uint64_t granule = f->arrangement.options->alignment;
    uint32_t stuck;
    for (int attempt = 0; attempt < ATTEMPTS_TO_PACK; attempt++) {
        struct budget share = take_share(budget, budget->left / 3 * 2);
        bool fits = attempt == 0 || fit_sequence(sequence, cap, &share, &stuck);
        if (fits)
            speed_up_sequence(sequence, cap, &share);
        return_unspent(budget, &share);
        if (!fits)
            return false;
        struct outcome got = write_out(f, s, analysis, sequence, cap, limit, limit);
        if (got.arena <= limit && got.pinned <= f->host_room)
            return true;
        if (got.pinned > f->host_room)
            analysis->problem.host_limit =
                (uint64_t)((double)sequence->host_peak * (double)f->host_room / (double)got.pinned);
        if (got.arena <= limit)
            continue;
        double lacking = (double)cap * (1 - (double)limit / (double)got.arena);
        bool is_scaled = f->goal.in_flight > 1;
        cap -= MIN(cap,
                   MAX((uint64_t)lacking / (is_scaled ? 1 : 2), MAX(cap >> 9 << attempt, granule)));
    }
    return false;
}

/* Several runs in flight need several copies of some of it, or of all. */
static uint64_t first_cap(struct fitting *f, const struct situation *s, uint64_t limit)
{
    struct goal goal = f->goal;
    if (goal.in_flight == 1)
        return limit;
    struct scheduler r = new_scheduler(&f->arrangement, f->machine);
    schedule_block(&r, BLOCK, goal);
    double copies = (double)r.blocks[BLOCK].memory.arenas[s->device] /
                    (double)MAX(s->scheduler.blocks[BLOCK].memory.arenas[s->device], 1);
    scheduler_free(&r);
    return (uint64_t)((double)limit / MIN(MAX(copies, 1), goal.in_flight));
}

static bool squeeze_block(struct fitting *f, uint32_t device, uint64_t limit)
{
    bool fits = false, goes_on = true;
    for (int round = 0; goes_on; round++) {
        struct situation s;
        goes_on = look_at(f, device, &s) && s.bound <= limit;
        if (goes_on) {
            struct budget budget = new_budget(&f->search, "choosing what to restore", f->steps);
            struct remat_sequence sequence;
            uint64_t cap = first_cap(f, &s, limit);
            uint32_t stuck, best = fit_any(&s, cap, &budget, &sequence, &stuck);
            fits = best != NONE &&
                   pack_within(f, &s, &s.analyses[best], &sequence, cap, limit, &budget);
            goes_on = best == NONE &&
                      shrink_bodies(f, &s, &sequence, stuck, cap, round >= PATIENT_ROUNDS);
            sequence_free(&sequence);
        }
        look_away(&s);
    }
    return fits;
}

/* What this finds does not depend on the limit, so the least size that is reported can be had. */
static void squeeze_fully(struct fitting *f, uint32_t device)
{
    struct module *module = f->arrangement.module;
    shrinking_list bodies = {0};
    EACH(op, module->blocks.items[BLOCK].ops)
        EACH_BODY(body, module, op)
            PUSH(bodies, (struct shrinking){*body, UNLIMITED});
    squeeze_bodies(f, &bodies, device);
    free(bodies.items);
    struct situation s;
    if (look_at(f, device, &s)) {
        struct budget budget = new_budget(&f->search, "finding the least arena", STEPS_TO_LOWER);
        struct remat_analysis *analysis = &s.analyses[s.analysis_count - 1];
        struct remat_sequence sequence = new_sequence(&analysis->problem);
        for (int attempt = 0;; attempt++) {
            minimise_sequence_peak(&sequence, MIN(s.bound, sequence.peak), &budget);
            uint64_t pinned =
                write_out(f, &s, analysis, &sequence, sequence.peak, 0, UNLIMITED).pinned;
            if (pinned <= f->host_room)
                break;
            double share = attempt < ATTEMPTS_TO_PACK ? (double)f->host_room / (double)pinned : 0.5;
            analysis->problem.host_limit =
                (uint64_t)(share * (double)MIN(analysis->problem.host_limit, sequence.host_peak));
            sequence_free(&sequence);
            sequence = new_sequence(&analysis->problem);
        }
        module->blocks.items[BLOCK].remat_info.exhausted |= 1U << device;
        sequence_free(&sequence);
    }
    look_away(&s);
}

/* A bit for each device whose arena is too large; `used` gets one for each that has any. */
static uint32_t find_overfull(struct fitting *f, uint32_t *used)
{
    struct scheduler r = new_scheduler(&f->arrangement, f->machine);
    uint32_t over = *used = 0;
    schedule_block(&r, BLOCK, f->goal);
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++) {
        over |= (uint32_t)(r.blocks[BLOCK].memory.arenas[device] > limit_at(f, device)) << device;
        *used |= (uint32_t)(r.blocks[BLOCK].memory.arenas[device] > 0) << device;
    }
    scheduler_free(&r);
    return over;
}

/* Squeezing for one device fixes the order for all, so another may then be over. */
static bool squeeze_entry(struct fitting *f, uint32_t over)
{
    struct variant_draft draft = begin_draft(f);
    uint32_t used = 1, done = 0;
    bool fits = true;
    analyse_draft(f);
    while (fits && (over & ~done)) {
        uint32_t device = (uint32_t)__builtin_ctz(over & ~done);
        done |= 1U << device;
        fits = squeeze_block(f, device, limit_at(f, device));
        over = f->original->is_placed ? find_overfull(f, &used) : !fits;
    }
    settle_draft(f, &draft, over == 0);
    if (over == 0 || !f->seeks_least)
        return over == 0;
    for (uint32_t device = 0; device < GKP_MAX_DEVICES; device++)
        if (used >> device & 1)
            squeeze_fully(f, device);
    return find_overfull(f, &used) == 0;
}

uint32_t squeeze_entries(struct fitting *f, const uint32_t *over)
{
    struct variant_draft draft = begin_draft(f);
    struct excerpter from = new_excerpter(f);
    uint32_t failed = NONE;
    for (uint32_t entry = 0; failed == NONE && entry < f->arrangement.module->entry_count;
         entry++) {
        if (!over[entry])
            continue;
        struct excerpt x;
        begin_excerpt(&from, entry, &x);
        failed = squeeze_entry(f, over[entry]) || f->seeks_least ? NONE : entry;
        end_excerpt(&x);
    }
    excerpter_free(&from);
    analyse_draft(f);
    settle_draft(f, &draft, true);
    return failed;
}
