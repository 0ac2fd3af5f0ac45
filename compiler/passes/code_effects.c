/* Finds the real kernel behind each call in the catalogue, and checks the calls' arguments. */
#include "compiler/passes/code_effects.h"

#include "compiler/toolchain/globals.h"

struct analysis {
    struct module *module;
    struct catalogue *catalogue;
    struct diagnostics *diagnostics;
    struct pool pool;
    called_list called; /* a kernel's `number` is its place here, until the pass ends */
};

static void list_called(struct analysis *a)
{
    EACH(block, a->module->blocks)
        EACH(op, block->ops) {
            struct kernel *kernel = op->kernel;
            if (!kernel || !kernel->library || kernel->number != NONE ||
                is_own_code(kernel->library))
                continue;
            kernel->number = (uint32_t)a->called.count;
            POOL_PUSH(&a->pool, a->called,
                      (struct called_kernel){kernel, op->location, .listing = NULL});
        }
}

static const struct listing *look_up(struct analysis *a, const struct kernel *kernel)
{
    const struct library *library = kernel->library;
    if (!a->catalogue->is_targeted[CUDA_CODE] || library->files[CUDA_CODE].count == 0 ||
        !(kernel->has_launch || kernel->is_function))
        return NULL;
    struct wanted wanted = wanted_kernel(kernel);
    return look_up_library(a->catalogue, library, CUDA_KERNELS,
                           kernel->is_function ? NULL : &wanted, 0);
}

/* Chooses as binding.c will, which also reports a kernel that is missing or does not fit. */
static void find_builds(struct analysis *a, struct called_kernel *called, const char *symbol)
{
    int best = 0;
    EACH(image, called->listing->images) {
        struct overload_choice own = choose_function(&image->functions, called->kernel,
                                                     symbol_of_instance(&image->instances, symbol));
        if (!own.fits || own.rank < best)
            continue;
        if (own.rank > best)
            called->builds.count = 0;
        best = own.rank;
        if (called->builds.count > 0 && !are_one_program(called->builds.items->image, image))
            continue;
        /* A fatbin lists it once for each of its members. */
        EACH(function, image->functions)
            if (strcmp(function->symbol, own.function->symbol) == 0)
                POOL_PUSH(&a->pool, called->builds, (struct real_kernel){image, function});
    }
}

static bool report_store(struct analysis *a, const struct called_kernel *called, uint32_t i,
                         struct memory_use use)
{
    const struct kernel_parameter *p = &called->kernel->parameters[i];
    const char *verb = use.certain_ways & IS_STORED ? "writes" : "updates";
    if (called->kernel->is_implicit)
        return FAIL(a->diagnostics, p->location, "this is marked 'in', but in %s '%s' %s it",
                    called->builds.items->image->file, called->kernel->name, verb);
    return FAIL(a->diagnostics, p->location,
                "'%s' of '%s' is declared 'in', but in %s the kernel %s it; declare it 'inout'",
                p->name, called->kernel->name, called->builds.items->image->file, verb);
}

static bool read_parameters(struct analysis *a, struct called_kernel *called)
{
    const struct kernel *kernel = called->kernel;
    const struct function *function = called->builds.items->function;
    called->alignments = POOL_ARRAY(&a->pool, uint32_t, kernel->parameter_count);
    bool ok = true;
    uint32_t passed = 0;
    for (uint32_t first = 0, end; first < kernel->parameter_count; first = end, passed++)
        for (uint32_t i = first; i < (end = next_passed(kernel, first)); i++) {
            struct kernel_parameter *p = &kernel->parameters[i];
            if (p->mode == MODE_VALUE)
                continue;
            const struct real_parameter *real = real_parameter_of(kernel, function, i);
            struct pointer_effect effect =
                effect_on_pointer(called->listing, function->symbol, passed, p->offset);
            struct memory_use use = use_of_tensor(effect, p->passed_as);
            p->is_loaded = use.ways & (IS_LOADED | IS_UPDATED_ATOMICALLY);
            if (p->passed_as == AS_ADDRESS)
                called->alignments[i] = MAX(effect.alignment, real ? real->alignment : 0);
            called->escaping = (use.ways & ESCAPES) && function->effects ? p : called->escaping;
            if (p->mode == MODE_IN && (use.certain_ways & (IS_STORED | IS_UPDATED_ATOMICALLY)))
                ok = report_store(a, called, i, use);
        }
    return ok;
}

static bool read_kernel(struct analysis *a, struct called_kernel *called)
{
    const struct kernel *kernel = called->kernel;
    called->listing = look_up(a, kernel);
    if (!called->listing || kernel->is_function)
        return true;
    struct wanted wanted = wanted_kernel(kernel);
    if (wanted.preferred)
        find_builds(a, called, wanted.preferred);
    if (called->builds.count == 0)
        find_builds(a, called, wanted.symbol);
    EACH(build, called->builds) {
        const struct effects *effects = build->function->effects;
        called->prints |= effects && effects->prints;
        called->asserts |= effects && effects->asserts;
        called->has_float_atomics |= effects && effects->has_float_atomics;
    }
    return called->builds.count == 0 || read_parameters(a, called);
}

static bool check_alignment(struct analysis *a, const struct op *op, uint32_t i, uint32_t alignment)
{
    struct module *module = a->module;
    const struct argument *argument = &module->arguments.items[op->arguments.first + i];
    const struct access *access =
        argument->is_tensor ? op_access(module, op, argument->index) : NULL;
    if (alignment <= 1 || !access || !holds_data(module, access))
        return true;
    struct buffer *buffer = &module->buffers.items[access->buffer];
    uint64_t size = gk_types[argument->type].size, offset = access->offset * size;
    buffer->alignment = MAX(buffer->alignment, alignment);
    /* A view that moves may keep to aligned places for reasons that gkc cannot see. */
    return offset % alignment == 0 || access->dynamic_offset != NONE ||
           FAIL(a->diagnostics, access->location,
                "'%.*s' starts %llu bytes into '%s', but '%s' needs it at a multiple of %u",
                QUOTE(access->location), (unsigned long long)offset, buffer->name, op->name,
                alignment);
}

static bool apply_to_call(struct analysis *a, struct op *op)
{
    const struct called_kernel *called = &a->called.items[op->kernel->number];
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every call has been listed */
    op->is_unrepeatable |= called->has_float_atomics;
    bool writes = false;
    EACH_ACCESS(access, a->module, op)
        writes |= writes_buffer(access);
    op->effect |= op->kernel->is_implicit && (called->prints || (called->asserts && !writes));
    bool ok = true;
    for (uint32_t i = 0; called->alignments && i < op->kernel->parameter_count; i++)
        ok &= check_alignment(a, op, i, called->alignments[i]);
    return ok;
}

bool apply_code_effects(struct module *module, struct catalogue *catalogue, struct diagnostics *d)
{
    struct analysis a = {module, catalogue, d, .pool = {0}};
    list_called(&a);
    EACH(called, a.called)
        look_up(&a, called->kernel);
    read_requests(catalogue);
    bool ok = true;
    EACH(called, a.called)
        ok &= read_kernel(&a, called);
    EACH(block, module->blocks)
        EACH(op, block->ops)
            if (op->kernel && op->kernel->number != NONE)
                ok &= apply_to_call(&a, op);
    list_launchables(module->context, &a.called);
    ok &= add_global_uses(module, catalogue, &a.called, d);
    EACH(called, a.called)
        called->kernel->number = NONE;
    pool_free(&a.pool);
    return ok;
}
