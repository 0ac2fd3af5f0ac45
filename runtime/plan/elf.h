/* Reads 64-bit ELF files: shared objects and cubins. The contents are not trusted, so every offset
 * is checked. All but the first function need an image that has passed it. */
#ifndef GK_ELF_H
#define GK_ELF_H

#include <elf.h>

#include "runtime/plan/image.h"

bool gk_elf_is_whole(struct gk_image image);
Elf64_Ehdr gk_elf_header(struct gk_image image);
size_t gk_elf_section_count(struct gk_image image);
/* As the file has it, with a size that need not be within the image. Zeros if there is none. */
Elf64_Shdr gk_elf_section_header(struct gk_image image, size_t index);
/* Empty if there is no such section, or its contents are not within the image. */
Elf64_Shdr gk_elf_section(struct gk_image image, size_t index);
/* The first of that type, or an empty one. */
Elf64_Shdr gk_find_elf_section(struct gk_image image, uint32_t type);
const char *gk_elf_section_name(struct gk_image image, size_t index);
/* "" if it is not within the section. */
const char *gk_elf_string(struct gk_image image, Elf64_Shdr strings, size_t offset);

struct gk_elf_symbol {
    const char *name;
    Elf64_Sym entry;
};

/* False past the end of the table. */
bool gk_elf_symbol(struct gk_image image, Elf64_Shdr table, size_t index,
                   struct gk_elf_symbol *symbol);
/* Whether it is a kernel of a cubin, or a function that a shared object defines. */
bool gk_is_entry_point(struct gk_image image, const Elf64_Sym *symbol);

#endif
