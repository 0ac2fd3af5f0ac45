/* A result is refused only for what a trial has seen, and a guessed stride is accepted only for
 * that. Arguments that a run may change count as data. */
#include "compiler/passes/trials.h"

enum { WARP = 32, TRIED_BLOCKS = 5 };
/* In interpreted instructions. After that, a call is not tried if one like it has been. */
enum { BUDGET = 2000000 };
#define UNSEEN "is not seen to index it with the number that equals its stride"

/* What the warps of a call did in one of its views. */
struct evidence {
    uint32_t first_load, first_store; /* by the barriers before them, or NONE */
    bool is_stored_by_warp;
    bool is_touched, follows_stride, is_left;
};

struct tried_call {
    struct trial trial; /* first, so that a trial leads back here */
    const struct module *module;
    const struct op *op;
    struct prepared_call prepared;
    uint64_t steps;
    struct evidence views[REGIONS - 1];
};

/* In elements, from the first to the last. */
static uint64_t span_of(const struct module *module, const struct access *view)
{
    const struct axis *axes = layout_axes(module, view->layout);
    uint64_t span = 1;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        span += (axes[axis].extent - 1) * axes[axis].stride;
    return span;
}

/* Past either end of a view is no gap: kernels that load their halos blindly go there. */
static bool is_in_gap(const struct module *module, const struct access *view, int64_t offset)
{
    const struct axis *axes = layout_axes(module, view->layout);
    uint64_t left = (uint64_t)offset / gk_types[access_type(module, view)].size;
    if (offset < 0 || left >= span_of(module, view))
        return false;
    for (uint64_t below = UINT64_MAX; left > 0;) {
        const struct axis *widest = NULL;
        for (const struct axis *a = axes; a < axes + view->rank; a++)
            if (a->extent > 1 && a->stride && a->stride < below &&
                (!widest || a->stride > widest->stride))
                widest = a;
        if (!widest)
            return true;
        below = widest->stride;
        left -= MIN(left / below, widest->extent - 1) * below;
    }
    return false;
}

static void see(struct trial *trial, const struct seen_access *seen)
{
    struct tried_call *t = (struct tried_call *)trial;
    if (seen->region == 0 || seen->region > t->op->accesses.count)
        return;
    const struct access *view = op_access(t->module, t->op, seen->region - 1);
    struct evidence *e = &t->views[seen->region - 1];
    if (seen->reads && !trial->is_unsure && !e->is_stored_by_warp)
        e->first_load = MIN(e->first_load, trial->barriers);
    if (seen->writes)
        e->first_store = MIN(e->first_store, trial->barriers);
    e->is_stored_by_warp |= seen->writes;
    e->is_touched = true;
    e->follows_stride |= seen->is_marked;
    e->is_left |=
        seen->is_exact && holds_data(t->module, view) && is_in_gap(t->module, view, seen->offset);
}

static void run_trial(struct tried_call *t, uint32_t warp)
{
    t->trial.warp = warp;
    try_warp(t->prepared.sampler, t->prepared.function, &t->prepared.launch, &t->steps, &t->trial);
    for (struct evidence *e = t->views; e < t->views + t->op->accesses.count; e++) {
        e->is_stored_by_warp = false;
        if (t->trial.is_unsure)
            e->first_store = MIN(e->first_store, t->trial.barriers);
    }
}

static uint32_t count_warps(const struct tried_call *t)
{
    const uint32_t *block = t->prepared.launch.block;
    return (block[0] * block[1] * block[2] + WARP - 1) / WARP;
}

/* The view that a parameter is given by its address, or NULL. */
static const struct access *view_of(const struct module *module, const struct op *op, uint32_t i)
{
    const struct argument *a = &module->arguments.items[op->arguments.first + i];
    const struct kernel_parameter *p = &op->kernel->parameters[i];
    const struct access *view = a->is_tensor ? op_access(module, op, a->index) : NULL;
    return view && p->mode != MODE_VALUE && p->passed_as == AS_ADDRESS && holds_data(module, view)
               ? view
               : NULL;
}

static bool may_read_result(const struct module *module, const struct op *op, uint32_t i)
{
    const struct kernel_parameter *p = &op->kernel->parameters[i];
    const struct access *view = view_of(module, op, i);
    return view && p->mode == MODE_OUT && p->is_loaded && !(view->mode & READS);
}

static bool guesses_stride(const struct module *module, const struct op *op, uint32_t i)
{
    const struct access *view = view_of(module, op, i);
    return view && view->guesses_stride;
}

static const struct evidence *evidence_of(const struct tried_call *t, uint32_t i)
{
    return &t->views[t->module->arguments.items[t->op->arguments.first + i].index];
}

/* Another warp's store counts only if a barrier lies between it and the load. */
static bool check_results(struct tried_call *t, struct diagnostics *d)
{
    const struct kernel *kernel = t->op->kernel;
    for (uint32_t warp = 0; warp < count_warps(t); warp++)
        run_trial(t, warp);
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
        if (may_read_result(t->module, t->op, i) && evidence_of(t, i)->first_load != NONE &&
            evidence_of(t, i)->first_load <= evidence_of(t, i)->first_store)
            return FAIL(d, t->op->location,
                        "'%s' of '%s' is 'out', but in this call the kernel reads it before "
                        "writing it; make it 'inout', and give it a value first",
                        kernel->parameters[i].name, kernel->name);
    return true;
}

