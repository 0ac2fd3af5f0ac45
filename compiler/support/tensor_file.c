#include "compiler/support/tensor_file.h"

#include <ctype.h>
#include <inttypes.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1 };

/* NumPy has no bfloat16; ml_dtypes saves it as two opaque bytes. */
static const char *const descriptions[GK_TYPE_COUNT] = {
    "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8", "c8", "c16", "b1"};

struct npy {
    char byte_order, description[32];
    bool fortran_order;
    struct shape shape;
    struct bytes data;
};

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

/* Returns NULL, or what is wrong with the file. */
static const char *parse_npy(struct pool *pool, struct bytes file, struct npy *npy)
{
    if (file.size < MAGIC_SIZE + 6 || memcmp(file.at, magic, MAGIC_SIZE) != 0)
        return "it does not begin like a NumPy array";
    unsigned version = file.at[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return "its format version is not 1, 2 or 3";
    size_t length = 0, start = MAGIC_SIZE + 2 + (version == 1 ? 2 : 4);
    memcpy(&length, file.at + MAGIC_SIZE + 2, version == 1 ? 2 : 4);
    if (length > file.size - start)
        return "it ends inside its header";
    const char *header = pool_copy(pool, file.at + start, length);
    npy->data = (struct bytes){file.at + start + length, file.size - start - length};
    if (sscanf(find_value(header, "descr"), "%*1['\"]%c%31[^'\"]", &npy->byte_order,
               npy->description) != 2 ||
        !strchr("<>|=", npy->byte_order))
        return "its elements are not plain numbers";
    const char *order = find_value(header, "fortran_order");
    npy->fortran_order = strncmp(order, "True", 4) == 0;
    if (!npy->fortran_order && strncmp(order, "False", 5) != 0)
        return "its header does not give the order of its axes";
    return parse_shape(find_value(header, "shape"), &npy->shape)
               ? NULL
               : "its shape is malformed, or has more than 8 axes";
}

static const void *to_row_major(struct pool *pool, const struct npy *npy, gkrt_type type)
{
    size_t width = gk_types[type].size, count = npy->data.size / width;
    size_t part = gk_types[type].type_class == GK_COMPLEX ? width / 2 : width;
    size_t flip = npy->byte_order == '>' ? part - 1 : 0;
    if (!npy->fortran_order && !flip)
        return npy->data.at;
    unsigned char *out = pool_allocate(pool, count, width);
    for (size_t i = 0; i < count; i++) {
        size_t from = npy->fortran_order ? 0 : i, rest = i;
        for (uint32_t axis = npy->shape.rank; npy->fortran_order && axis-- > 0;) {
            size_t extent = (size_t)npy->shape.extents[axis];
            from = from * extent + rest % extent;
            rest /= extent;
        }
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = npy->data.at[from * width + (byte ^ flip)];
    }
    return out;
}

static bool holds_form(struct diagnostics *d, const struct place *place, const char *path,
                       const struct npy *npy, const struct tensor_form *form)
{
    struct text wanted = shape_text(form->type, &form->shape);
    gkrt_type type = 0;
    while ((int)type < GK_TYPE_COUNT && strcmp(descriptions[type], npy->description) != 0)
        type++;
    if ((int)type == GK_TYPE_COUNT)
        return FAIL(d, place, "%s holds elements of NumPy's type '%s', but '%s' is %s", path,
                    npy->description, form->name, wanted.text);
    bool one_element = form->shape.rank == 0 && npy->shape.rank == 1 && npy->shape.extents[0] == 1;
    if (type != form->type || !(one_element || same_shape(&npy->shape, &form->shape)))
        return FAIL(d, place, "%s holds %s, but '%s' is %s", path,
                    shape_text(type, &npy->shape).text, form->name, wanted.text);
    return true;
}

const void *read_tensor_file(struct pool *pool, struct diagnostics *d, const struct place *place,
                             const char *path, const struct tensor_form *form)
{
    struct npy npy = {0};
    if (!read_file(pool, d, place, path, &npy.data))
        return NULL;
    size_t size = (size_t)element_count(&form->shape) * gk_types[form->type].size;
    if (has_suffix(path, ".npy")) {
        const char *fault = parse_npy(pool, npy.data, &npy);
        if (fault)
            report_error(d, place, "cannot read %s: %s", path, fault);
        if (fault || !holds_form(d, place, path, &npy, form))
            return NULL;
    }
    if (npy.data.size == size)
        return to_row_major(pool, &npy, form->type);
    report_error(d, place, "%s has %zu bytes of data, but '%s' is %s, which takes %zu", path,
                 npy.data.size, form->name, shape_text(form->type, &form->shape).text, size);
    return NULL;
}

static void write_npy_header(FILE *stream, const struct tensor_form *form)
{
    struct pool pool = {0};
    const char *header =
        pool_format(&pool, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                    gk_types[form->type].size == 1 ? '|' : '<', descriptions[form->type]);
    for (uint32_t i = 0; i < form->shape.rank; i++)
        header = pool_format(&pool, "%s%" PRId64 ",", header, form->shape.extents[i]);
    header = pool_format(&pool, "%s), }", header);
    /* Spaces and a newline pad it so that the data starts at a multiple of 64. */
    int length = (int)(MAGIC_SIZE + 4 + strlen(header) + 64) / 64 * 64 - MAGIC_SIZE - 4;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, length & 0xff, length >> 8, length - 1,
            header);
    pool_free(&pool);
}

bool write_tensor_file(struct diagnostics *d, const char *path, const struct tensor_form *form,
                       const void *elements)
{
    struct output output;
    if (!open_output(&output, d, path))
        return false;
    if (has_suffix(path, ".npy"))
        write_npy_header(output.stream, form);
    fwrite(elements, gk_types[form->type].size, (size_t)element_count(&form->shape), output.stream);
    return finish_output(&output, d);
}
