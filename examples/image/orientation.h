/* Which way up a camera was held. stb skips the EXIF data that says so. */
#ifndef IMAGE_ORIENTATION_H
#define IMAGE_ORIENTATION_H

#include <stddef.h>
#include <stdint.h>

/* From 1 to 8, given a whole file; 1, which is upright, if the tag is absent or damaged. */
int jpeg_orientation(const uint8_t *file, size_t size);
int png_orientation(const uint8_t *file, size_t size);

#endif
