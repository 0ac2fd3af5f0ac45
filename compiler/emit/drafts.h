/* First drafts of declarations, from a library's real code. */
#ifndef GKC_DRAFTS_H
#define GKC_DRAFTS_H

#include "compiler/toolchain/catalogue.h"

/* Prints one for each function, and lists the variables. The listing needs all its details. */
void print_drafts(const struct listing *listing, FILE *out);
/* What stands between the quotes of a string with that text. */
const char *as_graph_string(struct pool *pool, const char *text);

#endif
