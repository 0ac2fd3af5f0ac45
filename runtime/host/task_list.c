/* Builds a partition's task list when an instance is made, so that a run looks nothing up. */
#include "runtime/host/task_list.h"

#include "runtime/plan/move.h"
#include "runtime/plan/shapes.h"

/* A copy or a fill is called like a kernel, with this in place of its arguments. */
struct gk_bound_move {
    void *to, *from; /* the slots, which bindings and scalars change */
    bool is_copy;
    struct gk_move move;
};

static void call_move(gk_host_function *function, void **arguments)
{
    (void)function;
    const struct gk_bound_move *bound = (void *)arguments;
    gk_move_on_host(&bound->move, *(void **)bound->to,
                    bound->is_copy ? *(void **)bound->from : bound->from);
}

static bool is_move(const struct gkp_op *op)
{
    return op->tag == GKP_COPY || op->tag == GKP_FILL;
}

/* `room` is used only by a move. */
static struct gk_step bind_step(const gkrt_instance *instance, const struct gkp_op *op,
                                void **arguments, struct gk_bound_move *room)
{
    const struct gk_host_kernel *kernels = gk_module_of(instance, op)->code;
    /* A step with no caller goes through gk_call_op. A function has none. */
    if (op->tag == GKP_KERNEL && gk_passings_of(instance->plan, op->kernel).count == 0)
        return (struct gk_step){kernels[op->kernel], arguments};
    if (!is_move(op))
        return (struct gk_step){.arguments = arguments};
    room->to = arguments[0];
    room->from = arguments[1];
    room->is_copy = op->tag == GKP_COPY;
    gk_describe_op_move(instance->plan, op, instance->values, &room->move);
    return (struct gk_step){{.caller = call_move}, &room->to};
}

gkrt_status gk_call_op(const gkrt_instance *instance, const struct gkp_op *op, void **arguments)
{
    if (op->tag == GKP_CHECK) {
        const void *element = *(void **)arguments[GKP_TEST_ARGUMENT];
        return gk_condition_holds(instance, op, element)
                   ? GKRT_OK
                   : gk_fail_check(instance->plan, op, element);
    }
    void *passed[GKP_MAX_PREPARED_PARAMETERS];
    if (gk_passings_of(instance->plan, op->kernel).count > 0) {
        gk_pass_on_host(instance->plan, op, arguments, passed);
        arguments = passed;
    }
    if (gk_calls_function(instance->plan, op))
        return GK_EXPLAIN(gk_run_function(instance, op, arguments, NULL), "%s",
                          gk_op_label(instance->plan, op).text);
    struct gk_bound_move room;
    struct gk_step step = bind_step(instance, op, arguments, &room);
    if (op->tag == GKP_KERNEL)
        step.kernel = ((const struct gk_host_kernel *)gk_module_of(instance, op)->code)[op->kernel];
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): loading found a caller for it */
    step.kernel.caller(step.kernel.function, step.arguments);
    return GKRT_OK;
}

/* Positions follow the order of issue, so a wait's op is also a position. */
static void order_by_waits(const gkrt_plan *plan, const struct gk_partition *partition,
                           struct gk_task_list *list)
{
    const struct gkp_op *ops = plan->ops.at + partition->ops.first;
    for (uint32_t i = 0, used = 0; i < list->length; i++) {
        list->links[i] = (struct gk_link){.op = partition->ops.first + i, .conditions = {used, 0}};
        for (uint32_t w = ops[i].waits.first; w < gk_end(ops[i].waits); w++) {
            uint32_t awaited = gk_awaited_in(plan, partition, w);
            if (awaited == GKP_NONE)
                continue;
            list->conditions[used++] = (struct gk_condition){ops[awaited].stream, awaited + 1};
            list->links[i].conditions.count++;
            list->links[awaited].awaited = true;
        }
    }
}

/* From the partition's lowest stage to its highest. */
static struct gkp_range find_stages(const gkrt_plan *plan, struct gkp_range ops)
{
    uint32_t lowest = UINT32_MAX, highest = 0;
    GK_EACH_OP(op, plan, ops) {
        lowest = op->stage < lowest ? op->stage : lowest;
        highest = op->stage > highest ? op->stage : highest;
    }
    return (struct gkp_range){lowest, highest + 1 - lowest};
}

/* A counting sort. Condition i is that all ops of the partition's first i stages have finished. */
static void order_by_stages(const gkrt_plan *plan, uint32_t first, struct gkp_range range,
                            uint32_t counter, struct gk_task_list *list)
{
    const struct gkp_op *ops = plan->ops.at + first;
    struct gk_condition *stages = list->conditions;
    for (uint32_t i = 0; i < list->length; i++)
        stages[ops[i].stage - range.first].level++;
    for (uint32_t i = 0, total = 0; i < range.count; i++) {
        total += stages[i].level;
        stages[i] = (struct gk_condition){counter, total};
    }
    for (uint32_t i = list->length; i-- > 0;) {
        uint32_t stage = ops[i].stage - range.first;
        list->links[--stages[stage].level] =
            (struct gk_link){.op = first + i, .conditions = {stage, 1}, .awaited = true};
    }
}

static void link_steps(gkrt_instance *instance, struct gk_task_list *list,
                       struct gk_bound_move *room)
{
    for (uint32_t chain = 0; chain < instance->target->streams.count; chain++)
        list->starts[chain] = list->length;
    for (uint32_t i = list->length; i-- > 0;) {
        const struct gkp_op *op = &instance->plan->ops.at[list->links[i].op];
        list->steps[i] = bind_step(instance, op, gk_op_arguments(instance, op), room);
        room += is_move(op);
        if (gk_is_varying_move(instance->plan, op))
            list->steps[i].kernel.caller = NULL;
        bool is_divisible = op->tag == GKP_KERNEL && (op->flags & GKP_OP_DIVISIBLE);
        instance->has_divisible_ops |= is_divisible;
        list->has_slow_steps |= !list->steps[i].kernel.caller || is_divisible;
        list->used_chains += list->starts[op->stream] == list->length;
        list->links[i].next = list->starts[op->stream];
        list->starts[op->stream] = i;
    }
}

gkrt_status gk_build_task_list(gkrt_instance *instance, const struct gk_partition *partition,
                               struct gk_task_list *list)
{
    const gkrt_plan *plan = instance->plan;
    struct gkp_range ops = partition->ops, stages = find_stages(plan, ops);
    uint32_t chains = instance->target->streams.count, moves = 0;
    bool staged = instance->replay == GKRT_REPLAY_STAGES;
    for (uint32_t i = ops.first; i < gk_end(ops); i++) {
        list->condition_count += staged ? 1 : plan->ops.at[i].waits.count;
        moves += is_move(&plan->ops.at[i]);
    }
    list->length = ops.count;
    struct gk_bound_move *room;
    GK_TRY_NEW(&instance->heap, list->steps, ops.count);
    GK_TRY_NEW(&instance->heap, list->links, ops.count);
    GK_TRY_NEW(&instance->heap, list->starts, chains);
    GK_TRY_NEW(&instance->heap, list->conditions, staged ? stages.count : list->condition_count);
    GK_TRY_NEW(&instance->heap, room, moves);
    if (staged)
        order_by_stages(plan, ops.first, stages, chains, list);
    else
        order_by_waits(plan, partition, list);
    link_steps(instance, list, room);
    return GKRT_OK;
}
