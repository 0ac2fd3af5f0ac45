#include "runtime/checks.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

gkrt_status gk_check_room(size_t size, size_t known)
{
    if (size < known || size > LARGEST_STRUCT)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "a struct's size is %zu; set it to its sizeof, %zu", size,
                       known);
    return GKRT_OK;
}

gkrt_status gk_take_struct(const void *given, void *taken, size_t known, size_t released)
{
    memset(taken, 0, known);
    if (!given)
        return GKRT_OK;
    size_t size = *(const size_t *)given;
    known = size == released ? released : known;
    GK_TRY(gk_check_room(size, known));
    for (size_t i = known; i < size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return GK_FAIL(GKRT_UNSUPPORTED, "a field is set that this runtime does not know");
    memcpy(taken, given, known);
    return GKRT_OK;
}

gkrt_status gk_give_struct(void *info, const void *filled, size_t known, size_t released)
{
    size_t *size = info;
    known = *size == released ? released : known;
    GK_TRY(gk_check_room(*size, known));
    memcpy(info, filled, known);
    *size = known;
    return GKRT_OK;
}

gkrt_status gk_check_flags(uint64_t flags, uint64_t known)
{
    if (flags & ~known)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the flags %#llx do not apply here",
                       (unsigned long long)(flags & ~known));
    return GKRT_OK;
}

gkrt_status gk_check_index(size_t index, size_t count, const char *what)
{
    if (index >= count)
        return GK_FAIL(GKRT_NOT_FOUND, "there is no %s %zu: the count is %zu", what, index, count);
    return GKRT_OK;
}
