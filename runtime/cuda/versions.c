/* Chooses the version of a partition's graph that a run launches, and brings it up to date.
 *
 * A function is captured for one size, so a partition whose functions depend on scalars with ranges
 * keeps a version for each set of their values. An op that depends on no others is *keyed*: it is
 * right in the version that is chosen. An op with a feed is right in a fed version. Every other op
 * is patched when it changes. Values that keep repeating go back to an exact version, whose kernels
 * are the ones that the graph asked for. */
#include <string.h>
#include <sys/param.h>

#include "runtime/cuda/passing.h"
#include "runtime/instance/arguments.h"

/* The driver takes about 4 KiB of the device for each node of a version. */
enum { MOST_OPS_IN_VERSIONS = 1 << 14, FEWEST_VERSIONS = 3, REPEATS_TO_SETTLE = 32 };
/* Unrolling takes about as long as it saves in this many runs. */
enum { RUNS_TO_UNROLL = 4 };
/* Blocks that loop lose the time of one patch for every so many of the grid's. An op in a body is
 * taken to run many times. */
enum { BLOCKS_FOR_A_PATCH = 4800, USUAL_PASSES = 16 };

struct survey {
    gkrt_instance *instance;
    uint64_t *masks; /* by expression: its scalars, for gk_hash_scalars */
    uint64_t sizes;  /* those that have ranges */
    uint64_t mask;   /* of the op at hand */
};

static void add_to_mask(void *context, uint32_t expression)
{
    struct survey *s = context;
    s->mask |= s->masks[expression];
}

static uint64_t mask_of(struct survey *s, const struct gkp_op *op)
{
    s->mask = 0;
    gk_visit_expressions(s->instance->plan, op, add_to_mask, s);
    return s->mask;
}

static void find_masks(struct survey *s)
{
    const gkrt_plan *plan = s->instance->plan;
    const struct gk_op_list *scalars = &s->instance->scalars;
    for (size_t i = 0, k = 0; i < plan->expressions.count; i++) {
        const struct gkp_expression *e = &plan->expressions.at[i];
        for (size_t tried = 0; e->operation == GKP_SCALAR && tried < scalars->count; tried++) {
            if (scalars->ops[k] == e->bits)
                s->masks[i] = UINT64_C(1) << k % 64;
            k = s->masks[i] ? k : (k + 1) % scalars->count;
        }
        if (e->operation == GKP_SCALAR && gk_find_limit(plan, e->bits))
            s->sizes |= s->masks[i];
        for (int n = 0; n < gk_operand_count(e->operation); n++)
            s->masks[i] |= s->masks[e->operands[n]];
    }
}

/* The state of host ops and of preludes is the instance's, so they allow only one version. */
static bool may_have_versions(const gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target))
        if (gk_place_of(instance, op) == GKP_ON_HOST || !gk_cuda_is_one_launch(plan, op))
            return false;
    return true;
}

static void classify(struct survey *s, uint32_t index, bool may_defer)
{
    gkrt_instance *instance = s->instance;
    struct gk_cuda_versions *v = &instance->cuda->versions[instance->partition_of[index]];
    struct gk_cuda_op *own = &instance->cuda->ops[index];
    struct gk_call_state *call = &instance->calls[index];
    uint64_t mask =
        call->loop == GKP_NONE && may_defer ? mask_of(s, &instance->plan->ops.at[index]) : 0;
    bool is_indexed = gk_is_indexed_on_device(instance, true, index);
    own->is_keyed = mask && !(mask & ~v->size_mask);
    own->changed_at = 0;
    call->is_deferred = own->is_keyed || (mask && own->feed);
    v->value_mask |= call->is_deferred && !own->is_keyed ? mask : 0;
    v->has_feeders |= is_indexed;
    v->indexed_mask |= call->loop != GKP_NONE ? mask_of(s, &instance->plan->ops.at[index]) : 0;
    v->deferred.count += call->is_deferred || is_indexed;
}

static void add_to_lists(const gkrt_instance *instance, uint32_t index)
{
    struct gk_cuda_versions *v = &instance->cuda->versions[instance->partition_of[index]];
    const struct gk_cuda_op *own = &instance->cuda->ops[index];
    if (!instance->calls[index].is_deferred && !gk_is_indexed_on_device(instance, true, index))
        return;
    v->deferred.ops[v->deferred.count++] = index;
    if (own->feed && !own->is_keyed && (own->feed->flags & GKP_FEED_GRID))
        v->gridded.ops[v->gridded.count++] = index;
}

