/* Samples calls, and remembers the samples. Calls with equal numbers and launches share one. Once a
 * third of the budget is spent, so do calls whose numbers are within a quarter or so of each other;
 * and once all of it is, so do all the calls of a kernel. */
#include "compiler/passes/call_samples.h"

#include "compiler/base/hash.h"

/* In interpreted instructions, which take about 150 ns each. */
enum { BUDGET = 9000000, LEAST_CHARGE = 1000 };
enum { MOST_THREADS = 1024, KEPT_BITS = 3 };

struct sampled_kernel {
    bool is_known;
    struct sampler *sampler; /* NULL if there is no PTX */
    const struct ptx_function *function;
    const struct gpu_build *build;
    const struct sample *first;
};

struct remembered {
    const struct sample *sample;
    UT_hash_handle hh;
};

struct parsed_image {
    const char *text;
    const struct ptx_module *module;
    struct sampler *sampler;
    UT_hash_handle hh;
};

struct call_sampler {
    struct pool pool;
    const struct module *module;
    const struct code *code;
    uint32_t architecture;
    const struct gk_number *defaults;
    struct sampled_kernel *kernels; /* by number */
    struct parsed_image *images;
    struct remembered *exact, *rough;
    uint64_t steps;
    VECTOR(struct sample_argument) arguments;
    VECTOR(uint64_t) key;
};

struct call_sampler *new_call_sampler(const struct module *module, const struct code *code,
                                      const struct gpu *gpu, const struct gk_number *defaults)
{
    struct call_sampler *s = NEW_ARRAY(struct call_sampler, 1);
    *s = (struct call_sampler){
        .module = module, .code = code, .architecture = gpu->architecture, .defaults = defaults};
    s->kernels = POOL_ARRAY(&s->pool, struct sampled_kernel, code->kernels.count);
    return s;
}

/* The newest that the GPU can run is best, and then the oldest of the others. */
static uint32_t distance(const struct call_sampler *s, uint32_t architecture)
{
    return architecture <= s->architecture ? s->architecture - architecture : architecture;
}

static void find_in_ptx(struct call_sampler *s, const char *text, const char *symbol,
                        struct sampled_kernel *k)
{
    struct parsed_image *image;
    HASH_FIND_PTR(s->images, &text, image);
    if (!image) {
        image =
            POOL_INIT(&s->pool, struct parsed_image, {text, .module = parse_ptx(&s->pool, text)});
        image->sampler = image->module ? new_sampler(&s->pool, image->module) : NULL;
        HASH_ADD_PTR(s->images, text, image);
    }
    k->function = image->module ? find_ptx_function(image->module, ptx_span(symbol)) : NULL;
    k->sampler = k->function ? image->sampler : NULL;
}

static void find_ptx(struct call_sampler *s, const struct kernel_code *code,
                     struct sampled_kernel *k)
{
    const struct image *images = s->code->images.items;
    const struct binding *best = NULL;
    EACH(b, code->bindings)
        if (images[b->image].source.ptx &&
            (!best || distance(s, images[b->image].architecture) <
                          distance(s, images[best->image].architecture)))
            best = b;
    EACH(build, code->builds)
        if (!k->build || 2 * distance(s, build->architecture) + !build->is_cubin <
                             2 * distance(s, k->build->architecture) + !k->build->is_cubin)
            k->build = build;
    if (best)
        find_in_ptx(s, images[best->image].source.ptx, best->symbol, k);
}

static bool find_bits(const struct call_sampler *s, const struct op *op, uint32_t i, uint64_t *bits)
{
    const struct argument *a = &s->module->arguments.items[op->arguments.first + i];
    if (!a->is_tensor)
        return gk_types[a->type].size <= sizeof *bits && s->defaults[a->index].kind != GK_FAULT &&
               !gk_store_number(s->defaults[a->index], a->type, bits);
    if (!is_absent(op_access(s->module, op, a->index)))
        *bits = region_address(region_of_access(a->index));
    return op->kernel->parameters[i].mode != MODE_VALUE;
}

static bool may_change(const struct module *module, const struct op *op, uint32_t i)
{
    const struct argument *a = &module->arguments.items[op->arguments.first + i];
    return !a->is_tensor && module->context->expressions.items[a->index].operation > GKP_REAL;
}

static void list_arguments(struct call_sampler *s, const struct op *op, bool only_constants)
{
    const struct kernel *kernel = op->kernel;
    s->arguments.count = 0;
    for (uint32_t i = 0, passed = 0; i < kernel->parameter_count; passed++)
        for (uint32_t end = next_passed(kernel, i); i < end; i++) {
            const struct kernel_parameter *p = &kernel->parameters[i];
            struct sample_argument a = {passed, p->within ? (uint16_t)p->offset : 0,
                                        (uint16_t)parameter_size(p), .bits = 0};
            if (!(only_constants && may_change(s->module, op, i)) && find_bits(s, op, i, &a.bits))
                PUSH(s->arguments, a);
        }
}

static bool evaluate_launch(const struct call_sampler *s, const struct op *op,
                            struct sampled_launch *launch, struct launch_facts *facts)
{
    uint32_t fields[GKP_LAUNCH_FIELDS];
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        struct gk_number n = s->defaults[op_launch(s->module, op)->fields[i]];
        if (n.kind != GK_INTEGER || n.integer < (i != GKP_SHARED) || n.integer > INT32_MAX)
            return false;
        fields[i] = (uint32_t)n.integer;
    }
    memcpy(launch->grid, fields + GKP_GRID, sizeof launch->grid);
    memcpy(launch->block, fields + GKP_BLOCK, sizeof launch->block);
    double threads = (double)launch->block[0] * launch->block[1] * launch->block[2];
    facts->blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
    facts->threads = (uint32_t)MIN(threads, MOST_THREADS);
    facts->shared_bytes = fields[GKP_SHARED];
    return threads <= MOST_THREADS;
}

