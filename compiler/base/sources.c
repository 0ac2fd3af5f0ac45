#include "compiler/base/sources.h"

#include <ctype.h>
#include <iconv.h>
#include <sys/stat.h>

enum { MOST_MEBIBYTES = 256 };

static bool begins_with(struct bytes bytes, const char *start)
{
    return strncmp((const char *)bytes.at, start, strlen(start)) == 0;
}

static bool is_marked_utf16(struct bytes bytes)
{
    return begins_with(bytes, "\xff\xfe") || begins_with(bytes, "\xfe\xff");
}

static bool convert_utf16(struct pool *pool, struct bytes *bytes)
{
    size_t left = bytes->size, room = 2 * left;
    char *from = (char *)bytes->at, *text = pool_allocate(pool, room + 1, 1), *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    *bytes = (struct bytes){(unsigned char *)text, (size_t)(to - text)};
    return left == 0;
}

/* Text has no NUL, and few other control characters; about a tenth of random bytes are such. */
static bool is_binary(struct bytes bytes)
{
    size_t sample = MIN(bytes.size, 4096), controls = 0;
    for (size_t i = 0; i < sample; i++)
        controls += iscntrl(bytes.at[i]) && !isspace(bytes.at[i]);
    return controls > 2 + sample / 32 || memchr(bytes.at, '\0', bytes.size);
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
    if ((is_marked_utf16(bytes) && !convert_utf16(pool, &bytes)) || is_binary(bytes)) {
        report_error(d, location,
                     "%s is a binary file, not UTF-8 text; if it is UTF-16, save it as UTF-8",
                     path);
        return NULL;
    }
    /* Where lines end with a carriage return alone, the first comment would take them all. */
    char *text = (char *)bytes.at, *end = text + bytes.size;
    for (char *at = text; (at = memchr(at, '\r', (size_t)(end - at))); at++)
        *at = at[1] == '\n' ? '\r' : '\n';
    text += begins_with(bytes, "\ufeff") ? strlen("\ufeff") : 0;
    struct source *source = POOL_NEW(pool, struct source);
    *source = (struct source){path, label, text, (size_t)(end - text)};
    return source;
}
