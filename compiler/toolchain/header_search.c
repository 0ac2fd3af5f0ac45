/* Lists every folder whose contents could change what a preprocessor finds. A header may be sought
 * in a folder of the search path or beside another header, and from there in any subfolder that a
 * directive names. */
#include <sys/stat.h>

#include "compiler/toolchain/cache.h"

/* Line markers are as in: # 1 "/usr/include/math.h" 1 3, where the 1 is for entering the file. */
static bool list_headers(struct pool *pool, const char *text, struct string_set *headers)
{
    static const char marker[] = "\n# 1 \"";
    while ((text = strstr(text, marker))) {
        text += sizeof marker - 1;
        size_t length = strcspn(text, "\"\\\n");
        if (text[length] != '"')
            return false;
        if (has_prefix(text + length, "\" 1") && *text != '<')
            add_to_set(pool, headers, text, length);
    }
    return headers->texts.count > 0;
}

static bool list_search_path(struct pool *pool, const char *messages, struct string_set *folders)
{
    static const char missing[] = "ignoring nonexistent directory \"";
    for (const char *at = messages; (at = strstr(at, missing));) {
        at += sizeof missing - 1;
        add_to_set(pool, folders, at, strcspn(at, "\"\n"));
    }
    const char *at = strstr(messages, "search starts here:"),
               *end = at ? strstr(at, "End of search list") : NULL;
    for (; end && (at = strstr(at, "\n ")) && at < end; at += 2)
        add_to_set(pool, folders, at + 2, strcspn(at + 2, "\n"));
    return end != NULL;
}

/* "a" and "a/b" for whatever looks like the name a/b/c.h, be it in a directive or in a macro. */
static void list_subfolders(struct pool *pool, const char *text, struct string_set *subfolders)
{
    for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
        const char *start = slash;
        while (start > text && !strchr(" \t\n\"<(,=*", start[-1]))
            start--;
        size_t length = (size_t)(slash - start), rest = strcspn(slash, " \t\n\">),");
        bool is_delimited = start > text && strchr("\"<(=", start[-1]);
        if (length > 0 && slash[-1] != '/' && rest > 1 && !memchr(start, ':', length) &&
            (is_delimited || memchr(slash, '.', rest)))
            add_to_set(pool, subfolders, start, length);
    }
}

static bool is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool trace_header_search(struct job *job, const char *text, const char *messages,
                         struct manifest *manifest)
{
    struct pool *pool = &job->scratch;
    struct string_set headers = {0}, folders = {0}, subfolders = {0}, seen = {0};
    if (!list_headers(pool, text, &headers) || !list_search_path(pool, messages, &folders))
        return false;
    list_subfolders(pool, messages, &subfolders); /* for the macros in its command */
    EACH(header, headers.texts) {
        struct bytes source;
        if (!read_file(pool, SILENTLY, NULL, path_from(pool, job->folder, *header), &source) ||
            strstr((const char *)source.at, "__TIMESTAMP__"))
            return false;
        list_subfolders(pool, (const char *)source.at, &subfolders);
        add_if_new(pool, &folders, path_beside(pool, *header, "."));
        POOL_PUSH(pool, manifest->present, *header);
    }
    add_if_new(pool, &subfolders, ".");
    EACH(folder, folders.texts) {
        if (!is_folder(path_from(pool, job->folder, *folder))) {
            add_if_new(pool, &manifest->absent, *folder);
            continue;
        }
        EACH(subfolder, subfolders.texts) {
            const char *path = path_from(pool, *folder, *subfolder),
                       *full = path_from(pool, job->folder, path);
            if (is_folder(full) && !is_temporary(job, path) &&
                add_if_new(pool, &seen, real_path(pool, full)))
                POOL_PUSH(pool, manifest->present, path);
        }
    }
    return true;
}
