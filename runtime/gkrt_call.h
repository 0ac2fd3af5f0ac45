/* A graph's `function` is host code: int name(gkrt_call *call, ...its declared parameters...).
 * It returns 0 for success, or anything else to fail the run. gkc gives this header to the
 * compilers that it runs, and there is nothing to link. See guides/functions.md in the manual. */
#ifndef GKRT_CALL_H
#define GKRT_CALL_H

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

typedef struct gkrt_call {
    size_t size;  /* of this struct, which may grow */
    void *stream; /* a cudaStream_t, which may differ from call to call; NULL on the host */

    void *workspace; /* uninitialised, and aligned to 256 bytes; NULL in `open` and `setup` */
    /* With `workspace ask;`, a call with no workspace only asks: set this to the size needed. */
    size_t workspace_bytes;
    size_t needed_bytes; /* `setup` may set it; loading fails if it exceeds workspace_bytes */

    void *library; /* set by the library's `open`, and passed to later calls */
    void *state;   /* set by the function's `setup`, and passed to later calls */
    /* `open` or `setup` may set this to free its `library` or `state`, even if it then fails. */
    void (*release)(void *made);

    char *message; /* a buffer for the reason of a failure */
    size_t message_bytes;

    void *user; /* for a function that the application supplies: what it gave with it */
} gkrt_call;

/* Sets the message and returns 1. Use it as `return gkrt_fail(call, "status %d", status);`. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
static inline int
gkrt_fail(gkrt_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, call->message_bytes, format, arguments);
    va_end(arguments);
    return 1;
}

#endif
