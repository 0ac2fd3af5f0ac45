#include "runtime/cuda/passing.h"

#include <string.h>

enum { THREADS = 128 };

bool gk_cuda_is_one_launch(const gkrt_plan *plan, const struct gkp_op *op)
{
    GK_EACH_PASSING(p, plan, op->kernel)
        if (p->kind == GKP_PASS_TENSOR_MAP ? p->flags & GKP_PASS_BY_POINTER
                                           : !(p->flags & GKP_PASS_LOADED))
            return false;
    return true;
}

static gkrt_status load_preludes(struct gk_cuda_code *code)
{
    GK_TRY(gk_cuda_load_own_kernel(&code->table, (const char *[]){gk_cuda_passing_ptx, NULL},
                                   "gkrt_table"));
    return code->texels.function
               ? GKRT_OK
               : gk_cuda_load_function(code->table.library, "gkrt_texels", &code->texels);
}

/* Textures and memory for maps are made now for the tensors that have memory, so that runs need not
 * make them. */
static gkrt_status start_op(gkrt_instance *instance, const struct gkp_op *op)
{
    const gkrt_plan *plan = instance->plan;
    struct gk_cuda_passed *passed;
    GK_TRY_NEW(&instance->heap, passed, gk_passings_of(plan, op->kernel).count);
    instance->cuda->passed[op - plan->ops.at] = passed;
    GK_EACH_PASSING(p, plan, op->kernel) {
        void *address = instance->slots[op->arguments.first + p->parameter].address;
        if (p->kind > GKP_PASS_GRID)
            GK_TRY(load_preludes(gk_module_of(instance, op)->code));
        if (p->kind == GKP_PASS_TEXTURE && address)
            GK_TRY(gk_cuda_find_texture(instance, op, p, gk_device_address(address), passed,
                                        &(struct gk_cuda_texels){0}));
        if (p->kind == GKP_PASS_TENSOR_MAP && (p->flags & GKP_PASS_BY_POINTER) && address)
            GK_TRY(gk_cuda_find_map(instance, gk_device_address(address), passed, &address));
        passed++;
    }
    return GKRT_OK;
}

gkrt_status gk_cuda_start_passing(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    if (plan->passings.count == 0)
        return GKRT_OK;
    instance->cuda->passed =
        gk_heap_allocate(&instance->heap, plan->ops.count, sizeof(struct gk_cuda_passed *));
    if (!instance->cuda->passed)
        return GK_OUT_OF_MEMORY();
    GK_EACH_OP(op, plan, gk_ops_of(plan, instance->target))
        if (gk_passings_of(plan, op->kernel).count > 0 && gk_place_of(instance, op) != GKP_ON_HOST)
            GK_TRY(
                GK_EXPLAIN(GK_AT_PLACE(instance, gk_place_of(instance, op), start_op(instance, op)),
                           "%s", gk_op_label(plan, op).text));
    return GKRT_OK;
}

/* A node that is added follows the one before, which `*node` must go on holding. */
static gkrt_status emit(struct gk_cuda_sink *sink, const struct gk_cuda_work *work,
                        CUgraphNode *node)
{
    if (sink->kind == GK_TO_STREAM)
        return gk_cuda_put_on_stream(work, sink->stream);
    if (sink->kind == GK_TO_NODES)
        return *node && !gk_cuda_update_node(work, sink->context, sink->executable, *node)
                   ? GKRT_OK
                   : GKRT_DEVICE_ERROR;
    GK_TRY(gk_cuda_add_node(work, sink->context, sink->graph, sink->edges, node));
    sink->edges = (struct gk_cuda_edges){node, .count = 1};
    return GKRT_OK;
}

static gkrt_status emit_prelude(struct gk_cuda_sink *sink, const struct gk_cuda_kernel *kernel,
                                const uint32_t threads[3], void **arguments, CUgraphNode *node)
{
    struct gk_cuda_work work;
    gkrt_launch launch = {.grid = {GK_DIVIDE_UP(threads[0], THREADS), threads[1], threads[2]},
                          .block = {THREADS, 1, 1}};
    gk_cuda_describe_launch(kernel->function, &launch, arguments, &work);
    return emit(sink, &work, node);
}

static gkrt_status encode_map(const gkrt_plan *plan, const struct gkp_op *op,
                              const struct gkp_passing *p, void *address, void *bytes)
{
#define TYPE(name) CU_TENSOR_MAP_DATA_TYPE_##name
    static const uint8_t types[GK_TYPE_COUNT] = {
        TYPE(UINT8),   TYPE(UINT16),  TYPE(INT32),  TYPE(INT64),   TYPE(UINT8),
        TYPE(UINT16),  TYPE(UINT32),  TYPE(UINT64), TYPE(FLOAT16), TYPE(BFLOAT16),
        TYPE(FLOAT32), TYPE(FLOAT64), TYPE(UINT64), TYPE(UINT64),  TYPE(UINT8)};
    const struct gkp_access *view = gk_argument_access(plan, op, p->parameter);
    gkrt_type type = plan->arguments.at[op->arguments.first + p->parameter].type;
    cuuint64_t extents[GKP_TENSOR_MAP_RANK], steps[GKP_TENSOR_MAP_RANK + 1] = {0};
    cuuint32_t box[GKP_TENSOR_MAP_RANK], ones[GKP_TENSOR_MAP_RANK];
    /* CUDA lists the last axis first. An axis of one element may have any stride, which CUDA would
     * still check. */
    for (uint32_t i = 0, k = view->rank; k-- > 0; i++) {
        struct gkp_axis axis = plan->axes.at[view->first_axis + k];
        extents[i] = axis.extent;
        if (axis.extent > 1 || i == 0)
            steps[i] = (i ? axis.stride : 1) * gk_types[type].size;
        steps[i + 1] = gk_align_up(steps[i] * axis.extent, 16);
        box[i] = p->box[k];
        ones[i] = 1;
    }
    CUtensorMap map = {{0}};
    GK_TRY_CU(cuTensorMapEncodeTiled, &map, types[type], view->rank, address, extents, steps + 1,
              box, ones, CU_TENSOR_MAP_INTERLEAVE_NONE, p->swizzle, p->promotion,
              (p->flags & GKP_PASS_FILLS_NAN) != 0);
    memcpy(bytes, &map, sizeof map);
    return GKRT_OK;
}

