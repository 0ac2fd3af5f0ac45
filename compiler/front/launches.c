/* A kernel's launch settings, and each call's asserts and launch. */
#include "runtime/plan/launches.h"
#include "compiler/front/call.h"
#include "compiler/front/evaluate.h"
#include "compiler/ir/edit.h"

static bool evaluate_in_range(struct elaborator *e, const struct expression *x, int least, int most,
                              const char *what, int64_t *value)
{
    return evaluate_integer(e, x, value) && ((*value >= least && *value <= most) ||
                                             ERROR(e, &x->location, "%s is from %d to %d, not %lld",
                                                   what, least, most, (long long)*value));
}

static bool read_cache(struct elaborator *e, const struct expression *x, struct kernel *kernel)
{
    static const char *const preferences[] = {"shared", "l1", "equal", NULL};
    if (x->kind != EXPR_NAME)
        return ERROR(e, &x->location, "write 'cache shared;', 'cache l1;' or 'cache equal;'");
    int index = choose_word(e, &x->word, preferences, "a cache preference");
    kernel->cache = (gkrt_cache)(GKRT_CACHE_SHARED + index);
    return index >= 0;
}

static bool depends_on_call(struct elaborator *e, const struct signature *signature,
                            const struct expression *x)
{
    bool depends = false;
    for (const struct type_parameter *t = signature->syntax->type_parameters.first; t; t = t->next)
        depends |= count_names(x, t->name.name) > 0;
    for (const struct formal *f = signature->formals;
         f < signature->formals + signature->formal_count; f++)
        depends |= count_names(x, f->name) > 0 && (f->syntax || !find_symbol(e, f->name));
    return depends;
}

static bool read_carveout(struct elaborator *e, struct signature *signature)
{
    const struct expression *x = signature->carveout->values.first;
    int64_t percent;
    if (depends_on_call(e, signature, x))
        return ERROR(e, &x->location,
                     "a kernel has one carve-out for all its calls, so it cannot depend on them");
    if (!evaluate_in_range(e, x, 0, 100, "a carve-out, in per cent,", &percent))
        return false;
    signature->kernel->carveout = (uint16_t)percent;
    return true;
}

bool read_launch_settings(struct elaborator *e, struct signature *signature)
{
    if (signature->kernel->is_function) {
        signature->costs.threads = signature->threads;
        signature->threads = NULL;
    }
    const struct clause *threads = signature->threads, *block = signature->block;
    signature->kernel->has_launch = signature->grid || block || threads;
    if (threads && signature->grid)
        return ERROR(e, &signature->grid->location, "give 'grid' or 'threads', not both");
    if (threads && block && block->values.count > 1)
        return ERROR(e, &block->location, "with 'threads', the block has one dimension");
    if (threads && signature->cluster && signature->cluster->values.count > 1)
        return ERROR(e, &signature->cluster->location,
                     "with 'threads', the cluster has one dimension");
    if (block && !threads && !signature->grid)
        report_warning(e->diagnostics, &block->location,
                       "with neither 'grid' nor 'threads', '%s' is launched as one block; write "
                       "'grid 1;' if that is meant",
                       signature->kernel->name);
    bool ok = !signature->cache || read_cache(e, signature->cache->values.first, signature->kernel);
    return (!signature->carveout || read_carveout(e, signature)) && ok;
}

/* An assert on scalars is attached to an argument that varies, so that the runtime tests it when it
 * evaluates that argument. */
static bool defer_assert(struct elaborator *e, const struct clause *clause,
                         const struct value *condition)
{
    struct call *call = e->call;
    for (uint32_t i = 0; i < call->signature->kernel->parameter_count; i++) {
        struct value *value = &call->actuals[i].value;
        if (mode_of(call, i) == MODE_VALUE && !call->actuals[i].is_loaded &&
            value->expression != NONE && !is_complex(value))
            return apply(e->ir, &clause->location, GKP_REQUIRE,
                         (struct value[]){*value, *condition}, GKP_ASSERT, value);
    }
    return ERROR(e, &clause->location,
                 "this assert depends on a scalar that the kernel is not given");
}

static bool check_asserts(struct elaborator *e)
{
    const struct signature *signature = e->call->signature;
    for (const struct clause *clause = signature->syntax->clauses.first;
         clause && signature->last_assert; clause = clause->next) {
        struct value condition;
        if (!is_word(clause->keyword, "assert"))
            continue;
        if (uses_loaded(e, clause->values.first)) {
            if (!assert_loaded(e, clause))
                return false;
            continue;
        }
        if (!evaluate_number(e, clause->values.first, &condition))
            return false;
        if (condition.expression != NONE) {
            if (!defer_assert(e, clause, &condition))
                return false;
        } else if (gk_as_real(condition.number) == 0)
            return ERROR(e, &e->call->syntax->location, "this call of '%s' fails its assert '%.*s'",
                         signature->kernel->name, QUOTE(&clause->values.first->location)) ||
                   NOTE(e, &clause->location, "the assert is here");
    }
    return true;
}

