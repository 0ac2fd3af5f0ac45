/* A plan in memory: the file's bytes, and a typed view of each section. */
#ifndef GK_PLAN_H
#define GK_PLAN_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/plan/format.h"
#include "runtime/plan/number.h"
#include "runtime/system.h"

#define GK_SECTION_VIEW(kind, name, type, size) \
    struct {                                    \
        const type *at;                         \
        size_t count;                           \
    } name;

struct gkrt_plan {
    unsigned char *bytes;
    size_t size;
    size_t copied; /* any bytes after these are the file's own, mapped, and so could change */
    char *folder;  /* of its file, if it has one and has external constants */
    GKP_SECTIONS(GK_SECTION_VIEW)
    uint32_t *owners;       /* by block: the op whose body it is, or GKP_NONE for an entry */
    uint32_t *parents;      /* by block: that op's block, or GKP_NONE */
    uint32_t *innermost;    /* by expression: the highest loop variable in it, or GKP_NONE */
    uint32_t *passing_ends; /* by kernel: where its passings end */
    uint32_t *length_ends;  /* by buffer, likewise; NULL if no axis varies */
    uint32_t *names;        /* a hash table of the tensors, and after them the entries */
    atomic_uint references;
    atomic_uint lock_generation;
    pthread_mutex_t lock; /* guards what follows; gk_lock_plan takes it */
    struct gk_heap heap;
    struct gk_loaded_module *modules;
    struct gk_timeline *timelines; /* by block, each made when first asked for */
};

/* Takes over `bytes`, which came from malloc, whether it succeeds or not. */
gkrt_status gk_plan_adopt(void *bytes, size_t size, gkrt_plan **plan);
uint64_t gk_hash(const void *bytes, size_t size);
uint64_t gk_plan_checksum(const void *bytes, size_t size);

static inline pthread_mutex_t *gk_lock_plan(gkrt_plan *plan)
{
    if (gk_lock_across_forks(&plan->lock, &plan->lock_generation))
        plan->modules = NULL;
    return &plan->lock;
}

/* Holds the plan's lock until the block is left. */
#define GK_LOCK_PLAN(plan) GK_SCOPED(gk_unlock) pthread_mutex_t *mutex_ = gk_lock_plan(plan)

static inline size_t gk_name_slots(const gkrt_plan *plan)
{
    return 2 * (plan->tensors.count + plan->entries.count) + 1;
}

/* Fills `names`, whose slots must all be GKP_NONE. */
void gk_index_names(gkrt_plan *plan);
const struct gkp_tensor *gk_find_tensor(const gkrt_plan *plan, const char *name);
/* The range that a scalar was declared with, or NULL. */
const struct gkp_limit *gk_find_limit(const gkrt_plan *plan, size_t tensor);
/* The first target for a back end, or NULL. */
const struct gkp_target *gk_find_target(const gkrt_plan *plan, enum gkp_backend backend);
/* NULL if the target has no such place. */
const struct gkp_arena *gk_find_arena(const gkrt_plan *plan, const struct gkp_target *target,
                                      uint32_t place);
/* NULL as the name finds the first entry. */
gkrt_status gk_find_entry(const gkrt_plan *plan, const struct gkp_target *target, const char *name,
                          const struct gkp_entry **entry);

static inline uint32_t gk_parameter_size(const struct gkp_parameter *p)
{
    return p->is_tensor ? sizeof(uint64_t) : gk_types[p->type].size;
}

static inline bool gk_is_alignment(uint64_t value)
{
    return value > 0 && value <= GKP_MAX_ALIGNMENT && (value & (value - 1)) == 0;
}

/* The elements that an access touches, and the distance from its first to just past its last. */
uint64_t gk_access_elements(const gkrt_plan *plan, const struct gkp_access *access);
uint64_t gk_access_span(const gkrt_plan *plan, const struct gkp_access *access);

/* Whether any of `count` fields of a kernel's launch, from `first`, depends on a scalar. */
bool gk_launch_varies(const gkrt_plan *plan, const struct gkp_op *op, int first, int count);

/* "blur (filter.gk:12)", for messages. */
struct gk_label {
    char text[256];
};
struct gk_label gk_op_label(const gkrt_plan *plan, const struct gkp_op *op);

static inline const char *gk_string(const gkrt_plan *plan, uint32_t offset)
{
    return plan->strings.at + offset;
}

static inline uint32_t gk_end(struct gkp_range range)
{
    return range.first + range.count;
}

