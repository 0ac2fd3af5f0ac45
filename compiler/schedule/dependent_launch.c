#include "compiler/schedule/dependent_launch.h"

#include "compiler/ir/scalar_ranges.h"
#include "compiler/toolchain/gpus.h"

const char *const dependent_policy_names[] = {"auto",   "off",   "exit", "started",
                                              "waited", "early", NULL};

const uint8_t forced_releases[] = {[DEPENDENT_OFF] = GKP_PLAIN,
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

double volume_of(const struct module *module, const uint32_t extents[3])
{
    double product = 1;
    for (int axis = 0; axis < 3; axis++) {
        int64_t extent;
        product *=
            is_constant_integer(module->context, extents[axis], &extent) ? (double)extent : 0;
    }
    return product;
}

bool overfills_gpu(const struct module *module, const struct op *op, const struct machine *machine)
{
    const uint32_t *fields = op_launch(module, op)->fields;
    double threads = volume_of(module, fields + GKP_BLOCK);
    int64_t shared_bytes;
    struct gpu gpu = find_gpu(FIRST_WITH_DEPENDENT_LAUNCH);
    gpu.processors = machine->processors;
    return machine->processors > 0 && threads >= 1 &&
           is_constant_integer(module->context, fields[GKP_SHARED], &shared_bytes) &&
           volume_of(module, fields + GKP_GRID) >
               (double)resident_blocks(&gpu, (int64_t)threads, shared_bytes);
}

void mark_kernels_without_releases(const struct module *module, const struct machine *machine)
{
    for (int pass = 0; pass < 2; pass++)
        EACH(block, module->blocks)
            EACH(op, block->ops)
                if (op->launch != NONE)
                    op->kernel->never_releases = pass == 0 || (op->kernel->never_releases &&
                                                               overfills_gpu(module, op, machine));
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
    bool has_blocks = true;
    for (int axis = 0; axis < 3; axis++)
        has_blocks &= range_of(module, launch->fields[GKP_GRID + axis]).least > 0;
    return !launch->cooperative && has_blocks;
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

bool may_be_merged_dependently(const struct module *module, const struct op *op,
                               const struct code *code, enum dependent_policy policy)
{
    if (policy == DEPENDENT_OFF)
        return false;
    return op->kernel ? can_launch_dependently(module, op, code)
                      : code->prepares && !writes_constant_memory(module, op);
}
