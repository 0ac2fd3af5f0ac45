/* An elaborated graph: blocks of ops, in source order, over regions of buffers. Loops, names and
 * parameters are gone; nothing here depends on a target. */
#ifndef GKC_MODULE_H
#define GKC_MODULE_H

#include "compiler/base/diagnostics.h"
#include "compiler/ir/context.h"
#include "compiler/ir/loop_nest.h"

#define NO_COST UINT64_MAX

/* A buffer's kind is a gkrt_kind, or this. */
enum { KIND_TEMP = GKRT_KIND_SCALAR + 1 };
/* Their names in the language, and then NULL. */
extern const char *const kind_names[];

struct origin {
    gkrt_storage storage;
    const struct stored_tensor *stored; /* unless it is supplied */
    const char *file;                   /* these two are for an external constant */
    uint64_t hash;
};

struct buffer {
    const char *name;
    const struct location *location;
    uint8_t kind, type, rank;
    uint8_t place;     /* in a CUDA target: one of the plan's places */
    bool has_home;     /* the source gave it that */
    bool is_duplicate; /* of a constant, for another place */
    bool is_token;
    bool is_blank;      /* it was swapped before any use, and has not been written whole since */
    bool is_counters;   /* of reductions, which leave them as they found them */
    uint32_t layout;    /* its first axis */
    uint32_t alignment; /* that its type and its kernels need */
    uint32_t tensor;    /* its number among all that are not temporaries, or NONE */
    uint32_t block;     /* of a temporary: the one that it lasts for */
    uint64_t size;
    const void *data;            /* of a scalar, or of a constant that the source spells out */
    const struct origin *origin; /* of any other constant */
};

/* Whether its value is defined after a failed check. */
static inline bool outlasts_failure(const struct buffer *buffer)
{
    return buffer->kind == GKRT_KIND_STATE || buffer->kind == GKRT_KIND_INOUT;
}

/* A report's plan calls every constant in a file supplied, to do without its bytes. */
static inline bool is_supplied(const struct buffer *buffer)
{
    return buffer->origin && !buffer->origin->stored;
}

/* A region, both as the plan holds it (offset and layout) and as a box of its buffer's shape. */
struct access {
    uint32_t buffer; /* NONE for an empty view of a buffer that is not empty */
    uint32_t layout;
    uint32_t box; /* its first edge (lo, hi for each of the buffer's axes); NONE: the whole */
    uint32_t dynamic_offset; /* or NONE; the box is then all that it may be */
    bool skips;              /* it only writes, but not every element, so it keeps the others */
    bool uncertain;          /* it may leave some of the box alone */
    uint8_t rank, mode;
    uint8_t place; /* while ops are being placed */
    uint16_t argument;
    uint64_t offset;
    const struct location *location;
};

/* One parameter of the kernel, copy or fill that an op calls. */
struct argument {
    uint32_t
        index; /* of a tensor's access, counted from the op's first; else a scalar expression */
    uint8_t type;
    bool is_tensor;
    uint16_t inplace; /* the argument that this one may overwrite, or GKP_NO_INDEX */
};

/* Expressions. While `threads` is not NONE, the first axis of grid and block is still open. */
struct launch {
    uint32_t fields[GKP_LAUNCH_FIELDS];
    uint32_t threads;
    uint32_t cluster[3]; /* blocks; zeros for none */
    uint8_t priority;
    bool cooperative;
    bool covers_threads; /* the grid comes from `threads`, so it may be rounded up */
};

static inline uint32_t cluster_blocks(const struct launch *launch)
{
    return launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
}

/* An op that the source made, as a part of a fused one. */
struct fused_part {
    const char *name;
    const struct location *location;
    uint32_t position; /* in its block */
};

/* What an array expression makes. Until it has been given a kernel, its op has no arguments. */
struct array_op {
    struct loop_nest nest;
    uint64_t statement; /* a number that the ops of one statement share */
    const struct fused_part *parts;
    uint32_t part_count; /* 0 unless it was fused */
};

enum op_kind {
    OPAQUE_OP, /* from an `op` statement: it has a cost and accesses, but no code */
    KERNEL_OP,
    COPY_OP,
    FILL_OP,
    LOOP_OP,
    BRANCH_OP,
    CHECK_OP
};

enum op_role {
    ORDINARY,
    PRECONDITION, /* a check that gkc adds, or one of the ops just before it that only it needs */
    STATUS_CHECK  /* it is kept only if nothing else reads its test */
};

struct op {
    enum op_kind kind;
    uint8_t role;
    bool effect;
    bool guards;          /* it is a check, or holds one */
    bool by_host;         /* on a GPU */
    bool implied;         /* a fill or copy that the source does not spell out */
    bool is_placed;       /* the source gave it its location */
    bool is_unrepeatable; /* it may give other bits when it is run again */
    bool uses_tensor_cores;
    bool is_for_limit;           /* it is run again, or moves data, to meet a memory limit */
    bool is_coherence_copy;      /* it copies between two mirrors */
    uint8_t place, stream_class; /* in a CUDA target */
    const char *name;
    const struct location *location;
    struct kernel *kernel;
    const struct array_op *expression; /* or NULL */
    uint32_t launch, control;
    uint32_t source; /* its place in its block before that was made to fit a limit, or NONE */
    float threads;   /* that a function keeps busy on a GPU; 0 for all */
    struct span accesses;
    struct span arguments; /* a tensor's index counts from the op's first access */
    uint64_t cost;         /* picoseconds, or NO_COST */
    double flops, bytes;
};