static inline const struct gkp_stream *
gk_stream_of(const gkrt_plan *plan, const struct gkp_target *target, const struct gkp_op *op)
{
    return &plan->streams.at[target->streams.first + op->stream];
}

/* The ops of all the target's blocks. */
static inline struct gkp_range gk_ops_of(const gkrt_plan *plan, const struct gkp_target *target)
{
    uint32_t first = plan->blocks.at[target->blocks.first].ops.first;
    return (struct gkp_range){first,
                              gk_end(plan->blocks.at[gk_end(target->blocks) - 1].ops) - first};
}

#define GK_EACH_OP(op, plan, range)                                                            \
    for (const struct gkp_op *op = (plan)->ops.at + (range).first, *end_ = op + (range).count; \
         op < end_; op++)

/* The entry that a block is, or lies in. */
static inline const struct gkp_entry *gk_entry_of(const gkrt_plan *plan,
                                                  const struct gkp_target *target, uint32_t block)
{
    while (plan->parents[block] != GKP_NONE)
        block = plan->parents[block];
    return &plan->entries.at[target->entries.first + (block - target->blocks.first)];
}

/* As gkrt.h numbers places. */
static inline int32_t gk_public_place(const struct gkp_target *target, uint32_t place)
{
    return place == GKP_PINNED                                   ? GKRT_PLACE_PINNED
           : place == GKP_ON_HOST || target->backend == GKP_HOST ? GKRT_PLACE_HOST
                                                                 : (int32_t)place;
}

static inline bool gk_is_control(unsigned tag)
{
    return tag >= GKP_LOOP && tag <= GKP_CHECK;
}

static inline bool gk_calls_function(const gkrt_plan *plan, const struct gkp_op *op)
{
    return op->tag == GKP_KERNEL && plan->kernels.at[op->kernel].is_function;
}

static inline struct gkp_range gk_passings_of(const gkrt_plan *plan, uint32_t kernel)
{
    if (kernel == GKP_NONE)
        return (struct gkp_range){0, 0};
    uint32_t first = kernel ? plan->passing_ends[kernel - 1] : 0;
    return (struct gkp_range){first, plan->passing_ends[kernel] - first};
}

#define GK_EACH_PASSING(p, plan, kernel)                                                         \
    for (const struct gkp_passing *p = (plan)->passings.at + gk_passings_of(plan, kernel).first, \
                                  *p##_end = p + gk_passings_of(plan, kernel).count;             \
         p < p##_end; p++)

/* passings.c */
/* How a kernel's parameter is passed; NULL if it is as usual. */
const struct gkp_passing *gk_find_passing(const gkrt_plan *plan, uint32_t kernel,
                                          uint32_t parameter);
/* The parameters that the real code has, which are the kernel's first. */
uint32_t gk_count_real_parameters(const gkrt_plan *plan, uint32_t kernel);

/* Side 0 is a loop's or a branch's body, and side 1 its other block. GKP_NONE if it has no such. */
static inline uint32_t gk_body_of(const gkrt_plan *plan, const struct gkp_op *op, int side)
{
    if (op->control == GKP_NONE)
        return GKP_NONE;
    return side ? plan->controls.at[op->control].otherwise : plan->controls.at[op->control].body;
}

/* The access that gives a tensor argument its address. */
static inline const struct gkp_access *
gk_argument_access(const gkrt_plan *plan, const struct gkp_op *op, uint32_t argument)
{
    return &plan->accesses.at[plan->arguments.at[op->arguments.first + argument].index];
}

static inline bool gk_touches(const struct gkp_access *access)
{
    return access->buffer != GKP_NONE && (access->mode & (GKP_READ | GKP_WRITE));
}

/* For a count that is not negative. */
#define GK_DIVIDE_UP(count, step) ((count) / (step) + ((count) % (step) != 0))

static inline uint64_t gk_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* Adds a reference, which gkrt_plan_close releases. */
static inline gkrt_plan *gk_plan_retain(gkrt_plan *plan)
{
    atomic_fetch_add(&plan->references, 1);
    return plan;
}

bool gk_has_feature(const gkrt_plan *plan, const char *name);

static inline enum gkp_release gk_release_of(const gkrt_plan *plan, const struct gkp_op *op)
{
    return op->launch == GKP_NONE ? GKP_PLAIN : plan->launches.at[op->launch].release;
}

static inline bool gk_is_global(const gkrt_plan *plan, const struct gkp_buffer *buffer)
{
    return buffer->tensor != GKP_NONE &&
           plan->tensors.at[buffer->tensor].storage == GKRT_STORAGE_GLOBAL;
}

#endif
