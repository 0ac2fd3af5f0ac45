/* Validates what one op touches: accesses in bounds, and arguments that fit the op's kind. */
#include "runtime/plan/validate.h"

/* The span is computed with overflow checks here, so that nothing later needs them. */
static bool is_in_bounds(const gkrt_plan *plan, const struct gkp_access *access, uint64_t elements)
{
    const struct gkp_axis *axes = plan->axes.at + access->first_axis;
    for (uint32_t i = 0; i < access->rank; i++)
        if (axes[i].extent == 0)
            return access->offset == 0 && access->shift == GKP_NONE;
    uint64_t last = access->offset, count = 1, reach;
    for (uint32_t i = 0; i < access->rank; i++)
        if (axes[i].stride > GKP_MAX_BYTES ||
            __builtin_mul_overflow(axes[i].extent - 1, axes[i].stride, &reach) ||
            __builtin_add_overflow(last, reach, &last) ||
            __builtin_mul_overflow(count, axes[i].extent, &count))
            return false;
    unsigned shifts = 0;
    for (uint32_t i = access->shift; i != GKP_NONE; i = plan->shifts.at[i].next)
        if (++shifts > GKRT_MAX_RANK ||
            __builtin_mul_overflow(plan->shifts.at[i].most, plan->shifts.at[i].stride, &reach) ||
            __builtin_add_overflow(last, reach, &last))
            return false;
    return last < elements && count <= elements;
}

static gkrt_status validate_access(const gkrt_plan *plan, const struct gkp_target *target,
                                   uint32_t block, const struct gkp_op *op,
                                   const struct gkp_access *access)
{
    GK_REQUIRE(access->rank <= GKRT_MAX_RANK &&
                   gk_fits(access->first_axis, access->rank, plan->axes.count) &&
                   access->mode <= (GKP_READ | GKP_WRITE | GKP_SCRATCH) &&
                   (access->shift == GKP_NONE || access->shift < plan->shifts.count) &&
                   (access->argument == GKP_NO_INDEX ? op->tag <= GKP_KERNEL
                                                     : access->argument < op->arguments.count),
               "an access is malformed");
    const struct gkp_argument *argument =
        access->argument == GKP_NO_INDEX
            ? NULL
            : &plan->arguments.at[op->arguments.first + access->argument];
    GK_REQUIRE(!argument || argument->is_tensor, "an access belongs to no tensor argument");
    if (access->buffer == GKP_NONE) {
        GK_REQUIRE(is_in_bounds(plan, access, 0), "an access to no buffer is not empty");
        return GKRT_OK;
    }
    GK_REQUIRE(gk_within(access->buffer, target->buffers), "an access is to no buffer");
    const struct gkp_buffer *buffer = &plan->buffers.at[access->buffer];
    const char *name = gk_string(plan, buffer->name);
    /* An argument's type may be wider than the buffer's, and its accesses count in that type. */
    uint32_t width = gk_types[argument ? argument->type : buffer->type].size;
    GK_REQUIRE(!buffer->size ||
                   (argument ? width >= gk_types[buffer->type].size && width <= buffer->alignment
                             : op->tag == GKP_OPAQUE || gk_is_global(plan, buffer)),
               "it takes '%s' as another type", name);
    GK_REQUIRE(is_in_bounds(plan, access, buffer->size / width),
               "its access to '%s' is out of bounds", name);
    GK_REQUIRE(buffer->size == 0 || gk_access_span(plan, access) > 0,
               "an empty access names '%s', which is not empty", name);
    if (buffer->tensor == GKP_NONE) {
        while (block != buffer->block && block != GKP_NONE)
            block = plan->parents[block];
        GK_REQUIRE(buffer->block == block, "it uses '%s', a temporary of another entry or body",
                   name);
        return GKRT_OK;
    }
    uint32_t kind = plan->tensors.at[buffer->tensor].kind;
    GK_REQUIRE(!(access->mode & GKP_WRITE) || (kind != GKRT_KIND_INPUT && kind != GKRT_KIND_CONST),
               "it writes '%s', which is read-only", name);
    return GKRT_OK;
}

