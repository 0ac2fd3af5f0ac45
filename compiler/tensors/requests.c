/* Finds the tensor that a request names, and makes sure that it can serve as the declared one. */
#include <inttypes.h>

#include "compiler/tensors/tensor_formats.h"
#include "compiler/tensors/tensor_values.h"

enum { KEYS_SHOWN = 8 };

static const char *hint_at_key(struct pool *pool, const struct tensor_file *file, const char *key)
{
    struct suggestion suggestion = {.typed = key};
    EACH(t, file->tensors)
        consider_name(&suggestion, t->stored.key);
    /* Checkpoints of one model often differ by a prefix, such as "transformer.". */
    EACH(t, file->tensors)
        if (!suggestion.best && *key && *t->stored.key &&
            (has_suffix(t->stored.key, key) || has_suffix(key, t->stored.key)))
            suggestion.best = t->stored.key;
    const char *hint = pool_format(pool, "%s", suggestion_text(&suggestion));
    for (size_t i = 0; !suggestion.best && i < MIN(file->tensors.count, KEYS_SHOWN); i++)
        hint = pool_format(pool, "%s%s '%s'%s", hint, i ? "," : "; it has",
                           visible_text(file->tensors.items[i].stored.key).text,
                           i + 1 == KEYS_SHOWN && i + 1 < file->tensors.count ? " and more" : "");
    return hint;
}

static struct listed_tensor *find_key(struct pool *pool, struct diagnostics *d,
                                      const struct tensor_request *request,
                                      const struct tensor_file *file, const char *name)
{
    const char *key = request->key ? request->key : name;
    struct listed_tensor *all = file->tensors.items;
    /* That is what numpy.savez calls an array that is given no name. */
    if (!request->key && file->tensors.count == 1 && strcmp(all->stored.key, "arr_0") == 0)
        return all;
    struct listed_tensor *found = look_up_key(file, key);
    if (found)
        return found;
    report_error(d, request->location, "%s has no tensor named '%s'%s", file->path, key,
                 hint_at_key(pool, file, key));
    if (!request->key && !request->location && is_named_for_keys(file->path))
        report_note(d, NULL, "--in %s=%s:KEY chooses one", name, file->path);
    return NULL;
}

static struct listed_tensor *take_raw_bytes(struct pool *pool, struct diagnostics *d,
                                            const struct tensor_request *request,
                                            const struct tensor_file *file,
                                            const struct tensor_form *form)
{
    struct listed_tensor *t = POOL_NEW(pool, struct listed_tensor);
    t->stored =
        (struct stored_tensor){.type = form->type, .shape = form->shape, .size = file->bytes.size};
    if (gk_types[form->type].size > 1 && is_numbers_as_text(file->bytes) &&
        !has_suffix(file->path, ".raw"))
        report_error(d, request->location, "cannot read %s: it holds numbers as text; " HOW_TO_SAVE,
                     file->path);
    else if (request->any_shape || request->needs_type || request->transposes)
        report_error(d, request->location, "%s is raw bytes, so it has no %s of its own",
                     file->path, request->any_shape || request->transposes ? "shape" : "type");
    else
        return t;
    return NULL;
}

/* NULL after an error. `file` gets the file that the request names. */
static struct listed_tensor *choose_tensor(struct tensor_files *files, struct diagnostics *d,
                                           const struct tensor_request *request,
                                           const struct tensor_form *form,
                                           struct tensor_file **file)
{
    const struct tensor_file *f = *file =
        open_tensor_file(files, d, request->location, request->path);
    if (!f)
        return NULL;
    if (f->fault)
        report_error(d, request->location, "cannot read %s: %s", f->path, f->fault);
    else if (has_keys(f->format))
        return find_key(&files->pool, d, request, f, form->name);
    else if (request->key)
        report_error(d, request->location, "%s is not .npz or safetensors, so it has no keys",
                     f->path);
    else
        return f->format == NPY ? f->tensors.items
                                : take_raw_bytes(&files->pool, d, request, f, form);
    return NULL;
}

static struct listed_tensor *look_in_shard(struct tensor_files *files, struct diagnostics *d,
                                           const struct tensor_request *request,
                                           const struct stored_tensor *listed,
                                           const struct tensor_form *form,
                                           struct tensor_file **file)
{
    const struct tensor_request inner = {request->location,
                                         path_beside(&files->pool, request->path, listed->shard),
                                         .key = listed->key};
    struct listed_tensor *t = choose_tensor(files, d, &inner, form, file);
    if (t && (*file)->format != SAFETENSORS) {
        report_error(d, request->location, "%s is no safetensors file", inner.path);
        t = NULL;
    }
    if (!t)
        report_note(d, NULL, "%s names it as the shard of '%s'", request->path, listed->key);
    return t;
}