static uint64_t rounded(uint64_t number)
{
    int dropped = number ? 64 - __builtin_clzll(number) - KEPT_BITS : 0;
    return dropped > 0 ? number >> dropped << dropped : number;
}

/* The entry's sample is NULL if it is new. Without `adds`, so is the entry. */
static struct remembered *recall(struct call_sampler *s, struct remembered **table, bool adds)
{
    struct remembered *entry;
    size_t size = s->key.count * sizeof *s->key.items;
    HASH_FIND(hh, *table, s->key.items, size, entry);
    if (!entry && adds) {
        const char *key = pool_copy(&s->pool, s->key.items, size);
        entry = POOL_NEW(&s->pool, struct remembered);
        HASH_ADD_KEYPTR(hh, *table, key, size, entry);
    }
    return entry;
}

static void make_key(struct call_sampler *s, const struct op *op,
                     const struct sampled_launch *launch, bool is_rough)
{
    s->key.count = 0;
    PUSH(s->key, op->kernel->number);
    for (int i = 0; i < 3; i++)
        PUSH(s->key,
             (is_rough ? rounded(launch->grid[i]) : launch->grid[i]) << 32 | launch->block[i]);
    EACH(a, s->arguments)
        PUSH(s->key, is_rough ? rounded(a->bits) : a->bits);
}

static const struct sample *find_sample(struct call_sampler *s, const struct op *op,
                                        struct sampled_kernel *k,
                                        const struct sampled_launch *launch)
{
    bool has_budget = s->steps < BUDGET || !k->first;
    make_key(s, op, launch, false);
    struct remembered *exact = recall(s, &s->exact, s->steps < BUDGET / 3);
    if (exact && exact->sample)
        return exact->sample;
    make_key(s, op, launch, true);
    struct remembered *rough = recall(s, &s->rough, has_budget);
    if (!rough || (!exact && rough->sample))
        return rough ? rough->sample : k->first;
    struct sample *sample = POOL_NEW(&s->pool, struct sample);
    s->steps += LEAST_CHARGE;
    if (!sample_launch(k->sampler, k->function, launch, &s->steps, sample)) {
        k->sampler = NULL;
        return NULL;
    }
    if (exact)
        exact->sample = sample;
    rough->sample = rough->sample ? rough->sample : sample;
    k->first = k->first ? k->first : sample;
    return sample;
}

bool prepare_call(struct call_sampler *s, const struct op *op, bool only_constants,
                  struct launch_facts *facts, struct prepared_call *call)
{
    const struct kernel_code *code = cuda_code_of(s->code, op->kernel);
    if (!code || !evaluate_launch(s, op, &call->launch, facts))
        return false;
    struct sampled_kernel *k = &s->kernels[op->kernel->number];
    if (!k->is_known)
        find_ptx(s, code, k);
    k->is_known = true;
    if (!k->sampler)
        return false;
    facts->shared_bytes += MIN(k->build->static_shared, INT32_MAX);
    facts->registers = k->build->registers;
    list_arguments(s, op, only_constants);
    call->launch.arguments = call->arguments = s->arguments.items;
    call->launch.argument_count = s->arguments.count;
    call->sampler = k->sampler;
    call->function = k->function;
    return true;
}

const struct sample *sample_call(struct call_sampler *s, const struct op *op,
                                 struct launch_facts *facts)
{
    struct prepared_call call;
    return prepare_call(s, op, false, facts, &call)
               ? find_sample(s, op, &s->kernels[op->kernel->number], &call.launch)
               : NULL;
}

const struct sample *sample_blindly(struct call_sampler *s, const struct launchable *kernel,
                                    struct launch_facts *facts)
{
    enum { USUAL_THREADS = 256 };
    struct sampled_kernel k = {0};
    find_in_ptx(s, kernel->ptx, kernel->symbol, &k);
    if (!k.sampler)
        return NULL;
    const struct launch_bounds *bounds = &k.function->bounds;
    uint32_t threads = bounds->block[0] * bounds->block[1] * bounds->block[2];
    threads = threads ? threads : bounds->most_threads ? bounds->most_threads : USUAL_THREADS;
    *facts = (struct launch_facts){.threads = MIN(threads, MOST_THREADS),
                                   .shared_bytes = kernel->shared_bytes};
    s->key.count = 0;
    PUSH(s->key, (uintptr_t)k.function);
    struct remembered *entry = recall(s, &s->exact, true);
    if (entry->sample)
        return entry->sample;
    struct sample *sample = POOL_NEW(&s->pool, struct sample);
    struct sampled_launch launch = {{USUAL_THREADS, 1, 1}, .block = {facts->threads, 1, 1}};
    return entry->sample =
               sample_launch(k.sampler, k.function, &launch, &s->steps, sample) ? sample : NULL;
}

void call_sampler_free(struct call_sampler *s)
{
    HASH_CLEAR(hh, s->images);
    HASH_CLEAR(hh, s->exact);
    HASH_CLEAR(hh, s->rough);
    free(s->arguments.items);
    free(s->key.items);
    pool_free(&s->pool);
    free(s);
}
