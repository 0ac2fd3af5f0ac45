#include "compiler/base/utf8.h"

#include <locale.h>
#include <stdio.h>
#include <wchar.h>
#include <wctype.h>

enum { LAST_CODE_POINT = 0x10ffff };

/* Switches this thread to UTF-8, and returns the locale to switch back to. */
static locale_t use_utf8(void)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return uselocale(utf8);
}

size_t decode_character(const char *text, size_t length, uint32_t *code)
{
    wchar_t character = 0;
    locale_t usual = use_utf8();
    size_t size = mbrtowc(&character, text, length, &(mbstate_t){0});
    uselocale(usual);
    *code = (uint32_t)character;
    return size <= length && *code <= LAST_CODE_POINT ? size : 0;
}

static bool is_in_class(int (*test)(wint_t), uint32_t code)
{
    locale_t usual = use_utf8();
    bool is = test(code);
    uselocale(usual);
    return is;
}

static int is_visible(wint_t code)
{
    return iswgraph(code) && wcwidth((wchar_t)code) > 0;
}

size_t printable_length(const char *text, size_t length)
{
    uint32_t code;
    size_t size = decode_character(text, length, &code);
    return is_in_class(iswcntrl, code) ? 0 : size;
}

struct text character_text(const char *text, size_t length)
{
    struct text out;
    uint32_t code;
    int size = (int)decode_character(text, length, &code);
    if (size == 0)
        snprintf(out.text, sizeof out.text, "0x%02X (not UTF-8)", (unsigned char)*text);
    else if (!is_in_class(is_visible, code))
        snprintf(out.text, sizeof out.text, "U+%04X", code);
    else if (size == 1)
        snprintf(out.text, sizeof out.text, "'%c'", *text);
    else
        snprintf(out.text, sizeof out.text, "'%.*s' (U+%04X)", size, text, code);
    return out;
}

const char *find_odd_character(const char *text, size_t length)
{
    uint32_t code;
    for (const char *at = text; at < text + length; at++)
        if ((*at & 0x80) && decode_character(at, (size_t)(text + length - at), &code) &&
            !is_in_class(iswalnum, code))
            return at;
    return NULL;
}
