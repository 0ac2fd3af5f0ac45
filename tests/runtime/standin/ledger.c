/* Keeps account of all that the stand-in hands out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/runtime/standin/insides.h"

struct entry {
    struct entry *next;
    enum kind kind;
    char *start;
    size_t size;
    void *memory;
};

/* Dead handles are kept, so that a new one never has the address of a stale one. */
static struct entry *living, *dead;
static char violation[256];
static _Thread_local unsigned acquired;

bool require(bool holds, const char *call, const char *rule)
{
    if (!holds && !violation[0])
        snprintf(violation, sizeof violation, "%s: expected %s", call, rule);
    return holds;
}

static bool is_memory(enum kind kind)
{
    return kind == DEVICE_MEMORY || kind == PINNED_MEMORY;
}

void *acquire(enum kind kind, size_t size)
{
    struct entry *entry = malloc(sizeof *entry);
    void *memory;
    if (!entry || posix_memalign(&memory, 512, 256 + size) != 0)
        abort();
    *entry = (struct entry){living, kind, (char *)memory + 256, size, memory};
    living = entry;
    acquired++;
    return memset(entry->start, is_memory(kind) ? 0xcd : 0, size);
}

static struct entry **find(enum kind kind, const void *start)
{
    struct entry **link = &living;
    while (*link && ((*link)->kind != kind || (*link)->start != start))
        link = &(*link)->next;
    return link;
}

bool is_live(enum kind kind, const void *start)
{
    return *find(kind, start) != NULL;
}

bool holds_range(enum kind kind, const void *start, size_t size)
{
    for (const struct entry *entry = living; entry; entry = entry->next) {
        uintptr_t offset = (uintptr_t)start - (uintptr_t)entry->start;
        if (entry->kind == kind && offset < entry->size && size <= entry->size - offset)
            return true;
    }
    return false;
}

void release(enum kind kind, void *start)
{
    struct entry **link = find(kind, start), *entry = *link;
    if (!entry)
        abort();
    *link = entry->next;
    if (is_memory(kind)) {
        free(entry->memory);
        free(entry);
    } else {
        entry->next = dead;
        dead = entry;
    }
}

void count_resources(struct standin_tally *tally)
{
    tally->violation = violation;
    tally->acquired = acquired;
    for (const struct entry *entry = living; entry; entry = entry->next)
        tally->live++;
}
