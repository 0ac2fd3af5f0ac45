/* gkc run --hash: text that is equal on two back ends up to the first kernel whose results differ.
 */
#ifndef GKC_RUN_HASHES_H
#define GKC_RUN_HASHES_H

#include "compiler/base/diagnostics.h"
#include "runtime/instance/instance.h"

/* Runs an entry one op at a time, and prints a hash of each argument that a kernel writes. */
bool run_hashed(gkrt_instance *instance, const char *entry, FILE *out, struct diagnostics *d);
/* Of every copy that lasts between runs. */
bool print_tensor_hashes(gkrt_instance *instance, FILE *out, struct diagnostics *d);

#endif
