/* Loads shared objects from memory, each with globals and symbols of its own. */
#ifndef GK_SHARED_OBJECT_H
#define GK_SHARED_OBJECT_H

#include "runtime/system.h"

typedef void gk_host_function(void);

struct gk_shared_object {
    void *handle;
    int file; /* that it was loaded through; it is open if there is a handle */
};

/* The bytes have passed gk_image_is_whole. `origin` is the folder that $ORIGIN stands for in their
 * search path, or NULL. The handle is NULL after a failure, and closing then does nothing. */
gkrt_status gk_load_shared_object(const char *origin, const unsigned char *bytes, size_t size,
                                  struct gk_shared_object *object);
void gk_close_shared_object(const struct gk_shared_object *object);
/* False only if the object links nothing but its compiler's own libraries, and loads none. */
bool gk_may_call_cuda(void *handle);

#endif
