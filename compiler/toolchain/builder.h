/* The state of building one library at a time, which the files behind code.h share. A library's
 * files become artifacts, each with a list of its functions. Declarations are then bound among
 * those, and the artifacts that they need become the plan's images. Every list is in a pool. */
#ifndef GKC_BUILDER_H
#define GKC_BUILDER_H

#include "compiler/ptx/prepare.h"
#include "compiler/toolchain/cache.h"
#include "compiler/toolchain/catalogue.h"

/* A shared object, cubin, fatbin or PTX module that the current library has or was built into. */
struct artifact {
    struct image image;
    const char *file; /* for messages */
    function_list functions;
    variable_list variables;
    struct preparation prepared;
    const struct ptx_module *ptx; /* that it is, or was made from, without the copies; or NULL */
    instance_list instances;
    bool is_assembled;           /* gkc made it from PTX */
    bool has_lost_types;         /* gkc built it with debug information, and yet it has none */
    bool has_unlisted_functions; /* a fatbin with members that gkc cannot unpack */
    uint32_t number;             /* among the plan's images, or NONE */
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
    wanted_list wanted;
    instance_list instances;         /* of the current file */
    bool has_functions;              /* the graph calls some */
    architecture_list architectures; /* of the options, or of the library's flags */
    bool links_device_code;
    string_list included; /* the files that its .cu files include */
    VECTOR(struct artifact) artifacts;
    struct pool ptx_pool; /* for parsed PTX, which is large; it is freed with the artifacts */
    bool only_lists;      /* for the catalogue, which needs every PTX and no cubin */
    unsigned details;     /* that the catalogue wants */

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

/* The last link of a library's host code. Its objects wait in memory, since a workspace that stayed
 * open during scheduling would put off an interrupt until the end. */
struct host_link {
    bool is_cxx;
    VECTOR(struct bytes) objects;
    string_list flags; /* those that follow the objects */
};

/* builder.c */
struct builder new_builder(const struct ir_context *context, const struct code_options *options,
                           struct diagnostics *d, struct code *code);
/* Returns whether that adds anything. The list gets copies of the strings. */
bool want_kernel(struct pool *pool, wanted_list *list, struct wanted wanted);
void drop_artifacts(struct builder *b);
/* The pointer to a new artifact lasts until the next is added. */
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

/* For generated code alone, if NVRTC's toolkit has ptxas. `architecture` is as in "90a". */
struct job *ptxas_job(struct builder *b, const char *architecture, const char *ptx);

/* generated.c. Builds and binds the generated kernels of every kind. */
bool build_generated(struct builder *b);

/* These add the current library's artifacts. */
bool build_host_library(struct builder *b); /* for CUDA, the host code on its `cuda` line */
bool build_cuda_library(struct builder *b);
bool is_gpu_image(const char *path);
/* Checks the library's CUDA flags and the kinds of its files. */
bool check_cuda_library(struct builder *b);
/* A .cuh file is compiled by itself only if no .cu file of the library includes it. */
bool is_compiled_by_nvcc(const struct builder *b, const struct library_file *file);
bool require_nvcc(struct builder *b, const struct library_file *file);
/* These two return the name of an object file in the workspace, or NULL after an error. The first
 * has a .cu file's host code and its kernels, and the second links the device code of those. */
const char *compile_cuda_object(struct builder *b, const struct library_file *file);
const char *link_cuda_objects(struct builder *b, const struct library_file *file,
                              const string_list *objects);
/* Clears `*takes_copies` if the assembler refuses the PTX with its prepared copies. */
bool assemble_ptx(struct builder *b, const struct library_file *file, const struct ptx_module *ptx,
                  bool *takes_copies);

/* cuda_flags.c */
struct cuda_flags {
    architecture_list architectures;
    bool is_relocatable;
    string_list others;
};
struct cuda_flags read_cuda_flags(struct pool *pool, const struct library *library);
/* Checks the current library's, and sets `architectures` and `links_device_code`. */
bool take_cuda_flags(struct builder *b);

/* cuda.c. The first two report a file that is not what its name says, and then return NULL. */
struct artifact *add_binary(struct builder *b, const struct library_file *file,
                            enum gkp_image_kind kind, struct bytes bytes);
const struct ptx_module *parse_ptx_of(struct builder *b, const struct library_file *file,
                                      const char *text);
struct artifact *add_ptx(struct builder *b, const struct library_file *file,
                         const struct ptx_module *module, struct preparation prepared);
/* Records which PTX the artifact is or was assembled from, and the copies that were added to it. */
void set_ptx(struct builder *b, struct artifact *c, const struct ptx_module *module,
             struct preparation prepared);
/* The first of `wanted` that may mean this function, or NULL. */
const struct wanted *find_wanted(const struct builder *b, const struct function *function);
/* The PTX with copies of the current library's kernels, if that architecture is to have them. */
struct preparation prepare_library(struct builder *b, const struct ptx_module *module,
                                   uint32_t architecture);

/* host.c */
#define CALL_HEADER_FOLDER "gkc_include"
/* Puts gkrt_call.h and the like in that folder of the workspace. */
bool supply_headers(struct builder *b);
/* Compiles a C file of gkc's own in the workspace. The caller adds the flags for its mode. */
struct job *own_c_job(struct builder *b, const char *source, const char *product);
void keep_arithmetic_strict(struct builder *b, struct job *job);

/* passing.c */
/* Checks the parameters that have a `pass` setting, and notes how the code takes them. */
bool check_passing(struct builder *b, const struct kernel *kernel, const struct function *function,
                   const struct artifact *artifact);
/* Rebinds the kernels that tensors give values or a grid, once all have been bound. */
void add_loading_copies(const struct ir_context *context, struct code *code);

/* callers.c. A function that the application supplies has no other code. */
void bind_supplied_functions(const struct ir_context *context, const struct code_options *options,
                             struct code *code);
/* Prints the C function that calls a kernel or a function with an array of its arguments. */
void write_caller(FILE *out, const struct kernel *kernel, const struct function *function,
                  const char *name);

/* packages.c. What the current library's host code needs from elsewhere: its packages on the host,
 * and the CUDA toolkit on a GPU.  */
struct external_flags {
    string_list compile, link;
    uint32_t cuda_version; /* 13000 for CUDA 13 */
};
bool find_external_flags(struct builder *b, struct external_flags *flags);

/* binding.c. Binds the current library's kernels, or its functions, among its artifacts. */
bool bind_library(struct builder *b, bool functions);
bool bind_generated_kernel(struct builder *b, const struct kernel *kernel);
/* Lists the artifact among the plan's images, and returns its index. */
uint32_t keep_image(struct builder *b, struct artifact *artifact);

/* global_binding.c */
/* Whether some tensor is a variable of the current library's code. */
bool has_globals(const struct builder *b);
/* Whether those are in the shared object that has its functions. */
bool shares_globals(const struct builder *b);
void bind_globals(struct builder *b);
/* Binds the kernels that use those to that shared object instead. */
void bind_kernels_with_functions(struct builder *b);

#endif
