#include "picture.h"

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct picture new_picture(size_t width, size_t height)
{
    struct picture picture = {width, height, calloc(height, 4 * width)};
    if (!picture.rgba)
        errx(EXIT_FAILURE, "no memory for a picture of %zux%zu", width, height);
    return picture;
}

struct picture turn_upright(struct picture source, int orientation)
{
    static const struct {
        bool transpose, mirror_x, mirror_y;
    } turns[] = {{0, 0, 0}, {0, 1, 0}, {0, 1, 1}, {0, 0, 1},
                 {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    int turn = orientation - 1;
    struct picture upright = turns[turn].transpose ? new_picture(source.height, source.width)
                                                   : new_picture(source.width, source.height);
    for (size_t y = 0; y < source.height; y++)
        for (size_t x = 0; x < source.width; x++) {
            size_t u = turns[turn].mirror_x ? source.width - 1 - x : x;
            size_t v = turns[turn].mirror_y ? source.height - 1 - y : y;
            memcpy(turns[turn].transpose ? pixel_at(upright, v, u) : pixel_at(upright, u, v),
                   pixel_at(source, x, y), 4);
        }
    return upright;
}

/* Along an axis cut into `from` * `to` parts: how many a source pixel shares with a target pixel.
 */
static size_t overlap(size_t source, size_t from, size_t target, size_t to)
{
    size_t start = source * to > target * from ? source * to : target * from;
    return smaller((source + 1) * to, (target + 1) * from) - start;
}

/* Averages the area that a target pixel covers. Colours count by their opacity, so that hidden
 * ones do not bleed into visible ones. */
static void average_area(struct picture source, struct picture target, size_t x, size_t y)
{
    uint64_t sums[3] = {0}, opacity = 0, area = source.width * source.height;
    for (size_t v = y * source.height / target.height; v * target.height < (y + 1) * source.height;
         v++)
        for (size_t u = x * source.width / target.width; u * target.width < (x + 1) * source.width;
             u++) {
            const uint8_t *pixel = pixel_at(source, u, v);
            uint64_t weight = overlap(u, source.width, x, target.width) *
                              overlap(v, source.height, y, target.height) * pixel[3];
            for (int c = 0; c < 3; c++)
                sums[c] += weight * pixel[c];
            opacity += weight;
        }
    if (opacity == 0)
        return;
    uint8_t *pixel = pixel_at(target, x, y);
    for (int c = 0; c < 3; c++)
        pixel[c] = (uint8_t)((sums[c] + opacity / 2) / opacity);
    pixel[3] = (uint8_t)((opacity + area / 2) / area);
}

struct picture shrink_to_fit(struct picture source, size_t width, size_t height)
{
    if (source.width <= width && source.height <= height)
        return reframe(source, source.width, source.height);
    if (source.width * height > source.height * width)
        height = (source.height * width + source.width - 1) / source.width;
    else
        width = (source.width * height + source.height - 1) / source.height;
    struct picture target = new_picture(width, height);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            average_area(source, target, x, y);
    return target;
}

struct picture reframe(struct picture source, size_t width, size_t height)
{
    struct picture target = new_picture(width, height);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            memcpy(pixel_at(target, x, y),
                   pixel_at(source, smaller(x, source.width - 1), smaller(y, source.height - 1)),
                   4);
    return target;
}
