/* The internals of an instance, and the hooks through which a back end replays it.
 *
 * The caller's thread owns `settings`. They are applied to the kernels' arguments only when a run
 * is about to start, on whichever thread starts it. Runs start one at a time, in order. */
#ifndef GK_INSTANCE_H
#define GK_INSTANCE_H

#include "runtime/device/queue.h"
#include "runtime/device/stopwatch.h"
#include "runtime/library/shared_object.h"
#include "runtime/plan/launches.h"
#include "runtime/plan/layout.h"
#include "runtime/plan/shapes.h"
#include "runtime/system.h"

/* A plan's code and constants, loaded at one place in one device context. Instances share it, but
 * each has the code of a plan with globals in a module of its own. */
struct gk_loaded_module {
    struct gk_loaded_module *next;
    const gkrt_plan *plan;
    const struct gkp_target *target;
    uint32_t place;
    struct gk_device_context context; /* borrowed: its users keep the context alive */
    unsigned users;
    struct gk_heap heap;
    char device_name[128];
    void *code;                       /* the back end's own */
    struct gk_shared_object *objects; /* by image; each is loaded when first needed */
    struct gk_memory constants;
    struct gk_mapping *files;     /* by external; only the first that names a file maps it */
    const unsigned char **values; /* by tensor: its bytes on the host, until uploaded */
    bool constants_loaded;
};

/* An instance's resources at one place. It is all zeros for a place that the target lacks. */
struct gk_place {
    struct gk_device_context context;
    void *stream; /* on a device after the first: for work that is waited for at once */
    struct gk_loaded_module *module; /* that has the code */
    struct gk_loaded_module *shared; /* that has the constants; it may be the same */
    struct gk_memory arena, tensors;
    _Atomic uint64_t extra_bytes; /* of all lanes; see gk_count_extra_bytes */
};

/* The buffers that take the place of a tensor's pageable memory during a run. */
struct gk_staging_buffers {
    struct gk_memory pinned, device;
};

/* How many sizes an instance keeps a call's setups for, and its CUDA graphs. */
enum { GK_MOST_SIZES = 64 };
enum { GK_VALID_SCALARS = 512 };

/* All that the caller can change between runs. */
struct gk_settings {
    union gk_slot *tensors;
    uint64_t epoch; /* counts the changes */
};

/* Ops, as indices into the plan's. */
struct gk_op_list {
    uint32_t *ops;
    uint32_t count;
};

struct gk_block_state {
    struct gk_op_list varying; /* those that depend on scalars alone */
    struct gk_op_list indexed; /* those that depend on a loop's index */
    struct gk_op_list owners;  /* its loops and branches */
    struct gk_op_list changed; /* since the block last ran */
    uint64_t bound_epoch;      /* of the scalars that the varying ops have */
    uint64_t deferred_epoch;   /* likewise, of those that are deferred */
    bool is_idle;              /* as in gk_call_state, when it was last entered */
    uint64_t checked_epoch;    /* of the last settings found valid; the caller's thread owns it */
    uint32_t entry;            /* the block of the entry that it belongs to */
    struct gkp_range requirements;
    uint32_t first_check; /* its first op that is a check or holds one, or GKP_NONE */
    bool follows_check;   /* a check may have been made by the time that it begins */
    /* Of an entry and all its bodies: */
    bool has_control;
    bool is_cancellable; /* its graph begins with a guard */
};

/* A call is idle if the scalars keep the run out of its body. The graph still has its node. */
struct gk_call_state {
    uint32_t block;
    uint32_t loop; /* the op whose index is the innermost that it uses, or GKP_NONE */
    bool is_idle;
    /* Before a run as a graph, its back end binds it when it needs to, and is told of no new
     * values. */
    bool is_deferred;
    bool is_by_host;      /* it is a loop or a branch that this device cannot drive */
    bool is_like_another; /* an earlier op of its block has all the same checks */
    bool is_left_out;     /* it could not be captured while it was idle, so its node is empty */
};

/* One argument that points into a tensor. */
struct gk_use {
    uint32_t block, op, argument;
};

/* runtime/instance/control.h */
struct gk_partition;
struct gk_run;
struct gk_flight;

#define GK_NEED_INSTANCE(instance, others) GK_NEED_OWN((instance) && (others), instance, "instance")

