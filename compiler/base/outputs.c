#include "compiler/base/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "compiler/base/destination.h"
#include "compiler/base/files.h"
#include "compiler/base/interrupts.h"

struct claim {
    const char *path;
    struct destination destination;
};

/* A new file that takes an old one's place by renaming. */
struct replacement {
    const char *name; /* as the user spells it */
    const char *final;
    const char *aside; /* the file not in place: first the new, then the old; or NULL */
    char *spare;       /* a template for one more name */
    struct stat facts; /* of the new file */
    struct replacement *next;
    struct pool pool; /* that holds all of this */
};

static struct pool claims_pool;
static VECTOR(struct claim) claims;
static const char *claimed_folder, *made_folder;
/* Not yet in place, oldest first. It changes only while interrupts are held. */
static struct replacement *waiting;

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard output" : path;
}

static bool refuse_output(struct diagnostics *d, const char *path, int error)
{
    return FAIL(d, NULL, "cannot write %s: %s", name_of(path), strerror(error));
}

static bool refuse_clash(struct diagnostics *d, const char *a, const char *b)
{
    if (strcmp(a, b) == 0)
        return FAIL(d, NULL, "two outputs would both write %s; give each its own file", a);
    return FAIL(d, NULL, "%s and %s are both one file; give each output its own", name_of(a),
                name_of(b));
}

bool claim_output(struct diagnostics *d, const char *path)
{
    struct claim claim = {.path = pool_format(&claims_pool, "%s", path)};
    int error = find_destination(&claims_pool, claim.path, &claim.destination);
    if (error)
        return refuse_output(d, path, error);
    EACH(other, claims)
        if (destinations_clash(&other->destination, &claim.destination))
            return refuse_clash(d, other->path, path);
    PUSH(claims, claim);
    return true;
}

bool claim_folder(struct diagnostics *d, const char *path)
{
    claimed_folder = pool_format(&claims_pool, "%s", path);
    hold_interrupts();
    int error = mkdir(path, 0777) == 0 ? 0 : errno;
    made_folder = error ? NULL : claimed_folder;
    release_interrupts();
    return !error || error == EEXIST || FAIL(d, NULL, "cannot make %s: %s", path, strerror(error));
}

static bool is_claimed(const char *path)
{
    EACH(claim, claims)
        if (strcmp(claim->path, path) == 0)
            return true;
    return claimed_folder && base_name(path) == path + strlen(claimed_folder) + 1 &&
           strncmp(path, claimed_folder, strlen(claimed_folder)) == 0;
}

void abandon_outputs(void)
{
    for (const struct replacement *r = waiting; r; r = r->next)
        if (r->aside)
            unlink(r->aside);
    if (made_folder)
        rmdir(made_folder);
}

static struct replacement **link_to(const struct replacement *r)
{
    struct replacement **link = &waiting;
    while (*link != r)
        link = &(*link)->next;
    return link;
}

static void end_replacement(struct replacement *r)
{
    hold_interrupts();
    if (r->aside)
        unlink(r->aside);
    *link_to(r) = r->next;
    struct pool pool = r->pool;
    pool_free(&pool);
    release_interrupts();
}

/* The new file is made beside the real one, which a link may point to, and takes its mode. This and
 * the next return a descriptor, or -1 and set errno. */
static int begin_replacement(struct output *output, const struct destination *to)
{
    struct pool pool = {0};
    struct replacement *r = output->replacement = POOL_NEW(&pool, struct replacement);
    char *temporary = (char *)path_beside(&pool, to->path, ".gkc-XXXXXX");
    r->name = pool_format(&pool, "%s", output->path);
    r->final = pool_format(&pool, "%s", to->path);
    r->spare = pool_format(&pool, "%s", temporary);
    r->pool = pool;
    mode_t mask = umask(0);
    umask(mask);
    hold_interrupts();
    *link_to(NULL) = r;
    int file = mkostemp(temporary, O_CLOEXEC);
    if (file >= 0) {
        r->aside = temporary;
        fchmod(file, to->exists ? to->facts.st_mode & 0777 : 0666 & ~mask);
        fstat(file, &r->facts);
    }
    release_interrupts();
    return file;
}

static int open_destination(struct output *output, const struct destination *to)
{
    if (to->descriptor >= 0)
        return fcntl(to->descriptor, F_DUPFD_CLOEXEC, 0);
    return is_stream(to) ? open(output->path, O_WRONLY | O_CLOEXEC) : begin_replacement(output, to);
}

