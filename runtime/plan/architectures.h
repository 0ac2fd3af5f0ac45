/* Which GPUs a cubin or PTX runs on. Architectures are numbers: 90 for sm_90. */
#ifndef GK_ARCHITECTURES_H
#define GK_ARCHITECTURES_H

#include <stdbool.h>
#include <stdint.h>

/* Cubins for Jetson and DRIVE boards are not compatible with those of their neighbours. */
static inline bool gk_is_tegra(uint32_t architecture)
{
    return architecture == 53 || architecture == 62 || architecture == 72 || architecture == 87 ||
           architecture == 101 || architecture == 110;
}

/* `suffix` is 'a' for code that needs just its architecture, 'f' for its family, or else 0. */
static inline bool gk_code_runs_on(uint32_t gpu, uint32_t code, char suffix, bool is_cubin)
{
    if (gpu <= code || suffix == 'a')
        return gpu == code;
    return (!is_cubin && !suffix) ||
           (gpu / 10 == code / 10 && !gk_is_tegra(gpu) && !gk_is_tegra(code));
}

#endif
