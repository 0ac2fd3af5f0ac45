#include "compiler/toolchain/elf.h"

#include "runtime/plan/validate.h"

Elf *open_elf(struct pool *pool, struct bytes bytes, GElf_Ehdr *header)
{
    if (!gk_image_is_whole(GKP_SHARED_OBJECT, bytes.at, bytes.size))
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(pool_copy(pool, bytes.at, bytes.size), bytes.size);
    if (elf && gelf_getehdr(elf, header))
        return elf;
    elf_end(elf);
    return NULL;
}

elf_symbol_list list_symbols(struct pool *pool, Elf *elf, GElf_Word table_type)
{
    elf_symbol_list symbols = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr table;
        if (!gelf_getshdr(section, &table) || table.sh_type != table_type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym entry;
        for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
            const char *name = elf_strptr(elf, table.sh_link, entry.st_name);
            if (name)
                PUSH(symbols, (struct elf_symbol){pool_copy(pool, name, strlen(name)), entry});
        }
    }
    return symbols;
}
