/* A def is declared and called like a kernel; each call elaborates its body afresh. */
#ifndef GKC_DEF_H
#define GKC_DEF_H

#include "compiler/front/call.h"

/* The elaborator recurses, so the blocks and expressions around the calls are bounded too. */
enum { MAX_CALL_DEPTH = 256, MAX_CALL_NESTING = 2048 };

/* A name in a def's body that may lead to a tensor of the top level. */
struct mention {
    const struct tensor *tensor; /* it has one of these two */
    const struct name *callee;
    struct mention *next;
};

struct def {
    struct mention *mentions;
    unsigned nesting; /* of its deepest expression, with the blocks around it */
    uint64_t search;  /* the last search of `def_reaches` that visited it */
};

/* A call whose body is being elaborated. */
struct expansion {
    const struct call *call;
    const struct expansion *caller;
    unsigned scope;          /* the depth of its parameters */
    unsigned calls, nesting; /* towards the two limits */
    uint32_t block;          /* that it is called in */
};

/* defs.c */
/* Whether a def, or one that it calls, may name this tensor of the top level. */
bool def_reaches(struct elaborator *e, struct def *def, const struct tensor *tensor);

/* def_calls.c */
/* Refuses a write to an `in` parameter of any def that is being called. */
bool require_no_in_parameter(struct elaborator *e, const struct view *view,
                             const struct location *location);
/* The index of the innermost call's parameter that the symbol stands for, or NONE. */
uint32_t parameter_of(const struct elaborator *e, const struct symbol *symbol);
/* Declares a kernel's types, and those of its parameters that it has been given so far. */
void bind_given_parameters(struct elaborator *e, const struct call *call);
bool call_def(struct elaborator *e, const struct signature *signature,
              const struct expression *call, struct target *targets, size_t target_count);

/* def_results.c. `i` is the index of one of the def's `out` parameters. */
/* Before the body: gives it a view, unless its type or shape is left to the body. */
bool choose_def_result_view(struct elaborator *e, struct call *call, uint32_t i);
/* After it: checks what the body made of `symbol`, with the ops from `first_op` on. */
bool collect_def_result(struct elaborator *e, struct call *call, uint32_t i,
                        const struct symbol *symbol, size_t first_op);
/* Back in the caller's scope: hands it to its target, if it is not there yet. */
bool deliver_def_result(struct elaborator *e, struct call *call, uint32_t i);

#endif
