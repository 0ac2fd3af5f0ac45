/* Finds the files that a library is built from without running a compiler, so that a cost profile
 * can tell whether its kernels have changed. */
#ifndef GKC_SOURCE_SCAN_H
#define GKC_SOURCE_SCAN_H

#include "compiler/ir/module.h"

/* Its files, their headers, and the files that its flags name or link, in an order that does not
 * depend on where the project is. Those in the system's own folders are left out. */
string_list scan_library_sources(struct pool *pool, const struct library *library,
                                 enum code_kind kind);

#endif
