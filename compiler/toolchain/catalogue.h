/* What a graph's libraries define, for the passes that come before their code is built.
 *
 * Running a compiler takes long, and the elaborator meets the kernels that it needs one at a time.
 * So looking something up runs none: it only records a request. The driver then has all requests
 * read at once, and elaborates again. The catalogue outlasts those rounds, so it knows libraries
 * by name. */
#ifndef GKC_CATALOGUE_H
#define GKC_CATALOGUE_H

#include "compiler/toolchain/code.h"

enum listing_kind { HOST_FUNCTIONS, CUDA_KERNELS, CUDA_FUNCTIONS, LISTING_KINDS };

/* Each of these may take another run of nvcc. */
enum detail {
    OF_VARIABLE_TYPES = 1,
    OF_INITIALISERS = 2, /* tells `= 0` from no initialiser, which PTX does not */
    OF_ALL_KERNELS = 4   /* the types and names of their parameters */
};

/* A file as built for one architecture, or all the files that were linked. */
struct listed_image {
    const char *file;
    function_list functions;
    variable_list variables;
    instance_list instances;
    const char *ptx; /* or NULL */
};

struct listing {
    const char *library_name;
    enum listing_kind kind;
    VECTOR(struct listed_image) images;
    const char *failure; /* the messages of a library that does not build, or NULL */

    /* What has been asked for. */
    wanted_list wanted;
    unsigned details;
    const struct library *pending; /* NULL once all that has been read */
};

/* Set all but the last. */
struct catalogue {
    struct code *code; /* whose pool holds the listings */
    const struct code_options *options;
    bool is_targeted[CODE_KINDS]; /* the plan may have such a target */
    bool has_nvcc;                /* or needs it whether it is there or not */
    VECTOR(struct listing *) listings;
};

/* Whether that kind of a library's code tells what its calls do. One that no target needs does not,
 * unless the library has no other. */
bool speaks_for_library(const struct catalogue *c, const struct library *library,
                        enum code_kind kind);
/* Whether the library has what it needs for every target that the plan may have: its packages for
 * the host, and that header of the toolkit for CUDA. */
bool is_installed(const struct catalogue *c, const struct library *library,
                  const char *cuda_header);
/* The listing, with that kernel if `wanted` is not NULL. It is NULL until it has been read. */
const struct listing *look_up_library(struct catalogue *c, const struct library *library,
                                      enum listing_kind kind, const struct wanted *wanted,
                                      unsigned details);
/* Reads all that has been asked for, and returns whether there was anything. */
bool read_requests(struct catalogue *c);
/* Passes on the messages of a listing that failed, with an error at that location. */
bool report_listing(const struct listing *listing, struct diagnostics *d,
                    const struct location *location);

/* Whether a library that the graph calls could not be read, which it then reports. */
bool report_failed_listings(const struct catalogue *c, const struct ir_context *context,
                            struct diagnostics *d);

/* What a function does to one of its pointers, in all the images that have it as PTX. If none has,
 * the pointer escapes. */
struct pointer_effect effect_on_pointer(const struct listing *listing, const char *symbol,
                                        uint32_t parameter, uint32_t offset);
/* What that means for the tensor behind it. */
struct memory_use use_of_tensor(struct pointer_effect effect, enum passed_as as);

#endif
