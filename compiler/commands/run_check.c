/* gkc run --check tests the one thing that the verifier must assume: that kernels do only what they
 * declare. Each kernel runs on poisoned copies of its arguments, once with each of several poisons.
 * Poison that changed where it must not shows a stray write. Poison that never changed in an `out`
 * shows a missing write. A result that varies with the poison shows that the kernel read it. */
#include "compiler/commands/run.h"
#include "compiler/commands/run_poison.h"
#include "runtime/instance/control.h"

/* As floats, the poisons are small, so that adding to one changes it; hugely negative and huge, so
 * that minima and maxima notice; and a NaN. Adding multiples of `step` gives more bytes of the same
 * sort. */
static const struct {
    unsigned char byte;
    int step;
} poisons[] = {{0x3c, -1}, {0xda, 1}, {0x5a, 1}, {0xff, 0}};
enum { REPEATS = 3 };

struct checker {
    gkrt_instance *instance;
    struct diagnostics *diagnostics;
    const struct gkp_op *op;
    struct poisoned_copy *all, *end; /* by argument */
    void **arguments;
};

#define EACH_TENSOR(g, c)                                       \
    for (struct poisoned_copy *g = (c)->all; g < (c)->end; g++) \
        if (g->name)

void report_at_op(FILE *stream, const gkrt_plan *plan, const struct gkp_op *op, const char *message)
{
    fprintf(stream, "%s:%u: error: '%s' %s\n", gk_string(plan, op->file), op->line,
            gk_string(plan, op->name), message);
    note_iterations(stream, plan, op);
}

bool report_failed_run(const gkrt_plan *plan, struct diagnostics *d)
{
    const char *message = gkrt_last_error();
    for (const struct gkp_op *op = plan->ops.at; op < plan->ops.at + plan->ops.count; op++) {
        char prefix[GK_MESSAGE_SIZE];
        if (op->tag != GKP_CHECK)
            continue;
        snprintf(prefix, sizeof prefix, "%s:%u: ", gk_string(plan, op->file), op->line);
        if (strncmp(message, prefix, strlen(prefix)) != 0)
            continue;
        fprintf(d->stream, "%serror: %s\n", prefix, message + strlen(prefix));
        d->errors++;
        return false;
    }
    return FAIL(d, NULL, "%s", message);
}

