/* What the parts of the nvcc driver share. */
#ifndef GKC_NVCC_H
#define GKC_NVCC_H

#include "compiler/toolchain/builder.h"

/* One architecture's PTX and cubin. */
struct arch_build {
    struct architecture architecture;
    const char *name; /* 90a */
    const struct ptx_module *ptx;
    struct preparation prepared;
    bool is_named_as_ptx; /* as in compute_90, perhaps beside sm_90 */
    bool has_failed;
    struct job *job;          /* its last, or NULL */
    const char *ptx_messages; /* from the job before that, or NULL */
};

/* One .cu or .ptx file while it is built, or all those that were linked. */
struct unit {
    struct builder *builder;
    const struct library_file *file;
    const char *wrapper;        /* the source that nvcc is given, which includes the file */
    const char *addition;       /* what follows that in the build whose code is kept */
    string_list links, folders; /* the first is the file's own folder */
    VECTOR(struct arch_build) builds;
    instance_list instances;
    bool refused_copies;
};

typedef VECTOR(struct unit) unit_list;

/* nvcc.c */
/* Chooses its architectures, from `least` on. */
bool plan_builds(struct unit *u, uint32_t least);
/* The same for another compiler, given its architectures as nvcc would list them. */
void choose_builds(struct unit *u, const char *known, uint32_t least);
void add_build(struct unit *u, struct architecture architecture);
/* Whether the plan gets this build's PTX. */
bool keeps_ptx(const struct unit *u, const struct arch_build *build);
/* `architecture` is as in "90a", or NULL. The product is a new file with that suffix. */
struct job *nvcc_job(struct unit *u, const char *mode, const char *architecture, const char *input,
                     const char *suffix);
/* Runs the new job of each build that has one. */
bool run_builds(struct unit *u);
/* Shows what nvcc said of the builds, and returns whether enough of them succeeded. */
bool relay_builds(struct unit *u);
/* Gives each build of a .cu file its PTX. */
bool compile_to_ptx(struct unit *u);
enum reading { AS_PTX, AS_DEBUG_CUBIN, AS_PREPROCESSED };
/* Compiles the wrapper with `addition` for the newest architecture that has not failed, to a file
 * that gkc only reads. `*product` is empty if nvcc refuses it. NULL after any other error. */
const struct job *compile_to_read(struct unit *u, const char *addition, enum reading reading,
                                  struct bytes *product);
/* The kernels of the wrapper with `addition`; false if that does not compile. */
bool try_to_compile(struct unit *u, const char *addition, function_list *found);

/* nvcc_cubins.c. Assembles the builds' PTX, and adds the artifacts. */
bool add_builds(struct unit *u);
/* Adds the product of the build's job. */
bool add_cubin(struct unit *u, const struct arch_build *build);

/* nvcc_link.c */
/* Whether some unit uses device code that it does not define. */
bool need_linking(const unit_list *units);
/* Makes one unit of them and of the library's .ptx files. */
bool link_units(struct builder *b, const unit_list *units, struct unit *linked);

/* nvcc_wrapper.c */
bool make_wrapper(struct unit *u);
/* The name of a file with the wrapper and then `addition`; NULL after an error. */
const char *write_wrapper(struct unit *u, const char *addition);
/* An addition that instantiates the templates that are wanted of the library, for the GPU or for
 * the host. */
const char *instantiations(struct unit *u, bool on_host);
/* Takes out of nvcc's PTX what came from the wrapper, and notes the symbols of the instances. */
void remove_wrapper_traces(struct unit *u, char *ptx);
/* A message of nvcc's, with the user's folders in place of the links. */
const char *restore_folders(const struct unit *u, const char *text);

/* nvcc_types.c. Completes the signatures and the variables that come from the unit, in the
 * artifacts from `first` on. */
bool recover_types(struct unit *u, size_t first);

#endif