struct gkrt_instance {
    gkrt_plan *plan;
    const struct gkp_target *target;
    const struct gk_backend *backend;
    struct gk_place *places;
    struct gk_loaded_module *module; /* the first place's */
    gkrt_options options;
    gkrt_replay replay;
    bool traced;
    char reason[GK_MESSAGE_SIZE];
    struct gk_stream *stream;
    struct gk_sequence sequence;
    unsigned generation;
    struct gk_heap heap; /* owns the lane's host allocations, and those of its back end */

    /* Each run in flight has a lane, which is an instance that borrows the first one's memory. */
    gkrt_instance *lanes[GKP_MAX_IN_FLIGHT]; /* set in lane 0, the instance that the caller holds */
    uint32_t lane;
    uint32_t lane_streams;    /* runs use the streams of this many lanes */
    struct gk_flight *flight; /* if the target has runs in flight */

    struct gk_layout layout;

    /* The arrays from here on are indexed like the plan's sections. */
    uint32_t *homes;  /* by tensor: its first buffer */
    char **addresses; /* by buffer of a tensor: the instance's own memory for it, or NULL */
    struct gk_staging_buffers *staging_buffers; /* by tensor; NULL until pageable memory is bound */
    struct gk_memory *supplied;     /* by tensor; NULL if the plan has no supplied constant */
    unsigned char **initial_values; /* by tensor, of globals that do not start as zeros; or NULL */
    struct gk_settings settings;
    uint64_t *rooms;                /* by tensor: the bytes of its present memory that it may use */
    struct gk_number *trial_values; /* by expression, for the settings */
    uint64_t trial_epoch;           /* of the settings that they are for */
    uint64_t *valid_scalars;   /* hashes of some that an entry has been checked with; or NULL */
    struct gk_op_list live;    /* the expressions that a run uses and that scalars change */
    struct gk_op_list scalars; /* as tensors */

    struct gk_settings applied;
    uint64_t scalar_epoch;    /* counts the changes of scalars among the applied settings */
    uint64_t value_epoch;     /* counts those, and the changes of loops' indices */
    struct gk_number *values; /* by expression */
    union gk_slot *slots;     /* by argument */
    void **slot_addresses;
    gkrt_launch *launches;
    struct gk_block_state *blocks;
    uint32_t *op_lists;
    bool *is_changed;    /* by op */
    struct gk_use *uses; /* those of tensor i are from first_use[i] up to first_use[i + 1] */
    uint32_t *first_use;
    uint32_t *next_indexed; /* by expression: the next with the same innermost index, or 0 */
    _Atomic uint64_t patched_ops, programmatic_edges, built_graphs, host_tests;

    bool has_divisible_ops;
    bool has_conditionals; /* a graph can hold loops and branches */
    bool has_guards;       /* a graph can skip what follows a failed check */
    bool drives_host_ops;  /* the thread that issues a run on a GPU calls its host ops itself */
    struct gk_partition *partitions;
    uint32_t partition_count;
    uint32_t *partition_of; /* by op; a body within a partition belongs to that partition */

    /* How a run on a GPU learns that it has failed. */
    struct gk_mailbox *mailbox;
    void *failure_flag;    /* a u32 on the device, which guards and loops read; or NULL */
    bool has_unseen_check; /* a check was issued since the host last read the mailbox */

    struct gk_bound_function *functions; /* by op; NULL if the plan has none */
    struct gk_call_state *calls;         /* by op */
    struct gk_function_state *states;    /* what their `open` and `setup` made, newest first */
    struct gk_function_state *_Atomic sized_states; /* likewise, of setups for each size */
    _Atomic uint32_t sized_count; /* that have been made since those were last released */
    uint32_t most_sized;
    struct gk_workspace *workspaces; /* for those that are asked */
    bool uses_mpi;                   /* some are those of std/comm.gk */

    struct gk_cuda_executor *cuda; /* the back end's own state; the other is NULL */
    struct gk_host_executor *host;

    /* If set, it is called for ops on the host: on their thread, before and after each. */
    void (*observer)(void *context, const struct gkp_op *op, bool finished);
    void *observer_context;
    /* The same as ops are put on CUDA streams, in their own contexts. */
    void (*stream_observer)(void *context, const struct gkp_op *op, void *stream, bool finished);
};

