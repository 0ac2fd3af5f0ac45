/* Reads the clauses of kernels and libraries, and the attributes of ops. */
#ifndef GKC_CLAUSES_H
#define GKC_CLAUSES_H

#include "compiler/front/elaborator.h"

struct cost_clauses {
    const struct clause *cost, *flops, *bytes, *threads, *tensor_cores;
};

/* Returns the word's index in `choices`, which end with NULL. Otherwise it returns -1, and reports
 * that the word is not `what`. */
int choose_word(struct elaborator *e, const struct word *word, const char *const *choices,
                const char *what);
/* Checks that a clause has `least` to `most` values, and stores it in the empty `slot`. */
bool take_clause(struct elaborator *e, const struct clause *clause, size_t least, size_t most,
                 const struct clause **slot);
/* Reads `KEYWORD [host | cuda] "name";` into `symbols`, by kind of code. */
bool read_code_name(struct elaborator *e, const struct clause *clause, const char **symbols);
/* Replaces the op's default estimates with what the clauses say. */
bool evaluate_costs(struct elaborator *e, const struct cost_clauses *clauses, struct op *op);

#endif
