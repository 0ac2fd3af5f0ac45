/* Failures: a code to branch on and a message to read. Reporting one never allocates. */
#ifndef GK_ERROR_H
#define GK_ERROR_H

#include "runtime/gkrt.h"

enum { GK_MESSAGE_SIZE = 1024 };

void gk_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Puts "CONTEXT: " before this thread's last message. */
void gk_add_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A saved last error. Restoring it hides a failure that the runtime has recovered from. */
struct gk_message {
    char text[GK_MESSAGE_SIZE];
};
struct gk_message gk_keep_error(void);
void gk_restore_error(const struct gk_message *kept);

/* Runs the statements, and leaves this thread's last error as it was before them. */
#define GK_KEEPING_ERROR(...)                      \
    do {                                           \
        struct gk_message kept_ = gk_keep_error(); \
        __VA_ARGS__;                               \
        gk_restore_error(&kept_);                  \
    } while (0)

#define GK_FAIL(status, ...) (gk_set_error(__VA_ARGS__), (status))
#define GK_OUT_OF_MEMORY() GK_FAIL(GKRT_NO_MEMORY, "out of host memory")

/* Gives the call's status, and after a failure adds the context. Only then is that evaluated. */
#define GK_EXPLAIN(call, ...)            \
    __extension__({                      \
        gkrt_status explained_ = (call); \
        if (explained_ != GKRT_OK)       \
            gk_add_context(__VA_ARGS__); \
        explained_;                      \
    })

#define GK_TRY(call)                 \
    do {                             \
        gkrt_status tried_ = (call); \
        if (tried_ != GKRT_OK)       \
            return tried_;           \
    } while (0)

#endif
