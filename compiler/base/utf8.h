/* The characters of UTF-8 text, whatever the user's locale is. */
#ifndef GKC_UTF8_H
#define GKC_UTF8_H

#include "compiler/base/text.h"

/* Returns how many bytes the first character has, or 0 if the text does not begin with one. */
size_t decode_character(const char *text, size_t length, uint32_t *code);
/* The same, but also 0 for a control character, which could act on a terminal. */
size_t printable_length(const char *text, size_t length);
/* Names the first character for a message: '$', or '“' (U+201C), or U+200B if it is invisible. */
struct text character_text(const char *text, size_t length);
/* The first character that is neither ASCII nor a letter or a digit, or NULL. In a value that was
 * refused, such a character is easy to overlook. */
const char *find_odd_character(const char *text, size_t length);

static inline bool starts_character(char c)
{
    return ((unsigned char)c & 0xc0) != 0x80;
}

#endif
