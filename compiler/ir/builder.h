/* Builds a module op by op. A front end needs no syntax tree to use it. A function that returns
 * false, NULL or NONE for a failure has reported the error. */
#ifndef GKC_IR_BUILDER_H
#define GKC_IR_BUILDER_H

#include "compiler/ir/footprint.h"
#include "compiler/ir/run_sizes.h"

/* A strided array within a buffer. The offsets and strides count elements of its own type. */
struct view_base {
    uint8_t type, rank;
    uint32_t layout, dynamic_offset;
    int64_t offset;
};

/* A box of an array, some of whose axes may have been indexed away. The array is the whole buffer,
 * unless the view was reshaped or reinterpreted. An axis with slack is a dynamic one: the box may
 * lie up to that much further along it at run time. On an axis that varies, the box is all that the
 * view may cover, and there is no slack. */
struct view {
    uint32_t buffer, rank;
    bool is_reshaped;
    struct view_base base; /* the array, if so */
    /* A reshape that would move padding *redraws* a dense view: the array is then `drawing`, which
     * begins where that view does, and the analyses see only that view. Both are NULL otherwise. */
    const struct view *redrawn;
    const struct shape *drawing;
    uint8_t axes[GKRT_MAX_RANK]; /* the array's axis for each of the view's */
    /* These are indexed by the array's axes. */
    int64_t lo[GKRT_MAX_RANK], hi[GKRT_MAX_RANK], slack[GKRT_MAX_RANK];
    uint32_t dynamic_offset[GKRT_MAX_RANK]; /* where there is slack, an expression for how far */
    const struct run_size *lengths[GKRT_MAX_RANK]; /* where it varies */
    const struct run_size *starts[GKRT_MAX_RANK];  /* then how far from `lo` it begins, or NULL */
    uint8_t partial_axes; /* a bit for each that varies and may leave out more than padding */

    /* The rest is the front end's, and is only passed along. */
    struct tensor *tensor; /* the variable that it is a view of; NULL for an unnamed temporary */
    uint32_t generation;   /* that variable's, when the view was made */
    bool is_computed;      /* it holds the value of an array expression */
    bool may_be_copied;    /* it is an expression, so a call that only reads it may take a copy */
};

/* What a loop, a branch or a check tests. It holds if `count` is positive and, where there is a
 * test, its one element is not zero (or is zero, if `negated`). */
struct condition {
    uint32_t count; /* a scalar expression */
    bool has_test, negated;
    struct view test;
    const struct location *location;
};

struct ir_builder {
    struct module *module;
    struct diagnostics *diagnostics;
    struct pool *pool;   /* lasts as long as the module's context */
    struct pool scratch; /* for an expression that has not made its ops yet; its owner frees it */

    const struct inequality *facts; /* that hold where the next op goes */

    /* What the next op gets. */
    uint32_t block;
    bool is_placed;
    uint8_t place;
    uint64_t statement; /* array ops with the same number come from one statement */
    const struct location *attributed_to; /* if not NULL, it replaces the locations of ops */
    unsigned inlined_calls; /* while this is not 0, accesses record the call chain too */

    /* A front end that follows what is built sets these. Each may be NULL. */
    void *listener;
    void (*on_access)(struct ir_builder *ir, const struct view *view, unsigned mode,
                      const struct location *location);
    /* It may emit ops of its own and change the condition. */
    bool (*before_check)(struct ir_builder *ir, struct condition *c,
                         const struct location *location);
    /* Two operands of an array operation have been found to broadcast. */
    void (*on_broadcast)(struct ir_builder *ir, const struct location *a,
                         const struct shape *a_shape, const struct location *b,
                         const struct shape *b_shape);

    uint64_t op_count;
    uint64_t bytes_for_notes; /* spent on recording the call or loop pass that made each op */
    struct call_chain *spare_links;
    unsigned unused_links; /* how many of the chain's innermost links no op refers to yet */
};

static inline struct ir_builder new_ir_builder(struct module *module, struct diagnostics *d)
{
    return (struct ir_builder){module, d, .pool = &module->context->pool};
}

