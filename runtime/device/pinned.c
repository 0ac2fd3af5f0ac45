#include "runtime/device/pinned.h"

#include <string.h>

#include "runtime/plan/validate.h"

static void destroy_pinned(void *object)
{
    struct gk_pinned *pinned = object;
    if (pinned->is_pinned)
        GK_CLEAN_UP_IN(&pinned->context,
                       pinned->context.backend->unpin(&pinned->info, pinned->allocated));
    gk_close_context(&pinned->context);
}

static gkrt_status open_pinned(int device, void *memory, size_t bytes, unsigned flags,
                               gkrt_pinned *handle)
{
    *handle = 0;
    GK_TRY(
        gk_check_flags(flags, GKRT_PINNED_PORTABLE | GKRT_PINNED_MAPPED |
                                  (memory ? GKRT_PINNED_READ_ONLY : GKRT_PINNED_WRITE_COMBINED)));
    if (bytes == 0)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "a pinned buffer cannot be empty");
    if (bytes > GKP_MAX_BYTES)
        return GK_FAIL(memory ? GKRT_BAD_ARGUMENT : GKRT_NO_MEMORY,
                       "%zu bytes are more than any memory", bytes);
    GK_HELD struct gk_pinned *pinned = gk_new_object(GK_PINNED, sizeof *pinned, destroy_pinned);
    if (!pinned)
        return GK_OUT_OF_MEMORY();
    GK_TRY(gk_open_context(device, NULL, &pinned->context));
    pinned->info =
        (gkrt_pinned_info){sizeof pinned->info, pinned->context.device, flags, bytes, memory, NULL};
    pinned->allocated = !memory;
    GK_TRY(GK_IN(&pinned->context, pinned->context.backend->pin(&pinned->info)));
    pinned->is_pinned = true;
    GK_TRY(gk_publish(pinned));
    *handle = pinned->object.handle;
    return GKRT_OK;
}

gkrt_status gkrt_pinned_create(int device, size_t bytes, unsigned flags, gkrt_pinned *handle)
{
    GK_NEED(handle);
    return open_pinned(device, NULL, bytes, flags, handle);
}

gkrt_status gkrt_pinned_wrap(int device, void *memory, size_t bytes, unsigned flags,
                             gkrt_pinned *handle)
{
    GK_NEED(memory && handle);
    return open_pinned(device, memory, bytes, flags, handle);
}

gkrt_status gkrt_pinned_destroy(gkrt_pinned handle)
{
    gkrt_status status = gk_release_handle(handle, GK_PINNED);
    if (status == GKRT_BUSY) {
        gk_catch_up_everywhere();
        status = gk_release_handle(handle, GK_PINNED);
    }
    return status == GKRT_BUSY ? GK_FAIL(status, "the pinned buffer is in use by a copy") : status;
}

gkrt_status gkrt_pinned_describe(gkrt_pinned handle, gkrt_pinned_info *info)
{
    GK_HELD struct gk_pinned *pinned = NULL;
    GK_NEED_ROOM(info);
    GK_TRY(gk_acquire(handle, GK_PINNED, &pinned));
    *info = pinned->info;
    return GKRT_OK;
}

gkrt_status gk_acquire_pinned(gkrt_pinned handle, size_t offset, size_t bytes, bool to_write,
                              struct gk_pinned **pinned)
{
    GK_TRY(gk_acquire(handle, GK_PINNED, pinned));
    gkrt_pinned_info info = (*pinned)->info;
    if (!gk_fits(offset, bytes, info.bytes))
        return GK_FAIL(GKRT_BAD_ARGUMENT,
                       "%zu bytes at offset %zu end past the pinned buffer's %zu", bytes, offset,
                       info.bytes);
    if (to_write && (info.flags & GKRT_PINNED_READ_ONLY))
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the pinned buffer is read-only");
    return GKRT_OK;
}

gkrt_status gkrt_pinned_write(gkrt_pinned handle, size_t offset, const void *data, size_t bytes)
{
    GK_HELD struct gk_pinned *pinned = NULL;
    GK_NEED(data || bytes == 0);
    GK_TRY(gk_acquire_pinned(handle, offset, bytes, true, &pinned));
    if (bytes > 0)
        memmove((char *)pinned->info.memory + offset, data, bytes);
    return GKRT_OK;
}

gkrt_status gkrt_pinned_read(gkrt_pinned handle, size_t offset, void *data, size_t bytes)
{
    GK_HELD struct gk_pinned *pinned = NULL;
    GK_NEED(data || bytes == 0);
    GK_TRY(gk_acquire_pinned(handle, offset, bytes, false, &pinned));
    if (bytes > 0)
        memmove(data, (const char *)pinned->info.memory + offset, bytes);
    return GKRT_OK;
}
