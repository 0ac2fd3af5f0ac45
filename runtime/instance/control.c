/* Executes an entry: gives each partition to the back end, and interprets the loops and branches
 * between partitions. */
#include "runtime/instance/control.h"

#include <string.h>

#include "runtime/device/ranges.h"
#include "runtime/instance/arguments.h"

uint64_t gk_significant_bits(gkrt_type type)
{
    if (gk_is_integral(type))
        return UINT64_MAX;
    return type == GKRT_C64    ? UINT64_C(0x7fffffff7fffffff)
           : type == GKRT_C128 ? INT64_MAX
                               : ~(UINT64_C(1) << (8 * gk_types[type].size - 1));
}

bool gk_condition_holds(const gkrt_instance *instance, const struct gkp_op *op, const void *element)
{
    const struct gkp_argument *test = gk_test_of(instance->plan, op);
    bool negated = instance->plan->controls.at[op->control].flags & GKP_CONTROL_NEGATED;
    uint64_t words[2] = {0};
    if (gk_count_of(instance, op) <= 0 || !test)
        return gk_count_of(instance, op) > 0;
    memcpy(words, element, gk_types[test->type].size);
    return (((words[0] | words[1]) & gk_significant_bits(test->type)) == 0) == negated;
}

static gkrt_status refuse_capture(const struct gk_run *run, const struct gkp_op *op)
{
    return GK_FAIL(GKRT_UNSUPPORTED, "%s needs the host during the run, so it cannot be captured",
                   gk_op_label(run->instance->plan, op).text);
}

/* Leaves `element` as it is where there is no test. */
static gkrt_status fetch_test(const struct gk_run *run, const struct gkp_op *op,
                              union gk_slot *element)
{
    gkrt_instance *instance = run->instance;
    const struct gkp_argument *test = gk_test_of(instance->plan, op);
    if (!test)
        return GKRT_OK;
    if (run->capturing)
        return refuse_capture(run, op);
    union gk_slot *landing = instance->mailbox ? &instance->mailbox->test : element;
    const void *address = instance->slots[op->arguments.first + GKP_TEST_ARGUMENT].address;
    instance->host_tests++;
    if (instance->plan->buffers.at[instance->plan->accesses.at[test->index].buffer].place >=
        GKP_ON_HOST) {
        GK_TRY(gk_finish_run(run, GKRT_OK));
        memcpy(element, address, gk_types[test->type].size);
        return GKRT_OK;
    }
    GK_TRY(gk_finish_run(
        run, instance->backend->copy(landing, address, gk_types[test->type].size, run->stream)));
    *element = *landing;
    return GKRT_OK;
}

static gkrt_status interpret(const struct gk_run *run, const struct gkp_op *op)
{
    gkrt_instance *instance = run->instance;
    const struct gkp_control *control = &instance->plan->controls.at[op->control];
    int64_t count = gk_count_of(instance, op);
    union gk_slot element = {0};
    if (op->tag != GKP_LOOP) {
        GK_TRY(count > 0 || op->tag == GKP_CHECK ? fetch_test(run, op, &element) : GKRT_OK);
        bool holds = gk_condition_holds(instance, op, &element);
        if (op->tag == GKP_CHECK && !holds && run->visit)
            GK_TRY(run->visit(run->context, op));
        if (op->tag == GKP_CHECK)
            return holds ? GKRT_OK : gk_fail_check(instance->plan, op, &element);
        return gk_execute_block(run, holds ? control->body : control->otherwise);
    }
    for (int64_t pass = 0; pass < count; pass++) {
        GK_TRY(fetch_test(run, op, &element));
        if (!gk_condition_holds(instance, op, &element))
            break;
        if (control->variable != GKP_NONE)
            gk_set_index(instance, control, pass);
        GK_TRY(gk_execute_block(run, control->body));
    }
    return GKRT_OK;
}