enum { IS_NEGATED = 1, NEVER_SKIPPED = 2 }; /* a control's flags */

/* What a loop, a branch or a check has beyond an op. */
struct control {
    uint32_t bodies[2];
    uint32_t variable, step, flags;
    bool only_restores; /* a branch that is taken only on the way to a failed check */
    const char *message;
};

/* `body` points at each of the blocks that an op runs. */
#define EACH_BODY(body, module, op)                                                         \
    for (uint32_t *body##_first =                                                           \
             (op)->control == NONE ? NULL : (module)->controls.items[(op)->control].bodies, \
                  *body = body##_first;                                                     \
         body && body < body##_first + 2 && *body != NONE; body++)

/* Of a block that was rewritten for a memory limit. The bounds hold for any such rewriting. */
struct remat_info {
    uint64_t room; /* the arena that its order was made for */
    uint64_t cost_bound, memory_bound;
    uint32_t exhausted; /* a bit for each device at which it is as small as it gets */
};

struct block {
    const char *name;       /* its entry's */
    uint32_t parent, entry; /* an entry has the parent NONE */
    VECTOR(struct op) ops;
    bool is_rematerialised; /* then its ops keep their order, as far as they share bytes */
    struct remat_info remat_info;
};

typedef VECTOR(struct block) block_list;

/* A copy of some rows of a buffer, in another place. */
struct replica {
    uint32_t entry, family; /* `family` is the buffer that the source knows */
    uint32_t buffer, axis;
    uint64_t first; /* along that axis */
};
typedef VECTOR(struct replica) replica_list;

/* Source locations point into the syntax tree, which must outlive the module. */
struct module {
    struct ir_context *context;
    VECTOR(struct buffer) buffers;
    uint32_t tensor_count;
    block_list blocks; /* entries, and then the bodies of loops and branches */
    uint32_t entry_count;
    VECTOR(struct control) controls;
    VECTOR(struct access) accesses;
    VECTOR(struct argument) arguments;
    VECTOR(struct launch) launches;
    VECTOR(int64_t) edges;
};

/* It leaves the context alone. */
void module_free(struct module *module);

/* Also drops the bodies that no op has, and the first entry unless `keeps_first`. */
void order_blocks(struct module *module, bool keeps_first);
block_list copy_blocks(const struct module *module);
/* Gives the present blocks' ops accesses of their own, less those that stand for bodies. */
void copy_accesses(struct module *module);
/* Reports a name that no entry has. */
bool find_entry(const struct module *module, const char *name, struct diagnostics *d,
                size_t *block);

/* It has a copy of the nodes. */
struct array_op *new_array_op(struct module *module, const struct loop_nest *nest,
                              uint64_t statement);

uint32_t add_buffer(struct module *module, struct buffer buffer, const struct shape *shape);
struct shape buffer_shape(const struct module *module, uint32_t buffer);

static inline const struct access *op_access(const struct module *module, const struct op *op,
                                             uint32_t i)
{
    return &module->accesses.items[op->accesses.first + i];
}

int64_t count_elements(const struct module *module, const struct access *access);
bool has_expressions(const struct module *module);

/* Fills `box` with all of a buffer, and returns its rank. An empty buffer is one cell. */
uint32_t whole_box(const struct module *module, uint32_t buffer, int64_t *box);

static inline const int64_t *access_box(const struct module *module, const struct access *access,
                                        const int64_t *whole)
{
    return access->box == NONE ? whole : module->edges.items + access->box;
}

static inline bool has_bodies(const struct op *op)
{
    return op->kind == LOOP_OP || op->kind == BRANCH_OP;
}

/* Of a loop or a branch: its test and its frames, without those that stand for its bodies. */
static inline uint32_t own_accesses(const struct op *op)
{
    return has_bodies(op) ? op->arguments.count - 1 : op->accesses.count;
}

/* Whether a CUDA target calls a kernel or a function on the host. */
static inline bool is_called_on_host(const struct op *op)
{
    const struct library *library = op->kernel ? op->kernel->library : NULL;
    return (op->is_placed && op->place == GKP_ON_HOST) ||
           (library && library->files[HOST_CODE].count > 0 && library->files[CUDA_CODE].count == 0);
}

/* An optional argument that the call left out. */
static inline bool is_absent(const struct access *access)
{
    return access->buffer == NONE && access->mode == 0;
}

static inline bool touches(const struct access *access)
{
    return access->buffer != NONE && (access->mode & (READS | WRITES));
}

#endif
