/* Opens a device context for each of the target's places, and finds or loads the module that the
 * plan's instances share there, with the shared objects that it needs. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/control.h"

static gkrt_status open_device(gkrt_instance *instance, uint32_t number)
{
    const gkrt_options *o = &instance->options;
    struct gk_place *place = &instance->places[number];
    if (o->devices && number >= o->device_count)
        return GK_FAIL(GKRT_BAD_ARGUMENT, "the plan uses device %u, and only %zu are given", number,
                       o->device_count);
    int device = o->devices ? o->devices[number] : instance->places->context.device + (int)number;
    GK_TRY(GK_EXPLAIN(device < 0 ? GK_FAIL(GKRT_BAD_ARGUMENT, "%d is no GPU", device)
                                 : gk_open_context(device, NULL, &place->context),
                      "the plan's device %u, which a list of devices such as 0,0 maps to any GPU",
                      number));
    /* Without access, the driver takes copies through the host. */
    struct gk_message earlier = gk_keep_error();
    for (const struct gk_place *other = instance->places; other < place; other++)
        if (other->context.backend) {
            gkrt_device_set_access(device, other->context.device, true);
            gkrt_device_set_access(other->context.device, device, true);
        }
    gk_restore_error(&earlier);
    return GK_IN(&place->context, place->context.backend->queues->create_stream(0, &place->stream));
}

gkrt_status gk_open_places(gkrt_instance *instance)
{
    GK_TRY_NEW(&instance->heap, instance->places, GKP_PLACE_COUNT);
    struct gk_place *places = instance->places;
    /* Any tensor may have to be staged, so there is pinned memory even if the plan has none. */
    places[0].context = places[GKP_PINNED].context = instance->stream->context;
    places[GKP_PINNED].context.backend = instance->backend->pinned;
    places[GKP_ON_HOST].context =
        (struct gk_device_context){&gk_host_backend, .device = GKRT_DEVICE_HOST};
    for (uint32_t i = 1; i < GKP_MAX_DEVICES; i++)
        if (gk_find_arena(instance->plan, instance->target, i))
            GK_TRY(open_device(instance, i));
    return GKRT_OK;
}

gkrt_status gk_resolve_name(struct gk_loaded_module *module, uint32_t number, const char *symbol,
                            void *function)
{
    const gkrt_plan *plan = module->plan;
    const struct gkp_image *image = &plan->images.at[number];
    const char *library = gk_string(plan, image->library);
    struct gk_shared_object *object = &module->objects[number];
    if (!object->handle)
        GK_TRY(GK_EXPLAIN(
            gk_load_shared_object(NULL, plan->data.at + image->data, image->size, object),
            "the host code of library '%s' does not load", library));
    void *address = dlsym(object->handle, symbol);
    if (!address)
        return GK_FAIL(GKRT_LOAD_FAILED, "library '%s' has no function '%s'", library, symbol);
    memcpy(function, &address, sizeof address);
    return GKRT_OK;
}

gkrt_status gk_resolve(struct gk_loaded_module *module, struct gkp_entry_point point,
                       void *function)
{
    return gk_resolve_name(module, point.image, gk_string(module->plan, point.symbol), function);
}

static gkrt_status open_module(struct gk_loaded_module *r, bool has_code)
{
    const struct gk_replayer *replayer = r->context.backend->replayer;
    GK_TRY_NEW(&r->heap, r->objects, r->plan->images.count);
    GK_TRY_NEW(&r->heap, r->files, r->plan->externals.count);
    GK_TRY_NEW(&r->heap, r->values, r->plan->tensors.count);
    return replayer && has_code ? GK_IN(&r->context, replayer->attach(r)) : GKRT_OK;
}

static void close_module(struct gk_loaded_module *r)
{
    gk_release_constants(r);
    if (r->context.backend->replayer && r->context.backend->replayer->detach)
        GK_CLEAN_UP_IN(&r->context, r->context.backend->replayer->detach(r));
    for (size_t i = 0; r->objects && i < r->plan->images.count; i++)
        gk_close_shared_object(&r->objects[i]);
    gk_free_heap(&r->heap);
    free(r);
}

static gkrt_status new_module(const gkrt_instance *instance, uint32_t place, bool has_code,
                              struct gk_loaded_module **made)
{
    struct gk_loaded_module *r = malloc(sizeof *r);
    if (!r)
        return GK_OUT_OF_MEMORY();
    *r = (struct gk_loaded_module){NULL, instance->plan, instance->target, place,
                                   .context = instance->places[place].context};
    gkrt_status status = open_module(r, has_code);
    if (status != GKRT_OK)
        close_module(r);
    else
        *made = r;
    return status;
}

static gkrt_status join_module(gkrt_instance *instance, uint32_t number)
{
    gkrt_plan *plan = instance->plan;
    struct gk_place *place = &instance->places[number];
    struct gk_loaded_module *r = plan->modules;
    bool shares_code = plan->globals.count == 0;
    while (r && !(r->place == number && gk_same_context(&r->context, &place->context)))
        r = r->next;
    if (!r) {
        GK_TRY(new_module(instance, number, shares_code, &r));
        r->next = plan->modules;
        plan->modules = r;
    }
    r->users++;
    place->module = place->shared = r;
    if (!shares_code)
        GK_TRY(new_module(instance, number, true, &place->module));
    return gk_place_constants(instance, r);
}

gkrt_status gk_join_modules(gkrt_instance *instance)
{
    for (uint32_t i = instance->target->arenas.first; i < gk_end(instance->target->arenas); i++)
        GK_TRY(join_module(instance, instance->plan->arenas.at[i].place));
    instance->module = instance->places->module;
    return gk_find_globals(instance);
}

static void leave_module(gkrt_plan *plan, struct gk_loaded_module *r)
{
    GK_LOCK_PLAN(plan);
    if (--r->users > 0)
        return;
    struct gk_loaded_module **link = &plan->modules;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an inherited one never leaves */
    while (*link != r)
        link = &(*link)->next;
    *link = r->next;
    close_module(r);
}

void gk_close_places(gkrt_instance *instance)
{
    for (uint32_t i = 0; instance->places && i < GKP_PLACE_COUNT; i++) {
        struct gk_place *place = &instance->places[i];
        if (place->module != place->shared)
            close_module(place->module);
        if (place->shared)
            leave_module(instance->plan, place->shared);
        if (place->stream)
            place->context.backend->queues->destroy_stream(place->stream);
        if (i > 0 && i < GKP_MAX_DEVICES)
            gk_close_context(&place->context);
    }
}

gkrt_status gk_move_bytes(gkrt_instance *instance, bool on_host, bool upload, void *to,
                          const void *from, size_t bytes)
{
    const struct gk_replayer *replayer = instance->backend->replayer;
    return on_host || !replayer->transfer ? gk_host_backend.copy(to, from, bytes, NULL)
                                          : replayer->transfer(instance, upload, to, from, bytes);
}

gkrt_status gk_clear_at(gkrt_instance *instance, uint32_t place, void *memory, size_t bytes)
{
    const struct gk_place *p = &instance->places[place < GKP_ON_HOST ? place : GKP_ON_HOST];
    const struct gk_backend *backend = p->context.backend;
    void *stream = place ? p->stream : instance->stream->native;
    return GK_IN(&p->context,
                 gk_finish_after(backend->clear(memory, bytes, stream), backend, stream));
}
