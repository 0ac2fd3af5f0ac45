#include "compiler/schedule/scheduler.h"

#include <unistd.h>

#include "runtime/plan/plan.h"

enum { MOST_TIGHTENINGS = 2 };

struct search new_search(const struct schedule_request *request)
{
    const struct diagnostics *d = request->diagnostics;
    return (struct search){.effort = request->effort,
                           .terminal =
                               isatty(fileno(d->stream)) && !d->is_quiet ? d->stream : NULL};
}

struct entry_tuning tuning_of(const struct scheduler *s, size_t block)
{
    const struct cost_profile *profile = s->request.profile;
    struct entry_tuning tuning =
        profile ? profile->entries[s->module->blocks.items[block].entry] : (struct entry_tuning){0};
    if (s->request.dependent != DEPENDENT_AUTO)
        tuning.dependent = s->request.dependent;
    return tuning;
}

struct scheduler new_scheduler(const struct module *module, const struct schedule_request *request)
{
    return (struct scheduler){module,
                              *request,
                              new_search(request),
                              NEW_ARRAY(struct scheduled_block, module->blocks.count),
                              module->blocks.count,
                              NEW_ARRAY(struct frame_size, module->buffers.count),
                              .scratch = NEW_ARRAY(uint32_t, module->buffers.count)};
}

void forget_solution(struct scheduled_block *block)
{
    schedule_free(&block->schedule);
    memory_plan_free(&block->memory);
    free(block->releases);
    free(block->priorities);
    free(block->cost);
    free(block->merges.items);
}

static void forget_block(struct scheduled_block *block)
{
    forget_solution(block);
    problem_free(&block->input.problem);
    free(block->input.temp_buffers);
    *block = (struct scheduled_block){0};
}

void scheduler_free(struct scheduler *s)
{
    for (size_t i = 0; i < s->block_count; i++)
        forget_block(&s->blocks[i]);
    free(s->blocks);
    free(s->frames);
    free(s->scratch);
    *s = (struct scheduler){0};
}

void drop_search_data(struct scheduler *s)
{
    for (struct scheduled_block *b = s->blocks; b < s->blocks + s->block_count; b++) {
        struct problem *p = &b->input.problem;
        struct problem kept = {p->op_count, .cost = p->cost, .engine = p->engine,
                               .temp_count = p->temp_count};
        p->cost = NULL;
        p->engine = NULL;
        problem_free(p);
        *p = kept;
        free(b->schedule.clocks);
        free(b->schedule.position);
        b->schedule.clocks = b->schedule.position = NULL;
    }
    free(s->scratch);
    s->scratch = NULL;
}

/* A block's bounds assume that its bodies are as scheduled. This is how much better those might be.
 */
struct slack {
    uint64_t cost, memory;
};

static uint64_t size_frame(struct scheduler *s, const struct op *op, uint32_t buffer)
{
    struct frame_size frame = {.alignment = 1};
    EACH_BODY(body, s->module, op) {
        const struct problem *p = &s->blocks[*body].input.problem;
        frame.size =
            MAX(frame.size, s->blocks[*body].memory.arenas[s->module->buffers.items[buffer].place]);
        for (uint32_t temp = 0; temp < p->temp_count; temp++)
            frame.alignment = MAX(frame.alignment, p->alignment[temp]);
    }
    frame.layout = intern_layout(s->module->context, &(struct axis){frame.size, 1}, 1);
    s->frames[buffer] = frame;
    return frame.size;
}

static struct estimate estimate_bodies(struct scheduler *s, const struct op *op,
                                       struct slack *slack)
{
    const struct module *module = s->module;
    struct estimate longest = {0};
    uint64_t least_cost = 0, least_memory = 0, framed = 0;
    int side = 0;
    EACH_BODY(body, module, op) {
        const struct problem *p = &s->blocks[*body].input.problem;
        const struct schedule *schedule = &s->blocks[*body].schedule;
        double iterations = count_iterations(module, s->request.defaults, op, side++);
        struct estimate one = {.alone = schedule->length};
        for (uint32_t i = 0; p->device_time && i < p->op_count; i++)
            one.device_time = MIN(one.device_time + p->device_time[i], schedule->length);
        struct estimate all = estimate_iterations(s->request.machine, iterations, one);
        longest = all.alone > longest.alone ? all : longest;
        least_cost =
            MAX(least_cost, estimate_iterations(s->request.machine, iterations,
                                                (struct estimate){.alone = schedule->cost_bound})
                                .alone);
        least_memory = MAX(least_memory, schedule->memory_bound);
    }
    for (uint32_t i = 1; i < own_accesses(op); i++)
        framed += size_frame(s, op, op_access(module, op, i)->buffer);
    slack->cost =
        MIN(slack->cost + longest.alone - MIN(least_cost, longest.alone), GKP_MAX_PICOSECONDS);
    slack->memory = MIN(slack->memory + framed - least_memory, GKP_MAX_BYTES);
    return longest;
}

