/* The state of building one library at a time, which the files behind code.h share. A library's
 * files become artifacts, each with a list of its functions. Declarations are then bound among
 * those, and the artifacts that they need become the plan's images. Every list is in a pool. */
#ifndef GKC_BUILDER_H
#define GKC_BUILDER_H

#include "compiler/ptx/prepare.h"
#include "compiler/toolchain/cache.h"
#include "compiler/toolchain/code.h"

/* A shared object, cubin, fatbin or PTX module that the current library has or was built into. */
struct artifact {
    struct image image;
    const char *file; /* for messages */
    function_list functions;
    struct preparation prepared;
    const struct ptx_module *ptx; /* that it is, or was made from, without the copies; or NULL */
    const char **instances;       /* as in the builder, for the file that it is from */
    bool is_assembled;            /* gkc made it from PTX */
    bool has_lost_types;          /* gkc built it with debug information, and yet it has none */
    bool has_unlisted_functions;  /* a fatbin with members that gkc cannot unpack */
    uint32_t number;              /* among the plan's images, or NONE */
};

struct builder {
    const struct ir_context *context;
    const struct code_options *options;
    struct diagnostics *diagnostics;
    struct code *code;
    struct pool *pool;
    struct workspace workspace; /* new for each library, so that its files' names never shift */
    const struct library *library;
    enum code_kind kind; /* the back end that it is being built for */
    /* Those being built, sorted by symbol so that the graph's order does not reach the code. */
    VECTOR(const struct kernel *) kernels;
    VECTOR(struct artifact) artifacts;
    struct pool ptx_pool;   /* for parsed PTX, which is large; it is freed with the artifacts */
    const char **instances; /* by kernel: its template instance's symbol in the current file */
    bool reads_all; /* the types of every function are wanted, and not only of declared ones */

    const char *nvcc;                /* NULL if there is none */
    const char *known_architectures; /* as nvcc lists them; NULL until asked */
    const char *toolkit;             /* what nvcc's dry run prints; NULL until asked */
};

/* Whether the kernel is in the current library, and some target needs this kind of its code. */
static inline bool is_being_built(const struct builder *b, const struct kernel *kernel)
{
    const bool *wanted = b->options->wanted;
    /* Generated code has nothing to tell the scheduler that its declaration does not. */
    if (b->library->is_generated &&
        (b->library->files[b->kind].count == 0 || b->options->cuda_facts_only))
        return false;
    return kernel->library == b->library && ((b->kind == HOST_CODE && wanted[HOST_CODE]) ||
                                             (wanted[CUDA_CODE] && kernel->runs_as[b->kind]));
}

/* Generated code and the standard library, whose arithmetic the user's flags must not change. */
static inline bool is_own_code(const struct library *library)
{
    return library->is_generated || has_prefix(library->location->source->label, "std/");
}

/* The C function, such as f_f32, that would be chosen over a template's instance; or NULL. */
static inline const char *preferred_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? NULL : kernel->c_name;
}

/* The last link of a library's host code. Its objects wait in memory, since a workspace that stayed
 * open during scheduling would put off an interrupt until the end. */
struct host_link {
    bool is_cxx;
    VECTOR(struct bytes) objects;
    string_list flags; /* those that follow the objects */
};

/* builder.c. The pointer to a new artifact lasts until the next is added. */
struct artifact *new_artifact(struct builder *b, const struct library_file *file,
                              enum gkp_image_kind kind, struct bytes bytes);
/* Adds `-o`. The path is as the job sees it. */
void set_product(struct builder *b, struct job *job, const char *product, enum tracking tracking);
/* Passes a compiler's messages on, and reports its failure. Returns whether it succeeded. */
bool report_job(struct builder *b, const struct job *job, const struct location *location,
                const char *what);
bool read_product(struct builder *b, const struct job *job, struct bytes *bytes);
bool require_readable(struct builder *b, const struct library_file *file);

/* The job whose product is the image; NULL after an error. */
struct job *final_link_job(struct builder *b, const struct host_link *link);
struct job *assembly_job(struct builder *b, const struct image_source *source);
struct job *callers_job(struct builder *b, uint32_t image);

/* These add the current library's artifacts. */
bool build_host_library(struct builder *b); /* for CUDA, the host code on its `cuda` line */
bool build_cuda_library(struct builder *b);
bool is_host_file(const char *path);
bool is_gpu_image(const char *path);
/* Checks the library's CUDA flags and the kinds of its files. */
bool check_cuda_library(struct builder *b);
bool require_nvcc(struct builder *b, const struct library_file *file);
/* nvcc.c: a .cu or a .ptx file, for each architecture. */
bool compile_cuda_source(struct builder *b, const struct library_file *file);
/* A .cu file's host code and its kernels, as an object file with that name in the workspace. */
bool compile_cuda_object(struct builder *b, const struct library_file *file, const char *object);
/* Clears `*takes_copies` if the assembler refuses the PTX with its prepared copies. */
bool assemble_ptx(struct builder *b, const struct library_file *file, const struct ptx_module *ptx,
                  bool *takes_copies);

/* cuda.c. The first two report a file that is not what its name says, and then return NULL. */
struct artifact *add_binary(struct builder *b, const struct library_file *file,
                            enum gkp_image_kind kind, struct bytes bytes);
const struct ptx_module *parse_ptx_of(struct builder *b, const struct library_file *file,
                                      const char *text);
struct artifact *add_ptx(struct builder *b, const struct library_file *file,
                         const struct ptx_module *module);
/* Records which PTX the artifact is or was assembled from, and the copies that were added to it. */
void set_ptx(struct artifact *c, const struct ptx_module *module, struct preparation prepared);
/* Whether some declaration in the current library may mean this function. */
bool is_declared(const struct builder *b, const struct function *function);
/* The PTX with copies of the current library's kernels, if that architecture is to have them. */
struct preparation prepare_library(struct builder *b, const struct ptx_module *module,
                                   uint32_t architecture);

/* host.c */
#define CALL_HEADER_FOLDER "gkc_include"
/* Puts gkrt_call.h and the like in that folder of the workspace. */
bool supply_headers(struct builder *b);
/* Compiles a C file of gkc's own in the workspace. The caller adds the flags for its mode. */
struct job *own_c_job(struct builder *b, const char *source, const char *product);

/* packages.c. What the current library's host code needs from elsewhere: its packages on the host,
 * and the CUDA toolkit on a GPU.  */
struct external_flags {
    string_list compile, link;
    uint32_t cuda_version; /* 13000 for CUDA 13 */
};
bool find_external_flags(struct builder *b, struct external_flags *flags);

/* binding.c. Binds the current library's kernels, or its functions, among its artifacts. */
bool bind_library(struct builder *b, bool functions);

#endif
