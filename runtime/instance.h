/* An instance's insides, and the small interface that a back end implements. */
#ifndef GK_INSTANCE_H
#define GK_INSTANCE_H

#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/plan/plan.h"

/* One allocation of a back end. Device addresses are held as pointers too. */
struct gk_memory {
    void *allocation;
    size_t allocated;
    char *start; /* aligned as asked */
};

/* What the instances of one plan share on one device: code and constants. */
struct gk_residence {
    struct gk_residence *next;
    const gkrt_plan *plan;
    const struct gkp_target *target;
    const struct gk_backend *backend;
    int device;
    unsigned users;
    char device_name[128];
    void *code; /* the back end's own */
    struct gk_memory constants;
    bool constants_loaded;
};

/* An argument as a kernel receives it. */
union gk_slot {
    void *address;
    _Alignas(16) unsigned char bytes[GK_MAX_ELEMENT_SIZE];
};

struct gk_dimensions {
    uint32_t fields[GKP_LAUNCH_FIELDS];
};

/* The ops of one block whose arguments depend on scalars. */
struct gk_varying {
    uint32_t *ops; /* counted from the block's first */
    uint32_t count;
    uint64_t epoch; /* of the scalars that they were last given */
};

struct gkrt_instance {
    gkrt_plan *plan;
    const struct gkp_target *target;
    const struct gk_backend *backend;
    struct gk_residence *residence;
    gkrt_replay replay;
    char reason[GK_MESSAGE_SIZE];

    struct gk_memory arena, tensors;
    char **buffer_addresses; /* these arrays are indexed like the plan's sections */
    char **tensor_addresses;
    union gk_slot *scalars;   /* by tensor */
    struct gk_number *values; /* by expression */
    union gk_slot *slots;     /* by argument */
    void **slot_addresses;
    struct gk_dimensions *dimensions; /* by launch */
    struct gk_varying *varying;       /* by block */
    uint32_t *varying_ops;
    uint64_t epoch; /* counts changes of scalars */

    void *player; /* the back end's own */

    /* If set, the host back end calls this on the op's thread, before and after each op. */
    void (*observer)(void *context, const struct gkp_op *op, bool finished);
    void *observer_context;
};

/* All calls but `attach` and `detach` are made between `enter` and `leave`. `detach` and `stop`
 * also undo a failed `attach` or `start`. */
struct gk_backend {
    gkrt_backend identity;
    size_t alignment; /* that `allocate` guarantees */
    gkrt_status (*attach)(struct gk_residence *residence);
    void (*detach)(struct gk_residence *residence);
    gkrt_status (*enter)(const struct gk_residence *residence);
    void (*leave)(void);
    gkrt_status (*allocate)(size_t bytes, void **allocation);
    void (*release)(void *allocation, size_t bytes);
    /* Makes streams and whatever else runs need; addresses and arguments are ready by then. */
    gkrt_status (*start)(gkrt_instance *instance);
    void (*stop)(gkrt_instance *instance);
    /* These wait until the work is done. `clear` is given only memory fresh from `allocate`. */
    gkrt_status (*clear)(gkrt_instance *instance, void *to, size_t bytes);
    gkrt_status (*upload)(gkrt_instance *instance, void *to, const void *from, size_t bytes);
    gkrt_status (*download)(gkrt_instance *instance, void *to, const void *from, size_t bytes);
    gkrt_status (*run)(gkrt_instance *instance, uint32_t block);
    /* Runs one op alone, on the given arguments in place of its own. */
    gkrt_status (*run_op)(gkrt_instance *instance, const struct gkp_op *op, void **arguments);
};

extern const struct gk_backend gk_host_backend, gk_cuda_backend;

/* GKRT_OK if this build has the CUDA back end and the driver starts. */
gkrt_status gk_probe_cuda(void);

/* memory.c */
gkrt_status gk_allocate(const struct gk_backend *backend, uint64_t bytes, uint64_t alignment,
                        struct gk_memory *memory);
void gk_release(const struct gk_backend *backend, struct gk_memory *memory);
/* Allocates the arena, tensors and constants, and gives every buffer its address. */
gkrt_status gk_place_buffers(gkrt_instance *instance);
/* Zeroes tensors and loads constants, once the back end has started. */
gkrt_status gk_initialise_buffers(gkrt_instance *instance);

/* arguments.c */
gkrt_status gk_bind_arguments(gkrt_instance *instance);
void gk_free_arguments(gkrt_instance *instance);
/* Gives a block's ops the scalars' current values, or refuses them before anything runs. */
gkrt_status gk_refresh_arguments(gkrt_instance *instance, uint32_t block);
/* NULL, or why CUDA would refuse this grid, block and shared size. */
const char *gk_launch_fault(const int64_t fields[GKP_LAUNCH_FIELDS]);

static inline void **gk_op_arguments(const gkrt_instance *instance, const struct gkp_op *op)
{
    return instance->slot_addresses + op->arguments.first;
}

#endif
