/* Masks as indices. What `y[m]` chooses has a length that depends on data, so it is never made.
 * Instead, a value is computed for all of `y`, and the mask decides where it counts. */
#ifndef GKC_MASKS_H
#define GKC_MASKS_H

#include "compiler/front/evaluate.h"

/* `mask` is the value of the one tensor among the target's indices. */
bool assign_through_mask(struct elaborator *e, const struct statement *s, const struct array *mask);
/* What `evaluate_array` does for the right side of such an assignment. */
bool evaluate_under_mask(struct elaborator *e, const struct expression *x, struct array *array);
/* Whether it has the form `x[m]`, where `m` is a tensor of whatever type. */
bool may_be_masked(struct elaborator *e, const struct expression *x);
/* For the sum or the mean of all of that. */
bool reduce_selection(struct elaborator *e, const struct expression *call, enum reduction kind,
                      struct array *array);

#endif
