/* What the filter does to one pixel, shared by the C and the CUDA kernels. Brightness runs from 0
 * to 1. No formula has a jump, so that rounding differences between back ends stay small. */
#ifndef IMAGE_PIXEL_MATH_H
#define IMAGE_PIXEL_MATH_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define PIXEL_FUNCTION static __device__ inline
#else
#define PIXEL_FUNCTION static inline
#endif

/* Beyond its border, a picture repeats its outermost pixels. */
PIXEL_FUNCTION int32_t clamp_index(int32_t i, int32_t count)
{
    return i < 0 ? 0 : i < count ? i : count - 1;
}

PIXEL_FUNCTION float clamp_unit(float x)
{
    return x < 0 ? 0 : x < 1 ? x : 1;
}

PIXEL_FUNCTION float luma_of(const uint8_t *rgba)
{
    return (0.299f * rgba[0] + 0.587f * rgba[1] + 0.114f * rgba[2]) / 255;
}

/* The taps span three standard deviations on each side. */
PIXEL_FUNCTION float bell_curve(int32_t tap, int32_t taps)
{
    float deviations = taps > 1 ? 6.0f * tap / (taps - 1) - 3 : 0;
    return expf(-0.5f * deviations * deviations);
}

PIXEL_FUNCTION float gaussian_weight(int32_t tap, int32_t taps)
{
    float total = 0;
    for (int32_t i = 0; i < taps; i++)
        total += bell_curve(i, taps);
    return bell_curve(tap, taps) / total;
}

/* Sobel's operator, as the change in brightness from one pixel to the next. */
PIXEL_FUNCTION float slope_at(const float *src, int32_t h, int32_t w, int32_t y, int32_t x)
{
    const float *above = src + (size_t)clamp_index(y - 1, h) * w, *row = src + (size_t)y * w,
                *below = src + (size_t)clamp_index(y + 1, h) * w;
    int32_t left = clamp_index(x - 1, w), right = clamp_index(x + 1, w);
    float across =
        above[right] - above[left] + 2 * (row[right] - row[left]) + below[right] - below[left];
    float down =
        below[left] - above[left] + 2 * (below[x] - above[x]) + below[right] - above[right];
    return sqrtf(across * across + down * down) / 8;
}

/* Passes faint detail and holds back strong detail, which would show as a halo. */
PIXEL_FUNCTION float soft_limit(float detail)
{
    return detail / (1 + 12 * fabsf(detail));
}

/* An unsharp mask that leaves smooth areas, such as sky and skin, alone. */
PIXEL_FUNCTION float sharpened(float value, float blurred, float slope, float amount)
{
    return value + amount * slope / (slope + 0.01f) * soft_limit(value - blurred);
}

/* It fades towards black and white, where more contrast would clip. */
PIXEL_FUNCTION float with_contrast(float value, float detail, float amount)
{
    float level = clamp_unit(value);
    return value + amount * 4 * level * (1 - level) * soft_limit(detail);
}

/* Stretches [lo, hi] some way towards [0, 1], then lightens pixels whose surround is dark. Both
 * shrink with the range, so that a flat picture keeps its brightness. */
PIXEL_FUNCTION float balanced(float value, float surround, float lo, float hi, float amount)
{
    float strength = clamp_unit(amount * (hi - lo));
    float black = strength * fminf(lo, 0.15f), white = 1 - strength * fminf(1 - hi, 0.2f);
    float level = clamp_unit((value - black) / (white - black)), shade = 1 - surround;
    return level + 0.5f * strength * shade * shade * level * (1 - level);
}

/* Gives a pixel a new brightness. Its colour grows in step, so lightened shadows do not go grey. */
PIXEL_FUNCTION void recolour_pixel(uint8_t *dst, const uint8_t *rgba, float luma, float saturation)
{
    float before = luma_of(rgba), gain = saturation * (luma + 0.25f) / (before + 0.25f);
    for (int c = 0; c < 3; c++)
        dst[c] = (uint8_t)lrintf(255 * clamp_unit(luma + gain * (rgba[c] / 255.0f - before)));
    dst[3] = rgba[3];
}

#endif
