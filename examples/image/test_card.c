/* Draws a soft, washed-out test card, so that the demo has something to improve. */
#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "picture_file.h"

enum { WIDTH = 1280, HEIGHT = 720, BAR_COUNT = 8, STEP_COUNT = 16 };

/* One channel, from 0 to 1: colour bars, grey steps, and rings that get finer outwards. */
static double shade_at(int x, int y, int channel)
{
    static const int bars[BAR_COUNT][3] = {{1, 1, 1}, {1, 1, 0}, {0, 1, 1}, {0, 1, 0},
                                           {1, 0, 1}, {1, 0, 0}, {0, 0, 1}, {0, 0, 0}};
    int bar = x * BAR_COUNT / WIDTH, step = x * STEP_COUNT / WIDTH;
    if (y < HEIGHT / 5)
        return bars[bar][channel];
    if (y >= HEIGHT * 4 / 5)
        return step / (STEP_COUNT - 1.0);
    double radius = hypot(x - WIDTH / 2.0, y - HEIGHT / 2.0);
    double sky = 0.3 + 0.15 * channel + 0.2 * (0.5 - channel / 2.0) * x / WIDTH;
    return sky + 0.25 * exp(-radius / 400) * cos(radius * radius / 900);
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-')
        errx(2, "usage: test-card OUTPUT.png");
    struct picture card = new_picture(WIDTH, HEIGHT);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            uint8_t *pixel = pixel_at(card, x, y);
            for (int channel = 0; channel < 3; channel++)
                pixel[channel] = (uint8_t)lrint(45 + 155 * shade_at(x, y, channel));
            pixel[3] = 255;
        }
    bool written = write_png(argv[1], card);
    free(card.rgba);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
