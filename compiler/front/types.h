/* Element types and type parameters. As a value, a type is the string of its name. */
#ifndef GKC_TYPES_H
#define GKC_TYPES_H

#include "compiler/front/elaborator.h"

enum { MAX_TYPE_PARAMETERS = 16 };

/* What one call makes of a type parameter. */
struct type_binding {
    const struct location *source; /* what gave it; NULL while nothing has */
    gkrt_type type;
};

bool find_type(const char *name, gkrt_type *type);
/* Whether the name stands for a type here: a type parameter, a constant that holds a type, or a
 * type's own name that nothing shadows. */
bool names_a_type(struct elaborator *e, const struct name *name, gkrt_type *type);
/* The same, but reports an error if it does not. */
bool resolve_type(struct elaborator *e, const struct word *word, gkrt_type *type);
bool is_cast(struct elaborator *e, const struct expression *call, gkrt_type *type);
bool evaluate_type(struct elaborator *e, const struct expression *x, gkrt_type *type);

/* In the rest, `s` is a declaration, and `bindings` has an item for each of its type parameters. */
bool check_type_parameters(struct elaborator *e, const struct statement *s);
/* Its index, or NONE. */
uint32_t find_type_parameter(const struct statement *s, const struct name *name);
bool allows_type(const struct statement *s, uint32_t i, gkrt_type type);
/* Fails if parameter `i` does not allow the type, or already has another. */
bool bind_type(struct elaborator *e, const struct statement *s, struct type_binding *bindings,
               uint32_t i, gkrt_type type, const struct location *source);
bool require_types_bound(struct elaborator *e, const struct statement *s,
                         const struct type_binding *bindings, const struct location *call);

#endif
