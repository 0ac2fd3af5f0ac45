/* Turns the plan's arguments into the bytes that kernels receive. All are computed when the
 * instance is made. After that, only those that depend on a changed binding or scalar are. */
#include "runtime/instance/arguments.h"

#include <string.h>

#include "runtime/instance/control.h"
#include "runtime/plan/feeds.h"

const char *gk_find_value(const gkrt_plan *plan, struct valuation v, uint32_t expression,
                          gkrt_type type, union gk_slot *slot)
{
    /* A scalar that is passed directly keeps its bits, even a u64 or a complex number. */
    const struct gkp_expression *e = &plan->expressions.at[expression];
    bool as_it_is = e->operation == GKP_SCALAR && plan->tensors.at[e->bits].type == type;
    memset(slot, 0, sizeof *slot);
    if (!as_it_is)
        return gk_store_number(v.values[expression], type, slot->bytes);
    *slot = v.tensors[e->bits];
    return NULL;
}

static const char *find_value(const gkrt_plan *plan, struct valuation v,
                              const struct gkp_argument *argument, union gk_slot *slot)
{
    return gk_find_value(plan, v, argument->index, argument->type, slot);
}

static const char *find_launch(struct valuation v, const struct gkp_launch *planned,
                               gkrt_launch *launch)
{
    static const int64_t empty[GKP_LAUNCH_FIELDS] = {[GKP_BLOCK] = 1, 1, 1};
    int64_t found[GKP_LAUNCH_FIELDS];
    const char *fault = NULL;
    for (int i = 0; !fault && i < GKP_LAUNCH_FIELDS; i++)
        fault = gk_store_number(v.values[planned->fields[i]], GKRT_I64, &found[i]);
    fault = fault ? fault : gk_launch_fault(found);
    /* If the scalars' initial values give no valid launch, the graph's node starts out empty. */
    const int64_t *fields = fault ? empty : found;
    *launch = (gkrt_launch){.size = sizeof *launch,
                            .shared_bytes = (uint32_t)fields[GKP_SHARED],
                            .priority = planned->priority,
                            .cooperative = planned->flags & GKP_LAUNCH_COOPERATIVE};
    for (int i = 0; i < 3; i++) {
        launch->grid[i] = (uint32_t)fields[GKP_GRID + i];
        launch->block[i] = (uint32_t)fields[GKP_BLOCK + i];
        launch->cluster[i] = planned->cluster[i];
    }
    return fault ? fault : gk_cluster_fault(launch);
}

/* The first dynamic offset of an argument's view, as an index of `shifts`; or GKP_NONE. */
static uint32_t first_offset(const gkrt_plan *plan, uint32_t argument)
{
    const struct gkp_argument *a = &plan->arguments.at[argument];
    return a->is_tensor ? plan->accesses.at[a->index].shift : GKP_NONE;
}

#define EACH_DYNAMIC_OFFSET(s, plan, argument) \
    for (uint32_t s = first_offset(plan, argument); s != GKP_NONE; s = (plan)->shifts.at[s].next)

static gkrt_status check_offsets(const gkrt_plan *plan, struct valuation v, const struct gkp_op *op,
                                 uint32_t argument, gkrt_status malformed)
{
    EACH_DYNAMIC_OFFSET(s, plan, argument) {
        const struct gkp_shift *offset = &plan->shifts.at[s];
        struct gk_number n = v.values[offset->expression];
        if (gk_is_within(n, offset))
            continue;
        if (n.kind == GK_INTEGER)
            gk_set_error("it starts at %lld, and must start from 0 to %llu", (long long)n.integer,
                         (unsigned long long)offset->most);
        else
            gk_set_error("%s", n.kind == GK_FAULT ? n.fault : "its start is no integer");
        uint32_t buffer = plan->accesses.at[plan->arguments.at[argument].index].buffer;
        gk_add_context("%s: its view of '%s'", gk_op_label(plan, op).text,
                       buffer == GKP_NONE ? "" : gk_string(plan, plan->buffers.at[buffer].name));
        return malformed;
    }
    return GKRT_OK;
}

static const char *count_fault(const gkrt_plan *plan, const struct gkp_op *op, int64_t count)
{
    return count < 1 && (plan->controls.at[op->control].flags & GKP_CONTROL_NEVER_SKIPPED)
               ? "it must be at least 1, since what follows relies on a pass"
               : NULL;
}