/* All are called inside the device context. `detach` and `stop` must be safe after a failed
 * `attach` or `start`. Those marked as optional may be NULL. */
struct gk_replayer {
    gkrt_status (*attach)(struct gk_loaded_module *module);
    void (*detach)(struct gk_loaded_module *module); /* optional */
    gkrt_status (*find_variable)(struct gk_loaded_module *module, const struct gkp_global *global,
                                 char **address);
    /* Makes whatever runs need; addresses and arguments are ready by then. */
    gkrt_status (*start)(gkrt_instance *instance);
    void (*stop)(gkrt_instance *instance);
    /* Refuses a launch that this device cannot make. It enters the context itself. The host has no
     * launches, and so no such hook. */
    gkrt_status (*check_launch)(const gkrt_instance *instance, const struct gkp_op *op,
                                const gkrt_launch *launch);
    /* Optional. Takes note of ops whose arguments or launches have changed. */
    void (*patch)(gkrt_instance *instance, struct gk_op_list changed);
    /* Optional. Waits for all runs, and drops whatever holds calls of functions. */
    gkrt_status (*forget_calls)(gkrt_instance *instance);
    /* Replays a partition, which is never a host-driven loop or branch. A failure ends the run. */
    gkrt_status (*run)(const struct gk_run *run, const struct gk_partition *partition);
    /* Optional. Makes a job cancellable, or sets `*admission` to NULL if it cannot be. The run is
     * then a graph, before which the device sets the failure flag if the job has been cancelled. */
    gkrt_status (*admit)(struct gk_run *run, uint32_t entry, uint64_t job,
                         struct gk_admission **admission);

    /* The rest wait until their work is done. */
    /* Optional. Copies from pageable memory to the device, or back. */
    gkrt_status (*transfer)(gkrt_instance *instance, bool upload, void *to, const void *from,
                            size_t bytes);
    /* Runs one op alone, on the given arguments in place of its own. */
    gkrt_status (*run_op)(gkrt_instance *instance, const struct gkp_op *op, void **arguments);
    /* Times consecutive ops of a block, one after another. */
    gkrt_status (*time_ops)(gkrt_instance *instance, const struct gkp_op *ops,
                            struct gk_stopwatch *watch);
    /* Optional. How many blocks of an op's launch one multiprocessor can hold. */
    gkrt_status (*count_resident)(const gkrt_instance *instance, const struct gkp_op *op,
                                  gkrt_launch *launch, int *blocks);
};

/* places.c */
/* The instance's stream must be open. Closing is safe after a failed open. */
gkrt_status gk_open_places(gkrt_instance *instance);
void gk_close_places(gkrt_instance *instance);
/* The plan's lock is held. */
gkrt_status gk_join_modules(gkrt_instance *instance);
/* Finds a function in one of the plan's shared objects, and loads that if need be. The plan's lock
 * is held. `function` is the address of a function pointer. */
gkrt_status gk_resolve(struct gk_loaded_module *module, struct gkp_entry_point point,
                       void *function);
gkrt_status gk_resolve_name(struct gk_loaded_module *module, uint32_t number, const char *symbol,
                            void *function);
/* These wait for their work, and are called in the first place's context. */
gkrt_status gk_move_bytes(gkrt_instance *instance, bool on_host, bool upload, void *to,
                          const void *from, size_t bytes);
gkrt_status gk_clear_at(gkrt_instance *instance, uint32_t place, void *memory, size_t bytes);

/* memory.c */
/* The first allocates the arenas and tensors, and the second a module's constants. */
gkrt_status gk_place_buffers(gkrt_instance *instance);
gkrt_status gk_place_constants(gkrt_instance *instance, struct gk_loaded_module *module);
/* Zeroes tensors and loads constants, once the back end has started. */
gkrt_status gk_initialise_buffers(gkrt_instance *instance);
void gk_release_buffers(gkrt_instance *instance);
/* Uses the caller's allocator if there is one, except for pinned memory and a GPU plan's host. */
gkrt_status gk_allocate_for(gkrt_instance *instance, uint32_t place, uint64_t bytes,
                            uint64_t alignment, struct gk_memory *memory);