static gkrt_status validate_arguments(const gkrt_plan *plan, const struct gkp_op *op)
{
    const struct gkp_argument *arguments = plan->arguments.at + op->arguments.first;
    GK_REQUIRE(op->tag == GKP_OPAQUE ? op->arguments.count == 0
                                     : op->arguments.count <= GKP_MAX_PARAMETERS &&
                                           op->accesses.count <= 2 * GKP_MAX_PARAMETERS,
               "it has too many arguments");
    for (uint32_t i = 0; i < op->arguments.count; i++) {
        const struct gkp_argument *a = &arguments[i];
        bool refers = a->is_tensor ? gk_within(a->index, op->accesses) &&
                                         plan->accesses.at[a->index].argument == i
                                   : a->index < plan->expressions.count;
        bool pairs =
            a->inplace == GKP_NO_INDEX || (a->is_tensor && a->inplace < op->arguments.count &&
                                           a->inplace != i && arguments[a->inplace].is_tensor);
        GK_REQUIRE(
            a->type < GK_TYPE_COUNT &&
                a->is_tensor <=
                    (op->tag == GKP_KERNEL && (op->flags & GKP_OP_ALIASES) ? GKP_PAST_END : 1) &&
                refers && pairs,
            "argument %u is malformed", i);
    }
    return GKRT_OK;
}

/* Just past the last element that it may touch. */
static uint64_t reach_of(const gkrt_plan *plan, const struct gkp_access *access)
{
    uint64_t end = access->offset + gk_access_span(plan, access);
    for (uint32_t i = access->shift; i != GKP_NONE; i = plan->shifts.at[i].next)
        end += plan->shifts.at[i].most * plan->shifts.at[i].stride;
    return end;
}

/* An argument's further accesses narrow what is done through it, so they lie within its span. */
static bool is_within_argument(const gkrt_plan *plan, const struct gkp_op *op,
                               const struct gkp_access *access)
{
    uint32_t index = plan->arguments.at[op->arguments.first + access->argument].index;
    const struct gkp_access *view = &plan->accesses.at[index];
    return access->buffer == GKP_NONE ||
           (access->buffer == view->buffer && access->offset >= view->offset &&
            reach_of(plan, access) <= reach_of(plan, view));
}

/* The runtime tells a function that it has this view's span to itself. */
static bool takes_workspace(const gkrt_plan *plan, const struct gkp_op *op)
{
    const struct gkp_argument *first = plan->arguments.at + op->arguments.first;
    if (op->arguments.count == 0 || !first->is_tensor || first->type != GKRT_U8)
        return false;
    const struct gkp_access *view = &plan->accesses.at[first->index];
    return view->mode == (GKP_WRITE | GKP_SCRATCH) && view->offset == 0 &&
           (view->buffer == GKP_NONE ||
            (plan->buffers.at[view->buffer].alignment >= GKP_WORKSPACE_ALIGNMENT &&
             plan->buffers.at[view->buffer].size == gk_access_elements(plan, view)));
}

