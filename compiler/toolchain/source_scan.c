/* The scan does not evaluate conditions or macros. Any file that a directive names counts, in any
 * folder where it could be sought, so the scan errs only by finding too much. */
#include "compiler/toolchain/source_scan.h"

#include "compiler/toolchain/flags.h"

struct scan {
    struct pool *pool;
    string_list folders, found;
    struct string_set seen; /* the real paths of those found */
};

static void add_file(struct scan *s, const char *path)
{
    if (is_plain_file(path) && add_if_new(s->pool, &s->seen, real_path(s->pool, path)))
        POOL_PUSH(s->pool, s->found, path);
}

static void look_for(struct scan *s, const char *neighbour, const char *name, size_t length)
{
    name = pool_copy(s->pool, name, length);
    add_file(s, path_beside(s->pool, neighbour, name));
    EACH(folder, s->folders)
        add_file(s, path_from(s->pool, *folder, name));
}

/* Whatever is between quotes or angle brackets, or has a dot, as in STRING(table.h). */
static void read_names(struct scan *s, const char *path, const char *at, const char *end)
{
    while (at < end) {
        size_t length = strcspn(at, " \t\r\n\"<>(),=\\");
        if (*at == '"' || *at == '<')
            look_for(s, path, at + 1, strcspn(at + 1, "\">\\\n"));
        else if (memchr(at, '.', length))
            look_for(s, path, at, length);
        at += MAX(length, 1);
    }
}

static void read_source(struct scan *s, const char *path)
{
    struct pool pool = {0};
    for (const char *line = read_text(&pool, path), *end; *line; line = end + (*end != '\0')) {
        for (end = strchrnul(line, '\n'); *end && end > line && end[-1] == '\\';)
            end = strchrnul(end + 1, '\n');
        size_t length = (size_t)(end - line);
        if (line[strspn(line, " \t")] == '#' || memmem(line, length, "include", 7) ||
            memmem(line, length, "incbin", 6))
            read_names(s, path, line, end);
    }
    pool_free(&pool);
}

static void add_linked_libraries(struct scan *s, const struct flag_reader *flags)
{
    string_list folders = {0};
    list_folders(flags, "-L", &folders);
    EACH(word, flags->words)
        for (size_t i = 0; has_prefix(*word, "-l") && i < folders.count; i++) {
            const char *folder = folders.items[i], *name = *word + 2;
            add_file(s, *name == ':' ? pool_format(s->pool, "%s/%s", folder, name + 1)
                                     : pool_format(s->pool, "%s/lib%s.so", folder, name));
            add_file(s, pool_format(s->pool, "%s/lib%s.a", folder, name));
        }
}

string_list scan_library_sources(struct pool *pool, const struct library *library,
                                 enum code_kind kind)
{
    static const char *const options[] = {"-I", "-iquote", "-isystem", "-idirafter",
                                          "--include-path"};
    const char *module = library->location->source->path;
    struct scan s = {.pool = pool};
    struct flag_reader flags = {pool, .folder = path_beside(pool, module, ".")};
    read_flags(&flags, library->flags[HOST_CODE].items, library->flags[HOST_CODE].count);
    if (kind == CUDA_CODE)
        read_flags(&flags, library->flags[kind].items, library->flags[kind].count);
    read_flags(&flags, library->link_flags[kind].items, library->link_flags[kind].count);
    POOL_APPEND(pool, s.folders, library->includes.items, library->includes.count);
    for (size_t i = 0; i < COUNT_OF(options); i++)
        list_folders(&flags, options[i], &s.folders);
    EACH(file, library->files[kind]) {
        add_file(&s, file->path);
        EACH(define, library->defines)
            read_names(&s, file->path, *define, strchr(*define, '\0'));
        EACH(word, flags.words)
            read_names(&s, file->path, *word, strchr(*word, '\0'));
    }
    EACH(path, flags.files.texts)
        add_file(&s, *path);
    add_linked_libraries(&s, &flags);
    for (size_t i = 0; i < s.found.count; i++)
        read_source(&s, s.found.items[i]);
    return s.found;
}
