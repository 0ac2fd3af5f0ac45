/* What the parts of the nvcc driver share. */
#ifndef GKC_NVCC_H
#define GKC_NVCC_H

#include "compiler/toolchain/builder.h"

/* One architecture's PTX and cubin. */
struct arch_build {
    struct architecture architecture;
    const char *name; /* 90a */
    const char *ptx_file, *cubin_file;
    const struct ptx_module *ptx;
    struct preparation prepared;
    bool has_failed;
    struct job *job;          /* its last, or NULL */
    const char *ptx_messages; /* from the job before that, or NULL */
};

/* One .cu or .ptx file, while it is built. */
struct unit {
    struct builder *builder;
    const struct library_file *file;
    const char *wrapper;        /* the source that nvcc is given, which includes the file */
    string_list links, folders; /* the first is the file's own folder */
    VECTOR(struct arch_build) builds;
    bool refused_copies;
};

/* nvcc.c. Compiles for the newest architecture that has not failed, to a file that gkc only reads.
 * `*product` is empty if nvcc refuses it. NULL after any other error. */
const struct job *compile_to_read(struct unit *u, const char *source, bool is_debug_cubin,
                                  struct bytes *product);
/* The kernels of the wrapper with `addition`; false if that does not compile. */
bool try_to_compile(struct unit *u, const char *addition, function_list *found);

/* nvcc_wrapper.c */
bool make_wrapper(struct unit *u);
/* The name of a new file with the wrapper and then `addition`; NULL after an error. */
const char *write_wrapper(struct unit *u, const char *addition);
/* An addition that instantiates the templates that the library's kernels name. */
const char *instantiations(struct unit *u);
/* Takes out of nvcc's PTX what came from the wrapper, and notes the symbols of the instances. */
void remove_wrapper_traces(struct builder *b, char *ptx);
/* The part of that which changes symbols. */
void blank_path_hashes(char *text);
/* A message of nvcc's, with the user's folders in place of the links. */
const char *restore_folders(const struct unit *u, const char *text);

/* nvcc_types.c. Completes the signatures in the unit's artifacts, which start at `first`. */
bool recover_types(struct unit *u, const char *source, size_t first);

#endif
