/* Writes tensors in the format that a file's name asks for. */
#ifndef GKC_TENSOR_WRITER_H
#define GKC_TENSOR_WRITER_H

#include "compiler/tensors/tensor_file.h"

struct tensor_data {
    struct tensor_form form;
    const void *elements;
};

/* These refuse a name that promises a format that gkc does not write, and a tensor that the format
 * cannot hold. */
bool can_write_format(struct diagnostics *d, const char *path);
bool can_write_tensor(struct diagnostics *d, const char *path, const struct tensor_form *form);
/* Only a format with keys takes more than one. */
bool write_tensor_file(struct diagnostics *d, const char *path, const struct tensor_data *tensors,
                       size_t count);

#endif