void gk_release_for(gkrt_instance *instance, uint32_t place, struct gk_memory *memory);
/* Counts memory that the plan could not size, unless that would exceed the plan's limit. */
gkrt_status gk_count_extra_bytes(const gkrt_instance *instance, uint32_t place, uint64_t bytes);

/* workspaces.c */
/* The workspace of the calls on one track; see functions.c. */
struct gk_workspace {
    struct gk_workspace *next;
    struct gk_outgrown *outgrown; /* work that was enqueued or captured earlier may still use it */
    uint64_t track;
    uint32_t place;
    uint64_t wanted, size;
    struct gk_memory memory;
};
gkrt_status gk_find_workspace(gkrt_instance *instance, uint64_t track, uint32_t place,
                              struct gk_workspace **found);
/* Gives it the `wanted` bytes. */
gkrt_status gk_fit_workspace(const gkrt_instance *instance, struct gk_workspace *workspace);
void gk_release_workspaces(gkrt_instance *instance);

/* passing.c */
/* Entry i of a table is words[i & mask] + i * step. */
struct gk_table {
    uint64_t count, step, mask;
    uint64_t words[GKP_MAX_PREPARED_PARAMETERS];
};
void gk_list_pointers(const gkrt_plan *plan, const struct gkp_op *op,
                      const struct gkp_passing *passing, void **arguments, struct gk_table *table);
/* Fills the op's tables, and `passed` with the arguments as host code takes them. */
void gk_pass_on_host(const gkrt_plan *plan, const struct gkp_op *op, void **arguments,
                     void *passed[GKP_MAX_PREPARED_PARAMETERS]);

/* globals.c. The first comes once the code is loaded, and the second once the back end has started.
 */
gkrt_status gk_find_globals(gkrt_instance *instance);
gkrt_status gk_keep_initial_values(gkrt_instance *instance);
gkrt_status gk_restore_initial_value(gkrt_instance *instance, size_t tensor);

static inline bool gk_has_initial_value(const gkrt_instance *instance, size_t tensor)
{
    return instance->initial_values && instance->initial_values[tensor];
}

/* constants.c */
/* Finds the module's `values`, mapping the files of external constants. */
gkrt_status gk_find_constants(gkrt_instance *instance, struct gk_loaded_module *module);
/* Whether kernels read a constant where it was found, so that it needs no memory. */
bool gk_is_used_in_place(const struct gk_loaded_module *module, size_t index);
/* Checks the external ones, and uploads those that are not used in place. */
gkrt_status gk_load_constants(gkrt_instance *instance, struct gk_loaded_module *module);
void gk_release_constants(struct gk_loaded_module *module);
/* Writes a supplied constant. It is called in the context. */
gkrt_status gk_supply(gkrt_instance *instance, size_t index, const void *data);

/* staging.c */
/* Gives every lane the staging buffers for a tensor that is bound to pageable memory. */
gkrt_status gk_prepare_staging(gkrt_instance *instance, size_t index);
void gk_release_staging(gkrt_instance *lane);

/* pins.c */
/* Pins pageable memory if the instance was asked to, or shares another instance's pin on it.
 * Returns false if the memory must be treated as pageable, as when only its start is pinned. */
bool gk_hold_pinned(const gkrt_instance *instance, void *memory, size_t bytes);
void gk_unpin_all(const gkrt_instance *instance);

/* arguments.c */
gkrt_status gk_bind_arguments(gkrt_instance *instance);
/* Whether an op of the entry, or of its bodies, points into the tensor. */
bool gk_entry_uses(const gkrt_instance *instance, uint32_t entry, size_t tensor);
/* Refuses an entry that uses a tensor which is still to be bound. */
gkrt_status gk_check_bound(const gkrt_instance *instance, uint32_t entry);

/* sizes.c. These go by the caller's settings. */
struct valuation gk_evaluate_settings(gkrt_instance *instance);
uint64_t gk_present_size(gkrt_instance *instance, size_t tensor);
/* Refuses memory that is too small for that. It notes the size among the settings. */
gkrt_status gk_check_size(gkrt_instance *instance, size_t tensor);
gkrt_status gk_check_requirements(const gkrt_instance *instance, uint32_t block);

