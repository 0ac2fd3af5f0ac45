/* A release lets the next kernel begin its launch. Releasing at exit costs nothing. An earlier
 * release parks the next op's blocks on the GPU, where they keep other branches out, so it is
 * chosen only for an op that runs alone and leads to just one other.
 *
 * In the body of a loop or a branch, the runtime's own kernels are dependent launches too, and
 * only prepared copies can be behind a gate. */
#include "compiler/schedule/scheduler.h"
#include "runtime/plan/launches.h"

enum { SHORT_OP_PICOSECONDS = 5000000 };

static enum gkp_release release_in_chain(const struct module *module, const struct op *op,
                                         uint64_t cost, const struct machine *machine)
{
    const uint32_t *fields = op_launch(module, op)->fields;
    double blocks = volume_of(module, fields + GKP_GRID),
           threads = volume_of(module, fields + GKP_BLOCK);
    int64_t shared_bytes;
    if (machine->processors == 0 || threads < 1 ||
        !is_constant_integer(module->context, fields[GKP_SHARED], &shared_bytes))
        return GKP_RELEASE_EXIT;
    if (blocks == 0) /* its grid varies, and the runtime releases at exit while that is large */
        return GKP_RELEASE_WAITED;
    if (overfills_gpu(module, op, machine))
        return GKP_RELEASE_STARTED;
    bool is_small = blocks <= (double)GK_SMALL_GRID * machine->processors;
    return is_small && cost <= SHORT_OP_PICOSECONDS ? GKP_RELEASE_WAITED : GKP_RELEASE_EXIT;
}

static bool any_is_eligible(struct csr neighbours, uint32_t op, const uint8_t *releases)
{
    EACH_IN_ROW(neighbour, neighbours, op)
        if (releases[*neighbour] != GKP_PLAIN)
            return true;
    return false;
}

static void set_release(struct scheduled_block *made, struct span positions, uint8_t release)
{
    for (uint32_t i = 0; i < positions.count; i++)
        made->releases[made->schedule.order[positions.first + i]] = release;
}

/* The ops of a merged launch follow one another on a stream, so its first has all the launch's
 * predecessors, and its last all the successors. */
static void refine_releases(const struct scheduler *s, const struct block *block,
                            struct scheduled_block *made)
{
    const struct machine *machine = s->request.machine;
    uint32_t count = (uint32_t)block->ops.count, *order = made->schedule.order;
    struct csr after = find_successors(&made->schedule, count),
               before = transpose_csr(after, count, count);
    const struct merged_launch *next = made->merges.items, *end = next + made->merges.count;
    for (struct span ops = {0}; (ops.first += ops.count) < count;) {
        const struct merged_launch *merged =
            next < end && next->ops.first == ops.first ? next++ : NULL;
        ops.count = merged ? merged->ops.count : 1;
        uint32_t first = order[ops.first], last = order[ops.first + ops.count - 1];
        if (made->releases[first] == GKP_PLAIN)
            continue;
        bool leads = block->parent != NONE || any_is_eligible(after, last, made->releases),
             is_in_chain = leads && (row_length(after, last) == 0 ||
                                     (row_length(after, last) == 1 &&
                                      row_length(before, after.items[after.start[last]]) == 1));
        if (!leads && !any_is_eligible(before, first, made->releases))
            set_release(made, ops, GKP_PLAIN);
        else if (is_in_chain && merged)
            set_release(made, ops, merged_release(machine, merged->needs));
        else if (is_in_chain && made->cost[first] == made->input.problem.cost[first])
            set_release(
                made, ops,
                release_in_chain(s->module, &block->ops.items[first], made->cost[first], machine));
    }
    csr_free(&before);
    csr_free(&after);
}

void choose_releases(struct scheduler *s, size_t number)
{
    const struct block *block = &s->module->blocks.items[number];
    struct scheduled_block *made = &s->blocks[number];
    enum dependent_policy policy = tuning_of(s, number).dependent;
    uint8_t usual = policy == DEPENDENT_AUTO ? GKP_RELEASE_EXIT : forced_releases[policy];
    made->releases = NEW_ARRAY(uint8_t, block->ops.count);
    if (s->request.machine->backend != GKP_CUDA)
        return;
    for (size_t op = 0; op < block->ops.count; op++) {
        const struct op *own = &block->ops.items[op];
        bool is_brief =
            block->parent != NONE && own->kernel && made->cost[op] <= SHORT_OP_PICOSECONDS;
        if ((is_brief ? may_be_merged_dependently
                      : may_launch_dependently)(s->module, own, s->request.code, policy))
            made->releases[op] = usual;
    }
    EACH(launch, made->merges)
        set_release(made, launch->ops,
                    is_dependent(s->request.machine, launch->needs) ? usual : GKP_PLAIN);
    if (policy == DEPENDENT_AUTO)
        refine_releases(s, block, made);
    EACH(launch, made->merges)
        launch->release = made->releases[made->schedule.order[launch->ops.first]];
}
