/* The C++ names of a generic kernel's instances. */
#include <ctype.h>

#include "compiler/ir/module.h"

static const char *cxx_type(gkrt_type type, enum code_kind kind)
{
    static const char *const names[GK_TYPE_COUNT][CODE_KINDS] = {
        [GKRT_I8] = {"signed char"},
        [GKRT_I16] = {"short"},
        [GKRT_I32] = {"int"},
        [GKRT_I64] = {"long"},
        [GKRT_U8] = {"unsigned char"},
        [GKRT_U16] = {"unsigned short"},
        [GKRT_U32] = {"unsigned int"},
        [GKRT_U64] = {"unsigned long"},
        [GKRT_F16] = {"_Float16", "__half"},
        [GKRT_BF16] = {"std::bfloat16_t", "__nv_bfloat16"},
        [GKRT_F32] = {"float"},
        [GKRT_F64] = {"double"},
        [GKRT_C64] = {"std::complex<float>", "float2"},
        [GKRT_C128] = {"std::complex<double>", "double2"},
        [GKRT_BOOL] = {"bool"}};
    return names[type][kind] ? names[type][kind] : names[type][HOST_CODE];
}

/* Respells each type among the template arguments. */
static const char *in_cxx(struct pool *pool, const char *symbol, enum code_kind kind)
{
    const char *at = symbol + strcspn(symbol, "<");
    const char *text = pool_copy(pool, symbol, (size_t)(at - symbol));
    while (*at) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        length = MAX(length, 1);
        const char *word = pool_copy(pool, at, length);
        for (int type = 0; type < GK_TYPE_COUNT; type++)
            if (strcmp(word, gk_types[type].name) == 0)
                word = cxx_type((gkrt_type)type, kind);
        text = pool_format(pool, "%s%s", text, word);
        at += length;
    }
    return text;
}

void name_template_instance(struct pool *pool, struct kernel *kernel)
{
    for (enum code_kind kind = 0; kind < CODE_KINDS; kind++) {
        kernel->template_names[kind] = in_cxx(pool, kernel->name, kind);
        if (kernel->symbols[kind])
            kernel->symbols[kind] = in_cxx(pool, kernel->symbols[kind], kind);
        if (kernel->setups[kind])
            kernel->setups[kind] = in_cxx(pool, kernel->setups[kind], kind);
    }
}
