/* Where the name of an output leads, even if no file is there yet. */
#ifndef GKC_DESTINATION_H
#define GKC_DESTINATION_H

#include <sys/stat.h>

#include "compiler/base/alloc.h"

struct destination {
    const char *path;   /* its last part is no symbolic link */
    const char *folder; /* that holds it */
    int descriptor;     /* if it names one that is open, as "-" and /dev/fd/3 do; or else -1 */
    bool exists;
    struct stat facts; /* of the file if it exists, and otherwise of the folder */
};

/* Returns 0, or the errno that says why nothing can be written there. */
int find_destination(struct pool *pool, const char *path, struct destination *found);
/* Whether writing one would destroy what is written to the other. */
bool destinations_clash(const struct destination *a, const struct destination *b);

/* A descriptor, a device or a pipe is written in place. Anything else is replaced by a new file. */
static inline bool is_stream(const struct destination *to)
{
    return to->descriptor >= 0 || (to->exists && !S_ISREG(to->facts.st_mode));
}

#endif
