/* The analysis that refuses a graph whose result depends on whether an assignment copies or shares
 * memory. It is told of every use of a tensor, and needs no syntax tree. */
#ifndef GKC_ALIASES_H
#define GKC_ALIASES_H

#include "compiler/front/variables.h"

/* How NumPy would share memory between a copy and its original. Later kinds are stricter. */
enum alias_kind { ALIAS_NONE, ALIAS_WHOLE, ALIAS_REARRANGED, ALIAS_SLICE };

/* The assignment `name = source`. */
struct copy {
    enum alias_kind kind;
    const char *name;
    const struct location *source;
    bool is_computed; /* `view` could not name the source */
};

/* Zero it and set `ir` to start. */
struct aliases {
    struct ir_builder *ir;
    struct pool pool;
    VECTOR(struct tensor_use) uses;     /* by the current statement */
    VECTOR(struct original *) outdated; /* those whose copies were changed in place */
    VECTOR(struct alias_read) read_in_loops;
    unsigned loop_depth;
    uint64_t loops_begun; /* serves as the clock */
};

struct alias_mark {
    uint64_t loops_begun;
    size_t outdated, reads;
};

/* For an access of the current op to a view that has a tensor. */
void note_tensor_use(struct aliases *all, const struct view *view, unsigned mode,
                     const struct location *location);
/* After each statement: judges its reads, and then its writes. */
void follow_tensor_uses(struct aliases *all);
/* The first view that the current statement has read, or NULL. */
const struct view *first_read(const struct aliases *all);
/* Returns what `to->alias` should be after the statement, which may be NULL. */
struct alias *new_alias(struct aliases *all, const struct view *from, const struct tensor *to,
                        struct copy copy);
/* Refuses to update a copy of a slice in place. */
bool require_no_slice_copy(struct aliases *all, const struct view *view,
                           const struct location *location);
/* These two go around the body of a run-time loop. */
struct alias_mark begin_alias_loop(struct aliases *all);
void end_alias_loop(struct aliases *all, struct alias_mark mark);
/* Judges what the application will read, and frees everything. */
void finish_aliases(struct aliases *all);

#endif
