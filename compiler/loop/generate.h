/* Generates kernels for the ops of array expressions: C or CUDA source, in a library that is then
 * built like any other. */
#ifndef GKC_GENERATE_H
#define GKC_GENERATE_H

#include "compiler/base/files.h"
#include "compiler/schedule/machine.h"

/* What all targets have generated. Zero it to start; it is all in the context's pool. */
struct generated {
    struct library *libraries[CODE_KINDS];
    VECTOR(struct generated_kernel *) kernels;
    struct string_set keys; /* in the order of `kernels` */
};

/* Replaces each op that has a program by calls of its kernel. */
void generate_kernels(struct module *module, struct generated *generated);
/* Writes the libraries' sources for people to read. It makes the folder if need be, and replaces
 * only files that gkc wrote. */
bool write_generated(struct module *module, struct generated *generated, const char *folder,
                     struct diagnostics *d);

#endif
