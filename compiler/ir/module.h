/* An elaborated graph: blocks of ops, in source order, over regions of buffers. Loops, names and
 * parameters are gone; nothing here depends on a target. */
#ifndef GKC_MODULE_H
#define GKC_MODULE_H

#include "compiler/base/diagnostics.h"
#include "compiler/ir/loop_nest.h"
#include "compiler/tensors/tensor_file.h"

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
    uint32_t box;   /* its first edge (lo, hi for each of the buffer's axes); NONE: the whole */
    uint32_t shift; /* or NONE; the box is then all that it may be */
    bool skips;     /* it only writes, but not every element, so it keeps the others */
    bool uncertain; /* it may leave some of the box alone */
    uint8_t rank, mode;
    uint8_t place; /* while ops are being placed */
    uint16_t argument;
    uint64_t offset;
    const struct location *location;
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

enum op_role {
    ORDINARY_OP,
    PRECONDITION, /* a check that gkc adds, or one of the ops just before it that only it needs */
    STATUS_CHECK  /* it is kept only if nothing else reads its test */
};

struct op {
    enum gkp_tag tag;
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
    struct gkp_range accesses;
    struct gkp_range arguments; /* a tensor's index counts from the op's first access */
    uint64_t cost;              /* picoseconds, or NO_COST */
    double flops, bytes;
};

/* As struct gkp_control. */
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

struct interval {
    int64_t least, most;
};

struct known_range {
    struct interval values;
    bool is_integer, has_index;
};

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

enum code_kind { HOST_CODE, CUDA_CODE, CODE_KINDS };
extern const char *const code_kind_names[];

struct library_file {
    const char *path;
    const struct location *location;
};

struct library {
    const char *name;
    const struct location *location;
    VECTOR(struct library_file) files[CODE_KINDS], packages;
    string_list includes, defines, flags[CODE_KINDS], link_flags[CODE_KINDS];
    bool is_generated;
    const char *opens[CODE_KINDS]; /* what makes its functions' state for a stream, or NULL */
};

enum parameter_mode { MODE_IN, MODE_OUT, MODE_INOUT, MODE_SCRATCH, MODE_VALUE };
extern const char *const mode_names[];

/* It is passed by value, and its fields are among the kernel's parameters. */
struct kernel_struct {
    const char *name;
    const struct location *location;
    struct kernel_struct *within;
    struct gkp_range fields; /* also those of the structs in it */
    uint32_t size, alignment;
};

struct kernel_parameter {
    const char *name;
    const struct location *location;
    gkrt_type type;
    enum parameter_mode mode;
    struct kernel_struct *within; /* the innermost, or NULL */
    uint32_t offset;              /* in the outermost */
};

static inline uint32_t parameter_size(const struct kernel_parameter *p)
{
    return p->mode == MODE_VALUE ? gk_types[p->type].size : sizeof(void *);
}

/* The struct directly inside `outer` that holds the field; NULL if `outer` itself does. */
static inline struct kernel_struct *member_struct(const struct kernel_parameter *field,
                                                  const struct kernel_struct *outer)
{
    struct kernel_struct *s = field->within == outer ? NULL : field->within;
    while (s && s->within != outer)
        s = s->within;
    return s;
}

static inline struct kernel_struct *passed_struct(const struct kernel_parameter *p)
{
    return member_struct(p, NULL);
}

struct kernel {
    const char *name;
    const struct location *location;
    struct library *library;         /* NULL: it can be scheduled but not run */
    const char *symbols[CODE_KINDS]; /* NULL: its own name */
    bool symbol_is_shared;           /* the host may still know it by its own name */
    /* An instance of a generic kernel has these as its own name: "f_f32", or else "f<float>". */
    const char *c_name, *template_names[CODE_KINDS];
    bool has_launch;
    bool takes_any_block; /* it is right for any size of block, so tuning may choose one */
    bool is_function;     /* host code on every back end; its first parameter is its workspace */
    bool uncapturable;
    bool runs_as[CODE_KINDS];       /* in a CUDA target: on the host, and on a device */
    const char *setups[CODE_KINDS]; /* a function's, or NULL */
    gkrt_cache cache;
    uint16_t carveout; /* per cent, or GKP_NO_INDEX */
    struct kernel_parameter *parameters;
    uint32_t parameter_count;
    uint32_t number; /* its place in `used_kernels`, or NONE */
};

/* Steps through what the real function takes, where a struct is one parameter. */
static inline uint32_t next_passed(const struct kernel *kernel, uint32_t i)
{
    const struct kernel_struct *s = passed_struct(&kernel->parameters[i]);
    return i + (s ? s->fields.count : 1);
}

/* templates.c. Sets `template_names`, and spells the types in `symbols` as C++ does. */
void name_template_instance(struct pool *pool, struct kernel *kernel);

/* Zero it to start. Places point into the syntax tree, which must outlive it. */
struct module {
    struct pool pool;
    VECTOR(struct buffer) buffers;
    uint32_t tensor_count;
    index_list tensor_buffers; /* by tensor, as far as they were needed */
    block_list blocks;         /* entries, and then the bodies of loops and branches */
    uint32_t entry_count;
    VECTOR(struct control) controls;
    VECTOR(struct gkp_shift) shifts;
    VECTOR(struct gkp_limit) limits;
    VECTOR(struct known_range) ranges; /* by expression, as far as they were needed */
    VECTOR(struct access) accesses;
    VECTOR(struct gkp_argument) arguments;
    VECTOR(struct launch) launches;
    VECTOR(int64_t) edges;
    VECTOR(struct gkp_axis) axes;
    VECTOR(struct gkp_expression) expressions;
    VECTOR(struct library *) libraries;
    VECTOR(struct kernel *) used_kernels; /* filled once dead ops are dropped */
    string_list files_read;
    struct tensor_files tensor_files;
    struct interned *known_layouts, *known_expressions, *known_dynamic_offsets;
};

void module_free(struct module *module);

/* Also drops the bodies that no op has, and the first entry unless `keeps_first`. */
void order_blocks(struct module *module, bool keeps_first);
block_list copy_blocks(const struct module *module);
/* Gives the present blocks' ops accesses of their own, less those that stand for bodies. */
void copy_accesses(struct module *module);
/* Reports a name that no entry has. */
bool find_entry(const struct module *module, const char *name, struct diagnostics *d,
                size_t *block);

/* Equal layouts and equal expressions are stored once. */
uint32_t intern_layout(struct module *module, const struct gkp_axis *axes, uint32_t rank);
uint32_t intern_expression(struct module *module, struct gkp_expression expression);
uint32_t intern_dynamic_offset(struct module *module, struct gkp_shift shift);
uint32_t constant_expression(struct module *module, struct gk_number number);
/* Whether an expression is a constant integer, and which. */
bool is_constant_integer(const struct module *module, uint32_t expression, int64_t *value);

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
    return op->tag == GKP_LOOP || op->tag == GKP_BRANCH;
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
    return access->buffer != NONE && (access->mode & (GKP_READ | GKP_WRITE));
}

#endif
