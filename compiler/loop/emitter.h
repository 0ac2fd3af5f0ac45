/* Prints one program as a kernel's source. That has the program's shapes and strides, but no names,
 * addresses or values from the module, so ops that do the same work get the same text and share a
 * kernel. In the source, a nest's indices are i0, i1 and so on, the batch's are b0 and b1, the
 * loops' are v0 and v1, and node n's value is tn. */
#ifndef GKC_EMITTER_H
#define GKC_EMITTER_H

#include <stdio.h>

#include "compiler/base/memory_file.h"
#include "compiler/loop/generate.h"
#include "compiler/loop/loops.h"

enum role {
    ROLE_OPERAND,
    ROLE_VALUE,    /* the low half of `source` is its expression */
    ROLE_SIZE,     /* likewise; a length, a stride or a start */
    ROLE_PARTIALS, /* `source` is a reduction's node */
    ROLE_COUNTERS,
    ROLE_FIRST,
    ROLE_END,
    ROLE_SHARES
};

struct emitted_parameter {
    struct kernel_parameter parameter;
    enum role role;
    uint64_t source;
};

/* Which of a loop nest's nodes a kernel runs. */
enum phases { BODY = 1, EPILOGUE = 2, BOTH_PHASES = BODY | EPILOGUE };

struct emitter {
    const struct module *module;
    const struct program *program;
    enum phases phases;
    const char *index_type;
    VECTOR(struct emitted_parameter) parameters;
    struct pool pool;
    struct memory_file body; /* the function's */
    int depth;
    index_list variables; /* of the open loops */

    const struct step *step; /* that is being printed */
    const struct loop_nest *nest;
    const struct shape *space; /* its own, or the batch */
    bool *uniform;             /* by node */
    /* The C expression for what a load or a store touches. It is emit_element, but for CUDA's
     * packs. */
    const char *(*element)(struct emitter *e, const struct node *node);
    bool has_spare_teams; /* a block's last teams may have no point, and then must not store */
};

static inline enum phases phase_of(const struct node *node)
{
    return node->in_epilogue ? EPILOGUE : BODY;
}

/* emitter.c */
/* Adds parameters for the operands of those phases. `views` has their modes. */
void open_emitter(struct emitter *e, const struct module *module, const struct program *p,
                  enum phases phases, const struct access *views);
void close_emitter(struct emitter *e);
const char *add_parameter(struct emitter *e, enum role role, uint64_t source, const char *name,
                          gkrt_type type, enum parameter_mode mode);
const char *name_of(const struct emitter *e, enum role role, uint64_t source);
const char *emit_text(struct emitter *e, const char *format, ...) PRINTF_LIKE(2);
/* A line that begins with } or ends with { changes the indentation. */
void line(struct emitter *e, const char *format, ...) PRINTF_LIKE(2);
void close_blocks(struct emitter *e, int depth);
/* With their types, or as the arguments of a call. */
const char *emit_parameters(struct emitter *e, bool with_types);
const char *emit_type(gkrt_type type);
void enter_step(struct emitter *e, const struct step *step);
/* Prints the loops and branches, and calls `write_nest` for each nest. */
void write_steps(struct emitter *e, const char *barrier, void (*write_nest)(struct emitter *e));

/* emit_scalars.c. These add the parameters that they need. */
const char *emit_constant(struct emitter *e, gkrt_type type, int64_t bits);
const char *emit_scalar(struct emitter *e, uint32_t expression);
const char *emit_argument(struct emitter *e, enum role role, uint32_t expression, gkrt_type type);
/* An integer of the index type. */
const char *emit_size(struct emitter *e, uint32_t expression);
/* A constant, which is an argument of a generic kernel. Equal ones with one `tag` share that. */
const char *emit_number(struct emitter *e, unsigned tag, int64_t number);
const char *emit_distance(struct emitter *e, const struct index_map *map, int64_t distance);
/* The product of the lengths of those axes, as text and as an expression. */
const char *emit_count(struct emitter *e, unsigned axes);
uint32_t expression_of_count(const struct emitter *e, unsigned axes);
enum { TAG_DISTANCE = 1 << GKRT_MAX_RANK, TAG_SPLITS, TAG_STRIDE, TAG_CHUNKS, TAG_CHUNK };

/* emit_nodes.c */
/* What a load or a store touches. */
const char *emit_element(struct emitter *e, const struct node *node);
void write_uniform_nodes(struct emitter *e);
/* The nodes of one phase that are neither uniform, reductions nor stores. */
void write_values(struct emitter *e, enum phases phase);
/* If there is a `guard`, it is the condition for storing. */
void write_store(struct emitter *e, const struct node *node, const char *guard);
/* The values, and then the stores. */
void write_nodes(struct emitter *e, enum phases phase);

struct reducer {
    const char *type, *identity; /* of an accumulator, and what it starts as */
    const char *item;            /* what a point adds to it */
};
struct reducer describe_reducer(struct emitter *e, const struct node *node);
const char *emit_combination(struct emitter *e, const struct node *node, const char *a,
                             const char *b);
/* Adds the point's item to an accumulator. */
void write_accumulation(struct emitter *e, const struct node *node, const char *accumulator);
/* Gives the reduction's node its value. */
void write_result(struct emitter *e, const struct node *node, const char *total);

#define EACH_REDUCTION(node, e)  \
    EACH(node, (e)->nest->nodes) \
        if (node->operation == OP_REDUCE)

static inline uint32_t number_of(const struct emitter *e, const struct node *node)
{
    return (uint32_t)(node - e->nest->nodes.items);
}

static inline enum memory_space space_of(const struct emitter *e, const struct node *node)
{
    return e->program->operands.items[node->source].space;
}

/* emit_host.c. With `is_shared`, the kernel takes a range of shares. Those of a whole reduction run
 * only BODY, and one more kernel runs EPILOGUE. */
void write_host_body(struct emitter *e, bool is_shared);
const char *emit_host_kernel(struct emitter *e, const char *name);

/* emit_slots.c */
/* Defines the indices of `axes` from their number in row-major order. `extra` is added to the
 * innermost. */
void write_point(struct emitter *e, char letter, unsigned axes, const char *number,
                 const char *extra);
/* One iteration of a thread, whose first item is in `first`. */
void write_iteration(struct emitter *e);
/* The items from one iteration to the next. */
const char *emit_stride(struct emitter *e, int rounds);
/* The condition for a store, given one for all that are not to registers. NULL if there is none. */
const char *emit_guard(struct emitter *e, const struct node *node, const char *condition);

/* emit_cuda.c */
struct cuda_launch {
    uint32_t blocks;   /* an expression */
    uint32_t partials; /* likewise: how many each reduction needs */
    int64_t counters;
};
struct cuda_launch write_cuda_body(struct emitter *e);
const char *emit_cuda_kernel(struct emitter *e, const char *name);

/* generate_library.c */
/* The kernel with this source, which is made if it is new. `op` gives a new one its location. */
struct kernel *intern_kernel(struct module *module, struct generated *generated,
                             enum code_kind kind, struct emitter *e, const struct op *op);

#endif
