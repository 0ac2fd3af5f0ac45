#include "compiler/base/lookalikes.h"

#include <ctype.h>

const struct lookalike *lookalike_at(const char *text)
{
    static const char quote[] = "use a plain \"", minus[] = "a minus is written -",
                      space[] = "use a plain one", delete[] = "delete it";
    static const struct lookalike known[] = {
        {"\u00a0", "a non-breaking space", space},
        {"\u202f", "a non-breaking space", space},
        {"\u2009", "a thin space", space},
        {"\u3000", "a wide space", space},
        {"\u200b", "an invisible space", delete},
        {"\ufeff", "a byte-order mark", delete},
        {"\u201c", "a curly quote", quote},
        {"\u201d", "a curly quote", quote},
        {"\u201e", "a curly quote", quote},
        {"\u2018", "a curly quote", quote},
        {"\u2019", "a curly quote", quote},
        {"\u2013", "a dash", minus},
        {"\u2014", "a dash", minus},
        {"\u2212", "a typeset minus", minus},
        {"\u00d7", "a multiplication sign", "write *"},
        {"\u2026", "an ellipsis", "write three dots"},
        {"\u00b5", "a micro sign", "microseconds are written us"},
        {"\u03bc", "a micro sign", "microseconds are written us"},
        {"\xa0", "a non-breaking space, in Latin-1", space},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(text, known[i].bytes, strlen(known[i].bytes)) == 0)
            return &known[i];
    return NULL;
}

const char *find_lookalike(const char *line)
{
    for (const char *at = line; *at && !strchr("#\n", *at); at++) {
        bool continues = at > line && ((unsigned char)*at & 0xc0) == 0x80 && (at[-1] & 0x80);
        if (!continues && lookalike_at(at))
            return at;
    }
    return NULL;
}

const char *find_decimal_comma(const char *text, size_t length)
{
    for (size_t i = 1; i + 1 < length; i++)
        if (text[i] == ',' && isdigit((unsigned char)text[i - 1]) &&
            isdigit((unsigned char)text[i + 1]))
            return text + i;
    return NULL;
}

const char *hint_for_value(struct pool *pool, const char *text)
{
    const char *at = find_lookalike(text);
    if (at)
        return pool_format(pool, "; it has %s: %s", lookalike_at(at)->name,
                           lookalike_at(at)->remedy);
    return find_decimal_comma(text, strlen(text)) ? "; " NO_DECIMAL_COMMA : "";
}
