/* A roofline model, extended for launches that underfill a GPU. A launch's device time is its work
 * at the whole device's rates. With too few threads to reach those rates it takes longer. It also
 * takes somewhat longer when it only just fills the device, since its last threads run on one that
 * is emptying. docs/internals/scheduling.md has the formulas. */
#include "compiler/schedule/estimate.h"

#include "compiler/ir/scalar_ranges.h"

/* A copy or a fill is taken to have a thread for this many bytes of traffic, in blocks of 256. */
enum { BYTES_OF_A_THREAD = 8, MOVE_BLOCK = 256 };
static const double draining = 0.4;

struct gk_number *evaluate_defaults(const struct module *module)
{
    struct gk_number *values = NEW_ARRAY(struct gk_number, module->context->expressions.count);
    for (uint32_t i = 0; i < module->context->expressions.count; i++)
        values[i] = facts_about(module, i).planned;
    return values;
}

struct launch_size launch_size_of(const struct module *module, const struct gk_number *defaults,
                                  const struct op *op)
{
    if (op->kind == COPY_OP || op->kind == FILL_OP)
        return (struct launch_size){1 + op->bytes / BYTES_OF_A_THREAD / MOVE_BLOCK,
                                    1 + op->bytes / BYTES_OF_A_THREAD};
    if (op->kind != KERNEL_OP || op->launch == NONE)
        return (struct launch_size){op->threads / MOVE_BLOCK, op->threads};
    struct launch_size size = {1, 1};
    for (int i = 0; i < GKP_SHARED; i++) {
        struct gk_number value = defaults[op_launch(module, op)->fields[i]];
        double length = value.kind == GK_FAULT ? 0 : MAX(gk_as_real(value), 0);
        size.threads *= length;
        size.blocks *= i < GKP_BLOCK ? length : 1;
    }
    return size;
}

/* How long a launch is busy, as a multiple of its device time. */
static double underfill_slowdown(const struct machine *machine, struct launch_size size)
{
    if (size.threads == 0)
        return 1;
    double latency = MAX((double)machine->processors * machine->saturation / size.threads,
                         machine->processors / size.blocks);
    return latency >= 1 ? latency + draining / (latency * latency) : 1 + draining * latency;
}

static uint64_t rounded(double picoseconds)
{
    return (uint64_t)MIN(picoseconds + 0.5, (double)GKP_MAX_PICOSECONDS);
}

static double work_of(const struct machine *machine, const struct op *op)
{
    double rate =
        op->uses_tensor_cores && machine->tensor_flops > 0 ? machine->tensor_flops : machine->flops;
    return 1e12 *
           MAX(op->flops / rate, seconds_to_move(machine, op->bytes, op->bytes * (1 - op->cached)));
}

uint64_t estimate_transfer(const struct machine *machine, double bytes, bool is_peer)
{
    enum { ENGINE_LATENCY = 3000000 };
    return ENGINE_LATENCY + rounded(1e12 * bytes / (is_peer ? machine->peer_link : machine->link));
}

/* In a CUDA target: a copy between places, or an op on the host. Neither loads a GPU. */
static uint64_t estimate_elsewhere(const struct machine *machine, const struct module *module,
                                   const struct op *op)
{
    enum { CALLBACK_LATENCY = 10000000 };
    if (op->stream_class == GKP_COMPUTE_STREAM) {
        struct machine host = builtin_machine(GKP_HOST);
        return CALLBACK_LATENCY + host.launch + rounded(work_of(&host, op));
    }
    bool is_peer = op_access(module, op, 0)->place != GKP_ON_HOST &&
                   op_access(module, op, 1)->place != GKP_ON_HOST;
    return estimate_transfer(machine, op->bytes, is_peer);
}

struct estimate estimate_op(const struct machine *machine, const struct module *module,
                            const struct gk_number *defaults, const struct op *op,
                            uint64_t measured, bool launches_dependently)
{
    double work = work_of(machine, op);
    uint64_t known = measured != NO_COST ? measured : op->cost;
    if (machine->backend == GKP_CUDA && (op->stream_class || op->place == GKP_ON_HOST))
        return (struct estimate){known != NO_COST ? known : estimate_elsewhere(machine, module, op),
                                 .device_time = 0};
    if (machine->processors == 0)
        return (struct estimate){known != NO_COST ? known : machine->launch + rounded(work),
                                 .device_time = 0};
    struct launch_size size = launch_size_of(module, defaults, op);
    double slowdown = underfill_slowdown(machine, size);
    struct estimate estimate;
    if (known == NO_COST && op->busy > 0) {
        estimate = (struct estimate){machine->launch + rounded(op->busy),
                                     .device_time = rounded(op->load)};
    } else if (known == NO_COST) {
        double starting = size.blocks * (double)machine->block;
        estimate = (struct estimate){machine->launch + rounded(MAX(work * slowdown, starting)),
                                     .device_time = rounded(MAX(work, starting))};
    } else if (size.threads > 0) {
        double busy = (double)(known - MIN(known, machine->launch));
        estimate = (struct estimate){known, .device_time = rounded(busy / slowdown)};
    } else {
        return (struct estimate){known, .device_time = 0};
    }
    estimate.busy = estimate.alone - MIN(estimate.alone, machine->launch);
    estimate.load = estimate.device_time;
    /* Ops are measured as plain launches; a written cost stands. */
    if (launches_dependently && (measured != NO_COST || known == NO_COST) &&
        machine->dependent_launch < machine->launch)
        estimate.alone -= MIN(machine->launch - machine->dependent_launch, estimate.alone / 2);
    estimate.device_time = MIN(MAX(estimate.device_time, machine->issue), estimate.alone);
    return estimate;
}

double count_iterations(const struct module *module, const struct gk_number *defaults,
                        const struct op *op, int side)
{
    struct gk_number count =
        defaults[module->arguments.items[op->arguments.first + GKP_COUNT_ARGUMENT].index];
    double iterations = count.kind == GK_FAULT ? 1 : MAX(gk_as_real(count), 0);
    if (op->kind == LOOP_OP)
        return iterations;
    return op_access(module, op, 0)->buffer != NONE || (iterations > 0) != side;
}

/* Each iteration also pays for two launches: its test, and the start of its block. */
struct estimate estimate_iterations(const struct machine *machine, double iterations,
                                    struct estimate iteration)
{
    static const double longest = 0x1p46; /* about a minute; a loop's maximum is often far off */
    double each = (double)iteration.alone + 2 * (double)machine->launch;
    iterations = MIN(iterations, MAX(longest / MAX(each, 1), 1));
    return (struct estimate){rounded((double)machine->launch + iterations * each),
                             .device_time = rounded(iterations * (double)iteration.device_time)};
}