static gkrt_status make_room_for_nodes(gkrt_instance *instance, struct gk_cuda_graph *graph)
{
    const struct gk_cuda_code *code = instance->module->code;
    size_t copies = code->prepared_move.function ? GK_MOST_COPIES : 1;
    GK_TRY_NEW(&instance->heap, graph->nodes, copies * instance->plan->ops.count);
    GK_TRY_NEW(&instance->heap, graph->conditions, instance->plan->controls.count);
    return GKRT_OK;
}

gkrt_status gk_cuda_list_versions(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    struct gkp_range ops = gk_ops_of(plan, instance->target);
    struct gk_cuda_graph shared = {0};
    struct survey s = {instance, .masks = NULL};
    bool has_versions = may_have_versions(instance),
         may_defer = instance->scalars.count > 0 && has_versions;
    GK_LOCAL_HEAP(heap);
    GK_TRY_NEW(&heap, s.masks, plan->expressions.count);
    GK_TRY_NEW(&instance->heap, executor->versions, instance->partition_count);
    GK_TRY(make_room_for_nodes(instance, &shared));
    find_masks(&s);
    for (uint32_t i = ops.first; may_defer && i < gk_end(ops); i++)
        if (gk_calls_function(plan, &plan->ops.at[i]))
            executor->versions[instance->partition_of[i]].size_mask |=
                mask_of(&s, &plan->ops.at[i]) & s.sizes;
    for (uint32_t i = ops.first; i < gk_end(ops); i++)
        classify(&s, i,
                 may_defer && !instance->partitions[instance->partition_of[i]].is_host_driven);
    for (uint32_t i = 0; i < instance->partition_count; i++) {
        struct gk_cuda_versions *v = &executor->versions[i];
        v->first = shared;
        GK_TRY_NEW(&instance->heap, v->deferred.ops, 2 * (size_t)v->deferred.count);
        v->gridded.ops = v->deferred.ops + v->deferred.count;
        v->deferred.count = 0;
    }
    for (uint32_t i = ops.first; i < gk_end(ops); i++)
        add_to_lists(instance, i);
    for (uint32_t i = ops.first; has_versions && i < gk_end(ops); i++)
        if (plan->ops.at[i].tag == GKP_LOOP && plan->owners[instance->calls[i].block] == GKP_NONE &&
            !gk_test_of(plan, &plan->ops.at[i]))
            executor->versions[instance->partition_of[i]].patience = RUNS_TO_UNROLL;
    return GKRT_OK;
}

void gk_cuda_note_changes(gkrt_instance *instance, struct gk_op_list changed)
{
    struct gk_cuda_executor *executor = instance->cuda;
    executor->patches++;
    for (uint32_t i = 0; executor->versions && i < changed.count; i++) {
        struct gk_cuda_versions *v = &executor->versions[instance->partition_of[changed.ops[i]]];
        struct gk_cuda_op *own = &executor->ops[changed.ops[i]];
        if (own->changed_at == 0) {
            own->earlier_changed = v->last_changed;
            v->last_changed = changed.ops[i] + 1;
        }
        own->changed_at = executor->patches;
    }
}

void gk_cuda_refresh_deferred(gkrt_instance *instance, const struct gk_cuda_versions *versions)
{
    for (uint32_t i = 0; i < versions->deferred.count; i++)
        gk_refresh_op(instance, versions->deferred.ops[i]);
}

/* A call that was left out while it was idle is captured again for any other values. */
void gk_cuda_note_built(gkrt_instance *instance, const struct gk_cuda_versions *versions,
                        struct gk_cuda_graph *graph)
{
    graph->patches = instance->cuda->patches;
    graph->value_epoch = instance->value_epoch;
    graph->has_left_out = false;
    for (uint32_t i = 0; instance->functions && i < versions->deferred.count; i++)
        graph->has_left_out |= instance->calls[versions->deferred.ops[i]].is_left_out;
    instance->cuda->feeding = GK_EXACT;
}

/* The driver refuses some changes, such as a copy from another kind of memory. A node whose edges
 * are programmatic cannot be switched off, since it must wait. */
static bool patch_node(gkrt_instance *instance, const struct gk_cuda_graph *graph,
                       struct gk_cuda_node *node)
{
    const struct gkp_op *op = &instance->plan->ops.at[node->ops.first];
    struct gk_cuda_work work;
    gk_cuda_describe_node(instance, node, true, &work);
    if (node->opens_guard)
        gk_cuda_describe_guard(instance, op, graph->conditions[op->control].handles[0], &work);
    uint32_t place = gk_place_of(instance, op);
    if ((node->is_prepared && work.empty) ||
        GK_AT_PLACE(instance, place,
                    gk_cuda_update_node(&work, gk_cuda_context(instance, place)->native,
                                        graph->executable, node->node)
                        ? GKRT_DEVICE_ERROR
                        : GKRT_OK) != GKRT_OK)
        return false;
    if (node->is_disabled == work.empty)
        return true;
    node->is_disabled = work.empty;
    return gk_cu.cuGraphNodeSetEnabled(graph->executable, node->node, !work.empty) == CUDA_SUCCESS;
}

