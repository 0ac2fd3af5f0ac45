#include "compiler/schedule/machine.h"

const char *const backend_names[] = {"abstract", "host", "cuda", NULL};

/* Round figures for one core of a typical host, and for an H100. They are fixed, not measured here,
 * so that a plan does not depend on where it was compiled. */
struct machine builtin_machine(enum gkp_backend backend)
{
    static const struct machine machines[] = {
        {"abstract", GKP_ABSTRACT, .streams = 64, .flops = 1e12, .bandwidth = 1e12, .launch = 0},
        {"host", GKP_HOST, .streams = 8, .flops = 1e10, .bandwidth = 1e10, .launch = 50000},
        {"cuda", GKP_CUDA, .streams = 32, .flops = 3e13, .bandwidth = 3e12, .launch = 1250000,
         .processors = 132, .saturation = 512, .dependent_launch = 950000, .issue = 180000,
         .block = 600, .run = 5500000, .tensor_flops = 6e14, .link = 5e10, .peer_link = 5e10},
    };
    return machines[backend];
}