static gkrt_status validate_kernel_call(const gkrt_plan *plan, const struct gkp_target *target,
                                        const struct gkp_op *op)
{
    GK_REQUIRE(op->kernel < plan->kernels.count, "its kernel does not exist");
    bool is_function = gk_calls_function(plan, op);
    GK_REQUIRE(!is_function || takes_workspace(plan, op), "its workspace is malformed");
    bool is_launched = !is_function && gk_stream_of(plan, target, op)->place != GKP_ON_HOST;
    GK_REQUIRE(op->launch == GKP_NONE ? target->backend != GKP_CUDA || !is_launched
                                      : target->backend != GKP_HOST && is_launched &&
                                            op->launch < plan->launches.count,
               "its launch is malformed");
    struct gkp_range parameters = plan->kernels.at[op->kernel].parameters;
    GK_REQUIRE(op->arguments.count == parameters.count, "it has %u arguments for %u parameters",
               op->arguments.count, parameters.count);
    for (uint32_t i = 1; (op->flags & GKP_OP_DIVISIBLE) && i <= 3; i++)
        GK_REQUIRE(parameters.count >= i && parameters.count <= GKP_MAX_PREPARED_PARAMETERS &&
                       plan->parameters.at[gk_end(parameters) - i].type == GKRT_I64 &&
                       !plan->parameters.at[gk_end(parameters) - i].is_tensor,
                   "it is divisible, but takes no shares");
    GK_REQUIRE(gk_release_of(plan, op) == GKP_PLAIN ||
                   parameters.count <= GKP_MAX_PREPARED_PARAMETERS,
               "it has too many arguments for a dependent launch");
    for (uint32_t i = 0; i < parameters.count; i++) {
        const struct gkp_parameter *p = &plan->parameters.at[parameters.first + i];
        const struct gkp_argument *a = &plan->arguments.at[op->arguments.first + i];
        GK_REQUIRE(a->type == p->type &&
                       !a->is_tensor == !(p->is_tensor || gk_find_passing(plan, op->kernel, i)),
                   "its argument for '%s' has the wrong type", gk_string(plan, p->name));
    }
    return gk_validate_passed(plan, target, op);
}

/* The runtime does copies and fills itself, so their accesses must say just what it will do. */
static gkrt_status validate_move(const gkrt_plan *plan, const struct gkp_op *op)
{
    const struct gkp_argument *a = plan->arguments.at + op->arguments.first;
    bool copies = op->tag == GKP_COPY;
    GK_REQUIRE(op->arguments.count == 2 && op->accesses.count == (copies ? 2 : 1) &&
                   a[0].is_tensor && a[1].is_tensor == copies && a[0].type == a[1].type &&
                   a[0].inplace == GKP_NO_INDEX && a[1].inplace == GKP_NO_INDEX &&
                   plan->accesses.at[a[0].index].mode == GKP_WRITE,
               "its operands are malformed");
    if (!copies)
        return GKRT_OK;
    const struct gkp_access *to = &plan->accesses.at[a[0].index];
    const struct gkp_access *from = &plan->accesses.at[a[1].index];
    bool alike = from->mode == GKP_READ && from->rank == to->rank;
    for (uint32_t i = 0; alike && i < to->rank; i++)
        alike =
            plan->axes.at[to->first_axis + i].extent == plan->axes.at[from->first_axis + i].extent;
    GK_REQUIRE(alike, "its source does not match its target");
    return GKRT_OK;
}

gkrt_status gk_validate_operands(const gkrt_plan *plan, const struct gkp_target *target,
                                 uint32_t block, const struct gkp_op *op)
{
    GK_TRY(validate_arguments(plan, op));
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++)
        GK_TRY(validate_access(plan, target, block, op, &plan->accesses.at[i]));
    for (uint32_t i = op->accesses.first; i < gk_end(op->accesses); i++)
        GK_REQUIRE(plan->accesses.at[i].argument == GKP_NO_INDEX ||
                       is_within_argument(plan, op, &plan->accesses.at[i]),
                   "an access lies outside its argument");
    GK_REQUIRE(gk_is_control(op->tag) || op->control == GKP_NONE, "it is no loop, branch or check");
    if (op->tag == GKP_KERNEL)
        return validate_kernel_call(plan, target, op);
    GK_REQUIRE(op->kernel == GKP_NONE && op->launch == GKP_NONE, "it is no kernel but names one");
    if (gk_is_control(op->tag))
        return gk_validate_control(plan, target, block, op);
    if (op->tag != GKP_OPAQUE)
        return validate_move(plan, op);
    GK_REQUIRE(target->backend == GKP_ABSTRACT, "it has no code");
    return GKRT_OK;
}
