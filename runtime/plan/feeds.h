/* Finds and validates a plan's feeds. */
#ifndef GK_FEEDS_H
#define GK_FEEDS_H

#include "runtime/plan/plan.h"

/* These return NULL if there is none. */
const struct gkp_feed *gk_feed_of(const gkrt_plan *plan, const struct gkp_op *op);
const struct gkp_feeder *gk_feeder_of(const gkrt_plan *plan, uint32_t block);
/* The body of the loop whose index is the innermost that the op uses, or GKP_NONE. `block` is the
 * op's. */
uint32_t gk_indexing_body(const gkrt_plan *plan, uint32_t block, const struct gkp_op *op);

/* It follows the targets. */
gkrt_status gk_validate_feeds(const gkrt_plan *plan);

#endif
