/* Constants that the source does not spell out: embedded from a file, external, or supplied. */
#include <ctype.h>

#include "compiler/front/evaluate.h"
#include "compiler/front/scope.h"
#include "compiler/front/statements.h"
#include "compiler/front/types.h"
#include "compiler/tensors/tensor_values.h"

static bool is_file_call(const struct expression *x)
{
    return is_call_of(x, "file") || is_call_of(x, "external");
}

bool names_origin(struct elaborator *e, const struct expression *x)
{
    if (x->kind == EXPR_NAME)
        return is_word(x->word, "supplied") && !find_symbol(e, x->word.name);
    while (x->kind == EXPR_CALL && x->items.count == 1 && !is_file_call(x))
        x = x->items.first;
    return is_file_call(x);
}

static bool read_request(struct elaborator *e, const struct expression *call,
                         struct tensor_request *request)
{
    const struct expression *path = call->items.first;
    if (call->items.count < 1 || call->items.count > 2)
        return ERROR(e, &call->location, "%s takes a path, and for .npz or safetensors a key",
                     call->word.name->text);
    request->location = &call->items.last->location;
    return evaluate_string(e, path, &request->path) &&
           (!path->next || evaluate_string(e, path->next, &request->key));
}

static bool locate_external(struct elaborator *e, const struct expression *call,
                            struct tensor_request *request)
{
    const char *folder = e->options->weights, *path = request->path;
    const struct location *location = &call->items.first->location;
    if (request->needs_type || request->transposes)
        return ERROR(e, &call->location,
                     "an external constant is used as it is stored; file(...) can be converted or "
                     "transposed");
    if (path[0] == '/')
        return ERROR(e, location, "a plan holds no absolute path; give the folder with --weights");
    for (const char *c = path; *c; c++)
        if (iscntrl((unsigned char)*c))
            return ERROR(e, location, "a plan holds no path with a control character");
    request->path = pool_format(e->pool, "%s%s%s", folder,
                                !*folder || has_suffix(folder, "/") ? "" : "/", path);
    return true;
}

static bool find_in_file(struct elaborator *e, const struct statement *s, struct tensor_form *form,
                         bool skips_values, struct origin *origin)
{
    /* Integers may be indices, and their values decide which checks the plan needs. */
    struct tensor_request request = {.any_shape = s->shape.kind == SHAPE_ANY,
                                     .skips_values = skips_values && !gk_is_integral(form->type)};
    const struct expression *call = s->value;
    const char *type = gk_types[form->type].name;
    for (gkrt_type cast; !is_file_call(call); call = call->items.first) {
        bool converts = !is_call_of(call, "transpose");
        if (converts && !(is_cast(e, call, &cast) && cast == form->type))
            return ERROR(e, &call->word.location, "'%s' is %s, so only %s(...) converts its file",
                         form->name, type, type);
        request.needs_type |= converts;
        request.transposes ^= !converts;
    }
    if (!read_request(e, call, &request))
        return false;
    origin->storage = is_call_of(call, "file") ? GKRT_STORAGE_EMBEDDED : GKRT_STORAGE_EXTERNAL;
    origin->file = request.path;
    request.is_external = origin->is_external = origin->storage == GKRT_STORAGE_EXTERNAL;
    if (!request.is_external)
        request.path = path_beside(e->pool, call->location.source->path, request.path);
    else if (!locate_external(e, call, &request))
        return false;
    PUSH(e->module->context->files_read, request.path);
    origin->stored =
        find_stored_tensor(&e->module->context->tensor_files, e->diagnostics, &request, form);
    /* The plan names the shard itself, so the runtime needs no index. */
    if (origin->stored && origin->stored->shard)
        origin->file = path_beside(e->pool, origin->file, origin->stored->shard);
    return origin->stored;
}

bool evaluate_origin(struct elaborator *e, const struct statement *s, struct tensor_form *form,
                     struct buffer *buffer)
{
    struct origin *origin = POOL_NEW(e->pool, struct origin);
    bool skipped = e->options->skips_values && buffer->kind == GKRT_KIND_CONST;
    if (s->value->kind == EXPR_NAME && s->shape.kind == SHAPE_ANY)
        return ERROR(e, &s->name.location, "'%s' has no file to take its shape from", form->name);
    if (s->value->kind != EXPR_NAME && !find_in_file(e, s, form, skipped, origin))
        return false;
    if (!origin->stored || skipped)
        origin->storage = GKRT_STORAGE_SUPPLIED;
    else if (origin->storage == GKRT_STORAGE_EXTERNAL)
        origin->hash = hash_stored_bytes(origin->stored);
    if (buffer->kind != GKRT_KIND_SCALAR) {
        buffer->origin = origin;
        return true;
    }
    /* A scalar's value is needed at once, for the arithmetic on it. */
    if (origin->storage != GKRT_STORAGE_EMBEDDED)
        return ERROR(e, &s->value->location, "only a const can be external or supplied");
    unsigned char *value = pool_allocate(e->pool, GK_MAX_ELEMENT_SIZE, 1);
    copy_elements(origin->stored, buffer->type, value);
    buffer->data = value;
    return true;
}

uint32_t add_shared_constant(struct elaborator *e, struct buffer buffer, const struct shape *shape)
{
    const char *key = pool_format(e->pool, "%s %d %d %d %d %s", shape_text(buffer.type, shape).text,
                                  buffer.origin->storage, buffer.origin->stored->column_major,
                                  buffer.has_home, buffer.place, buffer.origin->stored->label);
    size_t index = add_to_set(e->pool, &e->constant_keys, key, strlen(key));
    if (index == e->constants.count)
        POOL_PUSH(e->pool, e->constants, add_buffer(e->module, buffer, shape));
    return e->constants.items[index];
}
