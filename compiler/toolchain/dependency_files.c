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
    if (!file_begins_with(archive, "!<thin>\n") || !read_file(pool, NULL, NULL, archive, &bytes))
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
            PUSH(*paths, path_beside(pool, archive, pool_copy(pool, names, (size_t)(end - names))));
        return;
    }
}

/* Compilers do not list what the assembler reads, as in asm(".incbin \"table.bin\""), or in a macro
 * such as INCBIN(table, "table.bin"). */
static void add_assembled_files(struct workspace *w, const struct job *job, const char *source,
                                string_list *paths)
{
    struct pool pool = {0};
    struct bytes bytes = {(const unsigned char *)"", 0};
    read_file(&pool, NULL, NULL, source, &bytes);
    for (const char *at = (const char *)bytes.at; (at = strcasestr(at, "incbin"));)
        for (const char *end = strchrnul(at, '\n'); at < end; at++) {
            const char *name =
                *at == '"' ? pool_copy(w->pool, at + 1, strcspn(at + 1, "\\\"\n")) : "";
            if (*name && is_plain_file(path_from(&pool, job_folder(w, job), name)))
                PUSH(*paths, name);
        }
    pool_free(&pool);
}

string_list list_dependencies(struct workspace *w, const struct job *job, const char *depfile)
{
    const char *folder = job_folder(w, job);
    string_list paths = {0};
    struct bytes text;
    if (job->tracking != UNTRACKED &&
        read_file(w->pool, NULL, NULL, path_from(w->pool, folder, depfile), &text))
        read_prerequisites(w->pool, (const char *)text.at, job->tracking == BY_LINKER, &paths);
    for (size_t i = 0, listed = paths.count; i < listed; i++) {
        const char *path = path_from(w->pool, folder, paths.items[i]);
        if (job->tracking == BY_LINKER)
            add_thin_members(w->pool, path, &paths);
        else
            add_assembled_files(w, job, path, &paths);
    }
    return paths;
}

static void add_if_absent(struct pool *pool, const char *folder, const char *name,
                          string_list *absent)
{
    const char *path = path_from(pool, folder, name);
    EACH(known, *absent)
        if (strcmp(*known, path) == 0)
            return;
    if (access(path, F_OK) != 0)
        PUSH(*absent, path);
}

void list_absent_libraries(struct workspace *w, const struct job *job, const string_list *read,
                           const string_list *folders, string_list *absent)
{
    struct pool *pool = w->pool;
    string_list real_folders = {0};
    EACH(folder, *folders)
        PUSH(real_folders, real_path(pool, *folder));
    EACH(path, *read) {
        const char *name = base_name(*path);
        if (has_suffix(name, ".o"))
            continue;
        int stem = (int)(HAS_ANY_SUFFIX(name, ".a", ".so") ? strrchr(name, '.') - name : 0);
        const char *shared = stem ? pool_format(pool, "%.*s.so", stem, name) : name,
                   *archive = stem ? pool_format(pool, "%.*s.a", stem, name) : name;
        add_if_absent(pool, job_folder(w, job), path_beside(pool, *path, shared), absent);
        EACH(folder, real_folders) {
            add_if_absent(pool, *folder, shared, absent);
            add_if_absent(pool, *folder, archive, absent);
        }
    }
    free(real_folders.items);
}
