/* Checks and applies settings through an entry's nested blocks. What depends on scalars alone is
 * checked before the run, and what depends on an index when its block is entered. */
#include "runtime/instance/arguments.h"
#include "runtime/instance/control.h"

/* Whether the op's count allows its body (side 0) or its `else` block (side 1) to run. The
 * indices of loops may be unknown. */
static bool may_enter(const gkrt_plan *plan, struct valuation v, bool is_unknown,
                      const struct gkp_op *op, int side)
{
    uint32_t expression = plan->arguments.at[op->arguments.first + GKP_COUNT_ARGUMENT].index;
    struct gk_number count = v.values[expression];
    if (is_unknown && plan->innermost[expression] != GKP_NONE)
        return true;
    bool is_positive = count.kind != GK_FAULT && gk_as_real(count) > 0;
    return side ? !is_positive || gk_test_of(plan, op) : is_positive;
}

static gkrt_status check_block(const gkrt_instance *instance, struct valuation v, uint32_t block)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_block_state *state = &instance->blocks[block];
    GK_TRY(gk_check_requirements(instance, block));
    for (uint32_t i = 0; i < state->varying.count; i++)
        if (!instance->calls[state->varying.ops[i]].is_like_another)
            GK_TRY(gk_check_op(instance, v, &plan->ops.at[state->varying.ops[i]], GKRT_BAD_ARGUMENT,
                               GKRT_BAD_ARGUMENT));
    for (uint32_t i = 0; i < state->owners.count; i++) {
        const struct gkp_op *op = &plan->ops.at[state->owners.ops[i]];
        for (int side = 0; side < 2; side++)
            if (gk_body_of(plan, op, side) != GKP_NONE && may_enter(plan, v, true, op, side))
                GK_TRY(check_block(instance, v, gk_body_of(plan, op, side)));
    }
    return GKRT_OK;
}

gkrt_status gk_check_settings(gkrt_instance *instance, uint32_t entry)
{
    struct gk_block_state *state = &instance->blocks[entry];
    if (state->checked_epoch == instance->settings.epoch)
        return GKRT_OK;
    GK_TRY(gk_check_bound(instance, entry));
    if (state->varying.count > 0 || state->owners.count > 0 || state->requirements.count > 0) {
        uint64_t hash = gk_hash_scalars(instance, instance->settings.tensors, UINT64_MAX) + entry,
                 none = 0,
                 *known = instance->valid_scalars
                              ? &instance->valid_scalars[hash % GK_VALID_SCALARS]
                              : &none;
        if (*known != hash) {
            GK_USE_DEFAULT_FLOAT_MODE();
            GK_TRY(check_block(instance, gk_evaluate_settings(instance), entry));
        }
        *known = hash;
    }
    for (size_t i = 0; instance->plan->length_ends && i < instance->plan->tensors.count; i++)
        if (instance->plan->tensors.at[i].kind != GKRT_KIND_SCALAR &&
            gk_varies(instance->plan, instance->homes[i]) && gk_entry_uses(instance, entry, i))
            GK_TRY(gk_check_size(instance, i));
    state->checked_epoch = instance->settings.epoch;
    return GKRT_OK;
}

static void report_changes(gkrt_instance *instance, struct gk_op_list *changed)
{
    if (instance->backend->replayer->patch)
        instance->backend->replayer->patch(instance, *changed);
    instance->patched_ops += changed->count;
    while (changed->count > 0)
        instance->is_changed[changed->ops[--changed->count]] = false;
}

/* An idle block is part of a graph that is launched, but will not run itself. */
static gkrt_status enter(const struct gk_run *run, uint32_t block, bool is_idle)
{
    gkrt_instance *instance = run->instance;
    const gkrt_plan *plan = instance->plan;
    struct gk_block_state *state = &instance->blocks[block];
    bool defers = run->in_graph && !run->capturing,
         is_new = state->bound_epoch != instance->scalar_epoch,
         is_new_to_all = !defers && state->deferred_epoch != instance->scalar_epoch;
    for (uint32_t i = 0; (is_new || is_new_to_all) && i < state->varying.count; i++)
        if (instance->calls[state->varying.ops[i]].is_deferred ? is_new_to_all : is_new)
            gk_rebind_op(instance, block, state->varying.ops[i], is_idle);
    state->bound_epoch = instance->scalar_epoch;
    state->deferred_epoch = defers ? state->deferred_epoch : instance->scalar_epoch;
    state->is_idle = is_idle;
    for (uint32_t i = 0; i < state->indexed.count; i++) {
        if (gk_is_indexed_on_device(instance, run->in_graph, state->indexed.ops[i]))
            continue;
        if (!is_idle)
            GK_TRY(gk_check_op(instance, gk_applied(instance), &plan->ops.at[state->indexed.ops[i]],
                               GKRT_RUN_FAILED, GKRT_RUN_FAILED));
        gk_rebind_op(instance, block, state->indexed.ops[i], is_idle);
    }
    if (state->changed.count > 0)
        report_changes(instance, &state->changed);
    for (uint32_t i = 0; i < state->owners.count; i++) {
        const struct gkp_op *op = &plan->ops.at[state->owners.ops[i]];
        bool is_unknown = gk_is_indexed_on_device(instance, run->in_graph, state->owners.ops[i]);
        for (int side = 0; side < 2 && !gk_is_host_driven(instance, run->in_graph, op); side++)
            if (gk_body_of(plan, op, side) != GKP_NONE)
                GK_TRY(
                    enter(run, gk_body_of(plan, op, side),
                          is_idle || !may_enter(plan, gk_applied(instance), is_unknown, op, side)));
    }
    return GKRT_OK;
}

gkrt_status gk_enter_block(const struct gk_run *run, uint32_t block)
{
    return enter(run, block, false);
}
