/* The functions and variables in a piece of code. The driver lists no globals, and dlopen nothing
 * at all, so they are read from the image, which is not trusted. */
#ifndef GK_SYMBOLS_H
#define GK_SYMBOLS_H

#include <stdbool.h>

#include "runtime/error.h"
#include "runtime/plan/image.h"

struct gk_symbol {
    char *symbol;
    char *name; /* demangled, or NULL */
    size_t bytes;
};

struct gk_symbols {
    struct gk_symbol *items;
    size_t count, capacity;
};

/* images.c */
/* Sets the kind, or refuses bytes that are of none or are cut short. A NUL follows them. */
gkrt_status gk_identify_image(struct gk_image *image);
gkrt_status gk_list_image(struct gk_image image, struct gk_symbols *functions,
                          struct gk_symbols *globals);

/* symbols.c */
gkrt_status gk_add_symbol(struct gk_symbols *list, const char *text, size_t length, size_t bytes);
/* Sorts by symbol, drops repeats, and demangles. */
void gk_finish_symbols(struct gk_symbols *list);
/* `what` names the kind of thing, for messages. */
gkrt_status gk_find_symbol(const struct gk_symbols *list, const char *name, const char *what,
                           size_t *index);
void gk_free_symbols(struct gk_symbols *list);

#endif