gkrt_status gk_check_op(const gkrt_instance *instance, struct valuation v, const struct gkp_op *op,
                        gkrt_status malformed, gkrt_status excessive)
{
    const gkrt_plan *plan = instance->plan;
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const struct gkp_argument *argument = &plan->arguments.at[op->arguments.first + i];
        union gk_slot slot;
        const char *fault = argument->is_tensor ? NULL : find_value(plan, v, argument, &slot);
        if (!fault && op->tag == GKP_LOOP && i == GKP_COUNT_ARGUMENT && !argument->is_tensor)
            fault = count_fault(plan, op, slot.count);
        GK_TRY(check_offsets(plan, v, op, op->arguments.first + i, malformed));
        if (!fault)
            continue;
        const char *what = op->tag == GKP_LOOP ? "its count" : "its value";
        if (op->tag == GKP_KERNEL)
            what = gk_string(
                plan, plan->parameters.at[plan->kernels.at[op->kernel].parameters.first + i].name);
        return GK_FAIL(malformed, "%s: %s: %s", gk_op_label(plan, op).text, what, fault);
    }
    if (op->launch == GKP_NONE)
        return GKRT_OK;
    gkrt_launch launch;
    const char *fault = find_launch(v, &plan->launches.at[op->launch], &launch);
    if (fault)
        return GK_FAIL(malformed, "%s: its launch: %s", gk_op_label(plan, op).text, fault);
    gkrt_status status =
        GK_EXPLAIN(instance->backend->replayer->check_launch(instance, op, &launch),
                   "%s: its launch", gk_op_label(plan, op).text);
    return status == GKRT_BAD_ARGUMENT ? excessive : status;
}

bool gk_entry_uses(const gkrt_instance *instance, uint32_t entry, size_t tensor)
{
    for (uint32_t i = instance->first_use[tensor]; i < instance->first_use[tensor + 1]; i++)
        if (instance->blocks[instance->uses[i].block].entry == entry)
            return true;
    return false;
}

gkrt_status gk_check_bound(const gkrt_instance *instance, uint32_t entry)
{
    bool may_be_unbound =
        (instance->options.flags & GKRT_INSTANCE_CALLER_BINDS) || instance->supplied;
    for (size_t i = 0; may_be_unbound && i < instance->plan->tensors.count; i++) {
        void *address;
        if (!instance->settings.tensors[i].address && gk_entry_uses(instance, entry, i))
            GK_TRY(gk_tensor_address(instance, i, &address));
    }
    return GKRT_OK;
}

/* The buffer that an argument points into, or NULL. */
static const struct gkp_buffer *buffer_of(const gkrt_plan *plan, uint32_t argument)
{
    const struct gkp_argument *a = &plan->arguments.at[argument];
    uint32_t buffer = a->is_tensor ? plan->accesses.at[a->index].buffer : GKP_NONE;
    return buffer != GKP_NONE && plan->buffers.at[buffer].size > 0 ? &plan->buffers.at[buffer]
                                                                   : NULL;
}

static char *find_buffer(const gkrt_instance *instance, uint32_t index)
{
    const struct gkp_buffer *buffer = &instance->layout.buffers[index];
    if (buffer->tensor != GKP_NONE)
        return index == instance->homes[buffer->tensor]
                   ? instance->applied.tensors[buffer->tensor].address
                   : instance->addresses[index];
    const struct gkp_ring *ring =
        buffer->ring == GKP_NONE ? NULL : &instance->layout.rings[buffer->ring];
    return instance->places[buffer->place].arena.start + buffer->offset +
           (ring && ring->copies ? instance->lane % ring->copies * ring->size : 0);
}

char *gk_address_of(const gkrt_instance *instance, uint32_t argument,
                    const struct gk_number *values)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_argument *a = &plan->arguments.at[argument];
    const struct gkp_access *access = &plan->accesses.at[a->index];
    char *base = buffer_of(plan, argument) ? find_buffer(instance, access->buffer) : NULL;
    uint64_t width = gk_types[a->type].size;
    /* A shift that is out of range can be ignored, since the op will not run with it. */
    return base ? base + (a->is_tensor == GKP_PAST_END) * width +
                      gk_present_offset(plan, access->buffer, values,
                                        gk_shifted_offset(plan, access, values) * width)
                : NULL;
}

