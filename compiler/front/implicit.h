/* Calls without a declaration, such as `k.step<<<grid, block>>>(out y, x, n)`. Such a call is
 * matched with a real function, and an *implicit* declaration is made from the two. It is then
 * called like any other, except that its arguments may overlap and its settings see the caller's
 * names. */
#ifndef GKC_IMPLICIT_H
#define GKC_IMPLICIT_H

#include "compiler/front/call.h"

/* An argument, or one member of a struct. */
struct given {
    const struct expression *syntax; /* without its mode */
    const struct word *mode;         /* as written, or NULL */
    enum { GIVEN_NUMBER, GIVEN_TENSOR, GIVEN_NULL } kind;
    struct value value;
    struct view view;
    bool is_past_end;    /* it is an end pointer, and `view` is the element before it */
    bool guesses_stride; /* as in an access */

    /* For `texture(x)` and its like, whose `syntax` is then x, or the list in `pointers(a, b)`. */
    enum passed_as passed_as;
    const struct expression *pass;
    struct span entries; /* of a list, among the call's; `view` is the first */
};

struct given_argument {
    const struct expression *syntax;
    bool is_struct;
    struct span givens;
};

struct given_call {
    const struct expression *syntax;
    struct library *library;
    const char *names[CODE_KINDS]; /* with any template arguments */
    VECTOR(struct given) givens;
    VECTOR(struct given_argument) arguments;
    VECTOR(struct view) entries;
};

/* The real function that a call means, in one kind of code. */
struct callee {
    const struct listing *listing;
    const struct function *function; /* NULL if that code has none */
    const char *file;
};

/* What one given goes to. */
struct slot {
    const struct real_parameter *real;
    uint32_t parameter; /* counted as the real function does */
    uint32_t offset;
    gkrt_type type;
};

static inline bool may_be_pointer(const struct real_parameter *real)
{
    return real->passing == PASSED_BY_POINTER ||
           (real->passing == PASSED_SOMEHOW && real->size == sizeof(void *));
}

/* implicit_arguments.c */
/* Flattens the arguments, and evaluates them in the caller's scope. */
bool evaluate_givens(struct elaborator *e, struct given_call *call);
/* Fills in `names`. */
bool name_callee(struct elaborator *e, struct given_call *call);

/* overloads.c */
/* Finds the function in each kind of code. `*is_pending` says that the catalogue has yet to be
 * read. */
bool find_callees(struct elaborator *e, const struct given_call *call,
                  struct callee callees[CODE_KINDS], bool *is_pending);
/* Fills in a slot for each given, or reports the first that does not fit. */
bool match_slots(struct elaborator *e, const struct given_call *call, const struct callee *callee,
                 struct slot *slots, struct diagnostics *d);

/* implicit_signatures.c. Calls with the same function, types and modes share one. */
const struct signature *find_implicit_signature(struct elaborator *e, const struct given_call *call,
                                                const struct callee callees[CODE_KINDS],
                                                const struct slot *slots,
                                                const enum parameter_mode *modes);

/* implicit_calls.c */
bool is_implicit_call(struct elaborator *e, const struct expression *x);
bool call_implicitly(struct elaborator *e, const struct expression *x);

#endif
