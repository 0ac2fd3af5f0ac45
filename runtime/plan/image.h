/* The kinds of code that a plan or a kernel library holds, and the members of a fatbin. elf.h and
 * ptx.h read the other kinds. The compiler uses these readers too. */
#ifndef GK_IMAGE_H
#define GK_IMAGE_H

#include <stdbool.h>
#include <string.h>

#include "runtime/plan/format.h"

struct gk_image {
    enum gkp_image_kind kind;
    const unsigned char *bytes;
    size_t size;
};

/* Sets the kind by how the bytes begin, unless they are of none. A NUL must follow them. */
bool gk_recognise_image(struct gk_image *image);
/* Whether the driver, which is told no length, would stay within the image. PTX includes its NUL.
 */
bool gk_image_is_whole(struct gk_image image);

struct gk_fatbin_member {
    enum { GK_PLAIN, GK_ZSTD, GK_UNREADABLE } packing;
    const unsigned char *bytes;
    size_t size, plain_size;
};

/* The fatbin is whole, and `*cursor` starts at 0. Returns 1 for a member, 0 at the end, and -1 for
 * damage. */
int gk_next_fatbin_member(struct gk_image fatbin, size_t *cursor, struct gk_fatbin_member *member);

/* ZSTD_decompress, which the runtime cannot link. */
typedef size_t gk_decompressor(void *to, size_t room, const void *from, size_t size);
/* Unpacks a member into `room`, which has `plain_size` + 1 zeros. False unless that gives PTX or a
 * whole cubin. `decompress` may be NULL. */
bool gk_unpack_fatbin_member(const struct gk_fatbin_member *member, gk_decompressor *decompress,
                             unsigned char *room, struct gk_image *image);

static inline uint64_t gk_read_little(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

#endif
