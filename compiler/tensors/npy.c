/* NumPy's format for one array. */
#include <ctype.h>
#include <inttypes.h>

#include "compiler/tensors/tensor_formats.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1 };

/* NumPy has no bfloat16; ml_dtypes saves it as two opaque bytes. */
static const char *const descriptions[GK_TYPE_COUNT] = {
    "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8", "c8", "c16", "b1"};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

/* The header is a Python dictionary with three keys, in any order and either kind of quote. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at || (at[strlen(key)] != '\'' && at[strlen(key)] != '"'))
        return "";
    at = skip_spaces(at + strlen(key) + 1);
    return *at == ':' ? skip_spaces(at + 1) : "";
}

static bool parse_shape(const char *text, struct shape *shape)
{
    if (*text != '(')
        return false;
    for (text = skip_spaces(text + 1); *text != ')';) {
        char *end;
        if (!isdigit((unsigned char)*text) || shape->rank == GKRT_MAX_RANK)
            return false;
        shape->extents[shape->rank++] = strtoll(text, &end, 10);
        text = skip_spaces(end + (*end == 'L'));
        if (*text != ',' && *text != ')')
            return false;
        text = skip_spaces(text + (*text == ','));
    }
    return true;
}

const char *parse_npy_header(struct pool *pool, struct bytes first, uint64_t size,
                             struct stored_tensor *found)
{
    if (first.size < MAGIC_SIZE + 6 || memcmp(first.at, magic, MAGIC_SIZE) != 0)
        return "it does not begin like a NumPy array";
    unsigned version = first.at[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return "its format version is not 1, 2 or 3";
    size_t length = 0, start = MAGIC_SIZE + 2 + (version == 1 ? 2 : 4);
    memcpy(&length, first.at + MAGIC_SIZE + 2, version == 1 ? 2 : 4);
    if (length > MOST_NPY_HEADER)
        return "its header is over 64 KiB";
    if (length > first.size - start)
        return "it ends inside its header";
    const char *header = pool_copy(pool, first.at + start, length);
    struct stored_tensor t = {
        .key = found->key, .offset = start + length, .size = size - start - length};
    char whole[32];
    if (sscanf(find_value(header, "descr"), "%*1['\"]%31[^'\"]", whole) != 1)
        return "its elements are not plain numbers";
    const char *description = whole + (strchr("<>|=", *whole) != NULL);
    while ((int)t.type < GK_TYPE_COUNT && strcmp(descriptions[t.type], description) != 0)
        t.type++;
    if ((int)t.type == GK_TYPE_COUNT)
        t.foreign = pool_format(pool, "elements of NumPy's type '%s'", description);
    t.big_endian = *whole == '>';
    const char *order = find_value(header, "fortran_order");
    t.column_major = strncmp(order, "True", 4) == 0;
    if (!t.column_major && strncmp(order, "False", 5) != 0)
        return "its header does not give the order of its axes";
    if (!parse_shape(find_value(header, "shape"), &t.shape))
        return "its shape is malformed, or has more than 8 axes";
    *found = t;
    return NULL;
}

const char *parse_npy(struct pool *pool, struct tensor_file *file)
{
    POOL_PUSH(pool, file->tensors, (struct listed_tensor){0});
    return parse_npy_header(pool, file->bytes, file->bytes.size, &file->tensors.items->stored);
}

struct bytes make_npy_header(struct pool *pool, const struct tensor_form *form)
{
    const char *header =
        pool_format(pool, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    gk_types[form->type].size == 1 ? '|' : '<', descriptions[form->type]);
    for (uint32_t i = 0; i < form->shape.rank; i++)
        header = pool_format(pool, "%s%" PRId64 ",", header, form->shape.extents[i]);
    header = pool_format(pool, "%s), }", header);
    /* Spaces and a newline pad it so that the data starts at a multiple of 64. */
    int length = (int)(MAGIC_SIZE + 4 + strlen(header) + 64) / 64 * 64 - MAGIC_SIZE - 4;
    const char *all = pool_format(pool, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xff, length >> 8,
                                  length - 1, header);
    return (struct bytes){(const unsigned char *)all, MAGIC_SIZE + 4 + (size_t)length};
}
