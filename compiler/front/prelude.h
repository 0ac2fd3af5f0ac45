/* The prelude: the files of the standard library that need no import.
 *
 * Such a file is read when a graph first calls one of its names without having defined that name,
 * or when the compiler asks for one. Its names are private (see `struct name`), so nothing that the
 * graph declares can collide with them or change what they mean. If the graph imports the same
 * file, before or after, the two share its libraries.
 *
 * To add a file:
 * 1. Put it in stdlib/std, and list it in stdlib/local.mk.
 * 2. Give it a row in the table in prelude.c, with the names that any graph may call. Those must
 *    not be built-in functions, which they would hide.
 *
 * All these files share one set of private names, so no two may declare the same one. A file may
 * call any name in the table, and imports a neighbour to use the rest of it. Do not add names to
 * a file that has been released: a graph that imports it may have those names too. */
#ifndef GKC_PRELUDE_H
#define GKC_PRELUDE_H

#include "compiler/front/targets.h"

void open_prelude(struct elaborator *e);
/* Whether a call of this name, which no kernel or def has, goes to the prelude. Reads no file. */
bool is_in_prelude(struct elaborator *e, const struct name *name);
/* The kernel or def for such a name, or NULL after an error. */
const struct signature *find_in_prelude(struct elaborator *e, const struct word *word);
/* Whether it is private, or is one of the table's in a file that the graph imports. */
bool belongs_to_prelude(struct elaborator *e, const struct signature *signature);
/* Reads a file, such as "std/blas.gk", unless it has been read. */
bool load_prelude_file(struct elaborator *e, const char *file, const struct location *use);

/* These are for the compiler's own calls, and reach any name that a file declares, whether or not
 * it is in the table. */

/* Makes a call, for `call_kernel` or `evaluate_array`; or returns NULL after an error. The
 * arguments are copied, may be EXPR_NAMED, and are evaluated in the caller's scope. */
const struct expression *prelude_call(struct elaborator *e, const char *file, const char *name,
                                      const struct location *location,
                                      const struct expression *const *arguments, size_t count);
/* Calls it on tensors that have been evaluated. `result` is NULL if it has none. */
bool call_prelude_on_views(struct elaborator *e, const char *file, const char *name,
                           const struct location *location, const struct view *arguments,
                           size_t count, struct view *result);

#endif
