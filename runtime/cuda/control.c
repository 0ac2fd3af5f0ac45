/* Describes the kernels that decide loops and branches, make checks and admit jobs. */
#include <string.h>

#include "runtime/cuda/backend.h"

/* Bodies can hold copies and fills from this version on. */
enum { FIRST_FIT_DRIVER = 12040 };
enum { FIRST_WITH_WAIT = 90 };

/* After a failure it may be tried again. */
static gkrt_status allocate_state(gkrt_instance *instance)
{
    struct gk_cuda_executor *executor = instance->cuda;
    size_t bytes = (instance->plan->controls.count + 1) * sizeof(struct gk_cuda_cell);
    void *mailbox;
    if (executor->mailbox)
        return GKRT_OK;
    if (!executor->cells.start)
        GK_TRY(
            gk_allocate(instance->backend, bytes, sizeof(struct gk_cuda_cell), &executor->cells));
    GK_TRY(instance->backend->clear(executor->cells.start, bytes, instance->stream->native));
    if (!instance->mailbox) {
        GK_TRY_CU(cuMemHostAlloc, &mailbox, sizeof *instance->mailbox, CU_MEMHOSTALLOC_DEVICEMAP);
        instance->mailbox = memset(mailbox, 0, sizeof *instance->mailbox);
    }
    return GK_CU(cuMemHostGetDevicePointer, &executor->mailbox, instance->mailbox, 0);
}

static gkrt_status load_conditional_kernels(struct gk_cuda_code *code)
{
    GK_TRY(gk_cuda_load_own_kernel(&code->decide, gk_cuda_decide_ptx, "gkrt_decide"));
    if (code->admit.function)
        return GKRT_OK;
    GK_TRY(gk_cuda_load_function(code->decide.library, "gkrt_guard", &code->guard));
    return gk_cuda_load_function(code->decide.library, "gkrt_admit", &code->admit);
}

static gkrt_status load_prepared_kernels(struct gk_cuda_code *code)
{
    if (code->prepared_move.function)
        return GKRT_OK;
    GK_TRY(gk_cuda_load_own_kernel(&code->prepared_decide, gk_cuda_prepared_ptx,
                                   "gkc_prepared_gkrt_decide"));
    CUlibrary library = code->prepared_decide.library;
    GK_TRY(gk_cuda_load_function(library, "gkc_prepared_gkrt_gate", &code->prepared_gate));
    return gk_cuda_load_function(library, "gkc_prepared_gkrt_move", &code->prepared_move);
}

/* Loading may wait for the device, so what a cancellable job needs is loaded now too. */
gkrt_status gk_cuda_start_control(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_executor *executor = instance->cuda;
    struct gk_cuda_code *code = instance->module->code;
    bool has_checks = false, has_bodies = false, has_nodes = false;
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target)) {
        has_checks |= op->tag == GKP_CHECK;
        has_bodies |= gk_has_bodies(op);
        has_nodes |= gk_has_bodies(op) && !(op->flags & GKP_OP_BY_HOST);
    }
    GK_TRY_NEW(&instance->heap, executor->conditions, plan->controls.count);
    bool may_cancel = instance->target->in_flight == 1;
    instance->has_conditionals = instance->has_guards =
        (has_nodes || has_checks || may_cancel) &&
        !(instance->options.flags & GKRT_INSTANCE_HOST_CONTROL) &&
        gk_cu.cuGraphConditionalHandleCreate && gk_cu.cuGraphAddNode &&
        gk_cuda_gpus.driver_version() >= FIRST_FIT_DRIVER;
    if (has_checks)
        GK_TRY(gk_cuda_load_own_kernel(&code->check, gk_cuda_check_ptx, "gkrt_check"));
    if (instance->has_conditionals)
        GK_TRY(load_conditional_kernels(code));
    if (instance->has_conditionals && has_nodes && code->architecture >= FIRST_WITH_WAIT &&
        gk_has_feature(plan, GKP_FEATURE_GATES))
        GK_TRY(load_prepared_kernels(code));
    GK_TRY(has_checks || has_bodies ? allocate_state(instance) : GKRT_OK);
    instance->failure_flag = has_checks ? executor->cells.start : NULL;
    return GKRT_OK;
}

void gk_cuda_stop_control(gkrt_instance *instance)
{
    if (instance->mailbox)
        gk_cu.cuMemFreeHost(instance->mailbox);
    gk_release(instance->backend, &instance->cuda->cells);
}

static void describe_kernel(const struct gk_cuda_kernel *kernel, struct gk_cuda_work *work)
{
    static const gkrt_launch one_thread = {.grid = {1, 1, 1}, .block = {1, 1, 1}};
    work->own_arguments[0] = &work->test;
    gk_cuda_describe_launch(kernel->function, &one_thread, work->own_arguments, work);
}