PRINTF_LIKE(2) static bool report_violation(const struct checker *c, const char *format, ...)
{
    char message[GK_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    report_at_op(c->diagnostics->stream, c->instance->plan, c->op, message);
    c->diagnostics->errors++;
    return false;
}

static bool succeeded(const struct checker *c, gkrt_status status)
{
    const char *message = gkrt_last_error();
    struct gk_label label = gk_op_label(c->instance->plan, c->op);
    if (strncmp(message, label.text, strlen(label.text)) == 0 && message[strlen(label.text)] == ':')
        message += strlen(label.text) + strlen(": ");
    return status == GKRT_OK || report_violation(c, "fails: %s", message);
}

/* Each argument's inside and outside get different poisons, or poison that was copied from one to
 * another would look untouched. */
static unsigned char poison_for(const struct checker *c, const struct poisoned_copy *g, bool outer,
                                size_t trial)
{
    enum { VARIANTS = 31 };
    int variant = (int)((2 * (g - c->all) + outer) % VARIANTS);
    return (unsigned char)(poisons[trial].byte + poisons[trial].step * variant);
}

static void set_poison(const struct checker *c, size_t trial)
{
    EACH_TENSOR(g, c) {
        g->inner_poison = poison_for(c, g, false, trial);
        g->outer_poison = poison_for(c, g, true, trial);
    }
}

static gkrt_status launch(const struct checker *c)
{
    EACH_TENSOR(g, c)
        GK_TRY(upload_copy(c->instance, g));
    GK_TRY(c->instance->backend->replayer->run_op(c->instance, c->op, c->arguments));
    EACH_TENSOR(g, c)
        GK_TRY(download_copy(c->instance, g));
    return GKRT_OK;
}

static bool run_trial(const struct checker *c, uint64_t *digest)
{
    if (!succeeded(c, launch(c)))
        return false;
    *digest = 0;
    EACH_TENSOR(g, c) {
        size_t element = find_forbidden_write(g);
        if (element == SIZE_MAX) {
            *digest = record_results(g, *digest);
            continue;
        }
        struct text where = describe_element(g, element);
        bool narrowed = memchr(g->modes, GKP_READ | GKP_WRITE, g->count);
        if (g->modes[element] && !narrowed)
            return report_violation(c, "writes its argument '%s' %s, which it declares as 'in'",
                                    g->name, where.text);
        return report_violation(c, "writes outside what it declares of its argument '%s', %s",
                                g->name, where.text);
    }
    return true;
}

/* Whether several more trials all give the digest `expected`. */
static bool repeats(const struct checker *c, uint64_t expected, bool *is_same)
{
    uint64_t again = expected;
    for (int i = 0; again == expected && i < REPEATS; i++)
        if (!run_trial(c, &again))
            return false;
    *is_same = again == expected;
    return true;
}

/* With atomics, results may vary on the same input, so a difference counts only if it repeats. */
static bool differs_repeatably(const struct checker *c, uint64_t usual, bool *differs)
{
    uint64_t first;
    *differs = false;
    return run_trial(c, &first) && (first == usual || repeats(c, first, differs));
}

static bool is_repeatable(const struct checker *c, uint64_t usual, bool *repeatable)
{
    set_poison(c, 0);
    return repeats(c, usual, repeatable);
}

/* Changes one argument's poison at a time, to find which the kernel reads. */
static bool blame_undefined_read(const struct checker *c, uint64_t usual, size_t trial)
{
    EACH_TENSOR(g, c)
        for (int outer = 0; outer < 2; outer++) {
            bool differs;
            set_poison(c, 0);
            *(outer ? &g->outer_poison : &g->inner_poison) = poison_for(c, g, outer, trial);
            if (!differs_repeatably(c, usual, &differs))
                return false;
            if (differs && outer)
                return report_violation(c, "reads outside what it declares of its argument '%s'",
                                        g->name);
            if (differs)
                return report_violation(
                    c, "reads its argument '%s' before writing it, but '%s' starts undefined%s",
                    g->name, g->scratch ? "scratch" : "out",
                    g == c->all && gk_calls_function(c->instance->plan, c->op)
                        ? ""
                        : "; declare it 'inout', or fill it first with '= 0'");
        }
    return true;
}

/* Tests an `inplace`: runs the kernel with one copy as both the `out` and the input that it may
 * overwrite. */
static bool check_in_place(const struct checker *c, struct poisoned_copy *to,
                           struct poisoned_copy *from, uint64_t usual)
{
    const struct gkp_axis *axes = c->instance->plan->axes.at;
    if (to->view->rank != from->view->rank || to->span == 0 ||
        memcmp(axes + to->view->first_axis, axes + from->view->first_axis,
               to->view->rank * sizeof *axes) != 0)
        return true;
    memcpy(to->original, from->original, to->span * to->width);
    for (size_t i = 0; i < to->span; i++)
        to->modes[to->redzone + i] |= from->modes[from->redzone + i];
    c->arguments[from - c->all] = &to->slot;
    bool differs, repeatable = false;
    set_poison(c, 0);
    bool ok = differs_repeatably(c, usual, &differs);
    c->arguments[from - c->all] = &from->slot;
    return ok && (!differs || is_repeatable(c, usual, &repeatable)) &&
           (!repeatable ||
            report_violation(
                c,
                "gives another result when its argument '%s' overwrites '%s', which its "
                "'inplace' allows",
                to->name, from->name));
}

/* Writing a token or a global counts as an effect, since a trial has no copy of those. */
static bool has_effect(const gkrt_plan *plan, const struct gkp_op *op)
{
    bool has = op->flags & GKP_OP_EFFECT;
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++)
        has |= plan->accesses.at[i].argument == GKP_NO_INDEX &&
               (plan->accesses.at[i].mode & GKP_WRITE);
    return has;
}

