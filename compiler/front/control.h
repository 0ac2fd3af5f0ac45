/* What the statements that are decided at run time share. */
#ifndef GKC_CONTROL_H
#define GKC_CONTROL_H

#include "compiler/front/elaborator.h"

/* It holds if the count is positive and the test, where there is one, passes. */
struct condition {
    struct value count;
    bool has_test, negated;
    struct view test;
    const struct location *location;
};

/* A tensor whose name a `swap` has moved to another buffer. */
struct displaced {
    struct tensor *tensor;
    uint32_t own_buffer;
    const struct location *location;
};

/* An entry or a body. Whether it runs, and how often, is not known, so it must leave the names
 * from outside it on the buffers that they had. */
struct swap_scope {
    struct swap_scope *outer;
    uint32_t block;
    VECTOR(struct displaced) displaced;
    struct known_tensor *known; /* the same tensors, as a set */
    struct pool pool;
};

/* swaps.c */
void open_swap_scope(struct elaborator *e, struct swap_scope *scope);
/* Copies the displaced tensors home. */
void restore_names(struct elaborator *e);
void close_swap_scope(struct elaborator *e);
/* Emits a branch that copies displaced state and inouts home unless the condition holds, if there
 * are any. It may give the condition another test. */
bool restore_names_unless(struct elaborator *e, struct condition *c,
                          const struct location *location);
/* Brings them home without a copy if it can, and says whether they all are. Since the marks were
 * taken, buffers were made and used only by the current block's ops and their bodies. */
bool try_restoring_names(struct elaborator *e, size_t first_buffer, size_t first_access);

/* control.c */
bool evaluate_run_condition(struct elaborator *e, const struct expression *x, struct condition *c);
/* Makes a new block the current one; NONE if they are nested too deeply. */
uint32_t begin_body(struct elaborator *e, const struct location *location);
void end_body(struct elaborator *e);
struct op *emit_control(struct elaborator *e, enum op_kind kind, const char *name,
                        const struct location *location, const struct condition *c,
                        struct control control);
/* NULL after an error. */
struct op *emit_check(struct elaborator *e, struct condition c, const struct location *location,
                      const char *message);

#endif
