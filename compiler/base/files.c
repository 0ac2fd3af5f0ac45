#include "compiler/base/files.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_PIPED = 512 << 20 };

bool read_file(struct pool *pool, struct diagnostics *d, const struct location *location,
               const char *path, struct bytes *bytes)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return FAIL(d, location, "cannot read %s: %s", path, strerror(errno));
    /* The size is only a hint: the file may be a pipe. */
    struct stat facts = {0};
    fstat(fileno(file), &facts);
    size_t capacity = (S_ISREG(facts.st_mode) ? (size_t)facts.st_size : 0) + 2, size = 0;
    unsigned char *data = pool_allocate(pool, capacity, 1);
    while ((size += fread(data + size, 1, capacity - 1 - size, file)) == capacity - 1) {
        if (size >= MOST_PIPED) {
            fclose(file);
            return FAIL(d, location,
                        "%s has not ended after 512 MiB; so much must be in a plain file", path);
        }
        capacity = MIN(2 * capacity + 4096, MOST_PIPED + 1);
        data = memcpy(pool_allocate(pool, capacity, 1), data, size);
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error)
        return FAIL(d, location, "cannot read %s: %s", path, strerror(error));
    *bytes = (struct bytes){data, size};
    return true;
}

const char *read_text(struct pool *pool, const char *path)
{
    struct bytes bytes;
    return read_file(pool, SILENTLY, NULL, path, &bytes) ? (const char *)bytes.at : "";
}

string_list list_folder(struct pool *pool, const char *folder, const char *suffix)
{
    string_list paths = {0};
    struct dirent **files = NULL;
    int count = scandir(folder, &files, NULL, alphasort);
    if (count < 0 && errno == ENOMEM)
        out_of_memory();
    for (int i = 0; i < count; free(files[i++]))
        if (has_suffix(files[i]->d_name, suffix))
            POOL_PUSH(pool, paths, pool_format(pool, "%s/%s", folder, files[i]->d_name));
    free(files);
    return paths;
}

const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_beside(struct pool *pool, const char *neighbour, const char *path)
{
    int folder = path[0] == '/' ? 0 : (int)(base_name(neighbour) - neighbour);
    return pool_format(pool, "%.*s%s", folder, neighbour, path);
}

const char *absolute_path(struct pool *pool, const char *path)
{
    char here[PATH_MAX];
    return path[0] != '/' && getcwd(here, sizeof here) ? pool_format(pool, "%s/%s", here, path)
                                                       : path;
}

const char *real_path(struct pool *pool, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? pool_copy(pool, real, strlen(real)) : absolute_path(pool, path);
}

const char *from_environment(const char *variable, const char *usual)
{
    const char *value = getenv(variable);
    return value && *value ? value : usual;
}

bool has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path), tail = strlen(suffix);
    return length >= tail && strcasecmp(path + length - tail, suffix) == 0;
}

bool has_listed_suffix(const char *path, const char *const *suffixes)
{
    while (*suffixes && !has_suffix(path, *suffixes))
        suffixes++;
    return *suffixes != NULL;
}

/* It looks beside the program first, so that a build tree and a moved installation each use their
 * own. */
const char *find_standard_library(struct pool *pool)
{
    const char *own = real_path(pool, "/proc/self/exe");
    const char *folders[] = {path_beside(pool, own, "stdlib"),
                             path_beside(pool, own, "../share/gkc"), GK_DATA_DIR};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (access(pool_format(pool, "%s/std/blas.gk", folders[i]), F_OK) == 0)
            return folders[i];
    return NULL;
}

bool file_begins_with(const char *path, const char *text)
{
    char start[64];
    FILE *file = fopen(path, "rbe");
    size_t size = file ? fread(start, 1, sizeof start, file) : 0;
    if (file)
        fclose(file);
    return size >= strlen(text) && memcmp(start, text, strlen(text)) == 0;
}

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool has_listed_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}