static void mark_strides(struct tried_call *t, const struct access *view)
{
    const struct axis *axes = layout_axes(t->module, view->layout);
    uint64_t size = gk_types[access_type(t->module, view)].size;
    for (size_t k = 0; k < t->prepared.launch.argument_count; k++) {
        struct sample_argument *a = &t->prepared.arguments[k];
        for (const struct axis *axis = axes; axis < axes + view->rank; axis++)
            a->is_marked |=
                axis->stride > 1 && (a->bits == axis->stride || a->bits == axis->stride * size);
    }
}

static bool refuse_stride(const struct tried_call *t, uint32_t i, const char *reason,
                          struct diagnostics *d)
{
    const struct location *at = view_of(t->module, t->op, i)->location;
    return FAIL(d, at,
                "'%.*s' has gaps, and '%s' %s; pass whole rows or a copy, or write the stride as "
                "'stride(%.*s, 0)'",
                QUOTE(at), t->op->kernel->name, reason, QUOTE(at));
}

static bool check_strides(struct tried_call *t, struct diagnostics *d)
{
    for (uint64_t k = 0; k < TRIED_BLOCKS; k++) {
        for (int axis = 0; axis < 3; axis++)
            t->trial.block[axis] =
                (uint32_t)((t->prepared.launch.grid[axis] - 1) * k / (TRIED_BLOCKS - 1));
        run_trial(t, k % 2 ? count_warps(t) - 1 : 0);
    }
    for (uint32_t i = 0; i < t->op->kernel->parameter_count; i++) {
        const struct evidence *e = guesses_stride(t->module, t->op, i) ? evidence_of(t, i) : NULL;
        if (e && (e->is_left || !e->follows_stride))
            return refuse_stride(t, i,
                                 e->is_left ? "reaches into them"
                                 : e->is_touched
                                     ? "does not use the number that equals its stride to index it"
                                     : UNSEEN,
                                 d);
    }
    return true;
}

typedef bool suspicion(const struct module *module, const struct op *op, uint32_t i);

/* The first parameter that it applies to, or NONE. */
static uint32_t find_suspect(const struct module *module, const struct op *op, suspicion *applies)
{
    for (uint32_t i = 0; i < op->kernel->parameter_count; i++)
        if (applies(module, op, i))
            return i;
    return NONE;
}

struct trials {
    struct call_sampler *sampler;
    uint64_t steps;
    struct pool pool;
    struct string_set likenesses; /* of the calls that were tried */
};

/* Calls are alike if they guess the strides of the same parameters from the same arguments. */
static bool is_like_earlier(struct trials *all, struct tried_call *t)
{
    index_list key = {0};
    PUSH(key, t->op->kernel->number);
    for (uint32_t i = 0; i < t->op->kernel->parameter_count; i++) {
        if (!guesses_stride(t->module, t->op, i))
            continue;
        mark_strides(t, view_of(t->module, t->op, i));
        PUSH(key, NONE - i);
        for (uint32_t k = 0; k < t->prepared.launch.argument_count; k++)
            if (t->prepared.arguments[k].is_marked)
                PUSH(key, k);
    }
    size_t known = all->likenesses.texts.count;
    bool is = add_to_set(&all->pool, &all->likenesses, (const char *)key.items,
                         key.count * sizeof *key.items) < known;
    free(key.items);
    return is;
}

static bool try_call(struct trials *all, const struct module *module, const struct op *op,
                     struct diagnostics *d)
{
    bool of_results = find_suspect(module, op, may_read_result) != NONE;
    uint32_t strided = find_suspect(module, op, guesses_stride);
    if (!of_results && strided == NONE)
        return true;
    struct tried_call t = {{.see = see}, module, op, .steps = 0};
    if (op->accesses.count >= REGIONS ||
        !prepare_call(all->sampler, op, true, &(struct launch_facts){0}, &t.prepared))
        return strided == NONE || refuse_stride(&t, strided, UNSEEN, d);
    if (is_like_earlier(all, &t) && all->steps > BUDGET)
        return true;
    for (size_t i = 0; i < COUNT_OF(t.views); i++)
        t.views[i].first_load = t.views[i].first_store = NONE;
    bool ok = (!of_results || check_results(&t, d)) && (strided == NONE || check_strides(&t, d));
    all->steps += t.steps;
    return ok;
}

bool try_calls(const struct module *module, const struct code *code, const struct machine *machine,
               const struct gk_number *defaults, struct diagnostics *d)
{
    struct gpu gpu = gpu_of_machine(machine);
    struct trials all = {.sampler = new_call_sampler(module, code, &gpu, defaults)};
    bool ok = true;
    EACH(block, module->blocks)
        EACH(op, block->ops)
            if (ok && op->kind == KERNEL_OP && op->launch != NONE && !op->expression &&
                op->place != GKP_ON_HOST)
                ok = try_call(&all, module, op, d);
    pool_free(&all.pool);
    call_sampler_free(all.sampler);
    return ok;
}