/* The machine, as the profile has found it to be. */
static struct machine tuned_machine(const struct scheduler *s, size_t block)
{
    const struct cost_profile *profile = s->request.profile;
    struct machine device = *s->request.machine;
    uint64_t saving = tuning_of(s, block).dependent_saving;
    if (profile && profile->processors && device.processors)
        device.processors = profile->processors;
    if (saving)
        device.dependent_launch = device.launch - MIN(saving, device.launch);
    return device;
}

const char *why_never_merged(const struct scheduler *s, size_t block, struct goal goal)
{
    if (!s->request.merges || goal.streams == 1)
        return s->request.merges ? "the plan has one stream" : "--no-merge was given";
    if (s->request.machine->backend != GKP_CUDA || s->request.machine->processors == 0)
        return "the machine has no multiprocessors";
    if (s->module->blocks.items[block].is_rematerialised)
        return "its ops were put in order to meet a memory limit";
    return tuning_of(s, block).avoids_merging ? "the profile has found that to be faster" : NULL;
}

/* It fills `needs`, by op, unless that is NULL. */
static bool estimate_and_build(struct scheduler *s, size_t block, struct slack *slack,
                               struct launch_needs *needs)
{
    const struct schedule_request *request = &s->request;
    const struct block *source = &s->module->blocks.items[block];
    const struct cost_profile *profile = request->profile;
    struct machine device = tuned_machine(s, block);
    enum dependent_policy policy =
        device.backend == GKP_CUDA && request->machine->dependent_launch > 0
            ? tuning_of(s, block).dependent
            : DEPENDENT_OFF;
    struct estimate *estimates = NEW_ARRAY(struct estimate, source->ops.count);
    for (size_t i = 0; i < source->ops.count; i++) {
        const struct op *op = &source->ops.items[i];
        uint64_t measured =
            profile && op->profile_row ? profile->costs[op->profile_row - 1] : NO_COST;
        estimates[i] =
            has_bodies(op)
                ? estimate_bodies(s, op, slack)
                : estimate_op(&device, s->module, s->request.defaults, op, measured,
                              may_launch_dependently(s->module, op, request->code, policy));
        if (needs)
            needs[i] = needs_of_op(s->module, request->code, &device, request->defaults, op,
                                   estimates[i], policy);
    }
    struct block_problem *input = &s->blocks[block].input;
    s->has_failed |=
        !build_problem(&(struct problem_source){s->module, (uint32_t)block, estimates, s->frames,
                                                request->alignment, s->scratch},
                       request->diagnostics, input);
    free(estimates);
    return !s->has_failed;
}

/* Every copy of a ring must keep the alignment of any temporary. */
static uint32_t largest_alignment(const struct scheduler *s)
{
    uint32_t alignment = s->request.alignment;
    EACH(buffer, s->module->buffers)
        alignment = buffer->kind == KIND_TEMP ? MAX(alignment, buffer->alignment) : alignment;
    return alignment;
}

bool solve_problem(struct scheduler *s, size_t block, const struct contraction *contraction,
                   struct goal goal, struct scheduled_block *made)
{
    const struct problem *p = contraction ? &contraction->problem : &made->input.problem;
    struct memory_plan_request request = {p, goal, .tuned = tuning_of(s, block).tuned};
    const struct block *source = &s->module->blocks.items[block];
    request.reserved_bytes = source->parent == NONE ? s->request.reserved_bytes : NULL;
    request.keeps_order = source->is_rematerialised;
    request.room = source->remat_info.room;
    request.may_reorder = s->request.may_reorder && source->parent == NONE;
    request.pinned_room = s->request.pinned_room;
    if (goal.in_flight > 1) {
        struct csr shared = find_shared(s->module, source, s->scratch, &request.shared_count);
        request.shared =
            contraction ? contract_rows(contraction, shared, request.shared_count) : shared;
        if (contraction)
            csr_free(&shared);
        s->ring_alignment = s->ring_alignment ? s->ring_alignment : largest_alignment(s);
        request.ring_alignment = s->ring_alignment;
    }
    if (is_placed(s->module) || goal.in_flight > 1 || source->is_rematerialised) {
        bool fits = plan_memory(&request, &s->search, &made->schedule, made->cost, &made->memory);
        csr_free(&request.shared);
        return fits;
    }
    goal.objective = overlaps_runs(goal.objective) ? OBJECTIVE_LATENCY : goal.objective;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed is another block's */
    bool fits = choose_for_device(p, &goal, request.tuned, &s->search, &made->schedule, made->cost);
    made->memory.arenas[0] = made->schedule.arena;
    return fits;
}

