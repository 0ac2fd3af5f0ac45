/* What word processors, web pages and other locales put where ASCII was meant. */
#ifndef GKC_LOOKALIKES_H
#define GKC_LOOKALIKES_H

#include "compiler/base/alloc.h"

#define NO_DECIMAL_COMMA "if that is one number, write it with a decimal point and no comma"

struct lookalike {
    const char *bytes, *name, *remedy;
};

/* The one that `text` begins with, or NULL. */
const struct lookalike *lookalike_at(const char *text);
/* The first in the line's text, up to a '#'; or NULL. */
const char *find_lookalike(const char *line);
/* The first comma between two digits, within `length` bytes; or NULL. */
const char *find_decimal_comma(const char *text, size_t length);
/* For the end of a message that refuses a value: "", or what was probably meant. */
const char *hint_for_value(struct pool *pool, const char *text);

#endif