static void bind_address(gkrt_instance *instance, uint32_t argument)
{
    if (instance->plan->arguments.at[argument].is_tensor)
        instance->slots[argument].address = gk_address_of(instance, argument, instance->values);
}

static bool replace(void *old, const void *new, size_t size)
{
    bool differs = memcmp(old, new, size) != 0;
    memcpy(old, new, size);
    return differs;
}

/* The driver checks even a node that will not run, so one that it would refuse is made empty. */
static void make_harmless(const gkrt_instance *instance, const struct gkp_op *op,
                          gkrt_launch *launch)
{
    struct gk_message earlier = gk_keep_error();
    if (gk_cluster_fault(launch) ||
        instance->backend->replayer->check_launch(instance, op, launch) != GKRT_OK)
        for (int i = 0; i < 3; i++) {
            launch->grid[i] = 0;
            launch->block[i] = 1;
        }
    gk_restore_error(&earlier);
}

/* Recomputes an op's values, launch and dynamically offset addresses. Returns true if any
 * changed. */
static bool bind_values(gkrt_instance *instance, const struct gkp_op *op, bool is_idle)
{
    const gkrt_plan *plan = instance->plan;
    struct valuation v = gk_applied(instance);
    struct gk_call_state *call = &instance->calls[op - plan->ops.at];
    bool changed = (call->is_left_out && !is_idle) || gk_is_varying_move(plan, op);
    call->is_idle = is_idle;
    call->is_left_out &= is_idle;
    union gk_slot slot;
    gkrt_launch launch;
    for (uint32_t i = op->arguments.first; i < gk_end(op->arguments); i++)
        if (!plan->arguments.at[i].is_tensor && !find_value(plan, v, &plan->arguments.at[i], &slot))
            changed |= replace(&instance->slots[i], &slot, sizeof slot);
    for (uint32_t i = op->arguments.first; i < gk_end(op->arguments); i++)
        if (first_offset(plan, i) != GKP_NONE ||
            (plan->length_ends && plan->arguments.at[i].is_tensor &&
             plan->accesses.at[plan->arguments.at[i].index].offset)) {
            void *before = instance->slots[i].address;
            bind_address(instance, i);
            changed |= instance->slots[i].address != before;
        }
    if (op->launch == GKP_NONE)
        return changed;
    find_launch(v, &plan->launches.at[op->launch], &launch);
    if (is_idle)
        make_harmless(instance, op, &launch);
    return replace(&instance->launches[op->launch], &launch, sizeof launch) || changed;
}

static void note_change(gkrt_instance *instance, uint32_t block, uint32_t op)
{
    struct gk_op_list *changed = &instance->blocks[block].changed;
    if (!instance->is_changed[op])
        changed->ops[changed->count++] = op;
    instance->is_changed[op] = true;
}

void gk_rebind_op(gkrt_instance *instance, uint32_t block, uint32_t op, bool is_idle)
{
    if (bind_values(instance, &instance->plan->ops.at[op], is_idle) &&
        !instance->calls[op].is_deferred)
        note_change(instance, block, op);
}

void gk_refresh_op(gkrt_instance *instance, uint32_t op)
{
    const struct gk_call_state *call = &instance->calls[op];
    GK_USE_DEFAULT_FLOAT_MODE();
    bind_values(instance, &instance->plan->ops.at[op],
                instance->blocks[call->block].is_idle || call->loop != GKP_NONE);
}

void gk_take_settings(gkrt_instance *instance, struct gk_settings settings)
{
    const gkrt_plan *plan = instance->plan;
    bool new_scalars = false;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        union gk_slot given = settings.tensors[i];
        bool is_scalar = plan->tensors.at[i].kind == GKRT_KIND_SCALAR;
        if (!is_scalar && given.is_staged) {
            const struct gk_staging_buffers *buffers = &instance->staging_buffers[i];
            given.address = buffers->device.start ? buffers->device.start : buffers->pinned.start;
        }
        if (!is_scalar)
            given.size = 0;
        if (!replace(&instance->applied.tensors[i], &given, sizeof given))
            continue;
        new_scalars |= is_scalar;
        for (uint32_t k = instance->first_use[i]; k < instance->first_use[i + 1]; k++) {
            bind_address(instance, instance->uses[k].argument);
            note_change(instance, instance->uses[k].block, instance->uses[k].op);
        }
    }
    instance->applied.epoch = settings.epoch;
    instance->scalar_epoch += new_scalars;
    instance->value_epoch += new_scalars;
    if (new_scalars)
        gk_evaluate_live(instance, gk_applied(instance));
}

