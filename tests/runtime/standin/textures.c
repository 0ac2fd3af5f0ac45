/* Arrays, surfaces, textures and tensor maps, with the limits of an H100. Twins read them only at
 * whole coordinates, so filters and address modes are left to tests on a GPU. */
#include "tests/runtime/standin/insides.h"

enum { TEXTURE_ALIGNMENT = 512, PITCH_ALIGNMENT = 32, MAP_ALIGNMENT = 16 };

static size_t texel_bytes(CUarray_format format, unsigned channels)
{
    bool is_short = format == CU_AD_FORMAT_HALF || format % 8 == CU_AD_FORMAT_UNSIGNED_INT16;
    return (size_t)channels * (is_short ? 2 : format % 8 == CU_AD_FORMAT_UNSIGNED_INT8 ? 1 : 4);
}

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    CONTEXT_CALL();
    size_t size = texel_bytes(shape->Format, shape->NumChannels), width = shape->Width,
           height = shape->Height ? shape->Height : 1, depth = shape->Depth ? shape->Depth : 1;
    EXPECT(width > 0 && (shape->Height || !shape->Depth) && (shape->Height || width <= 32768) &&
           shape->Flags == CUDA_ARRAY3D_SURFACE_LDST);
    struct texels *made = acquire(ARRAY, sizeof *made);
    *made = (struct texels){acquire(DEVICE_MEMORY, size * width * height * depth),
                            {width, height, depth},
                            {size, size * width, size * width * height},
                            made};
    *array = (CUarray)made;
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array)
{
    RELEASING_CALL();
    EXPECT(is_live(ARRAY, array));
    release(DEVICE_MEMORY, ((struct texels *)array)->start);
    release(ARRAY, array);
    return CUDA_SUCCESS;
}

static CUresult view_resource(enum kind kind, const CUDA_RESOURCE_DESC *r,
                              unsigned long long *object)
{
    struct texels view;
    if (r->resType == CU_RESOURCE_TYPE_ARRAY) {
        EXPECT(is_live(ARRAY, r->res.array.hArray));
        view = *(const struct texels *)r->res.array.hArray;
    } else if (r->resType == CU_RESOURCE_TYPE_LINEAR) {
        size_t size = texel_bytes(r->res.linear.format, r->res.linear.numChannels);
        view = (struct texels){(char *)(uintptr_t)r->res.linear.devPtr,
                               {r->res.linear.sizeInBytes / size, 1, 1},
                               .steps = {size}};
    } else {
        size_t size = texel_bytes(r->res.pitch2D.format, r->res.pitch2D.numChannels);
        view = (struct texels){(char *)(uintptr_t)r->res.pitch2D.devPtr,
                               {r->res.pitch2D.width, r->res.pitch2D.height, 1},
                               .steps = {size, r->res.pitch2D.pitchInBytes}};
    }
    EXPECT(view.array || (kind == TEXTURE && (uintptr_t)view.start % TEXTURE_ALIGNMENT == 0 &&
                          view.steps[1] % PITCH_ALIGNMENT == 0));
    *object = (uintptr_t)memcpy(acquire(kind, sizeof view), &view, sizeof view);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)
{
    CONTEXT_CALL();
    EXPECT(sampling && !view);
    return view_resource(TEXTURE, resource, texture);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)
{
    CONTEXT_CALL();
    return view_resource(SURFACE, resource, surface);
}

static CUresult destroy_object(enum kind kind, uint64_t object)
{
    RELEASING_CALL();
    EXPECT(is_live(kind, (void *)(uintptr_t)object));
    release(kind, (void *)(uintptr_t)object);
    return CUDA_SUCCESS;
}

CUresult cuTexObjectDestroy(CUtexObject texture)
{
    return destroy_object(TEXTURE, texture);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface)
{
    return destroy_object(SURFACE, surface);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *extents, const cuuint64_t *steps,
                                const cuuint32_t *box, const cuuint32_t *element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    CONTEXT_CALL();
    EXPECT((uintptr_t)map % 64 == 0 && type == CU_TENSOR_MAP_DATA_TYPE_UINT32 && rank == 2 &&
           (uintptr_t)address % MAP_ALIGNMENT == 0 && steps[0] % MAP_ALIGNMENT == 0 &&
           steps[0] >= 4 * extents[0] && 4 * box[0] % MAP_ALIGNMENT == 0 &&
           element_strides[1] == 1 && !interleave && !swizzle && !promotion && !fill);
    memset(map, 0, sizeof *map);
    memcpy(map, &(struct texels){address, {extents[0], extents[1], 1}, .steps = {4, steps[0]}},
           sizeof(struct texels));
    return CUDA_SUCCESS;
}

static void *find_in(const struct texels *t, size_t x, size_t y, size_t z)
{
    static _Alignas(16) char nowhere[16];
    char *at = t ? t->start + x * t->steps[0] + y * t->steps[1] + z * t->steps[2] : NULL;
    return require(t && x < t->extents[0] && y < t->extents[1] && z < t->extents[2] &&
                       find_memory(at),
                   "a texel", "a live object, and a place within it")
               ? at
               : nowhere;
}

void *find_texel(enum kind kind, uint64_t object, size_t x, size_t y, size_t z)
{
    const struct texels *t = (const void *)(uintptr_t)object;
    return find_in(is_live(kind, t) ? t : NULL, x, y, z);
}

void *find_mapped(const void *map, size_t x, size_t y)
{
    return find_in(map, x, y, 0);
}
