#include "runtime/plan/elf.h"

#include <string.h>

#include "runtime/plan/validate.h"

Elf64_Ehdr gk_elf_header(struct gk_image image)
{
    Elf64_Ehdr header = {0};
    memcpy(&header, image.bytes, image.size < sizeof header ? image.size : sizeof header);
    return header;
}

static Elf64_Shdr read_section(struct gk_image image, size_t index)
{
    uint64_t table = gk_elf_header(image).e_shoff;
    Elf64_Shdr section = {0};
    if (table && gk_fits(table, (index + 1) * sizeof section, image.size))
        memcpy(&section, image.bytes + table + index * sizeof section, sizeof section);
    return section;
}

/* A count or an index that is too large for the file's header is kept in the first section's. */
size_t gk_elf_section_count(struct gk_image image)
{
    size_t count = gk_elf_header(image).e_shnum;
    return count ? count : (uint32_t)read_section(image, 0).sh_size;
}

bool gk_elf_is_whole(struct gk_image image)
{
    Elf64_Ehdr header = gk_elf_header(image);
    size_t count = gk_elf_section_count(image);
    bool is_whole = image.size >= sizeof header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                    header.e_ident[EI_CLASS] == ELFCLASS64 &&
                    gk_fits(header.e_shoff, count * sizeof(Elf64_Shdr), image.size) &&
                    gk_fits(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), image.size);
    for (size_t i = 0; is_whole && i < count; i++) {
        Elf64_Shdr section = read_section(image, i);
        /* Some of a cubin's own section types take no room in the file. */
        is_whole = section.sh_type >= SHT_NOBITS ||
                   gk_fits(section.sh_offset, section.sh_size, image.size);
    }
    for (size_t i = 0; is_whole && image.kind == GKP_SHARED_OBJECT && i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, image.bytes + header.e_phoff + i * sizeof segment, sizeof segment);
        is_whole = gk_fits(segment.p_offset, segment.p_filesz, image.size);
    }
    return is_whole;
}

Elf64_Shdr gk_elf_section_header(struct gk_image image, size_t index)
{
    return index < gk_elf_section_count(image) ? read_section(image, index) : (Elf64_Shdr){0};
}

Elf64_Shdr gk_elf_section(struct gk_image image, size_t index)
{
    Elf64_Shdr section = gk_elf_section_header(image, index);
    if (section.sh_type == SHT_NOBITS || !gk_fits(section.sh_offset, section.sh_size, image.size))
        section.sh_offset = section.sh_size = 0;
    return section;
}

Elf64_Shdr gk_find_elf_section(struct gk_image image, uint32_t type)
{
    size_t index = 0, count = gk_elf_section_count(image);
    while (index < count && read_section(image, index).sh_type != type)
        index++;
    return gk_elf_section(image, index);
}

const char *gk_elf_section_name(struct gk_image image, size_t index)
{
    size_t names = gk_elf_header(image).e_shstrndx;
    names = names == SHN_XINDEX ? read_section(image, 0).sh_link : names;
    return gk_elf_string(image, gk_elf_section(image, names),
                         gk_elf_section_header(image, index).sh_name);
}

const char *gk_elf_string(struct gk_image image, Elf64_Shdr strings, size_t offset)
{
    const char *first = (const char *)image.bytes + strings.sh_offset;
    return offset < strings.sh_size && memchr(first + offset, '\0', strings.sh_size - offset)
               ? first + offset
               : "";
}

bool gk_elf_symbol(struct gk_image image, Elf64_Shdr table, size_t index,
                   struct gk_elf_symbol *symbol)
{
    if (index >= table.sh_size / sizeof(Elf64_Sym))
        return false;
    memcpy(&symbol->entry, image.bytes + table.sh_offset + index * sizeof(Elf64_Sym),
           sizeof(Elf64_Sym));
    symbol->name =
        gk_elf_string(image, gk_elf_section(image, table.sh_link), symbol->entry.st_name);
    return true;
}

bool gk_is_entry_point(struct gk_image image, const Elf64_Sym *symbol)
{
    enum { CUDA_ENTRY = 0x10 };
    int type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF &&
           (image.kind == GKP_CUBIN ? type == STT_FUNC && symbol->st_other & CUDA_ENTRY
                                    : type == STT_FUNC || type == STT_GNU_IFUNC);
}
