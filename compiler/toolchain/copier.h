/* Adds the loading copies of CUDA kernels to their images, and the feeders that some depend on. */
#ifndef GKC_COPIER_H
#define GKC_COPIER_H

#include "compiler/ptx/loading.h"
#include "compiler/toolchain/code.h"

struct copier;
struct copier *open_copier(struct code *code);
/* Only now do the images change. */
void close_copier(struct copier *c);

/* The kernel must have CUDA code. */
bool can_have_fed_copy(struct copier *c, const struct kernel *kernel, const struct loading *l);
/* These two return a kernel of its own, among the context's used ones. */
const struct kernel *add_fed_copy(struct copier *c, struct ir_context *context,
                                  const struct kernel *kernel, const struct loading *l);
const struct kernel *add_feeder(struct copier *c, struct ir_context *context, const char *text,
                                const struct location *location);

#endif
