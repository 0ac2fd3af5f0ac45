/* Writes one kernel's source. It has the loop nest's shapes and strides, but no names, addresses or
 * values from the module, so ops that do the same work get the same text and share a kernel. */
#ifndef GKC_EMITTER_H
#define GKC_EMITTER_H

#include <stdio.h>

#include "compiler/base/memory_file.h"
#include "compiler/loop/generate.h"

enum role {
    ROLE_OPERAND,
    ROLE_VALUE,    /* `source` is its node */
    ROLE_SIZE,     /* a length or a start; `source` is its expression */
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
    struct loop_nest nest; /* its own copy, with axes joined */
    enum phases phases;
    bool *uniform; /* by node */
    const char *index_type;
    bool fills_processors; /* its registers let four CUDA blocks share one */
    VECTOR(struct emitted_parameter) parameters;
    struct pool pool;
    struct memory_file body; /* the function's */
    int depth;
    /* The C expression for what a load or a store touches. It is emit_element, but for CUDA's
     * packs. */
    const char *(*element)(struct emitter *e, const struct node *node);
};

static inline enum phases phase_of(const struct node *node)
{
    return node->in_epilogue ? EPILOGUE : BODY;
}

/* emitter.c */
/* Adds parameters for the operands and values of those phases. `modes` are by operand. */
void open_emitter(struct emitter *e, const struct module *module, const struct loop_nest *f,
                  enum phases phases, const uint8_t *modes);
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
/* Merges adjacent axes that are both reduced or both not, where every index map allows it. */
void coalesce_axes(struct emitter *e);
/* These add the parameters that they need. The last multiplies the lengths of those axes. */
const char *emit_size(struct emitter *e, const struct run_size *size);
const char *emit_distance(struct emitter *e, const struct index_map *map, int64_t distance);
const char *emit_count(struct emitter *e, unsigned axes);

/* emit_nodes.c. In the source, the loop indices are i0, i1 and so on, and node n's value is tn. */
/* What a load or a store touches. */
const char *emit_element(struct emitter *e, const struct node *node);
void write_uniform_nodes(struct emitter *e);
/* Writes the nodes of one phase that are neither uniform nor reductions, with the stores last. */
void write_nodes(struct emitter *e, enum phases phase);

struct reducer {
    const char *type, *identity; /* of an accumulator, and what it starts as */
    const char *item;            /* what a point adds to it */
    uint32_t size;
};
struct reducer describe_reducer(struct emitter *e, const struct node *node);
const char *emit_combination(struct emitter *e, const struct node *node, const char *a,
                             const char *b);
/* Gives the reduction's node its value. */
void write_result(struct emitter *e, const struct node *node, const char *total);

#define EACH_REDUCTION(node, e) \
    EACH(node, (e)->nest.nodes) \
        if (node->operation == OP_REDUCE)

static inline uint32_t number_of(const struct emitter *e, const struct node *node)
{
    return (uint32_t)(node - e->nest.nodes.items);
}

/* emit_host.c */
/* A host op can be split into ranges of `units`, each of which is `length` along `axis`. */
struct host_split {
    uint32_t axis;
    int64_t units, length;
};
struct host_split find_host_split(const struct loop_nest *f);
/* With `is_slice`, the kernel takes a range of units; or of shares, if its space varies. The slices
 * of a whole reduction run only BODY, and one more kernel runs EPILOGUE. */
void write_host_body(struct emitter *e, bool is_slice);
const char *emit_host_kernel(struct emitter *e, const char *name);

/* emit_cuda.c */
enum { CUDA_BLOCK = 256 };
struct cuda_launch {
    uint32_t blocks;   /* an expression */
    uint32_t partials; /* likewise: how many each reduction needs */
    int64_t counters;
};
/* `offsets` are the operands', in their buffers. */
struct cuda_launch write_cuda_body(struct emitter *e, const uint64_t *offsets);
const char *emit_cuda_kernel(struct emitter *e, const char *name);

/* generate_library.c */
/* The kernel with this source, which is made if it is new. `op` gives a new one its location. */
struct kernel *intern_kernel(struct module *module, struct generated *generated,
                             enum code_kind kind, struct emitter *e, const struct op *op);

#endif
