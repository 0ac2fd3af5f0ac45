/* Tells formats apart. Raw bytes have no magic number, so a file of another format would pass for
 * them whenever its size happened to fit. */
#include "compiler/tensors/tensor_formats.h"

#define MARK(text)                                      \
    {                                                   \
        (const unsigned char *)(text), sizeof(text) - 1 \
    }

static bool begins_with(struct bytes bytes, struct bytes mark)
{
    return bytes.size >= mark.size && memcmp(bytes.at, mark.at, mark.size) == 0;
}

enum tensor_format format_by_name(const char *path)
{
    return has_suffix(path, ".npy")           ? NPY
           : has_suffix(path, ".npz")         ? NPZ
           : has_suffix(path, ".safetensors") ? SAFETENSORS
           : has_suffix(path, ".json")        ? SHARD_INDEX
                                              : RAW_BYTES;
}

enum tensor_format format_by_contents(struct bytes bytes)
{
    static const struct bytes npy = MARK("\x93NUMPY"), zip = MARK("PK\3\4"),
                              field = MARK("\"data_offsets\"");
    if (begins_with(bytes, npy))
        return NPY;
    /* A safetensors file has no mark: only eight bytes of length, and then its JSON. */
    if (bytes.size > 8 && memcmp(bytes.at + 4, "\0\0\0\0{", 5) == 0 &&
        memmem(bytes.at, MIN(bytes.size, 1 << 20), field.at, field.size))
        return SAFETENSORS;
    return begins_with(bytes, zip) ? NPZ : RAW_BYTES;
}

const char *foreign_by_name(const char *path)
{
    static const struct {
        const char *kind, *suffixes[12];
    } known[] = {
        {"text", {".txt", ".csv", ".tsv", ".json", ".jsonl", ".yaml", ".yml", ".xml", ".mtx"}},
        {"a PyTorch file", {".pt", ".pth", ".ckpt"}},
        {"a Python pickle", {".pkl", ".pickle", ".joblib"}},
        {"a model in another format", {".onnx", ".gguf", ".pb", ".tflite", ".keras", ".msgpack"}},
        {"an HDF5, NetCDF, FITS or MATLAB file", {".h5", ".hdf5", ".hdf", ".nc", ".fits", ".mat"}},
        {"a table", {".parquet", ".arrow", ".feather", ".xls", ".xlsx", ".ods"}},
        {"a picture",
         {".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".exr", ".ppm",
          ".pgm"}},
        {"sound or video", {".wav", ".flac", ".mp3", ".ogg", ".mp4"}},
        {"a compressed file or an archive", {".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"}},
        {"a graph or a plan", {".gk", ".gkp"}},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (has_listed_suffix(path, known[i].suffixes))
            return known[i].kind;
    return NULL;
}

/* It uses only magic numbers that are too long or too odd to be the first elements of a tensor. */
const char *foreign_by_contents(struct bytes bytes)
{
    static const struct {
        const char *kind;
        struct bytes mark;
    } known[] = {
        {"a PyTorch file", MARK("\x80\2\x8a\x0a\x6c\xfc\x9c\x46")},
        {"a GGUF model", MARK("GGUF\3\0\0\0")},
        {"a GGUF model", MARK("GGUF\2\0\0\0")},
        {"an HDF5 file", MARK("\x89HDF\r\n\x1a\n")},
        {"a MATLAB file", MARK("MATLAB ")},
        {"a FITS file", MARK("SIMPLE  =")},
        {"a Matrix Market file", MARK("%%MatrixMarket")},
        {"an Arrow table", MARK("ARROW1\0\0")},
        {"a Parquet table", MARK("PAR1\x15")},
        {"a PNG picture", MARK("\x89PNG\r\n\x1a\n")},
        {"a JPEG picture", MARK("\xff\xd8\xff\xe0\0\x10JFIF")},
        {"compressed with xz", MARK("\xfd"
                                    "7zXZ\0")},
        {"compressed with zstd", MARK("\x28\xb5\x2f\xfd")},
        {"a web page", MARK("<!DOCTYPE ")},
        {"a web page", MARK("<!doctype ")},
        {"a plan", MARK(GKP_MAGIC)},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (begins_with(bytes, known[i].mark))
            return known[i].kind;
    if (bytes.size > 12 && memcmp(bytes.at, "RIFF", 4) == 0 && memcmp(bytes.at + 8, "WAVE", 4) == 0)
        return "a WAV sound";
    /* After gzip's short mark come flags, a time, a level and a system: Unix, or unknown. */
    if (bytes.size > 18 && memcmp(bytes.at, "\x1f\x8b\x08", 3) == 0 && bytes.at[3] < 32 &&
        bytes.at[8] <= 4 && (bytes.at[9] == 3 || bytes.at[9] == 255))
        return "compressed with gzip";
    /* A pickle gives its protocol, then the length of its first frame; and it ends with a dot. */
    bool is_pickle = bytes.size > 12 && bytes.at[0] == 0x80 && (bytes.at[1] | 1) == 5 &&
                     bytes.at[2] == 0x95 && bytes.at[bytes.size - 1] == '.';
    return is_pickle ? "a Python pickle" : NULL;
}

bool is_lfs_pointer(struct bytes bytes)
{
    static const struct bytes mark = MARK("version https://git-lfs.");
    return bytes.size < 1024 && begins_with(bytes, mark);
}

/* As numpy.savetxt writes them. A few bytes of raw numbers may look so by chance. */
bool is_numbers_as_text(struct bytes bytes)
{
    bool has_digit = false, has_separator = false;
    if (bytes.size < 4 || (bytes.size < 8 && bytes.at[bytes.size - 1] != '\n'))
        return false;
    for (const unsigned char *c = bytes.at; c < bytes.at + MIN(bytes.size, 4096); c++) {
        if (!*c || !strchr("0123456789+-.eE[] \t\r\n,;", *c))
            return false;
        has_digit |= *c >= '0' && *c <= '9';
        has_separator |= strchr(" \t\n,;", *c) != NULL;
    }
    return has_digit && has_separator;
}
