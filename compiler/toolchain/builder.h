/* What the host's and CUDA's builds share. */
#ifndef GKC_BUILDER_H
#define GKC_BUILDER_H

#include "compiler/ptx/prepare.h"
#include "compiler/toolchain/cache.h"
#include "compiler/toolchain/code.h"
#include "compiler/toolchain/flags.h"
#include "compiler/toolchain/tools.h"

/* An image of the library being built, before it is known whether any kernel needs it. */
struct candidate {
    struct image image;
    const char *file; /* for messages */
    function_list functions;
    struct preparation prepared;
    const char *ptx;        /* that it is, or was made from; or NULL */
    const char **instances; /* the builder's, for the file that it is from */
    bool is_assembled;      /* gkc made it from PTX */
    bool has_lost_types;    /* gkc built it with debug information, and yet it has none */
    bool opaque;            /* it may hold functions that are not listed */
    uint32_t number;        /* among the plan's images, or NONE */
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
    VECTOR(const struct kernel *)
    kernels; /* those being built, by symbol and not in the graph's order */
    VECTOR(struct candidate) candidates;
    const char **instances; /* by kernel: its template's instance in the file at hand */
    bool reads_all; /* the types of every function are wanted, and not only of declared ones */

    const char *nvcc;
    const char *known_architectures;               /* as nvcc lists them; NULL until asked */
    string_list toolkit_flags, toolkit_link_flags; /* for host code that uses CUDA */
    uint32_t toolkit_version;                      /* 13000 for CUDA 13.0 */
    string_list package_flags, package_link_flags; /* of the library at hand */
};

/* Whether it is of the library at hand, and some target needs this kind of its code. */
static inline bool is_being_built(const struct builder *b, const struct kernel *kernel)
{
    const bool *wanted = b->options->wanted;
    if (b->library->is_generated && b->library->files[b->kind].count == 0)
        return false;
    return kernel->library == b->library && ((b->kind == HOST_CODE && wanted[HOST_CODE]) ||
                                             (wanted[CUDA_CODE] && kernel->runs_as[b->kind]));
}

/* Generated code and the standard library, whose results are gkc's to answer for. */
static inline bool is_own_code(const struct library *library)
{
    return library->is_generated || has_prefix(library->location->source->label, "std/");
}

/* The C function that goes before a template's instance, or NULL. */
static inline const char *preferred_symbol(const struct kernel *kernel, enum code_kind kind)
{
    return kernel->symbols[kind] ? NULL : kernel->c_name;
}

/* The last link of a library's host code. Its objects wait in memory, since a workspace that stayed
 * open during scheduling would put off an interrupt until the end. */
struct host_link {
    bool is_cxx;
    struct bytes *objects;
    size_t object_count;
    string_list flags; /* those that follow the objects; in the pool */
};

/* These start the job that makes an image from its source. The job's product is the image. */
bool start_host_link(struct builder *b, const struct image *image, struct job *job);
bool start_assembly(struct builder *b, const struct image *image, struct job *job);
bool start_callers(struct builder *b, uint32_t image, struct job *job);

/* These add the current library's candidates. */
bool build_host_library(struct builder *b); /* for CUDA, the host code on its `cuda` line */
bool build_cuda_library(struct builder *b);
bool is_host_file(const char *path);
bool is_gpu_image(const char *path);
/* Finds nvcc, if there is one, and checks the library's CUDA flags and the kinds of its files. */
bool prepare_for_nvcc(struct builder *b);
bool require_nvcc(struct builder *b, const struct library_file *file);
/* nvcc.c: a .cu or a .ptx file, for each architecture. */
bool compile_cuda_source(struct builder *b, const struct library_file *file);
/* A .cu file's host code and its kernels, as an object file with that name in the workspace. */
bool compile_cuda_object(struct builder *b, const struct library_file *file, const char *object);
/* Clears `*takes_copies` if the assembler refuses the PTX with its prepared copies. */
bool assemble_ptx(struct builder *b, const struct library_file *file, struct bytes ptx,
                  bool *takes_copies);
/* tidy_ptx.c. Edits nvcc's output in place, and notes the symbols of templates' instances. */
void tidy_ptx(struct builder *b, char *ptx);
/* The part of that which changes symbols. */
void blank_path_hashes(char *ptx);
/* Adds one candidate, or reports that the bytes are not what their file's name says. */
bool add_cuda_candidate(struct builder *b, const struct library_file *file,
                        enum gkp_image_kind kind, struct bytes bytes);
/* Whether a kernel of the current library may name it. */
bool is_called(const struct builder *b, const struct function *function);
/* The PTX with copies of the current library's kernels, if that architecture is to have them. */
struct preparation prepare_library(struct builder *b, struct bytes ptx, uint32_t architecture);
/* For PTX, the prepared text takes the place of the candidate's. */
void give_copies(struct candidate *candidate, struct preparation prepared);

/* calls.c */
#define CALL_HEADER_FOLDER "gkc_include"
#define STRICT_HEADER "gkc_strict.h" /* refuses a compiler whose arithmetic is not IEEE 754's */
/* Puts gkrt_call.h and the like in that folder of the workspace. */
bool supply_call_header(struct builder *b);

/* toolkit.c */
/* Asks nvcc, if there is one, where its headers and libraries are. */
bool find_toolkit(struct builder *b);
/* Has the dynamic loader look where the linker is told to, which it often would not. */
void add_search_paths(struct builder *b, string_list *link_flags);

/* packages.c */
bool find_packages(struct builder *b);
/* Those of the current library. */
bool bind_functions(struct builder *b);

/* binding.c */
struct match {
    struct candidate *candidate;
    const struct function *function;
};
typedef VECTOR(struct match) match_list;

/* The closest to `symbol`, in each candidate that has it. An ambiguity is reported, and clears
 * `*sound`. The caller frees the items. */
match_list find_matches(struct builder *b, const struct kernel *kernel, const char *symbol,
                        bool *ok);
bool check_match(struct builder *b, const struct kernel *kernel, struct match match);
bool bind_kernels(struct builder *b);
/* Gives the candidate a place among the plan's images, and returns it. */
uint32_t keep_image(struct builder *b, struct candidate *candidate);
bool report_missing_symbol(struct builder *b, const struct kernel *kernel, const char *symbol);

/* Adds `-o`. The path is as the job sees it. */
void name_product(struct builder *b, struct job *job, const char *product, enum tracking tracking);
/* Passes a compiler's messages on, and reports its failure. Returns whether it succeeded. */
bool relay_job(struct builder *b, const struct job *job, const struct location *location,
               const char *what);
bool require_readable(struct builder *b, const struct library_file *file);

#endif
