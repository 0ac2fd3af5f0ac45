/* The members of a fatbin. NVIDIA does not document the layout. */
#ifndef GK_FATBIN_H
#define GK_FATBIN_H

#include <string.h>

#include "runtime/plan/format.h"

#define GK_FATBIN_MAGIC 0xBA55ED50

enum gk_packing { GK_PLAIN, GK_ZSTD, GK_UNREADABLE };

struct gk_fatbin_member {
    enum gkp_image_kind kind; /* GKP_PTX or GKP_CUBIN, unless it is unreadable */
    enum gk_packing packing;
    const unsigned char *bytes;
    size_t size, plain_size;
};

/* The fatbin has passed gk_image_is_whole, and `*cursor` starts at 0. Returns 1 for a member, 0 at
 * the end, and -1 for damage. */
int gk_next_fatbin_member(const unsigned char *fatbin, size_t *cursor,
                          struct gk_fatbin_member *member);

static inline uint64_t gk_read_little(const unsigned char *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

#endif
