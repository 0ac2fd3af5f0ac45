/* Makes tensors of the variables in a library's code. */
#ifndef GKC_GLOBALS_H
#define GKC_GLOBALS_H

#include "compiler/toolchain/catalogue.h"

/* Whether two images have one set of variables: they come from one file, or are ready-built forms
 * of one program, such as its cubin and its PTX. */
bool are_one_program(const struct listed_image *a, const struct listed_image *b);
/* NULL if the variable is no tensor yet. */
struct global *find_global(const struct module *module, const struct library *library,
                           const struct listed_image *image, const char *symbol);
/* Finds it, or adds it as a state tensor. */
struct global *add_global(struct module *module, const struct library *library,
                          const struct listing *listing, const struct listed_image *image,
                          const struct variable *variable, const struct location *location);

#endif