/* What an op depends on. */
struct dependence {
    const gkrt_plan *plan;
    bool varies, on_index;
    uint64_t hash; /* of all that gk_check_op looks at */
};

static void add_to_hash(struct dependence *d, uint64_t word)
{
    d->hash = gk_hash((uint64_t[]){d->hash, word}, 2 * sizeof word);
}

/* The compiler folds constants, so any other expression varies. */
static void note_expression(void *context, uint32_t expression)
{
    struct dependence *d = context;
    d->varies |= d->plan->expressions.at[expression].operation > GKP_REAL;
    d->on_index |= d->plan->innermost[expression] != GKP_NONE;
    if (d->varies)
        add_to_hash(d, expression);
}

static struct dependence find_dependence(const gkrt_plan *plan, const struct gkp_op *op)
{
    struct dependence d = {.plan = plan};
    gk_visit_expressions(plan, op, note_expression, &d);
    if (!d.varies)
        return d;
    gk_visit_expressions(plan, op, note_expression, &d);
    add_to_hash(&d,
                op->tag == GKP_KERNEL ? (uint64_t)op->stream << 32 | op->kernel : (uintptr_t)op);
    if (op->launch != GKP_NONE)
        add_to_hash(&d,
                    gk_hash(&plan->launches.at[op->launch], offsetof(struct gkp_launch, release)));
    for (uint32_t i = op->arguments.first; i < gk_end(op->arguments); i++)
        add_to_hash(&d, first_offset(plan, i));
    return d;
}

/* Bodies are bound after the block that holds them, so this also sets their `entry`. */
static void note_control(gkrt_instance *instance, struct gk_block_state *state, uint32_t index)
{
    const struct gkp_op *op = &instance->plan->ops.at[index];
    instance->blocks[state->entry].has_control |= gk_is_control(op->tag);
    if (gk_has_bodies(op))
        state->owners.ops[state->owners.count++] = index;
    for (int side = 0; side < 2; side++)
        if (gk_body_of(instance->plan, op, side) != GKP_NONE)
            instance->blocks[gk_body_of(instance->plan, op, side)].entry = state->entry;
}

static gkrt_status bind_block(gkrt_instance *instance, uint32_t block)
{
    const gkrt_plan *plan = instance->plan;
    struct gkp_range ops = plan->blocks.at[block].ops;
    struct gk_block_state *state = &instance->blocks[block];
    bool is_body = plan->owners[block] != GKP_NONE;
    state->varying.ops = instance->op_lists + ops.first;
    state->changed.ops = state->varying.ops + plan->ops.count;
    state->indexed.ops = state->changed.ops + plan->ops.count;
    state->owners.ops = state->indexed.ops + plan->ops.count;
    state->entry = is_body ? state->entry : block;
    state->is_idle = is_body;
    uint64_t seen[256] = {0};
    for (uint32_t i = ops.first; i < gk_end(ops); i++) {
        const struct gkp_op *op = &plan->ops.at[i];
        struct dependence d = find_dependence(plan, op);
        struct gk_op_list *list = d.on_index ? &state->indexed : &state->varying;
        uint32_t body = d.on_index ? gk_indexing_body(plan, block, op) : GKP_NONE;
        instance->calls[i].block = block;
        instance->calls[i].loop = body == GKP_NONE ? GKP_NONE : plan->owners[body];
        instance->calls[i].is_like_another =
            d.varies && !replace(&seen[d.hash % 256], &d.hash, sizeof d.hash);
        /* An op that varies is checked later, since the caller may set other scalars first. */
        if (d.varies)
            list->ops[list->count++] = i;
        else
            GK_TRY(
                gk_check_op(instance, gk_applied(instance), op, GKRT_BAD_PLAN, GKRT_UNSUPPORTED));
        note_control(instance, state, i);
        bind_values(instance, op, is_body && d.varies);
        for (uint32_t k = op->arguments.first; k < gk_end(op->arguments); k++) {
            const struct gkp_buffer *buffer = buffer_of(plan, k);
            instance->slot_addresses[k] = &instance->slots[k];
            bind_address(instance, k);
            if (buffer && buffer->tensor != GKP_NONE)
                instance->uses[--instance->first_use[buffer->tensor]] =
                    (struct gk_use){block, i, k};
        }
    }
    return GKRT_OK;
}

