/* The files that a finished job has read: those in the dependency file that its tool wrote, and
 * those that tools leave out of it. */
#include <ar.h>
#include <unistd.h>

#include "compiler/base/make_rules.h"
#include "compiler/toolchain/cache.h"

/* A thin archive only names its members. Their paths are in the member "//", one on each line with
 * a slash after it. */
static void add_thin_members(struct pool *pool, const char *archive, string_list *paths)
{
    struct bytes bytes;
    if (!file_begins_with(archive, "!<thin>\n") ||
        !read_file(pool, SILENTLY, NULL, archive, &bytes))
        return;
    for (size_t at = SARMAG, size; at + sizeof(struct ar_hdr) <= bytes.size;
         at += size + size % 2) {
        const struct ar_hdr *header = (const void *)(bytes.at + at);
        at += sizeof *header;
        size = MIN(strtoul(header->ar_size, NULL, 10), bytes.size - at);
        if (!has_prefix(header->ar_name, "// "))
            continue;
        char *names = pool_copy(pool, bytes.at + at, size);
        for (char *end; (end = strstr(names, "/\n")); names = end + 2)
            POOL_PUSH(pool, *paths,
                      path_beside(pool, archive, pool_copy(pool, names, (size_t)(end - names))));
        return;
    }
}

/* Compilers do not list what the assembler reads, as in asm(".incbin \"table.bin\""), or in a macro
 * such as INCBIN(table, "table.bin"). */
static void add_assembled_files(struct job *job, const char *source, string_list *paths)
{
    struct pool *pool = &job->scratch;
    for (const char *at = read_text(pool, source); (at = strcasestr(at, "incbin"));)
        for (const char *end = strchrnul(at, '\n'); at < end; at++) {
            const char *name = *at == '"' ? pool_copy(pool, at + 1, strcspn(at + 1, "\\\"\n")) : "";
            if (*name && is_plain_file(path_from(pool, job->folder, name)))
                POOL_PUSH(pool, *paths, name);
        }
}

string_list list_dependencies(struct job *job, const char *depfile)
{
    struct pool *pool = &job->scratch;
    string_list paths = {0};
    read_prerequisites(pool, read_text(pool, path_from(pool, job->folder, depfile)),
                       job->tracking == BY_LINKER, &paths);
    for (size_t i = 0, listed = paths.count; i < listed; i++) {
        const char *path = path_from(pool, job->folder, paths.items[i]);
        if (job->tracking == BY_LINKER)
            add_thin_members(pool, path, &paths);
        else
            add_assembled_files(job, path, &paths);
    }
    return paths;
}

static void add_if_absent(struct pool *pool, const char *folder, const char *name,
                          struct manifest *manifest)
{
    const char *path = path_from(pool, folder, name);
    if (access(path, F_OK) != 0)
        add_if_new(pool, &manifest->absent, path);
}

void add_absent_libraries(struct job *job, struct manifest *manifest)
{
    struct pool *pool = &job->scratch;
    EACH(folder, job->library_folders)
        *folder = real_path(pool, *folder);
    EACH(path, manifest->present) {
        const char *name = base_name(*path);
        if (has_suffix(name, ".o"))
            continue;
        int stem = (int)(HAS_ANY_SUFFIX(name, ".a", ".so") ? strrchr(name, '.') - name : 0);
        const char *shared = stem ? pool_format(pool, "%.*s.so", stem, name) : name,
                   *archive = stem ? pool_format(pool, "%.*s.a", stem, name) : name;
        add_if_absent(pool, job->folder, path_beside(pool, *path, shared), manifest);
        EACH(folder, job->library_folders) {
            add_if_absent(pool, *folder, shared, manifest);
            add_if_absent(pool, *folder, archive, manifest);
        }
    }
}
