/* Loads the shared objects in a plan, for any back end, and finds functions in them. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/instance.h"

static gkrt_status load_image(const gkrt_plan *plan, uint32_t index,
                              struct gk_shared_object *library)
{
    const struct gkp_image *image = &plan->images.at[index];
    gkrt_status status =
        gk_load_shared_object(NULL, plan->data.at + image->data, image->size, library);
    if (status == GKRT_OK)
        return GKRT_OK;
    gk_add_context("the host code of library '%s' does not load", gk_string(plan, image->library));
    /* Another instance may try again. */
    gk_close_shared_object(library);
    library->file = -1;
    return status;
}

gkrt_status gk_resolve(struct gk_loaded_module *module, struct gkp_entry_point point,
                       void *function)
{
    const gkrt_plan *plan = module->plan;
    uint32_t image = point.image, symbol = point.symbol;
    if (!module->objects) {
        if (!(module->objects = calloc(plan->images.count, sizeof *module->objects)))
            return GK_OUT_OF_MEMORY();
        for (size_t i = 0; i < plan->images.count; i++)
            module->objects[i].file = -1;
    }
    struct gk_shared_object *library = &module->objects[image];
    if (!library->handle)
        GK_TRY(load_image(plan, image, library));
    void *address = dlsym(library->handle, gk_string(plan, symbol));
    if (!address)
        return GK_FAIL(GKRT_LOAD_FAILED, "library '%s' has no function '%s'",
                       gk_string(plan, plan->images.at[image].library), gk_string(plan, symbol));
    memcpy(function, &address, sizeof address);
    return GKRT_OK;
}

void gk_unload_objects(struct gk_loaded_module *module)
{
    for (size_t i = 0; module->objects && i < module->plan->images.count; i++)
        gk_close_shared_object(&module->objects[i]);
    free(module->objects);
}