static bool evaluate_fields(struct elaborator *e, const struct clause *clause, struct value *fields)
{
    for (const struct expression *x = clause ? clause->values.first : NULL; x;
         x = x->next, fields++)
        if (!evaluate(e, x, fields) ||
            !convert(e->ir, &x->location, GKRT_I64, clause->keyword.name->text, fields))
            return false;
    return true;
}

static bool evaluate_cluster(struct elaborator *e, const struct clause *clause,
                             struct launch *launch)
{
    const struct expression *x = clause->values.first;
    for (int axis = 0; axis < 3; axis++, x = x ? x->next : NULL) {
        int64_t blocks = 1;
        if (x && !evaluate_in_range(e, x, 1, GKP_MAX_CLUSTER, "a cluster's extent", &blocks))
            return false;
        launch->cluster[axis] = (uint32_t)blocks;
    }
    if (cluster_blocks(launch) > GKP_MAX_CLUSTER)
        return ERROR(e, &clause->location,
                     "a cluster is at most %d blocks, or %d on some GPUs, but this is %u",
                     GKP_PORTABLE_CLUSTER, GKP_MAX_CLUSTER, cluster_blocks(launch));
    const struct kernel *kernel = e->call->signature->kernel;
    return !kernel->has_launch || fit_grid_to_cluster(e->module, launch, kernel->name,
                                                      &e->call->syntax->location, e->diagnostics);
}

/* A launch's sizes may depend on scalars, but these settings may not. */
static bool evaluate_fixed_settings(struct elaborator *e, struct launch *launch)
{
    const struct signature *signature = e->call->signature;
    int64_t priority = 0;
    if (signature->priority && !evaluate_in_range(e, signature->priority->values.first, 0,
                                                  GKP_MAX_PRIORITY, "a priority", &priority))
        return false;
    launch->priority = (uint8_t)priority;
    launch->cooperative = signature->cooperative != NULL;
    return !signature->cluster || evaluate_cluster(e, signature->cluster, launch);
}

bool evaluate_launch(struct elaborator *e, uint32_t *launch)
{
    enum { USUAL_BLOCK = 256 };
    const struct signature *signature = e->call->signature;
    struct value fields[GKP_LAUNCH_FIELDS], threads = integer_value(0);
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++)
        fields[i] = integer_value(i != GKP_SHARED);
    if (signature->threads)
        fields[GKP_BLOCK] = integer_value(USUAL_BLOCK);
    *launch = NONE;
    const struct clause *grid = signature->grid, *total = signature->threads,
                        *size = grid ? grid : total;
    bool is_loaded = false;
    for (const struct expression *x = size ? size->values.first : NULL; x; x = x->next)
        is_loaded |= uses_loaded(e, x);
    if (is_loaded)
        grid = total = NULL;
    if (!check_asserts(e) || !evaluate_fields(e, grid, fields + GKP_GRID) ||
        !evaluate_fields(e, signature->block, fields + GKP_BLOCK) ||
        !evaluate_fields(e, signature->shared, fields + GKP_SHARED) ||
        !evaluate_fields(e, total, &threads) || (is_loaded && !load_grid(e, fields)))
        return false;
    if (threads.expression == NONE && threads.number.integer < 0)
        return ERROR(e, &e->call->syntax->location,
                     "'%s' is launched with a negative number of threads", signature->kernel->name);
    if (total && !combine(e->ir, &total->location, GKP_CEILING_DIVIDE, threads, fields[GKP_BLOCK],
                          &fields[GKP_GRID]))
        return false;
    struct launch made = {.threads =
                              total && !signature->block ? expression_of(e->ir, &threads) : NONE,
                          .covers_threads = total != NULL};
    int64_t known[GKP_LAUNCH_FIELDS];
    for (int i = 0; i < GKP_LAUNCH_FIELDS; i++) {
        known[i] = fields[i].expression == NONE ? fields[i].number.integer : 1;
        made.fields[i] = expression_of(e->ir, &fields[i]);
    }
    const char *fault = gk_launch_fault(known);
    if (fault)
        return ERROR(e, &e->call->syntax->location, "'%s' cannot be launched here: %s",
                     signature->kernel->name, fault);
    if (!evaluate_fixed_settings(e, &made))
        return false;
    if (signature->kernel->has_launch)
        *launch = add_launch(e->module->context, &made);
    return true;
}
