/* A release lets the next kernel begin its launch. Releasing at exit costs nothing. An earlier
 * release parks the next op's blocks on the GPU, where they keep other branches out, so it is
 * chosen only for an op that runs alone and leads to just one other. */
#include "compiler/schedule/dependent_launch.h"

#include "compiler/toolchain/gpus.h"

enum { SMALL_GRID_BLOCKS_PER_PROCESSOR = 2, SHORT_OP_PICOSECONDS = 5000000 };

const char *const dependent_policy_names[] = {"auto",   "off",   "exit", "started",
                                              "waited", "early", NULL};

static const uint8_t forced_releases[] = {[DEPENDENT_OFF] = GKP_PLAIN,
                                          [DEPENDENT_EXIT] = GKP_RELEASE_EXIT,
                                          [DEPENDENT_STARTED] = GKP_RELEASE_STARTED,
                                          [DEPENDENT_WAITED] = GKP_RELEASE_WAITED,
                                          [DEPENDENT_EARLY] = GKP_RELEASE_EARLY};

const char *release_name(enum gkp_release release)
{
    enum dependent_policy policy = DEPENDENT_OFF;
    while (forced_releases[policy] != release)
        policy++;
    return dependent_policy_names[policy];
}

static bool has_prepared_copy(const struct code *code, const struct kernel *kernel)
{
    const struct kernel_code *built = cuda_code_of(code, kernel);
    if (kernel->parameter_count > GKP_MAX_PREPARED_PARAMETERS)
        return false;
    if (built) {
        EACH(binding, built->bindings)
            if (binding->prepared)
                return true;
        return false;
    }
    if (!code->prepares || !kernel->library || !kernel->has_launch)
        return false;
    EACH(file, kernel->library->files[CUDA_CODE])
        if (HAS_ANY_SUFFIX(file->path, ".cu", ".cuh", ".ptx"))
            return true;
    return false;
}

/* The product of a grid's or a block's extents, or 0 if that depends on scalars. */
static double volume(const struct module *module, const uint32_t extents[3])
{
    double product = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t extent;
        product *=
            is_constant_integer(module->context, extents[axis], &extent) ? (double)extent : 0;
    }
    return product;
}

static bool writes_constant_memory(const struct module *module, const struct op *op)
{
    EACH_ACCESS(access, module, op) {
        if (!writes_buffer(access) || !module->buffers.items[access->buffer].is_global)
            continue;
        EACH(global, module->context->globals)
            if ((*global)->is_constant_space &&
                (*global)->tensor == module->buffers.items[access->buffer].tensor)
                return true;
    }
    return false;
}

/* An empty grid has no thread to wait. A kernel that started early could cache the old value of a
 * __constant__, which an effect may write too. */
static bool can_launch_dependently(const struct module *module, const struct op *op,
                                   const struct code *code)
{
    if (op->launch == NONE || op->effect || !has_prepared_copy(code, op->kernel) ||
        writes_constant_memory(module, op))
        return false;
    const struct launch *launch = op_launch(module, op);
    return !launch->cooperative && volume(module, launch->fields + GKP_GRID) > 0;
}

/* Without its `.nc` loads, a prepared copy may be slower than the original. */
static bool copy_may_be_slower(const struct op *op, const struct code *code)
{
    const struct kernel_code *built = op->kernel ? cuda_code_of(code, op->kernel) : NULL;
    /* In generated code, such loads are only of the maths library's tables, on rare paths. */
    return built && built->copy_may_be_slower && !op->kernel->library->is_generated;
}

bool may_launch_dependently(const struct module *module, const struct op *op,
                            const struct code *code, enum dependent_policy policy)
{
    return policy != DEPENDENT_OFF && can_launch_dependently(module, op, code) &&
           !(policy == DEPENDENT_AUTO && copy_may_be_slower(op, code));
}

static enum gkp_release release_in_chain(const struct module *module, const struct op *op,
                                         uint64_t cost, const struct machine *machine)
{
    const uint32_t *fields = op_launch(module, op)->fields;
    double blocks = volume(module, fields + GKP_GRID), threads = volume(module, fields + GKP_BLOCK);
    int64_t shared_bytes;
    if (machine->processors == 0 || threads < 1 ||
        !is_constant_integer(module->context, fields[GKP_SHARED], &shared_bytes))
        return GKP_RELEASE_EXIT;
    struct gpu gpu = find_gpu(FIRST_WITH_DEPENDENT_LAUNCH);
    gpu.processors = machine->processors;
    if (blocks > (double)resident_blocks(&gpu, (int64_t)threads, shared_bytes))
        return GKP_RELEASE_STARTED;
    bool is_small = blocks <= (double)SMALL_GRID_BLOCKS_PER_PROCESSOR * machine->processors;
    return is_small && cost <= SHORT_OP_PICOSECONDS ? GKP_RELEASE_WAITED : GKP_RELEASE_EXIT;
}

static bool any_is_eligible(struct csr neighbours, uint32_t op, const uint8_t *releases)
{
    EACH_IN_ROW(neighbour, neighbours, op)
        if (releases[*neighbour] != GKP_PLAIN)
            return true;
    return false;
}

uint8_t *choose_releases(const struct module *module, const struct block *block,
                         const struct schedule *schedule, const uint64_t *cost,
                         const uint64_t *alone, const struct code *code,
                         const struct machine *machine, enum dependent_policy policy)
{
    uint32_t count = (uint32_t)block->ops.count;
    uint8_t *releases = NEW_ARRAY(uint8_t, count);
    for (uint32_t op = 0; machine->backend == GKP_CUDA && op < count; op++)
        if (may_launch_dependently(module, &block->ops.items[op], code, policy))
            releases[op] = policy == DEPENDENT_AUTO ? GKP_RELEASE_EXIT : forced_releases[policy];
    if (policy != DEPENDENT_AUTO || machine->backend != GKP_CUDA)
        return releases;
    struct csr after = find_successors(schedule, count),
               before = transpose_csr(after, count, count);
    for (uint32_t op = 0; op < count; op++) {
        if (releases[op] == GKP_PLAIN)
            continue;
        bool leads = any_is_eligible(after, op, releases);
        if (!leads && !any_is_eligible(before, op, releases))
            releases[op] = GKP_PLAIN;
        else if (leads && cost[op] == alone[op] && row_length(after, op) == 1 &&
                 row_length(before, after.items[after.start[op]]) == 1)
            releases[op] = release_in_chain(module, &block->ops.items[op], cost[op], machine);
    }
    csr_free(&before);
    csr_free(&after);
    return releases;
}
