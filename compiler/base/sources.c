#include "compiler/base/sources.h"

#include <errno.h>
#include <iconv.h>
#include <sys/stat.h>

enum { MOST_MEBIBYTES = 256 };

/* How many bytes at the start are UTF-8 text, which holds no NUL. */
static size_t measure_utf8(char *text)
{
    char *at = text, decoded[4096], *to;
    size_t left = strlen(text), room;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        out_of_memory();
    do {
        to = decoded;
        room = sizeof decoded;
    } while (iconv(decoder, &at, &left, &to, &room) == SIZE_MAX && errno == E2BIG);
    iconv_close(decoder);
    return (size_t)(at - text);
}

/* PowerShell writes UTF-16, and says so with a byte-order mark. A damaged file is left as it is. */
static void convert_utf16(struct pool *pool, struct bytes *bytes)
{
    size_t left = bytes->size, room = 2 * left;
    char *from = (char *)bytes->at, *text = pool_allocate(pool, room + 1, 1), *to = text;
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)decoder == -1)
        return;
    if (iconv(decoder, &from, &left, &to, &room) != SIZE_MAX)
        *bytes = (struct bytes){(unsigned char *)text, (size_t)(to - text)};
    iconv_close(decoder);
}

struct source *read_source(struct pool *pool, struct diagnostics *d,
                           const struct location *location, const char *path, const char *label)
{
    struct bytes bytes;
    struct stat facts;
    if (stat(path, &facts) == 0 && facts.st_size > (off_t)MOST_MEBIBYTES << 20) {
        report_error(d, location, "%s is over %d MiB, too large for a text file", path,
                     MOST_MEBIBYTES);
        return NULL;
    }
    if (!read_file(pool, d, location, path, &bytes))
        return NULL;
    if (bytes.size >= 2 &&
        (memcmp(bytes.at, "\xff\xfe", 2) == 0 || memcmp(bytes.at, "\xfe\xff", 2) == 0))
        convert_utf16(pool, &bytes);
    char *text = (char *)bytes.at, *end = text + measure_utf8(text);
    /* Where lines end with a carriage return alone, the first comment would take them all. */
    for (char *at = text; (at = memchr(at, '\r', (size_t)(end - at))); at++)
        *at = at[1] == '\n' ? '\r' : '\n';
    if (end < text + bytes.size) {
        unsigned line = 1;
        for (const char *at = text; at < end; at++)
            line += *at == '\n';
        report_error(d, location,
                     "%s is not UTF-8 text: line %u has the byte 0x%02X; if it is text in another "
                     "encoding, such as UTF-16 or Latin-1, save it as UTF-8",
                     path, line, (unsigned char)*end);
        return NULL;
    }
    text += strncmp(text, "\ufeff", strlen("\ufeff")) == 0 ? strlen("\ufeff") : 0;
    struct source *source = POOL_NEW(pool, struct source);
    *source = (struct source){path, label, text, (size_t)(end - text)};
    return source;
}
