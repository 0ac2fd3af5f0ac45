/* A new file that takes the place of an old one by renaming, in a way that can be undone. */
#ifndef GKC_REPLACEMENT_H
#define GKC_REPLACEMENT_H

#include "compiler/base/destination.h"

struct replacement {
    const char *name; /* as the user spells it */
    const char *final;
    char *temporary, *spare;
    const char
        *old; /* once it is in place: whichever of those two names the old file has, or NULL */
    enum { WAITING, IN_PLACE, TAKEN_BACK } state;
    dev_t device;
    ino_t inode;
    struct replacement *next;
    struct pool pool;
};

/* Returns the new file's descriptor; or -1 and sets errno, and then `made` is left alone. */
int begin_replacement(const char *name, const struct destination *to, struct replacement **made);
/* These return 0 or an errno. Only if it `keeps_old` can it be taken back. */
int put_in_place(struct replacement *r, bool keeps_old);
int take_back(struct replacement *r);
/* Removes the file that is not in place, new or old. A signal handler may call it. */
void drop_replacement(const struct replacement *r);
void free_replacement(struct replacement *r);

#endif
