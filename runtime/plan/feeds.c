#include "runtime/plan/feeds.h"

#include <stdlib.h>

#include "runtime/plan/shapes.h"
#include "runtime/plan/validate.h"

/* Both kinds of record begin with the number that they are sorted by. */
static int compare_numbers(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

const struct gkp_feed *gk_feed_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    uint32_t index = (uint32_t)(op - plan->ops.at);
    return plan->feeds.count ? bsearch(&index, plan->feeds.at, plan->feeds.count,
                                       sizeof *plan->feeds.at, compare_numbers)
                             : NULL;
}

const struct gkp_feeder *gk_feeder_of(const gkrt_plan *plan, uint32_t block)
{
    return plan->feeders.count ? bsearch(&block, plan->feeders.at, plan->feeders.count,
                                         sizeof *plan->feeders.at, compare_numbers)
                               : NULL;
}

uint32_t gk_indexing_body(const gkrt_plan *plan, uint32_t block, const struct gkp_op *op)
{
    uint32_t variable = gk_innermost_of(plan, op);
    for (; variable != GKP_NONE && plan->owners[block] != GKP_NONE; block = plan->parents[block])
        if (plan->controls.at[plan->ops.at[plan->owners[block]].control].variable == variable)
            return block;
    return GKP_NONE;
}

static bool fits_op(const gkrt_plan *plan, const struct gkp_feed *feed)
{
    const struct gkp_op *op = &plan->ops.at[feed->op];
    if (op->tag != GKP_KERNEL)
        return op->tag != GKP_OPAQUE && feed->kernel == GKP_NONE && feed->words.count == 2 &&
               feed->flags == 0;
    if (op->launch == GKP_NONE || op->arguments.count >= GKP_MAX_PREPARED_PARAMETERS ||
        feed->kernel >= plan->kernels.count || gk_passings_of(plan, op->kernel).count > 0)
        return false;
    const struct gkp_kernel *kernel = &plan->kernels.at[feed->kernel];
    return !kernel->is_function && kernel->parameters.count == op->arguments.count &&
           feed->words.count >= 3 * (feed->flags & GKP_FEED_GRID);
}

gkrt_status gk_validate_feeds(const gkrt_plan *plan)
{
    for (size_t i = 0; i < plan->words.count; i++) {
        const struct gkp_word *word = &plan->words.at[i];
        GK_REQUIRE(word->expression < plan->expressions.count && word->type < GK_TYPE_COUNT &&
                       gk_types[word->type].size <= sizeof(uint64_t),
                   "word %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->feeds.count; i++) {
        const struct gkp_feed *feed = &plan->feeds.at[i];
        bool is_valid = feed->op < plan->ops.count && (i == 0 || feed[-1].op < feed->op) &&
                        gk_fits(feed->words.first, feed->words.count, plan->words.count) &&
                        feed->blocks < plan->expressions.count &&
                        feed->flags <= (GKP_FEED_GRID | GKP_FEED_LOOPS) && fits_op(plan, feed);
        for (uint32_t k = feed->words.first; is_valid && k < gk_end(feed->words); k++)
            is_valid = plan->words.at[k].argument == GKP_NO_INDEX ||
                       plan->words.at[k].argument < plan->ops.at[feed->op].arguments.count;
        GK_REQUIRE(is_valid, "feed %zu is malformed", i);
    }
    for (size_t i = 0; i < plan->feeders.count; i++) {
        const struct gkp_feeder *f = &plan->feeders.at[i];
        GK_REQUIRE(f->block < plan->blocks.count && (i == 0 || f[-1].block < f->block) &&
                       plan->owners[f->block] != GKP_NONE &&
                       plan->ops.at[plan->owners[f->block]].tag == GKP_LOOP &&
                       f->kernel < plan->kernels.count &&
                       plan->kernels.at[f->kernel].parameters.count == 2,
                   "feeder %zu is malformed", i);
    }
    return GKRT_OK;
}
