/* A manifest lists files and folders with their hashes, to tell later whether any has changed. */
#define XXH_INLINE_ALL
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "compiler/base/hash.h"
#include "compiler/toolchain/cache.h"

/* A file this large outside a workspace is a tool or a library. It is known by its inode and by the
 * time of its last change, which unlike the time of modification cannot be set back. */
enum { LARGE_FILE = 4 << 20 };

struct known_file {
    const char *path;
    XXH128_hash_t hash;
    bool is_listed;
    UT_hash_handle hh;
};

void cache_free(struct cache *cache)
{
    HASH_CLEAR(hh, cache->known);
}

static bool is_in_a_workspace(struct workspace *w, const char *path)
{
    return mask_workspaces(w, path) != path;
}

/* A link in a workspace leads to the user's files. */
static const char *locate(struct workspace *w, const struct job *job, const char *path)
{
    path = *path == '/' ? path : path_from(w->pool, job_folder(w, job), path);
    return is_in_a_workspace(w, path) ? real_path(w->pool, path) : path;
}

bool is_temporary(struct workspace *w, const struct job *job, const char *path)
{
    path = locate(w, job, path);
    return is_in_a_workspace(w, path) && access(path, F_OK) == 0;
}

/* The hashes are added up, since the order of a folder's names means nothing. */
static XXH128_hash_t hash_folder(const char *path)
{
    XXH128_hash_t sum = {1, 1};
    DIR *folder = opendir(path);
    for (const struct dirent *file; folder && (file = readdir(folder));) {
        XXH128_hash_t hash = XXH3_128bits(file->d_name, strlen(file->d_name));
        sum = (XXH128_hash_t){sum.low64 + hash.low64, sum.high64 + hash.high64};
    }
    if (folder)
        closedir(folder);
    return sum;
}

/* Zeros if it cannot be read. */
static XXH128_hash_t hash_from_disk(struct workspace *w, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return (XXH128_hash_t){0};
    if (S_ISDIR(facts.st_mode))
        return hash_folder(path);
    const int64_t marks[] = {facts.st_size,         (int64_t)facts.st_ino, facts.st_mtim.tv_sec,
                             facts.st_mtim.tv_nsec, facts.st_ctim.tv_sec,  facts.st_ctim.tv_nsec};
    if (facts.st_size >= LARGE_FILE && !is_in_a_workspace(w, path))
        return XXH3_128bits(marks, sizeof marks);
    struct pool pool = {0};
    struct bytes bytes;
    XXH128_hash_t hash = read_file(&pool, NULL, NULL, path, &bytes)
                             ? XXH3_128bits(bytes.at, bytes.size)
                             : (XXH128_hash_t){0};
    pool_free(&pool);
    return hash;
}

/* NULL for a file of a workspace, which may yet change. */
static struct known_file *remember_file(struct workspace *w, struct cache *cache, const char *path)
{
    if (is_in_a_workspace(w, path))
        return NULL;
    struct known_file *known;
    HASH_FIND(hh, cache->known, path, strlen(path), known);
    if (!known) {
        known = POOL_NEW(cache->pool, struct known_file);
        known->path = pool_copy(cache->pool, path, strlen(path));
        known->hash = cache->folder ? hash_from_disk(w, path) : known->hash;
        HASH_ADD_KEYPTR(hh, cache->known, known->path, strlen(path), known);
    }
    return known;
}

static const char *format_hash(struct pool *pool, XXH128_hash_t hash)
{
    return pool_format(pool, "%016llx%016llx", (unsigned long long)hash.high64,
                       (unsigned long long)hash.low64);
}

const char *hash_file(struct workspace *w, const struct job *job, const char *path)
{
    path = locate(w, job, path);
    const struct known_file *known = remember_file(w, job->cache, path);
    return format_hash(w->pool, known ? known->hash : hash_from_disk(w, path));
}

const char *hash_texts(struct workspace *w, const string_list *texts)
{
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    EACH(text, *texts) {
        const char *masked = mask_workspaces(w, *text);
        XXH3_128bits_update(&state, masked, strlen(masked) + 1);
    }
    return format_hash(w->pool, XXH3_128bits_digest(&state));
}

void note_read(struct workspace *w, const struct job *job, const char *path)
{
    struct known_file *known = remember_file(w, job->cache, locate(w, job, path));
    if (known && !known->is_listed && access(known->path, F_OK) == 0) {
        known->is_listed = true;
        PUSH(*job->cache->files_read, known->path);
    }
}

static bool was_changed_since(const char *path, struct timespec began)
{
    struct stat facts;
    return stat(path, &facts) != 0 || facts.st_ctim.tv_sec > began.tv_sec ||
           (facts.st_ctim.tv_sec == began.tv_sec && facts.st_ctim.tv_nsec > began.tv_nsec);
}

static void write_line(struct workspace *w, const char *path, const char *hash, byte_list *out)
{
    path = mask_workspaces(w, path);
    APPEND(*out, path, strlen(path) + 1);
    APPEND(*out, hash, strlen(hash) + 1);
}

bool write_manifest(struct workspace *w, const struct job *job, const string_list *present,
                    const string_list *absent, struct timespec began, byte_list *out)
{
    EACH(given, *present) {
        const char *path = locate(w, job, *given), *hash = hash_file(w, job, path);
        /* What was hashed must be what was compiled. */
        if (was_changed_since(path, began) ||
            strcmp(hash, format_hash(w->pool, hash_from_disk(w, path))) != 0)
            return false;
        write_line(w, *given, hash, out);
    }
    EACH(path, *absent)
        write_line(w, *path, format_hash(w->pool, (XXH128_hash_t){0}), out);
    PUSH(*out, '\0');
    return true;
}

const char *check_manifest(struct workspace *w, const struct job *job, const char *manifest,
                           string_list *paths)
{
    for (const char *hash; *manifest; manifest = hash + strlen(hash) + 1) {
        const char *path = unmask_workspaces(w, manifest);
        hash = manifest + strlen(manifest) + 1;
        PUSH(*paths, path);
        if (strcmp(hash, hash_file(w, job, path)) != 0)
            return NULL;
    }
    return manifest + 1;
}
