/* Loops and branches as conditional nodes, and checks as kernels.
 *
 * A kernel sets the condition before the node, and for a loop again at the end of its body. A
 * branch with two bodies is two IF nodes, since not every driver has IF/ELSE. A guard is an IF
 * too. */
#include <string.h>

#include "runtime/cuda/backend.h"

/* Bodies can hold copies and fills from this version on. */
enum { FIRST_FIT_DRIVER = 12040 };

/* After a failure it may be tried again. */
static gkrt_status allocate_state(gkrt_instance *instance)
{
    struct gk_cuda_executor *executor = instance->cuda;
    size_t controls = instance->plan->controls.count;
    size_t bytes = (controls + 1) * sizeof(struct gk_cuda_cell);
    void *mailbox;
    if (executor->mailbox)
        return GKRT_OK;
    if (!executor->handles)
        GK_TRY_NEW(&instance->heap, executor->handles, controls);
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

/* A block with no ops needs no node. */
static bool has_node(const gkrt_plan *plan, const struct gkp_op *op, int side)
{
    uint32_t block = gk_body_of(plan, op, side);
    return block != GKP_NONE && plan->blocks.at[block].ops.count > 0;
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
    bool is_check = op->tag == GKP_CHECK;
    work->test = (struct gk_cuda_test){
        .count = gk_count_of(instance, op),
        .failed = cells,
        .memory = is_check ? executor->mailbox + offsetof(struct gk_mailbox, own)
                           : cells + (op->control + 1) * sizeof(struct gk_cuda_cell),
        .handles = {executor->handles[op->control][0], executor->handles[op->control][1]},
        .flags =
            (plan->controls.at[op->control].flags & GKP_CONTROL_NEGATED ? GK_TEST_NEGATED : 0) |
            (has_node(plan, op, 0) ? GK_TEST_SETS_BODY : 0) |
            (has_node(plan, op, 1) ? GK_TEST_SETS_OTHERWISE : 0),
        .op = (uint32_t)(op - plan->ops.at) + 1};
    if (test) {
        work->test.element =
            gk_device_address(instance->slots[op->arguments.first + GKP_TEST_ARGUMENT].address);
        work->test.mask = gk_significant_bits(test->type);
        work->test.width = gk_types[test->type].size;
    }
    describe_kernel(is_check ? &code->check.kernel : &code->decide.kernel, work);
    if (!is_check && !has_node(plan, op, 0) && !has_node(plan, op, 1))
        work->kind = GK_NOTHING;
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

/* The driver wants every unused byte to be zero. */
gkrt_status gk_cuda_add_conditional_node(bool repeats, CUgraphConditionalHandle handle,
                                         CUcontext context, CUgraph graph,
                                         struct gk_cuda_edges edges, CUgraphNode *node,
                                         CUgraph *body)
{
    CUgraphNodeParams general;
    memset(&general, 0, sizeof general);
    general.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    general.conditional.handle = handle;
    general.conditional.type = repeats ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF;
    general.conditional.size = 1;
    general.conditional.ctx = context;
    GK_TRY_CU(cuGraphAddNode, node, graph, edges.from, NULL, edges.count, &general);
    *body = general.conditional.phGraph_out[0];
    return GKRT_OK;
}

gkrt_status gk_cuda_add_conditional(struct gk_cuda_build *build, const struct gkp_op *op,
                                    CUgraph graph, struct gk_cuda_edges edges, CUgraphNode *decider,
                                    CUgraphNode *end)
{
    const gkrt_plan *plan = build->instance->plan;
    struct gk_cuda_executor *executor = build->instance->cuda;
    CUcontext context = build->instance->module->context.native;
    struct gk_cuda_work work;
    build->has_bodies = true;
    gk_cuda_describe_control(build->instance, op, &work);
    for (int side = 0; side < 2; side++) {
        CUgraphConditionalHandle handle = 0;
        if (has_node(plan, op, side))
            GK_TRY_CU(cuGraphConditionalHandleCreate, &handle, graph, context, 0, 0);
        work.test.handles[side] = handle;
        if (build->may_change)
            executor->handles[op->control][side] = handle;
    }
    GK_TRY(gk_cuda_add_node(&work, context, graph, edges, decider));
    *end = *decider;
    work.test.flags |= GK_TEST_AGAIN;
    for (int side = 0; side < 2; side++) {
        CUgraph body;
        if (!has_node(plan, op, side))
            continue;
        CUgraphNode before = *end;
        GK_TRY(gk_cuda_add_conditional_node(op->tag == GKP_LOOP, work.test.handles[side], context,
                                            graph, (struct gk_cuda_edges){&before, 1, NULL}, end,
                                            &body));
        GK_TRY(gk_cuda_add_body(build, gk_body_of(plan, op, side), body,
                                op->tag == GKP_LOOP ? &work : NULL));
    }
    return GKRT_OK;
}
