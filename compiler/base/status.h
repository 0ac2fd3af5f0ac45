/* The runtime's failures, as gkc's errors. */
#ifndef GKC_STATUS_H
#define GKC_STATUS_H

#include "compiler/base/diagnostics.h"
#include "runtime/gkrt.h"

/* Always false. */
static inline bool report_runtime_error(struct diagnostics *d)
{
    return FAIL(d, NULL, "%s", gkrt_last_error());
}

static inline bool succeeded(gkrt_status status, struct diagnostics *d)
{
    return status == GKRT_OK || report_runtime_error(d);
}

#endif
