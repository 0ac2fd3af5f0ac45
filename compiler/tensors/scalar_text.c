#include "compiler/tensors/scalar_text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "compiler/base/text.h"
#include "compiler/tensors/tensor_values.h"

static bool parse_integer(const char *text, gkrt_type type, void *bytes)
{
    char *end;
    int base = strncasecmp(text + (*text == '-'), "0x", 2) == 0 ? 16 : 10;
    errno = 0;
    if (type == GKRT_BOOL && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
        return !gk_store_number(gk_integer(*text == 't'), type, bytes);
    if (type == GKRT_U64 && *text != '-') {
        uint64_t value = strtoull(text, &end, base);
        memcpy(bytes, &value, sizeof value);
        return !*end && !errno;
    }
    int64_t value = strtoll(text, &end, base);
    return !*end && !errno && !gk_store_number(gk_integer(value), type, bytes);
}

/* strtod gives an infinity for 1e999 as it does for "inf". */
static bool parse_real(const char *text, gkrt_type type, char **end, double *value)
{
    errno = 0;
    *value = strtod(text, end);
    return !(errno == ERANGE && isinf(*value)) && !overflows_type(gk_real(*value), type);
}

bool parse_scalar(const char *text, gkrt_type type, unsigned char *bytes)
{
    if (!*text || isspace((unsigned char)*text))
        return false;
    if (gk_is_integral(type))
        return parse_integer(text, type, bytes);
    char *end;
    double real, imaginary = 0;
    if (!parse_real(text, type, &end, &real))
        return false;
    if (end == text || gk_types[type].type_class != GK_COMPLEX)
        return !*end && !gk_store_number(gk_real(real), type, bytes);
    if (strcmp(end, "j") == 0) {
        imaginary = real;
        real = 0;
    } else if (*end) {
        const char *sign = end;
        if (!parse_real(sign, type, &end, &imaginary) || (*sign != '+' && *sign != '-') ||
            strcmp(end, "j") != 0)
            return false;
    }
    gkrt_type part = type == GKRT_C64 ? GKRT_F32 : GKRT_F64;
    return !gk_store_number(gk_real(real), part, bytes) &&
           !gk_store_number(gk_real(imaginary), part, bytes + gk_types[part].size);
}
