#include "compiler/toolchain/cache_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/sort.h"
#include "compiler/base/text.h"
#include "runtime/plan/plan.h"

/* It changes with the layout of an entry. Only files that end with it are ever dropped. */
#define SUFFIX ".gkc1"

const char *find_store(struct pool *pool)
{
    const char *named = getenv("GKC_CACHE_DIR"), *caches = from_environment("XDG_CACHE_HOME", NULL),
               *home = from_environment("HOME", NULL);
    if (named)
        return *named ? absolute_path(pool, named) : NULL;
    return caches ? pool_format(pool, "%s/gkc", caches)
           : home ? pool_format(pool, "%s/.cache/gkc", home)
                  : NULL;
}

bool take_from_store(struct pool *pool, const char *store, const char *name, struct bytes *bytes)
{
    const char *path = pool_format(pool, "%s/%s" SUFFIX, store, name);
    uint64_t checksum;
    if (!read_file(pool, NULL, NULL, path, bytes) || bytes->size < sizeof checksum)
        return false;
    bytes->size -= sizeof checksum;
    memcpy(&checksum, bytes->at + bytes->size, sizeof checksum);
    utimensat(AT_FDCWD, path, NULL, 0);
    return checksum == gk_hash(bytes->at, bytes->size);
}

/* Its code will be run, so only its owner may write there. */
static void make_folders(struct pool *pool, const char *store)
{
    char *path = pool_format(pool, "%s/", store);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

struct shelved {
    const char *name;
    uint64_t size;
};

static void trim_store(struct pool *pool, const char *store)
{
    uint64_t most, total = 0;
    if (!parse_size(from_environment("GKC_CACHE_SIZE", ""), &most))
        most = 1 << 30;
    DIR *folder = opendir(store);
    if (!folder)
        return;
    VECTOR(struct keyed) by_age = {0};
    VECTOR(struct shelved) files = {0};
    struct stat facts;
    for (const struct dirent *file; (file = readdir(folder));) {
        if (!has_suffix(file->d_name, SUFFIX) ||
            fstatat(dirfd(folder), file->d_name, &facts, 0) != 0)
            continue;
        uint64_t used =
            (uint64_t)facts.st_mtim.tv_sec * 1000000000 + (uint64_t)facts.st_mtim.tv_nsec;
        PUSH(by_age, (struct keyed){~used, (uint32_t)files.count});
        PUSH(files,
             (struct shelved){pool_format(pool, "%s", file->d_name), (uint64_t)facts.st_size});
    }
    sort_keyed(by_age.items, by_age.count);
    EACH(next, by_age)
        if ((total += files.items[next->item].size) > most)
            unlinkat(dirfd(folder), files.items[next->item].name, 0);
    closedir(folder);
    free(by_age.items);
    free(files.items);
}

void put_in_store(struct pool *pool, const char *store, const char *name, struct bytes bytes)
{
    static bool has_trimmed;
    struct output output;
    uint64_t checksum = gk_hash(bytes.at, bytes.size);
    if (!has_trimmed)
        trim_store(pool, store);
    has_trimmed = true;
    make_folders(pool, store);
    if (!open_output(&output, NULL, pool_format(pool, "%s/%s" SUFFIX, store, name)))
        return;
    fwrite(bytes.at, 1, bytes.size, output.stream);
    fwrite(&checksum, sizeof checksum, 1, output.stream);
    finish_output(&output, NULL);
}
