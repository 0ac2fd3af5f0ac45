#include "runtime/device/handles.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/system.h"

enum { INDEX_BITS = 24, MOST_SLOTS = 1 << INDEX_BITS };

struct slot {
    struct gk_object *object;
    size_t next_free;
};

static struct {
    pthread_mutex_t lock;
    struct slot *slots;
    size_t capacity, used, first_free; /* `first_free` is `capacity` when all are taken */
    uint64_t serial; /* it starts high, so that no small number or address is a handle */
} table = {PTHREAD_MUTEX_INITIALIZER, .serial = UINT64_C(0x676b) << 20};

static const char *const kind_names[] = {"stream",        "event",  "job",
                                         "pinned buffer", "stream", "allocation"};

static void lock_table(void)
{
    pthread_mutex_lock(&table.lock);
}

static void unlock_table(void)
{
    pthread_mutex_unlock(&table.lock);
}
GK_AT_FORK(lock_table, unlock_table, unlock_table)

void *gk_new_object(enum gk_kind kind, size_t size, void (*destroy)(void *object))
{
    struct gk_object *object = calloc(1, size);
    if (object) {
        atomic_init(&object->references, 1);
        object->kind = kind;
        object->generation = gk_generation();
        object->destroy = destroy;
    }
    return object;
}

void *gk_retain(void *object)
{
    atomic_fetch_add(&((struct gk_object *)object)->references, 1);
    return object;
}

void gk_drop(void *object)
{
    struct gk_object *counted = object;
    if (!counted || atomic_fetch_sub(&counted->references, 1) > 1)
        return;
    counted->destroy(counted);
    free(counted);
}

void gk_drop_held(void *variable)
{
    void *object;
    memcpy(&object, variable, sizeof object);
    gk_drop(object);
}

bool gk_drop_if_shared(void *object)
{
    atomic_uint *references = &((struct gk_object *)object)->references;
    unsigned seen = atomic_load(references);
    while (seen > 1 && !atomic_compare_exchange_weak(references, &seen, seen - 1))
        continue;
    return seen > 1;
}

static bool grow_table(void)
{
    size_t capacity = table.capacity ? 2 * table.capacity : 16;
    struct slot *slots =
        capacity <= MOST_SLOTS ? realloc(table.slots, capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (size_t i = table.capacity; i < capacity; i++)
        slots[i] = (struct slot){NULL, i + 1};
    table.slots = slots;
    table.capacity = capacity;
    return true;
}

gkrt_status gk_publish(void *object)
{
    GK_LOCK(&table.lock);
    if (table.first_free == table.capacity && !grow_table())
        return GK_OUT_OF_MEMORY();
    size_t index = table.first_free;
    table.first_free = table.slots[index].next_free;
    table.slots[index].object = gk_retain(object);
    table.slots[index].object->handle = ++table.serial << INDEX_BITS | index;
    table.used++;
    return GKRT_OK;
}

static struct slot *find_slot(uint64_t handle, enum gk_kind kind)
{
    size_t index = handle % MOST_SLOTS;
    const struct gk_object *object = index < table.capacity ? table.slots[index].object : NULL;
    return object && object->handle == handle && object->kind == kind ? &table.slots[index] : NULL;
}

gkrt_status gk_stale_handle(enum gk_kind kind)
{
    return GK_FAIL(GKRT_BAD_HANDLE, "no %s has this handle: it was destroyed, or never made",
                   kind_names[kind]);
}

static void free_slot(struct slot *slot)
{
    *slot = (struct slot){NULL, table.first_free};
    table.first_free = (size_t)(slot - table.slots);
    if (--table.used == 0) {
        free(table.slots);
        table.slots = NULL;
        table.capacity = table.first_free = 0;
    }
}

gkrt_status gk_withdraw(void *object)
{
    const struct gk_object *leaving = object;
    GK_LOCK(&table.lock);
    struct slot *slot = find_slot(leaving->handle, leaving->kind);
    if (!slot)
        return gk_stale_handle(leaving->kind);
    if (leaving->kind == GK_PINNED && leaving->references > 2)
        return GKRT_BUSY;
    free_slot(slot);
    /* Drops the table's reference. The caller still has one. */
    gk_drop_if_shared(object);
    return GKRT_OK;
}

gkrt_status gk_acquire(uint64_t handle, enum gk_kind kind, void *object)
{
    GK_LOCK(&table.lock);
    const struct slot *slot = find_slot(handle, kind);
    if (!slot)
        return gk_stale_handle(kind);
    GK_TRY(gk_check_generation(slot->object->generation, kind_names[kind]));
    memcpy(object, &(void *){gk_retain(slot->object)}, sizeof(void *));
    return GKRT_OK;
}

bool gk_release_inherited(uint64_t handle, enum gk_kind kind)
{
    GK_LOCK(&table.lock);
    struct slot *slot = find_slot(handle, kind);
    bool is_inherited = slot && gk_is_inherited(slot->object->generation);
    if (is_inherited)
        free_slot(slot);
    return is_inherited;
}

gkrt_status gk_release_handle(uint64_t handle, enum gk_kind kind)
{
    GK_HELD struct gk_object *object = NULL;
    if (!handle || gk_release_inherited(handle, kind))
        return GKRT_OK;
    GK_TRY(gk_acquire(handle, kind, &object));
    return gk_withdraw(object);
}

void *gk_next_object(enum gk_kind kind, size_t *cursor)
{
    GK_LOCK(&table.lock);
    while (*cursor < table.capacity) {
        struct gk_object *object = table.slots[(*cursor)++].object;
        if (object && object->kind == kind &&
            (kind == GK_MEMORY || !gk_is_inherited(object->generation)))
            return gk_retain(object);
    }
    return NULL;
}
