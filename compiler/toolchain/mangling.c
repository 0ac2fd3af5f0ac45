/* A C++ symbol spells out its function's name and parameter types; this reads them back. */
#include <limits.h>

#include "compiler/toolchain/functions.h"

/* The C++ runtime's demangler, as the Itanium ABI specifies it. */
char *cxa_demangle(const char *symbol, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

const char *without_file_prefix(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    char *rest;
    size_t length = has_prefix(symbol, prefix) ? strtoul(symbol + strlen(prefix), &rest, 10) : 0;
    return length > 0 && length < strlen(rest) - 2 && *rest ? rest + length + 2 : symbol;
}

const char *demangle(struct pool *pool, const char *symbol)
{
    int status;
    symbol = without_file_prefix(symbol);
    char *text = strncmp(symbol, "_Z", 2) == 0 ? cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    const char *copy = text ? pool_copy(pool, text, strlen(text)) : NULL;
    free(text);
    return copy;
}

static bool strip_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    if (length < tail || strcmp(text + length - tail, suffix) != 0)
        return false;
    text[length - tail] = '\0';
    return true;
}

/* Leaves the element's type of a pointer or a reference to an array: "float const (*) [4][8]". */
static bool strip_array(char *text)
{
    char *open = has_suffix(text, "]") ? strrchr(text, '(') : NULL;
    if (!open || open == text)
        return false;
    *open = '\0';
    strip_suffix(text, " ");
    return true;
}

static void read_type(struct pool *pool, const char *text, struct real_parameter *p)
{
    static const struct {
        const char *name;
        enum real_class element_class;
        uint32_t size;
    } known[] = {
        {"char", CHAR_MIN < 0 ? REAL_SIGNED_CHAR : REAL_UNSIGNED, 1},
        {"signed char", REAL_SIGNED, 1},
        {"unsigned char", REAL_UNSIGNED, 1},
        {"short", REAL_SIGNED, 2},
        {"unsigned short", REAL_UNSIGNED, 2},
        {"int", REAL_SIGNED, 4},
        {"unsigned int", REAL_UNSIGNED, 4},
        {"long", REAL_SIGNED, 8},
        {"unsigned long", REAL_UNSIGNED, 8},
        {"long long", REAL_SIGNED, 8},
        {"unsigned long long", REAL_UNSIGNED, 8},
        {"bool", REAL_BOOL, 1},
        {"__half", REAL_FLOAT, 2},
        {"_Float16", REAL_FLOAT, 2},
        {"__nv_bfloat16", REAL_BFLOAT, 2},
        {"float", REAL_FLOAT, 4},
        {"double", REAL_FLOAT, 8},
        {"long double", REAL_FLOAT, sizeof(long double)},
        {"float _Complex", REAL_COMPLEX, 8},
        {"double _Complex", REAL_COMPLEX, 16},
        {"std::complex<float>", REAL_COMPLEX, 8},
        {"std::complex<double>", REAL_COMPLEX, 16},
        {"__int128", REAL_SIGNED, 16},
        {"unsigned __int128", REAL_UNSIGNED, 16},
        {"char16_t", REAL_UNSIGNED, 2},
        {"char32_t", REAL_UNSIGNED, 4},
    };
    char *base = pool_copy(pool, text, strlen(text));
    bool pointer = strip_suffix(base, "&&") || strip_suffix(base, "*") || strip_suffix(base, "&") ||
                   strip_array(base) || strstr(base, "(*)");
    strip_suffix(base, " volatile");
    p->text = text;
    p->passing = pointer ? PASSED_BY_POINTER : PASSED_BY_VALUE;
    p->points_to_const = strip_suffix(base, " const");
    p->element_class = pointer && strip_suffix(base, "*") ? REAL_INTEGER : REAL_UNKNOWN;
    p->entries_are_const = p->element_class == REAL_INTEGER && has_suffix(base, " const");
    p->element_size = pointer ? sizeof(void *) : p->size;
    char *vector = pointer && has_suffix(base, ")") ? strstr(base, " __vector(") : NULL;
    if (vector)
        *vector = '\0';
    for (size_t i = 0; p->element_class == REAL_UNKNOWN && i < COUNT_OF(known); i++)
        if (strcmp(base, known[i].name) == 0) {
            p->element_class = known[i].element_class;
            p->element_size = known[i].size;
        }
    p->size = pointer ? sizeof(void *) : p->element_size;
    if (!pointer || (!vector && p->element_class != REAL_UNKNOWN))
        return;
    /* __m128i and its like are vectors of long long. */
    type_set compatible =
        !vector ? types_of_cuda_vector(base, &p->alignment) | types_of_cuda_half(base)
        : strcmp(base, "long long") == 0 ? types_of_integer_vector()
                                         : types_of_element(p->element_class, p->element_size);
    p->element_class = REAL_UNKNOWN;
    p->excluded_types = compatible ? ALL_TYPES & ~compatible : 0;
}

static int nesting_change(char c)
{
    return (c == '(' || c == '<' || c == '[') - (c == ')' || c == '>' || c == ']');
}

const char *apply_parameter_list(struct pool *pool, struct function *function, const char *text,
                                 const char *end)
{
    const char *open = end - 1;
    uint32_t count = 1;
    for (int depth = -1; depth < 0 && open > text;) {
        depth += nesting_change(*--open);
        count += depth == -1 && *open == ',';
    }
    count -= open + 2 == end;
    if (!function->has_parameters) {
        function->parameters = POOL_ARRAY(pool, struct real_parameter, count);
        function->parameter_count = count;
        function->has_parameters = true;
    }
    const char *start = open + 1;
    int depth = 0;
    for (uint32_t i = 0; count == function->parameter_count && i < count; i++) {
        const char *c = start;
        for (; c < end - 1 && (depth > 0 || *c != ','); c++)
            depth += nesting_change(*c);
        start += *start == ' ';
        read_type(pool, pool_copy(pool, start, (size_t)(c - start)), &function->parameters[i]);
        start = MIN(c + 1, end - 1);
    }
    return open;
}

void apply_mangling(struct pool *pool, struct function *function)
{
    const char *text = demangle(pool, function->symbol);
    function->name = function->symbol;
    if (!text || !has_suffix(text, ")") || !strchr(text, '('))
        return;
    const char *end = apply_parameter_list(pool, function, text, text + strlen(text)), *start = end;
    /* A template's symbol has a return type in front. */
    for (int depth = 0; start > text && (depth < 0 || start[-1] != ' '); start--)
        depth += nesting_change(start[-1]);
    function->name = pool_copy(pool, start, (size_t)(end - start));
    const char *result = pool_copy(pool, text, (size_t)(start - text));
    /* A result that depends on the template's arguments, as with enable_if, stays unknown. */
    if (!*result || strstr(result, "auto") || strstr(result, "decltype") || strstr(result, ">::"))
        return;
    function->result = strcmp(result, "void ") == 0 ? RETURNS_VOID
                       : strcmp(result, "int ") == 0 || strcmp(result, "unsigned int ") == 0
                           ? RETURNS_INT
                           : RETURNS_OTHER;
}
