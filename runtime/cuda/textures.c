/* Texture objects, and the memory of tensor maps. A texture that has two axes, or is fetched by
 * index, reads its tensor where it lies if that is aligned as the hardware needs. Any other reads a
 * copy, which a prelude makes: a CUDA array, or for one that is fetched, linear memory.
 *
 * A queued run or a caller's graph may hold a texture for any length of time, so none is destroyed
 * before the instance is. An op that has been given too many addresses turns to a copy for good.
 */
#include <string.h>

#include "runtime/cuda/passing.h"

enum { MOST_DIRECT = 64, PITCH_ALIGNMENT = 32 };

/* The ops of one stream of one block never overlap, so they share a copy where they can. */
struct gk_cuda_array {
    struct gk_cuda_array *next;
    const struct gkp_passing *passing;
    const struct gkp_op *op; /* the first to need it */
    uint32_t extents[3];
    struct gk_memory linear;
    CUarray array;
    CUsurfObject surface;
    CUtexObject texture;
};

struct request {
    gkrt_instance *instance;
    const struct gkp_op *op;
    const struct gkp_passing *passing;
    const struct gk_cuda_texels *texels;
    CUarray_format format;
};

static gkrt_status make_texture(const struct gkp_passing *p, const CUDA_RESOURCE_DESC *resource,
                                CUtexObject *texture)
{
    CUDA_TEXTURE_DESC sampling = {
        .addressMode = {p->address, p->address, p->address},
        .filterMode =
            p->flags & GKP_PASS_LINEAR ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT,
        .flags = (p->flags & GKP_PASS_NORMALIZED ? CU_TRSF_NORMALIZED_COORDINATES : 0) |
                 (p->flags & GKP_PASS_AS_FLOAT ? 0 : CU_TRSF_READ_AS_INTEGER)};
    return GK_CU(cuTexObjectCreate, texture, resource, &sampling, NULL);
}

static gkrt_status make_over(const struct request *r, CUdeviceptr address, CUtexObject *texture)
{
    const struct gk_cuda_texels *t = r->texels;
    CUDA_RESOURCE_DESC resource;
    memset(&resource, 0, sizeof resource);
    if (t->axes == 1) {
        resource.resType = CU_RESOURCE_TYPE_LINEAR;
        resource.res.linear.devPtr = address;
        resource.res.linear.format = r->format;
        resource.res.linear.numChannels = r->passing->channels;
        resource.res.linear.sizeInBytes = (size_t)t->extents[0] * t->texel_bytes;
    } else {
        resource.resType = CU_RESOURCE_TYPE_PITCH2D;
        resource.res.pitch2D.devPtr = address;
        resource.res.pitch2D.format = r->format;
        resource.res.pitch2D.numChannels = r->passing->channels;
        resource.res.pitch2D.width = t->extents[0];
        resource.res.pitch2D.height = t->extents[1];
        resource.res.pitch2D.pitchInBytes = t->steps[1];
    }
    return make_texture(r->passing, &resource, texture);
}

/* Adds an empty record if there is none. */
static gkrt_status find_direct(gkrt_instance *instance, CUdeviceptr address,
                               struct gk_cuda_passed *passed, struct gk_cuda_direct **found)
{
    for (*found = passed->made; *found; *found = (*found)->next)
        if ((*found)->address == address)
            return GKRT_OK;
    GK_TRY_NEW(&instance->heap, *found, 1);
    **found = (struct gk_cuda_direct){passed->made, .address = address};
    passed->made = *found;
    passed->made_count++;
    return GKRT_OK;
}

gkrt_status gk_cuda_find_map(gkrt_instance *instance, CUdeviceptr address,
                             struct gk_cuda_passed *passed, void **map)
{
    struct gk_cuda_direct *d;
    GK_TRY(find_direct(instance, address, passed, &d));
    *map = &d->map.start;
    return d->map.start
               ? GKRT_OK
               : gk_allocate(&gk_cuda_backend, GKP_TENSOR_MAP_BYTES, GKP_TENSOR_MAP_BYTES, &d->map);
}

static bool take_turns(const gkrt_instance *instance, const struct gkp_op *a,
                       const struct gkp_op *b)
{
    const struct gkp_block *block = instance->plan->blocks.at + instance->target->blocks.first;
    const struct gkp_op *ops = instance->plan->ops.at;
    while (a >= ops + gk_end(block->ops))
        block++;
    return a->stream == b->stream && b >= ops + block->ops.first && b < ops + gk_end(block->ops);
}

/* After a failure it may be tried again. */
static gkrt_status complete_array(const struct request *r, struct gk_cuda_array *a)
{
    const struct gk_cuda_texels *t = r->texels;
    CUDA_RESOURCE_DESC resource;
    if (r->passing->reading == GKP_FETCHED) {
        if (!a->linear.start)
            GK_TRY(gk_allocate(&gk_cuda_backend, (uint64_t)t->extents[0] * t->texel_bytes,
                               GKP_TEXTURE_ALIGNMENT, &a->linear));
        return a->texture ? GKRT_OK : make_over(r, gk_device_address(a->linear.start), &a->texture);
    }
    if (!a->array) {
        CUDA_ARRAY3D_DESCRIPTOR shape = {t->extents[0],
                                         t->axes > 1 ? t->extents[1] : 0,
                                         t->axes > 2 ? t->extents[2] : 0,
                                         r->format,
                                         r->passing->channels,
                                         CUDA_ARRAY3D_SURFACE_LDST};
        GK_TRY_CU(cuArray3DCreate, &a->array, &shape);
    }
    memset(&resource, 0, sizeof resource);
    resource.resType = CU_RESOURCE_TYPE_ARRAY;
    resource.res.array.hArray = a->array;
    if (!a->surface)
        GK_TRY_CU(cuSurfObjectCreate, &a->surface, &resource);
    return a->texture ? GKRT_OK : make_texture(r->passing, &resource, &a->texture);
}

