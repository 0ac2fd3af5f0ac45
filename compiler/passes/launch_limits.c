/* Reports the launches that a GPU architecture would refuse. A size that depends on a scalar is
 * taken at its least, and an architecture at its largest GPU, so only certain failures are
 * reported. The runtime makes the exact checks. */
#include "compiler/passes/launches.h"
#include "compiler/toolchain/gpus.h"
#include "runtime/plan/architectures.h"

enum resource { NO_RESOURCE, SHARED_MEMORY, REGISTERS, CLUSTER, RESIDENCY, RESOURCE_COUNT };

struct demand {
    int64_t blocks, threads;
    int64_t dynamic_shared, static_shared;
    uint32_t registers; /* of each thread, or 0 */
    uint32_t cluster;
    bool cooperative;
};

struct refusal {
    struct gpu gpu;
    enum resource resource;
    struct demand demand;
};

struct checker {
    const struct module *module;
    const architecture_list *named;
    struct diagnostics *diagnostics;
    VECTOR(struct refusal) refusals; /* of the current op */
    size_t acceptances;
};

/* The product of the fields, where one that is not a constant counts as `least`. */
static int64_t product_or(const struct module *module, const uint32_t *fields, int count,
                          int64_t least)
{
    int64_t product = 1;
    for (int i = 0; i < count; i++) {
        int64_t value;
        if (__builtin_mul_overflow(
                product, is_constant_integer(module->context, fields[i], &value) ? value : least,
                &product))
            return INT64_MAX;
    }
    return product;
}

static struct demand demand_of(const struct module *module, const struct launch *launch)
{
    return (struct demand){.blocks = product_or(module, launch->fields + GKP_GRID, 3, 1),
                           .threads = product_or(module, launch->fields + GKP_BLOCK, 3, 1),
                           .dynamic_shared = product_or(module, launch->fields + GKP_SHARED, 1, 0),
                           .cluster = cluster_blocks(launch),
                           .cooperative = launch->cooperative};
}

static int64_t limit_of(const struct gpu *gpu, enum resource resource, const struct demand *demand)
{
    if (resource == CLUSTER)
        return gpu->cluster;
    if (resource == REGISTERS)
        return most_threads_with(demand->registers);
    if (resource == SHARED_MEMORY)
        return (int64_t)gpu->shared_kib_per_block * 1024;
    return resident_blocks(gpu, demand->threads, demand->dynamic_shared + demand->static_shared);
}

static enum resource find_exceeded(const struct gpu *gpu, const struct demand *demand)
{
    if (demand->cluster > limit_of(gpu, CLUSTER, demand))
        return CLUSTER;
    if (!gpu->processors)
        return NO_RESOURCE;
    if (demand->dynamic_shared + demand->static_shared > limit_of(gpu, SHARED_MEMORY, demand))
        return SHARED_MEMORY;
    if (demand->threads > limit_of(gpu, REGISTERS, demand))
        return REGISTERS;
    if (demand->cooperative && demand->blocks > limit_of(gpu, RESIDENCY, demand))
        return RESIDENCY;
    return NO_RESOURCE;
}

/* As the driver chooses: the newest cubin that runs, or else the newest PTX. */
static const struct gpu_build *build_for(const struct kernel_code *code, uint32_t architecture)
{
    const struct gpu_build *best = NULL;
    for (size_t i = 0; code && i < code->builds.count; i++) {
        const struct gpu_build *build = &code->builds.items[i];
        if (!gk_code_runs_on(architecture, build->architecture, build->suffix, build->is_cubin))
            continue;
        if (!best || build->is_cubin > best->is_cubin ||
            (build->is_cubin == best->is_cubin && build->architecture > best->architecture))
            best = build;
    }
    return best;
}

static void try_gpu(struct checker *c, struct gpu gpu, const struct gpu_build *build,
                    struct demand demand)
{
    EACH(refusal, c->refusals)
        if (refusal->gpu.architecture == gpu.architecture)
            return;
    demand.static_shared = build ? build->static_shared : 0;
    demand.registers = build ? build->registers : 0;
    enum resource resource = find_exceeded(&gpu, &demand);
    if (resource == NO_RESOURCE)
        c->acceptances++;
    else
        PUSH(c->refusals, (struct refusal){gpu, resource, demand});
}

