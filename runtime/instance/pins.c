/* Pins the caller's memory for GKRT_INSTANCE_PIN_BINDINGS. Pinning applies to the whole process, so
 * a range stays pinned until every instance that has bound part of it is destroyed. */
#include <stdlib.h>

#include "runtime/instance/instance.h"

struct pin {
    struct pin *next;
    const gkrt_instance *holder; /* each has a record of its own */
    char *start;
    size_t bytes;
    gkrt_pinned handle;
};

static struct pin *pins;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool hold(const gkrt_instance *instance, char *memory, size_t bytes)
{
    GK_LOCK(&lock);
    struct pin found = {.start = memory, .bytes = bytes};
    for (const struct pin *pin = pins; pin && found.holder != instance; pin = pin->next)
        if (gk_overlap(memory, 1, pin->start, pin->bytes))
            found = *pin;
    if (bytes > found.bytes - (size_t)(memory - found.start))
        return false;
    if (found.holder == instance ||
        (!found.handle && (!(instance->options.flags & GKRT_INSTANCE_PIN_BINDINGS) ||
                           instance->backend->kind_of(memory) != GKRT_MEMORY_PAGEABLE)))
        return true;
    struct pin *made = malloc(sizeof *made);
    if (!made || (!found.handle && gkrt_pinned_wrap(instance->module->context.device, memory, bytes,
                                                    GKRT_PINNED_PORTABLE | GKRT_PINNED_MAPPED,
                                                    &found.handle) != GKRT_OK)) {
        free(made);
        return false;
    }
    *made = (struct pin){pins, instance, found.start, found.bytes, found.handle};
    pins = made;
    return true;
}

bool gk_hold_pinned(const gkrt_instance *instance, void *memory, size_t bytes)
{
    bool holds = true;
    if (instance->backend->queues)
        GK_KEEPING_ERROR(holds = hold(instance, memory, bytes));
    return holds;
}

void gk_unpin_all(const gkrt_instance *instance)
{
    if (!instance->backend || !instance->backend->queues)
        return;
    GK_LOCK(&lock);
    for (struct pin **link = &pins, *pin; (pin = *link);) {
        if (pin->holder != instance) {
            link = &pin->next;
            continue;
        }
        *link = pin->next;
        const struct pin *other = pins;
        while (other && other->handle != pin->handle)
            other = other->next;
        if (!other)
            gkrt_pinned_destroy(pin->handle);
        free(pin);
    }
}
