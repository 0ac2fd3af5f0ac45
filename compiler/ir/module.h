/* The compiler's intermediate representation: blocks of ops, in source order, over regions of
 * buffers. Names, parameters, defs and `for` loops are gone. Elaboration makes one module, and each
 * target then gets a module of its own to rewrite. */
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

/* Where the bytes of a constant come from. */
struct origin {
    gkrt_storage storage;
    const struct stored_tensor *stored; /* unless it is supplied */
    const char *file;                   /* these two are for an external constant */
    uint64_t hash;
    bool is_external; /* even in a report, whose `storage` says that it is supplied */
};

struct buffer {
    const char *name;
    const struct location *location;
    uint8_t kind, type, rank;
    uint8_t place;          /* only a CUDA target looks at it */
    bool has_home;          /* the source chose that place */
    bool is_constant_clone; /* it is a constant that is loaded again, for another place */
    bool is_token;          /* it has no bytes, and only orders ops */
    bool is_blank;         /* it was swapped before any use, and has not been written whole since */
    bool is_global;        /* its memory is a variable of a library's code */
    bool is_counters;      /* reductions count finished blocks in it, and leave it at zero */
    bool is_read_unproved; /* a pass has hidden that it is written first; see loop/hollow_fills.c */
    uint32_t layout;       /* its first axis */
    uint32_t alignment;    /* that its type and its kernels need */
    uint32_t tensor;       /* its number among all that are not temporaries, or NONE */
    uint32_t block;        /* of a temporary: the block that it is local to */
    uint64_t size;
    const struct shape *on_host; /* the shape of a workspace there, if its function declares one */
    const struct shape *padded;  /* its interned shape, if that varies; else NULL */
    const void *data;            /* of a scalar, or of a constant that the source spells out */
    const struct origin *origin; /* of any other constant */
    /* What the application sees. The fields above differ if `fit_buffers_to_views` changed them. */
    struct {
        uint8_t type, rank;
        uint32_t layout;
    } declared;
};

/* Whether its value is defined after a failed check. */
static inline bool outlasts_failure(const struct buffer *buffer)
{
    return buffer->kind == GKRT_KIND_STATE || buffer->kind == GKRT_KIND_INOUT;
}

/* Whether the application gives its bytes. `origin->storage` cannot tell, since a report's plan
 * marks every constant from a file as supplied, to do without them. */
static inline bool is_supplied(const struct buffer *buffer)
{
    return buffer->origin && !buffer->origin->stored;
}

/* The part of a buffer that an op touches. It is described twice: as a strided view (`offset` and
 * `layout`, in elements of its own type) for the kernel, and as a box of the buffer's shape for the
 * analyses. */
struct access {
    uint32_t buffer; /* NONE for an empty view of a buffer that is not empty */
    uint32_t layout;
    uint32_t box; /* its first coordinate (lo, hi for each of the buffer's axes); NONE: the whole */
    uint32_t dynamic_offset; /* or NONE. With one, the box covers every position of the view */
    bool skips : 1;          /* it only writes, but not every element, so it keeps the others */
    bool uncertain : 1;      /* it may leave some of the box alone */
    bool is_scattered : 1;   /* the view is no box, and so is uncertain; see footprint.h */
    bool is_partial : 1; /* only a run can tell how much of it is touched, so a write keeps the rest
                          */
    bool is_padded : 1;  /* it counts as touching padding too, which nothing ever reads */
    bool is_sweep : 1;   /* it stands for the writes of all the passes of a loop; see sweeps.h */
    unsigned own_type : 5; /* one more than its type, or 0 for the buffer's */
    unsigned rank : 4, mode : 3;
    unsigned exact_box : 14; /* one more than its number in the context, or 0; see exact_boxes.h */
    uint8_t place;           /* while ops are being placed */
    bool guesses_stride;     /* it has gaps, and only a plain number may tell the kernel of them */
    uint16_t argument;       /* the one that it belongs to, or GKP_NO_INDEX */
    uint64_t offset;
    const struct location *location;
};

/* One parameter of the kernel, copy or fill that an op calls. */
struct argument {
    uint32_t index; /* a tensor's access, counted from the op's first; or a scalar expression */
    uint8_t type;
    uint8_t is_tensor; /* 0, 1 or GKP_PAST_END */
    uint16_t inplace;  /* the argument that this one may overwrite, or GKP_NO_INDEX */
};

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
    uint32_t part_count;     /* 0 unless it was fused */
    struct program *program; /* once a target has made one; `nest` then no longer counts */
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
    STATUS_CHECK, /* it is kept only if nothing else reads its test */
    REDUNDANT     /* a precondition that is about to be dropped */
};

