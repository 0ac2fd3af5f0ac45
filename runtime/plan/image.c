#include "runtime/plan/image.h"

#include "runtime/plan/elf.h"
#include "runtime/plan/ptx.h"
#include "runtime/plan/validate.h"

/* NVIDIA does not document the layout of a fatbin. */
enum { FATBIN_HEADER = 16, MEMBER_HEADER = 64 };
enum { MEMBER_PTX = 1, MEMBER_CUBIN = 2, ZSTD = 0x8000, OTHER_CODEC = 0x2000 };

static bool is_fatbin(struct gk_image image)
{
    return image.size >= 4 && gk_read_little(image.bytes, 4) == 0xBA55ED50;
}

bool gk_recognise_image(struct gk_image *image)
{
    Elf64_Ehdr header = gk_elf_header(*image);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        image->kind = header.e_machine == EM_CUDA ? GKP_CUBIN : GKP_SHARED_OBJECT;
    else
        image->kind = is_fatbin(*image) ? GKP_FATBIN : GKP_PTX;
    return image->kind != GKP_PTX ||
           gk_ptx_is(gk_ptx_token((const char *)image->bytes), ".version");
}

bool gk_image_is_whole(struct gk_image image)
{
    if (image.kind == GKP_PTX)
        return image.size > 0 && image.bytes[image.size - 1] == '\0';
    if (image.kind != GKP_FATBIN)
        return gk_elf_is_whole(image);
    return image.size >= FATBIN_HEADER && is_fatbin(image) &&
           gk_fits(gk_read_little(image.bytes + 6, 2), gk_read_little(image.bytes + 8, 8),
                   image.size);
}

int gk_next_fatbin_member(struct gk_image fatbin, size_t *cursor, struct gk_fatbin_member *member)
{
    const unsigned char *header = fatbin.bytes + gk_read_little(fatbin.bytes + 6, 2) + *cursor;
    uint64_t left = gk_read_little(fatbin.bytes + 8, 8) - *cursor;
    if (left < MEMBER_HEADER)
        return left == 0 ? 0 : -1;
    uint64_t kind = gk_read_little(header, 2), header_size = gk_read_little(header + 4, 4),
             size = gk_read_little(header + 8, 8);
    uint64_t packed_size = gk_read_little(header + 16, 4), flags = gk_read_little(header + 40, 8);
    if (header_size < MEMBER_HEADER || !gk_fits(header_size, size, left))
        return -1;
    *cursor += header_size + size;
    *member = (struct gk_fatbin_member){GK_PLAIN, header + header_size, size, size};
    if (flags & ZSTD) {
        member->packing = GK_ZSTD;
        member->size = packed_size < size ? packed_size : size;
        member->plain_size = gk_read_little(header + 56, 8);
    }
    if ((flags & OTHER_CODEC) || member->plain_size > INT32_MAX ||
        (kind != MEMBER_PTX && kind != MEMBER_CUBIN))
        *member = (struct gk_fatbin_member){.packing = GK_UNREADABLE};
    return 1;
}

bool gk_unpack_fatbin_member(const struct gk_fatbin_member *member, gk_decompressor *decompress,
                             unsigned char *room, struct gk_image *image)
{
    *image = (struct gk_image){.bytes = room, .size = member->plain_size};
    if (member->packing == GK_PLAIN)
        memcpy(room, member->bytes, member->size);
    else if (member->packing != GK_ZSTD || !decompress ||
             decompress(room, image->size, member->bytes, member->size) != image->size)
        return false;
    return gk_recognise_image(image) &&
           (image->kind == GKP_PTX || (image->kind == GKP_CUBIN && gk_elf_is_whole(*image)));
}
