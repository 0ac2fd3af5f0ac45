/* Lists every folder whose contents could change what a preprocessor finds. A header may be sought
 * in a folder of the search path or beside another header, and from there in any subfolder that a
 * directive names. */
#include <sys/stat.h>

#include "compiler/base/hash.h"
#include "compiler/toolchain/cache.h"

struct member {
    UT_hash_handle hh;
};

/* A set of strings that keeps the order in which they were added. */
struct set {
    string_list texts;
    struct member *members;
};

static void add(struct pool *pool, struct set *set, const char *text, size_t length)
{
    struct member *member;
    HASH_FIND(hh, set->members, text, length, member);
    if (member)
        return;
    text = pool_copy(pool, text, length);
    member = POOL_NEW(pool, struct member);
    HASH_ADD_KEYPTR(hh, set->members, text, length, member);
    PUSH(set->texts, text);
}

static void set_free(struct set *set)
{
    HASH_CLEAR(hh, set->members);
    free(set->texts.items);
}

/* Line markers are as in: # 1 "/usr/include/math.h" 1 3, where the 1 is for entering the file. */
static bool list_headers(struct pool *pool, const char *text, struct set *headers)
{
    static const char marker[] = "\n# 1 \"";
    while ((text = strstr(text, marker))) {
        text += sizeof marker - 1;
        size_t length = strcspn(text, "\"\\\n");
        if (text[length] != '"')
            return false;
        if (has_prefix(text + length, "\" 1") && *text != '<')
            add(pool, headers, text, length);
    }
    return headers->texts.count > 0;
}

static bool list_search_path(struct pool *pool, const char *messages, struct set *folders)
{
    static const char missing[] = "ignoring nonexistent directory \"";
    for (const char *at = messages; (at = strstr(at, missing));) {
        at += sizeof missing - 1;
        add(pool, folders, at, strcspn(at, "\"\n"));
    }
    const char *at = strstr(messages, "search starts here:"),
               *end = at ? strstr(at, "End of search list") : NULL;
    for (; end && (at = strstr(at, "\n ")) && at < end; at += 2)
        add(pool, folders, at + 2, strcspn(at + 2, "\n"));
    return end != NULL;
}

/* "a" and "a/b" for whatever looks like the name a/b/c.h, be it in a directive or in a macro. */
static void list_subfolders(struct pool *pool, const char *text, struct set *subfolders)
{
    for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
        const char *start = slash;
        while (start > text && !strchr(" \t\n\"<(,=*", start[-1]))
            start--;
        size_t length = (size_t)(slash - start), rest = strcspn(slash, " \t\n\">),");
        bool is_delimited = start > text && strchr("\"<(=", start[-1]);
        if (length > 0 && slash[-1] != '/' && rest > 1 && !memchr(start, ':', length) &&
            (is_delimited || memchr(slash, '.', rest)))
            add(pool, subfolders, start, length);
    }
}

static bool is_folder(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool trace_header_search(struct workspace *w, const struct job *job, const char *text,
                         const char *messages, string_list *present, string_list *absent)
{
    struct pool *pool = w->pool;
    const char *here = job_folder(w, job);
    struct set headers = {0}, folders = {0}, subfolders = {0}, seen = {0};
    bool is_sure = list_headers(pool, text, &headers) && list_search_path(pool, messages, &folders);
    list_subfolders(pool, messages, &subfolders); /* for the macros in its command */
    EACH(header, headers.texts) {
        struct bytes source = {(const unsigned char *)"", 0};
        is_sure &= read_file(pool, NULL, NULL, path_from(pool, here, *header), &source) &&
                   !strstr((const char *)source.at, "__TIMESTAMP__");
        list_subfolders(pool, (const char *)source.at, &subfolders);
        const char *beside = path_beside(pool, *header, ".");
        add(pool, &folders, beside, strlen(beside));
        PUSH(*present, *header);
    }
    add(pool, &subfolders, ".", 1);
    EACH(folder, folders.texts) {
        if (!is_folder(path_from(pool, here, *folder))) {
            PUSH(*absent, *folder);
            continue;
        }
        EACH(subfolder, subfolders.texts) {
            const char *path = path_from(pool, *folder, *subfolder),
                       *full = path_from(pool, here, path);
            if (!is_folder(full) || is_temporary(w, job, path))
                continue;
            size_t before = seen.texts.count;
            full = real_path(pool, full);
            add(pool, &seen, full, strlen(full));
            if (seen.texts.count > before)
                PUSH(*present, path);
        }
    }
    set_free(&headers);
    set_free(&folders);
    set_free(&subfolders);
    set_free(&seen);
    return is_sure;
}
