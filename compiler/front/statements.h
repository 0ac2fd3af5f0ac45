/* Elaborates each kind of statement. */
#ifndef GKC_STATEMENTS_H
#define GKC_STATEMENTS_H

#include "compiler/front/elaborator.h"

/* statements.c */
bool elaborate_list(struct elaborator *e, struct statement_list list);
/* For the statements of the current block, which has just been begun. They get a scope. */
bool elaborate_block(struct elaborator *e, struct statement_list list);
/* The `by` of a loop, which is 1 if there is none. */
bool evaluate_step(struct elaborator *e, const struct statement *loop, int64_t *step);
/* Marks the names that a failed statement would have defined, so that they cause no more errors. */
void abandon_statement(struct elaborator *e, const struct statement *s);

/* elaborate.c. A statement that does work outside any `entry` makes the top level an entry. */
void note_top_level_work(struct elaborator *e, const struct location *location);

/* imports.c */
bool elaborate_file(struct elaborator *e, const char *path, struct statement_list statements);
/* Takes a name such as "std/blas.gk" to mean the installed file. */
bool import_standard_file(struct elaborator *e, const struct location *location, const char *name);
bool elaborate_import(struct elaborator *e, const struct statement *s);

/* control.c, loops.c, breaks.c, assignments.c, opaque_ops.c */
/* Leaves the condition's count as a value, since it may be known at compile time. */
bool evaluate_run_condition(struct elaborator *e, const struct expression *x, struct condition *c,
                            struct value *count);
bool elaborate_if(struct elaborator *e, const struct statement *s);
bool elaborate_check(struct elaborator *e, const struct statement *s);
bool elaborate_swap(struct elaborator *e, const struct statement *s);
bool elaborate_repeat(struct elaborator *e, const struct statement *s);
bool elaborate_while(struct elaborator *e, const struct statement *s);
bool elaborate_break(struct elaborator *e, const struct statement *s);
bool elaborate_assignment(struct elaborator *e, const struct statement *s);
bool elaborate_op(struct elaborator *e, const struct statement *s);

/* methods.c. Turns NumPy's other spellings in the statement's own expressions into calls. */
bool resolve_methods(struct elaborator *e, const struct statement *s);

/* places.c */
bool evaluate_place(struct elaborator *e, const struct place_syntax *syntax, uint8_t *place);
bool elaborate_on(struct elaborator *e, const struct statement *s);

/* declarations.c, libraries.c, signatures.c, defs.c */
bool declare_name(struct elaborator *e, const struct statement *s);
bool declare_tensor(struct elaborator *e, const struct statement *s);
bool declare_token(struct elaborator *e, const struct statement *s);
bool declare_library(struct elaborator *e, const struct statement *s);
struct library *find_library(struct elaborator *e, const struct word *word);
/* For a library whose code is needed there, and does not build. */
bool report_unreadable(struct elaborator *e, const struct listing *listing,
                       const struct location *use);
bool declare_kernel(struct elaborator *e, const struct statement *s);
bool declare_def(struct elaborator *e, const struct statement *s);

/* defines.c */
bool read_defines(struct elaborator *e);
/* Replaces a param's own value with the last -D of its name, which must be of the same kind. */
void apply_setting(struct elaborator *e, const struct name *name, gkrt_type type,
                   const struct interval *bounds, struct gk_number *planned);
bool apply_define(struct elaborator *e, const struct name *name, struct value *value);
bool check_defines_used(struct elaborator *e);

/* origins.c */
/* Whether a constant's value is file(...), a conversion of that, external(...) or `supplied`. */
bool names_origin(struct elaborator *e, const struct expression *x);
/* Gives the buffer its origin, and completes the form if its shape is `[...]`. */
bool evaluate_origin(struct elaborator *e, const struct statement *s, struct tensor_form *form,
                     struct buffer *buffer);
/* Adds a constant of a loop or a def, unless an equal one from the same file is there already. */
uint32_t add_shared_constant(struct elaborator *e, struct buffer buffer, const struct shape *shape);

#endif
