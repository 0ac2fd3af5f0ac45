/* The memory of functions that are asked for their workspace. It lies outside the arena, since the
 * compiler could not know its size. */
#include <stdlib.h>

#include "runtime/instance/instance.h"

struct gk_outgrown {
    struct gk_outgrown *next;
    struct gk_memory memory;
};

gkrt_status gk_find_workspace(gkrt_instance *instance, uint64_t track, uint32_t place,
                              struct gk_workspace **found)
{
    struct gk_workspace *w = instance->workspaces;
    while (w && (w->track != track || w->place != place))
        w = w->next;
    if (!w) {
        GK_TRY_NEW(&instance->heap, w, 1);
        /* It is never empty, since a null workspace is how a function knows that it is asked. */
        *w = (struct gk_workspace){instance->workspaces, .track = track, .place = place,
                                   .wanted = GKP_WORKSPACE_ALIGNMENT};
        instance->workspaces = w;
    }
    *found = w;
    return GKRT_OK;
}

/* Doubling keeps all that is outgrown smaller than what is in use. On the host, other tracks may
 * be running, so this stays off the instance's heap. */
gkrt_status gk_fit_workspace(const gkrt_instance *instance, struct gk_workspace *w)
{
    struct gk_place *place = &instance->places[w->place];
    uint64_t least = w->wanted, size = least > 2 * w->size ? least : 2 * w->size;
    if (least <= w->size)
        return GKRT_OK;
    w->wanted = w->size;
    if (gk_count_extra_bytes(instance, w->place, size) != GKRT_OK)
        GK_TRY(gk_count_extra_bytes(instance, w->place, size = least));
    struct gk_outgrown *old = malloc(sizeof *old);
    struct gk_memory memory;
    gkrt_status status =
        old ? gk_pool_allocate(&place->context, size, GKP_WORKSPACE_ALIGNMENT, &memory)
            : GK_OUT_OF_MEMORY();
    if (status != GKRT_OK) {
        place->extra_bytes -= size;
        free(old);
        return status;
    }
    *old = (struct gk_outgrown){w->outgrown, w->memory};
    w->outgrown = old;
    w->memory = memory;
    w->wanted = w->size = size;
    return GKRT_OK;
}

void gk_release_workspaces(gkrt_instance *instance)
{
    for (struct gk_workspace *w = instance->workspaces; w; w = w->next)
        for (struct gk_outgrown *old; (old = w->outgrown); free(old)) {
            gk_pool_release(&instance->places[w->place].context, &w->memory);
            w->memory = old->memory;
            w->outgrown = old->next;
        }
}
