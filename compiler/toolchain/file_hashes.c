/* Hashes the files and folders that jobs depend on, to tell later whether any has changed. */
#define XXH_INLINE_ALL
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "compiler/toolchain/cache.h"

/* A file this large outside a workspace is a tool or a library. It is known by its inode and by the
 * time of its last change, which unlike the time of modification cannot be set back. */
enum { LARGE_FILE = 4 << 20 };

static bool is_in_a_workspace(struct job *job, const char *path)
{
    return mask_workspaces(&job->scratch, path) != path;
}

/* A link in a workspace leads to the user's files. */
static const char *locate(struct job *job, const char *path)
{
    path = path_from(&job->scratch, job->folder, path);
    return is_in_a_workspace(job, path) ? real_path(&job->scratch, path) : path;
}

bool is_temporary(struct job *job, const char *path)
{
    path = locate(job, path);
    return is_in_a_workspace(job, path) && access(path, F_OK) == 0;
}

static const char *format_hash(struct job *job, XXH128_hash_t hash)
{
    return pool_format(job->cache->pool, "%016llx%016llx", (unsigned long long)hash.high64,
                       (unsigned long long)hash.low64);
}

const char *hash_texts(struct job *job, const string_list *texts)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    EACH(text, *texts) {
        const char *masked = mask_workspaces(&job->scratch, *text);
        XXH3_128bits_update(&state, masked, strlen(masked) + 1);
    }
    return format_hash(job, XXH3_128bits_digest(&state));
}

static const char *hash_from_disk(struct job *job, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return NO_FILE_HASH;
    if (S_ISDIR(facts.st_mode)) {
        string_list paths = list_folder(&job->scratch, path, "");
        return hash_texts(job, &paths);
    }
    const int64_t marks[] = {facts.st_size,         (int64_t)facts.st_ino, facts.st_mtim.tv_sec,
                             facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec,  facts.st_ctim.tv_nsec};
    if (facts.st_size >= LARGE_FILE && !is_in_a_workspace(job, path))
        return format_hash(job, XXH3_128bits(marks, sizeof marks));
    struct pool pool = {0};
    struct bytes bytes;
    const char *hash = read_file(&pool, SILENTLY, NULL, path, &bytes)
                           ? format_hash(job, XXH3_128bits(bytes.at, bytes.size))
                           : NO_FILE_HASH;
    pool_free(&pool);
    return hash;
}

const char *hash_file(struct job *job, const char *path)
{
    struct cache *cache = job->cache;
    path = locate(job, path);
    /* A file of a workspace may yet change. */
    if (is_in_a_workspace(job, path))
        return hash_from_disk(job, path);
    size_t index = add_to_set(cache->pool, &cache->hashed, path, strlen(path));
    if (index == cache->hashes.count)
        POOL_PUSH(cache->pool, cache->hashes, hash_from_disk(job, path));
    return cache->hashes.items[index];
}

bool is_unchanged(struct job *job, const char *path)
{
    struct stat facts;
    path = locate(job, path);
    return stat(path, &facts) == 0 &&
           (facts.st_ctim.tv_sec != job->began.tv_sec
                ? facts.st_ctim.tv_sec < job->began.tv_sec
                : facts.st_ctim.tv_nsec <= job->began.tv_nsec) &&
           strcmp(hash_file(job, path), hash_from_disk(job, path)) == 0;
}

void note_reads(struct job *job, const string_list *paths)
{
    EACH(given, *paths) {
        const char *path = locate(job, *given);
        if (!is_in_a_workspace(job, path) && access(path, F_OK) == 0)
            add_if_new(job->cache->pool, &job->cache->files_read, path);
    }
}
