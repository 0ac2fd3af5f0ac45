#include "compiler/base/destination.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "compiler/base/files.h"
#include "compiler/base/text.h"

enum { MOST_LINKS = 40 };

static int descriptor_named(struct pool *pool, const struct destination *to)
{
    uint64_t number;
    bool is_descriptor = parse_count(base_name(to->path), 0, INT_MAX, &number) &&
                         strcmp(real_path(pool, to->folder), real_path(pool, "/dev/fd")) == 0;
    return is_descriptor ? (int)number : -1;
}

/* realpath would fail on a link to a file that is still to be made, and would follow a
 * descriptor's link to the file behind it. */
static void follow_links(struct pool *pool, struct destination *to)
{
    char target[PATH_MAX];
    for (int links = 0; links <= MOST_LINKS; links++) {
        to->folder = path_beside(pool, to->path, ".");
        to->descriptor = descriptor_named(pool, to);
        ssize_t length = to->descriptor < 0 ? readlink(to->path, target, sizeof target) : -1;
        if (length < 0)
            return;
        to->path = path_beside(pool, to->path, pool_copy(pool, target, (size_t)length));
    }
}

int find_destination(struct pool *pool, const char *path, struct destination *found)
{
    *found = (struct destination){.path = path, .descriptor = STDOUT_FILENO};
    if (strcmp(path, "-") != 0)
        follow_links(pool, found);
    found->exists = (found->descriptor >= 0 ? fstat(found->descriptor, &found->facts)
                                            : stat(path, &found->facts)) == 0;
    if (found->exists && S_ISDIR(found->facts.st_mode))
        return EISDIR;
    if (!found->exists && (errno != ENOENT || !*path || stat(found->folder, &found->facts) != 0))
        return errno;
    return is_stream(found) || eaccess(found->folder, W_OK) == 0 ? 0 : errno;
}

bool destinations_clash(const struct destination *a, const struct destination *b)
{
    if ((is_stream(a) && is_stream(b)) || a->facts.st_dev != b->facts.st_dev ||
        a->facts.st_ino != b->facts.st_ino)
        return false;
    return a->exists || strcmp(base_name(a->path), base_name(b->path)) == 0;
}