bool open_output(struct output *output, struct diagnostics *d, const char *path)
{
    struct pool pool = {0};
    struct destination to;
    *output = (struct output){.path = path ? path : "-"};
    int error = find_destination(&pool, output->path, &to);
    if (!error && to.descriptor == STDOUT_FILENO) {
        *output = (struct output){.stream = stdout, .path = "-"};
    } else if (!error) {
        int file = open_destination(output, &to);
        if (file < 0 || !(output->stream = fdopen(file, "wb")))
            error = errno;
        if (file >= 0 && error)
            close(file);
    }
    pool_free(&pool);
    if (error && output->replacement)
        end_replacement(output->replacement);
    return !error || refuse_output(d, output->path, error);
}

/* This and the next return 0 or an errno. */
static int put_in_place(struct replacement *r)
{
    if (rename(r->aside, r->final) != 0)
        return errno;
    r->aside = NULL;
    return 0;
}

/* Any old file is kept aside, so that it can be put back. */
static int put_in_place_and_keep(struct replacement *r)
{
    struct stat facts;
    if (lstat(r->final, &facts) != 0)
        return put_in_place(r);
    if (S_ISDIR(facts.st_mode))
        return EISDIR;
    if (renameat2(AT_FDCWD, r->aside, AT_FDCWD, r->final, RENAME_EXCHANGE) == 0)
        return 0;
    /* Some file systems, such as NFS, cannot exchange two names. */
    int file = mkostemp(r->spare, O_CLOEXEC), error = 0;
    if (file < 0)
        return errno;
    close(file);
    if (rename(r->final, r->spare) != 0) {
        error = errno;
        unlink(r->spare);
    } else if ((error = put_in_place(r))) {
        rename(r->spare, r->final);
    } else {
        r->aside = r->spare;
    }
    return error;
}

static void take_back(struct replacement *r, struct diagnostics *d)
{
    const char *old = r->aside;
    r->aside = NULL;
    if ((old ? rename(old, r->final) : unlink(r->final)) != 0)
        report_error(d, NULL, "cannot put %s back as it was: %s%s%s", r->name, strerror(errno),
                     old ? "; the old file is " : "", old ? old : "");
}

/* After an earlier write has failed, errno still says why. */
static int flush_stream(FILE *stream)
{
    return fflush(stream) == 0 && !ferror(stream) ? 0 : errno ? errno : EIO;
}

bool finish_output(struct output *output, struct diagnostics *d)
{
    struct replacement *r = output->replacement;
    int error = flush_stream(output->stream);
    if (output->stream != stdout && fclose(output->stream) != 0 && !error)
        error = errno;
    if (r && (error || !is_claimed(output->path))) {
        error = error ? error : put_in_place(r);
        end_replacement(r);
    }
    return !error || refuse_output(d, output->path, error);
}

void discard_output(struct output *output)
{
    if (output->stream != stdout)
        fclose(output->stream);
    if (output->replacement)
        end_replacement(output->replacement);
}

bool write_file(struct diagnostics *d, const char *path, const void *bytes, size_t size)
{
    struct output output;
    if (!open_output(&output, d, path))
        return false;
    fwrite(bytes, 1, size, output.stream);
    return finish_output(&output, d);
}

bool flush_standard_output(struct diagnostics *d)
{
    errno = 0;
    int error = flush_stream(stdout), copy = error ? -1 : dup(STDOUT_FILENO);
    /* A network file system may say nothing until a descriptor is closed. */
    if (copy >= 0 && close(copy) != 0)
        error = errno;
    return !error || refuse_output(d, "-", error);
}

/* Checks for a clash again, since the files of a claimed folder have no claims of their own, and a
 * file system may ignore case. */
static bool commit_replacement(struct replacement *r, struct diagnostics *d)
{
    struct stat present;
    bool exists = stat(r->final, &present) == 0;
    for (const struct replacement *placed = waiting; exists && placed != r; placed = placed->next)
        if (placed->facts.st_dev == present.st_dev && placed->facts.st_ino == present.st_ino)
            return refuse_clash(d, placed->name, r->name);
    int error = r->next ? put_in_place_and_keep(r) : put_in_place(r);
    return !error || refuse_output(d, r->name, error);
}

bool commit_outputs(struct diagnostics *d)
{
    if (!flush_standard_output(d))
        return false;
    hold_interrupts();
    struct replacement *failed = waiting;
    while (failed && commit_replacement(failed, d))
        failed = failed->next;
    for (struct replacement *r = waiting; failed && r != failed; r = r->next)
        take_back(r, d);
    bool ok = !failed;
    while (waiting)
        end_replacement(waiting);
    if (ok)
        made_folder = NULL;
    else
        release_interrupts();
    return ok;
}
