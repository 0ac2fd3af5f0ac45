/* The cache's folder: a file for each key, of which the least recently used are dropped. Nothing
 * here is reported, since a cache that does not work only costs time.
 *
 * An entry has its manifest, its contents and a checksum. The manifest has each path and its hash,
 * and then an empty path; each of those ends with a NUL. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/sort.h"
#include "compiler/toolchain/cache.h"
#include "runtime/plan/plan.h"

/* Only files that end with it are ever dropped. */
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

bool load_entry(struct job *job, string_list *paths, struct bytes *contents)
{
    struct pool *pool = &job->scratch;
    const char *file = pool_format(pool, "%s/%s" SUFFIX, job->cache->folder, job->key);
    struct bytes entry;
    uint64_t checksum;
    if (!read_file(pool, SILENTLY, NULL, file, &entry) || entry.size < sizeof checksum)
        return false;
    entry.size -= sizeof checksum;
    memcpy(&checksum, entry.at + entry.size, sizeof checksum);
    utimensat(AT_FDCWD, file, NULL, 0);
    if (checksum != gk_hash(entry.at, entry.size))
        return false;
    const char *start = (const char *)entry.at, *at = start;
    for (const char *hash; *at; at = hash + strlen(hash) + 1) {
        const char *path = unmask_workspaces(pool, at);
        hash = at + strlen(at) + 1;
        POOL_PUSH(pool, *paths, path);
        if (strcmp(hash, hash_file(job, path)) != 0)
            return false;
    }
    *contents =
        (struct bytes){(const unsigned char *)at + 1, entry.size - (size_t)(at + 1 - start)};
    return true;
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

static void trim_folder(struct pool *pool, const char *folder)
{
    uint64_t most, total = 0;
    if (!parse_size(from_environment("GKC_CACHE_SIZE", ""), &most))
        most = 1 << 30;
    string_list paths = list_folder(pool, folder, SUFFIX);
    heap by_age = {0};
    struct stat facts;
    for (uint32_t i = 0; i < paths.count; i++)
        if (stat(paths.items[i], &facts) == 0)
            heap_push(
                &by_age,
                ~((uint64_t)facts.st_mtim.tv_sec * 1000000000 + (uint64_t)facts.st_mtim.tv_nsec),
                i);
    while (by_age.count > 0) {
        const char *path = paths.items[heap_pop(&by_age).item];
        if (stat(path, &facts) == 0 && (total += (uint64_t)facts.st_size) > most)
            unlink(path);
    }
    free(by_age.items);
}

/* Looking at every entry of a large cache takes longer than compiling a kernel. Keys are random, so
 * this picks one new entry in 256. */
static bool is_time_to_trim(const char *folder, const char *key)
{
    enum { LARGE_LISTING = 64 << 10 };
    struct stat facts;
    return has_prefix(key, "00") || stat(folder, &facts) != 0 || facts.st_size < LARGE_LISTING;
}

typedef VECTOR(char) byte_list;

static void add_line(struct pool *pool, const char *path, const char *hash, byte_list *entry)
{
    path = mask_workspaces(pool, path);
    POOL_APPEND(pool, *entry, path, strlen(path) + 1);
    POOL_APPEND(pool, *entry, hash, strlen(hash) + 1);
}

void save_entry(struct job *job, const struct manifest *manifest, const char *text,
                struct bytes bytes)
{
    static bool has_trimmed;
    struct pool *pool = &job->scratch;
    const char *folder = job->cache->folder;
    byte_list entry = {0};
    EACH(path, manifest->present) {
        add_line(pool, *path, hash_file(job, *path), &entry);
        if (!is_unchanged(job, *path))
            return;
    }
    EACH(path, manifest->absent.texts)
        add_line(pool, *path, NO_FILE_HASH, &entry);
    POOL_PUSH(pool, entry, '\0');
    POOL_APPEND(pool, entry, text, strlen(text) + 1);
    POOL_APPEND(pool, entry, bytes.at, bytes.size);
    uint64_t checksum = gk_hash(entry.items, entry.count);
    POOL_APPEND(pool, entry, &checksum, sizeof checksum);
    if (!has_trimmed && is_time_to_trim(folder, job->key)) {
        trim_folder(pool, folder);
        has_trimmed = true;
    }
    make_folders(pool, folder);
    write_file(SILENTLY, pool_format(pool, "%s/%s" SUFFIX, folder, job->key), entry.items,
               entry.count);
}
