/* Tensor variables, and the buffer that each stands for at present. This needs no syntax tree. */
#ifndef GKC_VARIABLES_H
#define GKC_VARIABLES_H

#include "compiler/base/text.h"
#include "compiler/ir/coalesce.h"

/* A temporary moves to a new buffer each time that it is assigned whole, as in SSA form. */
struct tensor {
    uint32_t buffer;
    uint32_t block;            /* in which it was made */
    uint32_t generation;       /* counts changes of shape or type, which end its views */
    bool declared;             /* its type and shape are fixed */
    bool untouched;            /* no op has used `buffer` yet */
    bool swapped;              /* it has been in a swap */
    uint32_t own_buffer;       /* if so, its buffer before the first one */
    struct tensor *entry_copy; /* stands in for a top-level tensor inside an entry */

    /* For the alias analysis. */
    struct alias *alias;       /* what it is a copy of, where NumPy would share memory */
    struct original *original; /* set once it has such a copy */
    unsigned replacements;     /* how many open statements assign it whole */
};

static inline struct tensor *new_declared_tensor(struct ir_builder *ir, uint32_t buffer)
{
    return POOL_INIT(ir->pool, struct tensor,
                     {buffer, ir->block, .declared = true, .untouched = true});
}

static inline struct view view_of_tensor(const struct ir_builder *ir, struct tensor *tensor)
{
    struct view view = whole_view(ir, tensor->buffer);
    view.tensor = tensor;
    view.generation = tensor->generation;
    return view;
}

/* Brings a view up to date: a def that is called later in the same statement may have given its
 * tensor a new buffer. */
static inline void follow_tensor(struct view *view)
{
    if (view->tensor)
        view->buffer = view->tensor->buffer;
}

/* Whether its value outlasts a run, as every kind but a temporary does. */
static inline bool is_lasting(const struct ir_builder *ir, const struct tensor *tensor)
{
    uint32_t buffer = tensor->swapped ? tensor->own_buffer : tensor->buffer;
    return ir->module->buffers.items[buffer].kind != KIND_TEMP;
}

/* A tensor that a swap has moved off the buffer that it must end up on. */
struct displaced {
    struct tensor *tensor;
    uint32_t own_buffer;
    const struct location *location;
};

/* There is one for each entry and each body. Whether a body runs, and how often, is not known, so
 * it must leave the tensors from outside it on the buffers that they had. Set the first three. */
struct swap_scope {
    struct ir_builder *ir;
    struct swap_scope *outer; /* NULL for an entry */
    uint32_t block;
    VECTOR(struct displaced) displaced;
    struct string_set known; /* the same tensors' addresses */
    pair_list history;       /* each one's number, with the buffer that it left in a swap */
    struct pool pool;
};

/* swaps.c */
void swap_tensors(struct swap_scope *scope, struct tensor *a, struct tensor *b,
                  const struct location *location);
/* Changes the current block's ops so that displaced tensors end on their own buffers, and returns
 * whether all do. No name that was made in the block may be used afterwards. */
bool try_restoring_names(const struct swap_scope *scope);
/* Copies each displaced tensor back to its own buffer. */
void restore_names(const struct swap_scope *scope);
/* These do both of those. The second also frees the scope. */
void undo_swaps(const struct swap_scope *scope);
void close_swap_scope(struct swap_scope *scope);
/* Before a check: emits a branch that copies displaced state and inouts back if the check is about
 * to fail. It may give the condition another test. */
bool restore_names_unless(struct swap_scope *current, struct condition *c,
                          const struct location *location);

#endif
