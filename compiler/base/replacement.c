#include "compiler/base/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "compiler/base/files.h"

void free_replacement(struct replacement *r)
{
    pool_free(&r->pool);
    free(r);
}

/* The new file is made beside the real one, which a link may point to, and takes its mode. */
int begin_replacement(const char *name, const struct destination *to, struct replacement **made)
{
    struct replacement *r = NEW_ARRAY(struct replacement, 1);
    struct stat facts = {0};
    r->name = pool_format(&r->pool, "%s", name);
    r->final = pool_format(&r->pool, "%s", to->path);
    r->temporary = (char *)path_beside(&r->pool, to->path, ".gkc-XXXXXX");
    r->spare = pool_format(&r->pool, "%s", r->temporary);
    int file = mkostemp(r->temporary, O_CLOEXEC);
    if (file < 0) {
        free_replacement(r);
        return -1;
    }
    mode_t mask = umask(0);
    umask(mask);
    fchmod(file, to->exists ? to->facts.st_mode & 0777 : 0666 & ~mask);
    fstat(file, &facts);
    r->device = facts.st_dev;
    r->inode = facts.st_ino;
    *made = r;
    return file;
}

/* For a file system that cannot exchange two names, such as NFS. */
static int replace_in_two_steps(struct replacement *r)
{
    int file = mkostemp(r->spare, O_CLOEXEC), error = 0;
    if (file < 0)
        return errno;
    close(file);
    if (rename(r->final, r->spare) != 0) {
        error = errno;
        unlink(r->spare);
    } else if (rename(r->temporary, r->final) != 0) {
        error = errno;
        rename(r->spare, r->final);
    }
    r->old = error ? NULL : r->spare;
    return error;
}

static int replace_and_keep(struct replacement *r)
{
    if (renameat2(AT_FDCWD, r->temporary, AT_FDCWD, r->final, RENAME_EXCHANGE) != 0)
        return replace_in_two_steps(r);
    r->old = r->temporary;
    return 0;
}

int put_in_place(struct replacement *r, bool keeps_old)
{
    struct stat facts;
    int error = 0;
    if (keeps_old && lstat(r->final, &facts) == 0)
        error = S_ISDIR(facts.st_mode) ? EISDIR : replace_and_keep(r);
    else if (rename(r->temporary, r->final) != 0)
        error = errno;
    r->state = error ? WAITING : IN_PLACE;
    return error;
}

int take_back(struct replacement *r)
{
    r->state = TAKEN_BACK;
    return (r->old ? rename(r->old, r->final) : unlink(r->final)) == 0 ? 0 : errno;
}

void drop_replacement(const struct replacement *r)
{
    if (r->state == WAITING)
        unlink(r->temporary);
    else if (r->state == IN_PLACE && r->old)
        unlink(r->old);
}
