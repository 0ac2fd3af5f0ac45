#include "orientation.h"

#include <stdbool.h>
#include <string.h>

enum { UPRIGHT = 1, LAST_ORIENTATION = 8, ORIENTATION_TAG = 0x112, TIFF_ENTRY_BYTES = 12 };
enum { JPEG_MARKER = 0xff, JPEG_APP1 = 0xe1, JPEG_START_OF_SCAN = 0xda };

static size_t number_at(const uint8_t *at, int bytes, bool big_endian)
{
    size_t number = 0;
    for (int i = 0; i < bytes; i++)
        number = number << 8 | at[big_endian ? i : bytes - 1 - i];
    return number;
}

/* EXIF data is a TIFF file, whose first directory holds the tag. */
static int tiff_orientation(const uint8_t *tiff, size_t size)
{
    if (size < 8)
        return UPRIGHT;
    bool big_endian = tiff[0] == 'M';
    size_t directory = number_at(tiff + 4, 4, big_endian);
    if (directory + 2 > size)
        return UPRIGHT;
    size_t entries = number_at(tiff + directory, 2, big_endian);
    for (size_t at = directory + 2; entries > 0 && at + TIFF_ENTRY_BYTES <= size;
         entries--, at += TIFF_ENTRY_BYTES) {
        size_t value = number_at(tiff + at + 8, 2, big_endian);
        if (number_at(tiff + at, 2, big_endian) == ORIENTATION_TAG && value >= UPRIGHT &&
            value <= LAST_ORIENTATION)
            return (int)value;
    }
    return UPRIGHT;
}

/* A segment is a marker, a kind, and a length that counts its own two bytes. */
int jpeg_orientation(const uint8_t *file, size_t size)
{
    size_t at = 2;
    while (at + 4 <= size && file[at] == JPEG_MARKER && file[at + 1] != JPEG_START_OF_SCAN) {
        if (file[at + 1] == JPEG_MARKER) { /* padding */
            at++;
            continue;
        }
        size_t length = number_at(file + at + 2, 2, true);
        if (at + 2 + length > size)
            break;
        if (file[at + 1] == JPEG_APP1 && length >= 8 && memcmp(file + at + 4, "Exif\0", 6) == 0)
            return tiff_orientation(file + at + 10, length - 8);
        at += 2 + length;
    }
    return UPRIGHT;
}

/* A chunk is a length, a name, the data and a checksum. */
int png_orientation(const uint8_t *file, size_t size)
{
    for (size_t at = 8; at + 12 <= size;) {
        size_t length = number_at(file + at, 4, true);
        if (at + 12 + length <= size && memcmp(file + at + 4, "eXIf", 4) == 0)
            return tiff_orientation(file + at + 8, length);
        at += 12 + length;
    }
    return UPRIGHT;
}
