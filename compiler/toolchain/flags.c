#include "compiler/toolchain/flags.h"

#include <ctype.h>
#include <sys/stat.h>

/* A response file may name itself. */
enum { MOST_RESPONSE_FILES = 256 };

void split_words(struct pool *pool, const char *text, string_list *words)
{
    char *end = pool_copy(pool, text, strlen(text));
    while (*(text += strspn(text, " \t\r\n"))) {
        POOL_PUSH(pool, *words, end);
        for (char quote = 0; *text && (quote || !isspace((unsigned char)*text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = quote ? 0 : *text;
            else
                *end++ = *(text += *text == '\\' && text[1]);
        }
        *end++ = '\0';
    }
}

const char *path_from(struct pool *pool, const char *folder, const char *path)
{
    return *path == '/' ? path : pool_format(pool, "%s/%s", folder, path);
}

bool is_plain_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode);
}

static bool is_options_file_flag(const char *flag)
{
    return HAS_ANY_PREFIX(flag, "--options-file", "-optf");
}

static void note_file(struct flag_reader *r, const char *name, bool holds_flags)
{
    const char *path = path_from(r->pool, r->folder, name);
    string_list words = {0};
    if (is_plain_file(path) && add_if_new(r->pool, &r->files, path) && holds_flags)
        split_words(r->pool, read_text(r->pool, path), &words);
    read_flags(r, words.items, words.count);
}

void read_flags(struct flag_reader *r, const char *const *flags, size_t count)
{
    bool after_options_flag = false;
    for (size_t i = 0; i < count; i++) {
        const char *flag = flags[i];
        bool lists_options_files = after_options_flag;
        after_options_flag = false;
        if (!HAS_ANY_PREFIX(flag, "-W", "-X"))
            POOL_PUSH(r->pool, r->words, flag);
        if (has_prefix(flag, "-D"))
            continue;
        if (strpbrk(flag, ",="))
            note_file(r, flag + (*flag == '@'), *flag == '@');
        string_list pieces = split_list(r->pool, flag, ",=");
        for (size_t k = 0; k < pieces.count; k++) {
            const char *piece = pieces.items[k];
            if (HAS_ANY_PREFIX(flag, "-W", "-X") && k > 0)
                POOL_PUSH(r->pool, r->words, piece);
            after_options_flag = is_options_file_flag(piece);
            lists_options_files |= after_options_flag;
            const char *name = piece + (*piece == '@'                   ? 1
                                        : has_prefix(piece, "-T")       ? 2
                                        : has_prefix(piece, "-include") ? 8
                                                                        : 0);
            if (*name != '-' && name[strspn(name, "0123456789")])
                note_file(r, name, *piece == '@' || lists_options_files);
        }
    }
}

void list_folders(const struct flag_reader *r, const char *option, string_list *folders)
{
    for (size_t i = 0; i < r->words.count; i++) {
        if (!has_prefix(r->words.items[i], option))
            continue;
        const char *folder = r->words.items[i] + strlen(option);
        folder += *folder == '=';
        if (!*folder && i + 1 < r->words.count)
            folder = r->words.items[++i];
        POOL_PUSH(r->pool, *folders, path_from(r->pool, r->folder, folder));
    }
}

/* Dropping a flag that is passed on, as in -Xlinker -s, drops the -X flag before it too. */
static void drop_flags(string_list *command, bool (*is_unwanted)(const char *flag))
{
    size_t kept = MIN(command->count, 1);
    for (size_t i = kept; i < command->count; i++) {
        if (!is_unwanted(command->items[i]))
            command->items[kept++] = command->items[i];
        else if (has_prefix(command->items[kept - 1], "-X"))
            kept--;
    }
    command->count = kept;
}

static bool is_dialect_flag(const char *flag)
{
    return HAS_ANY_PREFIX(flag, "-f", "-O", "-std=", "-ansi", "-mfpmath", "-mrecip", "-mpc32",
                          "-mpc64", "-menable-", "-mlow-precision") &&
           !HAS_ANY_PREFIX(flag, "-fuse-ld", "-fsanitize", "-fno-sanitize", "-fno-integrated-as");
}

void drop_c_dialect_flags(string_list *command)
{
    drop_flags(command, is_dialect_flag);
}

static bool is_nvcc_math_flag(const char *flag)
{
    return *flag == '-' && HAS_ANY_PREFIX(flag + strspn(flag, "-"), "use_fast_math", "ftz", "fmad",
                                          "prec-div", "prec-sqrt");
}

/* nvcc refuses a flag that contradicts an earlier one, so these must be removed and not overridden.
 * Options files are expanded for that. */
bool drop_nvcc_math_flags(struct pool *pool, string_list *command)
{
    string_list spread = {0};
    bool has_any = false;
    for (size_t i = 0, files = 0; i < command->count; i++) {
        const char *flag = command->items[i], *value = strchr(flag, '=');
        if (!is_options_file_flag(flag) || (!value && i + 1 == command->count)) {
            has_any |= is_nvcc_math_flag(flag);
            POOL_PUSH(pool, spread, flag);
            /* Its value may be a word of its own. */
            i += is_nvcc_math_flag(flag) && i + 1 < command->count &&
                 HAS_ANY_PREFIX(command->items[i + 1], "true", "false");
            continue;
        }
        string_list names = split_list(pool, value ? value + 1 : command->items[++i], ",");
        EACH(name, names)
            if (files++ < MOST_RESPONSE_FILES && is_plain_file(*name))
                split_words(pool, read_text(pool, *name), command);
    }
    *command = spread;
    drop_flags(command, is_nvcc_math_flag);
    return has_any;
}

static bool is_strip_flag(const char *flag)
{
    return strcmp(flag, "-s") == 0 || strcmp(flag, "-S") == 0 ||
           HAS_ANY_PREFIX(flag, "--strip-", "-strip-");
}

static bool is_debug_flag(const char *flag)
{
    return is_strip_flag(flag) || strcmp(flag, "-Wl") == 0 ||
           HAS_ANY_PREFIX(flag, "-femit-struct-debug", "-fdebug-types-section") ||
           (has_prefix(flag, "-g") && !HAS_ANY_PREFIX(flag, "-gcc-", "-gc-"));
}

void drop_debug_flags(struct pool *pool, string_list *command)
{
    EACH(flag, *command) {
        if (!has_prefix(*flag, "-Wl,"))
            continue;
        string_list pieces = split_list(pool, *flag + strlen("-Wl,"), ",");
        *flag = "-Wl";
        EACH(piece, pieces)
            if (!is_strip_flag(*piece))
                *flag = pool_format(pool, "%s,%s", *flag, *piece);
    }
    drop_flags(command, is_debug_flag);
}
