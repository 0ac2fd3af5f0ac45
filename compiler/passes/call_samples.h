/* Gives the calls of a module to the interpreter of PTX. */
#ifndef GKC_CALL_SAMPLES_H
#define GKC_CALL_SAMPLES_H

#include "compiler/schedule/launch_time.h"
#include "compiler/toolchain/code.h"

/* `defaults` are the values of the scalar expressions. */
struct call_sampler *new_call_sampler(const struct module *module, const struct code *code,
                                      const struct gpu *gpu, const struct gk_number *defaults);
void call_sampler_free(struct call_sampler *s);

/* It lasts until the sampler is next used. */
struct prepared_call {
    struct sampler *sampler;
    const struct ptx_function *function;
    struct sampled_launch launch;
    struct sample_argument *arguments; /* the launch's */
};

/* Each of these fills in the launch's shape, and fails if there is no PTX. A sample lasts as long
 * as the sampler. With `only_constants`, an argument that a run may change counts as data. */
bool prepare_call(struct call_sampler *s, const struct op *op, bool only_constants,
                  struct launch_facts *launch, struct prepared_call *call);
const struct sample *sample_call(struct call_sampler *s, const struct op *op,
                                 struct launch_facts *launch);
/* With all its arguments for data, and in blocks as large as its bounds allow. */
const struct sample *sample_blindly(struct call_sampler *s, const struct launchable *kernel,
                                    struct launch_facts *launch);

/* In a sample. */
static inline uint32_t region_of_access(uint32_t index)
{
    return 1 + index % (REGIONS - 1);
}

#endif
