#include "compiler/schedule/scheduler.h"

#include <unistd.h>

#include "runtime/plan/plan.h"

enum { MOST_TIGHTENINGS = 2 };

struct search new_search(const struct arrangement *a)
{
    FILE *stream = a->diagnostics->stream;
    return (struct search){.effort = a->options->effort,
                           .terminal =
                               isatty(fileno(stream)) && !a->diagnostics->is_quiet ? stream : NULL};
}

static const struct cost_profile *profile_for(const struct arrangement *a,
                                              const struct machine *machine)
{
    return a->profile && a->profile->backend == machine->backend ? a->profile : NULL;
}

struct entry_tuning choices_for(const struct arrangement *a, const struct machine *machine,
                                size_t block)
{
    const struct cost_profile *profile = profile_for(a, machine);
    struct entry_tuning choices =
        profile ? profile->entries[a->module->blocks.items[block].entry] : (struct entry_tuning){0};
    if (a->options->dependent != DEPENDENT_AUTO)
        choices.dependent = a->options->dependent;
    return choices;
}

struct scheduler new_scheduler(const struct arrangement *a, const struct machine *machine)
{
    size_t count = a->module->blocks.count;
    return (struct scheduler){a,
                              machine,
                              new_search(a),
                              a->defaults ? a->defaults : evaluate_defaults(a->module),
                              NEW_ARRAY(struct block_problem, count),
                              .blocks = NEW_ARRAY(struct scheduled_block, count),
                              .scratch = NEW_ARRAY(uint32_t, a->module->buffers.count),
                              .has_places = a->variant->is_placed};
}

static void forget_block(struct scheduler *r, size_t block)
{
    schedule_free(&r->blocks[block].schedule);
    memory_plan_free(&r->blocks[block].memory);
    free(r->blocks[block].releases);
    free(r->blocks[block].priorities);
    free(r->blocks[block].cost);
    block_problem_free(&r->posed[block]);
    r->blocks[block] = (struct scheduled_block){0};
    r->posed[block] = (struct block_problem){0};
}

void scheduler_free(struct scheduler *r)
{
    for (size_t i = 0; i < r->a->module->blocks.count; i++)
        forget_block(r, i);
    free(r->blocks);
    free(r->posed);
    if (!r->a->defaults)
        free((void *)r->defaults);
    free(r->scratch);
}

/* How far a block's figures may be from the best, for its bodies' being so. */
struct doubt {
    uint64_t cost, memory;
};

static void size_frame(struct scheduler *r, const struct op *op, struct access *access)
{
    struct module *module = r->a->module;
    struct buffer *frame = &module->buffers.items[access->buffer];
    frame->size = 0;
    frame->alignment = 1;
    EACH_BODY(body, module, op) {
        const struct problem *p = &r->posed[*body].problem;
        frame->size = MAX(frame->size, r->blocks[*body].memory.arenas[frame->place]);
        for (uint32_t temp = 0; temp < p->temp_count; temp++)
            frame->alignment = MAX(frame->alignment, p->alignment[temp]);
    }
    frame->layout = access->layout =
        intern_layout(module->context, &(struct axis){frame->size, 1}, 1);
}

static struct estimate take_bodies(struct scheduler *r, const struct op *op, struct doubt *doubt)
{
    struct module *module = r->a->module;
    struct estimate longest = {0};
    uint64_t least_cost = 0, least_memory = 0, framed = 0;
    int side = 0;
    EACH_BODY(body, module, op) {
        const struct problem *p = &r->posed[*body].problem;
        const struct schedule *s = &r->blocks[*body].schedule;
        double passes = count_iterations(module, r->defaults, op, side++);
        struct estimate pass = {s->length, 0};
        for (uint32_t i = 0; p->device_time && i < p->op_count; i++)
            pass.device_time = MIN(pass.device_time + p->device_time[i], s->length);
        struct estimate all = estimate_iterations(r->machine, passes, pass);
        longest = all.alone > longest.alone ? all : longest;
        least_cost =
            MAX(least_cost,
                estimate_iterations(r->machine, passes, (struct estimate){s->cost_bound, 0}).alone);
        least_memory = MAX(least_memory, s->memory_bound);
    }
    for (uint32_t i = 1; i < own_accesses(op); i++) {
        size_frame(r, op, edit_access(module, op, i));
        framed += module->buffers.items[op_access(module, op, i)->buffer].size;
    }
    doubt->cost =
        MIN(doubt->cost + longest.alone - MIN(least_cost, longest.alone), GKP_MAX_PICOSECONDS);
    doubt->memory = MIN(doubt->memory + framed - least_memory, GKP_MAX_BYTES);
    return longest;
}

static bool pose(struct scheduler *r, size_t block, struct doubt *doubt)
{
    const struct arrangement *a = r->a;
    const struct block *source = &a->module->blocks.items[block];
    const struct cost_profile *profile = profile_for(a, r->machine);
    struct machine device = *r->machine;
    if (profile && profile->processors && device.processors)
        device.processors = profile->processors;
    struct entry_tuning choices = choices_for(a, &device, block);
    enum dependent_policy policy = device.backend == GKP_CUDA && device.dependent_launch > 0
                                       ? choices.dependent
                                       : DEPENDENT_OFF;
    if (choices.dependent_saving)
        device.dependent_launch = device.launch - MIN(choices.dependent_saving, device.launch);
    struct estimate *estimates = NEW_ARRAY(struct estimate, source->ops.count);
    for (size_t i = 0; i < source->ops.count; i++) {
        const struct op *op = &source->ops.items[i];
        uint64_t measured = profile && op->source != NONE
                                ? profile->costs[profile->calls.of[block][op->source]]
                                : NO_COST;
        estimates[i] = has_bodies(op)
                           ? take_bodies(r, op, doubt)
                           : estimate_op(&device, a->module, r->defaults, op, measured,
                                         may_launch_dependently(a->module, op, a->code, policy));
    }
    r->is_refused |=
        !build_problem(a->module, source, &a->variant->dependencies[block], estimates,
                       a->options->alignment, a->diagnostics, r->scratch, &r->posed[block]);
    free(estimates);
    if (r->has_places)
        add_places_to_problem(a->module, source, &r->posed[block]);
    return !r->is_refused;
}

