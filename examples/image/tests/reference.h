/* The filter with its default scalars, written apart from the kernels and the graph: in doubles,
 * one step after another, with blurs that are not separated. Slow, so for small pictures. */
#ifndef IMAGE_TESTS_REFERENCE_H
#define IMAGE_TESTS_REFERENCE_H

#include "examples/image/picture.h"

/* `reach` is the radius of the medium blur. */
struct picture reference_filter(struct picture photo, int reach);

#endif
