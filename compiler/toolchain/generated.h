/* What the files that build generated kernels share. gkc wrote these kernels, so it reads no
 * signatures from them, and their text says all that they depend on. */
#ifndef GKC_GENERATED_H
#define GKC_GENERATED_H

#include "compiler/toolchain/nvcc.h"

/* Kernels that are compiled and cached together. In all but large graphs, it is a single kernel. */
struct batch {
    VECTOR(const struct kernel *) kernels;
    const char *text; /* of them all */
    struct job *job;  /* its last */
    struct unit unit; /* for CUDA */
};

struct generated_library {
    enum code_kind kind;
    const struct library *library; /* NULL if no kernel of this kind is wanted */
    VECTOR(struct batch) batches;
    job_list jobs; /* of its last step */
    /* For the host: */
    struct job *support, *link;
    bool has_vector_math;
};

/* Each kind is built in three steps. The first two add jobs, which end before the next step, and
 * run beside those of the other kind. The last adds the images, and binds the kernels. */
typedef bool generated_step(struct builder *b, struct generated_library *g);
generated_step compile_host_batches, link_host_batches, bind_host_batches; /* generated_host.c */
generated_step compile_cuda_batches, assemble_cuda_batches,
    bind_cuda_batches; /* generated_cuda.c */

/* generated.c */
bool report_generated_job(struct builder *b, const struct job *job);

#endif