static bool check_kernel(const struct checker *c)
{
    const struct gkp_argument *arguments = c->instance->plan->arguments.at + c->op->arguments.first;
    /* An effect must happen once, so such a kernel gets one trial, and less can be proved. */
    size_t trials = has_effect(c->instance->plan, c->op) ? 1 : COUNT_OF(poisons);
    uint64_t digests[COUNT_OF(poisons)];
    for (size_t i = 0; i < trials; i++) {
        set_poison(c, i);
        if (!run_trial(c, &digests[i]))
            return false;
        EACH_TENSOR(g, c)
            if (i == 0)
                memcpy(g->kept, g->image + g->redzone * g->width, g->span * g->width);
    }
    EACH_TENSOR(g, c) {
        size_t element = find_unwritten(g, trials == 1 ? 4 : 1);
        if (element != SIZE_MAX)
            return report_violation(
                c,
                "leaves its argument '%s' unwritten %s, or only adds to it, but an 'out' "
                "starts undefined; fill it first with '= 0', narrow it with 'writes', or "
                "declare it 'inout'",
                g->name, describe_element(g, element).text);
    }
    for (size_t i = 1; i < trials; i++) {
        bool repeatable = false;
        if (digests[i] != digests[0] && !is_repeatable(c, digests[0], &repeatable))
            return false;
        if (repeatable && !blame_undefined_read(c, digests[0], i))
            return false;
        if (digests[i] != digests[0] && !repeatable) {
            fprintf(c->diagnostics->stream,
                    "%s:%u: warning: '%s' gives another result each time, so what it reads is not "
                    "checked\n",
                    gk_string(c->instance->plan, c->op->file), c->op->line,
                    gk_string(c->instance->plan, c->op->name));
            break;
        }
    }
    EACH_TENSOR(g, c) {
        uint16_t input = arguments[g - c->all].inplace;
        if (trials > 1 && input != GKP_NO_INDEX && c->all[input].name &&
            !check_in_place(c, g, &c->all[input], digests[0]))
            return false;
    }
    EACH_TENSOR(g, c)
        if (!succeeded(c, commit_copy(c->instance, g)))
            return false;
    return true;
}

/* An optional tensor that is left out must stay a null pointer. */
static bool needs_copy(const gkrt_plan *plan, uint32_t argument)
{
    const struct gkp_argument *a = &plan->arguments.at[argument];
    return a->is_tensor &&
           (plan->accesses.at[a->index].buffer != GKP_NONE || plan->accesses.at[a->index].mode);
}

/* Copies of aliases would no longer overlap. */
static bool can_be_tested(const struct gkp_op *op)
{
    return !(op->flags & GKP_OP_ALIASES);
}

bool has_untested_ops(const gkrt_plan *plan)
{
    bool has = false;
    for (size_t i = 0; i < plan->ops.count; i++)
        has |= !can_be_tested(&plan->ops.at[i]);
    return has;
}

static bool check_op(gkrt_instance *instance, const struct gkp_op *op, struct diagnostics *d)
{
    struct checker c = {instance, d, op, .all = NULL};
    if (op->tag != GKP_KERNEL || !can_be_tested(op))
        return succeeded(&c, run_one_op(instance, op));
    c.all = NEW_ARRAY(struct poisoned_copy, op->arguments.count);
    c.end = c.all + op->arguments.count;
    c.arguments = NEW_ARRAY(void *, op->arguments.count);
    bool ok = true;
    for (uint32_t i = 0; ok && i < op->arguments.count; i++) {
        bool is_tensor = needs_copy(instance->plan, op->arguments.first + i);
        c.arguments[i] = is_tensor ? &c.all[i].slot : gk_op_arguments(instance, op)[i];
        ok = !is_tensor || succeeded(&c, open_poisoned_copy(instance, op, i, &c.all[i]));
    }
    ok = ok && check_kernel(&c);
    EACH_TENSOR(g, &c)
        close_poisoned_copy(g);
    free(c.all);
    free(c.arguments);
    return ok;
}

struct checked_run {
    gkrt_instance *instance;
    struct diagnostics *diagnostics;
    bool has_violation;
    const struct gkp_op *failed_check;
};

static gkrt_status visit_op(void *context, const struct gkp_op *op)
{
    struct checked_run *w = context;
    if (gk_has_bodies(op))
        count_iteration(op);
    else if (op->tag == GKP_CHECK)
        w->failed_check = op;
    else
        w->has_violation = !check_op(w->instance, op, w->diagnostics);
    return w->has_violation ? GKRT_RUN_FAILED : GKRT_OK;
}

gkrt_status walk_entry(gkrt_instance *instance, const char *entry,
                       gkrt_status (*visit)(void *context, const struct gkp_op *op), void *context)
{
    uint32_t block;
    GK_TRY(gk_prepare_entry(instance, entry, &block));
    return GK_IN(&instance->module->context, gk_walk_entry(instance, block, visit, context));
}

bool run_checked(gkrt_instance *instance, const char *entry, struct diagnostics *d)
{
    struct checked_run w = {instance, d, .has_violation = false};
    begin_counting_iterations(instance);
    gkrt_status status = walk_entry(instance, entry, visit_op, &w);
    if (status != GKRT_OK && !w.has_violation)
        report_failed_run(instance->plan, d);
    if (w.failed_check)
        note_iterations(d->stream, instance->plan, w.failed_check);
    end_counting_iterations();
    return status == GKRT_OK;
}
