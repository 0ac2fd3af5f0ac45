/* Takes out of a library's `cuda_flags` those that choose architectures or ask for device linking.
 * gkc runs nvcc once for each architecture and links by itself, so it acts on them instead. */
#include "compiler/toolchain/builder.h"

/* The value of `-name=value` or of `-name value`, past which it moves `*i`; NULL for other flags.
 */
static const char *value_of(const char *flag, const string_list *flags, size_t *i, const char *name,
                            const char *long_name)
{
    size_t length = strlen(name = has_prefix(flag, "--") ? long_name : name);
    if (strncmp(flag, name, length) != 0)
        return NULL;
    if (flag[length] == '=')
        return flag + length + 1;
    return !flag[length] && *i + 1 < flags->count ? flags->items[++*i] : NULL;
}

/* From sm_80, or arch=compute_80,code=sm_80. Words such as `native` leave the choice to gkc. */
static void add_architectures(struct pool *pool, const char *value, architecture_list *list)
{
    string_list words = split_list(pool, value, ",=");
    struct architecture architecture;
    EACH(word, words)
        if (parse_architecture(*word, &architecture))
            POOL_PUSH(pool, *list, architecture);
}

struct cuda_flags read_cuda_flags(struct pool *pool, const struct library *library)
{
    const string_list *flags = &library->flags[CUDA_CODE];
    struct cuda_flags read = {0};
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i], *value;
        if ((value = value_of(flag, flags, &i, "-arch", "--gpu-architecture")) ||
            (value = value_of(flag, flags, &i, "-code", "--gpu-code")) ||
            (value = value_of(flag, flags, &i, "-gencode", "--generate-code")))
            add_architectures(pool, value, &read.architectures);
        else if ((value = value_of(flag, flags, &i, "-rdc", "--relocatable-device-code")))
            read.is_relocatable = strcmp(value, "true") == 0;
        else if (word_index((const char *[]){"-dc", "--device-c", "-dlto", NULL}, flag) >= 0)
            read.is_relocatable = true;
        else
            POOL_PUSH(pool, read.others, flag);
    }
    return read;
}

static bool choose_architectures(struct builder *b, const architecture_list *own)
{
    const struct code_options *o = b->options;
    b->architectures = own->count > 0 ? *own : o->architectures;
    if (own->count == 0 || !o->names_architectures)
        return true;
    b->architectures = (architecture_list){0};
    EACH(wanted, o->architectures) {
        const struct architecture *same = NULL;
        EACH(given, *own)
            same = given->number == wanted->number && (!same || given->suffix) ? given : same;
        if (!same)
            return FAIL(b->diagnostics, b->library->location,
                        "the flags of library '%s' build for sm_%u, but the plan is for sm_%u; "
                        "leave the architecture to --arch",
                        b->library->name, own->items->number, wanted->number);
        POOL_PUSH(b->pool, b->architectures,
                  (struct architecture){wanted->number,
                                        (char)(wanted->suffix ? wanted->suffix : same->suffix),
                                        wanted->ptx_only});
    }
    return true;
}

bool take_cuda_flags(struct builder *b)
{
    /* nvcc hands its arguments to a shell, which would act on anything else. */
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+,./:";
    EACH(flag, b->library->flags[CUDA_CODE])
        if ((*flag)[strspn(*flag, allowed)])
            return FAIL(b->diagnostics, b->library->location,
                        "the flag '%s' has a character that nvcc would hand to a "
                        "shell; give each flag its own string, and macros with 'define'",
                        *flag);
    struct cuda_flags flags = read_cuda_flags(b->pool, b->library);
    b->links_device_code = flags.is_relocatable;
    return choose_architectures(b, &flags.architectures);
}
