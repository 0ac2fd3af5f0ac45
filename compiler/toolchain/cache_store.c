/* The cache's folder: a file for each key, of which the least recently used are dropped. Nothing
 * here is reported, since a cache that does not work only costs time. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/sort.h"
#include "compiler/base/text.h"
#include "compiler/toolchain/cache.h"
#include "runtime/plan/plan.h"

/* It changes with the layout of an entry. Only files that end with it are ever dropped. */
#define SUFFIX ".gkc1"

const char *find_cache_folder(struct pool *pool)
{
    const char *named = getenv("GKC_CACHE_DIR"), *caches = from_environment("XDG_CACHE_HOME", NULL),
               *home = from_environment("HOME", NULL);
    if (named)
        return *named ? absolute_path(pool, named) : NULL;
    return caches ? pool_format(pool, "%s/gkc", caches)
           : home ? pool_format(pool, "%s/.cache/gkc", home)
                  : NULL;
}

bool load_entry(struct pool *pool, const char *folder, const char *key, struct bytes *bytes)
{
    const char *path = pool_format(pool, "%s/%s" SUFFIX, folder, key);
    uint64_t checksum;
    if (!read_file(pool, NULL, NULL, path, bytes) || bytes->size < sizeof checksum)
        return false;
    bytes->size -= sizeof checksum;
    memcpy(&checksum, bytes->at + bytes->size, sizeof checksum);
    utimensat(AT_FDCWD, path, NULL, 0);
    return checksum == gk_hash(bytes->at, bytes->size);
}

/* The cache's code will be run, so only its owner may write there. */
static void make_folders(struct pool *pool, const char *folder)
{
    char *path = pool_format(pool, "%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

struct cached_file {
    const char *name;
    uint64_t size;
};

static void trim_folder(struct pool *pool, const char *folder)
{
    uint64_t most, total = 0;
    if (!parse_size(from_environment("GKC_CACHE_SIZE", ""), &most))
        most = 1 << 30;
    DIR *dir = opendir(folder);
    if (!dir)
        return;
    VECTOR(struct keyed) by_age = {0};
    VECTOR(struct cached_file) files = {0};
    struct stat facts;
    for (const struct dirent *file; (file = readdir(dir));) {
        if (!has_suffix(file->d_name, SUFFIX) || fstatat(dirfd(dir), file->d_name, &facts, 0) != 0)
            continue;
        uint64_t used =
            (uint64_t)facts.st_mtim.tv_sec * 1000000000 + (uint64_t)facts.st_mtim.tv_nsec;
        PUSH(by_age, (struct keyed){~used, (uint32_t)files.count});
        PUSH(files,
             (struct cached_file){pool_format(pool, "%s", file->d_name), (uint64_t)facts.st_size});
    }
    sort_keyed(by_age.items, by_age.count);
    EACH(next, by_age)
        if ((total += files.items[next->item].size) > most)
            unlinkat(dirfd(dir), files.items[next->item].name, 0);
    closedir(dir);
    free(by_age.items);
    free(files.items);
}

void save_entry(struct pool *pool, const char *folder, const char *key, const byte_list *bytes)
{
    static bool has_trimmed;
    struct output output;
    uint64_t checksum = gk_hash(bytes->items, bytes->count);
    if (!has_trimmed)
        trim_folder(pool, folder);
    has_trimmed = true;
    make_folders(pool, folder);
    if (!open_output(&output, NULL, pool_format(pool, "%s/%s" SUFFIX, folder, key)))
        return;
    fwrite(bytes->items, 1, bytes->count, output.stream);
    fwrite(&checksum, sizeof checksum, 1, output.stream);
    finish_output(&output, NULL);
}