/* Every copy of a ring must keep the alignment of any temporary. */
static uint32_t largest_alignment(const struct arrangement *a)
{
    uint32_t alignment = a->options->alignment;
    EACH(buffer, a->module->buffers)
        alignment = buffer->kind == KIND_TEMP ? MAX(alignment, buffer->alignment) : alignment;
    return alignment;
}

static bool choose_for_block(struct scheduler *r, size_t block, struct goal goal)
{
    struct scheduled_block *made = &r->blocks[block];
    struct block_problem *posed = &r->posed[block];
    struct memory_plan_request request = {&posed->problem, goal,
                                          .tuned = choices_for(r->a, r->machine, block).tuned};
    const struct block *source = &r->a->module->blocks.items[block];
    request.reserved_bytes = source->parent == NONE ? r->a->reserved_bytes : NULL;
    request.keeps_order = source->is_rematerialised;
    request.room = source->remat_info.room;
    request.may_reorder = r->is_final && source->parent == NONE;
    request.pinned_room = r->pinned_room;
    if (goal.in_flight > 1) {
        add_turns_to_problem(r->a->module, source, r->scratch, posed);
        request.shared = posed->in_turn;
        request.shared_count = posed->turn_count;
        r->ring_alignment = r->ring_alignment ? r->ring_alignment : largest_alignment(r->a);
        request.ring_alignment = r->ring_alignment;
    }
    if (r->has_places || goal.in_flight > 1 || source->is_rematerialised)
        return plan_memory(&request, &r->search, &made->schedule, made->cost, &made->memory);
    goal.objective = overlaps_runs(goal.objective) ? OBJECTIVE_LATENCY : goal.objective;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed is another block's */
    bool fits = choose_for_device(&posed->problem, &goal, request.tuned, &r->search,
                                  &made->schedule, made->cost);
    made->memory.arenas[0] = made->schedule.arena;
    return fits;
}

/* A body that cannot meet its goal still has the smallest schedule found. */
static bool schedule_once(struct scheduler *r, size_t block, struct goal goal,
                          struct goal for_bodies)
{
    const struct block *source = &r->a->module->blocks.items[block];
    struct scheduled_block *made = &r->blocks[block];
    const struct problem *p = &r->posed[block].problem;
    struct doubt doubt = {0};
    uint64_t inner_bound = 0;
    forget_block(r, block);
    for_bodies.in_flight = 1;
    EACH(op, source->ops)
        EACH_BODY(body, r->a->module, op) {
            schedule_block(r, *body, for_bodies);
            inner_bound = MAX(inner_bound, r->blocks[*body].schedule.memory_bound);
        }
    if (r->is_refused || !pose(r, block, &doubt))
        return false;
    *made = (struct scheduled_block){.alone = p->cost,
                                     .cost = NEW_ARRAY(uint64_t, p->op_count),
                                     .lead = p->op_count && source->parent == NONE ? r->machine->run
                                                                                   : 0,
                                     .for_gpu = r->machine->backend == GKP_CUDA,
                                     .temp_buffers = r->posed[block].temp_buffers,
                                     .temp_count = p->temp_count,
                                     .groups = p->engine};
    struct schedule *s = &made->schedule;
    bool fits = choose_for_block(r, block, goal);
    s->cost_bound -= MIN(s->cost_bound, doubt.cost);
    s->memory_bound = MAX(s->memory_bound - MIN(s->memory_bound, doubt.memory), inner_bound);
    if (source->is_rematerialised) {
        s->cost_bound = MIN(source->remat_info.cost_bound, s->length);
        s->memory_bound = MAX(source->remat_info.memory_bound, inner_bound);
    }
    return fits;
}

/* If it does not fit, its bodies give up what is lacking, and then all that they can. Deep in a
 * nest the first is left out, or the tries would double with each level. */
bool schedule_block(struct scheduler *r, size_t block, struct goal goal)
{
    if (r->a->module->blocks.items[block].is_rematerialised)
        return schedule_once(r, block, goal, least_goal(goal));
    if (schedule_once(r, block, goal, goal))
        return true;
    uint64_t largest = 0, lacking = r->blocks[block].schedule.arena - goal.memory_limit;
    EACH(op, r->a->module->blocks.items[block].ops)
        EACH_BODY(body, r->a->module, op)
            largest = MAX(largest, r->blocks[*body].schedule.arena);
    if (r->is_refused || largest == 0 || goal.objective == OBJECTIVE_MEMORY)
        return false;
    struct goal tighter = goal;
    tighter.memory_limit = largest - lacking;
    bool fits = ++r->tightenings <= MOST_TIGHTENINGS && lacking < largest &&
                schedule_once(r, block, goal, tighter);
    r->tightenings--;
    return fits || schedule_once(r, block, goal, least_goal(goal));
}

bool pose_plainly(struct scheduler *r, size_t block)
{
    return pose(r, block, &(struct doubt){0});
}
