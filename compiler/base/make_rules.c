#include "compiler/base/make_rules.h"

#include <unistd.h>

/* Reads a name, up to a space that is not escaped. */
static const char *read_name(struct pool *pool, const char **text)
{
    const char *at = *text;
    char *name = pool_copy(pool, at, strcspn(at, "\n")), *end = name;
    while (*at && !strchr(" \t\n", *at) && strncmp(at, "\\\n", 2) != 0) {
        size_t slashes = strspn(at, "\\");
        bool escapes = slashes > 0 && at[slashes] && strchr(" \t#:", at[slashes]);
        for (size_t i = 0; i < (escapes ? slashes / 2 : slashes); i++)
            *end++ = '\\';
        at += slashes + (slashes == 0 && strncmp(at, "$$", 2) == 0);
        if (escapes ? slashes % 2 : slashes == 0)
            *end++ = *at++;
    }
    *end = '\0';
    *text = at;
    return name;
}

void read_prerequisites(struct pool *pool, const char *text, bool is_by_line, string_list *paths)
{
    text = strstr(text, ": ");
    for (text = text ? text + 1 : ""; *(text += strspn(text, " \t")) && *text != '\n';) {
        size_t length = strcspn(text, "\n");
        length -= length >= 2 && strncmp(text + length - 2, " \\", 2) == 0 ? 2 : 0;
        const char *line = is_by_line ? pool_copy(pool, text, length) : NULL;
        if (strncmp(text, "\\\n", 2) == 0) {
            text += 2;
        } else if (line && (!strchr(line, '\\') || access(line, F_OK) == 0)) {
            POOL_PUSH(pool, *paths, line);
            text += length;
        } else {
            POOL_PUSH(pool, *paths, read_name(pool, &text));
        }
    }
}

static void write_name(FILE *out, const char *name)
{
    for (const char *c = name; *c; c++) {
        if (strchr(" #:", *c)) {
            for (const char *before = c; *c == ' ' && before > name && before[-1] == '\\'; before--)
                fputc('\\', out);
            fputc('\\', out);
        }
        if (*c == '$')
            fputc('$', out);
        fputc(*c, out);
    }
}

/* Make would take these as its own syntax, and no escape serves both it and Ninja. */
static bool can_be_named(struct diagnostics *d, const char *name)
{
    const char *bad = strpbrk(name, "\n\r\t;=|%*?[");
    bad = bad ? bad : has_suffix(name, "\\") || has_suffix(name, ")") ? strchr(name, 0) - 1 : NULL;
    return !bad || FAIL(d, NULL, "a dependency file cannot name %s, for its '%c'", name, *bad);
}

/* Writes a path as a compiler would, so that a copy of the project depends on its own files. */
static const char *path_for_rule(struct pool *pool, const char *main_file, const char *path)
{
    const char *real = real_path(pool, path), *folders[] = {"", path_beside(pool, main_file, "")};
    /* Ninja drops "x/.." without regard to links. */
    path = strstr(path, "/../") || *path == '~' ? real : path;
    if (*main_file == '/')
        return *path == '/' ? path : absolute_path(pool, path);
    for (size_t i = 0; *path == '/' && i < COUNT_OF(folders); i++) {
        const char *start =
            pool_format(pool, "%s/", real_path(pool, *folders[i] ? folders[i] : "."));
        if (strncmp(path, start, strlen(start)) == 0 && path[strlen(start)] != '~')
            return pool_format(pool, "%s%s", folders[i], path + strlen(start));
    }
    return path;
}

bool write_rule(struct diagnostics *d, const char *path, const char *target,
                const string_list *prerequisites)
{
    struct pool pool = {0};
    struct output output;
    struct string_set seen = {0};
    string_list names = {0};
    EACH(name, *prerequisites)
        if (add_if_new(&pool, &seen, real_path(&pool, *name)))
            POOL_PUSH(&pool, names, path_for_rule(&pool, prerequisites->items[0], *name));
    bool ok = can_be_named(d, target);
    EACH(name, names)
        ok = ok && can_be_named(d, *name);
    if ((ok = ok && open_output(&output, d, path))) {
        write_name(output.stream, target);
        fputc(':', output.stream);
        EACH(name, names) {
            fputs(" \\\n ", output.stream);
            write_name(output.stream, *name);
        }
        fputc('\n', output.stream);
        EACH(name, names) {
            write_name(output.stream, *name);
            fputs(":\n", output.stream);
        }
        ok = finish_output(&output, d);
    }
    pool_free(&pool);
    return ok;
}