static gkrt_status execute_work(const struct gk_run *run, const struct gk_partition *partition)
{
    gkrt_instance *instance = run->instance;
    const struct gkp_op *op = &instance->plan->ops.at[partition->ops.first];
    bool must_look = instance->has_unseen_check && !partition->can_be_skipped;
    if (run->capturing) {
        while (partition->has_host_ops && gk_place_of(instance, op) != GKP_ON_HOST)
            op++;
        if (partition->is_host_driven || (partition->has_host_ops && instance->drives_host_ops))
            return refuse_capture(run, op);
        if (must_look)
            return GK_FAIL(GKRT_UNSUPPORTED,
                           "%s follows a check, and only the host can keep it from running, so it "
                           "cannot be captured",
                           gk_op_label(instance->plan, op).text);
    }
    if (must_look) {
        instance->host_tests++;
        GK_TRY(gk_finish_run(run, GKRT_OK));
    }
    if (run->visit)
        return run->visit(run->context, op);
    bool has_checks = partition->has_checks;
    GK_TRY(run->is_dry ? GKRT_OK : instance->backend->replayer->run(run, partition));
    instance->has_unseen_check |= has_checks;
    return GKRT_OK;
}

gkrt_status gk_execute_partition(const struct gk_run *run, const struct gk_partition *partition)
{
    const gkrt_instance *instance = run->instance;
    const struct gkp_op *op = &instance->plan->ops.at[partition->ops.first];
    if (!partition->is_host_driven || !gk_is_control(op->tag))
        return execute_work(run, partition);
    GK_RANGE_IF(instance->traced, gk_op_label(instance->plan, op).text);
    return interpret(run, op);
}

gkrt_status gk_execute_ops(const struct gk_run *run, uint32_t block, struct gkp_range ops)
{
    const gkrt_instance *instance = run->instance;
    bool takes_turns = run->job && instance->plan->owners[block] == GKP_NONE;
    for (uint32_t i = ops.first;;) {
        if (takes_turns)
            GK_TRY(gk_take_turns(run, block, i - instance->plan->blocks.at[block].ops.first));
        if (i == gk_end(ops))
            return GKRT_OK;
        struct gk_partition found = {block, {i, 1}, 1, .is_host_driven = true};
        const struct gk_partition *partition = &found;
        /* A capture or a cancellable job is a graph whatever the replay mode. */
        if (run->in_graph && instance->replay != GKRT_REPLAY_GRAPH)
            found = gk_find_partition(instance, true, block, i);
        else if (!run->visit)
            partition = &instance->partitions[instance->partition_of[i]];
        /* Executing it may repartition the block, so its end is read first. */
        i = gk_end(partition->ops);
        GK_TRY(gk_execute_partition(run, partition));
    }
}

gkrt_status gk_execute_block(const struct gk_run *run, uint32_t block)
{
    const gkrt_plan *plan = run->instance->plan;
    if (block == GKP_NONE)
        return GKRT_OK;
    GK_TRY(gk_enter_block(run, block));
    if (run->visit && plan->owners[block] != GKP_NONE)
        GK_TRY(run->visit(run->context, &plan->ops.at[plan->owners[block]]));
    return gk_execute_ops(run, block, plan->blocks.at[block].ops);
}

struct gk_run gk_plain_run(gkrt_instance *instance, void *stream)
{
    return (struct gk_run){instance, stream, .in_graph = instance->replay == GKRT_REPLAY_GRAPH};
}

gkrt_status gk_begin_run(const struct gk_run *run, struct gk_settings settings, uint32_t entry)
{
    gkrt_instance *instance = run->instance;
    if (settings.epoch != instance->applied.epoch)
        gk_take_settings(instance, settings);
    if (instance->sized_count > instance->most_sized && !run->capturing) {
        const struct gk_replayer *replayer = instance->backend->replayer;
        GK_TRY(replayer->forget_calls ? replayer->forget_calls(instance) : GKRT_OK);
        gk_release_sized_states(instance, false);
    }
    instance->has_unseen_check = false;
    bool reads_flag = instance->blocks[entry].has_control || instance->blocks[entry].is_cancellable;
    return instance->failure_flag && reads_flag && !run->visit && !run->is_dry && !run->is_admitted
               ? instance->backend->clear(instance->failure_flag, sizeof(uint32_t), run->stream)
               : GKRT_OK;
}

gkrt_status gk_walk_entry(gkrt_instance *instance, uint32_t entry, gk_visitor *visit, void *context)
{
    struct gk_run run = {instance, instance->stream->native, .visit = visit, .context = context};
    GK_TRY(gk_begin_run(&run, instance->settings, entry));
    return gk_execute_block(&run, entry);
}
