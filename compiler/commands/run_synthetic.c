/* Inputs for runs whose results do not matter. Floats are spread from 0.5 to 1.5, where logarithms,
 * roots and quotients are finite. Integers and bools are 0, the only index that is always safe. The
 * values depend only on a tensor's name and type. */

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "compiler/base/status.h"
#include "compiler/commands/run.h"
#include "compiler/ir/operations.h"

static void fill_with_floats(const gkrt_tensor_info *tensor, unsigned char *bytes)
{
    gkrt_type part = part_type(tensor->type);
    uint64_t seed = XXH3_64bits(tensor->name, strlen(tensor->name));
    for (uint64_t at = 0; at < tensor->bytes; at += gk_types[part].size) {
        double fraction = (double)(XXH3_64bits_withSeed(&at, sizeof at, seed) >> 11) * 0x1p-53;
        gk_store_number(gk_real(0.5 + fraction), part, bytes + at);
    }
}

bool synthesise_inputs(gkrt_instance *instance, struct diagnostics *d)
{
    gkrt_tensor_info tensor = {.size = sizeof tensor};
    for (size_t i = 0; gkrt_plan_tensor(instance->plan, i, &tensor) == GKRT_OK; i++) {
        if (!comes_from_caller(tensor.kind, tensor.storage))
            continue;
        gkrt_instance_find_tensor(instance, tensor.name, &tensor);
        unsigned char *bytes = allocate(tensor.bytes, 1);
        if (!gk_is_integral(tensor.type))
            fill_with_floats(&tensor, bytes);
        gkrt_status status = gkrt_write(instance, tensor.name, bytes, tensor.bytes);
        free(bytes);
        if (status != GKRT_OK)
            return report_runtime_error(d);
    }
    return true;
}
