/* What may be merged, and what a merged launch takes. */
#include <math.h>

#include "compiler/ir/scalar_ranges.h"
#include "compiler/schedule/launch_time.h"
#include "compiler/schedule/merging.h"
#include "runtime/plan/merges.h"
#include "runtime/plan/move.h"

/* Arguments that a kernel read as constants take registers in a dispatcher. */
enum { SPARE_REGISTERS = 4 };
enum { WARP = 32, UNKNOWN_REGISTERS = 64, LARGEST_RECORD = 1024 };
enum { FILL_VALUE_BYTES = 16 };
/* So many ops with this many blocks each still make a grid that CUDA allows. */
enum { MOST_BLOCKS = 1 << 23 };
/* What it costs a block to find its record: issue cycles for each warp, and its latency. */
static const double lookup_cycles = 12, lookup_picoseconds = 1e5;
/* Below this many launches' time, a slower copy loses less than dependent launch saves. */
static const double short_in_launches = 4;

static uint32_t size_of_record(const struct module *module, const struct op *op)
{
    uint32_t end = sizeof(struct gk_merge_record);
    if (op->kind != KERNEL_OP) {
        end = gk_place_argument(end + 2 * sizeof(void *), FILL_VALUE_BYTES) + FILL_VALUE_BYTES +
              offsetof(struct gk_move, axes) +
              MAX(op_access(module, op, 0)->rank, 1) * sizeof(struct gk_move_axis);
        return (uint32_t)gk_align_up(end, GK_RECORD_ALIGNMENT);
    }
    const struct kernel *kernel = op->kernel;
    for (uint32_t i = 0; i < kernel->parameter_count; i = next_passed(kernel, i)) {
        const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
        uint32_t size = s ? s->size : parameter_size(&kernel->parameters[i]);
        end = gk_place_argument(end, size) + size;
    }
    for (size_t i = 0; i < kernel->passing_count + kernel->globals.count + op_may_vary(module, op);
         i++)
        end = gk_place_argument(end, sizeof(void *)) + sizeof(void *);
    return (uint32_t)gk_align_up(end, GK_RECORD_ALIGNMENT);
}

/* A report does not build generated kernels, and must agree with the plan. So they are judged by
 * their declarations alone. */
static const struct kernel_code *surveyed_code(const struct code *code, const struct op *op)
{
    return op->kernel && op->kernel->library && !op->kernel->library->is_generated
               ? cuda_code_of(code, op->kernel)
               : NULL;
}

static uint8_t register_class_of(const struct code *code, const struct op *op)
{
    const struct kernel_code *built = surveyed_code(code, op);
    uint32_t registers = built ? most_registers(built) : LEAST_REGISTERS;
    uint8_t class = built && registers + SPARE_REGISTERS > LEAST_REGISTERS;
    while ((uint32_t)LEAST_REGISTERS << class < (registers ? registers : UNKNOWN_REGISTERS))
        class ++;
    return class;
}

/* The product of a block's extents, or a size in bytes; -1 if it depends on scalars. */
static int64_t constant_of(const struct module *module, const uint32_t *fields, int count)
{
    int64_t product = 1;
    for (int i = 0; i < count; i++) {
        int64_t value;
        if (!is_constant_integer(module->context, fields[i], &value) || value > INT32_MAX)
            return -1;
        product *= value;
    }
    return product;
}

static const char *obstacle_in_launch(const struct module *module, const struct op *op,
                                      uint8_t register_class)
{
    const struct launch *launch = op_launch(module, op);
    int64_t threads = constant_of(module, launch->fields + GKP_BLOCK, 3);
    double blocks = 1;
    for (int axis = 0; axis < 3; axis++)
        blocks *= (double)range_of(module, launch->fields[GKP_GRID + axis]).most;
    if (launch->cooperative || launch->cluster[0])
        return launch->cooperative ? "it is a cooperative launch" : "it uses clusters";
    if (launch->priority || op->kernel->cache != GKRT_CACHE_ANY ||
        op->kernel->carveout != GKP_NO_INDEX)
        return "it has a priority or a cache setting of its own";
    if (threads < 1 || constant_of(module, launch->fields + GKP_SHARED, 1) < 0)
        return "its block or its shared memory depends on a scalar";
    if (blocks > MOST_BLOCKS)
        return "its grid may have over 8,388,608 blocks; bounds on its scalars could rule that out";
    return threads > most_threads_with(LEAST_REGISTERS << register_class)
               ? "its block needs nearly all the registers of a multiprocessor"
               : NULL;
}

const char *find_merge_obstacle(const struct module *module, const struct code *code,
                                const struct op *op)
{
    if (op->control != NONE || op->kind == OPAQUE_OP || op->place == GKP_ON_HOST ||
        op->stream_class != GKP_COMPUTE_STREAM)
        return "it is not a launch on a GPU";
    if (op->by_host || op->effect)
        return op->effect ? "it has an effect" : "the host issues it in each run";
    if (op->kind != KERNEL_OP)
        return NULL;
    const struct kernel *kernel = op->kernel;
    const struct kernel_code *built = surveyed_code(code, op);
    if (kernel->is_function)
        return "it is a function, which makes its own launches";
    if (op->launch == NONE || !(built || (kernel->library && kernel->library->is_generated)))
        return "gkc does not have its PTX";
    if (built && built->merge_obstacle)
        return built->merge_obstacle;
    EACH_PASSING(p, kernel)
        if (p->kind != GKP_PASS_VALUE)
            return "it takes a texture, a tensor map, a table of pointers or a grid from a tensor";
    if (size_of_record(module, op) > LARGEST_RECORD)
        return "its arguments take over 1,000 bytes";
    return obstacle_in_launch(module, op, register_class_of(code, op));
}