/* `owner` is anything with `diagnostics`. Both are false, for `return ERROR(...) || NOTE(...)`. */
#define ERROR(owner, location, ...) FAIL((owner)->diagnostics, location, __VA_ARGS__)
#define NOTE(owner, location, ...) (report_note((owner)->diagnostics, location, __VA_ARGS__), false)

static inline struct block *current_block(const struct ir_builder *ir)
{
    return &ir->module->blocks.items[ir->block];
}

static inline size_t count_ops(const struct ir_builder *ir)
{
    return current_block(ir)->ops.count;
}

static inline struct op *current_op(const struct ir_builder *ir)
{
    return &current_block(ir)->ops.items[count_ops(ir) - 1];
}

static inline struct buffer *buffer_of(const struct ir_builder *ir, const struct view *view)
{
    return &ir->module->buffers.items[view->buffer];
}

static inline void raise_alignment(const struct ir_builder *ir, const struct view *view,
                                   uint32_t alignment)
{
    struct buffer *buffer = buffer_of(ir, view);
    buffer->alignment = MAX(buffer->alignment, alignment);
}

/* views.c. Strides and offsets count elements. */
gkrt_type view_type(const struct ir_builder *ir, const struct view *view);
struct view whole_view(const struct ir_builder *ir, uint32_t buffer);
struct view new_temporary(struct ir_builder *ir, const char *name, const struct location *location,
                          gkrt_type type, const struct shape *shape);
struct shape view_shape(const struct view *view);
/* The box that it may cover, whose axes are all fixed. */
struct view view_cover(const struct view *view);
bool view_varies(const struct view *view);
/* At every size. */
bool is_empty_view(const struct view *view);
/* Whether an axis that varies also moves, or it begins within a redrawn view. The plan then has no
 * address for it, so only generated kernels can take the view. */
bool view_slides(const struct view *view);
/* For a load or a store of its elements. */
struct index_map view_map(const struct ir_builder *ir, const struct view *view);
int64_t view_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis);
int64_t view_offset(const struct ir_builder *ir, const struct view *view);
/* As an expression. */
uint32_t present_stride(const struct ir_builder *ir, const struct view *view, uint32_t axis);
/* The view that the analyses see for it: itself, unless it is redrawn. */
struct view analysed_view(const struct view *view);
/* Whether it begins at a multiple of so many bytes, wherever it moves and whatever the lengths. */
bool view_is_aligned(const struct ir_builder *ir, const struct view *view, uint64_t alignment);
/* Whether it has all the bytes of its buffer, in whatever shape and type. */
bool is_whole(const struct ir_builder *ir, const struct view *view);
/* Whether `smaller` + `gap` <= `larger` can be proved here. */
static inline bool is_at_most(const struct ir_builder *ir, uint32_t smaller, int64_t gap,
                              uint32_t larger)
{
    return follows(ir->module, (struct inequality){smaller, larger, gap, .next = ir->facts});
}
/* These two take a view that is not empty, and count all that it may cover. */
struct footprint view_footprint(const struct ir_builder *ir, const struct view *view);
void find_view_box(const struct ir_builder *ir, const struct view *view, int64_t *box);
/* A dynamic view counts as everything that it may cover. */
bool views_overlap(const struct ir_builder *ir, const struct view *a, const struct view *b);
/* Views that move overlap if they ever cover one element. They meet only if they do so at once. */
bool views_may_meet(const struct ir_builder *ir, const struct view *a, const struct view *b);
bool views_are_identical(const struct view *a, const struct view *b);
/* The first term of its dynamic offset in the context's table, or NONE. */
uint32_t dynamic_offset_of(struct ir_builder *ir, const struct view *view);
/* A plan allows GKRT_MAX_RANK of them. */
uint32_t count_dynamic_terms(const struct ir_builder *ir, const struct view *view);
bool dynamic_offsets_keep_alignment(const struct ir_builder *ir, const struct view *view,
                                    uint64_t alignment);

/* requirements.c. What the compiler cannot decide about lengths is checked before a run. */
/* Whether `smaller` + `gap` <= `larger` holds here, or now must. False if it cannot be checked, or
 * can never hold. The rest is a message for when it fails. */
