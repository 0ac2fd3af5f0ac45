/* What reading a cubin and reading a shared object have in common. */
#ifndef GKC_ELF_H
#define GKC_ELF_H

#include <gelf.h>

#include "compiler/base/files.h"

/* NULL unless the bytes are a whole 64-bit ELF file. The caller calls elf_end. */
Elf *open_elf(struct pool *pool, struct bytes bytes, GElf_Ehdr *header);

struct elf_symbol {
    const char *name; /* in the pool */
    GElf_Sym entry;
};
typedef VECTOR(struct elf_symbol) elf_symbol_list;

/* The symbols in the tables of one type, SHT_SYMTAB or SHT_DYNSYM. The caller frees the items. */
elf_symbol_list list_symbols(struct pool *pool, Elf *elf, GElf_Word table_type);

#endif
