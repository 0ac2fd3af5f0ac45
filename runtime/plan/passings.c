/* Finds and validates the records that say how tensors are passed. */
#include "runtime/plan/validate.h"

const struct gkp_passing *gk_find_passing(const gkrt_plan *plan, uint32_t kernel,
                                          uint32_t parameter)
{
    GK_EACH_PASSING(p, plan, kernel)
        if (p->parameter == parameter)
            return p;
    return NULL;
}

uint32_t gk_count_real_parameters(const gkrt_plan *plan, uint32_t kernel)
{
    uint32_t count = plan->kernels.at[kernel].parameters.count;
    GK_EACH_PASSING(p, plan, kernel) {
        uint32_t added = p->kind == GKP_PASS_GRID ? p->parameter : p->table;
        count = added < count ? added : count;
    }
    return count;
}

static bool is_valid(const gkrt_plan *plan, const struct gkp_passing *p)
{
    const struct gkp_kernel *kernel = &plan->kernels.at[p->kernel];
    const struct gkp_parameter *parameters = plan->parameters.at + kernel->parameters.first;
    uint32_t count = kernel->parameters.count;
    bool has_table = p->kind == GKP_PASS_POINTERS;
    if (p->kind >= GKP_PASSING_KIND_COUNT || p->parameter >= count ||
        (kernel->is_function && (p->parameter == 0 || (p->flags & GKP_PASS_LOADED))) ||
        parameters[p->parameter].is_tensor != (p->kind != GKP_PASS_VALUE) ||
        (has_table ? p->table <= p->parameter || p->table + p->further >= count
                   : p->table != GKP_NO_INDEX || p->further))
        return false;
    for (uint32_t i = p->table; has_table && i <= p->table + p->further; i++)
        if (!parameters[i].is_tensor)
            return false;
    if (p->kind == GKP_PASS_TENSOR_MAP)
        return !parameters[p->parameter].struct_size && !(p->flags & GKP_PASS_LOADED);
    return p->kind == GKP_PASS_GRID ? !kernel->is_function
                                    : p->kind == GKP_PASS_VALUE || !(p->flags & GKP_PASS_LOADED);
}

gkrt_status gk_validate_passings(const gkrt_plan *plan)
{
    const struct gkp_passing *all = plan->passings.at;
    uint32_t next = 0;
    for (uint32_t k = 0; k < plan->kernels.count; k++) {
        for (uint32_t first = next; next < plan->passings.count && all[next].kernel == k; next++)
            GK_REQUIRE(is_valid(plan, &all[next]) &&
                           (next == first || all[next - 1].parameter < all[next].parameter) &&
                           plan->kernels.at[k].parameters.count + next - first <
                               GKP_MAX_PREPARED_PARAMETERS,
                       "passing %u is malformed", next);
        plan->passing_ends[k] = next;
    }
    GK_REQUIRE(next == plan->passings.count, "passing %u is malformed", next);
    return GKRT_OK;
}

/* The bytes of a dense view that the runtime may write; 0 for any other. */
static uint64_t table_bytes(const gkrt_plan *plan, const struct gkp_op *op, uint32_t argument)
{
    const struct gkp_access *table = gk_argument_access(plan, op, argument);
    return table->mode == (GKP_WRITE | GKP_SCRATCH) && table->rank == 1 &&
                   plan->axes.at[table->first_axis].stride == 1 &&
                   plan->arguments.at[op->arguments.first + argument].type == GKRT_U64
               ? sizeof(uint64_t) * gk_access_elements(plan, table)
               : 0;
}

static bool fits(const gkrt_plan *plan, const struct gkp_op *op, const struct gkp_passing *p)
{
    const struct gkp_access *view = gk_argument_access(plan, op, p->parameter);
    const struct gkp_axis *axes = plan->axes.at + view->first_axis;
    gkrt_type type = plan->arguments.at[op->arguments.first + p->parameter].type;
    uint64_t elements = view->buffer == GKP_NONE ? 0 : gk_access_elements(plan, view);
    uint32_t dimensions = view->rank - (p->channels > 1);
    switch (p->kind) {
    case GKP_PASS_VALUE:
        return view->mode == GKP_READ && elements == 1;
    case GKP_PASS_GRID:
        return view->mode == GKP_READ && type == GKRT_I64 && elements == 3 &&
               gk_access_span(plan, view) == 3;
    case GKP_PASS_POINTERS:
        return ((p->flags & GKP_PASS_LIST) || view->rank > 0) &&
               table_bytes(plan, op, p->table) ==
                   sizeof(uint64_t) * (p->flags & GKP_PASS_LIST ? p->further + 1U : axes->extent);
    case GKP_PASS_TEXTURE:
        return view->mode == GKP_READ && elements > 0 && dimensions - 1 < 3 &&
               gk_types[type].size <= 4 && (p->reading != GKP_FETCHED || dimensions == 1) &&
               (p->channels == 1 ||
                ((p->channels == 2 || p->channels == 4) && axes[dimensions].extent == p->channels));
    default:
        return elements > 0 && view->rank - 1U < GKP_TENSOR_MAP_RANK;
    }
}

gkrt_status gk_validate_passed(const gkrt_plan *plan, const struct gkp_target *target,
                               const struct gkp_op *op)
{
    bool is_on_gpu =
        target->backend == GKP_CUDA && gk_stream_of(plan, target, op)->place != GKP_ON_HOST;
    GK_EACH_PASSING(p, plan, op->kernel)
        GK_REQUIRE(fits(plan, op, p) &&
                       (!is_on_gpu || p->kind > GKP_PASS_GRID || (p->flags & GKP_PASS_LOADED) ||
                        (op->flags & GKP_OP_BY_HOST)),
                   "argument %u cannot be passed as its kernel takes it", p->parameter);
    return GKRT_OK;
}
