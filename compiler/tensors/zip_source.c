#include "compiler/tensors/zip_source.h"

#include <errno.h>

#include "runtime/system.h"

enum { DROPPED_AT_ONCE = 8 << 20 };

static zip_int64_t read_bytes(struct archive_io *io, void *data, zip_uint64_t length)
{
    uint64_t start = io->position / DROPPED_AT_ONCE * DROPPED_AT_ONCE;
    length = MIN(length, io->bytes.size - io->position);
    memcpy(data, io->bytes.at + io->position, length);
    io->position += length;
    if (io->is_mapped && io->position - start >= DROPPED_AT_ONCE)
        gk_drop_pages(io->bytes.at + start, io->position - start);
    return (zip_int64_t)length;
}

static zip_int64_t serve_reader(void *context, void *data, zip_uint64_t length,
                                zip_source_cmd_t command)
{
    struct archive_io *io = context;
    zip_stat_t *facts = data;
    zip_int64_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT:
        zip_stat_init(facts);
        facts->valid = ZIP_STAT_SIZE;
        facts->size = io->bytes.size;
        return sizeof *facts;
    case ZIP_SOURCE_READ:
        return read_bytes(io, data, length);
    case ZIP_SOURCE_SEEK:
        position =
            zip_source_seek_compute_offset(io->position, io->bytes.size, data, length, &io->error);
        io->position = position < 0 ? io->position : (uint64_t)position;
        return position < 0 ? -1 : 0;
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)io->position;
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&io->error, data, length);
    default:
        return 0;
    }
}

static zip_int64_t unless_failed(struct archive_io *io, bool ok, zip_int64_t result)
{
    if (!ok)
        zip_error_set(&io->error, ZIP_ER_WRITE, errno);
    return ok ? result : -1;
}

static zip_int64_t serve_writer(void *context, void *data, zip_uint64_t length,
                                zip_source_cmd_t command)
{
    struct archive_io *io = context;
    const zip_source_args_seek_t *seek = data;
    off_t position;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE:
        return unless_failed(io, fwrite(data, 1, length, io->stream) == length,
                             (zip_int64_t)length);
    case ZIP_SOURCE_SEEK_WRITE:
        return unless_failed(io, fseeko(io->stream, seek->offset, seek->whence) == 0, 0);
    case ZIP_SOURCE_TELL_WRITE:
        position = ftello(io->stream);
        return unless_failed(io, position >= 0, position);
    default:
        return serve_reader(context, data, length, command);
    }
}

zip_t *open_archive(struct pool *pool, struct archive_io *io, const char **fault)
{
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source =
        zip_source_function_create(io->stream ? serve_writer : serve_reader, io, &error);
    zip_t *archive =
        source ? zip_open_from_source(source, io->stream ? ZIP_TRUNCATE : ZIP_RDONLY, &error)
               : NULL;
    if (!archive) {
        *fault = zip_error_code_zip(&error) == ZIP_ER_NOZIP
                     ? "it is truncated, or is no ZIP archive as numpy.savez writes"
                     : pool_format(pool, "%s", zip_error_strerror(&error));
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return archive;
}
