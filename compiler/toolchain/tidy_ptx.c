/* Takes out of nvcc's PTX what came from the way gkc called it. */
#include "compiler/toolchain/builder.h"

/* Notes the symbols, and blanks their lines: a kernel's address would need the device runtime. */
static void take_instances(struct builder *b, char *ptx)
{
    static const char marker[] = " gkc_symbol_";
    for (char *at = ptx; (at = strstr(at, marker));) {
        char *rest, *line = at, *end = strchrnul(at, '\n');
        size_t number = strtoul(at + sizeof marker - 1, &rest, 10);
        if (number < b->kernels.count && strncmp(rest, " = ", 3) == 0)
            b->instances[b->kernels.items[number]->number] =
                pool_copy(b->pool, rest + 3, strcspn(rest + 3, ";\n"));
        while (line > ptx && line[-1] != '\n')
            line--;
        memset(line, ' ', (size_t)(end - line));
        at = end;
    }
}

/* Private symbols hold a hash of the workspace's path, which differs from run to run. Their length
 * is part of their mangling, so the hash is overwritten and not removed. */
void blank_path_hashes(char *ptx)
{
    static const char *const prefixes[] = {"_GLOBAL__N__", "_INTERNAL_"};
    enum { HASH_LENGTH = 8 };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        for (char *at = ptx; (at = strstr(at, prefixes[i]));) {
            at += strlen(prefixes[i]);
            if (strspn(at, "0123456789abcdef") == HASH_LENGTH && at[HASH_LENGTH] == '_')
                memset(at, '0', HASH_LENGTH);
        }
}

/* With -lineinfo, paths lead through the workspace and a link. What follows is kept. */
static void shorten_paths(char *ptx)
{
    static const char start[] = "\"" NAMELESS_FOLDER "/gkc_";
    for (char *at = ptx; (at = strstr(at, start)); at++) {
        const char *kept = at + sizeof NAMELESS_FOLDER + 1, *slash = kept + strcspn(kept, "/\"");
        kept = *slash == '/' ? slash + 1 : kept;
        memmove(at + 1, kept, strlen(kept) + 1);
    }
}

void tidy_ptx(struct builder *b, char *ptx)
{
    blank_path_hashes(ptx);
    shorten_paths(ptx);
    take_instances(b, ptx);
}
