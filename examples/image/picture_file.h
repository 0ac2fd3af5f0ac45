/* Pictures in files. On failure, these say why on standard error and return false. */
#ifndef IMAGE_PICTURE_FILE_H
#define IMAGE_PICTURE_FILE_H

#include <stdbool.h>

#include "picture.h"

/* Reads a PNG or a JPEG, upright and with eight bits a channel. */
bool read_picture(const char *path, struct picture *picture);
/* Writes the file whole or not at all, with only the channels that the picture needs. */
bool write_png(const char *path, struct picture picture);

#endif
