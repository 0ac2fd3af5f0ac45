#include "tests/runtime/support/mutant.h"

#include "compiler/base/alloc.h"

struct mutant mutate(const gkrt_plan *original)
{
    void *bytes = memcpy(allocate(original->size, 1), original->bytes, original->size);
    return (struct mutant){original, bytes};
}

void *counterpart(struct mutant mutant, const void *original)
{
    return mutant.bytes + ((const unsigned char *)original - mutant.original->bytes);
}

gkrt_status judge(struct mutant mutant)
{
    size_t size = mutant.original->size;
    ((struct gkp_header *)mutant.bytes)->checksum = gk_plan_checksum(mutant.bytes, size);
    gkrt_plan *plan;
    gkrt_status status = gk_plan_adopt(mutant.bytes, size, &plan);
    if (status == GKRT_OK)
        status = gkrt_plan_verify(plan);
    gkrt_plan_close(plan);
    return status;
}
