/* Evaluating and binding the arguments of single ops. bodies.c applies these to whole blocks. */
#ifndef GK_ARGUMENTS_H
#define GK_ARGUMENTS_H

#include "runtime/instance/instance.h"

/* The scalars, and the expressions evaluated over them. */
struct valuation {
    const union gk_slot *tensors;
    struct gk_number *values;
};

static inline struct valuation gk_applied(const gkrt_instance *instance)
{
    return (struct valuation){instance->applied.tensors, instance->values};
}

/* expressions.c */
/* Every loop's index counts as 0. */
void gk_evaluate(const gkrt_plan *plan, struct valuation v);
/* Fills `next_indexed`. */
void gk_chain_indexed(gkrt_instance *instance);
/* Evaluates, among the applied values, what depends on the loop's index. */
void gk_set_index(gkrt_instance *instance, const struct gkp_control *loop, int64_t pass);

/* arguments.c */
/* Checks an op's arguments and launch. It returns `malformed` for an invalid value, and `excessive`
 * for a launch that this device cannot make. */
gkrt_status gk_check_op(const gkrt_instance *instance, struct valuation v, const struct gkp_op *op,
                        gkrt_status malformed, gkrt_status excessive);
/* Gives an op the applied values, and lists it as changed if they differ. An idle op is in a graph
 * but will not run, so its values may be invalid. */
void gk_rebind_op(gkrt_instance *instance, uint32_t block, uint32_t op, bool is_idle);
void gk_take_settings(gkrt_instance *instance, struct gk_settings settings);

#endif
