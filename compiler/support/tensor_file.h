/* Tensors in files: NumPy's .npy, or raw little-endian bytes under any other name. */
#ifndef GKC_TENSOR_FILE_H
#define GKC_TENSOR_FILE_H

#include "compiler/support/files.h"
#include "compiler/support/text.h"

struct tensor_form {
    const char *name;
    gkrt_type type;
    struct shape shape;
};

/* Returns the elements in row-major order; or NULL, having said how the file differs. */
const void *read_tensor_file(struct pool *pool, struct diagnostics *d, const struct place *place,
                             const char *path, const struct tensor_form *form);
bool write_tensor_file(struct diagnostics *d, const char *path, const struct tensor_form *form,
                       const void *elements);

#endif