static void try_gpus(struct checker *c, const struct kernel_code *code, struct demand demand)
{
    c->refusals.count = c->acceptances = 0;
    EACH(named, *c->named)
        try_gpu(c, find_gpu(named->number), build_for(code, named->number), demand);
    for (const struct gpu *gpu = known_gpus; c->named->count == 0 && gpu->architecture; gpu++) {
        const struct gpu_build *build = build_for(code, gpu->architecture);
        if (build ? gpu->is_common || build->architecture == gpu->architecture
                  : gpu->is_common && !code)
            try_gpu(c, *gpu, build, demand);
    }
}

static const char *describe_need(struct pool *pool, const struct refusal *r)
{
    const struct demand *demand = &r->demand;
    long long shared = demand->dynamic_shared + demand->static_shared;
    if (r->resource == CLUSTER)
        return pool_format(pool, "clusters of %u block%s", demand->cluster,
                           plural(demand->cluster));
    if (r->resource == REGISTERS)
        return pool_format(pool, "%lld threads in a block, with %u registers for each",
                           (long long)demand->threads, demand->registers);
    if (r->resource == RESIDENCY)
        return pool_format(
            pool, "all its %lld blocks of %lld thread%s%s resident at once, being cooperative",
            (long long)demand->blocks, (long long)demand->threads,
            plural((uint64_t)demand->threads),
            shared ? pool_format(pool, " and %lld shared bytes", shared) : "");
    return pool_format(pool, "%lld bytes of shared memory in a block%s", shared,
                       demand->static_shared ? pool_format(pool, " (%lld of them static)",
                                                           (long long)demand->static_shared)
                                             : "");
}

/* Returns text such as "needs ..., but there can be at most 64 on sm_75", or NULL if no GPU lacks
 * the resource. */
static const char *describe_excess(const struct checker *c, struct pool *pool,
                                   enum resource resource)
{
    const char *text = NULL;
    int64_t previous = -1;
    EACH(r, c->refusals) {
        if (r->resource != resource)
            continue;
        int64_t limit = limit_of(&r->gpu, resource, &r->demand);
        text = text ? pool_format(pool, "%s%s", text, limit == previous ? "," : ";")
                    : pool_format(pool, "needs %s, but there can be", describe_need(pool, r));
        if (limit != previous)
            text = limit ? pool_format(pool, "%s at most %lld on", text, (long long)limit)
                         : pool_format(pool, "%s none on", text);
        text = pool_format(pool, "%s sm_%u", text, r->gpu.architecture);
        previous = limit;
    }
    return text;
}

static bool report_refusals(const struct checker *c, const struct op *op)
{
    static const char *const remedies[] = {
        [SHARED_MEMORY] = "use smaller tiles",
        [REGISTERS] = "use a smaller block, or give the kernel __launch_bounds__",
        [CLUSTER] = "clusters need sm_90 or later, and only some GPUs take more than 8 blocks",
        [RESIDENCY] = "launch fewer blocks and loop in the kernel"};
    bool is_error = c->named->count > 0 || c->acceptances == 0;
    struct pool pool = {0};
    const char *needs = NULL, *remedy = NULL;
    for (enum resource resource = SHARED_MEMORY; resource < RESOURCE_COUNT; resource++) {
        const char *need = describe_excess(c, &pool, resource);
        if (need) {
            needs = needs ? pool_format(&pool, "%s. It also %s", needs, need) : need;
            remedy = remedy ? remedy : remedies[resource];
        }
    }
    if (is_error) {
        report_error(c->diagnostics, op->location, "'%s' %s", op->name, needs);
        report_note(c->diagnostics, op->kernel->location, "its launch is set here; %s", remedy);
    } else {
        /* At the declaration, so that many calls make one warning. */
        report_warning(c->diagnostics, op->kernel->location, "'%s' %s", op->name, needs);
        report_note(c->diagnostics, op->location,
                    "in this call; the plan will not run on those GPUs, and --arch names the "
                    "ones that it is for");
    }
    pool_free(&pool);
    return !is_error;
}

bool check_launch_limits(const struct module *module, const struct code *code,
                         const architecture_list *named, struct diagnostics *d)
{
    struct checker c = {module, named, d, .acceptances = 0};
    bool ok = true;
    EACH(block, module->blocks)
        EACH(op, block->ops) {
            if (op->launch == NONE)
                continue;
            try_gpus(&c, cuda_code_of(code, op->kernel), demand_of(module, op_launch(module, op)));
            if (c.refusals.count > 0)
                ok &= report_refusals(&c, op);
        }
    free(c.refusals.items);
    return ok;
}
