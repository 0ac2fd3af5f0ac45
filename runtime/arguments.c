/* Turns the plan's arguments into the bytes that kernels receive. Most are fixed when the
 * instance is made; those that depend on scalars are evaluated again when one has changed. */
#include <stdlib.h>
#include <string.h>

#include "runtime/instance.h"

const char *gk_launch_fault(const int64_t fields[GKP_LAUNCH_FIELDS])
{
    const int64_t *grid = fields + GKP_GRID, *block = fields + GKP_BLOCK;
    if (grid[0] < 0 || grid[1] < 0 || grid[2] < 0)
        return "a grid cannot be negative";
    if (grid[0] > INT32_MAX || grid[1] > 65535 || grid[2] > 65535)
        return "a grid is at most 2147483647 x 65535 x 65535 blocks";
    if (block[0] < 1 || block[1] < 1 || block[2] < 1)
        return "a block needs at least one thread on each axis";
    if (block[0] > 1024 || block[1] > 1024 || block[2] > 64 ||
        block[0] * block[1] * block[2] > 1024)
        return "a block is at most 1024 threads, and at most 64 on its third axis";
    if (fields[GKP_SHARED] < 0 || fields[GKP_SHARED] > INT32_MAX)
        return "the size of shared memory is out of range";
    return NULL;
}

static void evaluate_expressions(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    for (size_t i = 0; i < plan->expressions.count; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        struct gk_number operands[3];
        for (int k = 0; k < gk_operand_count(e->operation); k++)
            operands[k] = instance->values[e->operands[k]];
        instance->values[i] =
            e->operation == GKP_SCALAR
                ? gk_load_number(plan->tensors.at[e->bits].type, instance->scalars[e->bits].bytes)
                : gk_apply(e->operation, operands, e->bits);
    }
}

static const char *bind_argument(gkrt_instance *instance, uint32_t index)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_argument *argument = &plan->arguments.at[index];
    union gk_slot *slot = &instance->slots[index];
    instance->slot_addresses[index] = slot;
    if (argument->is_tensor) {
        const struct gkp_access *access = &plan->accesses.at[argument->index];
        char *base = access->buffer == GKP_NONE ? NULL : instance->buffer_addresses[access->buffer];
        slot->address = base ? base + access->offset * gk_types[argument->type].size : NULL;
        return NULL;
    }
    /* A scalar passed as it is keeps its bits, also those that arithmetic could not hold. */
    const struct gkp_expression *e = &plan->expressions.at[argument->index];
    if (e->operation == GKP_SCALAR && plan->tensors.at[e->bits].type == argument->type) {
        *slot = instance->scalars[e->bits];
        return NULL;
    }
    return gk_store_number(instance->values[argument->index], argument->type, slot->bytes);
}

static const char *bind_launch(gkrt_instance *instance, uint32_t launch)
{
    int64_t fields[GKP_LAUNCH_FIELDS];
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        struct gk_number value = instance->values[instance->plan->launches.at[launch].fields[i]];
        const char *fault = gk_store_number(value, GKRT_I64, &fields[i]);
        if (fault)
            return fault;
    }
    const char *fault = gk_launch_fault(fields);
    for (int i = 0; !fault && i < GKP_LAUNCH_FIELDS; i++)
        instance->dimensions[launch].fields[i] = (uint32_t)fields[i];
    return fault;
}

/* Binds all that it can, and reports the first fault. */
static gkrt_status bind_op(gkrt_instance *instance, const struct gkp_op *op, gkrt_status failure)
{
    const gkrt_plan *plan = instance->plan;
    const char *fault = NULL, *what = "its launch";
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const char *found = bind_argument(instance, op->arguments.first + i);
        if (found && !fault) {
            fault = found;
            what = "its value";
            if (op->tag == GKP_KERNEL) {
                uint32_t first = plan->kernels.at[op->kernel].parameters.first;
                what = gk_string(plan, plan->parameters.at[first + i].name);
            }
        }
    }
    if (!fault && op->launch != GKP_NONE)
        fault = bind_launch(instance, op->launch);
    if (fault)
        return GK_FAIL(failure, "%s: %s: %s", gk_op_label(plan, op).text, what, fault);
    return GKRT_OK;
}

