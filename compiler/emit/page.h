/* One HTML file that shows a schedule. Its script draws from the JSON report, which is inside it.
 */
#ifndef GKC_PAGE_H
#define GKC_PAGE_H

#include <jansson.h>

#include "compiler/emit/report.h"

/* What `gkc profile --json` wrote for this very schedule. NULL after an error, which is reported.
 */
json_t *read_profile_for(const struct report *r, const char *path, struct diagnostics *d);
/* `folders` are where the graph's files may be. `profile` may be NULL. */
void print_page(const struct report *r, const char *title, const string_list *folders,
                json_t *profile, FILE *out);

/* The build makes these from the page_* files. */
extern const char page_markup[], page_style[], page_script[];

#endif
