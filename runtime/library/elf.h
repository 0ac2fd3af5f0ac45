/* Sections and strings of an ELF image that has passed gk_image_is_whole, but is not trusted. */
#ifndef GK_ELF_H
#define GK_ELF_H

#include <elf.h>

#include "runtime/library/symbols.h"

/* Empty if there is no such section, or its contents are not within the image. */
Elf64_Shdr gk_elf_section(struct gk_image image, size_t index);
/* The first of that type, or an empty one. */
Elf64_Shdr gk_find_elf_section(struct gk_image image, uint32_t type);
/* "" if it is not within the section. */
const char *gk_elf_string(struct gk_image image, Elf64_Shdr strings, size_t offset);

#endif
