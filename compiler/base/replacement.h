/* A new file that replaces an old one by renaming, in a way that can be undone. */
#ifndef GKC_REPLACEMENT_H
#define GKC_REPLACEMENT_H

#include "compiler/base/destination.h"

struct replacement {
    const char *name; /* as the user spells it */
    const char *final;
    char *temporary, *spare;
    const char *old; /* after the renaming: the old file's name, or NULL */
    enum { WAITING, IN_PLACE, TAKEN_BACK } state;
    dev_t device;
    ino_t inode;
    struct replacement *next;
    struct pool pool;
};

/* Returns the new file's descriptor; or -1 and sets errno, and then `made` is left alone. */
int begin_replacement(const char *name, const struct destination *to, struct replacement **made);
/* These return 0 or an errno. A replacement can be taken back only if it `keeps_old`. */
int put_in_place(struct replacement *r, bool keeps_old);
int take_back(struct replacement *r);
/* Removes the file that is not in place, new or old. A signal handler may call it. */
void drop_replacement(const struct replacement *r);
void free_replacement(struct replacement *r);

#endif
