/* NumPy's format for several arrays: a ZIP archive of .npy files, stored or deflated. A stored
 * array is used where it lies in the file, and a deflated one is inflated when it is needed. */
#include <errno.h>
#include <zip.h>

#include "compiler/tensors/tensor_formats.h"

enum { MOST_MEMBERS = 1000000, PIECE = 1 << 20, DROPPED_AT_ONCE = 8 << 20 };
/* The most bytes that one byte of deflated data can stand for. */
enum { MOST_INFLATION = 1032 };

/* Lets libzip read an archive from `bytes`, or write one to `stream`. It must not move while the
 * archive is open. */
struct archive_io {
    struct bytes bytes;
    bool is_mapped;    /* then pages are given back once they have been read */
    uint64_t position; /* of the next byte to read; libzip does not tell where a member lies */
    FILE *stream;
    zip_error_t error;
};

struct npz_reader {
    struct archive_io io;
    zip_t *archive;
    unsigned char piece[PIECE];
};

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

/* NULL, with the reason in `fault`. */
static zip_t *open_archive(struct pool *pool, struct archive_io *io, const char **fault)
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

static const char *last_error(struct pool *pool, zip_t *archive)
{
    return pool_format(pool, "%s", zip_strerror(archive));
}

const char *parse_npz(struct pool *pool, struct tensor_file *file)
{
    const char *fault = NULL;
    struct npz_reader *r = file->npz = POOL_NEW(pool, struct npz_reader);
    r->io = (struct archive_io){file->bytes, .is_mapped = file->mapping.bytes != NULL};
    if (!(r->archive = open_archive(pool, &r->io, &fault)))
        return fault;
    uint64_t count = (uint64_t)zip_get_num_entries(r->archive, 0);
    if (count > MOST_MEMBERS)
        return "it has more than 1,000,000 members";
    for (uint64_t i = 0; i < count; i++) {
        const char *name = zip_get_name(r->archive, i, 0);
        if (!name)
            return last_error(pool, r->archive);
        if (has_suffix(name, ".npy"))
            POOL_PUSH(pool, file->tensors,
                      (struct listed_tensor){.stored.key = pool_copy(pool, name, strlen(name) - 4),
                                             .member = i});
        else if (has_suffix(name, "/data.pkl"))
            return "it is a PyTorch file; save its tensors as .safetensors, .npz or .npy";
    }
    return file->tensors.count ? NULL : "it holds no NumPy arrays";
}

void close_npz(struct tensor_file *file)
{
    if (file->npz && file->npz->archive)
        zip_discard(file->npz->archive);
}

/* With no `to`, the bytes are only passed over. */
static const char *read_member(struct pool *pool, struct npz_reader *r, zip_file_t *member,
                               unsigned char *to, uint64_t size)
{
    for (uint64_t at = 0; at < size;) {
        zip_int64_t count = zip_fread(member, to ? to + at : r->piece, MIN(size - at, PIECE));
        if (count <= 0)
            return pool_format(pool, "the archive is damaged: %s",
                               count ? zip_file_strerror(member) : "the array ends early");
        at += (uint64_t)count;
    }
    return NULL;
}

static const char *check_packing(const zip_stat_t *facts, size_t archive_size)
{
    if (facts->encryption_method != ZIP_EM_NONE)
        return "it is encrypted";
    if (facts->comp_method != ZIP_CM_STORE && facts->comp_method != ZIP_CM_DEFLATE)
        return "it is not compressed as numpy.savez_compressed does it; save it again with that";
    bool fits =
        facts->comp_size <= archive_size &&
        (facts->comp_method == ZIP_CM_STORE ? facts->size == facts->comp_size
                                            : facts->size / MOST_INFLATION <= facts->comp_size);
    return fits ? NULL : "the archive is damaged: it cannot hold as many bytes as it claims";
}

const char *describe_npz_member(struct pool *pool, struct tensor_file *file,
                                struct listed_tensor *t)
{
    struct npz_reader *r = file->npz;
    zip_stat_t facts;
    if (zip_stat_index(r->archive, t->member, 0, &facts) != 0)
        return last_error(pool, r->archive);
    const char *fault = check_packing(&facts, file->bytes.size);
    zip_file_t *member = fault ? NULL : zip_fopen_index(r->archive, t->member, 0);
    if (!member)
        return fault ? fault : last_error(pool, r->archive);
    struct bytes start = {r->piece, MIN(facts.size, 2 * MOST_NPY_HEADER)};
    fault = read_member(pool, r, member, r->piece, start.size);
    uint64_t position = r->io.position - start.size;
    zip_fclose(member);
    if (fault || (fault = parse_npy_header(pool, start, facts.size, &t->stored)))
        return fault;
    t->member_size = facts.size;
    t->stored.is_compressed = facts.comp_method != ZIP_CM_STORE;
    if (t->stored.is_compressed)
        return NULL;
    if (position > file->bytes.size - facts.size ||
        memcmp(file->bytes.at + position, start.at, start.size) != 0)
        return "the archive is damaged: the array is not where it should be";
    t->stored.offset += position;
    return NULL;
}

const char *load_npz_member(struct pool *pool, struct tensor_file *file, struct listed_tensor *t)
{
    struct npz_reader *r = file->npz;
    zip_file_t *member = zip_fopen_index(r->archive, t->member, 0);
    if (!member)
        return last_error(pool, r->archive);
    unsigned char *copy = t->stored.is_compressed ? pool_allocate(pool, t->member_size, 1) : NULL;
    const char *fault = read_member(pool, r, member, copy, t->member_size);
    /* libzip compares the checksum when it finds the end. */
    zip_int64_t more = fault ? 0 : zip_fread(member, r->piece, 1);
    if (more)
        fault = pool_format(pool, "the archive is damaged: %s",
                            more < 0 ? zip_file_strerror(member) : "the array is too long");
    zip_fclose(member);
    if (copy)
        t->stored.bytes = copy + (t->member_size - t->stored.size);
    return fault;
}

static bool add_member(struct pool *pool, zip_t *archive, const struct tensor_data *tensor)
{
    enum { START_OF_1980 = 1 << 5 | 1 }; /* so that equal tensors give equal files */
    struct bytes header = make_npy_header(pool, &tensor->form);
    const zip_buffer_fragment_t parts[] = {{(void *)header.at, header.size},
                                           {(void *)tensor->elements, form_size(&tensor->form)}};
    zip_source_t *source = zip_source_buffer_fragment(archive, parts, parts[1].length ? 2 : 1, 0);
    zip_int64_t number =
        source ? zip_file_add(archive, pool_format(pool, "%s.npy", tensor->form.name), source, 0)
               : -1;
    if (number < 0)
        zip_source_free(source);
    return number >= 0 &&
           zip_set_file_compression(archive, (uint64_t)number, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, (uint64_t)number, 0, START_OF_1980, 0) == 0;
}

const char *write_npz(struct pool *pool, FILE *stream, const struct tensor_data *tensors,
                      size_t count)
{
    const char *fault = NULL;
    struct archive_io io = {.stream = stream};
    zip_t *archive = open_archive(pool, &io, &fault);
    if (!archive)
        return fault;
    size_t added = 0;
    while (added < count && add_member(pool, archive, &tensors[added]))
        added++;
    if (added == count && zip_close(archive) == 0)
        return NULL;
    int error = zip_error_code_system(&io.error);
    fault = error == ESPIPE ? "an .npz cannot go into a pipe, but .npy and .safetensors can"
            : error         ? strerror(error)
                            : last_error(pool, archive);
    zip_discard(archive);
    return fault;
}
