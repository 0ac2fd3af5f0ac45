/* Lets libzip read an archive that is in memory, or write one to a stream. */
#ifndef GKC_ZIP_SOURCE_H
#define GKC_ZIP_SOURCE_H

#include <zip.h>

#include "compiler/base/files.h"

/* Give it `bytes` or `stream`. It must not move while the archive is open. */
struct archive_io {
    struct bytes bytes;
    bool is_mapped;    /* then pages are given back once they have been read */
    uint64_t position; /* of the next byte to read; libzip does not tell where a member lies */
    FILE *stream;
    zip_error_t error;
};

/* NULL, with the reason in `fault`. */
zip_t *open_archive(struct pool *pool, struct archive_io *io, const char **fault);

#endif