static gkrt_status find_array(const struct request *r, struct gk_cuda_array **found)
{
    gkrt_instance *instance = r->instance;
    const uint32_t *extents = r->texels->extents;
    struct gk_cuda_array *a = instance->cuda->arrays;
    while (a && !(a->passing == r->passing && memcmp(a->extents, extents, sizeof a->extents) == 0 &&
                  gk_argument_access(instance->plan, a->op, r->passing->parameter)->rank ==
                      gk_argument_access(instance->plan, r->op, r->passing->parameter)->rank &&
                  take_turns(instance, a->op, r->op)))
        a = a->next;
    if (!a) {
        GK_TRY(gk_count_extra_bytes(instance, gk_place_of(instance, r->op),
                                    (uint64_t)extents[0] * extents[1] * extents[2] *
                                        r->texels->texel_bytes));
        GK_TRY_NEW(&instance->heap, a, 1);
        *a = (struct gk_cuda_array){instance->cuda->arrays, r->passing, r->op,
                                    .extents = {extents[0], extents[1], extents[2]}};
        instance->cuda->arrays = a;
    }
    GK_TRY(complete_array(r, a));
    *found = a;
    return GKRT_OK;
}

gkrt_status gk_cuda_find_texture(gkrt_instance *instance, const struct gkp_op *op,
                                 const struct gkp_passing *passing, CUdeviceptr address,
                                 struct gk_cuda_passed *passed, struct gk_cuda_texels *t)
{
#define FORMAT(name) CU_AD_FORMAT_##name
    static const uint8_t formats[GK_TYPE_COUNT] = {
        [GKRT_I8] = FORMAT(SIGNED_INT8),     [GKRT_I16] = FORMAT(SIGNED_INT16),
        [GKRT_I32] = FORMAT(SIGNED_INT32),   [GKRT_U8] = FORMAT(UNSIGNED_INT8),
        [GKRT_U16] = FORMAT(UNSIGNED_INT16), [GKRT_U32] = FORMAT(UNSIGNED_INT32),
        [GKRT_F16] = FORMAT(HALF),           [GKRT_F32] = FORMAT(FLOAT)};
    const gkrt_plan *plan = instance->plan;
    const struct gkp_access *view = gk_argument_access(plan, op, passing->parameter);
    gkrt_type type = plan->arguments.at[op->arguments.first + passing->parameter].type;
    struct request r = {instance, op, passing, t, formats[type]};
    *t = (struct gk_cuda_texels){.from = address,
                                 .extents = {1, 1, 1},
                                 .axes = view->rank - (passing->channels > 1U),
                                 .texel_bytes = passing->channels * gk_types[type].size};
    for (uint32_t i = 0; i < t->axes; i++) {
        struct gkp_axis axis = plan->axes.at[view->first_axis + t->axes - 1 - i];
        t->extents[i] = (uint32_t)axis.extent;
        t->steps[i] = axis.stride * gk_types[type].size;
    }
    bool is_fetched = passing->reading == GKP_FETCHED;
    if ((is_fetched || t->axes == 2) && !passed->array && address % GKP_TEXTURE_ALIGNMENT == 0 &&
        t->steps[0] == t->texel_bytes && t->steps[1] % PITCH_ALIGNMENT == 0) {
        struct gk_cuda_direct *d;
        GK_TRY(find_direct(instance, address, passed, &d));
        /* The driver has further limits, as on the pitch. */
        if (d->texture ||
            (passed->made_count <= MOST_DIRECT && make_over(&r, address, &d->texture) == GKRT_OK)) {
            passed->value.texture = d->texture;
            return GKRT_OK;
        }
    }
    GK_TRY(passed->array ? GKRT_OK : find_array(&r, &passed->array));
    passed->value.texture = passed->array->texture;
    t->to = is_fetched ? gk_device_address(passed->array->linear.start) : passed->array->surface;
    t->axes = is_fetched ? 0 : t->axes;
    return GKRT_OK;
}

static void release_array(struct gk_cuda_array *a)
{
    if (a->texture)
        gk_cu.cuTexObjectDestroy(a->texture);
    if (a->surface)
        gk_cu.cuSurfObjectDestroy(a->surface);
    if (a->array)
        gk_cu.cuArrayDestroy(a->array);
    gk_release(&gk_cuda_backend, &a->linear);
}

static void release_direct(struct gk_cuda_direct *d)
{
    if (d->texture)
        gk_cu.cuTexObjectDestroy(d->texture);
    gk_release(&gk_cuda_backend, &d->map);
}

void gk_cuda_release_textures(gkrt_instance *instance)
{
    const gkrt_plan *plan = instance->plan;
    const struct gk_cuda_executor *executor = instance->cuda;
    for (struct gk_cuda_array *a = executor->arrays; a; a = a->next)
        GK_CLEAN_UP_IN(gk_cuda_context(instance, gk_place_of(instance, a->op)), release_array(a));
    for (size_t i = 0; executor->passed && i < plan->ops.count; i++) {
        const struct gkp_op *op = &plan->ops.at[i];
        for (uint32_t k = 0; executor->passed[i] && k < gk_passings_of(plan, op->kernel).count; k++)
            for (struct gk_cuda_direct *d = executor->passed[i][k].made; d; d = d->next)
                GK_CLEAN_UP_IN(gk_cuda_context(instance, gk_place_of(instance, op)),
                               release_direct(d));
    }
}
