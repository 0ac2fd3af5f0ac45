/* When each op of one real run began and ended. */
#ifndef GKC_PROFILE_TRACE_H
#define GKC_PROFILE_TRACE_H

#include "compiler/emit/report.h"

/* On CUDA, the instance must replay on streams or in stages. */
bool trace_run(gkrt_instance *instance, const char *entry, struct diagnostics *d, span_list *spans);

#endif
