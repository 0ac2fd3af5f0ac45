/* Memory for --frames: each input, inout and output, once for every frame. */
#ifndef GKC_RUN_BATCH_H
#define GKC_RUN_BATCH_H

#include "compiler/base/diagnostics.h"
#include "runtime/instance/instance.h"

struct batch {
    uint64_t count;
    struct batch_store {
        char *memory; /* NULL for a tensor that all frames share */
        gkrt_pinned pinned;
        struct gk_memory pageable;
    } * stores; /* by tensor */
};

/* It must be closed even if this fails. */
bool open_batch(gkrt_instance *instance, struct batch *batch, struct diagnostics *d);
void close_batch(const gkrt_plan *plan, struct batch *batch);
gkrt_status run_batch(gkrt_instance *instance, const char *entry, const struct batch *batch);

#endif