/* For code that cannot load a value or a grid itself. Such an op is never part of a graph. */
static gkrt_status fetch(struct gk_cuda_work *work, const struct gkp_passing *p, void *address,
                         CUstream stream, struct gk_cuda_passed *passed)
{
    gkrt_instance *instance = work->instance;
    gkrt_type type = instance->plan->arguments.at[work->op->arguments.first + p->parameter].type;
    size_t bytes = p->kind == GKP_PASS_GRID ? sizeof passed->value.grid : gk_types[type].size;
    instance->host_tests++;
    GK_TRY(gk_finish_after(instance->backend->copy(&passed->value, address, bytes, stream),
                           instance->backend, stream));
    for (int i = 0; p->kind == GKP_PASS_GRID && i < 3; i++) {
        work->launch.grid[i] = (uint32_t)passed->value.grid[i];
        work->empty |= work->launch.grid[i] == 0;
    }
    return GKRT_OK;
}

/* Makes `work->arguments[p->parameter]` what the real code takes. */
static gkrt_status pass_one(struct gk_cuda_work *work, const struct gkp_passing *p,
                            struct gk_cuda_passed *passed, struct gk_cuda_sink *sink,
                            CUgraphNode *prelude)
{
    const gkrt_plan *plan = work->instance->plan;
    const struct gk_cuda_code *code = gk_module_of(work->instance, work->op)->code;
    void **arguments = work->arguments, *address = *(void **)arguments[p->parameter];
    struct gk_table table = {.count = GKP_TENSOR_MAP_BYTES / sizeof(uint64_t), .mask = UINT64_MAX};
    if (p->kind == GKP_PASS_POINTERS)
        gk_list_pointers(plan, work->op, p, arguments, &table);
    arguments[p->parameter] = &passed->value;
    if (p->kind <= GKP_PASS_GRID)
        return p->flags & GKP_PASS_LOADED ? GKRT_OK : fetch(work, p, address, sink->stream, passed);
    if (p->kind == GKP_PASS_TEXTURE) {
        struct gk_cuda_texels copy;
        GK_TRY(gk_cuda_find_texture(work->instance, work->op, p, gk_device_address(address), passed,
                                    &copy));
        if (copy.to)
            return emit_prelude(sink, &code->texels, copy.extents, (void *[]){&copy}, prelude);
        /* A graph that still makes the copy must be built again. */
        return sink->kind == GK_TO_NODES && *prelude ? GKRT_DEVICE_ERROR : GKRT_OK;
    }
    if (p->kind == GKP_PASS_TENSOR_MAP) {
        GK_TRY(encode_map(plan, work->op, p, address, &passed->value));
        if (!(p->flags & GKP_PASS_BY_POINTER))
            return GKRT_OK;
        memcpy(table.words, &passed->value, GKP_TENSOR_MAP_BYTES);
        GK_TRY(gk_cuda_find_map(work->instance, gk_device_address(address), passed,
                                &arguments[p->parameter]));
    } else {
        arguments[p->parameter] = arguments[p->table];
    }
    return table.count == 0
               ? GKRT_OK
               : emit_prelude(sink, &code->table.kernel, (uint32_t[]){(uint32_t)table.count, 1, 1},
                              (void *[]){arguments[p->parameter], &table}, prelude);
}

gkrt_status gk_cuda_pass(const struct gk_cuda_work *given, struct gk_cuda_sink *sink)
{
    const gkrt_plan *plan = given->instance->plan;
    const struct gkp_op *op = given->op;
    struct gk_cuda_passed *passed = given->instance->cuda->passed[op - plan->ops.at];
    struct gk_cuda_work work = *given;
    void *arguments[GKP_MAX_PREPARED_PARAMETERS];
    CUgraphNode preludes[GKP_MAX_PREPARED_PARAMETERS], *prelude = preludes;
    if (work.kind == GK_NOTHING)
        return GKRT_OK;
    work.has_passings = false;
    work.arguments = memcpy(arguments, given->arguments, op->arguments.count * sizeof *arguments);
    GK_EACH_PASSING(p, plan, op->kernel) {
        *prelude = sink->kind == GK_TO_NODES ? passed->prelude : NULL;
        GK_TRY(pass_one(&work, p, passed, sink, prelude));
        passed->prelude = work.keeps_nodes ? *prelude : passed->prelude;
        passed++;
        prelude++;
    }
    if (work.kind == GK_LAUNCH) {
        gk_cuda_pack_arguments(plan, op, gk_count_real_parameters(plan, op->kernel), &work);
        GK_EACH_PASSING(p, plan, op->kernel)
            if (p->flags & GKP_PASS_LOADED)
                work.own_arguments[work.argument_count++] = given->arguments[p->parameter];
        work.own_arguments[work.argument_count] = &work.start;
    }
    return emit(sink, &work, sink->node);
}