static void patch_op(gkrt_instance *instance, struct gk_cuda_graph *graph, uint32_t op)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_node *node = &graph->nodes[graph->nodes[op].ops.first];
    if (!graph->executable || node->patch == instance->cuda->updates)
        return;
    node->patch = instance->cuda->updates;
    for (uint32_t i = node->ops.first; i < gk_end(node->ops); i++) {
        const struct gkp_feed *feed = gk_cuda_feed_of(instance, &plan->ops.at[i]);
        if (feed || instance->calls[i].is_deferred)
            gk_refresh_op(instance, i);
        graph->nodes[i].blocks = feed ? gk_cuda_fed_blocks(instance, feed) : 0;
    }
    bool is_patched = !(graph->is_conservative && node->is_in_body);
    for (size_t i = 0; is_patched && i < node->copies; i++)
        is_patched = patch_node(instance, graph, node + i * plan->ops.count);
    if (!is_patched)
        gk_cuda_discard(instance, graph);
}

static void update(gkrt_instance *instance, const struct gk_cuda_versions *v,
                   struct gk_cuda_graph *graph, uint64_t sizes)
{
    struct gk_cuda_executor *executor = instance->cuda;
    bool has_sizes = graph->sizes == sizes &&
                     !(graph->has_left_out && graph->value_epoch != instance->value_epoch),
         has_values = graph->values == v->values || graph->feeding != GK_EXACT;
    executor->updates++;
    executor->feeding = graph->feeding;
    for (uint32_t op = v->last_changed; op--; op = executor->ops[op].earlier_changed)
        if (executor->ops[op].changed_at > graph->patches)
            patch_op(instance, graph, op);
    for (uint32_t i = 0; !(has_sizes && has_values) && i < v->deferred.count; i++) {
        uint32_t op = v->deferred.ops[i];
        if (!instance->calls[op].is_deferred ||
            (executor->ops[op].is_keyed ? has_sizes : has_values))
            continue;
        patch_op(instance, graph, op);
        instance->patched_ops++;
    }
    for (uint32_t i = 0; graph->value_epoch != instance->value_epoch && i < v->gridded.count; i++) {
        uint32_t op = v->gridded.ops[i];
        const struct gkp_feed *feed = gk_cuda_feed_of(instance, &instance->plan->ops.at[op]);
        if (!feed || gk_cuda_blocks_suit(instance, feed, graph->nodes[op].blocks))
            continue;
        patch_op(instance, graph, op);
        instance->patched_ops++;
    }
    bool has_left_out = has_sizes && graph->has_left_out;
    gk_cuda_note_built(instance, has_sizes ? &(struct gk_cuda_versions){0} : v, graph);
    graph->has_left_out |= has_left_out;
}

static struct gk_cuda_graph *find_version(struct gk_cuda_versions *v, uint64_t sizes,
                                          enum gk_cuda_feeding feeding)
{
    struct gk_cuda_graph *graph = v->count ? &v->first : NULL;
    while (graph && (graph->sizes != sizes || graph->feeding != feeding))
        graph = graph->next;
    return graph;
}

static enum gk_cuda_feeding feeding_for_grids(const gkrt_instance *instance,
                                              const struct gk_cuda_versions *v)
{
    const struct gk_cuda_code *code = instance->module->code;
    enum gk_cuda_feeding feeding = GK_FED_FOR_SMALL_GRIDS;
    uint64_t looped = 0;
    for (uint32_t i = 0; i < v->gridded.count; i++) {
        const struct gkp_feed *feed = instance->cuda->ops[v->gridded.ops[i]].feed;
        uint64_t blocks = gk_cuda_needed_blocks(instance, feed);
        if (blocks > INT32_MAX)
            return GK_EXACT;
        if (!(feed->flags & GKP_FEED_LOOPS) || blocks <= (uint64_t)GK_SMALL_GRID * code->processors)
            continue;
        feeding = GK_FED;
        bool is_in_body = instance->plan->owners[instance->calls[feed->op].block] != GKP_NONE;
        looped += instance->calls[feed->op].is_deferred * blocks * (is_in_body ? USUAL_PASSES : 1);
    }
    return looped > (uint64_t)BLOCKS_FOR_A_PATCH * v->deferred.count ? GK_EXACT : feeding;
}

