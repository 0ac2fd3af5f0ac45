#include "picture_file.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "orientation.h"

static bool fail(const char *action, const char *path, const char *reason)
{
    warnx("cannot %s %s: %s", action, path, reason);
    return false;
}

/* Returns NULL and sets errno on failure. stb counts bytes in an int, which limits the size. */
static uint8_t *read_all(FILE *file, size_t *size)
{
    uint8_t *bytes = NULL;
    *size = 0;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        errno = EFBIG;
        uint8_t *larger = capacity <= INT_MAX ? realloc(bytes, capacity) : NULL;
        if (!larger)
            break;
        bytes = larger;
        *size += fread(bytes + *size, 1, capacity - *size, file);
        if (ferror(file))
            break;
        if (*size < capacity)
            return bytes;
    }
    free(bytes);
    return NULL;
}

static bool decode(const char *path, const uint8_t *bytes, size_t size, struct picture *picture)
{
    bool png = size >= 8 && memcmp(bytes, "\x89PNG\r\n\x1a\n", 8) == 0;
    bool jpeg = size >= 2 && memcmp(bytes, "\xff\xd8", 2) == 0;
    if (!png && !jpeg)
        return fail("read", path, "it is neither a PNG nor a JPEG");
    int width, height, channels;
    uint8_t *rgba = stbi_load_from_memory(bytes, (int)size, &width, &height, &channels, 4);
    if (!rgba) {
        const char *reason = stbi_failure_reason();
        warnx("cannot read %s: it is damaged, or a kind of %s that stb does not decode (%s)", path,
              png ? "PNG" : "JPEG", reason && *reason ? reason : "it ends early");
        return false;
    }
    *picture = turn_upright((struct picture){(size_t)width, (size_t)height, rgba},
                            png ? png_orientation(bytes, size) : jpeg_orientation(bytes, size));
    stbi_image_free(rgba);
    return true;
}

bool read_picture(const char *path, struct picture *picture)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return fail("read", path, strerror(errno));
    size_t size;
    uint8_t *bytes = read_all(file, &size);
    bool sound = bytes ? decode(path, bytes, size, picture) : fail("read", path, strerror(errno));
    free(bytes);
    fclose(file);
    return sound;
}

/* Drops colour from a grey picture and alpha from an opaque one. Returns the channels left. */
static int pack_channels(struct picture picture, uint8_t *packed)
{
    const uint8_t *end = picture.rgba + picture_bytes(picture);
    bool colour = false, alpha = false;
    for (const uint8_t *pixel = picture.rgba; pixel < end; pixel += 4) {
        colour |= pixel[0] != pixel[1] || pixel[1] != pixel[2];
        alpha |= pixel[3] != 255;
    }
    int colours = colour ? 3 : 1;
    for (const uint8_t *pixel = picture.rgba; pixel < end; pixel += 4) {
        for (int c = 0; c < colours; c++)
            *packed++ = pixel[c];
        if (alpha)
            *packed++ = pixel[3];
    }
    return colours + alpha;
}

static void append_to_file(void *file, void *bytes, int size)
{
    fwrite(bytes, 1, (size_t)size, file);
}

/* Closes the descriptor. Sets errno on failure. */
static bool encode(int descriptor, struct picture picture)
{
    FILE *file = fdopen(descriptor, "wb");
    if (!file) {
        close(descriptor);
        return false;
    }
    uint8_t *packed = new_picture(picture.width, picture.height).rgba;
    int channels = pack_channels(picture, packed);
    bool written = stbi_write_png_to_func(append_to_file, file, (int)picture.width,
                                          (int)picture.height, channels, packed, 0) &&
                   !ferror(file);
    free(packed);
    return fclose(file) == 0 && written;
}

bool write_png(const char *path, struct picture picture)
{
    /* Renaming would replace a device, a pipe or a link, and not write to it. */
    struct stat facts;
    if (lstat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return fail("write", path, "it is not a regular file");
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return fail("write", path, strerror(ENAMETOOLONG));
    int descriptor = mkstemp(draft);
    if (descriptor < 0)
        return fail("write", path, strerror(errno));
    mode_t mask = umask(0);
    umask(mask);
    fchmod(descriptor, 0666 & ~mask);
    if (encode(descriptor, picture) && rename(draft, path) == 0)
        return true;
    fail("write", path, strerror(errno));
    unlink(draft);
    return false;
}