static bool schedule_once(struct scheduler *s, size_t block, struct goal goal,
                          struct goal for_bodies)
{
    const struct block *source = &s->module->blocks.items[block];
    struct scheduled_block *made = &s->blocks[block];
    struct slack slack = {0};
    uint64_t inner_bound = 0;
    forget_block(made);
    for_bodies.in_flight = 1;
    EACH(op, source->ops)
        EACH_BODY(body, s->module, op) {
            schedule_block(s, *body, for_bodies);
            inner_bound = MAX(inner_bound, s->blocks[*body].schedule.memory_bound);
        }
    struct launch_needs *needs =
        why_never_merged(s, block, goal) ? NULL : NEW_ARRAY(struct launch_needs, source->ops.count);
    if (s->has_failed || !estimate_and_build(s, block, &slack, needs)) {
        free(needs);
        return false;
    }
    made->cost = NEW_ARRAY(uint64_t, made->input.problem.op_count);
    struct schedule *schedule = &made->schedule;
    struct machine device = tuned_machine(s, block);
    made->fits = solve_problem(s, block, NULL, goal, made);
    if (needs && made->fits && made->input.problem.device_time)
        merge_launches(s, block, goal, needs, &device);
    free(needs);
    schedule->cost_bound -= MIN(schedule->cost_bound, slack.cost);
    schedule->memory_bound =
        MAX(schedule->memory_bound - MIN(schedule->memory_bound, slack.memory), inner_bound);
    if (source->is_rematerialised) {
        schedule->cost_bound = MIN(source->remat_info.cost_bound, schedule->length);
        schedule->memory_bound = MAX(source->remat_info.memory_bound, inner_bound);
    }
    return made->fits;
}

/* If the block does not fit, it is tried again with its bodies limited to make up the difference,
 * and then with them as small as they can be. The second try is left out deep in a nest of loops,
 * where the number of tries would otherwise double with each level. */
bool schedule_block(struct scheduler *s, size_t block, struct goal goal)
{
    if (s->module->blocks.items[block].is_rematerialised)
        return schedule_once(s, block, goal, least_memory_goal(goal));
    if (schedule_once(s, block, goal, goal))
        return true;
    uint64_t largest = 0, lacking = s->blocks[block].schedule.arena - goal.memory_limit;
    EACH(op, s->module->blocks.items[block].ops)
        EACH_BODY(body, s->module, op)
            largest = MAX(largest, s->blocks[*body].schedule.arena);
    if (s->has_failed || largest == 0 || goal.objective == OBJECTIVE_MEMORY)
        return false;
    struct goal tighter = goal;
    tighter.memory_limit = largest - lacking;
    bool fits = ++s->tightenings <= MOST_TIGHTENINGS && lacking < largest &&
                schedule_once(s, block, goal, tighter);
    s->tightenings--;
    return fits || schedule_once(s, block, goal, least_memory_goal(goal));
}

bool build_block_problem(struct scheduler *s, size_t block)
{
    return estimate_and_build(s, block, &(struct slack){0}, NULL);
}

static void speed_up_entry(struct scheduler *s, struct scheduled_block *entry,
                           const struct goal *goal)
{
    const struct problem *p = &entry->input.problem;
    struct schedule *kept = &entry->schedule, other;
    uint64_t *cost = NEW_ARRAY(uint64_t, p->op_count);
    bool is_faster =
        choose_for_device(p, goal, (struct tuned_parameters){0}, &s->search, &other, cost) &&
        other.length < kept->length;
    other.cost_bound = kept->cost_bound;
    other.memory_bound = kept->memory_bound;
    schedule_free(is_faster ? kept : &other);
    free(is_faster ? entry->cost : cost);
    if (is_faster) {
        *kept = other;
        entry->cost = cost;
        entry->merges.count = 0;
        entry->memory.arenas[0] = other.arena;
    }
}

void use_spare_memory(struct scheduler *s)
{
    struct goal goal = s->request.goal;
    if (goal.objective == OBJECTIVE_LATENCY || overlaps_runs(goal.objective) ||
        is_placed(s->module) || has_rematerialised_blocks(s->module))
        return;
    struct scheduled_block *end = s->blocks + s->module->entry_count;
    goal = (struct goal){OBJECTIVE_LATENCY, goal.streams, .memory_limit = 0};
    for (const struct scheduled_block *entry = s->blocks; entry < end; entry++)
        goal.memory_limit = MAX(goal.memory_limit, entry->schedule.arena);
    for (struct scheduled_block *entry = s->blocks; entry < end; entry++)
        if (entry->schedule.arena < goal.memory_limit &&
            entry->schedule.length > entry->schedule.cost_bound)
            speed_up_entry(s, entry, &goal);
}
