/* What public functions check first: null pointers, and the sizes of structs that can grow. */
#ifndef GK_CHECKS_H
#define GK_CHECKS_H

#include "runtime/system.h"

#define GK_NEED(pointers)                                                               \
    do {                                                                                \
        if (!(pointers))                                                                \
            return GK_FAIL(GKRT_BAD_ARGUMENT, "%s was given a null pointer", __func__); \
    } while (0)

/* The same, and refuses an object that was made before a fork. */
#define GK_NEED_OWN(pointers, object, what)                      \
    do {                                                         \
        GK_NEED(pointers);                                       \
        GK_TRY(gk_check_generation((object)->generation, what)); \
    } while (0)

/* Checks a struct that the runtime fills. Its `size` then tells a newer caller how much was set. */
gkrt_status gk_check_room(size_t size, size_t known);
#define GK_NEED_ROOM(info)                                   \
    do {                                                     \
        GK_NEED(info);                                       \
        GK_TRY(gk_check_room((info)->size, sizeof *(info))); \
    } while (0)

/* Copies a caller's struct, or zeros for NULL. A newer, longer one must be zero past our end. One
 * that has grown may also have the size that it was `released` with. */
gkrt_status gk_take_struct(const void *given, void *taken, size_t known, size_t released);
#define GK_TAKE(given, taken) GK_TRY(gk_take_struct(given, &(taken), sizeof(taken), sizeof(taken)))

/* Copies a struct that has grown to the caller's, which may have the size that it was `released`
 * with. */
gkrt_status gk_give_struct(void *info, const void *filled, size_t known, size_t released);

gkrt_status gk_check_flags(uint64_t flags, uint64_t known);
gkrt_status gk_check_index(size_t index, size_t count, const char *what);

#endif