/* The compiler folds constants, so any other expression depends on a scalar. */
static bool varies(const gkrt_plan *plan, const struct gkp_op *op)
{
    for (uint32_t i = op->arguments.first; i < gk_end(op->arguments); i++)
        if (!plan->arguments.at[i].is_tensor &&
            plan->expressions.at[plan->arguments.at[i].index].operation > GKP_REAL)
            return true;
    for (int i = 0; op->launch != GKP_NONE && i < GKP_LAUNCH_FIELDS; i++)
        if (plan->expressions.at[plan->launches.at[op->launch].fields[i]].operation > GKP_REAL)
            return true;
    return false;
}

static gkrt_status bind_block(gkrt_instance *instance, uint32_t block)
{
    struct gkp_range ops = instance->plan->blocks.at[block].ops;
    struct gk_varying *varying = &instance->varying[block];
    varying->ops = instance->varying_ops + ops.first;
    for (uint32_t i = 0; i < ops.count; i++) {
        const struct gkp_op *op = &instance->plan->ops.at[ops.first + i];
        gkrt_status status = bind_op(instance, op, GKRT_BAD_PLAN);
        /* The scalars' first values need not suit: the caller may set others before a run. */
        if (varies(instance->plan, op))
            varying->ops[varying->count++] = i;
        else
            GK_TRY(status);
    }
    return GKRT_OK;
}

gkrt_status gk_bind_arguments(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    instance->scalars = calloc(plan->tensors.count + 1, sizeof *instance->scalars);
    instance->values = calloc(plan->expressions.count + 1, sizeof *instance->values);
    instance->slots = calloc(plan->arguments.count + 1, sizeof *instance->slots);
    instance->slot_addresses = calloc(plan->arguments.count + 1, sizeof(void *));
    instance->dimensions = calloc(plan->launches.count + 1, sizeof *instance->dimensions);
    instance->varying = calloc(plan->blocks.count + 1, sizeof *instance->varying);
    instance->varying_ops = calloc(plan->ops.count + 1, sizeof *instance->varying_ops);
    if (!instance->scalars || !instance->values || !instance->slots || !instance->slot_addresses ||
        !instance->dimensions || !instance->varying || !instance->varying_ops)
        return GK_OUT_OF_MEMORY();
    for (size_t i = 0; i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        if (tensor->kind == GKRT_SCALAR)
            memcpy(instance->scalars[i].bytes, plan->data.at + tensor->data, tensor->size);
    }
    instance->epoch = 1;
    evaluate_expressions(instance);
    for (uint32_t i = instance->target->blocks.first; i < gk_end(instance->target->blocks); i++)
        GK_TRY(bind_block(instance, i));
    return GKRT_OK;
}

void gk_free_arguments(gkrt_instance *instance)
{
    free(instance->scalars);
    free(instance->values);
    free(instance->slots);
    free(instance->slot_addresses);
    free(instance->dimensions);
    free(instance->varying);
    free(instance->varying_ops);
}

gkrt_status gk_refresh_arguments(gkrt_instance *instance, uint32_t block)
{
    struct gk_varying *varying = &instance->varying[block];
    if (varying->count == 0 || varying->epoch == instance->epoch)
        return GKRT_OK;
    evaluate_expressions(instance);
    const struct gkp_op *ops = instance->plan->ops.at + instance->plan->blocks.at[block].ops.first;
    for (uint32_t i = 0; i < varying->count; i++)
        GK_TRY(bind_op(instance, &ops[varying->ops[i]], GKRT_BAD_ARGUMENT));
    varying->epoch = instance->epoch;
    return GKRT_OK;
}
