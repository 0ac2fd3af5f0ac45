/* The safetensors format: the header's length, the header in JSON, and the tensors end to end. */
#include <inttypes.h>
#include <jansson.h>

#include "compiler/tensors/tensor_formats.h"

enum { LENGTH_SIZE = 8, MAX_HEADER = 100000000 };

static const char *const dtypes[GK_TYPE_COUNT] = {"I8",  "I16", "I32", "I64", "U8",
                                                  "U16", "U32", "U64", "F16", "BF16",
                                                  "F32", "F64", "C64", NULL,  "BOOL"};

static const char metadata[] = "__metadata__";

const char *safetensors_lacks(const struct tensor_form *form)
{
    return !dtypes[form->type]                 ? gk_types[form->type].name
           : strcmp(form->name, metadata) == 0 ? "tensor named __metadata__"
                                               : NULL;
}

/* A type or a rank that gkc lacks is not an error here, so that the other tensors can be read. */
static bool parse_tensor(struct pool *pool, json_t *entry, struct stored_tensor *t)
{
    const char *dtype;
    size_t length;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s%, s:o, s:[II!]}", "dtype", &dtype, &length, "shape", &shape,
                    "data_offsets", &begin, &end) != 0 ||
        length != strlen(dtype) || !json_is_array(shape) || begin < 0 || end < begin)
        return false;
    t->offset = (uint64_t)begin;
    t->size = (uint64_t)(end - begin);
    while ((int)t->type < GK_TYPE_COUNT &&
           !(dtypes[t->type] && strcmp(dtypes[t->type], dtype) == 0))
        t->type++;
    if ((int)t->type == GK_TYPE_COUNT)
        t->foreign = pool_format(pool, "elements of the type '%s'", dtype);
    for (size_t i = 0; i < json_array_size(shape); i++) {
        const json_t *extent = json_array_get(shape, i);
        if (!json_is_integer(extent) || json_integer_value(extent) < 0)
            return false;
        if (i < GKRT_MAX_RANK)
            t->shape.extents[t->shape.rank++] = json_integer_value(extent);
        else
            t->foreign = "a tensor of more than 8 axes";
    }
    return true;
}

static const char *list_tensors(struct pool *pool, json_t *header, struct tensor_file *file)
{
    const char *key;
    json_t *entry;
    json_object_foreach(header, key, entry) {
        struct stored_tensor t = {.key = pool_copy(pool, key, strlen(key))};
        if (strcmp(key, metadata) == 0)
            continue;
        if (!parse_tensor(pool, entry, &t))
            return pool_format(pool, "its header gives '%s' no valid dtype, shape and data_offsets",
                               key);
        POOL_PUSH(pool, file->tensors, (struct listed_tensor){.stored = t});
    }
    return NULL;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct stored_tensor *a = &((const struct listed_tensor *)left)->stored,
                               *b = &((const struct listed_tensor *)right)->stored;
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    return a->size != b->size ? (a->size < b->size ? -1 : 1) : strcmp(a->key, b->key);
}

/* Checks that each byte after the header belongs to exactly one tensor, and makes the offsets count
 * from the start of the file. */
static const char *check_offsets(struct pool *pool, struct tensor_file *file, uint64_t start)
{
    uint64_t end = start;
    if (file->tensors.count > 0)
        qsort(file->tensors.items, file->tensors.count, sizeof *file->tensors.items,
              compare_offsets);
    EACH(listed, file->tensors) {
        struct stored_tensor *t = &listed->stored;
        t->offset += start;
        if (t->offset != end)
            return pool_format(pool, "'%s' does not begin where the data before it end", t->key);
        end += t->size;
    }
    if (end == file->bytes.size)
        return NULL;
    return pool_format(pool, "it is %s: it has %zu bytes, and its header describes %" PRIu64,
                       end > file->bytes.size ? "truncated" : "too long", file->bytes.size, end);
}

const char *parse_safetensors(struct pool *pool, struct tensor_file *file)
{
    struct bytes all = file->bytes;
    uint64_t length = 0;
    if (all.size > LENGTH_SIZE && all.at[LENGTH_SIZE] == '{')
        memcpy(&length, all.at, LENGTH_SIZE);
    if (length == 0 || length > MAX_HEADER)
        return "it does not begin like a safetensors file";
    if (length > all.size - LENGTH_SIZE)
        return "it is truncated: it ends inside its header";
    json_error_t error;
    json_t *header = json_loadb((const char *)all.at + LENGTH_SIZE, length,
                                JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!header)
        return pool_format(pool, "its header is malformed: %s", error.text);
    const char *fault = list_tensors(pool, header, file);
    json_decref(header);
    return fault ? fault : check_offsets(pool, file, LENGTH_SIZE + length);
}

static json_t *describe_tensor(const struct tensor_form *form, json_int_t offset)
{
    json_t *shape = json_array();
    for (uint32_t i = 0; i < form->shape.rank; i++)
        json_array_append_new(shape, json_integer(form->shape.extents[i]));
    return json_pack("{s:s, s:o, s:[II]}", "dtype", dtypes[form->type], "shape", shape,
                     "data_offsets", offset, offset + (json_int_t)form_size(form));
}

void write_safetensors(FILE *stream, const struct tensor_data *tensors, size_t count)
{
    /* The widest elements come first, so that every tensor is aligned. */
    VECTOR(const struct tensor_data *) order = {0};
    for (uint32_t width = GK_MAX_ELEMENT_SIZE; width > 0; width /= 2)
        for (size_t i = 0; i < count; i++)
            if (gk_types[tensors[i].form.type].size == width)
                PUSH(order, &tensors[i]);
    json_t *header = json_object();
    json_int_t offset = 0;
    EACH(t, order) {
        json_object_set_new(header, (*t)->form.name, describe_tensor(&(*t)->form, offset));
        offset += (json_int_t)form_size(&(*t)->form);
    }
    char *text = json_dumps(header, JSON_COMPACT);
    if (!text)
        out_of_memory();
    /* Spaces pad it so that the data are aligned. */
    uint64_t length = (strlen(text) + 7) / 8 * 8;
    fwrite(&length, LENGTH_SIZE, 1, stream);
    fprintf(stream, "%-*s", (int)length, text);
    EACH(t, order)
        fwrite((*t)->elements, 1, form_size(&(*t)->form), stream);
    free(order.items);
    free(text);
    json_decref(header);
}
