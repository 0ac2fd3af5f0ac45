/* `break`. In a `for` it ends the unrolling. A run-time loop with one tests a tensor of its own,
 * which `break` overwrites. All that might follow a `break` goes into a *guard*: a branch on that
 * tensor, which stays open to the end of the body that it began in.
 *
 *     repeat n { A; if c { break; } B }     go = true; while go max n { A; if c { go = false; }
 *                                                                       if go { B } } */
#ifndef GKC_BREAKS_H
#define GKC_BREAKS_H

#include "compiler/front/elaborator.h"

enum flow { GOES_ON, MAY_HAVE_LEFT, HAS_LEFT };

struct guard {
    struct condition condition;
    const struct location *location;
    uint32_t body;
    index_list buffers; /* that the displaced tensors were on when it opened */
};

/* There is one for each loop that is being elaborated. Set the first three. */
struct breakable {
    const struct statement *syntax;
    const struct condition *condition; /* NULL for a `for` */
    uint32_t block;                    /* that a `for` is in */
    enum flow flow;                    /* at the present statement */
    VECTOR(struct guard) guards;       /* those that are open, from the outermost */
};

/* Whether a `break` in these statements would leave the loop that they are the body of. */
bool has_break(struct statement_list body);
/* Before each statement: opens a guard if the loop may have been left. */
bool guard_against_break(struct elaborator *e);

/* What follows runs only if the condition holds. Tensors may be swapped within it. */
bool open_guard(struct elaborator *e, struct condition c, const struct location *location);
size_t count_guards(const struct elaborator *e);
/* Closes all but the first `count`. The swapped tensors must be back on their own buffers, and the
 * other side of each guard copies them there. */
void close_guards(struct elaborator *e, size_t count);

static inline enum flow present_flow(const struct elaborator *e)
{
    return e->breakable ? e->breakable->flow : GOES_ON;
}

static inline void set_flow(struct elaborator *e, enum flow flow)
{
    if (e->breakable)
        e->breakable->flow = flow;
}

#endif