bool require_at_most(struct ir_builder *ir, uint32_t smaller, int64_t gap, uint32_t larger,
                     const struct location *location, const char *format, ...) PRINTF_LIKE(6);
/* The same for two expressions that must be equal. */
bool require_equal(struct ir_builder *ir, uint32_t a, uint32_t b, const struct location *location,
                   const char *format, ...) PRINTF_LIKE(5);
/* Whether the two axes are the same, or both vary and could be required to be. */
bool axes_may_match(const struct ir_builder *ir, const struct shape *a, uint32_t i,
                    const struct shape *b, uint32_t k);
/* These require it as well. */
bool match_axes(struct ir_builder *ir, const struct location *location, const struct shape *a,
                uint32_t i, const struct shape *b, uint32_t k);
bool match_shapes(struct ir_builder *ir, const struct location *location, const struct shape *a,
                  const struct shape *b);

/* reshape.c */
bool is_contiguous(const struct ir_builder *ir, const struct view *view);
/* The view must be contiguous, and the shape must have as many elements. A redrawn one must not
 * slide. */
void reshape_view(struct ir_builder *ir, struct view *view, const struct shape *shape);
/* Takes the same bytes as another type. If the sizes differ, the last axis scales. */
bool reinterpret_view(struct ir_builder *ir, struct view *view, gkrt_type type,
                      const struct location *location);

/* builder.c */
/* These make a new block the current one. A body fails if it is nested too deeply. */
void begin_entry(struct ir_builder *ir, const char *name);
uint32_t begin_body(struct ir_builder *ir, const struct location *location);
void end_body(struct ir_builder *ir);
/* An entry has the depth 1. */
unsigned block_depth(const struct ir_builder *ir);
/* Ops and messages between these two are said to come from that call or loop pass. */
void enter_call_chain(struct ir_builder *ir, struct call_chain link);
void leave_call_chain(struct ir_builder *ir);
/* Sets `attributed_to`, unless it is set already. The caller puts the old value back. */
void attribute_ops_to(struct ir_builder *ir, const struct location *location);

/* It has no mode, argument or location yet. */
struct access access_of_view(struct ir_builder *ir, const struct view *view);
/* Arguments and accesses are added to the op that was begun last. */
struct op *begin_op(struct ir_builder *ir, enum op_kind kind, const char *name,
                    const struct location *location);
void add_access(struct ir_builder *ir, const struct view *view, unsigned mode,
                const struct location *location);
void add_tensor_argument(struct ir_builder *ir, const struct view *view, unsigned mode,
                         const struct location *location);
/* The plan sees it as an empty view. A mode of 0 means an optional tensor that is left out. */
void add_null_argument(struct ir_builder *ir, gkrt_type type, unsigned mode,
                       const struct location *location);
void add_value_argument(struct ir_builder *ir, gkrt_type type, uint32_t expression);

/* Of a view that varies, these two make an array expression. */
struct op *emit_copy(struct ir_builder *ir, const struct view *to, const struct view *from,
                     const struct location *location, const struct location *source);
struct op *emit_fill(struct ir_builder *ir, const struct view *to, uint32_t value,
                     const struct location *location);
/* For a loop or a branch, after its bodies have been built. */
struct op *emit_control(struct ir_builder *ir, enum op_kind kind, const char *name,
                        const struct location *location, const struct condition *c,
                        struct control control);
struct op *emit_check(struct ir_builder *ir, struct condition c, const struct location *location,
                      const char *message);
/* A check that the source does not spell out, and whose test the ops from `first` on compute. They
 * all get the role if they are plain array expressions, so that passes may drop or move them. */
bool emit_added_check(struct ir_builder *ir, size_t first, const struct condition *c,
                      const struct location *location, const char *message, enum op_role role);

/* definite_assignment.c. Checks that the current block's ops from `first_op` on write all of the
 * view, which holds the result `p`, and read no part of it before they have written that part. */
bool check_result_written(struct ir_builder *ir, const struct kernel_parameter *p,
                          const struct view *view, size_t first_op);
/* The same question for a whole buffer. It reports nothing. */
bool is_written_before_reads(struct ir_builder *ir, uint32_t buffer, size_t first_op);

#endif
