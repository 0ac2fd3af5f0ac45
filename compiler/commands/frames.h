/* Memory for --frames: each input, inout and output, once for every frame. */
#ifndef GKC_FRAMES_H
#define GKC_FRAMES_H

#include "compiler/base/diagnostics.h"
#include "runtime/instance/instance.h"

struct batch {
    uint64_t count;
    struct frame_store {
        char *memory; /* NULL for a tensor that all frames share */
        gkrt_pinned pinned;
        struct gk_memory pageable;
    } * stores; /* by tensor */
};

/* It must be closed even if this fails. */
bool open_frames(gkrt_instance *instance, struct batch *frames, struct diagnostics *d);
void close_frames(const gkrt_plan *plan, struct batch *frames);
gkrt_status run_frames(gkrt_instance *instance, const char *entry, const struct batch *frames);

#endif
