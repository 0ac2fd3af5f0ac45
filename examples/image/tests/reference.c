#include "examples/image/tests/reference.h"

#include <math.h>
#include <stdlib.h>

static double clamp(double x, double lo, double hi)
{
    return fmin(fmax(x, lo), hi);
}

static double luma(struct picture photo, int x, int y)
{
    const uint8_t *pixel = pixel_at(photo, (size_t)clamp(x, 0, (double)photo.width - 1),
                                    (size_t)clamp(y, 0, (double)photo.height - 1));
    return (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2]) / 255000.0;
}

static double blur(struct picture photo, int x, int y, int radius)
{
    double sigma = radius / 3.0, sum = 0, total = 0;
    x = (int)clamp(x, 0, (double)photo.width - 1);
    y = (int)clamp(y, 0, (double)photo.height - 1);
    for (int v = -radius; v <= radius; v++)
        for (int u = -radius; u <= radius; u++) {
            double weight = exp(-(u * u + v * v) / (2 * sigma * sigma));
            sum += weight * luma(photo, x + u, y + v);
            total += weight;
        }
    return sum / total;
}

static double slope(struct picture photo, int x, int y)
{
    double across = 0, down = 0;
    for (int v = -1; v <= 1; v++)
        for (int u = -1; u <= 1; u++) {
            double value = blur(photo, x + u, y + v, 3);
            across += u * (2 - abs(v)) * value;
            down += v * (2 - abs(u)) * value;
        }
    return hypot(across, down) / 8;
}

static double limited(double detail)
{
    return detail / (1 + 12 * fabs(detail));
}

static double midtone(double light)
{
    return fmax(4 * light * (1 - light), 0);
}

static double new_luma(struct picture photo, int x, int y, int reach, double lo, double hi)
{
    double light = luma(photo, x, y), edge = slope(photo, x, y), fine = blur(photo, x, y, 3),
           medium = blur(photo, x, y, reach), coarse = blur(photo, x, y, 6 * reach);
    light += edge / (edge + 0.01) * limited(light - fine);
    light += 0.6 * midtone(light) * limited(fine - medium);
    light += 0.48 * midtone(light) * limited(medium - coarse);
    double black = (hi - lo) * fmin(lo, 0.15), white = 1 - (hi - lo) * fmin(1 - hi, 0.2);
    light = clamp((light - black) / (white - black), 0, 1);
    return light + (hi - lo) * pow(1 - coarse, 2) * midtone(light) / 8;
}

struct picture reference_filter(struct picture photo, int reach)
{
    int width = (int)photo.width, height = (int)photo.height;
    double lo = 1, hi = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            double fine = blur(photo, x, y, 3);
            lo = fmin(lo, fine);
            hi = fmax(hi, fine);
        }
    struct picture result = reframe(photo, photo.width, photo.height);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            double before = luma(photo, x, y), after = new_luma(photo, x, y, reach, lo, hi);
            uint8_t *pixel = pixel_at(result, x, y);
            for (int c = 0; c < 3; c++) {
                double colour = (pixel[c] - 255 * before) * 1.08 * (after + 0.25) / (before + 0.25);
                pixel[c] = (uint8_t)lround(clamp(255 * after + colour, 0, 255));
            }
        }
    return result;
}
