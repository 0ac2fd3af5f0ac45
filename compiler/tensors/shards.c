/* The index of a model that is saved in several safetensors files: JSON whose "weight_map" gives
 * the file of each tensor. */
#include <ctype.h>
#include <jansson.h>

#include "compiler/tensors/tensor_formats.h"

/* An index comes with a download, and must not make gkc read other files. A shard may still be a
 * link to somewhere else, as in the Hugging Face cache. */
static bool stays_in_folder(const char *name)
{
    for (const char *c = name; *c; c++)
        if (iscntrl((unsigned char)*c) ||
            ((c == name || c[-1] == '/') && strcspn(c, "/") == 2 && strncmp(c, "..", 2) == 0))
            return false;
    return *name && *name != '/';
}

static const char *list_tensors(struct pool *pool, json_t *map, struct tensor_file *file,
                                struct string_set *shards)
{
    const char *key;
    json_t *value;
    if (!json_is_object(map))
        return "it has no \"weight_map\", so it is no index of safetensors shards; save other "
               "arrays as .npy, .npz or .safetensors";
    json_object_foreach(map, key, value) {
        const char *name = json_string_value(value);
        if (!name)
            return pool_format(pool, "it gives '%s' no file's name", key);
        if (!stays_in_folder(name))
            return pool_format(pool, "it puts '%s' in '%s', which is not a file within its folder",
                               key, name);
        POOL_PUSH(pool, file->tensors,
                  (struct listed_tensor){.stored = {.key = pool_copy(pool, key, strlen(key)),
                                                    .shard = pool_copy(pool, name, strlen(name))}});
        add_if_new(pool, shards, path_beside(pool, file->path, name));
    }
    return NULL;
}

const char *parse_shard_index(struct pool *pool, struct tensor_file *file,
                              struct string_set *shards)
{
    json_error_t error;
    json_t *index =
        json_loadb((const char *)file->bytes.at, file->bytes.size, JSON_REJECT_DUPLICATES, &error);
    if (!index)
        return pool_format(pool, "its JSON is malformed on line %d: %s", error.line, error.text);
    const char *fault = list_tensors(pool, json_object_get(index, "weight_map"), file, shards);
    json_decref(index);
    return fault;
}
