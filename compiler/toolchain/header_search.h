/* What a preprocessor's search for headers depended on. */
#ifndef GKC_HEADER_SEARCH_H
#define GKC_HEADER_SEARCH_H

#include "compiler/toolchain/tools.h"

/* Appends the files that it read and the folders that it may have looked in, given its text and
 * what it printed for -v. While none of them changes, the same command gives the same text. False
 * if that cannot be promised. */
bool trace_header_search(struct workspace *w, const struct job *job, const char *text,
                         const char *messages, string_list *present, string_list *absent);

#endif