struct op {
    enum op_kind kind;
    uint8_t role;
    bool effect;          /* it is never dropped, and keeps its order among effects */
    bool guards;          /* it is a check, or holds one, so no later op may overtake it */
    bool implied;         /* it is a fill or a copy that the source does not spell out */
    bool is_unrepeatable; /* it may give other bits when it is run again */
    bool states_work;     /* the source gives its flops or its bytes */
    bool uses_tensor_cores;
    bool is_sized;     /* its function has a setup, and its shapes or strides vary */
    bool is_divisible; /* as GKP_OP_DIVISIBLE */
    bool is_hollow;    /* a fill that writes nothing; see exact_boxes.h */
    bool has_aliases;  /* it writes something that it also reaches in another way */

    /* Only a CUDA target looks at these. */
    bool is_placed; /* the source chose its place; otherwise placement does */
    bool by_host;   /* it cannot be a node of a CUDA graph, so the host issues it in each run */
    uint8_t place, stream_class;

    /* What the passes add. Both are false at the source level. */
    bool is_coherence_copy; /* it brings a replica up to date */
    bool is_for_limit;      /* it recomputes or moves data to meet a memory limit */

    const char *name;
    const struct location *location;
    struct kernel *kernel;             /* or NULL */
    const struct array_op *expression; /* or NULL */
    uint32_t launch, control;          /* or NONE */
    uint32_t feed;                     /* one more than its number in the module, or 0 */
    struct span accesses, arguments;

    /* What its time is estimated from. */
    uint32_t profile_row; /* one more than its call's number in the cost profile, or 0 */
    float threads;        /* that a function keeps busy on a GPU; 0 for all */
    uint64_t cost;        /* picoseconds as written, or NO_COST */
    double flops, bytes;
    float cached;     /* the share of its bytes that it finds in a GPU's L2 cache */
    float busy, load; /* picoseconds as its kernel's code implies, or 0; see schedule/estimate.h */
};

enum { IS_NEGATED = 1, NEVER_SKIPPED = 2 }; /* a control's flags */

/* What a loop, a branch or a check has beyond an op. */
struct control {
    uint32_t bodies[2];      /* blocks, or NONE; the second is the `else` */
    uint32_t variable, step; /* a loop's index as an expression, and how it grows in an iteration */
    uint32_t flags;
    bool only_restores; /* a branch that undoes swaps, just before a check fails */
    const char *message;
    /* If `spacing` is not 0, the loop gives the expression `index` just the values from the
     * expression `least` up to `end` that lie so far apart. */
    struct counts {
        uint32_t index, least, end;
        int64_t spacing;
        bool goes_backwards;
    } counts;
};

