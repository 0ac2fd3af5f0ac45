#include "runtime/plan/fatbin.h"

#include <string.h>

#include "runtime/plan/validate.h"

enum { MEMBER_HEADER = 64, MEMBER_PTX = 1, MEMBER_CUBIN = 2, ZSTD = 0x8000, OTHER_CODEC = 0x2000 };

int gk_next_fatbin_member(const unsigned char *fatbin, size_t *cursor,
                          struct gk_fatbin_member *member)
{
    const unsigned char *header = fatbin + gk_read_little(fatbin + 6, 2) + *cursor;
    uint64_t left = gk_read_little(fatbin + 8, 8) - *cursor;
    if (left < MEMBER_HEADER)
        return left == 0 ? 0 : -1;
    uint64_t kind = gk_read_little(header, 2), header_size = gk_read_little(header + 4, 4),
             size = gk_read_little(header + 8, 8);
    uint64_t packed_size = gk_read_little(header + 16, 4), flags = gk_read_little(header + 40, 8);
    if (header_size < MEMBER_HEADER || !gk_fits(header_size, size, left))
        return -1;
    *cursor += header_size + size;
    *member = (struct gk_fatbin_member){kind == MEMBER_PTX ? GKP_PTX : GKP_CUBIN, GK_PLAIN,
                                        header + header_size, size, size};
    if (flags & ZSTD) {
        member->packing = GK_ZSTD;
        member->size = packed_size < size ? packed_size : size;
        member->plain_size = gk_read_little(header + 56, 8);
    }
    if ((flags & OTHER_CODEC) || member->plain_size > INT32_MAX ||
        (kind != MEMBER_PTX && kind != MEMBER_CUBIN))
        member->packing = GK_UNREADABLE;
    return 1;
}
