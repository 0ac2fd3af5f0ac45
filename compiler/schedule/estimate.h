/* How long an op takes on a machine, and how much of a GPU it takes meanwhile. */
#ifndef GKC_ESTIMATE_H
#define GKC_ESTIMATE_H

#include "compiler/schedule/machine.h"

/* Picoseconds. */
struct estimate {
    uint64_t alone; /* with nothing else running */
    uint64_t
        device_time; /* what it would take if it filled the device throughout; 0 if not known */
};

/* The value of each of the graph's expressions while the scalars have their declared values. The
 * caller frees them. */
struct gk_number *evaluate_defaults(const struct module *module);

/* `measured` may be NO_COST. It comes before a written cost, and that before flops and bytes. */
struct estimate estimate_op(const struct machine *machine, const struct module *module,
                            const struct gk_number *defaults, const struct op *op,
                            uint64_t measured, bool launches_dependently);

/* How often a loop or a branch is taken to run its block of that side: as often as it may. */
double count_iterations(const struct module *module, const struct gk_number *defaults,
                        const struct op *op, int side);
struct estimate estimate_iterations(const struct machine *machine, double iterations,
                                    struct estimate iteration);
/* A copy between a device and the host, or another device. */
uint64_t estimate_transfer(const struct machine *machine, double bytes, bool is_peer);

#endif