/* Leaves each tensor's `first_use` at the end of its row, for bind_block to fill backwards. */
static gkrt_status make_room_for_uses(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target))
        for (uint32_t k = op->arguments.first; k < gk_end(op->arguments); k++) {
            const struct gkp_buffer *buffer = buffer_of(plan, k);
            if (buffer && buffer->tensor != GKP_NONE)
                instance->first_use[buffer->tensor]++;
        }
    for (size_t i = 1; i <= plan->tensors.count; i++)
        instance->first_use[i] += instance->first_use[i - 1];
    GK_TRY_NEW(&instance->heap, instance->uses, instance->first_use[plan->tensors.count]);
    return GKRT_OK;
}

gkrt_status gk_bind_arguments(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_heap *heap = &instance->heap;
    GK_TRY_NEW(heap, instance->settings.tensors, plan->tensors.count);
    GK_TRY_NEW(heap, instance->applied.tensors, plan->tensors.count);
    GK_TRY_NEW(heap, instance->scalars.ops, plan->tensors.count);
    GK_TRY_NEW(heap, instance->rooms, plan->tensors.count);
    GK_TRY_NEW(heap, instance->first_use, plan->tensors.count + 1);
    GK_TRY_NEW(heap, instance->values, plan->expressions.count);
    GK_TRY_NEW(heap, instance->trial_values, plan->expressions.count);
    GK_TRY_NEW(heap, instance->next_indexed, plan->expressions.count);
    GK_TRY_NEW(heap, instance->slots, plan->arguments.count);
    GK_TRY_NEW(heap, instance->slot_addresses, plan->arguments.count);
    GK_TRY_NEW(heap, instance->launches, plan->launches.count);
    GK_TRY_NEW(heap, instance->blocks, plan->blocks.count);
    GK_TRY_NEW(heap, instance->op_lists, 4 * plan->ops.count);
    GK_TRY_NEW(heap, instance->calls, plan->ops.count);
    GK_TRY_NEW(heap, instance->is_changed, plan->ops.count);
    for (size_t i = 0; i < plan->tensors.count; i++) {
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        union gk_slot *slot = &instance->applied.tensors[i];
        if (tensor->kind != GKRT_KIND_SCALAR) {
            slot->address = instance->addresses[instance->homes[i]];
            instance->rooms[i] = gk_home_of(instance, i)->size;
        } else {
            memcpy(slot->bytes, plan->data.at + tensor->data, tensor->size);
            instance->scalars.ops[instance->scalars.count++] = (uint32_t)i;
        }
        if (gk_find_limit(plan, i) && gk_load_number(tensor->type, slot->bytes).integer >
                                          gk_bound_of(plan, &instance->layout, i))
            *slot = instance->layout.scalars[i];
        instance->settings.tensors[i] = *slot;
        if (tensor->kind != GKRT_KIND_SCALAR)
            instance->settings.tensors[i].size = instance->rooms[i] & INT64_MAX;
    }
    for (uint32_t i = (uint32_t)plan->requirements.count; i-- > 0;) {
        struct gkp_range *own = &instance->blocks[plan->requirements.at[i].block].requirements;
        *own = (struct gkp_range){i, own->count + 1};
    }
    instance->settings.epoch = instance->applied.epoch = instance->scalar_epoch =
        instance->value_epoch = 1;
    gk_evaluate(plan, gk_applied(instance));
    memcpy(instance->trial_values, instance->values,
           plan->expressions.count * sizeof *instance->values);
    GK_TRY(gk_list_live_expressions(instance));
    if (instance->scalars.count > 0)
        GK_TRY_NEW(heap, instance->valid_scalars, GK_VALID_SCALARS);
    gk_chain_indexed(instance);
    GK_TRY(make_room_for_uses(instance));
    for (uint32_t i = instance->target->blocks.first; i < gk_end(instance->target->blocks); i++)
        GK_TRY(bind_block(instance, i));
    return GKRT_OK;
}
