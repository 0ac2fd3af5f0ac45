/* Finds the namespace of an extern "C" function, which its symbol does not show. */
#include <ctype.h>

#include "compiler/toolchain/functions.h"

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static size_t token_length(const char *at)
{
    size_t length = word_length(at);
    if (length || !strchr("#\"'", *at))
        return MAX(length, 1);
    for (length = 1; at[length] && at[length] != '\n' && (*at == '#' || at[length] != *at);)
        length += 1 + (at[length] == '\\' && at[length + 1]);
    return length + (at[length] != '\0');
}

const char *qualify_function(struct pool *pool, const char *source, const char *name)
{
    string_list scopes = {0}; /* "a::b::" for each open brace, or NULL if it is no namespace's */
    const char *scope = "", *opening = NULL, *found = NULL;
    for (size_t length; !found && *(source += strspn(source, " \t\r\n")); source += length) {
        length = token_length(source);
        const char *next = source + length + strspn(source + length, " \t\r\n");
#define IS(word) (length == strlen(word) && strncmp(source, word, length) == 0)
        if (scope && IS("namespace")) {
            size_t own = 0;
            while (word_length(next + own) || next[own] == ':')
                own++;
            opening = own ? pool_format(pool, "%s%.*s::", scope, (int)own, next) : scope;
        } else if (*source == '"' && *next == '{') {
            opening = scope;
        } else if (IS("{")) {
            PUSH(scopes, scope);
            scope = opening;
            opening = NULL;
        } else if (IS("}") && scopes.count > 0) {
            scope = scopes.items[--scopes.count];
        } else if (IS(";")) {
            opening = NULL;
        } else if (scope && IS(name) && *next == '(') {
            found = pool_format(pool, "%s%s", scope, name);
        }
    }
    free(scopes.items);
    return found ? found : name;
}
