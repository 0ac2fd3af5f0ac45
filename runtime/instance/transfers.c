/* Moving tensors and scalars into and out of an instance. */
#include <string.h>

#include "runtime/device/pinned.h"
#include "runtime/instance/instance.h"

static gkrt_status check_writable(const gkrt_instance *instance, size_t index)
{
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[index];
    if (tensor->kind == GKRT_KIND_CONST)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is a constant and cannot be written%s",
                       gk_string(instance->plan, tensor->name),
                       tensor->storage == GKRT_STORAGE_SUPPLIED ? " by a job" : "");
    return GKRT_OK;
}

static gkrt_status find_whole(gkrt_instance *instance, const char *name, size_t bytes,
                              size_t *index)
{
    GK_TRY(gk_find_tensor_index(instance, name, index));
    const struct gkp_tensor *tensor = &instance->plan->tensors.at[*index];
    uint64_t size = gk_present_size(instance, *index);
    if (size != bytes)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' holds %llu bytes of %s%s, not %zu", name,
                       (unsigned long long)size, gk_types[tensor->type].name,
                       size == tensor->size ? "" : " at its present shape", bytes);
    return gk_check_size(instance, *index);
}

static gkrt_status check_range(const gkrt_instance *instance, size_t index, const void *data)
{
    const gkrt_plan *plan = instance->plan;
    const struct gkp_tensor *scalar = &plan->tensors.at[index];
    const struct gkp_limit *limit = gk_find_limit(plan, index);
    if (!limit)
        return GKRT_OK;
    struct gk_number n = gk_load_number(scalar->type, data);
    int64_t most = gk_bound_of(plan, &instance->layout, index);
    if (n.kind == GK_INTEGER && n.integer >= limit->least && n.integer <= most)
        return GKRT_OK;
    return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' must be from %lld to %lld%s, and cannot be %s",
                   gk_string(plan, scalar->name), (long long)limit->least, (long long)most,
                   most < limit->most ? " in this instance" : "",
                   gk_format_element(scalar->type, data).text);
}

gkrt_status gkrt_write(gkrt_instance *instance, const char *name, const void *data, size_t bytes)
{
    size_t index;
    void *address;
    GK_NEED_INSTANCE(instance, name && (data || bytes == 0));
    GK_TRY(find_whole(instance, name, bytes, &index));
    bool supplied = instance->plan->tensors.at[index].storage == GKRT_STORAGE_SUPPLIED;
    GK_TRY(supplied ? GKRT_OK : check_writable(instance, index));
    if (bytes == 0)
        return GKRT_OK;
    if (supplied) {
        GK_TRY(gk_quiesce(instance));
        return GK_IN(&instance->module->context, gk_supply(instance, index, data));
    }
    if (instance->plan->tensors.at[index].kind == GKRT_KIND_SCALAR) {
        GK_TRY(check_range(instance, index, data));
        unsigned char *value = instance->settings.tensors[index].bytes;
        instance->settings.epoch += memcmp(value, data, bytes) != 0;
        memcpy(value, data, bytes);
        return GKRT_OK;
    }
    GK_TRY(gk_tensor_address(instance, index, &address));
    GK_TRY(gk_quiesce(instance));
    return GK_IN(&instance->module->context, gk_move_bytes(instance, gk_is_on_host(instance, index),
                                                           true, address, data, bytes));
}

gkrt_status gkrt_read(gkrt_instance *instance, const char *name, void *data, size_t bytes)
{
    size_t index;
    void *address;
    GK_NEED_INSTANCE(instance, name && (data || bytes == 0));
    GK_TRY(find_whole(instance, name, bytes, &index));
    if (bytes == 0)
        return GKRT_OK;
    if (instance->plan->tensors.at[index].kind == GKRT_KIND_SCALAR) {
        memcpy(data, instance->settings.tensors[index].bytes, bytes);
        return GKRT_OK;
    }
    GK_TRY(gk_tensor_address(instance, index, &address));
    GK_TRY(gk_quiesce(instance));
    return GK_IN(&instance->module->context, gk_move_bytes(instance, gk_is_on_host(instance, index),
                                                           false, data, address, bytes));
}