/* bodies.c */
/* Refuses the caller's settings if the entry cannot run with them. */
gkrt_status gk_check_settings(gkrt_instance *instance, uint32_t entry);

/* control.c */
typedef gkrt_status gk_visitor(void *context, const struct gkp_op *op);
/* Steps through an entry in issue order, following its loops and branches and making its checks.
 * `visit` must run each other op and wait for it. It is also shown a loop or a branch whenever one
 * of its blocks begins. Call this in the context, after gk_check_settings. */
gkrt_status gk_walk_entry(gkrt_instance *instance, uint32_t entry, gk_visitor *visit,
                          void *context);

/* functions.c. All are called in the context; closing is safe after a failed open. */
gkrt_status gk_open_functions(gkrt_instance *instance);
void gk_close_functions(gkrt_instance *instance);
/* Describes the first CUDA call that a capture would miss, among those that the op's library has
 * made on this thread since the last query. Returns NULL if there was none. */
const char *gk_take_stray_call(const gkrt_instance *instance, const struct gkp_op *op);
/* Makes the setup for the call's present sizes, if it needs one. With `keeps`, that lasts as long
 * as the instance. */
gkrt_status gk_prepare_function(const gkrt_instance *instance, const struct gkp_op *op, bool keeps);
/* Nothing may still use them. */
void gk_release_sized_states(gkrt_instance *instance, bool all);
/* The message of a failure does not name the op. */
gkrt_status gk_run_function(const gkrt_instance *instance, const struct gkp_op *op,
                            void **arguments, void *stream);

/* mpi.c. Call these around each run. A claim waits for what this thread has queued on another
 * instance, and fails while another thread runs one. They do nothing unless the plan uses MPI. */
gkrt_status gk_claim_mpi(const gkrt_instance *instance, bool is_queued);
void gk_release_mpi(const gkrt_instance *instance);

/* runs.c */
/* Finds an entry's block, and checks the settings for it. */
gkrt_status gk_prepare_entry(gkrt_instance *instance, const char *entry, uint32_t *block);
/* Waits for the instance's jobs, for this thread's current stream if that is in the same device
 * context, and for CUDA's default streams. */
gkrt_status gk_quiesce(gkrt_instance *instance);
/* Runs a block on the instance's stream, in the context, and waits for it. */
gkrt_status gk_run_block(gkrt_instance *instance, struct gk_settings settings, uint32_t block);
/* Puts a job in the instance's sequence, and takes it over. Its stream is by default the lane's. */
gkrt_status gk_submit_for(gkrt_instance *instance, const gkrt_instance *lane, struct gk_job *job,
                          const gkrt_job_options *submit, gkrt_job *handle);

/* bindings.c */
gkrt_status gk_find_tensor_index(const gkrt_instance *instance, const char *name, size_t *index);
bool gk_overlap(const void *a, uint64_t a_size, const void *b, uint64_t b_size);
/* Refuses a scalar, and a tensor that is still to be bound. */
gkrt_status gk_tensor_address(const gkrt_instance *instance, size_t index, void **address);

static inline uint32_t gk_place_of(const gkrt_instance *instance, const struct gkp_op *op)
{
    return gk_stream_of(instance->plan, instance->target, op)->place;
}

static inline struct gk_loaded_module *gk_module_of(const gkrt_instance *instance,
                                                    const struct gkp_op *op)
{
    return instance->places[gk_place_of(instance, op)].module;
}

static inline const struct gkp_buffer *gk_home_of(const gkrt_instance *instance, size_t tensor)
{
    return &instance->layout.buffers[instance->homes[tensor]];
}

/* Whether the CPU can use a tensor's present memory as it is. */
static inline bool gk_is_on_host(const gkrt_instance *instance, size_t tensor)
{
    return instance->settings.tensors[tensor].is_staged ||
           gk_home_of(instance, tensor)->place >= GKP_ON_HOST;
}

static inline void **gk_op_arguments(const gkrt_instance *instance, const struct gkp_op *op)
{
    return instance->slot_addresses + op->arguments.first;
}

static inline bool gk_runs_may_write(const struct gkp_tensor *tensor)
{
    return tensor->kind == GKRT_KIND_OUTPUT || tensor->kind == GKRT_KIND_INOUT ||
           tensor->kind == GKRT_KIND_STATE;
}

#endif
