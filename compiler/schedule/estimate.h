/* How long an op takes on a machine, and how much of a GPU it takes meanwhile. */
#ifndef GKC_ESTIMATE_H
#define GKC_ESTIMATE_H

#include "compiler/schedule/machine.h"

/* Times are in picoseconds. */
struct estimate {
    uint64_t alone;       /* with nothing else running */
    uint64_t device_time; /* if it filled the device throughout; 0 if not known */
    uint64_t busy, load;  /* for an op on a GPU, those two without the cost of its launch */
};

struct launch_size {
    double blocks, threads; /* in all; zeros if not known */
};

/* The value of each scalar expression while the scalars have their declared values, from malloc. */
struct gk_number *evaluate_defaults(const struct module *module);

struct launch_size launch_size_of(const struct module *module, const struct gk_number *defaults,
                                  const struct op *op);

/* A measured cost is used unless it is NO_COST; then a cost written in the graph; then what the
 * kernel's code implies (see launch_time.h); then flops and bytes. */
struct estimate estimate_op(const struct machine *machine, const struct module *module,
                            const struct gk_number *defaults, const struct op *op,
                            uint64_t measured, bool launches_dependently);

/* How often a loop or a branch is assumed to run its block on that side: as often as it may. */
double count_iterations(const struct module *module, const struct gk_number *defaults,
                        const struct op *op, int side);
struct estimate estimate_iterations(const struct machine *machine, double iterations,
                                    struct estimate iteration);
/* A copy between a device and the host, or another device. */
uint64_t estimate_transfer(const struct machine *machine, double bytes, bool is_peer);

#endif
