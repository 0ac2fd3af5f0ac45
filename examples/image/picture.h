/* Pictures in memory, and changes to their geometry. */
#ifndef IMAGE_PICTURE_H
#define IMAGE_PICTURE_H

#include <stddef.h>
#include <stdint.h>

struct picture {
    size_t width, height;
    uint8_t *rgba; /* four bytes a pixel, row by row; release it with free */
};

static inline uint8_t *pixel_at(struct picture picture, size_t x, size_t y)
{
    return picture.rgba + 4 * (y * picture.width + x);
}

static inline size_t picture_bytes(struct picture picture)
{
    return 4 * picture.width * picture.height;
}

/* Each of these returns a new picture, and ends the program if there is no memory for it. */

struct picture new_picture(size_t width, size_t height);
/* Undoes an EXIF orientation, from 1 to 8. */
struct picture turn_upright(struct picture source, int orientation);
/* The largest version, in proportion, that fits the given size. It is never enlarged. */
struct picture shrink_to_fit(struct picture source, size_t width, size_t height);
/* Crops at the right and the bottom, or extends there by repeating the last pixels. */
struct picture reframe(struct picture source, size_t width, size_t height);

#endif
