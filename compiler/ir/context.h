/* What all the modules of one compilation share: layouts, scalar expressions and launches,
 * and the libraries and kernels. These tables only grow, so an index means the same in every module
 * and cloning a module does not copy them. */
#ifndef GKC_CONTEXT_H
#define GKC_CONTEXT_H

#include "compiler/ir/kernel.h"
#include "compiler/tensors/tensor_file.h"

/* A layout is a run of axes. Both numbers count elements. */
struct axis {
    uint64_t extent, stride;
};

/* A number that is worked out when the plan runs, from scalars and loop indices. */
struct scalar_expression {
    uint32_t operation;   /* an enum gkp_operator, which the runtime gives its meaning */
    uint32_t operands[3]; /* earlier expressions */
    uint64_t bits; /* a constant's value, a scalar's tensor, a cast's type or an index's loop */
};

/* One term of the offset of a view that moves at run time: `expression` times `stride` elements. */
struct dynamic_offset {
    uint32_t expression; /* from 0 to `most` */
    uint32_t next;       /* the next term, or NONE */
    uint64_t most, stride;
};

/* `fields` and `threads` are scalar expressions. If `threads` is not NONE, the graph gave only a
 * total, and a pass may still choose the block. It has no padding, so equal launches have equal
 * bytes. */
struct launch {
    uint32_t fields[GKP_LAUNCH_FIELDS];
    uint32_t threads;
    uint32_t cluster[3]; /* blocks; zeros for none */
    uint16_t priority;
    bool cooperative;
    bool covers_threads; /* the grid comes from `threads`, so it may be rounded up */
};

static inline uint32_t cluster_blocks(const struct launch *launch)
{
    return launch->cluster[0] * launch->cluster[1] * launch->cluster[2];
}

/* From `scalar i32 n in 1..9`. */
struct scalar_bound {
    uint32_t tensor;
    int64_t least, most;
    bool has_value;
};

struct interval {
    int64_t least, most;
};

struct known_range {
    struct interval values;
    bool is_integer;
    uint32_t last_index; /* one more than the latest loop index that it uses, or 0 */
    uint32_t end;        /* of a loop's index: an expression that it stays below */
    uint64_t fingerprint;
    struct gk_number planned;
};

/* What may change a result's last bits for the sake of speed. Each allows what those before do. */
enum math { EXACT_MATH, FAST_MATH, TF32_MATH };
/* Their names in the language, and then NULL. */
extern const char *const math_names[];

/* Zero it to start. */
struct ir_context {
    enum math math;
    struct pool
        pool; /* also owns the lists of bounds, libraries and kernels, and a library's own */
    VECTOR(struct axis) axes;
    VECTOR(struct scalar_expression) expressions;
    VECTOR(struct dynamic_offset) dynamic_offsets;
    VECTOR(struct scalar_bound) scalar_bounds; /* by ascending tensor */
    VECTOR(struct launch) launches;
    VECTOR(struct run_size *) run_sizes; /* by expression, or NULL; the pool owns it */
    VECTOR(struct gkp_word) words;       /* the pool owns these three as well */
    VECTOR(const struct shape *) shapes;
    VECTOR(const struct exact_box *) exact_boxes;
    struct interned *known_layouts, *known_expressions, *known_dynamic_offsets, *known_shapes,
        *known_fingerprints;
    VECTOR(struct library *) libraries;
    VECTOR(struct global *) globals;
    VECTOR(struct kernel *) used_kernels; /* those that live ops call, by their numbers */
    string_list files_read;
    struct tensor_files tensor_files;

    /* Caches, filled as far as they were needed. */
    VECTOR(struct known_range) ranges; /* by expression */
    uint32_t recent_launches[256];     /* by hash */
    uint32_t small_integers[1025]; /* one more than the expression that is this constant, or 0 */
};

void context_free(struct ir_context *context);

/* Equal layouts and equal expressions are stored once. */
uint32_t intern_layout(struct ir_context *context, const struct axis *axes, uint32_t rank);
uint32_t intern_expression(struct ir_context *context, struct scalar_expression expression);
uint32_t intern_dynamic_offset(struct ir_context *context, struct dynamic_offset dynamic_offset);
const struct shape *intern_shape(struct ir_context *context, const struct shape *shape);
/* The first expression that was given with these two numbers. */
uint32_t intern_fingerprint(struct ir_context *context, uint64_t fingerprint, uint32_t last_index,
                            uint32_t expression);
/* A launch is never changed: a pass adds the changed one. Most that are equal share an index. */
uint32_t add_launch(struct ir_context *context, const struct launch *launch);
uint32_t constant_expression(struct ir_context *context, struct gk_number number);
static inline uint32_t operation_on(struct ir_context *context, enum gkp_operator operation,
                                    uint32_t a, uint32_t b)
{
    return intern_expression(context, (struct scalar_expression){operation, .operands = {a, b}});
}
/* Whether an expression is a constant integer, and which. */
bool is_constant_integer(const struct ir_context *context, uint32_t expression, int64_t *value);

#endif
