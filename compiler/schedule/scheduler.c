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

static void forget_block(struct scheduled_block *block)
{
    schedule_free(&block->schedule);
    memory_plan_free(&block->memory);
    free(block->releases);
    free(block->priorities);
    free(block->cost);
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
        struct estimate one = {schedule->length, 0};
        for (uint32_t i = 0; p->device_time && i < p->op_count; i++)
            one.device_time = MIN(one.device_time + p->device_time[i], schedule->length);
        struct estimate all = estimate_iterations(s->request.machine, iterations, one);
        longest = all.alone > longest.alone ? all : longest;
        least_cost = MAX(least_cost, estimate_iterations(s->request.machine, iterations,
                                                         (struct estimate){schedule->cost_bound, 0})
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

static bool estimate_and_build(struct scheduler *s, size_t block, struct slack *slack)
{
    const struct schedule_request *request = &s->request;
    const struct block *source = &s->module->blocks.items[block];
    const struct cost_profile *profile = request->profile;
    struct machine device = *request->machine;
    if (profile && profile->processors && device.processors)
        device.processors = profile->processors;
    struct entry_tuning tuning = tuning_of(s, block);
    enum dependent_policy policy = device.backend == GKP_CUDA && device.dependent_launch > 0
                                       ? tuning.dependent
                                       : DEPENDENT_OFF;
    if (tuning.dependent_saving)
        device.dependent_launch = device.launch - MIN(tuning.dependent_saving, device.launch);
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

static bool solve_block(struct scheduler *s, size_t block, struct goal goal)
{
    struct scheduled_block *made = &s->blocks[block];
    struct block_problem *input = &s->blocks[block].input;
    struct memory_plan_request request = {&input->problem, goal,
                                          .tuned = tuning_of(s, block).tuned};
    const struct block *source = &s->module->blocks.items[block];
    request.reserved_bytes = source->parent == NONE ? s->request.reserved_bytes : NULL;
    request.keeps_order = source->is_rematerialised;
    request.room = source->remat_info.room;
    request.may_reorder = s->request.may_reorder && source->parent == NONE;
    request.pinned_room = s->request.pinned_room;
    if (goal.in_flight > 1) {
        request.shared = find_shared(s->module, source, s->scratch, &request.shared_count);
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
    bool fits = choose_for_device(&input->problem, &goal, request.tuned, &s->search,
                                  &made->schedule, made->cost);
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
    if (s->has_failed || !estimate_and_build(s, block, &slack))
        return false;
    made->cost = NEW_ARRAY(uint64_t, made->input.problem.op_count);
    struct schedule *schedule = &made->schedule;
    made->fits = solve_block(s, block, goal);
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
    return estimate_and_build(s, block, &(struct slack){0});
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
