/* NVRTC, the CUDA toolkit's compiler as a library. It is opened on demand, so gkc needs it neither
 * to be built nor to start. */
#ifndef GKC_NVRTC_H
#define GKC_NVRTC_H

#include "compiler/toolchain/jobs.h"

struct nvrtc {
    const char *path;
    const char *ptxas;         /* of the same toolkit, or NULL */
    const char *architectures; /* as nvcc lists them */
    int version;               /* 1204 for 12.4 */
};

/* $NVRTC; else the library of nvcc's toolkit, of $CUDA_HOME or of the system; else NULL. */
const struct nvrtc *find_nvrtc(void);
/* Compiles a file of the workspace to PTX. The caller adds NVRTC's options, and then the product.
 */
struct job *nvrtc_job(struct workspace *w, const struct nvrtc *nvrtc, const char *source);

#endif