static enum gk_cuda_feeding choose_feeding(const gkrt_instance *instance,
                                           struct gk_cuda_versions *v, uint64_t sizes)
{
    const struct gk_cuda_graph *exact = find_version(v, sizes, GK_EXACT);
    return !exact || !exact->has_run || exact->values == v->values ||
                   v->repeats >= REPEATS_TO_SETTLE
               ? GK_EXACT
               : feeding_for_grids(instance, v);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    return gk_hash((const uint64_t[]){hash, word}, 2 * sizeof word);
}

/* A loop or a branch that only counts is the same wherever its count is. */
uint64_t gk_cuda_find_outline(gkrt_instance *instance, const struct gk_cuda_versions *v,
                              enum gk_cuda_feeding *feeding)
{
    const struct gk_cuda_op *ops = instance->cuda->ops;
    if (!v->value_mask || (*feeding = feeding_for_grids(instance, v)) == GK_EXACT)
        return 0;
    uint64_t hash = mix(*feeding, gk_hash_scalars(instance, instance->applied.tensors,
                                                  v->size_mask | v->indexed_mask));
    for (uint32_t i = v->last_changed; i--; i = ops[i].earlier_changed) {
        const struct gkp_op *op = &instance->plan->ops.at[i];
        bool only_counts = gk_has_bodies(op) && !gk_test_of(instance->plan, op) &&
                           instance->calls[i].loop == GKP_NONE;
        hash = mix(hash, only_counts ? (uint64_t)gk_count_of(instance, op) : ops[i].changed_at);
    }
    for (uint32_t i = 0; i < v->deferred.count; i++) {
        uint32_t op = v->deferred.ops[i];
        const struct gkp_feed *feed = ops[op].feed;
        if (!instance->calls[op].is_deferred || ops[op].is_keyed)
            continue;
        if (gk_is_control(instance->plan->ops.at[op].tag))
            return 0;
        if ((feed->flags & (GKP_FEED_GRID | GKP_FEED_LOOPS)) == GKP_FEED_GRID)
            hash = mix(hash, gk_cuda_needed_blocks(instance, feed));
    }
    return hash | 1;
}

/* When there are enough, one that the hash picks is patched for the new sizes. Sizes that come in a
 * long cycle then still find some of theirs. */
static gkrt_status add_version(gkrt_instance *instance, struct gk_cuda_versions *v, uint64_t sizes,
                               enum gk_cuda_feeding feeding, struct gk_cuda_graph **made)
{
    size_t ops = gk_ops_of(instance->plan, instance->target).count;
    struct gk_cuda_graph *graph = &v->first;
    if (v->count >= MAX(MIN(MOST_OPS_IN_VERSIONS / ops, GK_MOST_SIZES), FEWEST_VERSIONS)) {
        for (uint64_t i = (sizes + instance->value_epoch) % v->count; i > 0; i--)
            graph = graph->next;
        if (graph->feeding != feeding)
            gk_cuda_discard(instance, graph);
    } else if (graph->has_run) {
        GK_TRY_NEW(&instance->heap, graph, 1);
        GK_TRY(make_room_for_nodes(instance, graph));
        graph->next = v->first.next;
        v->first.next = graph;
        v->count++;
    }
    v->count += v->count == 0;
    graph->feeding = feeding;
    *made = graph;
    return GKRT_OK;
}

gkrt_status gk_cuda_choose_version(gkrt_instance *instance, const struct gk_partition *partition,
                                   struct gk_cuda_graph **chosen)
{
    struct gk_cuda_executor *executor = instance->cuda;
    struct gk_cuda_versions *v = &executor->versions[instance->partition_of[partition->ops.first]];
    struct gk_cuda_graph *graph = v->latest;
    if (graph && graph != &v->unrolled && graph->executable && graph->feeding == GK_EXACT &&
        graph->patches == executor->patches && graph->value_epoch == instance->value_epoch) {
        *chosen = graph;
        return GKRT_OK;
    }
    uint64_t sizes = gk_hash_scalars(instance, instance->applied.tensors, v->size_mask),
             values = gk_hash_scalars(instance, instance->applied.tensors, v->value_mask);
    v->repeats = values == v->values ? v->repeats + 1 : 0;
    v->values = values;
    enum gk_cuda_feeding feeding = choose_feeding(instance, v, sizes);
    if (!(graph = find_version(v, sizes, feeding)))
        GK_TRY(add_version(instance, v, sizes, feeding, &graph));
    executor->nodes = graph->nodes;
    executor->conditions = graph->conditions;
    if (graph->executable)
        update(instance, v, graph, sizes);
    graph->sizes = sizes;
    graph->values = values;
    *chosen = graph;
    return GKRT_OK;
}
