/* The files that a finished job has read. */
#ifndef GKC_PREREQUISITES_H
#define GKC_PREREQUISITES_H

#include "compiler/toolchain/tools.h"

/* From the rule that the tool wrote, and those that tools leave out of it. Paths are as the job
 * sees them. The caller frees the items. */
string_list list_prerequisites(struct workspace *w, const struct job *job, const char *rule);
/* Appends the files that are not there, but that a linker would take in place of one it read. */
void list_absent_libraries(struct workspace *w, const struct job *job, const string_list *read,
                           const string_list *folders, string_list *absent);

#endif