static double resident_on_device(const struct machine *machine, struct launch_needs needs)
{
    struct gpu gpu = gpu_of_machine(machine);
    struct launch_facts facts = {.threads = needs.threads,
                                 .shared_bytes = needs.shared,
                                 .registers = LEAST_REGISTERS << needs.register_class};
    return resident_on_one(&gpu, &facts) * machine->processors;
}

struct launch_needs needs_of_op(const struct module *module, const struct code *code,
                                const struct machine *machine, const struct gk_number *defaults,
                                const struct op *op, struct estimate estimate,
                                enum dependent_policy policy)
{
    if (find_merge_obstacle(module, code, op))
        return (struct launch_needs){0};
    struct launch_needs needs = {1,
                                 GK_MOVE_THREADS,
                                 .record_size = size_of_record(module, op),
                                 op->kernel ? op->kernel->number / FAMILY_SIZE + 1 : 0,
                                 op->place,
                                 register_class_of(code, op),
                                 !may_be_merged_dependently(module, op, code, policy)};
    double blocks = launch_size_of(module, defaults, op).blocks;
    if (op->kind == KERNEL_OP) {
        const uint32_t *fields = op_launch(module, op)->fields;
        const struct kernel_code *built = surveyed_code(code, op);
        needs.threads = (uint32_t)constant_of(module, fields + GKP_BLOCK, 3);
        needs.shared = (uint32_t)constant_of(module, fields + GKP_SHARED, 1) +
                       (built ? built->merged_shared : 0);
        needs.prefers_plain = !may_launch_dependently(module, op, code, policy);
    }
    double busy = (double)estimate.busy, load = MIN((double)estimate.load, busy),
           waves = ceil(MAX(blocks, 1) / resident_on_device(machine, needs)),
           lookup = 1e12 * lookup_cycles * ceil((double)needs.threads / WARP) / machine->clock;
    needs.blocks = (float)blocks;
    needs.busy = (float)busy;
    needs.latency = (float)cbrt(busy * busy * busy - load * load * load);
    needs.load = (float)(load + blocks * lookup / machine->processors);
    needs.block_time = (float)(blocks * (busy / waves + lookup_picoseconds));
    needs.block_load = (float)(load * machine->processors / MAX(blocks, 1));
    return needs;
}

struct launch_needs join_needs(struct launch_needs a, struct launch_needs b)
{
    return (struct launch_needs){a.ops + b.ops,
                                 MAX(a.threads, b.threads),
                                 MAX(a.shared, b.shared),
                                 MAX(a.record_size, b.record_size),
                                 MAX(a.family, b.family),
                                 b.place,
                                 MAX(a.register_class, b.register_class),
                                 a.must_be_plain || b.must_be_plain,
                                 a.prefers_plain || b.prefers_plain,
                                 a.blocks + b.blocks,
                                 MAX(a.busy, b.busy),
                                 MAX(a.latency, b.latency),
                                 a.load + b.load,
                                 a.block_time + b.block_time,
                                 MAX(a.block_load, b.block_load)};
}

uint32_t table_size_of(struct launch_needs needs)
{
    return (uint32_t)sizeof(struct gk_merge_table) + needs.ops * needs.record_size;
}

bool is_launchable(struct launch_needs needs)
{
    return needs.ops <= GK_MOST_MERGED && table_size_of(needs) <= GK_LARGEST_TABLE &&
           needs.threads <= most_threads_with(LEAST_REGISTERS << needs.register_class);
}

bool is_dependent(const struct machine *machine, struct launch_needs needs)
{
    return !needs.must_be_plain &&
           !(needs.prefers_plain && needs.busy > short_in_launches * (double)machine->launch);
}

double merged_load(const struct machine *machine, struct launch_needs needs)
{
    return MAX(MAX(needs.load, needs.blocks * (double)machine->block),
               needs.block_time / resident_on_device(machine, needs));
}

struct estimate estimate_merged(const struct machine *machine, struct launch_needs needs)
{
    double load = merged_load(machine, needs), latency = needs.latency,
           busy = MAX(cbrt(latency * latency * latency + load * load * load), needs.busy);
    uint64_t gap = is_dependent(machine, needs) ? machine->dependent_launch : machine->launch,
             alone = gap + (uint64_t)busy;
    return (struct estimate){alone, MIN(MAX((uint64_t)load, machine->issue), alone), (uint64_t)busy,
                             (uint64_t)load};
}

/* Blocks that start early crowd onto whichever multiprocessors are free. That does no harm if they
 * are light, or if they fill the device anyway. */
enum gkp_release merged_release(const struct machine *machine, struct launch_needs needs)
{
    double resident = resident_on_device(machine, needs),
           crowded = needs.block_load * resident / machine->processors;
    if (needs.blocks > resident || crowded < (double)machine->dependent_launch)
        return GKP_RELEASE_STARTED;
    return needs.busy < short_in_launches * (double)machine->launch ? GKP_RELEASE_WAITED
                                                                    : GKP_RELEASE_EXIT;
}