void gk_cuda_describe_control(const gkrt_instance *instance, const struct gkp_op *op,
                              struct gk_cuda_work *work)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_executor *executor = instance->cuda;
    const struct gk_cuda_code *code = instance->module->code;
    const struct gkp_argument *test = gk_test_of(plan, op);
    CUdeviceptr cells = gk_device_address(executor->cells.start);
    const struct gk_cuda_condition *condition = &executor->conditions[op->control];
    bool is_check = op->tag == GKP_CHECK;
    work->test = (struct gk_cuda_test){
        .count = gk_count_of(instance, op),
        .failed = cells,
        .memory = is_check ? executor->mailbox + offsetof(struct gk_mailbox, own)
                           : cells + (op->control + 1) * sizeof(struct gk_cuda_cell),
        .handles = {condition->handles[0], condition->handles[1]},
        .flags =
            (plan->controls.at[op->control].flags & GKP_CONTROL_NEGATED ? GK_TEST_NEGATED : 0) |
            condition->sets,
        .op = (uint32_t)(op - plan->ops.at) + 1};
    if (test) {
        work->test.element =
            gk_device_address(instance->slots[op->arguments.first + GKP_TEST_ARGUMENT].address);
        work->test.mask = gk_significant_bits(test->type);
        work->test.width = gk_types[test->type].size;
    }
    describe_kernel(is_check ? &code->check.kernel : &code->decide.kernel, work);
    if (!is_check && !gk_has_ops(plan, op, 0) && !gk_has_ops(plan, op, 1))
        work->kind = GK_NOTHING;
}

void gk_cuda_prepare_decision(const gkrt_instance *instance, CUdeviceptr gate,
                              struct gk_cuda_work *work)
{
    const struct gk_cuda_code *code = instance->module->code;
    bool sets = work->test.flags & (GK_TEST_SETS_BODY | GK_TEST_SETS_OTHERWISE);
    work->function = sets ? code->prepared_decide.kernel.function : code->prepared_gate.function;
    work->test.gate = gate;
    work->start.release = GKP_RELEASE_WAITED;
    work->own_arguments[1] = &work->start;
}

void gk_cuda_describe_guard(const gkrt_instance *instance, const struct gkp_op *check,
                            CUgraphConditionalHandle handle, struct gk_cuda_work *work)
{
    if (!check)
        work->test =
            (struct gk_cuda_test){.count = 1, .failed = gk_device_address(instance->failure_flag)};
    work->test.handles[0] = handle;
    work->test.flags |= GK_TEST_SETS_BODY;
    describe_kernel(&((const struct gk_cuda_code *)instance->module->code)->guard, work);
}

gkrt_status gk_cuda_admit(struct gk_run *run, uint32_t entry, uint64_t job,
                          struct gk_admission **admission)
{
    gkrt_instance *instance = run->instance;
    struct gk_cuda_executor *executor = instance->cuda;
    struct gkp_range ops = instance->plan->blocks.at[entry].ops;
    *admission = NULL;
    /* A graph would hide the ops from Nsight, and functions called on streams may not be
     * capturable. */
    if (!instance->has_guards || ops.count == 0 ||
        (!run->in_graph && (instance->traced || instance->functions)))
        return GKRT_OK;
    struct gk_partition whole = run->in_graph
                                    ? instance->partitions[instance->partition_of[ops.first]]
                                    : gk_find_partition(instance, true, entry, ops.first);
    if (whole.ops.count < ops.count || !whole.can_be_skipped)
        return GKRT_OK;
    GK_TRY(allocate_state(instance));
    instance->failure_flag = executor->cells.start;
    if (run->in_graph && !instance->blocks[entry].is_cancellable)
        gk_cuda_discard_graph(instance, &whole);
    run->in_graph = instance->blocks[entry].is_cancellable = true;
    struct gk_admission *own = &instance->mailbox->admissions[job % GK_ADMISSIONS];
    own->is_cancelled = false;
    own->state = GK_AWAITED;
    struct gk_cuda_work work;
    const char *call;
    work.test = (struct gk_cuda_test){.failed = gk_device_address(instance->failure_flag),
                                      .memory = executor->mailbox +
                                                (size_t)((char *)own - (char *)instance->mailbox)};
    describe_kernel(&((const struct gk_cuda_code *)instance->module->code)->admit, &work);
    CUresult result = gk_cuda_issue(&work, run->stream, &call);
    *admission = own;
    return gk_cuda_status(result, call);
}
