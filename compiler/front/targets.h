/* What stands left of '='. */
#ifndef GKC_TARGETS_H
#define GKC_TARGETS_H

#include "compiler/front/scope.h"

/* A name that was never declared takes the type and shape of each new value. Inside a run-time loop
 * or branch, one from outside cannot: it is pinned. */
struct target {
    const struct expression *syntax; /* NULL for the result of a call within a call */
    bool exists;                     /* `view` is valid */
    bool flexible;                   /* it takes whatever type and shape it is given */
    bool pins_type, pins_shape;      /* it would, were it not pinned */
    const char *pinned_name;         /* its own name, or the caller's for a def's result */
    bool is_written;
    struct tensor *replaced; /* set if the name gets a new value, as opposed to its elements */
    struct view view;
};

/* targets.c */
bool evaluate_target(struct elaborator *e, const struct expression *x, struct target *target);
bool require_writable(struct elaborator *e, const struct view *view,
                      const struct location *location);
/* Refuses a value that would give the target another shape or a wider type, were it not pinned. */
bool check_pinned(struct elaborator *e, const struct target *target, gkrt_type type,
                  const struct shape *shape, const struct location *location);
/* Readies a target for a value, giving a temporary a new buffer if it is `wholly_written`. */
bool prepare_target(struct elaborator *e, struct target *target, gkrt_type type,
                    const struct shape *shape, bool wholly_written);
/* Marks the targets of a failed assignment, so that they cause no further errors. */
void abandon_targets(struct elaborator *e, struct expression_list targets);
/* Adds a note on how to replace a named number with something that can change. */
void note_changing_number(struct elaborator *e, const struct symbol *symbol);

/* assignments.c. Gives the value the type and the shape of `to`, as storing it would. */
struct array;
bool fit_to_target(struct elaborator *e, struct array *value, const struct array *to);

/* sharing.c. The first is called for each target, and the second once for the statement. */
bool begin_assignment(struct elaborator *e, const struct statement *s, struct target *target);
void end_assignment(struct elaborator *e, const struct statement *s, struct target *targets,
                    bool is_done);

#endif