/* `body` points at each of the blocks that an op runs. */
#define EACH_BODY(body, module, op)                                                         \
    for (uint32_t *body##_first =                                                           \
             (op)->control == NONE ? NULL : (module)->controls.items[(op)->control].bodies, \
                  *body = body##_first;                                                     \
         body && body < body##_first + 2 && *body != NONE; body++)

/* Of a block that was rewritten for a memory limit. The bounds hold for any such rewriting. */
struct remat_info {
    uint64_t room; /* the size of arena that its order was made for */
    uint64_t cost_bound, memory_bound;
    uint32_t exhausted; /* a bit for each device on which it cannot be made smaller */
};

typedef VECTOR(struct op) op_list;

/* What the runtime checks of the scalars before a run that may enter a block. */
struct requirement {
    uint32_t holds; /* an expression */
    const char *message;
    const struct requirement *earlier;
};

struct block {
    const char *name;       /* its entry's */
    uint32_t parent, entry; /* an entry has the parent NONE */
    op_list ops;
    bool is_rematerialised; /* the scheduler must then keep the order of ops that share bytes */
    struct remat_info remat_info;
    const struct kernel *feeder;            /* of a loop's body, or NULL */
    const struct requirement *requirements; /* the last; the context's pool owns them */
};

typedef VECTOR(struct block) block_list;

/* A copy of some rows of a buffer, in another place. */
struct replica {
    uint32_t entry, family; /* `family` is the buffer that the source knows */
    uint32_t buffer, axis;
    uint64_t first; /* along that axis */
};
typedef VECTOR(struct replica) replica_list;

/* How an op takes what varies from words; see passes/feeds.h. */
struct feed {
    struct gkp_feed record; /* without its op and its kernel */
    const struct kernel *kernel;
};

/* How far a module has come. `check_module` knows what holds at each level. */
enum level {
    SOURCE_LEVEL,  /* as written, and the same for every target */
    FUSED_LEVEL,   /* loop nests have been joined */
    LOWERED_LEVEL, /* each loop nest has become calls of a generated kernel */
    PLACED_LEVEL   /* each buffer is in one place, with copies between them. A module that keeps
                      everything on device 0 stays at the level before. */
};

/* It owns all its tables, and each access belongs to one op. Source locations point into the syntax
 * tree, which must outlive it. */
struct module {
    struct ir_context *context;
    enum level level;
    VECTOR(struct buffer) buffers;
    uint32_t tensor_count;
    block_list blocks; /* entries, and then the bodies of loops and branches */
    uint32_t entry_count;
    VECTOR(struct control) controls;
    VECTOR(struct access) accesses;
    VECTOR(struct argument) arguments;
    VECTOR(int64_t) coords;    /* of the accesses' boxes */
    replica_list replicas;     /* sorted by entry and family */
    VECTOR(struct feed) feeds; /* the context's pool owns them */
    bool has_reshaped_views;   /* some access has another shape or type than its buffer */

    /* Analyses, each by block, or NULL until they are run. While there is either, a loop or a
     * branch also has accesses that stand for its bodies. */
    struct dataflow *dataflow;
    struct dependencies *dependencies;
};

/* The clone has the same context, and a copy of the dependencies. */
struct module clone_module(const struct module *module);
/* Frees `module`, and moves `other` into its place. */
void replace_module(struct module *module, struct module *other);
/* It leaves the context alone. */
void module_free(struct module *module);
/* A pass calls this before it adds, drops or reorders ops, or changes their accesses. */
void invalidate_analyses(struct module *module);

/* Puts entries first, and each body after the block that holds it. It drops the bodies that no op
 * has, and the first entry unless `keeps_first`. */
void order_blocks(struct module *module, bool keeps_first);
/* Gives each kernel that is called for the first time its number in the context. */
void number_kernels(struct module *module);
/* Reports a name that no entry has. */
bool find_entry(const struct module *module, const char *name, struct diagnostics *d,
                size_t *block);

/* It has a copy of the nodes. */
struct array_op *new_array_op(struct module *module, const struct loop_nest *nest,
                              uint64_t statement);

uint32_t dense_layout(struct ir_context *context, const struct shape *shape);
uint32_t add_buffer(struct module *module, struct buffer buffer, const struct shape *shape);
/* All its axes are fixed, and include their padding. */
struct shape buffer_shape(const struct module *module, uint32_t buffer);
/* A buffer's shape as the graph sees it. */
struct shape tensor_shape(const struct module *module, uint32_t buffer);

static inline const struct access *op_access(const struct module *module, const struct op *op,
                                             uint32_t i)
{
    return &module->accesses.items[op->accesses.first + i];
}

static inline const struct launch *op_launch(const struct module *module, const struct op *op)
{
    return &module->context->launches.items[op->launch];
}

/* The module's table of accesses must not grow meanwhile. */
#define EACH_ACCESS(item, module, op)                                                        \
    for (const struct access *item = (op)->accesses.count ? op_access(module, op, 0) : NULL; \
         item && item <= op_access(module, op, (op)->accesses.count - 1); item++)

static inline const struct axis *layout_axes(const struct module *module, uint32_t layout)
{
    return &module->context->axes.items[layout];
}

static inline struct access *edit_access(struct module *module, const struct op *op, uint32_t i)
{
    return &module->accesses.items[op->accesses.first + i];
}

/* The access must have a buffer. */
static inline gkrt_type access_type(const struct module *module, const struct access *access)
{
    return access->own_type ? access->own_type - 1 : module->buffers.items[access->buffer].type;
}

/* All of a buffer, with no mode yet. */
struct access whole_access(const struct module *module, uint32_t buffer,
                           const struct location *location);
/* Whether it has elements, and they lie in that order with no gaps. */
bool is_row_major(const struct module *module, const struct access *access);
/* Whether their elements, in row-major order, lie equally far from their first. */
bool lie_alike(const struct module *module, const struct access *a, const struct access *b);
int64_t count_elements(const struct module *module, const struct access *access);
bool has_expressions(const struct module *module);
bool has_rematerialised_blocks(const struct module *module);

/* Fills `box` with all of a buffer, and returns its rank. An empty buffer is one cell. */
uint32_t whole_box(const struct module *module, uint32_t buffer, int64_t *box);

static inline const int64_t *access_box(const struct module *module, const struct access *access,
                                        const int64_t *whole)
{
    return access->box == NONE ? whole : module->coords.items + access->box;
}

static inline bool is_placed(const struct module *module)
{
    return module->level == PLACED_LEVEL;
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

static inline bool writes_buffer(const struct access *access)
{
    return access->buffer != NONE && (access->mode & WRITES);
}

static inline bool holds_data(const struct module *module, const struct access *access)
{
    return access->buffer != NONE && module->buffers.items[access->buffer].size > 0;
}

/* Whether it writes a tensor whose value is still defined after a failed check. */
bool changes_lasting_tensor(const struct module *module, const struct op *op);

typedef VECTOR(struct access) access_list;

#endif
