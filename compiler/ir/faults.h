/* Finds the conditions under which a scalar expression has a value, for code on a device, which
 * cannot report that it has none. Each condition is an expression, and is the constant 1 if it is
 * proved. */
#ifndef GKC_FAULTS_H
#define GKC_FAULTS_H

#include "compiler/ir/linear_forms.h"
#include "compiler/ir/scalar_ranges.h"

struct fault_finder {
    const struct module *module;
    const struct inequality *facts;
    index_list *unindexed; /* gets expressions that must have values; or NULL */
    bool (*can_apply)(const struct module *module, uint32_t expression); /* on the device */
    unsigned steps;
    bool is_possible;
};

/* With `is_certain`, its parts that use no index are taken to have one, since the host evaluates
 * them before the run. */
uint32_t has_value(struct fault_finder *c, uint32_t expression, bool is_certain);
uint32_t lies_in_type(const struct fault_finder *c, uint32_t expression, gkrt_type type);
uint32_t lies_within(const struct fault_finder *c, uint32_t expression, struct interval range);
/* `second` is not evaluated unless `first` holds. */
uint32_t both_hold(const struct fault_finder *c, uint32_t first, uint32_t second);

#endif
