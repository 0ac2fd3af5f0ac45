/* Generates kernels for the ops of array expressions: C or CUDA source, in a library that is then
 * built like any other. */
#ifndef GKC_GENERATE_H
#define GKC_GENERATE_H

#include "compiler/base/files.h"
#include "compiler/schedule/machine.h"

/* What all targets have generated. Zero it to start. */
struct generated {
    struct library *libraries[CODE_KINDS];
    VECTOR(struct generated_kernel *) kernels;
    struct generated_kernel *by_text;
};

/* Rewrites the module's blocks and their accesses. On the host, a large op becomes up to `streams`
 * ops. */
void generate_kernels(struct module *module, const struct machine *machine, uint32_t streams,
                      struct generated *generated);
/* Writes the libraries' sources into the folder, and makes those their files. */
bool write_generated(struct module *module, struct generated *generated, const char *folder,
                     struct diagnostics *d);
/* The same for a user's folder, which it makes if need be. It replaces only files that gkc wrote.
 */
bool keep_generated(struct module *module, struct generated *generated, const char *folder,
                    struct diagnostics *d);
void generated_free(struct generated *generated);

#endif
