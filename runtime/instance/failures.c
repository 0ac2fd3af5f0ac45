/* Reports the failure of a run at a check, which on a GPU the host learns of only later. */
#include "runtime/instance/control.h"

gkrt_status gk_fail_check(const gkrt_plan *plan, const struct gkp_op *op, const void *element)
{
    const struct gkp_argument *test = gk_test_of(plan, op);
    const char *message = gk_string(plan, plan->controls.at[op->control].message);
    gk_set_error("%s:%u: %s", gk_string(plan, op->file), op->line,
                 *message ? message : "a check failed");
    const char *name =
        test ? gk_string(plan, plan->buffers.at[plan->accesses.at[test->index].buffer].name) : "(";
    /* Names that gkc invents begin with a parenthesis, and would tell the user nothing. */
    if (test && *name != '(')
        gk_set_error("%s ('%s' is %s)", gkrt_last_error(), name,
                     gk_format_element(test->type, element).text);
    return GKRT_RUN_FAILED;
}

gkrt_status gk_take_failed_check(const gkrt_plan *plan, struct gk_failed_check *record)
{
    uint32_t op = record->op;
    if (op == 0)
        return GKRT_OK;
    record->op = 0;
    return gk_fail_check(plan, &plan->ops.at[op - 1], &record->value);
}

gkrt_status gk_take_late_failure(gkrt_instance *instance, gkrt_status status)
{
    struct gk_failed_check *check = instance->mailbox ? &instance->mailbox->own : NULL;
    if (check && check->op && (status == GKRT_OK || status == GKRT_RUN_FAILED))
        return gk_take_failed_check(instance->plan, check);
    if (check)
        check->op = 0;
    return status;
}

gkrt_status gk_finish_run(const struct gk_run *run, gkrt_status status)
{
    run->instance->has_unseen_check = false;
    return gk_take_late_failure(run->instance,
                                gk_finish_after(status, run->instance->backend, run->stream));
}
