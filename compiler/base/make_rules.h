/* Dependency files: the rules that compilers write, and that Make and Ninja read. */
#ifndef GKC_MAKE_RULES_H
#define GKC_MAKE_RULES_H

#include "compiler/base/files.h"

/* Reads the first rule's prerequisites. `is_by_line` is for a linker's file, which has one on each
 * line and may not escape it. */
void read_prerequisites(struct pool *pool, const char *text, bool is_by_line, string_list *paths);
/* Each prerequisite gets an empty rule too, so that deleting it does not stop Make. The first is
 * the main file. If its path is relative, so are those of the files near it; otherwise all are
 * absolute. */
bool write_rule(struct diagnostics *d, const char *path, const char *target,
                const string_list *prerequisites);

#endif
