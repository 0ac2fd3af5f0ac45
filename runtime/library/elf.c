#include "runtime/library/elf.h"

#include <string.h>

#include "runtime/plan/validate.h"

static Elf64_Ehdr read_header(struct gk_image image)
{
    Elf64_Ehdr header;
    memcpy(&header, image.bytes, sizeof header);
    return header;
}

Elf64_Shdr gk_elf_section(struct gk_image image, size_t index)
{
    Elf64_Ehdr header = read_header(image);
    Elf64_Shdr section = {0};
    if (index < header.e_shnum)
        memcpy(&section, image.bytes + header.e_shoff + index * sizeof section, sizeof section);
    if (section.sh_type == SHT_NOBITS || !gk_fits(section.sh_offset, section.sh_size, image.size))
        section.sh_offset = section.sh_size = 0;
    return section;
}

Elf64_Shdr gk_find_elf_section(struct gk_image image, uint32_t type)
{
    size_t index = 0, count = read_header(image).e_shnum;
    while (index < count && gk_elf_section(image, index).sh_type != type)
        index++;
    return gk_elf_section(image, index);
}

const char *gk_elf_string(struct gk_image image, Elf64_Shdr strings, size_t offset)
{
    const char *first = (const char *)image.bytes + strings.sh_offset;
    return offset < strings.sh_size && memchr(first + offset, '\0', strings.sh_size - offset)
               ? first + offset
               : "";
}
