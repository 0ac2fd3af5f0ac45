/* The elements of a stored tensor. These go through it piece by piece, and give each piece's pages
 * back, so that a mapped file takes next to no memory. */
#ifndef GKC_TENSOR_VALUES_H
#define GKC_TENSOR_VALUES_H

#include "compiler/tensors/tensor_file.h"

/* Whether its bytes are row-major and little-endian as they lie. */
bool is_stored_plainly(const struct stored_tensor *t);
/* Whether `copy_elements` could give anything but its bytes. */
bool needs_conversion(const struct stored_tensor *t, gkrt_type type);
/* A type converts within its kind, or to a later one of bool, integer, float and complex. This is
 * NumPy's "same_kind", except that signed and unsigned integers are one kind. */
bool can_convert(gkrt_type from, gkrt_type to);
/* Makes them row-major, little-endian and of `type`. Each is rounded once, to the nearest. */
void copy_elements(const struct stored_tensor *t, gkrt_type type, unsigned char *to);

struct misfit {
    struct text index; /* along the file's own axes */
    struct gk_element_text value;
};

/* The first integer that is out of the range of `type`, or finite value that would be infinite. */
bool find_misfit(const struct stored_tensor *t, gkrt_type type, struct misfit *misfit);
/* XXH3-64. */
uint64_t hash_stored_bytes(const struct stored_tensor *t);

#endif