static bool holds_form(const struct stored_tensor *t, struct diagnostics *d,
                       const struct tensor_request *request, struct tensor_form *form, bool is_raw)
{
    const struct location *location = request->location;
    if (request->any_shape)
        form->shape = t->shape;
    struct text wanted = shape_text(form->type, &form->shape);
    if (t->foreign)
        return FAIL(d, location, "%s holds %s, but '%s' is %s", t->label, t->foreign, form->name,
                    wanted.text);
    bool one_element = form->shape.rank == 0 && t->shape.rank == 1 && t->shape.extents[0] == 1;
    bool shaped = one_element || same_shape(&t->shape, &form->shape);
    bool converts = can_convert(t->type, form->type);
    if (!shaped || !converts || (request->is_external && t->type != form->type)) {
        report_error(d, location, "%s holds %s, but '%s' is %s", t->label,
                     shape_text(t->type, &t->shape).text, form->name, wanted.text);
        if (shaped)
            report_note(d, NULL,
                        converts ? "an external constant is used as it is stored; file(...) "
                                   "converts it, and embeds the result"
                                 : "that conversion would lose part of each value; if it is "
                                   "meant, use NumPy's astype before saving the array");
        return false;
    }
    const char *fault = shape_fault(form->type, &form->shape);
    if (fault)
        return FAIL(d, location, "'%s' cannot be %s: %s", form->name, wanted.text, fault);
    uint64_t size = (uint64_t)element_count(&form->shape) * gk_types[t->type].size;
    return t->size == size ||
           FAIL(d, location, "%s has %" PRIu64 " bytes of data, but %s takes %" PRIu64 "%s",
                t->label, t->size, shape_text(t->type, &form->shape).text, size,
                is_raw ? "; it is read as raw bytes, since it is not .npy, .npz or safetensors"
                       : "");
}

static bool lies_as_needed(const struct stored_tensor *t, struct diagnostics *d,
                           const struct tensor_request *request)
{
    return !request->is_external || (is_stored_plainly(t) && !t->is_compressed) ||
           FAIL(d, request->location, "%s is %s, so it cannot be external; file(...) %s", t->label,
                t->is_compressed ? "compressed" : "column-major or big-endian",
                t->is_compressed ? "unpacks it, and numpy.savez does not compress"
                                 : "rearranges it");
}

static bool values_fit(const struct stored_tensor *t, struct diagnostics *d,
                       const struct tensor_request *request, gkrt_type type)
{
    struct misfit misfit;
    /* A copy makes any other byte of a bool 1, but an external constant is never copied so. */
    if ((t->type == type && !(type == GKRT_BOOL && request->is_external)) ||
        !find_misfit(t, type, &misfit))
        return true;
    return FAIL(d, request->location, "%s holds %s at %s, which does not fit %s", t->label,
                misfit.value.text, misfit.index.text, gk_types[type].name);
}

const struct stored_tensor *find_stored_tensor(struct tensor_files *files, struct diagnostics *d,
                                               const struct tensor_request *request,
                                               struct tensor_form *form)
{
    struct pool *pool = &files->pool;
    struct tensor_file *file;
    struct listed_tensor *listed = choose_tensor(files, d, request, form, &file);
    const char *shard = listed ? listed->stored.shard : NULL;
    if (shard)
        listed = look_in_shard(files, d, request, &listed->stored, form, &file);
    if (!listed)
        return NULL;
    const char *key = listed->stored.key, *fault = NULL;
    const char *label = key ? pool_format(pool, "%s:%s", file->path, key) : file->path;
    if (file->format == NPZ && !listed->is_described)
        listed->is_described = !(fault = describe_npz_member(pool, file, listed));
    struct stored_tensor *t = POOL_INIT(pool, struct stored_tensor, listed->stored);
    t->label = label;
    t->shard = shard;
    for (uint32_t i = 0; request->transposes && i < t->shape.rank; i++)
        t->shape.extents[i] = listed->stored.shape.extents[t->shape.rank - 1 - i];
    t->column_major ^= t->is_transposed = request->transposes;
    if (!fault && !(holds_form(t, d, request, form, file->format == RAW_BYTES) &&
                    lies_as_needed(t, d, request)))
        return NULL;
    if (!fault && file->format == NPZ && !listed->is_loaded && !request->skips_values)
        listed->is_loaded = !(fault = load_npz_member(pool, file, listed));
    if (fault) {
        report_error(d, request->location, "cannot read %s: %s", label, fault);
        return NULL;
    }
    t->bytes = t->is_compressed ? listed->stored.bytes : file->bytes.at + t->offset;
    t->is_mapped = file->mapping.bytes && !t->is_compressed;
    return request->skips_values || values_fit(t, d, request, form->type) ? t : NULL;
}

bool has_shape_of(struct tensor_files *files, const struct tensor_request *request,
                  const struct tensor_form *form)
{
    struct tensor_request header = *request;
    struct tensor_form wanted = *form;
    header.skips_values = true;
    return find_stored_tensor(files, SILENTLY, &header, &wanted);
}

const struct stored_tensor *find_stored_shape(struct tensor_files *files,
                                              const struct tensor_request *request,
                                              struct tensor_form *form)
{
    struct tensor_request header = *request;
    header.skips_values = header.any_shape = true;
    return find_stored_tensor(files, SILENTLY, &header, form);
}
