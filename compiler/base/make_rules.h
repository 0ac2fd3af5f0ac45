/* Rules that list a target's prerequisites, as Make and Ninja read them and compilers write them.
 */
#ifndef GKC_MAKE_RULES_H
#define GKC_MAKE_RULES_H

#include "compiler/base/files.h"

/* Of the first rule. A linker puts each on a line of its own, and may not escape it. */
void read_prerequisites(struct pool *pool, const char *text, bool is_by_line, string_list *paths);
/* Each prerequisite gets an empty rule too, so that deleting it does not stop Make. The first is
 * the main file: if its path is relative, so are those of the files near it, and otherwise none. */
bool write_rule(struct diagnostics *d, const char *path, const char *target,
                const string_list *prerequisites);

#endif
