/* Evaluating and binding the arguments of single ops. bodies.c applies these to whole blocks. */
#ifndef GK_ARGUMENTS_H
#define GK_ARGUMENTS_H

#include "runtime/instance/instance.h"

static inline struct valuation gk_applied(const gkrt_instance *instance)
{
    return (struct valuation){instance->applied.tensors, instance->values};
}

/* indices.c */
/* Fills `next_indexed`. */
void gk_chain_indexed(gkrt_instance *instance);
/* Evaluates, among the applied values, what depends on the loop's index. */
void gk_set_index(gkrt_instance *instance, const struct gkp_control *loop, int64_t pass);
gkrt_status gk_list_live_expressions(gkrt_instance *instance);
/* The other expressions must have been evaluated once. Every loop's index counts as 0. */
void gk_evaluate_live(const gkrt_instance *instance, struct valuation v);
/* Of those whose number among the scalars, modulo 64, has a bit in the mask. */
uint64_t gk_hash_scalars(const gkrt_instance *instance, const union gk_slot *tensors,
                         uint64_t mask);

/* arguments.c */
/* Stores an expression's value as that type. Returns NULL, or why there is no such value. */
const char *gk_find_value(const gkrt_plan *plan, struct valuation v, uint32_t expression,
                          gkrt_type type, union gk_slot *slot);
/* Checks an op's arguments and launch. It returns `malformed` for an invalid value, and `excessive`
 * for a launch that this device cannot make. */
gkrt_status gk_check_op(const gkrt_instance *instance, struct valuation v, const struct gkp_op *op,
                        gkrt_status malformed, gkrt_status excessive);
/* Of a tensor argument. Without `values` it is not shifted, and has its offset in the plan. */
char *gk_address_of(const gkrt_instance *instance, uint32_t argument,
                    const struct gk_number *values);
/* Gives an op the applied values, and lists it as changed if they differ. An idle op is in a graph
 * but will not run, so its values may be invalid. */
void gk_rebind_op(gkrt_instance *instance, uint32_t block, uint32_t op, bool is_idle);
/* The same for an op that is deferred, or is indexed on the device. It is not listed. */
void gk_refresh_op(gkrt_instance *instance, uint32_t op);
void gk_take_settings(gkrt_instance *instance, struct gk_settings settings);

#endif
