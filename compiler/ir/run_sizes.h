/* The lengths of axes as scalar expressions, whether they vary or not. */
#ifndef GKC_RUN_SIZES_H
#define GKC_RUN_SIZES_H

#include "compiler/ir/linear_forms.h"

uint32_t integer_expression(const struct module *module, int64_t integer);
/* The expression should be in normal form. It keeps the first name that it is given, or else the
 * shortest formula. */
const struct run_size *run_size_of(const struct module *module, uint32_t expression,
                                   const char *text);
/* The expression is never negative where the shape is used. If it has one value, the axis is fixed.
 */
void set_length(const struct module *module, struct shape *shape, uint32_t axis,
                uint32_t expression, const char *text);
uint32_t length_of(const struct module *module, const struct shape *shape, uint32_t axis);
/* The product of the lengths of the axes that have a bit. */
uint32_t count_of_axes(const struct module *module, const struct shape *shape, unsigned axes);
uint32_t multiply_sizes(const struct module *module, uint32_t a, uint32_t b);
/* What a map of a dense array of this shape has as its `array`. */
const struct shape *array_of_shape(const struct module *module, const struct shape *shape);
/* The present value of an offset or a stride in that array, which may be NULL. */
uint32_t present_distance(const struct module *module, const struct shape *array, int64_t distance);
/* An expression that this one cannot exceed while no scalar with a range is above its present
 * value. */
uint32_t greatest_under_bounds(const struct module *module, uint32_t expression);
/* One that it cannot exceed in any pass of the loops whose indices it uses. */
uint32_t greatest_in_loops(const struct module *module, uint32_t expression);
/* Moves the map along by so many times `step` elements. */
void shift_map(const struct module *module, struct index_map *map, uint32_t count, int64_t step);

#endif
