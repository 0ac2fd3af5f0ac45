/* A target's description: its back end, its streams, and the rates that turn work into time. */
#ifndef GKC_MACHINE_H
#define GKC_MACHINE_H

#include "compiler/ir/module.h"

struct machine {
    const char *name;
    enum gkp_backend backend;
    uint32_t streams;          /* the most to use, unless --streams says otherwise */
    double flops;              /* a second */
    double bandwidth;          /* bytes a second */
    uint64_t launch;           /* picoseconds added to each estimate */
    string_list architectures; /* for --arch */

    /* A GPU's streams share one device. With 0 processors, streams do not slow each other down. */
    uint32_t processors;
    uint32_t saturation;       /* the threads that one processor needs to work at its full rate */
    uint64_t dependent_launch; /* picoseconds, like the rest: `launch`, for a dependent launch */
    uint64_t issue;            /* between the starts of launches that wait for nothing */
    uint64_t block;            /* between the starts of one launch's blocks */
    double tensor_flops;
    double link,
        peer_link;  /* bytes a second, one way: to or from the host, and between two devices */
    uint64_t run;   /* to start a run and to learn of its end */
    uint64_t cache; /* bytes in the L2 cache; 0 leaves it out of the model */
    double cache_bandwidth;
    uint64_t miss; /* the time that a load loses by missing that cache */
    double clock;  /* cycles a second */
};

/* By back end, and then NULL. */
extern const char *const backend_names[];
/* The files of machines/, which the build turns into these. The names have no ".yaml", and end with
 * NULL. */
extern const char *const shipped_machine_names[], *const shipped_machine_texts[];

/* Its first `arch` if gkc knows that one's limits, or else an H100's. */
uint32_t architecture_of(const struct machine *machine);
struct machine builtin_machine(enum gkp_backend backend);
/* `name` is a back end, a shipped machine or a YAML file. */
bool find_machine(struct pool *pool, struct diagnostics *d, const char *name,
                  struct machine *machine);

/* All the bytes pass through the L2 cache, and the missed ones through memory as well. */
static inline double seconds_to_move(const struct machine *machine, double bytes, double missed)
{
    return MAX(missed / machine->bandwidth, machine->cache ? bytes / machine->cache_bandwidth : 0);
}

/* The lanes for f32 and for f64 in a multiprocessor of an architecture, such as 90. */
unsigned single_lanes(uint32_t architecture);
unsigned double_lanes(uint32_t architecture);

static inline enum code_kind code_kind_of(enum gkp_backend backend)
{
    return backend == GKP_CUDA ? CUDA_CODE : HOST_CODE;
}

#endif
