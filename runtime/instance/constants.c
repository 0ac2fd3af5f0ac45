/* The values of constants: from the plan, from files that it refers to, or from the application. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "runtime/instance/instance.h"
#include "runtime/plan/validate.h"

static const char *folder_of_weights(const gkrt_instance *instance)
{
    return instance->options.weights ? instance->options.weights : instance->plan->folder;
}

static gkrt_status blame_file(const gkrt_instance *instance, const struct gkp_tensor *tensor,
                              gkrt_status status)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_external *reference = &plan->externals.at[tensor->data];
    const char *folder = folder_of_weights(instance), *key = gk_string(plan, reference->key);
    gk_add_context("cannot load '%s' from %s%s%s%s%s", gk_string(plan, tensor->name),
                   folder ? folder : "", folder && *folder ? "/" : "",
                   gk_string(plan, reference->file), *key ? ":" : "", key);
    return status;
}

static gkrt_status map_weights(const gkrt_instance *instance, uint32_t name,
                               struct gk_mapping *file)
{
    char path[PATH_MAX];
    const char *folder = folder_of_weights(instance);
    if (!folder)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "the plan is in no folder, so the options must give 'weights'");
    int length = snprintf(path, sizeof path, "%s/%s", *folder ? folder : ".",
                          gk_string(instance->plan, name));
    int error = length < PATH_MAX ? gk_map_file(path, file) : ENAMETOOLONG;
    return error ? GK_FAIL(error == ENOMEM ? GKRT_NO_MEMORY : GKRT_IO_ERROR, "%s",
                           strerror_r(error, path, sizeof path))
                 : GKRT_OK;
}

static gkrt_status find_external(gkrt_instance *instance, struct gk_loaded_module *r,
                                 const struct gkp_tensor *tensor, const unsigned char **value)
{
    const struct gkp_external *all = instance->plan->externals.at, *own = &all[tensor->data];
    size_t first = 0;
    while (all[first].file != own->file)
        first++;
    struct gk_mapping *file = &r->files[first];
    if (!file->bytes)
        GK_TRY(map_weights(instance, own->file, file));
    if (!gk_fits(own->offset, tensor->size, file->size))
        return GK_FAIL(GKRT_LOAD_FAILED, "the file is too short: it has %zu bytes, and needs %llu",
                       file->size, (unsigned long long)(own->offset + tensor->size));
    *value = file->bytes + own->offset;
    return GKRT_OK;
}

/* The tensor of a buffer that is at the module's place, or GKP_NONE. */
static uint32_t tensor_at(const struct gk_loaded_module *r, uint32_t buffer)
{
    return r->plan->buffers.at[buffer].place == r->place ? r->plan->buffers.at[buffer].tensor
                                                         : GKP_NONE;
}

gkrt_status gk_find_constants(gkrt_instance *instance, struct gk_loaded_module *r)
{
    const gkrt_plan *plan = instance->plan;
    /* An instance that failed to load them, perhaps from another folder, may have left some
     * behind. */
    gk_release_constants(r);
    for (uint32_t b = r->target->buffers.first; b < gk_end(r->target->buffers); b++) {
        uint32_t i = tensor_at(r, b);
        const struct gkp_tensor *tensor = i == GKP_NONE ? NULL : &plan->tensors.at[i];
        if (!tensor || tensor->kind != GKRT_KIND_CONST ||
            tensor->storage == GKRT_STORAGE_SUPPLIED || tensor->size == 0)
            continue;
        if (tensor->storage == GKRT_STORAGE_EMBEDDED) {
            r->values[i] = plan->constants.at + tensor->data;
            continue;
        }
        gkrt_status status = find_external(instance, r, tensor, &r->values[i]);
        if (status != GKRT_OK)
            return blame_file(instance, tensor, status);
    }
    return GKRT_OK;
}

bool gk_is_used_in_place(const struct gk_loaded_module *r, size_t index)
{
    const struct gkp_tensor *tensor = &r->plan->tensors.at[index];
    const unsigned char *value = r->values[index];
    return r->context.backend->identity == GKRT_BACKEND_HOST && value &&
           tensor->size >= GKP_LARGE_CONSTANT && (uintptr_t)value % tensor->alignment == 0;
}

static void unmap_files(struct gk_loaded_module *r)
{
    for (size_t i = 0; r->files && i < r->plan->externals.count; i++)
        gk_unmap(&r->files[i]);
}

/* Each is uploaded straight after it is hashed, so a file larger than memory is still read once. */
gkrt_status gk_load_constants(gkrt_instance *instance, struct gk_loaded_module *r)
{
    const gkrt_plan *plan = instance->plan;
    bool keeps_files = false;
    for (uint32_t b = r->target->buffers.first; b < gk_end(r->target->buffers); b++) {
        uint32_t i = tensor_at(r, b);
        if (i == GKP_NONE || !r->values[i])
            continue;
        const struct gkp_tensor *tensor = &plan->tensors.at[i];
        bool external = tensor->storage == GKRT_STORAGE_EXTERNAL;
        if (external &&
            gk_hash(r->values[i], tensor->size) != plan->externals.at[tensor->data].hash)
            return blame_file(instance, tensor,
                              GK_FAIL(GKRT_LOAD_FAILED,
                                      "its bytes are not those that the plan was compiled with"));
        if (gk_is_used_in_place(r, i)) {
            keeps_files |= external;
            continue;
        }
        GK_TRY(gk_move_bytes(instance, r->place >= GKP_ON_HOST, true, instance->addresses[b],
                             r->values[i], tensor->size));
        if (external)
            gk_drop_pages(r->values[i], tensor->size);
        r->values[i] = NULL;
    }
    if (!keeps_files)
        unmap_files(r);
    r->constants_loaded = true;
    return GKRT_OK;
}

void gk_release_constants(struct gk_loaded_module *r)
{
    gk_pool_release(&r->context, &r->constants);
    unmap_files(r);
}

gkrt_status gk_supply(gkrt_instance *instance, size_t index, const void *data)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[index];
    struct gk_memory *own = &instance->supplied[index];
    const struct gkp_buffer *home = gk_home_of(instance, index);
    char **own_address = &instance->addresses[instance->homes[index]];
    void **address = &instance->settings.tensors[index].address;
    /* Memory that is bound may be read-only, or shared with instances that are running. */
    if (*address != *own_address)
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "'%s' is a constant in the caller's memory and cannot be written",
                       gk_string(instance->plan, tensor->name));
    gkrt_status status =
        *address ? GKRT_OK
                 : gk_allocate_for(instance, home->place, tensor->size, home->alignment, own);
    if (status == GKRT_OK)
        status = gk_move_bytes(instance, gk_is_on_host(instance, index), true, own->start, data,
                               tensor->size);
    if (*address)
        return status;
    if (status != GKRT_OK) {
        gk_release_for(instance, home->place, own);
        return status;
    }
    *address = *own_address = own->start;
    instance->settings.epoch++;
    return GKRT_OK;
}