gkrt_status gkrt_reset(gkrt_instance *instance, const char *name)
{
    size_t first = 0;
    GK_NEED_INSTANCE(instance, true);
    if (name) {
        GK_TRY(gk_find_tensor_index(instance, name, &first));
        if (instance->plan->tensors.at[first].kind != GKRT_KIND_STATE)
            return GK_FAIL(GKRT_BAD_ARGUMENT, "'%s' is not state, so it cannot be reset", name);
    }
    GK_TRY(gk_quiesce(instance));
    for (size_t i = first; i < (name ? first + 1 : instance->plan->tensors.count); i++) {
        const struct gkp_tensor *tensor = &instance->plan->tensors.at[i];
        if (gk_has_initial_value(instance, i))
            GK_TRY(gk_restore_initial_value(instance, i));
        else if (tensor->kind == GKRT_KIND_STATE && instance->rooms[i] > 0)
            GK_TRY(gk_clear_at(
                instance, gk_is_on_host(instance, i) ? GKP_ON_HOST : gk_home_of(instance, i)->place,
                instance->settings.tensors[i].address, instance->rooms[i]));
    }
    return GKRT_OK;
}

struct queued_copy {
    struct gk_pinned *pinned;
    void *to;
    const void *from;
    size_t bytes;
    bool is_on_host; /* both sides are */
};

static void copy_on_host(void *payload)
{
    const struct queued_copy *copy = payload;
    memmove(copy->to, copy->from, copy->bytes);
}

static gkrt_status perform_copy(struct gk_job *job)
{
    const struct queued_copy *copy = (void *)job->payload;
    const struct gk_stream *stream = job->stream;
    if (copy->is_on_host && copy->bytes && !job->capturing)
        return stream->context.backend->queues->call(stream->native, copy_on_host, job->payload);
    return copy->bytes
               ? stream->context.backend->copy(copy->to, copy->from, copy->bytes, stream->native)
               : GKRT_OK;
}

static void finish_copy(struct gk_job *job)
{
    gk_drop(((struct queued_copy *)(void *)job->payload)->pinned);
}

static gkrt_status enqueue_copy(gkrt_instance *instance, const char *name, gkrt_pinned buffer,
                                size_t offset, bool upload, const gkrt_job_options *submit,
                                gkrt_job *handle)
{
    size_t index;
    void *address;
    GK_HELD struct gk_pinned *pinned = NULL;
    GK_TRY(gk_find_tensor_index(instance, name, &index));
    GK_TRY(upload ? check_writable(instance, index) : GKRT_OK);
    GK_TRY(gk_tensor_address(instance, index, &address));
    GK_TRY(gk_check_size(instance, index));
    size_t bytes = gk_present_size(instance, index);
    GK_TRY(gk_acquire_pinned(buffer, offset, bytes, !upload, &pinned));
    if (instance->backend->queues && !pinned->context.backend->queues)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the buffer is the host's, and not pinned for a GPU");
    struct gk_job *job = gk_new_job(sizeof(struct queued_copy));
    if (!job)
        return GK_OUT_OF_MEMORY();
    char *place = (char *)pinned->info.memory + offset;
    *(struct queued_copy *)(void *)job->payload =
        (struct queued_copy){pinned, upload ? address : place, upload ? place : address, bytes,
                             gk_is_on_host(instance, index)};
    pinned = NULL; /* the job has taken over the reference */
    job->perform = perform_copy;
    job->finish = finish_copy;
    return gk_submit_for(instance, instance, job, submit, handle);
}

gkrt_status gkrt_upload(gkrt_instance *instance, const char *name, gkrt_pinned from, size_t offset,
                        const gkrt_job_options *submit, gkrt_job *job)
{
    if (job)
        *job = 0;
    GK_NEED_INSTANCE(instance, name);
    return enqueue_copy(instance, name, from, offset, true, submit, job);
}

gkrt_status gkrt_download(gkrt_instance *instance, const char *name, gkrt_pinned to, size_t offset,
                          const gkrt_job_options *submit, gkrt_job *job)
{
    if (job)
        *job = 0;
    GK_NEED_INSTANCE(instance, name);
    return enqueue_copy(instance, name, to, offset, false, submit, job);
}
