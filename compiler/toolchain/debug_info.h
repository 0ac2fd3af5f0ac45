/* What DWARF says of a function. */
#ifndef GKC_DEBUG_INFO_H
#define GKC_DEBUG_INFO_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "compiler/toolchain/functions.h"

typedef VECTOR(Dwarf_Die) die_list;

/* dwarf_types.c. A `function` is a subprogram or the type of one. */
bool describes_types(Dwarf_Die *unit);
die_list list_parameters(struct pool *pool, Dwarf_Die *function);
void read_signature(struct pool *pool, Dwarf_Die function, struct function *into);
/* The type of what an ifunc's resolver returns, if that says anything of its parameters. */
bool find_resolved_type(struct pool *pool, Dwarf_Die resolver, Dwarf_Die *function);

/* calling_conventions.c. `code` is the entry with an address, and `declared` the one that
 * `function` was read from. */
bool has_foreign_convention(struct pool *pool, Dwarf_Die *code, Dwarf_Die *declared,
                            const struct function *function);
bool takes_promoted_float(struct pool *pool, Dwarf_Die *declared, const struct function *function);

#endif
