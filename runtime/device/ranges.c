/* NVTX's header puts its loader into each file that includes it, so only this one does. */
#include "runtime/device/ranges.h"

#ifdef GK_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) (void)(name)
#define nvtxRangePop() (void)0
#endif

void gk_push_range(const char *name)
{
    nvtxRangePushA(name);
}

void gk_pop_range(void)
{
    nvtxRangePop();
}
