/* What DWARF says of functions and types. */
#ifndef GKC_DEBUG_INFO_H
#define GKC_DEBUG_INFO_H

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "compiler/toolchain/functions.h"

typedef VECTOR(Dwarf_Die) die_list;

/* dwarf_types.c. A `function` is a subprogram or the type of one. */
/* These go from `die` to its type, past typedefs and qualifiers. False for void. */
bool plain_type_of(Dwarf_Die *die, bool *is_const, const char **name);
bool go_to_type(Dwarf_Die *die);
enum real_class classify(Dwarf_Die *type);
uint32_t element_size(Dwarf_Die *type);
/* Whether a struct's child is a data member or a base. */
bool is_field(Dwarf_Die *member);
bool find_offset(Dwarf_Die *field, Dwarf_Word *offset);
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
